"""Exact values for the tiny agent, whose prompt depends only on the state of the text world.

One layout has a few hundred states. We read off the chance of each valid command in each, lump
every other completion into one invalid action, and so turn world and agent into tables.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError
from course.policies import LanguagePolicy, Policy, TablePolicy
from course.policies.batches import pad_rows
from course.policies.sampler import score_continuations
from course.tasks import Layout, TextWorld
from course.tasks.world.rules import describe
from course.tasks.world.tables import WorldTable, tabulate
from course.tasks.world.task import CUE
from course.truth.exact import Truth, value_tables

LONGEST_COMMAND = 5  # Tokens, with the end token.


def require_exact_agent(task: TextWorld, policy: Policy) -> bool:
    if task.noise or task.history:
        raise CourseError(
            "Exact values need a prompt that depends only on the state, and with noise or history "
            "it does not. Set both to 0, or estimate values by rollouts."
        )
    if not isinstance(policy, LanguagePolicy) or policy.reads_english:
        raise CourseError(
            "Exact values need a model with one spelling of each command. Use 'tiny-agent', or "
            "estimate values by rollouts."
        )
    if policy.token_limit(task) < LONGEST_COMMAND:
        raise CourseError(f"Exact values need max_tokens of at least {LONGEST_COMMAND}.")
    return True


@dataclass(frozen=True, eq=False)
class AgentTable:
    """The agent in one layout, as `policy` playing `world.task`. The last action is invalid."""

    world: WorldTable
    spellings: Int[Tensor, "commands time"]  # Padded with -1.
    # The chance of writing the rest of a valid command, once its first tokens are written.
    completions: Float[Tensor, "states commands time+1"]

    @cached_property
    def policy(self) -> TablePolicy:
        valid = self.completions[:, :, 0]
        chances = torch.cat([valid, 1 - valid.sum(dim=1, keepdim=True)], dim=1)
        return TablePolicy(self.world.task, chances.clamp(min=1e-30).log()).requires_grad_(False)

    @cached_property
    def tables(self) -> tuple[Tensor, Tensor]:
        """V by turn and state, and Q by turn, state and action."""
        return value_tables(self.world.task, self.policy)

    @property
    def success(self) -> float:
        return float(self.tables[0][0, 0].detach())

    def token_values(self, states: Tensor, turns: Tensor, tokens: Tensor) -> Tensor:
        """The value after 0, 1, 2, ... of each row's tokens, which are padded with -1."""
        time = tokens.shape[1]
        spellings = F.pad(self.spellings, (0, time - self.spellings.shape[1]), value=-1)
        matches = F.pad((tokens[:, None] == spellings).cumprod(dim=2), (1, 0), value=1)
        written = torch.arange(time + 1).clamp(max=self.spellings.shape[1])
        chances = self.completions[states][:, :, written] * matches
        action_values = self.tables[1][turns, states]
        valid, invalid = action_values[:, :-1], action_values[:, -1:]
        return (invalid + torch.einsum("rc,rct->rt", valid - invalid, chances)).float()


def _prompts(task: TextWorld, policy: LanguagePolicy, world: WorldTable) -> list[list[int]]:
    texts = (describe(world.layout, state, task.hidden) + CUE for state in world.numbers)
    return [policy.encode_prompt(task, text) for text in texts]


@torch.no_grad()
def agent_table(task: TextWorld, policy: LanguagePolicy, layout: Layout) -> AgentTable:
    require_exact_agent(task, policy)
    world = tabulate(task, layout)
    prompts = _prompts(task, policy, world)
    spelt = [[*policy.encode(c), policy.end_ids[0]] for c in world.task.action_names[:-1]]
    spellings, real = pad_rows(spelt, "right")
    states, commands = world.valid.nonzero().T
    contexts = [prompts[state] for state in states.tolist()]
    logprobs = score_continuations(policy.model, contexts, [spelt[c] for c in commands.tolist()])
    logprobs = F.pad(logprobs, (0, real.shape[1] - logprobs.shape[1]))
    completions = torch.zeros(*world.valid.shape, real.shape[1] + 1, dtype=torch.float64)
    completions[states, commands] = F.pad(logprobs.double(), (0, 1)).flip(1).cumsum(1).flip(1).exp()
    return AgentTable(world, spellings.where(real, -1), completions)


def agent_return(task: TextWorld, policy: LanguagePolicy, layout: Layout) -> Tensor:
    """The chance of success in one layout, with a gradient."""
    table = agent_table(task, policy, layout)
    states, commands = table.world.valid.nonzero().T
    prompts, seen = pad_rows(_prompts(task, policy, table.world), "left")
    spellings = table.spellings[commands]
    tokens = spellings.clamp(min=0)
    logits = policy.next_token_logits(prompts[states], seen[states], tokens)
    logprobs = logits.log_softmax(dim=2).gather(2, tokens[:, :, None])[:, :, 0].cpu()
    chances = (logprobs * (spellings >= 0)).sum(dim=1).double().exp()

    # The policy gradient theorem, with the invalid action's value as each state's baseline.
    world, action_values = table.world.task, table.tables[1]
    onwards = torch.einsum("sa,san->sn", table.policy.probabilities(world), world.transitions)
    visits, worth = world.start, torch.zeros_like(action_values[0])
    for values in action_values:
        worth += visits[:, None] * (values - values[:, -1:])
        visits = visits @ onwards
    return table.success + (chances - chances.detach()) @ worth[states, commands]


def agent_truth(task: TextWorld, policy: LanguagePolicy, episodes: Episodes) -> Truth:
    """Each token's exact credit. A turn's tokens add up to Q - V, which leaves out luck."""
    assert episodes.problems is not None and episodes.snapshots is not None
    tokens = episodes.tokens.where(episodes.mask, -1)
    values = torch.zeros(len(episodes), tokens.shape[1] + 1)
    for layout in dict.fromkeys(episodes.problems):
        table = agent_table(task, policy, layout)
        rows = [row for row, problem in enumerate(episodes.problems) if problem == layout]
        moments = [episodes.snapshots[row].world for row in rows]
        states = torch.tensor([table.world.numbers[moment.state] for moment in moments])
        turns = torch.tensor([moment.turn for moment in moments])
        values[rows] = table.token_values(states, turns, tokens[rows])
    return Truth("exact", values[:, :-1] * episodes.mask, values.diff() * episodes.mask)
