"""Critics that read a team's whole episode, and give each role a number."""

import re
from collections.abc import Callable
from functools import cached_property

import torch

from course.episodes import Episodes
from course.errors import CourseError, require_number
from course.policies import LanguagePolicy, Policy, load_language_policy
from course.rewards.judges import Judge, Verdicts, ask
from course.tasks import Task, TeamTask
from course.tasks.team import MESSAGES, PASS

COMPLETION_TOKENS = 32
Reader = Callable[[str], str]  # From a question to its answer.


class TeamCritic(Judge):
    def require_fit(self, task: Task, policy: Policy) -> None:
        if not isinstance(task, TeamTask):
            raise CourseError("This critic reads a team's messages. Use the task team.")


class SimulatedCritic(TeamCritic):
    """No model at all. It knows what each message added over a pass, and errs by normal noise."""

    def __init__(self, error: float) -> None:
        require_number("critic_error", error, 0)
        self.error = error

    def __call__(self, task: Task, policy: Policy, episodes: Episodes, seed: int) -> Verdicts:
        assert isinstance(task, TeamTask)
        problems, said = torch.tensor(episodes.problems), episodes.tokens
        silenced = (said.masked_fill(alone, PASS) for alone in torch.eye(said.shape[1]).bool())
        without = torch.stack([task.chances[problems, *each.T] for each in silenced], dim=1)
        noise = torch.randn(said.shape, generator=torch.Generator().manual_seed(seed))
        return Verdicts(task.chances[problems, *said.T][:, None] - without + self.error * noise)


def read_numbers(completion: str, count: int) -> list[float] | None:
    """Its numbers, if it has just so many and each lies between -1 and 1."""
    found = [float(n) for n in re.findall(r"-?\d*\.?\d+", completion.replace("−", "-"))]
    return found if len(found) == count and all(abs(n) <= 1 for n in found) else None


class ChatCritic(TeamCritic):
    """A chat model's name, or any function of text.

    An unreadable completion pays the team's reward.
    """

    def __init__(self, model: str | Reader) -> None:
        self.model = model

    @cached_property
    def reader(self) -> LanguagePolicy:
        assert isinstance(self.model, str)
        return load_language_policy(self.model)

    def require_fit(self, task: Task, policy: Policy) -> None:
        super().require_fit(task, policy)
        if isinstance(self.model, str) and not self.reader.tokenizer.chat_template:
            raise CourseError(f"The critic '{self.model}' has no chat template. Use a chat model.")

    def answers(self, questions: list[str], seed: int) -> list[str]:
        if callable(self.model):
            return list(map(self.model, questions))
        return ask(self.reader, questions, COMPLETION_TOKENS, seed)

    def __call__(self, task: Task, policy: Policy, episodes: Episodes, seed: int) -> Verdicts:
        assert isinstance(task, TeamTask) and episodes.problems
        rewards, roles = episodes.rewards.tolist(), task.roles
        questions = [
            f"A team worked on problem {problem}.\n"
            + "".join(f"Agent {i} said {MESSAGES[m]}.\n" for i, m in enumerate(said, start=1))
            + f"Its reward was {reward:g}. How much did each agent help? Reply with only "
            f"{len(roles)} numbers between -1 and 1, in that order."
            for problem, said, reward in zip(
                episodes.problems, episodes.tokens.tolist(), rewards, strict=True
            )
        ]
        found = [
            read_numbers(completion, len(roles)) for completion in self.answers(questions, seed)
        ]
        paid = [own or [reward] * len(roles) for own, reward in zip(found, rewards, strict=True)]
        return Verdicts(torch.tensor(paid), found.count(None))
