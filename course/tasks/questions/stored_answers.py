"""A reference answer as a file stores it: in a list, in a box, or spelled by a spreadsheet."""

import re
from decimal import Decimal
from typing import Any

from course.errors import CourseError
from course.tasks.answers import LONGEST_ANSWER, boxed_answers
from course.tasks.questions.columns import as_text
from course.tasks.questions.rows import unpacked

_NUMBER = r"-?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?"
_DECIMAL_COMMA = re.compile(r"-?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+),[0-9]+")
_THOUSANDS_OR_DECIMAL = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPACED_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:[ '][0-9]{3})+(?:[.,][0-9]+)?")


def split_working(answer: str) -> tuple[str, str]:
    """GSM8K writes "working #### answer", with notes such as <<2+3=5>> for a calculator."""
    working, _, final = re.sub(r"<<[^<>]*>>", "", answer).rpartition("####")
    return (final.strip().partition("\n")[0] if working else final).strip(), working.strip()


def answer_and_working(stored: Any, solution: str) -> tuple[str, str]:
    """Without an answer of its own, a row has the one that its solution ends with."""
    if isinstance(stored, str) and stored.startswith(("['", '["')):  # A list, as Python prints it.
        stored = unpacked(stored)
    if isinstance(stored, list):
        listed = {as_text(item, "answer") for item in stored}
        if len(listed) > 1:
            raise CourseError(
                "the answer lists several. Keep one, or if all are needed, write them as one text "
                "with commas between."
            )
        [stored] = listed
    text = as_text(stored, "answer")
    solution = re.sub(r"\\boxed (\w+)", r"\\boxed{\1}", solution)
    if not text and ("####" in solution or boxed_answers(solution)):
        text, solution = solution, ""
    answer, working = split_working(text)
    if boxed := [found for part in re.split(r"\n|\. ", answer) if (found := boxed_answers(part))]:
        is_only_box = re.fullmatch(r"\$*\\\w+\{.*\}\$*", answer)
        answer, working = ", ".join(dict.fromkeys(boxed[-1])), "" if is_only_box else answer
    return re.sub(r"^\$\$?([^$]+)\$\$?$", r"\1", answer).strip(), solution or working


def tidy_answer(answer: str, delimiter: str) -> str:
    """Without what a spreadsheet adds to a number. Refuses what one may have changed."""
    if not answer:
        raise CourseError("the answer is missing.")
    if len(answer) > LONGEST_ANSWER:
        raise CourseError("the answer is too long. Put its working in a column named solution.")
    if re.fullmatch(r"#[A-Z/0]+[!?]|#?N/A|n/a|NaN|nan|null", answer):
        raise CourseError(f"the answer is the error {answer}.")
    if answer in ("proof", "notfound"):
        raise CourseError(f"'{answer}' stands in for an answer.")
    if delimiter and re.fullmatch(
        r"\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d\.\d{5}E\+[1-9]\d", answer
    ):
        raise CourseError(f"a spreadsheet may have rewritten {answer}. Save the column as text.")
    if delimiter and re.fullmatch(rf"\({_NUMBER}\)|{_NUMBER}-", answer):
        raise CourseError(f"{answer} may be negative. Write it plainly, with any minus sign first.")
    text = answer.replace("−", "-").strip("$£€ ").removeprefix("+")
    if _SPACED_THOUSANDS.fullmatch(text):
        text = re.sub(r"[^0-9.,-]", "", text)
    # In 1,000 or 2,500 a decimal sign would leave needless zeros. In 3,142 or 1.000 it might not.
    could_be_either = _THOUSANDS_OR_DECIMAL.fullmatch(text) and not re.search(",..0", text)
    if delimiter == ";" and could_be_either:
        raise CourseError(
            f"{answer} could be in the thousands or a decimal. Write {re.sub('[.,]', '', text)} "
            f"or {text.replace(',', '.')}0."
        )
    if _DECIMAL_COMMA.fullmatch(text) and not re.fullmatch(_NUMBER, text):
        if not delimiter:  # No spreadsheet wrote this, so its comma is no decimal sign.
            return text.replace(",", ", ")
        if delimiter != ";":
            raise CourseError(
                f"{answer} could be a decimal or a list. Write a decimal with a point, or a list "
                "with a space after each comma."
            )
        text = text.replace(".", "").replace(",", ".")
    if not re.fullmatch(rf"{_NUMBER}(?:[eE][-+]?[0-9]{{1,2}})?", text):
        return answer
    digits = text.replace(",", "")
    if "e" in digits.lower():
        digits = f"{Decimal(digits):f}"
    return re.sub(r"\.0+$", "", digits)  # Other zeros stay, as 0101 and 3.10 may be text.
