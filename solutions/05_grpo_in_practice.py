# /// chapter
# question = "What goes wrong in real runs, and how do you run one in the TRL library?"
# activity = "RLOO, Dr. GRPO, DAPO, R1-Zero in small, and TRL"
# lecture_minutes = 50
# all_minutes = 115
# objectives = "Recognise zero-variance groups, difficulty bias and length bias. Explain why completions lengthen, and why a run collapses. Set up TRL and read its log."
# misconceptions = "*Dividing by the deviation is mere tidying.* It reweights prompts. *Checking emerges from nothing.* RL strengthens a habit that the model already had."
# discuss = "Is extra weight on hard prompts a fault or a feature? What task would give DAPO's fixes a fair chance?"
# ///

# %% [markdown]
# # 05 · GRPO in practice
#
# You have a GRPO that works. This chapter is about the ways in which it quietly wastes samples or optimises the wrong thing, and about three relatives that answer them: RLOO, Dr. GRPO and DAPO.
# Then we watch a model teach itself to check its work, and run GRPO in TRL, the library that you would use for a real model.
#
# <details><summary>By the end you will be able to:</summary>
#
# - recognise zero-variance groups, difficulty bias and length bias, and name the fix for each;
# - reproduce DeepSeek-R1-Zero in small, and say why its completions lengthen;
# - explain why a run collapses, and prevent it;
# - set up TRL's `GRPOTrainer` and read its log.
# </details>
#
# You need all of chapter 04.

# %% [markdown]
# ## A puzzle
#
# Four completions all make the same mistake, one that the model makes more often than not. There could hardly be a clearer lesson. **Predict:** how hard will GRPO push against it?

# %%
import itertools
from dataclasses import replace

import torch
from torch import Tensor

from course import arena, experiments, policies, tasks, training, views
from course.chapters.figures.grpo_in_practice import (
    habits,
    push_per_token,
    side_by_side,
    with_and_without_the_recipe,
)
from course.chapters.frame import begin_chapter, checked
from course.credit import Context, grpo_advantages
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO, RLOO, DrGRPO
from course.episodes import Episodes, concatenate
from course.experiments.runs import watch
from course.functional import aggregation_weights
from course.functional.groups import is_zero_variance
from course.losses import LossSettings
from course.training.trl_trainer import stock_trainer, train_with_trl, trl_settings
from course.truth import true_credit
from course.views.style import signed

profile = begin_chapter(5)

# %%
task = tasks.ArithmeticChains(length=3)
policy = policies.load_language_policy("tiny")
problem = tasks.Chain(start=1, operations=("+3", "*7", "-4"))
group = policy.replay(task, problem, [task.write(problem, [4, 1, 7])] * 4)

credit = GRPO().credit(group, Context(task, policy))

# %% tags=["drawing"]
assert (credit == 0).all()
views.lens(
    task,
    policy,
    group,
    {"GRPO": credit},
    true_credit(task, policy, group),
    caption="GRPO learns nothing from a group whose rewards are all equal.",
)

# %% [markdown]
# ## Zero-variance groups
#
# We call such a group **dead**. It costs as much to sample as any other, and gives no gradient.
#
# ### Exercise 1: how often? (5 minutes, 1 line)
#
# Each completion to some prompt succeeds independently with chance $p$. Return the chance that a group of $G$ completions is dead.
#
# <details><summary>Hint</summary>
#
# There are two ways for all the rewards to be equal.
# </details>


# %%
@checked
def dead_group_chance(p: Tensor, group_size: int) -> Tensor:
    """p holds one chance of success for each prompt. Return the same shape."""
    ### BEGIN SOLUTION
    return p**group_size + (1 - p) ** group_size
    ### END SOLUTION


# %%
p = torch.linspace(0, 1, 101)

# %% tags=["drawing"]
views.plot(
    views.Panel(
        [views.Line(f"G = {size}", p, dead_group_chance(p, size)) for size in (4, 8, 16)],
        "the prompt's chance of success",
        "chance of a zero-variance group",
    ),
    caption="Prompts that are too hard or too easy give mostly zero-variance groups.",
    alt="Three U-shaped curves that reach one at both ends. Larger groups give a wider, lower floor.",
)

# %%
sampled = policy.play(task, task.problems(256, seed=0), group_size=8, seed=0)
success, dead = (
    sampled.rewards.mean(),
    is_zero_variance(sampled.rewards, sampled.group_ids).float().mean(),
)
print(
    f"success {success:.2f}, which suggests {dead_group_chance(success, 8):.0%} zero-variance groups"
)
print(f"zero-variance groups in fact: {dead:.0%}")
assert dead > dead_group_chance(success, 8) + 0.1

# %% [markdown]
# The mean success rate hides the problem, because it blends easy prompts with hard ones. Always log the share of zero-variance groups itself.
# The answer in **DAPO** (decoupled clip and dynamic sampling policy optimisation) is **dynamic sampling**: throw the zero-variance groups away, and keep sampling until the batch is full. Each update gets more signal, but the discarded completions are still paid for.
#
# ## Difficulty bias
#
# Dividing by the standard deviation looks like harmless tidying. But with rewards of 0 and 1 the deviation is about $\sqrt{p(1-p)}$, so the division gives extra weight to the prompts whose $p$ is near 0 or 1.
#
# **Dr. GRPO** (GRPO done right) simply drops the division. **RLOO** (REINFORCE leave-one-out) drops it too, and compares each reply with the mean of the *others*. That baseline does not depend on the completion, so by chapter 01 it adds no bias.
#
# ### Exercise 2: leave one out (10 minutes, 2 lines)
#
# The rewards `[1, 0, 0, 0]` should give `[1, -1/3, -1/3, -1/3]`.
#
# <details><summary>Hint</summary>
#
# You need no loop. The others' total is the group's total minus your own reward.
# </details>


# %%
@checked
def leave_one_out(rewards: Tensor) -> Tensor:
    """rewards: (groups, G). Return each reward minus the mean of the others in its group."""
    ### BEGIN SOLUTION
    others = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    return rewards - others
    ### END SOLUTION


# %% [markdown]
# We can find each method's bias exactly. Take a prompt with one decision, a softmax over a right and a wrong answer, that succeeds with chance $p$. By chapter 01's first exercise the score for the right answer's logit is $1 - p$ after a success and $-p$ after a failure. That is $R - p$, and since $R^2 = R$ the true gradient is $\mathbb{E}[R(R-p)] = p(1-p)$.
# A group of 8 has only 256 possible lists of rewards, so we add them all up.


# %%
def standardised(rewards: Tensor) -> Tensor:
    group_ids = torch.arange(len(rewards)).repeat_interleave(rewards.shape[1])
    return grpo_advantages(rewards.flatten(), group_ids).view_as(rewards)


advantages = {
    "GRPO": standardised,
    "Dr. GRPO": lambda rewards: rewards - rewards.mean(dim=1, keepdim=True),
    "RLOO": leave_one_out,
}
outcomes = torch.tensor(list(itertools.product([0.0, 1.0], repeat=8)))
p = torch.linspace(0.02, 0.98, 49)[:, None, None]
chances = (p**outcomes * (1 - p) ** (1 - outcomes)).prod(dim=2)
weight = {
    name: (chances * (rule(outcomes) * (outcomes - p)).mean(dim=2)).sum(dim=1)
    / (p * (1 - p)).flatten()
    for name, rule in advantages.items()
}

# %% tags=["drawing"]
assert (weight["RLOO"] - 1).abs().max() < 1e-4 and (weight["Dr. GRPO"] - 7 / 8).abs().max() < 1e-4
assert weight["GRPO"][0] > 1.3 * weight["GRPO"][24]
views.plot(
    views.Panel(
        [views.Line(name, p.flatten(), values) for name, values in weight.items()],
        "the prompt's chance of success",
        "expected gradient / true gradient",
        ylim=(0, 3),
    ),
    caption="GRPO gives extra weight to the hardest and the easiest prompts. "
    "RLOO is exact, and Dr. GRPO is off by a constant 7/8. Exact sums for groups of 8.",
    alt="GRPO's curve is U-shaped, from about 2.4 at the ends to 1.75 in the middle. "
    "The other two are flat, near one.",
)

# %% [markdown]
# A constant factor only rescales the learning rate. A factor that depends on the prompt changes what is being optimised. That may even be welcome, but it should be a choice.
#
# ## Length bias
#
# GRPO also divides each completion's terms by its length $T_i$. There are three averages in common use, and they differ in the weight of one token in a batch of $N$ completions:
#
# | Average | Weight of a token | Used by |
# |---|---|---|
# | sequence | $1 / (N T_i)$ | GRPO |
# | token | $1 / \sum_j T_j$ | DAPO |
# | constant | $1 / (N T_{\max})$, where $T_{\max}$ is the length limit | Dr. GRPO, and our RLOO |
#
# ### Exercise 3: the token average (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# You wrote it in chapter 00 under another name.
# </details>


# %%
@checked
def token_average(per_token: Tensor, mask: Tensor) -> Tensor:
    """Both have shape (completions, time). Return one mean over all the real tokens."""
    ### BEGIN SOLUTION
    return (per_token * mask).sum() / mask.sum()
    ### END SOLUTION


# %% [markdown]
# **Predict first:** under GRPO's average, if a completion is going to be wrong, is it better off short or long? Then switch to your token average.

# %%
averages = {
    "sequence": lambda x, mask: (x * aggregation_weights(mask, "sequence")).sum(),
    "token": token_average,
    "constant": lambda x, mask: (x * aggregation_weights(mask, "constant", max_tokens=100)).sum(),
}
push_per_token(advantages, averages)

# %% [markdown]
# The sequence average spreads a completion's credit or blame over its tokens, so a long completion gets less on each. Brevity is therefore favoured when the model is right and rambling when it is wrong. To isolate the effect, let a model that is right or wrong at random choose between 20 and 80 tokens by a coin toss.
# Length has no bearing on the reward, so the true gradient on the coin's logit is zero. Here is the mean push towards *long*, among right completions and among wrong ones.

# %%
right, long = torch.rand(2, 20_000, 8) < 0.5
mask = torch.arange(100) < torch.where(long, 80, 20).view(-1, 1)
credit = standardised(right.float()).flatten()
coin_score = long.flatten().float() - 0.5

pushes = {}
for name in ("sequence", "token"):
    coin_weight = aggregation_weights(mask, name)[:, 0] * mask.sum()  # Scaled to average 1.
    push = credit * coin_weight * coin_score
    pushes[name] = [push[right.flatten()].mean().item(), push[~right.flatten()].mean().item()]

# %% tags=["drawing"]
assert pushes["sequence"][0] < -0.2 and pushes["sequence"][1] > 0.2
assert max(map(abs, pushes["token"])) < 0.02
views.table(
    ["average", "right completions", "wrong completions"],
    [[name, *(signed(push) for push in pair)] for name, pair in pushes.items()],
    "The sequence average pushes right completions towards short and wrong ones towards long.",
)

# %% [markdown]
# Here one coin serves both kinds of completion, so the pushes cancel. A model that can sense when it is failing could obey each of them separately. The authors of Dr. GRPO report that their fix reached about the same reward as GRPO with completions about half as long.
#
# ## DAPO's four fixes
#
# You have met two of them, dynamic sampling and the token average. The third is **clip-higher**. With $\varepsilon = 0.2$, a token of probability 0.01 is clipped once it reaches $1.2 \times 0.01 = 0.012$, which makes rare good ideas slow to grow. DAPO raises the upper $\varepsilon$ to 0.28 and leaves the lower at 0.2.
#
# The fourth concerns **overlong completions**. A completion that hits the length limit gets no reward, even if its reasoning was sound. DAPO can leave such completions out of the loss, and it warns the model off the limit with a penalty that sets in gradually.
#
# ### Exercise 4: the length penalty (5 minutes, 1 line)
#
# Return 0 up to `limit - buffer` tokens. From there fall in a straight line to −1 at `limit`, and stay at −1.
#
# <details><summary>Hint</summary>
#
# Write the straight line first, then `clamp` it at both ends.
# </details>


# %%
@checked
def length_penalty(lengths: Tensor, limit: int, buffer: float) -> Tensor:
    """Return the amount to add to each completion's reward."""
    ### BEGIN SOLUTION
    return ((limit - buffer - lengths) / buffer).clamp(-1, 0)
    ### END SOLUTION


# %% [markdown]
# We put your penalty into DAPO, and train briefly with one update on each batch and then with four. **Predict:** what share of the tokens will be clipped in the first run?


# %%
class MyDAPO(DAPO):
    def rewards(self, episodes: Episodes) -> Tensor:
        limit = episodes.max_tokens
        return episodes.rewards + length_penalty(episodes.lengths, limit, 0.2 * limit)


stable = training.Settings(learning_rate=0.008, tether=0.02, weight_decay=0.3)  # As in chapter 04.
rows = []
for updates in (1, 4):
    settings = replace(stable, steps=profile.size(25, smoke=1), updates_per_batch=updates)
    learner = training.Learner(
        task, policies.load_language_policy(lora_layers="last_mlp"), MyDAPO(), settings
    )
    clipped = torch.tensor([row["clipped"] for row in training.teaching_loop(learner)])
    rows.append([updates, 100 * clipped.mean().item(), learner.cost.episodes])

# %% tags=["drawing"]
assert rows[0][1] == 0
if profile.full_size:
    assert 0 < rows[1][1] < 5 and rows[0][2] > settings.steps * settings.batch_size
views.table(
    ["updates on each batch", "% of tokens clipped", "episodes sampled"],
    rows,
    "With one update on each batch nothing is ever clipped, so clip-higher does nothing. "
    f"Without dynamic sampling these runs would sample {settings.steps * settings.batch_size} episodes.",
)

# %% [markdown]
# ## Build it
#
# `MyDAPO` took everything but the penalty from the library. Now write the rest. Besides `credit`, a method can decide which episodes to learn from, in `collect`, and how much each token counts in the loss, in `loss_weights`.
#
# > **DAPO.** For each batch:
# > 1. Sample as many groups as the batch lacks, and keep those that are not dead. Repeat until it has `context.prompts` groups, for at most eight rounds. If none was kept, use the last round as it is.
# > 2. Add the length penalty to the rewards, with a buffer of a fifth of the limit. Standardise within each group, and broadcast.
# > 3. Give no weight to a completion that was cut off. All the other tokens share a total weight of 1 equally.
#
# ### Exercise 5: your own DAPO (25 minutes, 14 lines)
#
# `context.sample(n)` returns `n` fresh groups. `episodes.select(mask)` keeps some completions, and `concatenate` joins a list of batches. `is_zero_variance` and `grpo_advantages` each take rewards and `episodes.group_ids`, and return one entry for each completion. `episodes.truncated` marks the completions that were cut off.
#
# <details><summary>Hint</summary>
#
# Count the groups that are still missing. `is_zero_variance` marks completions, so divide by `context.group_size`. Judge a group by the verifier's rewards, before any penalty. In step 3, take care not to divide by zero.
# </details>


# %%
@checked
class YourDAPO(GRPO):
    loss = LossSettings(average="token", clip_high=0.28)

    def collect(self, context: Context) -> Episodes:
        """Step 1. Return the batch to learn from."""
        ### BEGIN SOLUTION
        kept, missing = [], context.prompts
        for _ in range(8):
            episodes = context.sample(missing)
            alive = ~is_zero_variance(episodes.rewards, episodes.group_ids)
            kept.append(episodes.select(alive))
            missing -= int(alive.sum()) // context.group_size
            if missing == 0:
                break
        return concatenate(kept) if missing < context.prompts else episodes
        ### END SOLUTION

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Step 2. Return (completions, time)."""
        ### BEGIN SOLUTION
        limit = episodes.max_tokens
        rewards = episodes.rewards + length_penalty(episodes.lengths, limit, 0.2 * limit)
        return episodes.broadcast(grpo_advantages(rewards, episodes.group_ids))
        ### END SOLUTION

    def loss_weights(self, episodes: Episodes, context: Context) -> Tensor:
        """Step 3. Return (completions, time), with 0 on the padding."""
        ### BEGIN SOLUTION
        counted = episodes.mask & ~episodes.truncated[:, None]
        return counted / counted.sum().clamp(min=1)
        ### END SOLUTION


# %% [markdown]
# From the same seed, your method should sample what the library's does, and take the same steps.

# %%
brief, lengths = replace(stable, steps=profile.size(3, smoke=1)), {}
for name, method in {"yours": YourDAPO(), "library": DAPO()}.items():
    trainee = policies.load_language_policy(lora_layers="last_mlp")
    learner = training.Learner(task, trainee, method, brief)
    lengths[name] = torch.tensor([row["grad_norm"] for row in training.teaching_loop(learner)])
    print(f"{name:>7}: {learner.cost.episodes} episodes, gradients of length {lengths[name]}")
assert torch.allclose(lengths["yours"], lengths["library"], rtol=1e-2)

# %% [markdown]
# ## Do the fixes help here?
#
# Chapter 03's experiment on `reasoning` has two more rows. There, completions vary severalfold in length and many early groups are dead, so the faults are present. RLOO is left out, for the reason in question 1 at the end of the chapter.

# %% tags=["drawing"]
family = arena.recorded_comparison("credit_gap").only("GRPO", "Dr. GRPO", "DAPO")
for name in ("Dr. GRPO", "DAPO"):
    assert all(family.lead(name, "GRPO", unit).low < 0 for unit in ("episodes", "tokens"))
    assert all(family.lead(name, "GRPO", unit).high > 0 for unit in ("episodes", "tokens"))
arena.against_the_first(family, "We find no difference between GRPO and either relative.")

# %% [markdown]
# DAPO pays for the groups that it throws away, and with one update on each batch its clip never acts. Beside the oracle's lead in chapter 03, whatever these fixes are worth here is small.
#
# One thing none of them changes. **Predict**, then check in the lens: does any of these methods treat a mistake differently from the filler word beside it?

# %%
methods = {"GRPO": GRPO(), "RLOO": RLOO(), "Dr. GRPO": DrGRPO(), "DAPO": MyDAPO()}

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    policy.play(task, [problem], group_size=8, seed=0),
    methods,
    caption="Each of the four gives one number to a whole completion. Choose a method, and its colours move.",
)

# %% [markdown]
# ## R1-Zero in small
#
# DeepSeek-R1-Zero applied GRPO directly to a pretrained model, with no worked examples to imitate. One rule checked the final answer, and another that the completion used the required tags.
# Its authors report a rise in accuracy from 15.6% to 71.0% on the AIME 2024 mathematics contest. What made the paper famous is that the completions grew longer and began to re-examine their own steps, although nothing rewarded either.
#
# The model for `reasoning` was pretrained on a careless writer, who often **leaps** over two operations in one line and only now and then **checks** a step. We reward the final answer and nothing else. The cell takes about half a minute.
#
# **Predict:** will the completions get shorter or longer? What will become of the leaps, and of the checks?

# %%
reasoning = tasks.Reasoning()
reasoner = policies.load_language_policy("tiny-reasoner", lora_layers="last_mlp", seed=10)
question = tasks.Reasoning(length=6, shortest=6).problems(1, seed=0, split="held_out")
before = reasoner.play(reasoning, question, group_size=64, seed=0)

settings = replace(stable, steps=profile.size(200, smoke=2), seed=10)
learner = training.Learner(reasoning, reasoner, GRPO(), settings)
run, film = [], {}
for point in watch(learner, every=20, signs=["length", "reward/checks", "reward/leaps"]):
    run.append(point)
    if learner.step in (0, 20, 40, 100, 200):
        completions = reasoner.play(reasoning, question, group_size=8, seed=0)
        film[f"step {learner.step}"] = views.scene(
            reasoning, reasoner, completions, {"GRPO": GRPO()}
        )
after = reasoner.play(reasoning, question, group_size=64, seed=0)

# %% tags=["drawing"]
if profile.full_size:
    assert run[-1]["success"] > 0.8 and run[-1]["length"] > 1.5 * run[0]["length"]
    assert run[-1]["reward/leaps"] < 0.1 and run[-1]["reward/checks"] > 4
habits(run)

# %% [markdown]
# Here is the first completion that it sampled to one held-out problem, before and after.

# %%
print(reasoning.prompt(question[0]) + f"The answer is {question[0].answer}.")

# %% tags=["drawing"]
side_by_side(
    {"Before": before.completions[0], "After": after.completions[0]},
    f"Of 64 completions to this problem, {before.success.sum()} were right before training and "
    f"{after.success.sum()} after it. A leap has an `and` in it, and a check begins with `wait`.",
)

# %% [markdown]
# Drag through the run, and watch eight completions to that problem change. Click on a `wait` to see what checking is worth.

# %% tags=["drawing"]
views.Lens(
    film, "The true credit sits on a few choices: to leap or not, a doubtful sign, and to check."
)

# %% [markdown]
# Nothing paid for length. Completions that leapt were more often wrong, and completions that checked were more often right, so the advantages pushed on both habits. Length is the by-product.
#
# Checking lasts because one mistake cannot be trained away. To this model `+3` and `*3` look alike, so it writes the wrong one about half of the time. A check spells the operation out in words, and so catches the slip. Where training can repair every error, checks have nothing left to earn.
#
# Notice, too, that the model did not invent checking. It checked now and then from the start, and RL can strengthen only what is sometimes sampled. The authors of Dr. GRPO make the same point about R1-Zero: they find self-reflection already in its *base model*, the pretrained one from which it started.
#
# ## When a run collapses
#
# A run has **collapsed** when it has lost even the skill that it began with. It goes in three stages.
#
# 1. A garbled completion gets lucky, as a guessed digit does one time in ten. Its odd token was very unlikely, so its score is large, and it dominates the batch's gradient.
# 2. Adam moves along an average of recent gradients, so it repeats that push for about ten steps. Garbled completions multiply.
# 3. Once every completion is garbled, every group is dead. There is no gradient, and so no way back.
#
# The cure is a pull that needs no reward. Both of chapter 04's guards are of that kind. The **tether** takes $0.02 \log(\pi_\theta / \pi_{\text{ref}})$ off each token's credit, which falls hardest on a token that the starting model would never write. It first scales the batch's credit to a root mean square of 1, so that one strength suits every method. **Weight decay** shrinks the adapter towards the starting model, and works even on a policy too sure of itself to sample anything else.

# %% tags=["drawing"]
with_and_without_the_recipe()

# %%
trials = experiments.load_recording("collapse")
ends = {
    guards: trials.curves(guards, "success")[:, -1]
    for guards in ("neither", "decay alone", "tether alone", "both")
}
lost = {guards: int((end < 0.05).sum()) for guards, end in ends.items()}

# %% tags=["drawing"]
assert (
    lost["neither"] == 10 and lost["decay alone"] == 6 and lost["tether alone"] == lost["both"] == 0
)
views.table(
    ["guards", "runs that end below 5%", "mean success at the end"],
    [[guards, f"{lost[guards]} of 10", f"{end.mean():.2f}"] for guards, end in ends.items()],
    "The tether saves every run, and decay alone saves some. Success starts at 0.20. From `course record collapse`.",
)

# %% [markdown]
# ## A run through TRL
#
# TRL's `GRPOTrainer` does what the teaching loop does, with the machinery that large models need. Its defaults are not the GRPO paper's, and it counts things differently, so we state every setting that matters.
# The *temperature* divides the logits before the softmax, and `top_p` and `top_k` can bar unlikely tokens from being drawn. `bf16` means arithmetic with 16-bit numbers.

# %%
settings = replace(stable, steps=profile.size(75, smoke=2), tether=0)  # TRL has no tether.
chosen = trl_settings(settings, GRPO().loss, policy.token_limit(task))
meanings = {
    "num_generations": "The group size G.",
    "per_device_train_batch_size": "Completions, not prompts: 4 prompts × 8 completions.",
    "gradient_accumulation_steps": "Micro-batches. Times the row above, it must make whole groups.",
    "num_iterations": "Updates on each batch. At 1, nothing clips.",
    "max_steps": "Updates, not batches.",
    "max_completion_length": "The length limit. If it is too low, no completion earns a reward.",
    "temperature": "With top_p = 1 and top_k = 0, we sample the policy that we differentiate.",
    "loss_type": "The average. The default, 'dapo', is by token; 'dr_grpo' is the constant one.",
    "epsilon_high": "The upper clip. DAPO uses 0.28.",
    "beta": "The weight of the KL penalty.",
    "learning_rate": "The default, 1e-6, is meant for training all of a large model's weights.",
    "bf16": "On by default, which is slow on a CPU.",
}

# %% tags=["drawing"]
rows = [[name, chosen[name], meaning] for name, meaning in meanings.items()]
views.table(
    ["GRPOConfig", "ours", "meaning"],
    rows,
    "Our settings under TRL's names. Dr. GRPO also needs scale_rewards='none'.",
)

# %% [markdown]
# `stock_trainer` hands those settings, our prompts and our verifier to an unmodified `GRPOTrainer`. Here is what it logs, averaged over the first and the last 25 steps.
# The *entropy* is $-\sum_a \pi_\theta(a \mid s) \log \pi_\theta(a \mid s)$, averaged over tokens. It is zero when the model is certain.

# %%
trainer = stock_trainer(task, policies.load_language_policy(lora_layers="last_mlp"), settings)
trainer.train()
log = [row for row in trainer.state.log_history if "reward" in row]

readings = {
    "reward": "The one to watch. It is noisy, so average it over many steps.",
    "frac_reward_zero_std": "The share of zero-variance groups.",
    "loss": "Zero with our settings. With others it is not, but it never measures progress.",
    "grad_norm": "Zero here means that nothing is being learned.",
    "entropy": "How undecided the model is. Near zero, a group's completions are all alike.",
    "clip_ratio/region_mean": "The share of tokens clipped by the ratio.",
    "completions/clipped_ratio": "Despite its name, the share of completions cut off by the length limit.",
    "completions/mean_length": "A steady rise without more reward suggests length bias.",
}

# %% tags=["drawing"]
rows = [
    [
        name,
        *(
            f"{abs(sum(row[name] for row in part)) / len(part):.2f}"
            for part in (log[:25], log[-25:])
        ),
        how,
    ]
    for name, how in readings.items()
]
assert all(abs(row["loss"]) < 1e-3 for row in log) and any(row["grad_norm"] > 0 for row in log)
if profile.full_size:
    assert sum(row["reward"] for row in log[-25:]) > sum(row["reward"] for row in log[:25]) + 2.5
views.table(
    ["metric", "first", "last", "how to read it"],
    rows,
    "The reward rises, and the price of success is more zero-variance groups.",
)

# %% [markdown]
# The stock trainer computes one advantage for each completion, with no place to plug in anything finer. The course's subclass, `CreditGRPOTrainer`, keeps TRL's loss and updates but takes per-token credit from a method object. `train_with_trl` hands it the batches of a `Learner`.
# So your own method runs through TRL unchanged, and its first updates should match the teaching loop's. Over a long run, rounding errors can grow until the two sample different tokens.

# %%
settings = replace(stable, steps=profile.size(5, smoke=2), updates_per_batch=2, micro_batches=2)
norms = {}
for name, train in {"teaching loop": training.teaching_loop, "TRL": train_with_trl}.items():
    history = train(
        training.Learner(
            task, policies.load_language_policy(lora_layers="last_mlp"), MyDAPO(), settings
        )
    )
    norms[name] = torch.tensor([row["grad_norm"] for row in history])
    print(f"{name:>13}: gradient lengths {norms[name]}")
assert torch.allclose(norms["teaching loop"][:2], norms["TRL"][:2], rtol=1e-2)

# %% [markdown]
# For a longer run, use a terminal. This command saves its metrics and a LoRA adapter, and resumes if you interrupt it:
#
# ```
# python run.py train dapo --updates-per-batch 2 --out runs/dapo
# ```
#
# Add `--model Qwen/Qwen3-0.6B` to train a pretrained model with the same code. That needs a download and, realistically, a GPU. The [lab that follows](05b_lab_pretrained_grpo.ipynb) does that in plain TRL, and chapter 15 with our commands.
#
# ### How our versions depart from the papers
#
# - Our RLOO uses the same clipped loss as the others. With one update on each batch that is plain REINFORCE.
# - Our DAPO gives up refilling after eight rounds and trains on the groups that it has. Its rewards are 0 and 1, where the paper's are −1 and 1.
# - We reuse the whole batch for each update. DAPO's paper gives each of its 16 updates a different slice.
#
# ## Summary
#
# | Fault | Cause | Answer |
# |---|---|---|
# | Zero-variance groups | equal rewards | larger groups, or DAPO's dynamic sampling |
# | Difficulty bias | dividing by the standard deviation | RLOO or Dr. GRPO |
# | Length bias | dividing by each completion's length | the token or the constant average |
# | Collapse | a lucky push, and then only zero-variance groups | a pull towards the starting model |
# | The wrong tokens are blamed | broadcasting | none of these |
#
# Mending that last row needs credit that is finer than one number for each completion.
#
# ### Questions to think about
#
# **1.** RLOO and Dr. GRPO differ by the constant factor $G/(G-1)$. Why would a row for RLOO add nothing to our table?

# %% [markdown]
# ### BEGIN SOLUTION
# A constant factor cancels when the batch's credit is scaled to a root mean square of 1. Even without that it cancels in Adam, which divides each update by the recent size of the gradient. So the two are in effect one method, and any gap between their rows would be chance.
# ### END SOLUTION

# %% [markdown]
# **2.** Suppose that we add a small reward for using the answer's tags, as R1-Zero did. Does shrinking it from 0.5 to 0.001 make GRPO care less about it?

# %% [markdown]
# ### BEGIN SOLUTION
# Only in groups where some completions are right and some are wrong. Where all are wrong, the format is the only difference between them, and dividing by the standard deviation blows it up to full size. RLOO and Dr. GRPO keep it small beside the rewards of other groups.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# Our accounts of these four papers are second-hand, from notes and published summaries. What we say of TRL comes from reading and running version 1.20.
#
# - A. Ahmadian et al. (2024), *Back to Basics: Revisiting REINFORCE Style Optimization for Learning from Human Feedback in LLMs*, arXiv 2402.14740. RLOO.
# - Z. Liu et al. (2025), *Understanding R1-Zero-Like Training: A Critical Perspective*, arXiv 2503.20783. Dr. GRPO; the lengths are in its figure 1. It also examines the base model of R1-Zero.
# - Q. Yu et al. (2025), *DAPO: An Open-Source LLM Reinforcement Learning System at Scale*, arXiv 2503.14476.
# - DeepSeek-AI (2025), *DeepSeek-R1: Incentivizing Reasoning Capability in LLMs via Reinforcement Learning*, arXiv 2501.12948. The figures are from its first version.

# /// slides
# ## How hard will GRPO push against this mistake?
# All four completions in a group say the same thing, and all earn 0.
#
# ```text
# think: a) +3 b) *7 c) -4 from x=1
# a) +3 x=4
# b) *7 x=1     (it should be 8)
# c) -4 x=7
# ```
# There could hardly be a clearer lesson.
#
# ## GRPO learns nothing when the rewards are all equal
# ![GRPO learns nothing]()
# Notes: We call such a group dead. It costs as much to sample as any other.
#
# ## How often is a group dead?
# A **dead** group has equal rewards. Each of its $G$ completions succeeds with chance $p$.
# . . .
# They all succeed, or they all fail:
#
# $$p^G + (1 - p)^G$$
# . . .
# Here are groups of 8, sampled on many prompts.
# ![zero-variance groups in fact]()
# **Why is the formula so far out?**
# Notes: The mean success rate blends easy prompts with hard ones. Always log the share of zero-variance groups itself.
#
# ## Easy prompts and hard ones both give zero-variance groups
# ![Prompts that are too hard]()
#
# ## Dividing by the deviation reweights the prompts
# With rewards of 0 and 1, the standard deviation is about $\sqrt{p(1-p)}$. It is small when $p$ is near 0 or 1.
# . . .
# **Dr. GRPO** drops the division: $\hat A_i = R_i - \operatorname{mean}(R)$.
# . . .
# **RLOO** also leaves the completion out of its own baseline:
#
# $$\hat A_i = R_i - \frac{1}{G - 1} \sum_{j \ne i} R_j$$
# Notes: $R_i$ is the return of completion $i$. Ask why RLOO has no bias: its baseline does not depend on the completion.
#
# ## GRPO favours the hardest and the easiest prompts
# ![GRPO gives extra weight]()
# Notes: A constant factor only rescales the learning rate. One that depends on the prompt changes what is optimised. Ask whether that is a fault or a feature.
#
# ## Is a wrong completion better off short or long?
# A batch has $N$ completions. Completion $i$ has $T_i$ tokens, and the limit is $T_{\max}$.
#
# | Average | Weight of a token | Used by |
# |---|---|---|
# | sequence | $1 / (N T_i)$ | GRPO |
# | token | $1 / \sum_j T_j$ | DAPO |
# | constant | $1 / (N T_{\max})$ | Dr. GRPO |
#
# **Answer for GRPO's average.**
#
# ## A long wrong completion is pushed down less on each token
# ![With the sequence average, a long]()
# Notes: So GRPO favours brevity when the model is right, and rambling when it is wrong. Switch to the token average, and the bars become equal.
#
# ## DAPO makes four changes to GRPO
# 1. **Dynamic sampling:** drop zero-variance groups, and sample until the batch is full.
# 2. **The token average.**
# 3. **Clip-higher:** the upper $\varepsilon$ is 0.28, so rare tokens can grow faster.
# 4. **Overlong completions:** a penalty near the limit, and no loss on those cut off.
# . . .
# **With one update on each batch, what share of the tokens is clipped?**
# Notes: Students build DAPO as exercise 5.
#
# ## With one update on each batch, nothing is clipped
# The ratio is always 1, so clip-higher does nothing.
# ![With one update on each batch nothing]()
# Notes: Point at the last column too. Dynamic sampling pays for the groups that it throws away.
#
# ## On our task, we find no gain from the fixes
# A lead is in mean success. Brackets hold 95% intervals.
# ![We find no difference]()
# Notes: The task is `reasoning`, with ten seeds. Every lead's interval includes zero. Ask what task would give the fixes a fairer chance.
#
# ## All four methods still broadcast
# ![Each of the four gives]()
# Notes: Switch between them. None treats a mistake differently from the filler word beside it.
#
# ## What will a reward for answers do to the working?
# DeepSeek-R1-Zero ran GRPO on a pretrained model, with no examples to imitate. We do the same in small.
#
# Our model often **leaps** over two operations in one line. Now and then it **checks** a step.
#
# We reward only the final answer.
#
# **Will completions get shorter or longer? What becomes of the leaps and the checks?**
#
# ## It stops leaping, starts checking, and writes more
# ![Rewarded for answers alone]()
#
# ## True credit sits on a few choices
# ![The true credit sits on a few]()
# Notes: Drag through the run. A leap has an `and` in it, and a check begins with `wait`. Click one to see what checking is worth.
#
# ## Nothing paid for length
# Completions that leapt were more often wrong. Completions that checked were more often right.
# . . .
# Checking lasts because one slip cannot be trained away: to this model, `+3` and `*3` look alike.
# . . .
# The model did not invent checking. **RL can strengthen only what is sometimes sampled.**
# Notes: The authors of Dr. GRPO make the same point about R1-Zero: its base model already reflected on its steps.
#
# ## A run collapses in three stages
# A garbled completion gets lucky. Its odd token has a large score, and dominates the gradient.
# . . .
# Adam repeats that push for about ten steps. Garbled completions multiply.
# . . .
# Once all are garbled, every group is dead. **There is no gradient, and so no way back.**
#
# ## The cure is a pull that needs no reward
# The **tether** takes this off each token's credit, where $\pi_\text{ref}$ is the starting model:
#
# $$0.02 \log \frac{\pi_\theta}{\pi_\text{ref}}$$
#
# It falls hardest on a token that the starting model would never write.
# . . .
# **Weight decay** shrinks the adapter, even when the policy is too sure to sample anything else.
# Notes: The batch's credit is first scaled to a root mean square of 1, so one strength suits every method.
#
# ## At twice the right rate, every unguarded run collapses
# ![A run that reaches zero]()
#
# ## The tether saves every run, and decay saves some
# ![The tether saves every run]()
#
# ## In TRL, four names mislead
# | Name | What it means |
# |---|---|
# | `per_device_train_batch_size` | Completions, not prompts |
# | `max_steps` | Updates, not batches |
# | `completions/clipped_ratio` | Completions cut off by the limit |
# | `loss` | No measure of progress |
#
# Watch `reward`, and the zero-variance groups in `frac_reward_zero_std`.
# Notes: The defaults are not the paper's either. The average is by token, and the learning rate is far too low for LoRA.
#
# ## What to remember
# | Fault | Cause | Answer |
# |---|---|---|
# | Zero-variance groups | equal rewards | dynamic sampling |
# | Difficulty bias | dividing by the deviation | RLOO or Dr. GRPO |
# | Length bias | dividing by each length | another average |
# | Collapse | a lucky push | a pull to the start |
# | Wrong tokens blamed | broadcasting | **none of these** |
# Notes: The last row needs credit that is finer than one number for each completion. That is the rest of the course.
# ///
