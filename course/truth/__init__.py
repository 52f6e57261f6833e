"""The true credit, Q(s, a) - V(s) under the current policy: exact, near-exact or by rollouts."""

from course.episodes import Episodes
from course.errors import CourseError
from course.policies import LanguagePolicy, Policy, TabularPolicy
from course.tasks import ArithmeticChains, Reasoning, TabularTask, Task, TextWorld
from course.truth.agent import (
    AgentTable,
    agent_return,
    agent_table,
    agent_truth,
    require_exact_agent,
)
from course.truth.enumeration import enumerate_episodes, enumerate_replies
from course.truth.exact import exact_return, exact_truth, value_tables
from course.truth.gradients import (
    GradientGrade,
    episode_gradients,
    grade_gradients,
    gradient_of,
    token_gradients,
)
from course.truth.near_exact import (
    near_exact_applies,
    near_exact_gradient,
    near_exact_return,
    near_exact_truth,
)
from course.truth.reference import near_exact_error, reference_truth, reference_value
from course.truth.result import Truth
from course.truth.scripted import scripted_applies, scripted_return, scripted_truth


def require_computable_truth(task: Task, policy: Policy) -> None:
    if isinstance(task, TextWorld):
        require_exact_agent(task, policy)
    elif not (
        isinstance(task, TabularTask)
        or near_exact_applies(task, policy)
        or scripted_applies(task, policy)
    ):
        raise CourseError(
            "The true credit can be computed only on tabular tasks, and for the tiny models on "
            "their own tasks: arithmetic, reasoning and text_world. Use one of those, or estimate "
            "it with reference_truth."
        )


def true_credit(task: Task, policy: Policy, episodes: Episodes) -> Truth:
    """Exact on a tabular task or in the text world, and near-exact on the tiny models' others."""
    require_computable_truth(task, policy)
    if isinstance(task, ArithmeticChains) and isinstance(policy, LanguagePolicy):
        return near_exact_truth(task, policy, episodes)
    if isinstance(task, Reasoning) and isinstance(policy, LanguagePolicy):
        return scripted_truth(task, policy, episodes)
    if isinstance(task, TextWorld) and isinstance(policy, LanguagePolicy):
        return agent_truth(task, policy, episodes)
    assert isinstance(task, TabularTask) and isinstance(policy, TabularPolicy)
    return exact_truth(task, policy, episodes)


__all__ = [
    "AgentTable",
    "GradientGrade",
    "Truth",
    "agent_return",
    "agent_table",
    "agent_truth",
    "enumerate_episodes",
    "enumerate_replies",
    "episode_gradients",
    "exact_return",
    "exact_truth",
    "grade_gradients",
    "gradient_of",
    "near_exact_error",
    "near_exact_gradient",
    "near_exact_return",
    "near_exact_truth",
    "reference_truth",
    "reference_value",
    "require_computable_truth",
    "scripted_return",
    "scripted_truth",
    "token_gradients",
    "true_credit",
    "value_tables",
]
