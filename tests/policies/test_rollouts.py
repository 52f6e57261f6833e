import math
from dataclasses import replace

import pytest
import torch
from support.episodes import SecondChance, drawn_by
from support.learners import nudged_policy

from course.credit import Context
from course.episodes import concatenate
from course.errors import CourseError
from course.policies import Prefixes, TablePolicy, roll_out, sampler
from course.policies.sampler import score_continuations
from course.tasks import ArithmeticChains, Chain, frozen_lake
from course.truth import exact_truth


@pytest.fixture(scope="module")
def batch():
    """Prompts and completions of two lengths, so that both are padded."""
    policy, tasks = nudged_policy(), [ArithmeticChains(2), ArithmeticChains(4)]
    return policy, concatenate([policy.play(task, task.problems(1, 0), 2, 0) for task in tasks])


def context_of(episodes, row, position):
    prompt = episodes.prompt_ids[row, episodes.prompt_mask[row]]
    return torch.cat([prompt, episodes.tokens[row, :position]]).tolist()


def use_decoder(monkeypatch, kind):
    monkeypatch.setattr("course.policies.tiny.SMALL_MODEL_WIDTH", 256 * (kind == "small"))
    if kind == "batches":
        monkeypatch.setattr(sampler, "_reads_trees", lambda *_: False)


@pytest.mark.parametrize("rows_at_once", [7, 512])
@pytest.mark.parametrize("kind", ["small", "tree", "batches"])
@torch.no_grad()
def test_the_tree_samples_what_one_plain_pass_at_a_time_would(
    batch, monkeypatch, kind, rows_at_once
):
    policy, episodes = batch
    steps = Prefixes.before_steps(episodes)
    prefixes = steps.select(torch.arange(len(steps)).repeat(3))
    use_decoder(monkeypatch, kind)
    monkeypatch.setattr("course.policies.decoding.MAX_ROWS_AT_ONCE", rows_at_once)
    monkeypatch.setattr("course.policies.decoding.FIRST_TIME", 4)  # So that the cache must grow.
    completions = sampler.sample_rollouts(policy.model, episodes, prefixes, policy.end_ids, 5)

    draws = torch.rand(
        len(prefixes), episodes.max_tokens, generator=torch.Generator().manual_seed(5)
    )
    for i, (row, start) in enumerate(zip(prefixes.rows, prefixes.positions, strict=True)):
        completion, prompt = completions[i], context_of(episodes, row, 0)
        logits = policy.model(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1]
        expected = drawn_by(logits.softmax(dim=1), draws[i, : len(completion)])
        assert completion == torch.cat([episodes.tokens[row, :start], expected[start:]]).tolist()
        assert [token in policy.end_ids for token in completion].index(True) == len(completion) - 1
    assert len(set(map(tuple, completions))) > len(steps)


def test_a_common_prefix_is_read_once(tiny, monkeypatch):
    task, chain = ArithmeticChains(6), Chain(1, ("+3",) * 6)
    episodes, read = tiny.replay(task, chain, [task.solution(chain)]), []
    use_decoder(monkeypatch, "tree")  # As for a pretrained model.
    embeddings = tiny.model.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, given: read.append(given[0].numel())):
        found = roll_out(task, tiny, episodes, Prefixes.before_steps(episodes), 9, seed=0)
    assert 0 < sum(read) < found.lengths.sum()


def test_equal_prefixes_share_their_rollouts_and_their_cost(tiny, short_task):
    chain = Chain(7, ("*7", "+3", "*7"))
    completions = [
        short_task.write(chain, results) for results in ([9, 2, 4], [9, 2, 3], [2, 5, 5])
    ]
    episodes, context = tiny.replay(short_task, chain, completions), Context(short_task, tiny)
    rewards = context.rollouts(episodes, Prefixes.before_steps(episodes), 16).view(3, 4, 16)
    assert torch.equal(rewards[0, :3], rewards[1, :3]) and torch.equal(rewards[0, 0], rewards[2, 0])
    assert rewards[:, 3].mean(dim=1).round().tolist() == [1, 0, 0]
    # Four states, one more in the second completion, and three more in the third.
    assert context.cost.environment_steps == 8 * 16
    assert context.cost.generated_tokens == pytest.approx(
        16 * (19 + 2 * 14 + 2 * 9 + 3 * 4), rel=0.01
    )


def test_rollouts_stop_at_the_limit_and_at_their_budget(tiny, short_task):
    episodes = tiny.play(short_task, short_task.problems(1, 0), 1, 0)
    prefixes = Prefixes.before_steps(episodes)
    cut = replace(episodes, max_tokens=19), replace(episodes, max_tokens=28)
    assert roll_out(short_task, tiny, cut[0], prefixes, 2, 0).lengths[:, 0].tolist() == [
        19,
        14,
        9,
        4,
    ]
    brief = roll_out(short_task, tiny, cut[1], prefixes, 2, 0, max_new_tokens=6)
    assert brief.lengths[:, 0].tolist() == [6, 6, 6, 4] and not brief.rewards[:3].any()


def test_tabular_rollouts_estimate_the_exact_values():
    task = frozen_lake(2, horizon=6)
    policy = TablePolicy(task)
    episodes = policy.play(task, [0], 6, seed=0)
    found = roll_out(task, policy, episodes, Prefixes.before_steps(episodes), 4000, seed=0)
    exact = exact_truth(task, policy, episodes).values[episodes.mask]
    assert exact.std() > 0.05 and (found.rewards.mean(dim=1) - exact).abs().max() < 0.03


@pytest.mark.parametrize("kind", ["small", "tree", "batches"])
@torch.no_grad()
def test_continuations_score_as_if_written_out(batch, monkeypatch, kind):
    policy, episodes = batch
    prefixes = Prefixes.before_steps(episodes)
    texts = [policy.encode("so b) *7 x=4\n<answer> x=4")[: 1 + i % 7] for i in range(len(prefixes))]
    use_decoder(monkeypatch, kind)
    monkeypatch.setitem(sampler.TREE_BRANCHES, "cpu", 40)
    found = score_continuations(policy.model, prefixes.texts(episodes), texts)
    for i, text in enumerate(texts):
        before = context_of(episodes, prefixes.rows[i], prefixes.positions[i])
        logits = policy.model(torch.tensor([before + text])).logits[0, len(before) - 1 : -1]
        expected = logits.log_softmax(dim=1)[range(len(text)), text]
        torch.testing.assert_close(found[i, : len(text)], expected, atol=1e-3, rtol=0)


def test_sampled_and_replayed_entropies_agree(tiny, short_task):
    episodes = tiny.play(short_task, short_task.problems(1, 0), 2, 0)
    again = tiny.replay(short_task, episodes.problems[0], episodes.completions)
    torch.testing.assert_close(again.entropies, episodes.entropies, atol=1e-4, rtol=0)
    assert episodes.entropies[0, 0] == pytest.approx(math.log(8), abs=0.05)


def test_impossible_rollouts_are_refused(tiny, short_task):
    episodes = tiny.play(short_task, short_task.problems(1, 0), 1, 0)
    with pytest.raises(CourseError, match="before the last token"):
        roll_out(short_task, tiny, episodes, Prefixes(torch.tensor([0]), episodes.lengths), 1, 0)
    with pytest.raises(CourseError, match="cannot be restored"):
        roll_out(SecondChance(), tiny, episodes, Prefixes.before_steps(episodes), 1, 0)
