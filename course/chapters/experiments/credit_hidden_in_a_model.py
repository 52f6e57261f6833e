"""18 · Credit hidden in a model: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

from typing import Any

from course.arena import Entry
from course.arena.comparison.studies import FULL_BUDGET, ON_A_TABLE, SMALL_BATCHES, ComparisonStudy
from course.credit import Context
from course.credit.distillation import Distill
from course.policies.language import LanguagePolicy
from course.policies.teachers import make_teacher
from course.tasks.arithmetic import ArithmeticChains

JUDGE_ERRORS = (0.0, 0.1, 0.2, 0.3, 0.4)
# The arena's task `long`, whose slips hold success below 0.67.
_LONG: dict[str, Any] = {"task_options": {"horizon": 40, "forks": 8, "slip": 0.05}, "target": 0.6}
_LONG |= ON_A_TABLE | {"steps": 100}
# One critique only, or voting would make the judge better than its label.
_JUDGED = {
    f"{name}, {error}": Entry.of(name.lower(), judge_error=error, **options)
    for name, options in (("CAPO", {"votes": 1}), ("PURE", {}))
    for error in JUDGE_ERRORS
}


class WeakTeacher(Distill):
    """The teacher keeps a third of what it was taught."""

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        for name, weight in self.teacher_policy.trainable().items():
            weight.data /= 3 if "lora_B" in name else 1


def trained_teacher(task: ArithmeticChains, policy: LanguagePolicy) -> LanguagePolicy:
    teacher = make_teacher("trained", task, policy)
    assert isinstance(teacher, LanguagePolicy)
    return teacher


STUDIES = {
    "judge_accuracy": ComparisonStudy("fork_chain", {"GRPO": "grpo", **_JUDGED}, **_LONG),
    "teachers": ComparisonStudy(
        "arithmetic",
        {"GRPO": "grpo", "distillation": "distill", "a weak teacher": Entry.of(WeakTeacher)},
        task_options={"length": 8},
        target=0.75,
        steps=80,
        learning_rate=0.01,
        **SMALL_BATCHES,
        **FULL_BUDGET,
    ),
}
