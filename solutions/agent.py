"""Several turns for grpo.py: an environment with a tool, and trajectories in it."""

import random
import re
from dataclasses import dataclass, field
from typing import Any

import grpo
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

DOORS = {
    "attic": {"red": "study", "green": "attic", "blue": "attic"},
    "study": {"red": "attic", "green": "study", "blue": "hall"},
    "hall": {"red": "hall", "green": "kitchen", "blue": "study"},
    "kitchen": {"red": "pantry", "green": "hall", "blue": "kitchen"},
    "pantry": {"red": "kitchen", "green": "pantry", "blue": "garden"},
    "garden": {"red": "garden", "green": "garden", "blue": "garden"},
}
MAX_MOVES = 10
# What Qwen3's chat template puts between the end of a call and the model's next turn.
TOOL_RESPONSE = (
    "\n<|im_start|>user\n<tool_response>\n{}\n</tool_response><|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n"
)


class House:
    def reset(self, start: str, **other_columns: Any) -> str:
        self.room = start
        return f"You are in the {self.room}."

    def go(self, door: str) -> str:
        """Go through a door.

        Args:
            door: Its colour, which is red, green or blue.
        """
        self.room = DOORS[self.room][door]
        return f"You are in the {self.room}."

    def get_reward(self) -> float:
        return float(self.room == "garden")


def house_problem(rng: random.Random) -> dict[str, Any]:
    prompt = [{"role": "user", "content": "Find the way to the garden. "}]
    return {"prompt": prompt, "start": rng.choice(["attic", "study", "hall", "kitchen"])}


@dataclass
class Trajectory:
    environment: Any
    prompt: list[int]
    observations: list[str]  # What each turn began by seeing.
    ids: list[int] = field(default_factory=list)  # Everything after the prompt.
    is_own: list[int] = field(default_factory=list)  # For each of those: 1 if the model wrote it.
    logprobs: list[float] = field(default_factory=list)  # For each too: 0.0 on the environment's.
    is_over: bool = False


def begin(tokenizer: Any, problem: dict[str, Any]) -> Trajectory:
    environment = House()
    seen = environment.reset(**problem)
    chat = [{"role": "user", "content": problem["prompt"][0]["content"] + seen}]
    text = tokenizer.apply_chat_template(
        chat,
        tools=[environment.go],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
    )
    return Trajectory(environment, tokenizer.encode(text, add_special_tokens=False), [seen])


def respond(tokenizer: Any, trajectory: Trajectory, action: str) -> None:
    """Change the trajectory in place."""
    call = re.search(r'"door": "(\w+)"', action)
    if call is None or len(trajectory.observations) > MAX_MOVES:
        trajectory.is_over = True
        return
    try:
        seen = trajectory.environment.go(call[1])
    except KeyError:
        seen = "There is no such door."
    trajectory.observations.append(seen)
    ids = tokenizer.encode(TOOL_RESPONSE.format(seen), add_special_tokens=False)
    trajectory.ids += ids
    trajectory.is_own += [0] * len(ids)
    trajectory.logprobs += [0.0] * len(ids)


def padded(rows: list[list], side: str, device: Any) -> tuple[Tensor, Tensor]:
    """The rows as one tensor, and its mask."""
    tensors = [torch.tensor(row, device=device) for row in rows]
    ones = [torch.ones(len(row), dtype=torch.long, device=device) for row in rows]
    values = pad_sequence(tensors, batch_first=True, padding_side=side)
    return values, pad_sequence(ones, batch_first=True, padding_side=side)


def take_turn(model: Any, tokenizer: Any, trajectories: list[Trajectory], max_tokens: int) -> None:
    """One turn for each trajectory that is not over. At least one is not."""
    running = [t for t in trajectories if not t.is_over]
    ids, mask = padded([t.prompt + t.ids for t in running], "left", model.device)
    new_ids, logprobs = grpo.sample(model, ids, mask, max_tokens, tokenizer.eos_token_id)
    is_real = grpo.mask_completions(new_ids, tokenizer.eos_token_id).bool()
    for row, trajectory in enumerate(running):
        own = new_ids[row, is_real[row]].tolist()
        trajectory.ids += own
        trajectory.is_own += [1] * len(own)
        trajectory.logprobs += logprobs[row, is_real[row]].tolist()
        respond(tokenizer, trajectory, tokenizer.decode(own))


@dataclass
class AgentBatch(grpo.Batch):
    tool_mask: Tensor  # (trajectories, time): 1 on the model's own tokens.
    observations: list[list[str]]

    @property
    def loss_mask(self) -> Tensor:
        return self.tool_mask


def play(model: Any, tokenizer: Any, problems: list[dict], config: grpo.Config) -> AgentBatch:
    """Here `max_completion_length` limits one turn."""
    repeated = [problem for problem in problems for _ in range(config.num_generations)]
    trajectories = [begin(tokenizer, problem) for problem in repeated]
    while not all(t.is_over for t in trajectories):
        take_turn(model, tokenizer, trajectories, config.max_completion_length)
    device = model.device
    prompt_ids, prompt_mask = padded([t.prompt for t in trajectories], "left", device)
    completion_ids, completion_mask = padded([t.ids for t in trajectories], "right", device)
    return AgentBatch(
        prompt_ids=prompt_ids,
        prompt_mask=prompt_mask,
        completion_ids=completion_ids,
        completion_mask=completion_mask,
        logprobs=padded([t.logprobs for t in trajectories], "right", device)[0],
        rewards=torch.tensor([t.environment.get_reward() for t in trajectories], device=device),
        problems=repeated,
        num_generations=config.num_generations,
        max_completion_length=config.max_completion_length,
        model=model,
        tokenizer=tokenizer,
        reward_fn=grpo.verify,  # Unused: the environment gives the reward.
        tool_mask=padded([t.is_own for t in trajectories], "right", device)[0],
        observations=[t.observations for t in trajectories],
    )


def turns_to_tokens(by_turn: Tensor, tool_mask: Tensor) -> Tensor:
    """by_turn: (trajectories, turns). tool_mask and the result: (trajectories, time)."""
    previous = F.pad(tool_mask, (1, 0))[:, :-1]
    begins = (tool_mask == 1) & (previous == 0)
    turn_ids = begins.cumsum(dim=1) - 1
    return by_turn.gather(1, turn_ids) * tool_mask
