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


def encode(tokenizer: Any, prompts: list) -> tuple[Tensor, Tensor]:
    """Return the ids and the mask, both (prompts, length). The mask is 1 on real tokens."""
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


def position_ids(mask: Tensor) -> Tensor:
    return (mask.cumsum(dim=1) - 1).clamp(min=0)


@torch.no_grad()
def sample(
    model: Any, prompt_ids: Tensor, prompt_mask: Tensor, max_tokens: int, eos_id: int
) -> tuple[Tensor, Tensor]:
    """Return the new tokens and their log-probabilities, both (rows, at most max_tokens)."""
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


def mask_completions(completion_ids: Tensor, eos_id: int) -> Tensor:
    """Return integers, 1 or 0, in the shape of completion_ids."""
    is_end = (completion_ids == eos_id).long()
    ends_before = is_end.cumsum(dim=1) - is_end
    return (ends_before == 0).long()


def completion_logprobs(
    model: Any,
    prompt_ids: Tensor,
    prompt_mask: Tensor,
    completion_ids: Tensor,
    completion_mask: Tensor,
) -> Tensor:
    """Return (rows, time), with a gradient. What is under the padding does not matter."""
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


ANSWER = re.compile(r"(?:Answer: |<answer> x=)(-?[0-9]+)")


def verify(completions: list[str], answer: list[int], **other_columns: Any) -> list[float]:
    """Return 1.0 or 0.0 for each completion."""
    rewards = []
    for completion, right in zip(completions, answer, strict=True):
        marked = ANSWER.findall(completion)
        rewards.append(float(marked == [str(right)]))
    return rewards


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


def collect(
    model: Any, tokenizer: Any, problems: list[dict], config: Config, reward_fn: Callable = verify
) -> Batch:
    """Sample a group of completions for each problem, and grade them."""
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


def advantages(batch: Batch) -> Tensor:
    """Return (completions, time)."""
    rewards = batch.rewards.view(-1, batch.num_generations)  # (prompts, G)
    mean = rewards.mean(dim=1, keepdim=True)
    std = rewards.std(dim=1, keepdim=True)
    standardised = (rewards - mean) / (std + 1e-4)
    return standardised.view(-1, 1) * batch.completion_mask


def policy_loss(
    logprobs: Tensor, old_logprobs: Tensor, token_advantages: Tensor, mask: Tensor
) -> Tensor:
    """All four are (completions, time). Return a scalar."""
    ratio = (logprobs - old_logprobs).exp()
    clipped = ratio.clamp(0.8, 1.2)
    objective = torch.minimum(ratio * token_advantages, clipped * token_advantages)
    return -(objective * mask).sum() / mask.sum()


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
    return history


def evaluate(model: Any, tokenizer: Any, problems: list[dict], max_tokens: int = 32) -> dict:
    config = Config(num_generations=1, max_completion_length=max_tokens)
    batch = collect(model, tokenizer, problems, config)
    texts = decode(tokenizer, batch.completion_ids, batch.completion_mask)
    has_format = [len(ANSWER.findall(text)) == 1 for text in texts]
    return {
        "success": batch.rewards.mean().item(),
        "format": sum(has_format) / len(texts),
        "completions": texts,
    }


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


if __name__ == "__main__":
    main()
