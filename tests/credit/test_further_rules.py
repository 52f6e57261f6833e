"""Each rule of chapters 18 to 21, on a case worked by hand from its source's formula or code.

Only CAPO's source has a worked example of its own.
"""

import math

import pytest
import torch
from torch import tensor

from course.credit.further.hindsight import (
    hindsight_values,
    information_gains,
    standardised_returns,
)
from course.credit.further.implicit_rewards import (
    against_position,
    contrast_rewards,
    pair_weights,
    shared_out,
    two_level_advantages,
)
from course.credit.further.judged import (
    amplified,
    marks,
    min_form,
    phrase_mask,
    reshared,
    voted_rewards,
)
from course.credit.further.redistribution import score_changes
from course.credit.further.shapley import all_coalitions, exact_shapley, sampled_shapley
from course.credit.further.teams import gated_rewards, mixing_weights, sharp_rewards, within_roles
from course.credit.further.trees import (
    against_parent,
    against_siblings,
    cut_by_doubt,
    prefix_values,
    tree_advantages,
)
from course.credit.further.turn_critics import (
    cautious_advantages,
    discriminator_loss,
    q_targets,
    uneven_gae,
)
from course.errors import CourseError

T, F = True, False
LN3 = math.log(3)
CRITIQUES = [[F, T, F, T], [F, T, T, T], [F, T, F, T], [F, F, T, T]]
CASES = {
    "dpo": (pair_weights, ([1.0, 0], [LN3, 0], [0, 0]), [[0, 2 * 0.25], [0, 0]]),
    "treg": (contrast_rewards, ([LN3, 0], [0, 0.0]), [0.25, 0]),
    "red": (score_changes, ([[0.5, 0.7, 9]], [0.1], [[T, T, F]]), [[0.2, -0.6, 0]]),
    "istar": (
        two_level_advantages,
        ([1.0, 0], [[4.0, 0], [-1, 9]], [[T, T], [T, F]], [0, 0], 2.0),
        [[2.5, 0.5], [-2, 0]],
    ),
    "itpo": (shared_out, ([2.0], [[2 * LN3, 0, 0]], [[2.0, 2, 0]], 2.0), [[1.5, 0.5, 0]]),
    "spro": (against_position, ([[1.0, 5], [3, 9]], [[T, T], [T, F]], [0, 0]), [[-1, 0], [1, 0]]),
    "pure": (min_form, ([[1.0, -1, -9]], [[T, T, F]], 2 / LN3), [[0.25, -0.75, 0]]),
    "finepo": (reshared, ([-1.0], [[4.0, 1]], [[1.0, 2]], 0.5), [[-0.5, -1.25]]),
    "finepo, clipped": (reshared, ([1.0], [[4.0, 1]], [[2.0, 1]], 2.0), [[2, 0]]),
    "capo": (voted_rewards, ([1.0], [[each] for each in CRITIQUES]), [[2, 1, 2, 1]]),
    "hicra": (amplified, ([1.0, -1, -1], [T, T, F], 0.2), [1.2, -0.8, -1]),
    "spo": (cut_by_doubt, ([[F, T, T, F, T, T, T]], 2), [[0, 0, 0, 0, 1, 1, 2]]),
    "spo_tree": (against_parent, ([[1.0, 0.5, 0]],), [[0.5, 0, -0.5]]),
    "tempo": (
        prefix_values,
        ([[1, 2], [1, 3], [2, 2], [1, 2]], [1.0, 0, 0.5, 0], [0, 0, 0, 1]),
        [[0.5, 0.5, 1], [0.5, 0.5, 0], [0.5, 0.5, 0.5], [0, 0, 0]],
    ),
    "archer": (cautious_advantages, ([[0.9], [0.7]], [[0.2], [0.4]]), [0.5]),
    "archer's targets": (q_targets, ([[0.0, 1]], [[0.2, 0.6]], 0.5), [[0.3, 1]]),
    "poad": (
        uneven_gae,
        ([[0.0, 0, 1]], [[0.2, 0.4, 0.6]], [[1.0, 0.5, 0.5]], [[T, T, T]], 0.5),
        [[0.2, 0, 0.4]],
    ),
    "tarl": (marks, ([[T, F, T, F, F]], [[T, T, T, T, F]]), [[1, -1, 1, 0, 0]]),
    "hcapo": (
        hindsight_values,
        (
            [[5 * math.log(0.1), 5 * math.log(0.42), 5 * math.log(0.68), 0]],
            [2.0],
            [[T, T, T, F]],
            0.5,
        ),
        [[0.8 * 0.5, 1.05, 1.2 * 2, 0]],
    ),
    "igpo": (information_gains, ([[0.1, 0.5, 0.4, 0]], [1.0], [[T, T, T, F]]), [[0.4, -0.1, 1, 0]]),
    # The gains 1 and 3 become -1 and 1, and so do the outcomes 0 and 1. The lone episode has none.
    "igpo, separate": (
        standardised_returns,
        ([[1.0, 1], [3, 0], [5, 0]], [[T, T], [T, T], [T, F]], [0, 0, 1], True),
        [[0, 1], [0, -1], [0, 0]],
    ),
    "igpo, joint": (
        standardised_returns,
        ([[0.0, 0], [2, 2]], [[T, T], [T, T]], [0, 0], False),
        [[-2, -1], [2, 1]],
    ),
    "treerl": (
        tree_advantages,
        ([[1, 5, 2], [1, 5, 3], [2, 5, 5]], [1.0, 0, 0], [0, 0, 0]),
        [[1 / 3, 1 / 3, 7 / 6], [1 / 3, 1 / 3, -5 / 6], [-2 / 3] * 3],
    ),
    "stepagent": (discriminator_loss, ([LN3], [0.0, 0]), math.log(4 / 3) + math.log(2)),
    "qllm": (mixing_weights, ([LN3, 0, -99],), [2.25, 0.75, 0]),
    "c3": (against_siblings, ([[1.0, 0, 0, 1], [1, 1, 1, 1]],), [[1, -1, -1, 1], [0, 0, 0, 0]]),
    "ccpo": (
        lambda *outcomes: torch.stack(gated_rewards(*outcomes)),
        ([1.0, 0], [0.0, 0]),
        [[0.76159, -0.76159], [0.73106, -0.73106]],
    ),
    "dr_mas": (
        within_roles,
        ([1.0, 1, 0, 1, 0], [0, 0, 0, 1, 1], [0] * 5),
        [0.57735, 0.57735, -1.1547, 0.70711, -0.70711],
    ),
    "sharp": (sharp_rewards, ([1.0], [[9.0, 1, -1]], [[T, T, F]], 1.0), [[1.45, 1.9, 0]]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_rule_on_a_worked_case(name):
    rule, arguments, expected = CASES[name]
    found = rule(*(tensor(a) if isinstance(a, list) else a for a in arguments))
    torch.testing.assert_close(found.float(), tensor(expected).float(), atol=1e-4, rtol=0)


def test_planning_phrases_are_whole_words_and_may_span_tokens():
    pieces = ["Let", " me", " await", " wa", "it", "."]
    assert phrase_mask(pieces, ["let me", "wait"]) == [T, T, F, T, T, F]


def gloves(coalitions):
    """One left glove, two right ones, and a bystander."""
    return (coalitions[:, 0] & (coalitions[:, 1] | coalitions[:, 2])).float()


def test_shapley_values_of_the_glove_game():
    assert exact_shapley(gloves, 4).tolist() == pytest.approx([2 / 3, 1 / 6, 1 / 6, 0], abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_sampled_values_add_up_and_approach_the_exact_ones(seed):
    table = torch.rand(2, 32, generator=torch.Generator().manual_seed(seed))

    def worth(coalitions):
        return table[:, (coalitions * 2 ** torch.arange(5)).sum(dim=1)]

    one, many = (sampled_shapley(worth, 5, orders, seed) for orders in (1, 4000))
    assert torch.allclose(one.sum(dim=1), table[:, -1] - table[:, 0], atol=1e-6)
    assert torch.allclose(many, exact_shapley(worth, 5), atol=0.03)


def test_too_many_players_are_refused_before_any_work():
    with pytest.raises(CourseError, match="sampled_shapley"):
        exact_shapley(lambda _: pytest.fail("it began to evaluate"), 200)
    assert len(all_coalitions(12).unique(dim=0)) == 4096


def test_c3_gives_no_credit_among_equal_siblings():
    assert not against_siblings(torch.full((1, 3), 0.9)).any()  # Their mean is not exactly 0.9.
