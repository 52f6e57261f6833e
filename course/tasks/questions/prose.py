"""Five short word problems, on which the course recorded a small model reasoning in English."""

from course.tasks.questions.base import Question
from course.tasks.questions.collections import QuestionList
from course.tasks.text import Reference

PROBLEMS = {
    "rolls": Question(
        "A baker fills 4 trays with 6 rolls each. She sells 9 rolls. How many rolls are left?",
        "15",
        "The trays hold 4 * 6 = 24 rolls.\nAfter she sells 9, there are 24 - 9 = 15.",
    ),
    "stamps": Question(
        "Tom has 20 coins. He buys 3 stamps for 4 coins each. How many coins does he have left?",
        "8",
        "The stamps cost 3 * 4 = 12 coins.\nAfter he pays, he has 20 - 12 = 8.",
    ),
    "bus": Question(
        "A bus has 12 passengers. At the first stop 5 get off, and at the next stop 8 get on. "
        "How many passengers are on the bus now?",
        "15",
        "After the first stop, there are 12 - 5 = 7 passengers.\n"
        "After the next stop, there are 7 + 8 = 15.",
    ),
    "apples": Question(
        "Ana picks 7 apples. Ben picks twice as many as Ana. "
        "How many apples do they pick together?",
        "21",
        "Ben picks 2 * 7 = 14 apples.\nTogether they pick 7 + 14 = 21.",
    ),
    "pages": Question(
        "A book has 50 pages. Mia reads 8 pages a day for 3 days. "
        "How many pages does she still have to read?",
        "26",
        "Mia reads 8 * 3 = 24 pages.\nShe still has 50 - 24 = 26 to read.",
    ),
}


class ProseProblems(QuestionList):
    """They are for reading, not for training, so both splits hold all five."""

    instructions = "Solve the problem in a few short sentences, one on each line."
    examples = (
        (
            "Sam has 2 bags of 5 plums. He eats 3. How many are left?\n",
            "The bags hold 2 * 5 = 10 plums.\nAfter he eats 3, there are 10 - 3 = 7.\n"
            "The answer is 7.",
        ),
    )
    reply_tokens = 96

    def __init__(self) -> None:
        super().__init__([*PROBLEMS.values()], [*PROBLEMS.values()])

    def references(self, problem: Question) -> list[Reference]:
        return [Reference(problem.working + "\n", "The answer is", f" {problem.answer}.")]
