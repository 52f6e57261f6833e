"""Cases and small rules that the checks of more than one chapter use."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, tensor

from course.chapters.assembly import played_errands
from course.chapters.exercise import noise, ragged_mask
from course.chapters.sources import solved
from course.credit.functions import batch_of
from course.functional.tensors import masked
from course.plumbing.seeding import seeded
from course.policies.batches import pad_rows
from course.policies.tabular import TablePolicy
from course.tasks.arithmetic import ArithmeticChains, Chain
from course.tasks.fork_chain import ForkChain
from course.tasks.tabular import TabularTask


def to_go(rewards: Tensor) -> Tensor:
    return rewards.flip(1).cumsum(1).flip(1)


def players(worths: Tensor) -> Tensor:
    return torch.arange(len(worths).bit_length() - 1)


def differences(worths: Tensor) -> Tensor:
    return worths[-1] - worths[len(worths) - 1 - 2 ** players(worths)]


GLOVES = tensor([0.0, 0, 0, 1, 0, 1, 0, 1])


def by_row(estimator: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Adapt a library estimator to rewards laid out with one group on each row."""

    def on_rows(rewards: Tensor) -> Tensor:
        group_ids = torch.arange(len(rewards)).repeat_interleave(rewards.shape[1])
        return estimator(rewards.flatten(), group_ids).view_as(rewards)

    return on_rows


GROUPS = [
    (tensor([[1.0, 0.0, 0.0, 0.0]]),),
    (tensor([[1.0, 1.0, 1.0], [0.0, 1.0, 1.0]]),),
    (noise(3, 5),),
]


def ten_step_chain() -> tuple[TabularTask, TablePolicy]:
    """Five of its steps are forks, and the policy takes each rightly 85% of the time."""
    chain = ForkChain(horizon=10, forks=5)
    task = chain.as_task()
    return task, TablePolicy(task, chain.logits(skill=0.85))


def loop() -> Any:
    """Lab 04b's file, solved."""
    return solved("lab_grpo_from_a_blank_file")


@cache
def tiny_model() -> tuple[Any, Any]:
    """With its tokenizer, as that file loads them. A check that trains it must copy it."""
    with seeded(0):
        return loop().load("tiny")


def written_batch(model: Any = None, tokenizer: Any = None, seed: int = 0) -> Any:
    """Three groups of four, which differ in length. In the last, every completion is right."""
    if model is None:
        model, tokenizer = tiny_model()
    problems = []
    texts = []
    for operations, slips in ((3, (None, 0, 2, None)), (5, (1, 4, None, 3)), (2, [None] * 4)):
        problem = loop().chain_problem(random.Random(seed + operations), operations)
        words = problem["prompt"].split()
        chain = Chain(int(words[-1][2:]), tuple(words[2:-2:2]))
        task = ArithmeticChains(operations, filler=0)
        for step in slips:
            wrong = (chain.results[step or 0] + 1) % 10
            right = problem["solution"]
            texts.append(right if step is None else task.rewrite(chain, right, step, wrong))
            problems.append(problem)
    prompt_ids, prompt_mask = loop().encode(tokenizer, [problem["prompt"] for problem in problems])
    ids, mask = pad_rows([[*tokenizer.encode(t), tokenizer.eos_token_id] for t in texts], "right")
    tensors = prompt_ids, prompt_mask, ids, mask.long()
    logprobs = loop().completion_logprobs(model, *tensors).detach()
    rewards = tensor(loop().verify(texts, **loop().columns(problems)))
    return loop().Batch(
        *tensors, logprobs, rewards, problems, 4, 28, model, tokenizer, loop().verify
    )


def opinionated(critic: Any) -> Any:
    """A new value head is all zeros, which would hide any mistake."""
    with torch.no_grad():
        critic.head.weight.copy_(noise(*critic.head.weight.shape) / 20)
    return critic


def on_real_tokens(values: Any, mask: Tensor) -> Any:
    """Training ignores whatever is on the padding, so a check does too."""
    is_whole = isinstance(values, Tensor) and values.shape == mask.shape
    return masked(values.detach().float(), mask) if is_whole else values


def advantages_of(function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    batch = written_batch()
    return {"The result": on_real_tokens(function(batch, *arguments), batch.completion_mask)}


# Log-probabilities, old ones, advantages and a mask.
LOSS_CASES = [
    (
        tensor([[0.0, 0.5], [-0.5, 0.0]]),
        torch.zeros(2, 2),
        tensor([[1.0, 1], [1, 9]]),
        ragged_mask(2, 1).long(),
    ),
    (
        (noise(3, 5) / 3).requires_grad_(),
        noise(3, 5, seed=1) / 3,
        noise(3, 5, seed=2),
        ragged_mask(5, 1, 3).long(),
    ),
]


def errands_batch() -> Any:
    """Two groups of three episodes in the text world, as a function of a batch is given them."""
    return batch_of(*played_errands())
