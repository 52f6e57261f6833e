# /// chapter
# question = "Which of several agents earned the reward?"
# activity = "Share one reward among three agents, one of them a free rider"
# lecture_minutes = 45
# all_minutes = 85
# remark = "Optional, after 14 and 19."
# objectives = "Compare shared, difference and Shapley rewards with the true credit. Count a counterfactual's own noise. Read past a method's name."
# misconceptions = "*A shared reward is biased by free riders.* It is only noisy. *Holding teammates fixed is always fair.* It hides a role whose use is to steer them."
# discuss = "How would you find a free rider among real agents? What does \"without\" mean for an agent that others wait for?"
# ///

# %% [markdown]
# # 21 · Teams
#
# Several models can work on one problem: one plans, another solves, a third checks. They get one reward between them. This is the course's question with agents in place of tokens, and it has a new villain, the **free rider**, who does nothing useful and is paid like the rest.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - compare a shared reward, difference rewards and Shapley values with the true credit;
# - say what a free rider learns under each, and what its teammates lose;
# - see what the map's methods for teams really compute, whatever their names suggest.
# </details>
#
# You need Shapley values from chapter 19, and the arena from chapter 14.

# %% [markdown]
# ## A puzzle
#
# Three roles speak in turn. Each sees the problem and the earlier messages, and says A, B or C, or passes. On each problem one message is right for the planner, and another for the solver. The third role is the free rider: nothing that it says matters. Then the team wins or loses, with these chances.

# %%
import torch
from torch import Tensor

from course import arena, policies, tasks, training, views
from course.chapters.frame import begin_chapter, checked
from course.chapters.teams import kit
from course.credit import Context, DifferenceRewards, make_method
from course.episodes import Episodes
from course.truth import exact_return, exact_truth

profile = begin_chapter(21)

# %%
task = tasks.three_roles()
policy = policies.TablePolicy(task)

# %% tags=["drawing"]
views.table(
    ["chance of success", "solver wrong", "solver passes", "solver right"],
    [
        [f"planner {how}", *row]
        for how, row in zip(("wrong", "passes", "right"), kit.CHANCES, strict=True)
    ],
    "Either role can do some good alone, and a wrong message is never better than none.",
)

# %% [markdown]
# **Predict:** the planner is right and the solver wrong, so the chance is 0.1. If all had passed it would also have been 0.1. Does the planner deserve anything?
#
# ## Three ways to pay
#
# The simplest rule is the **shared reward**: everyone gets $R$. With the other episodes' mean subtracted, that is RLOO, which is unbiased. GRPO is its standardised relative. But each role's signal carries all its teammates' mistakes as noise.
#
# A **difference reward** pays role $i$ for what the team would lose without it. With chapter 19's worths, and a pass in place of each missing role's message,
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
# The **Shapley value** averages such differences over every order of joining. Both rules need a meaning for "without". A third rule does not. It compares a role's message with the *other things that it might have said*, while its teammates' messages stay as they were:
#
# $$A_i = Q(a) - \sum_{a_i'} \pi_i(a_i')\, Q(a \text{ with } a_i' \text{ in place of } a_i). \tag{2}$$
#
# Here $a$ is the list of all the messages, and $Q(a)$ the chance of success. This is a **counterfactual baseline**.
#
# ### Exercise 2: a counterfactual baseline (12 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# For role `k`, index `chances` with the messages said, but with `slice(None)` in place `k`.
# </details>


# %%
@checked
def counterfactual_credit(chances: Tensor, policy: Tensor, said: Tensor) -> Tensor:
    """chances: one axis of messages for each role. policy: (roles, messages). said: (roles,).
    Return equation (2) for each role, (roles,)."""
    ### BEGIN SOLUTION
    baselines = []
    for k in range(len(said)):
        varied = chances[(*said[:k], slice(None), *said[k + 1 :])]
        baselines.append(policy[k] @ varied)
    return chances[tuple(said)] - torch.stack(baselines)
    ### END SOLUTION


# %% [markdown]
# **Predict first:** the widget starts at the puzzle. Which rules credit the planner? Then make the solver right, and watch the planner's column. Can the planner's credit depend on what is said *after* it?


# %%
def credits_at(messages: list[int]) -> dict[str, Tensor]:
    said, chances = torch.tensor(messages), task.chances[0]
    worths = chances[tuple(said.where(kit.all_coalitions(3), kit.PASS).T)]
    return {
        "shared − mean": (worths[-1] - chances.mean()).expand(3),
        "difference": difference_rewards(worths),
        "Shapley": kit.shapley_of_table(worths),
        "counterfactual": counterfactual_credit(chances, torch.full((3, 4), 0.25), said),
        "true": exact_truth(task, policy, policy.replay(task, [messages])).advantages[0],
    }


if profile.full_size:
    shared, *others = credits_at([1, 3, 1]).values()
    assert shared[0] < 0 and all(credit[0] > 0 and abs(credit[2]) < 1e-6 for credit in others)
kit.direct_the_team(credits_at)

# %% [markdown]
# The shared reward blames the planner for the solver's mistake. The other rules do not, but only the true credit is settled at the moment the planner speaks.
#
# That points to a trap. Difference rewards, Shapley values and the counterfactual baseline all hold the *later* messages fixed. But a solver who reads the plan would have answered another plan differently. If a planner's whole use is to steer the solver, then with the solver's message held fixed it seems to do nothing. Here is such a team: its solver is right when the plan is and wrong otherwise, and only the solver's message counts.

# %%
only_the_solver = task.chances[0, kit.PASS].expand(4, 4, 4)
after_each_plan = torch.tensor(
    [only_the_solver[plan, 2 if plan == 1 else 3, 0] for plan in range(4)]
)
held_fixed = counterfactual_credit(
    only_the_solver, torch.full((3, 4), 0.25), torch.tensor([1, 2, 0])
)
replayed = after_each_plan[1] - after_each_plan.mean()
assert held_fixed[0].abs() < 1e-6 < replayed
print(f"The right plan's credit is {held_fixed[0]:z.2f} with the solver held fixed.")
print(f"If the solver answers each plan afresh, it is {replayed:.2f}.")

# %% [markdown]
# ## What the map's methods compute
#
# Real teams have no table of chances. A counterfactual has to be played, at a price and with luck of its own. Several methods therefore keep the shared reward, and only take care over its scale. **Dr. MAS** standardises each role's rewards among that role's own actions.
#
# ### Exercise 3: compare each role with itself (6 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# For each value in `roles.unique()`, standardise the rewards where `roles` has that value. Add 1e-6 to the deviation.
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


# %%
# Four episodes. A repairer, role 1, is called only in the three that went badly.
rewards, roles = (
    torch.tensor([1.0, 0.2, 0.0, 0.1, 0.2, 0.0, 0.1]),
    torch.tensor([0, 0, 0, 0, 1, 1, 1]),
)
by_episode = (rewards - rewards[:4].mean()) / rewards[:4].std()
assert (by_episode[4:] < 0).all() and within_roles(rewards, roles)[4] > 0
print("The repairer under GRPO:   ", by_episode[4:])
print("The repairer under Dr. MAS:", within_roles(rewards, roles)[4:])

# %% [markdown]
# Under GRPO the repairer is blamed for being needed. In our team every role acts exactly once, so there `dr_mas` is **the same arithmetic as `grpo`**.
#
# | Method | A role is paid | Does it ask who caused the result? |
# |---|---|---|
# | M-GRPO | 1 if the team was right and 0.1 if not, but 0 for an unusable message. For us that is a pass. | No |
# | SHARP | the shared reward, plus a worker's difference reward, plus 0.1 for a usable message. A worker is any role but the planner, who gets a share of the workers' gains. Despite the name, no Shapley value is computed. | For workers |
# | CCPO | for the planner, the team's reward minus that of the others answering afresh without it. The others get a blend of those two rewards, with more of the team's the more the planner has helped. | For the planner |
# | C3 | the mean result of its message, against other messages from the same transcript, each played to the end. That is `spo_tree`, with a level for each role, standardised among siblings. | Yes, and later roles respond |
# | MAPPA | a judge's score for its message, out of 10. The team's reward is not used. | It asks the judge |
# | LLM-MCA | a number from a language model that watches the whole team. Not built: we found no more exact rule. | It asks the model |
# | QLLM | nothing. Each agent learns a $Q$, and a language model writes the function that mixes them. Not built: there is no advantage in it. | No |
#
# The library's `difference` and `shapley` get their worths from *replays*, in which some roles pass and the outcome is drawn again. They then standardise within each role.
#
# **Predict:** which of them leave the free rider alone? We measure how much of all the credit, in size, goes to each role. MAPPA has the simulated judge, wrong one time in ten.

# %%
names = ["grpo", "m_grpo", "sharp", "ccpo", "difference", "shapley", "c3", "mappa", "oracle"]
riders, rows = {}, []
for name in names:
    method, context = make_method(name), Context(task, policy, profile.size(400, smoke=20))
    method.prepare(context)
    episodes = method.collect(context)
    sizes = method.credit(episodes, context).abs().mean(dim=0)
    riders[name] = float(sizes[2] / sizes.sum())
    rows.append([name, *(f"{share:.0%}" for share in sizes / sizes.sum())])

# %% tags=["drawing"]
if profile.full_size:
    assert riders.pop("oracle") < 1e-6 and min(riders.values()) == riders["c3"] > 0.1
views.table(
    ["method", *kit.ROLES], rows, "Only the oracle spares the free rider, and C3 comes nearest."
)

# %% [markdown]
# In the widget, three rules gave the free rider exactly nothing. What happened? A replay is a fresh throw of the dice, so the team's reward with and without the free rider often differs by luck. Then standardising within the role blows that noise up to full size. A counterfactual removes some of the *teammates'* noise, and a sampled one adds its own.
#
# Noise has a mean of zero, so the free rider is not taught anything in particular. It drifts, which in a real model can undo what it knew. M-GRPO and SHARP give it one lesson: never pass.
#
# ## Do they learn faster?
#
# First your own difference rewards, from replays, standardised within each role.


# %%
class MyDifference(DifferenceRewards):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        worths = torch.stack([context.without(episodes, c) for c in kit.all_coalitions(3)], dim=1)
        worths[:, -1] = episodes.rewards
        paid = torch.stack([difference_rewards(row) for row in worths])
        return within_roles(paid.flatten(), torch.arange(3).repeat(len(paid))).view_as(paid)


learner = training.Learner(
    task,
    policies.TablePolicy(task),
    MyDifference(),
    training.Settings(100, 1, 8, learning_rate=0.3),
)
training.teaching_loop(learner)
print(
    f"Success goes from {exact_return(task, policy):.2f} to {exact_return(task, learner.policy):.2f}."
)

# %% tags=["drawing"]
race = arena.recorded_comparison("team_credit")
assert [name for name in race.finished[2:] if race.lead(name, "GRPO").low > 0] == ["Shapley"]
assert all(race.lead(name, "GRPO", "tokens").low < 0 for name in race.finished[2:])
arena.learning_curves(
    race.only("GRPO", "oracle", "difference", "Shapley", "C3", "MAPPA"),
    "Shapley credit learns most from each episode, and its replays cost all of the gain.",
)

# %% tags=["drawing"]
arena.against_the_first(race, "Only Shapley credit beats the shared reward, and only by episodes.")

# %% tags=["drawing"]
survey = arena.load_survey()
entered = [
    "grpo",
    "oracle",
    "difference",
    "shapley",
    "c3",
    "ccpo",
    "m_grpo",
    "dr_mas",
    "sharp",
    "mappa",
]
assert all(survey.score(n, "team", "expected_cosine").high < 0.9 for n in ("m_grpo", "sharp"))
arena.score_table(
    survey,
    "team",
    "In the arena, M-GRPO's and SHARP's mean updates point well away from the true gradient. "
    "MAPPA's simulated judge sees the truth.",
    arena.BRIEF,
    entered,
)

# %% [markdown]
# Sampled difference rewards gain nothing even by episodes: one replay adds about as much noise as it removes. Shapley credit averages several replays, and does gain. But a replay is billed for the messages in it, and at equal cost no method that replays beats the shared reward. The oracle shows that there is something to win, but replays cost too much. A larger team has more noise to remove, and needs more replays. We have not tested which grows faster.
#
# ## The map again
#
# We end as we began, with one failed episode and the question of which step to blame. A walker on a chain of six steps takes the first fork rightly, at step 2, and the second wrongly, at step 4. One of the three others in its group wins. Every method has had 32 batches of practice, and those that ask a judge have a perfect one. The policy is held still, so SPRO and PRL have no log-ratios yet, and equal GRPO.
#
# **Predict:** which methods will *praise* step 2, although the episode was lost?

# %%
chain = tasks.ForkChain(6, forks=[1, 3])
walk = chain.as_task()
walker = policies.TablePolicy(walk)
group = walker.replay(walk, [chain.script(mistake_at=step) for step in (3, None, 1, 1)])
families = {
    "outcome": ["grpo", "dpo", "spro", "prl"],
    "shared states": ["tempo", "gigpo", "stitch"],
    "rollouts": ["vineppo", "spo"],
    "critic": ["ppo", "turn_ppo", "poad", "archer", "red", "scar"],
    "log-ratios": ["istar", "itpo", "sweet_rl"],
    "judge": ["pure", "finepo", "capo", "tarl"],
    "truth": ["oracle"],
}
opinions = {}
for family, members in families.items():
    for name in members:
        method = make_method(name, **({"judge_error": 0} if family == "judge" else {}))
        context = Context(walk, walker, prompts=2, group_size=4)
        method.prepare(context)
        for _ in range(profile.size(32, smoke=1)):
            practice = method.collect(context)
            method.credit(practice, context)
            method.update(practice, context)
        credit = method.credit(group, context)[0]
        opinions[f"{name} ({family})"] = credit / credit.abs().max().clamp(min=1e-6)
praised = [label.split()[0] for label, credit in opinions.items() if credit[1] > 0.1]

# %% tags=["drawing"]
assert all(credit.std() < 1e-6 for credit in list(opinions.values())[:4])
views.captioned(
    views.credit_strip(["–", "good fork", "–", "bad fork", "–", "–"], opinions, numbered=True),
    f"Only {len(praised) - 1} of these {len(opinions) - 1} methods praise the good fork: "
    f"{', '.join(praised[:-1])}. The first four rows cannot tell the steps apart at all. Each row is "
    "divided by its largest entry in size.",
)

# %% [markdown]
# One episode shows a method's character, and is no ranking. The [results](../docs/results.md#every-method) grade them all on the arena's tasks. How much of the map do they cover?

# %%
built = [entry for entry in kit.load_map() if entry.method]
cells = {(entry.granularity, entry.family) for entry in kit.load_map() if entry.family}
if profile.full_size:
    unbuilt = cells - {(entry.granularity, entry.family) for entry in built}
    assert unbuilt == {("multi-agent", "model-based")}
print(
    f"{len(built)} of the map's {len(kit.load_map())} methods are built, in {len(cells) - 1} of {len(cells)} occupied cells."
)

# %% [markdown]
# The missing cell is LLM-MCA's, and MAPPA would fit it. Each method that is not built has the reason on its card.
#
# ### How our versions depart from the papers
#
# - Our roles are rows of one table, and each says one word. The papers' are language models, often with a model for each role.
# - **C3** is its `reward_only` mode, where its default uses a learned critic. **CCPO** is its first release, with the batch's statistics in place of running ones.
# - **M-GRPO** and **Dr. MAS** are mostly about roles that are called a varying number of times, which our team does not test.
# - Our sources do not give **SHARP**'s weight for the planner, or how it removes a worker. We use 1, and a pass. **MAPPA** lacks its KL term, and the simulated judge only ever scores 0 or 10.
#
# ## Summary
#
# - A shared reward is unbiased and noisy. It is broadcast credit, across agents.
# - Exact counterfactuals silence a free rider. Sampled ones trade its teammates' noise for their own.
# - When agents speak in turn, let the later ones respond, and compare a message with the role's other messages. That gives the advantage of chapter 02.
#
# ### Questions to think about
#
# **1.** When is a difference reward an unbiased replacement for the shared reward?

# %% [markdown]
# ### BEGIN SOLUTION
# When the term that is subtracted does not depend on the role's own action, and so is a baseline. That holds if the roles act at once, or for the last to speak. It fails for an earlier role if later messages are held fixed, since those were replies to what it said.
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
# - We read the authors' code, and not the paper, for C3 (arXiv 2603.06859), CCPO (2603.21563), M-GRPO (2511.13288), Dr. MAS (2602.08847), MAPPA (2601.23228) and QLLM (2504.12961).
# - Our account is second-hand for SHARP (2602.08335) and LLM-MCA (2502.16863). Difference rewards and counterfactual baselines are standard in multi-agent RL, and are given from general knowledge.
