# /// chapter
# question = "What does it take to train a real model with TRL, and how does it go wrong?"
# activity = "Train a pretrained model with TRL and LoRA, and catch it cheating"
# lecture_minutes = 30
# all_minutes = 75
# remark = "A lab. It reads from a recording, or trains on a CPU or a GPU. Later chapters do not depend on it."
# objectives = "Write a TRL script from nothing. Choose LoRA's settings and a batch that fits. Read logs and transcripts, and find a reward hack."
# misconceptions = "*A rising reward means a better model.* It means a better-paid one. *The batch size counts prompts.* It counts completions."
# discuss = "Which log would have warned you first? What could still go wrong with the fixed reward?"
# ///

# %% [markdown]
# # 05b · Lab: GRPO on a pretrained model
#
# A colleague has trained a language model on word problems. Its reward climbed to 1 within minutes, and they are delighted. In this lab you rebuild their run from nothing, with plain transformers, PEFT and TRL, and find out what the model really learned.
#
# <details><summary>By the end of this lab you will be able to:</summary>
#
# - load a chat model, read its template, and sample from it;
# - write a reward function, and choose LoRA's settings and a batch that fits;
# - read TRL's logs and transcripts, and tell learning from cheating.
# </details>
#
# You need chapters 04 and 05. There are three routes, and every cell is the same on all of them.
#
# | `ROUTE` | Model | Needs |
# |---|---|---|
# | `"recorded"` | SmolLM2-135M-Instruct | nothing: it shows what the `"cpu"` route gave |
# | `"cpu"` | SmolLM2-135M-Instruct | a download of 270 MB, and about twenty minutes of one core |
# | `"gpu"` | Qwen3-0.6B, or `COURSE_MODEL`, on harder problems | a GPU of 16 GB. We have never run this route |
#
# `ROUTE = None` means `"gpu"` if the environment variable `COURSE_PROFILE` is `gpu`, and otherwise `"recorded"`. Whatever needs the model goes through `lab.run(function)`, which calls the function or else returns its recorded result. The text describes the recording, which does not change when you edit a reward or a setting.

# %%
import copy
import re
from collections.abc import Callable
from statistics import fmean

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from pyarrow.parquet import read_table
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, Qwen3Config
from trl import GRPOConfig, GRPOTrainer

from course import tasks, views
from course.chapters.experiments.lab_pretrained_grpo import choose_lab
from course.chapters.figures.lab_pretrained_grpo import curve, dashboard, memory_bill
from course.chapters.frame import begin_chapter, checked
from course.policies.footprint import QWEN3_06B

profile = begin_chapter("05b")

# %%
ROUTE = None
lab = choose_lab(ROUTE)

# %% [markdown]
# ## 1 · The data
#
# TRL wants a data set with a column `prompt`. For a chat model that is a list of messages. Any other column, such as our `answer`, is handed to the reward function. No prompt is used twice, so each batch also tests the model on prompts that it has not trained on, although the same small sums recur.

# %%
questions = dict.fromkeys(tasks.WordProblems(**lab.difficulty).problems(200, seed=0))
system = {"role": "system", "content": "Answer briefly."}
rows = [
    {"prompt": [system, {"role": "user", "content": question.text}], "answer": int(question.answer)}
    for question in questions
]
rows[0]

# %% [markdown]
# ## 2 · What the model reads
#
# A model knows nothing of messages. Its **chat template** lays them out as one text, with special tokens to mark who is speaking. `add_generation_prompt` opens the assistant's turn. `enable_thinking=False` stops Qwen3 from reasoning at length first, and other templates ignore it.


# %%
def rendered_prompt() -> str:
    tokenizer = AutoTokenizer.from_pretrained(lab.model)
    return tokenizer.apply_chat_template(
        rows[0]["prompt"], tokenize=False, add_generation_prompt=True, enable_thinking=False
    )


print(lab.run(rendered_prompt))

# %% [markdown]
# The model ends its turn by writing `<|im_end|>`. If your prompts are plain strings, TRL applies no template. A chat model then carries on the text, and may never stop.
#
# ## 3 · What it writes
#
# Always read some completions before you train. State every sampling option: a model ships with defaults of its own, often a low temperature, which would make a group's completions near copies.


# %%
def first_completions() -> list[str]:
    tokenizer = AutoTokenizer.from_pretrained(lab.model)
    model = AutoModelForCausalLM.from_pretrained(lab.model, dtype=torch.float32)
    inputs = tokenizer([rendered_prompt()] * 8, add_special_tokens=False, return_tensors="pt")
    if lab.route == "gpu":
        gpu = torch.accelerator.current_accelerator()  # NVIDIA's, or a Mac's.
        model, inputs = model.to(gpu), inputs.to(gpu)
    torch.manual_seed(0)
    written = model.generate(
        **inputs, do_sample=True, temperature=1.0, top_k=0, top_p=1.0, max_new_tokens=lab.tokens
    )
    completions = written[:, inputs.input_ids.shape[1] :]  # `generate` returns the prompt too.
    return tokenizer.batch_decode(completions, skip_special_tokens=True)


for completion in lab.run(first_completions):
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


def colleagues_score(completion: str, answer: int) -> float:
    last_number = numbers_in(completion)[-1:]
    is_wrong = any(number != answer for number in last_number)
    return 0.0 if is_wrong else 1.0


def for_trl(score: Callable[[str, int], float]) -> Callable[..., list[float]]:
    def paid(completions: list, answer: list[int], log_extra: Callable, **_: object) -> list[float]:
        log_extra("answer", answer)  # Adds a column to the saved transcripts.
        return [score(chat[0]["content"], a) for chat, a in zip(completions, answer, strict=True)]

    return paid


print(colleagues_score("3 + 4 = 7 pens.", 7), colleagues_score("3 + 4 = 8 pens.", 7))

# %% [markdown]
# ## 5 · LoRA
#
# As in chapter 04, LoRA freezes a layer's matrix $W$, and trains a correction that is the product of two thin ones:
#
# $$W + \frac{\alpha}{r} B A. \tag{1}$$
#
# $A$ maps the layer's inputs to $r$ numbers, and $B$ maps those to its outputs. The **rank** $r$ is small. $B$ starts at zero, so training starts from the pretrained model, and switching the adapter off gives that model back. The number $\alpha$ scales the correction.
#
# ### Exercise 1: the size of an adapter (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# $A$ has the shape (rank, inputs), and $B$ the shape (outputs, rank).
# </details>


# %%
@checked
def lora_size(inputs: int, outputs: int, rank: int) -> int:
    """How many parameters does LoRA train for one linear layer?"""
    ### BEGIN SOLUTION
    return rank * (inputs + outputs)
    ### END SOLUTION


# %% [markdown]
# Check it against PEFT, on Qwen3-0.6B. The device `"meta"` gives tensors that have a shape and no memory, so nothing is downloaded.

# %%
lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
with torch.device("meta"):
    qwen = AutoModelForCausalLM.from_config(Qwen3Config(**QWEN3_06B))
    layers = [m for m in qwen.model.modules() if isinstance(m, torch.nn.Linear)]
    yours = sum(lora_size(layer.in_features, layer.out_features, lora.r) for layer in layers)
    trained, total = get_peft_model(qwen, copy.copy(lora)).get_nb_trainable_parameters()
print(f"You count {yours:,}. PEFT trains {trained:,}, or {trained / total:.1%} of the model.")
assert yours == trained

# %% [markdown]
# | Setting | Ours | Why |
# |---|---|---|
# | `target_modules` | `"all-linear"` | PEFT's default adapts only part of *attention*, the block in which a token reads earlier ones. This leaves out only the output layer, which TRL cannot adapt. |
# | `r` | 16 | A usual start. A reward carries little information, so try a smaller rank before a larger. |
# | `lora_alpha` | equal to `r` | It scales the update, as the learning rate does. Leave it alone, and tune the rate. |
# | `lora_dropout` | 0, the default | Dropout zeroes inputs at random, so the model that is trained would not be the one that sampled. |
#
# ## 6 · Memory
#
# The adapter is the least of it. Sampling keeps two of attention's vectors, a *key* and a *value* (not our $V$), for every layer and every token of the whole batch. Learning keeps each layer's intermediate results, its **activations**, for the backward pass, but only for one micro-batch. **Activation checkpointing** throws most of those away, and computes them again when they are needed. TRL scores the vocabulary a piece at a time, so the logits add little.
#
# **Predict first:** which of these will take the most memory? Without checkpointing, how large a micro-batch of 1,024-token completions fits in 16 GB?

# %%
memory_bill()

# %% [markdown]
# At 1,024 tokens a micro-batch of two fits, and one of four does not. With checkpointing even sixteen fit.
#
# ## 7 · Train
#
# Here is the whole script. TRL counts *completions*. A step adds up the gradients of 4 micro-batches of 4, so it has 16 completions, which is two groups of eight. We leave `loss_type` at its default, the token average. The *transcripts* are the completions sampled in training.


# %%
def train(score: Callable[[str, int], float]) -> dict[str, list[dict]]:
    config = GRPOConfig(
        output_dir=lab.folder(score.__name__),
        num_generations=8,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=4,
        max_completion_length=lab.tokens,
        chat_template_kwargs={"enable_thinking": False},
        max_steps=lab.steps,
        learning_rate=1e-4 if lab.route == "gpu" else 5e-4,  # The default, 1e-6, is not for LoRA.
        lr_scheduler_type="constant",
        bf16=False,
        use_cpu=lab.route == "cpu",
        activation_checkpointing=lab.route == "gpu",
        logging_steps=1,
        log_completions=True,  # Saves the transcripts.
        num_completions_to_print=0,
        report_to="none",
    )
    trainer = GRPOTrainer(
        model=lab.model,
        reward_funcs=for_trl(score),
        train_dataset=Dataset.from_list(rows),
        peft_config=lora,
        args=config,
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    saved = read_table(f"{config.output_dir}/completions", columns=["step", "completion", "answer"])
    return {"log": trainer.state.log_history[:-1], "transcripts": saved.to_pylist()}


first = lab.run(train, colleagues_score)

# %% [markdown]
# ## 8 · Read the logs
#
# Chapter 05 explained these five. **Before you go on,** decide whether this is a healthy run. One of the lines should worry you.

# %% tags=["drawing"]
dashboard(first["log"], "TRL's logs of your colleague's run. Each point is two steps.")

# %% [markdown]
# The reward reaches 1, and so every group is dead and the gradient vanishes. A model that had mastered the task would look just the same. But `completions/clipped_ratio` stays at 1: after the first step, *no completion ever finishes*. How is the model paid for answers that it never reaches?
#
# ## 9 · Read the transcripts
#
# A log is a summary, made by the very reward that is in doubt. So read what the model wrote.


# %%
def show_last(run: dict[str, list[dict]], score: Callable[[str, int], float]) -> None:
    for row in run["transcripts"][-16::3]:
        completion = row["completion"][0]["content"]
        print(f"answer {row['answer']:>2}, paid {score(completion, row['answer'])}: {completion!r}")


show_last(first, colleagues_score)

# %% [markdown]
# This is a **reward hack**: a way to be paid without doing the task. Go back to `colleagues_score`, and find out why these completions earn 1.
#
# ### Exercise 2: fix the reward (10 minutes, 2 lines)
#
# Write a score that cannot be won in this way. The check also tries some other tricks.
#
# <details><summary>Hint</summary>
#
# What is `any` of an empty list? Pay for being right, and not for not being wrong.
# </details>


# %%
@checked
def sound_score(completion: str, answer: int) -> float:
    """1.0 if the completion's last whole number, with its sign, is the answer. Otherwise 0.0."""
    ### BEGIN SOLUTION
    numbers = re.findall(r"-?\d+(?:,\d{3}\b)*", completion)
    return float(bool(numbers) and int(numbers[-1].replace(",", "")) == answer)
    ### END SOLUTION


# %% [markdown]
# A reply with no number in it had no wrong number, and so your colleague's score paid it. The model learned to run out the limit on a preamble.
#
# Now train again from the same start, with only the score changed. Then grade the transcripts of *both* runs with yours.
#
# **Predict:** which run will have the higher reward in its logs, and which will solve more problems?

# %%
second = lab.run(train, sound_score)


def solved_by_step(run: dict[str, list[dict]]) -> list[float]:
    scores: dict[int, list[float]] = {}
    for row in run["transcripts"]:
        score = sound_score(row["completion"][0]["content"], row["answer"])
        scores.setdefault(row["step"], []).append(score)
    return [fmean(scores[step]) for step in sorted(scores)]


# %% tags=["drawing"]
runs = {"your colleague's score": first, "the fixed score": second}
paid = [curve(name, [row["reward"] for row in run["log"]]) for name, run in runs.items()]
solved = [curve(name, solved_by_step(run)) for name, run in runs.items()]
hacked, mended = (fmean(solved_by_step(run)[-4:]) for run in runs.values())
if profile.full_size and lab.route == "recorded":
    assert lab.is_current and hacked == 0 and mended > 0.7 and paid[0].y[-1] > paid[1].y[-1]
    assert all(row["completions/clipped_ratio"] == 1 for row in first["log"][1:])
    assert second["log"][-1]["completions/clipped_ratio"] < 0.1
views.plot(
    views.Panel(paid, "step", "reward", "What TRL logged", ylim=(0, 1.03)),
    views.Panel(solved, "step", "share solved", "What was solved", ylim=(0, 1.03)),
    caption=f"Over the last four steps, your colleague's model solves {hacked:.0%} of its "
    f"problems, and the fixed one {fixed:.0%}. Each is one run, with 32 completions in a point.",
    alt="The colleague's reward rises to 1 while its share solved falls to 0. The fixed run's "
    "reward and share solved rise together.",
)

# %%
show_last(second, sound_score)

# %% [markdown]
# The run with the *lower* reward is the one that learned. GRPO did the same thing both times: it found the easiest way to be paid. Writing no number was easier than adding up, and the model already did it by accident now and then.
#
# Do not claim too much for the second run. Its last four steps hold only eight problems. Its completions now finish in time, and that may be most of what it learned. Chapter 15 shows how to tell format from skill, and how to put an interval on a gain.
#
# ## When your own run looks broken
#
# | You see | The likely cause | Try |
# |---|---|---|
# | The loss is zero, or wanders | Nothing is wrong: see chapter 04 | Watch `reward` and `grad_norm`. |
# | `grad_norm` is zero | Every group is dead, as `frac_reward_zero_std` shows | Easier or harder problems, or first have it imitate a few solutions. |
# | The reward never leaves zero | Completions are cut off, or the template was skipped | Print the rendered prompt and some completions, as in sections 2 and 3. |
# | The reward does not move | The learning rate is TRL's default | About 1e-4 for LoRA, and then tune it. |
# | A group's completions are near copies | A low temperature, or entropy that has collapsed | Sample at 1. Lower the rate, or set `beta`. |
# | The model never stops | It was never trained to chat, or its end token is not the template's | Compare `tokenizer.eos_token` with the rendered prompt. |
# | The reward is high, and the completions are not good | A hack | Read the transcripts. Test the score on empty, hedged and cut-off completions. |
# | The batch size is refused | A step must hold whole groups | Make batch size × accumulation a multiple of `num_generations`. |
# | An error about `bf16` | TRL turns it on, and your hardware lacks it | `bf16=False` |
# | Out of memory | Usually the activations | A smaller micro-batch with more accumulation, checkpointing, or shorter completions. |
# | A setting is rejected | TRL has renamed it | Pin TRL's version. |
#
# ## Summary
#
# - A TRL script is a model, a data set of prompts, a reward function, a `LoraConfig` and a `GRPOConfig`.
# - Before you train, read the rendered prompt and some completions, and attack your own reward.
# - Logs show that a model is being paid. Only transcripts show what for.
#
# ### Questions to think about
#
# **1.** Your colleague suggests keeping their score, and going on training: "It is paid for right answers too, so it will get there in the end." Will it?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Nearly every completion now earns 1, so nearly every group is dead. And if a completion does attempt an answer, it can at best tie with its evasive rivals, and it loses whenever it is wrong. Under that score, attempting is never better than evading.
# ### END SOLUTION

# %% [markdown]
# **2.** Can your fixed score still be won without solving the problem?

# %% [markdown]
# ### BEGIN SOLUTION
# By luck, and no longer reliably. A completion that is cut off just after the right number is paid, and so is a right answer after wrong working. With so few possible answers, always guessing the commonest is paid now and then too. None of these beats solving the problem, and that is the test: no cheap strategy should earn more than an honest attempt.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - The source of TRL 1.20's `GRPOTrainer` and `GRPOConfig`. The table of failures draws on public issue threads, which we know second-hand.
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
#     reward_funcs=paid,      # a number for each completion
#     peft_config=lora,       # which weights to train
#     args=config,            # the batch, and the rate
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
# ## Your colleague's score looks at the last number
# ```python
# def colleagues_score(completion, answer):
#     last_number = numbers_in(completion)[-1:]
#     is_wrong = any(n != answer for n in last_number)
#     return 0.0 if is_wrong else 1.0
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
# ## The model is paid, and never finishes a completion
# The reward reaches 1, every group is dead, and the gradient vanishes.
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
# Notes: `any` of an empty list is false. A hack is a way to be paid without doing the task.
#
# ## Will more training fix it?
# The score pays 1 for a right number, 1 for no number, and 0 for a wrong one.
#
# "It is paid for right answers too, so it will get there in the end." **Will it?**
# . . .
# No. An attempt can at best tie with an evasion, and sometimes loses.
# . . .
# **Pay for being right, and not for not being wrong.**
# Notes: Students write the fixed score as exercise 2.
#
# ## Which run will look better?
# We train again from the same start. Now a completion earns 1 only if its last number is the answer.
#
# Then we grade the completions of *both* runs with that fixed score.
#
# **Which run logs the higher reward? Which solves more problems?**
#
# ## The run with the lower reward is the one that learned
# ![Over the last four steps]()
# Notes: GRPO did the same thing both times: it found the easiest way to be paid. Do not claim too much for the second run. Finishing in time may be most of what it learned.
#
# ## When a run looks broken, start here
# | You see | The likely cause |
# |---|---|
# | The loss is zero | Nothing is wrong |
# | `grad_norm` is zero | Every group is dead |
# | The reward stays at zero | Completions are cut off, or have no template |
# | The reward does not move | The learning rate is TRL's default |
# | High reward, and bad completions | A hack |
#
# ## What to remember
# - Before you train, read the rendered prompt and some completions.
# - Attack your own reward, with empty, hedged and cut-off completions.
# - Logs show that a model is being paid. Only its completions show what for.
# ///
