# /// chapter
# part = "Foundations"
# activity = "See a model blamed for the wrong tokens, and test your prerequisites"
# lecture_minutes = 25
# all_minutes = 35
# objectives = "Read the credit lens. Tell broadcast credit from the true advantage. Confirm the set-up and the prerequisites."
# misconceptions = "*A correct step earns credit.* It earns none if the model always gets it right. *The model's mistakes are random slips.* Here it prefers them."
# discuss = "Who should get the credit for a goal in football? What would you have to know about the team to say?"
# ///

# %% [markdown]
# # 00 · Start here
#
# A language model writes hundreds of *tokens*, which are words or pieces of words. Then a program checks its answer, and tells it one thing: right or wrong.
# Which of those tokens earned the verdict? This is the **credit assignment problem**, and this course is about ways to answer it.
#
# Here is a real model, SmolLM2-360M-Instruct, at work. What it writes in answer to a prompt is called a **completion**. The program that checks it is the **verifier**, and the verdict, 1 or 0, is the **reward**.
#
# Run each cell with **Shift+Enter**. Everything runs on your own processor, with no network.

# %%
import torch
from torch import Tensor

from course import policies, tasks, views
from course.chapters.figures.start_here import slider_test
from course.chapters.frame import begin_chapter, checked
from course.credit import Context, DrGRPO, Oracle
from course.truth import near_exact_error, true_credit
from course.truth.english import load_english

profile = begin_chapter(0)
problem = load_english("development").groups[15]
print(problem.question.text, "\n")
print("".join(problem.completions[3].pieces[:-1]))  # Without its end token.

# %% [markdown]
# The answer is wrong, so the reward is 0. **Before you go on,** decide which line lost the point, and whether any line helped.
#
# ## Two answers
#
# The most widely used method of reinforcement learning (RL) for language models is GRPO, which chapter 04 builds. It samples a **group** of completions to the same prompt, and compares each one's reward with the group's mean.
# It gives that one number to *every* token of the completion, and training makes a token likelier if its number is positive. Papers call this a **sequence-level advantage**. We also call it **broadcasting**.
#
# We can do better, if we are willing to wait. Cut the completion before a line, and let the model finish it 32 times. Each such try is a **rollout**, and the share that succeed is the **value** of that point.
# A line's **advantage** is the value after it, minus the value before: how much it changed the probability of success.
#
# The figure below is the **credit lens**, which puts the two side by side. You will meet it in every chapter. Point at a token for its numbers, and **click a line** to read rollouts from before and after it.

# %% tags=["drawing"]
views.in_english(
    "GRPO",
    problem=15,
    episode=3,
    caption="One line lost the point, and GRPO blames every line alike. The curve shows the value, with 95% intervals.",
)

# %% [markdown]
# Broadcasting works all the same. A sound line turns up in good completions and in bad ones, so its pushes cancel, while those on a mistake add up. But that takes many completions, and measuring the truth took over a hundred rollouts for this one.
#
# That is the thread of the course: **credit has to be paid for.** Each method pays with something else, and each chapter asks when that is a bargain.
#
# ## A toy in which the truth is exact
#
# Rollouts are slow and noisy, so we also use a model that is small enough to see through. It has the architecture of Qwen3, an open language model, shrunk until it trains in seconds.
# Its task is a chain of arithmetic. Start from a digit, apply each operation in turn, and keep the last digit, so that 8 + 3 gives 1 and 2 − 4 gives 8. The filler word on each line plays the part of a real model's chatter.
#
# It learned from text with a few stubborn mistakes in it, much as a large model does. Find the one in this completion.

# %%
task = tasks.ArithmeticChains(length=3)
policy = policies.load_language_policy("tiny")  # In RL, the model that acts is called the policy.

hard = tasks.Chain(start=1, operations=("+3", "*7", "-4"))
group = policy.play(task, [hard], group_size=8, seed=0)
failed = int(group.rewards.argmin())
print(task.prompt(hard) + group.completions[failed])
print("rewards of all eight:", group.rewards.tolist())

# %% [markdown]
# Here we can work out the **true advantage** of every single token, with no rollouts. In the code, `DrGRPO` is broadcasting in its plainest form: the reward minus the group's mean.

# %%
broadcast = DrGRPO().credit(group, Context(task, policy))
truth = true_credit(task, policy, group)
harmful = truth.advantages[failed] < -0.05
print(f"{int(harmful.sum())} of {int(group.lengths[failed])} tokens did real harm.")
assert harmful.sum() == 1 and (broadcast[failed, group.mask[failed]] < 0).all()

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

# %% [markdown]
# Step b) is wrong: 4 × 7 = 28, so it should say `x=8`. Step c) then carries on from the bad number, and by that time there is nothing left to lose.
#
# ## Try the lens
#
# First a test. Drag this slider, and the cell under it should change its colour and number.
# If you see no slider, run `python run.py doctor` (or `course doctor`) in a terminal, then reload this page.

# %%
slider_test()

# %% [markdown]
# Now the lens itself. **Predict first:** the slider changes the result of step b), and the completion goes on soundly from there. If you drag it to 8, which tokens will *truly* deserve the credit for the success, and which will broadcasting reward?
# The *oracle* is the imaginary method that knows the truth.

# %%
methods = {"broadcast": DrGRPO(), "oracle": Oracle()}
scenes = {}
completions = list(group.completions)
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
# Every method in this course is graded against the true advantage, and each figure says how that was found.
#
# | Kind | How | Where |
# |---|---|---|
# | **exact** | Add up every possible future | Tasks small enough to write as a table |
# | **near-exact** | The same, assuming that the model looks only at its last result and keeps to its usual layout | The tiny model on arithmetic |
# | **reference** | Let the model finish the completion many times, and average the rewards | Any language model |
#
# An assumption needs checking. This cell picks some half-written completions and compares their near-exact probability of success with the average of many completions.

# %%
gap, noise = near_exact_error(task, policy, group, states=profile.size(24, smoke=2))
print(f"typical gap {gap:.3f}; sampling noise alone would give {noise:.3f}")
if profile.full_size:
    assert gap < 0.05

# %% [markdown]
# ## A tour of the course
#
# <!-- tour -->
#
# Allow about two hours for each. In lab 04b you write a whole RL loop from a blank file, and each method after that is one function in it. Chapters 19 to 21 are electives. The `solutions` folder holds every chapter with its exercises solved and its questions answered. The [glossary](../docs/glossary.md) explains terms, and the [notation page](../docs/notation.md) explains symbols.
#
# Commands are written `python run.py X` in a clone of the repository, and `course X` if you installed the package.
# `course progress` shows which exercises pass. `course reset 04` gives you a fresh chapter 04, and keeps a copy of your work.
#
# ## Test your prerequisites
#
# You need derivatives, expectations and a little PyTorch. You need no reinforcement learning. If these two exercises take you under a quarter of an hour, you are ready.
#
# Every exercise works the same way. Fill in the function and run its cell. The `@checked` line tests it at once and, if it recognises your mistake, names it.
# Until your function is right the library's version stands in for it, so the rest of the chapter always runs.
#
# ### Exercise 1: from logits to log-probabilities (5 minutes, 2 lines)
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
# ### Exercise 2: an expectation, without the padding (5 minutes, 3 lines)
#
# Completions differ in length, so a batch pads the short ones, and carries a *mask* that is true on the real tokens. Each row is one completion, whose probability is the product of its real tokens' probabilities.
# Suppose that these rows are all the completions that the model can write. Return its expected reward.
#
# <details><summary>Hint</summary>
#
# A product of probabilities is the exponential of a sum of log-probabilities. Multiplying by the mask leaves the padding out of a sum.
# </details>


# %%
@checked
def expected_reward(logprobs: Tensor, mask: Tensor, rewards: Tensor) -> Tensor:
    """logprobs, mask: (completions, time). rewards: (completions,). Return a scalar."""
    ### BEGIN SOLUTION
    totals = (logprobs * mask).sum(dim=1)
    probabilities = totals.exp()
    return (probabilities * rewards).sum()
    ### END SOLUTION


# %% [markdown]
# Now question the model. How sure was it of the token that lost the point?

# %%
with torch.no_grad():
    logits = policy.next_token_logits(group.prompt_ids, group.prompt_mask, group.tokens)
logprobs = token_logprobs(logits[failed], group.tokens[failed])
mistake = logprobs[harmful].exp().item()
print(f"probability of the mistake: {mistake:.2f}")
print(f"value before the first token: {truth.values[failed, 0]:.2f}")
assert mistake > 0.5

# %% [markdown]
# The mistake is no accident: the model prefers it to the right result. Always taking the likeliest token would make things worse here, so the weights themselves must change. Chapter 01 shows how a reward can change them.
#
# ## Summary
#
# - One reward arrives after many tokens, and usually only a few of them mattered.
# - A token's advantage is how much it changed the probability of success. Broadcasting gives every token the same estimate of it.
# - We can compute the advantage on a toy and measure it on real text, and so grade any method against the truth.
#
# ### A question to think about
#
# The first step of the failed attempt is correct, yet its true advantage is close to zero. Why is it not large and positive?

# %% [markdown]
# ### BEGIN SOLUTION
# The model almost always gets that step right, so the probability of success had already counted on it. The true advantage measures how much better a token was than what the model usually writes there. It does not measure whether the token is correct.
# ### END SOLUTION

# /// slides
# ## A model writes many tokens, and hears one verdict
# What it writes is a **completion**.
#
# A **verifier** reads the final answer, and gives a **reward**: 1 if it is right, and 0 if not.
# . . .
# **Which of the tokens earned that reward?**
#
# This is the credit assignment problem.
# Notes: Ask who should get the credit for a goal in football, and what they would need to know about the team to say.
#
# ## Which line lost the point?
# ![The answer is]()
# Notes: A real completion of SmolLM2-360M-Instruct. Collect answers before you go on. Did any line help?
#
# ## GRPO gives every token the same number
# Sample several completions to one prompt. They form a **group**.
# . . .
# $$\text{estimate} = \text{this reward} - \text{the group's mean reward}$$
# . . .
# Copy that to *every* token. This is a **sequence-level advantage**, or broadcasting.
# Notes: Training makes a token likelier if its number is positive.
#
# ## The advantage is a change in the probability of success
# Cut the completion, and let the model finish it many times. Each try is a **rollout**.
# . . .
# The share that succeed is the **value** of that point.
# . . .
# $$\text{advantage} = \text{the value after} - \text{the value before}$$
#
# ## One line lost the point, and all take the blame
# ![One line lost the point]()
# Notes: This is the credit lens. Click the guilty line, and read out a rollout from before it and one from after.
#
# ## Credit has to be paid for
# Broadcasting works, because the unfair pushes cancel. It pays with **many completions**.
# . . .
# Measuring the truth pays with **rollouts**.
# . . .
# Other methods pay with a second model, a known solution, or repeated states.
#
# Each chapter asks when that is a bargain.
#
# ## In a toy, the truth is exact
# Apply each operation, and keep the last digit. **Find the mistake.**
# ![rewards of all eight]()
# Notes: The model is a Qwen3, shrunk until it trains in seconds. Step b) is wrong: 4 × 7 = 28.
#
# ## One token lost the point
# ![One token lost the point]()
#
# ## Only the result of step b) matters
# ![Only the result of step b]()
# Notes: Ask first which tokens would deserve credit for a success. Then drag the slider to 8. The oracle is the imaginary method that knows the truth.
#
# ## Why does a correct step earn almost nothing?
# The step `a) +3 x=4` is correct. Yet its true advantage is close to zero.
# . . .
# The model almost always gets it right, so the value had already counted on it.
# . . .
# **An advantage compares a token with what the model usually writes.**
# Notes: This is the commonest misconception of the first week. Let them argue before you go on.
#
# ## Was the mistake just bad luck?
# The model wrote 4 × 7 → 1. **What probability did it give that result?**
# . . .
# ![probability of the mistake]()
# It *prefers* the mistake, so the weights must change.
#
# ## Every exercise checks itself
# ```python
# @checked
# def token_logprobs(logits, tokens):
#     raise NotImplementedError
# ```
# - If the check knows your mistake, it names it.
# - Until yours is right, the library's version stands in.
# Notes: They need derivatives, expectations and a little PyTorch, but no reinforcement learning.
#
# ## What to remember
# - One reward arrives after many tokens, and usually only a few of them mattered.
# - A token's advantage is how much it changed the probability of success.
# - We grade every method against the true advantage.
# ///
