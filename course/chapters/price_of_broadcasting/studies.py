"""Recorded experiments. `course record NAME` rebuilds one."""

from dataclasses import replace

from course.experiments.arms import Arm


def _credit_gap() -> list[Arm]:
    """Tuned GRPO against the tuned oracle, by chain length and batch size."""
    return [
        Arm(
            f"{method}, length {length}, batch {4 * prompts}",
            method,
            rates,
            {
                "prompts": prompts,
                "group_size": 4,
                "steps": steps,
                "task_options": {"length": length},
            },
        )
        for prompts, steps, rates in [(2, 600, (1e-3, 2e-3, 4e-3)), (8, 200, (2e-3, 4e-3, 8e-3))]
        for length in (12, 8, 4)
        for method in ("grpo", "oracle")
    ]


def _second_choice() -> list[Arm]:
    """GRPO on the longest chains at the rate that came second in `credit_gap`'s tuning."""
    arms = [arm for arm in _credit_gap() if arm.label.startswith("grpo, length 12")]
    return [replace(arm, rates=(4e-3,)) for arm in arms]


STUDIES = {"credit_gap": _credit_gap(), "credit_gap_second_rate": _second_choice()}
