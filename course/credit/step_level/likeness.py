"""Ledger's second half: regress rewards on choices, where choices that mean the same share a term.

It is the episodic natural actor-critic's regression (Peters and Schaal, 2008), with a kernel.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from course.credit.context import Context
from course.credit.timeline import tokens_of
from course.credit.token_level.delta import TOKENS_AT_ONCE
from course.episodes import Episodes
from course.policies import LanguagePolicy, TabularPolicy

FORKS = 48  # The most tokens of an episode that are kept.
SKETCH = 128  # A larger vocabulary is folded to this size, with random signs.


class Forks(NamedTuple):
    """Each episode's most surprising tokens. Padding has a turning of zero."""

    meanings: Float[Tensor, "episodes forks width"]  # Of the state, at length 1.
    turnings: Float[Tensor, "episodes forks options"]  # What was chosen, less what was expected.


@torch.no_grad()
def forks_of(episodes: Episodes, context: Context) -> tuple[Forks, Int[Tensor, "episodes forks"]]:
    """With each fork's place among the batch's real tokens."""
    policy, tokens = context.policy, episodes.tokens[episodes.mask]
    if isinstance(policy, TabularPolicy):
        assert episodes.states is not None
        context.cost.scored_tokens += len(tokens)  # As a language model would pay.
        states = episodes.states[episodes.mask]
        meanings = F.one_hot(policy.seen_as[states], len(policy.seen_as)).float()
        turnings = _turnings(policy.log_table()[states], tokens)
    else:
        hidden = context.hidden_states(episodes)[episodes.mask]
        assert isinstance(policy, LanguagePolicy)
        head = policy.model.get_output_embeddings()
        pieces = zip(hidden.split(TOKENS_AT_ONCE), tokens.split(TOKENS_AT_ONCE), strict=True)
        turnings = torch.cat([_turnings(head(h.to(head.weight)), chosen) for h, chosen in pieces])
        meanings = F.normalize(hidden, dim=1)
    line = tokens_of(episodes)
    numbers = episodes.mask.flatten().cumsum(dim=0).view_as(episodes.mask) - 1
    places = F.pad(line.gather(numbers[:, : int(episodes.lengths.max())]), (0, FORKS))
    real = F.pad(line.mask, (0, FORKS))
    kept = torch.where(real, turnings.norm(dim=1)[places], -1).topk(FORKS).indices
    places, real = places.gather(1, kept), real.gather(1, kept)
    return Forks(meanings[places], turnings[places] * real[:, :, None]), places


def _turnings(logits: Tensor, tokens: Tensor) -> Tensor:
    """The gradient in the logits. It is damped where many options are level, as in mere wording."""
    chances, options = logits.float().softmax(dim=1).cpu(), logits.shape[1]
    turnings = (F.one_hot(tokens, options) - chances) * chances.amax(dim=1, keepdim=True)
    signs = torch.randint(2, (options,), generator=torch.Generator().manual_seed(0)) * 2 - 1
    folded = torch.zeros(len(tokens), min(options, SKETCH))
    return folded.index_add(1, torch.arange(options) % SKETCH, turnings * signs)


def likeness(forks: Forks, others: Forks) -> Float[Tensor, "episodes forks others"]:
    """How much each fork is like each other episode: the same turning, in a state like this one."""
    here, there = forks.turnings.any(dim=2), others.turnings.any(dim=2)
    meanings, turnings = (
        own[here] @ other[there].T for own, other in zip(forks, others, strict=True)
    )
    alike = meanings.clamp_(min=0).square_().square_().square_() * turnings  # Only near ones count.
    found = torch.zeros(*here.shape, len(there))
    found[here] = torch.zeros(len(alike), len(there)).index_add(1, there.nonzero()[:, 0], alike)
    return found


def episode_weights(gram: Tensor, rewards: Tensor) -> Float[Tensor, " episodes"]:
    """Kernel ridge regression, with a ridge as large as an episode's likeness to itself."""
    ridge = gram.diagonal().mean().clamp(min=1e-12) * torch.eye(len(gram))
    return torch.linalg.solve(gram + ridge, rewards - rewards.mean())
