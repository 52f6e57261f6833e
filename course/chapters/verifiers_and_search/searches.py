"""What the chapter's two searches run on: a proposer of lines, and trees of sampled replies."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from course.chapters.verifiers_and_search.verifiers import TASK
from course.episodes import Episodes
from course.policies import LanguagePolicy
from course.policies.sampler import sample
from course.rewards.mcts import LONGEST_LINE
from course.rewards.models import RewardModel
from course.tasks import Chain

Tokens = tuple[int, ...]


class Proposer:
    """Samples next lines, and has a process model mark them. Equal lines get the same number."""

    def __init__(
        self,
        policy: LanguagePolicy,
        model: RewardModel,
        chains: Sequence[Chain],
        candidates: int = 4,
    ) -> None:
        self.policy, self.model, self.chains, self.candidates = policy, model, chains, candidates
        self.prompts = [tuple(policy.encode(TASK.prompt(chain))) for chain in chains]
        self.lines: list[Tokens] = [()]  # The empty line is all that follows a reply's end.

    @torch.no_grad()
    def __call__(self, paths: Tensor) -> tuple[Tensor, Tensor]:
        """paths: (problems, kept, lines so far). Both results: (problems, kept, candidates)."""
        texts = [
            prompt + self._tokens(path)
            for prompt, kept in zip(self.prompts, paths.tolist(), strict=True)
            for path in kept
            for _ in range(self.candidates)
        ]
        lines = self._next_lines(texts, seed=paths.shape[2])
        extended = [text + line for text, line in zip(texts, lines, strict=True)]
        marks = self._marks(list(dict.fromkeys(extended)))
        chances = [marks[text] if line else 1.0 for text, line in zip(extended, lines, strict=True)]
        self.lines = list(dict.fromkeys(self.lines + lines))
        shape = (*paths.shape[:2], self.candidates)
        numbers = torch.tensor([self.lines.index(line) for line in lines])
        return numbers.view(shape), torch.tensor(chances).view(shape)

    def success(self, paths: Tensor) -> float:
        """How often the answer is right, given one path for each problem."""
        replies = self.policy.tokenizer.batch_decode(
            [list(self._tokens(path)) for path in paths.tolist()], skip_special_tokens=True
        )
        return sum(outcome.success for outcome in map(TASK.grade, self.chains, replies)) / len(
            paths
        )

    def _tokens(self, path: Sequence[int]) -> Tokens:
        return tuple(token for number in path for token in self.lines[number])

    def _next_lines(self, texts: Sequence[Tokens], seed: int) -> list[Tokens]:
        ends = self.policy.end_ids
        stops = ends + self.policy.encode("\n")
        drawn = sample(self.policy.model, list(map(list, texts)), LONGEST_LINE, stops, seed)
        rows = zip(texts, drawn.tokens.tolist(), drawn.mask.sum(dim=1).tolist(), strict=True)
        return [() if text[-1] in ends else tuple(row[:length]) for text, row, length in rows]

    def _marks(self, texts: Sequence[Tokens]) -> dict[Tokens, float]:
        logits = self.model.along(list(map(list, texts)))
        at_the_end = logits[torch.arange(len(texts)), [len(text) - 1 for text in texts]]
        return dict(zip(texts, at_the_end.sigmoid().tolist(), strict=True))


class Tree(NamedTuple):
    children: list[list[int]]  # Of each node. Node 0 is the root.
    outcomes: list[float]  # At a leaf, 1 for a right answer and -1 for a wrong one. Elsewhere 0.


def trees_of(pool: Episodes) -> list[Tree]:
    """A tree for each problem, in which replies share a node for as long as they agree."""
    return [_tree(pool.select(pool.group_ids == group)) for group in pool.group_ids.unique()]


def _tree(group: Episodes) -> Tree:
    tree, nodes = Tree([[]], [0.0]), dict[tuple[int, str], int]()
    for reply, right in zip(group.replies or (), group.success.tolist(), strict=True):
        node = 0
        for line in reply.splitlines(keepends=True):
            if (node, line) not in nodes:
                nodes[node, line] = len(tree.children)
                tree.children[node].append(len(tree.children))
                tree.children.append([])
                tree.outcomes.append(0.0)
            node = nodes[node, line]
        tree.outcomes[node] = 1.0 if right else -1.0
    return tree
