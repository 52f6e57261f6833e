"""`course diagnose`: the verdict in words, as JSON, and as one page."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from course.diagnosis.concentration import Advice
from course.diagnosis.findings import LENGTH, Checks, Finding
from course.diagnosis.folders import (
    MAX_CHARACTERS,
    Group,
    RunLog,
    as_text,
    checkpoints_in,
    read_run,
)
from course.diagnosis.probing import BUDGET, Probe
from course.diagnosis.rollouts import RewardFunction
from course.errors import CourseError
from course.training.transcripts import MAX_TOKENS_KEPT, SAMPLE_FILE, Transcript, load_transcripts
from course.views.figures import Line, Panel, plot
from course.views.lenses.lens import Lens
from course.views.style import Html, table_markup, whole_page

MAX_POINTS = 200  # In a plot. A longer log is averaged in bins.
MAX_ROWS = 8


@dataclass(frozen=True, repr=False)
class Diagnosis:
    run: RunLog
    summary: str
    findings: list[Finding]
    advice: Advice | None = None

    def __repr__(self) -> str:
        lines = [self.summary]
        lines += [f"\n{f.kind}: {f.evidence}\n  {f.advice}" for f in self.findings]
        lines += ["No fault was found in the logs."] * (not self.findings)
        lines += [f"\nNote: {note}" for note in self.run.notes]
        if self.advice:
            lines.append(f"\n{self.advice.reason}\nFiner credit: {self.advice.verdict}.")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        findings = [
            {"kind": f.kind, "evidence": f.evidence, "advice": f.advice} for f in self.findings
        ]
        found = {"findings": findings, "summary": self.summary, "notes": self.run.notes}
        return found | ({"finer_credit": self.advice._asdict()} if self.advice else {})

    def page(self) -> str:
        parts = [f"<p>{escape(self.summary)}</p>"]
        for found in self.findings:
            parts.append(f"<h2>{found.kind}</h2><p>{escape(found.evidence)}</p>")
            parts.append(f"<p><b>What to do.</b> {escape(found.advice)}</p>")
            parts.append(self._plotted(found.metrics))
            parts.append(group_table(found.proof).markup if found.proof else "")
        parts += ["<p>No fault was found in the logs.</p>"] * (not self.findings)
        if self.advice:
            parts.append(
                f"<h2>Finer credit: {self.advice.verdict}</h2><p>{escape(self.advice.reason)}</p>"
            )
        parts.append("<h2>The run</h2>")
        parts += [f"<p>{escape(note)}</p>" for note in self.run.notes]
        parts += map(self._plotted, DASHBOARD)
        return whole_page(f"Diagnosis of {self.run.folder.resolve().name}", "".join(parts))

    def _plotted(self, names: Sequence[str]) -> str:
        panels = metric_panels({"": self.run}, names)[:3]
        return (
            plot(*panels, caption="", alt=f"{', '.join(names)}, by step.").markup if panels else ""
        )


DASHBOARD = (
    ("reward", "frac_reward_zero_std", "entropy"),
    (LENGTH, "completions/clipped_ratio", "grad_norm"),
)


def metric_panels(runs: Mapping[str, RunLog], names: Sequence[str]) -> list[Panel]:
    """A panel for each of these metrics that was logged, with a line for each run."""
    panels = []
    for name in dict.fromkeys(names):
        lines = []
        for label, run in runs.items():
            if len(run.series(name)):
                steps, values = run.metrics[name]
                kept = np.isfinite(values)
                bins = np.array_split(
                    np.stack([steps[kept], values[kept]], axis=1), min(MAX_POINTS, kept.sum())
                )
                lines.append(Line(label, *np.array([part.mean(axis=0) for part in bins]).T))
        if lines:
            panels.append(Panel(lines, "step", "", name.replace("$", r"\$")))
    return panels


def group_table(group: Group, most: int = MAX_ROWS) -> Html:
    found = group.read()
    names = [n for n, column in found.items() if n != "step" and isinstance(column[0], int | float)]
    rows = [
        [as_text(text)[:MAX_CHARACTERS], *(found[name][i] for name in names)]
        for i, text in enumerate(found["completion"][:most])
    ]
    prompt = found["prompt"][0]
    asked = as_text(prompt[-1:] if isinstance(prompt, list) else prompt)[-MAX_CHARACTERS:]
    markup = (
        '<div style="white-space: pre-wrap; overflow-wrap: '
        f'anywhere">{table_markup(["completion", *names], rows)}</div>'
    )
    return Html(
        f"<p><b>Step {group.step}.</b> {escape(asked)}</p>{markup}", f"A group at step {group.step}"
    )


def diagnose(
    folder: str | Path,
    reward_fns: Sequence[RewardFunction] = (),
    budget: int = BUDGET,
    **how: Any,
) -> Diagnosis:
    """With `reward_fns`, it also asks whether finer credit would help. `how` is for `Probe`."""
    run = read_run(folder)
    checks = Checks(run)
    trend = checks.progress
    last = max((steps[-1] for steps, _ in run.metrics.values()), default=0)
    summary = f"{last:,.0f} steps."
    if not math.isnan(trend.start):
        change = (
            "rose" if trend.rose else "fell" if trend.fell else "changed no more than its noise,"
        )
        summary = f"Over {last:,.0f} steps, {checks.main} {change} {trend}."
    advice = Probe(run, reward_fns, **how).advice(budget) if reward_fns else None
    return Diagnosis(run, summary, checks.findings(), advice)


def lens_of_trl_folder(
    folder: Path, reward_fns: Sequence[RewardFunction] = (), problem: int | None = None, **how: Any
) -> Lens:
    """With a reward function, the worst step of a failure. Otherwise, the advantages on record."""
    if reward_fns:
        return Probe(read_run(folder), reward_fns, **how).worst_failure(problem).lens
    paths = [place / SAMPLE_FILE for place in [*checkpoints_in(folder)[:16][::-1], folder]]
    if samples := [found for path in paths if path.exists() for found in load_transcripts(path)]:
        return Lens.of_transcripts(samples)
    groups = [group for group in read_run(folder).groups if np.abs(group.advantages).max() > 0]
    if not groups:
        raise CourseError(
            f"{folder} has no logged completions with an advantage: set log_completions=True. Or "
            "give --reward FILE.py:FUNCTION and --data FILE, to measure the credit by rollouts."
        )
    chosen = groups[:: math.ceil(len(groups) / 16)]
    return Lens.of_transcripts(
        [t for number, g in enumerate(chosen) for t in _transcripts(g, number)]
    )


def _transcripts(group: Group, number: int) -> Iterator[Transcript]:
    """The log has no tokens, so words stand in for them."""
    found = group.read()
    totals = np.nansum(group.rewards, axis=1)
    for text, total, advantage in zip(found["completion"], totals, group.advantages, strict=True):
        words = re.findall(r"[^\S\n]*\S+|\n", as_text(text))[:MAX_TOKENS_KEPT] or [""]
        credit = [round(float(np.nan_to_num(advantage)), 3)] * len(words)
        turn = {
            "prompt": as_text(found["prompt"][0])[-MAX_CHARACTERS:],
            "tokens": words,
            "credit": credit,
        }
        yield {
            "step": group.step,
            "group": number,
            "reward": round(float(total), 3),
            "success": bool(advantage > 0),
            "turns": [turn],
        }
