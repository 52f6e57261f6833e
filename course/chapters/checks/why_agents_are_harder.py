"""10 · Why agents are harder: the exercises' answers, and the mistakes that get a hint."""

from dataclasses import replace

import torch
from torch import Tensor, tensor
from torch.nn.utils.rnn import pad_sequence

from course.chapters.exercise import Exercise, noise, ragged_mask
from course.credit.episode_level.grpo import most_varied
from course.episodes import Episodes


def _dialogue(*turns: tuple[int, list[int], list[int]]) -> Episodes:
    """Each turn is its episode's id, an observation and a command."""
    owners, observations, commands = zip(*turns, strict=True)
    prompts = pad_sequence([tensor(o).flip(0) for o in observations], batch_first=True).flip(1)
    tokens, ids = pad_sequence([tensor(c) for c in commands], batch_first=True), tensor(owners)
    return Episodes(
        tokens=tokens,
        mask=tokens > 0,
        logprobs=torch.zeros(tokens.shape),
        step_ids=torch.zeros_like(tokens),
        rewards=torch.zeros(len(ids)),
        success=torch.zeros_like(ids).bool(),
        truncated=torch.zeros_like(ids).bool(),
        episode_ids=ids,
        group_ids=torch.zeros_like(ids),
        turns=(ids[:, None] == ids).tril(-1).sum(dim=1),
        max_tokens=tokens.shape[1],
        prompt_ids=prompts,
        prompt_mask=prompts > 0,
    )


def _training_texts(
    episodes: Episodes, by_turn: Tensor, *, pays_world: bool = False, pays_input: bool = False
) -> Tensor:
    assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
    tokens = torch.cat([episodes.prompt_ids, episodes.tokens], dim=1)
    real = torch.cat([episodes.prompt_mask, episodes.mask], dim=1)
    paid = torch.cat([episodes.prompt_mask & pays_world, episodes.mask], dim=1)
    credits = torch.where(paid, by_turn[:, None], 0.0)
    texts = []
    for episode in episodes.episode_ids.unique():
        own = real & (episodes.episode_ids == episode)[:, None]
        text, credit = tokens[own], credits[own]
        texts.append(
            torch.stack([text[:-1], text[1:], credit[:-1] if pays_input else credit[1:]]).T
        )
    return pad_sequence(texts, batch_first=True)


def _with_padding(episodes: Episodes) -> Episodes:
    assert episodes.prompt_mask is not None
    return replace(episodes, prompt_mask=torch.ones_like(episodes.prompt_mask))


def _share_of_repeats(*columns: Tensor) -> Tensor:
    return tensor(1 - len(torch.stack(columns, dim=1).unique(dim=0)) / len(columns[0]))


def _marked(scores: Tensor, count: int) -> Tensor:
    return scores.argsort(descending=True, stable=True).argsort() < count


def _varied_groups(rewards: Tensor, count: int) -> Tensor:
    groups, size = rewards.shape
    ids = torch.arange(groups).repeat_interleave(size)
    return most_varied(rewards.flatten(), ids, (count - 0.5) / groups)[::size]


EXERCISES = {
    "turn_logprobs": Exercise(
        lambda logprobs, written: torch.where(written, logprobs, 0.0).sum(dim=1),
        [
            (tensor([[-3.0, -2.0, -0.5, -0.25]]), tensor([[False, False, True, True]])),
            (-noise(3, 6).abs(), ~ragged_mask(4, 6, 2) | (noise(3, 6, seed=1) > 0.5)),
        ],
        {
            "You counted the observation's tokens. The world wrote those, so they are no part of "
            "the agent's action.": lambda logprobs, written: logprobs.sum(dim=1),
            "You took a mean. Probabilities multiply, so their logarithms add.": (
                lambda logprobs, written: (logprobs * written).sum(1) / written.sum(1)
            ),
        },
    ),
    "training_texts": Exercise(
        lambda episodes, by_turn: _training_texts(episodes, by_turn),
        [
            (_dialogue((0, [1], [2, 3]), (0, [4], [5])), tensor([0.5, -1.0])),
            (
                _dialogue(
                    (5, [1, 2, 3, 4], [5]),
                    (2, [6], [7, 8]),
                    (5, [9, 10], [11, 12, 13]),
                    (2, [14, 15, 16], [17]),
                    (5, [18], [19, 20]),
                ),
                noise(5),
            ),
        ],
        {
            "The world's tokens got credit. The agent did not choose them.": (
                lambda episodes, by_turn: _training_texts(episodes, by_turn, pays_world=True)
            ),
            "Your credit goes with the inputs, so it is one place late. It belongs to the position "
            "whose target the agent chose.": (
                lambda episodes, by_turn: _training_texts(episodes, by_turn, pays_input=True)
            ),
            "The observations' padding is in your text. Index each with its `prompt_mask`.": (
                lambda episodes, by_turn: _training_texts(_with_padding(episodes), by_turn)
            ),
            "You joined all the rows into one text. Each episode needs its own.": (
                lambda episodes, by_turn: _training_texts(
                    replace(episodes, episode_ids=0 * episodes.episode_ids), by_turn
                )
            ),
        },
    ),
    "command_credit": Exercise(
        lambda action_values, chances: action_values - action_values @ chances,
        [
            (tensor([0.8, 0.4, 0.0]), tensor([0.5, 0.25, 0.25])),
            (noise(5).sigmoid(), noise(5, seed=1).softmax(dim=0)),
        ],
        {
            "You subtracted a plain mean. V weighs each command by the agent's chance of it.": (
                lambda action_values, chances: action_values - action_values.mean()
            ),
            "You compared with the best command, which measures regret. Credit compares with "
            "what the agent usually does.": (
                lambda action_values, chances: action_values - action_values.max()
            ),
        },
    ),
    "repetition": Exercise(
        _share_of_repeats,
        [
            (tensor([0, 1, 0, 1, 0]), tensor([7, 8, 7, 8, 8])),
            (tensor([3, 3, 4, 5, 3, 6, 4, 3]), tensor([1, 1, 1, 2, 1, 2, 0, 2])),
        ],
        {
            "You looked only at the commands. Going east twice, from two rooms, is progress.": (
                lambda observations, commands: _share_of_repeats(commands)
            ),
            "You looked only at the observations. Coming back and trying something else is not "
            "a repeat.": lambda observations, commands: _share_of_repeats(observations),
            "You returned the share of turns that are new. We want the share that are not.": (
                lambda observations, commands: 1 - _share_of_repeats(observations, commands)
            ),
        },
    ),
    "varied_groups": Exercise(
        _varied_groups,
        [
            (tensor([[1.0, 1.0, 1.0, 1.0], [1.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 0.0]]), 1),
            (noise(7, 3), 3),
        ],
        {
            "You kept the groups with the highest rewards. A group that always succeeds has "
            "nothing to teach.": lambda rewards, count: _marked(rewards.mean(dim=1), count),
            "You kept the groups that vary least. Sort in descending order.": (
                lambda rewards, count: _marked(-rewards.std(dim=1), count)
            ),
        },
    ),
}
