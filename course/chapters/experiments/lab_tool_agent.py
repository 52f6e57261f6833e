"""11b · Lab: an agent with a tool: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from course.credit import make_method
from course.errors import one_of
from course.experiments.studies import FRESH_SEEDS, Arm, Study
from course.plumbing.profiles import current_profile, pretrained_model
from course.policies.batches import pad_rows
from course.policies.hardware import require_gpu, use_every_core
from course.policies.loading import TOOL_USER, save_tokenizer
from course.policies.pretrain import new_model
from course.tasks.house import DOORS, House

REQUEST = "Find the way to the garden. "
COLOURS = list(DOORS["hall"])
STARTS = list(DOORS)[:-1]
MAX_MOVES = 10
PRETRAINING_STEPS, BATCH = 600, 16
HABIT = 0.5  # The probability of taking a room's favourite door, which is seldom the right one.
FAVOURITES = dict(zip(STARTS, ["red", "green", "blue", "red", "green"], strict=True))

SPECIAL = ["<|endoftext|>", "<|im_end|>", "<|im_start|>"]
TAGS = [f"<{end}{tag}>" for tag in ("think", "tool_call", "tool_response") for end in ("", "/")]
CALL = '<tool_call>\n{{"name": "go", "arguments": {{"door": "{}"}}}}\n</tool_call><|im_end|>'
ANSWER = (
    "\n<|im_start|>user\n<tool_response>\n{}\n</tool_response><|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n"
)


def opening(tokenizer: Any, seen: str) -> str:
    chat = [{"role": "user", "content": REQUEST + seen}]
    return tokenizer.apply_chat_template(
        chat, tools=[House().go], tokenize=False, add_generation_prompt=True, enable_thinking=False
    )


def wander(tokenizer: Any, rng: random.Random, start: str) -> list[str]:
    """One episode's text. The model writes its odd pieces, and the template and tool the rest."""
    house = House()
    pieces = [opening(tokenizer, house.reset(start))]
    while house.room != "garden" and len(pieces) <= 2 * MAX_MOVES:
        odds = [HABIT if door == FAVOURITES[house.room] else (1 - HABIT) / 2 for door in COLOURS]
        [door] = rng.choices(COLOURS, odds)
        pieces += [CALL.format(door), ANSWER.format(house.go(door))]
    return pieces + ["I am out.<|im_end|>"] * (house.room == "garden")


def new_tokenizer() -> Any:
    """Any text can be spelled in bytes, but each fixed stretch of an episode is one token."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    from course.training.trl_trainer import qwen3_chat_template

    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    words = [*TAGS, *DOORS, *COLOURS]

    def knowing(stretches: list[str]) -> Any:
        spelled = [spelling.pre_tokenize_str(text)[0][0] for text in stretches]
        tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *SPECIAL, *words, *spelled]
        core = Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, [], ignore_merges=True))
        core.pre_tokenizer, core.decoder = spelling, decoders.ByteLevel()
        core.add_special_tokens(SPECIAL)
        core.add_tokens(words)
        ends = {"pad_token": SPECIAL[0], "eos_token": SPECIAL[1]}
        return PreTrainedTokenizerFast(
            tokenizer_object=core, chat_template=qwen3_chat_template(), **ends
        )

    seen = House().reset("hall")
    texts = [opening(knowing([]), seen), CALL.format("red"), ANSWER.format(seen), "I am out."]
    between = re.split("|".join(map(re.escape, SPECIAL + words)), SPECIAL[0].join(texts))
    return knowing(sorted({text for text in between if len(text) > 1}))


def record_tool_user(out: Path = TOOL_USER) -> Path:
    """It imitates the wanderer's own tokens. About two minutes on one core."""
    torch.manual_seed(0)
    rng, tokenizer = random.Random(0), new_tokenizer()
    model = new_model(tokenizer)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 3e-3, PRETRAINING_STEPS, pct_start=0.1
    )
    for _ in range(PRETRAINING_STEPS):
        walks = [wander(tokenizer, rng, rng.choice(STARTS)) for _ in range(BATCH)]
        encoded = [tokenizer(walk).input_ids for walk in walks]
        ids, _ = pad_rows([sum(walk, []) for walk in encoded], "right")
        marks = [[i % 2 for i, piece in enumerate(walk) for _ in piece] for walk in encoded]
        labels = ids.where(pad_rows(marks, "right")[0].bool(), -100)
        model(input_ids=ids, labels=labels, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    model.save_pretrained(out)
    save_tokenizer(tokenizer, out)
    return out


SETTINGS: dict[str, Any] = {
    "num_generations": 8,
    "per_device_train_batch_size": 16,
    "max_tool_calling_iterations": MAX_MOVES,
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


def choose_model(route: str | None) -> tuple[str, bool]:
    """Its name or folder, and whether it is the tiny one."""
    usual = "gpu" if current_profile().name == "gpu" else "cpu"
    if one_of("route", route or usual, ("cpu", "gpu")) == "cpu":
        return str(TOOL_USER), True
    require_gpu('ROUTE is "gpu"')
    use_every_core()
    return pretrained_model(), False


RATES = (0.005, 0.01, 0.02, 0.04)
TUNED = {"GRPO": 0.01, "GiGPO": 0.02}  # Each one's best in `tool_rates`.

STUDIES = {
    "tool_rates": Study(
        *[
            Arm(f"{name} at {rate}", successes, {"method": name.lower(), "rate": rate}, (0, 1, 2))
            for name in TUNED
            for rate in RATES
        ]
    ),
    "tool_agent": Study(
        *[
            Arm(name, successes, {"method": name.lower(), "rate": rate}, FRESH_SEEDS)
            for name, rate in TUNED.items()
        ]
    ),
}
