# /// chapter
# part = "Foundations"
# activity = "See a model blamed for the wrong tokens, and test your prerequisites"
# lecture_minutes = 25
# all_minutes = 35
# objectives = "Read the credit lens. Tell broadcast credit from true credit. Confirm the set-up and the prerequisites."
# misconceptions = "*A correct step earns credit.* It earns none if the model always gets it right. *The model's mistakes are random slips.* Here it prefers them."
# discuss = "Who should get the credit for a goal in football? What would you have to know about the team to say?"
# ///

# %% [markdown]
# # 00 · Start here
#
# A language model writes dozens of *tokens*, which are words or pieces of words, and then a verifier tells it one thing: right or wrong.
# Which of those tokens earned the verdict? This is the **credit assignment problem**, and this course is about ways to answer it.
#
# In the next five minutes you will watch a small model solve a problem, fail another, and take the blame for the wrong tokens.
# The rest of the chapter, about half an hour, checks your set-up and your prerequisites.
#
# Run a cell with **Shift+Enter**. Everything runs on your own processor, with no network.

# %% [markdown]
# ## A model solves a problem
#
# Our first task is a chain of arithmetic. Start from a digit, apply each operation in turn, and work modulo 10, so that 8 + 3 gives 1 and 2 − 4 gives 8.
# The model has the architecture of Qwen3, an open language model, shrunk until it trains on a laptop. It begins each line with a filler word, which plays the part of the chatter in a real model's reasoning.

# %%
import torch
from torch import Tensor

from course import policies, tasks, views
from course.chapters.figures.start_here import slider_test
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.episode_level.grpo import GRPO, DrGRPO
from course.credit.oracle import Oracle
from course.truth import near_exact_error, true_credit

profile = begin_chapter(0)

# %%
task = tasks.ArithmeticChains(length=3)
policy = policies.load_language_policy("tiny")

easy = tasks.Chain(start=1, operations=("+3", "*3", "+3"))
attempts = policy.play(task, [easy], group_size=8, seed=0)
solved = int(attempts.rewards.argmax())
print(task.prompt(easy) + attempts.completions[solved])
print("reward:", attempts.rewards[solved].item())

# %% [markdown]
# ## It fails another
#
# The model learned from text with a few stubborn mistakes in it, much as a large model does.
# Here are eight attempts at a second problem. The reward is 1 if the final answer is right and 0 if it is not.
#
# **Before you go on,** find the mistake in the attempt that is printed. How many of its tokens deserve any blame?

# %%
hard = tasks.Chain(start=1, operations=("+3", "*7", "-4"))
group = policy.play(task, [hard], group_size=8, seed=0)
failed = int(group.rewards.argmin())
print(task.prompt(hard) + group.completions[failed])
print("rewards of all eight:", group.rewards.tolist())

# %% [markdown]
# ## It is blamed for the wrong tokens
#
# A widely used way to learn from such rewards, the GRPO family of chapter 04, compares each attempt with the others on the same problem, its *group*.
# In its plainest form it takes the attempt's reward, subtracts the group's mean, and gives that one number to *every* token. We call this **broadcasting**. (The code's name for this plain form, `DrGRPO`, is explained in chapter 05.)
#
# Our model is small enough that we can also work out the **true credit** of each token: how much writing it changed the chance of a right answer.
# The figure below is the **credit lens**, which puts the two side by side. You will meet it in every chapter. Point at a token for its numbers. Then **click the wrong result**, to see how the completion tends to end from just before it and just after it.

# %%
broadcast = DrGRPO().credit(group, Context(task, policy))
truth = true_credit(task, policy, group)

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    group,
    {"broadcast": broadcast},
    truth,
    row=failed,
    caption="One token lost the point, and every token takes the blame. "
    "Each panel has its own scale, and the arrow is a line break.",
)

# %%
harmful = truth.advantages[failed] < -0.05
print(f"{int(harmful.sum())} of {int(group.lengths[failed])} tokens did real harm.")
assert attempts.rewards[solved] == 1 and group.rewards[failed] == 0
assert harmful.sum() == 1 and (broadcast[failed, group.mask[failed]] < 0).all()

# %% [markdown]
# Step b) is wrong: 4 × 7 = 28, so it should say `x=8`. Step c) then carries on from the bad number, and by that time there is nothing left to lose.
# Yet broadcasting pushes down the sound first step, the filler words and even the line breaks, just as hard as the mistake.
#
# It works all the same, because over many attempts the unfair pushes cancel and the fair ones add up. Chapter 03 measures the price of waiting for that.
#
# ## Try the lens
#
# First a test. Drag this slider, and the cell under it should change its colour and number.
# If you see no slider, run `python run.py doctor` (or `course doctor`) in a terminal, then reload this page.

# %%
slider_test()

# %% [markdown]
# Now the lens itself. **Predict first:** the slider changes the result of step b), and the completion goes on soundly from there. If you drag it to 8, which tokens will *truly* deserve the credit for the success, and which will broadcasting reward?
# The *oracle* among the methods is the imaginary method that knows the truth.

# %%
methods = {"broadcast": DrGRPO(), "GRPO": GRPO(), "oracle": Oracle()}
scenes, completions = {}, list(group.completions)
for result in range(10):
    completions[failed] = task.rewrite(hard, group.completions[failed], 1, result)
    changed = policy.replay(task, hard, completions)
    scenes[f"x={result}"] = views.scene(task, policy, changed, methods, shown=[failed])

# %% tags=["drawing"]
views.Lens(
    scenes,
    "Only the result of step b) truly matters, and broadcasting never says so.",
    control="Step b) says",
    start=list(scenes).index(group.completions[failed].splitlines()[1].split()[-1]),
)

# %% [markdown]
# ## How we know the truth
#
# Every method in this course is graded against the true credit, and each figure says how that was found.
#
# | Kind | How | Where |
# |---|---|---|
# | **exact** | Add up every possible future | Tasks small enough to write as a table |
# | **near-exact** | The same, assuming that the model looks only at its last result and keeps to its usual layout | The tiny model on arithmetic |
# | **reference** | Let the model finish the completion many times, and average the rewards | Any language model |
#
# An assumption needs checking. This cell picks some half-written completions and compares their near-exact chance of success with the average of many completions.

# %%
gap, noise = near_exact_error(task, policy, group, states=profile.size(24, smoke=2))
print(f"typical gap {gap:.3f}; sampling noise alone would give {noise:.3f}")
if profile.full_size:
    assert gap < 0.05

# %% [markdown]
# ## The same thing in English
#
# None of this is special to our toy. Here is a real pretrained model, small enough for a laptop, working on word problems. Its truth cannot be computed, so the lens shows the **reference**: we let it finish the completion 32 times from the start of each line. The lens opens on a failed completion. Find the slip, and then see what broadcasting does to the line before it. Click a line for its rollouts.

# %% tags=["drawing"]
views.in_english(
    "GRPO",
    problem="apples",
    caption="The first line nearly won the point, and the second threw it away. GRPO blames both alike.",
)

# %% [markdown]
# ## A tour of the course
#
# <!-- tour -->
#
# Allow up to two hours for each. Those from 16 on are optional. The `solutions` folder holds every chapter with its exercises solved and its questions answered. The [glossary](../docs/glossary.md) explains terms, and the [notation page](../docs/notation.md) explains symbols.
#
# Commands are written `python run.py X` in a clone of the repository, and `course X` if you installed the package.
# `course progress` shows which exercises pass. `course reset 04` gives you a fresh chapter 04, and keeps a copy of your work.
#
# ## Test your prerequisites
#
# You need derivatives, expectations and a little PyTorch. You need no reinforcement learning. If these three exercises take you under a quarter of an hour, you are ready.
#
# Every exercise works the same way. Fill in the function and run its cell. The `@checked` line tests it at once and, if it recognises your mistake, names it.
# Until your function is right the library's version stands in for it, so the rest of the chapter always runs.
#
# ### Exercise 1: an expectation (2 minutes, 1 line)
#
# Outcome $i$ has probability $p_i$ and pays the reward $r_i$. Return the expected reward.
#
# <details><summary>Hint</summary>
#
# An expectation is a sum in which each outcome is weighted by its probability.
# </details>


# %%
@checked
def expected_reward(probabilities: Tensor, rewards: Tensor) -> Tensor:
    """Both arguments have shape (outcomes,). Return a scalar."""
    ### BEGIN SOLUTION
    return (probabilities * rewards).sum()
    ### END SOLUTION


# %% [markdown]
# ### Exercise 2: from logits to log-probabilities (5 minutes, 2 lines)
#
# At each position a language model gives one number, a *logit*, for every token in its *vocabulary*, the list of tokens that it knows. A softmax turns the logits into probabilities, and one token is drawn at random from them.
# Return the log-probability of the token that was actually written at each position.
#
# <details><summary>Hint</summary>
#
# Use `log_softmax` over the vocabulary. Then `table[torch.arange(len(tokens)), tokens]` picks one entry from each row.
# </details>


# %%
@checked
def token_logprobs(logits: Tensor, tokens: Tensor) -> Tensor:
    """logits: (time, vocabulary). tokens: (time,) integers. Return (time,)."""
    ### BEGIN SOLUTION
    table = logits.log_softmax(dim=1)
    return table[torch.arange(len(tokens)), tokens]
    ### END SOLUTION


# %% [markdown]
# ### Exercise 3: ignoring the padding (3 minutes, 1 line)
#
# Completions differ in length, so a batch pads the short ones and carries a *mask* that is true on the real tokens. Return the mean of the real entries.
#
# <details><summary>Hint</summary>
#
# Indexing a tensor with a boolean mask keeps only the entries where the mask is true.
# </details>


# %%
@checked
def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Both arguments have shape (rows, time). Return a scalar."""
    ### BEGIN SOLUTION
    return values[mask].mean()
    ### END SOLUTION


# %% [markdown]
# Your three functions are enough to question the model. How sure was it of each token of the failed attempt?

# %%
with torch.no_grad():
    logits = policy.next_token_logits(group.prompt_ids, group.prompt_mask, group.tokens)
logprobs = torch.stack([token_logprobs(logits[i], group.tokens[i]) for i in range(len(group))])

mistake = logprobs[failed, harmful].exp().item()
chance = expected_reward(torch.tensor([mistake, 1 - mistake]), torch.tensor([0.0, 1.0]))
print(f"mean probability of a token:         {masked_mean(logprobs.exp(), group.mask):.2f}")
print(f"probability of the mistake:          {mistake:.2f}")
print(f"success, if nothing else went wrong: {chance:.2f}")
print(f"success, by the near-exact truth:    {truth.values[failed, 0]:.2f}")
assert mistake > 0.5

# %% [markdown]
# The mistake is no accident: the model prefers it to the right result. Always taking the likeliest token would make things worse here, so the weights themselves must change. Chapter 01 shows how a reward can change them.
#
# ## Summary
#
# - One reward arrives after many tokens, and usually only a few of them mattered.
# - Broadcasting gives them all the same credit.
# - On small tasks we can compute the true credit, and so grade any method against it.
#
# ### A question to think about
#
# The first step of the failed attempt is correct, yet its true credit is close to zero. Why is it not large and positive?

# %% [markdown]
# ### BEGIN SOLUTION
# The model almost always gets that step right, so the chance of success had already counted on it. True credit measures how much better a token was than what the model usually writes there. It does not measure whether the token is correct.
# ### END SOLUTION

# /// slides
# ## A model writes many tokens, and hears one verdict
# A **token** is a word, or a piece of one. A completion has dozens.
# . . .
# A **verifier** reads the final answer, and pays a **reward**: 1 if it is right, and 0 if not.
# . . .
# **Which of the tokens earned that reward?**
#
# This is the credit assignment problem.
# Notes: Ask who should get the credit for a goal in football, and what they would need to know about the team to say.
#
# ## Our first task is a chain of arithmetic
# Start from a digit, and apply each operation.
#
# Work modulo 10, so 8 + 3 gives 1.
# ![reward: 1.0]()
# Notes: The model is a Qwen3, shrunk until it trains on a laptop. The filler word on each line plays the part of a real model's chatter.
#
# ## How many of these tokens deserve any blame?
# The same model fails another problem. **Find its mistake.**
# ![rewards of all eight]()
# Notes: Step b) is wrong: 4 × 7 = 28, so it should say 8. Step c) is sound, given the bad number. Collect answers before you go on.
#
# ## Broadcasting gives every token the same number
# Make several attempts at one problem. They form a **group**.
# . . .
# $$\text{credit} = \text{this attempt's reward} - \text{the group's mean reward}$$
# . . .
# Copy that number to *every* token of the attempt.
#
# Training makes a token likelier if its credit is positive, and less likely if it is negative.
# Notes: This is the plainest form of GRPO, which chapter 04 builds.
#
# ## True credit is a change in the chance of success
# Just before a token, the model has some chance of reaching the right answer.
# . . .
# Just after it, the model has another.
# . . .
# $$\text{true credit} = \text{the chance after} - \text{the chance before}$$
#
# Our model is small enough for us to work both out.
#
# ## One token lost the point, and all take the blame
# ![One token lost the point]()
# Notes: This is the credit lens, which returns in every chapter. Click the wrong result, and read out a rollout from just before it and one from just after.
#
# ## Suppose that step b) had been right
# ```text
# think: a) +3 b) *7 c) -4 from x=1
# well a) +3 x=4
# hmm b) *7 x=8
# now c) -4 x=4
# <answer> x=4 </answer>
# ```
# **Which tokens truly deserve the credit? Which will broadcasting reward?**
#
# ## Only the result of step b) matters
# ![Only the result of step b]()
# Notes: Drag the slider to 8. The oracle is the imaginary method that knows the truth.
#
# ## Why does a correct step earn almost nothing?
# The step `a) +3 x=4` is correct. Yet its true credit is close to zero.
# . . .
# The model almost always gets it right, so the chance of success had already counted on it.
# . . .
# **Credit compares a token with what the model usually writes.** It does not mark it right or wrong.
# Notes: This is the commonest misconception of the first week. Let them argue before you go on.
#
# ## Was the mistake just bad luck?
# The model wrote 4 × 7 → 1. **What probability did it give that result?**
# . . .
# ![probability of the mistake]()
# It *prefers* the mistake. Taking the likeliest token would be worse, so the weights must change.
# Notes: It learned from text with a few stubborn mistakes in it, much as a large model does.
#
# ## Broadcasting is unfair, and works all the same
# A sound step appears in good completions and in bad ones. Its pushes cancel.
# . . .
# A mistake appears mostly in bad ones. Its pushes add up.
# . . .
# The cancelling takes many attempts. **Better credit might need fewer.**
# Notes: Chapter 01 proves that the pushes cancel, and chapter 03 measures the price of waiting.
#
# ## We grade every method against the truth
# | Kind of truth | How we find it | Where |
# |---|---|---|
# | **exact** | Add up every possible future | Small tables |
# | **near-exact** | The same, if the model reads only its last result | The tiny model |
# | **reference** | Finish the completion many times, and average | Any model |
# Notes: Near-exact truth also assumes that the model keeps to its usual layout. The notebook checks it against sampled rollouts, and the gap is about what sampling noise would give.
#
# ## A real model is blamed in the same way
# ![The first line nearly won]()
# Notes: This truth is a reference, from 32 rollouts at the start of each line. Have them find the slip. Then ask what broadcasting does to the line before it.
#
# ## Every exercise checks itself
# ```python
# @checked
# def expected_reward(probabilities, rewards):
#     raise NotImplementedError
# ```
# - Fill in the function, and run its cell.
# - If the check knows your mistake, it names it.
# - Until yours is right, the library's version stands in.
# Notes: They need derivatives, expectations and a little PyTorch, but no reinforcement learning. If the three exercises take under a quarter of an hour, they are ready.
#
# ## What to remember
# - One reward arrives after many tokens, and usually only a few of them mattered.
# - Broadcasting gives them all the same credit.
# - On small tasks we can compute the true credit, and so grade any method against it.
# ///
