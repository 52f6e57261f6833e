"""14 · The map and the arena: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from course.arena import Score, load_survey, mean_score, recorded_comparison, written
from course.arena.grading import grade
from course.arena.recordings import SURVEY_COMPARISONS
from course.arena.referee import Refereed
from course.arena.schedule import learn
from course.arena.suite import ALL_BENCHMARKS, BENCHMARKS
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.further.ledger import Ledger
from course.credit.further.stitch import Stitch
from course.credit.method import Method
from course.credit.oracle import Oracle
from course.credit.ppo import PPO
from course.episodes import Episodes, PerToken
from course.experiments import load_recording
from course.experiments.studies import Arm, Study
from course.policies import Prefixes
from course.tasks import fork_chain


def _td_with_feedback(seeds: int) -> Score:
    """No task of the arena pays along the way, so this one is graded here."""
    event = replace(BENCHMARKS["luck"], make=partial(fork_chain, 12, 3, slip=0.2, fork_reward=1.0))
    cosines = [
        [
            grade(Refereed(method), event, seed, "middling", 8)["cosine"]
            for method in (PPO(lam=0), GRPO())
        ]
        for seed in range(seeds)
    ]
    return mean_score(np.subtract(*np.transpose(cosines)))


def tests_of_the_branches(seeds: int = 10) -> list[tuple[str, str, Score]]:
    results = load_survey()

    def cosine_over_grpo(method: str, task: str) -> Score:
        own, grpo = (
            np.mean(
                [
                    grades["cosine"]
                    for grades in results.entries[name]["tasks"][task]["grades"].values()
                ],
                axis=0,
            )
            for name in (method, "grpo")
        )
        return mean_score(own - grpo)

    def room(task: str) -> np.ndarray:
        oracle, grpo = (results.successes(name, task) for name in ("oracle", "grpo"))
        assert oracle is not None and grpo is not None
        return oracle - grpo

    judged = recorded_comparison("learned_rewards")
    return [
        (
            "1. No verifier: get a judge",
            "success gained by training on a learned reward",
            mean_score(np.array([r.success[-1] - r.success[0] for r in judged.runs("AgentPRM")])),
        ),
        (
            "1. Long episodes: go finer",
            "the oracle's lead over GRPO on `long`, less that on `short`",
            mean_score(room("long") - room("short")),
        ),
        (
            "2. A signal for each action: TD",
            "cosine of TD over GRPO's, when each fork gives a reward of its own",
            _td_with_feedback(seeds),
        ),
        (
            "3. Turns: credit turns",
            "cosine of GiGPO over GRPO's, in `world`",
            cosine_over_grpo("gigpo", "world"),
        ),
        (
            "3. No turns: credit segments",
            "VinePPO's lead over GiGPO on `reasoning`",
            results.lead("vineppo", "gigpo", "reasoning"),
        ),
        (
            "4. A budget for rollouts: Monte Carlo",
            "VinePPO's lead over PPO on `reasoning`, for equal episodes",
            results.lead("vineppo", "ppo", "reasoning"),
        ),
        (
            "4. No budget: TD",
            "PPO's lead over VinePPO on `reasoning`, for equal tokens",
            results.lead("ppo", "vineppo", "reasoning", "tokens"),
        ),
        (
            "4. Replay is not deterministic: TD",
            "PPO's lead over VinePPO on `luck`, for equal episodes",
            results.lead("ppo", "vineppo", "luck"),
        ),
        (
            "4. Or hindsight",
            "cosine of HCAPO over GRPO's, in `world`",
            cosine_over_grpo("hcapo", "world"),
        ),
        (
            "5. A team: share the reward",
            "cosine of Shapley credit over GRPO's, on `team`",
            cosine_over_grpo("shapley", "team"),
        ),
    ]


RATES = {"long": (0.5, 2.0), "luck": (0.25, 0.5, 1.0), "chains": (0.01, 0.02)}


class WithRollouts(Ledger):
    """At each row's least likely token, add the value measured by one rollout on either side."""

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        rows = torch.arange(len(episodes))
        inner = torch.arange(episodes.mask.shape[1]) < episodes.lengths[:, None] - 1
        unsure = torch.where(inner, episodes.logprobs, 1).argmin(dim=1)
        before, after = (
            context.rollouts(episodes, Prefixes(rows, unsure + side), 1)[:, 0] for side in (0, 1)
        )
        credit = super().credit(episodes, context)
        measured = (after - before) * credit.abs().max()  # At the size of the other credit.
        return credit.index_put((rows, unsure), measured, accumulate=True)


VARIANTS: dict[str, Callable[[], Method]] = {
    "GRPO": GRPO,
    "Stitch": Stitch,
    "the graph alone": partial(Ledger, memory=0, by_meaning=False),
    "with a memory": partial(Ledger, by_meaning=False),
    "and meaning: Ledger": Ledger,
    "and two rollouts": WithRollouts,
    "oracle": Oracle,
}
WITHOUT_A_GRAPH = ("the graph alone", "with a memory")  # A single completion gives them no credit.


def mean_successes(seed: int, variant: str, task: str) -> Iterator[dict[str, float]]:
    """A point for each learning rate: the arena's mean success, for equal episodes."""
    for rate in RATES[task]:
        method = Refereed(VARIANTS[variant](), trusted=variant == "oracle")
        yield {
            "rate": rate,
            "success": fmean(learn(method, ALL_BENCHMARKS[task], seed, rate)["curves"]),
        }


HEADER = ["Method", "Its baseline", "The mechanism", "Its diagnostic", "Learning"]


class Rungs(NamedTuple):
    """Both scores are gains over the baseline, paired by seed."""

    method: str
    baseline: str
    mechanism: str
    measure: str
    diagnostic: Score
    learning: Score  # In mean success, for equal episodes.

    def row(self) -> list[str]:
        second, third = (
            f"{'✓' if gain.low > 0 else '✗'} {written(gain, '+.2f')}"
            for gain in (self.diagnostic, self.learning)
        )
        return [self.method, self.baseline, self.mechanism, f"{second} in {self.measure}", third]


def _gain(
    study: str, own: tuple[str, str], other: tuple[str, str], points: slice = slice(-1, None)
) -> Score:
    recording = load_recording(study)
    gains = recording.curves(*own) - recording.curves(*other)
    return mean_score(gains[:, points].mean(axis=1))


def _lead(study: str, method: str, baseline: str) -> Score:
    return recorded_comparison(study).only(baseline, method).lead(method, baseline)


def rungs() -> list[Rungs]:
    return [
        Rungs(
            "VinePPO",
            "PPO",
            "Blames the line that went wrong",
            "picking the best next step",
            _gain("vine_values", ("values", "K = 9: picks"), ("values", "critic: picks")),
            _lead("vine_against_critic", "VinePPO", "PPO"),
        ),
        Rungs(
            "RREDCoT",
            "GRPO",
            "Finds that line by reading alone",
            "correlation with Monte Carlo",
            _gain(
                "agreement", ("one route", "product: agreement"), ("one route", "GRPO: agreement")
            ),
            _lead("one_route", "RREDCoT", "GRPO"),
        ),
        Rungs(
            "SP³O",
            "PPO",
            "Credit fades as success nears",
            "the share of a jump followed",
            _gain(
                "anchored_critics",
                ("3 anchors", "jump_slope"),
                ("dense", "jump_slope"),
                slice(2, None),
            ),
            _lead("sparse_against_dense", "SP³O", "dense PPO"),
        ),
        Rungs(
            "GiGPO",
            "GRPO",
            "Ranks a detour below the way on",
            "the gradient's cosine, at 50 turns",
            _gain("horizons", ("cosines", "GiGPO"), ("cosines", "GRPO")),
            _lead("large_house", "GiGPO", "GRPO"),
        ),
        Rungs(
            "AgentPRM",
            "An outcome model",
            "Scores an unfinished episode",
            "the success of a 2 × 2 beam",
            _gain("scorers", ("AgentPRM", "beam 2x2"), ("outcome model", "beam 2x2")),
            _lead("learned_rewards", "AgentPRM", "outcome model"),
        ),
        Rungs(
            "DelTA",
            "DAPO",
            "Weights the deciding tokens",
            "success, top half over bottom half",
            _gain("halves", ("top half", "success"), ("bottom half", "success")),
            _lead("token_weights", "DelTA, second proxy", "DAPO"),
        ),
    ]


STUDIES = {
    "ledger_development": Study(
        *[
            Arm(
                f"{variant} on {task}",
                mean_successes,
                {"variant": variant, "task": task},
                tuple(range(900, 906 if task == "chains" else 912)),
            )
            for task in RATES
            for variant in VARIANTS
            if task != "chains" or variant not in WITHOUT_A_GRAPH
        ]
    ),
    **SURVEY_COMPARISONS,
}
