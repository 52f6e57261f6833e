"""Load a language model and give it a fresh LoRA adapter."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from course.errors import CourseError, one_of, require_flag, require_whole
from course.plumbing.files import DATA, plainly_named
from course.plumbing.hub import NO_DOWNLOADED_CODE, keep_private
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL
from course.plumbing.seeding import seeded
from course.policies.causal_lm import end_tokens
from course.policies.chat import end_of_turn, will_think
from course.policies.hardware import choose_device, choose_precision, memory_advice
from course.policies.language import LanguagePolicy

TINY_MODEL = DATA / "tiny-qwen3"
TOOL_USER = DATA / "tiny-tool-user"  # For TRL's tools, and so not one of our tasks' models.
TINY_MODELS = {
    "tiny": TINY_MODEL,
    "tiny-agent": DATA / "tiny-agent",
    "tiny-reasoner": DATA / "tiny-reasoner",
}
OWN_MODELS = {"arithmetic": "tiny", "text_world": "tiny-agent", "reasoning": "tiny-reasoner"}
LORA_LAYERS = ("all", "last_mlp")


def load_language_policy(
    model: str | Path = "tiny",
    *,
    lora_rank: int = 16,
    lora_layers: str = "all",
    lora_head: bool = False,
    max_tokens: int | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: str | None = None,
    thinking: bool = False,
    briefed: bool = True,
) -> LanguagePolicy:
    """`model` is one of `TINY_MODELS`, a folder or a name on the hub. `seed` starts the adapter.

    The device and the precision suit the hardware unless they are named. Unless it is `briefed`,
    the model is not shown a task's instructions and examples, which a warm-up makes needless.
    `lora_layers` is "all" the linear layers but the output, or only the "last_mlp".
    With `lora_head`, the output layer is adapted too, which makes the choice of words easy to move.
    """
    require_whole("lora_rank", lora_rank, 1, 1024)
    require_flag("briefed", briefed)
    require_flag("lora_head", lora_head)
    base, tokenizer, place = _load_base(model, device, precision, thinking)
    with memory_advice(place):
        adapted = with_adapter(base, lora_rank, seed, lora_head, lora_layers).to(place)
    return LanguagePolicy(adapted, tokenizer, max_tokens, thinking, briefed)


def _stop_at_end_of_turn(model: Any, tokenizer: Any) -> None:
    """A Base model knows only the end of a text. Its chat template ends a completion otherwise."""
    if (end := end_of_turn(tokenizer)) in (None, tokenizer.eos_token):
        return
    ends = end_tokens(model, tokenizer)
    tokenizer.eos_token = end
    model.generation_config.eos_token_id = sorted({*ends, tokenizer.eos_token_id})


def device_for(model: str | Path, device: str | None = None) -> torch.device:
    """The tiny models stay on the CPU, where their decoder and their recorded runs are."""
    return choose_device(device or ("cpu" if model in TINY_MODELS else None))


def precision_for(model: str | Path, device: torch.device, wanted: str | None) -> torch.dtype:
    """A warmed model stays in float32. Its weights changed by less than bfloat16 can hold."""
    return choose_precision(device, wanted or ("float32" if is_warmed(model) else None))


def is_warmed(model: str | Path) -> bool:
    return Path(model, "warm_up.json").exists()


def load_description(model: str | Path, thinking: bool = False) -> tuple[Any, Any]:
    """A model's configuration and its tokenizer, which are quick to fetch."""
    require_flag("thinking", thinking)
    source = _source(model)
    keep_private()
    from transformers import AutoConfig, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    with _explaining_failure(model), plainly_named(source) as plain:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(plain, trust_remote_code=False)
    if thinking and not will_think(tokenizer, True):
        raise CourseError(
            f"The chat template of '{model}' has no place for thinking. Leave thinking off, or "
            "use a model that has one, such as Qwen/Qwen3-0.6B."
        )
    return config, tokenizer


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    with plainly_named(folder) as plain:
        tokenizer.save_pretrained(plain)


def with_adapter(
    base: Any, rank: int = 16, seed: int = 0, head: bool = False, layers: str = "all"
) -> Any:
    from peft import LoraConfig, get_peft_model

    if one_of("choice of lora_layers", layers, LORA_LAYERS) == "last_mlp":
        last = base.config.num_hidden_layers - 1
        targets = rf".*\.{last}\.mlp\.\w*(proj|fc)" + "|lm_head" * head
    else:
        targets = r".*_proj|lm_head" if head else "all-linear"
    lora = LoraConfig(
        r=rank,
        lora_alpha=rank,
        lora_dropout=0.0,  # Dropout would make scoring disagree with sampling.
        target_modules=targets,
        task_type="CAUSAL_LM",
    )
    with seeded(seed):
        return get_peft_model(base, lora)


def _source(model: str | Path) -> str:
    source = str(TINY_MODELS.get(str(model), model))
    if not (Path(source).is_dir() or re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)):
        raise CourseError(
            f"Unknown model '{model}'. Use {', '.join(TINY_MODELS)}, a folder, or a name on the "
            "Hugging Face Hub such as 'Qwen/Qwen3-0.6B'. Tabular tasks take 'table' or 'network'."
        )
    return source


@contextmanager
def _explaining_failure(model: str | Path) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except CourseError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        advice = (
            "A model's folder needs config.json, a tokenizer and weights as safetensors."
            if Path(model).is_dir()
            else "Check its name and your connection, and run `hf auth login` if it is gated. "
            f"Or give the folder of a copy, try {SMALL_PRETRAINED_MODEL}, or use 'tiny', which "
            "needs no download."
        )
        raise CourseError(
            f"Could not load the model '{model}': {reason}\n{advice} "
            "The course never loads pickled weights, and never runs a model's own code."
        ) from error


def load_for_inference(model: Any, tokenizer: Any = None) -> tuple[Any, Any]:
    """A model and its tokenizer, from a name, a folder, an adapter's folder or a loaded model."""
    if isinstance(model, LanguagePolicy):
        return model.model, model.tokenizer
    if not isinstance(model, str | Path):
        if not hasattr(model, "get_output_embeddings"):
            raise CourseError(f"model must be a name, a folder or a causal LM, not {model!r:.80}.")
        if not (tokenizer or model.name_or_path):
            raise CourseError("This model does not say where it came from. Pass tokenizer=...")
        return model, tokenizer or load_description(model.name_or_path)[1]
    if Path(model, "adapter_config.json").exists():
        return _load_adapter(Path(model), tokenizer)
    base, own_tokenizer, place = _load_base(model)
    return base.to(place), tokenizer or own_tokenizer


def _load_adapter(folder: Path, tokenizer: Any) -> tuple[Any, Any]:
    from peft import PeftConfig, PeftModel
    from transformers import AutoTokenizer

    if not (folder / "adapter_model.safetensors").exists():
        raise CourseError(f"{folder} has no adapter_model.safetensors. Pickles are never loaded.")
    with _explaining_failure(folder):
        name = PeftConfig.from_pretrained(str(folder)).base_model_name_or_path
    base, own_tokenizer, place = _load_base(name or "")
    with _explaining_failure(folder), plainly_named(folder) as plain:
        if (folder / "tokenizer_config.json").exists():  # It may have another chat template.
            own_tokenizer = AutoTokenizer.from_pretrained(plain, trust_remote_code=False)
        adapted = PeftModel.from_pretrained(base, str(folder))
    return adapted.to(place), tokenizer or own_tokenizer


def _load_base(
    model: str | Path,
    device: str | None = None,
    precision: str | None = None,
    thinking: bool = False,
) -> tuple[Any, Any, torch.device]:
    """The model, still on the CPU, with its tokenizer and the device that it should go to."""
    place = device_for(model, device)
    dtype = precision_for(model, place, precision)
    config, tokenizer = load_description(model, thinking)
    if model not in TINY_MODELS:
        gc.collect()  # TRL leaves a finished run's model in a cycle of references.
    if place.type == "cuda":  # cuDNN plans afresh for each shape, and sampling has many.
        torch.backends.cuda.enable_cudnn_sdp(False)
    from transformers import AutoModelForCausalLM

    with _explaining_failure(model), memory_advice(place):
        base = AutoModelForCausalLM.from_pretrained(
            _source(model), config=config, dtype=dtype, **NO_DOWNLOADED_CODE
        )
    _stop_at_end_of_turn(base, tokenizer)
    return base, tokenizer, place
