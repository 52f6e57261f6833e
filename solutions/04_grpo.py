# /// chapter
# part = "One number for each completion"
# question = "What are the pieces of GRPO, and what does each one do?"
# activity = "Write GRPO's advantages and loss, and watch the clip and the KL penalty act"
# lecture_minutes = 50
# all_minutes = 90
# objectives = "Write the advantage, the clipped objective and the KL penalty. Derive the gradient of k3. Explain the zero loss."
# misconceptions = "*A loss of zero means no learning.* Its gradient is not zero. *The clip bounds the ratio.* It only stops rewarding further movement."
# discuss = "Which pieces could you delete with one update on each batch? GRPO rewards two mistakes that cancel: whose fault is that?"
# ///

# %% [markdown]
# # 04 · GRPO
#
# Chapter 01 showed that a baseline removes much of REINFORCE's noise, and that the natural one is the value of the state. Learning that value takes a second network.
# **Group relative policy optimisation** (GRPO; Shao et al., 2024) does without. It samples several completions to the same prompt, and lets their mean reward be the baseline. It pays for its credit with **more completions**.
#
# Here is a group from a real model. The verifier reads only the last line.
#
# **Predict:** which of the wrong completions will GRPO push down hardest?

# %%
import torch
from torch import Tensor

from course import policies, tasks, views
from course.chapters.figures.grpo import flip_the_rewards, group_in_english
from course.chapters.frame import begin_chapter, checked
from course.truth import gradient_of, true_credit

profile = begin_chapter(4)

# %% tags=["drawing"]
group_in_english(problem=9)

# %% tags=["drawing"]
views.diagram("grpo")

# %% [markdown]
# ## From rewards to advantages
#
# For a group of $G$ completions with rewards $R_1, \dots, R_G$, GRPO gives every token of completion $i$ the same estimate of its advantage:
#
# $$\hat A_i = \frac{R_i - \operatorname{mean}(R)}{\operatorname{std}(R) + 10^{-4}}. \tag{1}$$
#
# The subscript now counts completions, not time, and the hat marks an estimate. The $10^{-4}$ prevents a division by zero.
#
# For the rewards $[1, 0, 0, 0]$ the mean is 0.25, which leaves $[0.75, -0.25, -0.25, -0.25]$.
# The squares of those add up to 0.75. Dividing by $G - 1 = 3$ and taking the root gives a standard deviation of 0.5. So the result is $[1.5, -0.5, -0.5, -0.5]$.
#
# ### Exercise 1: group advantages (10 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# Take `mean` and `std` along `dim=1` with `keepdim=True`. What should happen when a group's rewards are all equal?
# </details>


# %%
@checked
def group_advantages(rewards: Tensor) -> Tensor:
    """rewards: (groups, G), one group on each row. Return the same shape."""
    ### BEGIN SOLUTION
    mean = rewards.mean(dim=1, keepdim=True)
    std = rewards.std(dim=1, keepdim=True)
    return (rewards - mean) / (std + 1e-4)
    ### END SOLUTION


# %% [markdown]
# That answers the puzzle. None is pushed down hardest, because GRPO sees only the rewards.
#
# For the rest of the chapter we use the tiny model, and four completions that we wrote for it, with 0, 1, 2 and 3 slips. The widget runs your function, and lets you overrule the verifier.
#
# **Predict first:** what happens to completion 1's advantage if you also reward completion 2? What if you reward all four?

# %%
short_task = tasks.ArithmeticChains(length=3, filler=0)
policy = policies.load_language_policy("tiny")
problem = tasks.Chain(start=7, operations=("*7", "+3", "*7"))

workings = [[9, 2, 4], [9, 2, 3], [2, 5, 7], [2, 6, 1]]
group = policy.replay(short_task, problem, [short_task.write(problem, w) for w in workings])
flip_the_rewards(short_task, policy, group, group_advantages)

# %% [markdown]
# ## Using a batch more than once
#
# Sampling is slow, so we would like several updates from each batch. But after the first update the completions come from an *old* policy. They are **off-policy**, and chapter 01's expectation was over the current one.
# **Importance sampling** corrects for that. For any function $f$ of the action,
#
# $$\sum_a \pi_\theta(a \mid s)\, f(a) = \sum_a \pi_{\text{old}}(a \mid s)\, \rho\, f(a), \qquad \rho = \frac{\pi_\theta(a \mid s)}{\pi_{\text{old}}(a \mid s)}. \tag{2}$$
#
# The weight $\rho$ is the **importance ratio**. Say that a token had probability 0.5 when it was sampled, and now has 0.8. It turns up in half of the old samples, and counting each of those 1.6 times gives the 0.8 that it should have.
#
# With the advantage as $f$, we maximise $\rho_t \hat A$ at each token. Since $\nabla \pi_\theta = \pi_\theta\, u_t$, with $u_t$ the score, the gradient of that is $\rho_t \hat A\, u_t$. Before the first update $\rho_t = 1$, and this is exactly REINFORCE.
#
# ## The clip
#
# The ratio corrects the choice of one token. It corrects neither the tokens that led to it, nor those that then earned the reward. So it can be trusted only while the policy stays near the old one, in a **trust region**.
# GRPO borrows a cheap way to stay there from **proximal policy optimisation** (PPO). Stop rewarding a token's move once its ratio is more than $\varepsilon$ from 1, in the direction that we wanted:
#
# $$\text{objective}_t = \min\big(\rho_t \hat A,\ \operatorname{clip}(\rho_t,\, 1 - \varepsilon,\, 1 + \varepsilon)\, \hat A\big). \tag{3}$$
#
# Take $\varepsilon = 0.2$ and $\hat A = 1.5$. At $\rho = 1.6$ the two terms are 2.4 and 1.8, and the smaller is the clipped one, which has no gradient. At $\rho = 0.5$ they are 0.75 and 1.2. Now the smaller is the unclipped one, so a token that has moved the *wrong* way is still pulled back.
#
# ### Exercise 2: the clipped objective (10 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# You are given logarithms, and a quotient is the exponential of a difference. `ratio.clamp(low, high)` clips, and `torch.minimum` compares entry by entry. Multiply by the advantage *before* you compare.
# </details>


# %%
@checked
def clipped_objective(
    logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, epsilon: float
) -> Tensor:
    """The tensors have the same shape, and so does the result. Higher is better."""
    ### BEGIN SOLUTION
    ratio = (logprobs - old_logprobs).exp()
    clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
    return torch.minimum(ratio * advantages, clipped * advantages)
    ### END SOLUTION


# %% tags=["drawing"]
ratios = torch.linspace(0.5, 1.5, 101)
panels = []
for estimate in (1.5, -0.5):
    objective = clipped_objective(ratios.log(), 0 * ratios, torch.full((101,), estimate), 0.2)
    lines = [
        views.Line("clipped", ratios, objective),
        views.Line("unclipped", ratios, ratios * estimate, dashed=True),
    ]
    panels.append(views.Panel(lines, "ratio ρ", "objective", f"advantage {estimate:+}"))
views.plot(
    *panels,
    caption="The objective goes flat only after a token has moved far enough the right way. "
    "Flat means no gradient.",
    alt="For a positive advantage the objective rises until the ratio is 1.2, then is flat. "
    "For a negative one it is flat below 0.8, then falls.",
)

# %% [markdown]
# ## The KL penalty
#
# The clip discourages large changes on one batch. To limit the drift over a whole run, GRPO also penalises the **Kullback–Leibler (KL) divergence** from a **reference policy**, normally the model before training.
# Let $d = \log \pi_\theta(a \mid s) - \log \pi_{\text{ref}}(a \mid s)$. The divergence $\mathrm{KL}(\pi_\theta \,\|\, \pi_{\text{ref}})$ is the mean of $d$ over the policy's own tokens. It is zero when the two agree, and positive otherwise.
#
# We have one sampled token at each position, so $d$ itself is an estimate, called $k_1$. It is noisy, and often negative. GRPO uses another:
#
# $$k_3 = e^{-d} - 1 + d. \tag{4}$$
#
# This has the same mean, because $e^{-d} = \pi_{\text{ref}} / \pi_\theta$ averages to $\sum_a \pi_{\text{ref}}(a \mid s) = 1$. And it is never negative, because $e^{-d} \ge 1 - d$.
#
# ### What its gradient does
#
# Autograd holds the sampled token fixed, and differentiates through $d$, whose gradient is the score $u$. So
#
# $$\nabla k_3 = (1 - e^{-d})\, u = \Big(1 - \frac{\pi_{\text{ref}}}{\pi_\theta}\Big)\, u.$$
#
# Say that a token had probability 0.4 in the reference, and now has 0.8. The factor is $1 - 0.5 = 0.5$, so descending this gradient pushes the token down. Had it fallen to 0.2, the factor would be $-1$, and the token would be pushed up.
#
# Now average over the tokens that the policy might sample. The first term, $u$, has mean zero. In the second, $\pi_\theta$ cancels:
#
# $$\mathbb{E}[\nabla k_3] = -\sum_a \pi_{\text{ref}}(a \mid s)\, \nabla \log \pi_\theta(a \mid s) = \nabla\, \mathrm{KL}(\pi_{\text{ref}} \,\|\, \pi_\theta).$$
#
# That is the divergence measured *the other way round*. So $k_3$ estimates one divergence and descends another. Either pulls the two policies together. This cell checks the claim on a vocabulary of three tokens.

# %%
logits = torch.tensor([0.7, 0.2, 0.1]).log().requires_grad_()
current = logits.softmax(dim=0)
reference = torch.tensor([0.4, 0.3, 0.3])
d = (current / reference).log()
quantities = {
    "k3, with the token held fixed": current.detach() @ ((-d).exp() - 1 + d),
    "KL(reference, policy)": reference @ -d,
    "KL(policy, reference)": current @ d,
}
slopes = {
    name: torch.autograd.grad(q, logits, retain_graph=True)[0] for name, q in quantities.items()
}

# %% tags=["drawing"]
assert torch.allclose(*list(slopes.values())[:2], atol=1e-6)
views.table(
    ["quantity", "value", "gradient for the three logits"],
    [
        [name, f"{q:.3f}", "  ".join(f"{x:+.3f}" for x in slopes[name])]
        for name, q in quantities.items()
    ],
    "k3 has the value of one divergence, and the gradient of the other. Exact sums over three tokens.",
)

# %% [markdown]
# ## The loss
#
# GRPO averages over each completion's $T_i$ tokens, and then over the completions. That choice is called the **loss aggregation**. With $\beta$ as the weight of the penalty,
#
# $$\text{loss} = \frac{1}{G} \sum_i \frac{1}{T_i} \sum_t \big(\beta\, k_3 - \text{objective}_t\big). \tag{5}$$
#
# ### Exercise 3: GRPO's loss (15 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# Find $d$, then $k_3$, and then each token's term with your `clipped_objective`. `mask.sum(dim=1)` gives each completion's length.
# </details>


# %%
@checked
def grpo_loss(
    logprobs: Tensor,
    old_logprobs: Tensor,
    reference_logprobs: Tensor,
    advantages: Tensor,
    mask: Tensor,
    epsilon: float,
    beta: float,
) -> Tensor:
    """The tensors are (completions, time). Return a scalar."""
    ### BEGIN SOLUTION
    d = logprobs - reference_logprobs
    k3 = (-d).exp() - 1 + d
    per_token = beta * k3 - clipped_objective(logprobs, old_logprobs, advantages, epsilon)
    per_completion = (per_token * mask).sum(dim=1) / mask.sum(dim=1)
    return per_completion.mean()
    ### END SOLUTION


# %% [markdown]
# **Predict:** what is the loss on our four completions, before any update?

# %%
advantages = group_advantages(group.rewards[None]).view(-1, 1) * group.mask
loss = grpo_loss(
    policy.logprobs(group), group.logprobs, group.logprobs, advantages, group.mask, 0.2, 0.04
)
gradient = gradient_of(loss, policy)
print(f"loss {abs(loss.item()):.5f}, gradient norm {gradient.norm():.3f}")
assert abs(loss) < 1e-5 and gradient.norm() > 0.01

# %% [markdown]
# Every ratio is 1 and the penalty is 0, so the loss is minus the mean advantage: $-(1.5 - 0.5 - 0.5 - 0.5)/4 = 0$.
# But the *gradient* weights each advantage by a different score, and those terms do not cancel. A function can be zero at a point and still slope.
#
# So the loss is a device for making a gradient, and says nothing about progress. Watch the reward instead.
#
# ## Train with it
#
# We will not change the model's own weights. **Low-rank adaptation** (LoRA) freezes each weight matrix $W$ and trains a thin correction, $W + BA$, called an *adapter*. (This $A$ is a matrix, not an advantage.)
# $B$ starts at zero, so training starts from the original model. Switching the adapter off gives that model back, so the reference policy is free.
#
# Here is a whole training loop around your functions. Our library still does the sampling and the scoring. In the next lab you write those too.


# %%
def train(epsilon: float, beta: float, updates: int, steps: int) -> list[dict[str, float]]:
    task = tasks.ArithmeticChains(length=6, filler=0)
    trainee = policies.load_language_policy("tiny", lora_layers="last_mlp")
    optimizer = torch.optim.Adam(trainee.trainable().values(), lr=0.005 if updates == 1 else 0.0005)
    history = []
    for step in range(steps):
        batch = trainee.play(task, task.problems(4, seed=step), group_size=8, seed=step)
        estimates = group_advantages(batch.rewards.view(4, 8)).view(-1, 1) * batch.mask
        reference_logprobs = trainee.reference_logprobs(batch)
        for _ in range(updates):
            logprobs = trainee.logprobs(batch)
            optimizer.zero_grad()
            grpo_loss(
                logprobs, batch.logprobs, reference_logprobs, estimates, batch.mask, epsilon, beta
            ).backward()
            optimizer.step()
        ratios = (logprobs - batch.logprobs)[batch.mask].exp()
        history.append(
            {
                "reward": batch.rewards.mean().item(),
                "KL per completion": (batch.logprobs - reference_logprobs).sum(dim=1).mean().item(),
                "smallest ratio": ratios.min().item(),
            }
        )
    return history


# %% [markdown]
# ### Watch the clip act
#
# With one update on each batch the ratio is always 1, and the clip does nothing. So make 32 updates on each. An $\varepsilon$ of a million switches the clip off.
#
# **Predict:** without it, how far will a blamed token's probability fall within one batch?

# %%
steps = profile.size(14, smoke=2)
by_clip = {"no clip": train(1e6, 0.0, 32, steps), "ε = 0.2": train(0.2, 0.0, 32, steps)}

# %% tags=["drawing"]
if profile.full_size:
    free, held = (torch.tensor([row["smallest ratio"] for row in run]) for run in by_clip.values())
    assert (free < held).sum() >= 9 and 2 * free.median() < held.median() < 0.8
views.training_curves(
    by_clip,
    ["smallest ratio"],
    "Without the clip, one batch often takes nearly all of a token's probability. The clip keeps most batches' moves smaller. It does not hold them at 0.8, since tokens share weights. One seed each.",
)

# %% [markdown]
# ### Watch the KL penalty act
#
# Back to one update on each batch. **Predict:** what does a large $\beta$ cost?

# %%
by_beta = {f"β = {beta}": train(0.2, beta, 1, profile.size(150, smoke=2)) for beta in (0, 0.3, 3)}

# %% tags=["drawing"]
if profile.full_size:
    for name in ("KL per completion", "reward"):
        none, some, much = (sum(row[name] for row in run[-45:]) for run in by_beta.values())
        assert none > some > much
views.training_curves(
    by_beta,
    ["KL per completion", "reward"],
    "The penalty holds the model near its start, and that includes its mistakes. One seed each.",
    smooth=15,
)

# %% [markdown]
# The penalty is a trade. It is worth making when the reward is a model that can be fooled, as in chapter 16. With a sound verifier, the reference's mistakes are just what we want to leave behind, and many recent recipes set $\beta = 0$.
#
# ## What it spends, and where it breaks
#
# GRPO needs no second model, and its baseline is nearly unbiased. It spends completions: a group tells us about one state only, the prompt. It fails when success is rare, since a group of failures teaches nothing, and it is slow when completions are long, as chapter 03 measured.
#
# It also takes the reward at its word. In this pair, the first completion makes a mistake and then a second one that cancels it. The other is sound until its last step.

# %%
easy = tasks.Chain(start=1, operations=("+3", "+3", "-4"))
pair = policy.replay(short_task, easy, [short_task.write(easy, w) for w in ([5, 7, 3], [4, 7, 2])])
estimates = group_advantages(pair.rewards[None]).view(-1, 1) * pair.mask
truth = true_credit(short_task, policy, pair)

# %% tags=["drawing"]
assert estimates[0, 2] > 0.5 and truth.advantages[0, 2] < -0.3 and truth.advantages[0, 6] > 0.6
views.lens(
    short_task,
    policy,
    pair,
    {"GRPO": estimates},
    truth,
    caption="GRPO reinforces the first mistake, which the truth blames. "
    "The truth credits the second mistake, because it really did rescue the answer.",
)

# %% [markdown]
# Even the true advantage serves the reward that it is given. If we care about the working, the reward must say so.
#
# ### How ours departs from the paper
#
# - The paper has groups of 64, a reward model, $\beta = 0.04$, and one update on each batch. It trains all the weights, at a learning rate of $10^{-6}$.
# - Its Algorithm 1 resets the reference to the current policy at each outer iteration. Ours stays at the start.
#
# ## Summary
#
# - GRPO standardises the rewards within a group, and gives the result to every token.
# - The importance ratio lets a batch be reused, the clip keeps a trust region, and the KL penalty limits drift.
# - Apart from the penalty, the loss is zero at the start of every batch. Its gradient is not.
#
# ### Questions to think about
#
# **1.** If the ratio is always 1, may we replace it with the number 1 in the code?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Its value is 1, but its gradient is the score. With a constant in its place the objective would not depend on the weights, and nothing would be learned.
# ### END SOLUTION

# %% [markdown]
# **2.** The group's mean includes the completion's own reward. Chapter 01 said that a baseline must not depend on the action. How bad is this?

# %% [markdown]
# ### BEGIN SOLUTION
# It is harmless. Let $b_i$ be the mean of the *other* rewards, which is a proper baseline. Then $R_i - \operatorname{mean}(R) = \frac{G-1}{G}\,(R_i - b_i)$. The gradient shrinks by a constant factor and keeps its direction. Dividing by the standard deviation is another matter, as chapter 05 shows.
# ### END SOLUTION

# %% [markdown]
# ### Read the originals
#
# - Z. Shao et al. (2024), *DeepSeekMath*, arXiv 2402.03300. Read section 4.1. Its equation 3 is our (5), its equation 4 is our (4), and section 4.1.2 has our (1).
# - J. Schulman et al. (2017), *Proximal Policy Optimization Algorithms*, arXiv 1707.06347. Section 3 has the clip, as equation 7.

# /// slides
# ## Which wrong completion should be pushed down hardest?
# ![A group of completions]()
# Notes: Ask what the learner would need in order to know that. It has only the rewards.
#
# ## GRPO uses the group's mean as its baseline
# ![GRPO compares the completions]()
# Notes: The natural baseline is the value of the state, but learning that takes a second network. GRPO pays with more completions.
#
# ## Standardise the rewards, and broadcast the result
# $$\hat A_i = \frac{R_i - \operatorname{mean}(R)}{\operatorname{std}(R) + 10^{-4}}$$
# . . .
# The rewards $[1, 0, 0, 0]$ have mean 0.25 and standard deviation 0.5.
# . . .
# That gives $[1.5, -0.5, -0.5, -0.5]$. **No wrong completion is pushed down hardest.**
# Notes: Ask what happens if all four are right.
#
# ## The importance ratio lets us reuse a batch
# After one update, our completions are **off-policy**. So reweight each token:
#
# $$\rho_t = \frac{\pi_\theta(a_t \mid s_t)}{\pi_\text{old}(a_t \mid s_t)}$$
# . . .
# We maximise $\rho_t \hat A$, whose gradient is $\rho_t \hat A\, u_t$.
#
# Before the first update $\rho_t = 1$, and this is exactly REINFORCE.
# Notes: Ask whether we may write the number 1 for the ratio. No: its value is 1, but its gradient is the score.
#
# ## The clip keeps a trust region
# $$\text{objective}_t = \min\big(\rho_t \hat A,\ \operatorname{clip}(\rho_t,\, 1 - \varepsilon,\, 1 + \varepsilon)\, \hat A\big)$$
# . . .
# **A token has $\hat A > 0$, but its ratio has fallen to 0.5. Does it get a gradient?**
# Notes: The ratio corrects one token, and not what came before or after it. Have them work out both terms.
#
# ## The objective is flat only after a move the right way
# ![The objective goes flat]()
#
# ## With 32 updates on a batch, the clip matters
# ![Without the clip, one batch]()
#
# ## A KL penalty limits drift over the whole run
# Let $d = \log \pi_\theta - \log \pi_\text{ref}$. The **KL divergence** is its mean.
# . . .
# $$k_3 = e^{-d} - 1 + d$$
#
# has the same mean, and is never negative.
# . . .
# $$\nabla k_3 = \Big(1 - \frac{\pi_\text{ref}}{\pi_\theta}\Big)\, u$$
#
# A token that has become likelier is pushed down.
#
# ## $k_3$ estimates one divergence, and descends the other
# ![k3 has the value of one divergence]()
#
# ## The penalty keeps the reference's mistakes too
# ![The penalty holds the model]()
# Notes: It is worth having when the reward is a model that can be fooled. Many recipes with a verifier drop it.
#
# ## What is the loss before the first update?
# $$\text{loss} = \frac{1}{G} \sum_i \frac{1}{T_i} \sum_t \big(\beta\, k_3 - \text{objective}_t\big)$$
# . . .
# ![gradient norm]()
# A function can be zero at a point and still slope. **Watch the reward.**
#
# ## GRPO takes the reward at its word
# ![GRPO reinforces the first mistake]()
# Notes: Two mistakes cancel. Ask whose fault this is: GRPO's, or the verifier's?
#
# ## What to remember
# - GRPO standardises rewards within a group, and gives the result to every token.
# - The ratio lets a batch be reused, the clip keeps a trust region, and the KL penalty limits drift.
# - It spends completions, and learns nothing from a group of failures.
# ///
