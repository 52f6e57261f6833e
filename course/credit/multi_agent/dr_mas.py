"""Dr. MAS (2026, arXiv 2602.08847), as its code has it."""

from course.credit.context import Context
from course.credit.multi_agent.roles import PerRole, RoleMethod
from course.episodes import Episodes


class DrMAS(RoleMethod):
    """Standardise within each role. Where every role acts once, that is GRPO."""

    departs = "Each of our roles acts once, so on `team` this is the same arithmetic as `grpo`."

    def role_rewards(self, episodes: Episodes, context: Context) -> PerRole:
        return episodes.rewards[:, None].expand_as(episodes.mask)
