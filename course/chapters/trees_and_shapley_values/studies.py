"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.grounds import on_short_chains

STUDIES = {"tree_credit": on_short_chains(spo={"rollouts": 3}, tempo={}, scar={})}
