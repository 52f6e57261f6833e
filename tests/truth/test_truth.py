import pytest
import torch
import torch.nn.functional as F
from support.learners import nudged_policy

from course.chapters.experiments.price_of_broadcasting import chain_credit
from course.credit import Context
from course.credit.episode_level.grpo import GRPO, RLOO
from course.credit.oracle import Oracle
from course.errors import CourseError
from course.policies import NetworkPolicy, TablePolicy, load_language_policy
from course.tasks import ArithmeticChains, Chain, ForkChain, Outcome, fork_chain, frozen_lake
from course.training import Learner, Settings, teaching_loop
from course.truth import (
    enumerate_episodes,
    enumerate_replies,
    episode_gradients,
    exact_return,
    exact_truth,
    grade_gradients,
    gradient_of,
    near_exact_error,
    near_exact_gradient,
    near_exact_return,
    near_exact_truth,
    reference_truth,
    reference_value,
)

SMALL_TASKS = [
    fork_chain(horizon=5, forks=[0, 3], slip=0.2, fork_reward=0.3),
    frozen_lake(size=2, horizon=4),
    frozen_lake(slippery=False, horizon=7),
]


def random_table(task):
    generator = torch.Generator().manual_seed(0)
    return TablePolicy(task, torch.randn(task.transitions.shape[:2], generator=generator))


@pytest.mark.parametrize("task", SMALL_TASKS)
def test_dynamic_programming_agrees_with_brute_force(task):
    policy = random_table(task)
    every, chances = enumerate_episodes(task, policy)
    truth = exact_truth(task, policy, every)
    to_go = every.token_rewards.flip(1).cumsum(1).flip(1).double()
    assert chances.sum() == pytest.approx(1) and chances @ to_go[:, 0] > 0
    assert exact_return(task, policy).item() == pytest.approx(float(chances @ to_go[:, 0]))

    def mean_given(rows, t):
        return float(chances[rows] @ to_go[rows, t] / chances[rows].sum())

    for row, t in every.mask.nonzero()[:: max(1, len(every) // 30)].tolist():
        same_state = every.states[:, t] == every.states[row, t]
        value = mean_given(same_state, t)
        action_value = mean_given(same_state & (every.tokens[:, t] == every.tokens[row, t]), t)
        assert truth.values[row, t] == pytest.approx(value, abs=1e-6)
        assert truth.advantages[row, t] == pytest.approx(action_value - value, abs=1e-6)

    mean = chances.float() @ episode_gradients(policy, every, truth.advantages)
    torch.testing.assert_close(mean, gradient_of(exact_return(task, policy), policy))


@pytest.mark.parametrize("make", [random_table, NetworkPolicy])
def test_sampled_episodes_agree_with_exact_values(make):
    task = SMALL_TASKS[0]
    policy = make(task)
    rewards = policy.play(task, [0], 20_000, seed=0).rewards
    assert abs(rewards.mean() - exact_return(task, policy)) < 4 * rewards.std() / 20_000**0.5


def test_rloo_and_the_oracle_are_unbiased_and_grpo_is_not():
    task = fork_chain(horizon=6)
    policy = TablePolicy(task)
    episodes = policy.play(task, [0] * 10_000, 4, seed=0)
    true = gradient_of(exact_return(task, policy), policy)
    rloo, oracle, grpo = (
        grade_gradients(
            episode_gradients(policy, episodes, m.credit(episodes, Context(task, policy))), true
        )
        for m in (RLOO(), Oracle(), GRPO())
    )
    assert max(rloo.bias, oracle.bias) < 0.1 * true.norm() < grpo.bias / 3
    assert oracle.variance < rloo.variance / 5


def test_the_fast_simulation_of_chapter_03_gives_the_exact_credit():
    chain = ForkChain(horizon=9, forks=3)
    task, policy = chain.as_task(), TablePolicy(chain.as_task(), chain.logits(0.7))
    episodes = policy.play(task, [0], 50, seed=0)
    truth = exact_truth(task, policy, episodes)
    arguments = (
        (episodes.tokens == torch.tensor(chain.script()))[None],
        torch.full((1, 9), 0.7),
        [0, 3, 6],
    )
    torch.testing.assert_close(chain_credit("oracle", *arguments)[0], truth.advantages)
    broadcast = episodes.broadcast(episodes.rewards - truth.values[:, 0])
    torch.testing.assert_close(chain_credit("broadcast", *arguments)[0], broadcast)


def test_enumeration_that_would_not_fit_names_the_alternative(tiny, short_task):
    task = fork_chain(horizon=100)
    with pytest.raises(CourseError, match="exact_truth"):
        enumerate_episodes(task, TablePolicy(task))
    with pytest.raises(CourseError, match="reference_truth"):
        enumerate_replies(short_task, tiny, short_task.problems(1, 0)[0])


def test_reference_values_agree_with_every_possible_completion():
    class OpensWithSo(ArithmeticChains):
        def grade(self, problem, completion):
            return Outcome(float(completion == "so a)"), completion == "so a)")

    task, policy = OpensWithSo(2), load_language_policy(max_tokens=2)
    every, chances = enumerate_replies(task, policy, task.problems(1, 0)[0])
    value, error = reference_value(task, policy, every, 0, 0, rollouts=4000)
    assert chances.sum() == pytest.approx(1, abs=1e-4) and error > 0
    assert abs(value - chances @ every.rewards.double()) < 4 * error


@pytest.mark.parametrize(
    "task", [ArithmeticChains(12), ArithmeticChains(4, 0, format_reward=0.5, ask_for_tags=False)]
)
def test_near_exact_values_agree_with_many_rollouts(tiny, task):
    episodes = tiny.play(task, task.problems(16, 0), 1, seed=0)
    gap, noise = near_exact_error(task, tiny, episodes, states=12, rollouts=256)
    assert 0 < noise < 0.05 and gap < 2 * noise


def test_near_exact_values_hold_after_training(short_task):
    learner = Learner(short_task, load_language_policy(), GRPO(), Settings(steps=40))
    teaching_loop(learner)
    episodes = learner.policy.play(short_task, short_task.problems(16, 0), 1, seed=0)
    gap, noise = near_exact_error(short_task, learner.policy, episodes)
    assert gap < 2 * noise


def test_both_kinds_of_truth_blame_a_planted_mistake_alone(tiny):
    task, chain = ArithmeticChains(3), Chain(1, ("+3", "*7", "-4"))
    episode = tiny.replay(task, chain, [task.write(chain, [4, 1, 7])])
    near, rolled = near_exact_truth(task, tiny, episode), reference_truth(task, tiny, episode)
    assert (near.advantages < -0.05).nonzero().tolist() == [[0, 8]]
    assert ((near.advantages - rolled.advantages).abs() < 4 * rolled.standard_errors + 0.02).all()
    assert near.advantages.sum() == pytest.approx(-near.values[0, 0].item(), abs=1e-5)


def test_a_completion_that_leaves_the_script_is_marked(tiny, short_task):
    [chain] = short_task.problems(1, 0)
    sound = short_task.solution(chain)
    episodes = tiny.replay(short_task, chain, [sound, sound.replace("b)", "c)"), sound + " so so"])
    off_script = near_exact_truth(short_task, tiny, episodes).off_script
    assert not off_script[0].any()
    assert [int(row.nonzero()[0]) for row in off_script[1:]] == [6, 18]


def test_the_gradient_taken_in_unequal_parts_is_that_of_the_mean():
    task, policy = ArithmeticChains(2), nudged_policy(0.005)
    chains = task.problems(40, seed=0)
    whole = gradient_of(near_exact_return(task, policy, chains).mean(), policy)
    torch.testing.assert_close(near_exact_gradient(task, policy, chains), whole)


def test_the_oracles_mean_gradient_is_the_near_exact_gradient():
    task, policy, chain = ArithmeticChains(3), nudged_policy(0.005), Chain(1, ("+3", "*7", "-4"))
    episodes = policy.play(task, [chain], 1500, seed=0)
    credit = near_exact_truth(task, policy, episodes).advantages
    sampled = gradient_of((policy.logprobs(episodes) * credit).sum() / len(episodes), policy)
    true = gradient_of(near_exact_return(task, policy, [chain]).sum(), policy)
    assert F.cosine_similarity(sampled, true, dim=0) > 0.95
    assert sampled.norm().item() == pytest.approx(true.norm().item(), rel=0.15)
