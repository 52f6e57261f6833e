"""Our two trainers beside TRL's own."""

from collections.abc import Callable

from course.cli.bench.timing import Contender, Row, best_times, row
from course.credit.episode_level.grpo import GRPO
from course.policies import load_language_policy
from course.tasks import ArithmeticChains
from course.training import Learner, Settings, teaching_loop

STEPS = 10


def bench_trainers() -> list[Row]:
    """Seconds for a step of the default GRPO run, leaving out loading and set-up.

    The stock trainer runs in float32 without activation checkpointing, with and without logging
    every step, on one thread and on all. Each trainer is credited with its best median.
    """
    from course.training.trl_trainer import stock_trainer, trainer_of

    task, settings = ArithmeticChains(), Settings(steps=STEPS)

    def learner() -> Learner:
        return Learner(task, load_language_policy(), GRPO(), settings)

    def loop() -> Callable[[], object]:
        ready = learner()
        return lambda: teaching_loop(ready)

    def stock(logging_steps: int, method: GRPO | None = None) -> Callable[[], object]:
        return stock_trainer(
            task, load_language_policy(), settings, method=method, logging_steps=logging_steps
        ).train

    contenders: list[Contender] = [
        ("loop", loop),
        ("learner", lambda: trainer_of(learner()).train),
        ("script", lambda: stock(1, method=GRPO())),
        ("script", lambda: stock(STEPS, method=GRPO())),
        ("stock", lambda: stock(1)),
        ("stock", lambda: stock(STEPS)),
    ]
    best = {name: seconds / STEPS for name, seconds in best_times(contenders).items()}
    return [
        row("teaching loop against stock GRPOTrainer", best["stock"], best["loop"], 1.5, "s/step"),
        *(
            row(f"{name} against stock GRPOTrainer", best["stock"], best[key], 1 / 1.05, "s/step")
            for key, name in {"script": "CreditGRPOTrainer", "learner": "train_with_trl"}.items()
        ),
    ]
