"""Episodes of several turns, from a small task or from a script."""

from dataclasses import dataclass

import torch

from course.episodes import Episodes
from course.tasks import ArithmeticChains, Chain, Outcome, TextTask
from course.tasks.world.layout import SHORTEST_ROUTE


class SecondChance(TextTask):
    """A wrong answer earns one shorter problem, so rows vary in number and in length."""

    first, second = ArithmeticChains(length=4), ArithmeticChains(length=2, filler=0)

    def problems(self, count, seed, split="train"):
        return self.first.problems(count, seed, split)

    def solution(self, problem):
        return self.first.solution(problem)

    def start(self, problem, rng):
        return _Attempts(problem, self.first.prompt(problem))


@dataclass
class _Attempts:
    problem: Chain
    prompt: str
    retried: bool = False

    def reply(self, text):
        right = SecondChance.first.grade(self.problem, text).success
        if right or self.retried:
            return Outcome(right * (0.5 if self.retried else 1.0), right)
        self.problem, self.retried = Chain(self.problem.start, self.problem.operations[:2]), True
        return Outcome(-0.1, False, next_prompt=SecondChance.second.prompt(self.problem))


def scripted_episodes(trajectories):
    """Two tokens a turn, from each episode's group, obs, rewards and, if given, valid."""
    turns = [(i, t, e) for i, e in enumerate(trajectories) for t in range(len(e["obs"]))]
    zeros = torch.zeros(len(turns), 2, dtype=torch.long)
    return Episodes(
        tokens=zeros,
        mask=zeros == 0,
        logprobs=zeros.float(),
        step_ids=zeros,
        rewards=torch.tensor([float(e["rewards"][t]) for _, t, e in turns]),
        success=torch.tensor([sum(e["rewards"]) > 0 for *_, e in turns]),
        truncated=zeros[:, 0] != 0,
        episode_ids=torch.tensor([i for i, *_ in turns]),
        group_ids=torch.tensor([e["group"] for *_, e in turns]),
        turns=torch.tensor([t for _, t, _ in turns]),
        max_tokens=2,
        observations=tuple(e["obs"][t] for _, t, e in turns),
        reward_parts={
            "valid": torch.tensor(
                [float(e["valid"][t] if "valid" in e else 1) for _, t, e in turns]
            )
        },
    )


FETCH_KEY, FINISH = SHORTEST_ROUTE[:5], SHORTEST_ROUTE[5:]


def drawn_by(probabilities, draws):
    """The tokens at which each cumulative distribution passes its uniform draw."""
    return (probabilities.cumsum(dim=1) <= draws[:, None]).sum(dim=1)
