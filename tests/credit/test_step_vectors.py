"""The vectors for GAE, VinePPO and SP³O, which came from running the authors' or verl's code."""

from functools import partial

import pytest
import torch
from support.vectors import assert_matches, doubles, vectors
from torch.nn.utils.rnn import pad_sequence

from course.credit import Context
from course.credit.sp3o import SP3O
from course.credit.vineppo import VinePPO
from course.episodes import Episodes
from course.functional.gae import gae, returns_to_go, whiten
from course.functional.losses import aggregation_weights, value_loss
from course.functional.sp3o import anchor_mask

pytestmark = pytest.mark.reference


def each_case(name):
    return pytest.mark.parametrize("case", vectors(name)["cases"], ids=lambda case: case["name"])


def padded(rows, dtype=torch.float64):
    return pad_sequence([torch.tensor(row, dtype=dtype) for row in rows], batch_first=True)


def episodes_of(mask, rewards, step_ids=None):
    rows = torch.arange(len(mask))
    return Episodes(
        tokens=mask.long(),
        mask=mask,
        logprobs=torch.zeros(mask.shape),
        step_ids=torch.zeros_like(mask).long() if step_ids is None else step_ids,
        rewards=doubles(rewards),
        success=doubles(rewards) > 0,
        truncated=torch.zeros_like(rows).bool(),
        episode_ids=rows,
        group_ids=rows,
        turns=torch.zeros_like(rows),
        max_tokens=mask.shape[1],
    )


@each_case("gae")
def test_gae(case):
    values, mask = doubles(case["values"]), torch.tensor(case["mask"]).bool()
    advantages = gae(doubles(case["rewards"]), values, mask, case["gamma"], case["lam"])
    assert_matches(advantages, case["expected"]["advantages"])
    assert_matches((advantages + values) * mask, case["expected"]["returns"])
    assert_matches(whiten(advantages, mask), case["expected"]["whitened"], tolerance=1e-4)


class GivenRollouts:
    """A context whose rollouts are the case's. One that was cut short earns nothing."""

    task = None

    def __init__(self, given, episodes):
        starts = episodes.step_starts.tolist()
        self.rewards = {
            (row, starts[row][step]): [reward or 0 for reward in rewards]
            for row, episode in enumerate(given)
            for step, rewards in enumerate(episode["rollout_rewards"])
        }

    def rollouts(self, episodes, prefixes, count):
        states = zip(prefixes.rows.tolist(), prefixes.positions.tolist(), strict=True)
        # Equal means over lists of one length, since K may differ between a case's episodes.
        return torch.stack([doubles(self.rewards[state] or [0]).mean()[None] for state in states])


@each_case("vineppo")
def test_vineppo(case):
    def as_episodes(given):
        steps = [episode["token_step"] for episode in given]
        mask = padded([[1] * len(row) for row in steps]).bool()
        return episodes_of(
            mask, [episode["reward"] for episode in given], padded(steps, torch.long)
        )

    credits = []
    for given, expected in zip(case["episodes"], case["expected"], strict=True):
        episode, cap = as_episodes([given]), len(given["rollout_rewards"]) - 1
        method, context = (
            VinePPO(step_cap=cap, spread_cap=False, whiten=False),
            GivenRollouts([given], episode),
        )
        [credit] = method.credit(episode, context)
        to_come = returns_to_go(credit[episode.step_starts[0]])
        assert_matches(given["reward"] - to_come, expected["values"][:-1])
        assert_matches(credit[episode.step_starts[0]], expected["step_advantages"])
        assert_matches(credit, expected["token_advantages"])
        credits.append(credit.tolist())
    whitened = whiten(padded(credits), as_episodes(case["episodes"]).mask)
    assert_matches(whitened, padded([e["whitened"] for e in case["expected"]]).tolist())


@each_case("sp3o")
def test_sp3o(case):
    given, expected = case["inputs"], case["outputs"]
    rule = (given["ratios"], given["tail_ratio"], given["tail_min_len"])

    def anchors(masks):
        marked = [anchor_mask(torch.tensor([mask]).bool(), *rule)[0] for mask in masks]
        return [row.nonzero()[:, 0].tolist() for row in marked]

    if case["kind"] == "anchors":
        assert anchors([1] * n for n in given["lengths"]) == expected["anchors_for_lengths"]
        assert anchors(given["masks"]) == expected["anchors_for_masks"]
        return
    assert anchors(given["masks"]) == expected["anchors"]

    # The authors' GAE walks through masked positions, so it gets a mask without holes.
    valid, old = padded(given["masks"]).bool(), padded(given["old_values"])
    whole = padded([[1] * len(row) for row in given["masks"]]).bool()
    rewards = episodes_of(whole, given["rewards"]).rewards_by_token
    advantages = gae(rewards, old, whole, given["gamma"], given["lam"])
    targets = advantages + old
    assert_matches(advantages, padded(expected["advantages"]).tolist())
    assert_matches(targets, padded(expected["returns"]).tolist())

    method = SP3O(*rule, critic_warmup=given["warmup_batches"])
    context = Context(None, None, step=given["rollout_index"])
    supervised = method.supervised(episodes_of(valid, given["rewards"]), context)
    values = padded(given["values"]).requires_grad_()
    pooled = supervised / supervised.sum(dim=1).clamp(min=1).sum()  # They count an empty row as 1.
    loss_under = partial(value_loss, values, old, targets, clip=given["value_clip"])
    losses = {
        "loss": loss_under(aggregation_weights(supervised, "sequence")),
        "loss_dense": loss_under(aggregation_weights(valid, "sequence")),
        "loss_pooled": loss_under(pooled),
        "loss_pooled_unclipped": loss_under(pooled, clip=1e9),
    }
    for name, loss in losses.items():
        assert_matches(loss.sum(), expected[name])
    [gradient] = torch.autograd.grad(losses["loss"].sum(), values)
    assert_matches(gradient, padded(expected["grad"]).tolist())
