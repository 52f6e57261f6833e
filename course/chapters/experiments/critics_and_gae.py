"""06 · Critics and GAE: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

from course.arena import Entry
from course.arena.comparison.studies import SMALL_BATCHES, ComparisonStudy

STUDIES = {
    # The methods of chapters 06 to 09.
    "step_credit": ComparisonStudy(
        "arithmetic",
        {
            "GRPO": "grpo",
            "oracle": "oracle",
            "PPO": "ppo",
            "VinePPO": "vineppo",
            "VinePPO, K = 2": Entry.of("vineppo", rollouts=2),
            "RREDCoT": "rredcot",
            "SP³O": "sp3o",
        },
        steps=400,
        learning_rate=0.01,
        **SMALL_BATCHES,
    )
}
