"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.grounds import on_a_table, plain

STUDIES = {
    "team_credit": on_a_table(
        plain("difference", "shapley", "c3", "m_grpo", "sharp", "mappa"), task="team", steps=60
    )
}
