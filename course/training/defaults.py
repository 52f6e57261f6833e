"""Spell out every default of a run, so that it can resume unchanged once the defaults move on."""

import inspect
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from course.credit import method_class
from course.credit.method import Method, construct
from course.errors import one_of, without_numpy
from course.plumbing.options import declared_options
from course.policies import LanguagePolicy, load_language_policy
from course.policies.hardware import PRECISIONS
from course.policies.loading import TINY_MODELS
from course.tasks import TASKS
from course.training.config import TABULAR_MODELS, RunConfig
from course.training.learner import Learner

PLACES = ("path", "source")  # The options of a task that may name a file or a folder.


def keyword_defaults(make: Callable[..., Any]) -> dict[str, Any]:
    found = inspect.signature(make).parameters.values()
    return {p.name: p.default for p in found if p.default is not p.empty}


def method_defaults(kind: type[Method], given: dict[str, Any]) -> dict[str, Any]:
    """Empty for a user's own constructor, since we cannot tell what it passes on."""
    if kind.__init__ is not Method.__init__:
        return {}
    own = {name: option.default for name, option in declared_options(kind).items()}
    return asdict(construct(kind, given).loss) | own


def spelled_out(config: RunConfig) -> RunConfig:
    """With every option that is known before the model loads, and with absolute paths."""
    of_method = method_defaults(method_class(config.method), config.method_options)
    of_task = (
        keyword_defaults(TASKS[config.task]) if config.task in TASKS else {}
    ) | config.task_options
    of_task |= {name: absolute(str(of_task[name])) for name in PLACES if of_task.get(name)}
    of_model = {}
    is_shipped = config.model in (*TINY_MODELS, *TABULAR_MODELS)
    if config.model not in TABULAR_MODELS:
        loaders = keyword_defaults(load_language_policy)
        of_model = {
            name: loaders[name] for name in ("lora_rank", "lora_layers", "thinking", "briefed")
        }
    of_model |= config.model_options
    if of_model.get("precision"):
        of_model["precision"] = one_of("precision", of_model["precision"], PRECISIONS)
    return replace(
        config,
        model=config.model if is_shipped else absolute(config.model),
        method_options=as_stored(of_method | config.method_options),
        task_options=as_stored(of_task),
        model_options=of_model,
    )


def with_models_choices(config: RunConfig, learner: Learner) -> RunConfig:
    """Add what the hardware and the tokenizer decided."""
    if not isinstance(policy := learner.policy, LanguagePolicy):
        return config
    precision = str(policy.model.dtype).removeprefix("torch.")
    return replace(
        config,
        max_tokens=policy.token_limit(learner.task),  # type: ignore[arg-type]
        model_options=config.model_options | {"precision": precision},
    )


def absolute(name: str) -> str:
    """A name that is nothing on this disk may be one on the hub, and is left alone."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def as_stored(value: Any) -> Any:
    return json.loads(json.dumps(value, default=without_numpy))
