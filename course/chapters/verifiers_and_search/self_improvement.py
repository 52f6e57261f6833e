"""Rounds of rStar-Math: search, then fit a policy and a preference model to what was found."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from course.chapters.verifiers_and_search.verifiers import BATCH, TASK
from course.policies import LanguagePolicy, load_language_policy
from course.rewards.comparisons import Pair
from course.rewards.harvest import best_replies, sibling_pairs, step_pairs
from course.rewards.mcts import Node, Search, uct
from course.rewards.models import RewardModel
from course.training import evaluate
from course.training.evaluation import EVALUATION_SEED

ROUNDS, PROBLEMS, ROLLOUTS = 4, 32, 8
GUIDED_FROM = 3  # As in the paper, the first preference models are not trusted.
PASSES = 8  # Over the replies to imitate.
GUIDE_UPDATES, TEST_CANDIDATES = 100, 8


@dataclass
class SelfImprovement:
    """Data builds up over the rounds, and both models are trained afresh in each."""

    executes: bool = True
    seed: int = 0
    policy: LanguagePolicy = field(default_factory=load_language_policy)
    guide: RewardModel | None = None
    replies: list[tuple[str, str]] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    rounds: int = 0
    priority: Callable[[float, int, int, float], float] = uct
    choose_pairs: Callable[..., Any] = sibling_pairs
    policy_tokens: float = 0  # Spent on searching, and on the training that the policy needed.
    guide_tokens: float = 0  # Spent on the latest preference model.

    def add(self, roots: list[Node]) -> None:
        for root in roots:
            prompt = TASK.prompt(root.chain)
            self.replies += [(prompt, reply) for reply in best_replies(root)]
            self.pairs += step_pairs(root, prompt, self.choose_pairs)

    def play_round(
        self, problems: int = PROBLEMS, passes: int = PASSES, updates: int = GUIDE_UPDATES
    ) -> None:
        from course.training.trl_fits import fine_tune, fit_reward_model

        self.rounds += 1
        seed = 100 * self.seed + self.rounds
        # On these chains execution leaves one line at each step, and so nothing to steer.
        guide = self.guide if self.rounds >= GUIDED_FROM and not self.executes else None
        self.policy_tokens += self.guide_tokens if guide else 0
        search = Search(
            TASK, self.policy, executes=self.executes, guide=guide, priority=self.priority
        )
        self.add(search.run(TASK.problems(problems, seed), ROLLOUTS, seed))
        self.policy_tokens += search.tokens
        if self.replies:
            self.policy = load_language_policy(seed=seed)
            fine_tune(self.policy, self.replies, 1 + passes * len(self.replies) // BATCH, seed=seed)
            self.policy_tokens += passes * self._length([reply for _, reply in self.replies])
        if self.pairs:
            self.guide = fit_reward_model(self.pairs, updates, seed)
            length = self._length([text for pair in self.pairs for text in pair[1:]])
            self.guide_tokens = updates * BATCH * length / len(self.pairs)

    def _length(self, texts: list[str]) -> int:
        return sum(len(self.policy.encode(text)) for text in texts)

    def grades(self, problems: int = 128) -> dict[str, float]:
        """Success on held-out problems. The search takes the best-scoring line each time."""
        alone = evaluate(TASK, self.policy, problems)["success"]
        search = Search(TASK, self.policy, TEST_CANDIDATES, executes=False, guide=self.guide)
        chains = TASK.problems(problems, EVALUATION_SEED, "held_out")
        found = fmean(bool(best_replies(root)) for root in search.run(chains, rollouts=1))
        return {
            "round": self.rounds,
            "tokens": self.policy_tokens,
            "guide_tokens": self.guide_tokens,
            "search_tokens": search.tokens / problems,
            "alone": alone,
            "search": found,
        }


def rounds_trial(seed: int, executes: bool) -> Iterator[dict[str, float]]:
    learner = SelfImprovement(executes, seed)
    yield learner.grades()
    for _ in range(ROUNDS):
        learner.play_round()
        yield learner.grades()
