"""Grade a scorer of the tiny agent's turns: against exact Q, and by what search gains from it."""

import random
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from course.credit.timeline import as_turns
from course.episodes import Episodes, PerRow
from course.policies import LanguagePolicy
from course.policies.scorers import Scorer
from course.policies.search import ScoreTurns, beam_search, best_of_n
from course.tasks import Layout, TextWorld
from course.truth import agent_truth

SIBLINGS = 4
TOLERANCE = 0.02  # True values this close count as equally good.
BEST_OF = (1, 2, 4, 8, 16)
BEAMS = ((1, 2), (2, 2), (4, 4))  # Paths kept, and samples for each.


def score_turns(scorer: Scorer) -> ScoreTurns:
    return torch.no_grad()(lambda episodes: scorer(as_turns(episodes))[:, 0])


def exact_promise(task: TextWorld, policy: LanguagePolicy, episodes: Episodes) -> PerRow:
    """Q of each turn."""
    truth = agent_truth(task, policy, episodes)
    return truth.values[:, 0] + truth.advantages.sum(dim=1)


@dataclass(frozen=True, eq=False)
class ScorerTest:
    """Held-out layouts, on which every scorer meets the same episodes."""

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
        """Fresh replies by `player` in every visited state, and their exact Q under `policy`."""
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
