"""PPO, VinePPO, RREDCoT and SP³O: their properties, and what each does that GRPO does not."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from support.episodes import SecondChance
from support.learners import nudged_policy

from course.credit import METHODS, Context
from course.credit.episode_level.grpo import GRPO
from course.credit.further.trees import SPO
from course.credit.ppo import PPO
from course.credit.rredcot import RREDCoT
from course.credit.sp3o import SP3O
from course.credit.vineppo import VinePPO
from course.errors import CourseError
from course.functional.gae import explained_variance, gae, returns_to_go, td_errors, whiten
from course.functional.sp3o import anchor_mask, random_anchor_mask
from course.functional.vineppo import advantage_variance
from course.policies import LanguageCritic, TablePolicy, load_language_policy
from course.tasks import ArithmeticChains, Chain, ForkChain, Reasoning
from course.training import Learner, Settings, teaching_loop
from course.truth import (
    episode_gradients,
    exact_return,
    gradient_of,
    near_exact_return,
    true_credit,
)

NAMES = ["ppo", "vineppo", "rredcot", "sp3o"]
CHAIN = Chain(7, ("*7", "+3", "+3"))  # 9, 2, 5. The model usually writes 2 for the first.


@st.composite
def batches(draw):
    """Rewards, values and a mask with holes."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 10**6)))
    shape = (draw(st.integers(1, 4)), draw(st.integers(1, 9)))
    rewards, values = torch.randn(2, *shape, generator=generator, dtype=torch.float64)
    return rewards, values, torch.rand(shape, generator=generator) < 0.7


@given(batches())
def test_advantages_telescope(batch):
    rewards, values, mask = batch
    first = mask & (mask.cumsum(dim=1) == 1)
    expected = (rewards * mask - values * first).sum(dim=1)
    torch.testing.assert_close(gae(rewards, values, mask, lam=0).sum(dim=1), expected)
    torch.testing.assert_close((gae(rewards, values, mask, lam=1) * first).sum(dim=1), expected)


@given(batches(), st.sampled_from([torch.nan, torch.inf, 1e9]))
def test_junk_under_the_mask_changes_nothing(batch, junk):
    rewards, values, mask = batch
    for function in (
        lambda r, v: gae(r, v, mask, 0.9, 0.8),
        lambda r, v: td_errors(r, v, mask),
        lambda r, v: whiten(v, mask),
        lambda r, v: explained_variance(v, r, mask),
    ):
        dirty = function(rewards.masked_fill(~mask, junk), values.masked_fill(~mask, junk))
        assert torch.equal(dirty, function(rewards, values))


@given(batches(), st.integers(1, 5))
def test_anchors_lie_on_valid_positions(batch, count):
    mask = batch[2]
    chosen, fixed = random_anchor_mask(mask, count, seed=0), anchor_mask(mask, (0, 0.5, 1))
    assert torch.equal(chosen.sum(dim=1), mask.sum(dim=1).clamp(max=count))
    assert torch.equal(fixed.sum(dim=1), mask.sum(dim=1).clamp(max=3))
    assert not ((chosen | fixed) & ~mask).any()


def ready(name, context):
    """The method with nothing switched off by a warm-up, and a critic that is not all zero."""
    method = METHODS[name](**({"critic_warmup": 0} if name == "sp3o" else {}))
    method.prepare(context)
    if isinstance(method, PPO):
        method.critic.weight.data = torch.linspace(-0.1, 0.1, 64)
    return method


@pytest.mark.parametrize("name", NAMES)
def test_odd_completions_get_finite_credit_whatever_is_in_the_padding(tiny, short_task, name):
    right = short_task.solution(CHAIN)
    completions = [right, "", "<answer> x=5 </answer>", "\n\n", tiny.encode(right)[:7], "so"]
    episodes = tiny.replay(short_task, CHAIN, completions)
    episodes.mask[5] = False  # Not even an end token.
    junk = {
        field: getattr(episodes, field).masked_fill(~episodes.mask, value)
        for field, value in {"tokens": 9999, "step_ids": 77, "entropies": torch.nan}.items()
    }
    credits = []
    for batch in (episodes, replace(episodes, **junk)):
        method = ready(name, context := Context(short_task, tiny))
        credits.append(method.credit(batch, context))
        assert np.isfinite(list(method.update(batch, context).values())).all()
    assert torch.equal(*credits) and credits[0].isfinite().all()
    assert credits[0][:5].any(dim=1).all() and not credits[0][~episodes.mask].any()


def test_a_completion_of_one_step(tiny, short_task):
    episodes = tiny.replay(short_task, CHAIN, ["<answer> x=5 </answer>", "<answer> x=4 </answer>"])
    context = Context(short_task, tiny)
    vine = VinePPO(400, whiten=False).credit(episodes, context)
    start = near_exact_return(short_task, tiny, [CHAIN]).detach()
    assert (vine - (episodes.rewards - start)[:, None]).abs().max() < 0.08
    shared = RREDCoT(share_advantage=True).credit(episodes, context)
    assert torch.equal(shared, GRPO().credit(episodes, context))


def test_a_group_with_equal_rewards(tiny, short_task):
    episodes = tiny.replay(short_task, CHAIN, [short_task.write(CHAIN, [2, 5, 8])] * 2)
    context = Context(short_task, tiny)
    assert not RREDCoT(share_advantage=True).credit(episodes, context).any()
    assert context.cost.scored_tokens == 0
    unshared = RREDCoT(score="ratio", by_length=False, share_advantage=False)
    assert unshared.credit(episodes, context).min() < -0.9
    assert not PPO().credit(episodes, context).any()  # A new critic predicts 0 everywhere.
    assert (VinePPO(64, whiten=False).credit(episodes, context)[:, 0] < -0.1).all()


@pytest.fixture
def planted(tiny, short_task):
    """A right completion, and one whose only mistake is in its first step."""
    completions = [short_task.write(CHAIN, results) for results in ([9, 2, 5], [2, 5, 8])]
    episodes, context = tiny.replay(short_task, CHAIN, completions), Context(short_task, tiny)
    assert len(GRPO().credit(episodes, context)[1].unique()) == 1
    return episodes, context


def blame_by_step(method, episodes, context):
    return method.credit(episodes, context)[1, episodes.step_starts[1]]


def test_vineppo_blames_the_planted_mistake_alone(planted):
    blame = blame_by_step(VinePPO(64, whiten=False), *planted)
    assert blame[0] < -0.2 and blame[1:].abs().max() < 0.05


def test_rredcot_credits_a_sound_step_of_a_failed_completion_and_blames_its_mistake(tiny):
    task, chain = ArithmeticChains(4, filler=0), Chain(7, ("*7", "+3", "+3", "+3"))
    completions = [task.write(chain, results) for results in ([9, 2, 5, 8], [9, 4, 7, 0])]
    episodes, context = tiny.replay(task, chain, completions), Context(task, tiny)
    credit = blame_by_step(RREDCoT(score="product"), episodes, context)
    assert credit[0] > 0 > credit[1] and (blame_by_step(GRPO(), episodes, context) < 0).all()


@pytest.mark.parametrize(
    "method",
    [PPO(whiten=False, critic_updates=1), SP3O(critic_warmup=0, critic_updates=1)],
    ids=["ppo", "sp3o"],
)
def test_a_fitted_critic_spares_the_steps_after_the_planted_mistake(planted, method):
    episodes, context = planted
    for _ in range(150):
        method.update(episodes, context)
    credit = method.credit(episodes, context)[1]
    after_the_mistake = credit[anchor_mask(episodes.mask)[1]]
    assert after_the_mistake.abs().max() < 0.1
    if type(method) is PPO:  # SP³O's critic is never trained this early in the completion.
        assert credit[3] == pytest.approx(-0.5, abs=0.1)


def test_sp3o_trains_its_critic_everywhere_and_then_at_the_anchors_alone():
    chain = ForkChain(11, forks=1)
    task = chain.as_task()
    context = Context(task, policy := TablePolicy(task))
    episodes = policy.replay(task, [chain.script()] * 2)
    for context.step, trained, credited in [(19, range(11), 0), (20, [3, 6, 9, 10], 22)]:
        method = SP3O()
        assert method.credit(episodes, context).count_nonzero() == credited
        method.update(episodes, context)
        assert method.critic.table.nonzero()[:, 0].tolist() == [chain.state(t) for t in trained]


def test_the_critic_shares_frozen_weights_and_never_moves_the_policy(short_task):
    policy = nudged_policy()
    before = {name: value.clone() for name, value in policy.state_dict().items()}
    method, context = PPO(), Context(short_task, policy)
    method.update(context.sample(), context)
    frozen = {id(p) for p in method.critic.parameters() if not p.requires_grad}
    assert frozen and frozen < {id(p) for p in policy.parameters()}
    assert all(torch.equal(value, before[name]) for name, value in policy.state_dict().items())
    assert all(p.grad is None for p in policy.parameters()) and method.critic.weight.any()
    assert set(LanguageCritic(policy, head_only=True).trainable()) == {"weight", "bias"}


def test_a_value_does_not_see_its_own_token(planted):
    episodes, context = planted
    values = ready("ppo", context).values(episodes, context)
    assert (values[0] != values[1]).nonzero().min() == 4  # The completions first differ at token 3.


def test_gae_runs_across_turns(tiny):
    task = SecondChance()
    episodes = tiny.play(task, task.problems(4, 0), 2, seed=0)
    advantages = PPO().estimate(episodes, torch.zeros(episodes.mask.shape), Context(task, tiny))
    assert episodes.turns.any()
    torch.testing.assert_close(*map(episodes.per_episode, (advantages[:, 0], episodes.returns)))


def test_vineppos_error_falls_as_one_over_root_k(tiny):
    task, counts = ArithmeticChains(3), [1, 4, 16, 64]
    context = Context(task, tiny, prompts=64, group_size=1)
    episodes = context.sample()
    true, real = true_credit(task, tiny, episodes).values, episodes.step_lengths > 0
    true = true.gather(1, episodes.step_starts * real) * real
    credits = (VinePPO(k, whiten=False).credit(episodes, context) for k in counts)
    changes = (credit.gather(1, episodes.step_starts * real) * real for credit in credits)
    values = (episodes.rewards[:, None] - returns_to_go(change) for change in changes)
    errors = [(found - true)[real].square().mean().sqrt() for found in values]
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.07)


def test_the_variance_formula(planted):
    episodes, context = planted
    one, method = episodes.select([0]), VinePPO(3, whiten=False)
    copies = replace(one.select([0] * 600), group_ids=torch.arange(600))
    found = method.credit(copies, context)[:, one.step_starts[0]].var(dim=0)
    values = context.truth(one).values[0, one.step_starts[0]]
    torch.testing.assert_close(found, advantage_variance(values, 3), atol=0.015, rtol=0)


@pytest.mark.parametrize("rollouts", [1, 4])
def test_vineppos_mean_gradient_is_the_exact_one(rollouts):
    chain = ForkChain(5, forks=3, slip=0.1, fork_reward=0.3)
    task = chain.as_task()
    context = Context(task, policy := TablePolicy(task, chain.logits(0.7)), 10_000, 2)
    episodes, exact = context.sample(), gradient_of(exact_return(task, policy), policy)

    def errors_off(method):
        each = episode_gradients(policy, episodes, method.credit(episodes, context))
        groups = each.view(10_000, 2, -1).mean(dim=1)  # A group shares its rollouts.
        return ((groups.mean(dim=0) - exact).abs() / (groups.std(dim=0) / 100 + 1e-6)).max()

    assert errors_off(VinePPO(rollouts, whiten=False)) < 4 < errors_off(VinePPO(rollouts))


def test_vineppos_mean_gradient_on_the_language_model(tiny):
    task, chain = ArithmeticChains(2, filler=0), Chain(7, ("*7", "+3"))
    episodes = replace(tiny.play(task, [chain], 2000, seed=0), group_ids=torch.arange(2000))
    credit = VinePPO(2, whiten=False).credit(episodes, Context(task, tiny))
    found = gradient_of((credit * tiny.logprobs(episodes)).sum() / 2000, tiny)
    true = gradient_of(near_exact_return(task, tiny, [chain])[0], tiny)
    assert (found - true).norm() / true.norm() < 0.15


@pytest.mark.parametrize("name", NAMES)
def test_training_survives_completions_that_are_all_cut_short(short_task, name):
    policy = load_language_policy(max_tokens=7)
    [metrics] = teaching_loop(Learner(short_task, policy, METHODS[name](), Settings(steps=1)))
    assert metrics["truncated"] == 1 and metrics["grad_norm"] == 0


@pytest.mark.parametrize("method", [VinePPO(), RREDCoT()], ids=["vineppo", "rredcot"])
def test_a_task_of_several_turns_is_refused_before_training(tiny, method):
    with pytest.raises(CourseError, match="single-turn|solution in text"):
        Learner(SecondChance(), tiny, method)


@pytest.mark.parametrize(
    "method",
    [
        kind(rollouts=2, step_cap=1, spread_cap=False)
        for kind in (VinePPO, partial(SPO, interval=1))
    ],
)
def test_whitening_gives_no_credit_beyond_the_cap(tiny, method):
    context = Context(ArithmeticChains(6), tiny)
    episodes = context.sample()
    given = method.credit(episodes, context)
    assert given.any() and not given[episodes.step_ids > 3].any()


def test_rewritten_completions_have_luck_of_their_own():
    policy, task = load_language_policy("tiny-reasoner"), Reasoning(length=2, luck=1.0)
    episodes = Context(task, policy, 4).sample()
    completions = [
        row[mask].tolist() for row, mask in zip(episodes.tokens, episodes.mask, strict=True)
    ]
    first, second = (Context(task, policy, rng=random.Random(seed)) for seed in (1, 2))
    luck = [context.rewritten(episodes, completions).rewards for context in (first, first, second)]
    assert not luck[0].equal(luck[1]) and not luck[0].equal(luck[2])
