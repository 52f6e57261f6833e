"""The commands that train and assess. Each docstring is the command's help.

Each imports what it needs when it runs, so that `course --help` is quick.
"""

import json
from argparse import Namespace
from pathlib import Path

from course.cli.options import given, other_task, run_config
from course.errors import CourseError
from course.plumbing.files import PACKAGE, write_atomically
from course.plumbing.profiles import pretrained_model


def doctor(arguments: Namespace) -> int:
    """Check the installation and say how to fix it. Given a run's options, estimate its memory."""
    from course.cli.doctor import examine, report_memory

    of_a_run = {k: v for k, v in vars(arguments).items() if k not in ("command", "run")}
    if any(value not in (None, []) for value in of_a_run.values()):
        return 0 if report_memory(run_config(arguments)) else 1
    return 0 if examine() else 1


def methods(arguments: Namespace) -> None:
    """List the credit methods and their default tasks."""
    from course.credit import METHODS

    for name, method in METHODS.items():
        print(f"{name:<17}{method.default_task:<15}{method.summary()}")


def train(arguments: Namespace) -> None:
    """Train a policy with a credit method. Repeat the command to resume a run."""
    import torch

    from course.training.presets import PRESETS
    from course.training.runs import run_training

    config = run_config(arguments)
    if config.model in PRESETS:
        # More threads gain little on so small a model, and stall each other on a busy machine.
        torch.set_num_threads(1)
    if summary := run_training(config, arguments.out):  # Of several processes, only the first.
        print(
            f"Held-out success went from {summary['success_before']:.3f} to "
            f"{summary['success_after']:.3f} in {summary['seconds']:.0f} s. "
            f"That is on {summary['eval_problems']} problems: `course evaluate` gives intervals. "
            f"The run is in {arguments.out}, with sample episodes in transcripts.txt."
        )
        metrics = (arguments.out / "metrics.jsonl").read_bytes().splitlines()
        if all(json.loads(line)["dead_groups"] == 1 for line in metrics):
            print(
                "In every group all the rewards were equal, so there was little or nothing to "
                "learn from. Read the episodes. Then allow longer completions, or change the task."
            )
        if (best := summary.get("best")) and best["step"] == 0:
            print(
                "On its training problems the run never did as well as the model that it began "
                f"with. So {arguments.out / 'best_adapter'} changes nothing."
            )
        elif best and best["step"] < summary["steps"]:
            print(
                f"On its training problems the run did best at step {best['step']}, and then fell "
                f"back. That adapter's held-out success is {best['success']:.3f}. It is in "
                f"{arguments.out / 'best_adapter'}."
            )


def warm_up(arguments: Namespace) -> None:
    """Fine-tune a model on a task's reference solutions, and save it as a start for RL."""
    from course.training import warm_up as imitation

    losses = imitation.warm_up(
        arguments.model or pretrained_model(),
        arguments.task or "word_problems",
        arguments.out,
        dict(arguments.task_option),
        given(arguments, "device", "precision", "briefed"),
        **given(arguments, "steps", "seed", "prompts", "learning_rate"),
    )
    print(f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f} per token.")
    print(f"To go on from there, give `course train` --model {arguments.out}")


def evaluate(arguments: Namespace) -> None:
    """Assess runs and their starting models: success with intervals, and pass@k."""
    from course.training.assessment import assess_run
    from course.training.runs import progress_of
    from course.training.transcripts import save_transcripts

    for folder in arguments.runs:
        before, after = assess_run(
            folder,
            arguments.problems,
            arguments.samples,
            best=arguments.best,
            **other_task(arguments),
        )
        print(f"{folder}: {len(after.successes)} held-out problems, with 95% intervals")
        done, planned = progress_of(folder)
        if done < planned:
            print(f"  This run is unfinished, at step {done} of {planned}. Repeat it to resume.")
        if len(after.successes) < arguments.problems:
            print(f"  Of the {arguments.problems} that were drawn, the others were repeats.")
        for k in sorted({1, arguments.samples}):
            found = before.pass_at(k), after.pass_at(k), after.gain_over(before, k)
            print("  pass@{}: before {}, after {}, gain {}".format(k, *found))
        for name in ("reward/format", "truncated", "length"):
            if name in before.means and name in after.means:
                print(f"  {name}: before {before.means[name]:.2f}, after {after.means[name]:.2f}")
        both = {"before": before.transcripts, "after": after.transcripts}
        completions = [{"weights": name, **t} for name, found in both.items() for t in found]
        save_transcripts(folder / "evaluation.jsonl", completions)
        print(f"  Its completions are in {folder / 'evaluation.txt'}, and in evaluation.jsonl.")


def lens(arguments: Namespace) -> None:
    """Show a run's credit on one problem, token by token, as a page or a figure."""
    from course.views.lenses.lens import require_lens_file
    from course.views.lenses.runs import lens_of_run

    require_lens_file(arguments.out)
    options = given(arguments, "problem", "endings") | other_task(arguments)
    lens_of_run(arguments.folder, **options).save(arguments.out)
    print(f"Wrote {arguments.out}")


def compare(arguments: Namespace) -> int:
    """Tune methods equally on one task, and say which learns fastest. Repeat it to resume."""
    from course.arena import Entry, verdict
    from course.arena.comparison import runner
    from course.experiments.workers import DOES_NOT_APPLY, OK

    found = runner.compare(
        [Entry.of(name, **options) for name, options in arguments.methods],
        arguments.task,
        arguments.out,
        task_options=dict(arguments.task_option),
        model_options=given(arguments, "device", "precision", "briefed", "lora_layers"),
        **given(arguments, "seeds", "tuning_seeds", "first_seed", "target", "workers", "timeout"),
        **given(arguments, "model", "steps", "prompts", "group_size", "learning_rate"),
        **given(arguments, "tether", "weight_decay"),
        **given(arguments, "updates_per_batch", "max_tokens", "eval_problems"),
    )
    print(*verdict(found), sep="\n")
    print(f"The curves and the intervals are in {arguments.out / 'report.html'}.")
    has_failed = any(m.status not in (OK, DOES_NOT_APPLY) for m in found.methods.values())
    return int(has_failed or len(found.finished) < 2)


def arena(arguments: Namespace) -> int:
    """Score credit methods against the truth. Repeat the command to resume, or to add more."""
    if arguments.template:
        _copy_template("arena", "my_method.py", path := arguments.template)
        print(f"Wrote {path}. Enter it with: course arena --estimator {path}:MyMethod")
        return 0
    if arguments.method_option and not arguments.estimator:
        raise CourseError("--method-option needs an --estimator to apply to. Add one.")
    from course.arena import Entry, run_arena
    from course.arena.report import sentences, subjects
    from course.arena.views import markdown_tables

    options = dict(arguments.method_option)
    entries = arguments.estimator and [Entry.of(name, **options) for name in arguments.estimator]
    how = given(arguments, "suite", "tasks", "workers", "timeout")
    results = run_arena(entries, arguments.out, **how)
    print(markdown_tables(results))
    for name in subjects(results):
        print("", *sentences(results, name), sep="\n")
    print(f"\nAll the scores are in {arguments.out / 'report.html'} and results.csv beside it.")
    sources = {name: row.get("source", "") for name, row in results.entries.items()}
    names = {entry.apart_from(sources).name for entry in entries} if entries else results.entries
    return int(any(name in names for name, _ in results.failures))


def task(arguments: Namespace) -> None:
    """Write a file with two tasks to start from: one of a single turn, and one from Gymnasium."""
    _copy_template("tasks", "my_task.py", path := arguments.file)
    print(f"Wrote {path}. Try it with: course train grpo --task {path}:MyTask --out runs/mine")


def _copy_template(package: str, usual_name: str, path: Path) -> None:
    if path.exists() or path.suffix != ".py":
        raise CourseError(f"{path} must be a new file whose name ends in .py. Choose another.")
    template = (PACKAGE / package / "template.py").read_text("utf-8")
    write_atomically(path, template.replace(usual_name, path.name))
