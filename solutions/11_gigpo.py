# /// chapter
# question = "What can we learn from an agent coming back to the same place?"
# activity = "Get credit for single turns from states that repeat"
# lecture_minutes = 45
# all_minutes = 100
# objectives = "Group turns by their state. Add the step advantage to GRPO's. Say why it needs a discount and repeats."
# misconceptions = "*Equal text means equal state, and the reverse.* Neither holds. *A bad turn must get negative credit.* It need only get less than its rivals."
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
from course.chapters.figures.gigpo import lanes
from course.chapters.frame import begin_chapter, checked
from course.credit import Context, Timeline, grpo_advantages
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO
from course.credit.method import Method
from course.episodes import Episodes
from course.functional.gigpo import anchor_groups
from course.functional.groups import group_sizes
from course.losses import LossSettings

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
    print(f"{'ABC'[episode]}, turn {turn + 1}: {trio.completions[row]}, then {ending}")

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
# An observation that serves to match turns is an **anchor**, no relation of chapter 09's anchors, which were positions in a completion. Its **anchor group** holds every turn of the same problem that began with it: in any episode, at any time, and even twice in one episode. The anchor is the bare observation, without any history or turn number, or hardly anything would match.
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


# %% [markdown]
# ## Build it
#
# Two bits of bookkeeping are left, and here they are on our three episodes. `same_anchor` wants numbers, so we name each observation by the first turn that saw it. And `timeline.gather` takes a list of turns back to one line for each episode.

# %%
texts = trio.observations
codes = torch.tensor([texts.index(text) for text in texts])
print(timeline.gather(codes)[:, :8])
print("each episode's reward and problem:", timeline.returns, timeline.group_ids)

# %% [markdown]
# > **GiGPO.** For each batch:
# > 1. Find each turn's discounted return (1).
# > 2. Group the turns of each problem by their observation, and standardise the returns in each group (2).
# > 3. Standardise the episodes' rewards, as GRPO does.
# > 4. Add the two (3), and copy each turn's total to its tokens.
#
# ### Exercise 5: your own GiGPO (20 minutes, 11 lines)
#
# `grpo_advantages(timeline.returns, timeline.group_ids)` does step 3. Note that `timeline.returns` is each episode's plain total, while `timeline.rewards` has each turn's reward. Divide by the deviation at both levels.
#
# <details><summary>Hint</summary>
#
# Each turn's problem is `episodes.group_ids`. `both_levels` works on the timeline, so `gather` the step advantages first, and index what `both_levels` returns with `timeline.mask`. A row of `episodes.mask` is one turn's tokens.
# </details>


# %%
@checked
class YourGiGPO(Method):
    loss = LossSettings(average="token")

    def __init__(self, omega: float = 1.0, gamma: float = 0.95) -> None:
        super().__init__()
        self.omega, self.gamma = omega, gamma

    def parts(self, episodes: Episodes, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        """Each turn's return (1), step advantage (2) and total (3). All are (turns,)."""
        ### BEGIN SOLUTION
        timeline, texts = Timeline(episodes), episodes.observations
        returns = discounted_returns(timeline.rewards, self.gamma)[timeline.mask]
        codes = torch.tensor([texts.index(text) for text in texts])
        step = anchor_advantages(returns, same_anchor(codes, episodes.group_ids), True)
        episode = grpo_advantages(timeline.returns, timeline.group_ids)
        total = both_levels(episode, timeline.gather(step), self.omega)
        return returns, step, total[timeline.mask]
        ### END SOLUTION

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Return (turns, tokens)."""
        ### BEGIN SOLUTION
        *_, total = self.parts(episodes, context)
        return total[:, None] * episodes.mask
        ### END SOLUTION


# %% tags=["drawing"]
step = YourGiGPO().parts(trio, context)[1][trio.episode_ids == 1]
assert 0 < step[1] < step[3]
views.lens(
    task,
    policy,
    trio,
    {"yours": YourGiGPO(), "GRPO": GRPO()},
    row=len(route),
    caption="In episode B, GiGPO ranks turning back (turn 2) below walking on from the same "
    "kitchen (turn 4). GRPO cannot tell them apart.",
)

# %% [markdown]
# The order is right, but look at the sign. Turning back still gets positive credit, because B succeeded and C, in the same anchor group, did not. GiGPO's credit is a comparison of a few sampled outcomes, and most of what moves those outcomes happens much later. The large credits at turns 1 and 3 have a similar cause: C's dithering has filled that anchor group with failures.
#
# The widget runs your method on eight episodes that the agent really played.
#
# **Predict first:** at $\gamma = 1$, can two turns of one episode in one anchor group get different credit? What does $\omega = 0$ look like?

# %%
group = policy.play(task, [layout], 8, seed=3)
anchors = anchor_groups(group.observations, group.group_ids.tolist())
true_credit = context.truth(group).advantages.sum(dim=1)
assert 0 < group.success.float().mean() < 1
lanes(Timeline(group), anchors, true_credit, lambda *both: YourGiGPO(*both).parts(group, context))

# %% [markdown]
# ## Better credit for free, the more so the longer the errand
#
# An anchor group supplies a *baseline* for each state. The other half of the advantage, $Q$, is still one sampled outcome, so a single turn's credit stays noisy. But we learned in chapter 03 to judge credit by the gradient that it gives, and there a baseline for each state does matter.
#
# On the agent's table for a house, the true gradient is exact. `course record horizons` compares it with the update from one group of eight, as we allow more turns.
#
# **Predict:** more turns give the agent more chances to wander. Which method does that hurt?

# %% tags=["drawing"]
recorded = experiments.load_recording("horizons")
horizons = recorded.curves("cosines", "horizon")[0]
cosines = {name: recorded.curves("cosines", name) for name in ("GRPO", "oracle", "GiGPO")}
gains = cosines["GiGPO"] - cosines["GRPO"]
assert arena.mean_score(gains[:, -1] - gains[:, 0]).low > 0.05 and (gains.mean(axis=0) > 0).all()
views.plot(
    views.Panel(
        [views.band(name, horizons, found) for name, found in cosines.items()],
        "turns allowed",
        "cosine to the true gradient",
        ylim=(0, 1),
    ),
    views.Panel(
        [views.band("", horizons, gains, 2)], "turns allowed", "GiGPO's gain", ylim=(0, None)
    ),
    caption="GiGPO's update points nearer to the truth than GRPO's, from the same episodes, and "
    "its gain grows with the horizon. Ten seeds of three houses each, with 95% intervals.",
    alt="Left: GRPO's cosine falls on long horizons, GiGPO's stays higher, and the oracle's is "
    "highest. Right: the gain rises from near zero.",
)

# %% [markdown]
# Wandering fills GRPO's update with turns that did not matter. The same wandering fills GiGPO's anchor groups.
#
# The discount brings a second gain. Take the failure out of our three episodes.

# %%
successes = trio.select(trio.success)
for gamma in (0.95, 1.0):
    *_, total = YourGiGPO(gamma=gamma).parts(successes, context)
    print(f"A and B alone, γ = {gamma}: turning back gets {total[len(route) + 1]:+.2f}")
assert not total.any()

# %% [markdown]
# GRPO calls this group dead, and so does GiGPO at $\gamma = 1$. With a discount it goes on learning from groups in which everyone succeeds, and those grow more common as the agent improves.
#
# ## Faster learning
#
# We choose a house that suits the method: eight rooms and 32 turns, with observations that repeat exactly. The paper compares success at the end of training, so we let each run go on to 95%. Each batch is one group of eight. `course record large_house` tunes each method's learning rate, and then runs ten fresh seeds.

# %%
race = arena.recorded_comparison("large_house")
live = arena.live_run(race, "GiGPO", YourGiGPO(), episodes=profile.size(480, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(race, "GiGPO lies between GRPO and the oracle, at no extra token.", live)

# %% tags=["drawing"]
race = race.only("GRPO", "GiGPO")
assert race.lead("GiGPO", "GRPO").low > 0 and race.lead("GiGPO", "GRPO", "tokens").low > 0
arena.against_the_first(race, "GiGPO learns faster than GRPO by both budgets.")

# %% tags=["drawing"]
race = arena.recorded_comparison("small_house").only("GRPO", "GiGPO")
assert race.lead("GiGPO", "GRPO").low < 0
arena.against_the_first(
    race, "In our usual house, with 20 turns and a target of 80%, we find no clear gain."
)

# %% [markdown]
# The paper reports gains over GRPO of more than 12 points on ALFWorld and 9 on WebShop, a shopping task, with models of 1.5 and 7 billion weights.
#
# ## Where it breaks: states that do not repeat
#
# Everything rests on the anchor groups having more than one member. With `noise=3`, each observation ends with three random sounds, such as "rain, bells, wind", much as a web page carries a clock or an advertisement. The state is the same, and the text is not.

# %%
noisy_task = tasks.TextWorld(noise=3)
houses = task.problems(profile.size(16, smoke=2), 0, "held_out")
test, noisy = (policy.play(world, houses, 8, seed=0) for world in (task, noisy_task))


def sizes_in(episodes: Episodes, similarity: float | None = None) -> Tensor:
    return group_sizes(
        anchor_groups(episodes.observations, episodes.group_ids.tolist(), similarity)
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
# A snapshot holds the world's real state before a turn.
states = anchor_groups([moment.world.state for moment in few.snapshots], few.group_ids.tolist())
truly = same_anchor(states, few.group_ids).fill_diagonal_(False)
found = {}
for threshold in (1.0, 0.95, 0.9, 0.8):
    clusters = anchor_groups(few.observations, few.group_ids.tolist(), threshold)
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
# ### Exercise 6: the code's baseline (3 minutes, 1 line)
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
# ### How our version departs from the paper
#
# - By default we use the paper's episode baseline and no penalty. `baseline="turns"` and `invalid_penalty` give the code's.
# - The paper writes one probability ratio for a whole turn. Like its code, we use one for each token, a mean over tokens, and a *dual clip*: where the advantage is negative PPO's clip sets no upper limit on the ratio, so the code caps it at 3.
# - Its runs use 16 groups at each step, a small KL penalty, a reward of 10, and two turns of history in the prompt.
#
# ## On a pretrained model
#
# GiGPO needs turns. On chapter 00's completion in English, the only anchor is the prompt.

# %% tags=["drawing"]
views.in_english(
    "GiGPO",
    "GRPO",
    problem="apples",
    others=False,
    caption="With one turn both levels are GRPO's advantage, so GiGPO is GRPO doubled.",
)

# %% [markdown]
# So a pretrained model plays the same text world, in a house of three rooms. Each observation becomes a message in its *chat template*, the fixed text that marks who is speaking. The anchors are still the bare observations, so the template does not disturb the matching. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("gigpo", "text_world")
if pretrained.command:  # The text below describes the recording.
    assert min(gain.low for gain in pretrained.gains()) > 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% tags=["drawing"]
views.credit_of(pretrained)

# %% [markdown]
# On both recorded seeds success rises in only 60 episodes. The model first had a *warm-up*, in which it imitated solutions, and which is short so as to leave room for a rise. Valid commands rose too, so much of the gain may be no more than that.
#
# The lens shows the first turns of a failure. The agent opens a chest that is not there, tries the door without the key, and at turn 4 walks away from the key. It has only 16 turns in all, and from there none of the reference's rollouts finishes in time. GiGPO blames every turn, and blames that one less than most.
#
# ### Take it home
#
# In TRL an agent acts by calling *tools*. `House` is a small environment with one, and it also gives the reward. GiGPO's anchor is whatever the tool last said. [Lab 11b](11b_lab_tool_agent.ipynb) opens up the environment and this script.
#
# ```python
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig
#
# from course.credit import GiGPO
# from course.tasks import House
# from course.training import CreditGRPOTrainer
#
# ask = [{"role": "user", "content": "Find the way to the garden. "}]
# rows = [{"prompt": ask, "start": room} for room in ("attic", "study", "hall", "kitchen")]
#
# trainer = CreditGRPOTrainer(
#     method=GiGPO(),
#     model="Qwen/Qwen3-0.6B",
#     environment_factory=House,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir="runs/qwen-gigpo", max_steps=100, learning_rate=1e-4,
#         num_generations=8, per_device_train_batch_size=4, gradient_accumulation_steps=4,
#         max_completion_length=512, chat_template_kwargs={"enable_thinking": False}, bf16=False,
#         max_tool_calling_iterations=10,
#     ),
# )
# trainer.train()
# trainer.save_model()
# ```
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
# Completions would share anchors only until they first differ, and a single filler word is enough for that. After a line or two every group is a singleton, and we are back at GRPO. Text only ever grows, so it never returns to a state. An anchor made of the line's label and the last result would work well, but choosing it takes knowledge of the task.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - L. Feng, Z. Xue, T. Liu and B. An (2025), *Group-in-Group Policy Optimization for LLM Agent Training*, arXiv 2505.10978. Our account of the paper and its results is second-hand, from notes on its text and code. The library is tested against outputs of that code, langfengQ/verl-agent.

# /// slides
# ## What shows that turning back was a mistake?
# After one move, three episodes stand in the same kitchen, with the key still to fetch.
#
# | Episode | What it does | Outcome |
# |---|---|---|
# | A | walks on, west | succeeds in 15 turns |
# | B | turns back east, and then thinks better of it | succeeds in 17 turns |
# | C | turns back east, and dithers | runs out of time |
#
# GRPO gives A and B the same advantage, and so rewards B for turning back.
#
# **With no critic and no rollout, what here could tell it otherwise?**
# Notes: Give them a minute in pairs. If nobody sees it, ask how many times the kitchen is visited.
#
# ## Visits to one state are an experiment that came free
# ![A, turn 2:]()
# . . .
# The situation is the same, and the commands differ.
#
# Going west always led to the reward. Going east led to it once, and later.
# . . .
# **GiGPO**, group-in-group policy optimisation, makes such visits a group of their own.
#
# ## GiGPO compares turns that began in the same state
# ![GiGPO compares the turns that began]()
#
# ## A discount makes the return notice delay
# B's two visits share one outcome. To separate them, a reward must count for less the later it comes.
#
# With $r_t$ as turn $t$'s reward and $\gamma$ as the discount, the **discounted return** is
#
# $$R_t = r_t + \gamma\, r_{t+1} + \gamma^2 r_{t+2} + \dots$$
# . . .
# The four visits waited 13 turns, 15 turns, 13 turns and for ever. At $\gamma = 0.95$:
# ![Returns of the four visits]()
#
# ## An anchor group holds every turn that saw the same thing
# An **anchor** is the bare observation with which a turn began.
#
# Its **anchor group** holds all such turns on the same problem: in any episode, at any time, and even twice in one episode.
# . . .
# **Why not put the history, or the turn's number, in the anchor?**
# . . .
# Hardly anything would match.
# Notes: These are no relation of chapter 09's anchors, which were positions in a completion.
#
# ## Inside an anchor group, we do what GRPO does
# The **step advantage** of turn $t$ is
#
# $$\hat A^S_t = \frac{R_t - \text{the mean return in its anchor group}}{F}$$
#
# The divisor $F$ is the group's standard deviation, or simply 1.
# . . .
# $R_t$ plays the part of $Q(s_t, a_t)$, and the mean plays that of $V(s_t)$.
# . . .
# A turn that is alone in its group gets 0.
#
# ## The two levels are added
# GRPO's own advantage is kept, as the **episode advantage** $\hat A^E$. A weight $\omega$ joins the two:
#
# $$\hat A_t = \hat A^E + \omega\, \hat A^S_t$$
# . . .
# 1. Find each turn's discounted return.
# 2. Group each problem's turns by their observation, and standardise in each group.
# 3. Standardise the episodes' rewards, as GRPO does.
# 4. Add the two, and copy each turn's total to its tokens.
# Notes: By default ω is 1. Students build this as exercise 5.
#
# ## In B, turning back now ranks below walking on
# B turns back at turn 2, and walks on from the same kitchen at turn 4.
# ![In episode B]()
# Notes: Scroll up to turns 2 and 4, and tick Numbers. "Yours" is the students' GiGPO. The order is right, but turning back still gets positive credit, because B succeeded and C did not.
#
# ## What do the weight and the discount each do?
# $$\hat A_t = \hat A^E + \omega\, \hat A^S_t, \qquad R_t = r_t + \gamma\, R_{t+1}$$
#
# Draw each episode as a lane, with a box for each turn, coloured by $\hat A_t$.
#
# **What does a lane look like at $\omega = 0$?**
#
# **At $\gamma = 1$, can one episode's two visits to a state get different credit?**
#
# ## Visits to one state are joined, and compared
# ![Each lane is an episode]()
# Notes: At ω = 0 each lane has one colour, which is GRPO. At γ = 1 two visits within one episode share their return, and so their credit.
#
# ## Whom does a longer errand hurt?
# We compare the update from one group of eight with the exact gradient.
#
# Then we allow more turns, which gives the agent more chances to wander.
#
# **Does wandering hurt GRPO more, or GiGPO?**
#
# ## GiGPO's gain over GRPO grows with the horizon
# ![update points nearer to the truth]()
# Notes: Wandering fills GRPO's update with turns that did not matter. The same wandering fills GiGPO's anchor groups.
#
# ## Can we learn from a group in which everyone succeeds?
# Keep only A, which took 15 turns, and B, which turned back and took 17.
#
# GRPO calls this group dead. **Does GiGPO, with a discount? Without one?**
# . . .
# ![A and B alone]()
# With a discount it goes on learning. The goal has changed too, from succeeding to succeeding *soon*.
#
# ## In a large house, GiGPO learns faster at no extra token
# Eight rooms and 32 turns, with observations that repeat exactly.
# ![GiGPO lies between GRPO and the oracle]()
# Notes: This house suits the method. The paper reports gains over GRPO of more than 12 points on ALFWorld and 9 on WebShop.
#
# ## The lead is clear in the large house, and not in the small
# A *lead* is in mean success over the whole budget. With 32 turns:
# ![by both budgets]()
# With our usual 20 turns:
# ![In our usual house]()
#
# ## Three random sounds leave nearly every turn alone
# Each observation now ends with noise, such as "rain, bells, wind".
# ![turns alone in their group]()
# Notes: A web page carries a clock or an advertisement in the same way. With only groups of one, GiGPO's credit is GRPO's.
#
# ## Likeness of text is not likeness of state
# The authors' remedy is to match texts whose similarity passes a threshold.
# ![No threshold separates]()
# . . .
# A few characters separate "open" from "shut". More than that separate two lists of sounds.
# Notes: If you know which part of an observation is noise, cut it out before you match.
#
# ## Equal observations need not be equal states
# Our observations never show the time.
# . . .
# So a visit at turn 2 shares a group with a hopeless one at turn 19. The late visit is blamed, whatever it does.
# . . .
# Within a success it is the other way round. The later visit has the higher return, even if its command was invalid.
# . . .
# The discount ranks visits by time, and not by merit.
#
# ## How large is a penalty of 1%?
# The authors' code takes 1% of the reward for success off each invalid turn.
#
# Take a group in which every episode fails, and one turn is invalid.
#
# **What credit does that turn get, if we divide by the deviation?**
# . . .
# ![Credit of the invalid turn]()
# The penalty is the only variation left, so it is blown up. It has become a second reward.
# Notes: We leave it off, so that GiGPO and GRPO learn from the same reward.
#
# ## What to remember
# - Turns that began in the same state form a free experiment. GiGPO compares their discounted returns, and adds the result to GRPO's advantage.
# - The discount separates two visits within one episode. It also changes the goal.
# - It needs no critic and no rollout. It does need observations that repeat exactly when states do.
# Notes: To discuss: what would you use as the anchor on a web page?
# ///
