"""Say what a comparison found: in words, as one page, and as tables and figures."""

import itertools
import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from course.arena.comparison.results import UNITS, Comparison
from course.arena.comparison.views import learning_curves, written
from course.experiments.workers import DOES_NOT_APPLY, OK
from course.plumbing.files import write_atomically
from course.plumbing.spreadsheets import csv_text
from course.plumbing.user_files import short_name
from course.views import Html, table
from course.views.pictures import write_for_a_paper
from course.views.style import whole_page

NO_DIFFERENCE = "no difference found"
TOO_FEW_UPDATES = 3


def verdict(comparison: Comparison) -> list[str]:
    """The findings, and then whatever should make a reader doubt them."""
    if len(comparison.finished) < 2:
        return ["Fewer than two methods finished, so nothing is compared.", *_cautions(comparison)]
    by_episodes, by_tokens = (_findings(comparison, unit) for unit in ("episodes", "tokens"))
    lines = [f"For the same episodes, {finding}." for finding in by_episodes]
    if by_tokens == by_episodes:
        lines.append("The same holds for the same tokens.")
    else:
        lines += [f"For the same tokens, {finding}." for finding in by_tokens]
    return [*lines, *_savings(comparison), *_cautions(comparison)]


def _findings(comparison: Comparison, unit: str) -> list[str]:
    ranking, findings = comparison.ranking(unit), []
    for place, name in enumerate(ranking[:-1]):
        below = ranking[place + 1 :]
        beaten = [other for other in below if comparison.lead(name, other, unit).low > 0]
        if beaten:
            findings.append(f"{name} learned faster than {_listed(beaten, 'and')}")
        if level := [other for other in below if other not in beaten]:
            findings.append(f"{NO_DIFFERENCE} between {name} and {_listed(level, 'or')}")
    return findings


def _savings(comparison: Comparison) -> list[str]:
    """Between the first method and each other, where a difference was found."""
    (first, *others), lines = comparison.finished, []
    for other in others:
        lead = comparison.lead(other, first)
        quick, slow = (other, first) if lead.value > 0 else (first, other)
        if (lead.low > 0 or lead.high < 0) and (ratio := comparison.cost_ratio(slow, quick)):
            lines.append(
                f"To reach {comparison.setup.target:g}, {slow} took {ratio.value:.1f} times the "
                f"episodes of {quick} ({ratio.low:.1f} to {ratio.high:.1f}), at the chosen "
                "learning rates."
            )
    return lines


def _cautions(comparison: Comparison) -> list[str]:
    lines = []
    target = comparison.setup.target
    batch = comparison.setup.config.settings.batch_size
    medians = [np.median(comparison.costs(name)) for name in comparison.finished]
    if medians and max(medians) <= TOO_FEW_UPDATES * batch:
        lines.append(
            f"This task cannot separate these methods: each reaches {target:g} within "
            f"{TOO_FEW_UPDATES} updates. Make it harder, or the batches smaller."
        )
    for name, other in itertools.combinations(comparison.finished, 2):
        if np.allclose(comparison.areas(name), comparison.areas(other), atol=1e-4):
            lines.append(
                f"{name} and {other} made the same runs, so this task cannot tell them apart."
            )
    for name, method in comparison.methods.items():
        if method.status != OK:
            what = DOES_NOT_APPLY if method.status == DOES_NOT_APPLY else "failed"
            lines.append(f"{name} {what}: {method.reason}")
            continue
        if collapses := comparison.collapses(name):
            lines.append(f"{name} collapsed in {collapses} of {len(method.runs)} runs.")
        if method.is_at_an_edge:
            lines.append(
                f"The best learning rate for {name}, {method.rate:g}, is at the edge of the search."
            )
        if (best := max(run.success[-1] for run in method.runs)) < target:
            lines.append(f"{name} never reached {target:g}. Its best run ended at {best:.2f}.")
    return lines


def _listed(names: list[str], joint: str) -> str:
    # A name with options has commas of its own.
    return f" {joint} ".join(names)


def write_report(comparison: Comparison, folder: Path) -> None:
    write_atomically(folder / "results.csv", csv_text(_summary_rows(comparison)))
    write_atomically(folder / "curves.csv", csv_text(_curve_rows(comparison)))
    write_atomically(folder / "report.html", _as_html(comparison))
    if comparison.finished:
        write_for_a_paper(
            folder / "results", learning_curves(comparison, ""), *_summary(comparison)
        )


def _summary(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    target = comparison.setup.target
    count = len(comparison.seeds)
    header = [
        "method",
        "learning rate",
        "mean success",
        f"episodes to {target:g}",
        f"tokens to {target:g}",
    ]
    rows = [
        [
            name,
            f"{comparison.methods[name].rate:g}",
            written(comparison.mean_success(name), ".3f"),
            *(written(comparison.cost(name, unit), ",.0f") for unit in UNITS),
            f"{np.isfinite(comparison.costs(name)).sum()} of {count}",
            f"{comparison.collapses(name)} of {count}",
        ]
        for name in comparison.ranking()
    ]
    return [*header, "got there", "collapsed"], rows


def summary_table(comparison: Comparison) -> Html:
    caption = (
        "Best first, with 95% intervals. Mean success is the average height of a curve over the "
        "whole budget of episodes. Costs are geometric means, left out if any run missed. A run "
        "has collapsed if it ends with under half of its best success."
    )
    return table(*_summary(comparison), caption)


def _leads_table(comparison: Comparison) -> Html:
    rows = [
        [name, other, *(written(comparison.lead(name, other, unit), "+.3f") for unit in UNITS)]
        for name, other in itertools.combinations(comparison.ranking(), 2)
    ]
    caption = (
        "A difference is found where an interval leaves out zero. These are differences in mean "
        "success, paired by seed. The intervals allow for the luck of tuning, and widen "
        "with the number of pairs, so that a whole column "
        "holds 19 times in 20. One that includes zero does not show that two methods are equal."
    )
    return table(["method", "over", "for the same episodes", "for the same tokens"], rows, caption)


def _tuning_table(comparison: Comparison) -> Html:
    rates = sorted({run.rate for method in comparison.methods.values() for run in method.tuning})

    def cell(name: str, rate: float) -> str:
        method = comparison.methods[name]
        if not (runs := [run for run in method.tuning if run.rate == rate]):
            return ""
        score = comparison.setup.scores_by_rate(runs)[rate]
        return f"{score:.3f}" + " ✓" * (rate == method.rate) + " ↓" * any(r.collapsed for r in runs)

    rows = [[f"{rate:g}", *(cell(name, rate) for name in comparison.finished)] for rate in rates]
    caption = (
        f"Each learning rate (✓) was chosen on {len(comparison.tuning_seeds)} other seeds. The "
        "figures are mean success for the same episodes. ↓ marks a rate at which a run collapsed."
    )
    return table(["learning rate", *comparison.finished], rows, caption)


def _as_html(comparison: Comparison) -> str:
    config = comparison.setup.config
    parts = [f"<p>{escape(line)}</p>" for line in verdict(comparison)]
    if comparison.finished:
        curves = learning_curves(comparison, "Higher and further left is better.")
        parts += [curves.markup, summary_table(comparison).markup]
        if len(comparison.finished) > 1:
            parts += ["<h2>Every pair</h2>", _leads_table(comparison).markup]
        parts += ["<h2>Tuning</h2>", _tuning_table(comparison).markup]
    unused = ("method", "trainer", "seed", "learning_rate")
    shared = [[k, str(v)] for k, v in config.flattened().items() if k not in unused]
    caption = f"Every method had these, and a budget of {comparison.setup.budget:,} episodes."
    parts += ["<h2>Settings</h2>", table(["setting", "value"], shared, caption).markup]
    return whole_page(
        f"{len(comparison.methods)} methods on {short_name(config.task)}", "".join(parts)
    )


def _summary_rows(comparison: Comparison) -> Iterable[Sequence[object]]:
    scores = [f"{kind}_{unit}" for kind in ("mean_success_by", "to_target_in") for unit in UNITS]
    labels = ["method", "status", "reason", "rate", "runs", "reached_target", "collapsed"]
    yield [*labels, *(name + end for name in scores for end in ("", "_low", "_high"))]
    for name, method in comparison.methods.items():
        row: list[object] = [name, method.status, method.reason]
        if method.runs:
            reached = sum(map(math.isfinite, comparison.costs(name)))
            row += [method.rate, len(method.runs), reached, comparison.collapses(name)]
            for find, unit in itertools.product((comparison.mean_success, comparison.cost), UNITS):
                row += [round(x, 5) for x in score] if (score := find(name, unit)) else [""] * 3
        yield row


def _curve_rows(comparison: Comparison) -> Iterable[Sequence[object]]:
    yield ["method", "stage", "rate", "seed", "episodes", "tokens", "success"]
    for name, method in comparison.methods.items():
        for stage, runs in (("tuning", method.tuning), ("reported", method.runs)):
            for run in runs:
                for point in zip(run.episodes, run.tokens, run.success, strict=True):
                    yield [name, stage, run.rate, run.seed, *point]
