"""Whether a folder can take a comparison: it is new, or holds that one or a part of it."""

from pathlib import Path

from course.arena.comparison.results import COMPARISON_FILE, Comparison, load_comparison
from course.errors import CourseError
from course.plumbing.files import holds_other_files
from course.tasks import TASKS
from course.training.defaults import as_stored

RUNS_FILE = "runs.jsonl"


def require_room_for(wanted: Comparison, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CourseError(f"{folder} is a file. Give --out a folder.")
    if not (folder / COMPARISON_FILE).exists():
        # These are left by a comparison that was stopped before its first run.
        if holds_other_files(folder, [f"{COMPARISON_FILE}.partial"]):
            raise CourseError(f"{folder} holds other files. Give --out a new or empty folder.")
        return
    if differences := _differences(load_comparison(folder), wanted):
        raise CourseError(
            f"{folder} holds another comparison: {'; '.join(differences)}. Choose another --out, "
            "or repeat that comparison's command, to which you may add methods and seeds."
        )


def _differences(saved: Comparison, wanted: Comparison) -> list[str]:
    then, now = (
        as_stored(c.ground.config.flattened() | {"target": c.ground.target})
        | {"task file's digest": c.ground.problems_digest}
        | {"first seed": c.seeds[0], "number of tuning seeds": len(c.tuning_seeds)}
        for c in (saved, wanted)
    )
    # A built-in task has all its options stored, so one that is missing was added to it since.
    keys = list(then if then["task"] in TASKS else then | now)
    keys += [key for key in now if key.startswith("model_options.") and key not in keys]
    keys = ["task"] if then["task"] != now["task"] else keys
    found = [
        f"its {key.replace('_options.', ' option ')} is {then.get(key)!r}, not {now.get(key)!r}"
        for key in keys
        if then.get(key) != now.get(key)
    ]
    kept = [name for name, method in saved.methods.items() if method.runs]
    if left_out := [name for name in kept if name not in wanted.methods]:
        found.append(f"it also has {' and '.join(left_out)}")
    if kept and len(saved.seeds) > len(wanted.seeds):
        found.append(f"it has {len(saved.seeds)} seeds, not {len(wanted.seeds)}")
    return found
