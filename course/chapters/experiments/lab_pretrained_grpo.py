"""05b · Lab: GRPO on a pretrained model: its experiments."""

import itertools
import json
import runpy
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import torch
from IPython.display import display
from pyarrow.parquet import read_table
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, ProgressCallback
from transformers.utils.notebook import NotebookProgressCallback

from course.errors import CourseError, one_of
from course.plumbing.files import DATA, MATERIAL, library_versions, read_versioned_json, write_json
from course.plumbing.profiles import (
    SMALL_PRETRAINED_MODEL,
    current_profile,
    folder_for,
    pretrained_model,
)
from course.policies.hardware import require_gpu, use_every_core
from course.views.style import captioned

LAB_FORMAT = 1
RECORDING = DATA / "labs" / "pretrained_grpo.json"
SOURCE = MATERIAL / "solutions" / "05b_lab_pretrained_grpo.py"
PROBES = ("It is 7.", "It is 8.", "Let us think.", "7 or 8", "17")  # They tell rewards apart.
SETTINGS = (
    *("num_generations", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("max_steps", "learning_rate", "max_completion_length", "lr_scheduler_type", "warmup_steps"),
    *("temperature", "beta", "loss_type", "scale_rewards", "mask_truncated_completions", "seed"),
)
Chat = list[dict[str, str]]
_recording_to: list[Path] = []  # While `record_lab` runs.


@dataclass
class Lab:
    route: str
    model: str
    difficulty: dict[str, int]  # For `WordProblems`.
    tokens: int  # The limit on a completion.
    steps: int
    is_current: bool = True  # Whether every step shown so far is the one that was recorded.

    def folder(self) -> str:
        """A new one each time, so that no run's transcripts mix with an earlier one's."""
        recipes = ([self.model, self.difficulty, self.tokens, n] for n in itertools.count())
        folders = (folder_for("lab", recipe) for recipe in recipes)
        return str(next(folder for folder in folders if not folder.exists()))

    def rendered(self, prompt: Chat) -> str:
        return self._step("rendered", {"prompt": prompt}, lambda: self._render(prompt))

    def completions(self, prompt: Chat) -> list[str]:
        return self._step("completions", {"prompt": prompt}, lambda: self._sample(prompt))

    def train(
        self, make_trainer: Callable, dataset: Any, reward_fn: Callable, lora: Any, config: Any
    ) -> dict[str, list[dict]]:
        """The log and the transcripts."""

        @wraps(reward_fn)
        def with_answers(log_extra: Callable, **columns: Any) -> list[float]:
            log_extra("answer", columns["answer"])
            return reward_fn(**columns)

        def run() -> dict[str, list[dict]]:
            trainer = quietly(make_trainer(self.model, dataset, with_answers, copy(lora), config))
            trainer.train()
            kept = ["step", "completion", "answer"]
            saved = read_table(Path(config.output_dir, "completions"), columns=kept)
            return {"log": trainer.state.log_history[:-1], "transcripts": saved.to_pylist()}

        probes = [[{"role": "assistant", "content": text}] for text in PROBES]
        inputs = {
            "prompt": dataset[0]["prompt"],
            "reward function": reward_fn(probes, answer=[7] * len(probes)),
            "LoRA": [lora.r, lora.lora_alpha, lora.lora_dropout, lora.target_modules],
            "configuration": [getattr(config, name) for name in SETTINGS],
        }
        return self._step(f"train {reward_fn.__name__}", inputs, run)

    def _render(self, prompt: Chat) -> str:
        return AutoTokenizer.from_pretrained(self.model).apply_chat_template(
            prompt, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )

    def _sample(self, prompt: Chat) -> list[str]:
        tokenizer = AutoTokenizer.from_pretrained(self.model)
        device = torch.accelerator.current_accelerator() if self.route == "gpu" else "cpu"
        model: Any = AutoModelForCausalLM.from_pretrained(self.model, dtype=torch.float32)
        inputs = tokenizer(
            [self._render(prompt)] * 8, add_special_tokens=False, return_tensors="pt"
        )
        torch.manual_seed(0)
        plainly = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
        ids = model.to(device).generate(**inputs.to(device), **plainly, max_new_tokens=self.tokens)
        return tokenizer.batch_decode(ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)

    def _step(self, name: str, inputs: dict[str, Any], work: Callable[[], Any]) -> Any:
        inputs = json.loads(json.dumps(inputs, default=sorted))
        if _recording_to:
            return _recorded_now(_recording_to[0], name, inputs, work)
        if self.route != "recorded":
            return work()
        steps = read_versioned_json(RECORDING, LAB_FORMAT)["steps"]
        if name not in steps:
            raise CourseError(f'"{name}" was not recorded. To run it, set ROUTE to "cpu" or "gpu".')
        note = f"Not run now. This was recorded with {self.model}."
        if changed := [part for part in inputs if inputs[part] != steps[name]["inputs"][part]]:
            self.is_current = False
            note += f" It does not show your change to the {' and the '.join(changed)}."
            note += ' To run yours, set `ROUTE` to "cpu" or "gpu".'
        display(captioned("", note))
        return steps[name]["result"]


def quietly(trainer: Any) -> Any:
    """Without a printed line for each step."""
    for callback in (PrinterCallback, ProgressCallback, NotebookProgressCallback):
        trainer.remove_callback(callback)
    return trainer


def choose_lab(route: str | None) -> Lab:
    profile = current_profile()
    usual = "gpu" if profile.trains_pretrained else "recorded"
    route = "cpu" if _recording_to else one_of("route", route or usual, ("recorded", "cpu", "gpu"))
    if route != "recorded" and not profile.full_size:
        return Lab(route, pretrained_model(), {"steps": 1, "largest": 9}, tokens=3, steps=2)
    if route != "recorded" and not _recording_to:
        use_every_core()
    if route == "gpu":
        require_gpu('ROUTE is "gpu"')
        return Lab(route, pretrained_model(), {"steps": 6, "largest": 999}, tokens=256, steps=60)
    return Lab(route, SMALL_PRETRAINED_MODEL, {"steps": 1, "largest": 9}, tokens=24, steps=20)


def _recorded_now(path: Path, name: str, inputs: dict[str, Any], work: Callable[[], Any]) -> Any:
    steps = read_versioned_json(path, LAB_FORMAT)["steps"] if path.exists() else {}
    if steps.get(name, {}).get("inputs") != inputs:
        started = time.process_time()
        result = json.loads(json.dumps(work()))
        seconds = round(time.process_time() - started)
        steps[name] = {"inputs": inputs, "core_seconds": seconds, "result": result}
        header = {"format_version": LAB_FORMAT, "command": "course record lab_pretrained_grpo"}
        write_json(path, header | {"versions": library_versions(), "steps": steps})
    return steps[name]["result"]


def record_lab(out: Path = RECORDING.parent) -> Path:
    """Run the lab's own source on the CPU. Each finished step is kept, so it resumes."""
    unfinished = out / "steps.partial"
    _recording_to.append(unfinished)
    try:
        runpy.run_path(str(SOURCE))
    finally:
        _recording_to.clear()
    return unfinished.replace(out / RECORDING.name)
