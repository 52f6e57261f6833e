"""Formulas, sets, intervals and matrices go to math-verify, once they are known to be harmless."""

import math
import os
import re
import threading
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from course.tasks.answers.numerals import is_altered, units_of

LONGEST_ANSWER = 200
DEEPEST_BRACKETS = 6
LARGEST_POWER = 200  # An exponent, times all those on brackets that might surround it.
LARGEST_POWER_OF_BRACKETS = 24
SECONDS_TO_COMPARE = 2
DIGITS_COMPARED = 600

_FUNCTIONS = "pi|sqrt|ln|log|sin|cos|tan"
# Sums, factorials, binomials and the like are absent, since a short one can take for ever.
_SAFE_COMMAND = re.compile(
    rf"{_FUNCTIONS}|frac|cdot|times|div|pm|infty|cup|cap|in|emptyset|mathbb|[lg]eq?|neq?|begin|end"
    "|cot|sec|csc|arcsin|arccos|arctan|alpha|beta|gamma|theta|lambda|phi|omega|langle|rangle"
    "|setminus|[lr]floor|[lr]ceil"
)
_EXPONENT = re.compile(
    r"([)\]}|]?)\s*\^\s*"
    r"(\{(?:[-+/()0-9a-z ]|\\frac\{\w+\}\{\w+\})+\}|\([-+/0-9a-z ]+\)|-?[0-9]+|[a-z])"
    r"(?![\s})]*\^|\.[0-9])"
)
_WORD = r"(?<![\\{a-zA-Z])(?=[a-zA-Z']*[aeiouAEIOU])(?!(?-i:[A-Z]{2}))[a-zA-Z']{2,}"
_PROSE = re.compile(r"(?<![\\{a-zA-Z])(?:[a-zA-Z][a-z]{3}|(?:not?|is|or)\b)|[?;]")
_OPENING_WORDS = re.compile(rf"(?:{_WORD}[,:]? )*(?![-+*/=<>])|")
_CLOSING_WORDS = re.compile(rf"(?<![-+*/=<>])(?: (?:{_WORD}|cm|km|mm|kg|ft)(?:\^\{{?[23]\}}?)?)*$")


class Formula(NamedTuple):
    latex: str
    units: tuple[str, ...] = ()


def read_formula(text: str, in_a_sentence: bool = False) -> Formula | None:
    """None if the text is words. Only in a sentence may words come before the formula."""
    text = re.sub(r"(?<![\\a-zA-Z])sqrt ?\(([^()]*)\)", r"\\sqrt{\1}", text)
    text = re.sub(rf"(?<![\\a-zA-Z])({_FUNCTIONS})(?![a-zA-Z])", r"\\\1", text)
    text = re.sub(r",? (?:and|or) (?![a-zA-Z]{2})", ", ", text.replace("°", "").replace("$", ""))
    opening, closing = _OPENING_WORDS.match(text), _CLOSING_WORDS.search(text)
    if not (opening and closing) or (opening[0] and not in_a_sentence):
        return None
    latex = text[opening.end() : closing.start()].replace("<=", "\\le ").replace(">=", "\\ge ")
    # As algebra, "Y chromosome" would be Y in some unit, and "no" would equal "on".
    is_words = not re.search(r"[0-9\\+*/^=<>]", latex) and (closing[0] or re.search(_WORD, latex))
    if not latex or is_words or _PROSE.search(latex) or is_altered(opening[0], closing[0]):
        return None
    return Formula(latex.strip(), units_of(closing[0]))


def is_tame(latex: str) -> bool:
    """Whether the formula is certain to be small once it has been worked out."""
    powers = [
        (bool(bracket), math.prod(max(1, int(n)) for n in re.findall("[0-9]+", exponent)))
        for bracket, exponent in _EXPONENT.findall(latex[:LONGEST_ANSWER])
    ]
    outer = math.prod(size for on_bracket, size in powers if on_bracket)
    inner = max((size for on_bracket, size in powers if not on_bracket), default=1)
    depths = accumulate((c in "([{") - (c in ")]}") for c in latex)
    return (
        len(latex) <= LONGEST_ANSWER
        and latex.isascii()  # math-verify would pass over a sign that it does not know.
        and not re.search(r"[!~]|\*\*|[0-9.][eE][-+]?[0-9]|\\sqrt\s*\[(?![2-9]\])", latex)
        and all(
            map(_SAFE_COMMAND.fullmatch, re.findall(r"\\([a-zA-Z]+)", latex.replace("\\\\", " ")))
        )
        and all(
            re.fullmatch("[pb]?matrix", name) for name in re.findall(r"\\begin\{(.*?)\}", latex)
        )
        and len(powers) == latex.count("^")
        and outer <= LARGEST_POWER_OF_BRACKETS
        and outer * inner <= LARGEST_POWER
        and max(depths, default=0) <= DEEPEST_BRACKETS
    )


@lru_cache(maxsize=4096)
def same_formula(wanted: str, found: str) -> bool:
    if not re.search(r"=|\\in\b", wanted):
        found = _without_names(found)
    if _spelling(wanted) == _spelling(found):
        return True
    if re.search("[0-9]_", wanted + found):  # math-verify would drop the base of 52_8.
        return False
    # Keeping to the reference's letters also bounds the work of multiplying out.
    is_possible = variables(found) <= variables(wanted) | {"e", "i"}
    return is_possible and is_tame(found) and is_tame(wanted) and _equivalent(wanted, found)


def _without_names(latex: str) -> str:
    """The values of "x = 3, x = 4" or "(x, y) = (1, 2)"."""
    name = re.match(r"(?:[a-zA-Z](?:_\w)?|\([a-z\\, ]+\)) ?(?:=|\\in\b)", latex)
    return latex.replace(name[0], "").strip() if name else latex


def _spelling(latex: str) -> str:
    return re.sub(r"_\{(\w+)\}", r"_\1", latex).replace(" ", "")


def variables(latex: str) -> set[str]:
    return set(re.findall("[a-zA-Z]", re.sub(r"\\(?:begin|end)\{\w*\}|\\[a-zA-Z]+", "", latex)))


def _equivalent(expected: str, given: str) -> bool:
    from math_verify import verify

    # Its time limit is an alarm signal, which only a Unix process's main thread can have.
    has_alarm = os.name == "posix" and threading.current_thread() is threading.main_thread()
    seconds = SECONDS_TO_COMPARE if has_alarm else None
    wanted, found = _parsed(expected, seconds), _parsed(given, seconds)
    return verify(wanted, found, numeric_precision=DIGITS_COMPARED, timeout_seconds=seconds)


def _parsed(latex: str, seconds: int | None) -> Any:
    from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse

    # math-verify would round decimals to six places, and take the t of 4t for a unit.
    exact = re.sub(
        r"([0-9]*)\.([0-9]+)", lambda m: f"\\frac{{{int(m[1] + m[2])}}}{{{10 ** len(m[2])}}}", latex
    )
    tidying = LatexNormalizationConfig(
        basic_latex=True, units=False, malformed_operators=True, nits=True
    )
    # As LaTeX only: its reader of plain expressions ends in Python's eval.
    as_latex = [LatexExtractionConfig(normalization_config=tidying)]
    return parse(f"${exact}$", as_latex, "no_fallback", parsing_timeout=seconds)
