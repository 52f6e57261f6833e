import pytest
import torch
from support.episodes import scripted_episodes

from course.credit import Context
from course.credit.further.stitch import Stitch
from course.policies import TablePolicy
from course.tasks import ArithmeticChains, Chain, TextWorld, fork_chain


def credit_of(method, *trajectories):
    episodes = scripted_episodes(
        [{"group": 0, "obs": list(obs), "rewards": rewards} for obs, rewards in trajectories]
    )
    context = Context(TextWorld(), None)
    credit = method.credit(episodes, context)[:, 0].tolist()
    method.update(episodes, context)
    return credit


def test_a_lost_episode_earns_credit_for_reaching_a_state_from_which_another_won():
    method = Stitch(gamma=1, episode_weight=0)
    found = credit_of(method, ("sab", [0, 0, 1]), ("scb", [0, 0, 0]), ("sd", [0, 0]))
    # V(b) = V(a) = V(c) = 1/2, V(d) = 0 and V(s) = 1/3.
    assert found == pytest.approx([1 / 6, 0, 0.5, 1 / 6, 0, -0.5, -1 / 3, 0], abs=1e-6)


def test_going_round_in_a_circle_is_blamed():
    stay, leave = credit_of(Stitch(gamma=0.5, episode_weight=0), ("ss", [0, 1]))
    assert (stay, leave) == pytest.approx((-1 / 3, 1 / 3), abs=0.01)  # V(s) = 2/3.


def test_earlier_batches_count_for_less_and_are_then_forgotten():
    method = Stitch(memory=0.5, episode_weight=0)
    credit_of(method, ("s", [1]))
    assert credit_of(method, ("s", [0])) == pytest.approx([-0.5 / 1.5])
    for _ in range(10):
        last = credit_of(method, ("s", [0]))
    assert last == [0] and len(method.remembered.weights) == 5


def test_completions_are_joined_where_their_latest_results_agree(tiny):
    task, chain = ArithmeticChains(3), Chain(1, ("+3", "*7", "-4"))
    completions = [task.write(chain, results) for results in ([4, 8, 4], [5, 8, 3], [5, 5, 1])]
    episodes = tiny.replay(task, chain, completions)
    credit = Stitch(gamma=1, episode_weight=0).credit(episodes, Context(task, tiny))
    # The second completion failed, but its second line reached the 8 from which the first won.
    second_line = credit[1][episodes.step_ids[1] == 1]
    assert episodes.rewards.tolist() == [1, 0, 0] and (second_line == 0.25).all()


def test_with_enough_episodes_it_finds_the_true_credit():
    task = fork_chain(6, 2, slip=0.2)
    context = Context(task, TablePolicy(task), prompts=1, group_size=4000)
    episodes = context.sample()
    credit = Stitch(gamma=1, episode_weight=0).credit(episodes, context)
    values = context.truth(episodes).values
    # A TD error includes the luck of the step, so compare it with the true change in value.
    after = torch.cat([values[:, 1:6], episodes.rewards[:, None]], dim=1)
    torch.testing.assert_close(credit, (after - values[:, :6]).float(), atol=0.04, rtol=0)
