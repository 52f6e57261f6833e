"""The recorded runs of a pretrained model. They are as small as they are to fit one CPU thread."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from course.experiments.pretrained import PRETRAINED_RECORDINGS, train_and_assess
from course.plumbing.files import write_atomically, write_json
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL
from course.policies import load_language_policy
from course.tasks import make_task
from course.training.assessment import Assessment, assess
from course.training.config import RunConfig, make_config
from course.training.runs import load_run, run_training
from course.training.warm_up import warm_up

# After its warm-up the model needs no instructions, and leaving them out saves time.
MODEL_OPTIONS = {"device": "cpu", "briefed": False}
_UNCHECKED = {"problems": 48, "updates": 96, "mix_problems": False, "min_accuracy": 0.0}


@dataclass(frozen=True)
class PretrainedSetup:
    """A task, the warm-up on it, and how runs on it are trained and assessed."""

    task: str
    task_options: dict[str, Any]
    warm_up: dict[str, Any]
    settings: dict[str, Any]
    problems: int
    samples: int
    rollouts: int


SUMS = PretrainedSetup(
    "word_problems",
    {"steps": 2, "largest": 9},
    {"steps": 12, "prompts": 8, "learning_rate": 1e-3},
    {"steps": 20, "prompts": 4, "group_size": 4, "learning_rate": 3e-4, "max_tokens": 28},
    problems=96,
    samples=2,
    rollouts=16,
)
# PPO is a baseline and not one of the seven. It has one seed, on problems of three steps.
LONGER_SUMS = PretrainedSetup(
    "word_problems",
    {"steps": 3, "largest": 9},
    {"steps": 20, "prompts": 8, "learning_rate": 1e-3},
    {"steps": 15, "prompts": 4, "group_size": 4, "learning_rate": 5e-4, "max_tokens": 40},
    problems=96,
    samples=2,
    rollouts=32,
)
ERRANDS = PretrainedSetup(
    "text_world",
    {"rooms": 3, "horizon": 16},
    {"steps": 48, "prompts": 8, "learning_rate": 1e-3},  # After 100 steps it never fails.
    {"steps": 15, "prompts": 1, "group_size": 4, "learning_rate": 3e-4},
    problems=24,
    samples=2,
    rollouts=16,
)


@dataclass(frozen=True)
class PretrainedStudy:
    method: str
    setup: PretrainedSetup = SUMS
    method_options: dict[str, Any] = field(default_factory=dict)
    seeds: int = 2

    def config(self, model: str, seed: int = 0) -> RunConfig:
        return make_config(
            self.method,
            self.setup.task,
            model,
            eval_problems=1,  # It is assessed afterwards, with intervals.
            task_options=self.setup.task_options,
            method_options=self.method_options,
            model_options=MODEL_OPTIONS,
            micro_batches=1,
            warmup_steps=3,
            seed=seed,
            **self.setup.settings,
        )

    def record(
        self, name: str, out: Path = PRETRAINED_RECORDINGS, workers: int | None = None
    ) -> Path:
        """The warmed models and the runs stay in work.partial. Delete it to start afresh."""
        (out / "work.partial").mkdir(parents=True, exist_ok=True)
        return _record(name, out, out / "work.partial")


PRETRAINED_STUDIES = {
    f"pretrained_{study.method}": study
    for study in (
        PretrainedStudy("gigpo", ERRANDS),
        PretrainedStudy("grpo"),
        PretrainedStudy("vineppo"),
        PretrainedStudy("rredcot"),
        PretrainedStudy("delta"),
        PretrainedStudy("ppo", LONGER_SUMS, seeds=1),
        PretrainedStudy("self_distill"),
        PretrainedStudy("sp3o", method_options={"critic_warmup": 2}),
        # By default it would stop, as its PRM is too inaccurate. This shows what then happens.
        PretrainedStudy("agentprm", method_options=_UNCHECKED),
    )
}


def _warmed(setup: PretrainedSetup, work: Path) -> tuple[Path, Assessment]:
    """The model that all runs on this ground start from, and its assessment."""
    name = "-".join(map(str, [setup.task, *setup.task_options.values()]))
    model, assessed = work / name, work / f"{name}.json"
    with FileLock(work / f"{name}.lock"):
        if not model.exists():
            options = setup.task_options, MODEL_OPTIONS
            warm_up(SMALL_PRETRAINED_MODEL, setup.task, model, *options, **setup.warm_up)
        if not assessed.exists():
            limit, task = (
                setup.settings.get("max_tokens"),
                make_task(setup.task, **setup.task_options),
            )
            policy = load_language_policy(model, max_tokens=limit, **MODEL_OPTIONS)  # type: ignore[arg-type]
            write_json(assessed, assess(task, policy, setup.problems, setup.samples).to_dict())
    return model, Assessment.from_dict(json.loads(assessed.read_bytes()))


def _repeated(study: PretrainedStudy, model: Path, work: Path, seed: int) -> Assessment:
    out = work / f"{study.method}-{seed}"
    run_training(study.config(str(model), seed), out)
    learner = load_run(out, "cpu")
    return assess(learner.task, learner.policy, study.setup.problems, study.setup.samples)


def _record(name: str, out: Path, work: Path) -> Path:
    torch.set_num_threads(1)
    study = PRETRAINED_STUDIES[name]
    setup, path = study.setup, out / f"{study.method}.json"
    model, before = _warmed(setup, work)
    sizes = setup.problems, setup.samples, setup.rollouts
    run = train_and_assess(study.config(str(model)), work / study.method, *sizes, before=before)
    run = replace(
        run,
        config=study.config(SMALL_PRETRAINED_MODEL).to_dict(),
        warm_up=setup.warm_up,
        command=f"course record {name}",
        repeats=tuple(_repeated(study, model, work, seed) for seed in range(1, study.seeds)),
    )
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(v)}" for key, v in run.to_dict().items())
    write_atomically(path, f"{{\n{lines}\n}}\n")
    return path
