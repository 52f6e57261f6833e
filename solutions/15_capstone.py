# /// chapter
# question = "How do you run a study of your own, on a pretrained model?"
# activity = "Run a study of your own in your own loop, on a pretrained model if you like"
# lecture_minutes = 30
# all_minutes = 75
# remark = "The [project](capstone.md) follows."
# objectives = "Check that a task and a machine suit a model. Tune two methods alike, and test on fresh seeds. Inspect the credit."
# misconceptions = "*The best run of a search is a fair result.* It was chosen for its luck. *The weights decide the memory.* Logits and activations often do."
# discuss = "If pass@1 rises and pass@k does not, has the model learned anything? What would make you abandon a planned run?"
# ///

# %% [markdown]
# # 15 · Capstone
#
# So far we have chosen the task, the model and the budget for you. Now you run the whole study, with the files that you wrote. A study has an order: **measure, cost, tune, test, inspect.**
#
# Every cell is the same on all three routes. Take the first to learn the steps, and then come back for another.
#
# | `ROUTE` | Model | Task | Needs |
# |---|---|---|---|
# | `"tiny"` | our tiny Qwen3 | arithmetic chains | about a minute, and no network |
# | `"cpu"` | SmolLM2-135M-Instruct | word problems of one step | a download of 270 MB, and an estimated hour or two |
# | `"gpu"` | Qwen3-0.6B | longer word problems | a GPU of 16 GB. We have never run this route |
#
# The numbers come from your own run, so this time it is you who must read them.

# %%
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import course
from course import views
from course.chapters.figures.capstone import weigh_a_pass
from course.chapters.frame import begin_chapter, checked
from course.chapters.pretrained import capstone_route
from course.experiments import mean_interval
from course.policies.causal_lm import pieces_of
from course.training.assessment import pass_at_k

profile = begin_chapter(15)

# %%
import grpo
import vineppo

ROUTE = "tiny"
model_name, draw, config = capstone_route(ROUTE)
draw_problem, held_out = grpo.split(draw, profile.size(64, smoke=2))
methods = {"GRPO": grpo.advantages, "VinePPO": partial(vineppo.vineppo, k=2)}

# %% [markdown]
# For a task of your own, replace `draw` with any function that takes a `random.Random` and returns a dictionary with a `"prompt"`, an `"answer"` and a `"solution"`. `grpo.split` tells problems apart by their solutions, so those must differ. Your `verify` wants a whole number after `Answer: `. For any other kind of answer, write a reward function, and give `train` the argument `collect_fn=partial(grpo.collect, reward_fn=yours)`. For another method, put your function in `methods`.
#
# ## 1 · Measure the starting model
#
# RL can only strengthen what the model sometimes does. The distance from pass@1 to pass@k, from lab 05c, is the gain that it could make just by turning the model's luckier completions into its usual ones.

# %%
model, tokenizer = grpo.load(model_name)
probe = grpo.collect(model, tokenizer, held_out[:16], replace(config, num_generations=8))
successes = probe.rewards.view(-1, 8).bool().cpu()
is_mixed = successes.any(dim=1) & ~successes.all(dim=1)
print(f"pass@1 {pass_at_k(successes, 1).mean():.2f}, pass@8 {pass_at_k(successes, 8).mean():.2f}")
print(f"{is_mixed.float().mean():.0%} of the groups have both a success and a failure.")
if ROUTE == "tiny" and profile.full_size:
    assert is_mixed.float().mean() > 0.5

# %% [markdown]
# If fewer than about a third of the groups are mixed, stop here. Make the task harder if the model always succeeds. If it never does, read its completions, and then make the task easier or begin with SFT.
#
# ## 2 · Work out the cost
#
# The weights of Qwen3-0.6B take 2.4 GB in float32, so 16 GB sounds generous. But your `completion_logprobs` gives a logit to each of 151,936 tokens, at every position, and the backward pass holds three such arrays. For one completion of 1,024 tokens that is $3 \times 4 \times 1{,}024 \times 151{,}936$ bytes, or 1.9 GB. (TRL avoids most of that, as lab 05b said, by working through them a piece at a time.) The activations take more still.
#
# **Predict first:** bfloat16 stores a number in two bytes. Will it halve all three bars?

# %%
weigh_a_pass()

# %% [markdown]
# It halves only the keys and values. The logits stay in float32, where small differences of probability survive. Your loop has no micro-batches, so if a batch does not fit, lower `config.prompts`.
#
# Time is easier to measure than to work out.

# %%
seconds = {}
for name, method in methods.items():
    started = time.perf_counter()
    grpo.train(model, tokenizer, draw_problem, replace(config, steps=2, learning_rate=0), method)
    seconds[name] = config.steps * (time.perf_counter() - started) / 2
    print(f"One run of {name} will take about {seconds[name]:.0f} s.")

# %% [markdown]
# ## 3 · Tune both, and test on fresh seeds
#
# Most comparisons are lost or won here. A method at its best learning rate will beat a baseline at a poor one, so both must get the same search. And the best result *of* that search is too high, since it was chosen partly for its luck. So choose on some seeds, and report others.
#
# ### Exercise 1: a fair study (20 minutes, 6 lines)
#
# `run(learning_rate, seed)` trains once, and returns the held-out success. Choose the learning rate with the best mean over the tuning seeds. Return it, with a tensor of its results on the fresh seeds. Runs are dear, so make no others.


# %%
@checked
def tune_and_test(
    run: Callable, learning_rates: list[float], tuning_seeds: list[int], fresh_seeds: list[int]
) -> tuple[float, Tensor]:
    ### BEGIN SOLUTION
    totals = {}
    for learning_rate in learning_rates:
        totals[learning_rate] = sum(run(learning_rate, seed) for seed in tuning_seeds)
    best = max(totals, key=totals.get)
    return best, torch.tensor([run(best, seed) for seed in fresh_seeds])
    ### END SOLUTION


# %% [markdown]
# **Predict:** write down now which method will end higher, and by how much it must lead before you would believe it.

# %%
trained = {}


def run(name: str, learning_rate: float, seed: int) -> float:
    trained[name], _ = grpo.load(model_name, seed)
    own = replace(config, learning_rate=learning_rate, seed=seed)
    grpo.train(trained[name], tokenizer, draw_problem, own, methods[name])
    return grpo.evaluate(trained[name], tokenizer, held_out, config.max_completion_length)[
        "success"
    ]


learning_rates = [config.learning_rate, 3 * config.learning_rate]
studies = {
    name: tune_and_test(partial(run, name), learning_rates, [0], [1, 2, 3]) for name in methods
}

# %% tags=["drawing"]
baseline, finer = (results for _, results in studies.values())
gain, half_width = mean_interval(finer - baseline)
views.table(
    ["method", "learning rate", "held-out success on the fresh seeds"],
    [
        [name, f"{best:g}", ", ".join(f"{x:.2f}" for x in results)]
        for name, (best, results) in studies.items()
    ],
    f"The second method's gain over the first is {gain:+.2f} ± {half_width:.2f}, for equal episodes. "
    "That is a 95% interval over three seeds.",
)

# %% [markdown]
# That study is too small, on purpose. Three seeds give a wide interval, and with two learning rates the best is always at the edge of the search. For your report, widen the search until the best is inside it, and take five fresh seeds if you can afford them. Keep what `train` returns, for the learning curves. The tokens of a step are its completions times `completions/mean_length`, plus any that your method samples or reads. Then compare for equal *cost* too, by giving the cheaper method more steps.
#
# ## 4 · Inspect the credit
#
# Success can rise while the advantages say nothing about single lines. Without the truth, fall back on its definition. `course.explain` measures a completion's values by rollouts, on any model, and spends them where the value changes.

# %%
failed = int((probe.rewards == 0).long().argmax())
problem = probe.problems[failed]
text = grpo.decode(tokenizer, probe.completion_ids, probe.completion_mask)[failed]


def reward_fn(completions: list, **columns: object) -> list[float]:
    texts = [c if isinstance(c, str) else c[0]["content"] for c in completions]
    return grpo.verify(texts, **columns)


found = course.explain(
    model,
    problem["prompt"],
    text,
    reward_fn,
    tokenizer=tokenizer,
    progress=False,
    answer=problem["answer"],
)
print(found)

# %% [markdown]
# Your method should blame the step that clearly fell. One completion can expose a bug, such as advantages that are shifted by a line, but it cannot rank methods.

# %% tags=["drawing"]
length = int(probe.completion_mask[failed].sum())
pieces = pieces_of(tokenizer, probe.completion_ids[failed, :length].tolist())
given = {name: method(probe)[failed, :length] for name, method in methods.items()}
views.Lens.of_tokens(
    pieces, given, reward=0, caption="The same completion, with each method's advantages."
)

# %% [markdown]
# ## 5 · Keep what you made
#
# `trained["GRPO"].save_pretrained("runs/my-adapter")` writes the LoRA weights. Whoever receives them needs the starting model and PEFT, and not this course.
#
# ### Your report
#
# Choose a route, a task and a method, and write at most four pages. In a class, follow your lecturer's brief. State the prediction that you made before training, and give learning curves, and the cost in episodes and in tokens. Show one completion on which the method agrees with `course.explain`, and one on which it does not. Say what else your gain might be: format, reliability, or the seed. A null result that is well measured is a good report.
#
# For a sense of scale, the manual has [our own short runs](../docs/results.md#on-a-pretrained-model) of each method on SmolLM2-135M.
#
# ## Summary
#
# - Measure first. Mixed groups say whether there is anything to learn from, and two steps say what a run will cost.
# - Give the baseline the same tuning, and report fresh seeds.
# - Where there is no truth, rollouts give reference values. Trust only the changes that exceed their noise.
#
# ### Questions to think about
#
# **1.** VinePPO's advantages usually agree with `course.explain`. Why is that weak evidence for VinePPO?

# %% [markdown]
# ### BEGIN SOLUTION
# They are the same estimator, with fewer and more rollouts. Agreement shows that the code is right, and that the few rollouts are enough. Only training can show that they are worth their tokens.
# ### END SOLUTION

# %% [markdown]
# **2.** We chose each learning rate on the same held-out problems that we report on. What is wrong with that, and how much does it matter here?

# %% [markdown]
# ### BEGIN SOLUTION
# The choice can fit those problems' quirks, which fresh seeds do not undo. With two learning rates it matters little. With a hundred settings it matters a great deal, and you need a third set of problems that is used only once.
# ### END SOLUTION

# /// slides
# ## A study has an order
# **Measure, cost, tune, test, inspect.**
#
# | Route | Model | Time |
# |---|---|---|
# | `tiny` | our tiny Qwen3 | a minute |
# | `cpu` | SmolLM2-135M | an estimated hour or two |
# | `gpu` | Qwen3-0.6B | never run by us |
#
# ## Is there anything to learn from?
# ![of the groups have both]()
# If few groups are mixed, change the task before you train.
#
# ## Training a completion takes far more memory than sampling it
# ![Training a completion takes far more]()
# Notes: Before you switch to bfloat16, ask whether it will halve all three bars.
#
# ## How can a comparison be unfair?
# . . .
# The baseline had less tuning.
# . . .
# The reported run is the one that won the search.
# . . .
# The budget that was held equal suits the new method.
#
# ## Tune both alike, and report fresh seeds
# ![The second method's gain]()
#
# ## Without the truth, fall back on its definition
# ![value before it]()
#
# ## Write your prediction down first
# Say which method will win, by which budget, and why.
# . . .
# A prediction that you make afterwards cannot fail, and so tests nothing.
#
# ## Your report is at most four pages
# - The prediction that you made before training.
# - Learning curves, and the cost in episodes and in tokens.
# - One completion on which the method agrees with rollouts, and one on which it does not.
#
# A null result that is well measured is a good report.
# ///
