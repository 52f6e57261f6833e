"""Choose word problems that a model sometimes solves. Otherwise every group is dead."""

import sys
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from course.plumbing import processes
from course.policies import Policy
from course.policies.hardware import memory_advice
from course.policies.loading import is_warmed
from course.tasks import WordProblems, make_task
from course.training.config import RunConfig

# The number of steps and the largest number, from the easiest up.
LADDER = [(1, 9), (2, 20), (4, 99), (6, 999), (8, 9999), (12, 999_999)]
FIRST_RUNG = 2
PROBLEMS, SAMPLES, SEED = 16, 4, 2026
ENOUGH_MIXED = 0.5


@dataclass(frozen=True)
class Probe:
    steps: int
    largest: int
    success: float
    mixed_groups: float  # The share with both a success and a failure.

    def __str__(self) -> str:
        return (
            f"Chose word problems with steps={self.steps} and largest={self.largest}. The model "
            f"solves {self.success:.0%}, and {self.mixed_groups:.0%} of its groups are mixed."
        ) + ("" if self.mixed_groups else " It cannot learn from those: see `course warm-up`.")


def probe(task: WordProblems, policy: Policy) -> Probe:
    episodes = policy.play(task, task.problems(PROBLEMS, SEED), SAMPLES, SEED)
    rates = episodes.success.view(PROBLEMS, SAMPLES).float().mean(dim=1)
    mixed = (rates > 0) & (rates < 1)
    return Probe(task.steps, task.largest, float(rates.mean()), float(mixed.float().mean()))


def choose_difficulty(task: WordProblems, policy: Policy) -> tuple[Probe, list[dict]]:
    """Climb or descend until enough groups are mixed. Returns the best rung, and all tried."""
    tried = dict[int, Probe]()
    rung = FIRST_RUNG
    while rung in range(len(LADDER)) and rung not in tried:
        steps, largest = LADDER[rung]
        found = tried[rung] = probe(replace(task, steps=steps, largest=largest), policy)
        if found.mixed_groups >= ENOUGH_MIXED:
            break
        rung += 1 if found.success > 0.5 else -1
    best = max(reversed(tried.values()), key=lambda found: found.mixed_groups)
    return best, [asdict(found) for found in tried.values()]


class Fitted(NamedTuple):
    options: dict[str, int]
    probes: list[dict]
    policy: Policy  # Already loaded, and unchanged.


def fitted_difficulty(config: RunConfig, asked: list[str]) -> Fitted | None:
    """None for other tasks, and where the user or a warm-up has fixed the difficulty."""
    is_fixed = {"task_options.steps", "task_options.largest"} & {*asked}
    if config.task != "word_problems" or is_fixed or is_warmed(config.model):
        return None
    task = make_task(config.task, **config.task_options)
    assert isinstance(task, WordProblems)
    policy = config.make_policy(task)
    with processes.together(policy.device), memory_advice(policy.device):
        chosen, probes = choose_difficulty(task, policy)
    if not processes.rank():
        print(chosen, file=sys.stderr)
    return Fitted({"steps": chosen.steps, "largest": chosen.largest}, probes, policy)
