# %% [markdown]
# # Assignment 2 · Groups and critics
#
# This covers chapters 04 to 06. It has 20 points, and should take about three hours.
#
# Your numbers differ from everyone else's, so quote your own in the written answers. Each test cell is worth all its points or none. It holds the tests that you can see and some that you cannot, so passing is necessary but not enough. You may add cells, and use anything in `course`. No cell should take more than ten seconds. Before you hand in, save, and run `course check FILE` in a terminal, or `python run.py check FILE` in a clone.

# %% name="student"
STUDENT = ""

# %%
import math

import torch
from torch import Tensor

from course.homework import expect, own_numbers

draw = own_numbers(STUDENT, "groups")
MY_CHANCES = tuple(
    round(draw.uniform(*ends), 3) for ends in [(0.02, 0.1), (0.4, 0.6), (0.85, 0.97)]
)
print(f"Your three prompts succeed with the chances {MY_CHANCES}.")

# %% [markdown]
# ## 1 · Dividing by the mean
#
# GRPO divides by the group's standard deviation. Someone proposes to divide by the group's *mean* instead:
#
# $$\hat A_i = \frac{R_i - \operatorname{mean}(R)}{\operatorname{mean}(R)}, \qquad \text{and } \hat A_i = 0 \text{ if every reply fails.}$$
#
# Take chapter 05's prompt with one decision. A reply succeeds with chance $p$, its score is $R_i - p$, and the true gradient is $p(1-p)$. A group of $G$ replies gives the estimate $\frac1G \sum_i \hat A_i\,(R_i - p)$. Its expectation, divided by the true gradient, is the **weight** that the method puts on this prompt. Derive it in closed form.
#
# **Write your derivation (3 points).** One point is for the estimate of a group in which $k$ replies succeed, one for its expectation, and one for naming the function of $p$ that the method climbs when $G$ is very large.

# %% [markdown] name="derivation" points=3
# ### BEGIN SOLUTION
# The advantages add up to zero, so $p$ drops out of the sum, and only the $k$ successes are left. Each has the advantage $G/k - 1$, so the estimate is $1 - k/G$ for $k \ge 1$, and 0 for $k = 0$. Its expectation is $1 - p - (1-p)^G$, and dividing by $p(1-p)$ gives the weight $\big(1 - (1-p)^{G-1}\big)/p$. For large $G$ that is $1/p$, and $\nabla p / p = \nabla \log p$. The method climbs $\log p$, and so attends most to the hardest prompts.
#
# **Rubric.** 1: $1 - k/G$. 1: the expectation, with $k = 0$ treated apart. 1: $\log p$. "It favours hard prompts" alone earns half of the last point.
# ### END SOLUTION


# %% name="prompt_weight"
def prompt_weight(p: Tensor, group_size: int) -> Tensor:
    """p: (prompts,), each strictly between 0 and 1. Groups may have hundreds of replies."""
    ### BEGIN SOLUTION
    return (1 - (1 - p) ** (group_size - 1)) / p
    ### END SOLUTION


# %% name="prompt_weight_tests" points=3
expect(prompt_weight(torch.tensor([0.2, 0.5]), 2), [1, 1], "In pairs, the method has no bias.")
### BEGIN HIDDEN TESTS
for size in (3, 8, 200):
    right = [
        sum(
            math.comb(size, k) * p**k * (1 - p) ** (size - k) * (1 - k / size)
            for k in range(1, size)
        )
        / (p * (1 - p))
        for p in MY_CHANCES
    ]
    hint = f"Your weight is wrong for groups of {size}. What does a group with no success give?"
    expect(prompt_weight(torch.tensor(MY_CHANCES, dtype=torch.double), size), right, hint)
### END HIDDEN TESTS

# %% [markdown]
# ## 2 · A silent bug
#
# Padding wastes memory, so large trainers **pack** their replies end to end in one long row. The function below claims to give each reply the same advantages as chapter 06's GAE would give it alone. It passes the visible test, and a model trained with it would still learn. But it is wrong.


# %%
def faulty_packed_gae(
    rewards: Tensor, values: Tensor, is_last: Tensor, gamma: float, lam: float
) -> Tensor:
    """All are (tokens,). `is_last` is true on the last token of each reply. Return (tokens,)."""
    advantages, running, following = torch.zeros_like(values), 0.0, 0.0
    for t in reversed(range(len(values))):
        error = rewards[t] + gamma * following * (not is_last[t]) - values[t]
        running = error + gamma * lam * running
        advantages[t], following = running, values[t]
    return advantages


# %% name="packed_gae"
def packed_gae(
    rewards: Tensor, values: Tensor, is_last: Tensor, gamma: float, lam: float
) -> Tensor:
    """What `faulty_packed_gae` was meant to be."""
    ### BEGIN SOLUTION
    sizes = (is_last.nonzero()[:, 0] + 1).diff(prepend=torch.tensor([0])).tolist()
    replies = zip(rewards.split(sizes), values.split(sizes), is_last.split(sizes), strict=True)
    return torch.cat([faulty_packed_gae(*reply, gamma, lam) for reply in replies])
    ### END SOLUTION


# %% name="packed_gae_tests" points=3
two_replies = torch.tensor([0.0, 1, 0, 0]), torch.tensor([0.5, 0.75, 0.5, 0.25])
found = packed_gae(*two_replies, torch.tensor([False, True, False, True]), 1.0, 0.0)
expect(found, [0.25, 0.25, -0.25, -0.25], "At λ = 0 the advantages are the TD errors.")
### BEGIN HIDDEN TESTS
secret = torch.Generator().manual_seed(own_numbers(STUDENT, "hidden").getrandbits(32))
paid, guessed = torch.rand(2, 9, generator=secret)
right = []
for low, high in [(0, 3), (3, 4), (4, 9)]:
    later = torch.cat([guessed[low + 1 : high], torch.zeros(1)])
    deltas = paid[low:high] + 0.9 * later - guessed[low:high]
    right += [deltas[t:] @ 0.63 ** torch.arange(high - low - t) for t in range(high - low)]
ends = torch.isin(torch.arange(9), torch.tensor([2, 3, 8]))
hint = "A reply's advantages should not depend on the reply that is packed after it."
expect(packed_gae(paid, guessed, ends, 0.9, 0.7), right, hint)
### END HIDDEN TESTS

# %% [markdown]
# **Explain the bug (2 points).** One point is for what goes wrong and why the visible test misses it. One is for saying whether it adds bias or only noise to the policy's gradient, if the packed replies are independent and the critic is held fixed.

# %% [markdown] name="bug" points=2
# ### BEGIN SOLUTION
# The next value is cut off at the end of a reply, but the running sum is not, so the next reply's advantage leaks back into this one. The visible test has $\lambda = 0$, where nothing is carried. At $\gamma\lambda = 1$ the leak is one number for the whole reply, independent of its actions, so it is a noisy baseline and adds only variance. Below 1 it is scaled by a power of the distance to the reply's end, which the actions do affect, so it can add a bias for or against length when the leak's mean is not zero.
#
# **Rubric.** 1: the running sum is not reset, and $\lambda = 0$ hides it. 1: an argument from independence of the actions. "Only noise, since it is a baseline" earns the point. The remark on length is not required.
# ### END SOLUTION

# %% [markdown]
# ## 3 · An ablation: many prompts, or large groups?
#
# You can afford 32 replies for each update. You may spend them on 16 groups of 2, on one group of 32, or on anything between.
#
# Each prompt has one decision, as in part 1, and one shared weight is added to the right answer's logit in all of them. Each group's prompt is drawn at random from a pool, with replacement. A group's estimate is $\frac1G \sum_i \hat A_i\,(R_i - p)$ with **RLOO's** advantages, and the batch's estimate is the mean over its groups.
#
# Find the exact variance of the batch's estimate, for two pools. The `"mixed"` pool holds your three prompts, and the `"alike"` pool holds only the middle one. Put the results in a dictionary called `variances`. Each of those two keys holds a list, for $G$ = 2, 4, 8, 16 and 32.


# %% name="variances"
### BEGIN SOLUTION
def batch_variance(pool: tuple[float, ...], size: int) -> float:
    wins = torch.arange(size + 1, dtype=torch.double)
    law = torch.distributions.Binomial(size, torch.tensor(pool, dtype=torch.double)[:, None])
    chances, estimates = (
        law.log_prob(wins).exp().mean(dim=0),
        wins * (size - wins) / (size**2 - size),
    )
    return float(chances @ (estimates - chances @ estimates) ** 2) * size / 32


pools = {"mixed": MY_CHANCES, "alike": MY_CHANCES[1:2]}
variances = {k: [batch_variance(pool, G) for G in (2, 4, 8, 16, 32)] for k, pool in pools.items()}
### END SOLUTION
print(variances)

# %% name="alike_tests" points=2
split = 2 * MY_CHANCES[1] * (1 - MY_CHANCES[1])  # The chance that a pair is not dead.
expect(64 * variances["alike"][0], split * (1 - split), "A pair's estimate is a half or nothing.")
### BEGIN HIDDEN TESTS
spread = MY_CHANCES[1] * (1 - MY_CHANCES[1])
right = [spread * (1 - spread * (4 * n - 6) / (n - 1)) for n in (2, 4, 8, 16, 32)]
expect([32 * v for v in variances["alike"]], right, "The variances for the 'alike' pool are wrong.")
### END HIDDEN TESTS

# %% name="mixed_tests" points=3
assert variances["mixed"][-1] > variances["alike"][-1], "Which prompt is drawn is random too."
### BEGIN HIDDEN TESTS
slopes = torch.tensor([p * (1 - p) for p in MY_CHANCES], dtype=torch.double)
right = [
    (slopes * (1 - slopes * (4 * n - 6) / (n - 1))).mean() + n * slopes.var(correction=0)
    for n in (2, 4, 8, 16, 32)
]
hint = "The variances for the 'mixed' pool are wrong. Count the spread between the prompts too."
expect([32 * v for v in variances["mixed"]], right, hint)
### END HIDDEN TESTS

# %% [markdown]
# **Explain your results (4 points).** One point each is for saying, with your own figures: which $G$ is best in each pool; what a larger group buys; what it costs; and what you would conclude about DAPO's dead groups from the fact that $G = 2$ is still unbiased.

# %% [markdown] name="ablation" points=4
# ### BEGIN SOLUTION
# In the alike pool the largest group is best. In the mixed pool the best is 4. A larger group buys a better baseline, and so less noise from the replies. It costs variety: the prompts' true gradients differ, and the variance from which prompts are drawn grows in proportion to $G$. Half or more of all pairs are dead, and yet RLOO is unbiased, so a dead group is a legitimate sample whose estimate is zero. Dropping such groups does not mend a bias. It only rescales the mean, and buys a quieter update with more replies.
#
# **Rubric.** 1: both best sizes, from the student's own figures. 1: the baseline's noise. 1: the variance between prompts. 1: dead groups cost samples and add no bias. Follow through from wrong figures.
# ### END SOLUTION
