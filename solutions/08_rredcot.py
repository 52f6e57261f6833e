# /// chapter
# question = "Can a known solution tell us which step went wrong?"
# activity = "Share out a completion's advantage with the help of a reference solution"
# lecture_minutes = 50
# all_minutes = 100
# remark = "It is a reconstruction."
# objectives = "Shape rewards without changing returns. Estimate a value from a reference solution. Share out an advantage. Say what the reference must cover."
# misconceptions = "*Return-equivalent means unbiased.* Not when each step gets only its own share. *An unlikely reference means a bad completion.* The completion may have a good route of its own."
# discuss = "Given solutions, why not simply imitate them? What happens to a completion that finds a better route than the reference?"
# ///

# %% [markdown]
# # 08 · RREDCoT
#
# Rollouts find the step that mattered, at tens of times the tokens. **RREDCoT** (reward redistribution for chain of thought; Ielanskyi et al., 2026) generates nothing extra. It pays with **supervision**: a *reference solution*, which is working that we know to be right.
#
# Here is a real completion, and the reference solution to its problem.
#
# **Predict:** you cannot do arithmetic, but you can ask the model how likely it finds any text. How would you find the bad line?

# %%
from functools import partial

import torch
from peft import LoraConfig
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from course import arena, experiments, policies, tasks, training, views
from course.chapters.english import SLIP, steps_table
from course.chapters.figures.rredcot import merge_the_segments
from course.chapters.frame import begin_chapter, checked
from course.chapters.pretrained import pretrained_choice, trl_recipe
from course.credit import RREDCoT

profile = begin_chapter(8)

# %%
import grpo
from ppo import td_errors  # Yours, from chapter 06.
from vineppo import number_steps  # And from chapter 07.

# %% tags=["drawing"]
steps_table(
    **SLIP, solution=True, caption="A real completion, under a solution that is known to be right."
)

# %% [markdown]
# After each line of the completion, paste in the *rest* of the reference. While the completion is on track, the reference follows naturally. After a mistake it no longer does, and the model finds it unlikely.
#
# ## What is the paper's, and what is ours
#
# This chapter is a **reconstruction**. We could read only the paper's abstract, and other people's summaries.
#
# | Piece | From |
# |---|---|
# | The model itself redistributes the reward, and generates nothing extra | The abstract |
# | Cut the completion at keywords, and merge the pieces by entropy | The summaries |
# | Value a prefix by the model's probability of a reference | The summaries |
# | Use the changes of that value to share out GRPO's advantage | One summary |
# | Score only the rest of the reference, by its tokens' mean probability | Us |
# | Divide the changes by their sum, unless they cancel | Us |

# %% tags=["drawing"]
views.diagram("rredcot")

# %% [markdown]
# ## Moving reward around
#
# Give each state a number $\Phi(s)$, its **potential**, and reward each step for the potential that it gains:
#
# $$r'_t = r_t + \Phi(s_{t+1}) - \Phi(s_t), \qquad \Phi = 0 \text{ after the end}. \tag{1}$$
#
# This is **potential-based shaping**. It is chapter 06's TD error, with $\Phi$ in the critic's place. Say that the potentials before three steps are 0.5, 0.8 and 0.1, and the answer is wrong. The shaped rewards are $+0.3$, $-0.7$ and $-0.1$.
#
# They add up to $-0.5$, which is $R - \Phi(s_0)$. That always happens, because every potential but the first comes once with a plus and once with a minus. The policy does not choose $s_0$, so every policy's expected return moves by the same constant. The best policy stays the best, for *any* $\Phi$.
#
# Two reward schemes that rank all policies alike in this way are **return-equivalent**. RREDCoT takes the idea from RUDDER (Arjona-Medina et al., 2019), which looks for the scheme in which no reward is delayed at all: after each step, the expected reward still to come is zero. With one reward at the end, that is equation (1) with $\Phi = V$.
#
# ### Return-equivalent does not mean unbiased
#
# The guarantee covers a learner that still adds up all the rewards after each step. RREDCoT gives each step only its *own* part.
#
# Take one fair choice. The good step leads to success 80% of the time, and the bad one 20%. In the good step's logit their scores are $+0.5$ and $-0.5$, so the true gradient is
#
# $$0.5 \times 0.5 \times (0.8 - 0.5) + 0.5 \times (-0.5) \times (0.2 - 0.5) = 0.15.$$
#
# **Predict:** put potentials in place of 0.8 and 0.2. What if they are equal? What if they are in the wrong order?

# %%
scores = torch.tensor([0.5, -0.5])
after_each_step = {"the true values": [0.8, 0.2], "flat": [0.5, 0.5], "ranked wrongly": [0.4, 0.6]}
gradients = {}
for name, potentials in after_each_step.items():
    own_part = torch.tensor(potentials) - 0.5
    gradients[name] = (scores * own_part).mean().item()

# %% tags=["drawing"]
assert torch.allclose(torch.tensor([*gradients.values()]), torch.tensor([0.15, 0.0, -0.05]))
views.table(
    ["potential", "after the good and the bad step", "mean gradient"],
    [[name, str(after), gradients[name]] for name, after in after_each_step.items()],
    "All three are return-equivalent, and one of them trains the model backwards. "
    "The true gradient is 0.15.",
)

# %% [markdown]
# So everything rests on the potential being close to the true value.
#
# ## A potential from the reference
#
# The value of a state is the probability of success from there. That is a sum over every continuation $e$ that reaches the right answer:
#
# $$V(s) = \sum_{\text{right } e} \pi_\theta(e \mid s). \tag{2}$$
#
# VinePPO estimates the sum by sampling. We already *know* one of its terms: the rest of the reference, $e^*$. Keep that one alone:
#
# $$\Phi(s) = \pi_\theta(e^* \mid s) = \prod_j \pi_\theta(e^*_j \mid s, e^*_{<j}). \tag{3}$$
#
# This **product** can only be too low. It is close when the reference is nearly the only way to succeed, as on our chains.
#
# In English there are thousands of ways to word a line. Suppose that each of 40 tokens has a probability of 0.7. Their product is below one in a million, before a mistake as well as after it. So our default is the **mean** of the tokens' probabilities, which stays near 0.7. It is no longer a probability of success, but it cannot vanish.
#
# ### Exercise 1: the potentials (30 minutes, 13 lines)
#
# The lists are given, with an entry for each step of each completion. `contexts[i]` holds the ids of the prompt and the steps so far, and `rests[i]` those of the rest of the reference. Score each rest after its context, in one batch.
#
# <details><summary>Hint 1</summary>
#
# Your `grpo.completion_logprobs` does the work, with the contexts as prompts and the rests as completions. As in chapter 07, `pad_sequence` pads each on its own side, and the same call on lists of ones gives the masks.
# </details>
# <details><summary>Hint 2</summary>
#
# A product of probabilities is the exponential of a sum of their logarithms. Leave the padding out of the sum, and out of the mean.
# </details>


# %%
@checked
@torch.no_grad()
def reference_potentials(batch: grpo.Batch, step_ids: Tensor, score: str) -> Tensor:
    """Return (completions, steps): Φ before each step. `score` is "product" or "mean"."""
    counts = (step_ids.amax(dim=1) + 1).tolist()
    contexts = []
    rests = []
    for row, count in enumerate(counts):
        prompt = batch.prompt_ids[row][batch.prompt_mask[row].bool()]
        lines = batch.problems[row]["solution"].splitlines(keepends=True)
        for step in range(count):
            is_before = (step_ids[row] < step) & batch.completion_mask[row].bool()
            contexts.append(torch.cat([prompt, batch.completion_ids[row, is_before]]))
            rest = "".join(lines[min(step, len(lines) - 1) :])
            rests.append(prompt.new_tensor(batch.tokenizer.encode(rest, add_special_tokens=False)))

    ### BEGIN SOLUTION
    def padded(rows: list[Tensor], side: str) -> tuple[Tensor, Tensor]:
        ones = [torch.ones_like(row) for row in rows]
        ids = pad_sequence(rows, batch_first=True, padding_side=side)
        return ids, pad_sequence(ones, batch_first=True, padding_side=side)

    context_ids, context_mask = padded(contexts, "left")
    rest_ids, rest_mask = padded(rests, "right")
    logprobs = grpo.completion_logprobs(batch.model, context_ids, context_mask, rest_ids, rest_mask)
    if score == "product":
        by_state = (logprobs * rest_mask).sum(dim=1).exp()
    else:
        by_state = (logprobs.exp() * rest_mask).sum(dim=1) / rest_mask.sum(dim=1)
    ### END SOLUTION
    return pad_sequence(by_state.split(counts), batch_first=True)


# %% [markdown]
# ## Sharing out the advantage
#
# The changes of potential could serve as advantages themselves. By the summaries, the paper is more careful. It keeps GRPO's advantage $\hat A$ for the completion, and uses the changes only to decide *where it goes*. Step $j$'s **share** is its part of the total change:
#
# $$\sigma_j = \frac{\Phi_{j+1} - \Phi_j}{R - \Phi_0}. \tag{4}$$
#
# In our example the changes were $+0.3$, $-0.7$ and $-0.1$, and the total $-0.5$. So the shares are $-0.6$, $1.4$ and $0.2$. They add up to 1, and one is negative. Multiplied by the failure's negative $\hat A$, that share *rewards* the sound first step.
#
# A step of $n_j$ tokens, in a completion of $n$, divides its share among them:
#
# $$\hat A_t = \hat A \,\sigma_j \,\frac{n}{n_j}. \tag{5}$$
#
# If the shares are in proportion to length, $\sigma_j = n_j / n$, this is GRPO again. Whatever they are, the completion's tokens add up to what GRPO gave them. So a poor potential misplaces the credit, but a right completion still gets more than a wrong one.
#
# Equation (4) needs a guard. Fall back on shares by length when the changes nearly cancel, so that their total is at most a tenth of their absolute sum. Do the same when the total's sign is opposite to $\hat A$'s, which would reverse every step's verdict. That cannot happen with rewards of 0 and 1, but it can with others.
#
# ### Exercise 2: share it out (25 minutes, 11 lines)
#
# `lengths` is given. It is 0 for a step that a completion does not have.
#
# <details><summary>Hint</summary>
#
# `td_errors(rewards, potentials, lengths > 0)` gives the changes. Choose each row's shares with `torch.where`, and copy them to the tokens with `gather`, as in chapter 07.
# </details>


# %%
@checked
def share_out(
    potentials: Tensor, rewards: Tensor, advantages: Tensor, step_ids: Tensor, mask: Tensor
) -> Tensor:
    """potentials: (completions, steps). rewards and advantages: (completions,).

    step_ids and mask are (completions, time), and so is the result.
    """
    lengths = torch.zeros_like(potentials).scatter_add(1, step_ids, mask.to(potentials.dtype))
    ### BEGIN SOLUTION
    changes = td_errors(rewards, potentials, lengths > 0)
    total = changes.sum(dim=1, keepdim=True)
    cancels = total.abs() <= 0.1 * changes.abs().sum(dim=1, keepdim=True)
    is_reversed = total * advantages[:, None] < 0
    size = lengths.sum(dim=1, keepdim=True)
    shares = torch.where(cancels | is_reversed, lengths / size, changes / total)
    by_step = advantages[:, None] * shares * size / lengths.clamp(min=1)
    return by_step.gather(1, step_ids) * mask
    ### END SOLUTION


# %% [markdown]
# Together they are the method.


# %%
def rredcot(batch: grpo.Batch, score: str = "mean") -> Tensor:
    step_ids = number_steps(batch)
    potentials = reference_potentials(batch, step_ids, score)
    advantages = grpo.advantages(batch)[:, 0]
    return share_out(potentials, batch.rewards, advantages, step_ids, batch.completion_mask)


# %% [markdown]
# The lens opens on a completion that gets a hard first line right, and then goes wrong at its third.
#
# **Predict first:** the mean is over *all* the tokens that are left, and the mistake spoils only one of them. Where will the mean put the blame?

# %%
task = tasks.ArithmeticChains(length=4, filler=0)
policy = policies.load_language_policy("tiny")
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
group = policy.replay(task, problem, [task.write(problem, w) for w in ([9, 2, 0, 6], [9, 2, 5, 1])])

# %% tags=["drawing"]
shown = views.lens(
    task,
    policy,
    group,
    {"by the product": partial(rredcot, score="product"), "by the mean": rredcot},
    caption="The product rewards the hard first line and blames the third, with no rollout. The "
    "mean blames the answer's line most, where the real reward arrives.",
)
product, mean = (torch.tensor(values) for values in shown.opening.credits.values())
assert product[0] > 0 and product.argmin() in range(8, 12) and mean.argmin() >= 16
shown

# %% [markdown]
# The mean is the safer score, and the blunter. Keep both in mind.
#
# ## Segments
#
# A long completion has too many lines to score. So RREDCoT merges them into a few **segments**, joining first the lines of which the model was surest. A line's entropy is the sum of its tokens'. Repeatedly merge the two neighbours with the lowest total, until few enough are left.
#
# ### Exercise 3: merging by entropy (15 minutes, 7 lines)
#
# With entropies $[2, 0.25, 0.5, 1.5, 1]$ and a target of 3, the second and third lines merge, and then take in the fourth. The sizes are $[1, 3, 1]$.
#
# <details><summary>Hint</summary>
#
# Keep two Python lists, of totals and of sizes. `min(range(...), key=...)` finds the pair, and takes the left one in a tie.
# </details>


# %%
@checked
def merge_lines(entropies: Tensor, target: int) -> Tensor:
    """entropies: (lines,). Return the number of lines in each segment, as a tensor."""
    ### BEGIN SOLUTION
    totals = entropies.tolist()
    sizes = [1] * len(totals)
    while len(totals) > target:
        left = min(range(len(totals) - 1), key=lambda i: totals[i] + totals[i + 1])
        totals[left] += totals.pop(left + 1)
        sizes[left] += sizes.pop(left + 1)
    return torch.tensor(sizes)
    ### END SOLUTION


# %% [markdown]
# **Predict first:** which lines merge first? What happens when the good line and the bad one share a segment?

# %%
merge_the_segments(task, policy, group, partial(rredcot, score="product"), merge_lines)

# %% [markdown]
# Our library's `RREDCoT` merges down to eight segments. The completions here are shorter than that, so your function can do without. The library's potential also mixes in the score of giving the answer at once, as the summaries describe. With `answer_weight=0` it is yours.
#
# ## In your own loop
#
# The dictionaries that `grpo.chain_problem` returns have held a `"solution"` all along.

# %%
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
trainee, tokenizer = grpo.load("tiny")
before = grpo.evaluate(trainee, tokenizer, held_out)["success"]
config = grpo.Config(steps=profile.size(80, smoke=2))
history = grpo.train(trainee, tokenizer, draw_problem, config, advantage_fn=rredcot)
after = grpo.evaluate(trainee, tokenizer, held_out)["success"]

# %% tags=["drawing"]
if profile.full_size:
    assert after > before + 0.2
views.training_curves(
    {"": history},
    ["reward"],
    f"RREDCoT trains in your loop. Held-out success goes from {before:.2f} to {after:.2f}.",
    smooth=5,
)

# %% [markdown]
# ## Where it is a bargain
#
# The paper's claim is that its changes of value agree with Monte Carlo's, at a fraction of the cost. We test that on three tasks. The first is our chains, with one sound route. The second puts a random filler word before each step, so that a route has many wordings. In the third, `reasoning`, a completion may also stop to check a step.
#
# Beside the product and the mean is a third score, which is ours. The **ratio** divides the product by the same text's probability after the reference's *own* first lines, and is capped at 1. Wording is just as unlikely after both, so it cancels.

# %% tags=["drawing"]
agreement = experiments.load_recording("agreement")
kinds = ["one route", "many wordings", "many routes"]


def agrees(kind: str, name: str) -> arena.Score:
    return arena.mean_score(agreement.finals(kind, f"{name}: agreement"))


def cost(name: str) -> float:
    return agreement.finals("one route", f"{name}: cost").mean()


assert agrees("one route", "product").low > agrees("one route", "Monte Carlo, K = 1").high
assert agrees("many wordings", "product").high < agrees("many wordings", "ratio").low
assert all(agrees(kind, "mean").value < agrees(kind, "GRPO").value for kind in kinds)
views.table(
    ["correlation with 32 rollouts", *kinds, "extra tokens"],
    [
        [name, *(arena.written(agrees(kind, name), ".2f") for kind in kinds), f"{cost(name):.0f}×"]
        for name in ("product", "ratio", "mean", "Monte Carlo, K = 1", "GRPO")
    ],
    "With one route, reading the reference beats a rollout, by the product. Many wordings ruin the product, and not the ratio. "
    f"The mean is always too blunt to beat GRPO. The 32 rollouts cost {cost('Monte Carlo, K = 32'):.0f}× the completions' own tokens. "
    "Ten seeds, with 95% intervals.",
)

# %% [markdown]
# Now for learning, on chains of 12 operations with one route. "RREDCoT" is the function that you wrote. The other variant is wholly ours: it takes the *product's* changes as the advantages, with no sharing. Bear in mind that only these two are given worked solutions.

# %% tags=["drawing"]
one_route = arena.recorded_comparison("one_route")
arena.learning_curves(
    one_route, "With one route, the product's own changes learn fastest. Your RREDCoT is near GRPO."
)

# %% tags=["drawing"]
assert (
    one_route.gain("the product, unshared", "GRPO").low > 0 > one_route.gain("RREDCoT", "GRPO").low
)
assert one_route.ranking()[0] == "the product, unshared"
arena.against_the_first(
    one_route, "The sharp score wins for equal episodes. The safe one shows no clear gain."
)

# %% [markdown]
# The unshared product even matches the oracle. So if your task truly has one route, use it. The next section shows why it is not the default.

# %% [markdown]
# ## Where it breaks: more ways to be right
#
# On `reasoning`, a completion may check a step, which the reference never does. From then on our pasted lines are out of step with it.

# %% tags=["drawing"]
puzzles = tasks.Reasoning(3)
reasoner = policies.load_language_policy("tiny-reasoner")
puzzle = tasks.Puzzle(start=4, operations=("+1", "+3", "-4"))
lines = puzzles.solution(puzzle).splitlines(keepends=True)
careful = "".join([*lines[:2], "wait, check b) plus-3 on 5: x=8\n", *lines[2:]])
checking = reasoner.replay(puzzles, puzzle, [careful])
blamed = views.lens(
    puzzles,
    reasoner,
    checking,
    {"by the ratio": RREDCoT(score="ratio", share_advantage=False, by_length=False)},
    caption="This right completion checks a step that the model often misreads. The ratio blames "
    "the check as if it were a fatal mistake.",
)
credits = blamed.opening.credits["by the ratio"]
assert "wait" in blamed.opening.pieces[credits.index(min(credits))]
blamed

# %% tags=["drawing"]
many_routes = arena.recorded_comparison("on_reasoning").only("GRPO", "RREDCoT")
assert (
    many_routes.gain("RREDCoT", "GRPO").value < 0
    and many_routes.gain("RREDCoT", "GRPO", "tokens").high < 0
)
arena.against_the_first(
    many_routes,
    "With many routes, your RREDCoT learns less than the GRPO whose advantage it shares out.",
)

# %% [markdown]
# Sharing out limits the harm, and does not remove it. Learning this task means learning to check, and the reference never does. We graded whole gradients here against the true one. The unshared ratio's pointed *backwards*, and yours points forwards, though less nearly than GRPO's. That is why the default shares. The [results](../docs/results.md#the-arena) have its figure.
#
# ## On real text
#
# The benchmark holds all three potentials, from SmolLM2-360M with one reference for each problem. They are recorded at every token, so we take each step's first.


# %%
def from_recorded_potentials(batch: grpo.Batch, score: str) -> Tensor:
    step_ids = batch.step_ids
    steps = torch.arange(step_ids.max() + 1)
    first_tokens = (step_ids[:, None] == steps[:, None]).long().argmax(dim=2)
    potentials = batch.recorded(f"potentials_{score}").gather(1, first_tokens)
    advantages = grpo.advantages(batch)[:, 0]
    return share_out(potentials, batch.rewards, advantages, step_ids, batch.completion_mask)


english = {
    f"by the {score}": arena.grade_in_english(partial(from_recorded_potentials, score=score))
    for score in ("mean", "product", "ratio")
}
english["VinePPO, K = 1"] = arena.grade_in_english(arena.stored("vineppo", rollouts=1))
english["GRPO"] = arena.grade_in_english(grpo.advantages)

# %% tags=["drawing"]
assert all(0 < english[f"by the {s}"].agreement.low < 0.2 for s in ("mean", "ratio"))
assert english["by the product"].agreement.low < 0
arena.grade_table(
    english,
    "The mean and the ratio carry a little information about real lines, and the product nearly vanishes. One rollout from each line does better, for fewer tokens.",
)

# %% [markdown]
# We chose the mean as the default on the benchmark's development split, where it was the best of the three. On the test split above it is not, which is what one should expect of differences within the noise.

# %% [markdown]
# In TRL the data set needs a column `solution`, which `trl_recipe` has.

# %%
qwen = pretrained_choice()  # None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    training.CreditGRPOTrainer(qwen, method=rredcot, peft_config=lora, **trl_recipe()).train()

# %% [markdown]
# ## What it spends
#
# RREDCoT spends a worked solution for every training problem, and reads the rest of it once for each segment. It is a bargain when you have solutions already, sampling is dear, and there are few ways to be right. It fails when the policy's route is not the reference's. Unlike the noise of rollouts, that error does not average away.
#
# One summary says that the model's own right completions can serve as references, which would remove the need for supervision. We have not tried that. For Qwen3-4B, on completions of up to 25,000 tokens, the summaries report gains over GRPO on four benchmarks and a loss on a fifth, at 1.5 to 2 times the cost and with no error bars.
#
# ## Summary
#
# - Any potential shifts every return by the same constant. Only the true value makes a step's own part its advantage.
# - A reference solution lets the model value a prefix by reading, with no generation.
# - Sharing out GRPO's advantage keeps each completion's total, which limits the harm of a poor potential.
# - Other wordings can be divided out. Other ideas cannot.
#
# ### Questions to think about
#
# **1.** All four completions of a group fail. What does your RREDCoT learn from them? What would the unshared changes learn?

# %% [markdown]
# ### BEGIN SOLUTION
# Yours learns nothing, since GRPO's advantage is 0 and there is nothing to share. The changes themselves still say where each completion left the reference, so that variant does learn from a zero-variance group. It is then closer to imitating the solution than to RL.
# ### END SOLUTION

# %% [markdown]
# **2.** The product never overestimates the value. Does that make its advantages safe?

# %% [markdown]
# ### BEGIN SOLUTION
# No. An advantage is a *difference* of two estimates, and if the first falls further short than the second, the difference is too high. With a filler word that has eight choices, every line removes one factor of 1/8 from the product. So the potential rises across a line for no better reason than that less text is left.
# ### END SOLUTION

# %% [markdown]
# ### Read the original
#
# M. Ielanskyi, K. Schweighofer, L. Aichberger and S. Hochreiter (2026), *RREDCoT: Segment-Level Reward Redistribution for Reasoning Models*, arXiv 2606.06475. Our account is second-hand, from summaries that may themselves be written by language models. If you can get the paper, look for three things that they leave open: how the shares are normalised, whether they can be negative, and what a failed completion gets.
#
# Section 4 of chapter 06's GAE paper derives equation (1). We know RUDDER, arXiv 1806.07857, from its abstract and its authors' blog. Its equivalence is strict, with equal returns, and it *replaces* the reward, which its authors distinguish from shaping. The mean probability as a score is from T. Yu et al. (2025), *RLPR*, arXiv 2506.18254, which we know second-hand.

# /// slides
# ## Can you find the bad line by reading alone?
# ![A real completion, under a solution]()
# Notes: Say now that this chapter is a reconstruction, from the abstract and from summaries.
#
# ## Paste in the rest of the reference after each line
# ![RREDCoT merges lines into segments]()
#
# ## Shaping moves reward, and keeps the best policy
# $$r'_t = r_t + \Phi(s_{t+1}) - \Phi(s_t)$$
# . . .
# Potentials of 0.5, 0.8 and 0.1, and a wrong answer. **What does each step get?**
# . . .
# $+0.3$, $-0.7$ and $-0.1$. They add up to $R - \Phi(s_0)$, for *any* $\Phi$.
#
# ## Is any potential safe as an advantage?
# . . .
# ![All three are return-equivalent]()
# Notes: The guarantee covers a learner that adds up all the later rewards. RREDCoT does not.
#
# ## A reference supplies one term of the value
# $$V(s) = \sum_{\text{right } e} \pi_\theta(e \mid s) \qquad \Phi(s) = \pi_\theta(e^* \mid s)$$
# . . .
# In English that product vanishes, so our default is the *mean* of the tokens' probabilities.
#
# ## The changes only share out GRPO's advantage
# $$\sigma_j = \frac{\Phi_{j+1} - \Phi_j}{R - \Phi_0} \qquad \hat A_t = \hat A \,\sigma_j \,\frac{n}{n_j}$$
# . . .
# Our example's shares are $-0.6$, $1.4$ and $0.2$. **What does the negative one do?**
# . . .
# It rewards a sound step of a failed completion.
#
# ## The product is sharp, and the mean is blunt
# ![The product rewards the hard first line]()
#
# ## Long completions are merged where the model was sure
# ![Sure lines merge first]()
#
# ## With one route, reading beats a rollout
# ![With one route, reading the reference]()
#
# ## A check that the reference lacks is blamed
# ![This right completion checks a step]()
#
# ## What to remember
# - RREDCoT pays with supervision: a solution for every problem.
# - Only the true value makes a step's own part its advantage.
# - Other wordings can be divided out. Other ideas cannot.
# Notes: To discuss: given solutions, why not simply imitate them?
# ///
