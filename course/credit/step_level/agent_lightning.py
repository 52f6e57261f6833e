"""Agent Lightning (2025, arXiv 2508.03680), as its code has it."""

from course.credit.episode_level.grpo import GRPO


class AgentLightning(GRPO):
    """One row for each call of the model, with its episode's advantage: the same as our GRPO."""

    departs = (
        "Our episodes always have a row for each turn, so this is the same arithmetic as `grpo`."
    )
    default_task = "text_world"
