"""15 · Capstone: its checks, and the mistakes that get a hint."""

from typing import Any

from course.chapters.assembly import FromSource, Results

# The first has the luckiest run, the second the best mean, and the third the best fresh seeds.
_SUCCESS = {0.1: [0.9, 0.1, 0.2, 0.3], 0.2: [0.6, 0.6, 0.5, 0.4], 0.4: [0.3, 0.4, 0.9, 0.9]}


def _studying(tune_and_test: Any) -> Results:
    made = []

    def run(learning_rate: float, seed: int) -> float:
        made.append(seed)
        return _SUCCESS[learning_rate][seed]

    best, results = tune_and_test(run, list(_SUCCESS), [0, 1], [2, 3])
    return {"The learning rate": best, "The result": results, "The number of runs": len(made)}


EXERCISES = {
    "tune_and_test": FromSource(
        _studying,
        {
            "You chose the luckiest single run. Choose by the mean over the tuning seeds.": (
                "= sum(",
                "= max(",
            ),
            "You chose on the fresh seeds, so they are no longer fresh.": (
                "for seed in tuning_seeds",
                "for seed in fresh_seeds",
            ),
            "You report the seeds on which you chose. Report the fresh ones.": (
                "for seed in fresh_seeds",
                "for seed in tuning_seeds",
            ),
        },
    ),
}
