"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.arms import Arm
from course.experiments.grounds import SMALL_BATCHES


def _step_credit() -> list[Arm]:
    """The methods of chapters 06 to 09 between GRPO and the oracle, all tuned alike."""
    # A step of VinePPO takes ten times as long as the others', so it is allowed half as many.
    budgets = {"grpo": 600, "oracle": 600, "vineppo": 300, "ppo": 600, "rredcot": 600, "sp3o": 600}
    return [
        Arm(method, method, (1e-3, 2e-3, 4e-3), SMALL_BATCHES | {"steps": steps})
        for method, steps in budgets.items()
    ]


STUDIES = {"step_credit": _step_credit()}
