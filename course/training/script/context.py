"""What a method may ask for inside a script. TRL does the sampling, with the script's settings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from course.credit import Context
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.policies import LanguagePolicy, Prefixes
from course.policies.rollouts import Rollouts
from course.policies.sampler import rows_at_once
from course.training.script.episodes import episodes_of, turns_of
from course.training.script.tasks import left_to_trl


class ScriptPolicy(LanguagePolicy):
    """The trainer's model, with or without an adapter, read at the script's temperature."""

    encode_prompt = left_to_trl

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # An adapter that was loaded is part of the start, so switching it off would not do.
        weights = self.trainable().values() if hasattr(self.model, "peft_config") else ()
        self._adapter_at_start = [(weight, weight.detach().clone()) for weight in weights]

    @torch.no_grad()
    def reference_logprobs(self, episodes: Episodes) -> PerToken:
        if not self._adapter_at_start:
            return self._start.logprobs(episodes)
        present = [(weight, weight.data) for weight, _ in self._adapter_at_start]
        try:
            for weight, start in self._adapter_at_start:
                weight.data = start.to(weight)
            return self.logprobs(episodes)
        finally:
            for weight, data in present:
                weight.data = data

    @cached_property
    def _start(self) -> LanguagePolicy:
        """Training changes the model itself, so its start is loaded again, as TRL does."""
        model = self.model.from_pretrained(self.model.name_or_path, dtype=self.model.dtype)
        start = LanguagePolicy(model.to(self.device), self.tokenizer)
        start.temperature = self.temperature
        return start


@dataclass
class ScriptContext(Context):
    policy: ScriptPolicy
    trainer: Any = None

    branch = rewritten = left_to_trl

    def _play(self, problems: Sequence[Any], seed: int) -> Episodes:
        attempts = self.trainer.attempt(problems, self.group_size)
        if not (turns := turns_of(attempts, self.group_size)):
            names = ", ".join(self.trainer.reward_func_names)
            raise CourseError(f"The method's own episodes got no reward but None, from: {names}.")
        return episodes_of(attempts, turns, self.group_size, self.policy)

    def _roll_out(
        self, episodes: Episodes, prefixes: Prefixes, count: int, seed: int, budget: int | None
    ) -> Rollouts:
        assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
        assert episodes.problems is not None
        each = prefixes.select(torch.arange(len(prefixes)).repeat_interleave(count))
        rows, starts = each.rows.tolist(), each.positions.tolist()
        prompts = [episodes.prompt_ids[row, episodes.prompt_mask[row]].tolist() for row in rows]
        begun = [episodes.tokens[row, :t].tolist() for row, t in zip(rows, starts, strict=True)]
        stops = (each.positions + (budget or episodes.max_tokens)).clamp(max=episodes.max_tokens)
        replies = self._finished(prompts, begun, stops.tolist())
        problems = [episodes.problems[row] for row in rows]
        rewards = self.trainer.grade(list(zip(problems, prompts, replies, strict=True)))
        lengths = torch.tensor([len(reply) for reply in replies]).long() - each.positions
        scored = _without_gaps(
            torch.tensor(rewards).view(-1, count), episodes.rewards[prefixes.rows]
        )
        return Rollouts(scored, lengths.view(-1, count))

    def _finished(
        self, prompts: list[list[int]], begun: list[list[int]], stops: list[int]
    ) -> list[list[int]]:
        """Each reply, carried on to its end token or its stop. Those of like length go together."""
        replies, model = list(begun), self.policy.model
        padding = self.policy.tokenizer.pad_token_id
        order = sorted(range(len(replies)), key=lambda i: len(replies[i]))
        room = getattr(model.config, "max_position_embeddings", math.inf)
        widest = max(map(len, prompts), default=0) + 2 * max(stops, default=1)
        at_once = len(order) if self.trainer.use_vllm else rows_at_once(model, widest)

        stopped: set[int] = set()

        def goes_on(i: int) -> bool:
            has_ended = replies[i] and replies[i][-1] in self.policy.end_ids
            return not (has_ended or i in stopped) and len(replies[i]) < min(
                stops[i], room - len(prompts[i])
            )

        while chunk := list(filter(goes_on, order))[:at_once]:
            texts = [prompts[i] + replies[i] for i in chunk]
            most = min(max(stops[i] - len(replies[i]) for i in chunk), room - max(map(len, texts)))
            for i, (more, _) in zip(chunk, self.trainer.complete(texts, most), strict=True):
                replies[i] = (replies[i] + more)[: stops[i]]
                # It is taken up again only if the limit ended it, and not a stop string.
                if self.trainer.use_vllm or len(more) < most or more[-1] == padding:
                    stopped.add(i)
        return replies


def _without_gaps(rewards: Tensor, own: Tensor) -> Tensor:
    """An unscored rollout takes the mean of its state's others, or else the `own` reward."""
    means = rewards.nanmean(dim=1)
    return rewards.where(~rewards.isnan(), means.where(~means.isnan(), own)[:, None])
