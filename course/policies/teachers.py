"""Policies that know a task better than the learner does."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from course.errors import CourseError
from course.plumbing.files import DATA
from course.policies.base import Policy
from course.policies.language import LanguagePolicy
from course.policies.loading import TINY_MODELS, load_language_policy
from course.policies.tabular import TablePolicy
from course.tasks import SearchTask, TabularTask, Task

TRAINED_ADAPTERS = DATA / "arena"  # The arena's strong policies, which succeed 85% of the time.
PREFERENCE = 3.0  # The logit of a table's best actions. The others have 0.


def table_expert(task: TabularTask, preference: float = PREFERENCE) -> TablePolicy:
    """It favours the actions that are best for a walker who goes on at random."""
    if isinstance(task, SearchTask):
        raise CourseError("An expert who knew the secret would not search. Use another task.")
    values = torch.zeros(task.state_count, dtype=torch.float64)
    for _ in range(task.horizon):
        worths = (task.transitions * (task.rewards + values)).sum(dim=2) * ~task.terminal[:, None]
        values = worths.mean(dim=1)
    return TablePolicy(task, preference * (worths >= worths.amax(dim=1, keepdim=True) - 1e-12))


def trained_tiny(model: str) -> LanguagePolicy:
    policy = load_language_policy(model, lora_layers="last_mlp")
    policy.load_state_dict(load_file(TRAINED_ADAPTERS / f"{model}.safetensors"), strict=False)
    return policy


def make_teacher(teacher: str | Policy, task: Task, student: Policy) -> Policy:
    """`teacher` is "trained", for the course's own, or a model's name or folder."""
    if isinstance(teacher, Policy):
        return teacher
    if not isinstance(student, LanguagePolicy):
        if teacher != "trained":
            raise CourseError(f"The teacher '{teacher}' cannot play a table. Use teacher=trained.")
        assert isinstance(task, TabularTask)
        return table_expert(task)
    if teacher == "trained":
        source = Path(student.model.config.name_or_path).name
        if not (own := [name for name, folder in TINY_MODELS.items() if folder.name == source]):
            raise CourseError(
                "Only the tiny models come with a teacher. Set the option teacher to a stronger "
                "model of the same family, such as Qwen/Qwen3-1.7B."
            )
        found = trained_tiny(own[0])
    else:
        found = load_language_policy(teacher, device=student.device.type)
    if found.tokenizer.get_vocab() != student.tokenizer.get_vocab():
        raise CourseError(
            f"The teacher '{teacher}' has another vocabulary, and so cannot score the student's "
            "tokens. Choose a model of the same family."
        )
    found.temperature = student.temperature
    return found
