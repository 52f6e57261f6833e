"""GiGPO against outputs of its authors' code, and AgentPRM against a case worked by hand."""

import pytest
import torch
from support.episodes import scripted_episodes
from support.vectors import assert_matches, doubles, vectors

from course.credit import Context
from course.credit.gigpo import GiGPO
from course.credit.timeline import Timeline
from course.functional.agentprm import progress_loss, promise_loss, promise_targets
from course.tasks import TextWorld


@pytest.mark.reference
@pytest.mark.parametrize("case", vectors("gigpo")["cases"], ids=lambda case: case["name"])
def test_gigpo(case):
    episodes, task = scripted_episodes(case["trajectories"]), TextWorld()
    names = ("gamma", "omega", "mode", "invalid_penalty", "similarity")
    found = {}
    for baseline, suffix in (("turns", ""), ("episodes", "_per_trajectory")):
        method = GiGPO(baseline=baseline, **{name: case[name] for name in names})
        levels = method.levels(Timeline(episodes), task)
        found |= {
            "step_returns": levels.returns,
            "step_group": levels.anchor_ids,
            "step_adv": levels.step,
            f"episode_adv{suffix}": levels.episode,
            f"advantage{suffix}": method.credit(episodes, Context(task, None))[:, 1],
        }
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
