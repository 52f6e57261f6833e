"""Recorded experiments. `course record NAME` rebuilds one."""

from typing import Any

from course.experiments.arms import Arm
from course.experiments.grounds import ONE_GROUP
from course.experiments.houses import HOUSES

_AGENT_RATES = (2e-3, 4e-3, 8e-3)


def _turn_credit() -> list[Arm]:
    """The methods of chapters 11 and 12 between GRPO and the oracle, at two horizons."""
    return [
        Arm(f"{method}, {turns} turns", method, _AGENT_RATES, ONE_GROUP | {"task_options": house})
        for turns, house in HOUSES.items()
        for method in ("grpo", "oracle", "gigpo", "agentprm")
    ]


def _gigpo_ablations() -> list[Arm]:
    """In the small house. `turn_credit` chose twice this rate, at which several runs collapsed."""
    variants: dict[str, dict[str, Any]] = {
        "gigpo": {},
        "episode level alone": {"method_options": {"omega": 0.0}},
        "step level alone": {"method_options": {"episode_weight": 0.0}},
        "no discount": {"method_options": {"gamma": 1.0}},
        "noisy observations": {"task_options": {"noise": 3}},
    }
    arms = [Arm(label, "gigpo", (4e-3,), ONE_GROUP | more) for label, more in variants.items()]
    return [Arm("grpo", "grpo", (4e-3,), ONE_GROUP), *arms]


STUDIES = {"turn_credit": _turn_credit(), "gigpo_ablations": _gigpo_ablations()}
