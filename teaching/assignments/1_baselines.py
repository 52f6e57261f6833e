# %% [markdown]
# # Assignment 1 · Baselines and noise
#
# This covers chapters 01 to 03. It has 20 points, and should take about three hours.
#
# Your numbers differ from everyone else's, so quote your own in the written answers. Each test cell is worth all its points or none. It holds the tests that you can see and some that you cannot, so passing is necessary but not enough. You may add cells, and use anything in `course`. No cell should take more than ten seconds. Before you hand in, save, and run `course check FILE` in a terminal, or `python run.py check FILE` in a clone.

# %% name="student"
STUDENT = ""

# %%
import torch
from torch import Tensor

from course.homework import expect, own_numbers
from course.policies import TablePolicy
from course.tasks import ForkChain
from course.truth import enumerate_episodes, episode_gradients, exact_truth

draw = own_numbers(STUDENT, "baselines")
MY_FORKS = tuple(sorted(draw.sample(range(9), 3)))
MY_SKILL = round(draw.uniform(0.6, 0.85), 3)
MY_BONUS = round(draw.uniform(1, 3), 2)
print(f"Your forks are at {MY_FORKS}, your skill is {MY_SKILL} and your bonus is {MY_BONUS}.")

# %% [markdown]
# ## 1 · The best constant baseline
#
# Chapter 01 tried seven constant baselines, and the best was *near* the mean return. Find the very best.
#
# Write $U = \sum_t u_t$ for the sum of an episode's scores, so that its estimate of the gradient is $(R - b)\,U$. The variance is the expected squared distance of that vector from its mean. Derive the $b$ that makes it least.
#
# **Write your derivation (3 points).** One point is for saying which part of the variance does not depend on $b$ and why, one for the minimum, and one for saying when the answer is the mean return.

# %% [markdown] name="derivation" points=3
# ### BEGIN SOLUTION
# The variance is $\mathbb{E}[(R-b)^2 \|U\|^2] - \|g\|^2$. The second term is the squared length of the mean, and no baseline changes the mean. The first is a parabola in $b$, with slope $-2\,\mathbb{E}[(R-b)\|U\|^2]$, which is zero at $b = \mathbb{E}[R\,\|U\|^2] / \mathbb{E}[\|U\|^2]$. This is the mean return if $R$ and $\|U\|^2$ are uncorrelated, as when the policy is uniform and every score has the same length.
#
# **Rubric.** 1: the mean's term is constant *because* a baseline adds no bias. 1: the formula, from a derivative or a completed square. 1: uncorrelated, or any correct sufficient condition. Give no point for "when the episodes are equally likely".
# ### END SOLUTION


# %% name="best_baseline"
def best_baseline(chances: Tensor, returns: Tensor, scores: Tensor) -> Tensor:
    """Every possible episode's probability and return, (episodes,), and its U, (episodes, weights).
    Return the constant baseline with the least variance, as a scalar."""
    ### BEGIN SOLUTION
    emphasis = chances * scores.square().sum(dim=1)
    return emphasis @ returns / emphasis.sum()
    ### END SOLUTION


# %% name="best_baseline_tests" points=3
coin = torch.tensor([0.5, 0.5]), torch.tensor([1.0, 0.0]), torch.tensor([[0.5], [-0.5]])
expect(best_baseline(*coin), 0.5, "For a fair coin that pays 1 or 0, the best baseline is a half.")
### BEGIN HIDDEN TESTS
secret = torch.Generator().manual_seed(own_numbers(STUDENT, "hidden").getrandbits(32))
for count in (5, 11):
    odds = torch.randn(count, generator=secret).softmax(dim=0)
    paid, pushes = torch.rand(count, generator=secret), torch.randn(count, 3, generator=secret)
    pushes = pushes * (1 + 3 * paid[:, None])
    pushes = pushes - odds @ pushes
    moment = odds * pushes.norm(dim=1) ** 2
    right = (moment * paid).sum() / moment.sum()
    hint = "Your baseline is not the minimum when the episodes' scores differ in length."
    expect(best_baseline(odds, paid, pushes), right, hint)
### END HIDDEN TESTS

# %% [markdown]
# ## 2 · A silent bug
#
# Chapter 02 worked backwards to find values. Working *forwards* gives the probability of being in each state just before each turn. The function below claims to do that. It raises no error, and each row adds up to 1. It even passes the visible test. But it is wrong.


# %%
def faulty_visits(start: Tensor, transitions: Tensor, policy: Tensor, horizon: int) -> Tensor:
    """start: (states,). transitions: (states, actions, next states). policy: (states, actions).
    Return (horizon, states): the chance of being in each state just before each turn."""
    rows = [start]
    for _ in range(horizon - 1):
        actions = rows[-1] @ policy
        rows.append(torch.einsum("s,a,san->n", rows[-1], actions, transitions))
    return torch.stack(rows)


# %% name="visits"
def visits(start: Tensor, transitions: Tensor, policy: Tensor, horizon: int) -> Tensor:
    """What `faulty_visits` was meant to be."""
    ### BEGIN SOLUTION
    moves = (policy[:, :, None] * transitions).sum(dim=1)
    return torch.stack([start @ moves.matrix_power(turn) for turn in range(horizon)])
    ### END SOLUTION


# %% name="visits_tests" points=3
stay_or_swap = torch.stack([torch.eye(2), 1 - torch.eye(2)], dim=1)
found = visits(torch.tensor([1.0, 0.0]), stay_or_swap, torch.tensor([[0.75, 0.25]] * 2), 3)
expect(found, [[1, 0], [0.75, 0.25], [0.625, 0.375]], "The walker swaps one time in four.")
### BEGIN HIDDEN TESTS
secret = torch.Generator().manual_seed(own_numbers(STUDENT, "hidden").getrandbits(32))
first, world, habits = (
    (2 * torch.randn(shape, generator=secret)).softmax(dim=-1) for shape in [5, (5, 3, 5), (5, 3)]
)
right = [first]
for _ in range(3):
    right.append(torch.einsum("s,sa,san->n", right[-1], habits, world))
hint = "Your chances are wrong for a policy that acts differently in different states."
expect(visits(first, world, habits, 4), right, hint)
### END HIDDEN TESTS

# %% [markdown]
# **Explain the bug (2 points).** One point is for saying what the faulty function assumes, and one for saying why the visible test cannot see it.

# %% [markdown] name="bug" points=2
# ### BEGIN SOLUTION
# It first averages the policy over the states, and then lets every state act by that average. So it treats the action as independent of the state. In the visible test both states have the same policy, so the average *is* each state's policy.
#
# **Rubric.** 1: state and action are treated as independent, or are pooled. 1: the test's policy is the same in every state. "The test is too small" earns nothing.
# ### END SOLUTION

# %% [markdown]
# ## 3 · An ablation: where does true advantage help?
#
# Your task is `ForkChain(horizon=9, forks=MY_FORKS)`, and your walker has the skill `MY_SKILL`. A careless checker adds `MY_BONUS` to every return. Find the exact variance of one episode's estimate of the gradient, summed over the weights, under each kind of credit:
#
# | Name | Credit at the forks | Credit at the distractors |
# |---|---|---|
# | `"none"` | the return, with its bonus | the same |
# | `"mean"` | the return minus its exact mean | the same |
# | `"best"` | the return minus your best baseline | the same |
# | `"true at forks"` | the true advantage | as for `"mean"` |
# | `"true at distractors"` | as for `"mean"` | the true advantage |
#
# Put the results in a dictionary called `variances`, with those names as its keys.

# %% name="variances"
### BEGIN SOLUTION
chain = ForkChain(horizon=9, forks=MY_FORKS)
task = chain.as_task()
walker = TablePolicy(task, chain.logits(MY_SKILL))
listed, chances = enumerate_episodes(task, walker)
chances, returns = chances.float(), listed.rewards + MY_BONUS
summed = episode_gradients(walker, listed, listed.mask.float())
centred = listed.broadcast(returns - chances @ returns)
truth = exact_truth(task, walker, listed).advantages
is_fork = torch.isin(torch.arange(9), torch.tensor(MY_FORKS))
kinds = {
    "none": listed.broadcast(returns),
    "mean": centred,
    "best": listed.broadcast(returns - best_baseline(chances, returns, summed)),
    "true at forks": torch.where(is_fork, truth, centred),
    "true at distractors": torch.where(is_fork, centred, truth),
}
variances = {}
for kind, credit in kinds.items():
    each = episode_gradients(walker, listed, credit)
    variances[kind] = float(chances @ (each - chances @ each).square().sum(dim=1))
### END SOLUTION
print(variances)

# %% name="baselines_tests" points=3
assert variances["best"] <= variances["mean"] < variances["none"], "Check the order of these three."
### BEGIN HIDDEN TESTS
walk = ForkChain(horizon=9, forks=MY_FORKS)
table = TablePolicy(walk.as_task(), walk.logits(MY_SKILL))
every, odds = enumerate_episodes(walk.as_task(), table)
pushes = episode_gradients(table, every, every.mask.float()).double()
paid, sizes = every.rewards.double() + MY_BONUS, odds * pushes.square().sum(dim=1)
for name, level in {"none": 0, "mean": odds @ paid, "best": sizes @ paid / sizes.sum()}.items():
    right = sizes @ (paid - level) ** 2 - ((odds * paid) @ pushes).square().sum()
    expect(variances[name], right, f"The variance for '{name}' is wrong for your numbers.", 2e-4)
### END HIDDEN TESTS

# %% name="true_credit_tests" points=2
assert variances["true at distractors"] < variances["mean"], "Silencing a distractor should help."
### BEGIN HIDDEN TESTS
walk = ForkChain(horizon=9, forks=MY_FORKS)
table = TablePolicy(walk.as_task(), walk.logits(MY_SKILL))
every, odds = enumerate_episodes(walk.as_task(), table)
true = exact_truth(walk.as_task(), table, every).advantages
for name, at_forks in {"true at forks": True, "true at distractors": False}.items():
    mixed = every.broadcast(every.rewards - MY_SKILL**3).clone()
    turns = [turn for turn in range(9) if (turn in MY_FORKS) == at_forks]
    mixed[:, turns] = true[:, turns]
    pushes = episode_gradients(table, every, mixed).double()
    right = odds @ pushes.square().sum(dim=1) - (odds @ pushes).square().sum()
    expect(variances[name], right, f"The variance for '{name}' is wrong for your numbers.")
### END HIDDEN TESTS

# %% [markdown]
# **Explain your results (4 points).** One point each is for saying, with your own figures: why `"none"` is so noisy; whether the best baseline was worth deriving; where true advantage helps more, and why; and whether that gain would speed up the learning of *this* policy, and of a language model.

# %% [markdown] name="ablation" points=4
# ### BEGIN SOLUTION
# The bonus multiplies every score, and its contribution grows with its square, so `"none"` has about ten times the variance of the rest, or more. The best baseline improves on the mean by a few per cent at most, because the six distractors give every episode's $U$ much the same length. True advantage at the distractors removes most of the variance, and at the forks very little: each distractor adds $\operatorname{Var}(R)/2$ and no signal, while a fork's score is smaller and its true advantage is itself random. In a table that noise lands on logits which do not matter, so learning would hardly speed up. In a language model the weights are shared, and it would disturb the decisions that do matter.
#
# **Rubric.** 1 for each of the four parts, if it gives a reason and agrees with the student's own figures. Follow through: a sound argument from wrong figures keeps its points. The last point needs the contrast between a table and shared weights.
# ### END SOLUTION
