"""A measurement for each branch of the decision tree. Each is above zero if the branch is right."""

from dataclasses import replace
from functools import partial

import numpy as np

from course.arena import Score, load_survey, mean_score, recorded_comparison
from course.arena.grading import grade
from course.arena.referee import Refereed
from course.arena.suite import EVENTS
from course.credit import GRPO, PPO
from course.tasks import fork_chain


def _td_with_feedback(seeds: int) -> Score:
    """No task of the arena pays along the way, so this one is graded here."""
    event = replace(EVENTS["luck"], make=partial(fork_chain, 12, 3, slip=0.2, fork_reward=1.0))
    cosines = [
        [
            grade(Refereed(method), event, "middling", seed, 8)["cosine"]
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
            "1. No checker: get a judge",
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
