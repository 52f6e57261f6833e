import pytest
import torch
from hypothesis import given, strategies as st
from torch import tensor

from course.chapters.experiments.rredcot import Attribution
from course.credit import Context, grpo_advantages
from course.credit.episode_level.grpo import GRPO
from course.credit.rredcot import RREDCoT
from course.errors import CourseError
from course.functional.gae import td_errors
from course.functional.rredcot import (
    merge_by_entropy,
    needs_guard,
    redistributed_advantages,
    segment_shares,
)
from course.policies import Prefixes
from course.tasks import ArithmeticChains, Chain, Reference, SingleTurnTask
from course.training import Learner

CHAIN = Chain(7, ("*7", "+3", "+3"))


def test_the_worked_example():
    assert merge_by_entropy([2, 0.25, 0.5, 1.5, 1], 3) == [0, 1, 1, 1, 2]
    potentials = (tensor([0.1, 0.5, 0.1, 0.3]) + tensor([0.3, 0.5, 0.3, 0.5])).expand(2, 4) / 2
    rewards, lengths = tensor([1.0, 0, 0, 0]), tensor([[4, 2, 2, 2]] * 2)
    advantages = grpo_advantages(rewards, torch.zeros(4).long())[:2]
    changes = td_errors(rewards[:2], potentials, lengths > 0)
    shares = segment_shares(changes, advantages, lengths)
    segments = torch.arange(4).repeat_interleave(lengths[0]).expand(2, 10)
    for found, expected in [
        (changes, [[0.3, -0.3, 0.2, 0.6], [0.3, -0.3, 0.2, -0.4]]),
        (shares, [[0.375, -0.375, 0.25, 0.75], [-1.5, 1.5, -1, 2]]),
        (
            redistributed_advantages(
                potentials, rewards[:2], advantages, segments, torch.ones(2, 10)
            )[:, [0, 4, 6, 8]],
            [[1.40625, -2.8125, 1.875, 5.625], [1.875, -3.75, 2.5, -5]],
        ),
    ]:
        torch.testing.assert_close(found, tensor(expected), atol=1e-4, rtol=0)


@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(1, 9)), min_size=1, max_size=8),
    st.floats(0, 1),
    st.floats(-3, 3),
    st.sampled_from([None, 0.0, 1e-9, -1e-3]),
)
def test_redistributed_rewards_sum_to_the_return(segments, reward, advantage, leftover):
    potentials = tensor([[p for p, _ in segments] + [torch.nan]], dtype=torch.float64)
    lengths, advantages = tensor([[n for _, n in segments] + [0]]), tensor([advantage]).double()
    if leftover is not None:  # The raw weights add up to this, so they all but cancel.
        reward = segments[0][0] + leftover
    changes = td_errors(tensor([reward]).double(), potentials, lengths > 0)
    shares = segment_shares(changes, advantages, lengths)
    assert float((shares * reward).sum()) == pytest.approx(reward, abs=1e-6)
    assert shares.abs().sum() <= 10.001 and shares[0, -1] == 0
    ids = torch.arange(len(segments)).repeat_interleave(lengths[0, :-1])[None]
    rewards = tensor([reward]).double()
    per_token = redistributed_advantages(
        potentials[:, :-1], rewards, advantages, ids, ids >= 0
    ).mean()
    assert float(per_token) == pytest.approx(advantage, abs=1e-5)


def test_the_guard_catches_a_sum_of_the_wrong_sign():
    changes, lengths = tensor([[0.3, -0.3, 0.2]] * 2), tensor([[4, 2, 2]] * 2)
    assert needs_guard(changes, tensor([1.5, -0.5])).tolist() == [False, True]
    assert segment_shares(changes, tensor([1.5, -0.5]), lengths)[1].tolist() == [0.5, 0.25, 0.25]


def test_merging_breaks_ties_to_the_left_and_leaves_few_pieces_alone():
    assert merge_by_entropy([1, 1, 1], 2) == [0, 0, 1]
    assert merge_by_entropy([1, 1], 5) == [0, 1] and merge_by_entropy([], 1) == []


def test_the_answer_is_never_merged_and_keywords_end_their_piece(tiny, short_task):
    episodes = tiny.replay(short_task, CHAIN, [short_task.solution(CHAIN)])
    assert RREDCoT(1).segment(episodes, Context(short_task, tiny)).step_lengths.tolist() == [
        [15, 4]
    ]
    assert RREDCoT(8, ["now", "<answer>"]).segment(
        episodes, Context(short_task, tiny)
    ).step_lengths.tolist() == [[6, 10, 3]]


@pytest.mark.parametrize("weight", [None, 0.5])
@pytest.mark.parametrize("score", ["mean", "product"])
@pytest.mark.parametrize("part", ["rest", "whole", "answer"])
@torch.no_grad()
def test_the_potential_is_the_formula_written_out(tiny, part, score, weight):
    task = ArithmeticChains(3, filler=0)
    episodes = tiny.replay(task, CHAIN, [task.solution(CHAIN)])
    before = tiny.encode(task.prompt(CHAIN) + "a) *7 x=9\n")

    def chances(text):
        ids = tensor(before + tiny.encode(text))
        options = tiny.model(ids[None]).logits[0, len(before) - 1 : -1].softmax(dim=1)
        return options.gather(1, ids[len(before) :, None])[:, 0]

    answer = chances("<answer> x=5")
    solution = chances("a) *7 x=9\n" * (part == "whole") + "b) +3 x=2\nc) +3 x=5\n<answer> x=5")
    solved = solution.mean() if score == "mean" else solution.prod()
    mix = 1 if part == "answer" else answer[0] if weight is None else weight
    expected = mix * answer[1] + (1 - mix) * solved
    after_one_step = Prefixes(tensor([0]), tensor([4]))
    found = RREDCoT(part=part, score=score, answer_weight=weight).potential_of(
        episodes, after_one_step, Context(task, tiny)
    )
    assert float(found) == pytest.approx(float(expected), rel=2e-3)


def test_its_shares_generate_nothing_and_keep_grpos_mean(tiny):
    context = Context(ArithmeticChains(5), tiny, prompts=4, group_size=4)
    episodes = context.sample()
    generated, grpo = context.cost.generated_tokens, GRPO().credit(episodes, context)
    credit = RREDCoT(3).credit(episodes, context)
    assert context.cost.generated_tokens == generated and context.cost.scored_tokens
    assert (credit - grpo).abs().max() > 1
    torch.testing.assert_close(credit.sum(dim=1), grpo.sum(dim=1), atol=1e-3, rtol=0)
    whole = RREDCoT(3, by_length=False)
    starts = whole.segment(episodes, context).step_starts
    torch.testing.assert_close(
        whole.credit(episodes, context).gather(1, starts).sum(dim=1), grpo[:, 0]
    )
    assert whole.loss.average == "constant"


@pytest.mark.parametrize("filler", [0, 2])
def test_the_ratio_blames_the_mistake_alone_whatever_the_wording(tiny, filler):
    task = ArithmeticChains(3, filler)
    completions = [task.write(CHAIN, results, ["hmm"]) for results in ([9, 2, 5], [9, 4, 7])]
    episodes = tiny.replay(task, CHAIN, completions)
    by_the_ratio = RREDCoT(score="ratio", by_length=False, share_advantage=False)
    credit = by_the_ratio.credit(episodes, Context(task, tiny)).gather(1, episodes.step_starts)
    torch.testing.assert_close(credit, tensor([[0.0, 0, 0, 0], [0, -1, 0, 0]]), atol=0.2, rtol=0)


def with_references(references):
    return type("Mine", (ArithmeticChains,), {"references": lambda self, problem: references})(3)


def test_a_missing_reference_is_refused_before_training(tiny):
    answer_only = with_references([Reference("", "<answer>", " x=1")])
    with pytest.raises(CourseError, match="needs a reference solution, but Mine has none"):
        Learner(with_references([]), tiny, RREDCoT())
    with pytest.raises(CourseError, match="part=answer"):
        Learner(answer_only, tiny, RREDCoT())
    assert Learner(answer_only, tiny, RREDCoT(part="answer")).step == 0


def test_by_default_the_last_line_of_a_solution_is_its_answer(short_task):
    [reference] = SingleTurnTask.references(short_task, CHAIN)
    assert reference.answer == "<answer> x=5 </answer>"
    assert reference.reasoning + reference.answer == short_task.solution(CHAIN)


def test_attributions(tiny, short_task):
    episodes = tiny.replay(short_task, CHAIN, [short_task.solution(CHAIN)])
    explained = Attribution(short_task, tiny, episodes, 0)
    # The answer is copied from the last line, and from no other.
    assert explained.leave_one_out().round().tolist() == [0, 0, 1]
