"""The commands that maintain the course. Each docstring is the command's help."""

import json
from argparse import Namespace
from dataclasses import replace
from functools import partial

from course.cli.folders import find_root
from course.cli.options import given
from course.errors import CourseError, look_up, one_of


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
    """Rebuild the recordings that the chapters and the manual show."""
    from course.chapters.gathering import all_studies
    from course.chapters.recordings import all_recorders

    recorders = all_recorders()
    if changes := given(arguments, "model", "teacher", "precision"):
        from course.experiments.english import LONG, Recipe

        recipe = look_up(
            "study of another model",
            "".join(arguments.studies),
            {"english": Recipe(), "english_long": LONG},
        )
        if not arguments.out:
            raise CourseError("Give --out a folder, so that the course's own recording is kept.")
        changes = ({"teacher": ""} if arguments.model else {}) | changes
        recorders = {k: partial(recorders[k], recipe=replace(recipe, **changes)) for k in recorders}
    for name in [one_of("study", name, recorders) for name in arguments.studies or all_studies()]:
        print(f"Wrote {recorders[name](**given(arguments, 'out', 'workers'))}")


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
