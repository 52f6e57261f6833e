"""Remove what changes only the look of an answer: Markdown, LaTeX's fonts and spaces, and emoji."""

import re
import unicodedata

_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "‐": "-", "—": " - ", "⁄": "/", "’": "'", "`": "", "º": "°", "。": "."}
    | {"×": "\\times ", "·": "\\cdot ", "÷": "\\div ", "π": "\\pi ", "∞": "\\infty ", "≈": "="}
    | {"≤": "\\le ", "≥": "\\ge ", "∪": "\\cup ", "±": "\\pm ", "≠": "\\ne ", "∈": "\\in "}
)
_FONT = re.compile(
    r"\\(?:text(?:bf|it|rm|normal|sf|tt|up)?|math(?:bf|it|rm|sf|tt)|boldsymbol|bm|operatorname"
    r"|[mhf]box|boxed)\s*\{((?:[^{}]|\{[^{}]*\})*)\}"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<![0-9)])\*{2,}|\*{2,}(?![0-9(])|__", ""),  # Bold, though not the power in 2**3.
        (r"(?<![\w)}*])([*_])(\w[^*_]*?)(?<=\S)\1(?![\w(])", r"\2"),
        (r"[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff\"“”]", ""),
        (r"(?<!\\)\$\$|(?<!\\)\\(?:[()\[\]]|! ?)", ""),
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-z])|\\phantom\{[^{}]*\}", ""),
        (r"(?<!\\)\$([^$]*)(?<!\\)\$(?![0-9])", r"\1"),  # A dollar sign with no partner is money.
        (r"(?<=[0-9}]) ?~|(?<!\\)\\[,;: ]|\\q?quad", " "),  # Elsewhere a tilde may negate.
        (r"\\([$%])|\{(,)\}", r"\1\2"),
        (r"\^\s*(?:\\circ|\{\\circ\})|\\degree", "°"),
        (r"\\[cdt]frac", r"\\frac"),
        (r"\\approx", "="),
        (r"√\s*([0-9]+|[a-z]|\([^()]*\))", r"\\sqrt{\1}"),
        (r"(?i)\b([ap])\.m\.?", r"\1m"),
    ]
]
# But not after an initial, or in "Dr. Ali".
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\\!) +|(?<=。)(?=.)")


def plain(text: str) -> str:
    """One line, with digits from 0 to 9, and without a final full stop."""
    if not text.isascii():
        # Left to itself, Unicode's normal form would turn 5² into 52, and 2½ into 21/2.
        text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda m: f"^{{{m[0].translate(_RAISED)}}}", text)
        text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)
        text = unicodedata.normalize("NFKC", text.translate(_SYMBOLS))
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    text = _FONT.sub(r"\1", _FONT.sub(r"\1", text.translate(_SYMBOLS)))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()).rstrip(". ")


def sentences(line: str) -> list[str]:
    return _SENTENCE_END.split(line)


def folded(text: str) -> str:
    """For comparing words: no capitals, no article in front, and no stop or quote around them."""
    return re.sub("^(?:the|an?) ", "", text.casefold().strip(" .!'"))


def predicate(sentence: str) -> str:
    """The "Paris" of "The capital is Paris". Chinese and Japanese have such a word too."""
    return re.split(r"(?: is| are| was|\b[Ii]t's):? |[是为选は]:? ?", sentence)[-1]
