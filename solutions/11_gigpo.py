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
# **GiGPO** (Feng et al., 2025), for *group-in-group policy optimisation*, treats those visits as a group of their own. It pays for its credit with **repeated states**, in episodes that GRPO has already sampled.

# %% [markdown]
# ## A puzzle
#
# Here are three episodes that we wrote for chapter 10's house. After its first move, each stands in the kitchen with the key still to fetch. Episode A walks on, and succeeds in 15 turns. B turns back, thinks better of it, and succeeds in 17. C also turns back, and then dithers until time runs out.
#
# **Predict:** GRPO gives A and B the same advantage, and so rewards B for turning back. Without a critic or a rollout, what in these three episodes shows that it was a mistake?

# %%
from collections import defaultdict

import torch
from peft import LoraConfig
from torch import Tensor

from course import arena, experiments, policies, tasks, training, views
from course.chapters.figures.gigpo import anchor_sizes, lanes, similar_matches
from course.chapters.frame import begin_chapter, checked
from course.chapters.pretrained import pretrained_choice, trl_agent_recipe
from course.tasks.world.layout import SHORTEST_ROUTE, house

profile = begin_chapter(11)

# %%
import agent  # Yours, from chapter 10.
import grpo

# %% tags=["drawing"]
task = tasks.TextWorld()
policy = policies.load_language_policy("tiny-agent")
turn_back = ["go west", "go east"]
scripts = [SHORTEST_ROUTE, turn_back + SHORTEST_ROUTE, turn_back + ["look"] * 18]
trio = policy.replay_turns(task, house(), scripts)
visits = []
for row, seen in enumerate(trio.observations):
    if seen == trio.observations[1]:
        episode = int(trio.episode_ids[row])
        turn = int(trio.turns[row]) + 1
        wait = f"{len(scripts[episode]) - turn} turns later" if trio.success[row] else "never"
        visits.append(["ABC"[episode], turn, trio.completions[row], wait])
views.table(
    ["episode", "turn", "command", "the reward came"],
    visits,
    "Four turns began in that kitchen, with the same observation.",
)

# %% [markdown]
# That state was visited four times, twice by B. It is a small controlled experiment, which happened by accident: the same situation, different commands, and their results. Going west always led to the reward. Going east led to it once, and later. GiGPO turns both facts into numbers.

# %% tags=["drawing"]
views.diagram("gigpo")

# %% [markdown]
# ## Returns that notice delay
#
# The outcome alone cannot separate B's two visits, since they share it. So each turn gets a **discounted return**: a reward counts for less the longer it takes to come. With one reward $R$, after the last of $T$ turns, and turns counted from 0,
#
# $$G_t = \gamma^{\,T - 1 - t}\, R. \tag{1}$$
#
# That is the usual letter, and has nothing to do with the group size.
#
# At $\gamma = 0.95$, waiting 13 turns leaves $0.95^{13} = 0.513$, and waiting 15 leaves 0.463. So the four visits have returns of 0.513, 0.463, 0.513 and 0.
#
# ## Anchor groups
#
# An observation that serves to match turns is an **anchor state**, no relation of chapter 09's anchors. Its group holds every turn on the same problem that began with it: in any episode, at any time, and even twice in one episode. The anchor is the bare observation, without any history, or hardly anything would match.
#
# Inside that group we do what GRPO does inside a group of episodes. The paper calls a turn a step, so this is the **step advantage**:
#
# $$\hat A^S_t = \frac{G_t - \operatorname{mean}(G)}{\operatorname{std}(G)}. \tag{2}$$
#
# The mean plays the part of $V(s_t)$, and $G_t$ that of $Q(s_t, a_t)$. Take A and B alone. Their three visits have a mean of 0.497 and a standard deviation of 0.029. So walking on gets $+0.58$, and turning back gets $-1.15$, although both episodes succeeded.
#
# ### Exercise 1: step advantages (20 minutes, 12 lines)
#
# Each turn comes with a `key`, and turns with equal keys form a group. Use the standard deviation that GRPO uses, with `1e-6` added. A turn that is alone gets 0.
#
# Work in double precision. In single precision equal returns can leave a rounding error, and divided by `1e-6` that looks like an advantage.
#
# <details><summary>Hint</summary>
#
# A `defaultdict(list)` collects each key's positions. Then `returns[positions]` is a group, and you can assign to `result[positions]`.
# </details>


# %%
@checked
def anchor_advantages(returns: Tensor, keys: list) -> Tensor:
    """returns: (turns,), for all the turns of a batch. Return the same shape."""
    ### BEGIN SOLUTION
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    result = torch.zeros_like(returns, dtype=torch.float64)
    for positions in groups.values():
        if len(positions) > 1:
            group = returns[positions].double()
            result[positions] = (group - group.mean()) / (group.std() + 1e-6)
    return result.float()
    ### END SOLUTION


# %% [markdown]
# ## Two levels
#
# A turn that is alone learns nothing from (2). So GiGPO keeps GRPO's advantage too, calls it the **episode advantage** $\hat A^E$, and adds the two with a weight $\omega$:
#
# $$\hat A_t = \hat A^E + \omega\, \hat A^S_t. \tag{3}$$
#
# Every token of the turn gets $\hat A_t$.
#
# ### Exercise 2: GiGPO (25 minutes, 14 lines)
#
# `batch.observations[row]` lists what each turn of a trajectory began by seeing, so its length is $T$. Turns match only within one problem, and row `i` belongs to problem `i // batch.num_generations`.
#
# <details><summary>Hint 1</summary>
#
# Loop over the rows and their turns, and build two flat lists: the returns (1), and keys such as `(problem, observation)`.
# </details>
# <details><summary>Hint 2</summary>
#
# `split(counts)` cuts the flat result into trajectories, and `pad_sequence` makes those a table for `agent.turns_to_tokens`. `grpo.advantages(batch)[:, :1]` is the episode advantage.
# </details>

# %%
from torch.nn.utils.rnn import pad_sequence


@checked
def gigpo(batch: agent.AgentBatch, omega: float = 1.0, gamma: float = 0.95) -> Tensor:
    """Return (trajectories, time)."""
    ### BEGIN SOLUTION
    returns = []
    keys = []
    for row, observations in enumerate(batch.observations):
        for turn, observation in enumerate(observations):
            wait = len(observations) - 1 - turn
            returns.append(gamma**wait * batch.rewards[row])
            keys.append((row // batch.num_generations, observation))
    counts = [len(observations) for observations in batch.observations]
    flat = anchor_advantages(torch.stack(returns), keys)
    of_steps = pad_sequence(flat.split(counts), batch_first=True)
    of_episodes = grpo.advantages(batch)[:, :1]
    return agent.turns_to_tokens(of_episodes + omega * of_steps, batch.tool_mask)
    ### END SOLUTION


# %% [markdown]
# Here are A and B alone. Both succeed, so to GRPO they are a zero-variance group.

# %% tags=["drawing"]
shown = views.lens(
    task,
    policy,
    trio.select(trio.success),
    {"GiGPO": gigpo, "GRPO": grpo.advantages},
    row=len(SHORTEST_ROUTE),
    labels=["A", "B"],
    focus=0,
    caption="In episode B, GiGPO blames turning back (turn 2), and rewards walking on from the same "
    "kitchen (turn 4). GRPO gives every turn 0.",
)
by_turn = [shown.opening.credits["GiGPO"][start] for start in shown.opening.seen]
assert by_turn[1] < -1 and by_turn[3] > 0.5 and not any(shown.opening.credits["GRPO"])
shown

# %% [markdown]
# The discount did that, and it has also changed the goal, from succeeding to succeeding *soon*. Notice that turn 1 is blamed too, for the delay that came after it. And if we put C back, its 0 pulls the mean down to 0.372, so that B's turning back is rewarded, only less than walking on. GiGPO compares a few sampled outcomes, and most of what moves them happens later.
#
# The widget runs your function on eight episodes that the agent really played.
#
# **Predict first:** at $\gamma = 1$, can two visits of one episode to a state get different advantages? What does $\omega = 0$ look like?

# %%
lanes(task, policy, policy.play(task, [house()], 8, seed=3), gigpo)

# %% [markdown]
# ## In your own loop
#
# Your house of five rooms suits the method: its tool has only six answers, and they recur all the time.

# %%
config = grpo.Config(steps=profile.size(30, smoke=1), prompts=2, max_completion_length=12)
histories = {}
for name, method in {"GRPO": grpo.advantages, "GiGPO": gigpo}.items():
    trainee, tokenizer = grpo.load("tiny-tool-user")
    histories[name] = grpo.train(
        trainee, tokenizer, agent.house_problem, config, advantage_fn=method, collect_fn=agent.play
    )

# %% tags=["drawing"]
rewards = torch.tensor([row["reward"] for row in histories["GiGPO"]])
if profile.full_size:
    assert rewards[-5:].mean() > rewards[:5].mean() + 0.3
views.training_curves(
    histories,
    ["reward", "completions/mean_length"],
    "GiGPO trains in your loop, and as the agent learns the way its trajectories get shorter. That "
    "is one seed each, and lab 11b has ten.",
    smooth=5,
)

# %% [markdown]
# ## Where it is a bargain: long episodes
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
# For learning we choose a text world that suits the method: eight rooms and 32 turns, with observations that repeat exactly. Each batch is one group of eight.

# %% tags=["drawing"]
comparison = arena.recorded_comparison("large_house")
assert (
    comparison.gain("GiGPO", "GRPO").low > 0 and comparison.gain("GiGPO", "GRPO", "tokens").low > 0
)
arena.learning_curves(comparison, "GiGPO lies between GRPO and the oracle, at no extra token.")

# %% tags=["drawing"]
arena.against_the_first(comparison, "GiGPO learns faster than GRPO by both budgets.")

# %% [markdown]
# The paper reports gains over GRPO of more than 12 points on ALFWorld and 9 on WebShop, a shopping task, with models of 1.5 and 7 billion weights.
#
# ## Where it breaks: states that do not repeat
#
# Everything rests on the anchor groups having more than one member. With `noise=3`, each observation ends with three random sounds, such as "rain, bells, wind", much as a web page carries a clock or an advertisement. The state is the same, and the text is not.

# %% tags=["drawing"]
alone, figure = anchor_sizes(policy, houses=profile.size(16, smoke=2))
assert alone["no noise"] < 0.2 and alone["three sounds"] > 0.95
figure

# %% [markdown]
# With only groups of one, GiGPO's credit *is* GRPO's. The authors' remedy is to match by **similarity**: a text joins the first cluster whose first member is at least 90% alike, by Python's `difflib`. The result depends on the order of the turns, and the matching is far slower. We can also check what it merges, since we know the real states.

# %% tags=["drawing"]
found = similar_matches(policy, houses=profile.size(4, smoke=1))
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
# ## On real text
#
# A single completion has one turn, and its only anchor state is the prompt. Both levels are then GRPO's advantage, so GiGPO is GRPO doubled. The benchmark agrees.

# %%
english = {"GiGPO": arena.grade_in_english(gigpo), "GRPO": arena.grade_in_english(grpo.advantages)}

# %% tags=["drawing"]
assert english["GiGPO"].agreement.value == english["GRPO"].agreement.value == 0
arena.grade_table(english, "Without repeated states, GiGPO says nothing about which step mattered.")

# %% [markdown]
# In TRL an environment takes the place of the reward function, and your `House` already has the form that it wants. [Lab 11b](11b_lab_tool_agent.ipynb) opens that up.

# %%
# None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
qwen = pretrained_choice(needs_tools=True)
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    recipe = trl_agent_recipe(agent.House)
    training.CreditGRPOTrainer(qwen, method=gigpo, peft_config=lora, **recipe).train()

# %% [markdown]
# ## What it spends
#
# GiGPO spends no token beyond GRPO's. It needs an environment whose observations repeat exactly when its states do. Where you have that, and episodes are long, it is the best bargain in this course.
#
# ### How ours departs from the paper
#
# - The paper also tries leaving out both divisions by the standard deviation.
# - It takes the episode advantage's mean over episodes, as you do. Its code takes it over *turns*, so that failures, which run to the time limit, weigh more.
# - Its code takes 1% of the reward off each invalid turn. In a group where every episode fails, that is the only variation left, and standardising blows it up to the size of a success. We leave it off, so that GiGPO and GRPO learn from the same reward. Our library's `GiGPO` has both as options.
# - The paper writes one importance ratio for a whole turn. Like its code, we use one for each token.
#
# ## Summary
#
# - Turns that began in the same state form a free experiment. GiGPO compares their discounted returns, and adds the result to GRPO's advantage.
# - The discount is what separates two visits within one episode. It also changes the goal, from succeeding to succeeding soon.
# - The method needs no critic and no rollout, but it does need observations that repeat exactly when states do.
#
# ### Questions to think about
#
# **1.** Without the division by the standard deviation, is $\hat A^S$ an unbiased estimate of the advantage?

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
# ### Read the original
#
# L. Feng, Z. Xue, T. Liu and B. An (2025), *Group-in-Group Policy Optimization for LLM Agent Training*, arXiv 2505.10978. Section 4 is the method. Its equation 3 is the episode advantage, 5 our (1), 6 and 7 our (2), and 8 our (3). We could not read its appendices. Our library is tested against outputs of its code, langfengQ/verl-agent.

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
# ![Four turns began in that kitchen]()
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
# With one reward $R$ after the last of $T$ turns, the **discounted return** is
#
# $$G_t = \gamma^{\,T - 1 - t}\, R$$
# . . .
# The four visits waited 13 turns, 15 turns, 13 turns and for ever. At $\gamma = 0.95$ they get 0.513, 0.463, 0.513 and 0.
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
# $$\hat A^S_t = \frac{G_t - \operatorname{mean}(G)}{\operatorname{std}(G)}$$
# . . .
# $G_t$ plays the part of $Q(s_t, a_t)$, and the mean plays that of $V(s_t)$.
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
# Notes: By default ω is 1. Students build this as exercise 2.
#
# ## With A and B alone, turning back is blamed
# ![In episode B]()
# Notes: To GRPO this is a zero-variance group. The discount has changed the goal, from succeeding to succeeding soon.
#
# ## What do the weight and the discount each do?
# $$\hat A_t = \hat A^E + \omega\, \hat A^S_t, \qquad G_t = \gamma^{\,T - 1 - t}\, R$$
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
# ## In a large house, GiGPO learns faster at no extra token
# Eight rooms and 32 turns, with observations that repeat exactly.
# ![GiGPO lies between GRPO and the oracle]()
# Notes: This house suits the method. The paper reports gains over GRPO of more than 12 points on ALFWorld and 9 on WebShop.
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
# ## What to remember
# - Turns that began in the same state form a free experiment. GiGPO compares their discounted returns, and adds the result to GRPO's advantage.
# - The discount separates two visits within one episode. It also changes the goal.
# - It needs no critic and no rollout. It does need observations that repeat exactly when states do.
# Notes: To discuss: what would you use as the anchor on a web page?
# ///
