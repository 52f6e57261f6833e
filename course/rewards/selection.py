"""Choose one of N completions to each problem."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from course.episodes import PerRow, PerStep
from course.errors import require_whole

Scores = Float[Tensor, "problems completions"]
Answers = Int[Tensor, "problems completions"]  # Digits, and -1 for a reply with no readable answer.


def weighted_vote(answers: Answers, weights: Scores) -> Int[Tensor, " problems"]:
    """The answer with most weight.

    Unreadable ones abstain, and a tie goes to the earlier completion.
    """
    support = ((answers[:, :, None] == answers[:, None]) * weights[:, None]).sum(dim=2)
    winners = support.float().masked_fill(answers < 0, -torch.inf).argmax(dim=1, keepdim=True)
    return answers.gather(1, winners)[:, 0]


def all_steps_right(chances: PerStep, real: Bool[Tensor, "rows steps"]) -> PerRow:
    """One score for a completion, from the chance that each of its steps is right."""
    return chances.where(real, 1.0).prod(dim=1)


def best_of_n_success(
    scores: Scores, right: Bool[Tensor, "problems completions"], n: int
) -> Tensor:
    """How often the top PRM in a set of `n` is right, over as many sets as the completions make."""
    require_whole("n", n, 1, right.shape[1])
    sets, outcomes = scores.unfold(1, n, n), right.unfold(1, n, n)
    return (F.one_hot(sets.argmax(dim=2), n) * outcomes).sum(dim=2).float().mean()
