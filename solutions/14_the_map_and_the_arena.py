# /// chapter
# part = "Putting it together"
# question = "Which method should you use, and when?"
# activity = "Weigh the seven methods, and enter an estimator of your own on real text"
# lecture_minutes = 50
# all_minutes = 100
# remark = "Inventing an estimator takes another hour or more."
# objectives = "Score an estimator fairly. Choose a method for a budget. Place a new paper on the map. Report on an estimator of one's own."
# misconceptions = "*Better credit means faster learning.* Not for equal tokens. *Winning where one tuned is evidence.* Only the test split is."
# discuss = "How would you cheat the benchmark, and which score would expose you? Which of these findings would you bet on at ten billion weights?"
# ///

# %% [markdown]
# # 14 · Which method, and when?
#
# You have built GRPO, VinePPO, RREDCoT, SP³O, GiGPO, AgentPRM and DelTA, with PPO on the way. Each of the seven paid for its credit with something else. Now we put them side by side. Here is one real completion, with the advantages from the cheapest and from the dearest.
#
# **Predict:** one of the two is plainly nearer the truth. If both may spend the same number of tokens on training, which ends with the better model?

# %%
from torch import Tensor

from course import arena, views
from course.arena.suite import BENCHMARKS
from course.arena.views import scoreboard
from course.chapters.english import LATE_SLIP
from course.chapters.experiments.the_map_and_the_arena import (
    SEVEN_HEADER,
    english_grades,
    the_seven,
)
from course.chapters.figures.the_map_and_the_arena import MethodMap, credit_against_cost
from course.chapters.frame import begin_chapter, checked

profile = begin_chapter(14)

# %%
import grpo
import vineppo  # Yours, from chapter 07.

# %% tags=["drawing"]
views.in_english(
    "GRPO",
    "VinePPO",
    **LATE_SLIP,
    caption="GRPO blames every line alike. VinePPO, with nine rollouts from before each, finds the guilty one.",
)

# %% [markdown]
# ## How to score an estimator
#
# You have seen the benchmark's two scores in every chapter. Before we rank anything by them, we should know what they reward.
#
# Three things must not matter. Multiplying all advantages by ten only changes the learning rate. Adding one number to a whole completion says nothing about *which* of its steps mattered, and GRPO can already tell good completions from bad. And steps that do not exist, on the padding, must not count.
#
# So **agreement** first subtracts each completion's own mean, from the estimates and from the reference. Then it takes the correlation, over all the steps. Say that the reference gives three steps $0.1$, $-0.8$ and $0.1$, which centre to $0.3$, $-0.6$ and $0.3$.
#
# | Estimates | Centred | Agreement |
# |---|---|---|
# | $-1, -1, -1$ | $0, 0, 0$ | 0 |
# | $-4, -7, -4$ | $1, -2, 1$ | 1 |
# | $0, 0, -3$ | $1, 1, -2$ | $-0.5$ |
#
# ### Exercise 1: agreement (15 minutes, 7 lines)
#
# Return 0 if the centred estimates are all zero.
#
# <details><summary>Hint</summary>
#
# Once both are centred and masked, the correlation is the cosine between them as two long vectors. Clamp its denominator.
# </details>


# %%
@checked
def agreement(estimates: Tensor, reference: Tensor, mask: Tensor) -> Tensor:
    """All are (completions, steps). Return a scalar."""

    ### BEGIN SOLUTION
    def centred(values: Tensor) -> Tensor:
        means = (values * mask).sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True)
        return (values - means) * mask

    own = centred(estimates)
    true = centred(reference)
    return (own * true).sum() / (own.norm() * true.norm()).clamp(min=1e-6)
    ### END SOLUTION


# %% [markdown]
# The other score, **decisive step found**, takes the completions in which one step changed the value by at least 0.25. It counts how often that step gets the highest advantage, if it helped, or the lowest, if it harmed. A tie shares the point.
#
# A test deserves no trust until it gives the right answer where we know it. So it has **controls**.

# %% tags=["drawing"]
controls = {
    "random": arena.grade_in_english(arena.stored("random")),
    "GRPO": arena.grade_in_english(grpo.advantages),
    "all on the first step": arena.grade_in_english(arena.stored("first_step")),
    "GRPO times the entropy": arena.grade_in_english(arena.stored("entropy")),
}
assert controls["random"].agreement.low < 0 < controls["random"].agreement.high
assert controls["GRPO times the entropy"].agreement.low > controls["random"].agreement.high
arena.grade_table(
    controls,
    "Random credit scores at chance, as it should. Two rules that cost nothing do better, and a method must beat those.",
)

# %% [markdown]
# The last row is a **ceiling**. The reference is itself an estimate, from 32 rollouts, so even the true advantages would not score 1.
#
# ## Credit has to be paid for

# %% tags=["drawing"]
grades = english_grades()
assert grades["VinePPO, K = 1"].agreement.low > grades["distillation"].agreement.high
assert grades["distillation"].agreement.low > max(
    grades[n].agreement.high for n in ("SP³O", "DelTA")
)
credit_against_cost(
    grades,
    "Only rollouts come near the truth. A teacher or a reference solution buys a little, and a briefly trained critic nothing.",
)

# %% [markdown]
# Better credit is only a means. The last two columns below ask whether it teaches faster. Each method meets the strongest of its baselines, with every learning rate tuned, on the task where its chapter tested it. A gain is in mean held-out success over the whole run.

# %% tags=["drawing"]
seven = the_seven()
assert [row.method for row in seven if row.by_episodes.low > 0] == ["VinePPO", "GiGPO"]
assert [row.method for row in seven if row.by_tokens.low > 0] == ["GiGPO"]
views.table(
    SEVEN_HEADER,
    [row.cells() for row in seven],
    "For equal episodes, VinePPO and GiGPO beat their strongest baselines. For equal tokens only GiGPO does. Where two baselines are named, the first is for episodes and the second for tokens.",
)

# %% [markdown]
# That answers the opening question, and it is no verdict that nothing works. The methods that won did so where what they spend was cheap. VinePPO wins when episodes are the scarce thing. GiGPO wins where states repeat, and scores 0 on real text only because there they never do. A reference solution helped in chapter 08, on a task with one route, which `reasoning` lacks. AgentPRM's gain was in search. And the oracle's gain on `reasoning` is far larger than any of these, so there is much still to be won.
#
# ## Which, and when?
#
# **Start with GRPO,** and get it healthy with lab 05c's routine. Tune its learning rate. Most disappointing runs have a fault that no finer credit would cure.
#
# Then ask whether there is anything to gain. By chapter 03, broadcasting wastes most when a few steps decide the outcome and many do not. [`course diagnose`](../docs/diagnose.md) measures that on your own checkpoint. If there is, ask what you have to spare.
#
# | You have | Try | Unless |
# |---|---|---|
# | An agent whose states repeat | GiGPO, which is free | Observations carry noise |
# | A stronger model with the same vocabulary | Distillation, from chapter 18 | The student must surpass it |
# | Cheap sampling, and few problems or a dear verifier | VinePPO | Tokens are what you are short of |
# | Worked solutions, and few ways to be right | RREDCoT | The policy has good routes of its own |
# | A long run on many prompts | PPO, with SP³O's anchors if completions are long | Its critic cannot tell states apart |
# | A dear reward, or search at test time | AgentPRM | It cannot order held-out pairs |
# | Nothing | DelTA, though we found no gain | New information was needed |
#
# Then [compare it with GRPO](../docs/compare.md) on your own task. Our learning results are from models of about 115,000 weights, so take this table as a list of what to test.
#
# Two studies ask our question of real agents, and both are sobering. According to summaries, **QVal** compares 21 ways of scoring single steps, and simply prompting a model does best on average. ***Credit Without Ground Truth*** replays an agent's steps to find those that mattered, and neither judges nor the model's own probabilities pick them better than chance.
#
# ### Where the truth is exact
#
# Real text has one kind of task, and a noisy reference. So we also grade on seven small tasks, each built to expose one weakness.

# %% tags=["drawing"]
views.table(
    ["task", "what it is"],
    [[name, benchmark.about] for name, benchmark in BENCHMARKS.items()],
    "GRPO and the oracle alone set each one's difficulty. The first five are tables.",
)

# %% [markdown]
# The [arena's manual](../docs/arena.md) defines each score. A name such as `ppo, lam=0` is a method with one option changed.
#
# **Predict first:** switch from "mean success" to "success for equal tokens". Who will fall furthest?

# %% tags=["drawing"]
results = arena.load_results()
for name in ("tables", "reasoning", "world"):
    assert (
        results.lead("vineppo", "grpo", name).low
        > 0
        > results.lead("vineppo", "grpo", name, "tokens").high
    )
left_out = ("negated", "grpo_times_10", "stitch", "ledger")
entered = [name for name in results.entries if name not in left_out]
scoreboard(results, "The order depends on the question. Lines are 95% intervals.", entered)

# %% [markdown]
# ## The map
#
# The literature has dozens more methods. Zhang's survey (2026) sorts 47 of them by two questions. Does a number go to each token, to a segment, to a step, to a turn, or to one agent of a team? And where does it come from: Monte Carlo, TD, a model as judge, game theory or information?
#
# Use the map as an index. Its cells are rough, and it does not say which method is any good. The cards are model-written, and each says what was read for it. When you meet a new paper, find its neighbours here, and ask of it what we have asked of the seven. What does it spend? Which budget did it hold equal? And was its baseline tuned?

# %% tags=["drawing"]
MethodMap("Each card gives a method's idea and its price. The blue ones are built here.")

# %% [markdown]
# ## Your turn
#
# VinePPO's estimates are noisy at small $K$. Can we do better for the same rollouts? The completion itself is a rollout too: from each of its states it went on to the reward $R$. And the other completions of its group are rollouts from its first state.
#
# ### Exercise 2: use every rollout that you have (25 minutes, 7 lines)
#
# For each state, take the mean of its $K$ rollouts *and* the completion's own reward. For the first state, which the group shares, take the mean of all that over the whole group.
#
# <details><summary>Hint</summary>
#
# The rows of a group are neighbours, so `values[:, 0].view(-1, group_size)` has one group in each row.
# </details>


# %%
@checked
def pooled_values(rewards_of_rollouts: Tensor, rewards: Tensor, group_size: int) -> Tensor:
    """rewards_of_rollouts: (completions, steps, K). Return (completions, steps)."""
    ### BEGIN SOLUTION
    k = rewards_of_rollouts.shape[2]
    values = (rewards_of_rollouts.sum(dim=2) + rewards[:, None]) / (k + 1)
    of_groups = values[:, 0].view(-1, group_size).mean(dim=1)
    values[:, 0] = of_groups.repeat_interleave(group_size)
    return values
    ### END SOLUTION


# %% [markdown]
# An estimator that is tuned on a test will pass it. So the benchmark has a **development** split, for trying things, and a **test** split, on which you report once.
#
# **Predict:** how much will pooling gain?


# %%
def pooled(batch: grpo.Batch, k: int = 1) -> Tensor:
    values = pooled_values(batch.rollout_rewards(k), batch.rewards, batch.num_generations)
    tensors = batch.rewards, batch.step_ids, batch.completion_mask
    return vineppo.vine_advantages(values[:, :, None], *tensors)


tried = {
    "VinePPO, K = 1": arena.grade_in_english(arena.stored("vineppo", rollouts=1), "development"),
    "pooled, K = 1": arena.grade_in_english(pooled, "development"),
}

# %% tags=["drawing"]
assert tried["pooled, K = 1"].agreement.value < tried["VinePPO, K = 1"].agreement.value + 0.01
arena.grade_table(
    tried,
    "For the same rollouts, pooling gains nothing. This is the development split.",
    "development",
)

# %% [markdown]
# It sounded so good. But look at what we did: we added the same $R$ to every value of a completion, and an advantage is a *difference* of values. So $R$ cancels, and most steps get VinePPO's estimate again, times $K/(K+1)$. Worse, the value before a step now depends on how that very completion ended, so it is no longer a true baseline.
#
# Most ideas end like this one. It cost us seconds, and no training run.
#
# ### Exercise 3: invent an estimator (an hour, or a term)
#
# This one has no answer, except the benchmark's. Beat VinePPO with one rollout at no more than its cost, or come near it for much less. `batch.recorded(name)` gives you each token's `"entropies"`, `"hidden_states"`, `"teacher_logprobs"`, `"ppo_values"`, `"prm_scores"` or `"potentials_ratio"`, and your cost counts the tokens that it took to make them.
#
# <details><summary>Hint</summary>
#
# Errors that are independent can be averaged away. A teacher and a rollout are wrong in different ways.
# </details>


# %%
def mine(batch: grpo.Batch) -> Tensor:
    return pooled(batch)  # Replace this.


arena.grade_table(
    {"mine": arena.grade_in_english(mine, "development")}, "Your estimator.", "development"
)

# %% [markdown]
# When you have finished, put it in a file, `mine.py`, with any function that it calls. The **arena** is our command for grading estimators. The first command grades it once on the test split, beside the controls, and writes a report. The second asks whether it also learns.
#
# ```
# python run.py arena --task english --estimator mine.py:mine --out runs/arena
# python run.py compare grpo mine.py:mine --task reasoning --out runs/mine
# ```
#
# In training, `rollout_rewards` samples real rollouts. But `recorded` exists for the benchmark alone, so an estimator that uses it cannot be trained.
#
# ## Summary
#
# - A fair score ignores scale, says how ties count, and is checked on controls.
# - Better credit and faster learning are different things. Ask which budget is held equal.
# - Start with GRPO. Leave it when you have something to spare that a method can turn into credit.
#
# ### Questions to think about
#
# **1.** An estimator has an agreement of 1. Must it train well?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Agreement ignores each completion's mean, so the estimator could add a large positive number to every wrong completion, and still score 1. It would then teach the model to fail. The score measures what an estimator adds to GRPO, and assumes that it keeps what GRPO had.
# ### END SOLUTION

# %% [markdown]
# **2.** The first-step control reads nothing, and does a little better than random credit. What does that tell you about the benchmark, and about any score that is only a little higher?

# %% [markdown]
# ### BEGIN SOLUTION
# The steps are not alike: on these problems the model often goes wrong at once. Any estimator that leans towards early steps gains from that, with no understanding. So the fair baseline is the best control, and not zero.
# ### END SOLUTION

# %% [markdown]
# ### Read the originals
#
# - C. Zhang (2026), *From Reasoning to Agentic: Credit Assignment in Reinforcement Learning for Large Language Models*, arXiv 2604.09459. We read its abstract and its companion repository. The map's cells come to us second-hand, through a review.
# - S. Hernández-Gutiérrez et al. (2026), *QVal*, arXiv 2606.32034, and H. Zhang (2026), *Credit Without Ground Truth*, arXiv 2608.19760. We know both second-hand, from summaries.

# /// slides
# ## Two methods give credit to one real completion
# ![GRPO blames every line alike]()
# Notes: Take a vote. Both may spend the same number of tokens on training. Which model ends better?
#
# ## A fair score ignores scale, and each completion's mean
# The reference gives three steps $0.1$, $-0.8$ and $0.1$. **What agreement does each row get?**
#
# | Estimates | Centred |
# |---|---|
# | $-1, -1, -1$ | $0, 0, 0$ |
# | $-4, -7, -4$ | $1, -2, 1$ |
# | $0, 0, -3$ | $1, 1, -2$ |
# . . .
# 0, 1 and $-0.5$.
#
# ## First, check the scores on controls
# ![Random credit]()
#
# ## Credit has to be paid for
# ![Up and to the left]()
#
# ## Better credit is not always faster learning
# ![For equal tokens]()
#
# ## Start with GRPO, and leave it only for a reason
# | You have | Try | Unless |
# |---|---|---|
# | States that repeat | GiGPO | Observations carry noise |
# | A stronger model | Distillation | You must surpass it |
# | Cheap sampling | VinePPO | You are short of tokens |
# | Worked solutions | RREDCoT | There are other good routes |
# | A long run | PPO, SP³O | The critic cannot tell states apart |
# | A dear reward | AgentPRM | It cannot order pairs |
#
# ## Ask three things of a new paper
# 1. What does it spend?
# 2. Which budget did it hold equal?
# 3. Was its baseline tuned?
#
# ## Your turn: enter an estimator
# ![For the same rollouts, pooling]()
# Notes: Develop on one split, and report once on the other.
# ///
