# /// chapter
# part = "Steps, segments and tokens"
# question = "Can a second network learn what each state is worth?"
# activity = "Write GAE, a critic with its value head, and PPO"
# exports = "ppo.py"
# lecture_minutes = 55
# all_minutes = 115
# objectives = "Compare Monte Carlo with TD. Write GAE. Train a value head and PPO. See through explained variance."
# misconceptions = "*A bad critic always biases PPO.* At λ = 1 it is only a baseline. *High explained variance means good credit.* A critic that is one step late has it too."
# discuss = "Why might a critic need more data than the policy that it judges? What would you log in place of explained variance?"
# ///

# %% [markdown]
# # 06 · Critics and GAE
#
# GRPO gives every token of a completion the same number. We would rather give it the change that it made in the value $V$. The classical way to get $V$ is to learn it, with a second network called a **critic**. That is what PPO does. It pays for its credit with **a learned model, and that model's bias**.
#
# Be the critic for a moment. Cover this completion, and uncover it one line at a time.
#
# **Predict:** before each line, how likely is the model to end with the right answer? What did you have to *do* to notice the change?

# %%
from functools import partial

from peft import LoraConfig

from course import arena, policies, tasks, training, views
from course.chapters.english import SLIP, steps_table
from course.chapters.figures.critics_and_gae import (
    bias_against_variance,
    grade_critics,
    monte_carlo_against_td,
)
from course.chapters.frame import begin_chapter, checked, save_my_file
from course.chapters.pretrained import pretrained_choice, trl_recipe

profile = begin_chapter(6)

# %% tags=["export"]
"""PPO's advantages for grpo.py: a critic, and generalised advantage estimation."""

import copy

import grpo
import torch
import torch.nn.functional as F
from torch import Tensor, nn

# %% tags=["drawing"]
steps_table(**SLIP, caption="A real completion, line by line.")

# %% [markdown]
# You had to solve the problem. So must a critic, and it has to learn how from rewards alone. Keep that in mind.
#
# ## Two ways to learn a value
#
# Say that you have watched eight episodes. All passed through a state B, and six went on to succeed. Only one came to B by way of a state A, and that one failed. What is A worth?
#
# One answer is 0, since every episode through A has failed. That is **Monte Carlo** learning, which moves a value towards the reward that followed.
# The other is 6/8, since A leads to B. That is **temporal-difference** (TD) learning, which moves a value towards the *next value*, as the Bellman equation suggests. Leaning on another estimate in this way is called **bootstrapping**.
#
# Write $v_t$ for the critic's estimate just before token $t$. The **TD error** is the surprise that one token brings:
#
# $$\delta_t = r_t + v_{t+1} - v_t. \tag{1}$$
#
# After the last token there is nothing left to earn, so $v_T = 0$. If the critic were perfect, $\delta_t$ would be exactly the true advantage, since appending a token involves no luck.
# Papers put a **discount** $\gamma$ in front of $v_{t+1}$, to shrink later rewards. Work on language models nearly always has $\gamma = 1$, and so we leave it out.
#
# ### Exercise 1: TD errors (10 minutes, 5 lines)
#
# Each row has one reward, which follows its last real token.
#
# <details><summary>Hint</summary>
#
# `F.pad(x[:, 1:], (0, 1))` shifts a tensor one place to the left. Shift the values, and shift the mask too: where the shifted mask is 0, what follows is the reward.
# </details>


# %% tags=["export"]
@checked
def td_errors(rewards: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """rewards: (rows,). values, mask: (rows, time). The padding holds junk: return 0 there."""
    ### BEGIN SOLUTION
    next_values = F.pad(values[:, 1:], (0, 1))
    goes_on = F.pad(mask[:, 1:], (0, 1)).bool()
    following = torch.where(goes_on, next_values, rewards[:, None])
    errors = following - values
    return errors * mask
    ### END SOLUTION


# %% [markdown]
# Here are both rules on a fork chain, with one number for each state. After each episode, every state that it visited moves a fraction $\alpha$ of the way to its target.

# %% tags=["drawing"]
monte_carlo_against_td(td_errors, episodes=profile.size(400, smoke=5))

# %% [markdown]
# Monte Carlo's target is right on average, but it carries the noise of every later step. TD's target carries the noise of only one step. But it is wrong for as long as the next value is wrong, and news of the reward travels back by only one state an episode.
#
# ## GAE: a dial between the two
#
# Add up the TD errors from token $t$ to the end. Every value but the first appears once with each sign, so the sum telescopes:
#
# $$\delta_t + \delta_{t+1} + \dots + \delta_{T-1} = R - v_t. \tag{2}$$
#
# That is Monte Carlo's error. TD keeps the first term of the sum, and Monte Carlo keeps them all. Between the two, **generalised advantage estimation** (GAE; Schulman et al., 2015) lets the later terms fade by a factor $\lambda$:
#
# $$\hat A_t = \delta_t + \lambda\,\delta_{t+1} + \lambda^2\,\delta_{t+2} + \dots = \delta_t + \lambda\, \hat A_{t+1}. \tag{3}$$
#
# Try it by hand. With values $[0.5, 0.75, 0.25]$ and a reward of 1, the TD errors are $[0.25, -0.5, 0.75]$. At $\lambda = 0.5$, working backwards gives $0.75$, then $-0.5 + 0.375 = -0.125$, and then $0.25 - 0.0625 = 0.1875$.
#
# ### Exercise 2: GAE (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Start from the TD errors, and loop over `reversed(range(time - 1))`.
# </details>


# %% tags=["export"]
@checked
def gae(rewards: Tensor, values: Tensor, mask: Tensor, lam: float) -> Tensor:
    """The arguments are as in `td_errors`. Return (rows, time)."""
    ### BEGIN SOLUTION
    estimates = td_errors(rewards, values, mask)
    for t in reversed(range(estimates.shape[1] - 1)):
        estimates[:, t] += lam * estimates[:, t + 1]
    return estimates
    ### END SOLUTION


# %% [markdown]
# At $\lambda = 1$ each token gets $R - v_t$, so the critic is only a baseline. However bad it is, it adds no bias.
# Tokens can still get different numbers, since each has its own baseline: after a fatal mistake $v_t$ is 0, and the blame stops. But $v_t$ was fixed *before* token $t$, so it cannot say what that token did. The mistake and the sound tokens before it are blamed alike. Only below 1 do we use $v_{t+1}$, and take the critic's word.
#
# A fork chain of ten turns has only 1,024 possible episodes, so we can grade the gradient exactly. We spoil the true values by blending them with a constant. At an error of 0 the critic is perfect, and at 1 it is *flat*, saying the same everywhere.
#
# **Predict first:** which $\lambda$ is best for a perfect critic? For a useless one? Does a larger batch move the best $\lambda$ up or down?

# %%
bias_against_variance(gae)

# %% [markdown]
# A batch averages the variance away and leaves the bias, so more episodes favour a higher $\lambda$. Length matters too. With a flat critic, the reward reaches a token $n$ places earlier with weight $\lambda^n$. PPO's customary 0.95 leaves 4% of it after 64 tokens. That is why work on long completions tends to use $\lambda = 1$.

# %% tags=["drawing"]
views.diagram("ppo")

# %% [markdown]
# ## A value head on the language model
#
# A table cannot hold every prefix. So we copy the policy's transformer, with its own LoRA adapter. In place of the layer that predicts the next token we put a **value head**, which predicts one number.
#
# ### Exercise 3: the critic (15 minutes, 9 lines)
#
# `self.body(...)` takes the arguments that the model does, and its `.last_hidden_state` is (rows, prompt + time, width). We want the value *before* each token of the completion.
#
# <details><summary>Hint</summary>
#
# This is `completion_logprobs` from lab 04b with another head, and it has the same shift by one. `grpo.position_ids(mask)` gives the positions. The head returns a last axis of size 1, which you must drop.
# </details>


# %% tags=["export"]
@checked
class Critic(nn.Module):
    def __init__(self, policy: nn.Module) -> None:
        super().__init__()
        self.body = copy.deepcopy(policy.get_decoder())  # The model without its output layer.
        self.head = nn.Linear(policy.config.hidden_size, 1, device=policy.device)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, batch: grpo.Batch) -> Tensor:
        """Return (completions, time), with a gradient."""
        ### BEGIN SOLUTION
        mask = torch.cat([batch.prompt_mask, batch.completion_mask], dim=1)
        output = self.body(
            input_ids=torch.cat([batch.prompt_ids, batch.completion_ids], dim=1),
            attention_mask=mask,
            position_ids=grpo.position_ids(mask),
            use_cache=False,
        )
        time = batch.completion_ids.shape[1]
        hidden = output.last_hidden_state[:, -time - 1 : -1]
        return self.head(hidden.float())[:, :, 0]
        ### END SOLUTION


# %% [markdown]
# ## PPO
#
# PPO needs no groups. Implementations **whiten** its advantages instead, to a mean of 0 and a variance of 1 over all the real tokens of the batch.


# %% tags=["export"]
def whiten(estimates: Tensor, mask: Tensor) -> Tensor:
    real = estimates[mask.bool()]
    return (estimates - real.mean()) / (real.std() + 1e-8) * mask


# %% [markdown]
# A method that learns is a small class. Calling it gives the advantages, and your loop calls its `update` once for each batch, after the policy has learned from it.
#
# > **PPO.** For each batch:
# > 1. Read the critic's values, without a gradient. Take GAE's advantages (3), and whiten them.
# > 2. Update the policy with them, by the clipped objective.
# > 3. Twice, take a step on the critic's **value loss**: the mean of $(v_t - R)^2$ over the real tokens.
#
# ### Exercise 4: PPO (20 minutes, 11 lines)
#
# `self.values(batch)` is given. It builds the critic and `self.optimizer` the first time that it sees a model, so in `update` compute the loss before you touch the optimiser.


# %% tags=["export"]
@checked
class PPO:
    def __init__(self, lam: float = 1.0, learning_rate: float = 2e-3) -> None:
        self.lam = lam
        self.learning_rate = learning_rate
        self.critic = None

    def values(self, batch: grpo.Batch) -> Tensor:
        if self.critic is None:
            self.critic = Critic(batch.model)
            parameters = [p for p in self.critic.parameters() if p.requires_grad]
            self.optimizer = torch.optim.Adam(parameters, self.learning_rate, betas=(0.9, 0.99))
        return self.critic(batch)

    def __call__(self, batch: grpo.Batch) -> Tensor:
        """Step 1. Return (completions, time)."""
        ### BEGIN SOLUTION
        with torch.no_grad():
            values = self.values(batch)
        estimates = gae(batch.rewards, values, batch.completion_mask, self.lam)
        return whiten(estimates, batch.completion_mask)
        ### END SOLUTION

    def value_loss(self, batch: grpo.Batch) -> Tensor:
        """Return a scalar, with a gradient."""
        ### BEGIN SOLUTION
        errors = self.values(batch) - batch.rewards[:, None]
        return errors[batch.completion_mask.bool()].square().mean()
        ### END SOLUTION

    def update(self, batch: grpo.Batch) -> None:
        """Step 3."""
        ### BEGIN SOLUTION
        for _ in range(2):
            loss = self.value_loss(batch)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        ### END SOLUTION


# %%
save_my_file("ppo.py")  # Chapters 07, 09 and 12 build on it.

# %% [markdown]
# ## Where a critic works
#
# First we give it an easy life: chains of only 4 operations, and a policy that stands still. It sees 6,400 episodes, and we keep a copy from early on.

# %%
model, tokenizer = grpo.load("tiny")
draw_short, _ = grpo.split(partial(grpo.chain_problem, operations=4), 0)
rng = grpo.random.Random(0)
fitted = PPO(learning_rate=3e-3)
for step in range(profile.size(200, smoke=21)):
    problems = [draw_short(rng) for _ in range(32)]
    fitted.update(grpo.collect(model, tokenizer, problems, grpo.Config(num_generations=1)))
    if step == 19:
        early_critic = copy.deepcopy(fitted.critic)

# %% [markdown]
# Your functions drive the lens. The completion that it opens on goes wrong at its second step.
#
# **Predict first:** at $\lambda = 1$, does the mistake get more blame than the tokens before it?


# %%
@torch.no_grad()
def unwhitened(batch: grpo.Batch, lam: float) -> Tensor:
    return gae(batch.rewards, fitted.values(batch), batch.completion_mask, lam)


task = tasks.ArithmeticChains(length=4, filler=0)
policy = policies.load_language_policy("tiny")
problem = tasks.Chain(start=1, operations=("+3", "*7", "+3", "-4"))
group = policy.replay(task, problem, [task.write(problem, w) for w in ([4, 1, 4, 0], [4, 8, 1, 7])])

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    group,
    {f"λ = {lam}": partial(unwhitened, lam=lam) for lam in (0, 1)},
    caption="At λ = 0 the critic's blame lands near the mistake. At λ = 1 it covers the tokens before it too.",
)

# %% [markdown]
# ## Where it breaks: a critic that only looks good
#
# The figure that people watch is the **explained variance**. It is 1 for a critic that predicts every reward, and 0 for one that says the same everywhere:
#
# $$\text{explained variance} = 1 - \frac{\operatorname{Var}(R - v)}{\operatorname{Var}(R)}. \tag{4}$$
#
# For credit we need something else. From one state, can the critic tell which *next step* is better? We sample five next steps from each of many held-out states, keep the states where the choice matters, and count how often the critic's favourite is among the best.
# Beside your two critics we put the truth, and a critic that we construct. It knows the true value, but *one step late*.

# %%
critics = {"after 640 episodes": early_critic, "after 6,400": fitted.critic}
report, found = grade_critics(task, policy, critics, problems=profile.size(256, smoke=8))

# %% tags=["drawing"]
if profile.full_size:
    early, trained, late, truth, chance = found.values()
    assert abs(late.picks - chance.picks) < 0.02 and late.explained > 0.4
    assert trained.picks > early.picks + 0.1
report

# %% [markdown]
# Even the truth explains less than all of the variance, since the reward is still partly chance. And the critic that is one step late explains a good deal, while being no use at all for choosing.
# Most of the variance lies *between* completions that are going well and completions that are already lost, and it knows that. Credit lies in the one step that turns the first kind into the second.
# The VinePPO paper found this in a real critic, which explained 0.7 to 0.9 of the variance and chose at about chance for most of training.
#
# ## In your own loop
#
# In training the critic has no easy life. It starts from nothing, and the policy keeps changing.

# %%
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
before = grpo.evaluate(model, tokenizer, held_out)["success"]
trainee, _ = grpo.load("tiny")
config = grpo.Config(steps=profile.size(100, smoke=2), prompts=32, num_generations=1)
history = grpo.train(trainee, tokenizer, draw_problem, config, advantage_fn=PPO())
after = grpo.evaluate(trainee, tokenizer, held_out)["success"]

# %% tags=["drawing"]
if profile.full_size:
    assert after > before + 0.2
views.training_curves(
    {"": history},
    ["reward"],
    f"PPO learns with one completion for each prompt. Held-out success goes from {before:.2f} to {after:.2f}.",
    smooth=5,
)

# %% [markdown]
# That is what a critic buys: it needs no group, so it suits prompts that cannot be repeated. Is it also *faster* than GRPO? Here is a tuned comparison on `reasoning`.

# %% tags=["drawing"]
comparison = arena.recorded_comparison("on_reasoning").only("GRPO", "PPO", "oracle")
assert comparison.gain("PPO", "GRPO").low < 0 and comparison.gain("PPO", "GRPO", "tokens").value < 0
arena.against_the_first(comparison, "The critic does not pay for itself here.")

# %% [markdown]
# The whole run is shorter than the 6,400 episodes that the critic needed on an easier task. A critic that has learned little is just a baseline, and GRPO already has one.
#
# ## On real text
#
# The benchmark holds the values of a real critic: SmolLM2-360M with an adapter and a value head, fitted to about 1,000 other completions. The benchmark's batch has all that yours has, and a little more: `batch.recorded(name)` gives something that was recorded for each token. Your `gae` turns these values into advantages.


# %%
def from_the_recorded_critic(batch: grpo.Batch, lam: float) -> Tensor:
    return gae(batch.rewards, batch.recorded("ppo_values"), batch.completion_mask, lam)


grades = {
    f"λ = {lam}": arena.grade_in_english(partial(from_the_recorded_critic, lam=lam))
    for lam in (0, 0.95, 1)
}

# %% tags=["drawing"]
assert (
    grades["λ = 1"].agreement.low < 0 < grades["λ = 1"].agreement.high
    and grades["λ = 0"].agreement.high < 0
)
arena.grade_table(
    grades,
    "At λ = 1 this critic tells lines no more apart than GRPO does. Trusting it more is worse than having no opinion.",
)

# %% tags=["drawing"]
steps_table(
    **SLIP,
    critic="ppo_values",
    value=True,
    caption="The opening puzzle, with the critic's value and the reference's before each line.",
)

# %% [markdown]
# The critic has learned the average success, about 0.3, and little else. It does not see that the second line is wrong, because to see that it would have to solve the problem. At $\lambda = 0$ a flat critic gives every token 0 but the last, which takes the whole surprise of the reward. So it blames the line that announces the answer, which only repeats an earlier mistake.
#
# A thousand completions are very few, and a real run's critic sees millions. But chapter 09's paper finds critics of billions of weights flat too.
#
# In TRL your class goes where a function would. Under `method=`, it is called for the advantages, and then its `update`.

# %%
qwen = pretrained_choice()  # None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    training.CreditGRPOTrainer(
        qwen, method=PPO(learning_rate=1e-4), peft_config=lora, **trl_recipe()
    ).train()

# %% [markdown]
# ## What it spends
#
# A critic costs a second model, and about three more passes over every batch. It is a bargain when one critic serves a long run on many prompts, so that its training is paid for many times over. It fails when it cannot tell states apart, and that failure is silent.
#
# ### How ours departs from the papers
#
# - Your value loss is the PPO paper's plain squared error, and your target is the GAE paper's plain return. Implementations such as verl, and our library's `PPO`, also clip the value's change, and use $v^{\text{old}}_t + \hat A_t$ as the target.
# - Whitening is not in the PPO paper either. It too comes from implementations.
# - The paper uses $\lambda = 0.95$, on games and robots.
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
# Subtracting a fixed number would not, since it is a baseline. But the batch's mean and standard deviation depend on the very tokens being credited, so there is some bias. It is largest in small batches.
# ### END SOLUTION

# %% [markdown]
# **2.** With a perfect critic and $\lambda = 1$, what do the tokens after a fatal mistake get? And the tokens before it?

# %% [markdown]
# ### BEGIN SOLUTION
# After the mistake the value is 0 and so is the reward, so they get nothing, which is already better than broadcasting. Each token before it gets $0 - v_t$. It is blamed for the value that was later thrown away, although it did nothing wrong. Only $\lambda < 1$ can spare them.
# ### END SOLUTION

# %% [markdown]
# ### Read the originals
#
# - J. Schulman et al. (2015), *High-Dimensional Continuous Control Using Generalized Advantage Estimation*, arXiv 1506.02438. Section 3 ends in equation 16, our (3). Section 5 fits the critic.
# - J. Schulman et al. (2017), *Proximal Policy Optimization Algorithms*, arXiv 1707.06347. Section 5 has the whole algorithm.
# - The test with five next steps is from VinePPO, chapter 07's paper. The example of A and B is from chapter 6 of Sutton and Barto's *Reinforcement Learning: An Introduction*, retold from memory.

# /// slides
# ## Be the critic
# Before each line, how likely is the model to end with the right answer?
# ![A real completion, line by line]()
# Notes: Ask what they had to do to notice the change. They had to solve the problem, and so must a critic.
#
# ## What is A worth?
# Eight episodes passed through B, and six succeeded. One came by way of A, and failed.
# . . .
# **Monte Carlo** says 0: move a value towards the reward that followed.
# . . .
# **Temporal difference** says 6/8: move it towards the next value.
#
# $$\delta_t = r_t + v_{t+1} - v_t$$
#
# ## TD is slower to start, and steadier
# ![TD starts more slowly]()
#
# ## GAE is a dial between the two
# TD errors telescope: $\;\delta_t + \dots + \delta_{T-1} = R - v_t$.
# . . .
# $$\hat A_t = \delta_t + \lambda\,\delta_{t+1} + \lambda^2\,\delta_{t+2} + \dots$$
# . . .
# At $\lambda = 1$ the critic is only a baseline. Below 1, we take its word.
# Notes: By hand: values 0.5, 0.75, 0.25, a reward of 1, and λ = 0.5.
#
# ## A lower λ buys less variance with more bias
# ![A lower λ buys]()
#
# ## PPO puts a value head on a copy of the model
# ![PPO trains a second network]()
#
# ## With enough data, the critic finds the mistake
# ![At λ = 0 the critic's blame]()
# Notes: At λ = 1 the blame stops after the mistake, but the tokens before it are blamed too.
#
# ## Explained variance can be high and useless
# ![A critic can explain much]()
# Notes: Most of the variance lies between completions that are going well and those that are lost.
#
# ## A critic needs no groups
# ![PPO learns with one completion]()
#
# ## But in a short run it does not pay for itself
# ![The critic does not pay]()
#
# ## A real critic, on real text
# ![The opening puzzle, with the critic]()
#
# ## What to remember
# - GAE's $\lambda$ trades the critic's bias against the reward's noise.
# - A critic spends a second model, and needs more data than a short run has.
# - Explained variance does not show that it can tell a good step from a bad one.
# ///
