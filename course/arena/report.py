"""Write the results as a spreadsheet, and as one page that needs no other file."""

import csv
import io
from html import escape
from pathlib import Path

from course.arena.entries import CONTROLS, YARDSTICKS
from course.arena.results import ALL_TABLES, SCORES, Results, best_published
from course.arena.suite import ALL_BENCHMARKS, SUITE_VERSION, SUITES, TABLES
from course.arena.views import HEADLINE, absences, against_cost, header_for, scopes, score_rows
from course.credit import METHODS
from course.experiments.intervals import Score
from course.experiments.workers import OK
from course.plumbing.files import write_atomically
from course.plumbing.spreadsheets import as_spreadsheet_text
from course.views.pictures import write_for_a_paper
from course.views.sketches import whiskers
from course.views.style import captioned, table, table_markup, whole_page

QUICK_CAVEAT = (
    "This is the quick suite. It tunes no learning rate, and trains no language model: the tasks "
    "in text are only graded. Use --suite full before you report a result."
)
MAX_ANSWERS = 4  # With more entries than this, the tables are the answer.


def subjects(results: Results) -> list[str]:
    """The entries that the report is about: a user's own, or else the few that were named."""
    others = [name for name in results.entries if name not in (*YARDSTICKS, *CONTROLS)]
    own = [name for name in others if name not in METHODS]
    return own or (others if len(others) <= MAX_ANSWERS else [])


def _rivals(results: Results, name: str) -> tuple[str, dict[str, str]]:
    """The first task on which it was trained, and what to call each rival that was too."""
    rivals = {"grpo": "GRPO", best_published(): f"{best_published()}, the best published method,"}
    rivals["oracle"] = "the oracle"
    for task in [*scopes(results), *results.tasks]:
        trained = [e for e in results.entries if results.successes(e, task) is not None]
        if name in trained and "grpo" in trained:
            return task, {e: title for e, title in rivals.items() if e in trained and e != name}
    return "", {}


def _verdict(lead: Score) -> str:
    way = "learns more" if lead.low > 0 else "learns less" if lead.high < 0 else ""
    figures = "{:+.2f} ({:+.2f} to {:+.2f})".format(*lead).replace("-", "−")
    return f"{f'it {way}' if way else 'no difference was found'}, with a gain of {figures}"


def sentences(results: Results, name: str) -> list[str]:
    task, rivals = _rivals(results, name)
    if not rivals:
        return [f"{name} was not trained, so these results do not say how well it learns."]
    return [
        f"{name} against {title} on {task}: "
        + "; ".join(
            f"for equal {budget} {_verdict(results.lead(name, rival, task, budget))}"
            for budget in results.budgets
        )
        + "."
        for rival, title in rivals.items()
    ]


def opening(results: Results) -> str:
    parts = []
    for name in subjects(results):
        parts.append(f"<h2>How {escape(name)} compares</h2>")
        parts += [f"<p>{escape(sentence)}</p>" for sentence in sentences(results, name)]
        task, rivals = _rivals(results, name)
        leads = {
            f"over {title.partition(',')[0]}, equal {budget}": results.lead(name, e, task, budget)
            for budget in results.budgets
            for e, title in rivals.items()
        }
        if leads:
            caption = (
                "A difference is found only where a line stays clear of zero. Gains in mean "
                "success, paired by seed, with 95% intervals."
            )
            figure = whiskers(leads, "gain in mean success", shown=(-0.05, 0.05))
            parts.append(captioned(figure, caption).markup)
    return "".join(parts)


_LABELS = ["estimator", "task", "policy", "status", "reason", "unit"]
_COLUMNS = [*_LABELS, *(f"{name}{end}" for name in SCORES for end in ("", "_low", "_high"))]
_SECTIONS = {
    "Credit": ("sign", "rank", "decisive", "unit", "own_sign", "own_rank"),
    "Gradient": ("cosine", "expected_cosine", "bias", "variance"),
    "Cost": ("cost", "one_off_cost", "setup_cost"),
    "Learning": ("success", "gap_closed", "success_by_tokens"),
}
_MEANINGS = {
    "sign": "The share of the steps' true advantage whose sign is matched. Chance is 0.5.",
    "rank": "Spearman's, over the steps of a batch. Constant credit scores 0.",
    "decisive": "How often the step that mattered most gets the most extreme credit.",
    "unit": "The coarsest of episode, step and token within which the credit never varies.",
    "own_sign": "Sign accuracy over that unit, and not over steps.",
    "own_rank": "Rank correlation over that unit, and not over steps.",
    "cosine": "The cosine between one batch's update and the true gradient.",
    "expected_cosine": "The same for the mean update. Blank if that may be zero.",
    "bias": "The share of an update's squared length that steadily points sideways.",
    "variance": "The share that is noise. If the bias is estimated below 0, this can pass 1.",
    "cost": "Tokens generated and scored, as a multiple of GRPO's.",
    "setup_cost": "Fitting and practice, in batches of GRPO. A plain batch of practice costs 0.5.",
    "one_off_cost": "Fitting and warm-up before training, as a multiple of the budget of tokens.",
    "success": "Success while the weak policy is trained on a fixed budget of {budget}.",
    "gap_closed": "That success, with GRPO's at 0% and the oracle's at 100%. Blank if level.",
    "success_by_tokens": "Success over a fixed budget of tokens, with the one-off cost left out.",
}
_HOW_TO_READ = (
    "Brackets and bars give 95% intervals over seeds, unless too narrow to show. A dash marks a "
    "score that was not measured or is not defined. The last section explains each column."
)


def write_report(results: Results, folder: Path) -> None:
    write_atomically(folder / "results.csv", as_csv(results))
    write_atomically(folder / "report.html", as_html(results))
    rows = [[task, *row] for task in scopes(results) for row in score_rows(results, task, HEADLINE)]
    is_graded = any(results.scores("grpo", task) for task in scopes(results))
    picture = against_cost(results, "cosine", "") if is_graded else None
    write_for_a_paper(folder / "results", picture, ["task", *header_for(HEADLINE)], rows)


def as_csv(results: Results) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for estimator in results.entries:
        for task in dict.fromkeys([*scopes(results), *results.tasks]):
            status, reason = results.status(estimator, task)
            unit = results.unit(estimator, task) if status == OK else ""
            for strength in [None, *(results.strengths(estimator, task) if status == OK else ())]:
                labels = (estimator, task, strength or "all", status, reason, unit)
                row = dict(zip(_LABELS, map(as_spreadsheet_text, labels), strict=True))
                for name, score in results.scores(estimator, task, strength).items():
                    for end, value in zip(("", "_low", "_high"), score, strict=True):
                        row[name + end] = f"{value:z.4f}".replace("nan", "")
                writer.writerow(row)
    return text.getvalue()


def as_html(results: Results) -> str:
    title = f"The arena: {results.suite} suite, version {results.suite_version}"
    parts = [f"<p>{QUICK_CAVEAT}</p>" * (results.suite == "quick"), opening(results)]
    meaning_of = {k: text.format(budget=results.budgets[0]) for k, text in _MEANINGS.items()}
    if failures := results.failures:
        causes: dict[tuple[str, str], list[str]] = {}
        for (name, task), cause in failures.items():
            causes.setdefault((name, cause), []).append(task)
        rows = [[name, ", ".join(tasks), cause] for (name, cause), tasks in causes.items()]
        caption = "These failed. Fix them and run the same command: the rest is not repeated."
        parts += ["<h2>Failures</h2>", table(["estimator", "tasks", "cause"], rows, caption).markup]
    parts += ["<h2>Quality against cost</h2>", f"<p>{_HOW_TO_READ}</p>"]
    for name in ("success", "cosine", "decisive"):
        if any(name in results.scores("grpo", task) for task in scopes(results)):
            caption = f"Up and to the left is better. {meaning_of[name]}"
            parts.append(against_cost(results, name, caption).markup)
    for task in scopes(results):
        parts += [f"<h2>On {task}</h2>", _section(results, task)]
    for task in results.tasks:
        if task not in scopes(results):
            parts.append(
                f"<details><summary>On {task} alone</summary>{_section(results, task)}</details>"
            )
    meanings = [[header_for([name])[1], name, meaning] for name, meaning in meaning_of.items()]
    caption = "No score depends on the credit's scale."
    parts += [
        "<h2>The scores</h2>",
        table(["score", "in results.csv", "meaning"], meanings, caption).markup,
    ]
    return whole_page(title, "".join(parts))


def _section(results: Results, task: str) -> str:
    about = "the mean of the tabular tasks" if task == ALL_TABLES else ALL_BENCHMARKS[task].about
    intro = f"<p>{escape(about[0].upper() + about[1:])}. {_sizes(results, task)}</p>"
    absent = "".join(f"<p>{escape(line)}</p>" for line in absences(results, task))
    tables = (
        f"<h3>{title}</h3>{table_markup(header_for(names), score_rows(results, task, names))}"
        for title, names in _SECTIONS.items()
    )
    return intro + absent + "".join(tables)


def _sizes(results: Results, task: str) -> str:
    if results.suite_version != SUITE_VERSION:
        return ""
    effort = SUITES[results.suite].effort(TABLES[0] if task == ALL_TABLES else task)
    tuning = "tuned" if effort.tuning_seeds else "all at one learning rate, with no tuning"
    learning = (
        f"{effort.learning_seeds} seeds, {tuning}"
        if effort.learning_seeds
        else "not trained in this suite"
    )
    return (
        f"Policies: {', '.join(effort.strengths)}. Graded on {effort.seeds} seeds of "
        f"{effort.batches} batches. Learning: {learning}."
    )
