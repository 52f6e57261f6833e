"""The defaults of `course train`, for each kind of model and for some methods."""

from typing import Any

from course.credit.agentprm import AgentPRM
from course.credit.delta import DelTA
from course.credit.further.implicit_rewards import SPRO
from course.credit.method import Method
from course.credit.rredcot import RREDCoT
from course.credit.vineppo import VinePPO
from course.policies.loading import TINY_MODELS

# With an adapter on the last MLP alone, these keep a tiny model from collapsing. See chapter 05.
STABLE = {"learning_rate": 0.008, "tether": 0.02, "weight_decay": 0.3}


# Departures from the defaults of `Settings`.
PRESETS: dict[str, dict[str, Any]] = {
    "tiny": STABLE | {"steps": 150},
    "tiny-agent": STABLE | {"steps": 150, "prompts": 2},
    "tiny-reasoner": STABLE | {"steps": 200},
    "table": {"group_size": 16, "learning_rate": 0.1},
    "network": {"group_size": 16, "learning_rate": 0.01},
    "pretrained": {"steps": 100, "prompts": 2, "learning_rate": 1e-4},
}


PRESET_MODEL_OPTIONS = {model: {"lora_layers": "last_mlp"} for model in TINY_MODELS}


# Short enough for a small pretrained model to get right now and then.
PRETRAINED_ARITHMETIC = {"length": 3, "filler": 0, "format_reward": 0.1}


PRETRAINED_TASK_OPTIONS: dict[str, dict[str, Any]] = {
    "arithmetic": PRETRAINED_ARITHMETIC,
    "reasoning": {"length": 3, "shortest": 2},
    "text_world": {"rooms": 3},
}

# tiny: the tiny Qwen3 on arithmetic. pretrained: a pretrained model, where its completions are
# long.
# world: that model as an agent. Every turn reads a prompt, so less fits into an hour.
METHOD_PRESETS: dict[type, dict[str, dict[str, Any]]] = {
    Method: {"world_settings": {"steps": 30}},
    VinePPO: {
        # Rollouts make each step slow. It compares no episodes, so a small batch favours problems.
        "tiny_settings": {"steps": 110, "prompts": 4, "group_size": 2, "learning_rate": 0.006},
        "pretrained_settings": {"steps": 30, "group_size": 4},
        "pretrained_options": {"rollouts": 4, "step_cap": 8},
    },
    RREDCoT: {
        "tiny_settings": {"steps": 100, "prompts": 4, "group_size": 4},  # Every row is scored.
    },
    AgentPRM: {
        "pretrained_options": {"problems": 96, "updates": 256},
        "world_settings": {"steps": 16},
        "world_options": {"problems": 4, "updates": 12},
    },
    # Under a tight limit, DAPO's two rules on length would fall on right completions too.
    DelTA: {"pretrained_options": {"overlong_buffer": 0.0, "mask_truncated": False}},
    SPRO: {"tiny_settings": {"steps": 60}},
}


def method_preset(kind: type, name: str) -> dict[str, Any]:
    """From the nearest class that has it, here or as an attribute of its own."""
    for owner in kind.__mro__:
        declared = {**METHOD_PRESETS.get(owner, {}), **vars(owner)}
        if name in declared:
            return dict(declared[name])
    return {}
