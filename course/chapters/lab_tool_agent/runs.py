"""The lab's training run, as its recording makes it."""

from collections.abc import Iterator
from typing import Any

import torch

from course.chapters.lab_tool_agent.tool_user import MOST_MOVES, REQUEST, STARTS
from course.credit import make_method
from course.policies.loading import TOOL_USER
from course.tasks import House

SETTINGS: dict[str, Any] = {
    "num_generations": 8,
    "per_device_train_batch_size": 16,
    "max_tool_calling_iterations": MOST_MOVES,
    "max_completion_length": 240,
    "chat_template_kwargs": {"enable_thinking": False},
    "warmup_steps": 3,
    "bf16": False,
    "activation_checkpointing": False,
}
STEPS = 20
LAST_MLP = r".*\.1\.mlp\..*_proj"
ROWS = [{"prompt": [{"role": "user", "content": REQUEST}], "start": room} for room in STARTS[:4]]


def successes(seed: int, method: str, rate: float) -> Iterator[dict[str, float]]:
    """Of each batch, which is played before it is learned from."""
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import PrinterCallback

    from course.training import CreditGRPOTrainer
    from course.training.trl_trainer import quiet_config

    chosen = SETTINGS | {"max_steps": STEPS, "learning_rate": rate, "seed": seed}
    trainer = CreditGRPOTrainer(
        model=str(TOOL_USER),
        method=make_method(method),
        environment_factory=House,
        train_dataset=Dataset.from_list(ROWS),
        peft_config=LoraConfig(r=16, lora_alpha=16, target_modules=LAST_MLP),
        args=quiet_config(torch.device("cpu"), chosen),
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    for row in trainer.state.log_history[:-1]:
        episodes = row["step"] * SETTINGS["per_device_train_batch_size"]
        yield {"episodes": episodes, "success": row["reward"], "moves": row["tools/call_frequency"]}
