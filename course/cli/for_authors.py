"""The commands that maintain the course. Each docstring is the command's help."""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from course.cli.folders import find_root
from course.cli.options import given
from course.errors import CourseError


def build(arguments: Namespace) -> None:
    """Generate the notebooks, and the manual's lists of chapters and methods."""
    from course.delivery.authoring import build as notebooks

    root = find_root()
    if arguments.check:
        notebooks.check(root, arguments.chapters)
    else:
        for path in notebooks.build(root, arguments.chapters, rerun=arguments.rerun):
            print(f"Wrote {path.relative_to(root)}", flush=True)
    print("The notebooks and the manual match their sources.")


def pretrain(arguments: Namespace) -> None:
    """Pretrain a tiny Qwen3 like those that come with the course."""
    from course.policies import pretrain as tiny

    loss = tiny.pretrain(arguments.out, **given(arguments, "steps", "seed", "task"))
    print(f"The last loss was {loss:.3f} per token. Saved in {arguments.out}.")


def record(arguments: Namespace) -> None:
    """Rebuild the recorded studies that the chapters show."""
    from course.arena import load_results
    from course.arena.runner import record_arena, record_policies
    from course.arena.survey import load_survey, record_survey
    from course.arena.views import markdown_overview, markdown_tables
    from course.chapters.gathering import all_studies
    from course.chapters.lab_pretrained_grpo.lab import record_lab
    from course.chapters.lab_tool_agent.tool_user import record_tool_user
    from course.chapters.verifiers_and_search.verifiers import record_verifier
    from course.errors import one_of
    from course.experiments import record as recorder
    from course.experiments.pretrained_studies import PRETRAINED_STUDIES, record_pretrained
    from course.views.lenses.english import record_english
    from course.views.lenses.showcase import record_lens

    of_chapters = all_studies()
    single: dict[str, Callable[..., Path]] = {
        "verifier": record_verifier,
        "tool_user": record_tool_user,
        "english": record_english,
        "lab_pretrained_grpo": record_lab,
    }
    known = [*of_chapters, *PRETRAINED_STUDIES, "arena", "arena_policies", "survey", "lens"]
    known += single
    options = given(arguments, "out", "workers")
    studies = [one_of("study", name, known) for name in arguments.studies or of_chapters]
    for study in [name for name in studies if name in of_chapters]:
        if isinstance(parts := of_chapters[study], list):
            print(f"Wrote {recorder.record(study, parts, **options)}")
        else:
            print(f"Wrote {parts.record(study, **options)}")
    if pretrained := [name for name in studies if name in PRETRAINED_STUDIES]:
        for path in record_pretrained(pretrained, **options):
            print(f"Wrote {path}")
    if "arena_policies" in studies:
        for path in record_policies(**given(arguments, "out")):
            print(f"Wrote {path}")
    if "lens" in studies:
        print(f"Wrote {record_lens(arguments.out or find_root() / 'docs')}")
    for study in [name for name in studies if name in single]:
        print(f"Wrote {single[study](**given(arguments, 'out'))}")
    if "arena" in studies:
        path = record_arena(**options)
        print(f"{markdown_tables(load_results(path.parent))}\n\nWrote {path}")
    if "survey" in studies:
        path = record_survey(**options)
        print(f"{markdown_overview(load_survey(path.parent))}\n\nWrote {path}")


def bench(arguments: Namespace) -> None:
    """Measure speed and memory against their targets. A higher ratio is better."""
    from course.cli.bench import run_benchmarks

    if arguments.gpu:
        from course.cli.bench.gpu_check import check_gpu
        from course.cli.bench.pretrained import bench_gpu, require_a_gpu

        require_a_gpu()
        rows = check_gpu() if arguments.model == "random" else bench_gpu(arguments.model)
    elif arguments.model:
        raise CourseError("--model goes with --gpu. Add that, or leave the model out.")
    else:
        rows = run_benchmarks(find_root(), arguments.only)
    if arguments.json:
        print(json.dumps(rows, indent=1))
        return
    for row in rows:
        verdict = "ok  " if row["ratio"] >= row["target"] else "MISS"
        print(
            f"{verdict}  {row['name']:<48}{row['ratio']:>7.2f} (target {row['target']:.2f}): "
            f"{row['measured']:g} against {row['baseline']:g} {row['unit']}"
        )
