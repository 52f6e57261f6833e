"""Recorded fits of scorers to the tiny agent: AgentPRM's labels against three others."""

import random
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course.chapters.agentprm.scorer_grades import ScorerTest, score_turns
from course.credit import AgentPRM, Context
from course.credit.timeline import Along, Timeline, last_steps, steps_of
from course.credit.turn_level.agentprm import ScorerLoss, fit_scorer, sample_batches
from course.credit.turn_level.promise import promise_loss
from course.experiments.curves import FRESH_SEEDS
from course.experiments.recorded import FIRST_STEPS, RecordedRun
from course.policies import Prefixes, load_language_policy
from course.policies.scorers import Scorer, make_scorer
from course.tasks import TextWorld

PROBLEMS, UPDATES = 32, 128
ROLLOUTS = 16  # After each step, for a Monte Carlo label.
LABELLED_IN_A_BATCH = 4  # About as many distinct turns as in 16 episodes on one problem.


def outcome_loss(scores: Along, batch: Timeline) -> Tensor:
    """An outcome model learns from last steps alone."""
    return (last_steps(scores, batch.mask) - batch.rewards.sum(dim=1)).square().mean() / 2


class OutcomeReward(AgentPRM):
    """The same RL on the same network, fitted as an outcome model."""

    def scorer_loss(self, scores: Along, batch: Timeline) -> Tensor:
        return outcome_loss(scores, batch)


def monte_carlo_labels(batch: Timeline, context: Context) -> Along:
    """Roll out from after each turn, which is from before the next. The last has its outcome."""
    episodes = batch.episodes
    later = episodes.turns > 0
    rewards = context.rollouts(episodes, Prefixes.before_steps(episodes, later[:, None]), ROLLOUTS)
    labels = rewards.amax(dim=1)  # As in the paper's baseline: 1 if any rollout succeeds.
    before = batch.gather(torch.zeros(len(episodes)).masked_scatter(later, labels))
    return F.pad(before[:, 1:], (0, 1)) + batch.rewards


@dataclass(frozen=True)
class ScorerFit:
    """`labels` is "agentprm", "outcome" or "rollouts"."""

    label: str
    labels: str = "agentprm"
    problems: int = PROBLEMS
    options: dict[str, Any] = field(default_factory=dict)  # For `AgentPRM`.
    seeds = FRESH_SEEDS

    def config(self, seed: int) -> dict[str, Any]:
        return asdict(self) | {"settings": {"seed": seed, "learning_rate": None}}

    def start(self, seed: int) -> tuple[Scorer, Context, Iterator[float]]:
        policy = load_language_policy("tiny-agent", seed=seed)
        scorer = make_scorer(policy, seed)
        context = Context(TextWorld(), policy, rng=random.Random(seed))
        return scorer, context, fit_scorer(scorer, *self._data(context), UPDATES, context)

    def _data(self, context: Context) -> tuple[list[Timeline], ScorerLoss]:
        if self.labels == "outcome":
            return sample_batches(context, self.problems), outcome_loss
        if self.labels == "agentprm":
            return sample_batches(context, self.problems), AgentPRM(**self.options).scorer_loss
        alone, count = replace(context, group_size=1), self.problems // LABELLED_IN_A_BATCH
        batches = [steps_of(alone.sample(LABELLED_IN_A_BATCH), context.task) for _ in range(count)]
        labels = {b: monte_carlo_labels(b, context) for b in batches}
        return batches, lambda scores, batch: promise_loss(scores, labels[batch], batch.mask)

    def record(self, seed: int) -> RecordedRun:
        """The finished scorer's grades and cost."""
        scorer, context, updates = self.start(seed)
        first_steps = [{"value_loss": loss} for loss in updates][:FIRST_STEPS]
        test, score = standard_test(), score_turns(scorer)
        grades = test.grade(score) | test.search(score, seed)
        grades["generated_tokens"] = context.cost.generated_tokens
        curve = {name: [round(grade, 5)] for name, grade in grades.items()}
        return RecordedRun(self.label, "reported", self.config(seed), curve, first_steps)


@cache
def standard_test() -> ScorerTest:
    return ScorerTest(TextWorld(), load_language_policy("tiny-agent"), problems=48)
