"""DAPO (Yu et al., 2025, arXiv 2503.14476). Its clip and its aggregation are in `losses`."""

from torch import Tensor


def overlong_penalty(lengths: Tensor, max_tokens: int, buffer: float) -> Tensor:
    """A reward that falls from 0 to -1 over the last `buffer` tokens before the limit (Eq. 13).

        R_length = clip((max_tokens - buffer - length) / buffer, -1, 0)

    lengths  (batch,), as is the result

    >>> overlong_penalty(torch.tensor([60, 90, 100]), max_tokens=100, buffer=20)
    tensor([ 0.0000, -0.5000, -1.0000])
    """
    return ((max_tokens - buffer - lengths) / buffer).clamp(-1.0, 0.0)
