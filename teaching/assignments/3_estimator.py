# %% [markdown]
# # Assignment 3 · An estimator on real text
#
# This covers chapters 06 and 07, on the benchmark in English. It has 20 points, and should take about four hours.
#
# Your numbers differ from everyone else's, so quote your own in the written answers. Each test cell is worth all its points or none. It holds the tests that you can see and some that you cannot, so passing is necessary but not enough. You may add cells, and use anything in `course`, but no file of your own. No cell should take more than twenty seconds. Before you hand in, save, and run `course check FILE` in a terminal, or `python run.py check FILE` in a clone.

# %% name="student"
STUDENT = ""

# %%
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from course.arena import grade_in_english, stored
from course.credit import Batch
from course.homework import expect, own_numbers

draw = own_numbers(STUDENT, "estimator")
MY_PRIOR = round(draw.uniform(0.3, 0.7), 2)
print(f"Your prior is {MY_PRIOR}.")

# %% [markdown]
# ## 1 · Trading bias for variance
#
# A state has the true value $V$, and $K$ rollouts from it earn $R_1, \dots, R_K$. You also have a **prior** guess $m$, such as a critic's. Mix them, as if the guess were worth $a$ rollouts:
#
# $$\hat V = \frac{R_1 + \dots + R_K + a\, m}{K + a}.$$
#
# **Derive its mean squared error (3 points).** One point is for the bias and the variance, one for the best $a$, and one for saying what happens to the policy gradient when $\hat V$ values the state *after* a step.

# %% [markdown] name="derivation" points=3
# ### BEGIN SOLUTION
# The bias is $a\,(m - V)/(K + a)$, and the variance $K\,V(1 - V)/(K + a)^2$. The error is the first squared, plus the second. Its derivative is zero at $a = V(1 - V)/(m - V)^2$, whatever $K$ is. The value before a step is only a baseline, so its bias is harmless. The value after it stands for $Q$, so the prior's errors go straight into the gradient, as a critic's do at $\lambda = 0$.
#
# **Rubric.** 1: both terms. 1: the best $a$. 1: a baseline's bias is harmless, and that of $Q$ is not.
# ### END SOLUTION


# %% name="squared_error"
def squared_error(values: Tensor, prior: float, k: int, a: float) -> Tensor:
    """values: the true V of some states. Return each one's mean squared error."""
    ### BEGIN SOLUTION
    return (k * values * (1 - values) + a**2 * (prior - values) ** 2) / (k + a) ** 2
    ### END SOLUTION


# %% name="squared_error_tests" points=3
expect(squared_error(torch.tensor([0.5]), 0.9, 4, 0), [0.0625], "At a = 0 it is a plain mean.")
### BEGIN HIDDEN TESTS
truths = torch.tensor([0.05, 0.5, 0.8])
right = sum(
    math.comb(3, n) * truths**n * (1 - truths) ** (3 - n) * ((n + 2 * MY_PRIOR) / 5 - truths) ** 2
    for n in range(4)
)
expect(squared_error(truths.clone(), MY_PRIOR, 3, 2), right, "It is wrong once the prior counts.")
### END HIDDEN TESTS

# %% [markdown]
# ## 2 · A silent bug
#
# The function below claims to give each token its step's change of value, as in chapter 07. It passes the visible test, and on the benchmark it even beats GRPO. But it is wrong.


# %%
def faulty_changes(values: Tensor, rewards: Tensor, step_ids: Tensor, mask: Tensor) -> Tensor:
    """values: (completions, steps), before each step, and 0 where there is no such step.

    rewards: (completions,). step_ids, mask and the result: (completions, time).
    """
    following = torch.cat([values[:, 1:], rewards[:, None]], dim=1)
    return (following - values).gather(1, step_ids) * mask


# %% name="changes"
def changes(values: Tensor, rewards: Tensor, step_ids: Tensor, mask: Tensor) -> Tensor:
    """What `faulty_changes` was meant to be."""
    ### BEGIN SOLUTION
    last_steps = (step_ids * mask).amax(dim=1, keepdim=True)
    following = F.pad(values[:, 1:], (0, 1)).scatter(1, last_steps, rewards[:, None])
    return (following - values).gather(1, step_ids) * mask
    ### END SOLUTION


# %% name="changes_tests" points=3
steps, real = torch.tensor([[0, 0, 1]]), torch.ones(1, 3).long()
found = changes(torch.tensor([[0.5, 0.75]]), torch.ones(1), steps, real)
expect(found, [[0.25, 0.25, 0.25]], "Each token gets the change across its step.")
### BEGIN HIDDEN TESTS
u, v, w = torch.rand(3, generator=torch.Generator().manual_seed(round(100 * MY_PRIOR))).tolist()
steps, real = (
    torch.tensor([[0, 1, 2], [0, 1, 0], [0, 0, 0]]),
    torch.ones(3, 3).triu().flip(1).long(),
)
found = changes(torch.tensor([[u, v, w], [u, w, 0], [v, 0, 0]]), torch.ones(3), steps, real)
right = [[v - u, w - v, 1 - w], [w - u, 1 - w, 0], [1 - v, 0, 0]]
expect(found, right, "A completion's advantages should not depend on the others in its batch.")
### END HIDDEN TESTS

# %% [markdown]
# **Explain the bug (2 points).** One point is for what goes wrong, and why the visible test misses it. One is for what a model would learn from it.

# %% [markdown] name="bug" points=2
# ### BEGIN SOLUTION
# The reward follows the batch's last column, and not each completion's own last step. So a shorter completion's last step is followed by the padding's 0, as if it had failed. The visible test has one completion, and so no padding. A model would be blamed for finishing a right answer sooner than the batch's longest, so it would learn to put its answer off, and grow longer.
#
# **Rubric.** 1: short completions lose their reward. 1: it is pushed towards length, or away from answering.
# ### END SOLUTION

# %% [markdown]
# ## 3 · Beat VinePPO at its own price
#
# Write an estimator that agrees with the reference better than VinePPO does with one rollout from each state, and costs no more. `batch.rollout_rewards(1)` gives the rollouts, (completions, steps, 1), and you may call it once. `batch.rewards`, `batch.logprobs`, `batch.step_ids` and `batch.num_generations` are free.
#
# Develop it with `grade_in_english(estimate, "development")`. The hidden tests use the test split. They give 2 points for any gain in agreement, and 3 more for a gain of 0.05. Ask what else a batch tells you about a value, and where a completion could have gone another way.


# %% name="estimate"
def estimate(batch: Batch) -> Tensor:
    """Return (completions, time)."""
    ### BEGIN SOLUTION
    values = batch.rollout_rewards(1)[:, :, 0]
    size = batch.num_generations
    others = batch.rewards.view(-1, size).sum(dim=1).repeat_interleave(size) - batch.rewards
    values[:, 0] = (values[:, 0] + others) / size
    surprise = torch.zeros_like(values)
    surprise.scatter_add_(1, batch.step_ids, -batch.logprobs * batch.completion_mask)
    shares = surprise / surprise.sum(dim=1, keepdim=True)
    guess = ((batch.rewards - values[:, 0])[:, None] * shares).gather(1, batch.step_ids)
    measured = changes(values, batch.rewards, batch.step_ids, batch.completion_mask)
    return measured + 1.5 * guess * batch.completion_mask
    ### END SOLUTION


# %% name="some_gain_tests" points=2
mine, rival = (
    grade_in_english(f, "development") for f in (estimate, stored("vineppo", rollouts=1))
)
print(f"Agreement: yours {mine.agreement.value:.2f}, and VinePPO's {rival.agreement.value:.2f}.")
assert mine.cost <= rival.cost, "It costs more than VinePPO."
### BEGIN HIDDEN TESTS
mine, rival = (grade_in_english(f) for f in (estimate, stored("vineppo", rollouts=1)))
assert mine.agreement.value > rival.agreement.value + 0.001, "On the test split it has no gain."
### END HIDDEN TESTS

# %% name="clear_gain_tests" points=3
assert grade_in_english(estimate, "development").agreement.value > 0, "It must beat GRPO."
### BEGIN HIDDEN TESTS
mine, rival = (grade_in_english(f) for f in (estimate, stored("vineppo", rollouts=1)))
assert mine.cost <= rival.cost, "It costs more than VinePPO."
assert mine.agreement.value > rival.agreement.value + 0.05, "On the test split it gains under 0.05."
### END HIDDEN TESTS

# %% [markdown]
# **Report on it (4 points).** One point each is for: your idea, and why it should work; a table of what you tried, with intervals, failures included; whether your estimator's gradient is biased, and why; and what experiment would show whether it trains better.

# %% [markdown] name="ablation" points=4
# ### BEGIN SOLUTION
# One good answer: a group shares its first state, so the other completions are free rollouts from it. And a step can change the value only if the model might have written something else, so share the outcome among the steps by how unlikely each was, and add that to VinePPO's estimate. The first part is unbiased, since it uses only the *other* completions. The second is biased, since its weights depend on the actions. The benchmark cannot see that. Training both in the loop would, with each tuned alike, on fresh seeds, for equal tokens.
#
# **Rubric.** 1 for each part. Any idea earns the first point, even one that failed. The third needs an argument about what the baseline depends on, or what stands for $Q$.
# ### END SOLUTION
