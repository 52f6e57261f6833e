"""Countdown: make a target from some numbers, using each once.

prompt   Make 14 from 2, 3, 4.
completion    3 + 4 = 7
         7 * 2 = 14
         Answer: (3 + 4) * 2
"""

import ast
import operator
import random
import re
from dataclasses import dataclass
from fractions import Fraction

from course.errors import require_whole
from course.tasks.answers import CUE, LONGEST_ANSWER
from course.tasks.questions.base import GeneratedQuestions, Question, require_shots

LARGEST_RESULT = 200
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_SPELLINGS = {"\\times": "*", "\\cdot": "*", "\\div": "/", "×": "*", "÷": "/", "−": "-"}


def work_out(expression: str) -> Fraction | None:
    """The value of whole numbers joined by + - * / and brackets, or None for any other text."""

    def value(node: ast.expr) -> Fraction:
        if isinstance(node, ast.Constant):
            return Fraction(str(node.value))
        if isinstance(node, ast.BinOp) and type(node.op) in _SIGNS:
            return OPERATIONS[_SIGNS[type(node.op)]](value(node.left), value(node.right))
        raise SyntaxError

    if len(expression) > LONGEST_ANSWER or not re.fullmatch(r"[0-9+\-*/() ]+", expression):
        return None
    try:
        return value(ast.parse(expression.strip(), mode="eval").body)  # Parsed, and never run.
    except (SyntaxError, ZeroDivisionError):
        return None


@dataclass(frozen=True)
class Countdown(GeneratedQuestions):
    """Any expression that works is right. The reference solution is only one of them."""

    numbers: int = 3
    largest: int = 20
    shots: int = 1

    instructions = (
        "Make the target with + - * / and brackets, using each number exactly once. Work in "
        f"short steps, one on each line. End with '{CUE}' and the whole expression."
    )

    def __post_init__(self) -> None:
        require_whole("numbers", self.numbers, 2, 6)
        require_whole("largest", self.largest, 5, 100)
        require_shots(self.shots)

    @property
    def reply_tokens(self) -> int:  # type: ignore[override]
        return 48 * self.numbers  # Room for a few failed tries.

    def draw(self, rng: random.Random) -> tuple[Question, object]:
        first, *rest = given = [rng.randint(1, self.largest) for _ in range(self.numbers)]
        total, expression, lines = Fraction(first), str(first), list[str]()
        for number in rest:
            results = {sign: apply(total, number) for sign, apply in OPERATIONS.items()}
            whole = [
                s for s, r in results.items() if r.denominator == 1 and 0 < r <= LARGEST_RESULT
            ]
            sign = rng.choice(whole)
            expression = f"({expression})" if lines and sign in "*/" else expression
            expression += f" {sign} {number}"
            lines.append(f"{total} {sign} {number} = {results[sign]}")
            total = results[sign]
        text = f"Make {total} from {', '.join(map(str, sorted(given)))}."
        return Question(text, expression, "\n".join(lines)), text

    def is_right(self, problem: Question, answer: str) -> bool:
        for spelling, sign in _SPELLINGS.items():
            answer = answer.replace(spelling, sign)
        expression = max(answer.split("="), key=len)  # "3 + 4 = 7" may state its result.
        used, given = (sorted(re.findall("[0-9]+", text)) for text in (expression, problem.answer))
        return used == given and work_out(expression) == work_out(problem.answer)
