"""What GiGPO and DelTA add to a step of the method that they build on."""

from collections.abc import Callable
from functools import partial

from course.cli.bench.timing import Contender, Row, best_times, row
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.episodes import Episodes, concatenate
from course.training import Learner, teaching_loop
from course.training.config import make_config

STEPS = 5
CALLS = 20  # One call of `credit` is too quick to time well.
SMALL, LARGE = 16, 160  # Copies of a batch. With fewer, fixed overheads would hide any growth.


def _crediting(method: Method, episodes: Episodes, learner: Learner, calls: int) -> Callable:
    return lambda: [method.credit(episodes, learner.context) for _ in range(calls)]


def _overhead(name: str, base: Method, limit: float) -> Row:
    """The two steps differ only in `credit`, which is timed apart, as noise would swamp it."""
    config = make_config(name, trainer="loop", steps=STEPS)
    learner = config.build()
    episodes = learner.context.sample()
    seconds = best_times(
        [
            ("step", lambda: partial(teaching_loop, config.build(base))),
            ("base", partial(_crediting, base, episodes, learner, CALLS)),
            ("own", partial(_crediting, learner.method, episodes, learner, CALLS)),
        ]
    )
    step, extra = seconds["step"] / STEPS, (seconds["own"] - seconds["base"]) / CALLS
    title = f"{name} step against {type(base).__name__}'s"
    return row(title, step, step + extra, 1 / (1 + limit), "s/step")


def _gigpo_growth() -> Row:
    learner = make_config("gigpo", trainer="loop").build()
    batch = learner.context.sample()
    contenders: list[Contender] = [
        (str(n), partial(_crediting, learner.method, concatenate([batch] * n), learner, 3))
        for n in (SMALL, LARGE)
    ]
    small, large = best_times(contenders).values()
    # Quadratic growth would be 100 times. The margin allows for sorting and for the CPU's cache.
    return row("gigpo growth with ten times the batch", LARGE / SMALL, large / small, 0.8, "times")


def bench_overheads() -> list[Row]:
    """At each method's defaults, against the teaching loop, which is the faster trainer."""
    return [
        _overhead("gigpo", GRPO(), 0.02),
        _gigpo_growth(),
        _overhead("delta", DAPO(dynamic_sampling=False), 0.15),
    ]
