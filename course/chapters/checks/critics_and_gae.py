"""06 · Critics and GAE: its checks, and the mistakes that get a hint."""

from typing import Any

from torch import Tensor, tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import Fault, noise, ragged_mask
from course.chapters.shared_cases import on_real_tokens, opinionated, written_batch

_CASES = [
    (tensor([1.0]), tensor([[0.5, 0.75, 0.25]]), ragged_mask(3).long()),
    (noise(3), noise(3, 5), ragged_mask(5, 1, 3).long()),
]
NO_GRADIENT = "The values have no gradient. Look for `torch.no_grad()` or `.detach()`."


def _valuing(kind: Any) -> Results:
    batch = written_batch()
    values = opinionated(kind(batch.model))(batch)
    if isinstance(values, Tensor) and not values.requires_grad:
        raise Fault(NO_GRADIENT)
    return {"The result": on_real_tokens(values, batch.completion_mask)}


def _learning(kind: Any) -> Results:
    batch = written_batch()
    try:
        kind().update(batch)
    except AttributeError as error:
        if error.name != "optimizer":
            raise
        raise Fault("Compute the loss first. That is what builds `self.optimizer`.") from error
    method = kind(lam=0.5)
    method.values(batch)
    opinionated(method.critic)
    found = {
        "The advantage": on_real_tokens(method(batch), batch.completion_mask),
        "The value loss": method.value_loss(batch),
    }
    method.update(batch)
    return found | {"After `update`, the value": method.values(batch) * batch.completion_mask}


EXERCISES = {
    "td_errors": FromSource(
        _CASES,
        {
            "The sign is reversed. The TD error is what follows, minus the value now.": (
                "following - values",
                "values - following",
            ),
            "That is Monte Carlo's error. Only the last token is followed by the reward.": (
                "following - values",
                "rewards[:, None] - values",
            ),
            "A short row's last token is followed by the padding's value, and not by its reward.": (
                "F.pad(mask[:, 1:], (0, 1))",
                "F.pad(torch.ones_like(mask)[:, 1:], (0, 1))",
            ),
            "The reward is missing. It takes the next value's place after the last token.": (
                "rewards[:, None])",
                "0.0)",
            ),
            "Return 0 on the padding.": ("errors * mask", "errors"),
        },
    ),
    "gae": FromSource(
        [(*case, lam) for case in _CASES for lam in (0.5, 1.0, 0.0)],
        {
            "You loop forwards, so each token sees only the next TD error. Work backwards.": (
                "reversed(range(estimates.shape[1] - 1))",
                "range(estimates.shape[1] - 1)",
            ),
            "λ is missing. Each later term fades by that factor.": ("lam * est", "est"),
        },
    ),
    "Critic": FromSource(
        _valuing,
        {
            "This is the shift by one. That value has already seen its token.": (
                "-time - 1 : -1",
                "-time:",
            ),
            NO_GRADIENT: ("[:, :, 0]", "[:, :, 0].detach()"),
        },
    ),
    "PPO": FromSource(
        _learning,
        {
            "Whiten the advantages.": ("whiten(estimates, batch.completion_mask)", "estimates"),
            "Pass `self.lam` to `gae`.": ("mask, self.lam)", "mask, 1.0)"),
            "The value loss counts the padding. Take the mean over real tokens.": (
                "errors[batch.completion_mask.bool()]",
                "errors",
            ),
            "The critic takes one step. It should take two.": ("range(2)", "range(1)"),
            "The critic's gradients add up. Call `zero_grad` before each `backward`.": (
                "self.optimizer.zero_grad()",
                "pass",
            ),
        },
    ),
}
