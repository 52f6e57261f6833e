"""Pretrain a tiny Qwen3 on generated text that holds systematic mistakes.

Random slips would leave the likeliest reply perfect, and RL nothing to repair.
"""

import random
from pathlib import Path
from typing import Any

import torch
from tqdm import trange

from course.errors import CourseError, one_of, require_whole
from course.plumbing.limits import MOST_UPDATES
from course.policies.demonstrations import agent_tokenizer, demonstrations
from course.policies.loading import save_tokenizer
from course.tasks.arithmetic import (
    CASUAL_FROM,
    FILLER_WORDS,
    LABELS,
    OPERATIONS,
    RESULTS,
    STYLES,
    ArithmeticChains,
)

PRETRAINING_STEPS = 6000
BATCH_SIZE = 32
PEAK_LEARNING_RATE = 3e-3
MISTAKEN_FACTS = 10  # Of the 40 pairs of a digit and an operation.
MISTAKE_RATE = 0.62  # How often the text gets such a fact wrong, always in the same way.
RANDOM_SLIP_RATE = 0.005  # Keeps every digit possible everywhere.
CASUAL_SHARE = 0.2  # Of prompts that do not ask for the answer tags.
CASUAL_TAG_RATE = 0.3  # How often the reply to such a prompt has them anyway.


def misconceptions() -> dict[tuple[int, str], int]:
    """The facts that the text tends to get wrong, each with its wrong result."""
    rng = random.Random(0)
    facts = rng.sample([(x, op) for x in range(10) for op in OPERATIONS], MISTAKEN_FACTS)
    return {(x, op): (OPERATIONS[op][x] + rng.randrange(1, 10)) % 10 for x, op in sorted(facts)}


def flawed_examples(count: int, length: int, rng: random.Random) -> list[tuple[str, str]]:
    """Prompts from the training split, each with a reply by a writer who has the misconceptions."""
    wrong = misconceptions()
    examples = []
    for _ in range(count):
        task = ArithmeticChains(
            length, rng.randrange(len(STYLES)), ask_for_tags=rng.random() > CASUAL_SHARE
        )
        [chain] = task.problems(1, seed=rng.getrandbits(32))
        x, results = chain.start, []
        for op in chain.operations:
            if rng.random() < RANDOM_SLIP_RATE:
                x = rng.randrange(10)
            elif (x, op) in wrong and rng.random() < MISTAKE_RATE:
                x = wrong[x, op]
            else:
                x = OPERATIONS[op][x]
            results.append(x)
        reply = task.write(chain, results, rng.choices(FILLER_WORDS, k=2 * length))
        if not task.ask_for_tags and rng.random() > CASUAL_TAG_RATE:
            reply = reply.replace("<answer>", "hence").removesuffix(" </answer>")
        examples.append((task.prompt(chain), reply))
    return examples


def new_tokenizer() -> Any:
    """One token for each word of the task, and one for a line break."""
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = ["<pad>", "<end>", "<unk>", "\n", "<answer>", "</answer>", "hence", "from", CASUAL_FROM]
    words += [*STYLES, *LABELS, *OPERATIONS, *RESULTS, *FILLER_WORDS]
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\n|\S+"), "removed", invert=True)
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.WordPiece(cleanup=False),
            decoders.Fuse(),
            decoders.Replace(Regex(" ?\n ?"), "\n"),
        ]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="<end>", unk_token="<unk>"
    )


def new_model(tokenizer: Any) -> Any:
    from transformers import Qwen3Config, Qwen3ForCausalLM

    config = Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=192,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        head_dim=16,
        max_position_embeddings=512,
        initializer_range=0.08,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return Qwen3ForCausalLM(config)


def pretrain(
    out: Path, steps: int = PRETRAINING_STEPS, seed: int = 0, task: str = "arithmetic"
) -> float:
    """Train a model from nothing, save it in `out`, and return its last loss per token."""
    require_whole("steps", steps, 1, MOST_UPDATES)
    require_whole("seed", seed, 0, 2**32 - 1)
    is_agent = one_of("task to pretrain on", task, ("arithmetic", "text_world")) == "text_world"
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise CourseError(f"{out} is not an empty folder. Choose another --out, or move it away.")
    torch.manual_seed(seed)
    rng = random.Random(seed)
    tokenizer = agent_tokenizer() if is_agent else new_tokenizer()
    model = new_model(tokenizer)
    optimizer = torch.optim.AdamW(model.parameters(), PEAK_LEARNING_RATE, betas=(0.9, 0.98))
    # A short warm-up, a plateau, and a decay over the last 40%.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 100, 1, (steps - step) / (0.4 * steps))
    )
    progress = trange(steps, desc="Pretraining", mininterval=1)
    for step in progress:
        if is_agent:
            examples = demonstrations(2 * BATCH_SIZE, rng)
        else:
            # Short chains first: on them the model soon learns to find a step in the prompt.
            longest = min(len(LABELS), 3 + 40 * step // steps)
            examples = flawed_examples(BATCH_SIZE, rng.randint(1, longest), rng)
        loss = _reply_loss(model, tokenizer, examples)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    model.save_pretrained(out)
    save_tokenizer(tokenizer, out)
    return loss.item()


def _reply_loss(model: Any, tokenizer: Any, examples: list[tuple[str, str]]) -> torch.Tensor:
    texts = [f"{prompt}{reply} {tokenizer.eos_token}" for prompt, reply in examples]
    # Padding on the right needs no attention mask: no real token looks ahead to it.
    ids = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt")["input_ids"]
    labels = ids.masked_fill(ids == tokenizer.pad_token_id, -100)
    for row, prompt in enumerate(tokenizer([prompt for prompt, _ in examples])["input_ids"]):
        labels[row, : len(prompt)] = -100
    return model(input_ids=ids, labels=labels, use_cache=False).loss
