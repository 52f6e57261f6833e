# /// chapter
# question = "What goes wrong in real runs of GRPO, and what do its relatives change?"
# activity = "Write RLOO and DAPO in your own loop, and reproduce R1-Zero in small"
# lecture_minutes = 50
# all_minutes = 100
# objectives = "Recognise zero-variance groups, difficulty bias and length bias. Explain why completions lengthen. Say when a KL penalty helps."
# misconceptions = "*Dividing by the standard deviation is mere tidying.* It reweights prompts. *Checking emerges from nothing.* RL strengthens a habit that the model already had."
# discuss = "Is extra weight on hard prompts a fault or a feature? What task would give DAPO's fixes a fair test?"
# ///

# %% [markdown]
# # 05 · GRPO in practice
#
# You have a GRPO that works. This chapter is about the ways in which it quietly wastes samples or optimises the wrong thing, and about three relatives that answer them: RLOO, Dr. GRPO and DAPO. Each is a small change to your own file.
#
# Here is a group from a real model, in which every completion is wrong. There could hardly be a clearer lesson.
#
# **Predict:** how hard will GRPO push against these mistakes?

# %%
import itertools

import torch
from peft import LoraConfig
from torch import Tensor

from course import arena, experiments, policies, tasks, training, views
from course.chapters.english import ALL_WRONG
from course.chapters.figures.grpo_in_practice import (
    habits,
    push_per_token,
    side_by_side,
    with_and_without_the_penalty,
)
from course.chapters.frame import begin_chapter, checked
from course.chapters.pretrained import pretrained_choice, trl_recipe
from course.credit import GRPO
from course.experiments.runs import watch

profile = begin_chapter(5)

# %%
import grpo  # Your file from lab 04b, or the solved one if you have none.

# %% tags=["drawing"]
views.in_english(
    "GRPO",
    **ALL_WRONG,
    others=False,
    caption="GRPO learns nothing from a group whose rewards are all equal, although the reference shows what was lost.",
)

# %% [markdown]
# ## Zero-variance groups
#
# Not at all. A **zero-variance group** costs as much to sample as any other, and gives no gradient. If each completion succeeds with probability $p$, then $G$ of them are all right or all wrong with probability
#
# $$p^G + (1 - p)^G.$$
#
# For $p = 0.5$ and $G = 8$ that is under 1%. But $p$ belongs to the *prompt*, and most prompts are easier or harder than the average.

# %%
model, tokenizer = grpo.load("tiny")
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
groups = grpo.collect(model, tokenizer, held_out[:128], grpo.Config()).rewards.view(-1, 8)
success = groups.mean()
expected = success**8 + (1 - success) ** 8
found = (groups.std(dim=1) == 0).float().mean()
print(f"success {success:.2f}, which suggests {expected:.0%} zero-variance groups")
print(f"zero-variance groups in fact: {found:.0%}")
assert found > expected + 0.1

# %% [markdown]
# So always log that share itself. TRL calls it `frac_reward_zero_std`.
# The answer in **DAPO** (Yu et al., 2025) is **dynamic sampling**: throw such groups away, and keep sampling until the batch is full. Each update gets more signal, but the discarded completions are still paid for.
#
# ## Difficulty bias
#
# Dividing by the standard deviation looks like harmless tidying. But with rewards of 0 and 1 it is about $\sqrt{p(1-p)}$. That is 0.5 for a prompt with $p = 0.5$, and 0.3 for one with $p = 0.1$. So the division gives extra weight to the hardest and the easiest prompts.
#
# **Dr. GRPO** (Liu et al., 2025) simply drops the division. **RLOO**, REINFORCE leave-one-out (Ahmadian et al., 2024), drops it too, and compares each completion with the mean of the *others*:
#
# $$\hat A_i = R_i - \frac{1}{G - 1} \sum_{j \ne i} R_j. \tag{1}$$
#
# That baseline does not depend on the completion, so by chapter 01 it adds no bias. The rewards $[1, 0, 0, 0]$ give $[1, -\tfrac13, -\tfrac13, -\tfrac13]$.
#
# ### Exercise 1: RLOO (10 minutes, 4 lines)
#
# This is the form that every method has from now on: a batch goes in, and an advantage for each token comes out.
#
# <details><summary>Hint</summary>
#
# You need no loop. The others' total is the group's total minus your own reward.
# </details>


# %%
@checked
def rloo_advantages(batch: grpo.Batch) -> Tensor:
    """Return (completions, time)."""
    ### BEGIN SOLUTION
    rewards = batch.rewards.view(-1, batch.num_generations)
    others_total = rewards.sum(dim=1, keepdim=True) - rewards
    baselines = others_total / (batch.num_generations - 1)
    return (rewards - baselines).view(-1, 1) * batch.completion_mask
    ### END SOLUTION


# %% [markdown]
# We can find each method's bias exactly. Take a prompt with one decision, which succeeds with probability $p$. By chapter 01, the score for the right answer's logit is $1 - p$ after a success and $-p$ after a failure, which is $R - p$. So the true gradient is $\mathbb{E}[R(R-p)] = p(1-p)$.
# A group of 8 has only 256 possible lists of rewards, so we add them all up.

# %%
outcomes = torch.tensor(list(itertools.product([0.0, 1.0], repeat=8)))
centred = outcomes - outcomes.mean(dim=1, keepdim=True)
estimates = {
    "GRPO": centred / (outcomes.std(dim=1, keepdim=True) + 1e-4),
    "Dr. GRPO": centred,
    "RLOO": centred * 8 / 7,  # R - (8 * mean - R) / 7 is 8/7 of R - mean.
}
p = torch.linspace(0.02, 0.98, 49)[:, None, None]
probabilities = (p**outcomes * (1 - p) ** (1 - outcomes)).prod(dim=2)
weight = {}
for name, estimate in estimates.items():
    gradients = (estimate * (outcomes - p)).mean(dim=2)
    weight[name] = (probabilities * gradients).sum(dim=1) / (p * (1 - p)).flatten()

# %% tags=["drawing"]
assert (weight["RLOO"] - 1).abs().max() < 1e-4 and weight["GRPO"][0] > 1.3 * weight["GRPO"][24]
views.plot(
    views.Panel(
        [views.Line(name, p.flatten(), values) for name, values in weight.items()],
        "the prompt's probability of success",
        "expected gradient / true gradient",
        ylim=(0, 3),
    ),
    caption="GRPO gives extra weight to the hardest and the easiest prompts. "
    "RLOO is exact, and Dr. GRPO is off by a constant 7/8. Exact sums for groups of 8.",
    alt="GRPO's curve is U-shaped, from about 2.4 at the ends to 1.75 in the middle. "
    "The other two are flat, near one.",
)

# %% [markdown]
# A constant factor only rescales the learning rate. A factor that depends on the prompt changes what is being optimised. That may even be welcome, but it should be a choice.
#
# ## Length bias
#
# GRPO's paper also divides each completion's terms by its length $T_i$. Three kinds of **loss aggregation** are in common use. They differ in the weight of one token in a batch of $N$ completions:
#
# | Aggregation | Weight of a token | Used by | TRL's `loss_type` |
# |---|---|---|---|
# | sequence | $1 / (N T_i)$ | GRPO | `"grpo"` |
# | token | $1 / \sum_j T_j$ | DAPO, and your file | `"dapo"`, the default |
# | constant | $1 / (N T_{\max})$, with $T_{\max}$ the length limit | Dr. GRPO | `"dr_grpo"` |
#
# ### Exercise 2: the three aggregations (10 minutes, 6 lines)
#
# Return each token's weight, and 0 on the padding. A loss is then `(weights * per_token).sum()`.


# %%
@checked
def token_weights(mask: Tensor, aggregation: str, max_length: int) -> Tensor:
    """mask: (completions, time). aggregation: "sequence", "token" or "constant"."""
    ### BEGIN SOLUTION
    count = len(mask)
    if aggregation == "sequence":
        return mask / (count * mask.sum(dim=1, keepdim=True))
    if aggregation == "token":
        return mask / mask.sum()
    return mask / (count * max_length)
    ### END SOLUTION


# %% [markdown]
# **Predict first:** under the sequence aggregation, if a completion is going to be wrong, is it better off short or long? Then switch to the others.

# %%
push_per_token(token_weights)

# %% [markdown]
# The sequence aggregation divides a completion's credit or blame among its tokens, so a long completion gets less on each. Brevity is favoured when the model is right, and rambling when it is wrong. The authors of Dr. GRPO found that without this division, their model's *wrong* completions stopped growing.
#
# ## DAPO
#
# DAPO makes four changes. You have met two, dynamic sampling and the token aggregation.
#
# The third is **clip-higher**. With $\varepsilon = 0.2$, a token of probability 0.01 is clipped once it reaches 0.012, which makes rare good ideas slow to grow. DAPO raises the upper $\varepsilon$ to 0.28. Like any clip, it acts only when a batch is used more than once.
#
# The fourth concerns **overlong completions**. One that is truncated earns nothing, even if its reasoning was sound, so its reward is noise. The paper tries two answers: leave such completions out of the loss, and warn the model off the limit with a penalty that sets in gradually. With a buffer of $B$ tokens,
#
# $$\text{penalty} = \operatorname{clip}\Big(\frac{T_{\max} - B - T_i}{B},\ -1,\ 0\Big). \tag{2}$$
#
# With a limit of 100 and a buffer of 20, a completion of 80 tokens loses nothing, one of 90 loses 0.5, and one of 100 loses 1.
#
# ### Exercise 3: DAPO's advantages (15 minutes, 8 lines)
#
# Add the penalty to the rewards, with a buffer of a fifth of `batch.max_completion_length`. Then standardise within each group, as GRPO does. Give 0 to any completion that has reached the limit.


# %%
@checked
def dapo_advantages(batch: grpo.Batch) -> Tensor:
    """Return (completions, time)."""
    ### BEGIN SOLUTION
    limit = batch.max_completion_length
    buffer = limit / 5
    lengths = batch.completion_mask.sum(dim=1)
    penalties = ((limit - buffer - lengths) / buffer).clamp(-1, 0)
    rewards = (batch.rewards + penalties).view(-1, batch.num_generations)
    standardised = (rewards - rewards.mean(dim=1, keepdim=True)) / (
        rewards.std(dim=1, keepdim=True) + 1e-4
    )
    kept = standardised.flatten() * (lengths < limit)
    return kept[:, None] * batch.completion_mask
    ### END SOLUTION


# %% [markdown]
# ## In your own loop
#
# Swapping the method is one argument. The limit is raised here, so that a sound completion of 28 tokens is clear of DAPO's buffer.

# %%
histories = {}
final = {}
for name, method in {
    "GRPO": grpo.advantages,
    "RLOO": rloo_advantages,
    "DAPO": dapo_advantages,
}.items():
    trainee, _ = grpo.load("tiny")
    config = grpo.Config(steps=profile.size(100, smoke=2), max_completion_length=40)
    histories[name] = grpo.train(trainee, tokenizer, draw_problem, config, advantage_fn=method)
    final[name] = grpo.evaluate(trainee, tokenizer, held_out)["success"]

# %% tags=["drawing"]
if profile.full_size:
    assert min(final.values()) > success + 0.25
views.training_curves(
    histories,
    ["reward", "frac_reward_zero_std"],
    f"All three learn. Held-out success goes from {success:.2f} to "
    f"{', '.join(f'{value:.2f}' for value in final.values())}. One seed each cannot rank them.",
    smooth=10,
)

# %% [markdown]
# To rank methods we need more seeds, and each method needs its own tuned learning rate. Such comparisons take too long to run here, so they are recorded.
# A run is summed up by its **mean success**: the area under its learning curve, over a fixed budget. We take that area twice, for equal *episodes* and for equal *tokens*, which charges a method for all that it writes and reads. Every later chapter uses the same two measures.
#
# This one is on chapter 03's `reasoning`, where lengths vary severalfold and many early groups have no variance. So the faults are present. Its DAPO has dynamic sampling too.

# %% tags=["drawing"]
family = arena.recorded_comparison("on_reasoning").only("GRPO", "Dr. GRPO", "DAPO")
assert all(family.gain(name, "GRPO").low < 0 for name in ("Dr. GRPO", "DAPO"))
arena.against_the_first(family, "Neither relative is shown to learn faster than GRPO here.")

# %% [markdown]
# There is one thing that none of them changes, and the **benchmark in English** shows it. It holds several hundred completions of SmolLM2-360M to word problems, like the one that opened this chapter. Each line has a reference advantage, from 32 rollouts before it and after it. From here on, every method is graded on it, in a second or two.
#
# Its first score is how often an estimator finds the *decisive step*, the line that changed the value most. The second, *agreement*, is the correlation with the reference *within* a completion, once each completion's own mean is taken out. The *ceiling* is what the truth itself would score against so noisy a reference.

# %%
grades = {
    "RLOO": arena.grade_in_english(rloo_advantages),
    "DAPO": arena.grade_in_english(dapo_advantages),
}

# %% tags=["drawing"]
assert all(grade.agreement.value == 0 for grade in grades.values())
arena.grade_table(
    grades,
    "One number for a completion says nothing about its steps. It finds the decisive one only by chance.",
)

# %% [markdown]
# ## R1-Zero in small
#
# DeepSeek-R1-Zero applied GRPO directly to a pretrained model, with no SFT first. One rule checked the final answer, and another that the completion used the required tags.
# The first version of the paper reports a rise from 15.6% to 71.0% on the AIME 2024 mathematics contest, and the second has 77.9%. What made it famous is that the completions grew longer and began to re-examine their own steps, although nothing rewarded either.
#
# The model for `reasoning` was pretrained on a careless writer, who often **leaps** over two operations in one line, and only now and then **checks** a step. We reward the final answer and nothing else. These completions are long, so the cell uses our library's faster loop.
#
# **Predict:** will the completions get shorter or longer? What will become of the leaps, and of the checks?

# %%
reasoning = tasks.Reasoning()
reasoner = policies.load_language_policy("tiny-reasoner", lora_layers="last_mlp", seed=10)
question = tasks.Reasoning(length=6, shortest=6).problems(1, seed=0, split="held_out")
before = reasoner.play(reasoning, question, group_size=64, seed=0)

settings = training.Settings(
    steps=profile.size(200, smoke=2), learning_rate=0.008, tether=0.02, weight_decay=0.3, seed=10
)
learner = training.Learner(reasoning, reasoner, GRPO(), settings)
run = list(watch(learner, every=20, metrics=["length", "reward/checks", "reward/leaps"]))
after = reasoner.play(reasoning, question, group_size=64, seed=0)

# %% tags=["drawing"]
if profile.full_size:
    assert run[-1]["success"] > 0.8 and run[-1]["length"] > 1.5 * run[0]["length"]
    assert run[-1]["reward/leaps"] < 0.1 and run[-1]["reward/checks"] > 4
habits(run)

# %% tags=["drawing"]
side_by_side(
    {"Before": before.completions[0], "After": after.completions[0]},
    f"Of 64 completions to this problem, {before.success.sum()} were right before training and "
    f"{after.success.sum()} after it. A leap has an `and` in it, and a check begins with `wait`.",
)

# %% [markdown]
# Nothing rewarded length. Completions that leapt were more often wrong, and completions that checked were more often right, so the advantages pushed on both habits. Length is the by-product.
# Checking lasts because one mistake cannot be trained away: to this model `+3` and `*3` look alike, and only a check catches the slip.
#
# Do not read too much into a real model's growing length. The authors of Dr. GRPO argue that length bias causes part of it, and R1's second version reports a jump when the length limit was doubled.
# Notice, too, that our model did not invent checking. RL can strengthen only what is sometimes sampled, and they found self-reflection already in R1-Zero's base model.
#
# ## When a run collapses
#
# At too high a learning rate, our tiny models can lose even the skill that they began with. It goes in three stages.
#
# 1. A garbled completion gets lucky, as a guessed digit does one time in ten. Its odd token was very unlikely, so its score is large, and it dominates the batch's gradient.
# 2. Adam moves along an average of recent gradients, so it repeats that push for about ten steps. Garbled completions multiply.
# 3. Once every completion is garbled, no group has any variance. There is no gradient, and so no way back.
#
# What saves them is a pull that needs no reward. Our library's loop rescales each batch's advantages to a root mean square of 1, and subtracts $0.02 \log(\pi_\theta / \pi_\text{ref})$ from each token's. That is a small KL penalty, and is the setting `tether` above. It also uses weight decay, which shrinks the adapter towards the starting model.

# %% tags=["drawing"]
with_and_without_the_penalty()

# %% tags=["drawing"]
trials = experiments.load_recording("collapse")
ends = {guards: trials.finals(guards, "success") for guards in trials.by_label}
lost = {guards: int((end < 0.05).sum()) for guards, end in ends.items()}
assert lost["neither"] > lost["weight decay"] > lost["KL penalty"] == 0
views.table(
    ["with", "runs that end below 5%", "mean success at the end"],
    [[guards, f"{lost[guards]} of 10", f"{end.mean():.2f}"] for guards, end in ends.items()],
    "On this toy the KL penalty saves every run. Success starts at 0.20. From `course record collapse`.",
)

# %% [markdown]
# That is a fact about a tiny model, batches of 8, and a reward that a guess can win. It is not a law. **DAPO and Dr. GRPO both drop the KL penalty**, and so does TRL by default. Their batches hold hundreds or thousands of completions, so one lucky completion counts for little, and they want the model to move far from its start.
# If your own run collapses, lower the learning rate and enlarge the batch first.
#
# ## In TRL
#
# TRL's own trainer computes one advantage for each completion. Our subclass takes any function of a batch in its place, so yours runs there unchanged. `trl_recipe` holds the data, the reward function and the settings, which you write yourself in lab 05b.

# %%
qwen = pretrained_choice()  # None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    training.CreditGRPOTrainer(
        qwen, method=rloo_advantages, peft_config=lora, **trl_recipe()
    ).train()

# %% [markdown]
# ## Summary
#
# | Fault | Cause | Answer |
# |---|---|---|
# | Zero-variance groups | equal rewards | larger groups, or DAPO's dynamic sampling |
# | Difficulty bias | dividing by the standard deviation | RLOO or Dr. GRPO |
# | Length bias | dividing by each completion's length | the token or the constant aggregation |
# | Collapse | a lucky push, and then no variance | a lower learning rate, a larger batch, or a KL penalty |
# | The wrong tokens are blamed | one number for each completion | none of these |
#
# That last row is the rest of the course.
#
# ### Questions to think about
#
# **1.** RLOO and Dr. GRPO differ by the constant factor $G/(G-1)$. Why would a row for RLOO add nothing to our comparison?

# %% [markdown]
# ### BEGIN SOLUTION
# A constant factor cancels in Adam, which divides each update by the recent size of the gradient. So the two are in effect one method, and any gap between their rows would be noise.
# ### END SOLUTION

# %% [markdown]
# **2.** Suppose that we add a small reward for using the answer's tags, as R1-Zero did. Does shrinking it from 0.5 to 0.001 make GRPO care less about it?

# %% [markdown]
# ### BEGIN SOLUTION
# Only in groups where some completions are right and some are wrong. Where all are wrong, the format is the only difference between them, and dividing by the standard deviation blows it up to nearly full size. RLOO and Dr. GRPO keep it small beside the rewards of other groups.
# ### END SOLUTION

# %% [markdown]
# ### Read the originals
#
# - Q. Yu et al. (2025), *DAPO*, arXiv 2503.14476. Section 3 has one subsection for each change, and equation 13 is our (2). Its rewards are −1 and 1, and it makes 16 updates on each batch.
# - Z. Liu et al. (2025), *Understanding R1-Zero-Like Training*, arXiv 2503.20783. Section 3.1 names the two biases.
# - DeepSeek-AI (2025), *DeepSeek-R1*, arXiv 2501.12948. Read the section on R1-Zero.
# - A. Ahmadian et al. (2024), *Back to Basics*, arXiv 2402.14740, brought RLOO to language models. We know it second-hand, through TRL and verl.

# /// slides
# ## How hard does GRPO push against a group of failures?
# ![GRPO learns nothing from a group]()
# Notes: Not at all. This is a zero-variance group.
#
# ## The mean success hides zero-variance groups
# All $G$ are right or all wrong with probability $p^G + (1-p)^G$.
# ![zero-variance groups in fact]()
# Each prompt has its own $p$. DAPO's **dynamic sampling** throws such groups away, and samples more.
#
# ## Dividing by the standard deviation reweights prompts
# ![GRPO gives extra weight]()
# Notes: Dr. GRPO drops the division. RLOO drops it too, and compares with the mean of the others.
#
# ## There are three ways to aggregate the loss
# | Aggregation | Weight of a token | Used by |
# |---|---|---|
# | sequence | $1 / (N T_i)$ | GRPO |
# | token | $1 / \sum_j T_j$ | DAPO |
# | constant | $1 / (N T_{\max})$ | Dr. GRPO |
#
# **Under the first, is a wrong completion better off short or long?**
#
# ## A long wrong completion is pushed down less
# ![With the sequence aggregation]()
#
# ## DAPO makes four changes
# - Dynamic sampling
# - The token aggregation
# - Clip-higher: an upper $\varepsilon$ of 0.28
# - A gradual penalty near the length limit
# Notes: A token of probability 0.01 is otherwise clipped at 0.012.
#
# ## A method is one function in your loop
# ![All three learn]()
#
# ## Tuned equally, the relatives are hard to tell apart
# ![Neither relative is shown]()
# Notes: Mean success is the area under the learning curve. We take it for equal episodes and for equal tokens.
#
# ## None of them can tell one step from another
# ![One number for a completion says nothing]()
#
# ## Rewarded only for answers, the model starts to check
# ![Rewarded for answers alone]()
# Notes: Ask first whether completions will get shorter or longer. The model checked now and then from the start.
#
# ## A tiny model can collapse
# ![A run that reaches zero]()
# Notes: This is a toy with batches of 8. DAPO and Dr. GRPO drop the KL penalty, with far larger batches.
#
# ## What to remember
# - Log the share of zero-variance groups.
# - The two divisions in GRPO reweight prompts and lengths.
# - RL strengthens what is already sometimes sampled.
# - None of these fixes says which token mattered.
# ///
