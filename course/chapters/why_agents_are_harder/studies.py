"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.arms import Arm


def _echo_trap() -> list[Arm]:
    """A rate that is too high on purpose, in batches with enough groups for StarPO to filter."""
    setting = {"task": "text_world", "prompts": 4, "group_size": 4, "steps": 60}
    signs = ("entropy", "reward_spread", "repetition")
    return [
        Arm(method, method, (1.2e-2,), setting, stop_at_target=False, watched=signs)
        for method in ("grpo", "starpo", "oracle")
    ]


STUDIES = {"echo_trap": _echo_trap()}
