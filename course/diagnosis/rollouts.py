"""Finish a user's prompt from any point, and score the results with a TRL reward function."""

import asyncio
import inspect
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from course.errors import CourseError
from course.policies.batches import unpadded
from course.policies.causal_lm import end_tokens
from course.policies.sampler import continue_prompts
from course.policies.weights import unchanging

Prompt = str | list[dict[str, Any]]
RewardFunction = Callable[..., Any]


def call_reward_function(function: RewardFunction, count: int, **columns: Any) -> list[float]:
    """NaN stands for None, which is TRL's mark for a completion that a function does not score."""
    name = getattr(function, "__name__", type(function).__name__)
    from_the_trainer = {
        "trainer_state": SimpleNamespace(global_step=0, max_steps=1, epoch=0.0),
        "log_extra": lambda *_: None,
        "log_metric": lambda *_: None,
    }
    try:
        offered = from_the_trainer | columns
        taken = inspect.signature(function).parameters
        if not any(p.kind is p.VAR_KEYWORD for p in taken.values()):
            offered = {key: value for key, value in offered.items() if key in taken}
        rewards = function(**offered)
        if inspect.iscoroutine(rewards):  # A notebook's own thread already runs an event loop.
            with ThreadPoolExecutor(1) as pool:
                rewards = pool.submit(asyncio.run, rewards).result()
    except Exception as error:
        given = ", ".join(columns)
        raise CourseError(
            f"The reward function '{name}' raised {type(error).__name__}: {error}. It was given: "
            f"{given}."
        ) from error
    try:
        numbers = [math.nan if reward is None else float(reward) for reward in rewards]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != count or any(map(math.isinf, numbers)):
        raise CourseError(
            f"The reward function '{name}' returned {rewards!r:.80} for {count} completions. It "
            f"must return a list of length {count}, with a finite number or None for each."
        )
    return numbers


@dataclass
class Roller:
    """One prompt, with its row's other `columns`."""

    model: Any
    tokenizer: Any
    prompt: Prompt
    reward_fns: Sequence[RewardFunction]
    columns: Mapping[str, Any]
    temperature: float = 1.0
    seed: int = 0
    tokens_spent: int = 0

    def __post_init__(self) -> None:
        self.rng = random.Random(self.seed)
        self.end_ids = end_tokens(self.model, self.tokenizer)
        if isinstance(self.prompt, str):  # As in TRL, only messages get the chat template.
            self.prompt_ids = self.tokenizer.encode(self.prompt)
        elif not (
            isinstance(self.prompt, list)
            and self.prompt
            and all(isinstance(m, dict) and "role" in m for m in self.prompt)
        ):
            raise CourseError(
                "The prompt must be text, or a list of messages with a role and content."
            )
        elif not self.tokenizer.chat_template:
            raise CourseError("This model has no chat template. Give the prompt as text.")
        else:
            options = self.columns.get("chat_template_kwargs") or {}
            text = self.tokenizer.apply_chat_template(
                self.prompt, tokenize=False, add_generation_prompt=True, **options
            )
            self.prompt_ids = self.tokenizer.encode(text, add_special_tokens=False)
        if not self.prompt_ids:
            raise CourseError("The prompt is empty.")

    @property
    def room(self) -> float:
        """For a completion."""
        return getattr(self.model.config, "max_position_embeddings", math.inf) - len(
            self.prompt_ids
        )

    @property
    def shown_prompt(self) -> str:
        return (
            self.prompt if isinstance(self.prompt, str) else str(self.prompt[-1]["content"])
        ).strip()

    def text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True)

    def rewards(self, completions: Sequence[list[int]]) -> list[float]:
        """The sum over the functions. NaN if none scores a completion."""
        count = len(completions)
        texts: list[Any] = [self.text(tokens) for tokens in completions]
        if not isinstance(self.prompt, str):
            texts = [[{"role": "assistant", "content": text}] for text in texts]
        given = {name: [value] * count for name, value in self.columns.items()}
        given |= {
            "prompts": [self.prompt] * count,
            "completions": texts,
            "completion_ids": list(completions),
        }
        each = torch.tensor([call_reward_function(f, count, **given) for f in self.reward_fns])
        return each.nansum(dim=0).masked_fill(each.isnan().all(dim=0), torch.nan).tolist()

    def finish(
        self, begun: Sequence[list[int]], max_tokens: int, budget: float = math.inf
    ) -> list[list[int] | None]:
        """Each completion, to its end or to `max_tokens`.

        None if the budget ran out before that.
        """
        completions = [list(tokens) for tokens in begun]

        def is_over(tokens: list[int]) -> bool:
            return len(tokens) >= max_tokens or (bool(tokens) and tokens[-1] in self.end_ids)

        while (going := [c for c in completions if not is_over(c)]) and budget >= len(going):
            share = int(min(budget / len(going), max_tokens))
            limits = torch.tensor([min(share, max_tokens - len(tokens)) for tokens in going])
            generator = torch.Generator().manual_seed(self.rng.getrandbits(63))
            draws = torch.rand(len(going), int(limits.max()), generator=generator)
            texts = [self.prompt_ids + tokens for tokens in going]
            new = continue_prompts(self.model, texts, limits, draws, self.end_ids, self.temperature)
            for tokens, more in zip(going, unpadded(new.tokens, new.mask), strict=True):
                tokens += more
            self.tokens_spent += int(new.mask.sum())
            budget -= int(new.mask.sum())
        return [tokens if is_over(tokens) else None for tokens in completions]


@contextmanager
def for_inference(model: Any) -> Iterator[None]:
    """Without dropout. The user's model is then put back as it was."""
    training = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.no_grad(), unchanging(model):
            yield
    finally:
        for module, was_training in training.items():
            module.training = was_training
