"""Keep the best weights that a run passes through, in case it collapses afterwards.

They are chosen on training problems, so the held-out ones remain a fair test of them.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from course.errors import CourseError
from course.plumbing.files import write_atomically
from course.policies import LanguagePolicy, Policy
from course.training.evaluation import summarise
from course.training.learner import Learner

BEST = "best.safetensors"
STEPS_BETWEEN_CHECKS = 10
CHECK_SEED = 2025


def check_success(learner: Learner, most_problems: int) -> float:
    """Always on the same problems and random draws, and as many as two batches hold."""
    count = min(most_problems, 2 * learner.settings.batch_size)
    policy = learner.policy
    problems = learner.task.problems(count, CHECK_SEED, "train")
    modes = {module: module.training for module in policy.modules()}
    try:
        return summarise(policy.eval().play(learner.task, problems, 1, CHECK_SEED))["success"]
    finally:
        for module, mode in modes.items():
            module.training = mode


class BestSoFar:
    """`checks` gives the success at each step that was checked."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / BEST
        self.checks = dict[int, float]()
        if self.path.exists():
            try:
                with safe_open(self.path, "pt") as file:
                    self.checks = dict(json.loads(file.metadata()["checks"]))
            except (SafetensorError, KeyError, TypeError) as error:
                raise CourseError(
                    f"{self.path} is damaged ({error}). Restore it from a copy, or move it away."
                ) from error

    @property
    def step(self) -> int:
        """Of equals, the latest."""
        return max(self.checks, key=lambda step: (self.checks[step], step))

    def is_due(self, step: int) -> bool:
        return step > 0 and step % STEPS_BETWEEN_CHECKS == 0 and step not in self.checks

    def record(self, learner: Learner, success: float) -> None:
        self._keep(learner.step, success, learner.policy.trainable())

    def record_start(self, learner: Learner, most_problems: int) -> None:
        """The start is a candidate too. LoRA begins with its second matrix at zero."""
        if 0 in self.checks:
            return
        assert isinstance(learner.policy, LanguagePolicy)
        with learner.policy.as_reference():
            success = check_success(learner, most_problems)
        trained = learner.policy.trainable().items()
        self._keep(0, success, {name: p * ("lora_B" not in name) for name, p in trained})

    def _keep(self, step: int, success: float, own: Mapping[str, Tensor]) -> None:
        self.checks = dict(sorted({**self.checks, step: success}.items()))
        is_best = self.step == step
        weights = {k: v.detach().cpu() for k, v in own.items()} if is_best else load_file(self.path)
        write_atomically(self.path, save(weights, {"checks": json.dumps([*self.checks.items()])}))

    def beats(self, learner: Learner, most_problems: int) -> bool:
        """Whether the kept weights did better than the learner's present ones do."""
        if not self.checks:
            return False
        if learner.step in self.checks:
            return self.checks[self.step] > self.checks[learner.step]
        return self.checks[self.step] > check_success(learner, most_problems)

    def load_into(self, policy: Policy) -> None:
        policy.load_state_dict(load_file(self.path), strict=False)
