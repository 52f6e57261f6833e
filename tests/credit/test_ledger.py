import pytest
import torch
from torch import tensor

from course.credit import Context
from course.credit.further.ledger import (
    Ledger,
    Moves,
    closed_advantages,
    episode_weights,
    has_a_rival,
)
from course.errors import CourseError
from course.policies import TablePolicy
from course.tasks import ArithmeticChains, Chain, ForkChain


def moves(*rows):
    """Each row is an origin, a choice, a target, a reward and a chance. State 0 is the end."""
    origins, choices, targets, rewards, chances = zip(*rows, strict=True)
    return Moves(*map(tensor, (origins, choices, targets)), tensor(rewards) * 1.0, tensor(chances))


def test_a_choice_is_judged_by_all_its_endings_so_luck_earns_nothing():
    tried = moves((1, 10, 0, 1, 0.5), (1, 10, 0, 0, 0.5), (1, 11, 0, 0, 0.5))
    assert closed_advantages(tried, 1, 2).tolist() == [0.25, 0.25, -0.25]


def test_a_state_is_valued_by_the_latest_chances_and_not_by_the_counts():
    old, new = (
        [(1, 10, 0, 1, 0.1), *[(1, 11, 0, 0, 0.9)] * 9],
        [(1, 11, 0, 0, 0.2), (1, 10, 0, 1, 0.8)],
    )
    assert closed_advantages(moves(*old, *new), 1, 2)[-2:].tolist() == pytest.approx([-0.8, 0.2])


def test_a_lone_action_gets_no_credit():
    tried = moves((1, 10, 2, 0, 0.5), (2, 20, 0, 1, 0.5), (1, 11, 0, 0, 0.5))
    assert closed_advantages(tried, 0.5, 3).tolist() == [0.25, 0, -0.25]
    assert has_a_rival(tried).tolist() == [True, False, True]


def test_the_regression_by_hand():
    weights = episode_weights(tensor([[1.0, -1.0], [-1.0, 1.0]]), tensor([1.0, 0.0]))
    assert weights.tolist() == pytest.approx([1 / 6, -1 / 6])


def test_a_fact_learned_on_one_problem_is_credited_in_a_dead_group_on_another(tiny):
    task, first, second = ArithmeticChains(2, 0), Chain(7, ("*7", "+3")), Chain(4, ("+3", "*7"))
    context, method = Context(task, tiny), Ledger()
    dead = tiny.replay(task, second, [task.write(second, results) for results in ([7, 2], [7, 2])])
    assert not method.credit(dead, context).any()
    lesson = tiny.replay(task, first, [task.write(first, results) for results in ([9, 2], [2, 5])])
    method.update(lesson, context)
    credit = method.credit(dead, context)[0]
    assert credit.argmin() == 6 and credit[6] < -10 * credit[:6].abs().max()


@pytest.mark.parametrize("memory", [0, 8])
def test_the_memory_is_bounded_and_survives_a_checkpoint(memory):
    chain = ForkChain(6, 3)
    task = chain.as_task()
    context, method = Context(task, TablePolicy(task, chain.logits(0.8))), Ledger(memory=memory)
    for _ in range(8):
        method.update(context.sample(), context)
    assert len(method.book.rewards) == memory and len(method.moves.origins) == 64 * memory
    resumed, episodes = Ledger(memory=memory), context.sample()
    resumed.load_state_dict(method.state_dict())
    credit = method.credit(episodes, context)
    assert credit.any() and torch.equal(resumed.credit(episodes, context), credit)
    assert torch.equal(Ledger().credit(episodes, context), credit) == (memory == 0)


def test_too_long_a_memory_is_refused():
    with pytest.raises(CourseError, match="memory"):
        Ledger(memory=10**6)
