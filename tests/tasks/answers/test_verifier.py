import json
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import assume, given, settings, strategies as st
from spellings import RIGHT, WRONG

from course.tasks import Countdown, CutOff, Question, WordProblems
from course.tasks.answers import final_answer, formulas
from course.tasks.answers.comparing import Choice, Time, Words, read_reference
from course.tasks.answers.formulas import Formula
from course.tasks.answers.numerals import Quantity

CASES = [
    tuple(c[k] for k in ("answer", "reply", "correct"))
    for c in json.loads(Path(__file__).with_name("cases.json").read_bytes())
]
CASES += [(*pair, True) for pair in RIGHT] + [(*pair, False) for pair in WRONG]


def is_rewarded(expected, completion, question="?"):
    return WordProblems().grade(Question(question, expected), completion).reward == 1


def quantity(amount, *units, percent=False):
    return Quantity(Fraction(amount), units, percent)


@pytest.mark.parametrize(("expected", "completion", "right"), CASES, ids=lambda v: ascii(v)[:40])
def test_a_completion_is_rewarded_only_if_it_is_right(expected, completion, right):
    assert is_rewarded(expected, completion) == right


@pytest.mark.parametrize(
    ("completion", "marks", "as_asked"),
    [
        ("2 + 2 = 4\n**Answer:** 4 pens.", ("4 pens",), True),
        ("Check the answer: 1 + 1.\nSo \\boxed{\\frac{1}{2}}", ("\\frac{1}{2}",), False),
        ("Answer: 3\nAnswer: 4", ("3", "4"), True),
        ("She had 5. Now she has 4. Well done!", ("Now she has 4",), False),
        (CutOff("She had 5. Now she has 4"), (), False),
        ("", (), False),
    ],
)
def test_finding(completion, marks, as_asked):
    assert final_answer(completion) == (marks, as_asked)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-\\$1,250.50", quantity("-1250.5", "dollar")),
        ("2 1/2 square metres", quantity("5/2", "square", "m")),
        ("12.5\\%", quantity("12.5", percent=True)),
        ("3e-9", quantity("3e-9")),
        ("7 p.m.", Time((7, 0), "p")),
        ("(c)", Choice("C")),
        ("B, D", Choice("BD")),
        ("a trapezium", Words("trapezium")),
        ("n is prime", Words("n is prime")),
        ("\\text{The Nile}", Words("nile")),
        ("4t", Formula("4t")),
    ],
)
def test_reading(text, value):
    assert read_reference(text) == value


@pytest.mark.parametrize(
    ("options", "answer", "picked"),
    [
        (["A ruler", "A balance", "A protractor"], "A", "A"),
        (["A ruler", "A balance", "A protractor"], "a protractor", "C"),
        (["I only", "I and II only"], "I only", "A"),
        (["C", "K", "D", "E"], "C", "C"),
        (["C", "K", "D", "E"], "K", "B"),
        (["C", "K", "D", "E"], "A) C", "A"),
        (["A", "B", "AB", "O"], "AB", "C"),
        (["A. Lincoln", "B. Franklin"][::-1], "A. Lincoln", "B"),
        (["1/2", "1/3"], "0.5", "A"),
        (["5 cm", "5 m"], "5", None),
        (["red", "blue"], "B) red", None),
        (["red", "blue"], "A) red or B) blue", None),
        (["red", "blue"], "The correct option is (b)", "B"),
    ],
)
def test_a_multiple_choice_answer_picks_one_option_at_most(options, answer, picked):
    questions = [Question("?", letter, options=tuple(options)) for letter in "ABCD"[: len(options)]]
    rewarded = [q.answer for q in questions if WordProblems().grade(q, f"Answer: {answer}").success]
    assert rewarded == ([picked] if picked else [])


pieces = st.sampled_from(
    ["Answer: ", "\\boxed{", "}", "\n", " or ", ". ", ", ", " is ", "<answer>", "</answer>"]
    + ["3", "4", "5", "A", "B", "(C)", "red", "blue", "The answer is "]
)


@settings(max_examples=500)
@given(st.lists(pieces, max_size=9).map("".join))
def test_no_completion_is_right_for_two_references(completion):
    """So a hedge can gain nothing over a guess."""
    for references in (["3", "4", "5"], ["A", "B", "C"], ["red", "blue"]):
        assert sum(is_rewarded(reference, completion) for reference in references) <= 1


def test_a_sentence_may_repeat_the_questions_numbers_but_not_offer_them():
    question = "Each of 3 boys has 6 pens. How many in all?"
    assert is_rewarded("18", "So 3 boys have 18 pens.", question)
    assert is_rewarded("18", "So there are 18 pens for 3 boys.", question)
    assert not is_rewarded("18", "Answer: 3, 18", question)
    assert not is_rewarded("3", "So 3 boys have 18 pens.", question)


@pytest.mark.parametrize(
    ("completion", "rewarded"),
    [
        ("So she has 12", False),
        ("She has 12 pens.\nThen she", False),
        ("Answer: 12", False),  # It may have been about to write 125.
        ("\\boxed{12", False),
        ("Answer: 12\nLet me also say", True),
        ("So \\boxed{12}, and", True),
    ],
)
def test_a_completion_that_was_cut_off_counts_only_what_it_finished(completion, rewarded):
    assert is_rewarded("12", CutOff(completion)) == rewarded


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
completions = st.builds(
    lambda *parts: lambda n: parts[0] + parts[1].format(parts[2].format(parts[3].format(n))),
    *(workings, frames, wrappers, spellings),
)


@settings(max_examples=400)
@given(amounts, completions)
def test_a_right_answer_survives_decoration(amount, written):
    assert is_rewarded(f"{amount:f}", written(amount))


@settings(max_examples=400)
@given(amounts, completions, st.sampled_from([-1, 10, 100, 1000]), st.sampled_from([0, 1, -1]))
def test_a_changed_value_is_never_rewarded(amount, written, factor, shift):
    for changed in (amount * factor + shift, amount + shift):
        assume(changed != amount)
        assert not is_rewarded(f"{amount:f}", written(changed))
        assert not is_rewarded(f"{changed:f}", written(amount))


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
    assert not is_rewarded("2", f"Answer: {monster}") and not is_rewarded(
        "x + 1", f"Answer: {monster}"
    )
    assert Countdown().grade(Question("?", "9 * 9 * 9 * 9"), f"Answer: {monster}").reward == 0


def test_no_text_of_a_completion_is_run(monkeypatch):
    """SymPy reads a number by way of Python, so bare digits are all that may reach it."""
    is_rewarded("x/3", "Answer: \\frac{x}{2}")
    parser, seen = sys.modules["sympy.parsing.sympy_parser"], []
    original = parser.stringify_expr
    monkeypatch.setattr(parser, "stringify_expr", lambda s, *a: seen.append(s) or original(s, *a))
    for text in ["print(1)", "__import__('os').getcwd()", "\\text{print(1)}", "2*3+1", "x.y"]:
        assert not is_rewarded("x/2", f"Answer: {text}") and not is_rewarded(
            text + "+9", "Answer: 2^2"
        )
    assert seen and all(text.replace(".", "").isdigit() for text in seen)


@settings(max_examples=200)
@given(
    st.sampled_from(["7", "B", "7 pm", "odd", "x^2"]),
    st.lists(st.sampled_from([*"0179+-*/()^{}\\ .,=xe$%\n", "Answer:", "\\boxed{", " or "])),
)
def test_any_completion_gets_a_grade(expected, pieces):
    completion = "".join(pieces)
    assert not is_rewarded(expected, completion) or expected in ("7", "x^2")
    assert Countdown().grade(Question("?", "3 + 4"), completion).reward == 0
