"""What is solved. Tasks know nothing of policies or credit methods."""

from collections.abc import Callable
from typing import Any

from course.errors import look_up, with_options
from course.plumbing.user_files import load_definition, names_a_file, short_name
from course.tasks.arithmetic import ArithmeticChains, Chain
from course.tasks.environments import GymTask
from course.tasks.fork_chain import ForkChain, fork_chain
from course.tasks.generated import GeneratedTask
from course.tasks.house import House
from course.tasks.questions import (
    GSM8K,
    Countdown,
    ProblemFile,
    Question,
    QuestionList,
    QuestionTask,
    WordProblems,
)
from course.tasks.reasoning import Puzzle, Reasoning
from course.tasks.reasoning_gym import ReasoningGym
from course.tasks.search import SearchTask, fact_search
from course.tasks.tabular import FoggyTask, TabularTask, frozen_lake
from course.tasks.team import TeamTask, three_roles
from course.tasks.text import (
    CutOff,
    Dialogue,
    Outcome,
    Reference,
    RestorableTask,
    SingleTurnTask,
    TextTask,
)
from course.tasks.world import Layout, TextWorld, WorldEnv

Task = TabularTask | TextTask

TASKS: dict[str, Callable[..., Task]] = {
    "arithmetic": ArithmeticChains,
    "reasoning": Reasoning,
    "fork_chain": fork_chain,
    "frozen_lake": frozen_lake,
    "search": fact_search,
    "team": three_roles,
    "text_world": TextWorld,
    "word_problems": WordProblems,
    "countdown": Countdown,
    "gsm8k": GSM8K,
    "file": ProblemFile,
    "reasoning_gym": ReasoningGym,
}


def _is_task(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, TextTask)


def make_task(name: str, /, **options: Any) -> Task:
    """`name` is one of `TASKS`, or FILE.py:CLASS."""
    if names_a_file(name):
        meaning = "task (a subclass of course.tasks.TextTask)"
        kind = load_definition(name, "task", _is_task, meaning)
        return with_options(f"task {short_name(name)}", kind, options)
    return with_options(f"task {name}", look_up("task", name, TASKS), options)


__all__ = [
    "GSM8K",
    "TASKS",
    "ArithmeticChains",
    "Chain",
    "Countdown",
    "CutOff",
    "Dialogue",
    "FoggyTask",
    "ForkChain",
    "GeneratedTask",
    "GymTask",
    "House",
    "Layout",
    "Outcome",
    "ProblemFile",
    "Puzzle",
    "Question",
    "QuestionList",
    "QuestionTask",
    "Reasoning",
    "ReasoningGym",
    "Reference",
    "RestorableTask",
    "SearchTask",
    "SingleTurnTask",
    "TabularTask",
    "Task",
    "TeamTask",
    "TextTask",
    "TextWorld",
    "WordProblems",
    "WorldEnv",
    "fact_search",
    "fork_chain",
    "frozen_lake",
    "make_task",
    "three_roles",
]
