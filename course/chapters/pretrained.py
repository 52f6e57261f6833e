"""What a chapter's cells for a pretrained model need, besides the student's own code."""

import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from course.chapters.shared_cases import loop
from course.chapters.sources import solved
from course.errors import one_of
from course.plumbing.profiles import (
    SMALL_PRETRAINED_MODEL,
    current_profile,
    folder_for,
    pretrained_model,
)
from course.policies.hardware import require_gpu, use_every_core
from course.policies.loading import TOOL_USER


def pretrained_choice(needs_tools: bool = False) -> str | None:
    """The model that the profile asks to train, if any."""
    profile = current_profile()
    if profile.name == "gpu":
        require_gpu("COURSE_PROFILE is gpu")
    if not profile.trains_pretrained:
        return None
    # The small model that the tests download cannot call tools.
    return str(TOOL_USER) if needs_tools and not profile.full_size else pretrained_model()


def trl_recipe() -> dict[str, Any]:
    """Lab 05b's data set, reward function and settings, for word problems that Qwen3 can fail."""
    from datasets import Dataset

    size = current_profile().size
    draw = partial(loop().word_problem, operations=size(8, smoke=1), largest=999)

    def correct(completions: list[Any], **columns: Any) -> list[float]:
        texts = [c if isinstance(c, str) else c[0]["content"] for c in completions]
        return loop().verify(texts, **columns)

    rows = Dataset.from_list([draw(random.Random(i)) for i in range(400)])
    config = _config(max_completion_length=size(128, smoke=4))
    return {"reward_funcs": correct, "train_dataset": rows, "args": config}


def trl_agent_recipe(environment: type) -> dict[str, Any]:
    """The same for chapter 10's house."""
    from datasets import Dataset

    problem = solved("why_agents_are_harder").house_problem
    rows = Dataset.from_list([problem(random.Random(i)) for i in range(16)])
    limit = current_profile().size(640, smoke=4)
    config = _config(max_completion_length=limit, max_tool_calling_iterations=10)
    return {"environment_factory": environment, "train_dataset": rows, "args": config}


def _config(**settings: Any) -> Any:
    from trl import GRPOConfig

    size = current_profile().size
    use_every_core()
    return GRPOConfig(
        str(folder_for("trl", time.time_ns())),
        max_steps=size(100, smoke=1),
        learning_rate=1e-4,
        num_generations=size(8, smoke=2),
        per_device_train_batch_size=2,
        gradient_accumulation_steps=size(8, smoke=1),
        chat_template_kwargs={"enable_thinking": False},
        bf16=False,
        logging_steps=1,
        save_steps=20,
        log_completions=True,
        num_completions_to_print=0,
        report_to="none",
        **settings,
    )


def capstone_route(route: str) -> tuple[str, Callable, Any]:
    """A model, a function that draws problems, and a `Config` for the student's loop."""
    size = current_profile().size
    chains, words, config = loop().chain_problem, loop().word_problem, loop().Config
    if one_of("ROUTE", route, ("tiny", "cpu", "gpu")) == "tiny":
        return "tiny", partial(chains, operations=4), config(size(20, smoke=1), 2e-3, 2, 4, 24)
    use_every_core()
    if route == "cpu":
        draw = partial(words, operations=1, largest=20)
        return SMALL_PRETRAINED_MODEL, draw, config(size(24, smoke=1), 2e-4, 4, 4, 24)
    require_gpu('ROUTE is "gpu"')
    draw = partial(words, operations=6, largest=999)
    return pretrained_model(), draw, config(size(40, smoke=1), 5e-5, 2, 4, 96)
