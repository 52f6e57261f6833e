"""The fixed suite. Any change to a task, a policy, a size or a score needs a new SUITE_VERSION."""

from dataclasses import dataclass
from functools import partial

from course.arena.tasks import (
    STRENGTHS,
    BenchmarkTask,
    SearchBenchmark,
    TableBenchmark,
    TextBenchmark,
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

_table = partial(TableBenchmark, prompts=2, group_size=4, episodes=256, first_rate=0.5)

# The budget of tokens is about what GRPO spends on the budget of episodes.
BENCHMARKS: dict[str, BenchmarkTask] = {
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
    "reasoning": TextBenchmark(
        "the tiny reasoner on 3 to 8 operations, where it may leap, check and go back",
        lambda: Reasoning(8),
        prompts=2,
        group_size=4,
        episodes=960,
        tokens=200_000,
        first_rate=0.01,
        model="tiny-reasoner",
        pool=32,
        eval_problems=128,
        middling=0.4,
    ),
    "world": TextBenchmark(
        "the tiny agent in a text world of 4 rooms and 20 turns",
        TextWorld,
        prompts=1,
        group_size=8,
        episodes=320,
        tokens=50_000,
        first_rate=0.01,
        model="tiny-agent",
        pool=6,
        eval_problems=64,
        middling=0.25,
    ),
}
TABLES = tuple(
    name for name, benchmark in BENCHMARKS.items() if isinstance(benchmark, TableBenchmark)
)
# These are run only when named.
SPECIAL_BENCHMARKS: dict[str, BenchmarkTask] = {
    "search": SearchBenchmark(
        "three turns of looking up hidden facts, and one to name the secret",
        fact_search,
        prompts=2,
        group_size=4,
        episodes=512,
        tokens=4_096,
        first_rate=0.5,
    ),
    "team": _table("a planner, a solver and a free rider", three_roles, tokens=3_072),
    "chains": TextBenchmark(
        "the tiny Qwen3 on arithmetic chains of 8 operations",
        lambda: ArithmeticChains(8),
        prompts=2,
        group_size=4,
        episodes=512,
        tokens=68_000,
        first_rate=0.01,
        model="tiny",
        pool=32,
        eval_problems=128,
        middling=0.35,
    ),
}
ALL_BENCHMARKS = BENCHMARKS | SPECIAL_BENCHMARKS


def benchmark_named(task: str) -> BenchmarkTask:
    """A worker looks up its own, which remembers the true gradient from job to job."""
    return ALL_BENCHMARKS[task]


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

    def effort(self, task: str) -> Effort:
        return self.on_tables if isinstance(ALL_BENCHMARKS[task], TableBenchmark) else self.on_text


_MIDDLING = ("middling",)
SUITES = {
    # Tuning on a seed or two would be luck, and might ruin GRPO. So all get the first rate.
    "quick": Suite(Effort(STRENGTHS, 3, 16, 0, 8), Effort(_MIDDLING, 4, 3, 0, 0)),
    "full": Suite(Effort(STRENGTHS, 10, 24, 8, 30), Effort(_MIDDLING, 8, 12, 2, 10)),
}
