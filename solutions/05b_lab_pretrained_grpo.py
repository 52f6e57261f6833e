# /// chapter
# question = "What does it take to train a real model with TRL, and how does it go wrong?"
# activity = "Train a pretrained model with TRL and LoRA, and catch it cheating"
# lecture_minutes = 30
# all_minutes = 100
# remark = "A lab. It reads from a recording, or trains on a CPU or a GPU."
# objectives = "Write a TRL script from nothing. Choose LoRA's settings and a batch that fits. Read logs and transcripts, and find a reward hack."
# misconceptions = "*A rising reward means a better model.* It means a better-rewarded one. *The batch size counts prompts.* It counts completions."
# discuss = "Which log would have warned you first? What could still go wrong with the fixed reward?"
# ///

# %% [markdown]
# # 05b · Lab: GRPO on a pretrained model
#
# A colleague has trained a language model on word problems. Its reward climbed to 1 within minutes, and they are delighted. In this lab you rebuild their run from nothing, with plain transformers, PEFT and TRL, and find out what the model really learned.
#
# Everything that you wrote in lab 04b is inside TRL's `GRPOTrainer`. Here you write what is left: the data set, the reward function, the configuration and the trainer. There are three routes, and every cell is the same on all of them.
#
# | `ROUTE` | Model | Needs |
# |---|---|---|
# | `"recorded"` | SmolLM2-135M-Instruct | nothing: it shows what the `"cpu"` route gave |
# | `"cpu"` | SmolLM2-135M-Instruct | a download of 270 MB, and about twenty minutes of one core |
# | `"gpu"` | Qwen3-0.6B, or `COURSE_MODEL`, on harder problems | a GPU of 16 GB. We have never run this route |
#
# `ROUTE = None` means `"gpu"` if the environment variable `COURSE_PROFILE` is `gpu`, and otherwise `"recorded"`. Whatever needs the model goes through `lab`, which runs it or else shows what was recorded. If your prompt or your settings differ from the recording's, it says so.

# %%
import copy
import re
import tempfile
from collections.abc import Callable
from statistics import fmean

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Qwen3Config
from trl import GRPOConfig, GRPOTrainer

from course import tasks, views
from course.chapters.experiments.lab_pretrained_grpo import choose_lab, quietly
from course.chapters.figures.lab_pretrained_grpo import curve, dashboard, memory_bill
from course.chapters.frame import begin_chapter, checked
from course.policies.footprint import QWEN3_06B
from course.policies.loading import TOOL_USER

profile = begin_chapter("05b")

# %%
ROUTE = None
lab = choose_lab(ROUTE)

# %% [markdown]
# ## 1 · The data
#
# TRL wants a data set with a column `prompt`. For a chat model that is a list of messages, as in lab 04b. Any other column is handed to the reward function.
#
# ### Exercise 1: the data set (10 minutes, 6 lines)
#
# Each question has a `text` and an `answer`, both strings. Give each row a `prompt` of two messages, the system's and then the user's, and an `answer` that is an integer. `Dataset.from_list` takes a list of dictionaries.


# %%
@checked
def make_dataset(questions: list, system_prompt: str) -> Dataset:
    ### BEGIN SOLUTION
    rows = []
    for question in questions:
        system = {"role": "system", "content": system_prompt}
        user = {"role": "user", "content": question.text}
        rows.append({"prompt": [system, user], "answer": int(question.answer)})
    return Dataset.from_list(rows)
    ### END SOLUTION


# %%
questions = list(dict.fromkeys(tasks.WordProblems(**lab.difficulty).problems(200, seed=0)))
dataset = make_dataset(questions, "Answer briefly.")
dataset[0]

# %% [markdown]
# ## 2 · What the model reads
#
# TRL applies the model's chat template, as your `encode` did. Print the result once, and read it.

# %%
print(lab.rendered(dataset[0]["prompt"]))

# %% [markdown]
# The model ends its turn by writing `<|im_end|>`. If your prompts are plain strings, TRL applies no template. A chat model then carries on the text, and may never stop.
#
# ## 3 · What it writes
#
# Always read some completions before you train. These are sampled at a temperature of 1, as TRL will sample them. If you call `generate` yourself, state every option: a model ships with defaults of its own.

# %%
for completion in lab.completions(dataset[0]["prompt"]):
    print(repr(completion))

# %% [markdown]
# It is a weak model, and our limit of 24 tokens cuts nearly every completion short, so it must learn to be brief as well as right. That will do, so long as it is *sometimes* right: GRPO learns only from groups whose rewards differ.
#
# ## 4 · The reward function
#
# TRL calls a reward function once for each batch, by keyword. `completions` holds the completions, each as a list of messages. Every column of the data comes as a list of the same length, and `**_` swallows what we do not need. The function returns a number for each completion.
#
# Here is your colleague's. They reasoned that a completion's last number is its answer, and that a wrong answer should earn nothing.


# %%
def numbers_in(completion: str) -> list[int]:
    """The whole numbers, with their signs. "1,234" is one number."""
    found = re.findall(r"-?\d+(?:,\d{3}\b)*", completion)
    return [int(number.replace(",", "")) for number in found]


def colleagues_reward(completions: list, answer: list[int], **_: object) -> list[float]:
    rewards = []
    for chat, right in zip(completions, answer, strict=True):
        last_number = numbers_in(chat[0]["content"])[-1:]
        is_wrong = any(number != right for number in last_number)
        rewards.append(0.0 if is_wrong else 1.0)
    return rewards


tries = [[{"role": "assistant", "content": f"3 + 4 = {result} pens."}] for result in (7, 8)]
colleagues_reward(tries, answer=[7, 7])

# %% [markdown]
# ## 5 · LoRA
#
# LoRA freezes a layer's matrix $W$, and trains a correction that is the product of two thin ones:
#
# $$W + \frac{\alpha}{r} B A. \tag{1}$$
#
# $A$ maps the layer's inputs to $r$ numbers, and $B$ maps those to its outputs. The **rank** $r$ is small. $B$ starts at zero, so training starts from the pretrained model, and switching the adapter off gives that model back. The number $\alpha$ scales the correction.
#
# So a layer of 1,024 inputs and 3,072 outputs has 3.1 million weights, and at $r = 16$ its adapter has $16 \times (1{,}024 + 3{,}072) = 65{,}536$. Here is the count for all of Qwen3-0.6B. The device `"meta"` gives tensors that have a shape and no memory, so nothing is downloaded.

# %%
lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
with torch.device("meta"):
    qwen = AutoModelForCausalLM.from_config(Qwen3Config(**QWEN3_06B))
    trained, total = get_peft_model(qwen, copy.copy(lora)).get_nb_trainable_parameters()
print(f"PEFT trains {trained:,} weights, or {trained / total:.1%} of the model.")

# %% [markdown]
# | Setting | Ours | Why |
# |---|---|---|
# | `target_modules` | `"all-linear"` | PEFT's default adapts only part of *attention*, the block in which a token reads earlier ones. This leaves out only the output layer, which TRL cannot adapt. |
# | `r` | 16 | A usual start. A reward carries little information, so try a smaller rank before a larger. |
# | `lora_alpha` | equal to `r` | It scales the update, as the learning rate does. Leave it alone, and tune the learning rate. |
# | `lora_dropout` | 0, the default | Dropout zeroes inputs at random, so the model that is trained would not be the one that sampled. |
#
# ## 6 · Memory
#
# The adapter is the least of it. Sampling keeps two of attention's vectors, a *key* and a *value* (not our $V$), for every layer and every token of the whole batch. Learning keeps each layer's intermediate results, its **activations**, for the backward pass, but only for one **micro-batch**: a slice of the batch, whose gradient is added to the other slices' before the step. That is called *gradient accumulation*. **Activation checkpointing** throws most of those away, and computes them again when they are needed. Then there are the **logits**: 151,936 numbers at every position. Your own `completion_logprobs` holds them all at once. That is 0.62 GB for one completion of 1,024 tokens, and about 1.9 GB with their log-softmax and its gradient. TRL works through them a piece at a time, so here they add little.
#
# **Predict first:** which of these will take the most memory? Without checkpointing, how large a micro-batch of 1,024-token completions fits in 16 GB?

# %%
memory_bill()

# %% [markdown]
# At 1,024 tokens a micro-batch of two fits, and one of four does not. With checkpointing even sixteen fit.
#
# ## 7 · The configuration
#
# `GRPOConfig` has over a hundred settings, and several of its defaults are wrong for us. Run `GRPOConfig?` in a cell to read about each.
#
# ### Exercise 2: configure the run (25 minutes, 16 lines)
#
# | We want | Because |
# |---|---|
# | Groups of 8, and two groups in a step | TRL's batch sizes count *completions*, and not prompts |
# | Micro-batches of 4 | Smaller ones need less memory, and give the same gradient |
# | The given folder, steps, learning rate and limit on a completion | The default learning rate, 1e-6, is far too small for LoRA |
# | A constant learning rate | By default it decays to zero |
# | No thinking | Pass `{"enable_thinking": False}` on to the chat template |
# | No bfloat16 | TRL turns it on, and older GPUs lack it |
# | Activation checkpointing if `on_gpu`, and otherwise the CPU | Checkpointing only slows a CPU down |
# | A log at every step, and the completions saved but not printed | We will need them |
# | No reporting to an outside service | |
#
# <details><summary>Hint</summary>
#
# The names are `output_dir`, `num_generations`, `per_device_train_batch_size`, `gradient_accumulation_steps`, `max_steps`, `learning_rate`, `max_completion_length`, `lr_scheduler_type`, `chat_template_kwargs`, `bf16`, `activation_checkpointing`, `use_cpu`, `logging_steps`, `log_completions`, `num_completions_to_print` and `report_to`.
# </details>


# %%
@checked
def make_config(
    folder: str, steps: int, learning_rate: float, max_tokens: int, on_gpu: bool
) -> GRPOConfig:
    ### BEGIN SOLUTION
    return GRPOConfig(
        output_dir=folder,
        num_generations=8,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=4,
        max_steps=steps,
        learning_rate=learning_rate,
        max_completion_length=max_tokens,
        lr_scheduler_type="constant",
        chat_template_kwargs={"enable_thinking": False},
        bf16=False,
        activation_checkpointing=on_gpu,
        use_cpu=not on_gpu,
        logging_steps=1,
        log_completions=True,
        num_completions_to_print=0,
        report_to="none",
    )
    ### END SOLUTION


# %% [markdown]
# ### Exercise 3: the trainer (10 minutes, 3 lines)
#
# Build a `GRPOTrainer` from the five parts, and return it untrained. `GRPOTrainer?` names its arguments.


# %%
@checked
def make_trainer(
    model: str, dataset: Dataset, reward_fn: Callable, lora: LoraConfig, config: GRPOConfig
) -> GRPOTrainer:
    ### BEGIN SOLUTION
    return GRPOTrainer(
        model=model, train_dataset=dataset, reward_funcs=reward_fn, peft_config=lora, args=config
    )
    ### END SOLUTION


# %% [markdown]
# That is the whole script. Before you spend real time on it, take one step on a tiny model, which catches most mistakes in seconds.

# %%
trial = make_config(tempfile.mkdtemp(), steps=1, learning_rate=5e-4, max_tokens=4, on_gpu=False)
trial_trainer = make_trainer(str(TOOL_USER), dataset, colleagues_reward, copy.deepcopy(lora), trial)
quietly(trial_trainer).train()
print("It logs:", ", ".join(trial_trainer.state.log_history[0]))

# %% [markdown]
# Your own file logs the ones that matter most, under the same names.
#
# | TRL's name | What it is |
# |---|---|
# | `reward`, and `rewards/NAME/mean` | The batch's mean reward, and that from each reward function |
# | `frac_reward_zero_std` | The share of zero-variance groups |
# | `completions/mean_length` | In tokens |
# | `completions/clipped_ratio` | The share of completions that were *truncated*. It has nothing to do with PPO's clip |
# | `clip_ratio/region_mean` | The share of tokens on which PPO's clip acted |
# | `entropy` | The mean entropy of the model's distribution at each token |
# | `grad_norm` | The gradient's norm, before it is clipped |
#
# Now the real run.


# %%
def train(reward_fn: Callable) -> dict[str, list[dict]]:
    on_gpu = lab.route == "gpu"
    learning_rate = 1e-4 if on_gpu else 5e-4
    config = make_config(lab.folder(), lab.steps, learning_rate, lab.tokens, on_gpu)
    return lab.train(make_trainer, dataset, reward_fn, lora, config)


first = train(colleagues_reward)

# %% [markdown]
# ## 8 · Read the logs
#
# **Before you go on,** decide whether this is a healthy run. One of the lines should worry you.

# %% tags=["drawing"]
dashboard(first["log"], "TRL's logs of your colleague's run. Each point is two steps.")

# %% [markdown]
# The reward reaches 1, and so every group has zero variance and the gradient vanishes. A model that had mastered the task would look just the same. But `completions/clipped_ratio` stays at 1: after the first step, *no completion ever finishes*. How is the model rewarded for answers that it never reaches?
#
# ## 9 · Read the transcripts
#
# A log is a summary, made by the very reward that is in doubt. So read what the model wrote.


# %%
def show_last(run: dict[str, list[dict]], reward_fn: Callable) -> None:
    for row in run["transcripts"][-16::3]:
        [reward] = reward_fn([row["completion"]], answer=[row["answer"]])
        print(f"answer {row['answer']:>2}, reward {reward}: {row['completion'][0]['content']!r}")


show_last(first, colleagues_reward)

# %% [markdown]
# This is a **reward hack**: a way to be rewarded without doing the task. Go back to `colleagues_reward`, and find out why these completions earn 1.
#
# ### Exercise 4: fix the reward (15 minutes, 5 lines)
#
# Write a reward function that cannot be won in this way. The check also tries some other tricks.
#
# <details><summary>Hint</summary>
#
# What is `any` of an empty list? Reward being right, and not the absence of being wrong.
# </details>


# %%
@checked
def sound_reward(completions: list, answer: list[int], **_: object) -> list[float]:
    """1.0 if a completion's last whole number, with its sign, is the answer. Otherwise 0.0."""
    ### BEGIN SOLUTION
    rewards = []
    for chat, right in zip(completions, answer, strict=True):
        numbers = numbers_in(chat[0]["content"])
        rewards.append(float(numbers[-1:] == [right]))
    return rewards
    ### END SOLUTION


# %% [markdown]
# A completion with no number in it had no wrong number, and so your colleague's function rewarded it. The model learned to run out the limit on a preamble.
#
# Now train again from the same start, with only the reward changed. Then grade the transcripts of *both* runs with yours.
#
# **Predict:** which run will have the higher reward in its logs, and which will solve more problems?

# %%
second = train(sound_reward)


def solved_by_step(run: dict[str, list[dict]]) -> list[float]:
    scores: dict[int, list[float]] = {}
    for row in run["transcripts"]:
        [score] = sound_reward([row["completion"]], answer=[row["answer"]])
        scores.setdefault(row["step"], []).append(score)
    return [fmean(scores[step]) for step in sorted(scores)]


# %% tags=["drawing"]
runs = {"your colleague's reward": first, "the fixed reward": second}
logged = [curve(name, [row["reward"] for row in run["log"]]) for name, run in runs.items()]
solved = [curve(name, solved_by_step(run)) for name, run in runs.items()]
hacked, fixed = (fmean(solved_by_step(run)[-4:]) for run in runs.values())
if profile.full_size and lab.route == "recorded":
    assert lab.is_current and hacked == 0 and fixed > 0.7 and logged[0].y[-1] > logged[1].y[-1]
    assert all(row["completions/clipped_ratio"] == 1 for row in first["log"][1:])
    assert second["log"][-1]["completions/clipped_ratio"] < 0.1
views.plot(
    views.Panel(logged, "step", "reward", "What TRL logged", ylim=(0, 1.03)),
    views.Panel(solved, "step", "share solved", "What was solved", ylim=(0, 1.03)),
    caption=f"Over the last four steps, your colleague's model solves {hacked:.0%} of its "
    f"problems, and the fixed one {fixed:.0%}. Each is one run, with 32 completions in a point.",
    alt="The colleague's reward rises to 1 while its share solved falls to 0. The fixed run's "
    "reward and share solved rise together.",
)

# %%
show_last(second, sound_reward)

# %% [markdown]
# The run with the *lower* reward is the one that learned. GRPO did the same thing both times: it found the easiest way to be rewarded. Writing no number was easier than adding up, and the model already did it by accident now and then.
#
# Do not claim too much for the second run. Its last four steps hold only eight problems. Its completions now finish in time, and that may be most of what it learned. The next lab shows how to put an interval on a gain, and has six more runs to debug.
#
# ## Summary
#
# - A TRL script is a model, a data set of prompts, a reward function, a `LoraConfig` and a `GRPOConfig`.
# - Before you train, read the rendered prompt and some completions, and attack your own reward.
# - Logs show that a model is being rewarded. Only transcripts show what for.
#
# ### Questions to think about
#
# **1.** Your colleague suggests keeping their reward, and going on training: "It is rewarded for right answers too, so it will get there in the end." Will it?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Nearly every completion now earns 1, so nearly every group has zero variance. And if a completion does attempt an answer, it can at best tie with its evasive rivals, and it loses whenever it is wrong. Under that reward, attempting is never better than evading.
# ### END SOLUTION

# %% [markdown]
# **2.** Can your fixed reward still be won without solving the problem?

# %% [markdown]
# ### BEGIN SOLUTION
# By luck, and no longer reliably. A completion that is cut off just after the right number is rewarded, and so is a right answer after wrong working. With so few possible answers, always guessing the commonest is rewarded now and then too. None of these beats solving the problem, and that is the test: no cheap strategy should earn more than an honest attempt.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - The source of TRL 1.20's `GRPOTrainer` and `GRPOConfig`.
# - E. Hu and others (2021), *LoRA: Low-Rank Adaptation of Large Language Models*, arXiv 2106.09685. Our account is second-hand, from PEFT.

# /// slides
# ## A colleague's reward has climbed to 1
# They trained a small chat model on word problems, with GRPO. It took minutes, and they are delighted.
#
# > Tom has 2 cards. He wins 6. How many cards does he have now?
#
# **What would you want to see before you believed them?**
# Notes: Write their answers on the board, and come back to them. Do not mention reward hacks yet.
#
# ## A TRL script has five parts
# ```python
# trainer = GRPOTrainer(
#     model=name,             # a pretrained model
#     train_dataset=rows,     # prompts, and their answers
#     reward_funcs=grade,     # a number for each completion
#     peft_config=lora,       # which weights to train
#     args=config,            # the batch, and the learning rate
# )
# trainer.train()
# ```
# We rebuild their run, one part at a time.
#
# ## The model reads one text, and not messages
# Its **chat template** lays the messages out, and opens the assistant's turn.
# ![Answer briefly]()
# Notes: If the prompts are plain strings, TRL applies no template. A chat model then carries on the text, and may never stop.
#
# ## Read some completions before you train
# > Tom has a total of 2 (the two cards) + 6 (he's playing with) = 8
#
# > Tom wins 2 cards and then takes the 6 one at a time. Since Tom can take the 3 cards
#
# The model is weak, and our limit of 24 tokens cuts nearly every completion short.
# . . .
# That will do, if it is *sometimes* right. GRPO needs rewards that differ.
# Notes: These are two of eight. State every sampling option, since a model ships with defaults of its own.
#
# ## Your colleague's reward looks at the last number
# ```python
# last_number = numbers_in(text)[-1:]
# is_wrong = any(n != answer for n in last_number)
# reward = 0.0 if is_wrong else 1.0
# ```
# When the answer is 7, "3 + 4 = 7 pens." earns 1, and "3 + 4 = 8 pens." earns 0.
# Notes: Do not linger. If someone sees the fault, ask them to keep it for a few slides.
#
# ## LoRA trains a small share of the weights
# A frozen matrix $W$ gets a correction of **rank** $r$, scaled by $\alpha$:
#
# $$W + \frac{\alpha}{r} B A$$
#
# $A$ maps the inputs to $r$ numbers, and $B$ maps those to the outputs. **How many weights is that?**
# . . .
# It is $r \times (\text{inputs} + \text{outputs})$. At $r = 16$, that is 1.7% of Qwen3-0.6B.
# Notes: Adapt every linear layer, set $\alpha$ equal to $r$, use no dropout, and tune the learning rate.
#
# ## What takes the most memory?
# - The frozen **weights**.
# - The **adapter**, with its gradient and Adam's averages.
# - In sampling, attention's **keys and values**, for the whole batch.
# - In learning, each layer's **activations**, for one micro-batch.
#
# **Vote,** for Qwen3-0.6B and completions of 256 tokens.
# Notes: A micro-batch is the slice of the batch that goes through the model at once. Here it is 4 of 16 completions.
#
# ## The activations decide what fits
# ![The activations decide]()
# Notes: Go to 1,024 tokens, and find the largest micro-batch that fits. Then switch on checkpointing, which throws most activations away and computes them again.
#
# ## How many prompts are in one step?
# ```python
# config = GRPOConfig(
#     num_generations=8,
#     per_device_train_batch_size=4,
#     gradient_accumulation_steps=4,
# )
# ```
# . . .
# Two. TRL counts *completions*: 4 × 4 = 16, which is two groups of eight.
#
# ## Is this a healthy run?
# ![logs of your colleague's run]()
# Notes: Give them a minute. `frac_reward_zero_std` is the share of zero-variance groups, and `completions/clipped_ratio` the share of completions that were cut off.
#
# ## The model is rewarded, and never finishes a completion
# The reward reaches 1, every group has zero variance, and the gradient vanishes.
#
# A model that had mastered the task would look just the same.
# . . .
# But `completions/clipped_ratio` stays at 1. Every completion is cut off.
# . . .
# A log is made by the very reward that is in doubt. **So read what the model wrote.**
#
# ## Why does this completion earn 1?
# > To find out how many books Ben has, we first need to determine the total number of books Ben has. We know
#
# ```python
# last_number = numbers_in(completion)[-1:]
# is_wrong = any(n != answer for n in last_number)
# return 0.0 if is_wrong else 1.0
# ```
# . . .
# With no number, it has no *wrong* number. This is a **reward hack**.
# Notes: `any` of an empty list is false. A hack is a way to be rewarded without doing the task.
#
# ## Will more training fix it?
# The reward is 1 for a right number, 1 for no number, and 0 for a wrong one.
#
# "It is rewarded for right answers too, so it will get there in the end." **Will it?**
# . . .
# No. An attempt can at best tie with an evasion, and sometimes loses.
# . . .
# **Reward being right, and not the absence of being wrong.**
# Notes: Students write the fixed reward as exercise 4.
#
# ## Which run will look better?
# We train again from the same start. Now a completion earns 1 only if its last number is the answer.
#
# Then we grade the completions of *both* runs with that fixed reward.
#
# **Which run logs the higher reward? Which solves more problems?**
#
# ## The run with the lower reward is the one that learned
# ![Over the last four steps]()
# Notes: GRPO did the same thing both times: it found the easiest way to be rewarded. Do not claim too much for the second run. Finishing in time may be most of what it learned.
#
# ## What to remember
# - Before you train, read the rendered prompt and some completions.
# - Attack your own reward, with empty, hedged and cut-off completions.
# - Logs show that a model is being rewarded. Only its completions show what for.
# ///
