"""Every completion that keeps to the usual lines, as a graph of places joined by words.

The digits are left out of a place, which keeps the graph small. Four moves stand for words that
depend on them, and whoever follows the graph must keep the latest result and the one before it.
"""

from typing import NamedTuple

from course.tasks.arithmetic import LABELS, RESULTS
from course.tasks.reasoning.lines import IN_WORDS, INPUTS, OPENERS
from course.tasks.reasoning.puzzles import Puzzle, readings

INPUT = "(the latest result, as this line's input)"
RESULT = "(any result)"
ANSWER = "(the latest result, as the answer)"
GO_BACK = "wait,"  # After it, the result before the latest is the latest again.
END = "(the end token)"


class Place(NamedTuple):
    expects: str
    step: int = 0  # The operation that is being worked on, or is next.
    written: tuple[str, ...] = ()  # The operations that this line, or the one just ended, names.
    is_check: bool = False


START, DONE = Place("a new line"), Place("nothing")
_ENDING = {"tag": ("<answer>", "answer"), "answer": (ANSWER, "closing tag")}
_ENDING |= {"closing tag": ("</answer>", "end"), "end": (END, DONE.expects)}


def moves(puzzle: Puzzle, place: Place) -> dict[str, Place]:
    """Each word that may come next, and where it leads. The plainest comes first."""
    step, written, count = place.step, place.written, len(puzzle.operations)
    is_plain_step = len(written) == 1 and not place.is_check

    def then(expects: str) -> Place:
        return place._replace(expects=expects)

    match place.expects:
        case "a new line":
            onward = dict.fromkeys(OPENERS, Place("verb", step))
            check = {GO_BACK: Place("verb", step - 1, is_check=True)} if is_plain_step else {}
            return (onward if step < count else {"so": Place("tag")}) | check
        case "verb":
            return {"check" if place.is_check else "do": then("label")}
        case "label":
            return {LABELS[step]: then("operation")}
        case "operation":
            operation, named = puzzle.operations[step], then("link")
            if place.is_check:
                return {IN_WORDS[operation]: named._replace(written=(operation,))}
            return {op: named._replace(written=(*written, op)) for op in readings(operation)}
        case "link":
            may_leap = is_plain_step and step + 1 < count
            leap = {"and": Place("label", step + 1, written)} if may_leap else {}
            return {"on": then("input")} | leap
        case "input":
            return {INPUT: then("result")}
        case "result":
            return {RESULT: then("line break")}
        case "line break":
            return {"\n": then("a new line")._replace(step=step + 1)}
    if place == DONE:
        return {}
    word, following = _ENDING[place.expects]
    return {word: Place(following)}


def spelled(move: str, latest: int) -> str:
    """The word for a move, given the latest result."""
    return {INPUT: INPUTS[latest], RESULT: RESULTS[latest], ANSWER: RESULTS[latest]}.get(move, move)
