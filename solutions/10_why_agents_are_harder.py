# /// chapter
# part = "Turns and gradients"
# question = "What changes when the model acts in an environment, over many turns?"
# activity = "Extend your loop to several turns, play a text world, and turn six knobs"
# exports = "agent.py"
# lecture_minutes = 50
# all_minutes = 125
# remark = "Let the class play the text world on the projector, from the notebook."
# objectives = "Sample trajectories of several turns. Keep the environment's tokens out of the loss. Name six difficulties. Recognise the echo trap."
# misconceptions = "*Every token of a transcript is an action.* The environment's are not. *Falling entropy means collapse.* It also falls with success."
# discuss = "Which of the six matters most for a coding agent? Which errors do more episodes cure, and which do they not?"
# ///

# %% [markdown]
# # 10 · Why agents are harder
#
# Until now the model has written one completion and received one reward. An **agent** is the same model in a conversation with an **environment**: it reads an **observation**, writes an action, reads what happened, and goes on. One such exchange is a **turn**, and the whole conversation is a trajectory, or episode. The reward still comes at the end.
#
# Our *text world* is a row of rooms, and the errand is always of one kind: fetch the key, unlock the door, and carry what is behind it to its place. The reward is 1 for the delivery within 20 turns, and 0 otherwise. Each problem draws its own names and places, its **layout**, and one layout in five is held out. Here is the one that we will use for examples.

# %%
from course import experiments, policies, tasks, views
from course.chapters.experiments.why_agents_are_harder import KNOBS, turn_knob
from course.chapters.figures.why_agents_are_harder import play_the_world, turn_the_knobs
from course.chapters.frame import begin_chapter, checked, save_my_file
from course.tasks.world.layout import SHORTEST_ROUTE, house
from course.truth import agent_table, true_credit
from course.views.world import plan

profile = begin_chapter(10)

# %% tags=["export"]
"""Several turns for grpo.py: an environment with a tool, and trajectories in it."""

import random
import re
from dataclasses import dataclass, field
from typing import Any

import grpo
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

# %%
task = tasks.TextWorld()
layout = house()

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
fetch_key = ["go west", "go west", "take key", "open box", "take key", "go east"]
script = [*fetch_key, "put key in chute", "go east", "unlock door", *["look"] * 11]
failure = policy.replay_turns(task, layout, [script])
print(failure.observations[0], end="\n\n")
print(", ".join(script))

# %%
truth = true_credit(task, policy, failure)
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
    caption="Turn 7 lost the episode, and nothing after it mattered. Broadcasting, the reward "
    "minus the starting value, blames all 20 turns alike. Click `put` to see what else the agent "
    "might have done.",
)

# %% [markdown]
# Turn 3 tried to take the key from a shut box. That cost one of the few turns that the agent had to spare. After turn 7 the environment went on answering politely for thirteen turns, in an episode that was already lost.
#
# ## One action, or many tokens
#
# The environment sees a turn as one action $a_t$. The model writes it as tokens $a_{t,1}, \dots, a_{t,n}$, the last of which is the end token, so
#
# $$\log \pi_\theta(a_t \mid s_t) = \sum_{k=1}^n \log \pi_\theta(a_{t,k} \mid s_t, a_{t,<k}). \tag{1}$$
#
# Take the gradient of both sides. A turn's score is the sum of its tokens' scores. So giving a turn's advantage to each of its tokens is exactly the policy gradient for the turn as one action.
#
# The transcript also holds the environment's tokens. The model can put a probability on those too, but it did not choose them, and their real probabilities do not depend on its weights. They are the MDP's transitions, and have no term in the policy gradient. Train on them by mistake, and you teach the model to *predict* whatever the environment said in good episodes.
#
# So a trajectory needs two masks. Say that the agent writes tokens 2 and 3, the environment answers 4, and the agent writes 5.
#
# | | 2 | 3 | 4 | 5 | padding |
# |---|---|---|---|---|---|
# | `completion_mask`: what the model may *read* | 1 | 1 | 1 | 1 | 0 |
# | `tool_mask`: what it *wrote*, and learns from | 1 | 1 | 0 | 1 | 0 |
#
# ## Your loop, with several turns
#
# Real agents act by calling **tools**. Yours gets one, `go(door)`, in a smaller house: five rooms in a row, and then a garden. Each room has a red, a green and a blue door. Nobody tells the agent the way, and it has ten moves.
#
# The model is a tiny Qwen3 that can call this tool, and wanders at random. It uses Qwen3's own chat template, which turns the tool's signature and docstring into part of the prompt.

# %% tags=["export"]
DOORS = {
    "attic": {"red": "study", "green": "attic", "blue": "attic"},
    "study": {"red": "attic", "green": "study", "blue": "hall"},
    "hall": {"red": "hall", "green": "kitchen", "blue": "study"},
    "kitchen": {"red": "pantry", "green": "hall", "blue": "kitchen"},
    "pantry": {"red": "kitchen", "green": "pantry", "blue": "garden"},
    "garden": {"red": "garden", "green": "garden", "blue": "garden"},
}
MAX_MOVES = 10
# What Qwen3's chat template puts between the end of a call and the model's next turn.
TOOL_RESPONSE = (
    "\n<|im_start|>user\n<tool_response>\n{}\n</tool_response><|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n"
)


class House:
    def reset(self, start: str, **other_columns: Any) -> str:
        self.room = start
        return f"You are in the {self.room}."

    def go(self, door: str) -> str:
        """Go through a door.

        Args:
            door: Its colour, which is red, green or blue.
        """
        self.room = DOORS[self.room][door]
        return f"You are in the {self.room}."

    def get_reward(self) -> float:
        return float(self.room == "garden")


def house_problem(rng: random.Random) -> dict[str, Any]:
    prompt = [{"role": "user", "content": "Find the way to the garden. "}]
    return {"prompt": prompt, "start": rng.choice(["attic", "study", "hall", "kitchen"])}


# %% [markdown]
# A `Trajectory` holds one episode as it grows. It keeps token ids, and never goes back to text: decoding and encoding again could split the model's own words differently, and it would then be trained on tokens that it never sampled.


# %% tags=["export"]
@dataclass
class Trajectory:
    environment: Any
    prompt: list[int]
    observations: list[str]  # What each turn began by seeing.
    ids: list[int] = field(default_factory=list)  # Everything after the prompt.
    is_own: list[int] = field(default_factory=list)  # For each of those: 1 if the model wrote it.
    logprobs: list[float] = field(default_factory=list)  # For each too: 0.0 on the environment's.
    is_over: bool = False


def begin(tokenizer: Any, problem: dict[str, Any]) -> Trajectory:
    environment = House()
    seen = environment.reset(**problem)
    chat = [{"role": "user", "content": problem["prompt"][0]["content"] + seen}]
    text = tokenizer.apply_chat_template(
        chat,
        tools=[environment.go],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
    )
    return Trajectory(environment, tokenizer.encode(text, add_special_tokens=False), [seen])


# %% [markdown]
# ### Exercise 1: the environment's turn (20 minutes, 13 lines)
#
# The model has just written `action`, such as `<tool_call>\n{"name": "go", "arguments": {"door": "red"}}\n</tool_call>`. Answer it.
#
# - If it names no door, or the agent has had its `MAX_MOVES` already, the episode is over. Append nothing.
# - If the door does not exist, the observation is `"There is no such door."`. A model will send anything, and that must not stop your run.
# - Otherwise the observation is what `go` returns.
#
# Record the observation. Then put it into `TOOL_RESPONSE`, encode that, and extend `ids`, `is_own` and `logprobs`.
#
# <details><summary>Hint</summary>
#
# `re.search(r'"door": "(\w+)"', action)` finds the door. There is one observation more than there have been moves. Encode with `add_special_tokens=False`.
# </details>


# %% tags=["export"]
@checked
def respond(tokenizer: Any, trajectory: Trajectory, action: str) -> None:
    """Change the trajectory in place."""
    ### BEGIN SOLUTION
    call = re.search(r'"door": "(\w+)"', action)
    if call is None or len(trajectory.observations) > MAX_MOVES:
        trajectory.is_over = True
        return
    try:
        seen = trajectory.environment.go(call[1])
    except KeyError:
        seen = "There is no such door."
    trajectory.observations.append(seen)
    ids = tokenizer.encode(TOOL_RESPONSE.format(seen), add_special_tokens=False)
    trajectory.ids += ids
    trajectory.is_own += [0] * len(ids)
    trajectory.logprobs += [0.0] * len(ids)
    ### END SOLUTION


# %% [markdown]
# ### Exercise 2: the model's turn (25 minutes, 12 lines)
#
# Trajectories end at different times, so each round samples only for those that are still running. Give your `grpo.sample` everything that each has seen so far. Append the real tokens that come back, end token included, and then call `respond` with their text.
#
# <details><summary>Hint</summary>
#
# The contexts differ in length, so pad them on the left, with `padded`. `grpo.mask_completions` marks each row's real tokens.
# </details>


# %% tags=["export"]
def padded(rows: list[list], side: str, device: Any) -> tuple[Tensor, Tensor]:
    """The rows as one tensor, and its mask."""
    tensors = [torch.tensor(row, device=device) for row in rows]
    ones = [torch.ones(len(row), dtype=torch.long, device=device) for row in rows]
    values = pad_sequence(tensors, batch_first=True, padding_side=side)
    return values, pad_sequence(ones, batch_first=True, padding_side=side)


# %% tags=["export"]
@checked
def take_turn(model: Any, tokenizer: Any, trajectories: list[Trajectory], max_tokens: int) -> None:
    """One turn for each trajectory that is not over. At least one is not."""
    ### BEGIN SOLUTION
    running = [t for t in trajectories if not t.is_over]
    ids, mask = padded([t.prompt + t.ids for t in running], "left", model.device)
    new_ids, logprobs = grpo.sample(model, ids, mask, max_tokens, tokenizer.eos_token_id)
    is_real = grpo.mask_completions(new_ids, tokenizer.eos_token_id).bool()
    for row, trajectory in enumerate(running):
        own = new_ids[row, is_real[row]].tolist()
        trajectory.ids += own
        trajectory.is_own += [1] * len(own)
        trajectory.logprobs += logprobs[row, is_real[row]].tolist()
        respond(tokenizer, trajectory, tokenizer.decode(own))
    ### END SOLUTION


# %% [markdown]
# The rest is given. `play` takes the place of your `collect`. Its batch has both masks, and tells your loop to train on the second.


# %% tags=["export"]
@dataclass
class AgentBatch(grpo.Batch):
    tool_mask: Tensor  # (trajectories, time): 1 on the model's own tokens.
    observations: list[list[str]]

    @property
    def loss_mask(self) -> Tensor:
        return self.tool_mask


def play(model: Any, tokenizer: Any, problems: list[dict], config: grpo.Config) -> AgentBatch:
    """Here `max_completion_length` limits one turn."""
    repeated = [problem for problem in problems for _ in range(config.num_generations)]
    trajectories = [begin(tokenizer, problem) for problem in repeated]
    while not all(t.is_over for t in trajectories):
        take_turn(model, tokenizer, trajectories, config.max_completion_length)
    device = model.device
    prompt_ids, prompt_mask = padded([t.prompt for t in trajectories], "left", device)
    completion_ids, completion_mask = padded([t.ids for t in trajectories], "right", device)
    return AgentBatch(
        prompt_ids=prompt_ids,
        prompt_mask=prompt_mask,
        completion_ids=completion_ids,
        completion_mask=completion_mask,
        logprobs=padded([t.logprobs for t in trajectories], "right", device)[0],
        rewards=torch.tensor([t.environment.get_reward() for t in trajectories], device=device),
        problems=repeated,
        num_generations=config.num_generations,
        max_completion_length=config.max_completion_length,
        model=model,
        tokenizer=tokenizer,
        reward_fn=grpo.verify,  # Unused: the environment gives the reward.
        tool_mask=padded([t.is_own for t in trajectories], "right", device)[0],
        observations=[t.observations for t in trajectories],
    )


# %% [markdown]
# ### Exercise 3: from turns to tokens (15 minutes, 5 lines)
#
# The next two chapters give an advantage to each *turn*. The mask alone says where the turns are: one begins wherever a 1 comes first or follows a 0. With the mask 1, 1, 0, 1, 0 of the table above, and advantages of 0.5 and $-1$, the tokens get 0.5, 0.5, 0, $-1$ and 0.
#
# <details><summary>Hint</summary>
#
# `F.pad(tool_mask, (1, 0))[:, :-1]` is each token's predecessor. Count the beginnings so far with `cumsum`, and then `gather`.
# </details>


# %% tags=["export"]
@checked
def turns_to_tokens(by_turn: Tensor, tool_mask: Tensor) -> Tensor:
    """by_turn: (trajectories, turns). tool_mask and the result: (trajectories, time)."""
    ### BEGIN SOLUTION
    previous = F.pad(tool_mask, (1, 0))[:, :-1]
    begins = (tool_mask == 1) & (previous == 0)
    turn_ids = begins.cumsum(dim=1) - 1
    return by_turn.gather(1, turn_ids) * tool_mask
    ### END SOLUTION


# %%
save_my_file("agent.py")  # Chapters 11 and 12 build on it.

# %% [markdown]
# Now train, with the `grpo.train` and the GRPO that you already have. We also train a second copy with the classic bug: its loss takes in the tool's tokens too.
#
# **Predict:** will that copy learn a little more slowly, or not at all?


# %%
def play_unmasked(*arguments: Any) -> AgentBatch:
    batch = play(*arguments)
    tensors = batch.prompt_ids, batch.prompt_mask, batch.completion_ids, batch.completion_mask
    batch.logprobs = grpo.completion_logprobs(batch.model, *tensors).detach()
    batch.tool_mask = batch.completion_mask
    return batch


config = grpo.Config(steps=profile.size(30, smoke=1), prompts=2, max_completion_length=12)
histories = {}
for name, collect_fn in {"masked": play, "not masked": play_unmasked}.items():
    trainee, tokenizer = grpo.load("tiny-tool-user")
    histories[name] = grpo.train(trainee, tokenizer, house_problem, config, collect_fn=collect_fn)

# %% tags=["drawing"]
late = {
    name: torch.tensor([row["reward"] for row in rows[-10:]]).mean()
    for name, rows in histories.items()
}
if profile.full_size:
    assert late["masked"] > 0.7 and late["masked"] > late["not masked"] + 0.2
views.training_curves(
    histories,
    ["reward"],
    f"With the mask, the agent ends by finding the garden {late['masked']:.0%} of the time, and "
    f"without it {late['not masked']:.0%}. Nothing raised an error. That is one seed each.",
    smooth=5,
)

# %% [markdown]
# A token's gradient is large when the model finds it unlikely, and this model was never taught to predict the tool. So the tool's words swamp the choice of doors. A large model is less surprised by a template, but a search result can surprise it just as much.
#
# ## The true advantage of a turn
#
# Back in the text world, the truth is exact. The prompt depends only on the state, and one layout has few states. In each we read the model's probability of writing each valid command. All other texts have the same effect, so they form one more action. That turns the language model into a table, and chapter 02's Bellman equation does the rest.
#
# First we check the table against the model itself, playing in text.

# %%
table = agent_table(task, policy, layout)
played = policy.play(task, [layout], profile.size(1000, smoke=16), seed=0)
share, width = experiments.mean_interval(played.per_episode(played.success))
print(f"{table.world.task.state_count} states. Exact probability of success: {table.success:.3f}.")
print(f"In {played.count} episodes: {share:.3f} ± {width:.3f}.")
if profile.full_size:
    assert abs(share - table.success) < 1.5 * width

# %% [markdown]
# Now play. You may type anything.
#
# **Predict first:** the shortest route takes 15 turns. Which of its moves has the largest advantage? Can a necessary move have almost none?

# %% tags=["drawing"]
if profile.full_size:
    route = policy.replay_turns(task, layout, [SHORTEST_ROUTE])
    assert len(route) == 15 and true_credit(task, policy, route).advantages.sum(dim=1).argmax() == 5
play_the_world(task, table)

# %% [markdown]
# On the shortest route, look at turn 6, which carries the key out of the kitchen. That is where this agent tends to turn back or to use the chute, so simply walking on is worth a lot. A move that it makes anyway earns little, however necessary. As in chapter 02, an advantage is relative to the policy.
#
# ## Six reasons
#
# Zhang's survey (2026) gives six reasons why credit is harder to assign for agents than for a piece of reasoning. We make each one a knob, and watch a method that we already know. To be fair to the methods, we hand them *perfect* values wherever they need values. What is left is the error in the idea itself. For the first five we measure it by the correlation, over turns, between the method's credit and the true advantage.
#
# 1. **Random transitions.** A valid command sometimes *slips*, and does nothing. VinePPO credits a turn with $V(s_{t+1}) - V(s_t)$, and that now includes the environment's luck as well as the agent's choice.
# 2. **Partial observation.** The agent is not told where the key is. A critic that reads the same prompt cannot tell apart two houses that look alike, so it confuses a poor choice with missing information.
# 3. **Length.** A longer house and more turns. GRPO copies one number to ever more turns.
# 4. **Mixed kinds of action.** Real agents plan, call tools, send messages and keep notes. We add turns of bookkeeping, in the shape of `look`, and GRPO credits them like any other.
# 5. **States that cannot be checked.** Nobody can mark a half-finished errand as right or wrong, and often it cannot even be restored for a rollout. We let VinePPO have a value only every so many turns.
# 6. **Rare, decisive forks.** We cure the agent's other mistakes, until the outcome rests on the choice at the chute. We measure how much of GRPO's blame lands on *sound* turns, whose true advantage is above $-0.01$.
#
# **Predict first:** which of these methods is exactly right with its knob at the lowest setting?

# %%
seeds = profile.size(5, smoke=2)
sweeps = {reason: turn_knob(knob, policy, seeds) for reason, knob in KNOBS.items()}
turn_the_knobs(sweeps)

# %% tags=["drawing"]
rows = []
ends = {}
for reason, sweep in sweeps.items():
    knob, (means, widths) = sweep.knob, experiments.mean_interval(sweep.results[:, [0, -1]])
    ends[reason] = means
    shown = [f"{mean:.2f}\xa0±\xa0{width:.2f}" for mean, width in zip(means, widths, strict=True)]
    setting = f"{knob.label}, {knob.levels[0]:g} to {knob.levels[-1]:g}"
    rows.append([reason, setting, f"{knob.method}: {knob.measure_name}", *shown])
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
# At its far end the fifth knob removes a method altogether. A sent email or a live website cannot be put back, so VinePPO has nowhere to restart from.
#
# ## The echo trap
#
# Wang et al. (2025) report a way in which multi-turn training fails, which they call the **echo trap**. The agent improves for a while, and then settles into repeating itself. Once all the episodes of a group fail alike, every advantage is zero, and nothing is left to pull it out. Three things are worth watching:
#
# - the **entropy** of the policy, which falls as it stops exploring;
# - the **standard deviation** of the rewards within a group;
# - **repetition**, the share of turns that give a command which the same episode has already given to the same observation.
#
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
    sign("reward_spread", "reward standard deviation"),
    caption="The first run to fall loses all variance in its rewards, and so all its gradient. Its "
    "entropy dips as it falls, and then rises.",
    alt="Left: entropy drifts down to about 0.2, and then climbs in the runs that fall. "
    "Right: the standard deviation ends near 0.2 or below in every run, and at zero in two.",
)

# %% [markdown]
# The first run to fall shows the trap whole: repetition, no variance, and no way back. But as *warnings* the signs do poorly here. They arrive with the fall, and hardly before it. And low entropy or low variance can be good news: the oracle, below, ends with less entropy than any of these runs ever had, because it has learned the task. Read them beside the success rate, and save the weights as you go.
#
# ### StarPO's filter
#
# The same paper's training method, **StarPO**, has a stabilised form whose simplest part is a filter: rank the groups by the standard deviation of their rewards, and learn only from the top quarter. DAPO, in chapter 05, dropped zero-variance groups and sampled more. This filter samples nothing more, and also drops groups that are merely less varied.
#
# **Predict:** will the filter prevent these collapses? Will the true advantage?

# %% tags=["drawing"]
filtered = views.each_run("StarPO's filter", recording.runs("starpo"), "episodes", 2)
assert all(run.curve["success"][-1] < 0.25 for run in recording.runs("starpo"))
assert not any(run.collapsed for run in recording.runs("oracle"))
axes = {"xlabel": "training episodes", "ylabel": "held-out success", "ylim": (0, 1)}
views.plot(
    views.Panel([*views.each_run("GRPO", runs, "episodes", 0), *filtered], **axes),
    views.Panel(views.each_run("oracle", recording.runs("oracle"), "episodes", 1), **axes),
    caption="At this learning rate the filter makes matters worse, and the true advantage cures them. "
    "The three methods have the same seeds, batches and learning rate.",
    alt="Left: the filtered runs rise more slowly than GRPO's, and all five fall below 0.25. "
    "Right: the oracle's five runs rise and stay high.",
)

# %% [markdown]
# The paper finds that filtering clearly delays collapse under PPO, and helps GRPO only modestly. Under our GRPO it does harm. A likely reason is that our batches have only four groups, so the filter leaves one group of four episodes to steer a step that is as large as ever. A filter can remove uninformative groups, but it cannot add information. The oracle survives the same learning rate, which suggests that what drives these collapses is noise in the credit. The next two chapters try to remove some of it.
#
# ### How our version departs from the papers
#
# - The environment is in the spirit of ALFWorld (Shridhar et al., 2020), a set of household errands in text, and is far smaller. Our agent writes a bare command, with no thinking before it, and by default sees no earlier turns. `tasks.TextWorld(history=2)` shows it two, at the price of the exact values.
# - StarPO's stabilised form also uses a critic, a higher upper clip and no KL penalty. We build only its filter. Its code rounds the number of groups down, and ours rounds up, so that one is always left.
#
# ## Summary
#
# - A turn is one action to the environment and several tokens to the model. The model reads every token of a trajectory, and learns only from its own.
# - Luck, hidden state, length, mixed actions, states that cannot be checked and rare forks each move an earlier method's credit away from the truth.
# - A failing run can lose all variance in its rewards, and with it the means to recover. No one sign is reliable, so read repetition and entropy beside success.
#
# ### Questions to think about
#
# **1.** With random transitions, VinePPO's credit is $V(s_{t+1}) - V(s_t)$ and the true advantage is $Q(s_t, a_t) - V(s_t)$. How would you change the rollouts to estimate the second?

# %% [markdown]
# ### BEGIN SOLUTION
# Restore the state from *before* the command, force the same command, and let the environment roll its dice afresh in each rollout. The mean reward then estimates $Q(s_t, a_t)$, with the luck averaged out. It doubles the cost, since these rollouts can no longer serve as the next turn's baseline.
# ### END SOLUTION

# %% [markdown]
# **2.** With a reward of 0 or 1, which problems does StarPO's filter keep? What happens to a problem that the agent solves one time in fifty?

# %% [markdown]
# ### BEGIN SOLUTION
# The standard deviation is largest when half of a group succeeds, so the filter keeps problems of middling difficulty. A hard problem's rare success makes a group with little variance, which is dropped whenever a more even group is in the batch. The filter chooses which problems are learned, and so it changes the objective: it does not merely reduce noise.
# ### END SOLUTION

# %% [markdown]
# ### Read the originals
#
# - C. Zhang (2026), *From Reasoning to Agentic: Credit Assignment in Reinforcement Learning for Large Language Models*, arXiv 2604.09459. The six reasons come to us second-hand, through summaries. The knobs and measures are ours.
# - Z. Wang et al. (2025), *RAGEN*, arXiv 2504.20073. Section 4 describes the echo trap, and 4.2 the filter. We also read the filter in its code, RAGEN-AI/RAGEN.
# - M. Shridhar et al. (2020), *ALFWorld*, arXiv 2010.03768, is known to us second-hand, through the papers of the next two chapters.

# /// slides
# ## An agent takes turns with an environment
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
# Notes: Turn 3 cost one of the few spare turns. After turn 7 the environment went on answering politely for thirteen turns.
#
# ## A turn is one action, made of several tokens
# In state $s_t$ the environment sees one action $a_t$. The model writes it as tokens $a_{t,1}, \dots, a_{t,n}$.
#
# $$\log \pi_\theta(a_t \mid s_t) = \sum_{k=1}^n \log \pi_\theta(a_{t,k} \mid s_t, a_{t,1}, \dots, a_{t,k-1})$$
# . . .
# Take the gradient. A turn's score is the sum of its tokens' scores.
# . . .
# So giving the turn's credit to each of its tokens is exactly the policy gradient.
#
# ## Should the environment's tokens get credit too?
# The transcript has two authors, and the model can put a probability on the words of both.
#
# In the puzzle's episode the environment wrote most of the tokens.
#
# **What would the model learn, if we trained on them all?**
# . . .
# To *predict* whatever the environment said in good episodes.
# . . .
# It did not choose those tokens, and their real probabilities do not depend on its weights. They get no credit.
#
# ## A trajectory needs two masks
# The agent writes 2 and 3. The environment answers 4, and the agent writes 5.
#
# **Which tokens may the model read? Which does it learn from?**
# . . .
# | | 2 | 3 | 4 | 5 | padding |
# |---|---|---|---|---|---|
# | `completion_mask` | 1 | 1 | 1 | 1 | 0 |
# | `tool_mask` | 1 | 1 | 0 | 1 | 0 |
#
# ## Forgetting the mask raises no error
# ![With the mask, the agent ends]()
#
# ## In this environment the true advantage is exact
# 1. The prompt depends only on the state, and one house has few states.
# 2. In each state, read the model's probability of each valid command. All other completions form one more action.
# 3. The model is now a table. Dynamic programming gives $Q$ and $V$, and the credit $Q - V$.
# . . .
# We check the table against the model, playing in text:
# ![Exact probability of success]()
#
# ## Which move of a perfect errand earns the most?
# ![The errand begins with a walk]()
# The shortest route takes 15 turns, and every one of them is necessary.
#
# **Which earns the most credit? Can one earn almost none?**
# . . .
# The one that carries the key east, out of the kitchen. There this agent tends to turn back, or to use the chute. A move that it makes anyway earns little.
# Notes: Switch to the notebook before you give the answer, and let the class play the environment. Credit is relative to the policy.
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
# 1. VinePPO credits a turn with the environment's luck.
# 2. GRPO blames the sound turns of a failed episode.
# 3. A critic cannot tell apart two houses that look alike.
# . . .
# Luck averages out, and so does misplaced blame. We pay for them in episodes.
# . . .
# The confused critic stays confused. A low correlation may be noise or bias, and only noise averages away.
#
# ## In the echo trap, an agent settles into repeating itself
# When all the episodes of a group fail alike, every advantage is zero. Nothing is left to pull the agent out.
# . . .
# Three things are worth watching:
#
# - **entropy**, which falls as the policy stops exploring;
# - **standard deviation** of the rewards in a group;
# - **repetition**, the share of turns that repeat an earlier command to the same observation.
# . . .
# **Which will give the earliest warning?**
# Notes: The name is from Wang et al. (2025). The runs that follow are GRPO with no guards, at a learning rate that is too high on purpose.
#
# ## At too high a learning rate, three runs of five collapse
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
# **StarPO** ranks a batch's groups by reward standard deviation, and learns only from the top quarter.
#
# DAPO dropped zero-variance groups, and sampled more. This filter samples nothing more.
#
# Our batches have four groups of four, and the learning rate is still too high.
#
# **Vote:** will the filter help? Will the true advantage?
#
# ## Here the filter does harm, and the true advantage cures
# ![the filter makes matters worse]()
# Notes: The paper finds that it helps GRPO modestly. Here it leaves one group of four to steer a step as large as ever. A filter cannot add information. The oracle's survival suggests that noise in the credit drives these collapses.
#
# ## What to remember
# - A turn's credit goes to all of the agent's tokens, and to none of the environment's.
# - Luck, hidden state, length, mixed actions, unchecked states and rare forks each move an earlier method's credit away from the truth.
# - A failing run can lose all variance in its rewards, and with it the means to recover.
# Notes: To discuss: which of the six matters most for a coding agent?
# ///
