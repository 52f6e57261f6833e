"""Held-out success, pass@k and their intervals."""

import itertools

import pytest
import torch

from course.training.assessment import Assessment, assess, over_problems, pass_at_k


def test_pass_at_k_counts_every_choice_of_k_samples():
    successes = torch.tensor([[1, 0, 0, 1, 0], [0, 0, 0, 0, 0], [0, 1, 0, 0, 0]]).bool()
    for k in range(1, 6):
        choices = [successes[:, c].any(dim=1) for c in itertools.combinations(range(5), k)]
        torch.testing.assert_close(
            pass_at_k(successes, k), torch.stack(choices).float().mean(dim=0)
        )


def test_intervals_cover_the_truth_when_problems_differ_in_difficulty():
    generator, covered = torch.Generator().manual_seed(0), 0
    for _ in range(400):
        chances = torch.rand(64, 1, generator=generator) ** 3
        found = Assessment(torch.rand(64, 8, generator=generator) < chances, {}).success()
        covered += found.low <= 0.25 <= found.high
    assert 0.92 < covered / 400 < 0.98
    assert over_problems(torch.zeros(100)) == pytest.approx((0, 0, 0.036), abs=1e-3)


def test_an_assessment_keeps_each_problems_samples_together(tiny, short_task):
    found = assess(short_task, tiny, problems=40, samples=16)
    assert found.success().value == pytest.approx(found.means["success"])
    assert found.successes.float().mean(dim=1).std() > 0.2  # Mixed up, it would be near 0.11.
