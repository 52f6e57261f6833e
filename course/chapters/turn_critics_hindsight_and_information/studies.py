"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena.comparison.studies import ON_A_TABLE, ComparisonStudy

_METHODS = {"GRPO": "grpo", "oracle": "oracle", "Turn-PPO": "turn_ppo"}
_METHODS |= {"SWEET-RL": "sweet_rl", "IGPO": "igpo"}

STUDIES = {"search_credit": ComparisonStudy("search", _METHODS, steps=150, **ON_A_TABLE)}
