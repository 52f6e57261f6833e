"""A user's TRL script as a method sees it: as a task, a policy and a context."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import torch
from torch import Tensor

from course.credit import Context
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.policies import LanguagePolicy, Prefixes
from course.policies.batches import unpadded
from course.policies.decoding import rows_at_once
from course.policies.rollouts import Rollouts
from course.policies.sampler import sample_rollouts
from course.tasks import Reference, SingleTurnTask, TextTask
from course.tasks.text import Split
from course.training.trl.feed import Row
from course.training.trl.script_episodes import episodes_of, turns_of

LAST_LINE = re.compile(r"(?P<cue>.*(?:Answer:|####))?(?P<answer>.*)")


def left_to_trl(*_: Any, **__: Any) -> NoReturn:
    raise CourseError(
        "This method writes or grades text in a way of its own, which a TRL script leaves to TRL. "
        "Train it with `course train`, where --task FILE.py:CLASS takes a task of yours."
    )


class ToolDataset(TextTask[Row]):
    """An episode may have several turns, and cannot be taken up again from the middle."""

    start = left_to_trl

    def __init__(self, rows: Any, reference_column: str) -> None:
        self.rows = rows
        self.reference_column = reference_column

    def problems(self, count: int, seed: int, split: Split = "train") -> list[Row]:
        if not hasattr(self.rows, "__len__"):  # A stream.
            return list(self.rows.shuffle(seed=seed % 2**32).take(count))
        return [self.rows[i] for i in random.Random(seed).choices(range(len(self.rows)), k=count)]

    def solution(self, problem: Row) -> str:
        if self.reference_column not in problem:
            raise CourseError(
                f"It reads a solution from the column '{self.reference_column}', but the data set "
                f"has only: {', '.join(problem)}. Add that, or pass reference_column=NAME."
            )
        known = problem[self.reference_column]
        is_chat = isinstance(known, list) and known and isinstance(known[-1], dict)
        return known[-1]["content"] if is_chat else "" if known is None else str(known)


class PromptDataset(ToolDataset, SingleTurnTask[Row]):
    """One completion to each row."""

    prompt = grade = left_to_trl

    def references(self, problem: Row) -> list[Reference]:
        """The last line answers, after its cue if it has one."""
        reasoning, line_break, last = self.solution(problem).strip().rpartition("\n")
        parts = LAST_LINE.match(last)
        assert parts
        return [Reference(reasoning + line_break, parts["cue"] or "", parts["answer"])]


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
        prompts = unpadded(episodes.prompt_ids[each.rows], episodes.prompt_mask[each.rows])
        begun = [
            text[len(prompt) :] for text, prompt in zip(each.texts(episodes), prompts, strict=True)
        ]
        stops = (each.positions + (budget or episodes.max_tokens)).clamp(max=episodes.max_tokens)
        policy = self.policy
        room = getattr(policy.model.config, "max_position_embeddings", math.inf)
        if (
            self.trainer.samples_plainly
            and episodes.prompt_ids.shape[1] + episodes.max_tokens <= room
        ):
            completions = sample_rollouts(
                policy.model, episodes, each, policy.end_ids, seed, budget, policy.temperature
            )
        else:
            completions = self._finished(prompts, begun, stops.tolist())
        problems = [episodes.problems[row] for row in each.rows.tolist()]
        rewards = self.trainer.grade(list(zip(problems, prompts, completions, strict=True)))
        lengths = (
            torch.tensor([len(completion) for completion in completions]).long() - each.positions
        )
        scored = _without_gaps(
            torch.tensor(rewards).view(-1, count), episodes.rewards[prefixes.rows]
        )
        return Rollouts(scored, lengths.view(-1, count))

    def _finished(
        self, prompts: list[list[int]], begun: list[list[int]], stops: list[int]
    ) -> list[list[int]]:
        """Each completion, carried on to its end token or its stop.

        Those of like length go together.
        """
        completions = list(begun)
        model = self.policy.model
        padding = self.policy.tokenizer.pad_token_id
        order = sorted(range(len(completions)), key=lambda i: len(completions[i]))
        room = getattr(model.config, "max_position_embeddings", math.inf)
        widest = max(map(len, prompts), default=0) + 2 * max(stops, default=1)
        at_once = len(order) if self.trainer.use_vllm else rows_at_once(model, widest)

        stopped: set[int] = set()

        def goes_on(i: int) -> bool:
            has_ended = completions[i] and completions[i][-1] in self.policy.end_ids
            return not (has_ended or i in stopped) and len(completions[i]) < min(
                stops[i], room - len(prompts[i])
            )

        while chunk := list(filter(goes_on, order))[:at_once]:
            texts = [prompts[i] + completions[i] for i in chunk]
            most = min(
                max(stops[i] - len(completions[i]) for i in chunk), room - max(map(len, texts))
            )
            for i, (more, _) in zip(chunk, self.trainer.complete(texts, most), strict=True):
                completions[i] = (completions[i] + more)[: stops[i]]
                # It is taken up again only if the limit ended it, and not a stop string.
                if self.trainer.use_vllm or len(more) < most or more[-1] == padding:
                    stopped.add(i)
        return completions

    def columns(self, episodes: Episodes, row: int) -> dict[str, Any]:
        assert episodes.problems is not None
        return episodes.problems[row]

    def grade(self, rows: Sequence[dict[str, Any]], completions: Sequence[str]) -> list[float]:
        end = self.policy.tokenizer.eos_token_id
        ids = [[*self.policy.encode(text), end] for text in completions]
        return self.trainer.grade([(row, [end], own) for row, own in zip(rows, ids, strict=True)])


def _without_gaps(rewards: Tensor, own: Tensor) -> Tensor:
    """An unscored rollout takes the mean of its state's others, or else the `own` reward."""
    means = rewards.nanmean(dim=1)
    return rewards.where(~rewards.isnan(), means.where(~means.isnan(), own)[:, None])
