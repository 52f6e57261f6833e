"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.arms import Arm


def _grpo_family() -> list[Arm]:
    """GRPO and its three relatives, with four updates on each batch so that clipping acts."""
    batch = {"prompts": 4, "group_size": 4, "updates_per_batch": 4}
    options = {**batch, "steps": 120, "task_options": {"length": 6}}
    return [
        Arm(method, method, (5e-4, 1e-3, 2e-3), options, eval_every=5)
        for method in ("grpo", "rloo", "dr_grpo", "dapo")
    ]


STUDIES = {"grpo_family": _grpo_family()}
