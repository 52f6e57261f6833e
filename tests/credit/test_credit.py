from dataclasses import replace

import pytest
import torch
from hypothesis import given, strategies as st
from support.episodes import SecondChance

from course.credit import METHODS, Context, grpo_advantages, rloo_advantages
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO
from course.errors import CourseError
from course.functional.groups import is_zero_variance
from course.functional.losses import AGGREGATIONS, aggregation_weights
from course.losses import LossSettings, policy_loss
from course.policies import TablePolicy
from course.tasks import ForkChain, fork_chain


@given(st.floats(-100, 100, width=32), st.integers(2, 16))
def test_equal_rewards_give_exactly_zero(reward, size):
    assert not grpo_advantages(torch.full((size,), reward), torch.zeros(size).long()).any()


@given(st.lists(st.integers(-5, 5), min_size=6, max_size=6), st.integers(-9, 9))
def test_shifting_one_groups_rewards_changes_nothing(rewards, shift):
    rewards, groups = torch.tensor(rewards).float(), torch.tensor([7, 2, 7, 2, 2, 7])
    for estimator in (grpo_advantages, rloo_advantages):
        shifted = estimator(rewards + shift * (groups == 7), groups)
        torch.testing.assert_close(shifted, estimator(rewards, groups))


@pytest.mark.parametrize("average", AGGREGATIONS)
def test_junk_under_the_mask_changes_neither_loss_nor_gradient(average):
    mask = torch.tensor([[True, True, True], [True, False, False]])
    clean = torch.randn(4, 2, 3, generator=torch.Generator().manual_seed(0))
    results = []
    for values in (clean, clean.masked_fill(~mask, torch.nan)):
        logprobs = values[0].clone().requires_grad_()
        weights = aggregation_weights(mask, average, max_tokens=4)
        loss = policy_loss(logprobs, *values[1:], weights, LossSettings(beta=0.1))
        results.append((loss, torch.autograd.grad(loss, logprobs)[0]))
    torch.testing.assert_close(*results)


def test_an_episode_of_two_turns_counts_once(tiny):
    task = SecondChance()
    episodes = Context(task, tiny, prompts=3, group_size=4).sample()
    credit, weights = GRPO().credit(episodes, None), GRPO().loss_weights(episodes, None)
    rows = [episodes.episode_ids == episode for episode in range(12)]
    totals = torch.stack([episodes.rewards[own].sum() for own in rows]).view(3, 4)
    expected = (totals - totals.mean(1, keepdim=True)) / (totals.std(1, keepdim=True) + 1e-6)
    assert len(episodes) > 12 and expected.abs().max() > 0.5
    for own, advantage in zip(rows, expected.flatten(), strict=True):
        assert torch.allclose(credit[own][episodes.mask[own]], advantage, atol=0.01)
        assert weights[own].sum() == pytest.approx(1 / 12)


def test_dapo_refills_the_batch_and_pays_for_what_it_discards():
    task = fork_chain(horizon=4, forks=3)
    context = Context(task, TablePolicy(task), prompts=5, group_size=4)
    episodes = DAPO(max_rounds=50).collect(context)
    assert episodes.count == 20 and len(episodes.group_ids.unique()) == 5
    assert not is_zero_variance(episodes.rewards, episodes.group_ids).any()
    assert context.cost.episodes > 20
    assert (
        context.cost.generated_tokens == context.cost.environment_steps == 4 * context.cost.episodes
    )


def test_dapo_gives_up_when_no_group_is_ever_mixed():
    chain = ForkChain(horizon=8, forks=8)
    context = Context(chain.as_task(), TablePolicy(chain.as_task(), chain.logits(0.01)))
    method = DAPO(max_rounds=3)
    assert not method.credit(method.collect(context), context).any()
    assert context.cost.episodes == 3 * 16


def test_dapo_penalises_long_completions_and_masks_truncated_ones(tiny, short_task):
    [chain] = short_task.problems(1, 0)
    sound = short_task.solution(chain)
    group = tiny.replay(short_task, chain, [sound, "so " * 8 + sound, tiny.encode("so " * 30)])
    assert (group.lengths.tolist(), group.max_tokens) == ([19, 27, 30], 30)
    assert DAPO().rewards(group).tolist() == [1, 0.5, -1]
    assert DAPO().loss_weights(group, None).sum(1).tolist() == pytest.approx([19 / 46, 27 / 46, 0])
    assert DAPO(mask_truncated=False).loss_weights(group, None)[2].any()
    assert (DAPO().loss.clip_low, DAPO().loss.clip_high) == (0.2, 0.28)


@pytest.mark.parametrize("name", ["grpo", "rloo", "dr_grpo", "dapo"])
def test_a_group_of_one_is_refused(name):
    task = fork_chain()
    context = Context(task, TablePolicy(task), group_size=1)
    with pytest.raises(CourseError, match="group of one"):
        METHODS[name]().credit(context.sample(), context)


def test_bad_rewards_and_shapes_are_named():
    task = fork_chain()
    episodes = Context(task, TablePolicy(task)).sample()
    with pytest.raises(CourseError, match="nan in row 1"):
        grpo_advantages(torch.tensor([0, torch.nan]), torch.tensor([0, 0]))
    with pytest.raises(CourseError, match=r"shape \(2, 2\), but needs \(4,\)"):
        grpo_advantages(torch.ones(2, 2), torch.zeros(4).long())
    with pytest.raises(CourseError, match="logprobs has shape"):
        replace(episodes, logprobs=episodes.logprobs[:, 1:])
