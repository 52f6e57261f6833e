"""The arena's tables and figures, for the report, the terminal and chapter 14."""

import math
from collections.abc import Sequence
from html import escape

from course.arena.entries import YARDSTICKS
from course.arena.results import ALL_TABLES, Results
from course.arena.suite import TABLES
from course.credit import CORE_METHODS
from course.experiments.intervals import Score
from course.experiments.workers import OK
from course.plumbing.markdown import markdown_table
from course.views import Explorer, Html, table
from course.views.explorer import choice
from course.views.figures import Point, scatter
from course.views.pictures import Picture
from course.views.sketches import whiskers

HEADINGS = {
    "sign": "sign accuracy",
    "rank": "rank correlation",
    "own_sign": "sign accuracy, own unit",
    "own_rank": "rank correlation, own unit",
    "decisive": "decisive step found",
    "cosine": "cosine of one update",
    "expected_cosine": "cosine of the mean update",
    "bias": "bias",
    "variance": "variance",
    "cost": "cost of a batch",
    "setup_cost": "cost before grading",
    "success": "mean success",
    "gap_closed": "gap closed",
    "success_by_tokens": "success for equal tokens",
    "one_off_cost": "one-off cost",
}
_SMALL_PRINT = '<div style="max-width: 760px; font-size: 12px; line-height: 1.4; margin: 4px 0">'
HEADLINE = ("sign", "decisive", "cosine", "cost", "one_off_cost", "success", "success_by_tokens")
BRIEF = ("decisive", "cosine", "expected_cosine", "cost")
OVERVIEW = (*((ALL_TABLES, name) for name in BRIEF), ("search", "cosine"), ("team", "cosine"))


def written(score: Score | None, name: str = "") -> str:
    if score is None:
        return "–"
    form = "{:z.0%}" if name == "gap_closed" else "{:z.1f}" if "cost" in name else "{:z.2f}"
    value, low, high = (form.format(x).replace("-", "−") for x in score)
    return value if low == high or math.isnan(score.low) else f"{value} ({low}\xa0to\xa0{high})"


def scopes(results: Results) -> list[str]:
    """The tasks that were run, with the tabular ones as one if all were."""
    if not set(TABLES) <= set(results.tasks):
        return results.tasks
    return [ALL_TABLES, *(task for task in results.tasks if task not in TABLES)]


def score_rows(
    results: Results, task: str, names: Sequence[str], estimators: Sequence[str] | None = None
) -> list[list[str]]:
    """A row for each estimator that has scores on the task."""
    rows = []
    for estimator in estimators or results.entries:
        if scores := results.scores(estimator, task):
            cells = {name: written(scores.get(name), name) for name in names}
            cells["unit"] = results.unit(estimator, task)
            rows.append([estimator, *(cells[name] for name in names)])
    return rows


def header_for(names: Sequence[str]) -> list[str]:
    return ["estimator", *(HEADINGS.get(name, "own unit") for name in names)]


def absences(results: Results, task: str, estimators: Sequence[str] | None = None) -> list[str]:
    """A sentence for each estimator that has no scores on the task, with the reason."""
    found = {name: results.status(name, task) for name in estimators or results.entries}
    return [
        f"{name}: {status}. {why}".strip() for name, (status, why) in found.items() if status != OK
    ]


def score_table(
    results: Results,
    task: str,
    caption: str,
    names: Sequence[str] = HEADLINE,
    estimators: Sequence[str] | None = None,
) -> Html:
    """Scores with their 95% intervals. The caption ends with whoever is missing, and why."""
    rows = score_rows(results, task, names, estimators)
    return table(header_for(names), rows, " ".join([caption, *absences(results, task, estimators)]))


def markdown_tables(
    results: Results,
    estimators: Sequence[str] | None = None,
    tasks: Sequence[str] | None = None,
    names: Sequence[str] = HEADLINE,
) -> str:
    """The headline scores, as the terminal and the docs show them."""
    parts = []
    for task in tasks or scopes(results):
        header = [f"On {task}", *header_for(names)[1:]]
        parts.append(_markdown(header, score_rows(results, task, names, estimators)))
        parts.append("\n".join(f"- {line}" for line in absences(results, task, estimators)))
    return "\n\n".join(filter(None, parts))


def markdown_overview(results: Results) -> str:
    """A row for each estimator that suits a table, and then the scores in text of the others."""
    header = ["estimator", *(f"{task}: {HEADINGS[name]}" for task, name in OVERVIEW)]
    rows, others = [], []
    for estimator in results.entries:
        scores = {task: results.scores(estimator, task) for task in dict(OVERVIEW)}
        if any(scores.values()):
            rows.append([estimator, *(written(scores[t].get(name), name) for t, name in OVERVIEW)])
        elif estimator not in CORE_METHODS:
            others.append(estimator)
    in_text = markdown_tables(results, [*YARDSTICKS, *others], ("chains", "world"), BRIEF)
    return f"{_markdown(header, rows)}\n\n{in_text}"


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    return markdown_table(header, rows).replace("\xa0", " ")


def against_cost(
    results: Results, name: str, caption: str, estimators: Sequence[str] | None = None
) -> Picture:
    """One score against the cost of a batch, with a panel for each kind of task."""
    panels = {}
    for task in scopes(results):
        found = {e: results.scores(e, task) for e in estimators or results.entries}
        points = [Point(e, s["cost"].value, *s[name]) for e, s in found.items() if name in s]
        if points:
            panels[task] = points
    described = (
        f"On {task}: " + "; ".join(f"{p.label} {p.y:.2f} at a cost of {p.x:.1f}" for p in points)
        for task, points in panels.items()
    )
    alt = f"The {HEADINGS[name]} against cost. {'. '.join(described)}."
    return scatter(panels, "cost of a batch (GRPO = 1)", HEADINGS[name], caption, alt)


def scoreboard(results: Results, caption: str, estimators: Sequence[str] | None = None) -> Explorer:
    """Choose a task and a score, and see the estimators in order."""
    tasks = list(dict.fromkeys([*scopes(results), *results.tasks]))
    found = {t: {e: results.scores(e, t) for e in estimators or results.entries} for t in tasks}

    def draw(task: str, name: str) -> str:
        scores = {e: scores[name] for e, scores in found[task].items() if name in scores}
        if not scores:
            return f"<p>This score is not defined on {escape(task)}.</p>"
        ranked = dict(sorted(scores.items(), key=lambda pair: -pair[1].value))
        notes = " ".join(absences(results, task, estimators))
        return f"{whiskers(ranked, HEADINGS[name])}{_SMALL_PRINT}{escape(notes)}</div>"

    names = [(heading, name) for name, heading in HEADINGS.items()]
    score = choice("Score", names, list(HEADINGS).index("decisive"))
    return Explorer(draw, caption, task=choice("Task", tasks), name=score)
