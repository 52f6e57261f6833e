"""What a chapter's one cell for TRL needs, besides the student's function."""

import random
import time
from functools import partial
from typing import Any

from course.chapters.shared_cases import loop
from course.plumbing.profiles import current_profile, folder_for, pretrained_model
from course.policies.hardware import require_gpu, use_every_core


def pretrained_choice() -> str | None:
    """The model that the profile asks to train, if any."""
    profile = current_profile()
    if profile.name == "gpu":
        require_gpu("COURSE_PROFILE is gpu")
    return pretrained_model() if profile.trains_pretrained else None


def trl_recipe() -> dict[str, Any]:
    """Lab 05b's data set, reward function and settings, for word problems that Qwen3 can fail."""
    from datasets import Dataset
    from trl import GRPOConfig

    size = current_profile().size
    use_every_core()
    draw = partial(loop().word_problem, operations=size(8, smoke=1), largest=999)

    def correct(completions: list[Any], **columns: Any) -> list[float]:
        texts = [c if isinstance(c, str) else c[0]["content"] for c in completions]
        return loop().verify(texts, **columns)

    config = GRPOConfig(
        str(folder_for("trl", time.time_ns())),
        max_steps=size(100, smoke=1),
        learning_rate=1e-4,
        num_generations=size(8, smoke=2),
        per_device_train_batch_size=2,
        gradient_accumulation_steps=size(8, smoke=1),
        max_completion_length=size(128, smoke=4),
        chat_template_kwargs={"enable_thinking": False},
        bf16=False,
        logging_steps=1,
        save_steps=20,
        log_completions=True,
        num_completions_to_print=0,
        report_to="none",
    )
    rows = Dataset.from_list([draw(random.Random(i)) for i in range(400)])
    return {"reward_funcs": correct, "train_dataset": rows, "args": config}
