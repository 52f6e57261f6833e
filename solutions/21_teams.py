# /// chapter
# question = "Which of several agents earned the reward?"
# activity = "Share one reward among three agents, one of them a free rider"
# lecture_minutes = 45
# all_minutes = 115
# remark = "Optional, after the Shapley half of 19."
# objectives = "Compare shared, difference and Shapley rewards with the true advantage. Let later roles respond. Count a replay's noise, and a critic's."
# misconceptions = "*A shared reward is biased by free riders.* It is only noisy. *Holding teammates fixed is always fair.* It hides a role whose use is to steer them."
# discuss = "How would you find a free rider among real agents? What does \"without\" mean for an agent that others wait for?"
# ///

# %% [markdown]
# # 21 · Teams
#
# Several models can work on one problem: one plans, another solves, a third checks. They get one reward between them. This is the course's question with agents in place of tokens, and it has a new villain, the **free rider**, who does nothing useful and is rewarded like the rest.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - compare a shared reward, difference rewards and Shapley values with the true advantage;
# - credit a role whose use is to steer the others;
# - get those numbers from replays or from a critic, and say what each costs.
# </details>
#
# You need Shapley values from chapter 19.

# %% [markdown]
# ## A puzzle
#
# Three roles speak in turn. Each sees the problem and the earlier messages, and says A, B or C, or passes. On each problem one message is right for the planner, and another for the solver. The third role is the free rider: nothing that it says matters. Then the team wins or loses, with these probabilities.

# %%
import torch
from torch import Tensor

from course import arena, policies, tasks, views
from course.chapters.figures.teams import direct_the_team
from course.chapters.frame import begin_chapter, checked
from course.credit import Context, make_method
from course.credit.further.shapley import all_coalitions, shapley_of_table
from course.credit.method import Method
from course.episodes import Episodes
from course.rewards.team_critics import SimulatedCritic
from course.tasks.team import CHANCES, PASS, ROLES
from course.truth import exact_truth

profile = begin_chapter(21)

# %%
task = tasks.three_roles()
policy = policies.TablePolicy(task)

# %% tags=["drawing"]
views.table(
    ["chance of success", "solver wrong", "solver passes", "solver right"],
    [
        [f"planner {how}", *row]
        for how, row in zip(("wrong", "passes", "right"), CHANCES, strict=True)
    ],
    "Either role can do some good alone, and a wrong message is never better than none.",
)

# %% [markdown]
# **Predict:** the planner is right and the solver wrong, so the probability is 0.1. If all had passed it would also have been 0.1. Does the planner deserve anything?

# %% tags=["drawing"]
views.diagram("teams")

# %% [markdown]
# ## Four ways to share the reward
#
# The simplest rule is the **shared reward**: everyone gets $R$. With the other episodes' mean subtracted, that is RLOO, which is unbiased. GRPO is its standardised relative. But each role's signal carries all its teammates' mistakes as noise.
#
# A **difference reward** rewards role $i$ for what the team would lose without it. With chapter 19's worths, and a pass in place of each missing role's message,
#
# $$D_i = w(\text{all}) - w(\text{all but } i). \tag{1}$$
#
# ### Exercise 1: difference rewards (6 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# The whole team is the last entry. Taking role `i` out lowers the index by `2 ** i`.
# </details>


# %%
@checked
def difference_rewards(worths: Tensor) -> Tensor:
    """worths: (2 ** roles,), indexed as in chapter 19. Return (roles,)."""
    ### BEGIN SOLUTION
    roles = torch.arange(len(worths).bit_length() - 1)
    return worths[-1] - worths[len(worths) - 1 - 2**roles]
    ### END SOLUTION


# %% [markdown]
# The **Shapley value** averages such differences over every order of joining. Both rules need a meaning for "without". A last rule does not. It compares a role's message with the *other things that it might have said*, while its teammates' messages stay as they were:
#
# $$A_i = Q(a) - \sum_{a_i'} \pi_i(a_i')\, Q(a \text{ with } a_i' \text{ in place of } a_i). \tag{2}$$
#
# Here $a$ is the list of all the messages, and $Q(a)$ the probability of success. This is a **counterfactual baseline**.
#
# ### Exercise 2: a counterfactual baseline (12 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# For role `k`, index `probabilities` with the messages said, but with `slice(None)` in place `k`.
# </details>


# %%
@checked
def counterfactual_credit(probabilities: Tensor, policy: Tensor, said: Tensor) -> Tensor:
    """chances: one axis of messages for each role. policy: (roles, messages). said: (roles,).
    Return equation (2) for each role, (roles,)."""
    ### BEGIN SOLUTION
    baselines = []
    for k in range(len(said)):
        varied = probabilities[(*said[:k], slice(None), *said[k + 1 :])]
        baselines.append(policy[k] @ varied)
    return probabilities[tuple(said)] - torch.stack(baselines)
    ### END SOLUTION


# %% [markdown]
# **Predict first:** the widget starts at the puzzle. Which rules credit the planner? Then make the solver right, and watch the planner's column. Can the planner's credit depend on what is said *after* it?


# %%
def credits_at(messages: list[int]) -> dict[str, Tensor]:
    said, probabilities = torch.tensor(messages), task.chances[0]
    worths = probabilities[tuple(said.where(all_coalitions(3), PASS).T)]
    return {
        "shared − mean": (worths[-1] - probabilities.mean()).expand(3),
        "difference": difference_rewards(worths),
        "Shapley": shapley_of_table(worths),
        "counterfactual": counterfactual_credit(probabilities, torch.full((3, 4), 0.25), said),
        "true": exact_truth(task, policy, policy.replay(task, [messages])).advantages[0],
    }


if profile.full_size:
    shared, *others = credits_at([1, 3, 1]).values()
    assert shared[0] < 0 and all(credit[0] > 0 and abs(credit[2]) < 1e-6 for credit in others)
direct_the_team(credits_at)

# %% [markdown]
# The shared reward blames the planner for the solver's mistake. The other rules do not, but only the true advantage is settled at the moment the planner speaks.
#
# ## Let the later roles respond
#
# That points to a trap. The last three rules all hold the *later* messages fixed. But a solver who reads the plan would have answered another plan differently. If a planner's whole use is to steer the solver, then with the solver's message held fixed it seems to do nothing.
#
# The cure is to work backwards. The worth of the first two messages is the probability of success, averaged over what the third role would say *after them*. Average that over the solver's completion to get the worth of the plan, and once more to get the value at the start:
#
# $$V(a_1, \dots, a_{k-1}) = \sum_{a_k} \pi_k(a_k \mid a_1, \dots, a_{k-1})\, V(a_1, \dots, a_k). \tag{3}$$
#
# A role's credit is the change in $V$ that its message makes. That is chapter 02's advantage, and **C3** estimates it by playing other messages to the end.
#
# ### Exercise 3: credit in turn (15 minutes, 7 lines)
#
# <details><summary>Hint</summary>
#
# Go through the roles from the last. Multiply the table by that role's policy, and sum over its last axis. Before each such step, note the entry for the messages said so far.
# </details>


# %%
@checked
def credit_in_turn(probabilities: Tensor, policies: list[Tensor], said: Tensor) -> Tensor:
    """chances: one axis of messages for each role. policies[k]: an axis for each earlier message,
    and a last one for role k's own. said: (roles,). Return (roles,)."""
    ### BEGIN SOLUTION
    table = probabilities
    values = [table[tuple(said)]]
    for role in reversed(range(len(said))):
        table = (policies[role] * table).sum(dim=-1)
        values.append(table[tuple(said[:role])])
    in_order_of_time = torch.stack(values[::-1])
    return in_order_of_time.diff()
    ### END SOLUTION


# %% [markdown]
# Here is a team built for the trap. Only the solver's message counts, and the solver is right just when the plan is.

# %%
only_the_solver, uniform = task.chances[0, PASS].expand(4, 4, 4), torch.full((4,), 0.25)
follows_the_plan, said = torch.eye(4)[[3, 2, 3, 3]], torch.tensor([1, 2, 0])
held_fixed = counterfactual_credit(
    only_the_solver, torch.stack([uniform, follows_the_plan[1], uniform]), said
)
responding = credit_in_turn(
    only_the_solver, [uniform, follows_the_plan, uniform.expand(4, 4, 4)], said
)

# %% tags=["drawing"]
assert held_fixed.abs().max() < 1e-6 and responding[0] > 0.4
views.table(
    ["later messages", *ROLES],
    [
        [how, *(f"{x:z.2f}" for x in credit)]
        for how, credit in (("held fixed", held_fixed), ("respond", responding))
    ],
    "With the solver held fixed, nobody is credited for the right plan. Once it may respond, the "
    "planner gets it all.",
)

# %% [markdown]
# ## Where the numbers come from
#
# A real team has no table of probabilities. There are two ways to do without one.
#
# ### Replays
#
# We can play the episode again with some roles silent. That costs messages, and has luck of its own. The roles' numbers then differ in scale, so each is standardised among that role's own, on the same problem. **Dr. MAS** is this step alone.
#
# ### Exercise 4: compare each role with itself (6 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# For each value in `roles.unique()`, standardise the rewards where `roles` has that value. Use the plain `std()`, plus 1e-6.
# </details>


# %%
@checked
def within_roles(rewards: Tensor, roles: Tensor) -> Tensor:
    """One problem. Both have an entry for every action of every episode. Return the same shape."""
    ### BEGIN SOLUTION
    advantages = torch.zeros_like(rewards)
    for role in roles.unique():
        own = rewards[roles == role]
        advantages[roles == role] = (own - own.mean()) / (own.std() + 1e-6)
    return advantages
    ### END SOLUTION


# %% [markdown]
# > **Shapley credit.** For each batch:
# > 1. Replay each episode with every smaller coalition. The whole team's worth is the reward that it earned.
# > 2. Take each episode's Shapley values.
# > 3. In each group, standardise them within each role.
#
# ### Exercise 5: your own Shapley credit (15 minutes, 10 lines)
#
# `all_coalitions(3)` has a row of booleans for each coalition, in chapter 19's order. `context.without(episodes, present)` replays every episode with only those roles, and returns the rewards. `shapley_of_table` is your function from chapter 19.
#
# <details><summary>Hint</summary>
#
# `within_roles` takes flat tensors. Flatten a group's table, and `repeat` the three roles' numbers.
# </details>


# %%
@checked
class YourShapleyCredit(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Return (episodes, 3)."""
        ### BEGIN SOLUTION
        smaller = all_coalitions(3)[:-1]
        replays = [context.without(episodes, present) for present in smaller]
        worths = torch.stack([*replays, episodes.rewards], dim=1)
        rewarded = torch.stack([shapley_of_table(row) for row in worths])
        credit = torch.zeros_like(rewarded)
        for group_id in episodes.group_ids.unique():
            rows = episodes.group_ids == group_id
            roles = torch.arange(3).repeat(int(rows.sum()))
            credit[rows] = within_roles(rewarded[rows].flatten(), roles).view(-1, 3)
        return credit
        ### END SOLUTION


# %% [markdown]
# ### A critic
#
# Or we can ask. In **LLM-MCA** a language model reads the whole episode, and gives each role a number, on which that role learns in place of the team's reward. A model's completion cannot be trusted to be well formed. If any of its numbers is missing or lies outside −1 to 1, we give every role of that episode the shared reward.
#
# ### Exercise 6: use a critic's numbers (8 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Every comparison with NaN is false, so `abs() <= 1` tests both faults at once.
# </details>


# %%
@checked
def critics_credit(numbers: Tensor, rewards: Tensor) -> Tensor:
    """One group. numbers: (episodes, roles), with NaN where one is missing. rewards: (episodes,).
    Return what each role is rewarded, minus that role's mean."""
    ### BEGIN SOLUTION
    is_usable = (numbers.abs() <= 1).all(dim=1, keepdim=True)
    shared = rewards[:, None].expand_as(numbers)
    rewarded = torch.where(is_usable, numbers, shared)
    return rewarded - rewarded.mean(dim=0)
    ### END SOLUTION


# %% [markdown]
# Our critic is simulated. It knows the exact difference rewards, and adds normal noise to them: 0.1 for the good one, and 0.6 for the poor one.
#
# **Predict:** which of these leave the free rider alone?

# %%
context = Context(task, policy, prompts=profile.size(200, smoke=10))
batch = context.sample()
true = context.truth(batch).advantages
credits = {
    "the shared reward": make_method("grpo").credit(batch, context),
    "one replay for each role": make_method("difference").credit(batch, context),
    "your Shapley credit": YourShapleyCredit().credit(batch, context),
}
for name, error in (("a good critic", 0.1), ("a poor critic", 0.6)):
    numbers = SimulatedCritic(error)(task, policy, batch, seed=0).chances
    credits[name] = torch.cat(list(map(critics_credit, numbers.split(8), batch.rewards.split(8))))
grades = {
    name: (
        float(credit[:, 2].abs().sum() / credit.abs().sum()),
        float(torch.cosine_similarity(credit.flatten(), true.flatten(), dim=0)),
    )
    for name, credit in credits.items()
}

# %% tags=["drawing"]
if profile.full_size:
    assert min(grades, key=lambda name: grades[name][0]) == "a good critic"
    assert grades["a good critic"][1] > 0.7 > grades["the shared reward"][1]
    assert grades["your Shapley credit"][0] > 0.25
views.table(
    ["credit from", "share that goes to the free rider", "cosine to the true advantage"],
    [[name, f"{rider:.0%}", f"{cosine:.2f}"] for name, (rider, cosine) in grades.items()],
    "Only the good critic comes near the truth, in which the free rider gets nothing.",
)

# %% [markdown]
# In the widget, Shapley gave the free rider exactly nothing. But a replay is a fresh throw of the dice, so the reward with and without the free rider often differs by luck. Standardising within the role then blows that noise up to full size. It has a mean of zero, so the free rider is taught nothing in particular. It drifts, which in a real model can undo what it knew.
#
# ## Do they learn faster?
#
# `course record team_credit` tunes each learning rate, and runs twenty fresh seeds. A replay is billed for its messages, and the critic for one reading. Here the critics' numbers are used even where they stray beyond ±1.

# %%
comparison = arena.recorded_comparison("team_credit")
live = arena.live_run(
    comparison, "Shapley", YourShapleyCredit(), episodes=profile.size(480, smoke=8)
)

# %% tags=["drawing"]
arena.learning_curves(
    comparison,
    "The good critic is ahead by episodes. Replays gain nothing clear, and cost tokens.",
    live,
)

# %% tags=["drawing"]
assert all(comparison.gain(name, "GRPO").low < 0 for name in ("difference", "Shapley"))
assert comparison.gain("a good critic", "GRPO").low > 0
assert comparison.ranking()[0] == "a good critic"
assert comparison.gain("a poor critic", "GRPO").high < 0
arena.against_the_first(
    comparison,
    "A good critic beats the shared reward by a little, and a poor one loses by more.",
)

# %% [markdown]
# With three roles there is little noise to remove, so the shared reward is hard to beat. A larger team has more, and needs more replays. We have not tested which grows faster.
#
# Our roles are rows of one table, and each says one word, where the papers' are language models. The [list of methods](../docs/methods.md) says how each of ours departs from its source. It also has CCPO, M-GRPO, SHARP, MAPPA, and QLLM, which learns a $Q$ for each role.
#
# ## Summary
#
# - A shared reward is unbiased and noisy. It is broadcast credit, across agents.
# - When agents speak in turn, let the later ones respond. That gives the advantage of chapter 02.
# - Exact counterfactuals silence a free rider. Replays and critics trade its teammates' noise for their own.
#
# ### Questions to think about
#
# **1.** When is a difference reward an unbiased replacement for the shared reward?

# %% [markdown]
# ### BEGIN SOLUTION
# When the term that is subtracted does not depend on the role's own action, and so is a baseline. That holds if the roles act at once, or for the last to speak. It fails for an earlier role if later messages are held fixed, since those were completions to what it said.
# ### END SOLUTION

# %% [markdown]
# **2.** You want to know whether to dismiss the third agent and save its cost. Which of this chapter's numbers would you use?

# %% [markdown]
# ### BEGIN SOLUTION
# Its mean difference reward, with the others allowed to respond. Not its advantage: that averages to zero for every role, useful or not, because it compares a role with itself. Deciding whom to keep and deciding how to update them are different questions, and many methods for teams use an answer to the first for the second.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - We read the authors' code, and not the paper, for C3 (arXiv 2603.06859) and Dr. MAS (2602.08847), and the abstract of LLM-MCA (2502.16863).
# - Difference rewards and counterfactual baselines are standard in multi-agent RL, and are given from general knowledge.

# /// slides
# ## Three roles share one reward
# A planner, a solver and a **free rider** speak in turn. Each says A, B or C, or passes.
#
# Nothing that the free rider says matters.
# ![Either role can do some good]()
#
# ## Does this planner deserve anything?
# The planner is right, and the solver is wrong. The probability of success is 0.1.
#
# If all had passed, it would also have been 0.1.
#
# **Should the planner be credited, blamed, or left alone?**
#
# ## The shared reward is broadcast credit, across agents
# Everyone gets the team's reward, minus a baseline.
# . . .
# That is unbiased.
# . . .
# But each role's signal carries all its teammates' mistakes as noise.
#
# ## A difference reward gives what the team would lose
# ![A difference reward replays]()
#
# ## Or compare a message with the role's other messages
# Let $a$ be all the messages, and $Q(a)$ the probability of success. For role $i$:
#
# $$A_i = Q(a) - \sum_{a_i'} \pi_i(a_i')\, Q(a \text{ with } a_i' \text{ in place of } a_i)$$
# . . .
# This **counterfactual baseline** needs no meaning for "without".
#
# Chapter 19's **Shapley value** averages difference rewards over every order of joining.
#
# ## Only the shared reward blames the planner
# ![Every rule but the shared reward]()
# Notes: Make the solver right, and watch the planner's column. Only the true advantage does not move.
#
# ## What if the planner only steers the solver?
# Only the solver's message counts, and it is right just when the plan is.
#
# We swap the plan, and hold the solver's message fixed.
#
# **How much credit does the right plan get?**
#
# ## Held fixed, the solver hides the planner's worth
# ![With the solver held fixed]()
#
# ## Work backwards, and let the later roles respond
# Let $a_k$ be the message of role $k$.
#
# $$V(a_1, \dots, a_{k-1}) = \sum_{a_k} \pi_k(a_k \mid a_1, \dots, a_{k-1})\, V(a_1, \dots, a_k)$$
# . . .
# A role's credit is the change in $V$ that its message makes.
# . . .
# That is chapter 02's advantage. **C3** estimates it by rollouts.
#
# ## A real team has no table of probabilities
# **Replay** the episode with some roles silent. That costs messages, and has luck of its own.
# . . .
# Or **ask a critic**. In LLM-MCA, a model reads the episode and gives each role a number.
# . . .
# **Which will leave the free rider alone?**
#
# ## Replays reward the free rider for luck
# ![Only the good critic comes near]()
# Notes: The critics are simulated: exact difference rewards, with noise of 0.1 and of 0.6.
#
# ## Standardising blows that luck up to full size
# The reward with and without the free rider differs only by chance.
# . . .
# Dividing by the role's own deviation makes that as large as anyone's credit.
# . . .
# Its mean is zero, so the free rider drifts. In a real model, drift undoes what it knew.
#
# ## Replays gain nothing clear, and cost tokens
# ![The good critic is ahead by episodes]()
#
# ## In a small team, the shared reward is hard to beat
# ![A good critic beats the shared reward]()
#
# ## What to remember
# - A shared reward is unbiased and noisy.
# - When agents speak in turn, let the later ones respond.
# - Replays and critics trade the teammates' noise for their own.
# ///
