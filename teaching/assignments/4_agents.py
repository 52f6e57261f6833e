# %% [markdown]
# # Assignment 4 · Turns and search
#
# This covers chapters 10 to 12. It has 20 points, and should take about four hours.
#
# Your numbers differ from everyone else's, so quote your own in the written answers. Each test cell is worth all its points or none. It holds the tests that you can see and some that you cannot, so passing is necessary but not enough. You may add cells, and use anything in `course`. No cell should take more than ten seconds. Before you hand in, save, and run `course check FILE` in a terminal, or `python run.py check FILE` in a clone.

# %% name="student"
STUDENT = ""

# %%
import itertools

import torch
from torch import Tensor

from course.homework import expect, own_numbers

draw = own_numbers(STUDENT, "agents")
MY_CHANCES = (round(draw.uniform(0.3, 0.5), 3), round(draw.uniform(0.3, 0.5), 3))
print(f"In your two rooms, the agent goes on with the chances {MY_CHANCES}.")

# %% [markdown]
# ## 1 · What a search will find
#
# Chapter 12's widest beam did worse than a narrower one. Here is one turn of such a search. The agent samples $N$ commands independently, and we play the one that the PRM rates highest. Each possible command has a probability of being sampled, a score and a true $Q$. No two commands have the same score. Derive the expected true $Q$ of the command that is played.
#
# **Write your derivation (3 points).** One point is for the probability that a given command is played, one for its limit as $N$ grows, and one for a small example in which the expected $Q$ first rises with $N$ and then falls.

# %% [markdown] name="derivation" points=3
# ### BEGIN SOLUTION
# Let $C_a$ be the total probability of the commands that score no higher than $a$, and $p_a$ its own. It is played if all $N$ samples are among those, and not all are among the lower ones, which has the probability $C_a^N - (C_a - p_a)^N$. Weight each $Q$ by that. As $N$ grows, the highest-scored command that can be sampled is played for certain, however rare or bad it is. Take the chances 0.5, 0.49 and 0.01, in rising order of score, with $Q$ of 0, 1 and 0. The expected $Q$ is $0.99^N - 0.5^N$, which is 0.49 at $N = 1$, 0.92 at 8 and 0.37 at 100.
#
# **Rubric.** 1: the difference of two powers. 1: the top score wins, whatever its probability. 1: any example with a rare, overrated command, and figures that show the rise and the fall.
# ### END SOLUTION


# %% name="value_of_search"
def value_of_search(chances: Tensor, scores: Tensor, true_q: Tensor, samples: int) -> Tensor:
    """All three are (commands,), in no particular order. Return the exact expectation, a scalar."""
    ### BEGIN SOLUTION
    no_higher = (chances * (scores <= scores[:, None])).sum(dim=1)
    return (no_higher**samples - (no_higher - chances) ** samples) @ true_q
    ### END SOLUTION


# %% name="value_of_search_tests" points=3
halves, bad_and_good = torch.tensor([0.5, 0.5]), torch.tensor([0.0, 1.0])
expect(value_of_search(halves, bad_and_good, bad_and_good, 2), 0.75, "One good sample is enough.")
### BEGIN HIDDEN TESTS
secret = torch.Generator().manual_seed(own_numbers(STUDENT, "hidden").getrandbits(32))
odds, rated = torch.randn(4, generator=secret).softmax(dim=0), torch.tensor([0.6, 0.1, 0.9, 0.3])
worth = torch.rand(4, generator=secret)
for width in (1, 2, 4):
    drawn = torch.tensor(list(itertools.product(range(4), repeat=width)))
    played = drawn.gather(1, rated[drawn].argmax(dim=1, keepdim=True))[:, 0]
    hint = f"Your value is wrong for {width} samples, with a scorer that makes mistakes."
    found = value_of_search(odds.clone(), rated.clone(), worth.clone(), width)
    expect(found, odds[drawn].prod(dim=1) @ worth[played], hint)
### END HIDDEN TESTS

# %% [markdown]
# ## 2 · A silent bug
#
# Many trainers keep an episode as one long transcript, with the environment's tokens and the agent's side by side. The function below claims to give one probability ratio for each *turn*, as GiGPO's paper writes it. With one update on each batch, every ratio that it returns is exactly right. And yet the model would learn the wrong thing from the first step.


# %%
def faulty_turn_ratios(logprobs: Tensor, old: Tensor, written: Tensor, turns: Tensor) -> Tensor:
    """All are (tokens,). `written` is true on the agent's tokens, and `turns` numbers each token's
    turn from 0. Return (turns,): each command's probability now, over what it was when sampled."""
    totals = torch.zeros(int(turns[written].max()) + 1)
    return totals.index_add(0, turns, logprobs - old).exp()


# %% name="turn_ratios"
def turn_ratios(logprobs: Tensor, old: Tensor, written: Tensor, turns: Tensor) -> Tensor:
    """What `faulty_turn_ratios` was meant to be."""
    ### BEGIN SOLUTION
    return faulty_turn_ratios(logprobs[written], old[written], written[written], turns[written])
    ### END SOLUTION


# %% name="turn_ratios_tests" points=3
unchanged, by_agent = -torch.ones(4), torch.tensor([False, True, False, True])
found = turn_ratios(unchanged, unchanged, by_agent, torch.tensor([0, 0, 1, 1]))
expect(found, [1, 1], "Before any update, every ratio is 1.")
### BEGIN HIDDEN TESTS
secret = torch.Generator().manual_seed(own_numbers(STUDENT, "hidden").getrandbits(32))
now, then = -torch.rand(2, 9, generator=secret)
now, own = now.requires_grad_(), torch.tensor([0, 0, 1, 1, 0, 1, 0, 1, 1]).bool()
numbers = torch.tensor([0, 0, 0, 0, 1, 1, 2, 2, 2])
right = torch.stack([(now - then)[own & (numbers == turn)].sum().exp() for turn in range(3)])
found = turn_ratios(now, then, own, numbers)
expect(found, right, "Your ratios are wrong once the policy has moved. Whose tokens count?")
assert found.requires_grad, "The ratios must carry a gradient."
slopes = [torch.autograd.grad(ratios.sum(), now)[0] for ratios in (found, right)]
expect(*slopes, "The ratios are right, but their gradient is not.")
### END HIDDEN TESTS

# %% [markdown]
# **Explain the bug (2 points).** One point is for why right values do not mean a right update. One is for what the model would learn by mistake.

# %% [markdown] name="bug" points=2
# ### BEGIN SOLUTION
# The sum includes the environment's tokens. Before an update their log-ratios are zero, so the value is right, but their gradients are not zero, and the update uses only the gradient. The model is pushed to predict the observations of turns with a positive advantage, and pushed *not* to predict the others, which wastes capacity and can damage its reading of the world.
#
# **Rubric.** 1: the value is 1 and the gradient is the sum of the scores, the environment's included. 1: it learns to predict, or to mispredict, observations by the sign of the advantage.
# ### END SOLUTION

# %% [markdown]
# ## 3 · An ablation: who belongs in an anchor group?
#
# An agent has four turns in a corridor of two rooms, and starts in room 0. In room $s$ it *goes on* with the probability `MY_CHANCES[s]`, which is the sigmoid of that room's own logit, and otherwise waits. Going on from room 1 ends the episode with a reward of 1. There is no discount. The cell below lists every possible episode.


# %%
def corridor_episodes() -> list[tuple[float, list[tuple[int, int]], float]]:
    """Each episode's chance, its turns as (room, 1 if it went on), and its reward."""
    found = {}
    for moves in itertools.product((0, 1), repeat=4):
        room, chance, turns = 0, 1.0, []
        for move in moves:
            if room < 2:
                turns.append((room, move))
                chance *= MY_CHANCES[room] if move else 1 - MY_CHANCES[room]
                room += move
        found[tuple(turns)] = (chance, turns, float(room == 2))
    return list(found.values())


# %% [markdown]
# A group has **two** independent episodes, and a turn's anchor is its room. A turn's credit is its episode's reward minus a baseline, which is the mean reward over a set of turns that began in the same room, or 0 if that set is empty. The score of a turn in room $s$ is $\text{move} - p_s$, for that room's logit. The group's estimate is the sum of credit times score over all its turns, divided by 2.
#
# | Name | The set of turns |
# |---|---|
# | `"all"` | every such turn in the group, this one included, as in GiGPO |
# | `"other turns"` | the same, without this turn |
# | `"other episode"` | only those of the other episode |
#
# For each, find the exact expected estimate, divided by the true gradient, for both logits. Put the results in a dictionary called `ratios`, in which each name holds a list of two numbers.


# %% name="ratios"
### BEGIN SOLUTION
def expected_estimate(counts: object) -> Tensor:
    total = torch.zeros(2, dtype=torch.double)
    for first, second in itertools.product(corridor_episodes(), repeat=2):
        turns = [(i, *turn, e[2]) for i, e in enumerate((first, second)) for turn in e[1]]
        for place, (episode, room, move, reward) in enumerate(turns):
            company = [
                paid
                for other, (whose, where, _, paid) in enumerate(turns)
                if where == room and counts(other == place, whose == episode)
            ]
            credit = reward - sum(company) / max(len(company), 1)
            total[room] += first[0] * second[0] * credit * (move - MY_CHANCES[room]) / 2
    return total


rules = {
    "all": lambda same_turn, same_episode: True,
    "other turns": lambda same_turn, same_episode: not same_turn,
    "other episode": lambda same_turn, same_episode: not same_episode,
}
true_gradient = expected_estimate(lambda same_turn, same_episode: False)
ratios = {name: (expected_estimate(rule) / true_gradient).tolist() for name, rule in rules.items()}
### END SOLUTION
print(ratios)

# %% name="anchor_tests" points=5
assert all(0 < ratio < 1 for ratio in ratios["all"]), (
    "A turn in its own baseline shrinks its credit."
)
### BEGIN HIDDEN TESTS
for room, onward in enumerate(MY_CHANCES):
    rows = [
        (odds, sum(at == room for at, _ in path), sum(go for at, go in path if at == room), won)
        for odds, path, won in corridor_episodes()
    ]
    odds, stays, goes, won = torch.tensor(rows, dtype=torch.double).T
    pushes, wins, both = odds * (goes - stays * onward), stays * won, stays[:, None] + stays
    levels = {
        "all": (wins[:, None] + wins) / both.clamp(min=1),
        "other turns": ((wins - won)[:, None] + wins) / (both - 1).clamp(min=1),
        "other episode": won.expand(len(won), -1),
    }
    for name, level in levels.items():
        right = pushes @ (won - level @ odds) / (pushes @ won)
        expect(ratios[name][room], right, f"The ratio for '{name}' in room {room} is wrong.")
### END HIDDEN TESTS

# %% [markdown]
# **Explain your results (4 points).** One point each is for saying, with your own figures: which rule is unbiased, and why; why leaving out the turn itself is not enough, although it was for RLOO; which part of GiGPO's bias a higher learning rate would undo; and why it would not undo all of it.

# %% [markdown] name="ablation" points=4
# ### BEGIN SOLUTION
# Only `"other episode"` has both ratios equal to 1, because only its baseline is independent of the action. An episode can stay in a room for several turns, and those turns share its reward, so `"other turns"` still lets the action into its own baseline. A higher learning rate multiplies both logits' updates alike, so it undoes the shrinking that they have in common. Their ratios differ, since the rooms are visited unequally often, and so an episode's own turns make up different shares of their anchor groups. That difference turns the gradient, and no learning rate turns it back.
#
# **Rubric.** 1 for each part, if it gives the reason and agrees with the student's own figures.
# ### END SOLUTION
