"""The recorded runs of a pretrained model. They are as small as they are to fit one CPU thread."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from course.errors import one_of
from course.experiments.runs import Point
from course.experiments.studies import Arm, Study, load_recording
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL
from course.training.assessment import Assessment, Estimate, assess_run
from course.training.config import RunConfig, make_config
from course.training.runs import run_training
from course.training.warm_up import warm_up

# After its SFT the model needs no instructions, and leaving them out saves time.
MODEL_OPTIONS = {"device": "cpu", "briefed": False}
_CURVE = ("step", "success", "episodes", "generated_tokens", "scored_tokens", "grad_norm")
_OF_SOME_METHODS = ("explained_variance", "pairs", "pairs_in_order", "held_out_accuracy")


@dataclass(frozen=True)
class PretrainedSetup:
    """A task, the warm-up on it, and how runs on it are trained and assessed."""

    task: str
    task_options: dict[str, Any]
    warm_up: dict[str, Any]
    settings: dict[str, Any]
    problems: int
    samples: int


SUMS = PretrainedSetup(
    "word_problems",
    {"steps": 2, "largest": 9},
    {"steps": 12, "prompts": 8, "learning_rate": 1e-3},
    {"steps": 20, "prompts": 4, "group_size": 4, "learning_rate": 3e-4, "max_tokens": 28},
    problems=96,
    samples=2,
)


# PPO is a baseline and not one of the seven. It has one seed, on problems of three steps.
LONGER_SUMS = PretrainedSetup(
    "word_problems",
    {"steps": 3, "largest": 9},
    {"steps": 20, "prompts": 8, "learning_rate": 1e-3},
    {"steps": 15, "prompts": 4, "group_size": 4, "learning_rate": 5e-4, "max_tokens": 40},
    problems=96,
    samples=2,
)


ERRANDS = PretrainedSetup(
    "text_world",
    {"rooms": 3, "horizon": 16},
    {"steps": 48, "prompts": 8, "learning_rate": 1e-3},  # After 100 steps it never fails.
    {"steps": 15, "prompts": 1, "group_size": 4, "learning_rate": 3e-4},
    problems=24,
    samples=2,
)


def before_and_after(seed: int, config: dict[str, Any], setup: dict[str, Any]) -> Iterator[Point]:
    """SFT, and then a run. Yields an assessment, each step's metrics, and another assessment."""
    run = RunConfig.from_dict(config)
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "sft")
        warm_up(run.model, run.task, model, run.task_options, MODEL_OPTIONS, **setup["warm_up"])
        run = replace(run, model=str(model), settings=replace(run.settings, seed=seed))
        run_training(run, Path(scratch, "run"), progress=False)
        before, after = assess_run(Path(scratch, "run"), setup["problems"], setup["samples"])
        lines = Path(scratch, "run", "metrics.jsonl").read_bytes().splitlines()
    yield {"assessment": before.to_dict()}
    for metrics in map(json.loads, lines):
        yield {name: metrics[name] for name in _CURVE + _OF_SOME_METHODS if name in metrics}
    yield {"assessment": after.to_dict()}


def _study(method: str, setup: PretrainedSetup = SUMS, seeds: int = 2, **options: Any) -> Study:
    config = make_config(
        method,
        setup.task,
        SMALL_PRETRAINED_MODEL,
        eval_problems=1,  # It is assessed afterwards, with intervals.
        task_options=setup.task_options,
        method_options=options,
        model_options=MODEL_OPTIONS,
        micro_batches=1,
        warmup_steps=3,
        **setup.settings,
    )
    given = {"config": config.to_dict(), "setup": asdict(setup)}
    return Study(Arm(method, before_and_after, given, tuple(range(seeds))))


PRETRAINED_STUDIES = {
    "pretrained_grpo": _study("grpo"),
    "pretrained_ppo": _study("ppo", LONGER_SUMS, seeds=1),
    "pretrained_vineppo": _study("vineppo"),
    "pretrained_rredcot": _study("rredcot"),
    "pretrained_sp3o": _study("sp3o", critic_warmup=2),
    "pretrained_gigpo": _study("gigpo", ERRANDS),
    # By default it would stop, as its PRM is too inaccurate. This shows what then happens.
    "pretrained_agentprm": _study(
        "agentprm", problems=48, updates=96, mix_problems=False, min_accuracy=0.0
    ),
    "pretrained_delta": _study("delta"),
    "pretrained_self_distill": _study("self_distill"),
}


@dataclass(frozen=True, eq=False)
class PretrainedRun:
    command: str
    machine: str
    versions: dict[str, str]
    config: dict[str, Any]
    warm_up: dict[str, Any]
    curve: dict[str, list[float]]  # The metrics of each step's own batch, on the first seed.
    before: Assessment
    after: Assessment
    repeats: tuple[Assessment, ...]  # As `after`, on further seeds.

    def gains(self) -> list[Estimate]:
        """In held-out success, for each seed."""
        return [after.gain_over(self.before) for after in (self.after, *self.repeats)]


def load_pretrained_run(method: str) -> PretrainedRun:
    known = [name.removeprefix("pretrained_") for name in PRETRAINED_STUDIES]
    method = one_of("method with a recorded run", method, known)
    recording = load_recording(f"pretrained_{method}")
    options = recording.configs[method]["options"]
    first, *others = recording.runs(method)
    curve = dict(first.curve)
    before, after = map(Assessment.from_dict, curve.pop("assessment"))
    return PretrainedRun(
        command=recording.command,
        machine=recording.machine,
        versions=recording.versions,
        config=options["config"],
        warm_up=options["setup"]["warm_up"],
        curve=curve,
        before=before,
        after=after,
        repeats=tuple(Assessment.from_dict(run.curve["assessment"][1]) for run in others),
    )
