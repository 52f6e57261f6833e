"""VinePPO's advantages for grpo.py: values from rollouts."""

import grpo
import torch
from ppo import td_errors, whiten  # Yours, from chapter 06.
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


def number_steps(batch: grpo.Batch) -> Tensor:
    """Return integers, (completions, time): each token's step from 0, and 0 on the padding."""
    rows = batch.completion_ids.tolist()
    holds_break = [["\n" in batch.tokenizer.decode([token]) for token in row] for row in rows]
    breaks = torch.tensor(holds_break, device=batch.completion_ids.device).long()
    return (breaks.cumsum(dim=1) - breaks) * batch.completion_mask


def vine_advantages(
    rewards_of_rollouts: Tensor, rewards: Tensor, step_ids: Tensor, mask: Tensor
) -> Tensor:
    """rewards_of_rollouts: (completions, steps, K). rewards: (completions,).

    step_ids and mask are (completions, time), and so is the result.
    """
    values = rewards_of_rollouts.mean(dim=2)
    last_steps = step_ids.amax(dim=1, keepdim=True)
    step_mask = torch.arange(values.shape[1], device=values.device) <= last_steps
    by_step = td_errors(rewards, values, step_mask)
    return by_step.gather(1, step_ids) * mask


def roll_out(batch: grpo.Batch, step_ids: Tensor, k: int) -> Tensor:
    """Return (completions, steps, k): the rewards of k rollouts from before each step."""
    counts = (step_ids.amax(dim=1) + 1).tolist()
    rows = []
    begun = []
    for row, count in enumerate(counts):
        for step in range(count):
            is_before = (step_ids[row] < step) & batch.completion_mask[row].bool()
            rows += [row] * k
            begun += [batch.completion_ids[row, is_before]] * k
    contexts = []
    for row, prefix in zip(rows, begun, strict=True):
        prompt = batch.prompt_ids[row][batch.prompt_mask[row].bool()]
        contexts.append(torch.cat([prompt, prefix]))
    ids = pad_sequence(contexts, batch_first=True, padding_side="left")
    ones = [torch.ones_like(context) for context in contexts]
    mask = pad_sequence(ones, batch_first=True, padding_side="left")

    limit = batch.max_completion_length
    eos_id = batch.tokenizer.eos_token_id
    new_ids, _ = grpo.sample(batch.model, ids, mask, limit, eos_id)
    new_mask = grpo.mask_completions(new_ids, eos_id).bool()
    texts = []
    for prefix, new, real in zip(begun, new_ids, new_mask, strict=True):
        whole = torch.cat([prefix, new[real]])[:limit]
        texts.append(batch.tokenizer.decode(whole, skip_special_tokens=True))
    problems = [batch.problems[row] for row in rows]
    rewards = batch.reward_fn(texts, **grpo.columns(problems))
    by_state = torch.tensor(rewards, device=step_ids.device).float().view(-1, k)
    return pad_sequence(by_state.split(counts), batch_first=True)


def vineppo(batch: grpo.Batch, k: int = 4) -> Tensor:
    step_ids = number_steps(batch)
    rollouts = roll_out(batch, step_ids, k)
    estimates = vine_advantages(rollouts, batch.rewards, step_ids, batch.completion_mask)
    return whiten(estimates, batch.completion_mask)
