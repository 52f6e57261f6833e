# /// chapter
# question = "What can we learn from an agent coming back to the same place?"
# activity = "Get credit for single turns from states that repeat"
# lecture_minutes = 45
# all_minutes = 95
# objectives = "Group turns by their state. Add the step advantage to GRPO's. Say why it needs a discount and repeats."
# misconceptions = "*Equal text means equal state, and the reverse.* Neither holds. *A low correlation with the truth means no gain.* The gradient is quieter all the same."
# discuss = "What would you use as the anchor on a web page? Is succeeding soon the goal that you wanted?"
# ///

# %% [markdown]
# # 11 · GiGPO
#
# VinePPO learned what a state was worth by going back to it. An agent often cannot go back, but it rarely needs to: left to itself, it keeps *arriving* in the same places. Eight episodes in one house pass through the same kitchen dozens of times.
# **GiGPO** (Feng et al., 2025), for *group-in-group policy optimisation*, treats those visits as a group of their own. It gets credit for single turns from episodes that GRPO has already paid for.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - group turns by the state in which they began, and compare their discounted returns;
# - add that step advantage to GRPO's, and say what each level contributes;
# - explain why the method needs a discount, and needs states that repeat.
# </details>
#
# You need GRPO from chapter 04 and the text world from chapter 10.

# %% [markdown]
# ## A puzzle
#
# Here are three episodes that we wrote for chapter 10's house. After its first move, each stands in the kitchen with the key still to fetch. Episode A walks on, and succeeds in 15 turns. B turns back, thinks better of it, and succeeds in 17. C also turns back, and then dithers until time runs out.
#
# **Predict:** GRPO gives A and B the same advantage, and so rewards B for turning back. Without a critic or a rollout, what in these three episodes shows that it was a mistake?

# %%
import torch
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.chapters.frame import begin_chapter, checked
from course.chapters.gigpo import kit
from course.credit import GRPO, Context, GiGPO, Oracle, Timeline, grpo_advantages
from course.episodes import Episodes
from course.truth import agent_table, episode_gradients, exact_return, grade_gradients, gradient_of

profile = begin_chapter(11)

# %%
task, layout, policy = (
    tasks.TextWorld(),
    experiments.house(),
    policies.load_language_policy("tiny-agent"),
)
context = Context(task, policy)
route, turn_back = experiments.SHORTEST_ROUTE, ["go west", "go east"]
trio = policy.replay_turns(task, layout, [route, turn_back + route, turn_back + ["look"] * 18])

kitchen = [row for row, seen in enumerate(trio.observations) if seen == trio.observations[1]]
for row in kitchen:
    episode, turn = int(trio.episode_ids[row]), int(trio.turns[row])
    wait = int((trio.episode_ids == episode).sum()) - turn - 1
    ending = f"reward {wait} turns later" if trio.success[row] else "no reward"
    print(f"{'ABC'[episode]}, turn {turn + 1}: {trio.replies[row]}, then {ending}")

# %% [markdown]
# That state was visited four times, twice by B. It is a small controlled experiment, which happened by accident: the same situation, different commands, and their results. Going west always led to the reward. Going east led to it once, and later. GiGPO turns both facts into numbers.

# %% tags=["drawing"]
views.diagram("gigpo")

# %% [markdown]
# ## Returns that notice delay
#
# The outcome alone cannot separate B's two visits, since they share it. So each turn gets a **discounted return**. It is chapter 01's reward-to-go, except that a reward counts for less the longer it takes to come, by chapter 06's discount $\gamma$. We keep the symbol $R_t$:
#
# $$R_t = r_t + \gamma\, r_{t+1} + \gamma^2 r_{t+2} + \dots = r_t + \gamma\, R_{t+1}. \tag{1}$$
#
# ### Exercise 1: discounted returns (8 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Use the second form of (1), in a loop from the last turn to the first. Work on a clone.
# </details>


# %%
@checked
def discounted_returns(rewards: Tensor, gamma: float) -> Tensor:
    """rewards: (episodes, turns), with zeros after an episode's end. Return the same shape."""
    ### BEGIN SOLUTION
    returns = rewards.clone()
    for t in reversed(range(rewards.shape[1] - 1)):
        returns[:, t] += gamma * returns[:, t + 1]
    return returns
    ### END SOLUTION


# %% [markdown]
# `Episodes` has a row for each turn. A `Timeline` lays those out with one line for each episode, and its `mask` takes us back to the list of turns.

# %%
timeline = Timeline(trio)
returns = discounted_returns(timeline.rewards, 0.95)[timeline.mask]
print("Returns of the four visits:", returns[kitchen])
assert returns[kitchen[0]] == returns[kitchen[2]] > returns[kitchen[1]] > returns[kitchen[3]]

# %% [markdown]
# ## Anchor groups
#
# An observation that serves to match turns is an **anchor**, no relation of chapter 09's anchors, which were positions in a reply. Its **anchor group** holds every turn of the same problem that began with it: in any episode, at any time, and even twice in one episode. The anchor is the bare observation, without any history or turn number, or hardly anything would match.
#
# ### Exercise 2: which turns belong together? (5 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# `x[:, None] == x` compares every entry with every other. You need two such comparisons.
# </details>


# %%
@checked
def same_anchor(observations: Tensor, problems: Tensor) -> Tensor:
    """Both are integer codes, (turns,). Return booleans, (turns, turns): are i and j together?"""
    ### BEGIN SOLUTION
    return (observations[:, None] == observations) & (problems[:, None] == problems)
    ### END SOLUTION


# %% [markdown]
# This matrix grows with the square of the batch. The library puts the texts in a dictionary instead, which grows linearly.
#
# Inside an anchor group we do what GRPO does inside a group of episodes. The paper calls a turn a step, so this is the **step advantage**:
#
# $$\hat A^S_t = \frac{R_t - \text{the mean return in its anchor group}}{F}, \tag{2}$$
#
# where $F$ is either the group's standard deviation or simply 1. The paper tries both. The mean plays the part of $V(s_t)$, and $R_t$ that of $Q(s_t, a_t)$.
#
# ### Exercise 3: step advantages (15 minutes, 6 lines)
#
# Use the deviation that GRPO uses, with $n - 1$ for a group of $n$ turns, and `1e-6`. Work in double precision: in single precision, equal returns leave a rounding error, and divided by `1e-6` that looks like credit.
#
# <details><summary>Hint</summary>
#
# With `together` as floats, `together @ x` sums `x` over each turn's group. Divide the squares by the size minus 1, and add `1e-6` to the deviation. A turn that is alone must get 0.
# </details>


# %%
@checked
def anchor_advantages(returns: Tensor, together: Tensor, divide: bool) -> Tensor:
    """returns: (turns,). together: from `same_anchor`. If `divide` is false, F is 1."""
    ### BEGIN SOLUTION
    members = together.double()
    sizes = members.sum(dim=1)
    deviations = returns - members @ returns.double() / sizes
    spreads = (members @ deviations**2 / (sizes - 1).clamp(min=1)).sqrt()
    return (deviations / (spreads + 1e-6) if divide else deviations).float()
    ### END SOLUTION


# %% [markdown]
# ## Two levels
#
# A turn that is alone in its group learns nothing from (2). So GiGPO keeps GRPO's advantage too, calls it the **episode advantage** $\hat A^E$, and adds the two with a weight $\omega$, which is 1 by default:
#
# $$\hat A_t = \hat A^E + \omega\, \hat A^S_t. \tag{3}$$
#
# Every token of the turn gets $\hat A_t$. The same choice of $F$ governs both levels.
#
# ### Exercise 4: add the levels (2 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# Give `episode` a second axis, so that it is copied along the turns.
# </details>


# %%
@checked
def both_levels(episode: Tensor, step: Tensor, omega: float) -> Tensor:
    """episode: (episodes,). step: (episodes, turns). Return (episodes, turns)."""
    ### BEGIN SOLUTION
    return episode[:, None] + omega * step
    ### END SOLUTION


# %%
def my_gigpo(episodes: Episodes, omega: float = 1.0, gamma: float = 0.95) -> tuple[Tensor, ...]:
    """Each turn's return, step advantage and total advantage."""
    timeline, texts = Timeline(episodes), episodes.observations
    returns = discounted_returns(timeline.rewards, gamma)[timeline.mask]
    together = same_anchor(torch.tensor([texts.index(t) for t in texts]), episodes.group_ids)
    step = anchor_advantages(returns, together, True)
    episode = grpo_advantages(timeline.rewards.sum(dim=1), episodes.per_episode(episodes.group_ids))
    return returns, step, both_levels(episode, timeline.gather(step), omega)[timeline.mask]


_, step, total = my_gigpo(trio)
assert torch.allclose(total, GiGPO().credit(trio, context)[:, 0], atol=1e-3)
b = trio.episode_ids == 1
credits = {"GRPO": GRPO().credit(trio, context)[b, 0], "step": step[b], "GiGPO": total[b]}
credits["true (exact)"] = context.truth(trio).advantages.sum(dim=1)[b]

# %% tags=["drawing"]
assert 0 < credits["step"][1] < credits["step"][3] and credits["true (exact)"][1] < 0
views.turn_lens(
    (turn_back + route)[:10],
    credits,
    "In episode B, GiGPO ranks turning back (turn 2) below walking on (turn 4). The methods' "
    "credit is in standard deviations and the truth is in reward, so compare patterns, not sizes.",
    scale=2,
)

# %% [markdown]
# The order is right, but look at the sign. Turning back still gets positive credit, because B succeeded and C, in the same anchor group, did not. GiGPO's credit is a comparison of a few sampled outcomes, and most of what moves those outcomes happens much later. The large credits at turns 1 and 3 have a similar cause: C's dithering has filled that anchor group with failures.
#
# The widget runs the exercises on eight episodes that the agent really played.
#
# **Predict first:** at $\gamma = 1$, can two turns of one episode in one anchor group get different credit? What does $\omega = 0$ look like?

# %%
group = policy.play(task, [layout], 8, seed=3)
anchors = kit.anchor_groups(group.observations, group.group_ids.tolist())
true_credit = context.truth(group).advantages.sum(dim=1)
assert 0 < group.success.float().mean() < 1
kit.lanes(Timeline(group), anchors, true_credit, lambda omega, gamma: my_gigpo(group, omega, gamma))

# %% [markdown]
# ## Graded against the truth
#
# One group proves little. Here are 64 held-out houses with eight episodes in each, and the correlation of each variant's credit with the exact credit of the turn. One variant uses the baseline from the authors' code, which exercise 5 explains.

# %%
houses = task.problems(profile.size(64, smoke=4), 0, "held_out")
test = policy.play(task, houses, 8, seed=0)
truth = context.truth(test)
true = truth.advantages.sum(dim=1)
variants = {
    "episode level alone, which is GRPO": GiGPO(omega=0),
    "step level alone": GiGPO(episode_weight=0),
    "both levels": GiGPO(),
    "both, with F = 1": GiGPO(mode="mean_norm"),
    "both, with the code's baseline": GiGPO(baseline="turns"),
    "both, γ = 1": GiGPO(gamma=1),
}
credits = {name: method.credit(test, context)[:, 0] for name, method in variants.items()}
credits["outcome minus the exact V"] = test.returns - truth.values[:, 0]
fits = {
    name: kit.turn_correlation(credit, true, test.group_ids) for name, credit in credits.items()
}

# %% tags=["drawing"]
if profile.full_size:
    assert all(0.15 < fit.value < 0.3 for fit in fits.values())
    assert max(fits, key=lambda name: fits[name].value) == "outcome minus the exact V"
views.table(
    ["credit", "correlation with the truth"],
    list(fits.items()),
    "GiGPO's credit is hardly nearer to the truth than GRPO's. Even a perfect baseline, in the "
    "last row, helps little. Intervals are 95%, over houses.",
)

# %% [markdown]
# The last row explains the rest. An anchor group supplies a *baseline* for each state. The other half of the advantage, $Q$, is still one sampled outcome, and no baseline removes the noise in that.
#
# But we learned in chapter 03 to judge credit by the gradient that it gives, and there a baseline for each state does matter. On the agent's table for our own house, the true gradient is exact. We compare it with the estimates from a thousand groups of eight.

# %%
agent = agent_table(task, policy, layout)
walk, walker, COUNT = agent.world.task, agent.policy.requires_grad_(), profile.size(1000, smoke=4)
tabular = Context(walk, walker, prompts=COUNT, group_size=8)
walks, true_gradient = tabular.sample(), gradient_of(exact_return(walk, walker), walker)
rows, noise = [], {}
for name, method in (variants | {"oracle": Oracle()}).items():
    each = episode_gradients(walker, walks, method.credit(walks, tabular))
    estimates = each.view(COUNT, 8, -1).mean(dim=1)
    grade = grade_gradients(estimates, true_gradient)
    noise[name] = grade.variance / float(estimates.mean(dim=0).square().sum())
    alone = experiments.mean_interval(torch.cosine_similarity(estimates, true_gradient[None]))
    rows.append([name, f"{grade.cosine:.3f}", "{:.2f} ± {:.2f}".format(*alone), noise[name]])

# %% tags=["drawing"]
if profile.full_size:
    assert all(float(row[1]) > 0.98 for row in rows)
    broadcast = noise["episode level alone, which is GRPO"]
    assert 0.6 < noise["both levels"] / broadcast < 0.75
    assert noise["step level alone"] < noise["both levels"] < noise["both, γ = 1"] < 0.8 * broadcast
views.table(
    ["credit", "cosine to the truth: of the mean", "of one group", "variance / length²"],
    rows,
    "GiGPO removes about a third of the noise in GRPO's gradient, for a very small bias. "
    "The oracle shows how much is left.",
)

# %% [markdown]
# The step level alone is quieter still. Here few turns are alone in their group, so few need the episode level to fall back on. The paper finds that removing either level hurts.
#
# ## Without the discount
#
# At $\gamma = 1$ the table shows only a small loss, because this agent often fails, and visits that end in failure can still be told from visits that end in success. Take the failures away, and the discount is all that GiGPO has.

# %%
successes = trio.select(trio.success)
for gamma in (0.95, 1.0):
    *_, total = my_gigpo(successes, gamma=gamma)
    print(f"A and B alone, γ = {gamma}: turning back gets {total[len(route) + 1]:+.2f}")
assert not total.any()

# %% [markdown]
# GRPO calls this group dead, and so does GiGPO at $\gamma = 1$. With a discount it goes on learning from groups in which everyone succeeds, and those grow more common as the agent improves.
#
# ## When states do not repeat
#
# Everything rests on the anchor groups having more than one member. With `noise=3`, each observation ends with three random sounds, such as "rain, bells, wind", much as a web page carries a clock or an advertisement. The state is the same, and the text is not.

# %%
noisy_task = tasks.TextWorld(noise=3)
noisy = policy.play(noisy_task, houses[:16], 8, seed=0)


def sizes_in(episodes: Episodes, similarity: float | None = None) -> Tensor:
    return kit.group_sizes(
        kit.anchor_groups(episodes.observations, episodes.group_ids.tolist(), similarity)
    )


sizes, limits = {"no noise": sizes_in(test), "three sounds": sizes_in(noisy)}, torch.arange(1, 25)
alone = {name: float((found == 1).float().mean()) for name, found in sizes.items()}

# %% tags=["drawing"]
assert alone["no noise"] < 0.2 and alone["three sounds"] > 0.95
lines = [
    views.Line(name, limits, (s == limits[:, None]).float().mean(dim=1))
    for name, s in sizes.items()
]
views.plot(
    views.Panel(lines, "size of the turn's anchor group", "share of turns", ylim=(0, 1)),
    caption=f"Noise leaves {alone['three sounds']:.0%} of turns alone in their group, against "
    f"{alone['no noise']:.0%} without it. A group can exceed the eight episodes, because an "
    "episode can return to a state.",
    alt="Without noise the sizes peak at 8, with a tail beyond 20. With noise nearly all are 1.",
)

# %% [markdown]
# With only *singletons*, or groups of one, GiGPO's credit *is* GRPO's. The authors' remedy is to match by **similarity**: a text joins the first cluster whose first member is at least 90% alike, by Python's `difflib`. The result depends on the order of the turns, and the matching is far slower. We can also check what it merges, since we know the real states.

# %%
few = noisy.select(noisy.group_ids < profile.size(4, smoke=1))
states = kit.anchor_groups([moment.world.state for moment in few.snapshots], few.group_ids.tolist())
truly = same_anchor(states, few.group_ids).fill_diagonal_(False)
found = {}
for threshold in (1.0, 0.95, 0.9, 0.8):
    clusters = kit.anchor_groups(few.observations, few.group_ids.tolist(), threshold)
    matched = same_anchor(clusters, few.group_ids).fill_diagonal_(False)
    right = (matched & truly).sum()
    found[threshold] = [float(right / truly.sum()), float(1 - right / matched.sum())]

# %% tags=["drawing"]
if profile.full_size:
    assert all(0.35 < share < 0.65 for share in found[0.9])
views.table(
    ["threshold", "true matches found", "matches that are false"],
    [[threshold, *(f"{share:.0%}" for share in shares)] for threshold, shares in found.items()],
    "No threshold separates states from noise. At 0.9 about half of the true matches are "
    "found, and about half of the matches made are false.",
)

# %% [markdown]
# A few characters separate "open" from "shut", and more than that separate two lists of sounds. Likeness of text is not likeness of state. If you know which part of an observation is noise, cut it out before you match.
#
# The reverse also happens: equal observations need not be equal states. Ours never show the time, so a visit at turn 2 shares a group with a hopeless one at turn 19. The late visit gets the blame, whatever it does. Inside a successful episode the discount does the opposite: the later of two visits always has the higher return, even if its command was invalid. It ranks visits by time, not by merit.
#
# ## The paper and its code
#
# The paper takes the mean and deviation for $\hat A^E$ over episodes. The authors' code stores one row for each turn, and takes them over *rows*.
#
# ### Exercise 5: the code's baseline (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# An episode of four turns counts four times.
# </details>


# %%
@checked
def baseline_over_turns(scores: Tensor, lengths: Tensor) -> Tensor:
    """Each episode's total reward and its number of turns, both (episodes,). Return the mean."""
    ### BEGIN SOLUTION
    return (scores * lengths).sum() / lengths.sum()
    ### END SOLUTION


# %%
scores, lengths = timeline.rewards.sum(dim=1), timeline.mask.sum(dim=1)
print(f"Over episodes {scores.mean():.3f}, over turns {baseline_over_turns(scores, lengths):.3f}")

# %% [markdown]
# Failures run to the time limit, so they weigh more and pull the baseline down. The code has a second feature that deserves care. It subtracts a small penalty from each invalid turn, 1% of the reward for success. Watch what dividing by the deviation does to it, in a group where every episode fails.

# %%
failures = policy.replay_turns(task, layout, [["look", "xyzzy"], ["look", "look"]])
as_in_the_code = {"baseline": "turns", "invalid_penalty": 0.01}
penalised = {
    mode: float(GiGPO(mode=mode, **as_in_the_code).credit(failures, context)[1, 0])
    for mode in ("mean_norm", "mean_std_norm")
}
print(
    "Credit of the invalid turn: {:.3f} with F = 1, {:.2f} with F = std".format(*penalised.values())
)
assert penalised["mean_std_norm"] < 100 * penalised["mean_norm"] < 0

# %% [markdown]
# The penalty is the only variation left, so it is blown up to the size of a success. That may be useful, but it is a second reward. We leave it off, so that GiGPO and GRPO learn from the same one.
#
# ## Training
#
# Each step trains on one group of eight episodes. The house has eight rooms and allows 32 turns, so there is more credit to assign than in our usual one. `course record large_house` tunes each method's learning rate, and then runs ten fresh seeds.


# %%
class MyGiGPO(GiGPO):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        *_, total = my_gigpo(episodes, self.omega, self.gamma)
        return total[:, None] * episodes.mask


race = arena.recorded_comparison("large_house")
live = arena.live_run(race, "GiGPO", MyGiGPO(), episodes=profile.size(240, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(
    race, "GiGPO lies between GRPO and the oracle, and costs no extra token.", live
)

# %% tags=["drawing"]
assert race.cost("oracle").value < race.cost("GiGPO").value < race.cost("GRPO").value
assert race.lead("GiGPO", "GRPO").low < 0 < race.lead("oracle", "GRPO").low
arena.against_the_first(race, "GiGPO needs fewer episodes than GRPO, but its lead could be chance.")

# %%
for name in ("small_house", "large_house"):
    ratio = arena.recorded_comparison(name).cost_ratio("GRPO", "GiGPO")
    assert ratio.low < 1 < ratio.value
    print(
        "In the {}, GRPO needs {:.2f} ({:.2f} to {:.2f}) times GiGPO's episodes.".format(
            name.replace("_", " "), *ratio
        )
    )

# %% [markdown]
# A third less noise in the gradient should save about that share of the episodes. The runs agree with that, but ten seeds are too few to rule out no saving at all. The paper reports gains over GRPO of more than 12 points on ALFWorld and 9 on WebShop, a shopping task, with models of 1.5 and 7 billion weights.

# %% [markdown]
# ### How our version departs from the paper
#
# - By default we use the paper's episode baseline and no penalty. `baseline="turns"` and `invalid_penalty` give the code's.
# - The paper writes one probability ratio for a whole turn. Like its code, we use one for each token, a mean over tokens, and a *dual clip*: where the advantage is negative PPO's clip sets no upper limit on the ratio, so the code caps it at 3.
# - Its runs use 16 groups at each step, a small KL penalty, a reward of 10, and two turns of history in the prompt.
#
# ## On a pretrained model
#
# A pretrained model plays the same text world, in a house of three rooms. Each observation becomes a message in its *chat template*, the fixed text that marks who is speaking. The anchors are still the bare observations, so the template does not disturb the matching. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("gigpo", "text_world")
if pretrained.command:  # The text below describes the recording.
    assert pretrained.after.gain_over(pretrained.before).low > 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% tags=["drawing"]
views.credit_of(pretrained)

# %% [markdown]
# In the recorded run success rises in only 60 episodes. The model first had a *warm-up*, in which it imitated solutions. We cut that short to leave room for a rise: after 100 steps of it, the model never failed. Valid commands rose too, so much of the gain may be no more than that.
#
# The lens shows the first turns of a failure. The agent opens a chest that is not there, tries the door without the key, and at turn 4 walks away from the key. It has only 16 turns in all, and from there none of the reference's endings finishes in time. GiGPO blames every turn, and blames that one less than most.
#
# ## Summary
#
# - Turns that began in the same state form a free experiment. GiGPO compares their discounted returns, and adds the result to GRPO's advantage.
# - The discount is what separates two visits within one episode. It also changes the goal, from succeeding to succeeding soon.
# - The method needs no critic and no rollout, but it does need observations that repeat exactly when states do.
#
# ### Questions to think about
#
# **1.** With $F = 1$, is $\hat A^S$ an unbiased estimate of the advantage?

# %% [markdown]
# ### BEGIN SOLUTION
# No, for three reasons. The mean includes the turn itself, which shrinks the estimate by $1 - 1/n$, and $n$ differs from group to group, so this is not one constant, as Dr. GRPO's 7/8 was in chapter 05. A group can hold later turns of the same episode, which depend on the action, so the mean is not a true baseline. And with $\gamma < 1$ it aims at the advantage of a different objective.
# ### END SOLUTION

# %% [markdown]
# **2.** What would GiGPO do on the arithmetic chains, if each line were a turn and its anchor were all the text before it?

# %% [markdown]
# ### BEGIN SOLUTION
# Replies would share anchors only until they first differ, and a single filler word is enough for that. After a line or two every group is a singleton, and we are back at GRPO. Text only ever grows, so it never returns to a state. An anchor made of the line's label and the last result would work well, but choosing it takes knowledge of the task.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - L. Feng, Z. Xue, T. Liu and B. An (2025), *Group-in-Group Policy Optimization for LLM Agent Training*, arXiv 2505.10978. Our account of the paper and its results is second-hand, from notes on its text and code. The library is tested against outputs of that code, langfengQ/verl-agent.
