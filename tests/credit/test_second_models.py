"""A method's own models, beside a language model: their memory, precision and checkpoints."""

import random
from dataclasses import replace

import pytest
import torch
from support.learners import nudged_policy, whole_and_resumed

from course.cli.bench.random_model import CoinToss
from course.credit import Context, make_method
from course.policies import load_language_policy
from course.policies.critics import LanguageCritic
from course.policies.loading import precision_for
from course.training.config import make_config
from course.training.estimates import estimate_memory

SECOND_POLICIES = ["istar", "itpo", "sweet_rl"]
LEARNED = [*SECOND_POLICIES, "red", "scar", "archer"]
QUICK = {"archer": {"critic_updates": 2, "critic_warmup": 0}}


class Kept:
    """Counts the bytes that wait for a backward pass, and remembers the most."""

    now = most = 0

    def __init__(self, tensor):
        self.tensor = tensor.detach()
        Kept.now += tensor.nbytes
        Kept.most = max(Kept.most, Kept.now)

    def __del__(self):
        Kept.now -= self.tensor.nbytes


def two_updates(model, name):
    """The second update's gradient, the most rows in a pass, and the most bytes kept."""
    policy = nudged_policy(model=model, max_tokens=12, device="cpu")
    context = Context(CoinToss(steps=2, shots=0), policy, 2, 4, random.Random(0))
    episodes, method, rows = context.sample(), make_method(name, **QUICK.get(name, {})), []
    method.prepare(context)
    own = method.outcome if name in ("red", "scar") else method.auxiliary
    for module in own.model.modules():
        if isinstance(module, LanguageCritic):
            module.is_small = False
        if isinstance(module, torch.nn.Embedding):
            module.register_forward_hook(lambda _, __, output: rows.append(len(output)))
    Kept.most = Kept.now
    with torch.autograd.graph.saved_tensors_hooks(Kept, lambda kept: kept.tensor):
        for _ in range(2):  # A head starts at zero, so the first does not reach the adapter.
            method.credit(episodes, context)
            method.update(episodes, context)
    gradient = torch.cat([w.grad.flatten() for w in own.weights.values() if w.grad is not None])
    return gradient, max(rows), Kept.most - Kept.now


@pytest.mark.parametrize("name", LEARNED)
def test_little_memory_means_smaller_passes_and_the_same_gradient(chat_model, monkeypatch, name):
    expected, rows, kept = two_updates(chat_model, name)
    monkeypatch.setenv("COURSE_WORKING_MEMORY", "0.0001")
    found, fewer, less = two_updates(chat_model, name)
    assert rows >= 8 and fewer == 1 and less < kept / 2
    assert (found - expected).norm() < 0.01 * expected.norm()


def test_archer_keeps_one_critics_pass_at_a_time(chat_model):
    assert two_updates(chat_model, "archer")[2] < 1.5 * two_updates(chat_model, "red")[2]


@pytest.mark.parametrize(
    ("name", "adapters"), [*((name, 2) for name in SECOND_POLICIES), ("red", 3), ("archer", 6)]
)
def test_the_estimate_counts_a_methods_own_models(chat_model, name, adapters):
    config = make_config(name, "word_problems", str(chat_model), micro_batches=16)
    need, plain = (estimate_memory(c, "cpu") for c in (config, replace(config, method="grpo")))
    assert need.adapters == adapters * plain.adapters
    assert need.training > 4 * plain.training  # Micro-batches cut only the policy's update.


@pytest.mark.parametrize("name", [*SECOND_POLICIES, "grpo"])
def test_a_second_policy_is_in_float32_unless_told_otherwise(chat_model, monkeypatch, name):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))

    def on_a_gpu(**given):
        options = make_config(
            name, "arithmetic", str(chat_model), model_options=given
        ).model_options
        return precision_for(chat_model, torch.device("cuda"), options.get("precision"))

    assert on_a_gpu() == (torch.bfloat16 if name == "grpo" else torch.float32)
    assert on_a_gpu(precision="bfloat16") == torch.bfloat16


@pytest.mark.parametrize("name", LEARNED)
def test_it_still_runs_in_bfloat16(chat_model, name):
    policy = load_language_policy(chat_model, max_tokens=8, precision="bfloat16")
    context, method = (
        Context(CoinToss(steps=2, shots=0), policy, 2, 4),
        make_method(name, **QUICK.get(name, {})),
    )
    method.prepare(context)
    method.update(episodes := context.sample(), context)
    assert 0 < method.credit(episodes, context).norm() < torch.inf


def test_archer_resumes_with_its_old_batches_in_text(tmp_path):
    config = make_config(
        "archer",
        "text_world",
        steps=4,
        prompts=1,
        task_options={"rooms": 3},
        method_options=QUICK["archer"],
    )
    whole, second = whole_and_resumed(config, tmp_path)
    assert second.history == whole.history and whole.history[-1]["value_loss"] > 0
