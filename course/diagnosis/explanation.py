"""`course.explain`: the value before each step of one completion, and the step that lost most."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from course.diagnosis.rollouts import Prompt, RewardFunction, Roller, for_inference
from course.diagnosis.search import CONFIDENCE, allocate, belongs_before, blame, posterior_curves
from course.errors import CourseError, require_number, require_whole
from course.experiments.intervals import Score, wilson
from course.plumbing.limits import MAX_TOKENS
from course.policies.causal_lm import pieces_of
from course.policies.loading import load_for_inference
from course.policies.steps import StepRule, require_steps, step_starts
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import (
    Rollout,
    Scene,
    ShownEpisode,
    about_the_reference,
    with_step_values,
)

ROLLOUTS_FOR_A_STEP = 10  # On average, under the default budget.
MAX_STEPS = 512
ROUNDS = (0.4, 0.5, 0.85)  # The share of the remaining budget that each one aims to spend.
SETTLED = 0.95
ROLLOUTS_TO_NARROW = 6
EXAMPLES = 8


class Value(float):
    """The mean reward of the rollouts from one point, with the ends of its 95% interval."""

    low: float
    high: float
    rollouts: int

    @classmethod
    def of(cls, score: Score, rollouts: int) -> "Value":
        value = cls(score.value)
        value.low = score.low
        value.high = score.high
        value.rollouts = rollouts
        return value

    def __repr__(self) -> str:
        return f"{self:.2f} ({self.low:.2f} to {self.high:.2f})"


@dataclass(frozen=True, repr=False)
class Explanation:
    steps: list[str]
    values: list[Value]  # Before each step.
    reward: float
    worst_step: int | None  # From 0. None if the rollouts cannot tell.
    worst_text: str  # The part of that step in which the value fell, as far as that is known.
    verdict: str
    tokens: int  # Generated in all.
    lens: Lens

    @property
    def advantages(self) -> list[float]:
        return np.diff([*self.values, self.reward]).tolist()

    def save(self, path: str | Path) -> None:
        """As .html, .png, .svg or .pdf."""
        self.lens.save(path)

    def __repr__(self) -> str:
        lines = [
            f"{value!r:>22}  {step.strip():.70}"
            for value, step in zip(self.values, self.steps, strict=True)
        ]
        return "\n".join([self.verdict, f"{'value before it':>22}  step", *lines])

    def _ipython_display_(self) -> None:
        self.lens._ipython_display_()


def explain(
    model: Any,
    prompt: Prompt,
    completion: str | list[dict[str, Any]],
    reward_fn: RewardFunction | Sequence[RewardFunction],
    *,
    steps: StepRule = "lines",
    budget: int | None = None,
    max_tokens: int | None = None,
    temperature: float = 1.0,
    seed: int = 0,
    tokenizer: Any = None,
    progress: bool = True,
    columns: Mapping[str, Any] | None = None,
    **more_columns: Any,
) -> Explanation:
    """Where did this completion go wrong? Rollouts from before each step measure its value.

    model       a name, a folder, an adapter's folder, or a loaded model
    prompt      text, which is read as it is, or messages, which get the chat template
    reward_fn   as in TRL. Any further keyword is one of its columns, with this prompt's value
    steps       "lines", "paragraphs", "sentences", or a function that cuts the text into a list
    budget      the most tokens to generate. By default, enough for ten rollouts from each step
    max_tokens  the limit on a completion. By default twice this one's length, plus 32
    """
    if isinstance(completion, list) and completion and isinstance(completion[-1], dict):
        completion = completion[-1].get("content", "")
    if not (isinstance(completion, str) and completion.strip()):
        raise CourseError(f"The completion is empty, or is not text: {completion!r:.80}.")
    reward_fns: list[Any] = list(reward_fn) if isinstance(reward_fn, list | tuple) else [reward_fn]
    if not (reward_fns and all(map(callable, reward_fns))):
        raise CourseError(f"reward_fn must be a function, but it is {reward_fn!r:.80}.")
    require_steps(steps)
    require_number("temperature", temperature, 0.01)
    model, tokenizer = load_for_inference(model, tokenizer)
    given = {**(columns or {}), **more_columns}
    roller = Roller(model, tokenizer, prompt, reward_fns, given, temperature, seed)

    tokens = tokenizer.encode(completion, add_special_tokens=False)
    if len(tokens) > min(roller.room, MAX_TOKENS):
        raise CourseError(
            f"The completion is too long: it has {len(tokens)} tokens, and beside this prompt the "
            f"model has room for {max(0, min(roller.room, MAX_TOKENS))}."
        )
    max_tokens = int(min(max_tokens or 2 * len(tokens) + 32, roller.room))
    require_whole("With this completion, max_tokens", max_tokens, len(tokens))
    with for_inference(model):
        search = _Search(roller, tokens, steps, max_tokens, budget)
        with tqdm(
            total=search.budget, desc="rollouts", unit="token", disable=not progress, leave=False
        ) as search.bar:
            return search.run()


class _Search:
    def __init__(
        self,
        roller: Roller,
        tokens: list[int],
        steps: StepRule,
        max_tokens: int,
        budget: int | None,
    ) -> None:
        self.roller = roller
        self.tokens = tokens
        self.max_tokens = max_tokens
        self.pieces = pieces_of(roller.tokenizer, tokens)
        self.starts = step_starts(self.pieces, steps)
        if len(self.starts) > MAX_STEPS:
            raise CourseError(
                f"The completion has over {MAX_STEPS} steps. Cut it into larger ones."
            )
        has_ended = tokens[-1] in roller.end_ids
        [self.reward] = roller.rewards([tokens + roller.end_ids[:1] * (not has_ended)])
        if math.isnan(self.reward):
            raise CourseError("The reward function returned None for this completion.")
        self.found: dict[int, list[tuple[list[int], float]]] = defaultdict(list)  # By place.
        self.has_own_budget = budget is not None
        self.budget = self.usual_budget() if budget is None else budget
        require_whole("budget, which counts generated tokens,", self.budget, 1)
        self.bar: Any = None

    def usual_budget(self) -> int:
        return int(ROLLOUTS_FOR_A_STEP * sum(map(self.expected_length, self.starts)))

    @property
    def left(self) -> int:
        return self.budget - self.roller.tokens_spent

    def roll_out(self, counts: Mapping[int, int]) -> None:
        places = [place for place, count in counts.items() for _ in range(count)]
        ended = self.roller.finish([self.tokens[:p] for p in places], self.max_tokens, self.left)
        self.bar.update(self.roller.tokens_spent - self.bar.n)
        # Keeping only the rollouts that ended in time would favour short ones.
        unfinished = {place for place, tokens in zip(places, ended, strict=True) if not tokens}
        kept = [
            (p, tokens)
            for p, tokens in zip(places, ended, strict=True)
            if tokens and p not in unfinished
        ]
        rewards = self.roller.rewards([tokens for _, tokens in kept]) if kept else []
        for (place, tokens), reward in zip(kept, rewards, strict=True):
            if not math.isnan(reward):
                self.found[place].append((tokens[place:], reward))

    @property
    def range(self) -> tuple[float, float]:
        """Of the rewards so far, or 0 to 1 while they are all equal."""
        seen = [self.reward, *(reward for own in self.found.values() for _, reward in own)]
        return (min(seen), max(seen)) if min(seen) < max(seen) else (min(0, *seen), max(1, *seen))

    def scaled(self, place: int) -> list[float]:
        low, high = self.range
        return [(reward - low) / (high - low) for _, reward in self.found[place]]

    def curves(self) -> NDArray:
        low, high = self.range
        return posterior_curves(
            [*map(self.scaled, self.starts)], (self.reward - low) / (high - low)
        )

    def expected_length(self, place: int) -> float:
        return fmean(
            [len(self.tokens) + 1 - place, *(len(tokens) for tokens, _ in self.found[place])]
        )

    def lengths(self) -> NDArray:
        return np.array([self.expected_length(start) for start in self.starts])

    def take_round(self, counts: NDArray) -> NDArray:
        """So many more rollouts from before each step. Returns the new curves."""
        self.roll_out(dict(zip(self.starts, counts.astype(int).tolist(), strict=True)))
        return self.curves()

    def run(self) -> Explanation:
        first_share, *later_shares = ROUNDS
        each = first_share * self.left / self.lengths().sum()
        curves = self.take_round(np.diff(np.ceil(each * np.arange(len(self.starts) + 1))))
        if not self.has_own_budget:  # Now we know how long the rollouts are.
            self.budget = self.bar.total = max(self.usual_budget(), self.roller.tokens_spent)
        for share in later_shares:
            if blame(curves).max() >= SETTLED:
                break
            curves = self.take_round(allocate(curves, self.lengths(), share * self.left))
        chances = blame(curves)
        worst = int(chances.argmax())
        is_mixed = any(r != self.reward for own in self.found.values() for _, r in own)
        if not (is_mixed and chances[worst] >= CONFIDENCE):
            return self.explanation(curves, None, (0, 0))
        return self.explanation(curves, worst, self.narrowed(worst, curves))

    def narrowed(self, step: int, curves: NDArray) -> tuple[int, int]:
        """The tokens within the step over which the value falls, by bisection."""
        first, last = [*self.starts, len(self.tokens)][step : step + 2]
        before, after = curves[:, step : step + 2].mean(axis=0).clip(0.03, 0.97)
        while last - first > 1:
            middle = (first + last) // 2
            if self.left < 1.2 * ROLLOUTS_TO_NARROW * self.expected_length(middle):
                break
            spent = self.roller.tokens_spent
            self.roll_out({middle: ROLLOUTS_TO_NARROW})
            odds = belongs_before(self.scaled(middle), before, after)
            if abs(odds) > math.log(10):
                first, last = (middle, last) if odds > 0 else (first, middle)
            elif (
                self.roller.tokens_spent == spent
                or len(self.found[middle]) > 4 * ROLLOUTS_TO_NARROW
            ):
                break
        return first, last

    def value(self, place: int, guesses: NDArray) -> Value:
        """A state that the budget did not reach takes its neighbours' word."""
        low, high = self.range
        scaled = self.scaled(place)
        score = wilson(sum(scaled), len(scaled)) if scaled else (guesses.mean(), 0, 1)
        return Value.of(Score(*(float(low + (high - low) * x) for x in score)), len(scaled))

    def explanation(self, curves: NDArray, worst: int | None, span: tuple[int, int]) -> Explanation:
        bounds = itertools.pairwise([*self.starts, len(self.tokens)])
        texts = ["".join(self.pieces[first:last]) for first, last in bounds]
        values = [self.value(start, curves[:, i]) for i, start in enumerate(self.starts)]
        worst_text = "".join(self.pieces[slice(*span)])
        verdict = self.verdict(curves, [*values, self.reward], worst, worst_text)
        best = self.range[1]
        shown = ShownEpisode(
            label="1",
            prompt=self.roller.shown_prompt,
            reward=round(self.reward, 3),
            solved=self.reward == best,
            pieces=self.pieces,
            credits={},
            rollouts={
                place: [
                    Rollout(self.roller.text(t), r == best, 1)
                    for t, r in self.found[place][:EXAMPLES]
                ]
                for place in self.starts
            },
            tallies={
                p: (sum(r == best for _, r in self.found[p]), len(self.found[p]))
                for p in self.starts
            },
            note=verdict,
            focus=None if worst is None else span[0],
        )
        shown = with_step_values(shown, self.starts, values, self.reward)
        shown = replace(
            shown, bounds={p: (v.low, v.high) for p, v in zip(self.starts, values, strict=True)}
        )
        counts = sorted({value.rollouts for value in values})
        about = about_the_reference(f"{counts[0]} to {counts[-1]}" if counts[1:] else counts[0])
        scene = Scene([shown], "reference", about_truth=about, has_curve=True)
        name = Path(self.roller.model.name_or_path).name
        lens = Lens({"": scene}, "", title=f"The value of each step, under {name or 'the model'}")
        return Explanation(
            texts, values, self.reward, worst, worst_text, verdict, self.roller.tokens_spent, lens
        )

    def verdict(self, curves: NDArray, values: list[float], worst: int | None, text: str) -> str:
        rewards = {reward for own in self.found.values() for _, reward in own}
        if worst is not None:
            fall = f"the value falls from {values[worst]:.2f} to {values[worst + 1]:.2f}"
            return (
                f"Step {worst + 1} of {len(self.starts)} did the most harm: {fall}, at "
                f"{text.strip()!r:.80}."
            )
        if not rewards:
            return "Cannot tell: the budget ran out before any rollout was scored. Raise it."
        if rewards == {self.reward}:
            return f"Cannot tell which step mattered: every rollout also earned {self.reward:g}."
        if self.reward == self.range[1]:
            return "No step can be blamed: the rollouts show no clear fall in value."
        return "Cannot tell which step did the most harm: no fall stands out. Raise the budget."
