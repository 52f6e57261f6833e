"""The estimates of a run's memory and work, against what a run really takes."""

from dataclasses import replace

import pytest
import torch
from support.chat_models import QUICK, SEVEN_AND_PPO

from course.cli import main
from course.cli.bench.pretrained import bench_preset
from course.cli.bench.random_model import CoinToss
from course.policies import load_language_policy
from course.training.config import make_config
from course.training.estimates import Workload, estimate_memory


def test_the_estimate_counts_the_weights_and_grows_with_the_run(chat_model, capsys):
    config = make_config("grpo", "word_problems", str(chat_model), model_options={"device": "cpu"})
    need, policy = estimate_memory(config), config.build().policy
    assert need.weights + need.adapters / 4 == 4 * sum(p.numel() for p in policy.parameters())
    assert estimate_memory(replace(config, max_tokens=400)).peak > need.peak
    assert estimate_memory(replace(config, method="ppo")).adapters == 2 * need.adapters
    assert main(["doctor", "--model", str(chat_model), "--method", "GiGPO"]) == 0
    assert "gigpo on text_world" in capsys.readouterr().out


@pytest.mark.parametrize("name", SEVEN_AND_PPO)
def test_the_workload_bounds_the_tokens_that_a_run_reads(chat_model, name):
    small = {"steps": 2, "prompts": 1, "group_size": 4, "max_tokens": 16, "eval_problems": 1}
    options = {"method_options": QUICK.get(name), "task_options": {"shots": 0}}
    config = make_config(name, "word_problems", str(chat_model), **options, **small)
    learner, read = config.build(), []
    learner.task = CoinToss(shots=0)
    # A critic has its own copy of each module, so watch them all.
    embedding = type(learner.policy.model.get_decoder().embed_tokens)

    def count(module, _, output):
        if isinstance(module, embedding):
            read.append(output.shape[:2].numel() * (1 + torch.is_grad_enabled()))

    with torch.nn.modules.module.register_module_forward_hook(count):
        config.train(learner)
    assert 0.25 < sum(read) / Workload.of(config).tokens_read() <= 1


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_footprint_matches_what_autograd_keeps(chat_model, precision):
    policy, kept = load_language_policy(chat_model, lora_rank=1, precision=precision), {}
    own = {p.untyped_storage().data_ptr() for p in policy.parameters()}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    ids = torch.ones(4, 16, dtype=torch.long, device=policy.device)
    mask = ids.tril(12).flip(1)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        output = policy.model.get_decoder()(ids, attention_mask=mask, use_cache=False)
    measured = sum(size for place, size in kept.items() if place not in own) / ids.numel()
    assert output and policy.footprint.activation_bytes == pytest.approx(measured, rel=0.2)


@pytest.mark.weekly
def test_the_gpu_benchmark_projects_a_whole_run(chat_model):
    config = make_config("grpo", "word_problems", str(chat_model), eval_problems=2, max_tokens=8)
    memory, time, estimate = bench_preset(config)
    assert 0.1 < memory["measured"] == estimate["measured"] and time["measured"] > 0
