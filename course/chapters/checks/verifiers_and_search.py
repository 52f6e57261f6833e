"""17 · Verifiers and search: the exercises' answers, and the mistakes that get a hint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise
from course.rewards.harvest import sibling_pairs
from course.rewards.mcts import uct
from course.rewards.selection import weighted_vote


def _unreadable_can_win(answers: Tensor, weights: Tensor) -> Tensor:
    return weighted_vote(answers + 1, weights) - 1


@dataclass(frozen=True, repr=False)
class _Menu:
    """A proposer that looks up a path's last line. Row 0 is for the start."""

    lines: Tensor  # Both are (problems, last line, candidates).
    probabilities: Tensor

    def __call__(self, paths: Tensor) -> tuple[Tensor, Tensor]:
        last = paths[..., -1] if paths.shape[2] else paths.new_zeros(paths.shape[:2])
        rows = torch.arange(len(paths))[:, None]
        return self.lines[rows, last], self.probabilities[rows, last]

    def __repr__(self) -> str:
        if len(self.lines) > 1:
            return "a proposer of random lines"
        offers = (
            ", ".join(f"{line} (probability {p:.1f})" for line, p in zip(*row, strict=True))
            for row in zip(self.lines[0].tolist(), self.probabilities[0].tolist(), strict=True)
        )
        after = "; ".join(f"{f'after {i}' if i else 'first'}: {o}" for i, o in enumerate(offers))
        return f"a proposer [{after}]"


def _random_menu(problems: int, depth: int, candidates: int, kinds: int = 4) -> _Menu:
    """Each depth has its own kinds of line, so that no two paths can tie."""
    count = 1 + depth * kinds
    first_of_next = 1 + (torch.arange(count) + kinds - 1) // kinds * kinds
    drawn = noise(problems, count, candidates, kinds).argmax(dim=3)
    probabilities = (2 * noise(problems, count, kinds, seed=1) - 1).sigmoid()
    return _Menu(first_of_next[:, None] + drawn, probabilities.gather(2, drawn))


def _beam(
    propose: Callable[[Tensor], tuple[Tensor, Tensor]],
    problems: int,
    lines: int,
    width: int,
    *,
    combine: Callable[[Tensor, Tensor], Tensor] = torch.mul,
    merges: bool = True,
    follows_parents: bool = True,
) -> Tensor:
    paths, scores = torch.zeros(problems, 1, 0, dtype=torch.long), torch.ones(problems, 1)
    rows = torch.arange(problems)[:, None]
    for _ in range(lines):
        proposed, probabilities = propose(paths)
        repeats = (proposed[..., :, None] == proposed[..., None, :]).tril(-1).any(dim=3)
        totals = combine(scores[..., None], probabilities).masked_fill(repeats & merges, 0.0)
        scores, places = totals.flatten(1).topk(width)
        parents = places // proposed.shape[2]
        if not follows_parents:
            parents = torch.arange(width) % paths.shape[1]
        chosen = proposed.flatten(1)[rows, places]
        paths = torch.cat([paths[rows, parents], chosen[..., None]], dim=2)
    return paths[:, 0]


def _walks(
    children: list[list[int]],
    outcomes: list[float],
    rollouts: int,
    c: float,
    *,
    credited: slice = slice(None),
    counts_from_root: bool = False,
) -> Tensor:
    totals, visits = [0.0] * len(children), [0] * len(children)
    for _ in range(rollouts):
        path = [0]
        while options := children[path[-1]]:
            so_far = max(1, visits[0 if counts_from_root else path[-1]])
            priorities = [uct(totals[i], visits[i], so_far, c) for i in options]
            path.append(options[priorities.index(max(priorities))])
        for node in path[credited]:
            totals[node] += outcomes[path[-1]]
            visits[node] += 1
    return tensor([totals, visits])


EXERCISES = {
    "weighted_vote": Exercise(
        weighted_vote,
        [
            (tensor([[3, 7, 7]]), tensor([[0.5, 0.3, 0.3]])),
            (
                tensor([[-1, -1, 4, 2], [5, 5, 5, 8], [1, 6, 6, 0]]),
                tensor([[0.9, 0.8, 0.5, 0.1], [0.1, 0.1, 0.1, 0.9], [0.5, 0.4, 0.4, 0.6]]),
            ),
        ],
        {
            "You took the answer of the single best completion. Add up the weights of those that "
            "agree.": lambda answers, weights: answers.gather(1, weights.argmax(1, True))[:, 0],
            "You counted the votes, and left their weights out.": (
                lambda answers, weights: weighted_vote(answers, weights * 0 + 1)
            ),
            "Unreadable completions won a vote. An answer of −1 must abstain.": _unreadable_can_win,
        },
    ),
    "beam_over_lines": Exercise(
        _beam,
        [
            (
                _Menu(
                    tensor([[[1, 2], [1, 2], [1, 2]]]),
                    tensor([[[0.9, 0.6], [0.2, 0.1], [0.8, 0.3]]]),
                ),
                1,
                2,
                2,
            ),
            (_random_menu(12, 5, 4), 12, 5, 2),
            (_random_menu(7, 4, 5), 7, 4, 3),
        ],
        {
            "You ranked the paths by their latest line alone, which forgives an earlier mistake. "
            "Multiply by the path's score.": partial(
                _beam, combine=lambda _, probabilities: probabilities
            ),
            "You added the probabilities. A path is sound only if every line is, so multiply them.": (
                partial(_beam, combine=torch.add)
            ),
            "Copies of one line fill your beam. Among a path's candidates, keep only the first of "
            "each kind.": partial(_beam, merges=False),
            "Your new lines are joined to the wrong paths. Both of the best may come from one "
            "parent, so look up each one's.": partial(_beam, follows_parents=False),
        },
    ),
    "walk_the_tree": Exercise(
        _walks,
        [
            ([[1, 2], [], []], [0.0, -1.0, 1.0], 3, 2.0),
            (
                [[1, 2], [3, 4], [5, 6, 7], [], [], [], [8, 9], [], [], []],
                [0.0, 0.0, 0.0, -1.0, 1.0, -1.0, 0.0, -1.0, -1.0, 1.0],
                30,
                3.0,
            ),
            (
                [[1, 2], [3, 4], [5, 6], [], [], [], []],
                [0.0, 0.0, 0.0, -1.0, 1.0, 1.0, -1.0],
                14,
                3.0,
            ),
        ],
        {
            "You backed up only the leaf. Every node on the path gets the visit and the outcome.": (
                partial(_walks, credited=slice(-1, None))
            ),
            "You left the root out of the path, so its children's bonus never grows.": (
                partial(_walks, credited=slice(1, None))
            ),
            "Your bonus counts all the rollouts so far. It needs the visits of the child's own "
            "parent.": partial(_walks, counts_from_root=True),
        },
    ),
    "sibling_pairs": Exercise(
        sibling_pairs,
        [
            (tensor([0.5, -1.0]), tensor([True, False])),
            (
                tensor([0.2, -0.9, 0.8, -0.1, -0.5, -1.0, -0.3]),
                tensor([True, False, True, False, True, False, False]),
            ),
        ],
        {
            "You paired every winner with every loser. Keep two of each.": (
                lambda q, won: won[:, None] & ~won
            ),
            "You kept the two best losers. The clearest contrast is with the two worst.": (
                lambda q, won: sibling_pairs(q.where(won, -q), won)
            ),
            "Your rows and columns are swapped. The row is the chosen step.": (
                lambda q, won: sibling_pairs(q, won).T
            ),
        },
    ),
}
