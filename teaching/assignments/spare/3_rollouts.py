# %% [markdown]
# # Assignment 3 · Rollouts and potentials
#
# This covers chapters 07 to 09. It has 20 points, and should take about three hours.
#
# Your numbers differ from everyone else's, so quote your own in the written answers. Each test cell is worth all its points or none. It holds the tests that you can see and some that you cannot, so passing is necessary but not enough. You may add cells, and use anything in `course`. No cell should take more than ten seconds. Before you hand in, save, and run `course check FILE` in a terminal, or `python run.py check FILE` in a clone.

# %% name="student"
STUDENT = ""

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course.homework import expect, own_numbers
from course.policies import TablePolicy
from course.tasks import ForkChain
from course.truth import enumerate_episodes, episode_gradients, exact_truth

draw = own_numbers(STUDENT, "rollouts")
MY_FORKS = tuple(sorted(draw.sample(range(7), 3)))
MY_SKILL = round(draw.uniform(0.4, 0.6), 3)
MY_FLATNESS = round(draw.uniform(0.6, 0.9), 2)
print(f"Your forks are at {MY_FORKS}, your skill is {MY_SKILL} and your flatness is {MY_FLATNESS}.")

# %% [markdown]
# ## 1 · Spending rollouts where they count
#
# VinePPO takes the same number of rollouts from every state. But some values are nearly certain, and a late rollout is shorter than an early one.
#
# A reply has $S$ steps. The state before step $j$ has the true value $V_j$, and one rollout from it costs $c_j$ tokens. You take $K_j$ rollouts there, and may spend $B = \sum_j K_j c_j$ tokens in all. Derive the $K_j$ that make the *sum* of the variances of the $S$ step advantages least. The reply's own reward is fixed, and $K_j$ need not be a whole number.
#
# **Write your derivation (3 points).** One point is for the sum that you minimise, one for the minimum, and one for saying what stands in the way of using it in practice.

# %% [markdown] name="derivation" points=3
# ### BEGIN SOLUTION
# The first state's estimate enters one advantage, and every other enters two. So the sum is $\sum_j n_j V_j(1-V_j)/K_j$, with $n_0 = 1$ and otherwise $n_j = 2$. At the minimum, one more token must help equally wherever it is spent, so $n_j V_j (1-V_j) / (K_j^2 c_j)$ is the same for every $j$. Hence $K_j \propto \sqrt{n_j V_j (1-V_j)/c_j}$, scaled to spend $B$. In practice we do not know the $V_j$, which are what the rollouts are for. A few trial rollouts could estimate them, but letting those decide how many more to take biases the mean unless they are left out of it.
#
# **Rubric.** 1: the sum, with the first state counted once. 1: the square-root rule, by a multiplier or the Cauchy–Schwarz inequality. 1: the values are unknown.
# ### END SOLUTION


# %% name="best_counts"
def best_counts(values: Tensor, costs: Tensor, budget: float) -> Tensor:
    """values and costs: (steps,), for the state before each step. Return K for each, (steps,)."""
    ### BEGIN SOLUTION
    uses = torch.where(torch.arange(len(values)) == 0, 1, 2)
    relative = (uses * values * (1 - values) / costs).sqrt()
    return relative * budget / (relative * costs).sum()
    ### END SOLUTION


# %% name="best_counts_tests" points=3
found = best_counts(torch.tensor([0.5, 1.0]), torch.tensor([10.0, 5.0]), 90.0)
expect(found, [9, 0], "A state whose value is certain needs no rollouts.")
### BEGIN HIDDEN TESTS
secret = torch.Generator().manual_seed(own_numbers(STUDENT, "hidden").getrandbits(32))
worth, prices = 0.1 + 0.8 * torch.rand(5, generator=secret), torch.tensor([25.0, 19, 14, 8, 3])
found = best_counts(worth.clone(), prices.clone(), 500.0)
expect((found * prices).sum(), 500, "Your rollouts do not use up exactly the budget.")
gains = torch.tensor([1, 2, 2, 2, 2]) * worth * (1 - worth) / (found**2 * prices)
expect(gains[1:] / gains[1], torch.ones(4), "Moving a token between two states would help.")
expect(gains[0] / gains[1], 1, "How many of the advantages use the first state's estimate?")
### END HIDDEN TESTS

# %% [markdown]
# ## 2 · A silent bug
#
# The reply itself is one more ending from each of its own states, and it is already paid for. The function below averages it in with the $K$ rollouts. Its advantages look sensible, and they are less noisy than VinePPO's. But its expected gradient is not the true one.
#
# Mend it. Use the reply's own reward, with the same weight as a rollout's, in every estimate where that adds no bias, and in no other.


# %%
def faulty_free_rollout(rollouts: Tensor, reward: float) -> Tensor:
    """rollouts: the rewards of K endings from before each step, (steps, K). Return (steps,)."""
    values = (rollouts.sum(dim=1) + reward) / (rollouts.shape[1] + 1)
    return torch.cat([values[1:], torch.tensor([reward])]) - values


# %% name="free_rollout"
def free_rollout(rollouts: Tensor, reward: float) -> Tensor:
    """What `faulty_free_rollout` should have been."""
    ### BEGIN SOLUTION
    after = (rollouts[1:].sum(dim=1) + reward) / (rollouts.shape[1] + 1)
    return F.pad(after, (0, 1), value=reward) - rollouts.mean(dim=1)
    ### END SOLUTION


# %% name="free_rollout_tests" points=3
expect(free_rollout(torch.ones(3, 2), 1.0), [0, 0, 0], "If every ending wins, no step matters.")
### BEGIN HIDDEN TESTS
secret = torch.Generator().manual_seed(own_numbers(STUDENT, "hidden").getrandbits(32))
for own in (0.0, 1.0):
    endings = torch.rand(5, 3, generator=secret)
    right = [(endings[j + 1].sum() + own) / 4 - endings[j].sum() / 3 for j in range(4)]
    hint = "One state serves as a baseline for one step, and as the outcome of another."
    expect(free_rollout(endings.clone(), own), [*right, own - endings[4].mean()], hint)
### END HIDDEN TESTS

# %% [markdown]
# **Explain the bug (2 points).** One point is for where the bias comes from. One is for working out the expected advantage of a step under the faulty function, and saying how much harm it does.

# %% [markdown] name="bug" points=2
# ### BEGIN SOLUTION
# The estimate of $V(s_j)$ is step $j$'s baseline, and must not depend on that step, but the reply's reward does. Given the step, the reward has the mean $V(s_{j+1})$. So the expected advantage is $V(s_{j+1}) - \big(K\,V(s_j) + V(s_{j+1})\big)/(K+1)$, which is $K/(K+1)$ times the true one. The factor is the same for every step, so it only lowers the learning rate, unless $K$ differs between states, as it does in part 1.
#
# **Rubric.** 1: the baseline depends on the action. 1: the factor $K/(K+1)$, and that a common factor is harmless. A claim that the direction changes loses the second point.
# ### END SOLUTION

# %% [markdown]
# ## 3 · An ablation: which wrong potentials do harm?
#
# Your task is `ForkChain(horizon=7, forks=MY_FORKS)`, and your walker has the skill `MY_SKILL`. Shape its rewards as in chapter 08, with each of three potentials. Each is zero after the end.
#
# | Name | Potential of a state | Like |
# |---|---|---|
# | `"true"` | its true value $V$ | perfect rollouts |
# | `"expert"` | its value to a walker of skill 0.99 | a reference solution |
# | `"flat"` | $(1 - f)\,V + f\,V(s_0)$, where $f$ is `MY_FLATNESS` | a flat critic |
#
# There are two ways to use the shaped rewards. With `"own"`, a step's credit is its own shaped reward. With `"to go"`, it is the sum of the shaped rewards from that step on.
#
# For all six cases, find the exact expected gradient of the logit of the *correct* branch at each of the three forks, for a walker who is on track. Divide each by the true gradient there. Put the results in a dictionary called `ratios`, with keys such as `("flat", "own")`, each holding a list of three numbers.

# %% name="ratios"
### BEGIN SOLUTION
chain = ForkChain(horizon=7, forks=MY_FORKS)
task = chain.as_task()
walker, expert = (TablePolicy(task, chain.logits(skill)) for skill in (MY_SKILL, 0.99))
listed, chances = enumerate_episodes(task, walker)
truth = exact_truth(task, walker, listed)
logits = [2 * chain.state(fork) + chain.correct_action(fork) for fork in MY_FORKS]


def at_forks(credit: Tensor) -> Tensor:
    return (chances.float() @ episode_gradients(walker, listed, credit))[logits]


potentials = {
    "true": truth.values,
    "expert": exact_truth(task, expert, listed).values,
    "flat": truth.values.lerp(truth.values[0, 0], MY_FLATNESS),
}
ratios = {}
for kind, phi in potentials.items():
    shaped = listed.token_rewards + F.pad(phi[:, 1:], (0, 1)) - phi
    for use, credit in {"own": shaped, "to go": shaped.flip(1).cumsum(1).flip(1)}.items():
        ratios[kind, use] = (at_forks(credit) / at_forks(truth.advantages)).tolist()
### END SOLUTION
print(ratios)

# %% name="expert_tests" points=3
expect(ratios["true", "own"], [1, 1, 1], "With the true values, a step's share is its advantage.")
### BEGIN HIDDEN TESTS
right = [(0.99 / MY_SKILL) ** forks_left for forks_left in (2, 1, 0)]
expect(ratios["expert", "own"], right, "The ratios for the expert's own shares are wrong.")
expect(ratios["expert", "to go"], [1, 1, 1], "The ratios for the expert's sums are wrong.")
### END HIDDEN TESTS

# %% name="flat_tests" points=2
expect(ratios["true", "to go"], [1, 1, 1], "With the true values, this is a baseline and no more.")
### BEGIN HIDDEN TESTS
right = [1 if fork == 6 else 1 - MY_FLATNESS for fork in MY_FORKS]
expect(ratios["flat", "own"], right, "The ratios for the flat critic's own shares are wrong.")
expect(ratios["flat", "to go"], [1, 1, 1], "The ratios for the flat critic's sums are wrong.")
### END HIDDEN TESTS

# %% [markdown]
# **Explain your results (4 points).** One point each is for explaining, with your own figures: the three `"to go"` cases; the pattern across the forks for the expert's own shares; the same for the flat critic's; and what this says about using SP³O's critic at $\lambda = 0$ and at $\lambda = 1$.

# %% [markdown] name="ablation" points=4
# ### BEGIN SOLUTION
# Summed to the end, the shaped rewards telescope to $R - \Phi(s_t)$, so any potential is only a baseline and all nine ratios are 1. The expert expects to pass the later forks, so it overrates an early fork by $0.99/\text{skill}$ for each fork still to come, and is right about the last. The flat critic shrinks every jump by $1 - f$, and the missing credit arrives on the last turn. So its ratios are $1 - f$, except for a fork on the very last turn, which sees the real reward and has the ratio 1. Own shares are GAE at $\lambda = 0$, and sums are $\lambda = 1$. At 1, where SP³O works, flatness can cost variance but adds no bias. At 0 it would starve every step but the last.
#
# **Rubric.** 1 for each part, if it gives the cause and agrees with the student's own figures. The exception for the last turn is needed only from students who have a fork at position 6.
# ### END SOLUTION
