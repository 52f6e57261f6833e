"""GiGPO (Feng et al., 2025, arXiv 2505.10978): compare turns that began in the same state."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from course.credit.advantages import discounted_sums
from course.credit.context import Context
from course.credit.episode_level.grpo import grpo_advantages
from course.credit.groups import centred, group_sizes, is_dead
from course.credit.method import Method
from course.credit.timeline import Timeline, as_turns
from course.episodes import Episodes, PerToken, sum_within
from course.errors import CourseError, one_of, require_number
from course.losses import LossSettings
from course.tasks import TabularTask, Task, TextTask

PerTurn = Float[Tensor, " turns"]  # Every turn of every episode, in one list.
TurnIds = Int[Tensor, " turns"]
MODES = ("mean_std_norm", "mean_norm")  # The authors' names.
BASELINES = ("episodes", "turns")


def anchor_groups(
    anchors: Sequence[Hashable], group_ids: Sequence[int], similarity: float | None = None
) -> TurnIds:
    """Number the distinct anchors of each problem, in order of first appearance.

    With `similarity`, a text joins the first cluster whose first member is at least that alike.
    """
    pairs = list(zip(group_ids, anchors, strict=True))
    numbers = {pair: number for number, pair in enumerate(dict.fromkeys(pairs))}
    if similarity is not None:
        founders: list[tuple[int, Hashable]] = []
        for group, text in numbers:
            alike = (
                number
                for number, (other_group, other) in enumerate(founders)
                if other_group == group and _is_alike(str(text), str(other), similarity)
            )
            numbers[group, text] = next(alike, len(founders))
            if numbers[group, text] == len(founders):
                founders.append((group, text))
    return torch.tensor([numbers[pair] for pair in pairs])


def _is_alike(text: str, other: str, threshold: float) -> bool:
    matcher = SequenceMatcher(None, text, other)
    return matcher.quick_ratio() >= threshold and matcher.ratio() >= threshold


def step_advantages(returns: PerTurn, anchor_ids: TurnIds, mode: str = "mean_std_norm") -> PerTurn:
    """Compare each turn's return with those of its anchor group. A turn on its own gets zero."""
    normalise = grpo_advantages if mode == "mean_std_norm" else centred
    return torch.where(group_sizes(anchor_ids) == 1, 0.0, normalise(returns, anchor_ids)).float()


def episode_advantages(
    scores: PerTurn, group_ids: TurnIds, counted: Tensor, mode: str = "mean_std_norm"
) -> PerTurn:
    """Compare each turn's episode score with the scores of its group's `counted` turns.

    As in the authors' code, a group that counts only one turn has mean 0 and deviation 1.
    """
    scores, sizes = scores.double(), sum_within(counted.long(), group_ids)
    deviations = scores - (sizes > 1) * sum_within(scores * counted, group_ids) / sizes
    deviations = torch.where(is_dead(scores, group_ids) & (sizes > 1), 0.0, deviations)
    if mode == "mean_norm":
        return deviations.float()
    spread = (sum_within(deviations**2 * counted, group_ids) / (sizes - 1).clamp(min=1)).sqrt()
    # The counted turns can all be equal while another has a penalty, which 1e-6 would blow up.
    return (deviations / (torch.where((sizes > 1) & (spread > 1e-9), spread, 1.0) + 1e-6)).float()


class Levels(NamedTuple):
    """What GiGPO works out for every turn."""

    returns: PerTurn
    anchor_ids: TurnIds
    episode: PerTurn
    step: PerTurn


class GiGPO(Method):
    """Add to each episode's advantage that of each turn among turns with the same observation.

    gamma            the discount in a turn's return
    omega            the weight of the step advantage
    mode             "mean_std_norm" divides both levels by a standard deviation; "mean_norm" not
    similarity       match observations that are at least this alike, in place of equal ones
    baseline         episode statistics over "episodes", as in the paper, or "turns", as in its code
    invalid_penalty  taken from both levels' scores on a turn whose command was invalid
    episode_weight   the weight of the episode advantage; 0 for the paper's ablation
    """

    default_task = "text_world"
    loss = LossSettings(average="token", dual_clip=3.0)
    never_reads_the_model = True

    def __init__(
        self,
        gamma: float = 0.95,
        omega: float = 1.0,
        mode: str = "mean_std_norm",
        similarity: float | None = None,
        baseline: str = "episodes",
        invalid_penalty: float = 0.0,
        episode_weight: float = 1.0,
        **loss_options: Any,
    ) -> None:
        super().__init__(**loss_options)
        require_number("gamma", gamma, 0, 1)
        require_number("omega", omega, 0)
        if similarity is not None:
            require_number("similarity", similarity, 0, 1)
        require_number("invalid_penalty", invalid_penalty, 0)
        require_number("episode_weight", episode_weight, 0)
        self.gamma, self.omega, self.similarity = gamma, omega, similarity
        self.mode = one_of("mode", mode, MODES)
        self.baseline = one_of("baseline", baseline, BASELINES)
        self.invalid_penalty, self.episode_weight = invalid_penalty, episode_weight

    def prepare(self, context: Context) -> None:
        if self.similarity is not None and isinstance(context.task, TabularTask):
            raise CourseError("similarity compares texts, and a table has none. Leave it unset.")

    def levels(self, timeline: Timeline, task: Task) -> Levels:
        episodes, mask, rewards = timeline.episodes, timeline.mask, timeline.rewards
        group_ids = timeline.gather(episodes.group_ids)[mask]
        valid = episodes.reward_parts.get("valid", torch.ones(len(episodes))).nan_to_num(1.0)
        # After the discounting, so that a penalty never reaches earlier turns.
        penalties = self.invalid_penalty * (1 - timeline.gather(valid)[mask])
        returns = discounted_sums(rewards.double(), self.gamma)[mask] - penalties
        scores = timeline.gather(episodes.returns)[mask] - penalties
        anchor_ids = anchor_groups(anchors_of(timeline, task), group_ids.tolist(), self.similarity)
        counted = (mask.nonzero()[:, 1] == 0) | (self.baseline == "turns")
        return Levels(
            returns,
            anchor_ids,
            episode_advantages(scores, group_ids, counted, self.mode),
            step_advantages(returns, anchor_ids, self.mode),
        )

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        timeline = Timeline(as_turns(episodes))
        levels = self.levels(timeline, context.task)
        total = self.episode_weight * levels.episode + self.omega * levels.step
        return timeline.spread(
            torch.zeros(timeline.mask.shape).masked_scatter(timeline.mask, total)
        )


def anchors_of(timeline: Timeline, task: Task) -> list[Hashable]:
    """What each turn began by seeing, without history or the number of the turn."""
    episodes = timeline.episodes
    if episodes.states is not None:
        return timeline.gather(episodes.states[:, : timeline.mask.shape[1]])[timeline.mask].tolist()
    assert isinstance(task, TextTask) and episodes.observations is not None
    rows = timeline.gather(torch.arange(len(episodes)))[timeline.mask].tolist()
    return [task.latest_observation(episodes.observations[row]) for row in rows]
