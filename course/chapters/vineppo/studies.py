"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.arms import Arm
from course.experiments.grounds import SMALL_BATCHES


def _low_rate() -> list[Arm]:
    """Added after `step_credit`, whose tuning gave two methods a rate at which they collapse."""
    halves = {"method_options": {"answer_weight": 0.5}}
    return [
        Arm("vineppo", "vineppo", (1e-3,), SMALL_BATCHES | {"steps": 300}),
        Arm("rredcot", "rredcot", (1e-3,), SMALL_BATCHES),
        Arm("rredcot, half and half", "rredcot", (1e-3,), SMALL_BATCHES | halves),
    ]


def _fewer_rollouts() -> list[Arm]:
    """On shorter chains, to save time, and at the rate that GRPO chose there in `credit_gap`."""
    options = SMALL_BATCHES | {"steps": 300, "task_options": {"length": 8}}
    return [
        Arm(f"K = {k}", "vineppo", (2e-3,), options | {"method_options": {"rollouts": k}})
        for k in (1, 3, 9)
    ]


STUDIES = {"step_credit_low_rate": _low_rate(), "fewer_rollouts": _fewer_rollouts()}
