"""The commands that train and assess. Each docstring is the command's help.

Each imports what it needs when it runs, so that `course --help` is quick.
"""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from course.cli.options import given, other_task, run_config
from course.errors import CourseError
from course.plumbing.files import PACKAGE, write_atomically
from course.plumbing.markdown import markdown_table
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
        if any(folder.glob("checkpoint-*")) and not (folder / "run.json").exists():
            _evaluate_a_trl_folder(folder, arguments)
            continue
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
    """Show a run's credit, token by token, as a page or a figure."""
    from course.diagnosis.report import lens_of_trl_folder
    from course.views.lenses.lens import Lens, require_lens_file
    from course.views.lenses.runs import lens_of_run

    require_lens_file(arguments.out)
    folder = arguments.folder
    if folder.is_file():
        shown = Lens.of_transcripts(folder)
    elif (folder / "run.json").exists():
        options = given(arguments, "problem", "rollouts", "episode") | other_task(arguments)
        shown = lens_of_run(folder, **options)
    else:
        shown = lens_of_trl_folder(folder, **given(arguments, "problem"), **_probing(arguments))
    shown.save(arguments.out)
    print(f"{shown.opening.note} Wrote {arguments.out}".strip())


def compare(arguments: Namespace) -> int:
    """Tune methods equally on one task, and say which learns fastest. Repeat it to resume."""
    from course.arena import verdict
    from course.arena.comparison import runner
    from course.experiments.workers import DOES_NOT_APPLY, OK

    found = runner.compare(
        [_entry(*method) for method in arguments.methods],
        arguments.task,
        arguments.out,
        task_options=dict(arguments.task_option),
        model_options=given(arguments, "device", "precision", "briefed", "lora_layers"),
        **given(arguments, "seeds", "tuning_seeds", "first_seed", "target", "workers", "timeout"),
        **given(arguments, "model", "steps", "prompts", "group_size", "learning_rate"),
        **given(arguments, "tether", "weight_decay", "stop_at_target"),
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
    from course.arena import run_arena
    from course.arena.report import QUICK_CAVEAT, sentences, subjects
    from course.arena.views import markdown_tables

    options = dict(arguments.method_option)
    named = arguments.estimator
    entries = named and [_entry(label, name, own | options) for label, name, own in named]
    if any(task.lower().startswith("english") for task in arguments.tasks or ()):
        return _arena_in_english(arguments, entries)
    how = given(arguments, "suite", "tasks", "workers", "timeout")
    results = run_arena(entries, arguments.out, **how)
    print(markdown_tables(results, tasks=arguments.tasks))
    for name in subjects(results):
        print("", *sentences(results, name), sep="\n")
    print(f"\n{QUICK_CAVEAT}" * (results.suite == "quick"))
    print(f"All the scores are in {arguments.out / 'report.html'} and results.csv beside it.")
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


def diagnose(arguments: Namespace) -> None:
    """Say why a run is not learning and, given its reward function, whether finer credit would
    help.
    """
    from course.diagnosis import report

    out = arguments.out or Path(f"{arguments.folder.resolve().name}-diagnosis.html")
    if not arguments.out and Path.cwd().is_relative_to(arguments.folder.resolve()):
        out = arguments.folder.resolve().parent / out  # The run's folder is never written to.
    if out.suffix.lower() != ".html" or out.is_dir():
        raise CourseError(f"{out} must be a file whose name ends in .html.")
    found = report.diagnose(arguments.folder, **given(arguments, "budget"), **_probing(arguments))
    if arguments.out or not arguments.json:
        write_atomically(out, found.page())
    page = f"{found}\n\nThe plots and the completions are in {out}"
    print(json.dumps(found.to_dict(), indent=1) if arguments.json else page)


def _probing(arguments: Namespace) -> dict[str, Any]:
    from course.diagnosis.probing import load_reward_function, load_rows

    how = given(arguments, "model", "steps", "max_tokens")
    if not arguments.reward and (how or arguments.data):
        raise CourseError("That option is for rollouts, which need --reward FILE.py:FUNCTION.")
    how |= {"rows": load_rows(arguments.data)} if arguments.data else {}
    return how | {"reward_fns": [*map(load_reward_function, arguments.reward)]}


def _entry(label: str, name: str, options: dict[str, Any]) -> Any:
    from course.arena import Entry

    return Entry(label, name, options) if label else Entry.of(name, **options)


def _arena_in_english(arguments: Namespace, entries: Any) -> int:
    from course.arena.english import HEADER, grade_rows, run_english

    for task in arguments.tasks:
        grades = run_english(entries, arguments.out, task, **given(arguments, "folder"))
        print(markdown_table(HEADER, grade_rows(grades)).replace("\xa0", " "))
        print(
            f"\nThe report is {arguments.out / task.lower()}.html, with .csv, .pdf and .tex beside "
            "it."
        )
    return 0


def _evaluate_a_trl_folder(folder: Path, arguments: Namespace) -> None:
    from course.diagnosis.folders import read_run
    from course.diagnosis.probing import Probe

    if not (arguments.reward and arguments.data):
        raise CourseError(
            f"{folder} is from a TRL script. Give --reward FILE.py:FUNCTION, and held-out rows "
            "as --data FILE."
        )
    probe = Probe(read_run(folder), **_probing(arguments))
    found = probe.assessments(arguments.problems, arguments.samples)
    print(f"{folder}: {len(found['after'].successes)} problems, with 95% intervals")
    for k in sorted({1, arguments.samples}):
        scores = [f"{name} {assessment.pass_at(k)}" for name, assessment in found.items()]
        if "before" in found:
            scores.append(f"gain {found['after'].gain_over(found['before'], k)}")
        print(f"  pass@{k}: {', '.join(scores)}")
