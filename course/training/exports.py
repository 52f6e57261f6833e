"""What a run writes for use elsewhere. All of it can be rebuilt from the checkpoint."""

import json
import shutil
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from course.policies import LanguagePolicy, Policy
from course.policies.loading import TINY_MODELS, save_tokenizer
from course.training.learner import Learner

ADAPTER_WEIGHTS = "adapter_model.safetensors"


def save_adapter(policy: Policy, folder: Path, model: str) -> None:
    assert isinstance(policy, LanguagePolicy)
    if model in TINY_MODELS:
        # The tiny model is on no hub, so the adapter needs a copy to load without this package.
        base = (folder.parent / "base_model").resolve()
        shutil.copytree(TINY_MODELS[model], base, dirs_exist_ok=True, copy_function=shutil.copyfile)
        policy.model.peft_config["default"].base_model_name_or_path = str(base)
    policy.model.save_pretrained(folder, save_embedding_layers=False)
    save_tokenizer(policy.tokenizer, folder)


def is_exported(folder: Path, learner: Learner) -> bool:
    """Whether a finished run's metrics and adapters are whole, and agree with its checkpoint."""
    try:
        metrics = list(map(json.loads, (folder / "metrics.jsonl").read_bytes().splitlines()))
        if not isinstance(learner.policy, LanguagePolicy):
            return len(metrics) == learner.step
        saved = _read_adapter(folder / "adapter")
        if (folder / "best.safetensors").exists():
            _read_adapter(folder / "best_adapter")
    except (OSError, ValueError, SafetensorError):
        return False
    from peft import get_peft_model_state_dict

    own = get_peft_model_state_dict(learner.policy.model, save_embedding_layers=False)
    is_same = own.keys() == saved.keys() and all(own[k].cpu().equal(saved[k]) for k in own)
    return is_same and len(metrics) == learner.step


def _read_adapter(folder: Path) -> dict:
    for name in ("adapter_config.json", "tokenizer_config.json"):
        json.loads((folder / name).read_bytes())
    return load_file(folder / ADAPTER_WEIGHTS)
