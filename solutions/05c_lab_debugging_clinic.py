# /// chapter
# question = "Why is my run not learning?"
# activity = "Find what is wrong with six real runs, from their logs and transcripts"
# lecture_minutes = 30
# all_minutes = 100
# remark = "A lab. It needs no download. Let pairs argue over each run before you reveal it."
# objectives = "Diagnose a run from its logs and transcripts. Estimate pass@k. Put an interval on a gain. Tell format from reasoning."
# misconceptions = "*A bug raises an error.* In RL most do not. *An interval over problems covers the seed.* It does not."
# discuss = "Which one log would you put on the wall? Which of these faults would survive a look at the reward alone?"
# ///

# %% [markdown]
# # 05c · Lab: a debugging clinic
#
# An RL run seldom crashes. It trains to the end, and the model is no better. Here are six such runs. All are real: SmolLM2-135M-Instruct with LoRA, on word problems of one step, in batches of four groups of four. Runs A to D used TRL's `GRPOTrainer`, and E and F used your own `grpo.py`.
#
# Each is broken in one way. You get what you would have on the morning after: the logs, and the completions. For each run, **write down what is wrong, the evidence, and the fix.**

# %%
import math

import torch
from torch import Tensor

from course import experiments, views
from course.chapters.figures.lab_debugging_clinic import after_the_fix, case, run_folder
from course.chapters.frame import begin_chapter, checked
from course.diagnosis.report import diagnose

profile = begin_chapter("05c")

# %% [markdown]
# ## A routine
#
# Ask these in order. Each is useless until the one before it has a good answer.
#
# 1. **Do completions finish?** `completions/clipped_ratio` is the share that were truncated.
# 2. **Do rewards differ within groups?** `frac_reward_zero_std` is the share of groups that teach nothing.
# 3. **Does the best completion get the highest advantage?** Only a transcript can tell you.
# 4. **Do the weights move?** Look at `grad_norm` and `learning_rate` together.
# 5. **Is the model that is trained the one that sampled?** With one update on each batch, a token's two log-probabilities must be equal.
# 6. **Is it still exploring?** `entropy` should fall as success rises, and not before.
#
# ## Run A

# %% tags=["drawing"]
case("A")

# %% [markdown]
# ## Run B

# %% tags=["drawing"]
case("B")

# %% [markdown]
# ## Run C
#
# This team had no answers for their problems. So they rewarded `detail`, a stand-in for a judge that likes thorough working: it counts the digits. For us, `correct` was logged too, with a weight of 0.

# %% tags=["drawing"]
case("C")

# %% [markdown]
# ## Run D
#
# This team wanted shorter answers, and added a second reward.

# %% tags=["drawing"]
case("D")

# %% [markdown]
# ## Run E
#
# This team was in a hurry.

# %% tags=["drawing"]
case("E")

# %% [markdown]
# ## Run F
#
# This team tidied up their copy of `grpo.py`.

# %% tags=["drawing"]
case("F")

# %% [markdown]
# ### Exercise 1: your diagnoses (30 minutes, 8 lines)
#
# Return a dictionary from each letter to one of these causes. Three of them are not needed.
#
# `"hacked reward"`, `"learning rate too high"`, `"learning rate too low"`, `"missing chat template"`, `"one reward swamps another"`, `"problems too easy"`, `"scoring bug"`, `"stale sampler"`, `"truncation"`
#
# A **stale sampler** writes with older weights than those that are being trained. Name the cause, and not a symptom. One run also shows an **entropy collapse**: its model becomes sure of itself, and stops exploring, before it has solved the task. Which?


# %%
@checked
def diagnoses() -> dict[str, str]:
    ### BEGIN SOLUTION
    return {
        "A": "truncation",
        "B": "learning rate too low",
        "C": "hacked reward",
        "D": "one reward swamps another",
        "E": "learning rate too high",
        "F": "scoring bug",
    }
    ### END SOLUTION


# %% [markdown]
# ### Exercise 2: the fixes (10 minutes)
#
# For each run, name the one setting or line that you would change.

# %% [markdown]
# ### BEGIN SOLUTION
# - **A.** `max_completion_length` is 12, and an answer needs about 16 tokens. Raise it. Meanwhile the only completions that can be rewarded are the few whose numbers have one digit, so the model learns to write those, right or wrong. That is the entropy collapse.
# - **B.** The learning rate is TRL's default of 1e-6, which is for training every weight. LoRA needs a hundred times that or more.
# - **C.** The reward never looks at the question, so long numbers earn more than right ones. Reward the right answer. If you must use a proxy, keep a few labelled problems to watch beside it, and read the completions.
# - **D.** Half a point for each character outweighs one point for being right. Standardising does not save you, since it rescales only their sum. Shrink the penalty until it only breaks ties, or drop it.
# - **E.** The learning rate is six times too high, with four updates on each batch, and the first few steps wreck the model. Lower both.
# - **F.** `completion_logprobs` takes `logits[:, 1:]` where it needs `logits[:, :-1]`. The gap between sampling and scoring gives it away at the very first step.
# ### END SOLUTION

# %% [markdown]
# ## The answers
#
# **Stop here until you have all six.** Below, each run stands beside the same run with its fault fixed.

# %% tags=["drawing"]
after_the_fix()

# %% [markdown]
# Much of that routine is mechanical, and `course diagnose` does it for any folder that TRL or your own file wrote. It reads only what you read.

# %%
print(diagnose(run_folder("A")))

# %% tags=["drawing"]
found = {letter: [f.kind for f in diagnose(run_folder(letter)).findings] for letter in "ABCDEF"}
assert "entropy_collapse" in found["A"] and all(found.values())
views.table(
    ["run", "the cause", "what `course diagnose` reports"],
    [
        [letter, cause, ", ".join(found[letter]) or "nothing"]
        for letter, cause in diagnoses().items()
    ],
    "It finds something in each run. But it reports symptoms beside causes, so the last step is still yours.",
)

# %% [markdown]
# Some faults never reach the logs, or look worse than they are.
#
# | You see | The likely cause | Try |
# |---|---|---|
# | The loss is zero, or wanders | Nothing is wrong: see chapter 04 | Watch `reward` and `grad_norm` |
# | The model never stops | It has had no SFT for chat, or its end token is not the template's | Compare `tokenizer.eos_token` with the rendered prompt |
# | A group's completions are near copies from the start | A low temperature | Sample at 1 |
# | The batch size is refused | A step must hold whole groups | Make batch size × accumulation a multiple of `num_generations` |
# | Out of memory | Usually the activations | A smaller micro-batch with more accumulation, or checkpointing |
#
# ## Evaluation
#
# Your run is healthy, and its reward went up. Has the model improved? There are four ways to be fooled.
#
# ### One sample is not the whole story
#
# **pass@k** is the probability that at least one of $k$ samples is right. If RL raises pass@1 and leaves pass@16 where it was, the model has become more reliable at what it could already do. That is useful, and a smaller claim than new skill.
#
# To estimate it, draw $n \ge k$ samples, of which $f$ fail. There are $\binom nk$ ways to pick $k$ of them, and $\binom fk$ of those hold only failures. So
#
# $$\text{pass@}k = 1 - \binom{f}{k} \Big/ \binom{n}{k}. \tag{1}$$
#
# With one success in four samples, pass@2 is $1 - 3/6 = 0.5$. The tempting $1 - 0.75^2 = 0.44$ is too low on average, since it lets one sample be picked twice.
#
# ### Exercise 3: pass@k (10 minutes, 3 lines)
#
# `math.comb(f, k)` takes Python integers, and is 0 when `k` exceeds `f`.


# %%
@checked
def pass_at_k(successes: Tensor, k: int) -> Tensor:
    """successes: booleans, (problems, samples). Return the mean of (1) over the problems."""
    ### BEGIN SOLUTION
    failures = (~successes).sum(dim=1).tolist()
    all_ways = math.comb(successes.shape[1], k)
    return torch.tensor([1 - math.comb(count, k) / all_ways for count in failures]).mean()
    ### END SOLUTION


# %%
by_problem = {
    "40% of the problems, every time": torch.arange(10)[:, None].expand(10, 10) < 4,
    "every problem, 40% of the time": torch.arange(10).expand(10, 10) < 4,
}
for name, successes in by_problem.items():
    print(
        f"It solves {name}: pass@1 {pass_at_k(successes, 1):.2f}, pass@4 {pass_at_k(successes, 4):.2f}"
    )

# %% [markdown]
# GRPO can improve only the second of those models. All the first one's groups have zero variance.
#
# ### A gain needs an interval
#
# Much of the variation in success comes from some problems being harder. So test both models on the *same* $N$ problems, and subtract first. If $d_i$ is the difference on problem $i$, the gain is their mean, and its 95% interval is about
#
# $$\operatorname{mean}(d) \pm 1.96\, \frac{\operatorname{std}(d)}{\sqrt N}. \tag{2}$$
#
# ### Exercise 4: a paired interval (15 minutes, 4 lines)
#
# Samples of one problem are not independent, so average them first.


# %%
@checked
def paired_interval(before: Tensor, after: Tensor) -> Tensor:
    """Both are booleans, (problems, samples). Return the gain, and its interval's two ends."""
    ### BEGIN SOLUTION
    gains = after.float().mean(dim=1) - before.float().mean(dim=1)
    half_width = 1.96 * gains.std() / len(gains) ** 0.5
    return gains.mean() + torch.tensor([0, -1, 1]) * half_width
    ### END SOLUTION


# %% [markdown]
# Here are lab 04b's three real runs, on their 64 held-out problems.

# %%
import grpo

_, held_out = grpo.split(grpo.word_problem, 64)
answers = [problem["answer"] for problem in held_out]
for run in experiments.load_recording("one_file_grpo").runs("SmolLM2-360M"):
    before, after = (
        torch.tensor(grpo.verify(evaluation["completions"], answers)).bool()[:, None]
        for evaluation in run.curve["evaluation"]
    )
    print(
        "Seed {}: a gain of {:.2f} ({:.2f} to {:.2f})".format(
            run.seed, *paired_interval(before, after)
        )
    )

# %% [markdown]
# Each interval says how well we have measured *that adapter*. It says nothing of what another seed would give. To compare two methods, tune each, run at least five seeds, and put the interval over seeds.
#
# ### The gain may be only format
#
# A model that learns to write `Answer:`, or to stop in time, gains success and no skill. Lab 04b split its gain into those two parts. Do that for every run: grade the starting model leniently too, as by its last number, and see how much of the gain is left.
#
# ### The test may have leaked
#
# Public benchmarks are on the web, and so in pretraining data. That is **contamination**. RL can then raise a score by teaching the model to recite, and even a random reward may appear to work. Three checks help. Give the model half of a test problem, and see whether it completes the rest word for word. Change the problems' numbers, and see whether success falls. And run your training once with random rewards, as a control. Our own problems are generated, and `grpo.split` keeps the held-out ones out of training.
#
# ## Summary
#
# - Go through the routine in order: truncation, variance, advantages, updates, scoring, entropy.
# - A log is made by the very reward that is in doubt. Read transcripts.
# - Report a gain with a paired interval, and say what else it might be: format, reliability, the seed, or a leak.
#
# ### Questions to think about
#
# **1.** In run D, `frac_reward_zero_std` looks healthier than in the fixed run. Why is that no comfort?

# %% [markdown]
# ### BEGIN SOLUTION
# The second reward makes completions differ in nearly every group, whether or not any is right. So there is always a gradient, and it is mostly about length. Look at each reward's own variance within groups, and not at that of their sum.
# ### END SOLUTION

# %% [markdown]
# **2.** Your interval for a gain is twice as wide as you can accept. Should you take four times the problems, or four times the samples of each?

# %% [markdown]
# ### BEGIN SOLUTION
# The problems. They cost the same, and four times the problems halves the error whatever its source. More samples shrink only the part that comes from luck within a problem.
# ### END SOLUTION

# %% [markdown]
# ### Read the original
#
# M. Chen et al. (2021), *Evaluating Large Language Models Trained on Code*, arXiv 2107.03374, is the usual source for equation (1). Our account is second-hand. The faults are ones that people report in TRL's public issue threads, which we also know second-hand.

# /// slides
# ## An RL run seldom crashes
# Ask these in order.
#
# 1. Do completions finish?
# 2. Do rewards differ within groups?
# 3. Does the best completion get the highest advantage?
# 4. Do the weights move?
# 5. Is the model that is trained the one that sampled?
# 6. Is it still exploring?
# Notes: Give pairs five minutes on each run, in the notebook, where they can read the transcripts.
#
# ## What is wrong with run A?
# Its reward stays near 0.1. `completions/clipped_ratio` is 1, and it ends like this:
#
# > 20 - 13 = 5 ↵ Answer:
# . . .
# **Truncation.** Only answers with one-digit numbers fit, so it learns to write those.
#
# ## What is wrong with run C?
# Its reward doubles, and it ends like this:
#
# > 6 + 60 = 60 + 100 = 600 ↵ 160 +
# . . .
# **A hacked reward.** The proxy counts digits, and right answers have fallen to none.
#
# ## What is wrong with run D?
# It has two rewards, and their sum climbs steadily. By the end its completions are empty.
# . . .
# **One reward swamps the other.** Half a point for each character outweighs a point for being right.
#
# ## What is wrong with run F?
# It learns a little, and then stalls. From the first step, a token's log-probability differs by about 7 between sampling and scoring.
# . . .
# **A silent bug.** The logits are shifted by one.
# Notes: Each run is drawn beside its fix in the notebook.
#
# ## pass@k is the probability that one of $k$ samples is right
# $$\text{pass@}k = 1 - \binom{f}{k} \Big/ \binom{n}{k}$$
# **One of four samples is right. What is pass@2?**
# . . .
# $1 - 3/6 = 0.5$.
#
# ## To measure a gain, subtract problem by problem
# $$\operatorname{mean}(d) \pm 1.96\, \frac{\operatorname{std}(d)}{\sqrt N}$$
# . . .
# ![Seed 1: a gain]()
#
# ## What else could a gain be?
# - **Format.** It learned to write `Answer:`.
# - **Reliability.** pass@k did not move.
# - **The seed.** An interval over problems does not cover it.
# - **Contamination.** It had seen the test.
# ///
