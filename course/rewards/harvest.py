"""What is taken from a finished search tree: completions to imitate, and pairs of steps."""

from collections.abc import Callable
from statistics import fmean

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from course.rewards.comparisons import Pair
from course.rewards.mcts import Node

KEPT = 2  # Completions from each tree, and steps from each end of a ranking, as in the paper.


def endings(root: Node) -> list[Node]:
    """The whole completions that a rollout reached, in order of the mean Q along their paths."""
    found = [node for node in root.walk() if node.is_whole_completion]
    return sorted(found, key=lambda node: -fmean(step.q for step in node.path))


def best_completions(root: Node) -> list[str]:
    return [node.text for node in endings(root) if node.outcome == 1][:KEPT]


def sibling_pairs(
    q: Float[Tensor, " siblings"], won: Bool[Tensor, " siblings"]
) -> Bool[Tensor, "siblings siblings"]:
    """Rows are the best that led to a right answer, and columns the worst that did not."""
    order = q.argsort(descending=True, stable=True)
    pairs = torch.zeros(len(q), len(q), dtype=torch.bool)
    pairs[order[won[order]][:KEPT, None], order[~won[order]][-KEPT:]] = True
    return pairs


def step_pairs(
    root: Node, prompt: str, choose: Callable[[Tensor, Tensor], Tensor] = sibling_pairs
) -> list[Pair]:
    """Pairs from every fork of the tree. A line that no rollout has tried is left out."""
    pairs = []
    for parent in root.walk():
        reached = {c: {node.outcome for node in c.walk()} - {None} for c in parent.children}
        tried = sorted((c for c in parent.children if reached[c]), key=lambda child: -child.q)
        if len(tried) > 1:
            q, won = zip(*((child.q, 1 in reached[child]) for child in tried), strict=True)
            chosen = choose(torch.tensor(q), torch.tensor(won)).nonzero().tolist()
            pairs += [Pair(prompt, tried[i].text, tried[j].text) for i, j in chosen]
    return pairs
