# /// chapter
# question = "How does an agent with a tool look inside TRL, and who wrote which token?"
# activity = "Train an agent that calls a tool through TRL, with GRPO and with GiGPO"
# lecture_minutes = 20
# all_minutes = 60
# remark = "A lab. It needs no download. Later chapters do not depend on it."
# objectives = "Say what TRL needs from an environment. Find what a tool's output does to the gradient, and to GiGPO's matching. Compare GRPO and GiGPO through TRL."
# misconceptions = "*A tool's output is part of the completion, so it is trained on.* The model did not choose it. *Each turn is a new prompt.* In TRL an episode is one long completion."
# discuss = "Which tools of a real agent would give GiGPO repeated anchors, and which never would?"
# ///

# %% [markdown]
# # 11b · Lab: an agent with a tool
#
# Most agents do not type commands into a game. They call **tools**: functions whose results come back into the conversation. So an episode is one long text with two authors, and only one of them is learning. In this lab you train such an agent through TRL, and follow the credit down to the token.
#
# In chapter 10 you wrote the loop for that yourself. Here TRL runs it, with your own `House`.
#
# | `ROUTE` | Model | Needs |
# |---|---|---|
# | `"cpu"` | a tiny Qwen3 that can call this one tool, and wanders | about a minute, and no download |
# | `"gpu"` | Qwen3-0.6B, or `COURSE_MODEL` | a GPU of 16 GB. We have never run this route |
#
# `None` means `"gpu"` if `COURSE_PROFILE` is `gpu`, and otherwise `"cpu"`, which the text describes.

# %%
import os
import re
import tempfile
from collections.abc import Callable

import torch
from datasets import Dataset
from peft import LoraConfig
from torch import Tensor
from transformers import PrinterCallback, logging
from trl import GRPOConfig

from course import arena, experiments, training, views
from course.chapters.experiments.lab_tool_agent import (
    LAST_MLP,
    RATES,
    ROWS,
    SETTINGS,
    TUNED,
    choose_model,
)
from course.chapters.figures.lab_tool_agent import as_episodes, lens_on, who_wrote_what
from course.chapters.frame import begin_chapter, checked
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO

profile = begin_chapter("11b")

# %%
import agent  # Yours, from chapter 10.

# %%
ROUTE = None
model, is_tiny = choose_model(ROUTE)

# %% [markdown]
# ## 1 · An environment
#
# For TRL an environment is a plain class. `reset` receives a row of the data, and what it returns is added to the prompt. `get_reward` scores the finished episode. **Every other public method is a tool.** Your `agent.House` has just that form.
#
# ## 2 · The trainer
#
# `environment_factory` takes the place of a reward function. Note that `max_completion_length` bounds a *whole episode*, the tool's words included. TRL marks this feature as experimental, and we turn its reminder off. The adapter covers only the tiny model's last feed-forward block, which keeps so small a model from collapsing.

# %%
os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
logging.disable_progress_bar()
ask = [{"role": "user", "content": "Find the way to the garden. "}]
rows = [{"prompt": ask, "start": room} for room in ("attic", "study", "hall", "kitchen")]
layers = r".*\.1\.mlp\..*_proj" if is_tiny else "all-linear"


def trainer_with(
    method: Callable | GRPO | GiGPO, learning_rate: float
) -> training.CreditGRPOTrainer:
    config = GRPOConfig(
        output_dir=tempfile.mkdtemp(),
        num_generations=8,
        per_device_train_batch_size=16 if is_tiny else 4,
        gradient_accumulation_steps=1 if is_tiny else 4,
        max_tool_calling_iterations=10,
        max_completion_length=240 if is_tiny else 640,
        chat_template_kwargs={"enable_thinking": False},
        max_steps=profile.size(20, smoke=1),
        learning_rate=learning_rate if is_tiny else 1e-4,
        warmup_steps=3,
        bf16=False,
        use_cpu=is_tiny,
        activation_checkpointing=not is_tiny,
        logging_steps=1,
        disable_tqdm=is_tiny,
        report_to="none",
    )
    trainer = training.CreditGRPOTrainer(
        method=method,
        model=model,
        environment_factory=agent.House,
        train_dataset=Dataset.from_list(rows),
        peft_config=LoraConfig(r=16, lora_alpha=16, target_modules=layers),
        args=config,
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


trainer = trainer_with(GiGPO(), learning_rate=0.02)
assert (rows, layers) == (ROWS, LAST_MLP) and trainer.args.learning_rate == TUNED["GiGPO"]
assert all(getattr(trainer.args, name) == value for name, value in SETTINGS.items())

# %% [markdown]
# ## 3 · One text, two authors
#
# `attempt` plays episodes without learning from them. Here are eight from the kitchen, two doors from the garden. First, the prompt. Qwen3's chat template has turned the tool's signature and docstring into instructions, so **a tool's docstring is part of the prompt**.

# %%
tokenizer = trainer.processing_class
group = trainer.attempt([rows[3]], 8)
print(tokenizer.decode(group[0].prompt))

# %% [markdown]
# The model writes a call, and ends its turn. TRL runs the function, appends the result as the template dictates, and lets the model go on. The episode ends when the model answers without a call, or when it runs out of moves or tokens. Reaching the garden does not end it, so the last turn below is that closing answer.

# %% tags=["drawing"]
shortest = min(group, key=lambda attempt: len(attempt.completion))
assert shortest.reward == 1
who_wrote_what(
    tokenizer,
    shortest,
    "The shortest episode. To TRL it is one completion, of which the model wrote the bold parts.",
)

# %% [markdown]
# TRL keeps a `tool_mask` beside each completion, as you did. In chapter 10 a run without it failed. Let us measure how wrong its update was.
#
# **Predict:** suppose that we forgot the mask. Would the update be a little off, or a different update altogether?


# %%
def update_from(weights: Tensor) -> Tensor:
    """The gradient of the shortest episode's log-probabilities, each with this weight."""
    ids = torch.tensor([shortest.prompt + shortest.completion], device=trainer.model.device)
    logits = trainer.model(ids).logits[0, len(shortest.prompt) - 1 : -1]
    logprobs = logits.log_softmax(dim=1)[range(len(logits)), shortest.completion].cpu()
    adapter = [p for p in trainer.model.parameters() if p.requires_grad]
    return torch.cat([g.flatten() for g in torch.autograd.grad(weights @ logprobs, adapter)])


mask = torch.tensor(shortest.is_own).float()
right, unmasked = update_from(mask), update_from(torch.ones_like(mask))
cosine = torch.cosine_similarity(right, unmasked, dim=0)
print(f"The model wrote {mask.mean():.0%} of the tokens.")
print(f"Without the mask the gradient is {unmasked.norm() / right.norm():.0f} times as long.")
print(f"Its cosine to the right one is {cosine:.2f}.")
assert unmasked.norm() > 5 * right.norm() and cosine < 0.5

# %% [markdown]
# A token's gradient is large when the model finds it unlikely, and our tiny model was never taught to predict the tool. So the tool's words swamp the choice of doors. A real model is less surprised by a template, but a search result can still surprise it. Without the mask it is rewarded for *predicting the tool*, and may learn to make up its results.
#
# ## 4 · From turns to tokens
#
# `CreditGRPOTrainer` cuts each completion into turns by its mask. A turn's observation is whatever the tool last said, and that is GiGPO's anchor state. The first turn has heard no tool, so its observation is the prompt. Your `gigpo` from chapter 11 would be given all that as a batch, and here our library's does the same sums.
#
# The house is small enough to work out the true advantage, if we assume that the model looks only at the room that it is in.
#
# **Predict first:** the lens opens on the longest episode that still got out. GRPO praises all of its moves alike. Which will GiGPO praise least?

# %% tags=["drawing"]
episodes, context = as_episodes(trainer, group)
slowest = max(range(8), key=lambda i: (group[i].reward, len(group[i].completion)))
lens_on(
    episodes,
    context,
    {"GiGPO": GiGPO(), "GRPO": GRPO()},
    slowest,
    "GiGPO gives the most to moves towards the garden, and less to detours. In so small a group it "
    "is far from the truth, which blames those. Of each call we show only the door.",
)

# %% [markdown]
# ## 5 · GRPO against GiGPO
#
# Now train, for about half a minute. TRL's logs have two new rows: `tools/call_frequency` is the number of calls in an episode, and `tools/failure_frequency` the share of those that raised an error.

# %%
trainer.train()
log = trainer.state.log_history[:-1]
for name in ("reward", "tools/call_frequency", "tools/failure_frequency"):
    print(f"{name}: {log[0][name]:.2f} at first, and {log[-1][name]:.2f} at the end")

# %% [markdown]
# One run proves little. `course record tool_rates` tried four learning rates for each method, on three seeds. `course record tool_agent` then ran each one's best on ten fresh seeds.

# %% tags=["drawing"]
comparison = experiments.load_recording("tool_agent")
if profile.full_size:
    tuning = experiments.load_recording("tool_rates")
    for name, tuned in TUNED.items():
        means = {rate: tuning.curves(f"{name} at {rate}", "success").mean() for rate in RATES}
        assert max(means, key=means.get) == tuned and min(RATES) < tuned < max(RATES)
played = comparison.curves("GRPO", "episodes")[0]
lines = [views.band(name, played, comparison.curves(name, "success")) for name in TUNED]
yours = views.Line("one live run", played[: len(log)], [row["reward"] for row in log], bold=True)
lead = arena.mean_score(
    (comparison.curves("GiGPO", "success") - comparison.curves("GRPO", "success")).mean(1)
)
assert lead.low > 0 and TUNED["GiGPO"] == 2 * TUNED["GRPO"]
views.plot(
    views.Panel([*lines, yours], "episodes", "success in each batch", ylim=(0, 1.03)),
    caption=f"GiGPO learns the way sooner. Its mean success is ahead by "
    f"{arena.written(lead, '.2f')}. Ten seeds on the tiny model, with 95% intervals.",
    alt="Both start near 0.3. GiGPO's curve rises earlier than GRPO's.",
)

# %% [markdown]
# GiGPO's best learning rate is twice GRPO's, which may explain part of its gain. The house also suits GiGPO: the tool has only six answers, and they recur all the time. And there is only one house, so the agent has memorised a route, and has not learned to explore.
#
# ## 6 · A real tool is chattier
#
# A real tool seldom says the same thing twice. Suppose that `go` answered like this:
#
#     [14:02:07] Move 3 of 10. You are in the hall. (request 8f3a)
#
# ### Exercise 1: an anchor that repeats (15 minutes, 3 lines)
#
# Return a key that is the same for the same room, and differs between rooms. A message about no room, such as an error, must not be confused with any room, nor with a different error. The time, the move and the request must never matter.
#
# <details><summary>Hint</summary>
#
# Cut out what you know to be noise, with `re.sub`, and keep all the rest. That is safer than picking out what you know to matter.
# </details>


# %%
@checked
def anchor_state(observation: str) -> str:
    ### BEGIN SOLUTION
    without_time = re.sub(r"\[[\d:]+\] Move \d+ of \d+\.", "", observation)
    return re.sub(r"\(request \w+\)", "", without_time).strip()
    ### END SOLUTION


# %%
anchor_state("[14:02:07] Move 3 of 10. You are in the hall. (request 8f3a)")

# %% [markdown]
# In your `gigpo`, that would replace the observation in each key.
#
# ## When an agent does not learn
#
# | You see | The likely cause | Try |
# |---|---|---|
# | `tools/call_frequency` is 0 | The model never calls the tool, or its calls cannot be parsed | Read a transcript. Say in the prompt what the tool is for, or warm the model up on a few calls. |
# | `tools/failure_frequency` is high | Wrong arguments. TRL hands the error to the model as the tool's output | Name the allowed values in the docstring. |
# | Episodes stop early, after a call | The tool's output would not fit in `max_completion_length` | Raise it, or shorten the output. |
# | GiGPO does no better than GRPO | The outputs never repeat, as when they hold a time or a counter | Take that out, or give our library's `GiGPO` a threshold of `similarity`. |
# | TRL refuses the chat template | It has no place for tools | Use a model that was trained with them, such as Qwen3. |
#
# ## Summary
#
# - In TRL an agent's episode is one completion, with a mask over what the tools wrote.
# - The mask is not a detail. Without it, the update can be mostly about predicting the tool.
# - The mask also marks the turns, so a method that credits turns needs nothing more from TRL.
#
# ### Questions to think about
#
# **1.** What would VinePPO need from this environment, that GiGPO does not?

# %% [markdown]
# ### BEGIN SOLUTION
# VinePPO restarts from the middle of an episode. The text so far can be handed back to the model, but the environment has a state too, and TRL's only way to set that is `reset`. For this house we could replay the calls. For a tool that sends an email or draws a random number, we could not.
# ### END SOLUTION

# %% [markdown]
# **2.** Suppose that your key kept the number of the move. What would happen to GiGPO's advantages?

# %% [markdown]
# ### BEGIN SOLUTION
# Turns would match only if they were in the same room at the same move, so the anchor groups would shrink, and more turns would be alone and get no step advantage. Those that remained would be fairer, since the moves left are part of the true state. It is a trade of noise against bias, and with groups of eight the noise would probably win.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - The source of TRL 1.20's `GRPOTrainer`, for its tools, environments and mask.
# - Chapter 11 has GiGPO's.

# /// slides
# ## The agent must find the garden with one tool
# A **tool** is a function whose result comes back into the conversation.
#
# > attic · study · hall · kitchen · pantry · **garden**
#
# Each room has a red, a green and a blue door. One leads onwards, and the others lead back or nowhere.
#
# The tool is `go(door)`. The agent has ten moves, and nobody tells it the way.
# Notes: Have students run the first cells now. The tiny model needs no download.
#
# ## For TRL, an environment is a plain class
# ```python
# class House:
#     def reset(self, start: str, **other_columns: Any) -> str:
#         self.room = start
#         return f"You are in the {self.room}."
#
#     def go(self, door: str) -> str:
#         """Go through a door.
#
#         Args:
#             door: Its colour, which is red, green or blue.
#         """
#         self.room = DOORS[self.room][door]
#         return f"You are in the {self.room}."
#
#     def get_reward(self) -> float:
#         return float(self.room == "garden")
# ```
# Apart from `reset` and `get_reward`, every public method is a tool.
# Notes: What reset returns is added to the prompt. get_reward scores the finished episode.
#
# ## The environment takes the place of a reward function
# ```python
# trainer = CreditGRPOTrainer(
#     method=GiGPO(),
#     model=model,
#     environment_factory=House,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules=layers),
#     args=config,
# )
# ```
# Each of the `rows` holds a prompt, and the room in which to start.
#
# In `config`, `max_completion_length` bounds a *whole episode*, the tool's words included.
#
# ## A tool's docstring is part of the prompt
# The chat template turns `go` into this, in the system message:
#
# ```json
# {"name": "go",
#  "description": "Go through a door.",
#  "parameters": {"type": "object",
#    "properties": {"door": {"type": "string",
#      "description": "Its colour, which is red, green or blue."}},
#    "required": ["door"]}}
# ```
#
# Nothing else tells the model which doors there are.
# Notes: This is an extract. The notebook prints the whole prompt.
#
# ## An episode is one text with two authors
# | Author | Text, without the template's markers |
# |---|---|
# | **model** | `{"name": "go", "arguments": {"door": "red"}}` |
# | tool | You are in the pantry. |
# | **model** | `{"name": "go", "arguments": {"door": "blue"}}` |
# | tool | You are in the garden. |
# | **model** | I am out. |
#
# To TRL all of this is one *completion*, and only one of its authors is learning.
# Notes: This is the notebook's shortest episode, from the kitchen. The model writes a call and ends its turn. TRL runs the function, appends the result, and lets the model go on. The episode ends when the model answers without a call.
#
# ## The mask keeps the tool's words out of the gradient
# The policy gradient is a sum over *actions*.
#
# What the tool says is a transition of the environment. Its probability does not depend on the weights $\theta$.
# . . .
# So TRL keeps a **tool mask** $m_t$, which is 1 if the model wrote token $t$ and 0 if not. With $\hat A_t$ as the token's credit, an episode contributes
#
# $$\sum_t m_t\, \hat A_t\, \nabla_\theta \log \pi_\theta(a_t \mid s_t)$$
#
# ## What if we forgot the mask?
# We take one episode's gradient twice: with the mask, and with every $m_t$ set to 1.
#
# **Is the second a little off, or a different update altogether?**
# . . .
# ![Without the mask the gradient]()
# . . .
# A token's gradient is large when the model finds it unlikely. Our tiny model was never taught to predict the tool.
# Notes: A real model is less surprised by a template, but a search result can still surprise it.
#
# ## The mask alone says where the turns are
# GiGPO credits turns, and TRL's loss wants a number for every token.
#
# | mask | 1 | 1 | 0 | 0 | 1 | 1 |
# |---|---|---|---|---|---|---|
#
# **The two turns have credits 0.5 and −1. What should each token get?**
# . . .
# | mask | 1 | 1 | 0 | 0 | 1 | 1 |
# |---|---|---|---|---|---|---|
# | begins a turn | yes | | | | yes | |
# | turn | 0 | 0 | 0 | 0 | 1 | 1 |
# | credit | 0.5 | 0.5 | 0 | 0 | −1 | −1 |
# Notes: Students wrote this in chapter 10.
#
# ## The trainer goes from tokens to turns, and back
# 1. Cut each completion into turns, by its mask.
# 2. Take what the tool last said as each turn's observation. That is GiGPO's anchor.
# 3. Ask the method for each turn's credit.
# 4. Copy it to the turn's own tokens, and give the tool's tokens 0.
#
# TRL's own loss does the rest.
# Notes: The first turn has heard no tool, so its observation is the prompt. It is compared only with other first turns.
#
# ## GiGPO gives less to detours, though it does not blame them
# ![GiGPO gives the most to moves]()
# Notes: This is the longest episode that still got out. Scroll through it. GRPO praises all of its moves alike.
#
# ## TRL's logs show what the agent does with its tool
# ![at first, and]()
# The *call frequency* is the number of calls in an episode.
#
# The *failure frequency* is the share of calls that raised an error.
# . . .
# The agent gets out more often, and in fewer moves. But one run proves little.
#
# ## Over ten seeds, GiGPO learns the way sooner than GRPO
# ![GiGPO learns the way sooner]()
# Notes: Each method has its own best learning rate, and GiGPO's is twice GRPO's. There is only one house, so the agent has memorised a route. It has not learned to explore.
#
# ## Would GiGPO still work with a chattier tool?
# This house suits GiGPO. The tool has only six answers, and they recur all the time.
#
# Suppose that it answered: "Move 3: you are in the hall."
#
# **What would happen to the anchor groups?**
# . . .
# Turns would match only in the same room at the same move. More of them would be alone.
# . . .
# The groups that remained would be fairer, since the moves left are part of the state.
#
# ## When an agent does not learn, look at its calls
# | You see | The likely cause | Try |
# |---|---|---|
# | No calls | It ignores the tool, or its calls cannot be parsed | Read a transcript |
# | Many failed calls | Wrong arguments | Name the allowed values in the docstring |
# | Episodes stop after a call | The tool's output does not fit | Raise `max_completion_length` |
# | GiGPO is no better than GRPO | The outputs never repeat | Take out times and counters |
#
# ## What to remember
# - In TRL an agent's episode is one completion, with a mask over what the tools wrote.
# - Without the mask, the update can be mostly about predicting the tool.
# - The mask also marks the turns, so a method that credits turns needs nothing more from TRL.
# Notes: To discuss: which tools of a real agent would give GiGPO repeated anchors, and which never would?
# ///
