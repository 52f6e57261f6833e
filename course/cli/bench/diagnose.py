"""How often `course diagnose` names a fault planted in a run of the stock `GRPOTrainer`."""

import tempfile
import zlib
from contextlib import redirect_stdout
from typing import Any

from course.cli.bench.timing import Row, share
from course.diagnosis import diagnose
from course.policies import load_language_policy
from course.tasks import ArithmeticChains
from course.training import Settings

STEPS = 60
FIRST_SEED = 300
SEEDS = 2  # For each fault.
HEALTHY_RUNS = 5


def style(completions: list[str], **_: Any) -> list[float]:
    """A judge with strong opinions, which have nothing to do with being right."""
    return [5.0 * (zlib.crc32(text.encode()) % 2) for text in completions]


def brevity(completion_ids: list[list[int]], **_: Any) -> list[float]:
    return [-len(ids) / 4 for ids in completion_ids]


# Under the usual settings, the tiny model's entropy and length hardly move in so few steps.
LOOSE = {"lora_layers": "all", "learning_rate": 0.016}

FAULTS: dict[str, dict[str, Any]] = {
    "zero_variance": {"marker": "Answer:"},  # The model never writes what the verifier looks for.
    "truncated": {"max_completion_length": 8},
    "reward_imbalance": {"other_rewards": [style]},
    "entropy_collapse": {"entropy_coef": -5.0, **LOOSE},
    "length_drift": {"other_rewards": [brevity], **LOOSE},
    "no_update": {"learning_rate": 1e-7},
}


def findings(
    seed: int, marker: str = "", lora_layers: str = "last_mlp", **changes: Any
) -> list[str]:
    from course.training.trl_trainer import stock_trainer

    class Chains(ArithmeticChains):
        def grade(self, problem: Any, completion: str) -> Any:
            return super().grade(problem, completion if marker in completion else "")

    policy = load_language_policy(seed=seed, lora_layers=lora_layers)
    settings = Settings(steps=STEPS, learning_rate=0.004, seed=seed)
    with tempfile.TemporaryDirectory() as out, redirect_stdout(None):
        logging = {"output_dir": out, "log_completions": True, "num_completions_to_print": 0}
        saving = {"save_strategy": "steps", "save_steps": STEPS}
        options: dict[str, Any] = logging | saving | changes
        stock_trainer(Chains(), policy, settings, **options).train()
        return [finding.kind for finding in diagnose(out).findings]


def bench_diagnose() -> list[Row]:
    seeds = range(FIRST_SEED, FIRST_SEED + SEEDS)
    rows = [
        share(
            f"diagnose: runs with {kind} planted, and named",
            [kind in findings(seed, **fault) for seed in seeds],
            1,
        )
        for kind, fault in FAULTS.items()
    ]
    clean = [not findings(FIRST_SEED + SEEDS + run) for run in range(HEALTHY_RUNS)]
    return [*rows, share("diagnose: healthy runs with no finding", clean, 1)]
