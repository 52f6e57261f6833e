"""The verifier: find the one answer that a completion commits to, and check it.

RL learns whatever is rewarded. If one guess is all that counts, hedging gains nothing.
"""

from course.tasks.answers.choices import LETTERS, chosen_letters
from course.tasks.answers.comparing import same_answer
from course.tasks.answers.finding import CUE, FinalAnswer, boxed_answers, final_answer
from course.tasks.answers.formulas import LONGEST_ANSWER

__all__ = [
    "CUE",
    "LETTERS",
    "LONGEST_ANSWER",
    "FinalAnswer",
    "boxed_answers",
    "chosen_letters",
    "final_answer",
    "same_answer",
]
