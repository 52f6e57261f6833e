"""12 · AgentPRM: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course.arena import Entry
from course.arena.comparison.studies import FULL_BUDGET, ComparisonStudy
from course.credit import Context
from course.credit.agentprm import AgentPRM, fit_prm, sample_batches
from course.credit.timeline import PerEpisodeStep, Timeline, as_turns, steps_of
from course.episodes import Episodes, PerRow
from course.experiments.runs import watched_run
from course.experiments.studies import FRESH_SEEDS, Arm, Study
from course.functional.agentprm import last_scores, promise_loss
from course.policies import LanguagePolicy, Prefixes, load_language_policy
from course.policies.reward_models import PRM, make_prm
from course.policies.search import ScoreTurns, beam_search, best_of_n
from course.tasks import Layout, TextWorld
from course.truth import agent_truth

SIBLINGS = 4
TOLERANCE = 0.02  # True values this close count as equally good.
BEST_OF = (1, 2, 4, 8, 16)
BEAMS = ((1, 2), (2, 2), (4, 4))  # Paths kept, and samples for each.


def score_turns(prm: PRM) -> ScoreTurns:
    return torch.no_grad()(lambda episodes: prm(as_turns(episodes))[:, 0])


def exact_promise(task: TextWorld, policy: LanguagePolicy, episodes: Episodes) -> PerRow:
    """Q of each turn."""
    truth = agent_truth(task, policy, episodes)
    return truth.values[:, 0] + truth.advantages.sum(dim=1)


@dataclass(frozen=True, eq=False)
class ScorerTest:
    """Held-out layouts, on which every PRM meets the same episodes."""

    task: TextWorld
    policy: LanguagePolicy
    problems: int = 64

    @cached_property
    def layouts(self) -> list[Layout]:
        return self.task.problems(self.problems, 0, "held_out")

    @cached_property
    def visited(self) -> Episodes:
        return self.policy.play(self.task, self.layouts, 1, seed=0)

    def choices(self, player: LanguagePolicy, each: int = SIBLINGS) -> tuple[Episodes, Tensor]:
        """Fresh completions by `player` in every state, and their exact Q under `policy`."""
        task, rng = self.task, random.Random(0)
        at = self.visited.select(torch.arange(len(self.visited)).repeat_interleave(each))
        assert at.problems and at.snapshots and at.observations
        copies = [task.resume(p, s, rng) for p, s in zip(at.problems, at.snapshots, strict=True)]
        rows, _ = player.take_turn(task, at.problems, copies, at.observations, at.max_tokens, 1)
        rows = replace(rows, turns=at.turns)
        return rows, exact_promise(task, self.policy, rows)

    @cached_property
    def siblings(self) -> tuple[Episodes, Tensor]:
        return self.choices(self.policy)

    @cached_property
    def pool(self) -> Episodes:
        return self.policy.play(self.task, self.layouts, max(BEST_OF), seed=2)

    def grade(self, score: ScoreTurns) -> dict[str, float]:
        """The root-mean-square error, and the share of unequal siblings put in the right order."""
        rows, true = self.siblings
        scores = score(rows)
        gaps, true_gaps = (
            x.view(-1, SIBLINGS, 1) - x.view(-1, 1, SIBLINGS) for x in (scores, true)
        )
        return {
            "error": float((scores - true).square().mean().sqrt()),
            "ranking": float((1 + gaps[true_gaps > TOLERANCE].sign().mean()) / 2),
        }

    def best_of(self, score: ScoreTurns, count: int) -> float:
        first_few = self.pool.select(self.pool.episode_ids % max(BEST_OF) < count)
        return float(best_of_n(first_few, score).success.float().mean())

    def beam(self, score: ScoreTurns, width: int, samples: int, seed: int = 0) -> float:
        *_, last = beam_search(self.task, self.policy, self.layouts, score, width, samples, seed)
        return sum(paths[0].success for paths in last.candidates) / self.problems

    def search(self, score: ScoreTurns, seed: int = 0) -> dict[str, float]:
        found = {f"best of {count}": self.best_of(score, count) for count in BEST_OF}
        return found | {f"beam {n}x{m}": self.beam(score, n, m, seed) for n, m in BEAMS}


PROBLEMS, UPDATES = 32, 128
ROLLOUTS = 16  # After each step, for a Monte Carlo label.
LABELLED_IN_A_BATCH = 4  # About as many distinct turns as in 16 episodes on one problem.


def outcome_loss(scores: PerEpisodeStep, batch: Timeline) -> Tensor:
    """An outcome model learns from last steps alone."""
    return (last_scores(scores, batch.mask) - batch.rewards.sum(dim=1)).square().mean() / 2


class OutcomeReward(AgentPRM):
    """The same RL on the same network, fitted as an outcome model."""

    def prm_loss(self, scores: PerEpisodeStep, batch: Timeline) -> Tensor:
        return outcome_loss(scores, batch)


def monte_carlo_labels(batch: Timeline, context: Context) -> PerEpisodeStep:
    """Roll out from after each turn, which is from before the next. The last has its outcome."""
    episodes = batch.episodes
    later = episodes.turns > 0
    rewards = context.rollouts(episodes, Prefixes.before_steps(episodes, later[:, None]), ROLLOUTS)
    labels = rewards.amax(dim=1)  # As in the paper's baseline: 1 if any rollout succeeds.
    before = batch.gather(torch.zeros(len(episodes)).masked_scatter(later, labels))
    return F.pad(before[:, 1:], (0, 1)) + batch.rewards


@cache
def standard_test() -> ScorerTest:
    return ScorerTest(TextWorld(), load_language_policy("tiny-agent"), problems=48)


def start_prm_fit(
    seed: int, labels: str = "agentprm", problems: int = PROBLEMS, **options: Any
) -> tuple[PRM, Context, Iterator[float]]:
    """`labels` is "agentprm", "outcome" or "rollouts". `options` are those of `AgentPRM`."""
    policy = load_language_policy("tiny-agent", seed=seed)
    prm = make_prm(policy, seed)
    context = Context(TextWorld(), policy, rng=random.Random(seed))
    if labels != "rollouts":
        loss = outcome_loss if labels == "outcome" else AgentPRM(**options).prm_loss
        return prm, context, fit_prm(prm, sample_batches(context, problems), loss, UPDATES, context)
    alone = replace(context, group_size=1)
    count = problems // LABELLED_IN_A_BATCH
    batches = [steps_of(alone.sample(LABELLED_IN_A_BATCH), context.task) for _ in range(count)]
    targets = {batch: monte_carlo_labels(batch, context) for batch in batches}

    def on_labels(scores: PerEpisodeStep, batch: Timeline) -> Tensor:
        return promise_loss(scores, targets[batch], batch.mask)

    return prm, context, fit_prm(prm, batches, on_labels, UPDATES, context)


def fit_in_the_text_world(loss: Callable[..., Tensor], updates: int) -> ScoreTurns:
    """`loss` takes scores, rewards and a mask."""
    policy = load_language_policy("tiny-agent")
    prm = make_prm(policy)
    context = Context(TextWorld(), policy)
    batches = sample_batches(context, min(PROBLEMS, updates))

    def on_batch(scores: PerEpisodeStep, batch: Timeline) -> Tensor:
        return loss(scores, batch.returns, batch.mask.long())

    list(fit_prm(prm, batches, on_batch, updates, context))
    return score_turns(prm)


def prm_grades(seed: int, **options: Any) -> Iterator[dict[str, float]]:
    """The finished PRM's grades and cost."""
    prm, context, updates = start_prm_fit(seed, **options)
    list(updates)
    test = standard_test()
    score = score_turns(prm)
    yield (
        test.grade(score)
        | test.search(score, seed)
        | {"generated_tokens": context.cost.generated_tokens}
    )


def _stale_scorer() -> list[Arm]:
    """Both uses of AgentPRM's scores, run on after the policy has left the PRM's data behind."""
    run = {"method": "agentprm", "prompts": 1, "steps": 100, "every": 20}
    run["metrics"] = ["mean_score", "repetition"]
    return [
        Arm(label, watched_run, run | {"method_options": options})
        for label, options in (("last score", {}), ("per turn", {"per_turn": True}))
    ]


_PLAIN = {"lam": 1.0, "progress_weight": 0.0}
_SCARCE = {"problems": 16, "updates": 64}

STUDIES = {
    "scorers": Study(
        Arm("AgentPRM", prm_grades, {}, FRESH_SEEDS),
        Arm("plain value model", prm_grades, _PLAIN, FRESH_SEEDS),
        Arm("outcome model", prm_grades, {"labels": "outcome"}, FRESH_SEEDS),
        Arm("Monte Carlo labels", prm_grades, {"labels": "rollouts", "problems": 8}, FRESH_SEEDS),
        Arm("more Monte Carlo labels", prm_grades, {"labels": "rollouts"}, FRESH_SEEDS),
    ),
    # The real reward is asked for only 256 times, and those episodes count towards the budget.
    "learned_rewards": ComparisonStudy(
        "text_world",
        {
            "outcome model": Entry.of(OutcomeReward, **_SCARCE),
            "AgentPRM": Entry.of("agentprm", **_SCARCE),
            "plain value model": Entry.of("agentprm", **_SCARCE, **_PLAIN),
        },
        steps=110,
        prompts=1,
        group_size=8,
        learning_rate=0.01,
        eval_problems=64,
        **FULL_BUDGET,
    ),
    "stale_scorer": Study(*_stale_scorer()),
}
