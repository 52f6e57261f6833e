"""Critics and a scorer for a model too large to train here: linear heads on its hidden states."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from course.credit import PPO, SP3O, AgentPRM, Context
from course.credit.advantages import whiten
from course.credit.timeline import Timeline
from course.credit.token_level.ppo import critic_weights
from course.credit.turn_level.agentprm import step_progress
from course.episodes import Episodes, PerToken
from course.policies import LanguagePolicy
from course.policies.sampler import read_once

Features = Float[Tensor, "rows time width"]
Loss = Callable[[PerToken, Episodes], Tensor]  # Of a head's output just before each token.
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
UPDATES = 200


@torch.no_grad()
def features_of(policy: LanguagePolicy, group: Episodes) -> Features:
    """As `policy.hidden_states`, padded to the limit, but the shared prompt is read only once."""
    assert group.prompt_ids is not None and group.prompt_mask is not None
    ids, found = torch.cat([group.prompt_ids[:, -1:], group.tokens[:, :-1]], dim=1), []
    seen = torch.cat([group.prompt_mask, torch.ones_like(group.mask[:, 1:])], dim=1)
    decoder, _, places = read_once(
        policy.model, group.prompt_ids[:, :-1], group.prompt_mask[:, :-1], seen.shape[1]
    )
    decoder.keep(places)
    head = policy.model.get_output_embeddings()
    with head.register_forward_pre_hook(lambda _, inputs: found.append(inputs[0])):
        decoder.read(ids, seen)
    return F.pad(found[0].float(), (0, 0, 0, group.max_tokens - ids.shape[1]))


def fitted_head(
    loss: Loss, pool: Episodes, features: Features
) -> Callable[[Episodes, Features], PerToken]:
    """The penalty on its weights is the one that does best on every fourth reply, held out."""
    real = features[:, : pool.mask.shape[1]][pool.mask]
    centre, spread = real.mean(dim=0), real.std(dim=0)

    def output(head: Tensor, episodes: Episodes, states: Features) -> PerToken:
        weights = head[1:] / spread
        return states[:, : episodes.mask.shape[1]] @ weights - centre @ weights + head[0]

    def fit(rows: Tensor, penalty: float) -> Tensor:
        episodes, states = pool.select(rows), features[rows]
        head = torch.zeros(1 + len(centre), requires_grad=True)
        head.data[0] = episodes.rewards.mean()
        optimizer = torch.optim.Adam([head], 3e-4)
        for _ in range(UPDATES):
            optimizer.zero_grad()
            error = loss(output(head, episodes, states), episodes)
            (error + penalty * head[1:].square().sum()).backward()
            optimizer.step()
        return head.detach()

    def held_out_error(penalty: float) -> float:
        aside = torch.arange(len(pool)) % 4 == 0
        others = pool.select(aside)
        return float(loss(output(fit(~aside, penalty), others, features[aside]), others))

    best = fit(torch.arange(len(pool)), min(PENALTIES, key=held_out_error))
    return lambda episodes, states: output(best, episodes, states)


def _by_step(outputs: PerToken, episodes: Episodes) -> Tensor:
    """As the library's scorer, it is read just before a step's last token."""
    ends = (episodes.step_lengths.cumsum(dim=1) - 1).clamp(min=0)
    return Timeline(episodes).gather(outputs.gather(1, ends))


def learned_credit(
    pool: Episodes, of_pool: Features, shown: Episodes, of_shown: Features, context: Context
) -> dict[str, PerToken]:
    """Each head is fitted to the pool by its method's own loss, and then credits other replies."""
    found = {}
    for name, method in {"PPO": PPO(), "SP³O": SP3O(critic_warmup=0)}.items():

        def value_loss(values: PerToken, episodes: Episodes, method: PPO = method) -> Tensor:
            weights = critic_weights(method.supervised(episodes, context), method.pool_critic_loss)
            return (weights * (values - episodes.rewards[:, None]) ** 2).sum()

        values = fitted_head(value_loss, pool, of_pool)(shown, of_shown)
        credit = method.estimate(shown, values * shown.mask, context)
        found[name] = whiten(credit, shown.mask) if method.whiten else credit

    def scorer_loss(outputs: PerToken, episodes: Episodes) -> Tensor:
        return AgentPRM().scorer_loss(_by_step(outputs, episodes), Timeline(episodes))

    steps = Timeline(shown)
    scores = _by_step(fitted_head(scorer_loss, pool, of_pool)(shown, of_shown), shown)
    found["AgentPRM"] = steps.spread(step_progress(scores, steps.mask, steps.group_ids))
    return found
