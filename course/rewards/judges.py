"""Three judges of steps behind one interface: simulated, our trained verifier, or a chat model."""

import re
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from course.episodes import Episodes, PerStep
from course.errors import CourseError, require_number
from course.plumbing.files import DATA
from course.policies import LanguagePolicy, Policy, load_language_policy
from course.policies.sampler import sample
from course.rewards.generative import GenerativeVerifier
from course.rewards.models import step_labels
from course.tasks import ArithmeticChains, Task
from course.truth import solver_for, true_credit
from course.truth.near_exact import near_exact_applies

TINY_VERIFIER = DATA / "tiny-verifier"
SERIOUS = 0.05  # A step is a mistake if it loses more than this share of the value.
VERDICT_TOKENS = 8


class Verdicts(NamedTuple):
    chances: PerStep  # That each step is fine.
    unreadable: int = 0  # Completions that gave no verdict. Each counts as no objection.


class Judge(ABC):
    @abstractmethod
    def require_fit(self, task: Task, policy: Policy) -> None:
        """Refuse work that this judge cannot read."""

    @abstractmethod
    def __call__(self, task: Task, policy: Policy, episodes: Episodes, seed: int) -> Verdicts:
        """Judge every step, as `episodes.step_ids` cuts them."""


class SimulatedJudge(Judge):
    """No model at all. It knows the truth, and gives the wrong verdict with chance `error`.

    On arithmetic chains a mistake is a line that fails when it is worked out.
    """

    def __init__(self, error: float = 0.1) -> None:
        require_number("judge_error", error, 0, 1)
        self.error = error

    def require_fit(self, task: Task, policy: Policy) -> None:
        try:
            solver_for(task, policy)
        except CourseError as error:
            raise CourseError(
                "The simulated judge needs the true advantage, which is unknown here. "
                "Set the option judge to a chat model's name."
            ) from error

    def __call__(self, task: Task, policy: Policy, episodes: Episodes, seed: int) -> Verdicts:
        if isinstance(task, ArithmeticChains):
            fine = step_labels(episodes).bool()
        else:
            truth = true_credit(task, policy, episodes)
            before = truth.values.gather(1, episodes.step_starts * (episodes.step_lengths > 0))
            fine = episodes.step_totals(truth.advantages) >= -SERIOUS * before - 1e-9
        errs = torch.rand(fine.shape, generator=torch.Generator().manual_seed(seed)) < self.error
        return Verdicts((fine ^ errs).float())


class VerifierJudge(Judge):
    """Chapter 17's generative verifier, as `course record verifier` saves it."""

    @cached_property
    def verifier(self) -> GenerativeVerifier:
        return GenerativeVerifier(start=TINY_VERIFIER)

    def require_fit(self, task: Task, policy: Policy) -> None:
        if not near_exact_applies(task, policy):
            raise CourseError(
                "The trained verifier reads only the tiny model's arithmetic chains. "
                "Set the option judge to simulated, or to a chat model's name."
            )

    def __call__(self, task: Task, policy: Policy, episodes: Episodes, seed: int) -> Verdicts:
        return Verdicts(self.verifier.step_chances(episodes, votes=1, seed=seed))


def read_verdict(completion: str) -> bool | None:
    """True if it says yes and not no, and false the other way round. Otherwise None."""
    said = set(re.findall(r"\b(?:yes|no)\b", completion.lower()))
    return "yes" in said if len(said) == 1 else None


def ask(reader: LanguagePolicy, questions: list[str], max_tokens: int, seed: int) -> list[str]:
    """A chat model's completion to each question, with its thinking turned off."""
    texts = reader.tokenizer.apply_chat_template(
        [[{"role": "user", "content": question}] for question in questions],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
    )
    prompts = list(map(reader.encode, texts))
    return list(
        reader.completions_of(sample(reader.model, prompts, max_tokens, reader.end_ids, seed))
    )


class ChatJudge(Judge):
    """Any chat model, from the hub or a folder. It is shown the work up to each step in turn."""

    def __init__(self, model: str) -> None:
        self.name = model

    @cached_property
    def reader(self) -> LanguagePolicy:
        return load_language_policy(self.name)

    def require_fit(self, task: Task, policy: Policy) -> None:
        if not isinstance(policy, LanguagePolicy):
            raise CourseError(
                "A chat model judges text, and a table has none. Use judge=simulated."
            )
        if not self.reader.tokenizer.chat_template:
            raise CourseError(f"The judge '{self.name}' has no chat template. Use a chat model.")

    def __call__(self, task: Task, policy: Policy, episodes: Episodes, seed: int) -> Verdicts:
        assert isinstance(policy, LanguagePolicy) and episodes.observations
        real, questions = episodes.step_lengths > 0, []
        for row, step in real.nonzero().tolist():
            tokens, steps = (
                episodes.tokens[row, episodes.mask[row]],
                episodes.step_ids[row, episodes.mask[row]],
            )
            earlier, last = (
                policy.decode(tokens[which].tolist()) for which in (steps < step, steps == step)
            )
            question = (
                f"{getattr(task, 'instructions', '')}\n{episodes.observations[row]}\n"
                f"Work so far:\n{earlier}\nNext step:\n{last}\n"
                "Is the next step correct and useful? Answer yes or no."
            )
            questions.append(question.strip())
        verdicts = list(map(read_verdict, ask(self.reader, questions, VERDICT_TOKENS, seed)))
        fine = torch.tensor([float(verdict is not False) for verdict in verdicts])
        return Verdicts(torch.zeros(real.shape).masked_scatter(real, fine), verdicts.count(None))


def make_judge(judge: "str | Judge", error: float = 0.1) -> Judge:
    """Takes "simulated", "verifier", or a chat model's name or folder. `error` is for the first."""
    if isinstance(judge, Judge):
        return judge
    name = str(judge).strip()
    if name.lower() == "simulated":
        return SimulatedJudge(error)
    if name.lower() == "verifier":
        return VerifierJudge()
    if "/" not in name and not Path(name).is_dir():
        raise CourseError(
            f"Unknown judge '{judge}'. Use simulated, verifier, or a chat model's folder or "
            "name, such as Qwen/Qwen3-0.6B."
        )
    return ChatJudge(name)
