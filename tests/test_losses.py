"""Chapter 22's losses, against TRL's own and against cases worked by hand."""

import math
from dataclasses import replace

import pytest
import torch
from support.learners import assert_same, gradients, nudged_policy
from torch import tensor

from course.credit import Context
from course.credit.episode_level.grpo import CISPO, GRPO, GSPO
from course.credit.further.turn_critics import SORL
from course.errors import CourseError
from course.functional.losses import most_uncertain
from course.losses import LossSettings, policy_loss
from course.tasks import ArithmeticChains, TextWorld, fork_chain
from course.training import Learner, Settings, teaching_loop
from course.training.config import make_config
from course.training.trl_trainer import stock_trainer, train_with_trl
from course.truth import gradient_of

SETTINGS = Settings(1, 3, 4, 3e-3, warmup_steps=0, max_grad_norm=1e9)
TASK = ArithmeticChains(4)


def jittered(logprobs, size):
    return logprobs + size * torch.randn(logprobs.shape, generator=torch.Generator().manual_seed(0))


class Mismatched(GRPO):
    def collect(self, context):
        self.sampled = context.sample()
        return replace(self.sampled, logprobs=jittered(self.sampled.logprobs, 0.8))


def gradient_in_trl(learner, episodes, old, **columns):
    """Of the stock trainer's loss, on credit that TRL's own GRPO would give."""
    trainer = stock_trainer(TASK, learner.policy, SETTINGS, learner.method.loss)
    vars(trainer).update(columns.pop("attributes", {}), current_gradient_accumulation_steps=1)
    inputs = {
        "prompt_ids": episodes.prompt_ids,
        "prompt_mask": episodes.prompt_mask.long(),
        "completion_ids": episodes.tokens,
        "completion_mask": episodes.mask.long(),
        "advantages": GRPO().credit(episodes, learner.context)[:, 0],
        "old_per_token_logps": old,
        "num_items_in_batch": episodes.mask.sum(),
    }
    trainer.model.train()
    return gradient_of(trainer.compute_loss(trainer.model, inputs | columns), learner.policy)


def our_gradient(learner, batch, old, settings=None):
    now = learner.policy.logprobs(batch.episodes)
    loss = policy_loss(
        now, old, None, batch.advantages, batch.weights, settings or learner.method.loss
    )
    return gradient_of(loss, learner.policy)


@pytest.mark.parametrize(
    "method",
    [GSPO(), GSPO(clip_low=0.05, clip_high=0.05), CISPO(clip_high=0.5), GRPO(top_entropy=0.2)],
    ids=["gspo", "wider gspo", "cispo", "forking tokens"],
)
def test_the_gradient_on_a_stale_batch_is_trls(method):
    learner = Learner(TASK, nudged_policy(), method, SETTINGS)
    batch = learner.begin_step()
    old = jittered(batch.episodes.logprobs, 0.5)
    ours, theirs = our_gradient(learner, batch, old), gradient_in_trl(learner, batch.episodes, old)
    assert_same(ours, theirs)
    unmasked = replace(batch, advantages=GRPO().credit(batch.episodes, learner.context))
    plain = our_gradient(learner, unmasked, old, LossSettings(method.loss.average))
    assert (plain - theirs).norm() > 0.05 * theirs.norm()


def test_truncated_importance_sampling_gives_trls_gradient():
    learner = Learner(TASK, nudged_policy(), Mismatched(sampler_cap=2), SETTINGS)
    batch, own = learner.begin_step(), learner.method.sampled.logprobs
    as_with_vllm = {
        "use_vllm": True,
        "vllm_importance_sampling_correction": True,
        "vllm_importance_sampling_mode": "token_truncate",
        "vllm_importance_sampling_clip_min": None,
        "vllm_importance_sampling_clip_max": 2.0,
    }
    theirs = gradient_in_trl(
        learner,
        batch.episodes,
        own,
        sampling_per_token_logps=jittered(own, 0.8),
        attributes=as_with_vllm,
    )
    assert_same(our_gradient(learner, batch, batch.episodes.logprobs), theirs)


@pytest.mark.parametrize(
    ("task", "method"),
    [
        (TASK, GSPO(clip_low=0.01, clip_high=0.01)),
        (TASK, CISPO(clip_high=0.05)),
        (TASK, Mismatched(sampler_cap=2, top_entropy=0.3)),
        (TextWorld(rooms=3, horizon=8), SORL(clip_low=0.02, clip_high=0.02)),
    ],
    ids=["gspo", "cispo", "cap and mask", "sorl"],
)
def test_both_trainers_agree_over_several_updates(task, method):
    """The tether makes the credit differ from token to token, which TRL's own GSPO would erase."""
    settings = replace(SETTINGS, updates_per_batch=3, tether=0.5)
    expected, _ = gradients(teaching_loop, task, method, settings)
    found, _ = gradients(train_with_trl, task, method, replace(settings, micro_batches=2))
    assert_same(found, expected, 5e-3)


def test_sorl_clips_each_turn_by_the_geometric_mean_of_its_ratios():
    # The first turn's ratios, 4 and 1/4, have a geometric mean of 1. The second's have 1.5.
    logprobs = tensor([[4, 0.25], [2.25, 1]]).log().requires_grad_()
    credit, ones = tensor([[1.0, -2], [1, -2]]), torch.ones(2, 2)
    policy_loss(logprobs, 0 * ones, None, credit, ones, SORL.loss).backward()
    torch.testing.assert_close(-logprobs.grad, tensor([[1, -2], [0, -3.0]]))


def test_the_entropy_mask_ignores_padding_and_works_on_a_table():
    kept = most_uncertain(tensor([[3.0, 1, 2, 9]]), tensor([[True, True, True, False]]), 0.5)
    assert kept.tolist() == [[True, False, True, False]]
    policy = make_config("grpo", "fork_chain").build().policy
    policy.logits.data[0] = tensor([9.0, 0])
    entropies = policy.entropies(Context(fork_chain(), policy).sample())
    assert entropies[0, :2].tolist() == pytest.approx([0, math.log(2)], abs=0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratio": "sequence"}, "Unknown ratio"),
        ({"top_entropy": 0}, "top_entropy"),
        ({"sampler_cap": 0.5}, "sampler_cap"),
        ({"clipping": "cispo", "dual_clip": 3}, "already caps"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(CourseError, match=message):
        GRPO(**options)


def test_a_condensed_batch_has_the_same_gradient():
    learner = Learner(ArithmeticChains(3, 0), nudged_policy(), GRPO(), replace(SETTINGS, prompts=8))
    batch = learner.begin_step()
    fewer = batch.condensed()
    assert 1 < len(fewer.episodes) < int(batch.advantages.any(dim=1).sum()) < len(batch.episodes)
    assert_same(*(our_gradient(learner, b, b.episodes.logprobs) for b in (fewer, batch)))
    dead = replace(batch, advantages=0 * batch.advantages).condensed()
    assert len(dead.episodes) == 1 and not dead.advantages.any()
