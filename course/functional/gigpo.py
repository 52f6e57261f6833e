"""GiGPO (Feng et al., 2025, arXiv 2505.10978): compare turns that began in the same state."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

import torch
from torch import Tensor

from course.errors import CourseError, one_of
from course.functional.gae import discounted_sums
from course.functional.groups import (
    GroupIds,
    centred,
    group_index,
    group_sizes,
    group_sum,
    is_zero_variance,
)
from course.functional.grpo import grpo_advantages
from course.functional.tensors import per_position, precise

MODES = ("mean_std_norm", "mean_norm")  # The authors' names.
BASELINES = ("episodes", "turns")


def gigpo_advantages(
    rewards: Tensor,
    observations: Tensor | Sequence[Sequence[Hashable]],
    group_ids: GroupIds,
    mask: Tensor,
    *,
    gamma: float = 0.95,
    omega: float = 1.0,
    mode: str = "mean_std_norm",
    similarity: float | None = None,
    baseline: str = "episodes",
    penalties: Tensor | None = None,
    episode_weight: float = 1.0,
) -> Tensor:
    """Add to each episode's advantage that of each turn among the turns that saw the same thing.

        A_episode = (R - mean(R)) / std(R), over the group's episodes          Eq. 3
        G_t = sum(gamma ** (k - t) * r_k for k >= t)                           Eq. 5
        A_step = (G_t - mean(G)) / std(G), over turns with this observation    Eq. 6, 7
        A = A_episode + omega * A_step                                         Eq. 8

    Here time counts turns. Copy each turn's advantage to the tokens of its action.

    rewards       (batch, turns), or an outcome reward, (batch,)
    observations  for each row, what each turn began by seeing: texts, or a tensor of numbers
    group_ids     (batch,)
    mask          (batch, turns), as is the result
    mode          "mean_norm" leaves out both divisions
    similarity    match texts that are at least this alike, in place of equal ones
    baseline      Eq. 3 over "episodes", as in the paper, or over "turns", as in its code
    penalties     (batch, turns), taken off both returns after the discounting

    >>> seen = [["hall", "door"], ["hall", "cellar"]]
    >>> gigpo_advantages(torch.tensor([1.0, 0.0]), seen, [0, 0], torch.ones(2, 2), mode="mean_norm")
    tensor([[ 0.9750,  0.5000],
            [-0.9750, -0.5000]])
    """
    mode = one_of("mode", mode, MODES)
    mask = mask.bool()
    rewards = per_position(rewards, mask)
    # From here on, every turn of every episode is in one flat list.
    rows, turns = mask.nonzero().T
    groups = group_index(group_ids, mask)[rows]
    penalty = 0.0 if penalties is None else penalties[mask]

    scores = rewards.sum(dim=1)[rows] - penalty
    counted = (turns == 0) | (one_of("baseline", baseline, BASELINES) == "turns")
    of_episodes = episode_advantages(scores, groups, counted, mode)

    returns = discounted_sums(precise(rewards), gamma)[mask] - penalty
    anchor_ids = anchor_groups(_flattened(observations, mask), groups.tolist(), similarity)
    of_steps = step_advantages(returns, anchor_ids, mode)

    total = episode_weight * of_episodes + omega * of_steps
    return total.new_zeros(mask.shape).masked_scatter(mask, total)


def episode_advantages(
    scores: Tensor, group_ids: Tensor, counted: Tensor, mode: str = "mean_std_norm"
) -> Tensor:
    """Compare each turn's episode score with the scores of its group's `counted` turns.

    As in the authors' code, a group that counts only one turn has mean 0 and deviation 1.
    """
    scores = precise(scores)
    sizes = group_sum(counted.long(), group_ids)
    means = (sizes > 1) * group_sum(scores * counted, group_ids) / sizes
    all_equal = is_zero_variance(scores, group_ids) & (sizes > 1)
    deviations = torch.where(all_equal, 0.0, scores - means)
    if mode == "mean_norm":
        return deviations.float()
    std = (group_sum(deviations**2 * counted, group_ids) / (sizes - 1).clamp(min=1)).sqrt()
    # The counted turns can all be equal while another has a penalty, which 1e-6 would blow up.
    std = torch.where((sizes > 1) & (std > 1e-9), std, 1.0)
    return (deviations / (std + 1e-6)).float()


def step_advantages(returns: Tensor, anchor_ids: Tensor, mode: str = "mean_std_norm") -> Tensor:
    """Compare each turn's return with those of its anchor group. A turn on its own gets zero."""
    normalise = grpo_advantages if mode == "mean_std_norm" else centred
    is_alone = group_sizes(anchor_ids, returns) == 1
    return torch.where(is_alone, 0.0, normalise(returns, anchor_ids)).float()


def anchor_groups(
    anchors: Sequence[Hashable], group_ids: Sequence[int], similarity: float | None = None
) -> Tensor:
    """Number the distinct anchor states of each group, in order of first appearance.

    With `similarity`, a text joins the first cluster whose first member is at least that alike.
    """
    pairs = list(zip(group_ids, anchors, strict=True))
    if similarity is None:
        return group_index(pairs)
    founders: list[tuple[int, Hashable]] = []
    founder_of = {}
    for group, text in dict.fromkeys(pairs):
        alike = (f for f in founders if f[0] == group and _is_alike(text, f[1], similarity))
        founder_of[group, text] = next(alike, (group, text))
        if founder_of[group, text] == (group, text):
            founders.append((group, text))
    return group_index([founder_of[pair] for pair in pairs])


def _is_alike(text: Hashable, other: Hashable, threshold: float) -> bool:
    matcher = SequenceMatcher(None, str(text), str(other))
    return matcher.quick_ratio() >= threshold and matcher.ratio() >= threshold


def _flattened(observations: Tensor | Sequence[Sequence[Hashable]], mask: Tensor) -> list[Hashable]:
    rows = observations.tolist() if isinstance(observations, Tensor) else observations
    try:
        return [rows[row][turn] for row, turn in mask.nonzero().tolist()]
    except IndexError:
        raise CourseError("observations needs an entry for every turn of the mask.") from None
