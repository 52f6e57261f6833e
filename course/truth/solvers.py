"""Which way to the truth suits which task."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course.episodes import Episodes
from course.errors import DoesNotApply
from course.policies.base import Policy
from course.policies.tabular import TabularPolicy
from course.tasks import Task
from course.tasks.arithmetic import ArithmeticChains
from course.tasks.reasoning.task import Reasoning
from course.tasks.tabular import TabularTask
from course.tasks.world.task import TextWorld
from course.truth.agent import agent_return, agent_truth, require_exact_agent
from course.truth.exact import Truth, exact_truth, value_tables
from course.truth.gradients import gradient_of
from course.truth.near_exact import near_exact_applies, near_exact_return, near_exact_truth
from course.truth.scripted import scripted_applies, scripted_return, scripted_truth


class Solver(NamedTuple):
    applies: Callable[[Any, Any], bool]  # To this task and policy. It may raise with the reason.
    truth: Callable[[Any, Any, Episodes], Truth]
    expected_return: Callable[[Any, Any, Any], Tensor]  # On one problem, with a gradient.


SOLVERS: dict[type, Solver] = {
    TabularTask: Solver(
        lambda task, policy: isinstance(policy, TabularPolicy),
        exact_truth,
        lambda task, policy, state: value_tables(task, policy)[0][0, state],
    ),
    ArithmeticChains: Solver(
        near_exact_applies,
        near_exact_truth,
        lambda task, policy, chain: near_exact_return(task, policy, [chain])[0],
    ),
    Reasoning: Solver(
        scripted_applies,
        scripted_truth,
        lambda task, policy, puzzle: scripted_return(task, policy, [puzzle])[0],
    ),
    TextWorld: Solver(require_exact_agent, agent_truth, agent_return),
}


def solver_for(task: Task, policy: Policy) -> Solver:
    for kind, solver in SOLVERS.items():
        if isinstance(task, kind) and solver.applies(task, policy):
            return solver
    raise DoesNotApply(
        "The true advantage can be computed only on tabular tasks, and for the tiny models on "
        "their own tasks: arithmetic, reasoning and text_world. Use one of those, or estimate "
        "it with reference_truth."
    )


def true_credit(task: Task, policy: Policy, episodes: Episodes) -> Truth:
    """Exact on a tabular task or in the text world, and near-exact on the tiny models' others."""
    return solver_for(task, policy).truth(task, policy, episodes)


def true_gradient(task: Task, policy: Policy, problems: Sequence[Any]) -> Tensor:
    """Of the mean expected reward on these problems. One at a time, to save memory."""
    expected_return = solver_for(task, policy).expected_return
    each = [gradient_of(expected_return(task, policy, problem), policy) for problem in problems]
    return torch.stack(each).mean(dim=0)
