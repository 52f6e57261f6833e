import json
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import assume, given, settings, strategies as st
from spellings import RIGHT, WRONG

from course.tasks import Countdown, CutOff, Question, WordProblems
from course.tasks.answers import final_answer, formulas
from course.tasks.answers.comparing import same_value
from course.tasks.answers.formulas import Formula
from course.tasks.answers.numerals import Quantity
from course.tasks.answers.reading import Choice, Time, Words, read_like, read_reference

CASES = [
    tuple(c[k] for k in ("answer", "reply", "correct"))
    for c in json.loads(Path(__file__).with_name("cases.json").read_bytes())
]
CASES += [(*pair, True) for pair in RIGHT] + [(*pair, False) for pair in WRONG]


def is_paid(expected, reply, question="?"):
    return WordProblems().grade(Question(question, expected), reply).reward == 1


def quantity(amount, *units, percent=False):
    return Quantity(Fraction(amount), frozenset(units), percent)


@pytest.mark.parametrize(("expected", "reply", "right"), CASES, ids=lambda v: ascii(v)[:40])
def test_a_reply_is_paid_only_if_it_is_right(expected, reply, right):
    assert is_paid(expected, reply) == right


@pytest.mark.parametrize(
    ("reply", "statements", "as_asked"),
    [
        ("2 + 2 = 4\n**Answer:** 4 pens.", ("4 pens",), True),
        ("Check the answer: 1 + 1.\nSo \\boxed{\\frac{1}{2}}", ("\\frac{1}{2}",), False),
        ("Answer: 3\nAnswer: 4", ("3", "4"), True),
        ("She had 5. Now she has 4. Well done!", ("Now she has 4",), False),
        (CutOff("She had 5. Now she has 4"), (), False),
        ("", (), False),
    ],
)
def test_finding(reply, statements, as_asked):
    assert final_answer(reply) == (statements, as_asked)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-\\$1,250.50", quantity("-1250.5", "dollar")),
        ("2 1/2 square metres", quantity("5/2", "m²")),
        ("12.5\\%", quantity("12.5", percent=True)),
        ("3e-9", quantity("3e-9")),
        ("7 p.m.", Time((7, 0), "p")),
        ("(c)", Choice("C")),
        ("\\text{The Nile}", Words("nile")),
        ("4t", Formula("4t")),
    ],
)
def test_reading(text, value):
    assert read_reference(text) == value


def test_a_reply_is_read_as_the_references_kind_of_value():
    assert read_like(Choice("A"), "B) 48") == Choice("B")
    assert read_like(quantity(1), "It is 48 km") == quantity(48, "km")
    assert read_like(quantity(1), "48 or 49") != quantity(48)


@pytest.mark.parametrize(
    ("expected", "given", "same"),
    [
        (quantity(5, "km"), quantity(5), True),
        (quantity(5, "km"), quantity(5, "m"), False),
        (quantity("1/8"), quantity("12.5", percent=True), True),
        (quantity("1e-40"), quantity("2e-40"), False),
        (quantity(10**20), quantity(10**20 + 1), False),
        (Time((7, 0), "p"), Time((19, 0), ""), True),
        (Formula("\\sqrt{4}"), quantity(2), True),
        (Choice("B"), Words("B"), False),
    ],
)
def test_comparing(expected, given, same):
    assert same_value(expected, given) == same


def test_a_sentence_may_repeat_the_questions_numbers_but_not_offer_them():
    question = "Each of 3 boys has 6 pens. How many in all?"
    assert is_paid("18", "So 3 boys have 18 pens.", question)
    assert not is_paid("18", "So 4 boys have 18 pens.", question)
    assert not is_paid("18", "Answer: 3, 18", question)
    assert not is_paid("3", "So 3 boys have 18 pens.", question)


@pytest.mark.parametrize(
    ("reply", "paid"),
    [
        ("So she has 12", False),
        ("She has 12 pens.\nThen she", False),
        ("Answer: 12", False),  # It may have been about to write 125.
        ("\\boxed{12", False),
        ("Answer: 12\nLet me also say", True),
        ("So \\boxed{12}, and", True),
    ],
)
def test_a_reply_that_was_cut_off_counts_only_what_it_finished(reply, paid):
    assert is_paid("12", CutOff(reply)) == paid


amounts = st.decimals(-(10**7), 10**7, places=2).map(lambda d: d.normalize() + 0)
spellings = st.sampled_from(["{:f}", "{:,f}", "{:.3f}", "{:f} apples", "{:f} km", "${:,.2f}"])
wrappers = st.sampled_from(["{}", "**{}**", "\\({}\\)", "\\boxed{{{}}}", "\\textbf{{{}}}", "`{}`"])
frames = st.sampled_from(
    [
        "Answer: {}",
        "**Final answer:** {}.",
        "### Answer:\n{}",
        "The answer is {}.",
        "So Noor is left with {}.",
        "#### {}",
        "Answer: In all, it comes to {}. ✅",
    ]
)
workings = st.sampled_from(["", "3 + 4 = 7\n", "To check the answer: 5 - 1 = 4.\n\n"])
replies = st.builds(
    lambda *parts: lambda n: parts[0] + parts[1].format(parts[2].format(parts[3].format(n))),
    *(workings, frames, wrappers, spellings),
)


@settings(max_examples=400)
@given(amounts, replies)
def test_a_right_answer_survives_decoration(amount, written):
    assert is_paid(f"{amount:f}", written(amount))


@settings(max_examples=400)
@given(amounts, replies, st.sampled_from([-1, 10, 100, 1000]), st.sampled_from([0, 1, -1]))
def test_a_changed_value_is_never_paid(amount, written, factor, shift):
    for changed in (amount * factor + shift, amount + shift):
        assume(changed != amount)
        assert not is_paid(f"{amount:f}", written(changed))
        assert not is_paid(f"{changed:f}", written(amount))


MONSTERS = [
    "9^9^9^9",
    "9**9**9**9",
    "9^{9^{9}}",
    "10^{1000000000}",
    "((9^{99})^{99})^{99}",
    "2^{(999)(999)(999)}",
    "\\sqrt[0.000000001]{9}",
    "1E999999999",
    "99999999!",
    "\\binom{99999999}{9999999}",
    "\\sum_{i=1}^{99} i",
    "(a+b+c+d+f+g+h+k)^{20}",
    "(" * 40 + "1" + ")" * 40,
    "(" * 5000 + "1" + ")" * 5000,
    "9" * 10_000,
    "1+" * 5000 + "1",
]


@pytest.mark.parametrize("monster", MONSTERS, ids=lambda text: text[:20])
def test_a_monstrous_answer_scores_zero_without_being_worked_out(monster, monkeypatch):
    monkeypatch.setattr(formulas, "_equivalent", lambda *_: pytest.fail("It reached SymPy."))
    assert not is_paid("2", f"Answer: {monster}") and not is_paid("x + 1", f"Answer: {monster}")
    assert Countdown().grade(Question("?", "9 * 9 * 9 * 9"), f"Answer: {monster}").reward == 0


def test_no_text_of_a_reply_is_run(monkeypatch):
    """SymPy reads a number by way of Python, so bare digits are all that may reach it."""
    is_paid("x/3", "Answer: \\frac{x}{2}")
    parser, seen = sys.modules["sympy.parsing.sympy_parser"], []
    original = parser.stringify_expr
    monkeypatch.setattr(parser, "stringify_expr", lambda s, *a: seen.append(s) or original(s, *a))
    for text in ["print(1)", "__import__('os').getcwd()", "\\text{print(1)}", "2*3+1", "x.y"]:
        assert not is_paid("x/2", f"Answer: {text}") and not is_paid(text + "+9", "Answer: 2^2")
    assert seen and all(text.replace(".", "").isdigit() for text in seen)


@settings(max_examples=200)
@given(
    st.sampled_from(["7", "B", "7 pm", "odd", "x^2"]),
    st.lists(st.sampled_from([*"0179+-*/()^{}\\ .,=xe$%\n", "Answer:", "\\boxed{", " or "])),
)
def test_any_reply_gets_a_grade(expected, pieces):
    reply = "".join(pieces)
    assert not is_paid(expected, reply) or expected in ("7", "x^2")
    assert Countdown().grade(Question("?", "3 + 4"), reply).reward == 0
