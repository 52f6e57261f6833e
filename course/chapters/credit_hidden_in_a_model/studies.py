"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.arms import Arm
from course.experiments.grounds import on_short_chains, on_the_long_chain, plain

JUDGE_ERRORS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)


def _judge_accuracy() -> list[Arm]:
    """One critique only, or voting would make the judge better than its label."""
    methods = {
        f"{method}, error {error}": (method, {"judge_error": error, **options})
        for method, options in (("capo", {"votes": 1}), ("pure", {}))
        for error in JUDGE_ERRORS
    }
    return on_the_long_chain(methods)


STUDIES = {
    "hidden_credit": on_short_chains(
        istar={}, pure={"judge": "verifier"}, capo={"judge": "verifier", "votes": 1}
    ),
    "judge_accuracy": _judge_accuracy(),
    "long_chain_credit": on_the_long_chain(
        plain("istar", "red", "pure", "capo", "spo", "spo_tree", "tempo", "scar")
    ),
}
