# /// chapter
# question = "How do you run a study of your own, on a pretrained model?"
# activity = "Run a study of your own, on a pretrained model if you like"
# lecture_minutes = 30
# all_minutes = 75
# remark = "The [project](capstone.md) follows."
# objectives = "Check that a task and a machine suit a model. Train beside GRPO, and inspect the credit. Report a gain with its interval."
# misconceptions = "*An interval over problems covers the seed.* It does not. *The weights decide the memory.* Logits and activations often do."
# discuss = "If pass@1 rises and pass@k does not, has the model learned anything? What would make you abandon a planned run?"
# ///

# %% [markdown]
# # 15 · Capstone
#
# So far we have chosen the task, the model and the budget for you, and the truth was nearly always at hand. Now you run the whole study. On a pretrained model nobody can compute the true credit, every episode costs real time, and the easiest thing to learn is often not the thing that you wanted to teach.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - tell, before training, whether a task suits a model and whether the run fits your machine;
# - train a finer method beside GRPO, and check its credit against rollouts;
# - report a gain with an honest interval, and save an adapter that others can load.
# </details>
#
# You need GRPO from chapter 04, and the chapter of the method that you pick.

# %% [markdown]
# ## Three routes
#
# Every cell below is the same on all three routes. Take the first to learn the steps, and then come back for one of the others.
#
# | Route | Model | Task | Needs |
# |---|---|---|---|
# | `"tiny"` | our tiny Qwen3 | arithmetic chains | a minute or two, and no network |
# | `"cpu"` | SmolLM2-135M-Instruct | short word problems | a download of 270 MB, and about an hour and a half on one core |
# | `"gpu"` | Qwen3-0.6B, or `COURSE_MODEL` | longer word problems | a GPU of 16 GB for an estimated hour |
#
# With `ROUTE = None` the profile decides: `"gpu"` if `COURSE_PROFILE` is `gpu`, and otherwise `"tiny"`. The numbers come from your own run, so this time it is you who must read them. We have never run this course on a GPU, or on Qwen's own weights.

# %%
import math
import time
from dataclasses import replace

import torch
from course.experiments.inspection import inspect_credit
from peft import AutoPeftModelForCausalLM
from torch import Tensor

from course import tasks, views
from course.chapters.experiments.capstone import choose_route
from course.chapters.figures.capstone import browse_credit, runs_table, weigh_a_pass
from course.chapters.frame import begin_chapter, checked
from course.experiments.pretrained import load_pretrained_run, run_folder, train_and_assess
from course.tasks.questions.stories import NAMES
from course.training.assessment import assess
from course.training.config import RunConfig
from course.training.estimates import estimate_memory
from course.training.runs import load_run

profile = begin_chapter(15)

# %%
ROUTE = None
route = choose_route(ROUTE)
print(f"Route '{route.name}': {route.model} on {route.task}, with {route.task_options}")

# %% [markdown]
# ## 1 · Choose a task
#
# A task for these methods needs a verifier that cannot be talked round, and a knob for difficulty. RREDCoT also needs reference solutions, and so does the warm-up of section 2. The two tasks below are generated on your machine, so no model has seen the very problems.

# %%
for name in ("word_problems", "countdown"):
    example_task = tasks.make_task(name)
    [problem] = example_task.problems(1, seed=1)
    print(f"--- {name}\n{example_task.prompt(problem)}{example_task.solution(problem)}")

# %% [markdown]
# There is also the text world, the school problems of GSM8K, and `"file"`, which reads questions and answers of your own from CSV, JSON or parquet. The [manual](../docs/pretrained.md#tasks) lists their knobs, and shows how to write [a task of your own](../docs/your-task.md). These need the `"cpu"` or the `"gpu"` route, after which you add a line such as the one below. The `"cpu"` route stops a completion at 40 tokens, so raise that too.
#
# ```python
# route = replace(route, task="countdown", task_options={"numbers": 3})
# route = replace(route, settings=route.settings | {"max_tokens": 100})
# ```
#
# ## 2 · Measure the starting model
#
# RL can only strengthen what the model sometimes does. A model that never succeeds gives only zero-variance groups, whose rewards are all equal, and so does one that always succeeds. The remedy for the second is a harder task. For the first it is an easier task, or a **warm-up**: a few steps of imitating reference solutions. The `"cpu"` route takes 20, after which the model needs no instructions in its prompt. The `"gpu"` route instead tries a few difficulties, and keeps one that gives mixed groups.

# %%
route = route.warmed_up()
start = route.config("grpo").build()
before = assess(start.task, start.policy, route.problems, route.samples)
del start  # On a GPU, its memory is needed.
print(f"Success {before.success()}, cut short {before.means['truncated']:.0%}")

# %% [markdown]
# `before.successes` has a row for each held-out problem, and a column for each of $n$ samples. The mean hides how they are spread. A model that solves 40% of the problems every time, and the rest never, gives only zero-variance groups and has nothing to learn from, while one that solves each problem 40% of the time is ideal.
#
# **pass@k** tells them apart. It is the chance that at least one of $k$ samples succeeds. If $f$ of a problem's $n$ samples failed, count the ways to pick $k$ that are all failures:
#
# $$\text{pass@}k = 1 - \binom{f}{k} \Big/ \binom{n}{k}. \tag{1}$$
#
# ### Exercise 1: pass@k (8 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# `math.comb(f, k)` takes Python integers, and is 0 when `k` exceeds `f`. Loop over the problems.
# </details>


# %%
@checked
def chance_in_k(successes: Tensor, k: int) -> Tensor:
    """successes: booleans, (problems, samples). Return each problem's pass@k, (problems,)."""
    ### BEGIN SOLUTION
    failures = (~successes).sum(dim=1).tolist()
    all_ways = math.comb(successes.shape[1], k)
    return torch.tensor([1 - math.comb(count, k) / all_ways for count in failures])
    ### END SOLUTION


# %%
ks = range(1, route.samples + 1)
room = float(chance_in_k(before.successes, ks[-1]).mean()) - before.success().value
print(f"pass@{ks[-1]} is {room:.2f} above pass@1")
if route.name == "tiny" and profile.full_size:
    assert room > 0.3

# %% [markdown]
# That distance is the gain that RL could make just by making the model's luckier completions into its usual ones. If it is near zero, stop here and change the task.
#
# ## 3 · Estimate the cost
#
# The weights of Qwen3-0.6B take 2.4 GB in float32, so 16 GB sounds generous. But the model gives a logit to each of its 151,936 tokens, at every position of every completion. Scoring with a gradient holds three such arrays at once, in float32.
#
# ### Exercise 2: how many completions fit? (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# A float32 number takes four bytes, and a gigabyte is $10^9$ bytes.
# </details>


# %%
@checked
def completions_that_fit(gigabytes: float, tokens: int, vocabulary: int) -> int:
    """How many whole completions of `tokens` tokens can have their logits scored at once?"""
    ### BEGIN SOLUTION
    return int(gigabytes * 1e9 // (3 * 4 * tokens * vocabulary))
    ### END SOLUTION


# %%
print(
    f"Completions of 1,024 tokens whose logits fit in 16 GB: {completions_that_fit(16, 1024, 151_936)}"
)

# %% [markdown]
# That is one group of eight, with nothing left for the model. And the logits are the smaller part, because the backward pass also needs the **activations**: the numbers that each layer computed, for the prompt's tokens too. So the library cuts every batch into passes that fit, and adds up their gradients.
#
# **Predict first:** bfloat16 stores a number in two bytes. Will it halve all three bars?

# %%
weigh_a_pass()

# %% [markdown]
# It halves only the *keys and values*. These are vectors that each layer keeps for every earlier token while it samples, and have nothing to do with $V$. The activations shrink by a fifth. The logits stay in float32, where small differences of probability survive.
#
# Time is easier to measure than to work out. Pick a method, and the next cell takes two steps of it and of GRPO. In a terminal, `course doctor --model M --method X --task T` gives the memory without loading any weights.
#
# ## 4 · Pick a method
#
# | Method | Consider it when | It pays with |
# |---|---|---|
# | `vineppo` | problems are scarce, and a completion can be resumed from its middle | many more sampled tokens |
# | `ppo`, `sp3o` | the run is long enough for a critic to learn | a second adapter, and its passes |
# | `rredcot` | every problem has a reference solution | scoring that reference many times |
# | `gigpo` | an agent keeps returning to the same states, as in the text world | almost nothing |
# | `agentprm` | you will also use the PRM for search | episodes to fit it on |
# | `delta` | you want to reweight tokens, and keep GRPO's signs | one more forward pass |

# %%
METHOD = "vineppo"
configs = {NAMES.get(name, name): route.config(name) for name in ("grpo", METHOD)}


def seconds_for_a_step(config: RunConfig) -> float:
    """The second step's, since the first includes setting up."""
    brief, clock = replace(config, settings=replace(config.settings, steps=2)), []
    brief.train(brief.build(), lambda _: clock.append(time.perf_counter()))
    return clock[1] - clock[0]


# %% tags=["drawing"]
rows = [
    [
        name,
        estimate_memory(c).peak / 1e9,
        c.settings.steps,
        c.settings.steps * seconds_for_a_step(c),
    ]
    for name, c in configs.items()
]
views.table(
    ["method", "estimated peak, GB", "steps", "projected seconds"],
    rows,
    "Know the bill before you run. The times leave out evaluation, and fitting a PRM.",
)

# %% [markdown]
# ## 5 · Train it beside GRPO
#
# Both runs start from the same weights, and take the same number of batches at the same learning rate, which we did not tune. Each lives in a folder under `runs`. If you interrupt this cell, run it again and it resumes.
#
# **Predict:** write down now which run will end higher, and by how much it must lead before you would believe it.

# %%
folders = {name: run_folder(config) for name, config in configs.items()}
sizes = route.problems, route.samples, route.rollouts
runs = {
    name: train_and_assess(config, folders[name], *sizes, before=before, progress=route.is_slow)
    for name, config in configs.items()
}
baseline, finer = (runs[name] for name in (NAMES["grpo"], NAMES.get(METHOD, METHOD)))

# %% tags=["drawing"]
runs_table(runs, "Equal batches need not mean equal tokens. Intervals are 95%.")

# %% [markdown]
# ## 6 · Inspect the credit
#
# Success can rise while the credit says nothing about single lines: chapter 06's critic was only a baseline, and PPO learned anyway. Without the truth, we fall back on its definition. Cut a completion before each line, let the model finish it many times, and take the mean reward as that state's value. These **reference values** are unbiased, and noisy. The method's credit is computed on one group, so if it whitens, a line that changed nothing need not get zero.

# %% tags=["drawing"]
views.credit_of(finer)

# %% [markdown]
# A line's reference credit is the difference of two such means. The **standard error** of a mean is the standard deviation of its samples over the root of their number. Write $e_j$ for that of the value before line $j$. The two means come from separate rollouts, so their variances add, and the difference has the standard error $\sqrt{e_j^2 + e_{j+1}^2}$. A change of less than twice that could well be noise.
#
# ### Exercise 3: which lines really mattered? (5 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# `values.diff()` gives the changes. `errors[:-1]` and `errors[1:]` belong to their two ends.
# </details>


# %%
@checked
def beyond_noise(values: Tensor, errors: Tensor) -> Tensor:
    """Both are (lines + 1,). Return booleans, (lines,): is the change over twice its error?"""
    ### BEGIN SOLUTION
    return values.diff().abs() > 2 * (errors[:-1] ** 2 + errors[1:] ** 2).sqrt()
    ### END SOLUTION


# %%
clear = beyond_noise(torch.tensor(finer.sample.values), torch.tensor(finer.sample.errors))
print("Lines whose change is beyond the noise:", [i + 1 for i, yes in enumerate(clear) if yes])

# %% [markdown]
# A method should blame the lines that clearly fell, and should not put large blame where the value clearly held. One episode can expose a bug, such as credit that is shifted by a line, but it cannot rank methods. VinePPO has only four rollouts here, and their noise can look just like that bug, so try several completions. Each seed in the next cell draws another failed completion, and shows at most six of its lines.

# %%
learner = load_run(folders[NAMES.get(METHOD, METHOD)])

# %% tags=["drawing"]
views.credit_of(replace(finer, sample=inspect_credit(learner, route.rollouts, seed=1)))

# %% [markdown]
# ## 7 · Evaluate
#
# Both models were measured on the same problems, and much of the spread in success comes from some problems being harder. So subtract first, problem by problem, and then take the standard error of the mean of those differences.
#
# ### Exercise 4: the error of a gain (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Average each problem's samples. Then the standard error is `.std()` over the root of the number of problems.
# </details>


# %%
@checked
def error_of_gain(before: Tensor, after: Tensor) -> Tensor:
    """Both are booleans, (problems, samples). Return the standard error of the gain in success."""
    ### BEGIN SOLUTION
    gains = after.float().mean(dim=1) - before.float().mean(dim=1)
    return gains.std() / len(gains) ** 0.5
    ### END SOLUTION


# %%
lead = finer.after.gain_over(baseline.after)
error = error_of_gain(baseline.after.successes, finer.after.successes)
print(f"{METHOD} minus GRPO: {lead}, with a standard error of {error:.3f}")

lines = []
for name, found in ({"start": before} | {n: run.after for n, run in runs.items()}).items():
    _, low, high = zip(*(found.pass_at(k) for k in ks), strict=True)
    lines.append(
        views.Line(name, ks, [chance_in_k(found.successes, k).mean() for k in ks], (low, high))
    )

# %% tags=["drawing"]
first, last = (finer.after.gain_over(before, k) for k in (1, ks[-1]))
views.plot(
    views.Panel(lines, "k, the number of tries", "pass@k on held-out problems", ylim=(0, 1.02)),
    caption=f"The finer method changed pass@1 by {first}, and pass@{ks[-1]} by {last}. Bands are "
    "95% intervals over problems.",
    alt="; ".join(f"{line.label} goes from {line.y[0]:.2f} to {line.y[-1]:.2f}" for line in lines),
)

# %% [markdown]
# Ask three things before you believe a gain.
#
# - **Is it only the format?** A model that learns to write "Answer:", or to stop in time, gains success and no skill. Compare `means["reward/format"]` and `means["truncated"]` before and after.
# - **Is it only sharpening?** If pass@1 rises and pass@k does not, the model has become more reliable at what it could already do. That is useful, but it is a smaller claim.
# - **Is it only the seed?** These intervals say how well we have measured *these two adapters*. They say nothing about what another run would give, and in earlier chapters seeds differed by far more. To compare methods, tune each, and repeat on five seeds.
#
# ## 8 · Save the adapter
#
# Each run's folder already holds `adapter/`, with the LoRA weights and the tokenizer. Whoever receives it needs the starting model and PEFT, the library that loads LoRA adapters, but not this course. After a warm-up, send the folder `runs/warmed-…` too: they load that model, and then call `PeftModel.from_pretrained(model, adapter)`. Check that it really is the model that you measured.

# %%
folder = folders[NAMES.get(METHOD, METHOD)]
trained = learner.policy
loaded = AutoPeftModelForCausalLM.from_pretrained(folder / "adapter", dtype=trained.model.dtype)
ids = torch.tensor([trained.encode(finer.sample.prompt)], device=trained.device)
with torch.no_grad():
    gap = (loaded.to(trained.device)(ids).logits - trained.model(ids).logits).abs().max()
megabytes = (folder / "adapter" / "adapter_model.safetensors").stat().st_size / 1e6
print(f"{folder.name}/adapter: {megabytes:.1f} MB, and its logits differ by at most {gap:.1g}")
assert gap < 1e-3

# %% [markdown]
# ## What we found on a pretrained model
#
# These are the runs that close the method chapters: SmolLM2-135M-Instruct on one CPU thread, after a warm-up, at one untuned rate. PPO's has the `"cpu"` route's task, and the other word problems are a step shorter. AgentPRM's count includes 768 episodes for its PRM.

# %%
recorded = {name: load_pretrained_run(method) for method, name in NAMES.items()}

# %% tags=["drawing"]
assert [name for name, run in recorded.items() if min(g.low for g in run.gains()) <= 0] == [
    name for name in recorded if name in ("PPO", "AgentPRM")
]
assert all(run.before.means.get("reward/format", 1) > 0.95 for run in recorded.values())
runs_table(
    recorded,
    "Six of the seven methods teach a pretrained model to solve more problems, on both seeds. On the "
    "word problems the format was nearly perfect from the start. Intervals are 95%, over problems.",
)

# %% [markdown]
# Do not read this as a ranking. Two seeds of one method can differ as much as two methods do. AgentPRM fell because its PRM could not tell right from wrong, as chapter 12 shows. The widget has one episode for each method. Compare the *shape* of its credit with what you saw on the tiny model.
#
# **Predict first:** which methods will give every line of a failed completion about the same blame?

# %%
browse_credit(recorded)

# %% [markdown]
# ## Summary
#
# - Measure first. The distance from pass@1 to pass@k says whether there is anything to learn from, and two steps say what the run will cost.
# - Where there is no truth, rollouts give reference values. Trust only the changes that exceed their noise.
# - Report a gain problem by problem, with its interval, and say what it might be instead: the format, sharpening, or the seed.
#
# ### Your report
#
# Take the `"cpu"` or the `"gpu"` route with a task and a method of your choice, and write two pages. State the prediction that you made before training, and the cost in episodes and in tokens. Show one episode on which the method's credit agrees with the reference, and one on which it does not. A null result that is well measured is a good report.
#
# ### Questions to think about
#
# **1.** VinePPO's credit usually agrees with the reference values. Why is that weak evidence for VinePPO?

# %% [markdown]
# ### BEGIN SOLUTION
# They are the same estimator, with fewer and more rollouts. Agreement shows that the code is right and that the few rollouts are enough. It does not show that this credit trains better than GRPO's for the tokens that it costs. Only the training runs can say that.
# ### END SOLUTION

# %% [markdown]
# **2.** Your interval for a gain is twice as wide as you can accept. Should you take four times the problems, or four times the samples of each?

# %% [markdown]
# ### BEGIN SOLUTION
# The problems. They cost the same, and four times the problems halves the error whatever its source. More samples shrink only the part that comes from luck within a problem, and leave the part that comes from the gain differing between problems. Extra samples are for pass@k, which needs at least $k$ of them.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - M. Chen and others (2021), *Evaluating Large Language Models Trained on Code*, arXiv 2107.03374, is the usual source for equation (1). Our account is second-hand.
# - K. Cobbe and others (2021), *Training Verifiers to Solve Math Word Problems*, arXiv 2110.14168, introduced GSM8K. Our account is second-hand.

# /// slides
# ## On a pretrained model, nobody hands you the truth
# So far we chose the task, the model and the budget, and could compute the true credit.
# . . .
# Now every episode costs real time, and the model may learn something that you did not mean to teach.
# . . .
# So a study has an order: **measure, cost, train, inspect, evaluate.**
#
# ## The same cells run on three routes
# | Route | Model | Task | Time |
# |---|---|---|---|
# | `tiny` | our tiny Qwen3 | arithmetic chains | a minute or two |
# | `cpu` | SmolLM2-135M | short word problems | an hour and a half |
# | `gpu` | Qwen3-0.6B | longer word problems | an estimated hour |
#
# Today's figures come from the `tiny` route.
# Notes: Take the first to learn the steps, and come back for one of the others.
#
# ## A task needs a firm verifier and a knob for difficulty
# The verifier must be one that cannot be talked round.
# . . .
# RL can only strengthen what the model sometimes does.
#
# - **It always succeeds?** Make the task harder.
# - **It never succeeds?** Make it easier, or give it a **warm-up**: a few steps of imitating solutions.
# Notes: Our word problems and Countdown are generated on the student's machine, so no model has seen the very problems. RREDCoT also needs reference solutions.
#
# ## Two models score 40%. Which can RL improve?
# **A** solves 40% of the problems every time, and the rest never.
#
# **B** solves each problem 40% of the time.
# . . .
# Only B. Every group of A's has equal rewards, and so gives no gradient.
# . . .
# The mean cannot tell them apart. We need a score that can.
#
# ## pass@k is the chance that one of $k$ samples succeeds
# Draw $n$ samples for a problem. Suppose that $f$ of them fail.
# . . .
# There are $\binom{n}{k}$ ways to pick $k$ of them, and $\binom{f}{k}$ of those hold only failures.
# . . .
# $$\text{pass@}k = 1 - \binom{f}{k} \Big/ \binom{n}{k}$$
# Notes: Check it at $k = 1$, where it is the share of successes. Then ask for pass@8 of the last slide's two models.
#
# ## The distance from pass@1 to pass@k is the room to learn
# On the `tiny` route, before any training:
# ![above pass@1]()
# . . .
# RL could gain that much just by making the model's luckier completions into its usual ones.
# . . .
# If it is near zero, stop and change the task.
#
# ## How many completions can a GPU of 16 GB score at once?
# The weights of Qwen3-0.6B take 2.4 GB. Its vocabulary has 151,936 tokens, and a completion is 1,024 tokens long.
# . . .
# Each position has a logit for every token. A gradient needs three such arrays, at four bytes a number.
# . . .
# ![whose logits fit]()
# That leaves nothing for the model.
# Notes: Take guesses first. Most people divide the memory by the weights.
#
# ## Training a completion takes far more memory than sampling it
# ![Training a completion takes far more]()
# Notes: Before you switch to bfloat16, ask whether it will halve all three bars. It halves only the keys and values, which each layer keeps while it samples. The activations, which the backward pass needs, shrink by a fifth. The logits stay in float32.
#
# ## Pick a method by what you can pay
# | Method | Consider it when | It pays with |
# |---|---|---|
# | VinePPO | problems are scarce | many more tokens |
# | PPO, SP³O | the run is long | a second adapter |
# | RREDCoT | you have solutions | scoring them often |
# | GiGPO | states recur | almost nothing |
# | AgentPRM | you will also search | episodes to fit it on |
# | DelTA | GRPO's signs will do | one more pass |
#
# ## Two steps tell you the bill before you run
# Time the second step of each method, and multiply.
# ![Know the bill]()
# **Now write down** which run will end higher, and by how much it must lead before you would believe it.
# Notes: The first step includes setting up. The prediction goes in the report.
#
# ## Equal batches need not mean equal tokens
# Both runs have the same start, the same number of batches and the same learning rate.
# ![Equal batches need not]()
# Notes: Point at the column of tokens before the column of gains. The rate was not tuned.
#
# ## Without the truth, fall back on its definition
# Success can rise while the credit says nothing about single lines. So inspect it.
# . . .
# Cut a completion before each line. Let the model finish it many times, and take the mean reward.
# . . .
# These **reference values** are unbiased, and noisy. A line's reference credit is the change across it.
# Notes: Show the notebook's lens here. The credit and the reference have different units, so compare patterns. One episode can expose a bug, such as credit that is shifted by a line. It cannot rank methods.
#
# ## Which changes in value are more than noise?
# Let $e_j$ be the standard error of the value before line $j$.
# . . .
# The values before and after a line come from separate rollouts, so their variances add.
# . . .
# Trust a change only if its size is more than
#
# $$2 \sqrt{e_j^2 + e_{j+1}^2}$$
#
# ## VinePPO agrees with the reference. Does that make it good?
# Suppose that its credit matches the reference values on every completion that you try.
# . . .
# They are the same estimator, with fewer and more rollouts.
# . . .
# Agreement shows that the code is right. Only training can show that the credit is worth its tokens.
#
# ## To measure a gain, subtract problem by problem
# Much of the spread in success comes from some problems being harder.
# . . .
# So test both models on the same $N$ problems. Let $d_i$ be the difference in success on problem $i$.
# . . .
# $$\text{gain} = \operatorname{mean}(d), \qquad \text{standard error} = \frac{\operatorname{std}(d)}{\sqrt N}$$
# Notes: Ask how to halve that error: four times the problems, or four times the samples? The problems. More samples shrink only the luck within a problem.
#
# ## Training raises pass@1 more than pass@8
# ![The finer method changed]()
#
# ## The gain's interval is above zero. What else could it be?
# Name three things, other than new skill.
# . . .
# **The format.** A model that learns to write "Answer:" gains success and no skill.
# . . .
# **Sharpening.** If pass@k stands still, it is only more reliable at what it could already do.
# . . .
# **The seed.** An interval over problems says nothing about another run.
# Notes: To compare methods, tune each, and repeat on five seeds.
#
# ## Your report is two pages
# - The prediction that you made before training.
# - The cost, in episodes and in tokens.
# - One episode on which the credit agrees with the reference, and one on which it does not.
#
# A null result that is well measured is a good report.
# Notes: Each run's folder holds an adapter, which loads without this course. Have them check that it is the model that they measured.
#
# ## What to remember
# - Measure first: the room from pass@1 to pass@k, and the cost of two steps.
# - Where there is no truth, rollouts give reference values. Trust only changes beyond their noise.
# - Report a gain with its interval, and say what it might be instead.
# ///
