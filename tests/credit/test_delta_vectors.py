"""DelTA against outputs of its authors' code."""

import pytest
import torch
from support.vectors import doubles, vectors

from course.credit.delta import DelTA
from course.functional.delta import discriminate, self_normalised, token_proxies
from course.functional.losses import aggregation_weights
from course.losses import policy_loss

pytestmark = pytest.mark.reference


@pytest.mark.parametrize("case", vectors("delta")["cases"], ids=lambda case: case["name"])
def test_delta(case):
    given, mask = case["inputs"], torch.tensor(case["inputs"]["mask"]).bool()
    advantages = doubles(given["advantage"]).repeat_interleave(mask.sum(dim=1))
    proxies = token_proxies(doubles(given["hidden"])[mask], doubles(given["prob"])[mask])

    def padded(flat):
        return torch.zeros(mask.shape, dtype=torch.float64).masked_scatter(mask, flat)

    found = {}
    for stage, refinements in (("init", 0), ("final", given["K"])):
        centroids, temperatures, scores = discriminate(proxies, advantages, refinements)
        for i, side in enumerate(("pos", "neg")):
            found[f"mu_{side}_{stage}"] = centroids[i]
            found[f"gamma_{side}_{stage}"] = temperatures[i]
    weights = bounded_weights(scores, given["lam_min"], given["lam_max"])
    method = DelTA(given["K"], given["lam_min"], given["lam_max"])
    credit = padded(advantages * method.weights(proxies, advantages, context=None))
    found |= {
        "coef": padded(weights),
        "normaliser": self_normalised(weights)[0] / weights[0],
        "coef_normalised": padded(self_normalised(weights)),
        "weighted_advantage": credit,
    }
    if "ratio" in given:
        new, shares = doubles(given["ratio"]).log(), aggregation_weights(mask, method.loss.average)
        found["loss"] = policy_loss(new, torch.zeros_like(new), None, credit, shares, method.loss)
    assert set(found) == set(case["outputs"])
    for name, expected in case["outputs"].items():
        torch.testing.assert_close(found[name], doubles(expected), rtol=1e-4, atol=1e-5, msg=name)


def bounded_weights(scores, lam_min=0.8, lam_max=1.2):
    return lam_min + (lam_max - lam_min) * scores
