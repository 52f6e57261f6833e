"""The benchmark in English: a pretrained model's completions, with a reference value for each step.

docs/arena.md describes it, and `course.experiments.english` records it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Bool, Float
from safetensors.torch import load_file
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError, look_up, one_of
from course.functional.gae import td_errors
from course.plumbing.files import DATA, read_versioned_json
from course.policies.batches import pad_rows
from course.tasks.questions.base import Question

ENGLISH_FORMAT = 1
ENGLISH = DATA / "english"
REFERENCE_ROLLOUTS = 32  # So a value's standard error is at most 0.5 / sqrt(32), or 0.088.
SPLITS = ("test", "development", "training")


@dataclass(frozen=True)
class State:
    """The point before a step, and how the rollouts from it ended."""

    position: int  # The number of tokens before it.
    outcomes: str = ""  # A 1 or a 0 for each rollout. The first 32 make the reference.
    mean_length: float = 0.0
    examples: Sequence[tuple[str, bool]] = ()  # A few of the rollouts, and whether each is right.


@dataclass(frozen=True)
class Completion:
    tokens: list[int]
    pieces: list[str]
    reward: float
    truncated: bool
    states: list[State]


@dataclass(frozen=True)
class Group:
    """One problem, and the model's completions of it."""

    split: str  # Those for "training" have no rollouts. They are for fitting critics.
    question: Question
    prompt_ids: list[int]
    completions: list[Completion]

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Group":
        completions = [
            Completion(**each | {"states": [State(**state) for state in each["states"]]})
            for each in saved["completions"]
        ]
        question = Question(**saved["question"] | {"options": ()})
        return cls(saved["split"], question, saved["prompt_ids"], completions)


@dataclass(frozen=True, eq=False, repr=False)
class English:
    """Some groups, and whatever else was recorded for each of their tokens."""

    groups: list[Group]
    flat: dict[str, Tensor]  # One entry for each real token, completion after completion.
    about: dict[str, Any]  # The model, the command, and what each recorded thing cost.

    def __repr__(self) -> str:
        return f"<{len(self.completions)} completions of {self.about['model']}>"

    def only(self, is_wanted: Callable[[Group], bool]) -> "English":
        wanted = torch.tensor([is_wanted(group) for group in self.groups])
        sizes = torch.tensor([sum(len(c.tokens) for c in g.completions) for g in self.groups])
        kept = wanted.repeat_interleave(sizes)
        flat = {name: values[kept] for name, values in self.flat.items()}
        return English(list(filter(is_wanted, self.groups)), flat, self.about)

    @cached_property
    def completions(self) -> list[Completion]:
        return [completion for group in self.groups for completion in group.completions]

    def recorded(self, name: str) -> Tensor:
        """As (completions, time), or with a further axis for `hidden_states`."""
        values = look_up("recorded quantity", name, self.flat).float()
        mask = self._tokens[1]
        found = torch.zeros(*mask.shape, *values.shape[1:])
        found[mask] = values
        return found

    @cached_property
    def _tokens(self) -> tuple[Tensor, Tensor]:
        return pad_rows([completion.tokens for completion in self.completions], "right")

    @cached_property
    def episodes(self) -> Episodes:
        tokens, mask = self._tokens
        owners = [i for i, group in enumerate(self.groups) for _ in group.completions]
        prompt_ids, prompt_mask = pad_rows([self.groups[i].prompt_ids for i in owners], "left")
        begins_a_step = torch.zeros_like(tokens)
        for row, completion in enumerate(self.completions):
            begins_a_step[row, [state.position for state in completion.states]] = 1
        rewards = torch.tensor([completion.reward for completion in self.completions])
        return Episodes(
            tokens=tokens,
            mask=mask,
            logprobs=self.recorded("logprobs"),
            entropies=self.recorded("entropies"),
            step_ids=begins_a_step.cumsum(dim=1) - 1,
            rewards=rewards,
            success=rewards > 0,
            truncated=torch.tensor([completion.truncated for completion in self.completions]),
            episode_ids=torch.arange(len(owners)),
            group_ids=torch.tensor(owners),
            turns=torch.zeros(len(owners), dtype=torch.long),
            max_tokens=self.about["max_tokens"],
            problems=tuple(self.groups[i].question for i in owners),
            observations=tuple(self.groups[i].question.text + "\n" for i in owners),
            completions=tuple("".join(completion.pieces) for completion in self.completions),
            prompt_ids=prompt_ids,
            prompt_mask=prompt_mask,
        )

    @cached_property
    def step_mask(self) -> Bool[Tensor, "completions steps"]:
        return self.episodes.step_lengths > 0

    @cached_property
    def outcomes(self) -> Float[Tensor, "completions steps rollouts"]:
        states = [state for completion in self.completions for state in completion.states]
        rewards = torch.tensor([[float(digit) for digit in state.outcomes] for state in states])
        found = torch.zeros(*self.step_mask.shape, rewards.shape[1])
        found[self.step_mask] = rewards
        return found

    @property
    def values(self) -> Float[Tensor, "completions steps"]:
        """The reference value before each step."""
        return self.outcomes[:, :, :REFERENCE_ROLLOUTS].mean(dim=2)

    @property
    def advantages(self) -> Float[Tensor, "completions steps"]:
        """The reference: each step's change in value."""
        return td_errors(self.episodes.rewards, self.values, self.step_mask)


@cache
def _whole(folder: Path) -> English:
    if not (folder / "groups.json").exists():
        study = "english_long" if folder.name == "long" else "english"
        raise CourseError(f"{folder} holds no benchmark. Make one with `course record {study}`.")
    saved = read_versioned_json(folder / "groups.json", ENGLISH_FORMAT)
    flat = load_file(folder / "tokens.safetensors")
    if "hidden_states" in flat:  # They are stored in 8 bits.
        flat["hidden_states"] = flat["hidden_states"] * flat.pop("scales") + flat.pop("offsets")
    return English([*map(Group.from_dict, saved.pop("groups"))], flat, saved)


def load_english(split: str = "test", folder: str | Path = ENGLISH) -> English:
    """`split` is "test", "development", "training", or "long" for the long chains of thought."""
    split = one_of("split", split, [*SPLITS, "long"])
    if split == "long":
        return _whole(Path(folder, "long"))
    return _whole(Path(folder)).only(lambda group: group.split == split)
