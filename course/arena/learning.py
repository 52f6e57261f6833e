"""Train from the weak policy, and measure its success for equal episodes and for equal tokens."""

from functools import cache
from itertools import pairwise
from typing import Any

from torch.nn.utils import parameters_to_vector, vector_to_parameters

from course.arena.referee import Refereed
from course.arena.tasks import Event
from course.credit import Cost
from course.training import Learner, Metrics, teaching_loop

CHECKS = 4  # Success is measured after each quarter of a budget.
MOST_IDLE_STEPS = 100  # A longer warm-up is paid for out of the budgets.


def total_tokens(cost: Cost) -> int:
    """A token costs the same whether it is written or read."""
    return cost.generated_tokens + cost.scored_tokens


def one_off_cost(tokens: list[int]) -> int:
    """From the running bill after each update: what the first cost beyond the dearest later one."""
    later = [after - before for before, after in pairwise(tokens)]
    return max(0, tokens[0] - max(later, default=0))


def learn(method: Refereed, event: Event, rate: float, seed: int) -> dict[str, Any]:
    """At each check, the success of the last policy that had been paid for by then."""
    policy = event.policy("weak")
    learner = Learner(event.task, policy, method, event.settings(rate, seed))
    weights = [parameters_to_vector(learner.parameters).detach()]
    episodes, tokens = list[int](), list[int]()

    def one_off() -> int:
        return one_off_cost(tokens) if event.episodes else 0

    def is_spent(metrics: Metrics) -> bool:
        if learner.step <= min(method.idle_steps, MOST_IDLE_STEPS):
            method.collected = 0
            return False
        weights.append(parameters_to_vector(learner.parameters).detach())
        episodes.append(method.collected)
        tokens.append(total_tokens(learner.cost))
        return episodes[-1] >= event.episodes and tokens[-1] - one_off() >= event.tokens

    teaching_loop(learner, is_spent)

    @cache
    def success_after(updates: int) -> float:
        vector_to_parameters(weights[updates], learner.parameters)
        return event.success(policy)

    def curve(bills: list[int], budget: int) -> list[float]:
        dues = (budget * check / CHECKS for check in range(1, CHECKS + 1))
        return [success_after(sum(bill <= due for bill in bills)) for due in dues]

    by_tokens = curve([bill - one_off() for bill in tokens], event.tokens)
    if not event.episodes:
        return {"curves": by_tokens}
    by_episodes = curve(episodes, event.episodes)
    return {"curves": by_episodes, "curves_by_tokens": by_tokens, "one_off_tokens": one_off()}
