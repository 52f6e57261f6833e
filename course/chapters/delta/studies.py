"""Recorded experiments. `course record NAME` rebuilds one."""

from dataclasses import replace
from typing import Any

from course.credit.token_level.delta import ABLATIONS
from course.experiments.arms import Arm


def _token_weights() -> list[Arm]:
    """DelTA and its ablations, beside the DAPO that it reweights and the oracle."""
    setting = {"prompts": 4, "group_size": 4, "steps": 200, "task_options": {"length": 6}}
    variants: dict[str, tuple[str, dict[str, Any]]] = {
        "dapo": ("dapo", {"dynamic_sampling": False}),
        "oracle": ("oracle", {}),
        "delta": ("delta", {}),
        "hidden proxy": ("delta", {"proxy": "hidden"}),
        **{name.replace("_", " "): ("delta", {"ablation": name}) for name in ABLATIONS},
    }
    return [
        Arm(label, method, (1e-3, 2e-3, 4e-3), setting | {"method_options": options})
        for label, (method, options) in variants.items()
    ]


def _token_weights_same_rate() -> list[Arm]:
    """Added after `token_weights`, whose tuning gave three ablations a lower rate than DelTA's."""
    lower = ("top half", "bottom half", "shuffled")
    return [replace(arm, rates=(4e-3,)) for arm in _token_weights() if arm.label in lower]


STUDIES = {"token_weights": _token_weights(), "token_weights_same_rate": _token_weights_same_rate()}
