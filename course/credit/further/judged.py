"""Credit from a verdict on each step: a judge's, or that of a list of phrases."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, Literal

import torch
from jaxtyping import Bool
from pydantic import Field
from torch import Tensor

from course.credit.context import Context, require, require_text
from course.credit.episode_level.grpo import GRPO, DrGRPO
from course.credit.further.redistribution import Rewarded
from course.credit.method import Method
from course.credit.timeline import PerEpisodeStep, StepMask, Timeline, over_steps, steps_of
from course.episodes import Episodes, PerEpisode, PerToken, TokenMask
from course.errors import CourseError
from course.functional.gae import returns_to_go, whiten
from course.functional.groups import centred
from course.functional.grpo import grpo_advantages
from course.functional.rloo import rloo_advantages
from course.losses import LossSettings
from course.plumbing.options import NonNegative, Phrases, Positive, Repeats, Steps
from course.policies import LanguagePolicy
from course.rewards.judges import Judge, make_judge
from course.tasks import Reasoning, SingleTurnTask


class Judged(Method):
    """A method that asks a judge about every step."""

    needs = "a judge"
    only_reports = True

    judge: str | Judge = Field(
        "simulated",
        description='"simulated", "verifier", a chat model\'s name or folder, or a `Judge`',
    )
    judge_error: float = Field(0.1, description="how often the simulated judge is wrong")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._judge = make_judge(self.judge, self.judge_error)
        self.unreadable = 0

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self._judge.require_fit(context.task, context.policy)

    @torch.no_grad()
    def chances(self, steps: Timeline, context: Context) -> PerEpisodeStep:
        """The judge's chance that each step is fine."""
        verdicts = context.verdicts(self._judge, steps.episodes)
        self.unreadable += verdicts.unreadable
        return steps.gather(verdicts.chances)

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        count, self.unreadable = self.unreadable, 0
        return super().update(episodes, context) | {"unreadable_verdicts": count}


# PURE (2025, arXiv 2504.15275), as the verl branch of its code has it.


def min_form(scores: PerEpisodeStep, mask: StepMask, temperature: float) -> PerEpisodeStep:
    """Rewards whose sum is close to the worst step's score."""
    return scores * (-scores / temperature).masked_fill(~mask, -torch.inf).softmax(dim=1)


class PURE(Judged):
    """Add to the outcome the judge's score for the worst step, and not the sum over steps."""

    departs = "The paper has a trained process model with graded scores, where we have a judge."
    loss = LossSettings(average="token")

    combine: Literal["min", "sum"] = Field(
        "min", description='the steps\' scores by their "min" or their "sum"'
    )
    temperature: Positive = Field(0.1, description="of the soft minimum")

    def process_rewards(self, steps: Timeline, context: Context) -> PerEpisodeStep:
        scores = (2 * self.chances(steps, context) - 1) * steps.mask
        return min_form(scores, steps.mask, self.temperature) if self.combine == "min" else scores

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        returns = returns_to_go(self.process_rewards(steps, context) + steps.rewards)
        # The baseline is the others' mean return at a token, with padding counted as zero.
        means = (returns * steps.lengths).sum(dim=1) / steps.lengths.sum(dim=1).max()
        baseline = means - rloo_advantages(means, steps.group_ids)
        return whiten(steps.spread(returns - baseline[:, None]), episodes.mask)


# FinePO, from SketchVL (2026, arXiv 2601.05688). It never changes an advantage's sign.


def reshared(
    advantages: PerEpisode, grades: PerEpisodeStep, lengths: PerEpisodeStep, alpha: float
) -> PerEpisodeStep:
    """FinePO: move credit towards the better-graded steps, keeping each between 0 and 2A."""
    whole = advantages[:, None]
    gaps = (grades - (grades * lengths).sum(1, True) / lengths.sum(1, True)) * (lengths > 0)
    moved = whole + alpha * whole.abs() * gaps / (gaps.amax(1, True).clamp(min=0) + 1e-6)
    return moved.clamp((2 * whole).clamp(max=0), (2 * whole).clamp(min=0))


class FinePO(Judged):
    """Share the episode's advantage among its steps by a judge's grades."""

    departs = (
        "The paper is about drawing on charts, with a trained process model. We drop its "
        "correction for kinds of action, and the default weight is our choice."
    )

    alpha: NonNegative = Field(
        0.2, description="how far the best-graded step moves, as a share of the advantage"
    )

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        grades = (1 + 3 * self.chances(steps, context)).round()
        advantages = centred(steps.returns, steps.group_ids).float()
        return steps.spread(reshared(advantages, grades, steps.lengths, self.alpha))


# CAPO (2025, arXiv 2508.02298), from its figure and summaries.


def voted_rewards(
    rewards: PerEpisode, flags: Bool[Tensor, "votes episodes steps"]
) -> PerEpisodeStep:
    """Twice the outcome, minus 1 for a step that more than half of the critiques flag."""
    return 2 * rewards[:, None] - (flags.float().mean(dim=0) > 0.5).float()


class CAPO(Judged):
    """Lower the reward of the steps that a vote of critiques finds wrong."""

    departs = "We found no normalisation, so standardising over a group's tokens is our choice."

    votes: Repeats = Field(4, description="critiques of each episode")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        flags = torch.stack([self.chances(steps, context) < 0.5 for _ in range(self.votes)])
        rewards = steps.spread(voted_rewards(steps.returns, flags))
        return over_steps(grpo_advantages, rewards, episodes.mask, episodes.group_ids)


# InT (2026, arXiv 2601.14209), from its README and summaries.
#
# In the paper the model writes the replacement, with a reference solution in view, and it is kept
# only if a rollout from it succeeds. Ours is the reference's own line.


class InT(Judged, GRPO):
    """Imitate failed completions with their first mistake repaired, and then go on by GRPO."""

    departs = (
        "In the paper the model writes the repair. Ours copies it from the reference solution."
    )
    needs = "a judge, and reference solutions"

    repair_steps: Steps = Field(20, description="batches of imitation before GRPO begins")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._repaired = torch.zeros(0)
        self._last_tokens = torch.zeros(0, dtype=torch.long)

    def prepare(self, context: Context) -> None:
        is_met = isinstance(context.task, SingleTurnTask)
        require(self, is_met, "a reference solution in text", "Use a task such as arithmetic")
        # A leap or a check would put the reference's line in the wrong place.
        is_in_step = not isinstance(context.task, Reasoning)
        require(self, is_in_step, "one line for each of the reference's", "Use arithmetic")
        super().prepare(context)

    def collect(self, context: Context) -> Episodes:
        episodes = context.sample()
        return self.repair(episodes, context) if context.step < self.repair_steps else episodes

    def repair(self, episodes: Episodes, context: Context) -> Episodes:
        """Cut each failed completion at its first flagged line, and end it with the reference's."""
        task, policy, steps = context.task, context.policy, Timeline(episodes)
        assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy)
        flagged = steps.scatter(self.chances(steps, context) < 0.5) & ~episodes.success[:, None]
        completions, self._repaired = [], torch.zeros(len(episodes))
        for row, problem in enumerate(episodes.problems or ()):
            kept, mended = episodes.mask[row], []
            first, lines = int(flagged[row].float().argmax()), task.solution(problem).split("\n")
            if flagged[row].any() and first < len(lines) - 1:  # The last would reveal the answer.
                kept = kept & (episodes.step_ids[row] < first)
                mended, self._repaired[row] = policy.encode(lines[first] + "\n"), 1
            completions.append(episodes.tokens[row, kept].tolist() + mended)
        episodes = context.rewritten(episodes, completions)
        self._last_tokens = episodes.tokens
        return episodes

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if context.step >= self.repair_steps:
            return super().credit(episodes, context)
        if not torch.equal(episodes.tokens, self._last_tokens):
            raise CourseError(
                "While it repairs, InT credits only the last batch from its `collect`."
            )
        # With a credit of 1 on every token, the policy gradient is that of fine-tuning.
        return episodes.broadcast(self._repaired)


# TARL (2025, arXiv 2509.14480), from summaries: the form that marks each turn.
#
# The authors prefer to merge the marks into one score for the episode. We found no weights for
# that.


def marks(is_fine: StepMask, mask: StepMask) -> PerEpisodeStep:
    """1 for a good turn, -1 for the first bad one, and 0 for later bad ones."""
    bad = mask & ~is_fine
    return torch.where(bad, -1.0 * (bad.cumsum(dim=1) == 1), 1.0) * mask


class TARL(Judged, Rewarded):
    """PPO on the outcome plus a judge's mark for each turn."""

    departs = (
        "The authors found marks for each turn unstable, and merged them into one score. We have "
        "the form for each turn, since we found no weights for the merge, and our judges in place "
        "of a large model. Where an agent chooses how long to play, as in the text world, it "
        "learns to collect marks and never finish."
    )
    only_reports = False

    def token_rewards(self, episodes: Episodes, context: Context) -> PerToken:
        turns = steps_of(episodes, context.task)
        marked = marks(self.chances(turns, context) >= 0.5, turns.mask)
        return episodes.rewards_by_token + turns.on_last_tokens(marked)


# HICRA (2025, arXiv 2509.03646), from summaries. It never changes an advantage's sign.


PLANNING = ("wait", "let me", "let's", "alternatively", "hmm", "check", "first")


def amplified(advantages: PerToken, is_planning: TokenMask, alpha: float) -> PerToken:
    """HICRA: planning tokens gain more and lose less."""
    return advantages + alpha * advantages.abs() * is_planning


def phrase_mask(pieces: Sequence[str], phrases: Sequence[str]) -> list[bool]:
    """Which tokens overlap one of the phrases, in the text that they spell out."""
    text = "".join(pieces).lower()
    pattern = "|".join(rf"\b{re.escape(phrase.lower())}\b" for phrase in phrases)
    spans = [found.span() for found in re.finditer(pattern, text)]
    edges = itertools.pairwise(itertools.accumulate((len(p.lower()) for p in pieces), initial=0))
    return [any(start < b and a < end for start, end in spans) for a, b in edges]


class HICRA(DrGRPO):
    """Favour the tokens of planning phrases."""

    departs = "The list of phrases is ours."
    needs = "text"

    alpha: NonNegative = Field(
        0.2, description="what such a token gains, as a share of its advantage's size"
    )
    phrases: Phrases = Field(PLANNING, min_length=1, description="those that count as planning")

    def prepare(self, context: Context) -> None:
        require_text(self, context, "words in which to find planning phrases")

    def planning(self, episodes: Episodes, context: Context) -> Tensor:
        policy: Any = context.policy
        gap = "" if policy.reads_english else " "  # The tiny models' tokens carry no spaces.
        rows = policy.token_texts(context.task, episodes)
        found = [hit for row in rows for hit in phrase_mask([gap + t for t in row], self.phrases)]
        return episodes.mask.masked_scatter(episodes.mask, torch.tensor(found))

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        advantages = super().credit(episodes, context)
        return amplified(advantages, self.planning(episodes, context), self.alpha)
