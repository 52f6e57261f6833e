"""The ways to write one number, and which number a line of text gives."""

import re
from fractions import Fraction
from typing import NamedTuple

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3}
_SCALES |= {"million": 10**6, "billion": 10**9, "trillion": 10**12, "万": 10**4, "亿": 10**8}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_SMALL += " fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: n for n, word in enumerate(_SMALL.split())}
_SPELLED |= {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
_SYNONYMS = (
    "km kilometer kilometre, m meter metre, cm centimeter centimetre, mm millimeter millimetre, "
    "mile mi, foot feet ft, inch inches in, yard yd, kg kilogram kilo, g gram, mg milligram, "
    "pound lb £, ounce oz, l liter litre, ml milliliter millilitre, hour hr h, minute min, "
    "second sec s, degree °, dollar usd $, euro eur €, cent ¢, rupee ₹, yen ¥, am, pm, "
    "square sq ², cubic ³, per /"
)
_UNITS = {name: names[0] for names in map(str.split, _SYNONYMS.split(",")) for name in names}

_NUMERAL = re.compile(
    r"""(?<![a-z0-9_.])
    (?P<sign> (?<![)}])[-+] | (?:minus|negative)\ )?
    (?: (?P<money>[$£€₹¥]) \ ? (?P<late_sign>-)? )?
    (?: (?P<whole>[0-9]+) \ (?:and\ )? (?=[0-9]+/[0-9]) )?           # 2 1/2
    (?P<digits>
        (?: [1-9][0-9]{0,2} (?: (?:,[0-9]{2})*(?:,[0-9]{3})+ | (?:\ [0-9]{3})+ ) (?![0-9])
            | [0-9]+ )
        (?:\.[0-9]+)? | \.[0-9]+ )
    (?: \ ?/\ ? (?P<below>0*[1-9][0-9]*) (?![0-9]|\.[0-9])
        | e (?P<power>[-+]?[0-9]{1,3}) (?![0-9])
        | \ ? (?:\\times|\\cdot|[x*]) \ ?10\^
          (?P<brace>\{)? (?P<tens>-?[0-9]{1,3}) (?(brace)\}|\b) )?
    (?P<half>\ and\ a\ half)?
    (?P<scales> (?:\ (?:dozen|hundred|thousand|[mb]illion|trillion)\b|[万亿])* )
    (?P<percent>\ ?(?:%|per\ ?cent\b))?
    (?:(?:st|nd|rd|th)\b)?""",
    re.IGNORECASE | re.VERBOSE,
)
_LATEX_FRACTION = re.compile(r"\\frac ?(?:\{(-?[0-9]+)\}|([0-9])) ?(?:\{([0-9]+)\}|([0-9]))")
_UNIT_POWER = re.compile(r"(?<![a-z\\])([a-z]{2,}|m) ?\^\{?([23])\}?")
_MATHEMATICS = re.compile(r"[0-9\\^*+<>|{}\[\]_=#‰]|[^a-zA-Z]/|/[^a-zA-Z]|-\W*$|^[!:]\S|^!$")
# Two numbers with only this between them are a list, a range or a ratio.
_LINK = re.compile(r"\W*(?:(?:and|to|out of)\W*)?")
# Inside a mark, these words make another value of the one that they stand beside.
_ALTERS_NEXT = re.compile(r"(?:\b(?:not|than|twice|half of|sqrt|root|root of|negative)|n't)\W*$")
_ALTERS_LAST = re.compile(
    r"\W*(?:squared|cubed|pi|is not|is wrong|and an? \w+$|(?:third|quarter|tenth)s?$)\b"
)


class Quantity(NamedTuple):
    amount: Fraction
    units: tuple[str, ...] = ()  # Every word after the number, as in "6 more stickers".
    is_percent: bool = False


def bare_quantity(text: str) -> Quantity | None:
    """A text that is one number, with nothing but words after it."""
    text = _respelled(text)
    numeral = _NUMERAL.match(text)
    if not numeral or re.search(r"[0-9]", text[numeral.end() :]):
        return None
    return given_quantity(text)


def given_quantity(text: str, question: str = "") -> Quantity | None:
    """The one number of a line: that which begins it, or else its last. A list gives none.

    Of an equation only the result counts, and the question's own numbers are passed over.
    """
    text = _respelled(text)
    if re.search(r"\b[Oo]r\b|[<>!]=", text):
        return None
    text = re.sub(r"(?<=\S) \([^()]*[0-9][^()]*\)$", "", text)  # An aside that shows the working.
    if len(set(re.findall(r"\b[a-z] ?= ?(-?[0-9.]+)(?=,| and|$)", text))) > 1:
        return None
    text = text.rpartition("=")[2].strip()
    numerals = list(_NUMERAL.finditer(text))
    gaps = _NUMERAL.sub("\n", text).split("\n")  # Those around number i are i and i + 1.
    if not numerals or any(map(_MATHEMATICS.search, gaps)):
        return None

    places = list(range(len(numerals)))
    if len(places) > 1:
        in_question = {_amount(n) for n in _NUMERAL.finditer(question) if len(n[0]) < 100}
        places = [i for i in places if _amount(numerals[i]) not in in_question] or places
    place = 0 if places[0] == 0 and not gaps[0] else places[-1]
    before, after = gaps[place], gaps[place + 1]
    beside_others = [gaps[i] for i in (place, place + 1) if 0 < i < len(numerals)]
    if any(map(_LINK.fullmatch, beside_others)) or is_altered(before, after):
        return None
    return _quantity(numerals[place], after)


def is_altered(before: str, after: str) -> bool:
    return bool(_ALTERS_NEXT.search(before.lower()) or _ALTERS_LAST.match(after.lower()))


def units_of(text: str) -> tuple[str, ...]:
    """The words of a text, with one spelling for each unit."""
    text = _UNIT_POWER.sub(_with_power, text.lower()).replace("mph", "mile/h")
    words = re.findall(r"[°/²³$£€₹¥¢]|[^\W\d²³]+", text)
    singulars = [word if word in _UNITS else word.removesuffix("s") for word in words]
    return tuple(_UNITS.get(word, word) for word in singulars)


def _respelled(text: str) -> str:
    """Fractions as a/b, powers of units as cm², and in a text without digits, "ten" as 10."""
    text = re.sub(r"(?<=[0-9])(?=\\frac)", " ", text)
    text = _LATEX_FRACTION.sub(lambda m: f"{m[1] or m[2]}/{m[3] or m[4]}", text)
    text = _UNIT_POWER.sub(_with_power, text)
    if re.search("[0-9]", text):
        return text
    text = "".join(str(_SPELLED.get(word.lower(), word)) for word in re.split("([a-zA-Z]+)", text))
    return re.sub(r"\b([2-9])0[- ]([1-9])\b", r"\1\2", text)


def _with_power(match: re.Match[str]) -> str:
    is_unit = match[1].removesuffix("s") in {*_UNITS, "inche", "unit"}
    return match[1] + "²³"[int(match[2]) - 2] if is_unit else match[0]


def _amount(numeral: re.Match[str]) -> Fraction:
    amount = Fraction(re.sub("[, ]", "", numeral["digits"])) / int(numeral["below"] or 1)
    amount += int(numeral["whole"] or 0) + Fraction(bool(numeral["half"]), 2)
    amount *= Fraction(10) ** int(numeral["power"] or numeral["tens"] or 0)
    for scale in re.findall("[a-z]+|[万亿]", numeral["scales"].lower()):
        amount *= _SCALES[scale]
    is_negative = (numeral["sign"] not in (None, "+")) != bool(numeral["late_sign"])
    return -amount if is_negative else amount


def _quantity(numeral: re.Match[str], after: str) -> Quantity | None:
    """None if the number is a coefficient, as in 6x."""
    symbol = re.match(r"([a-zA-Z]+)| (?!a |I )([a-z])\b", after)
    if symbol and units_of(symbol[0])[0] not in _UNITS:
        return None
    units = units_of((numeral["money"] or "") + re.split(r"[,;:.]\s", after)[0])
    return Quantity(_amount(numeral), units, bool(numeral["percent"]))
