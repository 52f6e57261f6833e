"""GiGPO against outputs of its authors' code, and AgentPRM against a case worked by hand."""

import pytest
import torch
from support.episodes import scripted_episodes
from support.vectors import assert_matches, doubles, vectors

from course.credit import Context
from course.credit.gigpo import GiGPO
from course.credit.timeline import Timeline, observations_of
from course.functional.agentprm import progress_loss, promise_loss, promise_targets
from course.functional.gae import discounted_sums
from course.functional.gigpo import anchor_groups
from course.tasks import TextWorld


@pytest.mark.reference
@pytest.mark.parametrize("case", vectors("gigpo")["cases"], ids=lambda case: case["name"])
def test_gigpo(case):
    episodes, task = scripted_episodes(case["trajectories"]), TextWorld()
    options = {
        name: case[name] for name in ("gamma", "omega", "mode", "invalid_penalty", "similarity")
    }

    def credit(**changes):
        return GiGPO(**options | changes).credit(episodes, Context(task, None))[:, 1]

    turns = Timeline(episodes)
    seen = sum(observations_of(turns, task), [])
    penalties = case["invalid_penalty"] * (1 - episodes.reward_parts["valid"])
    found = {
        "step_returns": discounted_sums(turns.rewards, case["gamma"])[turns.mask] - penalties,
        "step_group": anchor_groups(seen, episodes.group_ids.tolist(), case["similarity"]),
        "step_adv": credit(episode_weight=0, omega=1),
    }
    for baseline, suffix in (("turns", ""), ("episodes", "_per_trajectory")):
        found[f"episode_adv{suffix}"] = credit(baseline=baseline, omega=0)
        found[f"advantage{suffix}"] = credit(baseline=baseline)
    assert set(found) == set(case["expected"])
    for name, expected in case["expected"].items():
        assert_matches(found[name], sum(expected, []), tolerance=1e-4)


@pytest.mark.parametrize(
    ("outcome", "targets", "advantages", "losses"),
    [
        (
            1,
            [0.9329625, 0.95575, 0.985, 1],
            [0.45575, 0.585, 0.3],
            [0.0771924, 0.0239018, 0.1075208],
        ),
        (
            0,
            [0.0755875, 0.05325, 0.035, 0],
            [-0.44675, -0.365, -0.7],
            [0.1728233, 0.0313849, 0.3006151],
        ),
    ],
)
@pytest.mark.parametrize("padding", [0, 2])
def test_agentprms_worked_example(outcome, targets, advantages, losses, padding):
    scores = doubles([[0.5, 0.4, 0.7, 0.8] + [float("nan")] * padding])
    mask = ~scores.isnan()
    found = promise_targets(scores, doubles([outcome]), mask, lam=0.95)
    assert_matches(found[0], targets + [0] * padding, 1e-7)
    assert_matches(found[0, 1:4] - scores[0, :3], advantages, 1e-7)
    found_losses = [
        promise_loss(scores, found, mask),
        progress_loss(scores, found, mask, "label_difference"),
        progress_loss(scores, found, mask, "advantage"),
    ]
    assert_matches(torch.stack(found_losses), losses, 1e-7)
