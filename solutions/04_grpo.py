# /// chapter
# part = "The episode"
# question = "How do you build GRPO, and train this model with your own code?"
# activity = "Build GRPO in six exercises and train with it"
# lecture_minutes = 50
# all_minutes = 90
# objectives = "Write the advantage, ratio, clip, penalty and average. Explain the zero loss. Train with LoRA."
# misconceptions = "*A loss of zero means no learning.* Its gradient is not zero. *The clip bounds the ratio.* It only stops rewarding further movement."
# discuss = "Which of the five pieces could you delete with one update on each batch? GRPO rewards two mistakes that cancel: whose fault is that?"
# ///

# %% [markdown]
# # 04 · GRPO
#
# Chapter 01 showed that a baseline removes much of REINFORCE's noise, and that the natural one is the value of the state. Learning that value takes a second network.
# **Group relative policy optimisation** (GRPO; Shao et al., 2024) does without: it samples several completions to the same prompt, and lets their mean reward be the baseline.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - write every piece of GRPO: the advantage, the ratio, the clip, the KL penalty and the average;
# - explain why its loss reads zero while the model is learning;
# - train a Qwen3 with LoRA, using your own code.
# </details>
#
# You need REINFORCE and baselines from chapter 01.

# %% [markdown]
# ## A puzzle
#
# Here is a *group* of four completions to one prompt. We wrote them ourselves, so that everyone sees the same four, and we will carry them through the whole chapter.
# The first is right. The second slips once, the third twice, and the last is wrong at every step.
#
# **Predict:** which of the three wrong completions will GRPO punish hardest?

# %%
import inspect

import torch
from IPython.display import Code
from torch import Tensor

from course import experiments, policies, tasks, training, views
from course.chapters.figures.grpo import flip_the_rewards
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.episodes import Episodes
from course.losses import LossSettings, policy_loss
from course.truth import gradient_of, true_credit

profile = begin_chapter(4)

# %%
short_task = tasks.ArithmeticChains(length=3, filler=0)
policy = policies.load_language_policy("tiny", lora_layers="last_mlp")
problem = tasks.Chain(start=7, operations=("*7", "+3", "*7"))

workings = [[9, 2, 4], [9, 2, 3], [2, 5, 7], [2, 6, 1]]
group = policy.replay(short_task, problem, [short_task.write(problem, w) for w in workings])
print(short_task.prompt(problem))
for completion, reward in zip(group.completions, group.rewards, strict=True):
    print(f"reward {reward:.0f}:", completion.replace("\n", "   "))

# %% tags=["drawing"]
views.diagram("grpo")

# %% [markdown]
# ## From rewards to advantages
#
# For a group of $G$ completions with returns $R_1, \dots, R_G$, GRPO gives every token of completion $i$ the credit
#
# $$\hat A_i = \frac{R_i - \operatorname{mean}(R)}{\operatorname{std}(R) + 10^{-6}}. \tag{1}$$
#
# The subscript now counts completions, not time. The hat is a reminder that this only stands in for the true advantage $A$, and the $10^{-6}$ prevents a division by zero. For the rewards $[1, 0, 0, 0]$ the mean is 0.25, which leaves $[0.75, -0.25, -0.25, -0.25]$.
# The squares of those add up to 0.75. Dividing by $G - 1 = 3$ and taking the root gives a standard deviation of 0.5, so the result is $[1.5, -0.5, -0.5, -0.5]$.
#
# ### Exercise 1: group advantages (10 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# Take `mean` and `std` along `dim=1` with `keepdim=True`. What should happen when a group's rewards are all equal?
# </details>


# %%
@checked
def group_advantages(rewards: Tensor) -> Tensor:
    """rewards: (groups, G), one group on each row. Return the same shape."""
    ### BEGIN SOLUTION
    mean = rewards.mean(dim=1, keepdim=True)
    spread = rewards.std(dim=1, keepdim=True)
    return (rewards - mean) / (spread + 1e-6)
    ### END SOLUTION


# %%
advantages = group.broadcast(group_advantages(group.rewards[None])[0])
print(advantages[:, 0])
assert torch.allclose(advantages[:, 0], torch.tensor([1.5, -0.5, -0.5, -0.5]), atol=1e-4)

# %% [markdown]
# None is punished hardest: GRPO sees only the rewards. The widget runs exercise 1, and lets you overrule the verifier.
#
# **Predict first:** what happens to completion 1's credit if you also reward completion 2? What if you reward all four?

# %%
flip_the_rewards(short_task, policy, group, group_advantages)

# %% [markdown]
# ## Using a batch more than once
#
# Sampling is slow, so we would like several updates from each batch. But after the first update, the completions come from an *old* policy, and chapter 01's expectation was over the current one.
# **Importance sampling** corrects for that. For any function $f$ of the action,
#
# $$\sum_a \pi_\theta(a \mid s)\, f(a) = \sum_a \pi_{\text{old}}(a \mid s)\, \rho\, f(a), \qquad \rho = \frac{\pi_\theta(a \mid s)}{\pi_{\text{old}}(a \mid s)}. \tag{2}$$
#
# Taking the credit as $f$, we maximise $\rho_t \hat A$ at each token. Since $\nabla \pi_\theta = \pi_\theta\, u_t$, with $u_t$ the score, its gradient is $\rho_t \hat A\, u_t$. Before the first update $\rho_t = 1$ and this is exactly REINFORCE.
#
# ### Exercise 2: the ratio (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# You are given logarithms. A quotient is the exponential of a difference.
# </details>


# %%
@checked
def probability_ratio(logprobs: Tensor, old_logprobs: Tensor) -> Tensor:
    """Both have the same shape, and so does the result."""
    ### BEGIN SOLUTION
    return (logprobs - old_logprobs).exp()
    ### END SOLUTION


# %%
old, new, f = torch.tensor([[0.5, 0.5], [0.8, 0.2], [1.0, 0.0]])
print("mean of f under the new policy:", (new * f).sum())
print("under the old, with the ratio: ", (old * probability_ratio(new.log(), old.log()) * f).sum())

# %% [markdown]
# ## Clipping
#
# The ratio corrects the choice of token, but neither the earlier tokens that led to it nor the continuation that earned the reward, so it can be trusted only while the policy stays near the old one.
# GRPO borrows a remedy from proximal policy optimisation (PPO): stop rewarding a token's move once its ratio has gone more than $\varepsilon$ from 1 in the direction that we wanted. We use $\varepsilon = 0.2$, and $\operatorname{clip}$ holds a number between two limits.
#
# $$\text{objective}_t = \min\big(\rho_t \hat A,\ \operatorname{clip}(\rho_t,\, 1 - \varepsilon,\, 1 + \varepsilon)\, \hat A\big). \tag{3}$$
#
# ### Exercise 3: the clipped objective (10 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `ratio.clamp(low, high)` clips, and `torch.minimum` compares two tensors entry by entry. Multiply by the advantage *before* you compare.
# </details>


# %%
@checked
def clipped_objective(ratio: Tensor, advantages: Tensor, epsilon: float) -> Tensor:
    """The tensors have the same shape, and so does the result. Higher is better."""
    ### BEGIN SOLUTION
    clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
    return torch.minimum(ratio * advantages, clipped * advantages)
    ### END SOLUTION


# %%
ratios = torch.linspace(0.5, 1.5, 101)
panels = []
for credit in (1.5, -0.5):
    clipped = views.Line(
        "clipped", ratios, clipped_objective(ratios, torch.full((101,), credit), 0.2)
    )
    plain = views.Line("unclipped", ratios, ratios * credit, dashed=True)
    panels.append(views.Panel([clipped, plain], "ratio ρ", "objective", f"advantage {credit:+}"))

# %% tags=["drawing"]
views.plot(
    *panels,
    caption="The objective goes flat only after a token has moved far enough the right way. "
    "Flat means no gradient. A token that has moved the wrong way is always pulled back.",
    alt="For a positive advantage the objective rises until the ratio is 1.2, then is flat. "
    "For a negative one it is flat below 0.8, then falls.",
)

# %% [markdown]
# ## Staying near the starting model
#
# Clipping discourages large changes on one batch. To limit the drift over a whole run, GRPO also penalises the **Kullback–Leibler (KL) divergence** from a *reference* policy, normally the model before training.
# With $d = \log \pi_\theta(a \mid s) - \log \pi_{\text{ref}}(a \mid s)$, the divergence is the mean of $d$ over the policy's own tokens. It is zero when the two agree, and positive otherwise.
#
# We have one sampled token at each position, and there are three usual ways to estimate the divergence from it:
#
# $$k_1 = d, \qquad k_2 = \tfrac12 d^2, \qquad k_3 = e^{-d} - 1 + d. \tag{4}$$
#
# GRPO uses $k_3$. It has the same mean as $k_1$, because $e^{-d} = \pi_{\text{ref}} / \pi_\theta$ averages to $\sum_a \pi_{\text{ref}}(a \mid s) = 1$. And it is never negative, because $e^{-d} \ge 1 - d$.
#
# ### Exercise 4: the KL penalty (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Compute $d$ first, and check which policy comes first in it.
# </details>


# %%
@checked
def kl_penalty(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """Return k3 for each token."""
    ### BEGIN SOLUTION
    d = logprobs - reference_logprobs
    return (-d).exp() - 1 + d
    ### END SOLUTION


# %%
current, reference = torch.tensor([[0.7, 0.2, 0.1], [0.4, 0.3, 0.3]])
d = (current / reference).log()
estimators = {"k1": d, "k2": d**2 / 2, "k3": kl_penalty(current.log(), reference.log())}
means = {name: (current @ k).item() for name, k in estimators.items()}
spreads = {name: (current @ (k - means[name]) ** 2).sqrt().item() for name, k in estimators.items()}

# %% tags=["drawing"]
assert abs(means["k3"] - means["k1"]) < 1e-6 < abs(means["k2"] - means["k1"])
assert spreads["k3"] < spreads["k1"]
views.table(
    ["estimator", "mean", "standard deviation", "lowest value"],
    [[name, means[name], spreads[name], k.min().item()] for name, k in estimators.items()],
    "Here k3 has the right mean, k1's, with less spread. Exact sums over three tokens.",
)

# %% [markdown]
# Equal means do not give equal gradients. Differentiated with the token held fixed, $k_3$ gives $(1 - e^{-d})\, u_t$, whose mean is $-\sum_a \pi_{\text{ref}}\, \nabla \log \pi_\theta$. That is the gradient of the divergence measured the other way round, from the reference's side. Either direction pulls the two policies together.
#
# ## The loss
#
# GRPO averages over each completion's $T_i$ tokens, and then over the completions. With $\beta$ as the weight of the penalty, the loss is
#
# $$\text{loss} = \frac{1}{G} \sum_i \frac{1}{T_i} \sum_t \big(\beta\, k_3 - \text{objective}_t\big). \tag{5}$$
#
# ### Exercise 5: the average (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `mask.sum(dim=1)` gives each completion's length.
# </details>


# %%
@checked
def sequence_average(per_token: Tensor, mask: Tensor) -> Tensor:
    """Both have shape (completions, time). Return a scalar."""
    ### BEGIN SOLUTION
    per_completion = (per_token * mask).sum(dim=1) / mask.sum(dim=1)
    return per_completion.mean()
    ### END SOLUTION


# %% [markdown]
# ## Build it
#
# Every method in the course is a subclass of `Method`, with the same form: episodes go in, and one number for each token comes out. Here is the simplest, chapter 01's REINFORCE with no baseline, as a worked example.


# %%
class Reinforce(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        return episodes.broadcast(episodes.rewards)  # From (completions,) to (completions, time).


print(Reinforce().credit(group, Context(short_task, policy))[:, :5])

# %% [markdown]
# A `Context` holds the task and the policy, and counts what a method spends. In training, a batch holds several groups, one after another, and each has `context.group_size` completions.
#
# > **GRPO.** For each batch:
# > 1. Sample a group of completions to each prompt, and grade them.
# > 2. Standardise the rewards within each group (1), and copy each result to its completion's tokens.
# > 3. For each token, take $\beta$ times $k_3$ (4), minus the clipped objective (3).
# > 4. Average by (5), and take a step down the gradient.
#
# ### Exercise 6: your own GRPO (15 minutes, 8 lines)
#
# `credit` is step 2. `batch_loss` returns the loss of steps 3 and 4, and the loop takes the step. Its first three arguments are log-probabilities, under the current, the sampling and the reference policy. When `settings.beta` is 0, `reference` is `None`. The loop also hands your loss some `weights`, which are zero on the padding. That is all that you need from them, since you wrote the average yourself.
#
# <details><summary>Hint</summary>
#
# `episodes.rewards.view(-1, context.group_size)` gives each group a row. Flatten the advantages again before you broadcast them. The mask is `weights > 0`.
# </details>


# %%
@checked
class YourGRPO(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Return each token's credit, (completions, time)."""
        ### BEGIN SOLUTION
        rewards = episodes.rewards.view(-1, context.group_size)
        advantages = group_advantages(rewards).flatten()
        return episodes.broadcast(advantages)
        ### END SOLUTION

    def batch_loss(
        self,
        logprobs: Tensor,
        old: Tensor,
        reference: Tensor | None,
        credit: Tensor,
        weights: Tensor,
        settings: LossSettings,
    ) -> Tensor:
        """The tensors are (completions, time). ε is `settings.clip_low`, and β is `settings.beta`."""
        ### BEGIN SOLUTION
        ratio = probability_ratio(logprobs, old)
        per_token = -clipped_objective(ratio, credit, settings.clip_low)
        if settings.beta:
            per_token = per_token + settings.beta * kl_penalty(logprobs, reference)
        return sequence_average(per_token, weights > 0)
        ### END SOLUTION


# %% [markdown]
# ## Why the loss reads zero
#
# **Predict:** what is the loss on our four completions, before any update?

# %%
weights = GRPO().loss_weights(group, Context(short_task, policy))
given = (
    group.logprobs,
    policy.reference_logprobs(group),
    advantages,
    weights,
    LossSettings(beta=0.04),
)

loss = YourGRPO().batch_loss(policy.logprobs(group), *given)
gradient = gradient_of(loss, policy)
print(f"loss {abs(loss.item()):.5f}, length of its gradient {gradient.norm():.3f}")

assert abs(loss) < 1e-5 and gradient.norm() > 0.01
if profile.full_size:
    library_gradient = gradient_of(policy_loss(policy.logprobs(group), *given), policy)
    assert torch.allclose(gradient, library_gradient, atol=1e-5)

# %% [markdown]
# Every ratio is 1 and the penalty is 0, so the loss is minus the mean advantage: $-(1.5 - 0.5 - 0.5 - 0.5)/4 = 0$.
# But the *gradient* weights each advantage by a different score, and those terms do not cancel. A function can be zero at a point and still slope.
#
# So GRPO's loss is a device for making a gradient, and says nothing about progress. Watch the reward and the gradient's length instead.
#
# ## What LoRA trains
#
# We will not change the model's own weights. **Low-rank adaptation** (LoRA) freezes a weight matrix $W$ and trains a correction, $W + BA$, where $A$ has only a few rows and $B$ only a few columns. The correction is called an *adapter*. (This $A$ is LoRA's usual name for a matrix, not an advantage.)
# We adapt only the three matrices of the last *MLP*, the block that works on each position alone, just before the output.

# %%
layer = policy.model.get_decoder().layers[-1].mlp.down_proj
matrices = {"W": layer.weight, "A": layer.lora_A.default.weight, "B": layer.lora_B.default.weight}
for name, matrix in matrices.items():
    print(name, tuple(matrix.shape), "trained" if matrix.requires_grad else "frozen")

trained, total = policy.model.get_nb_trainable_parameters()
print(f"{trained:,} trained weights beside {total - trained:,} frozen ones")
assert (matrices["B"] == 0).all()

# %% [markdown]
# $B$ starts at zero, so training starts from the original model. Switching the correction off gives that model back at any time, which makes the reference policy free.
# Our matrices are only 64 wide. The correction grows with the width and $W$ with its square, so a large model saves far more.
#
# ## Training
#
# This is the course's whole training loop. Its optimiser is Adam, a form of gradient descent that divides each weight's update by the recent size of its gradient. In training, a *step* means one batch: `begin_step` samples it and calls the method's `credit`. A *micro-batch* is a slice of the batch, for when it does not fit in memory; ours has just one.

# %%
Code(inspect.getsource(training.teaching_loop), language="python")

# %% [markdown]
# We train on chains of 12 operations, with 4 prompts and 8 completions to each in a batch. As in chapter 03, success is measured on held-out problems.
# Two settings guard the run, and every method in the course gets the same two. The `tether` is a small KL penalty that is taken off the credit, and `weight_decay` shrinks the adapter a little at each step. Chapter 05 shows what happens without them.

# %%
task = tasks.ArithmeticChains(length=12)
trainee = policies.load_language_policy("tiny", lora_layers="last_mlp", seed=10)
settings = training.Settings(
    steps=profile.size(150, smoke=2), learning_rate=0.008, tether=0.02, weight_decay=0.3, seed=10
)
learner = training.Learner(task, trainee, YourGRPO(), settings)
held_out, film = {}, {}


def measure(_: object = None) -> None:
    if learner.step % 30 == 0:
        success = held_out[learner.cost.episodes] = training.evaluate(task, trainee, problems=128)[
            "success"
        ]
        print(f"step {learner.step}: held-out success {success:.2f}")
    if learner.step in (0, 10, 20, 30, 60, 150):
        completions = trainee.play(short_task, [problem], group_size=4, seed=0)
        film[f"step {learner.step}"] = views.scene(
            short_task, trainee, completions, {"GRPO": learner.method}
        )


measure()
try:
    training.teaching_loop(learner, on_step=measure, loss_function=learner.method.batch_loss)
except KeyboardInterrupt:  # The toolbar's stop button.
    print(f"Stopped at step {learner.step}. The cells below show the run so far.")

# %% tags=["drawing"]
recording = experiments.load_recording("grpo_default")
episodes, success = (recording.curves("grpo", name) for name in ("episodes", "success"))
live = views.Line("your run", list(held_out), list(held_out.values()), bold=True)
losses = views.Line("", range(learner.step), [row["loss"] for row in learner.history])

if profile.full_size:
    assert max(live.y) > live.y[0] + 0.5 and min(losses.y[-30:]) > losses.y[0]
views.plot(
    views.Panel(
        [views.band("ten seeds", episodes[0], success), live], "episodes", "held-out success"
    ),
    views.Panel([losses], "step", "loss"),
    caption="The model learns while its loss creeps up from zero. All of that loss is the penalty "
    "for leaving the starting model. The band is a 95% interval, from `course record grpo_default`.",
    alt="Left: success climbs from a quarter to nearly one. "
    "Right: the loss starts at zero, and rises unevenly to a tiny positive number.",
)

# %% [markdown]
# The lens has followed our puzzle through that run. **Predict**, and then drag: once every completion is right, what is left of GRPO's credit, and of the true credit?

# %% tags=["drawing"]
views.Lens(
    film, "Credit needs a chance of failure. As the completions come right, both kinds fade."
)

# %% [markdown]
# What did it learn? The model was first *pretrained* to imitate worked examples. Of their forty facts, one for each digit and operation, ten were usually wrong, among them 7 × 7 and 2 × 7. Here is its probability for each result in the correct completion to our puzzle, a shorter problem than any in this run.

# %%
with torch.no_grad():
    before, after = trainee.reference_logprobs(group)[0].exp(), trainee.logprobs(group)[0].exp()
results = {"7 × 7 → 9": 2, "9 + 3 → 2": 6, "2 × 7 → 4": 10}  # Positions in the completion.

# %% tags=["drawing"]
if profile.full_size:
    assert after[[2, 10]].mean() > before[[2, 10]].mean() + 0.2
views.table(
    ["fact", "before", "after"],
    [[fact, f"{before[t]:.2f}", f"{after[t]:.2f}"] for fact, t in results.items()],
    "Training repaired facts that no one pointed out. The only feedback was on final answers.",
)

# %% [markdown]
# ## Where it breaks
#
# A final digit can be right by luck. In this group the first completion makes a mistake and then a second one that cancels it, while the other is sound until its last step.

# %%
pair = policy.replay(
    short_task, problem, [short_task.write(problem, w) for w in ([2, 5, 4], [9, 2, 3])]
)
credit = YourGRPO().credit(pair, Context(short_task, policy, group_size=2))
truth = true_credit(short_task, policy, pair)

# %% tags=["drawing"]
assert credit[0, 2] > 0 > truth.advantages[0, 2]
views.lens(
    short_task,
    policy,
    pair,
    {"GRPO": credit},
    truth,
    caption="GRPO reinforces the first mistake, which the truth blames. "
    "The truth credits the second mistake, because it really did rescue the answer.",
)

# %% [markdown]
# Even perfect credit serves the reward that it is given. If we care about the working, the reward must say so. Chapter 05 looks at the faults that are GRPO's own.
#
# ### How our version departs from the paper
#
# - The paper uses groups of 64, a learned reward and $\beta = 0.04$. We use groups of 8, a verifier and $\beta = 0$, which is also the default in TRL, Hugging Face's library for RL on language models. The tether does the penalty's work. Try `YourGRPO(beta=0.04)` with `tether=0` to use yours instead.
# - We train a LoRA correction, at a learning rate of 0.008 against the paper's $10^{-6}$.
# - Like the paper, we make one update on each batch. So the ratio is always 1, and your clip has not acted yet. Chapter 05 changes that.
#
# ## On a pretrained model
#
# No truth can be computed for a model that reads English, so the lens shows **reference values**, which have nothing to do with the reference policy. We cut the completion before each line, let the model finish it many times, and take the mean reward as the value. Its *standard error* is the typical size of its sampling error, here up to 0.09.
#
# **Predict first:** the completion below reaches the right answer by nonsense. What will GRPO make of its first line?

# %% tags=["drawing"]
views.in_english(
    "GRPO",
    problem="stamps",
    caption="The first line all but lost the point, and a fluke won it back. GRPO praises every token.",
)

# %% [markdown]
# Yet it learns, since flukes are rare and sound working is paid more often. Here it trains on word problems in which a count goes up and down. With `COURSE_PROFILE=gpu` the next cell trains Qwen3-0.6B through TRL, for an estimated twenty minutes. Otherwise it loads a recorded run of a smaller model, which first imitated a few solutions so that it already knows the format.

# %%
pretrained = experiments.pretrained_run("grpo", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert min(gain.low for gain in pretrained.gains()) > 0
    assert round(pretrained.before.means["reward/format"], 2) == 0.96

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% [markdown]
# On both recorded seeds the gain's interval is above zero. Little of it can be the format, which was right in 96% of the completions from the start.
#
# ### Take it home
#
# Here is the same method in plain TRL and PEFT, Hugging Face's library for LoRA, to paste into a file. It is meant for a GPU of 16 GB. Our tests run it on a small model, and we have never run it on Qwen's own weights. Chapter 05 explains the settings, and [lab 05b](05b_lab_pretrained_grpo.ipynb) goes through such a script line by line.
#
# ```python
# import re
#
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig, GRPOTrainer
#
# from course.tasks import WordProblems
#
# task = WordProblems(steps=6, largest=9999)  # If `frac_reward_zero_std` is near 1, change these.
# rows = [
#     {
#         "prompt": [{"role": "user", "content": f"{question.text} {task.instructions}"}],
#         "answer": question.answer,
#     }
#     for question in task.problems(200, seed=0)
# ]
#
# def correct(completions, answer, **_):
#     texts = [re.sub(r"(?<=\d),(?=\d{3}\b)", "", chat[0]["content"]) for chat in completions]
#     last = [re.findall(r"-?\d+", text)[-1:] for text in texts]
#     return [float(found == [right]) for found, right in zip(last, answer)]
#
# trainer = GRPOTrainer(
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir="runs/qwen-grpo", max_steps=100, learning_rate=1e-4,
#         num_generations=8, per_device_train_batch_size=4, gradient_accumulation_steps=4,
#         max_completion_length=256, chat_template_kwargs={"enable_thinking": False}, bf16=False,
#         loss_type="grpo",
#     ),
# )
# trainer.train()
# trainer.save_model()
# ```
#
# ## Summary
#
# - GRPO standardises rewards within a group, and broadcasts the result.
# - The ratio lets a batch be reused, the clip discourages large moves on it, and the KL penalty limits drift.
# - Apart from the KL penalty, the loss is zero at the start of every batch. Its gradient is not.
#
# ### Questions to think about
#
# **1.** If the ratio is always 1, may we replace it with the number 1 in the code?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Its value is 1, but its gradient is the score. With a constant in its place the objective would not depend on the weights, and nothing would be learned.
# ### END SOLUTION

# %% [markdown]
# **2.** The group's mean includes the completion's own reward. Chapter 01 said that a baseline must not depend on the action. How bad is this?

# %% [markdown]
# ### BEGIN SOLUTION
# It is harmless. Let $b_i$ be the mean of the *other* rewards, which is a proper baseline. Then $R_i - \operatorname{mean}(R) = \frac{G-1}{G}\,(R_i - b_i)$. The gradient shrinks by a constant factor and keeps its direction. Dividing by the standard deviation is another matter, as the next chapter shows.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - Z. Shao et al. (2024), *DeepSeekMath: Pushing the Limits of Mathematical Reasoning in Open Language Models*, arXiv 2402.03300, section 4. Our account is second-hand, from notes on its text. The library is tested against the outputs of verl, an open implementation.
# - J. Schulman et al. (2017), *Proximal Policy Optimization Algorithms*, arXiv 1707.06347, and Schulman's 2020 note on approximating KL. Both second-hand, through TRL's code.

# /// slides
# ## Which wrong completion should be punished hardest?
# Here is a **group** of four completions to one prompt. They make 0, 1, 2 and 3 slips.
# ![solve: a) *7]()
# Notes: Most will pick the last. Ask what the learner would need in order to know that. It has only the four rewards.
#
# ## GRPO uses the group's mean as its baseline
# ![GRPO compares the completions]()
# Notes: The natural baseline is the value of the state, but learning that takes a second network. Group relative policy optimisation does without.
#
# ## Standardise the rewards, and broadcast the result
# In a group of $G$ completions with returns $R_i$, every token of completion $i$ gets
#
# $$\hat A_i = \frac{R_i - \operatorname{mean}(R)}{\operatorname{std}(R) + 10^{-6}}$$
# . . .
# The rewards $[1, 0, 0, 0]$ have mean 0.25 and standard deviation 0.5.
# . . .
# That gives $[1.5, -0.5, -0.5, -0.5]$. **No wrong completion is punished hardest.**
# Notes: The variance divides by $G - 1$. Ask what the $10^{-6}$ is for.
#
# ## What if the other completions do better?
# The rewards $[1, 0, 0, 0]$ give completion 1 a credit of 1.5. Its text stays the same.
#
# **What happens to its credit if completion 2 is right too? What if all four are?**
# . . .
# It falls, and then it is zero. A completion earns credit only by beating its group.
# Notes: The notebook has a widget for this, in which you can overrule the verifier.
#
# ## A ratio lets us use a batch more than once
# After one update, our completions come from an *old* policy, $\pi_\text{old}$. So reweight each token:
#
# $$\rho_t = \frac{\pi_\theta(a_t \mid s_t)}{\pi_\text{old}(a_t \mid s_t)}$$
# . . .
# We maximise $\rho_t \hat A$. With $u_t$ the score, its gradient is $\rho_t \hat A\, u_t$.
# . . .
# Before the first update $\rho_t = 1$, and this is exactly REINFORCE.
# Notes: This is importance sampling. Ask whether we may write the number 1 for the ratio in that first update. No: its value is 1, but its gradient is the score.
#
# ## The ratio can be trusted only near the old policy
# It corrects the choice of one token, but not what came before or after it.
# . . .
# So stop rewarding a move once $\rho_t$ is more than $\varepsilon = 0.2$ from 1:
#
# $$\text{objective}_t = \min\big(\rho_t \hat A,\ \operatorname{clip}(\rho_t,\, 1 - \varepsilon,\, 1 + \varepsilon)\, \hat A\big)$$
# . . .
# **A token has $\hat A > 0$, but its ratio has fallen to 0.5. Does it get a gradient?**
# Notes: Clip holds a number between two limits. Have them work out both terms of the minimum.
#
# ## The objective is flat only after a move the right way
# ![The objective goes flat]()
# Notes: So yes, it gets a gradient. The clip does not bound the ratio. It only stops rewarding further movement.
#
# ## A KL penalty limits drift over the whole run
# Let $\pi_\text{ref}$ be the model before training, and $d = \log \pi_\theta - \log \pi_\text{ref}$ for a sampled token.
#
# The **KL divergence** is the mean of $d$.
# . . .
# One token gives three estimates of it:
#
# $$k_1 = d, \qquad k_2 = \tfrac12 d^2, \qquad k_3 = e^{-d} - 1 + d$$
# . . .
# GRPO uses $k_3$. That has the right mean, since $e^{-d}$ averages to 1, and is never negative.
#
# ## Here $k_3$ has the mean of $k_1$, with less spread
# Exact sums, for a vocabulary of three tokens.
# ![Here k3 has the right mean]()
# Notes: Equal means do not give equal gradients. That of $k_3$ belongs to the divergence measured the other way round. Either pulls the two policies together.
#
# ## The loss averages over tokens, and then over completions
# Completion $i$ has $T_i$ tokens, and $\beta$ weighs the penalty.
#
# $$\text{loss} = \frac{1}{G} \sum_i \frac{1}{T_i} \sum_t \big(\beta\, k_3 - \text{objective}_t\big)$$
# . . .
# Our advantages are $[1.5, -0.5, -0.5, -0.5]$, and we have made no update yet.
#
# **What is the loss?**
# Notes: That is all five pieces: advantage, ratio, clip, penalty and average. Students assemble them in exercise 6.
#
# ## The loss is zero, and its gradient is not
# Every ratio is 1, and the penalty is 0. That leaves minus the mean advantage.
# ![length of its gradient]()
# . . .
# The gradient weights each advantage by a different score, and those terms do not cancel.
# . . .
# **Watch the reward, and not the loss.**
# Notes: A function can be zero at a point and still slope.
#
# ## LoRA trains a thin correction to frozen weights
# A matrix $W$ becomes $W + BA$. Here $A$ has few rows, and $B$ few columns.
# ![trained weights beside]()
# . . .
# $B$ starts at zero. Switch the correction off, and we have $\pi_\text{ref}$ for free.
# Notes: This $A$ is a matrix, not an advantage. The correction grows with the width and $W$ with its square, so a large model saves far more.
#
# ## The model learns while its loss creeps up
# ![The model learns while]()
# Notes: These are chains of 12 operations, with 4 prompts and 8 completions to each in a batch. Before the next slide, ask what will be left of the credit once every completion is right.
#
# ## As the completions come right, all credit fades
# ![Credit needs a chance of failure]()
# Notes: Drag through the run. At step 0 these four completions all fail, so GRPO gives none of them credit. Both GRPO's credit and the true credit need a chance of failure.
#
# ## Training repaired facts that no one pointed out
# The model's probability for each result. It was graded only on final answers.
# ![Training repaired facts]()
#
# ## What should two mistakes that cancel earn?
# ```text
# solve: a) *7 b) +3 c) *7 from x=7
#
# a) *7 x=2     (it should be 9)
# b) +3 x=5
# c) *7 x=4     (from 5, it should be 5)
# ```
# The answer, 4, is right. **What does GRPO give each mistake? What is its true credit?**
#
# ## Even true credit serves the reward that it is given
# ![GRPO reinforces the first mistake]()
# Notes: If we care about the working, the reward must say so. Ask whose fault this is: GRPO's, or the verifier's?
#
# ## In English too, GRPO praises every token of a fluke
# ![The first line all but lost]()
# Notes: The truth here is a reference, from many rollouts at each line. GRPO still learns, because flukes are rare and sound working is paid more often.
#
# ## In the TRL library, it is a few lines
# ```python
# trainer = GRPOTrainer(
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=problems,
#     peft_config=LoraConfig(r=16, target_modules="all-linear"),
#     args=GRPOConfig(num_generations=8, loss_type="grpo"),
# )
# trainer.train()
# ```
# You supply the prompts, and `correct`, which grades completions.
# Notes: The notebook has the whole script, with a learning rate that suits LoRA. Lab 05b goes through such a script line by line.
#
# ## What to remember
# - GRPO standardises rewards within a group, and broadcasts the result.
# - The ratio lets a batch be reused, the clip discourages large moves, and the KL penalty limits drift.
# - Apart from that penalty, the loss is zero at the start of every batch. Its gradient is not.
# ///
