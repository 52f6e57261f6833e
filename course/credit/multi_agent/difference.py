"""Difference rewards, a classical rule: replay the team without each role."""

from course.credit.context import Context
from course.credit.multi_agent.roles import PerRole, RoleMethod, removal_effects
from course.episodes import Episodes


class DifferenceRewards(RoleMethod):
    """Pay each role the team's reward, minus what the team earns without it."""

    departs = "It is a classical rule. A missing role passes, and each worth is one sampled replay."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        return removal_effects(episodes, context)
