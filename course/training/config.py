"""A whole run described in plain values, so that it can be saved and rebuilt."""

import os
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from course.credit import METHODS, make_method
from course.credit.method import Method
from course.credit.traits import traits_of
from course.errors import CourseError, one_of, require_whole
from course.plumbing.limits import MAX_EPISODES, MAX_TOKENS, require_room
from course.plumbing.processes import launched
from course.plumbing.profiles import pretrained_model
from course.plumbing.user_files import in_full, names_a_file, short_name
from course.policies import FoggyPolicy, NetworkPolicy, Policy, TablePolicy, load_language_policy
from course.policies.hardware import memory_advice
from course.policies.loading import OWN_MODELS, TINY_MODELS
from course.tasks import TASKS, FoggyTask, SingleTurnTask, TabularTask, Task, make_task
from course.training.learner import Learner, Metrics, StepCallback
from course.training.loop import teaching_loop
from course.training.presets import (
    PRESET_MODEL_OPTIONS,
    PRESETS,
    PRETRAINED_TASK_OPTIONS,
    method_preset,
)
from course.training.settings import Settings
from course.training.trl.options import require_allowed

TRAINERS = ("trl", "loop")
TABULAR_MODELS = ("table", "network")

MODEL_OPTIONS = ("device", "precision", "thinking", "briefed", "lora_rank", "lora_layers")
OPTION_GROUPS = ("method_options", "task_options", "model_options", "trl_options")


@dataclass(frozen=True)
class RunConfig:
    """Build one with `make_config`, which fills in the defaults and checks the names."""

    method: str
    task: str
    model: str
    trainer: str
    settings: Settings
    eval_problems: int
    max_tokens: int | None = None
    method_options: dict[str, Any] = field(default_factory=dict)
    task_options: dict[str, Any] = field(default_factory=dict)
    model_options: dict[str, Any] = field(default_factory=dict)  # For `load_language_policy`.
    trl_options: dict[str, Any] = field(default_factory=dict)  # For TRL's `GRPOConfig`.
    # The entries of `flattened()` that `make_config` filled in.
    presets: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        unused = [name for name in ("model_options", "trl_options") if not getattr(self, name)]
        return {name: v for name, v in asdict(self).items() if name not in ("presets", *unused)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "RunConfig":
        return replace(cls(**saved), settings=Settings(**saved["settings"]))

    def flattened(self) -> dict[str, Any]:
        """Every choice under one key, such as "seed" or "method_options.beta"."""
        flat = self.to_dict()
        for group in OPTION_GROUPS:
            flat |= {f"{group}.{name}": value for name, value in flat.pop(group, {}).items()}
        del flat["settings"]
        return flat | asdict(self.settings)

    @classmethod
    def unflattened(cls, flat: dict[str, Any]) -> "RunConfig":
        nested: dict[str, Any] = {group: {} for group in ("settings", *OPTION_GROUPS)}
        for key, value in flat.items():
            group, _, name = key.partition(".")
            if name:
                nested[group][name] = value
            else:
                (nested if key in cls.__dataclass_fields__ else nested["settings"])[key] = value
        return cls.from_dict(nested)

    def asked(self) -> list[str]:
        """The keys whose values the user chose."""
        return [
            key
            for key, value in self.flattened().items()
            if (key, value) not in self.presets.items()
        ]

    def make_policy(self, task: Task) -> Policy:
        seed = self.settings.seed
        if isinstance(task, FoggyTask):
            return FoggyPolicy(task)
        if isinstance(task, TabularTask):
            return TablePolicy(task) if self.model == "table" else NetworkPolicy(task, seed=seed)
        return load_language_policy(
            self.model, max_tokens=self.max_tokens, seed=seed, **self.model_options
        )

    def build(self, method: Method | None = None, policy: Policy | None = None) -> Learner:
        """A learner at the start of the run. A given method or policy replaces the named one."""
        task = make_task(self.task, **self.task_options)
        policy = policy or self.make_policy(task)
        method = method or make_method(self.method, **self.method_options)
        return Learner(task, policy, method, self.settings)

    def train(self, learner: Learner, on_step: StepCallback | None = None) -> list[Metrics]:
        if self.trainer == "loop":
            with memory_advice(learner.policy.device):
                return teaching_loop(learner, on_step)
        from course.training.trl_trainer import finish_run  # TRL takes seconds to import.

        return finish_run(learner, on_step, self.trl_options)


def task_name(task: str) -> str:
    return in_full(task, "task") if names_a_file(task) else one_of("task", task, TASKS)


def _model_for(task: str, model: str) -> str:
    """The model's name as `PRESETS` spells it. "tiny" means the task's own tiny model."""
    tidy = model.lower()
    own = OWN_MODELS.get(task)
    if own and tidy == "tiny":
        return own
    if own and tidy in TINY_MODELS and tidy != own:
        [known] = [name for name in OWN_MODELS if OWN_MODELS[name] == tidy]
        raise CourseError(f"The model '{tidy}' knows only the task {known}. Use '{own}'.")
    return tidy if tidy in PRESETS and tidy != "pretrained" else model


def make_config(
    method: str,
    task: str | None = None,
    model: str | None = None,
    trainer: str | None = None,
    *,
    eval_problems: int | None = None,
    max_tokens: int | None = None,
    method_options: dict[str, Any] | None = None,
    task_options: dict[str, Any] | None = None,
    model_options: dict[str, Any] | None = None,
    trl_options: dict[str, Any] | None = None,
    **settings: Any,
) -> RunConfig:
    """Describe a run. Further keywords are fields of `Settings`."""
    method_options = method_options or {}
    task_options = task_options or {}
    named = {"task": task, "model": model, "trainer": trainer, "eval_problems": eval_problems}
    named["max_tokens"] = max_tokens
    groups = zip(
        OPTION_GROUPS, (method_options, task_options, model_options, trl_options), strict=True
    )
    asked = {"method", *settings, *(name for name, value in named.items() if value is not None)}
    asked |= {f"{group}.{name}" for group, options in groups for name in options or {}}
    method = in_full(method) if names_a_file(method) else one_of("method", method, METHODS)
    chosen_method = make_method(method, **method_options)
    task = task_name(task or chosen_method.default_task)
    # A file is read when the run starts, and a run that resumes reads its own copy.
    made = None if task == "file" else make_task(task, **task_options)
    # A user's subclass of a task that has a tiny model may use that model.
    like = next((name for name in OWN_MODELS if TASKS[name] in type(made).__mro__), None)
    tabular = isinstance(made, TabularTask)
    in_english = not (tabular or like)
    if in_english and os.environ.get("COURSE_MODEL"):
        asked.add("model")
    usual_model = "table" if tabular else pretrained_model() if in_english else "tiny"
    model = _model_for(like or task, model or usual_model)
    trainer = one_of("trainer", trainer or ("loop" if tabular else "trl"), TRAINERS)
    if tabular != (model in TABULAR_MODELS):
        fitting = "'table' or 'network'" if tabular else "'tiny' or another language model"
        raise CourseError(f"The model '{model}' cannot play the task {task}. Use {fitting}.")
    if isinstance(made, FoggyTask) and model != "table":
        raise CourseError(f"A network would see the facts that {task} hides. Use 'table'.")
    if tabular and trainer == "trl":
        raise CourseError(f"TRL trains only language models. Use --trainer loop for {task}.")
    if in_english and model in TINY_MODELS:
        raise CourseError(
            f"The model '{model}' cannot read English, which {short_name(task)} needs. Use a "
            f"pretrained one, such as --model {pretrained_model()}."
        )
    _require_options_fit(tabular, trainer, model_options or {}, trl_options or {})

    kind = model if model in PRESETS else "pretrained"
    preset = partial(method_preset, type(chosen_method))
    model_options = PRESET_MODEL_OPTIONS.get(kind, {}) | (model_options or {})
    if kind == "pretrained":
        task_options = PRETRAINED_TASK_OPTIONS.get(task, {}) | task_options
        if traits_of(chosen_method).needs_float32:
            model_options = {"precision": "float32"} | model_options
    if (
        kind == "pretrained" and task != "arithmetic"
    ):  # Its completions are too short to need these.
        if not isinstance(made, SingleTurnTask | None):
            settings = preset("world_settings") | settings
            method_options = preset("world_options") | method_options
        settings = preset("pretrained_settings") | settings
        method_options = preset("pretrained_options") | method_options
    if kind == "tiny":
        settings = preset("tiny_settings") | settings
    chosen = PRESETS[kind] | settings
    if kind == "pretrained":
        chosen.setdefault("micro_batches", Settings(**chosen).prompts)
    if eval_problems is None:
        eval_problems = 512 if kind != "pretrained" else 128 if in_english else 32
    require_whole("eval_problems", eval_problems, 1, MAX_EPISODES)
    if max_tokens is not None:
        require_whole("max_tokens", max_tokens, 1, MAX_TOKENS)
        require_room(max(eval_problems, Settings(**chosen).batch_size), max_tokens)
    config = RunConfig(
        method=method,
        task=task,
        model=model,
        trainer=trainer,
        settings=Settings(**chosen),
        eval_problems=eval_problems,
        max_tokens=max_tokens,
        method_options=method_options,
        task_options=task_options,
        model_options=model_options,
        trl_options=trl_options or {},
    )
    return replace(config, presets={k: v for k, v in config.flattened().items() if k not in asked})


def _require_options_fit(
    tabular: bool, trainer: str, model_options: dict[str, Any], trl_options: dict[str, Any]
) -> None:
    for name in model_options:
        one_of("model option", name, MODEL_OPTIONS)
    if tabular and model_options:
        raise CourseError(f"Only a language model takes {', '.join(model_options)}. Leave it out.")
    if trainer == "loop" and trl_options:
        raise CourseError("The teaching loop does not use TRL's settings. Use --trainer trl.")
    if trainer == "loop" and launched() > 1:
        raise CourseError(
            "The teaching loop runs in one process. Under `accelerate launch`, use --trainer trl."
        )
    require_allowed(trl_options)
