"""Put a run's checkpoint to work with the user's reward function: for advice, and for the lens."""

import itertools
import json
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from course.diagnosis.concentration import (
    MAX_STATES,
    ROLLOUTS_FROM_A_STATE,
    Advice,
    advise,
    measure,
)
from course.diagnosis.explanation import Explanation, explain
from course.diagnosis.folders import RunLog, weights_in
from course.diagnosis.rollouts import RewardFunction, Roller, for_inference
from course.errors import CourseError, require_whole
from course.plumbing.limits import MAX_EPISODES
from course.plumbing.spreadsheets import decoded, read_bytes
from course.plumbing.user_files import load_definition
from course.policies.loading import load_for_inference
from course.policies.steps import StepRule, require_steps
from course.training.assessment import Assessment

BUDGET = 2000  # Rollouts.
PROMPTS_TO_TRY = 16  # For a failure worth explaining.


@dataclass
class Probe:
    """`rows` are a TRL data set's: each has a `prompt`, and the reward functions' columns."""

    run: RunLog
    reward_fns: Sequence[RewardFunction]
    rows: Sequence[Mapping[str, Any]] | None = None
    model: Any = None  # By default, the folder's latest weights.
    steps: StepRule = "lines"
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        require_steps(self.steps)
        if not (source := self.model or weights_in(self.run.folder)):
            raise CourseError(
                f"{self.run.folder} holds no weights as safetensors. Set save_steps, or give "
                "--model."
            )
        if self.rows is None:
            tables = [group.read() for group in self.run.groups[-64:]]
            own = {"step", "completion", "advantage", *self.run.reward_names}
            self.rows = [{k: column[0] for k, column in t.items() if k not in own} for t in tables]
        if not self.rows or "prompt" not in self.rows[0]:
            raise CourseError("Give --data: a file of the training rows, with the column 'prompt'.")
        self.model, self.tokenizer = load_for_inference(source)
        self.limit = self.max_tokens or int(
            max(self.run.series("completions/max_length"), default=256)
        )

    def rollers(self) -> Iterator[Roller]:
        assert self.rows
        order = random.Random(0).sample(range(len(self.rows)), min(len(self.rows), 10_000))
        for seed, number in enumerate(itertools.cycle(order)):
            columns = dict(self.rows[number])
            yield Roller(
                self.model,
                self.tokenizer,
                columns.pop("prompt"),
                self.reward_fns,
                columns,
                seed=seed,
            )

    def advice(self, budget: int = BUDGET) -> Advice:
        """It stops once another completion's rollouts might not fit the budget."""
        dearest = MAX_STATES * ROLLOUTS_FROM_A_STATE
        require_whole("budget, which counts rollouts,", budget, dearest)
        measured = []
        spent = 0
        rollers = self.rollers()
        with for_inference(self.model), tqdm(total=budget, desc="rollouts", disable=None) as bar:
            while spent + dearest <= budget:
                found = measure(next(rollers), self.limit, self.steps)
                measured += [found] if found else []
                spent += found.rollout_rewards.size if found else dearest
                bar.update(spent - bar.n)
        return advise(measured)

    def worst_failure(self, problem: int | None = None) -> Explanation:
        """A failure on a prompt that the model can also solve.

        That is where blame can be placed.
        """
        tried = []
        rollers = itertools.islice(self.rollers(), problem or 0, None)
        with for_inference(self.model):
            for roller in itertools.islice(rollers, PROMPTS_TO_TRY if problem is None else 1):
                group = [t for t in roller.finish([[]] * 8, int(min(self.limit, roller.room))) if t]
                scored = [
                    (r, roller.text(t)) for r, t in zip(roller.rewards(group), group, strict=True)
                ]
                if scored := [
                    (r, text) for r, text in scored if text.strip() and not math.isnan(r)
                ]:
                    tried.append(
                        (fmean(r for r, _ in scored) - min(scored)[0], min(scored)[1], roller)
                    )
                    if sum(r > min(scored)[0] for r, _ in scored) >= 5:
                        break
        if not tried:
            raise CourseError("Every completion was empty, or had no reward but None.")
        _, text, roller = max(tried, key=lambda found: found[0])
        how: dict[str, Any] = {
            "steps": self.steps,
            "tokenizer": self.tokenizer,
            "columns": roller.columns,
        }
        return explain(self.model, roller.prompt, text, self.reward_fns, **how)

    def assessments(self, problems: int, samples: int) -> dict[str, Assessment]:
        """After training, and before it if the weights are an adapter.

        A reward of 1 is a success.
        """
        assert self.rows
        require_whole("problems", min(problems, len(self.rows)), 2)
        require_whole("samples", samples, 1, MAX_EPISODES)

        def assessed() -> Assessment:
            rewards = []
            with for_inference(self.model):
                for roller in itertools.islice(self.rollers(), min(problems, len(self.rows or ()))):
                    group = roller.finish([[]] * samples, int(min(self.limit, roller.room)))
                    rewards.append(roller.rewards([*filter(None, group)]))
            return Assessment(torch.tensor(rewards) >= 1, {})

        if not hasattr(self.model, "disable_adapter"):
            return {"after": assessed()}
        with self.model.disable_adapter():
            before = assessed()
        return {"before": before, "after": assessed()}


def load_reward_function(name: str) -> RewardFunction:
    """From `FILE.py:FUNCTION`."""
    return load_definition(name, "reward", callable, "reward function")


def load_rows(path: Path) -> list[dict[str, Any]]:
    """What `dataset.to_json` or `dataset.to_parquet` wrote. Columns keep their types."""
    import pyarrow.parquet as pq

    raw = read_bytes(path)
    try:
        if raw.startswith(b"PAR1"):
            return pq.read_table(path).to_pylist()
        text = decoded(raw, path).strip()
        rows = (
            json.loads(text)
            if text.startswith("[")
            else [*map(json.loads, filter(str.strip, text.split("\n")))]
        )
        return [dict(row) for row in rows]
    except (ValueError, TypeError) as error:
        raise CourseError(
            f"{path} is not JSON Lines, JSON or parquet ({error}). Write it with "
            "dataset.to_json(...)."
        ) from error
