"""Everything that a method may ask for, and the bill for it."""

import copy
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from jaxtyping import Float
from torch import Tensor

from course.episodes import Episodes, PerRow, PerStep, PerToken
from course.errors import CourseError, DoesNotApply
from course.policies import Critic, LanguagePolicy, Policy, Prefixes, TabularPolicy, roll_out
from course.policies.batches import read_in_passes
from course.policies.reward_models import PRM
from course.policies.rollouts import Rollouts, branch, play_without, with_hints
from course.policies.sampler import score_continuations
from course.rewards.judges import Judge, Verdicts
from course.tasks import SingleTurnTask, TabularTask, Task, TeamTask, TextTask
from course.truth import Truth, true_credit

T = TypeVar("T")


@dataclass
class Cost:
    """Work spent on learning. Evaluation is free, and so is the oracle's truth."""

    episodes: int = 0
    generated_tokens: int = 0
    scored_tokens: int = 0  # Read by the model again, with or without a gradient.
    environment_steps: int = 0  # Completions graded, or actions taken in a tabular task.

    @property
    def tokens(self) -> int:
        """A token costs the same whether it is written or read."""
        return self.generated_tokens + self.scored_tokens


@dataclass
class Context:
    """A method's access to the task and the policy during one step of training."""

    task: Task
    policy: Policy
    prompts: int = 2
    group_size: int = 8
    rng: random.Random = field(default_factory=lambda: random.Random(0))
    cost: Cost = field(default_factory=Cost)
    sampled: list[Episodes] = field(default_factory=list)  # Even those a method threw away.
    step: int = 0  # Steps of training finished so far.

    def sample(self, prompts: int | None = None) -> Episodes:
        """A group of fresh episodes on each of `prompts` training problems."""
        problems = self.task.problems(prompts or self.prompts, self.rng.getrandbits(63))
        episodes = self._play(problems, self.rng.getrandbits(63))
        tokens = int(episodes.mask.sum())
        self.cost.episodes += episodes.count
        self.cost.generated_tokens += tokens
        self.cost.environment_steps += len(episodes) if episodes.states is None else tokens
        self.sampled.append(episodes)
        return episodes

    @torch.no_grad()
    def score(self, episodes: Episodes, *, reference: bool = False) -> PerToken:
        """Log-probabilities under the current policy or the starting one, a group at a time."""
        self.cost.scored_tokens += int(episodes.mask.sum())
        read = self.policy.reference_logprobs if reference else self.policy.logprobs
        return read_in_passes(read, episodes, self.group_size)

    def own_logprobs(self, episodes: Episodes) -> PerToken:
        """Of a fresh batch. If vLLM sampled it, the recorded ones are that engine's."""
        return self.score(episodes) if getattr(self.policy, "engine", None) else episodes.logprobs

    def rollouts(
        self, episodes: Episodes, prefixes: Prefixes, count: int, max_new_tokens: int | None = None
    ) -> Float[Tensor, "prefixes count"]:
        """The reward still to come in `count` fresh rollouts of each prefix.

        Equal prefixes share their rollouts, which are paid for once.
        """
        distinct, places = prefixes.merged(episodes)
        seed = self.rng.getrandbits(63)
        found = self._roll_out(episodes, distinct, count, seed, max_new_tokens)
        tokens = int(found.lengths.sum())
        self.cost.generated_tokens += tokens
        graded = found.rewards.numel() if found.turns is None else int(found.turns.sum())
        self.cost.environment_steps += graded if episodes.states is None else tokens
        return found.rewards[places]

    def branch(self, episodes: Episodes, position: int) -> Episodes:
        """Each episode with a fresh rollout from this position on, in a task of one row."""
        found = branch(self.task, self.policy, episodes, position, self.rng.getrandbits(63))
        new = found.mask[:, position:]
        self.cost.generated_tokens += int(new.sum())
        self.cost.episodes += int(new.any(dim=1).sum())
        self.cost.environment_steps += int((new.any(dim=1) if found.states is None else new).sum())
        return found

    def rewritten(self, episodes: Episodes, completions: Sequence[Sequence[int]]) -> Episodes:
        """The episodes with these completions in place of their own, in a task of one turn."""
        assert isinstance(self.policy, LanguagePolicy) and isinstance(self.task, SingleTurnTask)
        self.cost.scored_tokens += sum(map(len, completions))
        self.cost.environment_steps += len(completions)
        # Drawn from a copy, so that what is sampled next does not depend on this call.
        seed = copy.copy(self.rng).getrandbits(62) + self.cost.environment_steps
        return self.policy.rewritten(self.task, episodes, completions, seed)

    def without(self, episodes: Episodes, present: Tensor, respond: bool = False) -> PerRow:
        """A fresh reward for each of a team's episodes, with only the `present` roles speaking."""
        assert isinstance(self.task, TeamTask) and isinstance(self.policy, TabularPolicy)
        self.cost.generated_tokens += len(episodes) * int(present.sum())
        self.cost.environment_steps += len(episodes) * len(present)
        seed = self.rng.getrandbits(63)
        return play_without(self.task, self.policy, episodes, present, respond, seed)

    def verdicts(self, judge: Judge, episodes: Episodes) -> Verdicts:
        """A judge's opinion of each step. Whatever its size, it is billed for one reading."""
        self.cost.scored_tokens += int(episodes.mask.sum())
        return judge(self.task, self.policy, episodes, self.rng.getrandbits(63))

    def privileged(self, episodes: Episodes) -> Episodes:
        """What a critic may see in training: a table's true states, or a solution in the prompt."""
        if not isinstance(self.task, TextTask):
            return episodes
        assert isinstance(self.policy, LanguagePolicy)
        solutions = [self.task.solution(problem) for problem in episodes.problems or ()]
        return with_hints(self.task, self.policy, episodes, solutions)

    def expert(self, make: Callable[[Any], T]) -> T:
        """`make(task)`: a teacher or its episodes, built from facts that the policy lacks."""
        return make(self.task)

    def read(self, model: Callable[..., Tensor], episodes: Episodes, *more: Tensor) -> Tensor:
        """Any model of the method's own, applied to the episodes."""
        self.cost.scored_tokens += int(episodes.mask.sum())
        return model(episodes, *more)

    def score_continuations(
        self, episodes: Episodes, prefixes: Prefixes, continuations: Sequence[Sequence[int]]
    ) -> Float[Tensor, "prefixes time"]:
        """The log-probability of each token of each continuation, written after its prefix."""
        assert isinstance(self.policy, LanguagePolicy)
        completions = int(episodes.lengths[prefixes.rows.unique()].sum())
        self.cost.scored_tokens += completions + sum(map(len, continuations))
        return score_continuations(self.policy.model, prefixes.texts(episodes), continuations)

    def hidden_states(self, episodes: Episodes) -> Float[Tensor, "rows time width"]:
        """The input of the language model's output layer, just before each token."""
        assert isinstance(self.policy, LanguagePolicy)
        self.cost.scored_tokens += int(episodes.mask.sum())
        return self.policy.hidden_states(episodes)

    def values(self, critic: Critic, episodes: Episodes) -> PerToken:
        """A critic's estimate of the value just before each token, with a gradient."""
        self.cost.scored_tokens += int(episodes.mask.sum())
        return critic(episodes)

    def step_scores(self, prm: PRM, episodes: Episodes) -> PerStep:
        """A PRM's estimate of Q for each step, with a gradient."""
        self.cost.scored_tokens += int(episodes.mask.sum())
        return prm(episodes)

    def recorded(self, episodes: Episodes, name: str) -> Tensor:
        """Something that the benchmark in English holds for each token."""
        raise DoesNotApply(f"It reads the recorded {name}, which only the task english has.")

    def truth(self, episodes: Episodes) -> Truth:
        """The true advantage. Only the oracle may train on it."""
        return true_credit(self.task, self.policy, episodes)

    # In a user's TRL script, TRL does the rest.

    def _play(self, problems: Sequence[Any], seed: int) -> Episodes:
        return self.policy.play(self.task, problems, self.group_size, seed)

    def _roll_out(
        self, episodes: Episodes, prefixes: Prefixes, count: int, seed: int, budget: int | None
    ) -> Rollouts:
        return roll_out(self.task, self.policy, episodes, prefixes, count, seed, budget)

    def columns(self, episodes: Episodes, row: int) -> dict[str, Any]:
        """A row's problem, as a row of a data set. It has a `solution` if the task has one."""
        problem = episodes.problems[row] if episodes.problems else None
        columns = {"problem": problem}
        if isinstance(self.task, SingleTurnTask):
            columns["prompt"] = self.task.prompt(problem)
            with suppress(CourseError):
                columns["solution"] = self.task.solution(problem)
        return columns

    def grade(self, rows: Sequence[dict[str, Any]], completions: Sequence[str]) -> list[float]:
        """The reward of each text, as a completion to that row of `columns`."""
        assert isinstance(self.task, SingleTurnTask)
        self.cost.environment_steps += len(rows)
        pairs = zip(rows, completions, strict=True)
        return [self.task.grade_with_luck(r["problem"], text, self.rng).reward for r, text in pairs]


def require(method: object, is_met: bool, need: str, remedy: str) -> None:
    if not is_met:
        name = type(method).__name__
        raise DoesNotApply(f"{name} needs {need}, which is missing here. {remedy}.")


def require_text(method: object, context: Context, need: str) -> None:
    is_text = isinstance(context.policy, LanguagePolicy)
    require(method, is_text, need, "Use a task in text, such as arithmetic")


def require_one_row(method: object, context: Context, need: str) -> None:
    is_met = isinstance(context.task, SingleTurnTask | TabularTask)
    require(method, is_met, need, "Use a task of one turn, or a tabular one")


def require_team(method: object, context: Context) -> None:
    is_met = isinstance(context.task, TeamTask)
    require(method, is_met, "several roles that share a reward", "Use the task team")
