"""04b · Lab: GRPO from a blank file: its checks, which look for the classic bugs."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from course.chapters.assembly import FromSource, Results
from course.chapters.exercise import Fault, ragged_mask
from course.chapters.shared_cases import LOSS_CASES, advantages_of, loop, tiny_model, written_batch
from course.plumbing.seeding import seeded
from course.policies.batches import model_inputs
from course.policies.loading import TOOL_USER, load_description

END = 1
SHIFT = (
    "This is the shift by one. You score each token with the logits at its own position, which "
    "predict the token after it. Use those one position earlier."
)
POSITIONS = (
    "The position ids are missing, or they count the padding. Pass `position_ids`, from the mask."
)
NO_MASK = "The model can see the padding. Pass `attention_mask`."
STALE_POSITIONS = "A new token has the wrong position. It is the number of real tokens before it."
SHORT_MASK = (
    "With a cache, `attention_mask` must still cover everything so far. Add a column each time."
)
NO_CACHE = "You read the whole text at every step. Pass on `output.cache`, and only the new token."
OLD_NAME = "`past_key_values` is the former name of `cache`. Pass `cache=output.cache`."
LOST_CACHE = "The model sees only the newest token. Pass it the last call's `output.cache`."
OFF_POLICY = (
    "Your sampling settings differ from scoring's. Draw from the plain softmax, with no "
    "temperature, top-k, top-p or argmax."
)
WRONG_LOGPROBS = "Return the log-probability of each token that was drawn, under the plain softmax."
ANY_ENDED = "You stop before every row has ended. Remember which rows have written the end token."
NEVER_STOPS = "Stop once every row has written the end token. They need not do so at the same step."


@cache
def _gpt2() -> Any:
    """Its positions are learned, so any mistake in them shows."""
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": 96, "n_positions": 64}
    with seeded(0):
        config = GPT2Config(**shape, initializer_range=0.3, bos_token_id=0, eos_token_id=END)
        return GPT2LMHeadModel(config).eval()


def _prompts(copies: int = 1) -> tuple[Tensor, Tensor]:
    ids = tensor([[END, END, END, 7, 8], [3, 4, 5, 6, 9], [END, 2, 2, 8, 3]]).repeat(copies, 1)
    return ids, (ids != END).long()


def _plain_logprobs(ids: Tensor, mask: Tensor, tokens: Tensor) -> Tensor:
    """Over the vocabulary, before each of `tokens`."""
    inputs = model_inputs(ids, mask.bool(), tokens, torch.device("cpu"))
    return _gpt2()(**inputs).logits[:, -tokens.shape[1] :].log_softmax(dim=2).detach()


def _encoding(encode: Any) -> Results:
    tokenizer = copy.deepcopy(_chat_tokenizer())
    prompts = [[{"role": "user", "content": "Go."}], "red", [{"role": "user", "content": "Go on."}]]
    ids, mask = encode(tokenizer, prompts)
    if not mask[:, -1].all():
        raise Fault(PADDING_SIDE)
    return {"The text": tokenizer.batch_decode(ids), "The ids": ids, "The mask": mask}


PADDING_SIDE = "The padding is on the right, where new tokens go. Set `padding_side` to the left."


@cache
def _chat_tokenizer() -> Any:
    """Like Llama's, it adds a start token unless it is told not to."""
    from tokenizers.processors import TemplateProcessing

    tokenizer = load_description(TOOL_USER)[1]
    start = ("<|endoftext|>", tokenizer.pad_token_id)
    adding = TemplateProcessing(single=f"{start[0]} $A", special_tokens=[start])
    tokenizer.backend_tokenizer.post_processor = adding
    return tokenizer


@contextmanager
def _watching(check: Callable[[dict[str, Any]], None]) -> Iterator[None]:
    """Look at the arguments of each call of the model."""

    def hook(_: Any, given: tuple, named: dict[str, Any]) -> None:
        check(dict(zip(["input_ids"], given, strict=False)) | named)

    with _gpt2().register_forward_pre_hook(hook, with_kwargs=True):
        yield


def _sampling(sample: Any) -> Results:
    """Its draws are random, so this tests what must hold of any right sampler."""
    ids, mask = _prompts(400)
    calls: list[dict[str, Any]] = []

    def check(call: dict[str, Any]) -> None:
        seen = ids.shape[1] + len(calls)
        is_whole = call["input_ids"].shape[1] == seen
        positions = call.get("position_ids")
        last = mask.sum(dim=1) - 1 + len(calls)
        faults = {
            NO_MASK: call.get("attention_mask") is None,
            NO_CACHE: bool(calls) and is_whole,
            OLD_NAME: "past_key_values" in call,
            LOST_CACHE: bool(calls) and call.get("cache") is None,
            SHORT_MASK: call.get("attention_mask", mask).shape[1] != seen,
            POSITIONS: positions is None or not (calls or positions[:, -1].equal(last)),
            STALE_POSITIONS: positions is not None and not positions[:, -1].equal(last),
        }
        if any(faults.values()):
            raise Fault(max(faults, key=faults.__getitem__))
        calls.append(call)

    with _watching(check):
        tokens, logprobs = sample(_gpt2(), ids, mask, 4, END)
    if tokens.shape != (len(ids), 4) or logprobs.shape != tokens.shape:
        shapes = f"{tuple(tokens.shape)} and {tuple(logprobs.shape)}"
        is_early = tokens.shape == logprobs.shape and tokens.shape[1] < 4
        raise Fault(
            ANY_ENDED if is_early else f"Both results need the shape (1200, 4), but have {shapes}."
        )
    real = (tokens == END).cumsum(dim=1) - (tokens == END).long() == 0
    options = _plain_logprobs(ids, mask, tokens)[real]
    chosen = options.gather(1, tokens[real][:, None])[:, 0]
    # Under the right distribution, the probability of all likelier tokens is spread evenly.
    likelier = (options.exp() * (options > chosen[:, None])).sum(dim=1) + chosen.exp() / 2
    if abs(likelier.mean() - 0.5) > 0.02 or not (likelier > 0.975).any():
        raise Fault(OFF_POLICY)
    if not torch.allclose(logprobs[real], chosen, atol=1e-3):
        raise Fault(WRONG_LOGPROBS)
    if sample(_EndsInTurn(), *_prompts(), 9, END)[0].shape[1] != 3:
        raise Fault(NEVER_STOPS)
    return {}


class _EndsInTurn:
    """Its first row ends at once, its second a step later, and its third after that."""

    device = torch.device("cpu")
    calls = 0

    def __call__(self, *_: Any, **__: Any) -> Any:
        tokens = torch.where(torch.arange(3) == self.calls, END, 5)
        self.calls += 1
        return SimpleNamespace(logits=99.0 * F.one_hot(tokens, 96)[:, None], cache=self)


def _scoring(completion_logprobs: Any) -> Results:
    tokens = tensor([[4, 9, END, END], [7, 7, 3, 2], [END, 5, 6, 5]])
    mask = ragged_mask(3, 4, 1).long()
    found = completion_logprobs(_gpt2(), *_prompts(), tokens, mask)
    if not isinstance(found, Tensor) or found.shape != tokens.shape:
        return {"The result": found}
    if not found.requires_grad:
        raise Fault(NO_GRADIENT)
    return {"The result": found * mask}


NO_GRADIENT = "The result has no gradient. Look for `torch.no_grad()` or `.detach()`."


def _verifying(verify: Any) -> Results:
    texts = [
        "6 + 1 = 7\nAnswer: 7",
        "Answer: 8",
        "It is 7.",
        "Answer: 7\nAnswer: 8",
        "Answer: 8 Answer: 7",
    ]
    texts += ["<answer> x=7 </answer>", "Answer: 77", "Answer: 3"]
    rewards = verify(texts, answer=[7] * 7 + [3], prompt=[""] * 8)
    if not (isinstance(rewards, list) and all(isinstance(r, float) for r in rewards)):
        raise Fault(
            "Return a list of floats. Booleans or integers would make a tensor with no mean."
        )
    return {f"The reward of {text!r}": reward for text, reward in zip(texts, rewards, strict=True)}


def _chains() -> list[dict[str, Any]]:
    return [loop().chain_problem(random.Random(seed), seed) for seed in (2, 4, 5)]


def _collecting(collect: Any) -> Results:
    model, tokenizer = tiny_model()
    config = loop().Config(num_generations=3, max_completion_length=22)
    seen = []

    def reward_fn(completions: list[str], **columns: Any) -> list[float]:
        seen.extend(completions)
        return [float(answer) for answer in columns["answer"]]

    batch = collect(model, tokenizer, _chains(), config, reward_fn)
    ids = batch.completion_ids
    if seen != loop().decode(tokenizer, ids, loop().mask_completions(ids, tokenizer.eos_token_id)):
        raise Fault(UNMASKED_TEXT)
    return {"`rewards`": batch.rewards, "`prompt_ids`": batch.prompt_ids, "The width": ids.shape[1]}


UNMASKED_TEXT = (
    "Give `reward_fn` the texts from `decode`, which leaves out all after the end token."
)


def _training(train: Any) -> Results:
    """The batches are fixed, so the weights depend only on the loop."""
    model, tokenizer = copy.deepcopy(tiny_model())
    batches = [written_batch(model, tokenizer), written_batch(model, tokenizer, seed=1)]
    events = []

    def collect_fn(model: Any, tokenizer: Any, problems: list[Any], config: Any) -> Any:
        events.append(f"collect {len(problems)}")
        return batches.pop()

    def advantage_fn(batch: Any) -> Tensor:
        events.append("advantages")
        return 300 ** len(batches) * loop().advantages(batch)  # So that clipping the norm matters.

    advantage_fn.update = lambda _: events.append("update")  # type: ignore[attr-defined]
    config = loop().Config(steps=2, prompts=2, updates_per_batch=2)
    history = train(
        model, tokenizer, loop().chain_problem, config, advantage_fn, collect_fn=collect_fn
    )
    trained = torch.cat([p.flatten() for name, p in model.named_parameters() if "lora_B" in name])
    return {
        "The order of the calls": events,
        "The list of logged steps": [row["step"] for row in history],
        "The last `grad_norm`": tensor(history[-1]["grad_norm"] if history else 0.0),
        "The size of the trained weights": trained.norm(),
        "The sum of the trained weights": trained.sum(),
    }


def _evaluating(evaluate: Any) -> Results:
    model, tokenizer = tiny_model()
    problems = _chains() * 8  # The longest does not fit, and so has no answer.
    found = evaluate(model, tokenizer, problems, 21)
    if not isinstance(found, dict) or {"success", "format", "completions"} - set(found):
        raise Fault('Return a dict with the keys "success", "format" and "completions".')
    if len(texts := found["completions"]) != len(problems):
        raise Fault(ONE_EACH)
    success = fmean(loop().verify(texts, **loop().columns(problems)))
    return {
        "Your success, less that of your completions,": tensor(float(found["success"]) - success),
        "The format": tensor(float(found["format"])),
    }


ONE_EACH = "Sample one completion for each problem: set `num_generations=1`."
_ENDS = tensor([[5, 7, END, 9, END], [END, END, 4, 4, 4], [2, 3, 4, 5, 6]])

EXERCISES = {
    "encode": FromSource(
        _encoding,
        {
            PADDING_SIDE: ('padding_side="left"', 'padding_side="right"'),
            "The text does not open the assistant's turn. Set `add_generation_prompt=True`.": (
                "prompt=True",
                "prompt=False",
            ),
            "Qwen3 would begin by thinking at length. Pass `enable_thinking=False` to the template.": (
                ", enable_thinking=False",
                "",
            ),
            "The tokenizer adds a start token of its own. Pass `add_special_tokens=False`.": (
                "tokens=False",
                "tokens=True",
            ),
        },
    ),
    "sample": FromSource(
        _sampling,
        {
            POSITIONS: ("position_ids=position_ids(mask)[:, -input_ids.shape[1] :],", ""),
            STALE_POSITIONS: ("position_ids(mask)[", "position_ids(prompt_mask)["),
            NO_MASK: ("attention_mask=mask,", ""),
            SHORT_MASK: ("torch.cat([mask, torch.ones_like(token)], dim=1)", "mask"),
            LOST_CACHE: ("cache = output.cache", "pass"),
            NO_CACHE: (
                "input_ids = token\n",
                "input_ids = torch.cat([input_ids, token], 1)\n",
                "cache = output.cache",
                "pass",
            ),
            OFF_POLICY: (
                "multinomial(logprobs.exp(), 1)",
                "multinomial((logprobs / 0.8).softmax(-1), 1)",
            ),
            WRONG_LOGPROBS: ("logprobs.gather(1, token)", "logprobs.exp().gather(1, token)"),
            ANY_ENDED: ("finished.all()", "finished.any()"),
            NEVER_STOPS: ("finished |=", "finished ="),
        },
    ),
    "mask_completions": FromSource(
        [(_ENDS[:1], END), (_ENDS, END)],
        {
            "The end token is also the padding, so comparing ids drops it, and keeps any junk "
            "after it. Count the end tokens before each position.": (
                "(ends_before == 0)",
                "(completion_ids != eos_id)",
            ),
            "You masked the first end token too. Stopping is a choice, and needs a gradient.": (
                "cumsum(dim=1) - is_end",
                "cumsum(dim=1)",
            ),
            "You kept what lies between the first end token and the second.": (
                "ends_before == 0",
                "is_end.cumsum(dim=1) <= 1",
            ),
        },
    ),
    "completion_logprobs": FromSource(
        _scoring,
        {
            SHIFT: ("[:, :-1]", "[:, 1:]"),
            "This is the shift by one, made twice. The prompt's last position scores the first token.": (
                "[1] + 1",
                "[1] + 2",
                "[:, :-1]",
                "[:, :-2]",
            ),
            POSITIONS: ("position_ids=position_ids(mask),", ""),
            "The model can see the padding, and counts it. Pass `attention_mask` and `position_ids`.": (
                "attention_mask=mask,",
                "",
                "position_ids=position_ids(mask),",
                "",
            ),
            "Those are logits. Take `log_softmax` over the vocabulary first.": (
                ".log_softmax(dim=-1)",
                "",
            ),
            "You normalised over time. The choice is among the vocabulary, the last axis.": (
                "dim=-1",
                "dim=1",
            ),
            NO_GRADIENT: ("[:, :, 0]", "[:, :, 0].detach()"),
        },
    ),
    "verify": FromSource(
        _verifying,
        {
            "Any of several answers counts, so the model could list them all. Allow only one.": (
                "marked == [str(right)]",
                "str(right) in marked",
            ),
            "The first of several answers counts, so the model need never stop. Allow only one.": (
                "marked ==",
                "marked[:1] ==",
            ),
            "The last of several answers counts. Allow only one.": ("marked ==", "marked[-1:] =="),
            "Nothing matches, because `findall` returns strings and the answer is an integer.": (
                "str(right)",
                "right",
            ),
            "The right digits count wherever they stand. Use only the marked answer.": (
                "marked == [str(right)]",
                "str(right) in completion",
            ),
        },
    ),
    "collect": FromSource(
        _collecting,
        {
            "Your order is A B C A B C. The rows of a group must be neighbours: A A A B B B.": (
                "[problem for problem in problems for _ in range(config.num_generations)]",
                "problems * config.num_generations",
            ),
            UNMASKED_TEXT: (
                "decode(tokenizer, completion_ids, completion_mask)",
                "tokenizer.batch_decode(completion_ids)",
            ),
        },
    ),
    "advantages": FromSource(
        advantages_of,
        {
            "You compared completions of different prompts. Give each group a row of its own.": (
                "view(-1, batch.num_generations)",
                "view(1, -1)",
            ),
            "The groups are mixed up. Neighbours form a group, so the shape is (prompts, G).": (
                "view(-1, batch.num_generations)",
                "view(batch.num_generations, -1)",
                "dim=1",
                "dim=0",
            ),
            "You divided the squares by G. As in TRL, divide by G - 1, which is `std`'s default.": (
                "std(dim=1,",
                "std(dim=1, correction=0,",
            ),
            "A group of equal rewards gives 0 / 0. Add 1e-4 to the standard deviation.": (
                " + 1e-4",
                "",
            ),
            "You did not divide by the standard deviation.": (" / (std + 1e-4)", ""),
        },
    ),
    "policy_loss": FromSource(
        LOSS_CASES,
        {
            "That is the objective, which we want to raise. A loss has the opposite sign.": (
                "return -",
                "return ",
            ),
            "The padding is in your mean. Multiply by the mask, and divide by its sum.": (
                "(objective * mask).sum() / mask.sum()",
                "objective.mean()",
            ),
            "You divided by the padded size. Divide by the number of real tokens.": (
                "(objective * mask).sum() / mask.sum()",
                "(objective * mask).mean()",
            ),
            "That averages each completion first, as the paper does. Take one mean over all tokens.": (
                "(objective * mask).sum() / mask.sum()",
                "((objective * mask).sum(1) / mask.sum(1)).mean()",
            ),
            "The clip is missing. Take the minimum of the clipped and the unclipped term.": (
                "ratio.clamp(0.8, 1.2)",
                "ratio",
            ),
            "You always clip. A token that has moved the wrong way must keep its gradient.": (
                "minimum(ratio *",
                "minimum(clipped *",
            ),
        },
    ),
    "train": FromSource(
        _training,
        {
            "The gradients add up from one update to the next. Call `optimizer.zero_grad()`.": (
                "optimizer.zero_grad()",
                "pass",
            ),
            "No weight has moved. Call `optimizer.step()` after `loss.backward()`, and before zeroing.": (
                "optimizer.step()",
                "pass",
            ),
            "The gradient's norm is not clipped to 1 before the step.": (
                "(parameters, 1.0)",
                "(parameters, 1e9)",
            ),
            "Your ratio is always 1. The old log-probabilities are `batch.logprobs`, from sampling.": (
                "batch.logprobs",
                "logprobs.detach()",
            ),
            "You make one update on each batch. Make `config.updates_per_batch`.": (
                "range(config.updates_per_batch)",
                "range(1)",
            ),
            "Call `advantage_fn.update(batch)` once for each batch, if it has that attribute.": (
                "advantage_fn.update(batch)",
                "pass",
            ),
            "Number the steps from 1.": ("range(1, config.steps + 1)", "range(config.steps)"),
        },
    ),
    "evaluate": FromSource(
        _evaluating,
        {
            ONE_EACH: ("num_generations=1, ", ""),
            "You did not pass `max_tokens` on, as `max_completion_length`.": (
                ", max_completion_length=max_tokens",
                "",
            ),
        },
    ),
}
