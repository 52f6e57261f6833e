"""Policies and learners for tests, and their gradients."""

import torch

from course.policies import load_language_policy
from course.tasks import TextWorld
from course.training import Learner, teaching_loop
from course.training.checkpoint import load_checkpoint, save_checkpoint


def nudged_policy(size=0.02, **options):
    """The tiny model with a non-zero adapter, so that both LoRA matrices and the KL matter."""
    policy = load_language_policy(**options)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, parameter in policy.trainable().items():
            if "lora_B" in name:
                parameter.copy_(size * torch.randn(parameter.shape, generator=generator))
    return policy


def whole_and_resumed(config, folder):
    """Two finished learners: one unbroken, and one that went on from a checkpoint halfway."""
    whole, first, second = (config.build() for _ in range(3))
    teaching_loop(whole)
    teaching_loop(first, lambda metrics: metrics["step"] == config.settings.steps // 2)
    save_checkpoint(first, folder / "saved")
    load_checkpoint(second, folder / "saved")
    teaching_loop(second)
    return whole, second


def record_gradients(optimizer, policy):
    seen, parameters = [], list(policy.trainable().values())
    optimizer.register_step_pre_hook(
        lambda *_: seen.append(torch.cat([p.grad.flatten() for p in parameters]))
    )
    return seen


def gradients(train, task, method, settings):
    model = "tiny-agent" if isinstance(task, TextWorld) else "tiny"
    learner = Learner(task, nudged_policy(model=model), method, settings)
    seen = record_gradients(learner.optimizer, learner.policy)
    train(learner)
    return torch.stack(seen), learner


def assert_same(found, expected, tolerance=1e-3):
    assert found.shape == expected.shape and (expected.norm(dim=-1) > 1e-5).all()
    assert ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < tolerance
