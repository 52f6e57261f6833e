"""10 · Why agents are harder: its checks, and the mistakes that get a hint."""

from functools import cache
from typing import Any

from torch import tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import Fault, noise
from course.chapters.shared_cases import loop
from course.chapters.sources import solved
from course.plumbing.seeding import seeded

NO_SUCH_DOOR = "A door that does not exist stops your run. Catch the KeyError, and say so."
CALL = '<tool_call>\n{{"name": "go", "arguments": {{"door": "{}"}}}}\n</tool_call>'


@cache
def _tool_user() -> tuple[Any, Any]:
    with seeded(0):
        return loop().load("tiny-tool-user")


def _begun(start: str, moves: int = 0) -> Any:
    chapter = solved("why_agents_are_harder")
    tokenizer = _tool_user()[1]
    problem = {"prompt": [{"content": "Find the way to the garden. "}], "start": start}
    trajectory = chapter.begin(tokenizer, problem)
    for _ in range(moves):
        chapter.respond(tokenizer, trajectory, CALL.format("green"))
    return trajectory


def _described(when: str, trajectory: Any) -> Results:
    names = ("is_over", "observations", "ids", "is_own")
    found = {f"{when}, `{name}`": getattr(trajectory, name) for name in names}
    return found | {f"{when}, `logprobs`": tensor(trajectory.logprobs)}


def _responding(respond: Any) -> Results:
    cases = {
        "After a move": (0, CALL.format("red")),
        "After a door that does not exist": (0, CALL.format("pink")),
        "After an action with no call": (0, "I am out."),
        "After the tenth move": (9, CALL.format("red")),
        "After an eleventh": (10, CALL.format("red")),
    }
    found: dict[str, Any] = {}
    for when, (moves, action) in cases.items():
        trajectory = _begun("attic", moves)
        try:
            respond(_tool_user()[1], trajectory, action)
        except KeyError:
            raise Fault(NO_SUCH_DOOR) from None
        found |= _described(when, trajectory)
    return found


def _playing(take_turn: Any) -> Results:
    trajectories = [_begun("attic", 2), _begun("hall"), _begun("garden"), _begun("study")]
    trajectories[1].is_over = True
    _tool_user()
    with seeded(0):
        take_turn(*_tool_user(), trajectories, 12)
    described = (_described(f"In trajectory {i}", t) for i, t in enumerate(trajectories))
    return {name: value for found in described for name, value in found.items()}


EXERCISES = {
    "respond": FromSource(
        _responding,
        {
            NO_SUCH_DOOR: ("except KeyError", "except OSError"),
            "The environment's tokens are marked as the model's own.": ("+= [0] *", "+= [1] *"),
            "The tenth move is refused. The first observation came before any move.": (
                "> MAX_MOVES",
                ">= MAX_MOVES",
            ),
            "Put the observation into `TOOL_RESPONSE` before you encode it.": (
                "TOOL_RESPONSE.format(seen)",
                "seen",
            ),
        },
    ),
    "take_turn": FromSource(
        _playing,
        {
            "A trajectory that is over has had another turn. Leave it out.": (
                " if not t.is_over",
                "",
            ),
            "The model sees only the prompt. Give it the turns so far as well.": (
                "t.prompt + t.ids",
                "t.prompt",
            ),
            "Pad the contexts on the left.": ('"left"', '"right"'),
            "You keep what was sampled after the end token. Keep only the real tokens.": (
                "is_real[row]",
                ":",
            ),
        },
    ),
    "turns_to_tokens": FromSource(
        [
            (tensor([[0.5, -1, 9, 9]]), tensor([[1, 1, 0, 1, 0]])),
            (noise(2, 7), tensor([[1, 0, 0, 1, 1, 1, 0, 1], [1, 1, 1, 0, 1, 0, 0, 0]])),
        ],
        {
            "The environment's tokens get an advantage. The model did not choose them.": (
                "turn_ids) * tool_mask",
                "turn_ids)",
            ),
            "You count the model's tokens. Count only those that begin a turn.": (
                " & (previous == 0)",
                "",
            ),
            "The first turn is number 0.": ("cumsum(dim=1) - 1", "cumsum(dim=1)"),
        },
    ),
}
