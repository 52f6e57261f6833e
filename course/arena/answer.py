"""What a report opens on: how an entry learns beside GRPO, its best rival and the oracle."""

from functools import cache
from html import escape

from course.arena.entries import CONTROLS, YARDSTICKS
from course.arena.results import ALL_TABLES, Results, Score, load_results
from course.arena.views import scopes
from course.credit import CORE_METHODS, METHODS
from course.views.sketches import whiskers
from course.views.style import captioned

# They need no judge, whose knowledge an entry would lack. Stitch is the course's own.
PUBLISHED = [name for name in CORE_METHODS if name not in (*YARDSTICKS, "stitch")]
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


def _leads(results: Results, name: str) -> tuple[str, dict[str, Score]]:
    """On the first task on which it was trained."""
    rivals = {"grpo": "GRPO", best_published(): f"{best_published()}, the best published method"}
    rivals["oracle"] = "the oracle"
    for task in scopes(results):
        trained = [e for e in results.entries if results.successes(e, task) is not None]
        if name in trained and "grpo" in trained:
            able = [rival for rival in rivals if rival in trained and rival != name]
            return task, {rivals[rival]: results.lead(name, rival, task) for rival in able}
    return "", {}


def sentences(results: Results, name: str) -> list[str]:
    task, leads = _leads(results, name)
    if not leads:
        return [f"{name} was not trained, so these results do not say how well it learns."]
    found = []
    for rival, lead in leads.items():
        figures = "{:+.2f} ({:+.2f} to {:+.2f})".format(*lead).replace("-", "−")
        rival += "," * ("," in rival)
        if lead.low > 0 or lead.high < 0:
            way = "more" if lead.value > 0 else "less"
            found.append(f"{name} learns {way} than {rival} on {task}: its lead is {figures}.")
        else:
            found.append(f"No difference from {rival} was found on {task}: the lead is {figures}.")
    return found


def opening(results: Results) -> str:
    parts = []
    for name in subjects(results):
        parts.append(f"<h2>How {escape(name)} compares</h2>")
        parts += [f"<p>{escape(sentence)}</p>" for sentence in sentences(results, name)]
        task, leads = _leads(results, name)
        if leads:
            over = {f"over {rival.partition(',')[0]}": lead for rival, lead in leads.items()}
            caption = (
                "A difference is found only where a line stays clear of zero. Leads in mean "
                "success for the same tokens, paired by seed, with 95% intervals."
            )
            figure = whiskers(over, "lead in mean success", shown=(-0.05, 0.05))
            parts.append(captioned(figure, caption).markup)
    return "".join(parts)
