"""21 · Teams: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ON_A_TABLE, ComparisonStudy

_METHODS: dict[str, str | Entry] = {
    "GRPO": "grpo",
    "difference": "difference",
    "Shapley": "shapley",
    "a good critic": "llm_mca",
    "a poor critic": Entry.of("llm_mca", critic_error=0.6),
}

STUDIES = {"team_credit": ComparisonStudy("team", _METHODS, steps=60, **ON_A_TABLE, **FRESH)}
