"""The tiny models' shortcuts give what the plain forward pass gives."""

import signal

import pytest
import torch

from course.errors import CourseError
from course.policies import Prefixes, compiled, load_language_policy, make_critic, sampler
from course.policies.tiny import before_last_mlp
from course.tasks import ArithmeticChains, Reasoning
from course.truth import gradient_of

TASK = Reasoning(length=4)


@pytest.fixture
def policy():
    policy = load_language_policy("tiny-reasoner", lora_layers="last_mlp")
    generator = torch.Generator().manual_seed(0)
    for weight in policy.trainable().values():
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator)
    return policy


def play(policy, seed=0):
    return policy.play(TASK, TASK.problems(3, seed), 3, seed)


def test_compiled_completions_and_rollouts_are_those_of_transformers(policy, monkeypatch):
    def both():
        episodes = play(policy)
        twice = Prefixes.before_steps(episodes)
        twice = twice.select(torch.arange(len(twice)).repeat(2))
        return episodes, sampler.sample_rollouts(
            policy.model, episodes, twice, policy.end_ids, 0, 20
        )

    fast, fast_rollouts = both()
    monkeypatch.setattr("course.policies.tiny.SMALL_MODEL_WIDTH", 0)
    plain, plain_rollouts = both()
    assert fast.completions == plain.completions and len(set(fast.completions)) > 6
    for name in ("logprobs", "entropies"):
        torch.testing.assert_close(getattr(fast, name), getattr(plain, name), atol=1e-4, rtol=0)
    assert fast_rollouts == plain_rollouts


@pytest.mark.parametrize("token", [-1, 10_000])
def test_a_token_outside_the_vocabulary_is_refused(policy, token):
    with pytest.raises(CourseError, match="not in this model's vocabulary"):
        sampler.sample(policy.model, [[3, token]], 4, policy.end_ids, 0)


def test_reading_the_frozen_layers_once_changes_no_score_or_gradient(policy, monkeypatch):
    batches, reads = [play(policy, seed) for seed in (0, 1)], []
    read = before_last_mlp
    counted = lambda *given: reads.append(1) or read(*given)  # noqa: E731
    monkeypatch.setattr("course.policies.causal_lm.before_last_mlp", counted)

    def scores():
        for episodes in batches:
            yield policy.reference_logprobs(episodes)
            yield gradient_of(policy.logprobs(episodes).mean(), policy)

    fast = list(scores())
    policy._is_mostly_frozen = False
    torch.testing.assert_close(fast, list(scores()), atol=1e-4, rtol=1e-3)
    assert len(reads) == 2 and not torch.allclose(fast[0], batches[0].logprobs, atol=0.01)


def test_a_critic_adapts_every_layer_whatever_the_policy_does(policy):
    whole = make_critic(load_language_policy("tiny-reasoner"))
    before = set(policy.trainable())
    assert make_critic(policy).trainable().keys() == whole.trainable().keys()
    assert set(policy.trainable()) == before and len(before) == 6


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no such timer.")
def test_ctrl_c_inside_the_compiled_sampler_is_an_ordinary_interruption(monkeypatch):
    policy, task, write = load_language_policy(), ArithmeticChains(), compiled.write
    policy.play(task, task.problems(1, 0), 2, seed=0)  # So that compiling is over.

    def interrupted(*arguments):
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        while True:
            write(*arguments)

    monkeypatch.setattr(compiled, "write", interrupted)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            policy.play(task, task.problems(4, 0), 8, seed=0)
    finally:
        signal.signal(signal.SIGALRM, before)
