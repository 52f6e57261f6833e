"""TRL's `GRPOTrainer`, with a method's credit. Every use of its private names is in this file."""

import copy
import math
import shutil
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from accelerate.utils import gather_object
from torch import Tensor
from trl import GRPOTrainer
from trl.kernels import chunked_logprob
from trl.trainer.utils import redact_secrets

from course.credit.functions import as_method
from course.credit.method import Method
from course.errors import CourseError
from course.plumbing.hub import keep_private
from course.policies.steps import StepRule
from course.training.transcripts import Transcript
from course.training.trl.feed import Feed, Row
from course.training.trl.script_checks import (
    earns_everything,
    require_finite_rewards,
    returning_a_list,
)
from course.training.trl.script_episodes import Sampled
from course.training.trl.script_feed import ScriptFeed

T = TypeVar("T")


class CreditGRPOTrainer(GRPOTrainer):
    """Takes all that `GRPOTrainer` takes, and a `method`: `VinePPO()`, or a function of a batch.

    TRL samples, scores and updates as usual. The method replaces each completion's one advantage
    with one for each token. If it needs a solution, it reads `reference_column`. If it needs to
    know which completions are right, `is_success` says so, given one's rewards by name. `steps`
    is "lines", "paragraphs", "sentences", or a function that cuts a completion's text into a list.
    """

    def __init__(
        self,
        *args: Any,
        method: Method | Callable[..., Tensor] | Feed,
        reference_column: str = "solution",
        is_success: Callable[[dict[str, float]], bool] = earns_everything,
        steps: StepRule = "lines",
        **options: Any,
    ) -> None:
        feed = (
            method
            if isinstance(method, Feed)
            else ScriptFeed(as_method(method), reference_column, steps)
        )
        keep_private()
        _avoid_triton_without_a_compiler()
        super().__init__(*args, **options)
        self.reward_funcs: list[Any] = list(
            map(returning_a_list, self.reward_funcs, self.reward_func_names)
        )
        self.is_success = is_success
        self.feed = feed
        self.feed.attach(self)

    def transcripts(self) -> list[Transcript]:
        """The latest batch, with each token's credit."""
        return self.feed.transcripts()

    def credit_sample(self) -> list[Transcript]:
        """What goes into a checkpoint. An episode in which TRL finds a secret is left out."""
        sample = [{"step": self.state.global_step, **found} for found in self.feed.sample()]
        texts = [[t["prompt"] + "".join(t["tokens"]) for t in found["turns"]] for found in sample]
        return [
            found for found, text in zip(sample, texts, strict=True) if redact_secrets(text) == text
        ]

    def lens(self) -> Any:
        """The latest credit, as a widget in a notebook. Its `save` writes a page or a picture."""
        from course.views.lenses.lens import Lens

        if not (sample := self.credit_sample()):
            raise CourseError("There is no credit to show yet. Call `train` first.")
        return Lens.of_transcripts(sample)

    # The two overrides that matter.

    def _generate_and_score_completions(self, inputs: list[Row]) -> dict[str, Tensor]:
        if not self.model.training:  # Evaluation needs rewards, and no credit.
            return super()._generate_and_score_completions(inputs)
        return self.feed.batch(inputs)

    def compute_loss(self, model: Any, inputs: dict[str, Tensor], *args: Any, **kwargs: Any) -> Any:
        # TRL trims each micro-batch to its longest completion, but leaves the advantages as they
        # are.
        if inputs["advantages"].ndim == 2:
            excess = inputs["advantages"].shape[1] - inputs["completion_ids"].shape[1]
            inputs = inputs | {"advantages": F.pad(inputs["advantages"], (0, -excess))}
        return self.feed.loss(partial(super().compute_loss, model, **kwargs), inputs)

    # A method's own state, such as a critic, is kept beside the optimiser's.

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.args.should_save:
            self.feed.save(Path(output_dir))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint is not None:
            self.feed.load(Path(checkpoint))

    # TRL's batch lacks the completions' rewards and their unpadded tokens, so we keep them in
    # passing.

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        self._generated = super()._generate(prompts)
        return self._generated

    def _calculate_rewards(self, *args: Any) -> Tensor:
        each = super()._calculate_rewards(*args)
        require_finite_rewards(each, self.reward_func_names)
        totals = (each.cpu() * self.reward_weights).nansum(dim=1)
        self._rewards = totals.masked_fill(each.cpu().isnan().all(dim=1), torch.nan).tolist()
        self._by_function = each.tolist()
        return each

    # What a feed may ask of TRL. With several processes, each asks the same and gets all of it.

    def stock_batch(self, rows: list[Row]) -> tuple[dict[str, Tensor], list[Sampled]]:
        """TRL's own batch for this process's rows, and the attempts of every process."""
        batch = super()._generate_and_score_completions(rows)
        prompts, completions, masks = self._generated[:3]
        masks = masks or [[1] * len(tokens) for tokens in completions]
        everyone = gather_object(list(zip(rows, prompts, completions, masks, strict=True)))
        named = (dict(zip(self.reward_func_names, row, strict=True)) for row in self._by_function)
        graded = zip(everyone, self._rewards, map(self.is_success, named), strict=True)
        return batch, [Sampled._make((*a, reward, bool(won))) for a, reward, won in graded]

    def attempt(self, rows: Sequence[Row], count: int) -> list[Sampled]:
        """`count` fresh episodes on each row, with any tools, apart from the batch."""
        # Only in whole groups: a vLLM server reads one prompt for every `num_generations` rows.
        each = math.ceil(count / self.num_generations) * self.num_generations
        wanted = [row for row in rows for _ in range(each)]
        attempts: list[Sampled] = []
        with self._aside():
            while len(attempts) < len(wanted):
                places = range(len(attempts), len(attempts) + self.args.generation_batch_size)
                whole_batch = [dict(wanted[i % len(wanted)]) for i in places]
                attempts += self.stock_batch(self._my_share(whole_batch))[1]
        return [attempt for i, attempt in enumerate(attempts[: len(wanted)]) if i % each < count]

    def complete(self, texts: Sequence[list[int]], most: int) -> list[tuple[list[int], Any]]:
        """Each text's continuation, and under vLLM its log-probabilities. vLLM ignores `most`."""
        usual = getattr(self, "generation_config", None)
        if usual is not None:
            self.generation_config: Any = copy.copy(usual)
            self.generation_config.max_new_tokens = most
        try:
            with self._aside():
                found, logprobs, _ = self._generate_single_turn(self._my_share(texts), None, {}, 1)
        finally:
            self.generation_config = usual
        pairs = zip(found, logprobs or [None] * len(found), strict=True)
        return gather_object(list(pairs))[: len(texts)]

    def grade(self, finished: Sequence[tuple[Row, list[int], list[int]]]) -> list[float]:
        """The reward of each row, prompt and completion. NaN if no function scores it."""
        rewards = list[float]()
        size = self.args.generation_batch_size
        for first in range(0, len(finished), size):
            chunk = finished[first : first + size]
            rows, prompt_ids, ids = map(list, zip(*self._my_share(chunk), strict=True))
            given = {"prompt_ids": prompt_ids, "completion_ids": ids, "logprobs": None}
            prompts = [row["prompt"] for row in rows]
            # Passed off as TRL's own, they reach the reward functions in the form that those do.
            with self._aside(rollout_func=lambda *_, given=given: given):
                self._calculate_rewards(rows, prompts, self._generate(prompts)[3], ids)
            rewards += self._rewards[: len(chunk)]
        return rewards

    def log_credit(self, metrics: dict[str, float], of_completions: list[float]) -> None:
        for name, value in metrics.items():
            self._metrics["train"][f"credit/{name}"].append(value)
        self._logs["advantages"].extend(of_completions)  # It holds one batch, so GRPO's drop out.

    @contextmanager
    def full_precision(self) -> Iterator[None]:
        """Under `bf16` or `fp16`, accelerate has wrapped the model's forward pass in autocast."""
        wrapped = self.model.forward
        if not hasattr(self.model, "_original_forward"):
            yield
            return
        self.model.forward = self.model._original_forward
        try:
            yield
        finally:
            self.model.forward = wrapped

    @property
    def batches_done(self) -> int:
        steps_on_a_batch = self.args.steps_per_generation * self.num_iterations
        return self.state.global_step * self.args.gradient_accumulation_steps // steps_on_a_batch

    @property
    def batches_left(self) -> int:
        steps_on_a_batch = self.args.steps_per_generation * self.num_iterations
        steps = self.state.max_steps * self.args.gradient_accumulation_steps
        return max(1, math.ceil(steps / steps_on_a_batch) - self.batches_done)

    @property
    def samples_plainly(self) -> bool:
        """Whether the course's sampler draws from the distribution that TRL's does."""
        args = self.args
        cuts_the_tail = args.top_p < 1 or args.top_k or args.min_p or args.repetition_penalty != 1
        return not (self.use_vllm or cuts_the_tail or args.generation_kwargs)

    @property
    def reads_images(self) -> bool:
        return self._is_vlm

    def _my_share(self, items: Sequence[T]) -> list[T]:
        """TRL expects as many from each process, so some may be done twice."""
        each = math.ceil(len(items) / self.accelerator.num_processes)
        first = self.accelerator.process_index * each
        return [items[(first + i) % len(items)] for i in range(each)]

    @contextmanager
    def _aside(self, **replaced: Any) -> Iterator[None]:
        """Sample as training does, but leave no trace in TRL's logs."""
        replaced |= {
            "_metrics": {"train": defaultdict(list)},
            "_logs": {
                k: defaultdict(list) if k in ("rewards", "extra") else [] for k in self._logs
            },
            "_pending_metrics": defaultdict(list),
            "_pending_extra_logs": defaultdict(list),
            "state": copy.copy(self.state),
        }
        usual = {name: getattr(self, name) for name in replaced}
        was_training = self.model.training
        self.__dict__.update(replaced)
        self.model.train()
        try:
            yield
        finally:
            self.__dict__.update(usual)
            self.model.train(was_training)


def _avoid_triton_without_a_compiler() -> None:
    """On CUDA, TRL prefers kernels that need a C compiler. Its plain ones give the same loss."""
    has_header = Path(sysconfig.get_path("include"), "Python.h").exists()
    if not (has_header and any(map(shutil.which, ("gcc", "clang")))):
        chunked_logprob._TRITON_AVAILABLE = False
