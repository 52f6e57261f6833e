"""The fixed suite. Any change to a task, a policy, a size or a score needs a new SUITE_VERSION."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from course.arena.tasks import (
    ARENA_DATA,
    STRENGTHS,
    Event,
    SearchEvent,
    TableEvent,
    TextEvent,
    in_fog,
)
from course.tasks import (
    ArithmeticChains,
    Reasoning,
    TextWorld,
    fact_search,
    fork_chain,
    frozen_lake,
    three_roles,
)

SUITE_VERSION = 2

_table = partial(TableEvent, prompts=2, group_size=4, episodes=256, rates=(0.5,))

# The budget of tokens is about what GRPO spends on the budget of episodes.
EVENTS: dict[str, Event] = {
    "short": _table("6 steps and 3 forks, with no luck", lambda: fork_chain(6, 3), tokens=3_072),
    "long": _table(
        "40 steps and 8 forks, with a slip at one fork in twenty",
        lambda: fork_chain(40, 8, slip=0.05),
        tokens=20_480,
    ),
    "luck": _table(
        "12 steps and 3 forks, with a slip at one fork in five",
        lambda: fork_chain(12, 3, slip=0.2),
        tokens=6_144,
    ),
    "hidden": _table(
        "16 steps and 4 forks, a slip at one in ten, and no way to see that one is lost",
        lambda: in_fog(fork_chain(16, 4, slip=0.1)),
        tokens=8_192,
    ),
    "lake": _table(
        "a 4 × 4 frozen lake without slipping, whose squares can be revisited for 20 steps",
        lambda: frozen_lake(4, slippery=False, horizon=20),
        tokens=4_096,
    ),
    "reasoning": TextEvent(
        "the tiny reasoner on 3 to 8 operations, where it may leap, check and go back",
        lambda: Reasoning(8),
        prompts=2,
        group_size=4,
        episodes=960,
        tokens=200_000,
        rates=(0.01,),
        model="tiny-reasoner",
        pool=32,
        eval_problems=128,
        middling=0.4,
    ),
    "world": TextEvent(
        "the tiny agent in a text world of 4 rooms and 20 turns",
        TextWorld,
        prompts=1,
        group_size=8,
        episodes=320,
        tokens=50_000,
        rates=(0.01,),
        model="tiny-agent",
        pool=6,
        eval_problems=64,
        middling=0.25,
    ),
}
TABLES = tuple(name for name, event in EVENTS.items() if isinstance(event, TableEvent))
# These are run only when named.
SPECIAL_EVENTS: dict[str, Event] = {
    "search": SearchEvent(
        "three turns of looking up hidden facts, and one to name the secret",
        fact_search,
        prompts=2,
        group_size=4,
        episodes=512,
        tokens=4_096,
        rates=(0.5,),
    ),
    "team": _table("a planner, a solver and a free rider", three_roles, tokens=3_072),
    "chains": TextEvent(
        "the tiny Qwen3 on arithmetic chains of 8 operations",
        lambda: ArithmeticChains(8),
        prompts=2,
        group_size=4,
        episodes=512,
        tokens=68_000,
        rates=(0.01,),
        model="tiny",
        pool=32,
        eval_problems=128,
        middling=0.35,
    ),
}
ALL_EVENTS = EVENTS | SPECIAL_EVENTS


@dataclass(frozen=True)
class Effort:
    """How much is measured on one task."""

    strengths: tuple[str, ...]
    seeds: int
    batches: int  # Graded, for each strength and seed.
    tuning_seeds: int
    learning_seeds: int


@dataclass(frozen=True)
class Suite:
    on_tables: Effort
    on_text: Effort
    version: int = SUITE_VERSION

    def effort(self, task: str) -> Effort:
        return self.on_tables if isinstance(ALL_EVENTS[task], TableEvent) else self.on_text


_MIDDLING = ("middling",)
SUITES = {
    # Tuning on a seed or two would be luck, and might ruin GRPO. So all get the first rate.
    "quick": Suite(Effort(STRENGTHS, 3, 16, 0, 8), Effort(_MIDDLING, 4, 3, 0, 0)),
    "full": Suite(Effort(STRENGTHS, 10, 24, 8, 30), Effort(_MIDDLING, 8, 12, 2, 10)),
}


def _in_version_1(task: str, rates: tuple[float, ...] = (0.3, 1.0, 3.0), **changes: Any) -> Event:
    """Its one budget was of tokens, one-off costs included, and its grid of rates was fixed."""
    if isinstance(ALL_EVENTS[task], TextEvent):
        changes |= {"has_recipe": False, "adapters": ARENA_DATA / "suite_1"}
    return replace(ALL_EVENTS[task], episodes=0, rates=rates, **changes)


# A folder stays with the version that it began with, so that its rows can be compared.
EVENTS_BY_VERSION: Mapping[int, Mapping[str, Event]] = {
    1: {task: _in_version_1(task) for task in (*TABLES, "team")}
    | {
        "search": _in_version_1("search", (0.1, 0.3, 1.0)),
        "chains": _in_version_1("chains", (1e-3, 2e-3, 4e-3), tokens=70_400, middling=0.45),
        "world": _in_version_1("world", (2e-3, 4e-3, 8e-3), tokens=44_000, middling=0.25),
    },
    2: ALL_EVENTS,
}
USUAL_TASKS_BY_VERSION = {1: (*TABLES, "chains", "world"), 2: tuple(EVENTS)}
SUITES_BY_VERSION = {
    1: {
        "quick": Suite(Effort(STRENGTHS, 3, 16, 1, 4), Effort(_MIDDLING, 4, 3, 0, 0), 1),
        "full": Suite(Effort(STRENGTHS, 10, 24, 10, 60), Effort(STRENGTHS, 5, 12, 4, 12), 1),
    },
    2: SUITES,
}
