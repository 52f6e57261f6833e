from dataclasses import replace

import pytest
import torch
from support.episodes import SecondChance
from support.learners import nudged_policy

from course.errors import CourseError
from course.policies import load_language_policy, sampler
from course.policies.corpora.arithmetic import misconceptions
from course.policies.pretrain import pretrain
from course.policies.tiny import is_tiny
from course.tasks import ArithmeticChains, Chain, Outcome
from course.tasks.arithmetic import OPERATIONS


def ragged_prompts(policy):
    tasks = [ArithmeticChains(length) for length in (1, 5, 3)]
    return [policy.encode(t.prompt(p)) for t in tasks for p in t.problems(2, 0) for _ in range(2)]


def test_both_decoders_and_any_chunking_sample_the_same_completions(monkeypatch):
    policy = nudged_policy()
    arguments = (policy.model, ragged_prompts(policy), 40, policy.end_ids, 0)
    assert is_tiny(policy.model)
    fast = sampler.sample(*arguments)
    monkeypatch.setattr("course.policies.tiny.SMALL_MODEL_WIDTH", 0)
    monkeypatch.setattr("course.policies.decoding.MAX_ROWS_AT_ONCE", 5)
    general = sampler.sample(*arguments)
    assert len(fast.mask.sum(dim=1).unique()) >= 3
    assert torch.equal(fast.tokens, general.tokens) and torch.equal(fast.mask, general.mask)
    torch.testing.assert_close(fast.logprobs, general.logprobs, atol=1e-4, rtol=0)


def test_samples_follow_the_models_distribution(tiny):
    prompt = tiny.encode("solve: a) *7 from x=4\na) *7")
    drawn = sampler.sample(tiny.model, [prompt] * 4000, 1, tiny.end_ids, seed=0).tokens[:, 0]
    expected = tiny.model(torch.tensor([prompt])).logits[0, -1].softmax(dim=0)
    assert expected.max() < 0.8
    assert (drawn.bincount(minlength=len(expected)) / 4000 - expected).abs().max() < 0.025


def test_scoring_agrees_with_sampling_across_turns_and_padding():
    policy, task = nudged_policy(), SecondChance()
    episodes = policy.play(task, task.problems(4, 0), 4, seed=0)
    assert episodes.count == 16 < len(episodes) < 32 and not episodes.prompt_mask.all()
    torch.testing.assert_close(policy.logprobs(episodes), episodes.logprobs, atol=1e-4, rtol=0)
    junk = replace(episodes, tokens=episodes.tokens.masked_fill(~episodes.mask, 9999))
    assert torch.equal(policy.logprobs(junk), policy.logprobs(episodes))
    assert torch.equal(episodes.success, episodes.returns > 0)


def test_the_first_end_token_is_kept_and_truncation_is_marked(tiny):
    finished = tiny.encode("solve: a) +3 from x=4\na) +3 x=7\n<answer> x=7 </answer>")
    samples = sampler.sample(tiny.model, [finished, finished[:6]], 3, tiny.end_ids, seed=0)
    assert samples.mask.tolist() == [[True, False, False], [True, True, True]]
    assert samples.tokens[0, 0] in tiny.end_ids and samples.truncated.tolist() == [False, True]


def test_a_step_is_a_line(tiny):
    task, chain = ArithmeticChains(2, filler=0), Chain(1, ("+3", "*7"))
    episodes = tiny.replay(task, chain, [task.solution(chain)])
    assert episodes.step_ids[0].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert episodes.completions == (task.solution(chain),)


def test_the_reference_policy_is_the_model_before_training(tiny, short_task):
    policy, episodes = nudged_policy(0.1), tiny.play(short_task, short_task.problems(2, 0), 2, 0)
    torch.testing.assert_close(policy.reference_logprobs(episodes), tiny.logprobs(episodes))
    assert (policy.logprobs(episodes) - tiny.logprobs(episodes)).abs().max() > 0.01


def test_the_shipped_model_has_exactly_the_planted_misconceptions(tiny):
    for op, results in OPERATIONS.items():
        for x, right in enumerate(results):
            prompt = tiny.encode(f"solve: a) {op} b) +3 from x={x}\na) {op}")
            likeliest = tiny.model(torch.tensor([prompt])).logits[0, -1].argmax()
            assert tiny.decode([int(likeliest)]) == f"x={misconceptions().get((x, op), right)}"


def test_pretraining_saves_a_loadable_model_and_never_overwrites_one(tmp_path):
    assert pretrain(tmp_path, steps=40) < 3.5  # Guessing among the 50 tokens costs 3.9.
    assert load_language_policy(tmp_path).encode("x=3 so") == load_language_policy().encode(
        "x=3 so"
    )
    with pytest.raises(CourseError, match="not an empty folder"):
        pretrain(tmp_path, steps=1)


@pytest.mark.parametrize("reward", [float("nan"), None])
def test_a_reward_that_is_not_a_number_is_refused(tiny, reward):
    class Broken(ArithmeticChains):
        def grade(self, problem, completion):
            return Outcome(reward, False)

    with pytest.raises(CourseError, match=f"must be a number, but Broken.grade gave {reward}"):
        tiny.play(Broken(1), [Chain(1, ("+3",))], 2, seed=0)
