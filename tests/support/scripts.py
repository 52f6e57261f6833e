"""Small TRL scripts, as a user would write them."""

from functools import partial

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from course.chapters.experiments.lab_tool_agent import REQUEST
from course.policies.loading import TOOL_USER
from course.tasks import House, WordProblems
from course.training import CreditGRPOTrainer

QUIET = {"bf16": False, "use_cpu": True, "report_to": "none", "disable_tqdm": True}
SMALL = {
    "max_steps": 1,
    "num_generations": 4,
    "per_device_train_batch_size": 4,
    "gradient_accumulation_steps": 2,
    "max_completion_length": 12,
    "learning_rate": 1e-2,
    "max_grad_norm": 1e9,
    "logging_steps": 1,
    "save_strategy": "no",
    "activation_checkpointing": False,
}


def rows(chat=True):
    task = WordProblems(steps=2, largest=9)
    return Dataset.from_list(
        [
            {
                "prompt": [{"role": "user", "content": q.text}] if chat else q.text,
                "solution": task.solution(q),
                "level": i,
            }
            for i, q in enumerate(task.problems(6, seed=0))
        ]
    )


def scattered(completion_ids, **_):
    """Even a random model's completions differ in this."""
    return [sum(ids) % 7 / 7 for ids in completion_ids]


class Gradients(TrainerCallback):
    def __init__(self):
        self.seen = []

    def on_pre_optimizer_step(self, *args, model, **kwargs):
        self.seen.append(
            torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])
        )


def script(model, folder, method=None, config=None, **arguments):
    """Without a method, the stock trainer. `trainer.gradients` has each update's."""
    defaults = {
        "reward_funcs": scattered,
        "train_dataset": rows(),
        "peft_config": LoraConfig(target_modules="all-linear", task_type="CAUSAL_LM"),
    }
    make = GRPOTrainer if method is None else partial(CreditGRPOTrainer, method=method)
    args = GRPOConfig(str(folder), **QUIET | SMALL | (config or {}))
    trainer, watcher = make(str(model), args=args, **defaults | arguments), Gradients()
    trainer.add_callback(watcher)
    trainer.remove_callback(PrinterCallback)
    trainer.gradients = watcher.seen
    return trainer


def agent_script(folder, method=None, config=None, **arguments):
    starts = [{"prompt": [{"role": "user", "content": REQUEST}], "start": "kitchen"}] * 2
    turns = {
        "max_completion_length": 128,
        "max_tool_calling_iterations": 4,
        "chat_template_kwargs": {"enable_thinking": False},
    }
    given = {"train_dataset": Dataset.from_list(starts), "environment_factory": House}
    return script(
        TOOL_USER, folder, method, turns | (config or {}), reward_funcs=None, **given | arguments
    )


def trained(trainer, **options):
    trainer.train(**options)
    return trainer
