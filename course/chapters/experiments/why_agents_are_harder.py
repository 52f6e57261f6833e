"""10 · Why agents are harder: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import torch
import torch.nn.functional as F

from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.episodes import Episodes, PerToken, TokenMask, concatenate
from course.experiments.runs import watched_run
from course.experiments.studies import Arm, Study
from course.functional.gae import td_errors
from course.policies import LanguagePolicy, TablePolicy
from course.tasks import TabularTask, TextWorld
from course.tasks.world.layout import house
from course.tasks.world.rules import best_command, describe
from course.truth import agent_table, exact_truth

GROUPS, GROUP_SIZE = 64, 8
SOUND = -0.01  # A turn is sound if its true advantage is above this.


@dataclass(frozen=True, eq=False)
class Trial:
    """Episodes of an agent's table, with a method's credit and the true advantage for each turn."""

    episodes: Episodes
    commands: list[list[str]]
    credit: PerToken
    true_credit: PerToken
    graded: TokenMask | None = None  # The turns that the correlation covers, if not all.

    def correlation(self) -> float:
        graded = self.episodes.mask if self.graded is None else self.graded
        pairs = torch.stack([self.credit, self.true_credit])[:, graded]
        return float(pairs.corrcoef()[0, 1])

    def blame_on_sound_turns(self) -> float:
        blame = (-self.credit).clamp(min=0)
        return float(blame[self.true_credit > SOUND].sum() / blame.sum())


Sampler = Callable[[int], Trial]  # From a seed.


def _grpo_trial(task: TabularTask, table: TablePolicy, seed: int) -> Trial:
    episodes = table.play(task, [0] * GROUPS, GROUP_SIZE, seed)
    credit = GRPO().credit(episodes, Context(task, table))
    true_credit = exact_truth(task, table, episodes).advantages
    return Trial(episodes, table.token_texts(task, episodes), credit, true_credit)


def _vine_trial(task: TabularTask, table: TablePolicy, every: int, seed: int) -> Trial:
    """Each stretch of `every` turns is credited with the change of value across it."""
    trial = _grpo_trial(task, table, seed)
    episodes = trial.episodes
    values = exact_truth(task, table, episodes).values
    changes = td_errors(episodes.rewards_by_token, values, episodes.mask)
    stretches = replace(episodes, step_ids=episodes.step_ids // every)
    return replace(trial, credit=stretches.spread(stretches.step_totals(changes)))


def _slipping(policy: LanguagePolicy, slip: float) -> Sampler:
    agent = agent_table(TextWorld(horizon=30, slip=slip), policy, house())
    return partial(_vine_trial, agent.world.task, agent.policy, 1)


def _searching(policy: LanguagePolicy, places: float) -> Sampler:
    """A critic that sees only observation and turn can at best learn their mean true value."""
    task = TextWorld(rooms=6, horizon=30, hidden=True)
    agents = [agent_table(task, policy, house(6, room)) for room in range(int(places))]

    def sample(seed: int) -> Trial:
        trials = [_grpo_trial(a.world.task, a.policy, 10 * seed + i) for i, a in enumerate(agents)]
        seen, alike = [], defaultdict(list)
        for agent, trial in zip(agents, trials, strict=True):
            texts = [describe(agent.world.layout, state, True) for state in agent.world.numbers]
            turns = trial.episodes.mask.nonzero()[:, 1]
            assert trial.episodes.states is not None
            states = trial.episodes.states[trial.episodes.mask]
            found = (turns.tolist(), states.tolist(), agent.tables[0][turns, states].tolist())
            for turn, state, value in zip(*found, strict=True):
                seen.append((turn, texts[state]))
                alike[seen[-1]].append(value)
        means = {key: fmean(values) for key, values in alike.items()}
        episodes = concatenate([trial.episodes for trial in trials])
        guesses = torch.tensor([means[key] for key in seen])
        values = torch.zeros(episodes.mask.shape).masked_scatter(episodes.mask, guesses)
        searching = torch.tensor(["key: unknown" in text for _, text in seen])
        return Trial(
            episodes,
            [commands for trial in trials for commands in trial.commands],
            td_errors(episodes.rewards_by_token, values, episodes.mask),
            torch.cat([trial.true_credit for trial in trials]),
            episodes.mask.masked_scatter(episodes.mask, searching),
        )

    return sample


def _longer(policy: LanguagePolicy, turns: float) -> Sampler:
    rooms = int(turns) // 7 + 1
    agent = agent_table(TextWorld(rooms, int(turns)), policy, house(rooms))
    return partial(_grpo_trial, agent.world.task, agent.policy)


def _bookkeeping(policy: LanguagePolicy, share: float) -> Sampler:
    """The agent spends a share of its turns on `look`, and is allowed more turns to match."""
    agent = agent_table(TextWorld(horizon=round(20 / (1 - share))), policy, house())
    task = agent.world.task
    look = F.one_hot(torch.tensor(task.action_names.index("look")), task.action_count)
    chances = torch.lerp(agent.policy.probabilities(task), look.double(), share)
    return partial(_grpo_trial, task, TablePolicy(task, chances.log()))


def _unchecked(policy: LanguagePolicy, every: float) -> Sampler:
    agent = agent_table(TextWorld(), policy, house())
    return partial(_vine_trial, agent.world.task, agent.policy, int(every))


def _one_fork(policy: LanguagePolicy, cured: float) -> Sampler:
    """A share of the agent's other mistakes is cured. Its taste for the chute is left alone."""
    agent = agent_table(TextWorld(), policy, house())
    task, chances = agent.world.task, agent.policy.probabilities(agent.world.task)
    best = [task.action_names.index(best_command(house(), state)) for state in agent.world.numbers]
    chute = chances * torch.tensor(["chute" in name for name in task.action_names])
    ideal = chute + F.one_hot(torch.tensor(best), task.action_count) * (1 - chute.sum(1, True))
    return partial(_grpo_trial, task, TablePolicy(task, torch.lerp(chances, ideal, cured).log()))


@dataclass(frozen=True)
class Knob:
    label: str
    levels: Sequence[float]
    method: str  # The one that suffers.
    sampler: Callable[[LanguagePolicy, float], Sampler]
    measure_name: str = "correlation with true advantage"
    measure: Callable[[Trial], float] = Trial.correlation


KNOBS = {
    "Random transitions": Knob("chance of a slip", (0, 0.1, 0.2, 0.4), "VinePPO", _slipping),
    "Partial observation": Knob(
        "rooms that may hold the key",
        (1, 2, 3, 4),
        "critic",
        _searching,
        "correlation during the search",
    ),
    "Length": Knob("turns allowed", (14, 21, 35, 49), "GRPO", _longer),
    "Mixed actions": Knob("share of bookkeeping", (0, 0.2, 0.4, 0.6), "GRPO", _bookkeeping),
    "Unchecked states": Knob("turns between checks", (1, 2, 5, 20), "VinePPO", _unchecked),
    "Rare forks": Knob(
        "other mistakes cured",
        (0, 0.5, 0.75, 1),
        "GRPO",
        _one_fork,
        "share of blame on sound turns",
        Trial.blame_on_sound_turns,
    ),
}


@dataclass(frozen=True, eq=False)
class Sweep:
    knob: Knob
    results: torch.Tensor  # (seeds, levels)
    examples: list[Trial]  # The first seed's, at each level.


def turn_knob(knob: Knob, policy: LanguagePolicy, seeds: int = 5) -> Sweep:
    samplers = [knob.sampler(policy, level) for level in knob.levels]
    trials = [[sample(seed) for sample in samplers] for seed in range(seeds)]
    return Sweep(knob, torch.tensor([[knob.measure(t) for t in row] for row in trials]), trials[0])


# Every layer is adapted, nothing holds the policy back, and the rate is too high on purpose.
ECHO_TRAP = {"task": "text_world", "prompts": 4, "group_size": 4, "steps": 60}
ECHO_TRAP |= {"learning_rate": 0.012, "tether": 0.0, "weight_decay": 0.0}
ECHO_TRAP |= {"model_options": {"lora_layers": "all"}}
_WATCHED = {"every": 10, "metrics": ["entropy", "reward_spread", "repetition"]}

STUDIES = {
    "echo_trap": Study(
        *[
            Arm(method, watched_run, {"method": method, **ECHO_TRAP, **_WATCHED})
            for method in ("grpo", "starpo", "oracle")
        ]
    )
}
