"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena.comparison.studies import ON_A_TABLE, ComparisonStudy

_METHODS = {"GRPO": "grpo", "oracle": "oracle", "difference": "difference", "Shapley": "shapley"}
_METHODS |= {"C3": "c3", "MAPPA": "mappa", "M-GRPO": "m_grpo", "SHARP": "sharp"}

STUDIES = {"team_credit": ComparisonStudy("team", _METHODS, steps=100, **ON_A_TABLE)}
