"""The teaching loop. The method is the only part that changes from chapter to chapter."""

from collections.abc import Callable

import torch

from course.functional.losses import ratios
from course.losses import is_clipped, policy_loss
from course.training.learner import Learner, Metrics, StepCallback


def teaching_loop(
    learner: Learner,
    on_step: StepCallback | None = None,
    loss_function: Callable[..., torch.Tensor] = policy_loss,
) -> list[Metrics]:
    settings = learner.settings
    loss_settings = learner.method.loss
    while learner.step < settings.steps:
        batch = learner.begin_step()  # Sample episodes, then ask the method for their credit.

        for _ in range(settings.updates_per_batch):
            learner.optimizer.zero_grad()
            total_loss = clipped_tokens = 0.0
            for part in batch.split(learner.passes_for(batch)):
                logprobs = learner.policy.logprobs(part.episodes)
                old = part.episodes.logprobs
                reference = part.reference_logprobs
                old = logprobs.detach() if learner.ratio_is_only_rounding else old
                loss = loss_function(
                    logprobs, old, reference, part.advantages, part.weights, loss_settings
                )
                loss.backward()
                total_loss += loss.item()
                ratio = ratios(
                    logprobs.detach(), old, part.episodes.mask, loss_settings.per_sequence
                )
                clipped_tokens += is_clipped(ratio, part.advantages, loss_settings).sum().item()
            norm = torch.nn.utils.clip_grad_norm_(learner.parameters, settings.max_grad_norm).item()
            learner.require_finite_gradient(norm)
            learner.optimizer.step()

        clipped = clipped_tokens / batch.episodes.mask.sum().item()
        metrics = learner.end_step(batch, total_loss, norm, clipped)
        if on_step and on_step(metrics):
            break
    return learner.history
