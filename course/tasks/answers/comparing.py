"""Step 2: compare an answer with the reference, as the kind of value that the reference is.

Nothing is rounded, and no unit is converted.
"""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from course.tasks.answers.choices import chosen_letters
from course.tasks.answers.formulas import Formula, read_formula, same_formula, variables
from course.tasks.answers.markup import folded, plain, predicate, sentences
from course.tasks.answers.numerals import Quantity, bare_quantity, given_quantity

FLOAT_ERROR = Fraction(1, 10**14)  # A spreadsheet stores a third as 0.333333333333333.
_TIME = re.compile(r"(?<![\w:.])([0-9]+(?::[0-9]+)+|[0-9]{1,2}(?= ?[ap]m\b))(?: ?([ap])m\b)?", re.I)
_UNFINISHED_SUM = re.compile(r"[0-9. ()]+(?:(?:[-+*/]|\\times|\\cdot|\\div)[0-9. ()]+)+")
_VERDICT = re.compile(r"(yes|no|true|false)[,.!:] (?!.*\b(?:yes|no|true|false|or)\b).*")


class Time(NamedTuple):
    """A time, or a ratio."""

    parts: tuple[int, ...]
    half_of_day: str  # "a", "p" or "".


class Choice(NamedTuple):
    letters: str


class Words(NamedTuple):
    text: str


@lru_cache(maxsize=4096)
def read_reference(text: str) -> Quantity | Time | Choice | Formula | Words:
    text = plain(text)
    if one := re.fullmatch(r"\(?([A-J])(?:\)(?: .*)?)?|\(([a-j])\)", text):
        return Choice((one[1] or one[2]).upper())
    if re.fullmatch(r"(?=..)A?B?C?D?E?F?G?H?", text.replace(",", "").replace(" ", "")):
        return Choice(chosen_letters(text))
    if time := _TIME.fullmatch(text):
        return _time(time)
    is_number = re.search("[0-9]", text) or " " not in text  # But "one way" is words.
    return (is_number and bare_quantity(text)) or read_formula(text) or Words(folded(text))


def same_answer(expected: str, answer: str, question: str = "") -> bool:
    """Whether an answer from `final_answer` is the expected one."""
    if answer == plain(expected):
        return True
    match read_reference(expected):
        case Choice(letters):
            return chosen_letters(answer) == letters
        case Time() as time:
            return _same_time(time, answer.replace(" : ", ":"))
        case Words(words):
            return _same_words(words, answer)
        case Quantity() as quantity:
            return _same_number(quantity, answer, question)
        case formula:
            return _same_formula(formula, answer, question)


def _same_words(words: str, answer: str) -> bool:
    first = sentences(answer)[0]
    verdict = _VERDICT.fullmatch(folded(answer))
    subject = re.split(" is the (?:correct |right )?answer", first)[0]
    readings = (answer, subject, predicate(first), verdict[1] if verdict else "")
    return words.replace(",", "") in (folded(text).replace(",", "") for text in readings)


def _time(match: re.Match[str]) -> Time:
    parts = tuple(map(int, match[1].split(":")))
    parts = parts[:2] if match[2] and parts[2:] == (0,) else parts  # A spreadsheet adds seconds.
    return Time(parts if len(parts) > 1 else (*parts, 0), (match[2] or "").lower())


def _same_time(expected: Time, answer: str) -> bool:
    match = _TIME.search(answer)
    if not match or re.search(r"[0-9<>\\]", answer.replace(match[0], "")):
        return False
    given = _time(match)
    on_its_face = not expected.half_of_day and expected.parts == given.parts
    return on_its_face or _from_midnight(expected) == _from_midnight(given)


def _from_midnight(time: Time) -> tuple[int, ...]:
    hour, *rest = time.parts
    return (hour % 12 + 12 * (time.half_of_day == "p") if time.half_of_day else hour, *rest)


def _same_number(expected: Quantity, answer: str, question: str) -> bool:
    if given := given_quantity(answer, question):
        return _same_units(expected.units, given.units) and _same_amount(expected, given)
    formula = _given_formula(answer)
    # Or to copy out the question's sum would earn as much as to do it.
    if not formula or _UNFINISHED_SUM.fullmatch(formula.latex) or bare_quantity(formula.latex):
        return False
    same_units = _same_units(expected.units, formula.units)
    return same_units and same_formula(_latex(expected), formula.latex)


def _same_formula(expected: Formula, answer: str, question: str) -> bool:
    # An exact value may be followed by its rounding.
    answer = re.sub(r"(\\[^=]*?) *= *[0-9]+\.[0-9]+(?= [a-z]|$)", r"\1", answer)
    number = None if variables(expected.latex) else given_quantity(answer, question)
    given = Formula(_latex(number), number.units) if number else _given_formula(answer)
    if not given:
        return False
    return _same_units(expected.units, given.units) and same_formula(expected.latex, given.latex)


def _given_formula(answer: str) -> Formula | None:
    return read_formula(sentences(answer)[0].rstrip("."), in_a_sentence=True)


def _same_units(expected: tuple[str, ...], given: tuple[str, ...]) -> bool:
    """Words after a value may be left out or added, but not changed."""
    return set(given) <= set(expected) or set(expected) <= set(given[: len(expected) + 1])


def _same_amount(expected: Quantity, given: Quantity) -> bool:
    if expected.is_percent == given.is_percent:
        return _equal(expected.amount, given.amount)
    percent, bare = (expected, given) if expected.is_percent else (given, expected)
    # A reference of 0.5 is a share, which 0.5% is not. One of 50 may well count per cent.
    may_lack_sign = expected.is_percent or abs(bare.amount) >= 1
    as_share = _equal(percent.amount / 100, bare.amount)
    return as_share or (may_lack_sign and percent.amount == bare.amount)


def _equal(expected: Fraction, given: Fraction) -> bool:
    is_rounded = expected.denominator >= 10**10 or given.denominator >= 10**10
    return expected == given or is_rounded and abs(expected - given) < FLOAT_ERROR * abs(expected)


def _latex(quantity: Quantity) -> str:
    return f"\\frac{{{quantity.amount.numerator}}}{{{quantity.amount.denominator}}}"
