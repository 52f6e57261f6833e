"""The commands' arguments. Nothing heavy is imported, so help and mistakes come back at once."""

import argparse
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from course import __version__
from course.cli import for_authors, for_experiments, for_instructors, for_students, testing


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"'{text}' should be NAME=VALUE, such as length=8")
    name = name.strip().lower().replace("-", "_")
    is_constant = value.strip().lower() in ("true", "false", "null")
    try:
        return name, json.loads(value.lower() if is_constant else value)
    except ValueError:
        return name, value


def _method_with_options(text: str) -> tuple[str, str, dict[str, Any]]:
    """From LABEL=NAME,OPTION=VALUE, in which only the name is needed."""
    name, *options = re.split(r",\s*(?=[\w-]+=)", text)  # A list in a value has commas too.
    label, _, method = name.partition("=")
    is_labelled = method and not Path(name.rpartition(":")[0]).is_file()
    return (
        (label if is_labelled else ""),
        (method if is_labelled else name),
        dict(map(_option, options)),
    )


def _owner(text: str) -> tuple[str, str]:
    attempt, _, student = text.rpartition("=")
    if not (attempt and student):
        raise argparse.ArgumentTypeError(f"'{text}' should be KEY=ID, such as k3fa90c12b7=20260012")
    return attempt, student


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="course", description="Credit Where Due")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
        # No abbreviations: a later flag could make one ambiguous.
        added = subparsers.add_parser(
            run.__name__.replace("_", "-"),
            help=run.__doc__,
            description=run.__doc__,
            allow_abbrev=False,
        )
        added.set_defaults(run=run)
        return added

    _add_student_commands(command)
    test = command(testing.test)
    test.set_defaults(size="quick")
    sizes = test.add_mutually_exclusive_group()
    for size, holds in [
        ("slow", "every notebook, a browser, marking and a pretrained model"),
        ("weekly", "every recording, and whatever else is too slow for each change"),
    ]:
        sizes.add_argument(
            f"--{size}", dest="size", action="store_const", const=size, help=f"instead, {holds}"
        )
    doctor = command(for_experiments.doctor)
    doctor.add_argument("--method", help="estimate the memory of a run of it (default: grpo)")
    _add_run_arguments(doctor)
    command(for_experiments.methods)

    train = command(for_experiments.train)
    train.add_argument("method", help="see `course methods`, or give FILE.py:CLASS")
    train.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or a run to resume"
    )
    _add_run_arguments(train)
    _add_comparison_arguments(command(for_experiments.compare))

    warm_up = command(for_experiments.warm_up)
    warm_up.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    _add_shared_arguments(warm_up)
    warm_up.add_argument("--seed", type=int)

    evaluate = command(for_experiments.evaluate)
    evaluate.add_argument(
        "runs", nargs="+", type=Path, metavar="DIR", help="of `course train` or TRL"
    )
    evaluate.add_argument("--problems", type=int, default=128, help="held-out ones (default: 128)")
    evaluate.add_argument("--samples", type=int, default=4, help="of each problem (default: 4)")
    evaluate.add_argument(
        "--best", action="store_true", help="each run's best adapter, not its last"
    )

    lens = command(for_experiments.lens)
    lens.add_argument(
        "folder",
        type=Path,
        metavar="DIR",
        help="of `course train` or TRL, or a file of transcripts",
    )
    lens.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=".html, .png, .svg, .pdf or .gif"
    )
    lens.add_argument("--problem", type=int, help="from 0 (default: one with mixed rewards)")
    lens.add_argument("--episode", type=int, help="from 1 (default: the most informative)")
    lens.add_argument(
        "--endings", dest="rollouts", type=int, help="rollouts from each place (default: 8)"
    )

    diagnose = command(for_experiments.diagnose)
    diagnose.add_argument(
        "folder", type=Path, metavar="DIR", help="TRL's output_dir, or a run of ours"
    )
    diagnose.add_argument("--json", action="store_true", help="print the findings as JSON")
    diagnose.add_argument(
        "--out", type=Path, metavar="FILE", help="default: DIR-diagnosis.html, here"
    )
    diagnose.add_argument("--budget", type=int, help="rollouts, with --reward (default: 2000)")
    for probes in (lens, diagnose, evaluate):
        add = probes.add_argument
        add(
            "--reward",
            action="append",
            default=[],
            metavar="FILE.py:FUNCTION",
            help="as in TRL; several are added up",
        )
        add(
            "--data",
            type=Path,
            metavar="FILE",
            help="rows of the data set, as JSON Lines or parquet",
        )
        add("--model", help="default: the folder's latest checkpoint")
        add("--steps", help="lines (the default), paragraphs or sentences")
        add("--max-tokens", type=int, help="default: the longest completion in the log")

    for of_a_run in (evaluate, lens):
        of_a_run.add_argument("--task", help="a name or FILE.py:CLASS (default: the run's own)")
        _add_options(of_a_run, "task", "length=8")
    command(for_experiments.task).add_argument("file", type=Path, metavar="FILE.py")

    _add_arena_arguments(command(for_experiments.arena))

    build = command(for_authors.build)
    build.add_argument("chapters", nargs="*", help="numbers such as 04 (default: all)")
    build.add_argument("--check", action="store_true", help="only check that they are up to date")
    build.add_argument("--rerun", action="store_true", help="execute unchanged solutions too")

    pretrain = command(for_authors.pretrain)
    pretrain.add_argument("--out", type=Path, required=True, metavar="DIR")
    pretrain.add_argument("--task", help="arithmetic (the default), reasoning or text_world")
    pretrain.add_argument("--steps", type=int)
    pretrain.add_argument("--seed", type=int)

    record = command(for_authors.record)
    record.add_argument(
        "studies",
        nargs="*",
        help="default: all but the arena's, and those that make or download a model",
    )
    record.add_argument("--out", type=Path, metavar="DIR", help="default: the course's own data")
    record.add_argument("--model", help="for english: another model, into another --out")
    record.add_argument("--teacher", help="for that: a larger model with the same vocabulary")
    record.add_argument("--precision", help="for that: bfloat16 (the default) or float32")
    record.add_argument("--workers", type=int, help="default: one for each core")

    bench = command(for_authors.bench)
    bench.add_argument("--json", action="store_true", help="print a list of {name, ratio, target}")
    bench.add_argument(
        "--only",
        metavar="PART",
        help="trainers, rollouts, scaling, overheads, answers, arena, chapters, marking, memory, "
        "lens, diagnose, explain or presets",
    )
    bench.add_argument(
        "--gpu", action="store_true", help="time every method on a pretrained model, on a GPU"
    )
    bench.add_argument(
        "--model",
        help="for --gpu (default: COURSE_MODEL, or Qwen/Qwen3-0.6B); random: a quick check",
    )
    _add_instructor_commands(command)
    return parser


def _add_student_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    command(for_students.lab)
    command(for_students.init).add_argument("folder", type=Path, metavar="DIR")
    progress = command(for_students.progress)
    update, check = command(for_students.update), command(for_students.check)
    update.add_argument("--pull", action="store_true", help="in a clone, first get the new version")
    check.add_argument("notebook", type=Path, metavar="FILE")
    check.add_argument("--class-list", type=Path, metavar="CSV", help="to check the id against")
    for parser in (progress, update):
        parser.add_argument("chapters", nargs="*", help="numbers such as 04 (default: all)")
    progress.add_argument("--json", action="store_true", help="print a list, one for each exercise")
    command(for_students.reset).add_argument("chapters", nargs="+", help="numbers such as 04")


def _add_instructor_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    release, mark = command(for_instructors.release), command(for_instructors.mark)
    add = release.add_argument
    add("class_list", type=Path, metavar="CLASS_LIST", help="a CSV file with ids and names")
    add("--assignment", action="append", default=[], help="may be repeated (default: all)")
    add("--id-column", metavar="HEADING", help="if the ids are not under a usual heading")
    add("--sources", type=Path, metavar="DIR", help="default: the clone's teaching/assignments")
    add = mark.add_argument
    add("assignment", help="its number or name")
    add(
        "submissions", nargs="?", type=Path, metavar="SUBMISSIONS", help="a folder, zip or notebook"
    )
    add("--assign", type=_owner, action="append", default=[], metavar="KEY=ID", help="or =nobody")
    add("--choose", action="append", default=[], metavar="KEY", help="the attempt that counts")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="for one cell (default: 30)")
    add("--memory", type=float, default=2, metavar="GB", help="for one student (default: 2)")
    add("--workers", type=int, help="default: one for each core")
    add("--no-sandbox", action="store_true", help="run students' code with your own permissions")
    command(for_instructors.export).add_argument("folder", type=Path, metavar="DIR")
    book, slides = command(for_instructors.book), command(for_instructors.slides)
    slides.add_argument("chapters", nargs="*", help="numbers such as 04 (default: all)")
    for parser, out in {
        release: "class",
        mark: "class",
        book: "site",
        slides: "site/slides",
    }.items():
        parser.add_argument(
            "--out", type=Path, default=Path(out), metavar="DIR", help=f"default: {out}"
        )


def _add_options(parser: argparse.ArgumentParser, owner: str, example: str) -> None:
    parser.add_argument(
        f"--{owner}-option",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"such as {example}; may be repeated",
    )


def _add_arena_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--estimator",
        action="append",
        type=_method_with_options,
        metavar="METHOD",
        help="FILE.py:NAME or one of `course methods`, after any LABEL=; may be repeated "
        "(default: the core methods)",
    )
    _add_options(parser, "method", "rollouts=2")
    add("--out", type=Path, default=Path("runs/arena"), metavar="DIR", help="default: runs/arena")
    add("--suite", help="quick (the default) or full")
    add(
        "--task",
        dest="tasks",
        action="append",
        metavar="TASK",
        help="short, long, luck, hidden, lake, reasoning, world (default: these seven), search, "
        "team, chains. Or, on real text: english, english_dev, english_long",
    )
    add(
        "--benchmark", dest="folder", type=Path, metavar="DIR", help="your own recording of english"
    )
    add("--workers", type=int, help="default: one for each core")
    add("--timeout", type=float, metavar="SECONDS", help="for one call (default: 120)")
    add("--template", type=Path, metavar="FILE", help="only write a method to start from")


def _add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "methods",
        nargs="+",
        type=_method_with_options,
        metavar="METHOD",
        help="a name or FILE.py:NAME, with any label and options: Ours=vineppo,rollouts=3",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to resume")
    add("--seeds", type=int, help="fresh runs of each method (default: 10)")
    add("--tuning-seeds", type=int, help="runs at each rate that is tried (default: 3)")
    add("--first-seed", type=int, help="to repeat a comparison on other seeds (default: 0)")
    add("--target", type=float, help="the held-out success whose cost is reported (default: 0.8)")
    add("--stop-at-target", action="store_const", const=True, help="end a run there, to save time")
    add("--workers", type=int, help="default: one for each core, or one for a pretrained model")
    add("--timeout", type=float, metavar="SECONDS", help="for one step (default: 600)")
    _add_shared_arguments(parser, needs_a_task=True)
    _add_rl_arguments(parser)


def _add_shared_arguments(parser: argparse.ArgumentParser, needs_a_task: bool = False) -> None:
    add = parser.add_argument
    add(
        "--task",
        required=needs_a_task,
        help="arithmetic, reasoning, text_world, word_problems, countdown, gsm8k, file, "
        "reasoning_gym, fork_chain, frozen_lake, search, team, or FILE.py:CLASS",
    )
    _add_options(parser, "task", "length=8")
    add("--model", help="tiny (the task's own), a folder or a hub name; table or network")
    add("--device", help="cuda, mps or cpu (default: the best one present)")
    add("--precision", help="float32 or bfloat16 (default: what suits the device and the run)")
    add(
        "--no-briefing",
        dest="briefed",
        action="store_const",
        const=False,
        help="leave the task's instructions and examples out of the prompt, as after a warm-up",
    )
    add("--steps", type=int, help="batches to train on")
    add("--prompts", type=int, help="problems in a batch")
    add("--learning-rate", type=float, help="in a comparison, where the search for one begins")


def _add_rl_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--group-size", type=int, help="episodes on each problem")
    add("--updates-per-batch", type=int)
    add(
        "--tether",
        type=float,
        help="the weight of a KL penalty on normalised advantages; 0 for none",
    )
    add("--weight-decay", type=float, help="AdamW's, on the adapter; 0 for none")
    add("--lora-layers", help="all, or last_mlp")
    add("--max-tokens", type=int, help="the limit on a completion's length")
    add("--eval-problems", type=int, help="held-out problems to measure success on")


def _add_run_arguments(parser: argparse.ArgumentParser) -> None:
    _add_shared_arguments(parser)
    _add_rl_arguments(parser)
    add = parser.add_argument
    add("--seed", type=int)
    add("--thinking", action="store_const", const=True, help="let a model such as Qwen3 think")
    add("--trainer", help="trl or loop (default: trl for a language model)")
    add("--micro-batches", type=int, help="pieces over which to accumulate each gradient")
    _add_options(parser, "method", "beta=0.04")
    _add_options(parser, "trl", "report_to=tensorboard")
