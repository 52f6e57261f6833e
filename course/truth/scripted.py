"""Near-exact values for the tiny reasoner, by dynamic programming over its task's script.

Two assumptions turn its completions into a small Markov chain:

1. A result depends only on the line's own operations and input. Any other word depends only on its
   place in the script, and not on the digits or on earlier lines.
2. A completion that leaves the script is never right.

One forward pass over a tree of text then gives every probability. `near_exact_error` measures
what the assumptions cost.
"""

from collections.abc import Sequence
from functools import reduce

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError
from course.policies import LanguagePolicy
from course.policies.token_tree import TokenTree
from course.tasks.arithmetic import RESULTS
from course.tasks.reasoning import Puzzle, Reasoning
from course.tasks.reasoning.lines import INPUTS, WORDS
from course.tasks.reasoning.puzzles import OPERATIONS
from course.tasks.reasoning.script import (
    DONE,
    END,
    GO_BACK,
    INPUT,
    RESULT,
    START,
    Place,
    moves,
    spelled,
)
from course.truth.exact import Truth

# The chance of a right answer, for each result before the latest and each latest result.
Chances = Float[Tensor, "before=10 latest=10"]


def scripted_applies(task: object, policy: object) -> bool:
    return (
        isinstance(task, Reasoning)
        and isinstance(policy, LanguagePolicy)
        and set(WORDS) <= policy.tokenizer.get_vocab().keys()
    )


class _Solved:
    """One problem's script, with the policy's chance of a right answer from every place in it."""

    def __init__(self, task: Reasoning, policy: LanguagePolicy, puzzle: Puzzle) -> None:
        if policy.token_limit(task) < (needed := len(policy.encode(task.longest_completion)) + 1):
            raise CourseError(
                "Near-exact truth needs room for a whole completion. Set max_tokens to "
                f"{needed} or more, or use reference_truth."
            )
        self.puzzle = puzzle
        self.ids = policy.tokenizer.get_vocab() | {END: policy.tokenizer.eos_token_id}
        self.tree = TokenTree()
        root = self.tree.add_text(policy.encode_prompt(task, task.prompt(puzzle)))[-1]
        # For each place: its moves, the node that predicts them, and the latest result there.
        self.probes: dict[Place, tuple[dict[str, Place], int, int]] = {}
        self.inputs: dict[Place, list[int]] = {}  # Before a result, a node for each input.
        self._grow(START, root, puzzle.start, puzzle.start)
        self.next_word = self.tree.logits(policy.model).softmax(dim=1)
        self.chances = {DONE: F.one_hot(torch.tensor(puzzle.answer), 10).float().expand(10, 10)}
        self._solve(START)

    def token(self, move: str, latest: int) -> int:
        return self.ids[spelled(move, latest)]

    def _grow(self, place: Place, node: int, before: int, latest: int) -> None:
        """Depth first, so that the text before each place is the plainest that leads there."""
        options = moves(self.puzzle, place)
        self.probes[place] = options, node, latest
        for move, following in options.items():
            if following in self.probes or following == DONE:
                continue
            if move == INPUT:
                self.inputs[following] = [self.tree.add(node, self.ids[word]) for word in INPUTS]
                self._grow(following, self.inputs[following][latest], before, latest)
            elif move == RESULT:
                result = reduce(lambda x, op: OPERATIONS[op][x], place.written, latest)
                self._grow(
                    following, self.tree.add(node, self.ids[RESULTS[result]]), latest, result
                )
            else:
                child = self.tree.add(node, self.token(move, latest))
                self._grow(following, child, before, before if move == GO_BACK else latest)

    def _solve(self, place: Place) -> Chances:
        if place in self.chances:
            return self.chances[place]
        options, node, latest = self.probes[place]
        parts = []
        for move, following in options.items():
            after = self._solve(following)
            if move == RESULT:  # The input becomes the result before the latest.
                results = self.next_word[self.inputs[place]][:, [self.ids[r] for r in RESULTS]]
                parts.append((results * after).sum(dim=1).expand(10, 10))
            else:
                after = after.diagonal()[:, None].expand(10, 10) if move == GO_BACK else after
                parts.append(self.next_word[node, self.token(move, latest)] * after)
        self.chances[place] = reduce(torch.add, parts)
        return self.chances[place]

    def along(self, tokens: Sequence[int]) -> list[float]:
        """The chance before each token and after the last, as far as they keep to the script."""
        place, before, latest = START, self.puzzle.start, self.puzzle.start
        results = {self.ids[word]: digit for digit, word in enumerate(RESULTS)}
        found = [float(self.chances[START][before, latest])]
        for token in tokens:
            options = self.probes[place][0]
            if RESULT in options and token in results:
                place, before, latest = options[RESULT], latest, results[token]
            elif fits := [m for m in options if m != RESULT and self.token(m, latest) == token]:
                place, latest = options[fits[0]], before if fits[0] == GO_BACK else latest
            else:
                break
            found.append(float(self.chances[place][before, latest]))
        return found


def scripted_return(
    task: Reasoning, policy: LanguagePolicy, puzzles: Sequence[Puzzle]
) -> Float[Tensor, " problems"]:
    """The expected reward on each problem, with a gradient."""
    starts = [_Solved(task, policy, p).chances[START][p.start, p.start] for p in puzzles]
    return _as_reward(task, torch.stack(starts))


@torch.no_grad()
def scripted_truth(task: Reasoning, policy: LanguagePolicy, episodes: Episodes) -> Truth:
    assert episodes.problems is not None
    solved = {puzzle: _Solved(task, policy, puzzle) for puzzle in set(episodes.problems)}
    mask, chances = episodes.mask, torch.zeros(len(episodes), episodes.mask.shape[1] + 1)
    off_script = mask.clone()
    for row, puzzle in enumerate(episodes.problems):
        found = solved[puzzle].along(episodes.tokens[row, mask[row]].tolist())
        chances[row, : len(found)] = torch.tensor(found)
        off_script[row, : len(found) - 1] = False
    # Writing a token involves no luck, so Q is the value just after it.
    values = _as_reward(task, chances)
    return Truth("near-exact", values[:, :-1] * mask, values.diff() * mask, None, off_script)


def _as_reward(task: Reasoning, chances: Tensor) -> Tensor:
    return chances * task.expected_reward(True) + (1 - chances) * task.expected_reward(False)
