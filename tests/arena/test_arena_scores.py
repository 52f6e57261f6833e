"""The arena's scores on numbers small enough to work by hand, and the truth that they rest on."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import stats
from torch import tensor

from course.arena.grading import decisive_hits, gradient_moments, rank_correlation, sign_accuracy
from course.arena.results import _jackknife, _means_leaving_one_out, ratio_of_means
from course.arena.suite import ALL_BENCHMARKS, BENCHMARKS, TABLES
from course.arena.tasks import STRENGTHS
from course.credit import Context
from course.truth import agent_return, agent_truth, near_exact_error


def test_signs_are_weighted_by_the_truth_and_zero_earns_half():
    truth = tensor([0.6, -0.2, 0.2, 0.0])
    assert sign_accuracy(tensor([5.0, 1.0, 0.0, -9.0]), truth) == pytest.approx(0.6 + 0.1)
    assert sign_accuracy(torch.zeros(4), truth) == 0.5


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=3, max_size=12))
def test_rank_correlation_is_spearmans_with_ties(pairs):
    credit, truth = tensor(pairs).double().T
    found = rank_correlation(credit, truth)
    if truth.std() == 0:
        assert found.isnan()
    else:
        expected = stats.spearmanr(credit, truth).statistic if credit.std() else 0
        assert found == pytest.approx(expected, abs=1e-9)


def test_rounding_does_not_break_a_tie():
    assert rank_correlation(tensor([1, 1 + 1e-9, 1 + 2e-9]).double(), tensor([1.0, 2, 3])) == 0


def test_the_decisive_step_must_be_found_in_the_right_direction():
    truth = tensor([[0.1, -0.5, 0, 0], [0.1, -0.5, 0, 0], [0.1, -0.5, 0, 0], [0.001, 0, 0, 0]])
    credit = tensor([[3.0, -1, 0, -9], [0, 5, 0, 0], [-1, -1, -1, 0], [1, 0, 0, 0]])
    mask = tensor([True, True, True, False]).expand(4, 4)
    assert decisive_hits(credit, truth, mask).tolist() == pytest.approx([1, 0, 1 / 3])


def test_noise_is_not_counted_as_bias():
    noise = torch.randn(4000, 8, 3, generator=torch.Generator().manual_seed(0))
    found = [gradient_moments(tensor([2.0, 1, 0]) + 2 * n, tensor([7.0, 0, 0])) for n in noise]
    means = {name: np.mean([f[name] for f in found]) for name in found[0]}
    expected = {"along": 2, "across": 1, "variance": 12, "energy": 17}
    assert {name: means[name] for name in expected} == pytest.approx(expected, rel=0.06)


def test_the_jackknife_of_a_mean_is_students_interval():
    samples = [0.2, 0.5, 0.4, 0.9]
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    assert _jackknife(_means_leaving_one_out(samples)) == pytest.approx((0.5, *expected))


def test_the_interval_of_a_share_covers_it_19_times_in_20():
    rng, hits = np.random.default_rng(0), []
    for luck, own, others in rng.normal(0, 0.05, (1000, 3, 8)):
        share = ratio_of_means(0.1 + luck + own, 0.4 + luck + others)
        hits.append(share.low <= 0.25 <= share.high)
    assert np.mean(hits) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("task", TABLES)
def test_the_tables_policies_are_weak_middling_and_strong(task):
    event = BENCHMARKS[task]
    weak, middling, strong = (event.success(event.policy(s)) for s in STRENGTHS)
    assert (weak / strong, middling / strong) == pytest.approx((5 / 85, 50 / 85), abs=0.01)


@pytest.mark.parametrize("strength", STRENGTHS)
@pytest.mark.parametrize("name", ["chains", "reasoning"])
def test_the_truth_holds_for_each_policy_on_a_task_of_one_turn(name, strength):
    task, policy = ALL_BENCHMARKS[name].task, ALL_BENCHMARKS[name].policy(strength)
    episodes = Context(task, policy, 8, 1).sample()
    gap, noise = near_exact_error(task, policy, episodes, states=12)
    assert gap < 2 * noise


def test_an_agents_return_is_its_first_value_and_has_the_right_gradient():
    task, policy = BENCHMARKS["world"].task, BENCHMARKS["world"].policy("middling")
    [layout] = task.problems(1, seed=0)
    value = agent_return(task, policy, layout)
    truth = agent_truth(task, policy, policy.play(task, [layout], 1, seed=0))
    assert value.item() == pytest.approx(float(truth.values[0, 0]), abs=1e-4)
    weights = list(policy.trainable().values())
    slopes = torch.autograd.grad(value, weights)
    length = float(torch.cat([slope.flatten() for slope in slopes]).norm())
    with torch.no_grad():
        for weight, slope in zip(weights, slopes, strict=True):
            weight += 1e-3 * slope / length
    assert (agent_return(task, policy, layout) - value).item() == pytest.approx(1e-3 * length, 0.05)
