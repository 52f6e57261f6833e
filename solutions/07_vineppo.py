# /// chapter
# question = "What if we measure the value instead, by finishing the completion many times?"
# activity = "Measure values with your own rollouts, and count what they cost"
# lecture_minutes = 45
# all_minutes = 100
# exports = "vineppo.py"
# objectives = "Credit steps with differences of measured values. Derive their variance. Count their cost."
# misconceptions = "*Few rollouts mean bias.* They mean noise. *Fewer episodes mean less compute.* Count the rollouts' tokens."
# discuss = "Which budget is the right one to hold equal, for a start-up and for a hospital? Could the rollouts be trained on too?"
# ///

# %% [markdown]
# # 07 · VinePPO
#
# A robot cannot be put back where it was a minute ago, so it has to *learn* what that moment was worth. A language model can be put back. Its state is just the text so far, and we can hand it that text again as often as we like.
# **VinePPO** (Kazemnejad et al., 2024) therefore drops the critic, and *measures* each value. It pays for its credit with **rollouts**. (Papers also use that word for any sampled completion. Here it means one that starts part way through.)
#
# This completion ends in a wrong answer. Suppose that you cannot do arithmetic. You have only the model, and a verifier that marks final answers.
#
# **Predict:** how could you find the line that went wrong?

# %%
from functools import partial

from peft import LoraConfig

from course import arena, experiments, policies, tasks, training, views
from course.chapters.english import LATE_SLIP, steps_table
from course.chapters.figures.vineppo import grade_the_gradients, grow_the_vine
from course.chapters.frame import begin_chapter, checked, save_my_file
from course.chapters.pretrained import pretrained_choice, trl_recipe

profile = begin_chapter(7)

# %% tags=["export"]
"""VinePPO's advantages for grpo.py: values from rollouts."""

import grpo
import torch
from ppo import td_errors, whiten  # Yours, from chapter 06.
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

# %% tags=["drawing"]
steps_table(**LATE_SLIP, caption="A real completion that ends in a wrong answer.")

# %% [markdown]
# Cover it from each line onwards, let the model finish it 32 times, and count the successes.

# %% tags=["drawing"]
steps_table(
    **LATE_SLIP,
    value=True,
    caption="The guilty line is the one after which success stops being likely.",
)

# %% [markdown]
# That is the whole method, and the rest is bookkeeping.

# %% tags=["drawing"]
views.diagram("vineppo")

# %% [markdown]
# ## Steps, values and their differences
#
# Rollouts from before every token would cost too much, so VinePPO works with **steps**. For us a step is a line, with its line break.
#
# Let $s_j$ be the prompt with the first $j$ steps. Its **Monte Carlo value** is the mean reward of $K$ rollouts from there:
#
# $$\hat V(s_j) = \frac1K \sum_{k=1}^K R_k. \tag{1}$$
#
# A step's advantage is the change in value across it. After the last of $S$ steps there is nothing to estimate, because we know the reward:
#
# $$\hat A_j = \hat V(s_{j+1}) - \hat V(s_j), \qquad \hat A_{S-1} = R - \hat V(s_{S-1}). \tag{2}$$
#
# Say that 2, 3 and 0 of four rollouts succeed from before three steps, and the answer is wrong. The values are 0.5, 0.75 and 0, and so the advantages are $+0.25$, $-0.75$ and 0.
#
# This is chapter 06's TD error, with steps in place of tokens. A step's log-probability is the sum of its tokens', so every token of the step gets the whole of $\hat A_j$.
#
# ### Exercise 1: number the steps (10 minutes, 4 lines)
#
# A real tokenizer has many tokens with a line break in them, such as `".\n"`. So look at each token's text: `batch.tokenizer.decode([token])`. A token that holds a break is the last of its step.
#
# <details><summary>Hint</summary>
#
# A token's step is the number of breaks strictly before it. You counted end tokens in the same way in lab 04b.
# </details>


# %% tags=["export"]
@checked
def number_steps(batch: grpo.Batch) -> Tensor:
    """Return integers, (completions, time): each token's step from 0, and 0 on the padding."""
    ### BEGIN SOLUTION
    rows = batch.completion_ids.tolist()
    holds_break = [["\n" in batch.tokenizer.decode([token]) for token in row] for row in rows]
    breaks = torch.tensor(holds_break, device=batch.completion_ids.device).long()
    return (breaks.cumsum(dim=1) - breaks) * batch.completion_mask
    ### END SOLUTION


# %% [markdown]
# ### Exercise 2: from rollouts to advantages (15 minutes, 6 lines)
#
# A batch's completions have different numbers of steps, so `rewards_of_rollouts` is padded too. Give the padding's tokens 0, and create any new tensor on `step_ids.device`.
#
# <details><summary>Hint</summary>
#
# A completion has `step_ids.amax(dim=1) + 1` steps. From that, make a mask over the steps, and call your `td_errors`. Then `gather(1, step_ids)` copies each step's number to its tokens.
# </details>


# %% tags=["export"]
@checked
def vine_advantages(
    rewards_of_rollouts: Tensor, rewards: Tensor, step_ids: Tensor, mask: Tensor
) -> Tensor:
    """rewards_of_rollouts: (completions, steps, K). rewards: (completions,).

    step_ids and mask are (completions, time), and so is the result.
    """
    ### BEGIN SOLUTION
    values = rewards_of_rollouts.mean(dim=2)
    last_steps = step_ids.amax(dim=1, keepdim=True)
    step_mask = torch.arange(values.shape[1], device=values.device) <= last_steps
    by_step = td_errors(rewards, values, step_mask)
    return by_step.gather(1, step_ids) * mask
    ### END SOLUTION


# %% [markdown]
# The widget runs your function on the first $K$ of 64 rollouts, for a completion of the tiny model's.
#
# **Predict first:** what values can an estimate take at $K = 1$? Which state's estimate will be the last to settle?

# %%
task = tasks.ArithmeticChains(length=4, filler=0)
policy = policies.load_language_policy("tiny")
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
group = policy.replay(task, problem, [task.write(problem, w) for w in ([9, 4, 7, 3], [9, 2, 5, 1])])
grow_the_vine(task, policy, group.select([0]), vine_advantages)

# %% [markdown]
# ## Sampling the rollouts
#
# A rollout is a completion whose prompt already includes its first few steps. So your sampler from lab 04b does the work. Three things need care.
#
# - **Keep the token ids.** Decoding a prefix and encoding it again can split it differently.
# - **Grade the whole completion,** the prefix included, since the answer may be in either part.
# - **Keep the length limit.** The prefix has used some of it. A rollout that would pass the limit must be cut there, as the real policy would be.
#
# ### Exercise 3: the rollouts (35 minutes, 18 lines)
#
# The lists at the top are given, with one entry for each rollout. `begun[i]` holds the ids of the steps that rollout `i` starts with, and `rows[i]` is its row of the batch. Sample up to `batch.max_completion_length` new tokens for each, and leave their rewards in a flat list, `rewards`. The last lines put that back into a padded table.
#
# <details><summary>Hint 1</summary>
#
# A row's real prompt is `batch.prompt_ids[row][batch.prompt_mask[row].bool()]`. Join it to `begun[i]`. Then `pad_sequence(list_of_tensors, batch_first=True, padding_side="left")` pads, and the same call on lists of ones gives the mask.
# </details>
# <details><summary>Hint 2</summary>
#
# After `grpo.sample` and `grpo.mask_completions`, join each rollout's real tokens to `begun[i]`, cut the result to `batch.max_completion_length`, and decode it with `skip_special_tokens=True`. Grade with `batch.reward_fn(texts, **grpo.columns(problems))`, where each rollout has its row's problem.
# </details>


# %% tags=["export"]
@checked
def roll_out(batch: grpo.Batch, step_ids: Tensor, k: int) -> Tensor:
    """Return (completions, steps, k): the rewards of k rollouts from before each step."""
    counts = (step_ids.amax(dim=1) + 1).tolist()
    rows = []
    begun = []
    for row, count in enumerate(counts):
        for step in range(count):
            is_before = (step_ids[row] < step) & batch.completion_mask[row].bool()
            rows += [row] * k
            begun += [batch.completion_ids[row, is_before]] * k
    ### BEGIN SOLUTION
    contexts = []
    for row, prefix in zip(rows, begun, strict=True):
        prompt = batch.prompt_ids[row][batch.prompt_mask[row].bool()]
        contexts.append(torch.cat([prompt, prefix]))
    ids = pad_sequence(contexts, batch_first=True, padding_side="left")
    ones = [torch.ones_like(context) for context in contexts]
    mask = pad_sequence(ones, batch_first=True, padding_side="left")

    limit = batch.max_completion_length
    eos_id = batch.tokenizer.eos_token_id
    new_ids, _ = grpo.sample(batch.model, ids, mask, limit, eos_id)
    new_mask = grpo.mask_completions(new_ids, eos_id).bool()
    texts = []
    for prefix, new, real in zip(begun, new_ids, new_mask, strict=True):
        whole = torch.cat([prefix, new[real]])[:limit]
        texts.append(batch.tokenizer.decode(whole, skip_special_tokens=True))
    problems = [batch.problems[row] for row in rows]
    rewards = batch.reward_fn(texts, **grpo.columns(problems))
    ### END SOLUTION
    by_state = torch.tensor(rewards, device=step_ids.device).float().view(-1, k)
    return pad_sequence(by_state.split(counts), batch_first=True)


# %% [markdown]
# Now put the pieces together. As in PPO, the advantages are whitened. The rollouts are then thrown away, and only the completions are trained on.


# %% tags=["export"]
def vineppo(batch: grpo.Batch, k: int = 4) -> Tensor:
    step_ids = number_steps(batch)
    rollouts = roll_out(batch, step_ids, k)
    estimates = vine_advantages(rollouts, batch.rewards, step_ids, batch.completion_mask)
    return whiten(estimates, batch.completion_mask)


# %%
save_my_file("vineppo.py")  # Chapter 08 uses `number_steps`.

# %% tags=["drawing"]
shown = views.lens(
    task,
    policy,
    group,
    {"VinePPO, K = 32": partial(vineppo, k=32), "GRPO": grpo.advantages},
    caption="In one failed completion, VinePPO credits the first line and blames the second. GRPO "
    "cannot. Click the wrong number to see rollouts from before and after it.",
)
on_screen = shown.opening.credits["VinePPO, K = 32"]
assert on_screen[0] == max(on_screen) > 0 > on_screen[4] == min(on_screen)
shown

# %% [markdown]
# ## In your own loop
#
# We give both methods the same small batches, of 2 prompts with 4 completions each.

# %%
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
histories = {}
seconds = {}
success = {}
for name, method in {"GRPO": grpo.advantages, "VinePPO": vineppo}.items():
    trainee, tokenizer = grpo.load("tiny")
    success["before"] = grpo.evaluate(trainee, tokenizer, held_out)["success"]
    config = grpo.Config(steps=profile.size(100, smoke=2), prompts=2, num_generations=4)
    histories[name] = grpo.train(trainee, tokenizer, draw_problem, config, advantage_fn=method)
    success[name] = grpo.evaluate(trainee, tokenizer, held_out)["success"]

# %% tags=["drawing"]
if profile.full_size:
    assert success["VinePPO"] > success["before"] + 0.2
views.training_curves(
    histories,
    ["reward"],
    f"VinePPO trains in your loop. Held-out success goes from {success['before']:.2f} to "
    f"{success['VinePPO']:.2f}, and under GRPO to {success['GRPO']:.2f}. That is one seed each.",
    smooth=10,
)

# %% [markdown]
# ## Where it is a bargain
#
# The paper's case against a critic rests on two tests. Are the values near the truth? And, as in chapter 06, can they pick the best of five next steps? Here the critic has had 6,400 episodes of a policy that stands still.
#
# **Predict:** how many rollouts does it take to match it?

# %% tags=["drawing"]
values = experiments.load_recording("vine_values")
found = {
    name: [values.finals("values", f"{name}: {grade}") for grade in ("error", "picks")]
    for name in ("critic", "K = 1", "K = 3", "K = 9")
}
assert arena.mean_score(found["K = 9"][1] - found["critic"][1]).low > 0
assert found["K = 1"][0].mean() < found["critic"][0].mean()
views.table(
    ["values from", "mean absolute error", "picks a best next step"],
    [
        [name, *(arena.written(arena.mean_score(x), ".2f") for x in both)]
        for name, both in found.items()
    ],
    "Even one rollout is nearer the truth than the critic, and nine almost never choose wrongly. "
    f"Choosing at random scores {values.finals('values', 'chance: picks').mean():.2f}. "
    "Ten seeds, with 95% intervals.",
)

# %% [markdown]
# Better values should mean faster learning on a task like `reasoning`, where a few lines decide the outcome. Here $K = 9$, as in the paper.

# %% tags=["drawing"]
comparison = arena.recorded_comparison("on_reasoning").only("GRPO", "PPO", "VinePPO", "oracle")
assert comparison.gain("VinePPO", "PPO").low > 0 > comparison.gain("VinePPO", "GRPO", "tokens").high
arena.learning_curves(
    comparison, "For equal episodes VinePPO is ahead. For equal tokens it is behind."
)

# %% tags=["drawing"]
arena.against_the_first(comparison, "The two budgets give opposite answers.")

# %% [markdown]
# ## What it spends
#
# A completion of $S$ steps needs $K$ rollouts from each of $S$ states, and on average a rollout writes half a completion. That is about $KS/2$ generated tokens for each token that we train on. With $K = 9$ and ten steps, it is 45.
# A longer completion has both more steps and longer rollouts, so the cost grows with the *square* of its length.
#
# So VinePPO is a bargain when *problems* or *updates* are scarce and sampling is cheap. Sampling is often cheaper than its token count suggests: the paper reports reaching PPO's best score in less time by the clock. It fails when sampling is what you are short of.
#
# ### Why not take fewer rollouts?
#
# A rollout from a state of true value $V$ is a coin that lands on 1 with probability $V$, so the mean of $K$ has variance $V(1 - V)/K$. An advantage is the difference of two independent means, and their variances add:
#
# $$\operatorname{Var}(\hat A_j) = \frac{V_j (1 - V_j) + V_{j+1} (1 - V_{j+1})}{K}. \tag{3}$$
#
# Take a step that changes nothing, at $V = 0.5$. Its estimate has a variance of $0.5/K$. GRPO's estimate for it, $R - V$, has a variance of 0.25. So below $K = 2$, VinePPO is *noisier* than broadcasting.
# It is still unbiased, because each rollout is a fair sample. Saving tokens by rolling out only from the *first* few steps is another matter: the later steps then get no credit, so nothing ever corrects them. This table grades whole gradients on a fork chain.

# %% tags=["drawing"]
table, grades = grade_the_gradients(batches=profile.size(500, smoke=4))
if profile.full_size:
    assert all(grades[f"K = {k}"].cosine > 0.98 for k in (1, 2, 9))
    assert grades["K = 9"].noise < grades["RLOO"].noise < grades["K = 1"].noise
    assert (
        grades["K = 9, the first 4 steps only"].cosine
        < 0.8
        < 0.98
        < grades["K = 9, joined into 4 steps"].cosine
    )
table

# %% [markdown]
# ## On real text
#
# The benchmark holds twelve further rollouts from before each step, apart from the reference's own. `batch.rollout_rewards(k)` hands them to your function, so nothing is sampled now. Its batch also has `step_ids` ready.


# %%
def from_recorded_rollouts(batch: grpo.Batch, k: int) -> Tensor:
    return vine_advantages(
        batch.rollout_rewards(k), batch.rewards, batch.step_ids, batch.completion_mask
    )


english = {
    f"K = {k}": arena.grade_in_english(partial(from_recorded_rollouts, k=k)) for k in (1, 2, 4, 9)
}
english["PPO, λ = 0"] = arena.grade_in_english(arena.stored("ppo", lam=0))

# %% tags=["drawing"]
agreements = [grade.agreement.value for grade in english.values()]
assert agreements[:4] == sorted(agreements[:4]) and agreements[3] > agreements[4]
arena.grade_table(
    english, "Each further rollout buys better credit, and the last column is the price."
)

# %% tags=["drawing"]
views.in_english(
    "GRPO",
    **LATE_SLIP,
    VinePPO=partial(from_recorded_rollouts, k=4),
    caption="Four rollouts find the guilty line. In other completions you will see their noise blame a sound one.",
)

# %% [markdown]
# To ask the same of your own model and completion, call [`course.explain`](../docs/diagnose.md). To train with your function in TRL:

# %%
qwen = pretrained_choice()  # None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    training.CreditGRPOTrainer(qwen, method=vineppo, peft_config=lora, **trl_recipe()).train()

# %% [markdown]
# ### How ours departs from the paper
#
# - The paper's critic chose among next steps at about chance. Ours does better, on a far easier task.
# - Its code gives a line break to the step that follows it, and restarts from text. We end a step with its break, and restart from token ids.
# - It samples at a temperature of 0.6, adds a small KL penalty, and makes two passes over batches of 512.
# - Your `roll_out` reads every prefix afresh. Our library's `VinePPO` reads a shared prefix once, which matters on a large model.
#
# ## Summary
#
# - A text state can be restored, so its value can be sampled. Differences of sampled values are unbiased, with an error that falls as $1/\sqrt K$.
# - A few rollouts are closer to the truth than a critic is after thousands of episodes.
# - They cost about $KS/2$ times the tokens. Always ask which budget a comparison holds equal.
#
# ### Questions to think about
#
# **1.** Two neighbouring advantages share one estimate. How are their errors related, and what does that look like in the lens at $K = 1$?

# %% [markdown]
# ### BEGIN SOLUTION
# The estimate enters one with a plus and the other with a minus, so their errors are negatively correlated. One lucky rollout shows up as a step with $+1$ followed by a step with $-1$. The pair cancels in the total, but each pushes on different tokens.
# ### END SOLUTION

# %% [markdown]
# **2.** The paper finds 70 to 90% of its estimates within 0.05 of the truth, with $K = 9$. What does that tell you about its states?

# %% [markdown]
# ### BEGIN SOLUTION
# Most must have values near 0 or 1. Nine rollouts give multiples of 1/9, so at a true value of 0.5 *no* estimate is within 0.05: the nearest are 0.444 and 0.556. The figure describes the task as much as the method.
# ### END SOLUTION

# %% [markdown]
# ### Read the original
#
# A. Kazemnejad et al. (2024), *VinePPO: Refining Credit Assignment in RL Training of LLMs*, arXiv 2410.01679. Section 4 is the method: its equations 5 and 6 are our (1) and (2). Section 6.2 has the comparison by the clock, and section 7 the two tests of the critic.

# /// slides
# ## How could you find the line that went wrong?
# You cannot do arithmetic. You have the model, and a verifier for final answers.
# ![A real completion that ends]()
#
# ## Finish it many times from before each line
# ![The guilty line is the one]()
# Notes: A robot cannot be put back where it was. A language model can: its state is the text so far.
#
# ## VinePPO measures what PPO learns
# ![VinePPO measures a value]()
#
# ## A step's advantage is a difference of two means
# $$\hat V(s_j) = \frac1K \sum_{k=1}^K R_k \qquad \hat A_j = \hat V(s_{j+1}) - \hat V(s_j)$$
# . . .
# Of four rollouts, 2, 3 and 0 succeed, and the answer is wrong. **What does each step get?**
# . . .
# $+0.25$, $-0.75$ and 0.
# Notes: The error of each mean falls as $1/\sqrt K$.
#
# ## More rollouts narrow each estimate
# ![More rollouts narrow]()
#
# ## It can praise a line of a failed completion
# ![In one failed completion]()
#
# ## How many rollouts match a trained critic?
# . . .
# ![Even one rollout is nearer]()
#
# ## The answer depends on the budget
# ![For equal episodes VinePPO]()
# Notes: Ask which budget a start-up should hold equal, and which a hospital.
#
# ## Rollouts cost $KS/2$ times the tokens
# There are $K$ from each of $S$ steps, and each writes half a completion.
# . . .
# With fewer, the noise grows:
#
# $$\operatorname{Var}(\hat A_j) = \frac{V_j (1 - V_j) + V_{j+1} (1 - V_{j+1})}{K}$$
#
# ## Few rollouts mean noise, and not bias
# ![Any K points the right way]()
#
# ## On real text, credit improves with every rollout
# ![Each further rollout buys]()
#
# ## What to remember
# - A text state can be restored, so its value can be sampled.
# - A few rollouts beat a critic, and cost many times the tokens.
# - Ask which budget a comparison holds equal.
# ///
