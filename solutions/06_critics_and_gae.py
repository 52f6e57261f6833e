# /// chapter
# part = "Steps, segments and tokens"
# question = "Can a second network learn what each state is worth?"
# activity = "Learn values, put a value head on the model, and build PPO"
# lecture_minutes = 55
# all_minutes = 115
# objectives = "Compare Monte Carlo with TD. Write GAE. Train a value head and PPO. See through explained variance."
# misconceptions = "*A bad critic always biases PPO.* At λ = 1 it is only a baseline. *High explained variance means good credit.* A critic that is one step late has it too."
# discuss = "Why might a critic need more data than the policy that it judges? What would you log in place of explained variance?"
# ///

# %% [markdown]
# # 06 · Critics and GAE
#
# GRPO gives every token of a completion the same number. Chapter 02 showed what we would rather give it: the change that it made in the value $V$, the expected reward from here on.
# The classical way to get $V$ is to learn it. A network that does so is called a **critic**, and proximal policy optimisation (PPO) is the best-known method that uses one.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - learn values from final rewards (Monte Carlo) or from the next value (temporal differences), and say when each is better;
# - write generalised advantage estimation (GAE), and trade its bias against its variance;
# - put a value head on a language model and train it with PPO;
# - see through a critic that looks good in the logs and cannot tell a good step from a bad one.
# </details>
#
# You need $V$ and the advantage from chapters 01 and 02, and the clipped objective from chapter 04.

# %% [markdown]
# ## A puzzle
#
# You have watched eight episodes. All of them passed through a state B, and six went on to succeed. Only one came to B by way of a state A, and that one failed. Nothing about the past matters once you are at B.
#
# **Predict:** what is the value of B? And what is the value of A?
#
# For B everyone says 6/8. For A there are two answers. Every episode through A has failed, so its value is 0. Or: A leads to B, and B is worth 6/8, so A is too.
# The first answer is **Monte Carlo** learning, which moves a value towards the reward that followed. The second is **temporal-difference** (TD) learning, which moves it towards the *next value*. Leaning on another estimate in this way is called **bootstrapping**.

# %%
import inspect

import torch
import torch.nn.functional as F
from IPython.display import Code
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.chapters.figures.critics_and_gae import bias_against_variance
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.auxiliary import AuxiliaryModel
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.credit.ppo import PPO
from course.episodes import Episodes
from course.experiments.next_steps import next_steps
from course.losses import LossSettings
from course.truth import (
    enumerate_episodes,
    episode_gradients,
    exact_return,
    exact_truth,
    gradient_of,
    true_credit,
)

profile = begin_chapter(6)

# %% [markdown]
# ## The TD error
#
# Write $v_t$ for the critic's estimate of the value just before token $t$. The **TD error** is the surprise that one token brings:
#
# $$\delta_t = r_t + \gamma\, v_{t+1} - v_t. \tag{1}$$
#
# After the last token there is nothing left to earn, so $v_T = 0$. The **discount** $\gamma$ shrinks later rewards. We have been using $\gamma = 1$ all along, as most work on language models does.
# If the critic were perfect, and the task free of luck, $\delta_t$ would be exactly the true credit.
#
# ### Exercise 1: TD errors (10 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# Zero the values on the padding first. Then `F.pad(values[:, 1:], (0, 1))` shifts them one place to the left.
# </details>


# %%
@checked
def td_errors(rewards: Tensor, values: Tensor, mask: Tensor, gamma: float) -> Tensor:
    """All have shape (rows, time). The padding holds junk. Return zeros there."""
    ### BEGIN SOLUTION
    values = values * mask
    following = F.pad(values[:, 1:], (0, 1))
    return (rewards + gamma * following - values) * mask
    ### END SOLUTION


# %% [markdown]
# ## Monte Carlo against TD, on a table
#
# Take a fork chain of 10 steps with 5 forks, and a policy that is right at each fork 85% of the time. We keep one number for each state. After each episode, every state that it visited moves a fraction $\alpha$ of the way to its target.

# %%
chain = tasks.ForkChain(horizon=10, forks=5)
walk, SEEDS, EPISODES = chain.as_task(), 20, profile.size(400, smoke=5)
walker = policies.TablePolicy(walk, chain.logits(skill=0.85))
walks = walker.play(walk, [0], SEEDS * EPISODES, seed=0)
exact_values = exact_truth(walk, walker, walks).values


def table_errors(bootstrap: bool, alpha: float) -> Tensor:
    """For each seed, the error of the values along each episode, before learning from it."""
    tables, errors = torch.zeros(SEEDS, walk.state_count), []
    for rows in torch.arange(len(walks)).split(SEEDS):
        states, rewards = walks.states[rows], walks.token_rewards[rows]
        values = tables.gather(1, states)
        errors.append((values - exact_values[rows]).square().mean(dim=1).sqrt())
        monte_carlo = rewards.sum(dim=1, keepdim=True) - values
        surprise = td_errors(rewards, values, walks.mask[rows], 1.0) if bootstrap else monte_carlo
        tables.scatter_add_(1, states, alpha * surprise)
    return torch.stack(errors, dim=1)


# %% tags=["drawing"]
panels, final = [], {}
for alpha in (0.05, 0.3):
    lines = []
    for name in ("Monte Carlo", "TD"):
        errors = table_errors(name == "TD", alpha).view(SEEDS, -1, 5).mean(dim=2)
        final[name, alpha] = errors[:, -20:].mean()
        lines.append(views.band(name, 5 * torch.arange(errors.shape[1]), errors))
    panels.append(
        views.Panel(lines, "episodes", "error of the values", f"α = {alpha}", ylim=(0, 0.6))
    )
if profile.full_size:
    assert final["TD", 0.3] < final["Monte Carlo", 0.3]
views.plot(
    *panels,
    caption="TD starts more slowly, and with a large step it is the steadier of the two. "
    "Root-mean-square error against the exact values, with 95% intervals over 20 seeds.",
    alt="Two panels of falling errors. Monte Carlo's falls first in both. "
    "With the large step, TD's settles lower.",
)

# %% [markdown]
# Monte Carlo's target is right on average, but it carries the noise of every later step. TD's target carries the noise of only one step, but it is wrong for as long as the next value is wrong, and news of the reward travels back by only one state an episode.
#
# ## GAE: a dial between the two
#
# Add up the TD errors from token $t$ to the end, with $\gamma = 1$. Every value but the first appears once with each sign, so the sum **telescopes**:
#
# $$\delta_t + \delta_{t+1} + \dots + \delta_{T-1} = R_t - v_t. \tag{2}$$
#
# Our only reward comes at the end, so the reward-to-go $R_t$ is just $R$, and this is Monte Carlo's error. TD keeps the first term of the sum, and Monte Carlo keeps them all. Between the two, **generalised advantage estimation** (Schulman et al., 2015) lets the later terms fade at a rate $\lambda$:
#
# $$\hat A_t = \delta_t + (\gamma\lambda)\,\delta_{t+1} + (\gamma\lambda)^2\,\delta_{t+2} + \dots = \delta_t + \gamma\lambda\, \hat A_{t+1}. \tag{3}$$
#
# Try it by hand. With values $[0.5, 0.75, 0.25]$ and a final reward of 1, the TD errors are $[0.25, -0.5, 0.75]$. At $\lambda = 0.5$, working backwards gives $0.75$, then $-0.5 + 0.375 = -0.125$, then $0.25 - 0.0625 = 0.1875$.
#
# ### Exercise 2: GAE (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Start from a copy of the errors, and loop over `reversed(range(time - 1))`.
# </details>


# %%
@checked
def gae(errors: Tensor, gamma: float, lam: float) -> Tensor:
    """errors: the TD errors, (rows, time), with zeros on the padding. Return the same shape."""
    ### BEGIN SOLUTION
    advantages = errors.clone()
    for t in reversed(range(errors.shape[1] - 1)):
        advantages[:, t] += gamma * lam * advantages[:, t + 1]
    return advantages
    ### END SOLUTION


# %%
by_hand = torch.tensor([[0.25, -0.5, 0.75]])
for lam in (0.0, 0.5, 1.0):
    print(f"λ = {lam}:", gae(by_hand, 1.0, lam)[0].tolist())
assert gae(by_hand, 1.0, 1.0)[0].tolist() == [1 - 0.5, 1 - 0.75, 1 - 0.25]

# %% [markdown]
# At $\lambda = 1$ the critic is only a baseline. However bad it is, it adds no bias, and it also says nothing about *which* token helped. Below 1, we start to take its word.
#
# Our chain has only 1,024 possible episodes, so we can list them and grade the gradient exactly. We spoil the true values by blending them with a constant: at an error of 0 the critic is perfect, and at 1 it is *flat*, saying the same everywhere.
#
# **Predict first:** which $\lambda$ is best for a perfect critic? For a useless one? Does a larger batch move the best $\lambda$ up or down?

# %%
listed, chances = enumerate_episodes(walk, walker)
listed_values = exact_truth(walk, walker, listed).values
true_gradient = gradient_of(exact_return(walk, walker), walker)


def grade(critic_error: float, lam: float) -> tuple[float, float]:
    values = listed_values.lerp(listed_values[0, 0], critic_error)
    credit = gae(td_errors(listed.token_rewards, values, listed.mask, 1.0), 1.0, lam)
    estimates = episode_gradients(walker, listed, credit).double()
    mean, unit = chances @ estimates, true_gradient.square().sum()
    bias, variance = (mean - true_gradient).square().sum(), chances @ (estimates - mean).square()
    return float(bias / unit), float(variance.sum() / unit)


assert grade(1.0, 1.0)[0] < 1e-9 and grade(0.0, 0.0)[0] < 1e-9 and grade(1.0, 0.0)[0] > 0.9
assert grade(0.0, 0.0)[1] < grade(0.0, 1.0)[1]
bias_against_variance(grade)

# %% [markdown]
# A batch averages the variance away and leaves the bias, so more episodes favour a higher $\lambda$. Length matters too. With a flat critic every TD error but the last is zero, so the reward reaches a token $n$ places earlier with weight $\lambda^n$, and the customary $\lambda = 0.95$ leaves 4% of it after 64 tokens. That is why our default is 1.

# %% tags=["drawing"]
views.diagram("ppo")

# %% [markdown]
# ## A value head on the language model
#
# A table cannot hold every prefix of every completion. So we take the policy's own transformer, and replace the layer that predicts the next token with a **value head**, which predicts one number.
# The critic gets its own LoRA correction, or *adapter*, and shares the frozen weights, so training it never moves the policy.

# %%
Code(inspect.getsource(policies.LanguageCritic), language="python")

# %% [markdown]
# With $v^{\text{old}}$ the value when the batch was sampled, the critic's target is $y_t = v^{\text{old}}_t + \hat A_t$. At $\lambda = 1$, by equation (2), that is just the final reward. PPO takes several steps on each batch, and it restrains the critic much as it does the policy. With $\tilde v$ the new value clipped to within $\varepsilon_v$ of the old one,
#
# $$\text{value loss} = \operatorname{mean}_t\, \max\big((v_t - y_t)^2,\ (\tilde v_t - y_t)^2\big). \tag{4}$$
#
# Once a value has moved more than $\varepsilon_v$ towards its target, without passing it, the second term is the larger, and it has no gradient. Some libraries put ½ in front, which Adam ignores.
#
# ### Exercise 3: the clipped value loss (10 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Clamp the *change*, `values - old`, and add it back to `old`.
# </details>


# %%
@checked
def value_loss(values: Tensor, old: Tensor, targets: Tensor, clip: float) -> Tensor:
    """The tensors have shape (tokens,). Return a scalar."""
    ### BEGIN SOLUTION
    kept_near = old + (values - old).clamp(-clip, clip)
    return torch.maximum((values - targets) ** 2, (kept_near - targets) ** 2).mean()
    ### END SOLUTION


# %% [markdown]
# We give the critic an easy life: chains of only 4 operations, and a policy that stays fixed. It sees 9,600 episodes, in batches of 32 with two steps on each. We keep a copy from early on. The cell takes about half a minute.

# %%
task, policy = tasks.ArithmeticChains(length=4), policies.load_language_policy()
pool = Context(task, policy, group_size=1).sample(profile.size(9600, smoke=64))
critic, early_critic = policies.LanguageCritic(policy), policies.LanguageCritic(policy)
optimiser = torch.optim.Adam(critic.trainable().values(), lr=3e-3, betas=(0.9, 0.99))

for step, rows in enumerate(torch.arange(len(pool)).split(32)):
    with torch.no_grad():
        old = critic(pool.select(rows))
    for half in (slice(0, 16), slice(16, 32)):
        batch = pool.select(rows[half])
        targets, real = batch.broadcast(batch.rewards), batch.mask
        optimiser.zero_grad()
        value_loss(critic(batch)[real], old[half][real], targets[real], 0.2).backward()
        torch.nn.utils.clip_grad_norm_(critic.trainable().values(), 1.0)
        optimiser.step()
    if step == profile.size(20, smoke=0):
        early_critic.load_state_dict(critic.state_dict())

# %% [markdown]
# Here is its credit in the lens. Completion 2 goes wrong at its first step.
#
# **Predict first:** at $\lambda = 1$, does the mistake get more blame than the tokens before it?


# %%
def with_critic(lam: float) -> PPO:
    method = PPO(lam=lam, whiten=False)
    method.use_critic(critic)
    return method


problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
workings = [[9, 2, 5, 1], [2, 5, 8, 4], [9, 2, 5, 3]]
group = policy.replay(task, problem, [task.write(problem, working) for working in workings])

# %% tags=["drawing"]
methods = {f"PPO, λ = {lam:g}": with_critic(lam) for lam in (0.0, 0.9, 1.0)} | {"GRPO": GRPO()}
views.lens(
    task,
    policy,
    group,
    methods,
    row=1,
    caption="The smaller λ is, the more the critic's credit stays where the value changed. Choose a method, and its colours move.",
)

# %% [markdown]
# ## Where it breaks: a critic that only looks good
#
# The figure that people watch is the **explained variance**. It is 1 for a critic that hits its targets $y$, and 0 for one that says the same everywhere:
#
# $$\text{explained variance} = 1 - \frac{\operatorname{Var}(y - v)}{\operatorname{Var}(y)}. \tag{5}$$
#
# ### Exercise 4: explained variance (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# Tensors have a `.var()` method.
# </details>


# %%
@checked
def explained_variance(values: Tensor, targets: Tensor) -> Tensor:
    """Both have shape (tokens,). Return a scalar."""
    ### BEGIN SOLUTION
    return 1 - (targets - values).var() / targets.var()
    ### END SOLUTION


# %% [markdown]
# For credit we need something else: from one state, can the critic tell which *next step* is better? We sample five next steps from each of many held-out states, keep the states where the choice matters, and count how often the critic's favourite is among the best.
# Beside our two critics we put the truth, and a critic that we construct: it knows the true value, but *one step late*.

# %%
test = policy.play(task, task.problems(profile.size(256, smoke=8), 0, "held_out"), 1, seed=0)
choices = next_steps(task, policy, test)


def true_values(episodes: Episodes) -> Tensor:
    return true_credit(task, policy, episodes).values


def one_step_late(episodes: Episodes) -> Tensor:
    """The true value from before the previous line, which is five tokens long."""
    return true_values(episodes)[:, (torch.arange(episodes.mask.shape[1]) - 5).clamp(min=0)]


@torch.no_grad()
def report(estimate: policies.LanguageCritic) -> list[float]:
    values, real = estimate(test), test.mask
    errors = td_errors(test.rewards_by_token, values, real, 1.0)
    targets = [values + gae(errors, 1.0, lam) for lam in (1.0, 0.8)]
    picks = choices.accuracy(choices.at_candidates(estimate(choices.episodes)))
    explained = [explained_variance(values[real], target[real]) for target in targets]
    return [*map(float, explained), *map(float, experiments.mean_interval(picks))]


# %%
critics = {
    "ours, after 672 episodes": early_critic,
    "ours, after 9,600": critic,
    "the truth, one step late": one_step_late,
    "the truth": true_values,
}
found = {name: report(estimate) for name, estimate in critics.items()}
chance = float(choices.is_best.float().mean())
if profile.full_size:
    early, fitted, late, truth = found.values()

# %% tags=["drawing"]
if profile.full_size:
    assert abs(late[2] - chance) < 0.02 and late[0] > max(0.4, fitted[0]) and late[1] > 0.75
    assert early[2] < chance + 0.15 < fitted[2] and fitted[1] > fitted[0] + 0.15
views.table(
    ["critic", "explained variance, λ = 1", "at λ = 0.8", "picks a best next step"],
    [[name, f"{a:.2f}", f"{b:.2f}", f"{p:.2f} ± {w:.2f}"] for name, (a, b, p, w) in found.items()],
    f"A critic can explain much of the variance and still choose at random, which scores {chance:.2f}. "
    f"The last column is over {len(choices.is_best)} states, with 95% intervals.",
)

# %% [markdown]
# Even the truth explains less than all of the variance, since a completion's reward is still partly chance. The critic that is one step late explains more of the variance than ours does, and is no use at all for choosing. Most of the variance lies *between* completions that are going well and completions that are already lost, and it knows that. Credit lies in the one step that turns the first kind into the second.
# The VinePPO paper found this in a real critic, which explained 0.7 to 0.9 of the variance and chose at about chance for most of training.
#
# Look at the middle column too. Below $\lambda = 1$ the targets are made partly of the critic's own values, so it is being marked on agreeing with itself, and our trained critic scores far higher. A training log at $\lambda < 1$ shows that flattering figure.
#
# Our own critic does learn to choose, given thousands of episodes of a short task and a policy that holds still. In training it will have neither.
#
# ## Whitening
#
# One piece is left. GRPO standardises rewards within a group. PPO has no groups, and **whitens** its advantages over all the tokens of the batch instead: it subtracts their mean and divides by their standard deviation. As in chapter 04, the variance of $n$ numbers divides by $n - 1$.
#
# ### Exercise 5: whitening (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `advantages[mask]` holds the real tokens. Add 1e-8 to their variance before you take its root.
# </details>


# %%
@checked
def whiten(advantages: Tensor, mask: Tensor) -> Tensor:
    """Both have shape (rows, time). Return zeros on the padding."""
    ### BEGIN SOLUTION
    real = advantages[mask]
    return (advantages - real.mean()) / (real.var() + 1e-8).sqrt() * mask
    ### END SOLUTION


# %% [markdown]
# ## Build it
#
# The policy's loss is chapter 04's, with chapter 05's average over tokens. A class chooses that with one line, `loss = ...`, so you write no `batch_loss`. What is new is that the method has a model of its own, so it needs two more parts. `prepare` runs once, before training. `update` runs after each step of the policy, on the same batch.
#
# As a worked example, here is a method that learns something very small: one running mean of the reward, as its baseline.


# %%
class RunningBaseline(Method):
    def prepare(self, context: Context) -> None:
        self.baseline = 0.0

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        return episodes.broadcast(episodes.rewards - self.baseline)

    def update(self, episodes: Episodes, context: Context) -> None:
        self.baseline += 0.1 * (episodes.rewards.mean() - self.baseline)


# %% [markdown]
# PPO has the same three parts, with a critic in place of that number.
#
# > **PPO.** For each batch:
# > 1. Read the critic's values, and find the TD errors (1) and GAE's advantages (3).
# > 2. Whiten the advantages, and update the policy with them.
# > 3. Add the advantages, not whitened, to the old values. These are the critic's targets.
# > 4. Twice, read the critic again and take a step on the value loss (4).
#
# ### Exercise 6: your own PPO (20 minutes, 11 lines)
#
# A `AuxiliaryModel` pairs a model with its own Adam. `context.values(self.critic.model, episodes)` reads the critic, and `self.critic.learn(loss)` takes one step of Adam. The rewards, token by token, are `episodes.rewards_by_token`, since `token_rewards` exists only on tables. Use $\gamma = 1$ and $\varepsilon_v = 0.2$.
#
# <details><summary>Hint</summary>
#
# Both `credit` and `update` start from `self.estimates`. Your `value_loss` takes flat tensors, so index each of its three with `episodes.mask`.
# </details>


# %%
@checked
class YourPPO(Method):
    loss, lam = LossSettings(average="token"), 1.0

    def prepare(self, context: Context) -> None:
        self.critic = AuxiliaryModel(policies.LanguageCritic(context.policy), learning_rate=1e-3)

    @torch.no_grad()
    def estimates(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor]:
        """Step 1. Return the values and the advantages, at λ = `self.lam`."""
        ### BEGIN SOLUTION
        values = context.values(self.critic.model, episodes)
        errors = td_errors(episodes.rewards_by_token, values, episodes.mask, 1.0)
        return values, gae(errors, 1.0, self.lam)
        ### END SOLUTION

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Step 2."""
        ### BEGIN SOLUTION
        _, advantages = self.estimates(episodes, context)
        return whiten(advantages, episodes.mask)
        ### END SOLUTION

    def update(self, episodes: Episodes, context: Context) -> None:
        """Steps 3 and 4."""
        ### BEGIN SOLUTION
        old, advantages = self.estimates(episodes, context)
        real = episodes.mask
        targets = (old + advantages)[real]
        for _ in range(2):
            values = context.values(self.critic.model, episodes)
            self.critic.learn(value_loss(values[real], old[real], targets, 0.2))
        ### END SOLUTION


# %% [markdown]
# ## Training
#
# `course record step_credit` compares methods on chains of 12 operations, in batches of 8. You met its GRPO and its oracle in chapter 03. Each method's learning rate was tuned in the same way, on three seeds of its own.
#
# To sum up a run, we average its held-out success over a budget, here 3,200 episodes. A run stops at a **target**, here 80%, and counts as that from then on. A method's **lead** is how much higher its mean is than that of the table's first row. We also take it over a budget of tokens, which charges a method for all that it writes and reads. The later chapters use the same measures.
#
# The cell trains your PPO for 640 episodes, at the recorded PPO's rate, and draws it over the recorded runs.

# %%
race = arena.recorded_comparison("step_credit").only("GRPO", "oracle", "PPO")
live = arena.live_run(race, "PPO", YourPPO(), episodes=profile.size(640, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(race, "PPO learns no faster than GRPO, and less surely.", live)

# %%
assert race.lead("PPO", "GRPO").low < 0 < race.lead("PPO", "GRPO").high
assert race.lead("PPO", "GRPO", "tokens").high < 0
assert sum(min(run.success) < 0.15 for run in race.runs("PPO")) == 2
long_fits = experiments.load_recording("flattening").runs("12 operations, dense")
explained = [run.curve["explained_variance"][-1] for run in long_fits]
print("Explained variance of five critics, on 12 operations:", *(f"{x:.2f}" for x in explained))

# %% tags=["drawing"]
assert max(explained) < 0.1
arena.against_the_first(
    race, "By episodes we cannot tell PPO from GRPO, and by tokens it is behind."
)

# %% [markdown]
# The critic does not pay for itself here. The printed line, from five recorded fits to a fixed policy, suggests why: on 12 operations it has learned almost nothing after 6,400 episodes, more than a whole run uses. A critic that says the same everywhere is just a baseline, and GRPO already has one. Ours is not broken, since it learned on 4 operations. It is slow. The next three chapters are three answers to that: measure the values, borrow them from a known solution, or train the critic differently.
#
# PPO's band is wide because two of its runs fell below 15% on the way, and spent much of their budget climbing back.
#
# ### How our version departs from the usual one
#
# - PPO usually trains a whole second model as its critic. Ours is an adapter and a head, with a fixed learning rate that we did not tune for each run.
# - We use $\lambda = 1$, no KL penalty but chapter 05's tether, and one update of the policy on each batch. Change `lam` in your class to 0.95 to try the classical setting.
# - TRL has no PPO trainer, so the critic lives inside the method. `course train ppo` runs the library's version through TRL, which takes its two steps on the two halves of the batch.
# - A completion that is cut short is treated as finished, as in the verl library. Nothing is bootstrapped from beyond the limit.
#
# ## On a pretrained model
#
# Here is chapter 00's completion in English. Its critic is only a linear value head, with no adapter, fitted to 48 other completions to each problem. To grade a method here, we correlate its mean credit on each line with that line's change in the reference values.

# %% tags=["drawing"]
views.in_english(
    "PPO",
    problem="apples",
    caption="The critic misses the slip, so PPO blames every line about equally. "
    f"Over all 30 completions, its correlation with the reference is "
    f"{views.agreement_in_english('PPO'):.2f}, and GRPO's is {views.agreement_in_english('GRPO'):.2f}.",
)

# %% [markdown]
# In training, the critic shares the frozen weights with the policy, and adds only its own adapter and a head. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("ppo", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert abs(pretrained.after.gain_over(pretrained.before).value) < 0.05

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% [markdown]
# The recorded run is a null result. It is also very short, at 240 episodes on problems a step longer than chapter 04's, and we saw above that a critic needs many more.
#
# ## Summary
#
# - Monte Carlo targets are unbiased and noisy. TD targets are steadier, and only as good as the critic. GAE's $\lambda$ moves between them.
# - At $\lambda = 1$ a critic is only a baseline.
# - Explained variance measures whether the critic knows how things are going. Credit needs it to know what the last step changed, which is harder.
#
# ### Questions to think about
#
# **1.** A true advantage of zero does not stay zero after whitening. Does that bias the gradient?

# %% [markdown]
# ### BEGIN SOLUTION
# Subtracting a fixed number would not, since it is a baseline. But the batch's mean and spread depend on the very tokens being credited, so there is some bias, and it is largest in small batches. In chapter 07's test it changes the gradient's length, and hardly its direction.
# ### END SOLUTION

# %% [markdown]
# **2.** With a perfect critic and $\lambda = 1$, what credit do the tokens after a fatal mistake get? And the tokens before it?

# %% [markdown]
# ### BEGIN SOLUTION
# After the mistake the value is 0 and so is the reward, so they get none, which is already better than broadcasting. Each token before it gets $0 - v_t$: it is blamed for the value that was later thrown away, although it did nothing wrong. Only $\lambda < 1$ can spare them.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - J. Schulman et al. (2015), *High-Dimensional Continuous Control Using Generalized Advantage Estimation*, arXiv 1506.02438, and (2017), *Proximal Policy Optimization Algorithms*, arXiv 1707.06347. Both second-hand, through the verl library, against whose outputs our GAE is tested.
# - R. Sutton and A. Barto (2018), *Reinforcement Learning: An Introduction*, chapter 6. The opening puzzle is theirs, retold from memory.
# - A. Kazemnejad et al. (2024), *VinePPO*, arXiv 2410.01679, is the source of the test with five next steps. Second-hand, from notes on its text.

# /// slides
# ## What is state A worth?
# You have watched eight episodes. All of them passed through a state B.
#
# | Episodes | Path | Outcome |
# |---|---|---|
# | 6 | B | success |
# | 1 | B | failure |
# | 1 | A, then B | failure |
#
# Nothing about the past matters once you are at B.
#
# **What is the value of B? And what is the value of A?**
# Notes: Everyone says 6/8 for B. Take a vote on A, and have one person defend each answer.
#
# ## There are two answers, and each is a way to learn
# Every episode through A has failed, so A is worth 0.
#
# This is **Monte Carlo** learning. Move a value towards the *reward that followed*.
# . . .
# A leads to B, and B is worth 6/8, so A is too.
#
# This is **temporal-difference** (TD) learning. Move a value towards the *next value*.
# . . .
# Leaning on another estimate is called **bootstrapping**. A network that learns values is a **critic**.
#
# ## The TD error is the surprise that one token brings
# Let $v_t$ be the critic's value just before token $t$, and $r_t$ the reward just after it.
#
# $$\delta_t = r_t + \gamma\, v_{t+1} - v_t$$
#
# The **discount** $\gamma$ shrinks later rewards. Ours is 1. After the last of $T$ tokens, $v_T = 0$.
# . . .
# With a perfect critic, and no luck in the task, $\delta_t$ is exactly the true credit.
#
# ## TD starts more slowly, and is steadier with a large step
# A table of values. Each moves a fraction $\alpha$ of the way to its target.
# ![TD starts more slowly]()
# Notes: Monte Carlo's target carries the noise of every later step. TD's carries the noise of one, but news of the reward travels back by only one state an episode.
#
# ## The TD errors add up to Monte Carlo's error
# $$\delta_t + \delta_{t+1} = r_t + r_{t+1} + v_{t+2} - v_t$$
# . . .
# Every value but the first appears once with each sign. With $R$ as the final reward,
#
# $$\delta_t + \delta_{t+1} + \dots + \delta_{T-1} = R - v_t$$
# . . .
# TD keeps the first term of this sum. Monte Carlo keeps them all.
#
# ## GAE lets the later terms fade
# **Generalised advantage estimation** has a rate of fading, $\lambda$:
#
# $$\hat A_t = \delta_t + (\gamma\lambda)\,\delta_{t+1} + (\gamma\lambda)^2\,\delta_{t+2} + \dots$$
# . . .
# So we can work backwards from the last token:
#
# $$\hat A_t = \delta_t + \gamma\lambda\, \hat A_{t+1}$$
# . . .
# At $\lambda = 0$ we take the critic's word. At $\lambda = 1$ it is only a baseline, and adds no bias however bad it is.
#
# ## Work out GAE by hand
# $$\delta_t = r_t + v_{t+1} - v_t, \qquad \hat A_t = \delta_t + \lambda\, \hat A_{t+1}$$
#
# The values are $[0.5,\ 0.75,\ 0.25]$, and the final reward is 1.
#
# **Find the three advantages at $\lambda = 0$, at 0.5 and at 1.**
# . . .
# ![λ = 0.0:]()
# Notes: Allow two minutes. The first row is the TD errors. The last is the reward minus each value.
#
# ## Which $\lambda$ is best?
# We spoil the true values by blending them with a constant.
#
# At an error of 0 the critic is perfect. At 1 it is *flat*, and says the same everywhere.
#
# **Which $\lambda$ is best for a perfect critic? For a flat one?**
#
# **Does a larger batch move the best $\lambda$ up or down?**
#
# ## A lower $\lambda$ buys less variance with more bias
# ![buys less variance with more bias]()
# Notes: Move the critic's error from 0 to 1. A batch averages the variance away and leaves the bias, so more episodes favour a higher λ. With a flat critic, λ = 0.95 leaves 4% of the reward after 64 tokens. That is why our default is 1.
#
# ## PPO learns its values with a second network
# ![PPO trains a second network]()
# Notes: PPO is proximal policy optimisation. Our critic is the policy's transformer with its own adapter, and a value head that predicts one number in place of the next token.
#
# ## The critic is trained on a clipped squared error
# Let $v^{\text{old}}_t$ be the value when the batch was sampled. The target is
#
# $$y_t = v^{\text{old}}_t + \hat A_t$$
#
# At $\lambda = 1$ that is just the final reward.
# . . .
# Let $\tilde v_t$ be the new value, clipped to within $\varepsilon_v$ of the old one.
#
# $$\text{value loss} = \operatorname{mean}_t\, \max\big((v_t - y_t)^2,\ (\tilde v_t - y_t)^2\big)$$
# . . .
# A value that has moved more than $\varepsilon_v$ towards its target gets no further push.
#
# ## PPO has four steps
# 1. Read the critic's values, and find the TD errors and GAE's advantages.
# 2. **Whiten** the advantages, to a mean of 0 and a deviation of 1 over the batch. Update the policy with them.
# 3. Add the advantages, not whitened, to the old values. These are the critic's targets.
# 4. Twice, read the critic again and take a step on the value loss.
# Notes: Students build this as exercise 6. The usual slip is to make the targets from the whitened advantages.
#
# ## A small $\lambda$ keeps the credit where the value changed
# ![the more the critic's credit stays]()
# Notes: Completion 2 goes wrong at its first step. Before you switch to λ = 1, ask whether the mistake will get more blame than the tokens before it. It will not.
#
# ## Does a good score in the logs mean good credit?
# People watch the **explained variance** of the values $v$ against their targets $y$:
#
# $$1 - \frac{\operatorname{Var}(y - v)}{\operatorname{Var}(y)}$$
#
# It is 1 for a critic that hits its targets, and 0 for a flat one.
# . . .
# Imagine a critic that knows the true value, but *one step late*.
#
# **How much will it explain? How often will it pick the best next step?**
#
# ## The late critic explains much, and chooses at random
# ![can explain much of the variance]()
# . . .
# Most of the variance lies *between* completions that are going well and completions that are lost. Credit lies in the one step between the two.
# Notes: Point to the middle column too. Below λ = 1 the targets are partly the critic's own values, so it is marked on agreeing with itself. Even the truth falls short of 1, since the reward is still random.
#
# ## In training, PPO is no faster than GRPO
# Chains of 12 operations. A run stops at 80% success, and is held level from there.
# ![PPO learns no faster]()
# Notes: The band is wide because two runs fell below 15% on the way. A budget of tokens also charges PPO for all that its critic reads.
#
# ## The critic is not broken, but it is slow
# On 4 operations it learned to choose, from 9,600 episodes of a policy that stood still.
# . . .
# On 12 operations, after 6,400 episodes, it has learned almost nothing:
# ![Explained variance of five critics]()
# . . .
# A critic that says the same everywhere is just a baseline, and GRPO already has one.
# Notes: The next three chapters are three answers: measure the values, borrow them from a known solution, or train the critic differently.
#
# ## In English, a small critic misses the slip
# ![The critic misses the slip]()
# Notes: This critic is only a linear head, fitted to 48 other completions to each problem.
#
# ## What to remember
# - Monte Carlo targets are unbiased and noisy. TD targets are steadier, and only as good as the critic. GAE's $\lambda$ moves between them.
# - At $\lambda = 1$ a critic is only a baseline.
# - Explained variance asks whether the critic knows how things are going. Credit needs it to know what the last step changed.
# ///
