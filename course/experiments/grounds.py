"""The settings in which several chapters' methods meet GRPO and the oracle."""

from typing import Any

from course.experiments.arms import Arm

# Where `credit_gap` found the most room for better credit, using GRPO and the oracle alone.
SMALL_BATCHES = {"prompts": 2, "group_size": 4, "steps": 600, "task_options": {"length": 12}}


# Chosen using GRPO and the oracle alone. With two groups in a batch, the two learned about equally
# fast at the lowest rate. In both houses the agent starts at about 0.3.
ONE_GROUP = {"task": "text_world", "prompts": 1, "group_size": 8, "steps": 120}


# `credit_gap` has GRPO and the oracle in this setting, with twice as many steps allowed.
_SHORT_CHAINS = {"prompts": 2, "group_size": 4, "steps": 300, "task_options": {"length": 4}}


def on_short_chains(**methods: dict[str, Any]) -> list[Arm]:
    return [
        Arm(method, method, (1e-3, 2e-3, 4e-3), _SHORT_CHAINS | {"method_options": options})
        for method, options in methods.items()
    ]


def on_a_table(
    methods: dict[str, tuple[str, dict]], rates: tuple[float, ...] = (0.1, 0.3, 1.0), **setting: Any
) -> list[Arm]:
    """Beside GRPO and the oracle. Runs are cheap, so there are more seeds for both stages."""
    setting |= {"prompts": 2, "group_size": 4}
    return [
        Arm(
            label,
            method,
            rates,
            setting | {"method_options": options},
            eval_every=4,
            seeds=tuple(range(20)),
            tuning_seeds=tuple(range(100, 106)),
            tuned_by_area=True,
        )
        for label, (method, options) in (plain("grpo", "oracle") | methods).items()
    ]


def plain(*methods: str) -> dict[str, tuple[str, dict]]:
    return {method: (method, {}) for method in methods}


def on_the_long_chain(methods: dict[str, tuple[str, dict]]) -> list[Arm]:
    """The arena's task `long`. On a shorter chain GRPO was as quick as the oracle."""
    long = {"horizon": 40, "forks": 8, "slip": 0.05}
    return on_a_table(methods, (0.3, 1.0, 3.0), task="fork_chain", task_options=long, steps=32)
