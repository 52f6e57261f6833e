# /// chapter
# part = "Turns and gradients"
# question = "What changes when the model acts in a world, over many turns?"
# activity = "Play a text world, see each move's true credit, and turn six knobs"
# lecture_minutes = 45
# all_minutes = 100
# remark = "Let the class play the world on the projector, from the notebook."
# objectives = "Keep the world's tokens out of the loss. Compute an agent's true credit. Name six difficulties. Recognise the echo trap."
# misconceptions = "*Every token of a transcript is an action.* The world's are not. *Falling entropy means collapse.* It also falls with success."
# discuss = "Which of the six matters most for a coding agent? Which errors do more episodes cure, and which do they not?"
# ///

# %% [markdown]
# # 10 · Why agents are harder
#
# Until now the model has written one completion and received one mark. An **agent** is the same model in a conversation with a world: it reads an **observation**, writes a **command**, reads what happened, and goes on. One such exchange is a **turn**. The reward still comes at the end.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - treat a turn as one action or as several tokens, and keep the world's tokens out of the loss;
# - compute an agent's true credit exactly;
# - name six things that make that credit harder to estimate, and the method that each one hurts;
# - recognise a run that is falling into a loop, and filter its groups as StarPO does.
# </details>
#
# You need dynamic programming from chapter 02, GRPO from chapter 04, and the ideas of chapters 06 and 07.

# %% [markdown]
# ## A puzzle
#
# Our world is a row of rooms, and the errand is always of one kind: fetch the key, unlock the door, and carry what is behind it to its place. The reward is 1 for the delivery within 20 turns, and 0 otherwise. Each problem draws its own names and places, its **layout**, and one layout in five is held out. Here is the one that we will use for examples.

# %%
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from course import experiments, policies, tasks, training, views
from course.chapters.experiments.why_agents_are_harder import ECHO_TRAP, KNOBS, turn_knob
from course.chapters.figures.why_agents_are_harder import play_the_world, turn_the_knobs
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.vineppo import VinePPO
from course.episodes import Episodes
from course.errors import CourseError
from course.experiments.runs import watch
from course.truth import agent_table
from course.views.world import plan

profile = begin_chapter(10)

# %%
task, layout = tasks.TextWorld(), experiments.house()

# %% tags=["drawing"]
plan(
    layout,
    "The errand begins with a walk away from the door. A container must be opened before use, "
    "and springs shut when you leave. Whatever goes down the chute is gone for good.",
)

# %% [markdown]
# The player is another tiny Qwen3. It was pretrained to imitate a simulated player with bad habits, such as turning the wrong way in certain rooms. Each prompt shows it the present state and nothing else. Below is the first prompt, and then a failed episode that we wrote ourselves.
#
# **Predict:** which turn lost the episode? And what did the nonsense at turn 3 cost?

# %%
policy = policies.load_language_policy("tiny-agent")
context = Context(task, policy)
fetch_key = ["go west", "go west", "take key", "open box", "take key", "go east"]
script = [*fetch_key, "put key in chute", "go east", "unlock door", *["look"] * 11]
failure = policy.replay_turns(task, layout, [script])
print(failure.observations[0], end="\n\n")
print(", ".join(script))

# %%
truth = context.truth(failure)
by_turn = truth.advantages.sum(dim=1)
assert by_turn.argmin() == 6 and by_turn[2] < 0 and not by_turn[7:].any()
broadcast = (failure.returns - truth.values[0, 0])[:, None] * failure.mask

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    failure,
    {"broadcast": broadcast},
    truth,
    caption="Turn 7 lost the episode, and nothing after it mattered. Broadcast credit, the reward "
    "minus the starting value, blames all 20 turns alike. Click `put` to see what else the agent "
    "might have done.",
)

# %% [markdown]
# Turn 3 tried to take the key from a shut box. The world answered "invalid command", and the cost was one of the few turns that the agent had to spare. After turn 7 the world went on answering politely for thirteen turns, in an episode that was already lost.
#
# ## One action, or many tokens
#
# The world sees a turn as one action $a_t$. The model produces it as tokens $a_{t,1}, \dots, a_{t,n}$, the last of which is the end token, so
#
# $$\log \pi_\theta(a_t \mid s_t) = \sum_{k=1}^n \log \pi_\theta(a_{t,k} \mid s_t, a_{t,1}, \dots, a_{t,k-1}). \tag{1}$$
#
# The transcript also holds the world's tokens. The model can put a probability on those too, but it did not choose them, and their real probabilities do not depend on its weights. They have no place in the policy gradient. Train on them by mistake, and you push the model to *predict* whatever the world said in good episodes.
#
# ### Exercise 1: the log-probability of a turn (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# Equation (1) is a sum, over the tokens that `written` marks.
# </details>


# %%
@checked
def turn_logprobs(logprobs: Tensor, written: Tensor) -> Tensor:
    """Both are (turns, tokens). `written` is true on the agent's own tokens. Return (turns,)."""
    ### BEGIN SOLUTION
    return (logprobs * written).sum(dim=1)
    ### END SOLUTION


# %%
chance = turn_logprobs(failure.logprobs, failure.mask)[6].exp()
print(f"With the key in its hand at the chute, the agent drops it in with chance {chance:.2f}.")
print(f"The world wrote {failure.prompt_mask.sum()} tokens, and the agent {failure.mask.sum()}.")

# %% [markdown]
# The library makes the mistake hard to commit. `Episodes` has one *row* for each turn. The observation is that row's prompt, and only the completion has columns for credit.
#
# Because (1) is a sum, a turn's score is the sum of its tokens' scores. So giving a turn's credit to each of its tokens is exactly the policy gradient for the turn as one action. The true credit can be finer still, since one token often settles which command is coming.

# %%
tokens, inside = policy.token_texts(task, failure)[6], truth.advantages[6]

# %% tags=["drawing"]
assert inside[0] < 0.95 * by_turn[6]
views.captioned(
    views.credit_strip(
        tokens, {"as one action": by_turn[6].expand(5), "true (exact)": inside}, 0.5
    ),
    "The first word of turn 7 carries nearly all its blame. Once the agent has written `put` "
    "here, the rest is all but certain. The lower row adds up to the turn's credit.",
)

# %% [markdown]
# ### One text for each episode
#
# Most agents remember their earlier turns. Their trainers lay an episode out as one text: observation, command, observation, command. One pass of the model then scores every turn, and it is up to you to keep the world's tokens out.
#
# A language model reads the token at each position and predicts the *next* one. So a trainer needs three things at each position: the **input** that is read, the **target** that is predicted, and the credit that multiplies the target's log-probability.
#
# Say that the world writes token 1, and the agent answers 2, 3 for a credit of 0.5. Then the world writes 4, and the agent answers 5 for a credit of $-1$. The inputs are $[1, 2, 3, 4]$, and the targets are $[2, 3, 4, 5]$. Work out the four credits before you write any code.
#
# ### Exercise 2: lay the turns end to end (20 minutes, 11 lines)
#
# A row's observation is in `episodes.prompt_ids`, and its command in `episodes.tokens`. Both are padded, and `episodes.prompt_mask` and `episodes.mask` mark their real tokens. `episodes.episode_ids` says whose turn each row is. An episode's rows are in order of play, but other episodes' rows may lie between them.
#
# `pad_sequence(texts, batch_first=True)` takes a list of tensors, pads their first axis with zeros, and stacks them.
#
# <details><summary>Hint</summary>
#
# For each episode, build the whole text and a credit for each of its tokens, with zeros on the world's. Only then shift. The credit stays with the token that was *chosen*, which is the target.
# </details>


# %%
@checked
def training_texts(episodes: Episodes, by_turn: Tensor) -> Tensor:
    """by_turn: each row's credit, (rows,). Return floats, (episodes, positions, 3), by rising id.
    Each position holds its input, its target and its credit. Pad on the right with zeros."""
    ### BEGIN SOLUTION
    texts = []
    for episode in episodes.episode_ids.unique():
        pieces, credits = [], []
        for row in (episodes.episode_ids == episode).nonzero()[:, 0]:
            seen = episodes.prompt_ids[row][episodes.prompt_mask[row]]
            said = episodes.tokens[row][episodes.mask[row]]
            pieces += [seen, said]
            credits += [torch.zeros(len(seen)), by_turn[row].expand(len(said))]
        text, credit = torch.cat(pieces), torch.cat(credits)
        texts.append(torch.stack([text[:-1], text[1:], credit[1:]], dim=1))
    return pad_sequence(texts, batch_first=True)
    ### END SOLUTION


# %% [markdown]
# Here is the puzzle's episode in your layout. Our agent was never taught to read earlier turns, so we test the layout on turn 7 alone. Scored as one text, it must give the same objective as exercise 1 does: the turn's credit times its log-probability.

# %%
_, targets, credits = training_texts(failure, by_turn)[0].T
opening = policy.tokenizer.batch_decode(targets[:45, None].long())

read, predicted, paid = training_texts(failure.select([6]), by_turn[6:7])[0].T
with torch.no_grad():
    logits = policy.model(read[None].long()).logits[0]
as_text = paid @ logits.log_softmax(dim=1)[range(len(paid)), predicted.long()]
as_turn = by_turn[6] * turn_logprobs(failure.logprobs, failure.mask)[6]
print(f"The objective is {as_text:.4f} from the text, and {as_turn:.4f} from the turn.")
assert torch.isclose(as_text, as_turn, atol=1e-4)

# %% tags=["drawing"]
assert (credits != 0).sum() == failure.mask[:7].sum()
views.captioned(
    views.credit_strip(opening, {"credit": credits[:45]}, 0.5),
    "The first targets of the episode, as one text. Only the agent's own tokens carry credit, its "
    "end token included.",
)

# %% [markdown]
# ## Where the truth comes from
#
# In arithmetic we had to settle for near-exact values. Here they are exact. The prompt depends only on the state, and one layout has few states. For each of them we read from the model its chance of writing each valid command. All other completions have the same effect, so they form one more action. That turns the language model into a table, and chapter 02's dynamic programming does the rest. The values depend on the turns left as well as on the state.
#
# ### Exercise 3: the credit of each command (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# $A = Q - V$, and $V$ is the mean of $Q$ under the agent's own chances.
# </details>


# %%
@checked
def command_credit(action_values: Tensor, chances: Tensor) -> Tensor:
    """Q and the agent's probability for each action in one state, both (actions,). Return A."""
    ### BEGIN SOLUTION
    return action_values - (chances * action_values).sum()
    ### END SOLUTION


# %% [markdown]
# First we check the table against the model itself, playing in text.

# %%
agent = agent_table(task, policy, layout)
played = policy.play(task, [layout], profile.size(2000, smoke=16), seed=0)
rate, width = experiments.mean_interval(played.per_episode(played.success))
print(f"{agent.world.task.state_count} states. Exact chance of success: {agent.success:.3f}.")
print(f"In {played.count} episodes: {rate:.3f} ± {width:.3f}.")
if profile.full_size:
    assert abs(rate - agent.success) < 1.5 * width

# %% [markdown]
# Now play. Exercise 3 supplies the credit. You may type anything, in any letter case.
#
# **Predict first:** the shortest route takes 15 turns. Which of its moves will earn the most credit? Can a sensible move earn almost none?

# %%
if profile.full_size:
    shortest = context.truth(policy.replay_turns(task, layout, [experiments.SHORTEST_ROUTE]))
    assert len(experiments.SHORTEST_ROUTE) == 15 and shortest.advantages.sum(dim=1).argmax() == 5
play_the_world(task, agent, command_credit)

# %% [markdown]
# On the shortest route, look at turn 6, which carries the key out of the kitchen. That is where this agent tends to turn back or to use the chute, so simply walking on is worth a lot. A move that it makes anyway earns little, however necessary. As in chapter 02, credit is relative to the policy.
#
# ## Six reasons
#
# Zhang's survey (2026) gives six reasons why credit is harder to assign for agents than for a piece of reasoning. We make each one a knob, and watch a method that we already know. To be fair to the methods, we hand them *perfect* values wherever they need values. What is left is the error in the idea itself. For the first five we measure it by the correlation, over turns, between the method's credit and the true credit.
#
# 1. **Random transitions.** A valid command sometimes *slips*, and does nothing. VinePPO credits a turn with $V(s_{t+1}) - V(s_t)$, and that now includes the world's luck as well as the agent's choice.
# 2. **Partial observation.** The agent is not told where the key is. A critic that reads the same prompt cannot tell apart two houses that look alike, so it confuses a poor choice with missing information.
# 3. **Length.** A longer house and more turns. GRPO copies one number to ever more turns.
# 4. **Mixed kinds of action.** Real agents plan, call tools, send messages and keep notes. We add turns of bookkeeping, in the shape of `look`, and GRPO credits them like any other.
# 5. **States that cannot be checked.** Nobody can mark a half-finished errand as right or wrong, and often it cannot even be restored for a rollout. We let VinePPO have a value only every so many turns.
# 6. **Rare, decisive forks.** We cure the agent's other mistakes, until the outcome rests on the choice at the chute. We measure how much of GRPO's blame lands on *sound* turns, whose true credit is above $-0.01$.
#
# **Predict first:** which of these methods is exactly right with its knob at the lowest setting?

# %%
seeds = profile.size(5, smoke=2)
sweeps = {reason: turn_knob(knob, policy, seeds) for reason, knob in KNOBS.items()}
turn_the_knobs(sweeps)

# %%
rows, ends = [], {}
for reason, sweep in sweeps.items():
    knob, (means, widths) = sweep.knob, experiments.mean_interval(sweep.results[:, [0, -1]])
    ends[reason] = means
    shown = [f"{mean:.2f}\xa0±\xa0{width:.2f}" for mean, width in zip(means, widths, strict=True)]
    setting = f"{knob.label}, {knob.levels[0]:g} to {knob.levels[-1]:g}"
    rows.append([reason, setting, f"{knob.method}: {knob.measure_name}", *shown])

# %% tags=["drawing"]
assert all(last < first for first, last in list(ends.values())[:5])
assert ends["Rare forks"][0] < ends["Rare forks"][1]
views.table(
    ["reason", "knob", "measure", "lowest setting", "highest"],
    rows,
    "Every knob hurts, though not equally. Each figure is a mean over five samples of at least "
    "512 episodes, with its 95% interval.",
)

# %% [markdown]
# Read this table with two cautions. A low correlation need not be a bias. Luck averages out, and so does the misplaced blame of broadcast credit: the price is paid in episodes. The confused critic is different, since more episodes do not cure it. And the rows are not a ranking, since their measures differ. The hidden key matters only until it is found, so the critic is graded on those turns alone.
#
# To GRPO, bookkeeping is simply more length. But the kinds of action differ in a way that it cannot see, even without that knob:

# %%
stakes = context.truth(played).advantages.sum(dim=1).abs()
given = GRPO().credit(played, context)[:, 0].abs()
kinds = [
    "invalid" if not valid else "chute" if "chute" in completion else completion.split()[0]
    for completion, valid in zip(played.completions, played.reward_parts["valid"], strict=True)
]
sizes = {}
for kind in set(kinds):
    chosen = torch.tensor([k == kind for k in kinds])
    sizes[kind] = [float(x.mean()) for x in (chosen.float(), stakes[chosen], given[chosen])]

# %% tags=["drawing"]
if profile.full_size:
    assert sizes["chute"][1] > 10 * sizes["open"][1] and sizes["chute"][2] < sizes["open"][2]
views.table(
    ["kind of turn", "share of turns", "mean size of true credit", "of GRPO's"],
    sorted(([kind, *found] for kind, found in sizes.items()), key=lambda row: -row[2]),
    "A drop down the chute is rare and weighs far more than any other kind of turn. "
    "GRPO gives it no more than the rest.",
)

# %% [markdown]
# At its far end the fifth knob removes a method altogether. A sent email or a live website cannot be put back.

# %%
try:
    VinePPO().prepare(Context(tasks.TextWorld(restorable=False), policy))
except CourseError as refusal:
    print(refusal)

# %% [markdown]
# ## The echo trap
#
# Wang et al. (2025) report a way in which multi-turn training fails, which they call the **echo trap**. The agent improves for a while, and then settles into repeating itself. Once all the episodes of a group fail alike, every advantage is zero, and nothing is left to pull it out. Three things are worth watching:
#
# - the **entropy** of the policy, which falls as it stops exploring;
# - the **reward spread**, the standard deviation of the rewards within a group;
# - **repetition**, the share of turns that give a command which the same episode has already given to the same observation.
#
# ### Exercise 4: measure repetition (8 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Count the distinct pairs, with a `set` or with `unique(dim=0)`. All the remaining turns are repeats.
# </details>


# %%
@checked
def repetition(observations: Tensor, commands: Tensor) -> Tensor:
    """One episode. Both are integer codes, (turns,). Return the share of turns that are repeats."""
    ### BEGIN SOLUTION
    distinct = torch.stack([observations, commands], dim=1).unique(dim=0)
    return torch.tensor(1 - len(distinct) / len(commands))
    ### END SOLUTION


# %%
def codes(texts: tuple[str, ...]) -> Tensor:
    return torch.tensor([texts.index(text) for text in texts])


share = repetition(codes(failure.observations), codes(failure.completions))
print(f"In the puzzle's episode, {share:.0%} of the turns are repeats.")

# %% [markdown]
# To see the trap we have to fall into it. `course record echo_trap` trains GRPO on four groups of four, with none of chapter 05's guards, and at a learning rate that is too high on purpose.

# %% tags=["drawing"]
recording = experiments.load_recording("echo_trap")
runs = recording.runs("grpo")


def sign(name: str, label: str) -> views.Panel:
    lines = [views.Line("", run.curve["step"], run.curve[name]) for run in runs]
    return views.Panel(lines, "step", label, ylim=(0, None))


assert sum(run.collapsed for run in runs) == 3 and max(runs[0].curve["repetition"]) > 0.5
views.plot(
    sign("success", "held-out success"),
    sign("repetition", "repetition"),
    caption="All five runs improve at first, and three collapse. In the one that falls first, "
    "over half of the turns become repeats. Each seed has one colour in all four panels.",
    alt="Left: five curves rise to about 0.7, and then three drop to zero. "
    "Right: repetition stays near 0.1 in two runs. It rises in those three, in one to 0.58.",
)

# %%
if profile.full_size:
    lowest = [min(run.curve["entropy"]) for run in runs]

# %% tags=["drawing"]
if profile.full_size:
    assert runs[0].curve["reward_spread"][-1] == 0 and runs[0].curve["entropy"][-1] > 2 * lowest[0]
    assert all(run.curve["entropy"][-1] < min(lowest) for run in recording.runs("oracle"))
views.plot(
    sign("entropy", "entropy per token"),
    sign("reward_spread", "reward spread"),
    caption="The first run to fall loses all its reward spread, and so all its gradient. Its "
    "entropy dips as it falls, and then rises.",
    alt="Left: entropy drifts down to about 0.2, and then climbs in the runs that fall. "
    "Right: the spread ends near 0.2 or below in every run, and at zero in two.",
)

# %% [markdown]
# The first run to fall shows the trap whole: repetition, no spread, and no way back. But as *warnings* the signs do poorly here. They arrive with the fall, and hardly before it. And low entropy or low spread can be good news: the oracle, below, ends with less entropy than any of these runs ever had, because it has learned the task. Read them beside the success rate, and save the weights as you go.
#
# ### StarPO's filter
#
# The same paper's training method, **StarPO**, has a stabilised form whose simplest part is a filter: rank the groups by reward spread, and learn only from the top quarter. DAPO, in chapter 05, dropped zero-variance groups and sampled more. This filter samples nothing more, and also drops groups that are merely less varied.
#
# ### Exercise 5: keep the varied groups (5 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# `std(dim=1)` gives the spreads, and `topk` the places of the largest.
# </details>


# %%
@checked
def varied_groups(rewards: Tensor, count: int) -> Tensor:
    """rewards: (groups, episodes). Return booleans, (groups,), marking the `count` most varied."""
    ### BEGIN SOLUTION
    kept = torch.zeros(len(rewards), dtype=torch.bool)
    kept[rewards.std(dim=1).topk(count).indices] = True
    return kept
    ### END SOLUTION


# %%
class MyStarPO(GRPO):
    def collect(self, context: Context) -> Episodes:
        episodes = context.sample()
        rewards = episodes.per_episode(episodes.returns).view(context.prompts, -1)
        return episodes.select(varied_groups(rewards, 1)[episodes.group_ids])


reckless = training.make_config("grpo", seed=5, **ECHO_TRAP | {"steps": profile.size(40, smoke=1)})
live = list(watch(reckless.build(MyStarPO()), every=5))
episodes, success = ([point[name] for point in live] for name in ("episodes", "success"))

# %% tags=["drawing"]
mine = views.Line("this run", episodes, success, dashed=True)
filtered = views.each_run("StarPO's filter", recording.runs("starpo"), "episodes", 2)
assert all(run.curve["success"][-1] < 0.25 for run in recording.runs("starpo"))
assert not any(run.collapsed for run in recording.runs("oracle"))
axes = {"xlabel": "training episodes", "ylabel": "held-out success", "ylim": (0, 1)}
views.plot(
    views.Panel([*views.each_run("GRPO", runs, "episodes", 0), *filtered, mine], **axes),
    views.Panel(views.each_run("oracle", recording.runs("oracle"), "episodes", 1), **axes),
    caption="At this rate the filter makes matters worse, and the true credit cures them. "
    "The three methods have the same seeds, batches and learning rate.",
    alt="Left: the filtered runs rise more slowly than GRPO's, and all five fall below 0.25. "
    "Right: the oracle's five runs rise and stay high.",
)

# %% [markdown]
# By the summaries that we have, the paper finds that filtering delays collapse. We find the opposite. A likely reason is that our batches have only four groups, so the filter leaves one group of four episodes to steer a step that is as large as ever. A filter can remove uninformative groups, but it cannot add information. The oracle survives the same rate, which suggests that what drives these collapses is noise in the credit. The next two chapters try to remove some of it.
#
# ### How our version departs from the papers
#
# - The world is in the spirit of ALFWorld (Shridhar et al., 2020), a set of household errands in text, and is far smaller. Our agent writes a bare command, with no thinking before it, and by default sees no earlier turns. `tasks.TextWorld(history=2)` shows it two, at the price of the exact values.
# - By those summaries, StarPO's stabilised form also uses a critic, a higher upper clip and no KL penalty. We build only its filter. Its code rounds the number of groups down, and ours rounds up, so that one is always left.
#
# ## Summary
#
# - A turn is one action to the world and several tokens to the model. Its credit goes to all of the agent's tokens, and to none of the world's.
# - Luck, hidden state, length, mixed actions, states that cannot be checked and rare forks each move an earlier method's credit away from the truth.
# - A failing run can lose its reward spread, and with it the means to recover. One of ours fell into a loop and another gave almost no sign, so read repetition and entropy beside success.
#
# ### Questions to think about
#
# **1.** With random transitions, VinePPO's credit is $V(s_{t+1}) - V(s_t)$ and the true credit is $Q(s_t, a_t) - V(s_t)$. How would you change the rollouts to estimate the second?

# %% [markdown]
# ### BEGIN SOLUTION
# Restore the state from *before* the command, force the same command, and let the world roll its dice afresh in each rollout. The mean reward then estimates $Q(s_t, a_t)$, with the luck averaged out. It doubles the cost, since these rollouts can no longer serve as the next turn's baseline.
# ### END SOLUTION

# %% [markdown]
# **2.** With a reward of 0 or 1, which problems does StarPO's filter keep? What happens to a problem that the agent solves one time in fifty?

# %% [markdown]
# ### BEGIN SOLUTION
# The spread is largest when half of a group succeeds, so the filter keeps problems of middling difficulty. A hard problem's rare success makes a group with little spread, which is dropped whenever a more even group is in the batch. The filter chooses which problems are learned, and so it changes the objective: it does not merely reduce noise.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - C. Zhang (2026), *From Reasoning to Agentic: Credit Assignment in Reinforcement Learning for Large Language Models*, arXiv 2604.09459. The six reasons come to us second-hand, through summaries. The knobs and measures are ours.
# - Z. Wang et al. (2025), *RAGEN*, arXiv 2504.20073. We read the filter in its code, RAGEN-AI/RAGEN. Our account of the echo trap is second-hand, from summaries of the paper.
# - M. Shridhar et al. (2020), *ALFWorld*, arXiv 2010.03768, is known to us second-hand, through the papers of the next two chapters.

# /// slides
# ## An agent takes turns with a world
# An **agent** reads an **observation**, and writes a **command**. That is one **turn**.
#
# Its errand: fetch the key, unlock the door, and carry the book to its place.
# ![The errand begins with a walk]()
# A container must be opened before use. Whatever goes down the chute is gone.
#
# The reward is 1 for a delivery within 20 turns, and 0 otherwise.
# Notes: The player is another tiny Qwen3. It was taught by a simulated player with bad habits. Each prompt shows it the present state and nothing else.
#
# ## Which turn lost this episode?
# ![The errand begins with a walk]()
# (1) `go west` (2) `go west` (3) `take key`, from a shut box (4) `open box`
#
# (5) `take key` (6) `go east` (7) `put key in chute` (8) `go east`
#
# (9) `unlock door`, and then `look` until time runs out
#
# **Which turn lost it? What did turn 3 cost? And what did turn 9?**
#
# ## Turn 7 lost it, and nothing after that mattered
# ![Turn 7 lost the episode]()
# Notes: Turn 3 cost one of the few spare turns. After turn 7 the world went on answering politely for thirteen turns.
#
# ## A turn is one action, made of several tokens
# In state $s_t$ the world sees one action $a_t$. The model writes it as tokens $a_{t,1}, \dots, a_{t,n}$.
#
# $$\log \pi_\theta(a_t \mid s_t) = \sum_{k=1}^n \log \pi_\theta(a_{t,k} \mid s_t, a_{t,1}, \dots, a_{t,k-1})$$
# . . .
# Take the gradient. A turn's score is the sum of its tokens' scores.
# . . .
# So giving the turn's credit to each of its tokens is exactly the policy gradient.
#
# ## Should the world's tokens get credit too?
# The transcript has two authors, and the model can put a probability on the words of both.
#
# In the puzzle's episode the world wrote most of the tokens.
#
# **What would the model learn, if we trained on them all?**
# . . .
# To *predict* whatever the world said in good episodes.
# . . .
# It did not choose those tokens, and their real chances do not depend on its weights. They get no credit.
#
# ## Where does the credit go in one long text?
# The world writes 1. The agent answers 2, 3, for a credit of 0.5.
#
# The world writes 4. The agent answers 5, for a credit of −1.
#
# At each position the model reads an **input**, and predicts the next token, its **target**.
#
# **With inputs 1, 2, 3, 4, what credit does each position get?**
# . . .
# | input | 1 | 2 | 3 | 4 |
# |---|---|---|---|---|
# | target | 2 | 3 | 4 | 5 |
# | credit | 0.5 | 0.5 | 0 | −1 |
#
# The credit stays with the token that was *chosen*.
# Notes: This is exercise 2. The usual slip is to mask by the input, which puts every credit one place late.
#
# ## The true credit can be finer than a turn
# ![The first word of turn 7]()
# Once the agent has written `put` here, the rest is all but certain.
#
# ## In this world the true credit is exact
# 1. The prompt depends only on the state, and one house has few states.
# 2. In each state, read the model's chance of each valid command. All other completions form one more action.
# 3. The model is now a table. Dynamic programming gives $Q$ and $V$, and the credit $Q - V$.
# . . .
# We check the table against the model, playing in text:
# ![Exact chance of success]()
#
# ## Which move of a perfect errand earns the most?
# ![The errand begins with a walk]()
# The shortest route takes 15 turns, and every one of them is necessary.
#
# **Which earns the most credit? Can one earn almost none?**
# . . .
# The one that carries the key east, out of the kitchen. There this agent tends to turn back, or to use the chute. A move that it makes anyway earns little.
# Notes: Switch to the notebook before you give the answer, and let the class play the world. Credit is relative to the policy.
#
# ## Six things make credit harder for an agent
# | Reason | Our knob | We watch |
# |---|---|---|
# | Random transitions | A command may do nothing | VinePPO |
# | Partial observation | The key's place is hidden | A critic |
# | Length | More rooms and more turns | GRPO |
# | Mixed kinds of action | Turns of bookkeeping | GRPO |
# | States that cannot be checked | A value only now and then | VinePPO |
# | Rare, decisive forks | All rests on the chute | GRPO |
#
# We hand each method *perfect* values. **Which are exactly right with the knob at its lowest?**
# Notes: The six come from Zhang's survey (2026), and the knobs are ours. With perfect values, what is left is the error in the idea itself.
#
# ## Every knob hurts, though not equally
# ![Every knob hurts]()
# Notes: The rows are not a ranking, since their measures differ. In the last row, higher is worse. The notebook's widget turns each knob in steps, and shows an episode at each.
#
# ## Which errors do more episodes cure?
# 1. VinePPO credits a turn with the world's luck.
# 2. GRPO blames the sound turns of a failed episode.
# 3. A critic cannot tell apart two houses that look alike.
# . . .
# Luck averages out, and so does misplaced blame. We pay for them in episodes.
# . . .
# The confused critic stays confused. A low correlation may be noise or bias, and only noise averages away.
#
# ## The chute weighs most, and GRPO cannot see that
# ![A drop down the chute is rare]()
#
# ## In the echo trap, an agent settles into repeating itself
# When all the episodes of a group fail alike, every advantage is zero. Nothing is left to pull the agent out.
# . . .
# Three things are worth watching:
#
# - **entropy**, which falls as the policy stops exploring;
# - **reward spread**, the standard deviation of the rewards in a group;
# - **repetition**, the share of turns that repeat an earlier command to the same observation.
# . . .
# **Which will give the earliest warning?**
# Notes: The name is from Wang et al. (2025). The runs that follow are GRPO with no guards, at a learning rate that is too high on purpose.
#
# ## At too high a rate, three runs of five collapse
# Each colour is one run of GRPO.
# ![All five runs improve at first]()
# Notes: In the first to fall, over half of the turns become repeats.
#
# ## The signs arrive with the fall, and hardly before it
# The same runs, in the same colours.
# ![The first run to fall loses]()
# Notes: Low entropy can be good news. The oracle ends with less than any of these runs ever had, because it has learned the task. Read the signs beside success, and save the weights as you go.
#
# ## Can a filter prevent the collapse?
# **StarPO** ranks a batch's groups by reward spread, and learns only from the top quarter.
#
# DAPO dropped zero-variance groups, and sampled more. This filter samples nothing more.
#
# Our batches have four groups of four, and the rate is still too high.
#
# **Vote:** will the filter help? Will the true credit?
#
# ## Here the filter does harm, and the true credit cures
# ![the filter makes matters worse]()
# Notes: The paper finds that filtering delays collapse. Here it leaves one group of four to steer a step as large as ever. A filter cannot add information. The oracle's survival suggests that noise in the credit drives these collapses.
#
# ## What to remember
# - A turn's credit goes to all of the agent's tokens, and to none of the world's.
# - Luck, hidden state, length, mixed actions, unchecked states and rare forks each move an earlier method's credit away from the truth.
# - A failing run can lose its reward spread, and with it the means to recover.
# Notes: To discuss: which of the six matters most for a coding agent?
# ///
