"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.teams.figures import direct_the_team
from course.credit.shapley import all_coalitions, shapley_of_table
from course.rewards.team_critics import SimulatedCritic
from course.tasks.team import CHANCES, PASS, ROLES

__all__ = [
    "CHANCES",
    "PASS",
    "ROLES",
    "SimulatedCritic",
    "all_coalitions",
    "direct_the_team",
    "shapley_of_table",
]
