"""One episode's credit beside reference values, where no exact truth can be had."""

import random
from dataclasses import dataclass, replace

import torch

from course.credit import Context
from course.episodes import Episodes
from course.errors import CourseError
from course.functional.groups import is_zero_variance
from course.policies import LanguagePolicy, Prefixes
from course.tasks import SingleTurnTask
from course.training import Learner

MAX_GROUPS = 16  # To look through for one with a success and a failure.
MAX_STEPS = 6  # Whose values are measured. Each costs a batch of rollouts.


@dataclass(frozen=True)
class CreditSample:
    """A piece is a token, or in a dialogue a whole turn."""

    prompt: str
    reward: float
    unit: str  # "token" or "turn"
    pieces: list[str]
    steps: list[int]  # To which each piece belongs.
    credit: list[float]  # The method's, for each piece.
    values: list[float]  # The mean reward of rollouts before each step, and after the last.
    errors: list[float]  # Their standard errors.
    rollouts: int

    @property
    def advantages(self) -> list[float]:
        """Each piece's step's change in value."""
        return [self.values[step + 1] - self.values[step] for step in self.steps]


def inspect_credit(learner: Learner, rollouts: int = 64, seed: int = 0) -> CreditSample:
    """The first failure of the first held-out group that also has a success, if one is found."""
    task, policy = learner.task, learner.policy
    if not isinstance(policy, LanguagePolicy):
        raise CourseError("A tabular policy's credit is exact. Use `course.views.lens`.")
    size, rng = learner.settings.group_size, random.Random(seed)
    context = Context(task, policy, 1, size, rng, step=learner.step)
    for problem in task.problems(min(MAX_GROUPS, rollouts), seed, "held_out"):
        group = policy.play(task, [problem], size, rng.getrandbits(63))  # type: ignore[arg-type]
        if not is_zero_variance(group.success.float(), group.group_ids).all():
            break
    rows = group.episode_ids == group.episode_ids[group.success.long().argmin()]
    episode, credit = group.select(rows), learner.method.credit(group, context)[rows].detach()
    assert episode.observations and episode.completions
    prompt = episode.observations[0]
    if isinstance(task, SingleTurnTask):
        unit, [pieces] = "token", policy.pieces(task, episode)
        steps, credit = episode.step_ids[episode.mask], credit[episode.mask]
    else:
        unit, pieces, steps = "turn", list(episode.completions), episode.turns
        episode = replace(episode, step_ids=torch.zeros_like(episode.step_ids))
        credit = (credit * episode.mask).sum(dim=1) / episode.lengths
    values, errors = _reference_values(episode, context, rollouts)
    shown = int((steps < len(values) - 1).sum())
    return CreditSample(
        prompt=prompt,
        reward=float(episode.returns[0]),
        unit=unit,
        pieces=pieces[:shown],
        steps=steps[:shown].tolist(),
        credit=[round(number, 4) for number in credit[:shown].tolist()],
        values=values,
        errors=errors,
        rollouts=rollouts,
    )


def _reference_values(
    episode: Episodes, context: Context, rollouts: int
) -> tuple[list[float], list[float]]:
    states = Prefixes.before_steps(episode)
    measured = states.select(torch.arange(min(len(states), MAX_STEPS + 1)))
    earned = episode.rewards.cumsum(dim=0) - episode.rewards
    returns = context.rollouts(episode, measured, rollouts) + earned[measured.rows, None]
    values, errors = returns.mean(dim=1).tolist(), (returns.std(dim=1) / rollouts**0.5).tolist()
    if len(states) <= MAX_STEPS:  # The episode's end is in sight, and there the value is known.
        values, errors = [*values, float(episode.returns[0])], [*errors, 0.0]
    return [round(value, 4) for value in values], [round(error, 4) for error in errors]
