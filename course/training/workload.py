"""How much a run asks of its model, if every reply and episode goes on to its limit."""

import random
from dataclasses import dataclass
from typing import Any

from course.credit import ExtraWork, Method, RunSize, make_method
from course.credit.extra_work import PASSES_WITH_A_GRADIENT
from course.errors import CourseError
from course.policies.chat import render_prompt
from course.policies.loading import load_description
from course.policies.reader import reply_limit
from course.tasks import SingleTurnTask, TextTask, make_task
from course.training.config import RunConfig


@dataclass(frozen=True)
class Workload:
    config: RunConfig
    method: Method
    shape: Any  # The model's configuration.
    prompt: int  # In tokens.
    size: RunSize

    @classmethod
    def of(cls, config: RunConfig) -> "Workload":
        task, options = make_task(config.task, **config.task_options), config.model_options
        if not isinstance(task, TextTask):
            raise CourseError("A tabular run needs next to no memory. Name a task in text.")
        thinking = options.get("thinking", False)
        shape, tokenizer = load_description(config.model, thinking)
        return cls(
            config=config,
            method=make_method(config.method, **config.method_options),
            shape=shape,
            prompt=_longest_prompt(tokenizer, task, thinking, options.get("briefed", True)),
            size=RunSize(
                steps=config.settings.steps,
                episodes=config.settings.batch_size,
                turns=1 if isinstance(task, SingleTurnTask) else getattr(task, "horizon", 1),
                reply=config.max_tokens or reply_limit(tokenizer, task, thinking),
            ),
        )

    @property
    def extra(self) -> ExtraWork:
        return self.method.extra_work(self.size)

    def sampling_calls(self) -> list[tuple[int, int]]:
        """Pairs of how many episodes are sampled together, and how often in the whole run."""
        evaluation, batches = (self.config.eval_problems, 2), (self.size.episodes, self.size.steps)
        return [evaluation, batches, *self.extra.sampling]

    def tokens_read(self) -> int:
        """Over the whole run, counting a token once for each pass that it takes, in either way."""
        size, extra = self.size, self.extra
        passes = PASSES_WITH_A_GRADIENT * self.config.settings.updates_per_batch
        passes += bool(self.method.loss.beta or self.config.settings.tether) + extra.passes
        trained_on = size.steps * size.rows
        sampled = size.turns * sum(episodes * times for episodes, times in self.sampling_calls())
        rows = trained_on * passes + sampled + extra.rows_read_once
        return rows * (self.prompt + size.reply) + trained_on * extra.tokens_after_a_row


def _longest_prompt(tokenizer: Any, task: TextTask, thinking: bool, briefed: bool) -> int:
    firsts = [task.start(problem, random.Random(0)).prompt for problem in task.problems(16, seed=0)]
    longest = max(firsts, key=len)
    text = render_prompt(tokenizer, task, longest, thinking, briefed)
    history = getattr(task, "history", 0) * len(tokenizer.tokenize(longest))
    return len(tokenizer.tokenize(text)) + history
