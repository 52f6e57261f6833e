"""Multiple choice: which options an answer picks."""

import re
from collections.abc import Callable, Sequence

from course.tasks.answers.markup import folded, plain, predicate

LETTERS = "ABCDEFGHIJ"
_ONLY_LETTERS = re.compile(r"\(?[A-J]\)?(?:(?:,? and |[, &+;]*)\(?[A-J]\)?)*")
# A and I are also words, so a label needs a sign after it.
_LABELLED = re.compile(
    r"\(?([A-J])(?:\)[.:,]? ?|[.:,] | - | (?=\(|because|is (?:the )?correct))(.*)"
)
_LONE_LETTER = re.compile(r"(?<![\w'°])(?:[B-HJ]|[AI](?! [a-z]))(?![\w'])", re.ASCII)


def chosen_letters(
    answer: str, options: Sequence[str] = (), same: Callable[[str, str], bool] = str.__eq__
) -> str:
    """The letters that an answer picks, in order. It may give an option's text instead.

    `same` says whether an option's text and an answer are two spellings of one value.
    """
    texts = dict(zip(LETTERS, map(plain, options), strict=False))
    for said in (answer, predicate(answer)):
        said = re.sub(r"^(?:[Oo]ption|[Cc]hoice)s?:? ", "", said)
        if re.fullmatch(r"\(?[a-j]\)?", said) and said not in texts.values():
            said = said.upper()
        letters = "".join(sorted(set(re.findall("[A-J]", said))))
        is_offered = not texts or set(letters) <= set(texts)
        # A letter comes first: where option A reads "C", the answer "C" is still option C.
        is_letters = is_offered and _ONLY_LETTERS.fullmatch(said)
        if is_letters and len(said) == 1:
            return letters
        if found := _spelling(said, texts) or _label(said, texts, same):
            return found
        if is_letters:
            return letters
    return _only([letter for letter, text in texts.items() if same(text, answer)])


def _spelling(said: str, texts: dict[str, str]) -> str:
    exact = [letter for letter, text in texts.items() if text == said]
    return _only(exact or [letter for letter, t in texts.items() if folded(t) == folded(said)])


def _label(said: str, texts: dict[str, str], same: Callable[[str, str], bool]) -> str:
    """The B of "B) Paris", unless what follows names another option."""
    if not (labelled := _LABELLED.fullmatch(said)):
        return ""
    letter, rest = labelled.groups()
    if letter in texts and (folded(texts[letter]) == folded(rest) or same(texts[letter], rest)):
        return letter
    return _only([*{letter, *_LONE_LETTER.findall(rest), *_spelling(rest, texts)}])


def _only(letters: list[str]) -> str:
    return letters[0] if len(letters) == 1 else ""
