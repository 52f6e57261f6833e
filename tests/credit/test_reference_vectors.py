import pytest
import torch
from support.vectors import assert_matches, doubles, vectors

from course.credit import dr_grpo_advantages, grpo_advantages, rloo_advantages
from course.functional.losses import (
    KL_ESTIMATORS,
    aggregation_weights,
    clipped_surrogate,
    gspo_token_ratio,
)
from course.losses import LossSettings, policy_loss

pytestmark = pytest.mark.reference

VECTORS = vectors("grpo")
ESTIMATORS = {"grpo": grpo_advantages, "dr_grpo": dr_grpo_advantages, "rloo": rloo_advantages}
# With a limit of one token, the constant average is the plain sum that the vectors hold.
AGGREGATIONS = {
    "token_mean": "token",
    "seq_mean_token_mean": "sequence",
    "seq_mean_token_sum": "constant",
}


@pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: case["name"])
def test_advantages(case):
    for name, expected in case["expected"].items():
        assert_matches(
            ESTIMATORS[name](doubles(case["rewards"]), torch.tensor(case["group"])), expected
        )


@pytest.mark.parametrize("case", VECTORS["loss_cases"], ids=lambda case: case["name"])
def test_losses_gradients_and_kl(case):
    old, reference, advantages = (doubles(case[k]) for k in ("old_logp", "ref_logp", "advantages"))
    mask, low, high = torch.tensor(case["mask"]).bool(), case["eps_low"], case["eps_high"]
    for name, expected in case["expected"].items():
        logprobs = doubles(case["logp"]).requires_grad_()
        if name in KL_ESTIMATORS:
            assert_matches(KL_ESTIMATORS[name](logprobs, reference) * mask, expected)
            continue
        if name == "gspo_token":
            surrogate = clipped_surrogate(
                gspo_token_ratio(logprobs, old, mask), advantages, low, high
            )
            loss = -(surrogate * aggregation_weights(mask, "sequence")).sum()
        else:
            weights = aggregation_weights(mask, AGGREGATIONS[name], max_tokens=1)
            settings = LossSettings(clip_low=low, clip_high=high)
            loss = policy_loss(logprobs, old, None, advantages, weights, settings)
        assert_matches(loss, expected["loss"])
        assert_matches(torch.autograd.grad(loss, logprobs)[0], expected["grad"])
