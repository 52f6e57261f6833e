"""AgentPRM (Xi et al., 2025, arXiv 2511.08325): a scorer of steps, used as the reward for RL.

No code was released, so this is a reconstruction.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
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
from course.episodes import Episodes, PerToken
from course.errors import CourseError, one_of, require_flag, require_number, require_whole
from course.losses import LossSettings
from course.plumbing.limits import MOST_EPISODES, MOST_UPDATES
from course.plumbing.optimizers import make_adam
from course.plumbing.processes import agree_on_gradients
from course.policies.scorers import Scorer, make_scorer

EPISODES_FOR_EACH_PROBLEM = 16  # As in the paper. Each update of the scorer reads one such group.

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


def sample_batches(context: Context, problems: int) -> list[Timeline]:
    """One batch of whole episodes for each problem, charged to `context`."""
    own = replace(context, group_size=EPISODES_FOR_EACH_PROBLEM, sampled=[])
    pool = own.sample(problems)
    groups = (pool.select(pool.group_ids == group) for group in pool.group_ids.unique())
    return [steps_of(group, context.task) for group in groups]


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
    """

    default_task = "text_world"
    loss = LossSettings(average="token")
    pretrained_options = {"problems": 32, "updates": 128}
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
        self.is_fitted, self._metrics = False, dict[str, float]()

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
        batches = sample_batches(own, self.problems)
        with torch.enable_grad():
            list(fit_scorer(self.scorer, batches, self.scorer_loss, self.updates, own))
        self.is_fitted = True

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        if not self.is_fitted:
            self.fit(context)
        timeline = steps_of(episodes, context.task)
        with torch.no_grad():
            scores = timeline.gather(context.step_scores(self.scorer, timeline.episodes))
        rewards = last_steps(scores, timeline.mask)
        group_ids = episodes.per_episode(episodes.group_ids)
        wins = beats(timeline.returns, group_ids)
        self._metrics = {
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


def step_progress(scores: Along, mask: StepMask, group_ids: Tensor) -> Along:
    """M_t - M_(t-1). A first step has no predecessor, and is compared with its group's others."""
    progress = scores - previous(scores)
    progress[:, 0] = centred(scores[:, 0], group_ids)
    return progress * mask
