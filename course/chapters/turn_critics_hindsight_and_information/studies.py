"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.grounds import on_a_table, plain

STUDIES = {
    "search_credit": on_a_table(
        plain("turn_ppo", "archer", "sweet_rl", "igpo"), task="search", steps=100
    )
}
