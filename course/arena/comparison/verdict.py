"""What a comparison found, in words."""

from course.arena.comparison.results import Comparison
from course.arena.trials import DOES_NOT_APPLY, OK

NO_DIFFERENCE = "no difference found"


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
                f"To reach {comparison.ground.target:g}, {slow} took {ratio.value:.1f} times the "
                f"episodes of {quick} ({ratio.low:.1f} to {ratio.high:.1f})."
            )
    return lines


def _cautions(comparison: Comparison) -> list[str]:
    lines, target = [], comparison.ground.target
    for name, method in comparison.methods.items():
        if method.status != OK:
            what = DOES_NOT_APPLY if method.status == DOES_NOT_APPLY else "failed"
            lines.append(f"{name} {what}: {method.reason}")
            continue
        if collapses := comparison.collapses(name):
            lines.append(f"{name} collapsed in {collapses} of {len(method.runs)} runs.")
        if method.is_at_an_edge:
            lines.append(
                f"The best rate for {name}, {method.rate:g}, is at the edge of the search."
            )
        if (best := max(run.success[-1] for run in method.runs)) < target:
            lines.append(f"{name} never reached {target:g}. Its best run ended at {best:.2f}.")
    return lines


def _listed(names: list[str], joint: str) -> str:
    # A name with options has commas of its own.
    return f" {joint} ".join(names)
