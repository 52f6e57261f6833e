"""A training run that lives in a folder, and resumes from it. See docs/formats.md."""

import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from course.credit.method import Method
from course.errors import CourseError
from course.plumbing import processes
from course.plumbing.files import (
    claim,
    library_versions,
    read_versioned_json,
    write_json,
    write_json_lines,
)
from course.plumbing.user_files import file_digest, names_a_file, short_name
from course.policies import LanguagePolicy
from course.policies.hardware import memory_advice
from course.training.best import BestSoFar, check_success
from course.training.checkpoint import load_checkpoint, save_checkpoint, steps_in
from course.training.config import RunConfig, make_config, task_name
from course.training.defaults import with_models_choices
from course.training.difficulty import fitted_difficulty
from course.training.evaluation import evaluate, held_out_problems
from course.training.exports import is_exported, save_adapter
from course.training.learner import Learner, Metrics
from course.training.run_file import RunFile, run_for
from course.training.transcripts import RunTranscripts

SUMMARY_FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"
SECONDS_BETWEEN_CHECKPOINTS = 3.0


def run_training(config: RunConfig, out: Path, *, progress: bool = True) -> dict[str, Any]:
    """Start, resume or extend the run in `out`, and return its summary."""
    started = time.monotonic()
    run = run_for(config, out)  # Refuses the wrong folder before the wait for a model.
    is_new = "before" not in run.facts
    if fitted := fitted_difficulty(run.config, run.asked) if is_new else None:
        run.config = replace(run.config, task_options=run.config.task_options | fitted.options)
        run.facts["probes"] = fitted.probes
    learner = run.runnable.build(policy=fitted.policy if fitted else None)
    run.config = with_models_choices(run.config, learner)
    if processes.rank():
        return _follow(run, learner)
    with claim(out, "training"):
        if is_new and (out / "run.json").exists():
            raise CourseError(f"Another run has just begun in {out}. Choose another --out.")
        return _train(run, learner, started, progress)


def progress_of(out: Path) -> tuple[int, int]:
    """The steps that the run's checkpoint has taken, and those that it is meant to."""
    return steps_in(out / CHECKPOINT), RunFile.read(out).config.settings.steps


def config_of(
    out: Path, task: str | None = None, task_options: dict[str, Any] | None = None
) -> RunConfig:
    """The run's configuration, on its own task or on this one."""
    if not (out / CHECKPOINT).exists():
        raise CourseError(f"{out} holds no checkpoint. Give the --out folder of `course train`.")
    config = RunFile.read(out).runnable
    options = task_options or {}
    task = task_name(task) if task else config.task
    if short_name(task) == short_name(config.task):  # Its file may have moved.
        options = config.task_options | options
    if (task, options) == (config.task, config.task_options):
        return config
    other = make_config("grpo", task, config.model, "loop", task_options=options)
    is_same = options == config.task_options and short_name(task) == short_name(config.task)
    limit = config.max_tokens if is_same else None
    return replace(config, task=task, task_options=other.task_options, max_tokens=limit)


def load_run(
    out: Path,
    device: str | None = None,
    method: Method | None = None,
    *,
    best: bool = False,
    **task: Any,
) -> Learner:
    """The run in `out` as its last checkpoint left it, or with the `best` weights that it had.

    If the run's method or task came from a file, that file is run, unless `method` or `task`
    stands in for it. The keywords `task` and `task_options` are those of `config_of`.
    """
    config = config_of(out, **task)
    config.model_options["device"] = device  # It need not be where the run was trained.
    learner = config.build(method)
    load_checkpoint(learner, out / CHECKPOINT)
    if best and (kept := BestSoFar(out)).beats(learner, config.eval_problems):
        kept.load_into(learner.policy)
    return learner


def _evaluate(learner: Learner, problems: int) -> dict[str, float]:
    with processes.together(learner.policy.device), memory_advice(learner.policy.device):
        return evaluate(learner.task, learner.policy, problems)


def _resume(run: RunFile, learner: Learner) -> dict[str, Any] | None:
    """Bring the learner to its checkpoint. Returns the summary if the run is over."""
    out = run.folder
    config = run.config
    if "before" not in run.facts:
        before = _evaluate(learner, config.eval_problems)
        run.facts |= {"versions": library_versions(), "before": before}
    if (out / CHECKPOINT).exists():
        load_checkpoint(learner, out / CHECKPOINT)
    for kind, name in {"method": config.method, "task": config.task}.items():
        digest = file_digest(name, kind) if names_a_file(name) else None
        if digest and run.facts.setdefault(f"{kind}_digest", digest) != digest:
            # Not refused, since the edit may fix the very fault that stopped the run.
            print(
                f"Warning: {name} has been edited since this run began. Its first "
                f"{learner.step} steps stand. To start afresh, choose another --out.",
                file=sys.stderr,
            )
    if learner.step > config.settings.steps:
        raise CourseError(
            f"The run in {out} has already taken {learner.step} steps. "
            f"Ask for at least that many, or choose another --out."
        )
    if not (out / "summary.json").exists():
        return None
    summary = read_versioned_json(out / "summary.json", SUMMARY_FORMAT)
    return summary if summary["steps"] == learner.step == config.settings.steps else None


def _follow(run: RunFile, learner: Learner) -> dict[str, Any]:
    """Under `accelerate launch`: do a share of the work, and leave the folder to process 0."""
    if _resume(run, learner) is None:
        run.config.train(learner)
        _evaluate(learner, run.config.eval_problems)
    return {}


def _train(run: RunFile, learner: Learner, started: float, progress: bool) -> dict[str, Any]:
    if summary := _resume(run, learner):
        if is_exported(run.folder, learner):
            return summary
        print(
            f"{run.folder} has a damaged file. Rebuilding it from the checkpoint.", file=sys.stderr
        )
    out = run.folder
    config = run.config
    steps = run.config.settings.steps
    started -= learner.history[-1]["seconds"] if learner.history else 0.0
    best = BestSoFar(out)
    last_saved = time.monotonic()
    transcripts = RunTranscripts(out, learner.step)
    has_adapter = isinstance(learner.policy, LanguagePolicy)

    def is_check_due() -> bool:
        return has_adapter and best.is_due(learner.step)

    def keep_if_best() -> None:
        if is_check_due():
            best.record_start(learner, config.eval_problems)
            best.record(learner, check_success(learner, config.eval_problems))

    def after_step(metrics: Metrics) -> None:
        nonlocal last_saved
        metrics["seconds"] = round(time.monotonic() - started, 2)
        recent = [row["success"] for row in learner.history[-10:]]
        bar.set_postfix(success=f"{sum(recent) / len(recent):.2f}", refresh=False)
        bar.update()
        transcripts.add(learner.step, learner.task, learner.policy, *learner.credited)
        is_stale = time.monotonic() - last_saved > SECONDS_BETWEEN_CHECKPOINTS
        if is_stale or learner.step == steps or is_check_due():
            run.write()  # Only now, so that a run which fails at once does not claim the folder.
            save_checkpoint(learner, out / CHECKPOINT)
            write_json_lines(out / "metrics.jsonl", learner.history)
            transcripts.save()
            last_saved = time.monotonic()
        keep_if_best()

    keep_if_best()
    title = short_name(config.method) + (
        f", resumed at step {learner.step}" if learner.step else ""
    )
    with tqdm(
        desc=title, total=steps, initial=learner.step, unit="step", disable=not progress
    ) as bar:
        # TRL's loggers write under its output_dir.
        logged = {"output_dir": str(out / "logs")} if "report_to" in config.trl_options else {}
        try:
            replace(config, trl_options=logged | config.trl_options).train(learner, after_step)
        except CourseError as error:
            if not any(best.checks):  # With only the start checked, the last weights may be better.
                raise
            best.load_into(learner.policy)
            save_adapter(learner.policy, out / "best_adapter", config.model)
            raise CourseError(
                f"{error} The best adapter, of step {best.step}, is in {out / 'best_adapter'}."
            ) from error

    write_json_lines(out / "metrics.jsonl", learner.history)
    if has_adapter:
        save_adapter(learner.policy, out / "adapter", config.model)
    after = _evaluate(learner, config.eval_problems)
    summary = {
        "format_version": SUMMARY_FORMAT,
        **{name: getattr(config, name) for name in ("method", "task", "model", "trainer")},
        "seed": config.settings.seed,
        "steps": steps,
        "success_before": run.facts["before"]["success"],
        "success_after": after["success"],
        "eval_problems": len(held_out_problems(learner.task, config.eval_problems)),
        "eval_episodes": config.eval_problems,
        **asdict(learner.cost),
        "before": run.facts["before"],
        "after": after,
        **({"best": _export_best(best, learner, config, after)} if has_adapter else {}),
        "seconds": round(time.monotonic() - started, 2),
    }
    write_json(out / "summary.json", summary)
    return summary


def _export_best(
    best: BestSoFar, learner: Learner, config: RunConfig, last: dict[str, float]
) -> dict[str, Any]:
    """Write best_adapter/, and measure it on the held-out problems. This replaces the weights."""
    step = learner.step
    success = last["success"]
    best.record_start(learner, config.eval_problems)
    if best.beats(learner, config.eval_problems):
        best.load_into(learner.policy)
        step = best.step
        success = evaluate(learner.task, learner.policy, config.eval_problems)["success"]
    save_adapter(learner.policy, best.path.parent / "best_adapter", config.model)
    return {"step": step, "success": success, "checks": [[*pair] for pair in best.checks.items()]}
