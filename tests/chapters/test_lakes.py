from types import SimpleNamespace

import pytest
import torch

from course.chapters.sp3o.lakes import best_actions, random_lake


@pytest.mark.parametrize("seed", range(4))
def test_rounding_does_not_choose_among_a_lakes_equal_actions(seed):
    lake = random_lake(16, seed)
    # Numbering the squares backwards changes nothing but the order in which sums are taken.
    backwards = SimpleNamespace(
        transitions=lake.transitions.flip(0, 2),
        rewards=lake.rewards.flip(0, 2),
        terminal=lake.terminal.flip(0),
    )
    assert torch.equal(best_actions(backwards).flip(0), best_actions(lake))
