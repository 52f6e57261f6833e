"""On-policy distillation (Agarwal et al., 2023, arXiv 2306.13649), as credit for sampled tokens."""

from torch import Tensor

from course.functional.tensors import masked, require_shape


def distillation_advantages(teacher_logprobs: Tensor, logprobs: Tensor, mask: Tensor) -> Tensor:
    """Credit each of the student's tokens with how much likelier a teacher finds it.

        A_t = log p_teacher(token) - log p_student(token)

    On average, the policy gradient with these is that of the paper's on-policy loss (§3.1) with
    the reverse KL divergence. The paper sums over the vocabulary, and has no advantages.

    teacher_logprobs  (batch, time). The other tensors and the result have its shape

    >>> distillation_advantages(*torch.tensor([[[-0.5, -4.0]], [[-1.0, -1.0]], [[1.0, 1.0]]]))
    tensor([[ 0.5000, -3.0000]])
    """
    require_shape("teacher_logprobs", teacher_logprobs, mask.shape, "one for each token")
    require_shape("logprobs", logprobs, mask.shape, "one for each token")
    return masked(teacher_logprobs - logprobs, mask).detach()
