"""AgentPRM (Xi et al., 2025, arXiv 2511.08325). Its rule is `functional.agentprm`."""

import random
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from course.credit.context import Context
from course.credit.method import Method
from course.credit.timeline import PerEpisodeStep, Timeline, steps_of
from course.credit.traits import PASSES_WITH_A_GRADIENT, ExtraWork, RunSize
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.functional.agentprm import agentprm_advantages, agentprm_loss, last_scores
from course.functional.groups import beats, group_index
from course.losses import LossSettings
from course.plumbing.limits import MAX_UPDATES
from course.plumbing.optimizers import fit, make_adam
from course.plumbing.options import EpisodeCount, NonNegative, Share
from course.policies.language import LanguagePolicy
from course.policies.reward_models import PRM, make_prm

EPISODES_FOR_EACH_PROBLEM = 16  # As in the paper. Each update of the PRM reads as many.
MIN_ACCURACY = 0.8  # At 0.7, a pretrained policy found its PRM's mistakes within a few steps.
HELD_OUT_GROUP = 8
RECENT_PAIRS = 64


class AgentPRM(Method):
    """Fit a process reward model (PRM) to the starting policy, and train on its scores."""

    default_task = "text_world"
    loss = LossSettings(average="token")
    prm: PRM

    problems: EpisodeCount = Field(64, description="the PRM sees 16 episodes on each of this many")
    updates: int = Field(256, ge=1, le=MAX_UPDATES, description="that the PRM takes")
    lam: Share = Field(0.95, description="GAE's λ in the PRM's targets")
    gamma: Share = Field(1.0, description="the discount in those targets")
    progress_weight: NonNegative = Field(
        1.0, description="the paper's β: the weight of the loss on progress"
    )
    progress_target: Literal["label_difference", "advantage"] = Field(
        "label_difference", description='the paper\'s Eq. 9, or "advantage" for its Eq. 6'
    )
    per_turn: bool = Field(
        False,
        description="our extension: credit each step with its progress, and not with the last "
        "score",
    )
    mix_problems: bool | None = Field(
        None,
        description="each update of the PRM reads episodes of many problems; by default, only if "
        "the model is pretrained",
    )
    min_accuracy: Share | None = Field(
        None,
        description="stop unless the PRM orders this share of fresh pairs of a better and a worse "
        "episode, or if it later falls to chance; by default 0.8 if the model is pretrained",
    )

    def __post_init__(self) -> None:
        self.is_fitted = False
        self._metrics: dict[str, float] = {}
        self._recent_pairs = deque[float](maxlen=RECENT_PAIRS)

    def extra_work(self, size: RunSize) -> ExtraWork:
        rows = EPISODES_FOR_EACH_PROBLEM * size.turns
        return ExtraWork(
            adapters=1,
            critic_rows=rows,
            passes=1,
            sampling=((self.problems * EPISODES_FOR_EACH_PROBLEM, 1),),
            # To save memory, the PRM goes forward twice.
            rows_read_once=self.updates * rows * (1 + PASSES_WITH_A_GRADIENT),
        )

    def prepare(self, context: Context) -> None:
        # Fitting waits for the first step, since a resumed run loads its PRM instead.
        self.prm = make_prm(context.policy, context.rng.getrandbits(31))
        self.is_fitted = False

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if not self.is_fitted:
            self.fit(context)
        steps = steps_of(episodes, context.task)
        scores = self.scores(steps, context)
        self._monitor(scores, steps, context)
        return steps.spread(agentprm_advantages(scores, steps.group_ids, steps.mask, self.per_turn))

    @torch.no_grad()
    def scores(self, steps: Timeline, context: Context) -> PerEpisodeStep:
        return steps.gather(context.step_scores(self.prm, steps.episodes))

    def prm_loss(self, scores: PerEpisodeStep, steps: Timeline) -> Tensor:
        return agentprm_loss(
            scores,
            steps.rewards.sum(dim=1),
            steps.mask,
            lam=self.lam,
            gamma=self.gamma,
            beta=self.progress_weight,
            progress_target=self.progress_target,
        )

    def fit(self, context: Context) -> None:
        if not hasattr(self, "prm"):
            self.prepare(context)
        own = replace(context, rng=random.Random(context.rng.getrandbits(63)))
        mixed = _is_pretrained(context) if self.mix_problems is None else self.mix_problems
        batches = sample_batches(own, self.problems, mixed)
        with torch.enable_grad():
            list(fit_prm(self.prm, batches, self.prm_loss, self.updates, own))
        if _is_pretrained(context) or self.min_accuracy:
            self._require_accurate(own)
        self.is_fitted = True

    def _least_accuracy(self, context: Context) -> float:
        usual = MIN_ACCURACY if _is_pretrained(context) else 0.0
        return usual if self.min_accuracy is None else self.min_accuracy

    def _require_accurate(self, context: Context) -> None:
        """Grade the PRM on episodes that it has not seen, before the policy learns from it."""
        if not (problems := self.problems // 3):
            return
        fresh = replace(context, group_size=HELD_OUT_GROUP, sampled=[]).sample(problems)
        steps = steps_of(fresh, context.task)
        pairs = pairs_in_order(self.scores(steps, context), steps)
        least = self._least_accuracy(context)
        if least and not len(pairs):
            raise CourseError(
                f"AgentPRM's PRM cannot be graded: on each of {problems} problems, all the "
                "episodes earned the same. Use problems that the model solves some of the time."
            )
        accuracy = float(pairs.mean()) if len(pairs) else 0.5
        self._metrics["held_out_accuracy"] = accuracy
        if accuracy < least:
            raise CourseError(
                f"AgentPRM's PRM orders {accuracy:.0%} of {len(pairs)} held-out pairs of a "
                f"better and a worse episode, where chance is 50% and min_accuracy is {least:.0%}. "
                "The policy would learn its mistakes, so nothing was trained. Raise the options "
                "problems and updates, or use a method that trains on the real reward."
            )

    def _monitor(self, scores: PerEpisodeStep, steps: Timeline, context: Context) -> None:
        """Log how the PRM agrees with the real rewards, and stop if the policy has hacked it."""
        pairs = pairs_in_order(scores, steps)
        self._metrics = self._metrics | {
            "pairs": len(pairs),
            "pairs_in_order": int((pairs == 1).sum()),
            "last_score": float(last_scores(scores, steps.mask).mean()),
            "mean_score": float(scores[steps.mask].mean()),
        }
        recent = self._recent_pairs
        recent.extend(pairs.tolist())
        if self._least_accuracy(context) and len(recent) == RECENT_PAIRS and fmean(recent) <= 0.5:
            raise CourseError(
                f"AgentPRM's PRM ordered only {fmean(recent):.0%} of the latest {RECENT_PAIRS} "
                "pairs of a better and a worse episode. The policy has found its mistakes, so "
                "training has stopped."
            )

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return self._metrics

    def state_dict(self) -> dict[str, Tensor]:
        named = self.prm.named_parameters() if self.is_fitted else ()
        return {name: value.detach() for name, value in named if value.requires_grad}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.prm.load_state_dict(state, strict=False)
        self.is_fitted = bool(state)


def sample_batches(context: Context, problems: int, mixed: bool = False) -> list[Timeline]:
    """As many batches of whole episodes as problems, charged to `context`."""
    pool = replace(context, group_size=EPISODES_FOR_EACH_PROBLEM, sampled=[]).sample(problems)
    batch_ids = pool.group_ids
    if mixed:
        lots = torch.tensor(context.rng.sample(range(pool.count), pool.count))
        batch_ids = lots[group_index(pool.episode_ids)] // EPISODES_FOR_EACH_PROBLEM
    return [steps_of(pool.select(batch_ids == i), context.task) for i in batch_ids.unique()]


def fit_prm(
    prm: PRM,
    batches: list[Timeline],
    loss: Callable[[PerEpisodeStep, Timeline], Tensor],
    updates: int,
    context: Context,
) -> Iterator[float]:
    """Go round the batches in a fresh order each time, and yield each update's loss."""
    waiting: list[Timeline] = []

    def losses_at(step: int) -> list[Tensor]:
        if not waiting:
            waiting.extend(context.rng.sample(batches, len(batches)))
        batch = waiting.pop()
        return [loss(batch.gather(context.step_scores(prm, batch.episodes)), batch)]

    optimizer = make_adam([p for p in prm.parameters() if p.requires_grad], prm.learning_rate)
    # It falls to zero, or the PRM would end up leaning towards its last batches.
    schedule = (prm.learning_rate * min(1, 2 * (1 - step / updates)) for step in range(updates))
    return fit(optimizer, losses_at, schedule)


def pairs_in_order(scores: PerEpisodeStep, steps: Timeline) -> Tensor:
    """For each pair of a group whose rewards differ: 1 if the last scores agree, ½ for a tie."""
    last = last_scores(scores, steps.mask)
    wins = beats(steps.returns, steps.group_ids)
    return ((last[:, None] - last).sign()[wins] + 1) / 2


def _is_pretrained(context: Context) -> bool:
    return isinstance(context.policy, LanguagePolicy) and context.policy.reads_english
