"""00 · Start here: the exercises' answers, and the mistakes that get a hint."""

from torch import Tensor, tensor

from course.chapters.exercise import Exercise, noise, ragged_mask


def _pick(table: Tensor, tokens: Tensor) -> Tensor:
    return table.gather(-1, tokens[..., None])[..., 0]


EXERCISES = {
    "expected_reward": Exercise(
        lambda p, r: (p * r).sum(),
        [(tensor([0.25, 0.75]), tensor([1.0, 0.0])), (noise(5).softmax(0), noise(5, seed=1))],
        {
            "You took a plain mean of the rewards. Likelier outcomes should count for more.": (
                lambda p, r: r.mean()
            ),
            "The probabilities already add up to one, so sum the products. Do not average them.": (
                lambda p, r: (p * r).mean()
            ),
        },
    ),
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
    "masked_mean": Exercise(
        lambda x, mask: x[mask].mean(),
        [
            (tensor([[1.0, 3.0], [5.0, 9.0]]), ragged_mask(2, 1)),
            (noise(3, 5), ragged_mask(5, 1, 3)),
        ],
        {
            "The padding is in your mean. Use the mask to leave it out.": lambda x, mask: x.mean(),
            "You zeroed the padding but still divided by its positions. Count real tokens only.": (
                lambda x, mask: (x * mask).mean()
            ),
        },
    ),
}
