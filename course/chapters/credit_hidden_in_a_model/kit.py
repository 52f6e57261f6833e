"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.credit_hidden_in_a_model.figures import trust_the_judge
from course.chapters.credit_hidden_in_a_model.studies import JUDGE_ERRORS
from course.rewards.judges import SimulatedJudge

__all__ = ["JUDGE_ERRORS", "SimulatedJudge", "trust_the_judge"]
