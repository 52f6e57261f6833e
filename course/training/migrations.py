"""Bring a run.json of an earlier format up to date. See docs/formats.md.

A change of default needs nothing here. A new option does: give older runs the value that keeps
them as they were.
"""

import json
from pathlib import Path
from typing import Any

from course.plumbing.files import DATA
from course.training.config import TABULAR_MODELS, RunConfig
from course.training.defaults import PLACES
from course.training.trl.options import is_allowed

RUN_FORMAT = 2
# For a run that was stored without one of these options, the value that keeps it as it was.
LATER_OPTIONS: dict[str, dict[str, Any]] = {
    "rredcot": {"share_advantage": True},
    "agentprm": {"mix_problems": False, "min_accuracy": 0.0},
    "archer": {"critic_warmup": 0},
    "vineppo": {"spread_cap": False},
    "spo": {"spread_cap": False},
    "igpo": {"standardise": "never"},
}
LATER_TASK_OPTIONS = {"file": {"strict": False}}
LATER_LOSS = {"ratio": "token", "clipping": "ppo", "top_entropy": 1.0, "sampler_cap": None}


def migrated(run: dict[str, Any], folder: Path) -> dict[str, Any]:
    run = _from_format_1(run, folder) if run["format_version"] == 1 else run
    config = run["config"]
    options = LATER_OPTIONS.get(config["method"], {}) | config["method_options"]
    if "average" in options:  # A user's own constructor has only what it was given.
        options = LATER_LOSS | options
    of_task = LATER_TASK_OPTIONS.get(config["task"], {}) | config["task_options"]
    # A setting of TRL's that is now refused stays in force, and need not be repeated to resume.
    of_trl = config.get("trl_options", {})
    refused = {f"trl_options.{k}" for k, v in of_trl.items() if not is_allowed(k, v)}
    return run | {
        "config": config | {"method_options": options, "task_options": of_task},
        "asked": [key for key in run["asked"] if key not in refused],
    }


def _from_format_1(run: dict[str, Any], folder: Path) -> dict[str, Any]:
    """It held only the options that were given or preset, and paths as they were typed."""
    then = json.loads((DATA / "run_defaults_1.json").read_bytes())
    config = run["config"]
    method = config["method"]
    task = config["task"]
    model = config["model"]
    kind = model if model in then["presets"] else "pretrained"
    of_method = then["loss"] | then["methods"][method] if method in then["methods"] else {}
    if method == "rredcot" and not config["method_options"].get("by_length", True):
        of_method["average"] = "constant"
    of_task = then["tasks"][task] | config["task_options"]
    of_task |= {name: _found(of_task[name], folder) for name in PLACES if name in of_task}
    of_model = {} if kind in TABULAR_MODELS else then["model_options"] | {"lora_layers": "all"}
    full = config | {
        "model": _found(model, folder) if kind == "pretrained" else model,
        "method_options": of_method | config["method_options"],
        "task_options": of_task,
        "model_options": of_model | config.get("model_options", {}),
    }

    presets = then["presets"][kind]
    like = task if task in ("arithmetic", "text_world") else "word_problems"
    unasked = (presets.get("") or presets[like]) | presets.get(f"{method} {like}", {})
    unasked |= {"tether": 0.0, "weight_decay": 0.0, "warm_up_apart": False}
    unasked["task"] = then["default_tasks"].get(method, "arithmetic")
    unasked["model"] = {"pretrained": "Qwen/Qwen3-0.6B", "network": "table"}.get(kind, kind)
    stored = RunConfig.from_dict(config).flattened()
    asked = [key for key, value in stored.items() if (key, value) not in unasked.items()]
    return run | {"format_version": 2, "config": full, "asked": asked, "folder": str(folder)}


def _found(name: str, folder: Path) -> str:
    """A relative path was typed here, or most likely in a folder above the run's."""
    path = Path(name).expanduser()
    places = (start / path for start in (Path.cwd(), *folder.parents))
    return next((str(place.resolve()) for place in places if place.exists()), name)
