"""AgentPRM (Xi et al., 2025, arXiv 2511.08325): a scorer of steps, used as the reward for RL.

No code was released, so this follows the paper's equations.
"""

import random
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.extra_work import PASSES_WITH_A_GRADIENT, ExtraWork, RunSize
from course.credit.groups import beats, centred
from course.credit.method import Method
from course.credit.timeline import Along, StepMask, Timeline, last_steps, steps_of
from course.credit.turn_level.promise import (
    PROGRESS_TARGETS,
    Outcomes,
    previous,
    progress_loss,
    promise_loss,
    promise_targets,
)
from course.episodes import Episodes, PerToken, renumber
from course.errors import CourseError, one_of, require_flag, require_number, require_whole
from course.losses import LossSettings
from course.plumbing.limits import MOST_EPISODES, MOST_UPDATES
from course.plumbing.optimizers import make_adam
from course.plumbing.processes import agree_on_gradients
from course.policies import LanguagePolicy
from course.policies.scorers import Scorer, make_scorer

EPISODES_FOR_EACH_PROBLEM = 16  # As in the paper. Each update of the scorer reads as many.
MIN_ACCURACY = 0.8  # At 0.7, a pretrained policy found its scorer's mistakes within a few steps.
HELD_OUT_GROUP = 8
RECENT_PAIRS = 64

# From the scores and the timeline of a batch to its loss.
ScorerLoss = Callable[[Along, Timeline], Tensor]


def fit_scorer(
    scorer: Scorer, batches: list[Timeline], loss: ScorerLoss, updates: int, context: Context
) -> Iterator[float]:
    """Go round the batches in a fresh order each time, and yield each update's loss."""
    parameters = [p for p in scorer.parameters() if p.requires_grad]
    optimizer, waiting = make_adam(parameters, scorer.learning_rate), list[Timeline]()
    for done in range(updates):
        waiting = waiting or context.rng.sample(batches, len(batches))
        batch = waiting.pop()
        # The rate falls to zero, or the scorer would end up leaning towards its last batches.
        optimizer.param_groups[0]["lr"] = scorer.learning_rate * min(1, 2 * (1 - done / updates))
        optimizer.zero_grad()
        value = loss(batch.gather(context.step_scores(scorer, batch.episodes)), batch)
        value.backward()
        agree_on_gradients(parameters)
        if not torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            raise CourseError("The scorer's gradient is not finite. Look at its loss.")
        optimizer.step()
        yield value.item()


def sample_batches(context: Context, problems: int, mixed: bool = False) -> list[Timeline]:
    """As many batches of whole episodes as problems, charged to `context`."""
    own = replace(context, group_size=EPISODES_FOR_EACH_PROBLEM, sampled=[])
    pool = own.sample(problems)
    batch_ids = pool.group_ids
    if mixed:
        lots = torch.tensor(context.rng.sample(range(pool.count), pool.count))
        batch_ids = lots[renumber(pool.episode_ids)] // EPISODES_FOR_EACH_PROBLEM
    batches = (pool.select(batch_ids == batch) for batch in batch_ids.unique())
    return [steps_of(batch, context.task) for batch in batches]


def pairs_in_order(scores: Tensor, timeline: Timeline) -> Tensor:
    """For each pair of a group whose rewards differ: 1 if the scores agree, and ½ for a tie."""
    wins = beats(timeline.returns, timeline.group_ids)
    return ((scores[:, None] - scores).sign()[wins] + 1) / 2


class AgentPRM(Method):
    """Fit a scorer of steps to the starting policy, and train on its scores in place of rewards.

    problems           the scorer sees 16 episodes on each of this many
    updates            that the scorer takes
    lam                GAE's λ in the scorer's targets
    gamma              the discount in those targets
    progress_weight    the paper's beta: the weight of the loss on progress
    progress_target    "label_difference" or "advantage": two readings of that loss
    per_turn           our extension: credit each step with its progress. In the paper the last
                       step's score is the whole episode's reward
    mix_problems       each update of the scorer reads episodes of many problems, and not of one
    min_accuracy       stop unless it orders this share of the pairs of a better and a worse
                       episode, on a third as many fresh problems; and stop if it later falls to
                       chance. By default these two are true and 0.8, but only if the model is
                       pretrained
    """

    default_task = "text_world"
    loss = LossSettings(average="token")
    pretrained_options = {"problems": 96, "updates": 256}
    world_settings = {"steps": 16}
    world_options = {"problems": 4, "updates": 12}
    scorer: Scorer

    def __init__(
        self,
        problems: int = 64,
        updates: int = 256,
        lam: float = 0.95,
        gamma: float = 1.0,
        progress_weight: float = 1.0,
        progress_target: str = "label_difference",
        per_turn: bool = False,
        mix_problems: bool | None = None,
        min_accuracy: float | None = None,
        **loss_options: Any,
    ) -> None:
        super().__init__(**loss_options)
        require_whole("problems", problems, 1, MOST_EPISODES)
        require_whole("updates", updates, 1, MOST_UPDATES)
        require_number("lam", lam, 0, 1)
        require_number("gamma", gamma, 0, 1)
        require_number("progress_weight", progress_weight, 0)
        require_flag("per_turn", per_turn)
        self.problems, self.updates, self.lam, self.gamma = problems, updates, lam, gamma
        self.progress_weight, self.per_turn = progress_weight, per_turn
        self.progress_target = one_of("progress target", progress_target, PROGRESS_TARGETS)
        if mix_problems is not None:
            require_flag("mix_problems", mix_problems)
        if min_accuracy is not None:
            require_number("min_accuracy", min_accuracy, 0, 1)
        self.mix_problems = mix_problems
        self.min_accuracy = min_accuracy
        self.is_fitted, self._metrics = False, dict[str, float]()
        self._recent = deque[float](maxlen=RECENT_PAIRS)

    def extra_work(self, size: RunSize) -> ExtraWork:
        rows = EPISODES_FOR_EACH_PROBLEM * size.turns
        return ExtraWork(
            adapters=1,
            critic_rows=rows,
            passes=1,
            sampling=((self.problems * EPISODES_FOR_EACH_PROBLEM, 1),),
            # To save memory, the scorer goes forward twice.
            rows_read_once=self.updates * rows * (1 + PASSES_WITH_A_GRADIENT),
        )

    def prepare(self, context: Context) -> None:
        # Fitting waits for the first step, since a resumed run loads its scorer instead.
        self.scorer = make_scorer(context.policy, context.rng.getrandbits(31))
        self.is_fitted = False

    def scorer_loss(self, scores: Along, batch: Timeline) -> Tensor:
        outcomes: Outcomes = batch.rewards.sum(dim=1)
        targets = promise_targets(scores, outcomes, batch.mask, self.lam, self.gamma)
        progress = progress_loss(scores, targets, batch.mask, self.progress_target)
        return promise_loss(scores, targets, batch.mask) + self.progress_weight * progress

    def fit(self, context: Context) -> None:
        if not hasattr(self, "scorer"):
            self.prepare(context)
        own = replace(context, rng=random.Random(context.rng.getrandbits(63)))
        mixed = _is_pretrained(context) if self.mix_problems is None else self.mix_problems
        batches = sample_batches(own, self.problems, mixed)
        with torch.enable_grad():
            list(fit_scorer(self.scorer, batches, self.scorer_loss, self.updates, own))
        if _is_pretrained(context) or self.min_accuracy:
            self._require_accurate(own)
        self.is_fitted = True

    def _least_accuracy(self, context: Context) -> float:
        usual = MIN_ACCURACY if _is_pretrained(context) else 0.0
        return usual if self.min_accuracy is None else self.min_accuracy

    @torch.no_grad()
    def _require_accurate(self, context: Context) -> None:
        """Grade the scorer on episodes that it has not seen, before the policy learns from it."""
        if not (problems := self.problems // 3):
            return
        fresh = replace(context, group_size=HELD_OUT_GROUP, sampled=[]).sample(problems)
        timeline = steps_of(fresh, context.task)
        scores = timeline.gather(context.step_scores(self.scorer, timeline.episodes))
        pairs = pairs_in_order(last_steps(scores, timeline.mask), timeline)
        least = self._least_accuracy(context)
        if least and not len(pairs):
            raise CourseError(
                f"AgentPRM's scorer cannot be graded: on each of {problems} problems, all the "
                "episodes earned the same. Use problems that the model solves some of the time."
            )
        accuracy = float(pairs.mean()) if len(pairs) else 0.5
        self._metrics["held_out_accuracy"] = accuracy
        if accuracy < least:
            raise CourseError(
                f"AgentPRM's scorer orders {accuracy:.0%} of {len(pairs)} held-out pairs of a "
                f"better and a worse episode, where chance is 50% and min_accuracy is {least:.0%}. "
                "The policy would learn its mistakes, so nothing was trained. Raise the options "
                "problems and updates, or use a method that trains on the real reward."
            )

    def _require_still_accurate(self, pairs: Tensor) -> None:
        self._recent.extend(pairs.tolist())
        if len(self._recent) == RECENT_PAIRS and fmean(self._recent) <= 0.5:
            raise CourseError(
                f"AgentPRM's scorer ordered only {fmean(self._recent):.0%} of the latest "
                f"{RECENT_PAIRS} pairs of a better and a worse episode. The policy has found its "
                "mistakes, so training has stopped."
            )

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if not self.is_fitted:
            self.fit(context)
        timeline = steps_of(episodes, context.task)
        with torch.no_grad():
            scores = timeline.gather(context.step_scores(self.scorer, timeline.episodes))
        rewards = last_steps(scores, timeline.mask)
        group_ids = episodes.per_episode(episodes.group_ids)
        wins = beats(timeline.returns, group_ids)
        if self._least_accuracy(context):
            self._require_still_accurate(pairs_in_order(rewards, timeline))
        self._metrics = self._metrics | {
            # Pairs in a group whose real rewards differ, and how many the scorer puts in order.
            "pairs": int(wins.sum()),
            "pairs_in_order": int((wins & beats(rewards, group_ids)).sum()),
            "last_score": float(rewards.mean()),
            "mean_score": float(scores[timeline.mask].mean()),
        }
        if self.per_turn:
            return timeline.spread(step_progress(scores, timeline.mask, group_ids))
        # No division by the spread, which in a group of failures is all the scorer's noise.
        return episodes.broadcast(centred(rewards, group_ids).float())

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return self._metrics

    def state_dict(self) -> dict[str, Tensor]:
        named = self.scorer.named_parameters() if self.is_fitted else ()
        return {name: value.detach() for name, value in named if value.requires_grad}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.scorer.load_state_dict(state, strict=False)
        self.is_fitted = bool(state)


def _is_pretrained(context: Context) -> bool:
    return isinstance(context.policy, LanguagePolicy) and context.policy.reads_english


def step_progress(scores: Along, mask: StepMask, group_ids: Tensor) -> Along:
    """M_t - M_(t-1). A first step has no predecessor, and is compared with its group's others."""
    progress = scores - previous(scores)
    progress[:, 0] = centred(scores[:, 0], group_ids)
    return progress * mask
