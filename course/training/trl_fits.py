"""TRL's own trainers for fixed data: a reward model, DPO and its relatives, and fine-tuning."""

import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import datasets
from transformers import PrinterCallback, TrainerCallback
from trl import DPOConfig, DPOTrainer, RewardConfig, RewardTrainer, SFTConfig, SFTTrainer

from course.errors import CourseError, one_of, require_number, require_whole
from course.plumbing.hub import keep_private
from course.plumbing.limits import MAX_UPDATES
from course.policies import LanguagePolicy
from course.rewards.comparisons import Pair
from course.rewards.losses import PAIR_LOSSES
from course.rewards.models import RewardModel


def _trainer(
    kind: Any, config: Any, owner: Any, rows: list[dict[str, str]], updates: int, **options: Any
) -> Any:
    if not rows:
        raise CourseError("There is nothing to train on. Give at least one example.")
    require_whole("updates", updates, 1, MAX_UPDATES)
    quiet = {
        "output_dir": tempfile.gettempdir(),  # TRL wants one, but saves nothing here.
        "use_cpu": owner.model.device.type == "cpu",
        "save_strategy": "no",
        "logging_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
        "dataloader_pin_memory": False,
        "bf16": False,
        "activation_checkpointing": False,
    }
    keep_private()
    datasets.disable_progress_bars()
    trainer = kind(
        model=owner.model,
        args=config(**quiet | {"max_steps": updates} | options),
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=owner.tokenizer,
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def reward_trainer(
    model: RewardModel, pairs: Sequence[Pair], updates: int, **options: Any
) -> RewardTrainer:
    """Further keywords go to `RewardConfig`."""
    options = {"learning_rate": 2e-3, "per_device_train_batch_size": 16} | options
    rows = [pair._asdict() for pair in pairs]
    return _trainer(RewardTrainer, RewardConfig, model, rows, updates, **options)


def fit_reward_model(pairs: Sequence[Pair], updates: int, seed: int = 0, **options: Any) -> Any:
    model = RewardModel(seed)
    reward_trainer(model, pairs, updates, seed=seed, **options).train()
    return model.eval().requires_grad_(False)


def preference_trainer(
    policy: LanguagePolicy,
    pairs: Sequence[Pair],
    updates: int,
    loss: str = "dpo",
    beta: float = 0.1,
    **options: Any,
) -> DPOTrainer:
    """TRL's `DPOTrainer`. Its reference is the policy as it is now."""
    require_number("beta", beta, 1e-9)
    loss = one_of("loss", loss, PAIR_LOSSES)
    chosen = {
        "loss_type": "sigmoid" if loss == "dpo" else loss,
        "beta": beta,
        "learning_rate": 1e-3,
        "lr_scheduler_type": "constant",
        "per_device_train_batch_size": 16,
    }
    rows = [pair._asdict() for pair in pairs]
    return _trainer(DPOTrainer, DPOConfig, policy, rows, updates, **chosen | options)


class AfterEachUpdate(TrainerCallback):
    def __init__(self, call: Callable[[int], object]) -> None:
        self.call = call

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.call(state.global_step)


def fine_tune(
    owner: Any, examples: Sequence[tuple[str, str]], updates: int, **options: Any
) -> None:
    """Teach `owner.model` to give each prompt its completion. `owner` also has a `tokenizer`."""
    options = {"learning_rate": 3e-3, "per_device_train_batch_size": 16} | options
    rows = [{"prompt": prompt, "completion": completion} for prompt, completion in examples]
    _trainer(SFTTrainer, SFTConfig, owner, rows, updates, **options).train()
    owner.model.eval()
