# /// chapter
# question = "Can a teacher's probabilities, or a judge's verdicts, tell us which token went wrong?"
# activity = "Build on-policy distillation, let a model teach itself, and find how good a judge must be"
# lecture_minutes = 60
# all_minutes = 120
# remark = "The first half needs only the chapters up to 05. The second needs 16 and 17."
# objectives = "Derive dense credit from a reverse KL. Make a model its own teacher. Relate both to implicit rewards. Price a judge's errors."
# misconceptions = "*A teacher's credit is the true advantage.* It leads to the teacher, right or wrong. *More votes fix any judge.* They fix only independent errors."
# discuss = "When would you distil, and when run RL on the student? Which errors of a real judge would be worse than random ones?"
# ///

# %% [markdown]
# # 18 · Credit hidden in a model
#
# Rollouts are dear, and critics are slow to learn. But often some model already has an opinion about every token. It may be a larger one. It may be the same model, shown the answer. This chapter turns such opinions into credit, first by reading probabilities and then by asking for verdicts. It pays for its credit with **supervision**.
#
# Here is a real completion by a model of 360 million weights. A model five times as large has read it, and we show where it most disagreed.

# %%
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, policies, tasks, views
from course.chapters.english import SLIP
from course.chapters.experiments.credit_hidden_in_a_model import JUDGE_ERRORS, trained_teacher
from course.chapters.figures.credit_hidden_in_a_model import trust_the_judge
from course.chapters.frame import begin_chapter, checked
from course.rewards.judges import SimulatedJudge
from course.truth import enumerate_episodes, exact_truth, true_credit

profile = begin_chapter(18)

# %%
import grpo

# %% tags=["drawing"]
views.in_english(
    "distill",
    **SLIP,
    others=False,
    caption="The larger model objects most where the mistake begins, at the 12 of the second line. It also objects to some harmless words.",
)

# %% [markdown]
# ## A puzzle
#
# All three of these completions, which we wrote ourselves, are wrong. So GRPO has a zero-variance group, and learns nothing. We also have a **teacher**: the same tiny model, after it has been trained to solve about 85% of such problems. It cannot explain anything. All that it can do is give the probability of a token.
#
# **Predict:** how could you use it to find each completion's mistake? What will it think of the lines *after* the mistake?

# %%
task = tasks.ArithmeticChains(4)
policy = policies.load_language_policy("tiny")
teacher = trained_teacher(task, policy)
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
workings = [[2, 5, 8, 4], [9, 2, 6, 2], [9, 4, 7, 3]]
group = policy.replay(task, problem, [task.write(problem, working) for working in workings])
print(
    task.prompt(problem)
    + "\n".join(completion.replace("\n", " | ") for completion in group.completions)
)

# %% [markdown]
# Let both models read the first completion, and compare their probabilities for its results.

# %%
own, taught = (model.logprobs(group)[0].detach().exp() for model in (policy, teacher))
for t, token in enumerate(policy.token_texts(task, group)[0]):
    if token.startswith("x="):
        print(f"{token}:  student {own[t]:.3f}, teacher {taught[t]:.3f}")
assert (taught / own).argmin() == 3

# %% [markdown]
# They disagree about the wrong result, and about little else. The teacher does not mind the later lines, which follow soundly from a wrong start. That is the pattern of the true advantage, and it came from one reading of the completion, with no reward at all.

# %% tags=["drawing"]
views.diagram("distill")

# %% [markdown]
# ## On-policy distillation
#
# To **distil** is to train a student to match a teacher. The old way is to imitate the teacher's completions. But then the student practises only in states that the teacher reaches, and never learns what to do in its own. In **on-policy distillation** the student writes and the teacher reads.
#
# At each state $s$ of the student's own completions, we lower the **reverse KL** from the student $\pi$ to the teacher $\pi_T$:
#
# $$\mathrm{KL}(s) = \sum_a \pi(a \mid s)\, \big[\log \pi(a \mid s) - \log \pi_T(a \mid s)\big]. \tag{1}$$
#
# It is called reverse because the student's probabilities do the weighting. So the student is charged for saying what the teacher would not, and hardly at all for leaving out some of what the teacher would.
#
# ### Exercise 1: the loss (8 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# `log_softmax` over the last axis turns logits into log-probabilities. Sum over the vocabulary, and then take the mean of the real positions.
# </details>


# %%
@checked
def reverse_kl(student: Tensor, teacher: Tensor, mask: Tensor) -> Tensor:
    """Logits, (completions, time, vocabulary). Return the mean of (1) over the real positions."""
    ### BEGIN SOLUTION
    own = student.log_softmax(dim=2)
    taught = teacher.log_softmax(dim=2)
    each = (own.exp() * (own - taught)).sum(dim=2)
    return each[mask].mean()
    ### END SOLUTION


# %% [markdown]
# Where is the credit in that? Differentiate (1) by the product rule. One part is $\sum_a \pi \nabla \log \pi$, which is zero, as in chapter 01's proof about baselines. In the other, write $\nabla \pi = \pi \nabla \log \pi$:
#
# $$-\nabla\, \mathrm{KL}(s) = \sum_a \pi(a \mid s)\, \big[\log \pi_T(a \mid s) - \log \pi(a \mid s)\big]\, \nabla \log \pi(a \mid s). \tag{2}$$
#
# That is a policy gradient. Sample a token as usual, and give it the credit
#
# $$\hat A_t = \log \pi_T(a_t \mid s_t) - \log \pi(a_t \mid s_t). \tag{3}$$
#
# We call this the token's *gap*. It ignores how a token changes the later states, so unlike a reward it is never summed over the future.
#
# ### Exercise 2: check the derivation (12 minutes, 4 lines)
#
# Compute the right side of (2) at one state, with respect to the student's logits, and without autograd.
#
# <details><summary>Hint</summary>
#
# The gradient of $\log \pi(a)$ with respect to the logits is row $a$ of the identity matrix, minus the probabilities.
# </details>


# %%
@checked
def mean_update(student: Tensor, teacher: Tensor) -> Tensor:
    """Logits at one state, (vocabulary,). Return the same shape."""
    ### BEGIN SOLUTION
    probabilities = student.softmax(dim=0)
    gaps = teacher.log_softmax(dim=0) - student.log_softmax(dim=0)
    scores = torch.eye(len(student)) - probabilities
    return (probabilities * gaps) @ scores
    ### END SOLUTION


# %%
logits, wanted = torch.tensor([1.0, 0.0, -1.0], requires_grad=True), torch.tensor([0.0, 2.0, 0.0])
reverse_kl(logits[None, None], wanted[None, None], torch.tensor([[True]])).backward()
print("Minus the gradient of the KL:", -logits.grad)
print("The mean update from credit: ", mean_update(logits.detach(), wanted))
assert torch.allclose(-logits.grad, mean_update(logits.detach(), wanted), atol=1e-6)

# %% [markdown]
# ## Build it
#
# > **On-policy distillation.** For each batch:
# > 1. The student samples completions.
# > 2. The teacher scores every token of them, in one pass.
# > 3. Each token's advantage is its gap (3). If there is a reward too, some of GRPO's advantage may be added.
#
# ### Exercise 3: distillation in your loop (15 minutes, 5 lines)
#
# The teacher is a model like any other, so your `grpo.completion_logprobs` scores with it. The student's log-probabilities are in the batch. No gradient may reach the teacher.


# %%
@checked
def distillation(teacher_model: torch.nn.Module, outcome_weight: float = 0.0) -> Callable:
    """Return a function of a batch, which gives (completions, time)."""

    @torch.no_grad()
    def advantages(batch: grpo.Batch) -> Tensor:
        ### BEGIN SOLUTION
        tensors = batch.prompt_ids, batch.prompt_mask, batch.completion_ids, batch.completion_mask
        gaps = grpo.completion_logprobs(teacher_model, *tensors) - batch.logprobs
        return gaps * batch.completion_mask + outcome_weight * grpo.advantages(batch)
        ### END SOLUTION

    return advantages


# %% tags=["drawing"]
shown = views.lens(
    task,
    policy,
    group,
    {"distillation": distillation(teacher.model), "GRPO": grpo.advantages},
    caption="In a zero-variance group, the teacher finds the wrong result. GRPO gives every token zero. "
    "In completions 2 and 3 both models find the slip unlikely, so their gap says little about it.",
)
assert torch.tensor(shown.opening.credits["distillation"]).argmin() == 3
shown

# %%
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
trainee, tokenizer = grpo.load("tiny")
before = grpo.evaluate(trainee, tokenizer, held_out)["success"]
config = grpo.Config(steps=profile.size(40, smoke=1))
grpo.train(trainee, tokenizer, draw_problem, config, advantage_fn=distillation(teacher.model))
after = grpo.evaluate(trainee, tokenizer, held_out)["success"]
print(f"With no reward at all, held-out success goes from {before:.2f} to {after:.2f}.")
if profile.full_size:
    assert after > before + 0.15

# %% [markdown]
# ### It learns faster, as far as the teacher goes
#
# We train on chains of 8 operations, which the student solves about one time in four. The task suits the method, since a good teacher exists and shares the student's vocabulary. `course record teachers` tunes each learning rate and runs ten fresh seeds. The teacher's reading is on the bill, and its training is not. The knob is the teacher: the weak one keeps a third of its adapter.
#
# **Predict:** where will the weak teacher's student end up? Will GRPO pass it?

# %%
comparison = arena.recorded_comparison("teachers")

# %% tags=["drawing"]
assert all(comparison.gain("distillation", "GRPO", unit).low > 0 for unit in ("episodes", "tokens"))
assert max(run.success[-1] for run in comparison.runs("a weak teacher")) < 0.65
arena.learning_curves(
    comparison, "A good teacher beats GRPO by both budgets. A weak one is quick, and then stops."
)

# %% tags=["drawing"]
arena.against_the_first(comparison, "Distillation wins only when its teacher is good enough.")

# %% [markdown]
# The gap is not the true advantage. It is zero when the student matches the teacher, whether or not the teacher is right. Rewards can take a student past its teacher, which is what `outcome_weight` is for.
#
# ### On real text
#
# The benchmark holds every token's log-probability under SmolLM2-1.7B-Instruct.


# %%
def from_the_recorded_teacher(batch: grpo.Batch) -> Tensor:
    return (batch.recorded("teacher_logprobs") - batch.logprobs) * batch.completion_mask


english = {
    "distillation": arena.grade_in_english(from_the_recorded_teacher),
    "VinePPO, K = 2": arena.grade_in_english(arena.stored("vineppo", rollouts=2)),
    "GRPO": arena.grade_in_english(grpo.advantages),
}

# %% tags=["drawing"]
assert 0.15 < english["distillation"].agreement.low < english["VinePPO, K = 2"].agreement.low
arena.grade_table(
    english,
    "One reading by a larger model tells lines apart, though less well than two rollouts. Each of its tokens costs five times as much to compute.",
)

# %% [markdown]
# ## The model as its own teacher
#
# Suppose that there is no stronger model. A pretrained one becomes stronger when it is *shown* something: a solution, or the error message from its last attempt. So let the teacher be the same weights with a hint in the prompt. The student never sees the hint, and learns to write as if it had.
#
# **OPSD** shows the teacher the reference solution. **SDPO** needs no reference. It shows any feedback from the environment, and a *sibling*: another completion to the same problem that succeeded.
#
# Our tiny model never learned to read a hint. On SmolLM2-135M, shown the reference solution, the model [does improve](../docs/results.md#on-a-pretrained-model) without ever being told a reward. There is a price. The teacher knows where the completion *should* be, so after a slip it may object to a sound line, merely because that line is not in its hint.
#
# ## A teacher learned from outcomes
#
# With no stronger model and no hint, we can still *train* a teacher, from rewards. To see why its log-ratios would be credit, take a fork chain of five steps, with forks at the second and the fourth. We train a table by DPO on every pair of its 32 episodes. DPO is only ever told which *whole episode* is better.
#
# **Predict:** a walker takes the first fork rightly and the second wrongly. At which of its five steps will DPO have changed the policy?

# %%
chain = tasks.ForkChain(5, forks=[1, 3])
walk = chain.as_task()
every, _ = enumerate_episodes(walk, policies.TablePolicy(walk))
preferred = torch.sigmoid(every.rewards[:, None] - every.rewards)


def trained_by_dpo(beta: float) -> policies.TablePolicy:
    table = policies.TablePolicy(walk)
    optimizer = torch.optim.Adam(table.parameters(), 0.03 / beta)
    for _ in range(400):
        rewards = beta * (table.logprobs(every) - every.logprobs).sum(dim=1)
        optimizer.zero_grad()
        (-preferred * torch.nn.functional.logsigmoid(rewards[:, None] - rewards)).mean().backward()
        optimizer.step()
    return table.requires_grad_(False)


# %% [markdown]
# Chapter 16 found the best policy over whole completions. The same argument works one token at a time. Let $Q^*(s, a)$ be the most that can be earned after an action, net of the KL penalty still to come. Choosing the action is then chapter 16's problem, with $Q^*$ for the reward:
#
# $$\pi^*(a \mid s) = \pi_\text{ref}(a \mid s)\, e^{(Q^*(s, a) - V^*(s))/\beta}, \qquad V^*(s) = \beta \log \sum_a \pi_\text{ref}(a \mid s)\, e^{Q^*(s, a)/\beta}. \tag{4}$$
#
# $V^*$ is that chapter's $\beta \log Z$. Take logs, and write $\ell_t$ for one token's log-ratio:
#
# $$\beta\, \ell_t = Q^*(s_t, a_t) - V^*(s_t). \tag{5}$$
#
# **Where transitions are deterministic, $\beta$ times a token's log-ratio is its advantage**, in the problem with the KL penalty. That is the message of *From r to Q\** (Rafailov et al., 2024). For large $\beta$, $V^*$ becomes a plain mean under the reference, and (5) becomes the true advantage of chapter 02.


# %%
def implicit_credit(logprobs: Tensor, reference_logprobs: Tensor, beta: float) -> Tensor:
    """Both are (episodes, tokens). Return the same shape."""
    return beta * (logprobs - reference_logprobs)


# %%
reference = policies.TablePolicy(walk)
lost = reference.replay(walk, [chain.script(mistake_at=3)])
truth = exact_truth(walk, reference, lost)
read_out = {
    f"β = {beta}": implicit_credit(trained_by_dpo(beta).logprobs(lost), lost.logprobs, beta)
    for beta in (0.5, 2, 20)
}

# %% tags=["drawing"]
assert (read_out["β = 20"] - truth.advantages).abs().max() < 0.02
assert read_out["β = 0.5"][0, [0, 2, 4]].abs().max() < 0.02
views.lens(
    walk,
    reference,
    lost,
    read_out,
    truth,
    caption="DPO has found the two forks, and credits the good choice in a lost episode. "
    "As β grows, its credit becomes the true advantage.",
)

# %% [markdown]
# The log-ratio in (5) is called an **implicit reward**. Compare it with (3). It is a gap too, from a teacher that was fitted to outcomes, and measured against the reference. Two methods fit such a second policy $\pi_\phi$ as they go, on the episodes that RL produces anyway.
#
# **PRIME** takes a completion's summed log-ratios, times $\beta$, as the logit of its success, and fits that by cross-entropy. Each token's own term is then given as a reward.


# %%
def outcome_loss(log_ratios: Tensor, mask: Tensor, success: Tensor, beta: float) -> Tensor:
    """log_ratios: of the second policy to the reference, (completions, time). success: booleans."""
    rewards = beta * (log_ratios * mask).sum(dim=1)
    return F.binary_cross_entropy_with_logits(rewards, success.float())


# %%
second, seen = policies.TablePolicy(walk), reference.play(walk, [0], 256, seed=0)
optimizer = torch.optim.Adam(second.parameters(), 0.05)
for _ in range(100):
    optimizer.zero_grad()
    outcome_loss(second.logprobs(seen) - seen.logprobs, seen.mask, seen.success, 1.0).backward()
    optimizer.step()
gaps = (second.logprobs(lost) - lost.logprobs).detach()
print("The fitted teacher's gaps, on the lost walk:", gaps[0])
assert gaps[0].argmax() == 1 and gaps[0].argmin() == 3

# %% [markdown]
# From 256 outcomes it too has found both forks. It also blames an idle step: to score losers low it must make some action of theirs unlikely, and any will do. **iStar** fits $\pi_\phi$ by DPO instead. A step's reward is its summed gap, divided by the largest such sum, in size, of the whole *batch*. Call that $r_{i,k}$, for step $k$ of episode $i$. The credit then has two levels, like GiGPO's:
#
# $$\hat A_{i,k} = \big(R_i - \text{the mean of the other episodes}\big) + \big(r_{i,k} - \text{the mean of all the group's steps}\big). \tag{6}$$
#
# In the exercise, the batch is a single group.
#
# ### Exercise 4: two levels (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# `step_rewards[mask]` holds the real steps. The first bracket is chapter 05's RLOO.
# </details>


# %%
@checked
def two_level_advantages(rewards: Tensor, step_rewards: Tensor, mask: Tensor) -> Tensor:
    """One group. rewards: (episodes,). The others: (episodes, steps), and `step_rewards` are not
    yet scaled. Return (episodes, steps), with zero on padding."""
    ### BEGIN SOLUTION
    others = (rewards.sum() - rewards) / (len(rewards) - 1)
    scaled = step_rewards / step_rewards[mask].abs().max().clamp(min=1e-6)
    return ((rewards - others)[:, None] + scaled - scaled[mask].mean()) * mask
    ### END SOLUTION


# %%
walks = reference.replay(walk, [chain.script(mistake_at=step) for step in (3, None, 1)])
step_rewards = (second.logprobs(walks) - walks.logprobs).detach()
print("iStar's credit for it:", two_level_advantages(walks.rewards, step_rewards, walks.mask)[0])

# %% [markdown]
# Such a teacher reuses the information in your outcomes, and cannot add to it. Until the first wins arrive, it knows nothing.
#
# ## Asking a judge
#
# Instead of reading probabilities, we can ask a model whether each step is fine. The library's `judge=` takes any chat model, or chapter 17's verifier. Here we use a *simulated* judge. It knows the truth, and flips each verdict with a probability that we set.
#
# What should we do with the verdicts? The obvious answer is to give each step a score $p_k$ between −1 and 1, so that a completion earns their sum. Chapter 17 showed the danger: more steps, more reward. A chain of reasoning is only as good as its *worst* step. **PURE** keeps the sum, so that the usual returns still work, but shrinks every reward except the lowest:
#
# $$r_k = p_k\, \frac{e^{-p_k / \tau}}{\sum_j e^{-p_j / \tau}}, \qquad \tau = 0.1. \tag{7}$$
#
# The outcome is added at the last step, and a step's credit is its return minus a baseline.


# %%
def min_form(scores: Tensor, mask: Tensor, temperature: float) -> Tensor:
    """Both are (completions, steps). Return each step's reward, and zero on padding."""
    weights = (-scores / temperature).masked_fill(~mask, -torch.inf).softmax(dim=1)
    return scores * weights


# %% [markdown]
# **CAPO** uses a judge more bluntly. It samples several *critiques*, each a separate set of the judge's verdicts, and a step that most of them flag loses a point. Every token's reward is
#
# $$r = 2R - \mathbb 1[\text{its step is flagged}], \tag{8}$$
#
# and we then standardise those rewards within the group.


# %%
def voted_rewards(rewards: Tensor, flags: Tensor) -> Tensor:
    """rewards: (completions,). flags: booleans, (critiques, completions, steps). Return (completions, steps)."""
    is_flagged = flags.float().mean(dim=0) > 0.5
    return 2 * rewards[:, None] - is_flagged.float()


# %% [markdown]
# **Predict first:** with a perfect judge, which of the three rules singles out the wrong line of completion 3? Then make the judge worse, and give CAPO more votes.

# %%
steps = group.step_lengths > 0
outcomes = group.step_totals(group.rewards_by_token)


def credits_at(error: float, votes: int) -> dict[str, Tensor]:
    judge = SimulatedJudge(error)
    fine = torch.stack([judge(task, policy, group, seed).chances for seed in range(votes)])
    scores, capo = 2 * fine[0] - 1, voted_rewards(group.rewards, fine < 0.5)
    returns = {
        name: (rewarded + outcomes).flip(1).cumsum(dim=1).flip(1)
        for name, rewarded in [("sum", scores), ("PURE", min_form(scores, steps, 0.1))]
    }
    compared = {name: value - value.mean() for name, value in (returns | {"CAPO": capo}).items()}
    return {"verdict": scores, **compared, "true": group.step_totals(true_advantages)}


true_advantages = true_credit(task, policy, group).advantages
trust_the_judge([completion.split("\n") for completion in group.completions], credits_at)

# %% [markdown]
# The rows show each rule's reward, or return, minus the group's mean. A return charges a bad step to every step before it. CAPO charges only the step itself, on top of the outcome.
#
# ### How good must a judge be?
#
# We turn that dial in training, on a fork chain of 40 steps, where most early groups have zero variance. There are twenty seeds, and the learning rate is tuned afresh at every setting. CAPO has one critique.
#
# **Predict:** at what error rate does CAPO stop beating GRPO? A judge that is wrong half the time is a coin.

# %%
dial = arena.recorded_comparison("judge_accuracy")


def lead(method: str, error: float, unit: str) -> tuple[float, float, float]:
    name = f"{method}, {error}"
    return dial.gain(name, "GRPO", unit)


# %% tags=["drawing"]
def by_error(unit: str, title: str) -> views.Panel:
    lines = [views.Line("GRPO", (0, 0.4), (0, 0), dashed=True)]
    for method in ("CAPO", "PURE"):
        leads, *ends = zip(*(lead(method, error, unit) for error in JUDGE_ERRORS), strict=True)
        lines.append(views.Line(method, JUDGE_ERRORS, leads, ends))
    return views.Panel(lines, "the simulated judge's error rate", "gain in mean success", title)


if profile.full_size:
    gains = {m: [lead(m, e, "tokens")[0] for e in JUDGE_ERRORS] for m in ("CAPO", "PURE")}
    assert min(gains["CAPO"][:3]) > 0.2 and gains["PURE"][0] > 0 > max(gains["PURE"][1:])
    assert lead("CAPO", 0.0, "tokens")[1] < 0
views.plot(
    by_error("episodes", "for the same episodes"),
    by_error("tokens", "for the same tokens"),
    caption="On average CAPO keeps its gain with a judge that is wrong one time in five, and PURE needs one that is nearly perfect. The 95% intervals reach zero, because GRPO's runs vary so much that its learning rate may be an unlucky one.",
    alt="CAPO's gain is 0.29 with a perfect judge, 0.25 at an error of 0.2, and about half that "
    "beyond. PURE's is above zero with a perfect judge, and below it from 0.1 on.",
)

# %% [markdown]
# The answer depends on the *rule* as much as on the judge. CAPO keeps each verdict at its own step, so a wrong one is local noise that averages away. A minimum is decided by the single worst verdict, and over 40 steps a judge that errs one time in ten flags something in nearly every sound episode.
#
# But our judge's errors are independent, and **a real judge's are not**. It has blind spots: steps on which it is wrong every time that you ask. Say that on a fraction `shared` of the steps the critiques agree with each other, so that they are all wrong together with probability `error`. On the other steps each is wrong with that probability by itself.
#
# ### Exercise 5: what a vote can fix (10 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# On the independent steps, add up the binomial probabilities that more than half are wrong. `math.comb` counts the ways.
# </details>


# %%
@checked
def vote_error(error: float, votes: int, shared: float) -> float:
    """The probability that the majority of an odd number of critiques is wrong about a step."""
    ### BEGIN SOLUTION
    independent = 0.0
    for wrong in range(votes // 2 + 1, votes + 1):
        ways = math.comb(votes, wrong)
        independent += ways * error**wrong * (1 - error) ** (votes - wrong)
    return shared * error + (1 - shared) * independent
    ### END SOLUTION


# %% tags=["drawing"]
views.table(
    ["steps with shared errors", "1 critique", "3", "9", "99"],
    [
        [f"{shared:.0%}", *(f"{vote_error(0.2, n, shared):.1%}" for n in (1, 3, 9, 99))]
        for shared in (0, 0.5, 1)
    ],
    "Votes remove independent errors, and leave shared ones. Each critique is wrong one time in five.",
)

# %% [markdown]
# Training averages over batches just as a vote does over critiques. So a blind spot is never averaged away, and the policy can learn to use it. Take the curve above as the best case. *Credit Without Ground Truth* found real judges no better than chance at picking the steps that matter.
#
# ## In TRL
#
# TRL has a trainer for distillation. Its `beta` chooses the divergence, and is not the $\beta$ of (4). At 1.0 the loss is your `reverse_kl`, over the whole vocabulary, which has less noise than the sampled gap and takes more memory. It needs only prompts. Our tests run this script on a small model, and we have never run it on Qwen's own weights.
#
# ```python
# from datasets import Dataset
# from peft import LoraConfig
# from trl import DistillationConfig, DistillationTrainer
#
# from course.tasks import WordProblems
#
# task = WordProblems(steps=6, largest=9999)
# rows = [
#     {"prompt": [{"role": "user", "content": f"{question.text} {task.instructions}"}]}
#     for question in task.problems(200, seed=0)
# ]
#
# trainer = DistillationTrainer(
#     model="Qwen/Qwen3-0.6B",
#     teacher_model="Qwen/Qwen3-1.7B",
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=DistillationConfig(
#         output_dir="runs/qwen-distilled", beta=1.0, max_steps=100, learning_rate=1e-4,
#         per_device_train_batch_size=2, gradient_accumulation_steps=8,
#         max_completion_length=256, chat_template_kwargs={"enable_thinking": False}, bf16=False,
#     ),
# )
# trainer.train()
# trainer.save_model()
# ```
#
# To mix in a reward, give `CreditGRPOTrainer` your own `distillation(teacher_model, outcome_weight=1.0)` as its method. The [list of methods](../docs/methods.md) says how ours depart from their sources, and has their relatives: ITPO, SPRO, PRL, RED, T-REG, FinePO, InT, HICRA and StepAgent.
#
# ## What it spends
#
# Distillation spends a teacher, and one reading of each completion by it. Where a better model with the same vocabulary exists, it is the cheapest dense credit in this course. It fails where the student's route is not the teacher's, and it cannot pass the teacher.
#
# ## Summary
#
# - Lowering the reverse KL on the student's own completions is a policy gradient. A token's credit is its gap: the teacher's log-probability minus the student's.
# - The teacher may be a stronger model, the same model with a hint, or a model fitted to outcomes. The student goes where the teacher is.
# - A judge's independent errors average away. Its blind spots do not.
#
# ### Questions to think about
#
# **1.** The teacher is equally happy with eight opening words, and the student only ever uses one of them. How large is the reverse KL there, and the forward KL? Which would you rather lower?

# %% [markdown]
# ### BEGIN SOLUTION
# The reverse KL is $\log 8$, a small and finite price. The forward KL is infinite, since the student gives no probability to words that the teacher uses. A small student cannot copy everything. Under the reverse KL it can keep to the teacher's ways that it manages well, and under the forward KL it must spread itself over all of them.
# ### END SOLUTION

# %% [markdown]
# **2.** A self-teacher is shown the final answer, and a student has to guess it. What happens to the student's habit of working step by step?

# %% [markdown]
# ### BEGIN SOLUTION
# It may be worn away. A teacher that knows the answer has no need to work or to check, and finds it natural to state the answer at once. The student is pulled towards that confidence without the knowledge behind it. Hints that show the working are safer, and so is keeping the outcome in the credit.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - We read code or its documentation, and not the paper, for on-policy distillation (arXiv 2306.13649, in TRL), OPSD (2601.18734), SDPO (2601.20802), PRIME (2502.01456, in verl), iStar (2509.19199) and PURE (2504.15275).
# - We read parts of *From r to Q\** (2404.12358). Our account is second-hand for CAPO (2508.02298) and *Credit Without Ground Truth* (2608.19760).

# /// slides
# ## All three completions are wrong, so GRPO learns nothing
# ![think: a)]()
# We also have a **teacher**, which can give only the probability of a token.
#
# **How could it find each completion's mistake?**
#
# ## The teacher objects to the wrong result, and little else
# ![student 0.]()
# . . .
# The later lines follow soundly from a wrong start, and it does not mind them.
#
# That took one reading, and no reward.
#
# ## The student writes, and the teacher only reads
# ![In on-policy distillation]()
# Notes: Imitating the teacher's completions would train the student only in states that the teacher reaches.
#
# ## We lower the reverse KL, in the student's own states
# The student is $\pi$, the teacher $\pi_T$, and $a$ runs over the vocabulary.
#
# $$\mathrm{KL}(s) = \sum_a \pi(a \mid s)\, \big[\log \pi(a \mid s) - \log \pi_T(a \mid s)\big]$$
# . . .
# The student is charged for saying what the teacher would not.
#
# ## Its gradient is a policy gradient
# $$\nabla \mathrm{KL} = \sum_a \nabla \pi\, [\log \pi - \log \pi_T] + \sum_a \pi \nabla \log \pi$$
# . . .
# The last sum is zero. In the first, $\nabla \pi = \pi \nabla \log \pi$.
# . . .
# $$-\nabla \mathrm{KL} = \sum_a \pi\, [\log \pi_T - \log \pi]\, \nabla \log \pi$$
# . . .
# So a sampled token's credit is the bracket. We call it the **gap**.
#
# ## In a zero-variance group, the gap finds the mistake
# ![In a zero-variance group]()
# Notes: Then show completion 3. Both models find its slip unlikely, so the gap says little there. The gap is not the true advantage.
#
# ## What if the teacher is only a little better?
# We train on chains of 8 operations, in three ways:
# - GRPO, on the reward alone;
# - a good teacher, and no reward;
# - a weak teacher, and no reward.
#
# **Who leads early? Who leads at the end?**
#
# ## Distillation is quick, as far as the teacher goes
# ![A good teacher beats GRPO]()
#
# ## With a hint, a model can be its own teacher
# The teacher has the same weights, and more in its prompt.
# . . .
# - **OPSD** shows it the reference solution.
# - **SDPO** shows it feedback, and a sibling completion that succeeded.
# . . .
# The student never sees the hint, and learns to write as if it had.
#
# ## DPO sees only whole episodes. Where does it act?
# A walk has five steps, with forks at the second and the fourth.
#
# We train a table by DPO, on every pair of episodes.
#
# A walker takes the first fork rightly, and the second wrongly.
#
# **At which of its steps has DPO changed the policy?**
#
# ## DPO's log-ratios have found both forks
# ![DPO has found the two forks]()
#
# ## An implicit reward is a gap too, from a fitted teacher
# Penalise the KL from a reference $\pi_\text{ref}$, with weight $\beta$. The best policy $\pi^*$, with values $Q^*$ and $V^*$, has
#
# $$\beta\, [\log \pi^*(a \mid s) - \log \pi_\text{ref}(a \mid s)] = Q^*(s, a) - V^*(s)$$
# . . .
# **PRIME** fits such a policy to outcomes by cross-entropy, and **iStar** by DPO.
# . . .
# It reuses what your outcomes say, and cannot add to it.
#
# ## A judge gives verdicts. How should we turn them into rewards?
# - **A sum** of the steps' scores rewards needless lines.
# . . .
# - **PURE** keeps only the worst step's score.
# . . .
# - **CAPO** takes a point from each step that a vote of critiques flags.
#
# **Which will survive a judge that makes mistakes?**
#
# ## Three rules use the same verdicts differently
# ![One judge, and three ways]()
#
# ## CAPO bears a poor judge, and PURE does not
# ![On average CAPO keeps its gain]()
#
# ## A real judge has blind spots, which no vote fixes
# ![Votes remove independent errors]()
# Each critique is wrong one time in five. The table gives the vote's error.
# Notes: Training averages over batches as a vote does over critiques. So the last curve is the best case.
#
# ## TRL's trainer needs a teacher, and no reward
# ```python
# trainer = DistillationTrainer(
#     model="Qwen/Qwen3-0.6B",
#     teacher_model="Qwen/Qwen3-1.7B",
#     train_dataset=prompts,
#     args=DistillationConfig(beta=1.0),  # The reverse KL.
# )
# ```
#
# ## What to remember
# - A token's gap to a teacher is dense credit, from one reading.
# - The teacher may be stronger, or hinted, or fitted. The student goes where it is.
# - A judge's independent errors average away. Its blind spots do not.
# ///
