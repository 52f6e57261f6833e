"""05c · Lab: a debugging clinic: its own figures."""

import json
import tempfile
from functools import cache
from pathlib import Path

from IPython.display import display

from course.diagnosis.folders import read_run
from course.diagnosis.report import group_table
from course.experiments.studies import load_recording
from course.views.figures import plot, smoothed_panel, training_curves
from course.views.pictures import Picture
from course.views.style import Html

GAP = "sampling/sampling_logp_difference/mean"
SOUND = dict.fromkeys("ABCD", "sound, TRL") | dict.fromkeys("EF", "sound, own file")


@cache
def _folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def run_folder(label: str) -> Path:
    """The recording of one run, as the folder of logs that `course diagnose` reads."""
    folder = Path(_folder().name, label)
    folder.mkdir(exist_ok=True)
    [run] = load_recording("clinic").runs(label)
    for name, part in {"metrics": "log", "completions": "transcripts"}.items():
        lines = "".join(f"{json.dumps(row)}\n" for row in run.curve[part])
        (folder / f"{name}.jsonl").write_text(lines, encoding="utf-8")
    return folder


def _log(label: str) -> list[dict]:
    return load_recording("clinic").runs(label)[0].curve["log"]


def case(label: str) -> Html:
    """Its logs, and then a group from its first step and one from its last."""
    log = _log(label)
    parts = [name for name in log[0] if name.startswith("rewards/") and name.endswith("/mean")]
    names = [*(parts or ["reward"]), "frac_reward_zero_std", "completions/clipped_ratio"]
    names += ["completions/mean_length", "entropy", "grad_norm", *[GAP] * (GAP in log[0])]
    caption = f"Run {label}, at a learning rate of {log[0]['learning_rate']:g}."
    display(training_curves({"": log}, names, caption, smooth=2))
    groups = read_run(run_folder(label)).groups
    tables = [group_table(group).markup for group in (groups[0], groups[-1])]
    return Html("".join(tables), "Two groups of completions")


def after_the_fix() -> Picture:
    def solved(label: str) -> list[float]:
        return [row.get("rewards/correct/mean", row["reward"]) for row in _log(label)]

    panels = [
        smoothed_panel({"broken": solved(label), "fixed": solved(sound)}, f"run {label}", smooth=4)
        for label, sound in SOUND.items()
    ]
    ends = (
        f"{p.title} ends at {p.lines[0].y[-1]:.2f}, and fixed at {p.lines[1].y[-1]:.2f}"
        for p in panels
    )
    return plot(
        *panels,
        caption="Each fault, beside the same run without it. The curves are the share of right "
        "answers, whatever was rewarded. Each is one seed, and a point is a mean of four steps.",
        alt="; ".join(ends),
    )
