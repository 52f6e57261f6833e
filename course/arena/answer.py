"""What a report opens on: how an entry learns beside GRPO, its best rival and the oracle."""

from functools import cache
from html import escape

from course.arena.entries import CONTROLS, YARDSTICKS
from course.arena.results import ALL_TABLES, Results, Score, load_results
from course.arena.views import scopes
from course.credit import CORE_METHODS, METHODS
from course.views.sketches import whiskers
from course.views.style import captioned

# They need no judge, whose knowledge an entry would lack. The last two are the course's own.
PUBLISHED = [name for name in CORE_METHODS if name not in (*YARDSTICKS, "stitch", "ledger")]
MOST_ANSWERS = 4  # With more entries than this, the tables are the answer.


@cache
def best_published() -> str:
    """By the course's recording, so that no lucky seed in a user's run can choose it."""
    recorded = load_results()
    able = [name for name in PUBLISHED if recorded.scores(name, ALL_TABLES)]
    return max(able, key=lambda name: recorded.score(name, ALL_TABLES, "success").value)


def subjects(results: Results) -> list[str]:
    """The entries that the report is about: a user's own, or else the few that were named."""
    others = [name for name in results.entries if name not in (*YARDSTICKS, *CONTROLS)]
    own = [name for name in others if name not in METHODS]
    return own or (others if len(others) <= MOST_ANSWERS else [])


def _rivals(results: Results, name: str) -> tuple[str, dict[str, str]]:
    """The first task on which it was trained, and what to call each rival that was too."""
    rivals = {"grpo": "GRPO", best_published(): f"{best_published()}, the best published method,"}
    rivals["oracle"] = "the oracle"
    for task in scopes(results):
        trained = [e for e in results.entries if results.successes(e, task) is not None]
        if name in trained and "grpo" in trained:
            return task, {e: title for e, title in rivals.items() if e in trained and e != name}
    return "", {}


def _verdict(lead: Score) -> str:
    way = "learns more" if lead.low > 0 else "learns less" if lead.high < 0 else ""
    figures = "{:+.2f} ({:+.2f} to {:+.2f})".format(*lead).replace("-", "−")
    return f"{f'it {way}' if way else 'no difference was found'}, with a lead of {figures}"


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
                "A difference is found only where a line stays clear of zero. Leads in mean "
                "success, paired by seed, with 95% intervals."
            )
            figure = whiskers(leads, "lead in mean success", shown=(-0.05, 0.05))
            parts.append(captioned(figure, caption).markup)
    return "".join(parts)
