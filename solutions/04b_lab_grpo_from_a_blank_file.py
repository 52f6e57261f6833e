# /// chapter
# question = "Can you write the whole RL loop yourself, with nothing of ours?"
# activity = "Write sampling, log-probabilities, the verifier, the loss and the loop, and keep the file"
# exports = "grpo.py"
# lecture_minutes = 30
# all_minutes = 210
# remark = "Two sittings: exercises 1 to 5, and then the rest. Every later chapter runs in this file."
# objectives = "Write a GRPO loop with torch, transformers and PEFT alone. Name five bugs that raise no error. Tell a gain in format from a gain in reasoning."
# misconceptions = "*If it runs and the reward moves, it is right.* Most of these bugs only slow learning. *The mask is wherever the id is not the padding's.* That drops the end token."
# discuss = "Which one number would you log to catch most of these bugs? Is a gain in format worth less than a gain in reasoning?"
# ///

# %% [markdown]
# # 04b · Lab: GRPO from a blank file
#
# So far our library has sampled the completions and run the loop. Now you write all of it, with `torch`, `transformers` and `peft`, and nothing of ours.
# You end with a file, `grpo.py`, that trains a real model. Every later method in the course is one function plugged into it.
#
# The mathematics is chapter 04's. What is new is bookkeeping, and **most mistakes in it raise no error**. The run just learns more slowly, or not at all. So each check below looks for the classic bugs by name.
#
# Here is where you are going. These are recorded completions of SmolLM2-360M-Instruct, before and after a few minutes in this loop.
#
# **Predict:** how much of the gain will be better arithmetic, and how much just the habit of ending with `Answer:`?

# %%
from course import experiments, views
from course.chapters.figures.lab_grpo_from_a_blank_file import before_and_after
from course.chapters.frame import begin_chapter, checked, save_my_file

profile = begin_chapter("04b")
recording = experiments.load_recording("one_file_grpo")

# %% tags=["drawing"]
before_and_after(recording)

# %% [markdown]
# ## What you are given
#
# The cells from here to exercise 10 become your file. It starts with its imports and its settings.

# %% tags=["export"]
"""GRPO in one file, with torch, transformers and PEFT.

python grpo.py --model HuggingFaceTB/SmolLM2-360M-Instruct --steps 16 --out runs/first
"""

import argparse
import json
import random
import re
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer


@dataclass
class Config:
    steps: int = 100  # Batches to train on.
    learning_rate: float = 2e-3
    prompts: int = 4  # In a batch.
    num_generations: int = 8  # Completions of each prompt: the group size, G.
    max_completion_length: int = 32
    updates_per_batch: int = 1
    seed: int = 0
    out: str = ""  # A folder for the logs, if you want them.


# %% [markdown]
# A *problem* is a row of a data set: a `prompt`, the `answer`, and a worked `solution` that GRPO never looks at.
# There are two kinds. The tiny model knows only chains of arithmetic, and reads its prompt as plain text. A chat model gets a word problem, as a list of messages with one worked example.


# %% tags=["export"]
def chain_problem(rng: random.Random, operations: int = 6) -> dict[str, Any]:
    start = x = rng.randrange(10)
    asked = []
    lines = []
    for label in "abcdefghijklmnop"[:operations]:
        operation = rng.choice(["+3", "-4", "*3", "*7"])
        x = {"+3": x + 3, "-4": x - 4, "*3": x * 3, "*7": x * 7}[operation] % 10
        asked.append(f"{label}) {operation}")
        lines.append(f"{label}) {operation} x={x}\n")
    prompt = f"solve: {' '.join(asked)} from x={start}\n"
    return {"prompt": prompt, "answer": x, "solution": f"{''.join(lines)}<answer> x={x} </answer>"}


def story(rng: random.Random, operations: int, largest: int) -> tuple[str, str, int]:
    count = rng.randint(5, largest)
    text = f"Mia has {count} pens."
    working = ""
    for _ in range(operations):
        if count < 4 or rng.random() < 0.5:
            change = rng.randint(2, largest)
            text += rng.choice([f" She finds {change} more.", f" She buys {change} more."])
            working += f"{count} + {change} = {count + change}\n"
        else:
            change = -rng.randint(2, min(largest, count - 1))
            text += rng.choice([f" She loses {-change}.", f" She gives {-change} away."])
            working += f"{count} - {-change} = {count + change}\n"
        count += change
    return text, f"{working}Answer: {count}", count


def word_problem(rng: random.Random, operations: int = 2, largest: int = 9) -> dict[str, Any]:
    example, worked, _ = story(rng, operations, largest)
    text, solution, answer = story(rng, operations, largest)
    prompt = [
        {"role": "system", "content": "Count."},
        {"role": "user", "content": example.replace("Mia", "Zoe").replace("pens", "cups")},
        {"role": "assistant", "content": worked},
        {"role": "user", "content": text},
    ]
    return {"prompt": prompt, "answer": answer, "solution": solution}


def split(draw: Callable, size: int) -> tuple[Callable, list[dict[str, Any]]]:
    """A held-out set, and a function that draws training problems from outside it."""
    held_out = [draw(random.Random(f"held out {i}")) for i in range(size)]

    taken = {problem["solution"] for problem in held_out}

    def draw_for_training(rng: random.Random) -> dict[str, Any]:
        while (problem := draw(rng))["solution"] in taken:
            pass
        return problem

    return draw_for_training, held_out


# %% [markdown]
# `load` gives the model a LoRA adapter, as in chapter 04. Note `.eval()`: it switches off *dropout*, which zeroes numbers at random during training, and would make sampling and scoring disagree. Gradients still flow.
# Many tokenizers have no padding token, and the usual fix is to borrow the end token. We do that for every model, so you will have to cope with it.


# %% tags=["export"]
def load(name: str, seed: int = 0) -> tuple[Any, Any]:
    """`name` is on the Hugging Face Hub, or a folder, or one of the course's tiny models."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if re.fullmatch(r"tiny[a-z0-9-]*", name):
        folder = "tiny-qwen3" if name == "tiny" else name
        name = str(Path(find_spec("course").origin).parent / "data" / folder)
        device = "cpu"
    torch.manual_seed(seed)
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_safetensors=True)
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
    return get_peft_model(model, lora).to(device).eval(), tokenizer


# %%
model, tokenizer = load("tiny")
problems = [chain_problem(random.Random(1), operations=2), chain_problem(random.Random(5), 4)]
print(problems[0])

# %% [markdown]
# ## From prompts to tokens
#
# A chat model was trained on text in which special tokens mark who is speaking. Its **chat template** turns a list of messages into that text. It must end by opening the assistant's turn, or the model may carry on as the user.
#
# A batch is a rectangle, so short prompts are padded. The padding goes on the **left**, because each new token is added to the right-hand end of every row:
#
# ```text
# <end> <end> solve: a) +3 from x=4        | next token        mask 0 0 1 1 1 1 1
# solve: a) +3 b) *7 from x=4              | next token        mask 1 1 1 1 1 1 1
# ```
#
# ### Exercise 1: the chat template and the padding (15 minutes, 10 lines)
#
# A prompt that is a string is used as it is. One that is a list of messages goes through the template.
#
# <details><summary>Hint 1</summary>
#
# `tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, enable_thinking=False)` returns the text. The last keyword stops Qwen3 from thinking at length first, and other models ignore it.
# </details>
# <details><summary>Hint 2</summary>
#
# `tokenizer(texts, padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt")` returns `.input_ids` and `.attention_mask`. The template has already written any start token, so the tokenizer must not add another.
# </details>


# %% tags=["export"]
@checked
def encode(tokenizer: Any, prompts: list) -> tuple[Tensor, Tensor]:
    """Return the ids and the mask, both (prompts, length). The mask is 1 on real tokens."""
    ### BEGIN SOLUTION
    texts = []
    for prompt in prompts:
        if not isinstance(prompt, str):
            prompt = tokenizer.apply_chat_template(
                prompt, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        texts.append(prompt)
    encoded = tokenizer(
        texts, padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt"
    )
    return encoded.input_ids, encoded.attention_mask
    ### END SOLUTION


# %%
prompt_ids, prompt_mask = encode(tokenizer, [problem["prompt"] for problem in problems])
print(prompt_ids, prompt_mask, sep="\n")

# %% [markdown]
# Padding raises a second matter. Unless told otherwise, a model numbers the columns 0, 1, 2 and so on, and so a padded row's first real token is not at position 0. **Position ids** fix that, by counting only real tokens.
# Qwen3 sees only the distances between tokens, and so forgives a constant shift. GPT-2 has learned a vector for each position, and does not, and our checks use one of those.


# %% tags=["export"]
def position_ids(mask: Tensor) -> Tensor:
    return (mask.cumsum(dim=1) - 1).clamp(min=0)


# %%
position_ids(prompt_mask)

# %% [markdown]
# ## Sampling with a KV cache
#
# To write one token, run the model, take the logits at the last position, and draw from their softmax. Doing that afresh for each token would read the whole text again every time.
# But earlier tokens cannot see later ones, so what each layer computed for them, its *keys and values*, never changes. The **KV cache** keeps them, and each later call is given only the newest token.
#
# | Call | `input_ids` | `attention_mask` | `position_ids` | `cache` |
# |---|---|---|---|---|
# | first | the whole prompt | the prompt's | one for each token of the prompt | `None` |
# | each later one | the new token, `(rows, 1)` | **everything so far**, one column longer each time | the new token's, `(rows, 1)` | the last call's `output.cache` |
#
# Why not call `model.generate`? It applies the model's own defaults, which for Qwen3 include **top-k**, keeping only the $k$ likeliest tokens, and a **temperature**, which divides the logits. The policy gradient is an expectation under $\pi_\theta$, so the samples must come from $\pi_\theta$ itself. That is what **on-policy** means.
#
# So that your file also runs on a GPU, give any tensor that you create `device=prompt_ids.device`, or make it with a function such as `torch.ones_like`.
#
# ### Exercise 2: the sampler (35 minutes, 20 lines)
#
# Return the sampled tokens, and the log-probability that each had when it was drawn. Stop early once every row has written the end token. What a row holds after its end token does not matter, as exercise 3 will mask it.
#
# <details><summary>Hint 1</summary>
#
# One call is `model(input_ids=..., attention_mask=..., position_ids=..., cache=cache, use_cache=True, logits_to_keep=1)`. Its `.logits` has shape (rows, 1, vocabulary).
# </details>
# <details><summary>Hint 2</summary>
#
# `torch.multinomial(probabilities, 1)` draws one token for each row, as (rows, 1). `logprobs.gather(1, token)` picks out their log-probabilities. Collect both in lists, and `torch.cat` them at the end.
# </details>
# <details><summary>Hint 3</summary>
#
# `position_ids(mask)[:, -input_ids.shape[1]:]` is right for the first call and for the later ones.
# </details>


# %% tags=["export"]
@checked
@torch.no_grad()
def sample(
    model: Any, prompt_ids: Tensor, prompt_mask: Tensor, max_tokens: int, eos_id: int
) -> tuple[Tensor, Tensor]:
    """Return the new tokens and their log-probabilities, both (rows, at most max_tokens)."""
    ### BEGIN SOLUTION
    input_ids = prompt_ids
    mask = prompt_mask
    cache = None
    finished = torch.zeros(len(prompt_ids), dtype=torch.bool, device=prompt_ids.device)
    tokens = []
    token_logprobs = []
    for _ in range(max_tokens):
        output = model(
            input_ids=input_ids,
            attention_mask=mask,
            position_ids=position_ids(mask)[:, -input_ids.shape[1] :],
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        logprobs = output.logits[:, -1].float().log_softmax(dim=-1)  # (rows, vocabulary)
        token = torch.multinomial(logprobs.exp(), 1)  # (rows, 1)
        tokens.append(token)
        token_logprobs.append(logprobs.gather(1, token))
        finished |= token[:, 0] == eos_id
        if finished.all():
            break
        input_ids = token
        mask = torch.cat([mask, torch.ones_like(token)], dim=1)
        cache = output.cache
    return torch.cat(tokens, dim=1), torch.cat(token_logprobs, dim=1)
    ### END SOLUTION


# %%
completion_ids, sampled_logprobs = sample(
    model, prompt_ids, prompt_mask, 32, tokenizer.eos_token_id
)
for row in completion_ids:
    print(repr(tokenizer.decode(row)))

# %% [markdown]
# ## The completion mask
#
# The short row ended early, and went on producing tokens that mean nothing. The **completion mask** is 1 up to *and including* a row's first end token, and 0 after it.
# The end token counts because stopping is a choice. A model that gets no gradient for it cannot learn when to stop. So you cannot write `ids != pad_id`: the padding and the end token have the same id.
#
# ### Exercise 3: the mask (10 minutes, 3 lines)
#
# With an end token of 1, the row `[5, 7, 1, 9, 1]` gives `[1, 1, 1, 0, 0]`. A row with no end token was **truncated** by the length limit, and its mask is all ones.
#
# <details><summary>Hint</summary>
#
# Count the end tokens *before* each position, with `cumsum`.
# </details>


# %% tags=["export"]
@checked
def mask_completions(completion_ids: Tensor, eos_id: int) -> Tensor:
    """Return integers, 1 or 0, in the shape of completion_ids."""
    ### BEGIN SOLUTION
    is_end = (completion_ids == eos_id).long()
    ends_before = is_end.cumsum(dim=1) - is_end
    return (ends_before == 0).long()
    ### END SOLUTION


# %% [markdown]
# ## Log-probabilities with a gradient
#
# Sampling kept no gradient. To train, we run the model once more on the prompt and the completion together. The logits at one position predict the token at the **next**:
#
# ```text
# input      p1   p2   p3   c1   c2   c3
# predicts   p2   p3   c1   c2   c3   (nothing)
# ```
#
# So the completion's three tokens are scored by the last four columns, less the very last. Getting this **shift by one** wrong is the best-known bug in the field. It trains each token's probability of following *itself*.
#
# ### Exercise 4: the shifted log-probabilities (20 minutes, 10 lines)
#
# <details><summary>Hint 1</summary>
#
# Join the ids, and join the masks. Pass `attention_mask` and `position_ids`, as the sampler did, with `use_cache=False`.
# </details>
# <details><summary>Hint 2</summary>
#
# With `logits_to_keep=time + 1` the model returns only the last `time + 1` columns, which saves a great deal of memory. Drop the last of them. Then `log_softmax`, and `gather` along the vocabulary with `completion_ids[:, :, None]`.
# </details>


# %% tags=["export"]
@checked
def completion_logprobs(
    model: Any,
    prompt_ids: Tensor,
    prompt_mask: Tensor,
    completion_ids: Tensor,
    completion_mask: Tensor,
) -> Tensor:
    """Return (rows, time), with a gradient. What is under the padding does not matter."""
    ### BEGIN SOLUTION
    mask = torch.cat([prompt_mask, completion_mask], dim=1)
    output = model(
        input_ids=torch.cat([prompt_ids, completion_ids], dim=1),
        attention_mask=mask,
        position_ids=position_ids(mask),
        use_cache=False,
        logits_to_keep=completion_ids.shape[1] + 1,
    )
    logits = output.logits[:, :-1]  # (rows, time, vocabulary)
    logprobs = logits.float().log_softmax(dim=-1)
    return logprobs.gather(2, completion_ids[:, :, None])[:, :, 0]
    ### END SOLUTION


# %% [markdown]
# You now have two ways to find the same numbers, so compare them. **This is the most useful test in RL for language models.** A wrong shift, wrong positions, dropout or a stray temperature all show up as a gap.

# %%
completion_mask = mask_completions(completion_ids, tokenizer.eos_token_id)
scored = completion_logprobs(model, prompt_ids, prompt_mask, completion_ids, completion_mask)
gap = ((scored - sampled_logprobs) * completion_mask).abs().max()
print(f"largest gap between sampling and scoring: {gap:.6f}")
assert gap < 1e-3

# %% [markdown]
# ## The verifier
#
# Training against a program that checks the answer is **RL with verifiable rewards** (RLVR). Ours has the form that TRL's reward functions have: a list of completions, and then one list for each column of the data set.
#
# The model will find any hole that you leave. If any number in the text counted, it could list them all. If the first of several answers counted, it would never need to stop. So: **exactly one marked answer, and it must be right.**
#
# ### Exercise 5: the verifier (10 minutes, 5 lines)
#
# `ANSWER.findall(text)` lists the marked answers, as strings. Each entry of `answer` is an integer.

# %% tags=["export"]
ANSWER = re.compile(r"(?:Answer: |<answer> x=)(-?[0-9]+)")


# %% tags=["export"]
@checked
def verify(completions: list[str], answer: list[int], **other_columns: Any) -> list[float]:
    """Return 1.0 or 0.0 for each completion."""
    ### BEGIN SOLUTION
    rewards = []
    for completion, right in zip(completions, answer, strict=True):
        marked = ANSWER.findall(completion)
        rewards.append(float(marked == [str(right)]))
    return rewards
    ### END SOLUTION


# %% [markdown]
# ## A batch
#
# Everything about one round of sampling goes into a `Batch`. The names are TRL's, so you will meet them again. The rows of a group are neighbours: with two prompts and groups of three, their order is A A A B B B.
# `columns` turns a list of rows into one list for each column, which is what a reward function takes.


# %% tags=["export"]
@dataclass
class Batch:
    prompt_ids: Tensor  # (completions, prompt), padded on the left
    prompt_mask: Tensor
    completion_ids: Tensor  # (completions, time), padded on the right
    completion_mask: Tensor
    logprobs: Tensor  # (completions, time), when the tokens were sampled
    rewards: Tensor  # (completions,)
    problems: list[dict[str, Any]]  # One for each completion.
    num_generations: int
    max_completion_length: int
    model: Any
    tokenizer: Any
    reward_fn: Callable

    @property
    def loss_mask(self) -> Tensor:
        """The tokens that the model chose. Until chapter 10, that is the whole completion."""
        return self.completion_mask


def columns(problems: list[dict[str, Any]]) -> dict[str, list]:
    return {name: [problem[name] for problem in problems] for name in problems[0]}


def decode(tokenizer: Any, ids: Tensor, mask: Tensor) -> list[str]:
    """Each row's text, without what is under the mask."""
    rows = [row[real.bool()] for row, real in zip(ids, mask, strict=True)]
    return [tokenizer.decode(row, skip_special_tokens=True) for row in rows]


# %% [markdown]
# ### Exercise 6: collect a batch (15 minutes, 8 lines)
#
# Repeat each problem `config.num_generations` times. Then encode, sample, mask, decode and grade. The `return` is written for you, and shows which names to define.
#
# <details><summary>Hint</summary>
#
# Move the two tensors from `encode` to `model.device`. The rewards are `reward_fn(texts, **columns(repeated))`, made into a tensor on that device.
# </details>


# %% tags=["export"]
@checked
def collect(
    model: Any, tokenizer: Any, problems: list[dict], config: Config, reward_fn: Callable = verify
) -> Batch:
    """Sample a group of completions for each problem, and grade them."""
    ### BEGIN SOLUTION
    repeated = [problem for problem in problems for _ in range(config.num_generations)]
    prompt_ids, prompt_mask = encode(tokenizer, [problem["prompt"] for problem in repeated])
    prompt_ids = prompt_ids.to(model.device)
    prompt_mask = prompt_mask.to(model.device)
    eos_id = tokenizer.eos_token_id
    limit = config.max_completion_length
    completion_ids, logprobs = sample(model, prompt_ids, prompt_mask, limit, eos_id)
    completion_mask = mask_completions(completion_ids, eos_id)
    texts = decode(tokenizer, completion_ids, completion_mask)
    rewards = torch.tensor(reward_fn(texts, **columns(repeated)), device=model.device)
    ### END SOLUTION
    return Batch(
        prompt_ids=prompt_ids,
        prompt_mask=prompt_mask,
        completion_ids=completion_ids,
        completion_mask=completion_mask,
        logprobs=logprobs,
        rewards=rewards,
        problems=repeated,
        num_generations=config.num_generations,
        max_completion_length=config.max_completion_length,
        model=model,
        tokenizer=tokenizer,
        reward_fn=reward_fn,
    )


# %% [markdown]
# ## The advantages and the loss
#
# These two are from chapter 04. The first takes a batch and returns a number for every token. **It is the only function that most later chapters replace.**
#
# ### Exercise 7: the advantages (10 minutes, 5 lines)
#
# Standardise the rewards within each group, as in chapter 04: with `std`, which divides by $G - 1$, and $10^{-4}$ added to the standard deviation. Give each completion's result to all of its tokens, and 0 to the padding.


# %% tags=["export"]
@checked
def advantages(batch: Batch) -> Tensor:
    """Return (completions, time)."""
    ### BEGIN SOLUTION
    rewards = batch.rewards.view(-1, batch.num_generations)  # (prompts, G)
    mean = rewards.mean(dim=1, keepdim=True)
    std = rewards.std(dim=1, keepdim=True)
    standardised = (rewards - mean) / (std + 1e-4)
    return standardised.view(-1, 1) * batch.completion_mask
    ### END SOLUTION


# %% [markdown]
# ### Exercise 8: the loss (10 minutes, 5 lines)
#
# Take minus the clipped objective, with $\varepsilon = 0.2$. Follow TRL's defaults, which depart from the paper in two ways that chapter 05 explains: there is no KL penalty, and the loss is **one mean over all the batch's real tokens**.


# %% tags=["export"]
@checked
def policy_loss(
    logprobs: Tensor, old_logprobs: Tensor, token_advantages: Tensor, mask: Tensor
) -> Tensor:
    """All four are (completions, time). Return a scalar."""
    ### BEGIN SOLUTION
    ratio = (logprobs - old_logprobs).exp()
    clipped = ratio.clamp(0.8, 1.2)
    objective = torch.minimum(ratio * token_advantages, clipped * token_advantages)
    return -(objective * mask).sum() / mask.sum()
    ### END SOLUTION


# %% [markdown]
# ## The loop
#
# Two more helpers are given. `score` calls your `completion_logprobs`, but skips the rows whose advantages are all zero, since they add nothing to the gradient. `log` summarises a step under TRL's names, and writes the files that `course diagnose` reads.


# %% tags=["export"]
def score(batch: Batch, token_advantages: Tensor) -> Tensor:
    """The batch's log-probabilities under the current model, with a gradient."""
    rows = token_advantages.any(dim=1)
    rows[0] = True  # So that there is always a gradient, if only of zero.
    parts = batch.prompt_ids, batch.prompt_mask, batch.completion_ids, batch.completion_mask
    logprobs = batch.logprobs.clone()
    logprobs[rows] = completion_logprobs(batch.model, *(part[rows] for part in parts))
    return logprobs


def log(
    step: int,
    batch: Batch,
    token_advantages: Tensor,
    logprobs: Tensor,
    grad_norm: Tensor,
    config: Config,
) -> dict:
    mask = batch.loss_mask.bool()
    groups = batch.rewards.view(-1, batch.num_generations)
    has_ended = (batch.completion_ids == batch.tokenizer.eos_token_id).any(dim=1)
    metrics = {
        "step": step,
        "reward": batch.rewards.mean().item(),
        "frac_reward_zero_std": (groups == groups[:, :1]).all(dim=1).float().mean().item(),
        "completions/mean_length": mask.sum().item() / len(mask),
        "completions/clipped_ratio": 1 - has_ended.float().mean().item(),  # The truncated share.
        "entropy": -batch.logprobs[mask].mean().item(),
        "grad_norm": grad_norm.item(),
        "learning_rate": config.learning_rate,
    }
    if config.updates_per_batch == 1:  # Then any gap between sampling and scoring is a bug.
        gaps = (logprobs - batch.logprobs).abs()[mask]
        metrics["sampling/sampling_logp_difference/mean"] = gaps.mean().item()
    if config.out:
        texts = decode(batch.tokenizer, batch.completion_ids, batch.completion_mask)
        means = (token_advantages * mask).sum(dim=1) / mask.sum(dim=1)
        with Path(config.out, "completions.jsonl").open("a", encoding="utf-8") as file:
            for i, text in enumerate(texts):
                row = {"step": step, "prompt": batch.problems[i]["prompt"], "completion": text}
                row |= {"reward": batch.rewards[i].item(), "advantage": means[i].item()}
                print(json.dumps(row), file=file)
        with Path(config.out, "metrics.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps(metrics), file=file)
        print(", ".join(f"{k} {v:.3g}" for k, v in list(metrics.items())[:6]), flush=True)
    return metrics


# %% [markdown]
# ### Exercise 9: train (25 minutes, 16 lines)
#
# Make a `torch.optim.AdamW` for the parameters that require a gradient, with `lr=config.learning_rate` and `weight_decay=0.0`, so that it does not shrink them. Then, for each step from 1 to `config.steps`:
#
# 1. Draw `config.prompts` problems, each with `draw_problem(rng)`, and collect a batch with `collect_fn(model, tokenizer, problems, config)`.
# 2. Call `advantage_fn(batch)`, once.
# 3. `config.updates_per_batch` times: `score` the batch, take `loss_fn`, scale the gradient down to a norm of at most 1 (*gradient clipping*, which is unrelated to PPO's clip), and step. The old log-probabilities are `batch.logprobs`, and the mask is `batch.loss_mask`.
# 4. If `advantage_fn` has an attribute `update`, call `advantage_fn.update(batch)`. That is where chapter 06's critic will learn.
# 5. Add `log(step, batch, token_advantages, logprobs, grad_norm, config)` to the history, with the last update's log-probabilities and gradient norm.
#
# <details><summary>Hint</summary>
#
# `grad_norm = torch.nn.utils.clip_grad_norm_(parameters, 1.0)` goes between `loss.backward()` and `optimizer.step()`. Gradients add up until you call `optimizer.zero_grad()`.
# </details>


# %% tags=["export"]
@checked
def train(
    model: Any,
    tokenizer: Any,
    draw_problem: Callable,
    config: Config,
    advantage_fn: Callable = advantages,
    loss_fn: Callable = policy_loss,
    collect_fn: Callable = collect,
) -> list[dict]:
    """Train the model in place. Return each step's metrics."""
    rng = random.Random(config.seed)
    history = []
    ### BEGIN SOLUTION
    parameters = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=config.learning_rate, weight_decay=0.0)
    for step in range(1, config.steps + 1):
        problems = [draw_problem(rng) for _ in range(config.prompts)]
        batch = collect_fn(model, tokenizer, problems, config)
        token_advantages = advantage_fn(batch)
        for _ in range(config.updates_per_batch):
            logprobs = score(batch, token_advantages)
            loss = loss_fn(logprobs, batch.logprobs, token_advantages, batch.loss_mask)
            optimizer.zero_grad()
            loss.backward()
            grad_norm = torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
        if hasattr(advantage_fn, "update"):
            advantage_fn.update(batch)
        history.append(log(step, batch, token_advantages, logprobs, grad_norm, config))
    ### END SOLUTION
    return history


# %% [markdown]
# ## Evaluation
#
# Success on **held-out** problems, which training never saw, is the number that counts. But a completion can fail in two ways: it gives no single marked answer, or it gives a wrong one. So success has two factors,
#
# $$P(\text{right}) = P(\text{one marked answer}) \times P(\text{right} \mid \text{one marked answer}). \tag{1}$$
#
# A rise in the first is a gain in **format**. Only the second can be a gain in reasoning.
#
# ### Exercise 10: evaluate (10 minutes, 7 lines)
#
# Sample one completion for each problem. Return `"success"`, the mean reward; `"format"`, the share with exactly one marked answer; and `"completions"`, the texts.
#
# <details><summary>Hint</summary>
#
# `collect` does most of it, given `Config(num_generations=1, max_completion_length=max_tokens)`.
# </details>


# %% tags=["export"]
@checked
def evaluate(model: Any, tokenizer: Any, problems: list[dict], max_tokens: int = 32) -> dict:
    ### BEGIN SOLUTION
    config = Config(num_generations=1, max_completion_length=max_tokens)
    batch = collect(model, tokenizer, problems, config)
    texts = decode(tokenizer, batch.completion_ids, batch.completion_mask)
    has_format = [len(ANSWER.findall(text)) == 1 for text in texts]
    return {
        "success": batch.rewards.mean().item(),
        "format": sum(has_format) / len(texts),
        "completions": texts,
    }
    ### END SOLUTION


# %% [markdown]
# ## Run it
#
# This trains the tiny model with your code, in a few seconds. Beside the reward we draw the share of groups whose rewards are all equal, and the **entropy**: the mean of $-\log \pi$ over the sampled tokens, which is 0 for a model that is always sure.

# %%
draw_problem, held_out = split(chain_problem, profile.size(256, smoke=4))
trainee, _ = load("tiny")
before = evaluate(trainee, tokenizer, held_out)
history = train(trainee, tokenizer, draw_problem, Config(steps=profile.size(100, smoke=2)))
after = evaluate(trainee, tokenizer, held_out)

# %% tags=["drawing"]
if profile.full_size:
    assert after["success"] > before["success"] + 0.3 and before["format"] > 0.95
views.training_curves(
    {"": history},
    ["reward", "frac_reward_zero_std", "entropy"],
    f"Held-out success went from {before['success']:.2f} to {after['success']:.2f}. "
    f"The format was already right in {before['format']:.0%} of completions, so this is arithmetic. "
    "As the model improves, more groups have equal rewards and teach nothing.",
    smooth=5,
)

# %% [markdown]
# ## Keep the file
#
# The next cell holds the command line, which has nothing new in it. The one after it writes `grpo.py` beside this notebook, with your own functions in it. Run that again whenever you finish another exercise.
# From here on the chapters say `import grpo`. They get your file, or the solved one if you have none.


# %% tags=["export"]
def main(arguments: list[str] | None = None) -> dict:
    parser = argparse.ArgumentParser(description="GRPO in one file")
    parser.add_argument("--model", default="tiny", help="a name on the hub, or a folder")
    parser.add_argument("--operations", type=int, help="in a problem: more are harder")
    parser.add_argument("--largest", type=int, default=9, help="number in a word problem")
    parser.add_argument("--held-out", type=int, default=64, help="problems to evaluate on")
    for name, default in asdict(Config()).items():
        parser.add_argument("--" + name.replace("_", "-"), type=type(default))
    args = parser.parse_args(arguments)
    if args.out and Path(args.out, "metrics.jsonl").exists():
        parser.error(f"{args.out} already holds a run. Choose another --out.")

    started = time.time()
    model, tokenizer = load(args.model, args.seed or 0)
    if "<answer>" in tokenizer.get_vocab() and not tokenizer.chat_template:  # The tiny model.
        torch.set_num_threads(1)
        operations = args.operations or 6
        config = Config(max_completion_length=4 * operations + 8)
        draw, held_out = split(lambda rng: chain_problem(rng, operations), args.held_out)
    elif tokenizer.chat_template:
        operations = args.operations or 2
        limit = operations * (5 + 3 * len(str(args.largest))) + 12
        config = Config(
            steps=16, learning_rate=5e-4, num_generations=4, max_completion_length=limit
        )
        draw, held_out = split(
            lambda rng: word_problem(rng, operations, args.largest), args.held_out
        )
    else:
        parser.error(f"{args.model} has no chat template. Use a model that has had SFT for chat.")
    for name in asdict(config):
        if getattr(args, name) is not None:
            setattr(config, name, getattr(args, name))
    config.out = config.out or time.strftime("runs/grpo-%Y%m%d-%H%M%S")
    Path(config.out).mkdir(parents=True, exist_ok=True)

    results = {"before": evaluate(model, tokenizer, held_out, config.max_completion_length)}
    train(model, tokenizer, draw, config)
    results["after"] = evaluate(model, tokenizer, held_out, config.max_completion_length)
    model.save_pretrained(config.out)
    Path(config.out, "evaluation.json").write_text(json.dumps(results), encoding="utf-8")
    for name, found in results.items():
        print(f"held out, {name}: success {found['success']:.2f}, format {found['format']:.2f}")
    print(f"That took {time.time() - started:.0f} s. The adapter and the logs are in {config.out}.")
    return results


# %%
save_my_file("grpo.py")

# %% [markdown]
# ## On a real model
#
# Run these in a terminal, from this notebook's folder. In a clone, first activate its environment, `.venv`.
#
# ```text
# python grpo.py --model tiny --steps 100
# python grpo.py --model HuggingFaceTB/SmolLM2-360M-Instruct --steps 16
# python grpo.py --model Qwen/Qwen3-0.6B --steps 100 --learning-rate 1e-4 --operations 8 --largest 999
# ```
#
# The second downloads 0.7 GB, and takes six or seven minutes on two cores. It needs up to 12 GB of memory, since it learns from the whole batch at once. With less, add `--prompts 2 --steps 32`. The third needs a GPU, and harder problems, or every group would be all right. We have not run the third.
# Here are three recorded runs of the second, with the solved file.

# %% tags=["drawing"]
runs = recording.runs("SmolLM2-360M")
views.training_curves(
    {f"seed {run.seed}": run.curve for run in runs},
    ["reward", "completions/clipped_ratio", "entropy"],
    "The reward of a batch of 16 is noisy, and it rises. Truncated completions, in the middle, "
    "soon disappear. From `course record one_file_grpo`.",
)

# %%
rows = []
for run in runs:
    old, new = run.curve["evaluation"]
    # What success would have been, had only the format improved.
    format_alone = new["format"] * old["success"] / old["format"]
    gains = format_alone - old["success"], new["success"] - format_alone
    rows.append([run.seed, old["success"], new["success"], *gains])

# %% tags=["drawing"]
assert all(row[3] > 0.1 and row[4] > 0.1 for row in rows)
views.table(
    ["seed", "success before", "after", "gain from format", "gain from the rest"],
    [[seed, *(f"{x:.2f}" for x in numbers)] for seed, *numbers in rows],
    "Half of the gain or more is format. Equation (1), on 64 held-out problems, "
    "so each success has a standard error of about 0.06.",
)

# %% [markdown]
# Be careful with "the rest". The model could add single digits before we began. Read the completions at the top of this lab again: what it has learned is to follow the worked example, to choose the sign that the verb asks for, and to stop. A few hundred completions can bring out a skill that a model already has. They do not teach it arithmetic.
#
# ## Summary
#
# - Pad prompts on the left, count positions from the mask, and keep the first end token.
# - The logits at one position score the next token.
# - Sample from the distribution that you score with, and check that the two agree.
# - A method is one function, from a batch to an advantage for every token.
#
# ### Questions to think about
#
# **1.** You sample with top-k, and score without it. The gap that you tested after exercise 4 may still be zero. Why, and what is wrong?

# %% [markdown]
# ### BEGIN SOLUTION
# The gap is zero if the sampler records the log-probabilities from before the top-k cut. But the tokens come from another distribution than the one that is differentiated, so the mean of the scores is no longer zero. The gradient is biased, and a token outside the top k is never tried.
# ### END SOLUTION

# %% [markdown]
# **2.** Our file stops only at `tokenizer.eos_token_id`. A base model that has had no chat training ends its text with another token. What would the logs show?

# %% [markdown]
# ### BEGIN SOLUTION
# `completions/clipped_ratio` would stay near 1, and the length at its limit. The text after the real ending would be graded too, and a second marked answer in it would cost the reward.
# ### END SOLUTION

# %% [markdown]
# ### Read the original
#
# TRL's `GRPOTrainer`, in `trl/trainer/grpo_trainer.py`, is this file with many more options. Start at `_generate_and_score_completions`, which is your `collect` and `advantages`. On the same batch its gradient equals that of the solved file, and our tests check this.

# /// slides
# ## Today you write the whole loop
# With `torch`, `transformers` and `peft`, and nothing of ours.
# ![The same problem, before and after]()
# Notes: Ask how much of the gain will be arithmetic, and how much the habit of ending with an answer.
#
# ## One step of GRPO is six functions
# | Function | From | To |
# |---|---|---|
# | `encode` | prompts | ids, padded on the left |
# | `sample` | ids | completions, and their log-probabilities |
# | `verify` | texts | rewards |
# | `advantages` | a batch | a number for each token |
# | `completion_logprobs` | a batch | log-probabilities, with a gradient |
# | `policy_loss` | those two | a scalar |
# Notes: Most mistakes in these raise no error. The run just learns more slowly.
#
# ## Prompts are padded on the left
# ```text
# <end> <end> solve: a) +3 from x=4  | next      mask 0 0 1 1 1 1 1
# solve: a) +3 b) *7 from x=4        | next      mask 1 1 1 1 1 1 1
# ```
# Each new token is added at the right-hand end.
# . . .
# **Position ids** count only the real tokens.
#
# ## The KV cache reads each token once
# | Call | Input | Mask | Cache |
# |---|---|---|---|
# | first | the prompt | the prompt's | none |
# | later | the newest token | everything so far | the last call's |
# . . .
# Draw from the plain softmax. With top-k or a temperature, the samples are no longer **on-policy**.
# Notes: Earlier tokens cannot see later ones, so their keys and values never change.
#
# ## What is the mask of this row?
# The end token is 1, and so is the padding.
#
# `[5, 7, 1, 1, 1]`
# . . .
# `[1, 1, 1, 0, 0]`
#
# Stopping is a choice. `ids != pad_id` would give it no gradient.
#
# ## The logits at one position score the next token
# ```text
# input      p1   p2   p3   c1   c2   c3
# predicts   p2   p3   c1   c2   c3   (nothing)
# ```
# . . .
# Keep the last `time + 1` columns, and drop the very last.
#
# ## Check that sampling and scoring agree
# ![largest gap between sampling and scoring]()
# A wrong shift, wrong positions, dropout or a temperature would each show here.
#
# ## The model will find any hole in the verifier
# **What does it learn if any number in the text counts?**
# . . .
# To list them all.
# . . .
# So ask for exactly one marked answer.
#
# ## The tiny model learns in seconds
# ![Held-out success went from]()
#
# ## The same file trains a real model on a CPU
# ![The reward of a batch of 16]()
#
# ## Separate format from reasoning
# $$P(\text{right}) = P(\text{format}) \times P(\text{right} \mid \text{format})$$
# ![Half of the gain or more is format]()
# Notes: Even the rest is not new arithmetic. The model learns to copy the right numbers and choose the right sign.
#
# ## What to remember
# - Pad on the left, count positions from the mask, and keep the first end token.
# - The logits at one position score the next token.
# - Sample from the distribution that you score with.
# - A method is one function: `advantages(batch)`.
# ///
