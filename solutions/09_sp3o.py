# /// chapter
# question = "Why do critics come out flat, and can training on less help?"
# activity = "Find out why critics are flat, and train yours at three anchors"
# lecture_minutes = 45
# all_minutes = 95
# objectives = "Measure flatness. Weigh the paper's two explanations. Build anchors, and test what they change."
# misconceptions = "*The dense loss prefers a flat critic.* Its optimum is the truth. *A critic that moves more is better.* It may have learned jumps that are not there."
# discuss = "What is the cheapest experiment that would tell whether the paper's gain needs long completions? When is a failure to reproduce worth publishing?"
# ///

# %% [markdown]
# # 09 · SP³O
#
# The true value of a completion jumps: up when a hard step goes right, and down to nothing at a mistake. Here is chapter 06's real critic beside the values from 32 rollouts, on a completion that goes wrong.
#
# **Predict:** the critic was trained at every token of about 1,000 completions. Would it do better or worse if we trained it at only *three* tokens of each?

# %%
import random

import torch
from peft import LoraConfig
from torch import Tensor

from course import arena, experiments, training, views
from course.chapters.english import LATE_SLIP, steps_table
from course.chapters.experiments.sp3o import held_out_values, mixed_batch
from course.chapters.figures.sp3o import compare_critics, gradient_overlap
from course.chapters.frame import begin_chapter, checked
from course.chapters.pretrained import pretrained_choice, trl_recipe

profile = begin_chapter(9)

# %%
import grpo
import ppo  # Yours, from chapter 06.

# %% tags=["drawing"]
steps_table(
    **LATE_SLIP,
    critic="ppo_values",
    value=True,
    caption="The true value falls off a cliff, and the critic hardly moves.",
)

# %% [markdown]
# Li et al. (2026) found the same in far larger critics, and called it **value flattening**. Their remedy, **SP³O**, trains the critic on *less*: three or four positions of each completion, called **anchors**. Like PPO, it pays for its credit with **a learned model**. It only changes what that model learns from.

# %% tags=["drawing"]
views.diagram("sp3o")

# %% [markdown]
# ## Measuring flatness
#
# Advantages come from *changes* in value. So compare the critic's change from each token to the next, $\Delta v$, with the true change, $\Delta V$. The slope of the best line through the origin is
#
# $$\text{jump slope} = \frac{\sum \Delta v\, \Delta V}{\sum (\Delta V)^2}. \tag{1}$$
#
# If the truth falls by 0.8 at a mistake, and the critic by 0.2, the slope is $0.16 / 0.64 = 0.25$. It is 1 for a critic that follows every jump, and 0 for a flat one.
#
# The slope says nothing of moves that the critic makes where the truth stands still. The paper's own measure does. The **centred error** is the mean squared error, after each completion's own mean error has been taken out. It forgives a critic that is too high all along, and not one of the wrong shape.
#
# ### Exercise 1: two measures of shape (15 minutes, 8 lines)
#
# Return the jump slope and then the centred error, each pooled over all the real positions of the batch.
#
# <details><summary>Hint</summary>
#
# `values.diff()` gives the changes. A change is real if the *later* of its two positions is.
# </details>


# %%
@checked
def shape_grades(values: Tensor, true_values: Tensor, mask: Tensor) -> Tensor:
    """All are (rows, time), and the mask is boolean. Return a tensor of the two numbers."""
    ### BEGIN SOLUTION
    is_real = mask[:, 1:]
    jumps = values.diff()[is_real]
    true_jumps = true_values.diff()[is_real]
    slope = (jumps * true_jumps).sum() / true_jumps.square().sum()
    errors = (values - true_values) * mask
    row_means = errors.sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True)
    centred = (errors - row_means)[mask].square().mean()
    return torch.stack([slope, centred])
    ### END SOLUTION


# %% [markdown]
# ## Why should a critic be flat?
#
# The paper gives two explanations.
#
# ### A hidden penalty on movement
#
# Every position of a completion has the same target, its reward $R$. Write $\bar v$ for the mean of the critic's values over the completion, and split each error in two:
#
# $$v_t - R = (v_t - \bar v) + (\bar v - R).$$
#
# Square that, and average over the $T$ positions. The first bracket averages to zero, so the cross term vanishes:
#
# $$\frac1T \sum_t (v_t - R)^2 = (\bar v - R)^2 + \frac1T \sum_t (v_t - \bar v)^2. \tag{2}$$
#
# The second term charges the critic for moving at all. The paper calls it an **implicit variance penalty**.
#
# It is tempting to conclude that the loss *prefers* a flat critic. Test that on a completion of two positions, where a coin is tossed between them. The true values are 0.5 and then 0 or 1, the same as the reward.
#
# | The critic says | First term | Penalty | Loss |
# |---|---|---|---|
# | 0.5, and 0.5 again | 0.25 | 0 | 0.25 |
# | 0.5, and then the truth | 0.0625 | 0.0625 | 0.125 |
#
# The flat critic saves 0.0625 of penalty, and pays 0.1875 more on the first term. In general, the mean of $(v - R)^2$ at a state is $(v - V)^2$ plus the variance of $R$ there, which the critic cannot change. **Chapter 06's loss, a mean over all the batch's tokens, has the right optimum.** Flattening comes from failing to reach it.
#
# ### Neighbours repeat each other
#
# The second explanation is about that journey. Neighbouring states differ by one token, and share a target. So they may push the weights the same way, and a thousand positions may hold little more information than a few. We will test this once we have a critic.
#
# ## Anchors
#
# SP³O keeps three positions that lie far apart, at 30%, 60% and 90% of the completion. In the authors' code a fraction $f$ of a completion of $T$ tokens is the position
#
# $$\operatorname{round}\big(f\,(T - 1)\big), \tag{3}$$
#
# counted from 0. For $T = 16$ those are 4.5, 9 and 13.5, which round to 4, 9 and 14: halves go to the even neighbour, as they do in Python and PyTorch. A position is lowered to $T - 2$ if need be, though never below 0. Two anchors that coincide count once.
#
# ### Exercise 2: place the anchors (15 minutes, 5 lines)
#
# Work in double precision, from `torch.tensor(fractions, dtype=torch.double)`. In single precision some halves round the other way.
#
# <details><summary>Hint</summary>
#
# Make a tensor of positions, (rows, 3). Then `scatter(1, positions, True)` marks them in a tensor of `False`.
# </details>


# %%
@checked
def place_anchors(mask: Tensor, fractions: tuple[float, ...]) -> Tensor:
    """mask: (rows, time), padded on the right. Return booleans of the same shape."""
    ### BEGIN SOLUTION
    last = (mask.sum(dim=1, keepdim=True) - 1).double()
    positions = (last * last.new_tensor(fractions)).round()
    positions = torch.minimum(positions, (last - 1).clamp(min=0))
    nowhere = torch.zeros_like(mask, dtype=torch.bool)
    return nowhere.scatter(1, positions.long(), True)
    ### END SOLUTION


# %% [markdown]
# The critic is still *read* at every position, and the policy still learns from every token. Only the critic's loss changes. We call it **sparse**, and the usual one **dense**.
#
# > **SP³O.** For each batch:
# > 1. Give every token $R - v_t$, which is GAE at $\lambda = 1$, without whitening.
# > 2. Fit the critic to $R$ at the anchors. Average the squared errors within each completion, and then over the completions.
# > 3. But begin with a **warm-up** of 20 batches. In it every advantage is 0, and every position is an anchor.
#
# ### Exercise 3: SP³O (20 minutes, 11 lines)
#
# The class extends your `PPO`, so `self.values(batch)` and the critic's optimiser are there already.
#
# <details><summary>Hint</summary>
#
# `__call__` must not build a gradient. In `value_loss`, multiply the squared errors by the anchors, and divide each row's sum by its number of anchors.
# </details>


# %%
@checked
class SP3O(ppo.PPO):
    def __init__(self, warm_up: int = 20, learning_rate: float = 2e-3) -> None:
        super().__init__(lam=1.0, learning_rate=learning_rate)
        self.warm_up = warm_up  # The batches of it that are left.

    def __call__(self, batch: grpo.Batch) -> Tensor:
        """Return (completions, time)."""
        ### BEGIN SOLUTION
        if self.warm_up > 0:
            return torch.zeros_like(batch.logprobs)
        with torch.no_grad():
            values = self.values(batch)
        return (batch.rewards[:, None] - values) * batch.completion_mask
        ### END SOLUTION

    def value_loss(self, batch: grpo.Batch) -> Tensor:
        """Return a scalar, with a gradient."""
        ### BEGIN SOLUTION
        anchors = batch.completion_mask
        if self.warm_up <= 0:
            anchors = place_anchors(batch.completion_mask, (0.3, 0.6, 0.9))
        errors = (self.values(batch) - batch.rewards[:, None]).square()
        by_row = (errors * anchors).sum(dim=1) / anchors.sum(dim=1)
        return by_row.mean()
        ### END SOLUTION

    def update(self, batch: grpo.Batch) -> None:
        super().update(batch)
        self.warm_up -= 1


# %% [markdown]
# ## What anchors change
#
# We fit two of your critics to the same batches, from a policy that stands still. The dense one is an `SP3O` whose warm-up never ends. The chains have from 2 to 5 operations, so that the anchors fall on different tokens, as they do in the paper.

# %%
model, tokenizer = grpo.load("tiny")
methods = {"dense": SP3O(10**6, learning_rate=3e-3), "3 anchors": SP3O(learning_rate=3e-3)}
rng = random.Random(0)
for _ in range(profile.size(120, smoke=1)):
    fresh = mixed_batch(model, tokenizer, rng)
    for method in methods.values():
        method.update(fresh)

test = held_out_values({name: method.values for name, method in methods.items()})
for name, estimates in test.values.items():
    slope, centred = shape_grades(estimates, test.true_values, test.mask)
    print(f"{name}: jump slope {slope:.2f}, centred error {centred:.3f}")

# %% [markdown]
# **Predict first:** nothing trains the sparse critic before its first anchor, or after its last. What will it say there?

# %%
compare_critics(test, place_anchors)

# %% [markdown]
# One seed proves little. `course record flattening` repeats that fit on ten seeds, and also on chains that all have 4 operations.

# %% tags=["drawing"]
fits = experiments.load_recording("flattening")
rows = []
differences = {}
for chains in ("mixed lengths", "one length"):
    for grade in ("jump slope", "centred error"):
        dense, sparse = (fits.finals(chains, f"{name}: {grade}") for name in methods)
        differences[chains, grade] = arena.mean_score(sparse - dense)
        written = arena.written(differences[chains, grade], "+.3f")
        rows.append([chains, grade, f"{dense.mean():.3f}", f"{sparse.mean():.3f}", written])
for chains in ("mixed lengths", "one length"):
    assert differences[chains, "jump slope"].low < 0 < differences[chains, "jump slope"].value
    assert differences[chains, "centred error"].low > 0
views.table(
    ["chains", "measure", "dense", "3 anchors", "difference (95% interval)"],
    rows,
    "Both critics are flat. The sparse one may follow jumps a little better, and its centred error is clearly worse.",
)

# %% [markdown]
# So anchors make our critic *move* more, and mostly in the wrong places. On the paper's own measure, centred error, its sparse critic was better, and ours is worse. Between the anchors nothing holds it, so it wanders.
#
# Now we can test the second explanation. Take the gradient of the dense critic's value at each position, and compare pairs of positions by their distance.

# %% tags=["drawing"]
overlap, figure = gradient_overlap(methods["dense"].critic, fresh)
if profile.full_size:
    assert overlap[3] > overlap[0] and overlap.max() < 0.9
figure

# %% [markdown]
# Our positions are far from being copies of each other, and a completion has only about twenty. So three anchors throw information away. In the paper's completions, of thousands of tokens, they may throw away mostly repetition.
#
# ## Where it breaks: anchors know the future
#
# An anchor's place depends on the completion's final length, which the state does not yet know. Suppose that a right completion of 10 tokens and a wrong one of 20 are equally likely, and share their first 8 tokens. The true value is 0.5 all along those 8.
#
# **Predict:** the best value at a position is the mean of the targets that it is trained on. What is it at each of the 8?

# %%
masks = torch.arange(20) < torch.tensor([[10], [20]])
targets = torch.tensor([[1.0], [0.0]])
best = {}
for name, trained_at in {
    "dense": masks,
    "3 anchors": place_anchors(masks, (0.3, 0.6, 0.9)),
}.items():
    weights = trained_at / trained_at.sum(dim=1, keepdim=True)
    best[name] = ((weights * targets).sum(dim=0) / weights.sum(dim=0))[:8]
    print(f"{name:>9}:", *(f"{value:4.2f}" for value in best[name].tolist()))
assert best["3 anchors"][3] == 1 and best["3 anchors"][6] == 0
assert torch.allclose(best["dense"], torch.tensor(2 / 3))

# %% [markdown]
# A `nan` is a position that nothing trains. At the others the sparse critic learns jumps that are not there, because being an anchor gives the outcome away. So a critic that moves more is not always a better one.
#
# Even this dense loss is off, at 2/3. Like the authors' code, it averages within each completion first, and each position of the short one counts double. Chapter 06's mean over all the batch's tokens gives 0.5.
#
# ## In your own loop

# %%
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
before = grpo.evaluate(model, tokenizer, held_out)["success"]
trainee, _ = grpo.load("tiny")
config = grpo.Config(steps=profile.size(110, smoke=2), prompts=32, num_generations=1)
history = grpo.train(trainee, tokenizer, draw_problem, config, advantage_fn=SP3O())
after = grpo.evaluate(trainee, tokenizer, held_out)["success"]

# %% tags=["drawing"]
if profile.full_size:
    assert after > before + 0.15
views.training_curves(
    {"": history},
    ["reward"],
    f"The policy waits for 20 steps, and then learns. Held-out success goes from {before:.2f} to {after:.2f}.",
    smooth=5,
)

# %% [markdown]
# The rival is the paper's: the same PPO, warm-up included, with a dense critic. Both are tuned, on `reasoning`.

# %% tags=["drawing"]
comparison = arena.recorded_comparison("on_reasoning").only("dense PPO", "SP³O", "GRPO")
assert comparison.gain("SP³O", "dense PPO").value > 0 > comparison.gain("SP³O", "dense PPO").low
assert abs(comparison.gain("SP³O", "GRPO").value) < 0.03
arena.against_the_first(
    comparison,
    "SP³O is ahead of dense PPO on average, though not surely, and only level with GRPO.",
)

# %% [markdown]
# At $\lambda = 1$ a critic is only a baseline, and a baseline helps by being *near* the truth. Following its jumps is not enough.
#
# ## On real text
#
# The benchmark holds a second real critic, fitted to the same completions as the first, with anchors after a warm-up.


# %%
def from_a_recorded_critic(name: str, lam: float) -> arena.Grade:
    def estimate(batch: grpo.Batch) -> Tensor:
        return ppo.gae(batch.rewards, batch.recorded(name), batch.completion_mask, lam)

    return arena.grade_in_english(estimate)


english = {
    f"{kind}, λ = {lam}": from_a_recorded_critic(name, lam)
    for lam in (1, 0)
    for kind, name in {"dense": "ppo_values", "3 anchors": "sp3o_values"}.items()
}

# %% tags=["drawing"]
assert all(grade.agreement.value < 0.1 for grade in english.values())
assert english["3 anchors, λ = 0"].agreement.high < 0
arena.grade_table(
    english,
    "With anchors or without, so little training leaves a real critic flat. At λ = 0 it then blames the last line, which is seldom the guilty one.",
)

# %%
qwen = pretrained_choice()  # None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    sparse_method = SP3O(warm_up=profile.size(20, smoke=0), learning_rate=1e-4)
    training.CreditGRPOTrainer(qwen, method=sparse_method, peft_config=lora, **trl_recipe()).train()

# %% [markdown]
# ## What it spends
#
# SP³O costs what PPO does, and anchors are free. So if you already train a critic on completions of thousands of tokens, they are cheap to try. For Qwen3-4B the paper reports a mean accuracy of 45.6% over seven sets of maths problems, against 37.6% for dense PPO and 36.6% with three random positions. Its tables have no error bars, and it admits a noticeable spread between runs.
#
# Our completions are a hundred times shorter, so our results do not refute that. They do show that anchors cannot help a critic that is unable to tell states apart.
#
# ### How ours departs from the paper
#
# - The paper trains whole models of 4 and 8 billion weights, in batches of 512.
# - It gives a very long completion a fourth anchor, at 95%. Without that, its models began to repeat themselves.
# - Its code clips the value's change. Our library's `SP3O` has both the clip and the fourth anchor.
#
# ## Summary
#
# - Critics are flat because they have not reached their optimum, and not because the loss prefers it.
# - SP³O trains the critic at a few distant anchors. Whether that helps depends on how much the other positions repeat them.
# - Judge a critic's shape by its centred error, and not only by how much it moves.
#
# ### Questions to think about
#
# **1.** Does equation (2) still hold with three anchors?

# %% [markdown]
# ### BEGIN SOLUTION
# Yes, with the mean and the variance taken over the three. Anchors do not remove the penalty. They only stop charging for movement at the other positions, and they stop rewarding it there too.
# ### END SOLUTION

# %% [markdown]
# **2.** Why would three *random* positions not invent jumps, as the anchors did? What does the paper's result for them show?

# %% [markdown]
# ### BEGIN SOLUTION
# Every position of a completion is equally likely to be drawn, so their expected loss is the dense one, with more noise. In the paper they did slightly worse than dense training, so it matters *where* the anchors are. Their number matters too: with 16 or 64 evenly spaced anchors, its training reward falls towards dense PPO's.
# ### END SOLUTION

# %% [markdown]
# ### Read the original
#
# Y. Li et al. (2026), *Rethinking Critic Learning in PPO: Understanding and Mitigating Value Flattening*, arXiv 2609.18708. Its equation 5 is our (2), and its equation 6 the sparse loss. Section 5.3 varies the number and the places of the anchors. The rounding in (3) is from the authors' code, Dodojordi/SP3O, against whose outputs our library is tested.

# /// slides
# ## A real critic is flat
# ![The true value falls off a cliff]()
# **Would it do better or worse, if we trained it at only three tokens of each completion?**
#
# ## SP³O trains the critic at a few anchors
# ![SP³O is PPO with]()
#
# ## Two measures of a critic's shape
# $$\text{jump slope} = \frac{\sum \Delta v\, \Delta V}{\sum (\Delta V)^2}$$
# The truth falls by 0.8, and the critic by 0.2. **What is the slope?**
# . . .
# 0.25. The **centred error** also counts moves that the truth does not make.
#
# ## The loss hides a penalty on movement
# $$\frac1T \sum_t (v_t - R)^2 = (\bar v - R)^2 + \frac1T \sum_t (v_t - \bar v)^2$$
# **So does it prefer a flat critic?**
# . . .
# | The critic says | First term | Penalty | Loss |
# |---|---|---|---|
# | 0.5, and 0.5 again | 0.25 | 0 | 0.25 |
# | 0.5, and then the truth | 0.0625 | 0.0625 | 0.125 |
# Notes: A coin is tossed between two positions. The loss has the right optimum.
#
# ## The whole method
# 1. Give every token $R - v_t$.
# 2. Fit the critic at 30%, 60% and 90% of each completion.
# 3. Begin with 20 batches in which only the critic learns, at every position.
#
# ## Nothing holds a critic away from its anchors
# ![Both critics read the same]()
#
# ## Our positions are not copies of each other
# ![Gradients overlap]()
#
# ## Anchors know the future
# A right completion of 10 tokens and a wrong one of 20 share their first 8.
#
# **What does the sparse critic learn at positions 3 and 6?**
# . . .
# 1 and 0, where the truth is 0.5. Being an anchor gives the outcome away.
#
# ## What to remember
# - A flat critic has failed to reach its optimum.
# - Anchors are free, and pay only if the other positions repeat them.
# - A critic that moves more is not always a better one.
# Notes: To discuss: what is the cheapest experiment that would tell whether the gain needs long completions?
# ///
