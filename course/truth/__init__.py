"""The true advantage, Q(s, a) - V(s) under the current policy: exact, near-exact or by rollouts."""

from course.truth.agent import (
    AgentTable,
    agent_return,
    agent_table,
    agent_truth,
)
from course.truth.enumeration import enumerate_episodes, enumerate_replies
from course.truth.exact import Truth, exact_return, exact_truth, value_tables
from course.truth.gradients import (
    GradientGrade,
    episode_gradients,
    grade_gradients,
    gradient_of,
    token_gradients,
)
from course.truth.near_exact import (
    near_exact_gradient,
    near_exact_return,
    near_exact_truth,
)
from course.truth.reference import near_exact_error, reference_truth, reference_value
from course.truth.scripted import scripted_return, scripted_truth
from course.truth.solvers import solver_for, true_credit, true_gradient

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
    "solver_for",
    "true_gradient",
    "scripted_return",
    "scripted_truth",
    "token_gradients",
    "true_credit",
    "value_tables",
]
