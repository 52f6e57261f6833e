"""00 · Start here: the exercises' answers, and the mistakes that get a hint."""

from torch import Tensor, tensor

from course.chapters.assembly import FromSource
from course.chapters.exercise import Exercise, noise, ragged_mask


def _pick(table: Tensor, tokens: Tensor) -> Tensor:
    return table.gather(-1, tokens[..., None])[..., 0]


EXERCISES = {
    "token_logprobs": Exercise(
        lambda logits, tokens: _pick(logits.log_softmax(1), tokens),
        [
            (tensor([[0.0, 0.0], [0.0, 1.0]]), tensor([0, 1])),
            (noise(3, 5).requires_grad_(), tensor([4, 0, 2])),
        ],
        {
            "Those are the tokens' raw logits. Normalise them with a log-softmax first.": _pick,
            "Those are probabilities. The exercise asks for their logarithms.": (
                lambda logits, tokens: _pick(logits.softmax(1), tokens)
            ),
            "You normalised over positions. The choice is among the vocabulary, the last axis.": (
                lambda logits, tokens: _pick(logits.log_softmax(0), tokens)
            ),
        },
    ),
    "expected_reward": FromSource(
        [
            (tensor([[0.5, 0.5], [0.75, 0.1]]).log(), ragged_mask(2, 1), tensor([1.0, 2.0])),
            (-noise(3, 5).abs() / 4, ragged_mask(5, 1, 3), noise(3, seed=1)),
        ],
        {
            "The padding is in your sum. Use the mask to leave it out.": (
                "(logprobs * mask)",
                "logprobs",
            ),
            "Those weights are logarithms. Exponentiate each completion's total.": (
                "totals.exp()",
                "totals",
            ),
            "The probabilities already add up to one, so sum the products. Do not average them.": (
                "rewards).sum()",
                "rewards).mean()",
            ),
        },
    ),
}
