# /// chapter
# question = "How can a reward, which has no gradient, train a network?"
# activity = "Derive REINFORCE, baselines and the advantage, each checked against the exact gradient"
# lecture_minutes = 50
# all_minutes = 110
# objectives = "Describe generation as an MDP. Derive REINFORCE, baselines and the policy gradient theorem. Check an estimator against the exact gradient."
# misconceptions = "*Reinforcing a bad action must make it likelier.* Not if the other is reinforced more. *Anything may be subtracted.* Only what was settled before the action."
# discuss = "What does RL ask of a task that supervised learning does not, and the other way round? When would you accept bias to lower variance?"
# ///

# %% [markdown]
# # 01 · The policy gradient
#
# A model writes a completion, a program checks it, and out comes a 0 or a 1. You cannot differentiate the verifier, and you cannot differentiate the random choice of a token.
# So how can gradient descent use that number?
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - describe text generation as a Markov decision process;
# - derive REINFORCE, and explain why a well-chosen baseline and reward-to-go can lower its noise without moving its mean;
# - prove the policy gradient theorem, and check an estimator against the exact gradient.
# </details>
#
# You need chapter 00's exercises, and the chain rule.

# %% [markdown]
# ## A puzzle
#
# Here is a task much smaller than language, the **fork chain**. A walker goes left or right four times, and one such walk is an *episode*. The list of its states and actions is its *trajectory*. Turns 1 and 3 are *forks*, where the wrong branch loses the way for good. The other turns are *distractors*, where nothing is at stake.
# Each fork passed gives 0.5 at once, and reaching the end on track gives 1 more. Our walker takes the correct branch 70% of the time.
#
# The episode below passes the first fork and fails the second. It earns 0.5, and the simplest learning rule will make *all four* of its actions more likely, the fatal one included.
#
# **Predict:** if we apply that rule to episode after episode, will the walker get better or worse at the second fork?

# %%
import torch
from torch import Tensor

from course import policies, tasks, views
from course.chapters.figures.policy_gradient import one_update
from course.chapters.frame import begin_chapter, checked
from course.episodes import Episodes
from course.truth import (
    enumerate_episodes,
    episode_gradients,
    exact_return,
    exact_truth,
    gradient_of,
    value_tables,
)

profile = begin_chapter(1)

# %%
chain = tasks.ForkChain(horizon=4, forks=[0, 2], fork_reward=0.5)
task = chain.as_task()
policy = policies.TablePolicy(task, chain.logits(skill=0.7))

episode = policy.replay(task, [chain.script(mistake_at=2)])

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    episode,
    {"total reward": episode.broadcast(episode.rewards)},
    exact_truth(task, policy, episode),
    caption="The simplest rule reinforces the mistake at turn 3. "
    "The true advantage is where this chapter is heading.",
)

# %% [markdown]
# ## Why language models need reinforcement learning
#
# A pretrained model is first taught to follow instructions by **supervised fine-tuning** (SFT), which needs someone to write the right completion. Often it is far easier to *judge* a completion, and RL needs only the judgement. It comes from one of two places.
#
# - A **reward model** is a network trained to predict which of two completions people prefer. It can judge tone or helpfulness, but training can exploit its errors. This is **RL from human feedback** (RLHF), the subject of chapter 16.
# - A **verifier** is a program: compare the final answer, or run the unit tests. It covers fewer tasks, but it is much harder to fool. This is **RL with verifiable rewards** (RLVR), and most of this course is about it.
#
# ### Text as a Markov decision process
#
# RL describes every task as a **Markov decision process** (MDP). *Markov* means that the state holds all that matters for what comes next. For text that is easy to arrange: the state is the whole text so far.
#
# | Term | Symbol | For a language model | In the fork chain |
# |---|---|---|---|
# | state | $s_t$ | the prompt and the tokens so far | the position, and whether we are lost |
# | action | $a_t$ | the next token | left or right |
# | policy | $\pi_\theta(a_t \mid s_t)$ | the network's softmax, with weights $\theta$ | the softmax of a table of logits $\theta$ |
# | transition | $P(s_{t+1} \mid s_t, a_t)$ | append the token | walk one step |
# | reward | $r_t$ | zero until the last token | 0.5 at a fork, 1 at the end |
# | trajectory | $\tau$ | one completion, of $T$ tokens | one walk, of $T$ turns |
# | return | $R = \sum_t r_t$ | the verifier's verdict | the total reward |
#
# The length $T$ is called the **horizon**. Formulas and code count time from $t = 0$, so turn 1 begins in state $s_0$.
#
# If the model answered with a single token, there would be one decision and no doubt about what earned the reward.
# It is the **chain of thought**, the working written before the answer, that makes the problem sequential. The model reads its own earlier tokens, so an early choice changes the states in which all the later ones are made.
#
# We want the weights that maximise the expected return,
#
# $$J(\theta) = \sum_\tau p_\theta(\tau)\, R(\tau),$$
#
# where $p_\theta(\tau)$ is the probability of the episode $\tau$. Our chain has just $2^4$ episodes, so we can write out that sum and let autograd differentiate it. This **exact gradient**, $g = \nabla J$, is the standard for everything that follows.

# %%
every, episode_probabilities = enumerate_episodes(task, policy)
episode_probabilities = episode_probabilities.float()

probabilities = policy.logprobs(every).sum(dim=1).exp()
objective = (probabilities * every.rewards).sum()
exact = gradient_of(objective, policy)
print(f"{len(every)} episodes, J = {objective.item():.3f}")
print("gradient for (left, right) at the first fork:", exact[:2])

# %% [markdown]
# By hand, $J = 0.7 \times 0.5 + 0.7^2 \times 1.5 = 1.085$. The gradient says to raise the logit of *right*, which is the correct branch at the first fork.
#
# ## The log-derivative trick
#
# A language model has far too many completions to list. We can only *sample* them, and samples estimate expectations. So we need the gradient in the form of an expectation.
# The reward does not depend on $\theta$, and the chain rule gives $\nabla \log p = \nabla p / p$. Therefore
#
# $$\nabla J = \sum_\tau \nabla p_\theta(\tau)\, R = \sum_\tau p_\theta(\tau)\, R\, \nabla \log p_\theta(\tau) = \mathbb{E}\big[R\, \nabla \log p_\theta(\tau)\big].$$
#
# An episode's probability is a product of the policy's choices and the environment's responses, $p_\theta(\tau) = \prod_t \pi_\theta(a_t \mid s_t)\, P(s_{t+1} \mid s_t, a_t)$. Its logarithm is a sum, and the environment's terms have no $\theta$ in them, so they drop out:
#
# $$\nabla J = \mathbb{E}\Big[\sum_t R\, u_t\Big], \qquad u_t = \nabla \log \pi_\theta(a_t \mid s_t). \tag{1}$$
#
# The vector $u_t$ is called the **score function**, or just the score. It is the direction in weight space that makes the sampled action more likely.
# So sample an episode, and move along each score in proportion to the return. Nothing in that differentiates the verifier. It is **REINFORCE** (Williams, 1992), in its simplest case: Williams also subtracts a baseline, as we will below.
# The expectation is under the current policy, so the samples must come from it. A method of that kind is **on-policy**.
#
# ### Exercise 1: the score of a softmax (10 minutes, 3 lines)
#
# With logits $z$, the log-probability of action $a$ is $z_a - \log \sum_{a'} e^{z_{a'}}$. Differentiate this with respect to every logit, on paper, and return the result.
#
# <details><summary>Hint</summary>
#
# The first term depends on only one logit. The derivative of the second term is a softmax.
# </details>


# %%
@checked
def score(logits: Tensor, action: int) -> Tensor:
    """logits: (actions,). Return the gradient of log pi(action), of shape (actions,)."""
    ### BEGIN SOLUTION
    chosen = torch.zeros_like(logits)
    chosen[action] = 1.0
    return chosen - logits.softmax(dim=0)
    ### END SOLUTION


# %% [markdown]
# The widget takes one step, $z \leftarrow z + \text{learning rate} \times c \times \text{score}$, with your function. Here $c$ is the credit that the action gets, which so far is the return.
#
# **Predict first:** which moves the policy more, rewarding an action that had probability 0.5, or one that already had 0.95?

# %%
one_update(score)

# %% [markdown]
# A near-certain action has a score near zero, so little can be learned from it. Remember this for language models, many of whose tokens are near-certain.
#
# ### Exercise 2: a loss with the right gradient (10 minutes, 3 lines)
#
# In practice autograd finds the scores. We hand it a *surrogate loss* whose gradient is minus our estimate. For $N$ episodes, with a credit $c_t$ for each action that autograd treats as a constant,
#
# $$L = -\frac{1}{N} \sum_{\text{episodes}} \sum_t c_t \log \pi_\theta(a_t \mid s_t).$$
#
# <details><summary>Hint</summary>
#
# Multiply the three tensors, sum over time, and take the mean over rows. Mind the sign.
# </details>


# %%
@checked
def reinforce_loss(logprobs: Tensor, credit: Tensor, mask: Tensor) -> Tensor:
    """All three have shape (episodes, time). Return a scalar."""
    ### BEGIN SOLUTION
    weighted = logprobs * credit * mask
    per_episode = weighted.sum(dim=1)
    return -per_episode.mean()
    ### END SOLUTION


# %%
sampled = policy.play(task, [0], group_size=20_000, seed=0)
loss = reinforce_loss(policy.logprobs(sampled), sampled.broadcast(sampled.rewards), sampled.mask)
estimate = -gradient_of(loss, policy)

second_fork = slice(2 * chain.state(2), 2 * chain.state(2) + 2)  # Two logits for each state.
print("second fork, estimated:", estimate[second_fork])
print("second fork, exact:    ", exact[second_fork])
assert (estimate - exact).abs().max() < 0.03

# %% [markdown]
# That answers the puzzle. The correct branch at the second fork is *left*, and its logit goes up. The fatal action is reinforced with a return of 0.5, but the correct one is reinforced with 2, and probabilities must add up to one.
#
# It took many episodes to see this clearly, though. We want an *estimator*, a rule for turning samples into a gradient, with the same mean and less noise. Since we can list every episode, we can find both exactly.
# The **bias** is the distance from an estimator's mean to the exact gradient. The **variance** is the expected squared distance from one episode's estimate to that mean.


# %%
def bias_and_variance(credit: Tensor) -> tuple[float, float]:
    estimates = episode_gradients(policy, every, credit)  # One row for each possible episode.
    mean = episode_probabilities @ estimates
    variance = episode_probabilities @ (estimates - mean).square().sum(dim=1)
    return round((mean - exact).norm().item(), 4), round(variance.item(), 3)


returns = every.broadcast(every.rewards)
print("REINFORCE (bias, variance):", bias_and_variance(returns))

# %% [markdown]
# ## A baseline adds no bias
#
# One fact does all the work in this section and the next. In any state, the score averages to zero over the policy's own actions:
#
# $$\sum_a \pi_\theta(a \mid s)\, \nabla \log \pi_\theta(a \mid s) = \nabla \sum_a \pi_\theta(a \mid s) = \nabla 1 = 0. \tag{2}$$
#
# So we may subtract from the credit any **baseline** $b$ that was settled before the action was drawn. Such a $b$ comes outside the sum over actions, so the extra term $b\, u_t$ has mean zero.
#
# **Predict:** which constant baseline will give the least variance?

# %%
print(
    "mean score:",
    torch.tensor([0.3, 0.7]) @ torch.stack([score(policy.logits[0].detach(), a) for a in (0, 1)]),
)

of_baselines = {b: bias_and_variance(returns - b) for b in (-1.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0)}

# %% tags=["drawing"]
assert all(bias == 0 for bias, _ in of_baselines.values())
assert min(of_baselines, key=lambda b: of_baselines[b][1]) == 1.0
views.table(
    ["baseline", "bias", "variance"],
    [[b, *grade] for b, grade in of_baselines.items()],
    "Every bias is zero, and a baseline near the mean return of 1.085 removes the most noise.",
)

# %% [markdown]
# ## Reward-to-go
#
# Rewards that came before an action were also settled before it was drawn. By equation (2) we can subtract them too. What is left is the **reward-to-go**, $R_t = \sum_{k \ge t} r_k$.
#
# The rewards `[1, 0, 2]` give `[3, 2, 2]`.


# %%
def reward_to_go(rewards: Tensor) -> Tensor:
    """rewards: (episodes, time). `cumsum` adds from the left, so flip before it and after."""
    return rewards.flip(1).cumsum(dim=1).flip(1)


# %%
print("the puzzle's rewards:", episode.token_rewards[0])
print("its reward-to-go:    ", reward_to_go(episode.token_rewards)[0])

# %% [markdown]
# The fatal action is no longer credited with the fork before it. But notice that when the only reward comes at the very end, as it does for a language model, $R_t = R$ at every token and this idea gains nothing.
#
# ## The policy gradient theorem
#
# Even the reward-to-go is noisy. Suppose that the walker chooses well at the first fork. What it then earns depends on the second fork, which says nothing about the first choice. We would like to use the *average* of what follows.
#
# Take the first fork of our chain, and work backwards.
#
# - After the correct branch, the walker has 0.5. With probability 0.7 it passes the second fork and gains 1.5 more. So it can expect $0.5 + 0.7 \times 1.5 = 1.55$.
# - After the wrong branch it can expect 0.
#
# These two numbers are the **action-value function**, $Q(s, a) = \mathbb{E}[R_t \mid s_t = s,\ a_t = a]$. Their average under the policy is the **value function**,
#
# $$V(s) = \sum_a \pi_\theta(a \mid s)\, Q(s, a) = 0.7 \times 1.55 + 0.3 \times 0 = 1.085.$$
#
# The **advantage**, $A(s, a) = Q(s, a) - V(s)$, says how much better an action is than the policy's usual choice. It is $+0.465$ for the correct branch, and $-1.085$ for the wrong one.
#
# Now we replace the reward-to-go with the advantage, in two moves.
#
# **First, average over the future.** Sort the episodes by their state and action at time $t$. Within one such pile the score $u_t$ is a constant, because it depends on nothing else. So it comes out of the pile's mean:
#
# $$\mathbb{E}[R_t\, u_t \mid s_t, a_t] = \mathbb{E}[R_t \mid s_t, a_t]\; u_t = Q(s_t, a_t)\, u_t.$$
#
# The mean over all episodes is the mean of the piles' means. That is the law of total expectation, and it gives $\mathbb{E}[R_t\, u_t] = \mathbb{E}[Q(s_t, a_t)\, u_t]$.
#
# **Second, subtract a baseline.** $V(s_t)$ was settled before the action, so by equation (2) we may subtract it:
#
# $$\nabla J = \mathbb{E}\Big[\sum_t A(s_t, a_t)\, u_t\Big]. \tag{3}$$
#
# This is the **policy gradient theorem** (Sutton et al., 2000), with $V$ as the baseline.
#
# Check it at the first fork, for the logit of the correct branch. By exercise 1 the score is $1 - 0.7 = 0.3$ if that branch is taken, and $-0.7$ if not. So the gradient is
#
# $$0.7 \times 0.465 \times 0.3 \;+\; 0.3 \times (-1.085) \times (-0.7) = 0.3255,$$
#
# which is the exact gradient that autograd printed above.
#
# **The advantage is what a token truly deserves.** Nobody knows it for a real model. Every method in this course is a way to estimate it, and TRL, the library that we will use, calls the estimate `advantages`.
#
# ### Exercise 3: from Q to the advantage (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Find $V$ for each state first. `keepdim=True` keeps it in a shape that you can subtract.
# </details>


# %%
@checked
def advantages_from_q(action_values: Tensor, probabilities: Tensor) -> Tensor:
    """Both have shape (states, actions). Return the same shape."""
    ### BEGIN SOLUTION
    values = (probabilities * action_values).sum(dim=1, keepdim=True)
    return action_values - values
    ### END SOLUTION


# %% [markdown]
# Chapter 02 shows how to compute $Q$. For now the library supplies it, and we can line up every estimator of this chapter.


# %%
@torch.no_grad()
def credits_for(policy: policies.TablePolicy, episodes: Episodes) -> dict[str, Tensor]:
    v, q = value_tables(task, policy)  # (time, states) and (time, states, actions)
    a = torch.stack([advantages_from_q(q_t, policy.probabilities(task)) for q_t in q])
    t, s = torch.arange(task.horizon), episodes.states
    to_go = reward_to_go(episodes.token_rewards)
    return {
        "return": episodes.broadcast(episodes.rewards),
        "reward-to-go": to_go,
        "reward-to-go − V": to_go - v[t, s],
        "advantage": a[t, s, episodes.tokens],
    }


grades = {name: bias_and_variance(credit) for name, credit in credits_for(policy, every).items()}
if profile.full_size:
    variances = [variance for _, variance in grades.values()]

# %% tags=["drawing"]
if profile.full_size:
    assert all(bias == 0 for bias, _ in grades.values()) and variances == sorted(variances)[::-1]
views.table(
    ["credit", "bias", "variance"],
    [[name, *grade] for name, grade in grades.items()],
    "All four estimators are unbiased, and here each is less noisy than the last. "
    "The figures are exact sums over the 16 episodes.",
)

# %% [markdown]
# ## Does less noise mean better learning?
#
# Now we train with your loss and your credit, one episode for each update. All the runs share one learning rate, large enough for noise to matter.
# A **seed** fixes a run's random draws, so each seed gives a different run. The shaded band is a **95% interval** for their mean: one made this way covers the true mean about 95 times in 100.


# %%
def learn(kind: str, seed: int, updates: int = 40) -> list[float]:
    walker = policies.TablePolicy(task, chain.logits(skill=0.7))
    optimizer = torch.optim.SGD(walker.parameters(), lr=1.0)
    curve = []
    for update in range(updates):
        curve.append(exact_return(task, walker).item())
        batch = walker.play(task, [0], group_size=1, seed=1000 * seed + update)
        optimizer.zero_grad()
        credit = credits_for(walker, batch)[kind]
        reinforce_loss(walker.logprobs(batch), credit, batch.mask).backward()
        optimizer.step()
    return curve


seeds = range(profile.size(60, smoke=2))
curves = {k: torch.tensor([learn(k, seed) for seed in seeds]) for k in ("return", "advantage")}

# %% tags=["drawing"]
if profile.full_size:
    assert all(runs[:, -1].mean() > 1.8 for runs in curves.values())
    assert curves["advantage"][:, 10].std() < 0.6 * curves["return"][:, 10].std()
views.plot(
    views.Panel(
        [views.band(k, range(40), runs) for k, runs in curves.items()],
        "episodes",
        "expected return J",
    ),
    caption="Both kinds of credit learn, and the advantage's runs vary less. "
    f"Means of {len(seeds)} seeds with 95% intervals. The best possible return is 2.",
    alt="Two rising learning curves. They end together, and the advantage's band is narrower.",
)

# %% [markdown]
# For any given policy the two estimators have the same mean, so the difference is all due to noise. An unlucky early episode can push a fork the wrong way, and a near-certain wrong choice is slow to undo. On four turns the gain is small. Chapter 03 asks how it grows with the length of an episode.
#
# ## Build it
#
# Our best credits needed $V$, which a real task does not supply. But a batch of episodes can estimate it, since those that pass through a state show what tends to follow it.
#
# ### Exercise 4: a gradient from samples alone (20 minutes, 10 lines)
#
# Estimate $\nabla J$ for a table of logits, as the mean over the episodes of $\sum_t (R_t - b)\, u_t$. For $b$, take the mean reward-to-go of episodes that were in the same state at that turn, or 0 if there is none to use. Decide which of them you may use without adding bias.
#
# Use your `score`, and `reward_to_go`, and no autograd. Loops are fine.
#
# <details><summary>Hint</summary>
#
# A baseline must not depend on the action, so an episode cannot be part of its own. `states[:, t] == state` marks the candidates. A score touches only its own state's row of the gradient.
# </details>


# %%
@checked
def sampled_gradient(logits: Tensor, states: Tensor, actions: Tensor, rewards: Tensor) -> Tensor:
    """logits, and the result: (states, actions). The other three: (episodes, time)."""
    ### BEGIN SOLUTION
    to_go = reward_to_go(rewards)
    gradient = torch.zeros_like(logits)
    for i, path in enumerate(states):
        for t, state in enumerate(path.tolist()):
            others = states[:, t] == state
            others[i] = False
            baseline = to_go[others, t].mean() if others.any() else 0.0
            credit = to_go[i, t] - baseline
            gradient[state] += credit * score(logits[state], int(actions[i, t]))
    return gradient / len(states)
    ### END SOLUTION


# %% [markdown]
# First we find its bias exactly, by listing every batch of two episodes. Then it trains a walker on batches of eight, with no help from the truth.


# %%
def gradient_from(logits: Tensor, batch: Episodes) -> Tensor:
    return sampled_gradient(logits.detach(), batch.states, batch.tokens, batch.token_rewards)


mean_estimate = sum(
    episode_probabilities[pair].prod() * gradient_from(policy.logits, every.select(pair))
    for pair in torch.cartesian_prod(torch.arange(16), torch.arange(16))
)
your_bias = (mean_estimate.flatten() - exact).norm()

table = chain.logits(skill=0.7)
for update in range(30):
    batch = policies.TablePolicy(task, table).play(task, [0], group_size=8, seed=update)
    table = table + gradient_from(table, batch)
reached = exact_return(task, policies.TablePolicy(task, table)).item()

print(f"your estimator's bias: {your_bias:.4f}")
print(f"30 of its updates raise J from {objective.item():.2f} to {reached:.2f}")
assert your_bias < 1e-4 and reached > 1.8

# %% [markdown]
# This works because many walks pass through each state. A language model's completions soon part company, so the only state that they are sure to share is the prompt. Chapter 04 puts its baseline there.
#
# ## Where it breaks
#
# Equation (2) needs the baseline to be settled *before* the action. Here are two tempting kinds of credit that ignore this.
# The first subtracts the value of the state that the action *led to*. The second keeps only the reward given on the same turn.

# %%
values_after = exact_truth(task, policy, every).values.roll(-1, dims=1)
values_after[:, -1] = 0.0
shortcuts = {
    "reward-to-go − V(next state)": reward_to_go(every.token_rewards) - values_after,
    "this turn's reward only": every.token_rewards,
}
of_shortcuts = {name: bias_and_variance(credit) for name, credit in shortcuts.items()}

# %% tags=["drawing"]
assert all(bias > 0.5 * exact.norm() for bias, _ in of_shortcuts.values())
views.table(
    ["credit", "bias", "variance"],
    [[name, *grade] for name, grade in of_shortcuts.items()],
    "Both shortcuts are biased, so no number of episodes will fix them. "
    f"For scale, the exact gradient has norm {exact.norm():.2f}.",
)

# %% [markdown]
# Both are blind to what an action does for the future. Low variance is easy to get if you accept bias, so always ask for both numbers.
#
# Whichever credit we choose, it takes the same place in the same loop.

# %% tags=["drawing"]
views.diagram("loop")

# %% [markdown]
# ## Summary
#
# - Generating text is an MDP, and the policy gradient is an expected sum of scores, each weighted by some credit.
# - Subtracting anything that was settled before the action leaves the mean alone.
# - By the policy gradient theorem, the right weight is the advantage $Q - V$. Real tasks do not tell us what it is.
#
# ### Questions to think about
#
# **1.** Someone adds 100 to every return. What happens to the exact gradient, and to REINFORCE?

# %% [markdown]
# ### BEGIN SOLUTION
# The exact gradient does not change, because a constant is a baseline. REINFORCE stays unbiased, but its variance grows roughly with the square of the shift, as the ends of the baseline table begin to show.
# ### END SOLUTION

# %% [markdown]
# **2.** Why did the two shortcuts have the same bias?

# %% [markdown]
# ### BEGIN SOLUTION
# The reward-to-go is this turn's reward plus everything after it, and the mean of everything after it is the value of the next state. So on average the first shortcut *is* the second, with some extra noise.
# ### END SOLUTION

# %% [markdown]
# ### Read the originals
#
# - R. J. Williams (1992), *Simple statistical gradient-following algorithms for connectionist reinforcement learning*, Machine Learning 8. Section 4 defines REINFORCE, with a baseline from the start. Our equation (1) is his equation 11 with that baseline at zero.
# - R. S. Sutton, D. McAllester, S. Singh and Y. Mansour (2000), *Policy gradient methods for reinforcement learning with function approximation*. Theorem 1 is our equation (3), with $Q$ in place of $A$.

# /// slides
# ## How can a reward train a network?
# A model writes a completion, a program checks it, and out comes a 0 or a 1.
# . . .
# We cannot differentiate the verifier.
#
# We cannot differentiate the random choice of a token.
# . . .
# **So what is gradient descent to do with that number?**
# Notes: Ask why we do not simply imitate right completions. Someone has to write them, and it is often far easier to judge a completion than to write one.
#
# ## Writing a completion is a Markov decision process
# | Term | Symbol | For a language model |
# |---|---|---|
# | state | $s_t$ | the prompt, and the tokens so far |
# | action | $a_t$ | the next token |
# | policy | $\pi_\theta(a_t \mid s_t)$ | the softmax of a network with weights $\theta$ |
# | reward | $r_t$ | zero until the last token |
# | trajectory | $\tau$ | one completion |
# | return | $R = \sum_t r_t$ | the verifier's verdict |
#
# ## The fork chain is small enough to solve
# A walker goes left or right four times.
#
# - Turns 1 and 3 are **forks**. The wrong branch loses the way for good.
# - Turns 2 and 4 are **distractors**. Nothing is at stake.
# - Each fork passed gives 0.5, and ending on track gives 1 more.
#
# Our walker takes the correct branch 70% of the time.
#
# ## Will this rule make the walker better or worse?
# It failed at turn 3, and earned 0.5. The rule reinforces every action by that much.
# ![The simplest rule reinforces]()
# Notes: Take a vote on what happens at the second fork, over many episodes. Ignore the true advantage for now. The answer comes after the derivation.
#
# ## We want the gradient of the expected return
# Let $p_\theta(\tau)$ be the probability of an episode.
#
# $$J(\theta) = \sum_\tau p_\theta(\tau)\, R(\tau)$$
# . . .
# Our chain has 16 episodes, so we can write out the sum. That gives the **exact gradient**.
# . . .
# A language model has too many. We can only sample, so we need $\nabla J$ as an *expectation*.
#
# ## The logarithm turns the gradient into an expectation
# Only the probabilities depend on $\theta$:
#
# $$\nabla J = \sum_\tau \nabla p_\theta(\tau)\, R$$
# . . .
# By the chain rule, $\nabla p = p\, \nabla \log p$. So
#
# $$\nabla J = \sum_\tau p_\theta(\tau)\, R\, \nabla \log p_\theta(\tau) = \mathbb{E}\big[R\, \nabla \log p_\theta(\tau)\big]$$
#
# ## The environment drops out, and REINFORCE is left
# With $P$ for the environment's response, $p_\theta(\tau) = \prod_t \pi_\theta(a_t \mid s_t)\, P(s_{t+1} \mid s_t, a_t)$.
# . . .
# Its logarithm is a sum, and $P$ has no $\theta$ in it:
#
# $$\nabla J = \mathbb{E}\Big[\sum_t R\, u_t\Big], \qquad u_t = \nabla \log \pi_\theta(a_t \mid s_t)$$
# . . .
# $u_t$ is the **score**: the direction that makes the action likelier. Whatever multiplies it is the **credit**.
# Notes: Point out that nothing here differentiates the verifier.
#
# ## Which reward moves the policy more?
# We reward an action. **Does it move more if its probability was 0.5, or 0.95?**
# . . .
# With logits $z$, $\log \pi(a) = z_a - \log \sum_{a'} e^{z_{a'}}$. So the score for $a$'s own logit is
#
# $$1 - \pi(a)$$
# . . .
# A near-certain action has a score near zero. Many of a language model's tokens are like that.
#
# ## Positive credit moves probability to the sampled action
# ![Positive credit moves probability]()
# Notes: Move P(left) towards 0.95, and watch the step shrink. Then make the credit negative.
#
# ## The walker gets better, although we reinforce its mistake
# At the second fork, the fatal action is reinforced by 0.5.
# . . .
# The correct one is reinforced by 2, and probabilities must add up to one.
# . . .
# Here is the gradient for (left, right). Left is correct.
# ![second fork, estimated]()
# Notes: The estimate took 20,000 episodes. That is the complaint that drives the rest of the lecture.
#
# ## Judge an estimator by two numbers
# An **estimator** is a rule that turns samples into a gradient.
#
# - Its **bias** is the distance from its mean to the exact gradient.
# - Its **variance** is the mean squared distance from one episode's estimate to that mean.
# . . .
# ![REINFORCE (bias, variance)]()
# We want the same mean, with less noise.
#
# ## The score averages to zero, so a baseline is free
# $$\sum_a \pi_\theta(a \mid s)\, \nabla \log \pi_\theta(a \mid s) = \nabla \sum_a \pi_\theta(a \mid s) = \nabla 1 = 0$$
# . . .
# So we may subtract any **baseline** $b$ that was settled *before* the action: $\mathbb{E}[b\, u_t] = 0$.
# . . .
# Our returns are 0, 0.5 or 2, with a mean of 1.085. **Which constant $b$ gives the least variance?**
# Notes: This one fact does all the work from here on. Have them say why $b$ comes outside the sum.
#
# ## A baseline near the mean removes the most noise
# ![Every bias is zero]()
#
# ## An action need not be credited with what came before it
# Earlier rewards were settled before the action, so they are a baseline too.
# . . .
# Subtract them, and the **reward-to-go** is left:
#
# $$R_t = \sum_{k \ge t} r_k$$
# . . .
# **What does this gain for a language model?**
# . . .
# Nothing. Its one reward comes at the end, so $R_t = R$.
#
# ## What can the walker expect at the first fork?
# After the correct branch: $0.5 + 0.7 \times 1.5 = 1.55$. After the wrong one: 0.
#
# That is the **action-value function**, $Q(s, a)$.
# . . .
# Its mean under the policy is the **value function**: $V(s) = 0.7 \times 1.55 = 1.085$.
# . . .
# The **advantage**, $A = Q - V$, is $+0.465$ or $-1.085$.
#
# ## Two moves give the policy gradient theorem
# Given the state and the action, the score is a constant. So average over the future:
#
# $$\mathbb{E}[R_t\, u_t] = \mathbb{E}[Q(s_t, a_t)\, u_t]$$
# . . .
# And $V(s_t)$ is a baseline:
#
# $$\nabla J = \mathbb{E}\Big[\sum_t A(s_t, a_t)\, u_t\Big]$$
# Notes: Check it on the board: 0.7 × 0.465 × 0.3 + 0.3 × 1.085 × 0.7 = 0.3255, the exact gradient.
#
# ## All four are unbiased, and each is quieter than the last
# ![All four estimators]()
# Notes: The order holds on this task. Chapter 03 has a case in which the advantage is not the quietest.
#
# ## Both learn, and the advantage's runs vary less
# ![Both kinds of credit learn]()
# Notes: On four turns the gain is small. Chapter 03 asks how it grows with the length of an episode.
#
# ## Are these two shortcuts safe?
# The first subtracts the value of the state that the action *led to*:
#
# $$R_t - V(s_{t+1})$$
#
# The second keeps only the reward of the same turn, $r_t$.
#
# **Is either of them unbiased?**
# Notes: Ask what was subtracted in each, and whether it was settled before the action.
#
# ## Both shortcuts are quiet, and both are biased
# ![Both shortcuts are biased]()
# Each subtracts something that the action changed. No number of episodes will fix that.
# Notes: Why is the bias the same? The mean of all later rewards is the next state's value, so on average the first shortcut is the second.
#
# ## Every method runs this loop, with its own credit
# ![Every method in this course runs]()
#
# ## What to remember
# - The policy gradient is the expected sum of *credit × score*.
# - Subtracting anything that was settled before the action leaves the mean alone.
# - The right weight is the advantage $Q - V$, but real tasks do not tell us what it is.
# ///
