# /// chapter
# question = "Can a known solution tell us which step went wrong?"
# activity = "Share out the reward with the help of a reference solution"
# lecture_minutes = 55
# all_minutes = 100
# remark = "It is a reconstruction."
# objectives = "Shape rewards without changing returns. Merge segments by entropy. Estimate a value from a reference."
# misconceptions = "*Return-equivalent means unbiased.* Not when each step gets only its own share. *An unlikely reference means a bad completion.* The completion may have a good route of its own."
# discuss = "Given solutions, why not simply imitate them? What happens to a completion that finds a better route than the reference?"
# ///

# %% [markdown]
# # 08 · RREDCoT
#
# Rollouts find the step that mattered, at some fifty times the tokens. **RREDCoT** (reward redistribution for chain of thought; Ielanskyi et al., 2026) generates nothing extra.
# It shows the model a known solution, and asks after each part of the completion: how likely do you find this solution now? Each part is credited with the change in that answer.
#
# This chapter is a **reconstruction**: we could read only the paper's abstract and summaries of it. The outline is the paper's, and the formulas are ours.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - move reward around an episode without changing the best policy, and explain why that can still bias the gradient;
# - cut a completion into segments by keywords and entropy;
# - estimate values from a reference solution, build RREDCoT on them, and say what it needs from that solution.
# </details>
#
# You need GRPO from chapter 04, and differences of values from chapter 07.

# %% [markdown]
# ## A puzzle
#
# A **reference solution** is working that we know to be right. It has nothing to do with chapter 04's reference policy or reference values. We take one, and a completion of ours that goes wrong at its third line. After each line of the completion we will paste in the *rest* of the reference, and look at the model's probability for the next result in it.
#
# **Predict:** where will that probability fall?

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.chapters.figures.rredcot import merge_the_segments
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.credit.rredcot import RREDCoT
from course.episodes import Episodes
from course.losses import LossSettings
from course.truth import enumerate_episodes, exact_truth

profile = begin_chapter(8)

# %%
task, policy = tasks.ArithmeticChains(length=6, filler=0), policies.load_language_policy()
context = Context(task, policy)
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4", "+3", "*3"))
right = task.solution(problem)
group = policy.replay(task, problem, [right, task.rewrite(problem, right, step=2, result=0)])
wrong, lines = group.select([1]), right.splitlines(keepends=True)

# Before line k of the completion, paste in the reference from its own line k.
rests = [policy.encode("".join(lines[k:])) for k in range(len(lines))]
states = policies.Prefixes.before_steps(wrong)
logprobs = context.score_continuations(wrong, states, rests)  # A line's result is its token 2.
for k, written in enumerate(wrong.completions[0].splitlines()[:5], start=1):
    print(f"after  {written},  the result in  {lines[k].strip()}  gets {logprobs[k, 2].exp():.2f}")
assert logprobs[1:3, 2].exp().min() > 0.3 and logprobs[3:6, 2].exp().max() < 0.05

# %% [markdown]
# From the mistake onwards, the reference no longer follows from what is written. We have found the bad line by reading alone. Before we build on that, we need to know what happens when reward is moved from the end of an episode to its middle.

# %% tags=["drawing"]
views.diagram("rredcot")

# %% [markdown]
# ## Moving reward around
#
# Give each state a number $\Phi(s)$, its **potential**, and pay each step for the potential that it gains:
#
# $$r'_t = r_t + \Phi(s_{t+1}) - \Phi(s_t), \qquad \Phi = 0 \text{ after the end}. \tag{1}$$
#
# This is **potential-based shaping**. The sum telescopes, so every episode's new return is $R - \Phi(s_0)$. The starting state is not the policy's choice, so every policy's expected return moves by the same constant, and the best policy stays the best. This holds for *any* $\Phi$.
#
# ### Exercise 1: shaping (5 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# It is chapter 06's TD error, with $\Phi$ in the place of the critic.
# </details>


# %%
@checked
def shaped_rewards(rewards: Tensor, potentials: Tensor) -> Tensor:
    """Both have shape (time,). potentials[t] belongs to the state before step t."""
    ### BEGIN SOLUTION
    return rewards + F.pad(potentials[1:], (0, 1)) - potentials
    ### END SOLUTION


# %% [markdown]
# RUDDER (Arjona-Medina et al., 2019) calls two reward schemes **return-equivalent** if every policy has the same expected return under both. Hand $\Phi(s_0)$ back at the first step, and shaping is such a scheme.
# RUDDER then asks for the *best* redistribution: one after which the expected reward still to come is always zero, so that nothing is delayed.
#
# The potential $\Phi = V$ does that. The shaped rewards after step $t$ add up to the real rewards still to come minus $V(s_{t+1})$, and by the definition of $V$ the mean of that is zero. In a world without luck, each step's shaped reward is then its true credit.
# We test both claims on every episode of a small fork chain.

# %%
chain = tasks.ForkChain(horizon=6, forks=3)
walk = chain.as_task()
walker = policies.TablePolicy(walk, chain.logits(skill=0.7))
listed, chances = enumerate_episodes(walk, walker)
truth, arbitrary = exact_truth(walk, walker, listed), torch.linspace(0, 1, walk.state_count)

still_to_come = {}
for name, phi in {"arbitrary": arbitrary[listed.states], "V": truth.values}.items():
    shaped = torch.stack(list(map(shaped_rewards, listed.token_rewards, phi)))
    assert torch.allclose(shaped.sum(dim=1) + phi[:, 0], listed.rewards, atol=1e-5)
    went_right = listed.tokens[:, 0] == 1
    later = shaped[went_right, 1:].sum(dim=1).double()
    still_to_come[name] = float(chances[went_right] @ later / chances[went_right].sum())
    moved = (shaped.sum(dim=1) + phi[:, 0] - listed.rewards).abs().max()
    off = (shaped - truth.advantages).abs().max()
    print(f"Φ = {name}: returns move by up to {moved:.3f}, and credit is off by up to {off:.3f}.")
    print(f"    The expected reward after step 1 is {still_to_come[name]:+z.3f}.")
assert torch.allclose(shaped, truth.advantages, atol=1e-5) and abs(still_to_come["V"]) < 1e-6
assert abs(still_to_come["arbitrary"]) > 0.1

# %% [markdown]
# ### Return-equivalent does not mean unbiased
#
# The guarantee is about *returns*. It covers a learner that still adds up all the rewards after each step. RREDCoT gives each step only its *own* share of the reward, which is right only when nothing is left to come, that is, only when $\Phi$ is the true value.
#
# Take one fair choice, between a good step that leads to success 80% of the time and a bad one that does so 20% of the time. Raising the good step's logit raises its probability at the rate $0.5 \times 0.5$, as in chapter 05, and so raises success at the rate $0.5 \times 0.5 \times (0.8 - 0.2) = 0.15$. Here is what the step's own share makes of that.

# %%
slopes = torch.tensor([0.5, -0.5])  # Of each step's log-probability, in the good step's logit.
potentials = {"the true values": [0.8, 0.2], "flat": [0.5, 0.5], "ranked wrongly": [0.4, 0.6]}
gradients = {}
for name, after in potentials.items():
    own = [shaped_rewards(torch.tensor([0.0, 1.0]), torch.tensor([0.5, phi]))[0] for phi in after]
    gradients[name] = float((slopes * torch.stack(own)).mean())

# %% tags=["drawing"]
assert torch.allclose(torch.tensor([*gradients.values()]), torch.tensor([0.15, 0.0, -0.05]))
views.table(
    ["potential", "after the good and the bad step", "mean gradient"],
    [[name, str(after), gradients[name]] for name, after in potentials.items()],
    "All three keep every return, and one of them trains the model backwards. "
    "The true gradient is 0.15.",
)

# %% [markdown]
# So everything rests on the potential being close to the true value.
#
# ## A potential from the reference
#
# The value of a state $s$ is the chance of success from there. That is a sum over every ending $e$ that reaches the right answer:
#
# $$V(s) = \sum_{\text{right rollouts } e} \pi_\theta(e \mid s). \tag{2}$$
#
# VinePPO estimates the sum by sampling rollouts. RREDCoT already *knows* one of its terms, the rest of the reference, $e^*$, and keeps that one alone:
#
# $$\Phi(s) = \pi_\theta(e^* \mid s) = \prod_j \pi_\theta(e^*_j \mid s, e^*_{<j}). \tag{3}$$
#
# This can only be too low. It is close when the reference is nearly the only way to succeed. We built this chapter's chains to meet that assumption: they have no filler words, so there is just one sound route.
#
# ### Exercise 2: the probability of a route (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# A product of probabilities is the exponential of a sum of their logarithms. Leave out the padding.
# </details>


# %%
@checked
def route_probability(logprobs: Tensor, mask: Tensor) -> Tensor:
    """Both have shape (texts, time). Return (texts,)."""
    ### BEGIN SOLUTION
    return (logprobs * mask).sum(dim=1).exp()
    ### END SOLUTION


# %%
real = torch.arange(logprobs.shape[1]) < torch.tensor([len(rest) for rest in rests])[:, None]
phi, true_values = route_probability(logprobs, real), context.truth(wrong).values[0]
print("your Φ:     ", phi, "\ntrue values:", true_values[wrong.step_starts[0]])
assert torch.allclose(phi, true_values[wrong.step_starts[0]], atol=0.1) and phi.diff().argmin() == 2

# %% [markdown]
# With no rollout at all, $\Phi$ rises when the hard first line goes right, and falls at the mistake. The true value is a little higher, because a wrong route can still be lucky.
#
# ## Segments
#
# RREDCoT cuts the completion at **keywords**, for us the line breaks. A long completion has too many pieces to score, so it merges the least interesting ones.
# The **entropy** of a token's distribution, $-\sum_a \pi_\theta(a \mid s) \log \pi_\theta(a \mid s)$, measures how unsure the model was, and a piece's entropy is the sum over its tokens. We repeatedly merge the two neighbours with the lowest total, until a target number of **segments** is left.
#
# ### Exercise 3: merging by entropy (15 minutes, 6 lines)
#
# With entropies $[2, 0.25, 0.5, 1.5, 1]$ and a target of 3, the second and third pieces merge, and then take in the fourth. The sizes are $[1, 3, 1]$. With no more pieces than the target, merge nothing.
#
# <details><summary>Hint</summary>
#
# Keep two Python lists, of totals and of sizes. `min(range(...), key=...)` finds the pair, and takes the left one in a tie.
# </details>


# %%
@checked
def merge_pieces(entropies: Tensor, target: int) -> Tensor:
    """entropies: (pieces,). Return the number of pieces in each segment, as a tensor."""
    ### BEGIN SOLUTION
    totals, sizes = entropies.tolist(), [1] * len(entropies)
    while len(totals) > target:
        left = min(range(len(totals) - 1), key=lambda i: totals[i] + totals[i + 1])
        totals[left] += totals.pop(left + 1)
        sizes[left] += sizes.pop(left + 1)
    return torch.tensor(sizes)
    ### END SOLUTION


# %% [markdown]
# A segment's credit is its shaped reward (1), which is the sum of its lines' shaped rewards. Every token of the segment gets all of it, as in VinePPO. Here is that step by hand, for four lines that merge into segments of 1, 2 and 1.

# %%
by_line, sizes = torch.tensor([0.5, 0.1, -0.7, 0.0]), torch.tensor([1, 2, 1])
by_segment = torch.stack([part.sum() for part in by_line.split(sizes.tolist())])
print("segments:", by_segment, " each line's tokens get:", by_segment.repeat_interleave(sizes))

# %% [markdown]
# ## Build it
#
# > **RREDCoT.** For each completion:
# > 1. Before each line, score the rest of the reference (3).
# > 2. Shape the rewards with those potentials (1). The real reward arrives on the last line.
# > 3. Merge the lines of reasoning into at most 8 segments. The answer's line stays alone, as one more.
# > 4. Give each token the sum of its segment's shaped rewards.
#
# ### Exercise 4: your own RREDCoT (25 minutes, 15 lines)
#
# Both functions work on a single completion. The puzzle's cell shows how to score a reference. The reference itself is `context.task.solution(completion.problems[0])`, and the policy is `context.policy`. A completion can have more lines than the reference, and from then on the rest is the reference's last line. `reply.step_totals(per_token)[0]` adds up anything over each line: use it on `reply.rewards_by_token` and on `reply.entropies`.
#
# <details><summary>Hint</summary>
#
# `len(states)` is the number of lines, and `lines[min(k, len(lines) - 1) :]` is the rest. `score_continuations` pads with zeros, so a mask of all ones will do. Merge all the lines but the last, and then append a size of 1.
# </details>


# %%
@checked
class YourRREDCoT(Method):
    loss = LossSettings(average="constant")  # No division by a completion's length.

    def potentials(self, completion: Episodes, context: Context) -> Tensor:
        """Step 1. Return Φ before each line of one completion, (lines,)."""
        ### BEGIN SOLUTION
        lines = context.task.solution(completion.problems[0]).splitlines(keepends=True)
        states = policies.Prefixes.before_steps(completion)
        rests = ["".join(lines[min(k, len(lines) - 1) :]) for k in range(len(states))]
        texts = [context.policy.encode(rest) for rest in rests]
        logprobs = context.score_continuations(completion, states, texts)
        return route_probability(logprobs, torch.ones_like(logprobs).bool())
        ### END SOLUTION

    def line_credit(self, completion: Episodes, context: Context) -> Tensor:
        """Steps 2 to 4. Return what each token of each line gets, (lines,)."""
        ### BEGIN SOLUTION
        rewards = completion.step_totals(completion.rewards_by_token)[0]
        shaped = shaped_rewards(rewards, self.potentials(completion, context))
        entropies = completion.step_totals(completion.entropies)[0]
        sizes = [*merge_pieces(entropies[:-1], 8).tolist(), 1]
        by_segment = torch.stack([part.sum() for part in shaped.split(sizes)])
        return by_segment.repeat_interleave(torch.tensor(sizes))
        ### END SOLUTION

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        each = [self.line_credit(episodes.select([row]), context) for row in range(len(episodes))]
        return episodes.spread(torch.nn.utils.rnn.pad_sequence(each, batch_first=True))


# %% [markdown]
# **Predict first:** the completion failed. Will any of its lines get credit?

# %% tags=["drawing"]
by_line = group.step_totals(YourRREDCoT().credit(group, context))[1]
assert by_line[0] > 0 and by_line.argmin() == 2 and by_line[3:].abs().max() < 0.05
views.lens(
    task,
    policy,
    group,
    {"yours": YourRREDCoT(), "GRPO": GRPO()},
    row=1,
    caption="RREDCoT credits the hard line that went right, blames the mistake, and leaves alone "
    "what came after it. It generated nothing to find that out.",
)

# %% [markdown]
# Six lines need no merging. The widget forces some, with your `merge_pieces`.
#
# **Predict first:** which lines merge first? What happens when the good line and the bad one end up in the same segment?

# %%
merge_the_segments(context, group, YourRREDCoT(), merge_pieces)

# %% [markdown]
# ## Monte Carlo's credit, for less
#
# The paper's claim is that this credit agrees with Monte Carlo's, at a fraction of the cost, and better than **attributions** do. An attribution asks which lines make the model give the right answer. *Leave-one-out*, no relation of RLOO, deletes a line, and sees how far that answer's probability falls.
# `course record agreement` correlates each kind of credit with that from 32 rollouts, over the lines of 64 completions.

# %% tags=["drawing"]
agreement = experiments.load_recording("agreement")


def agrees(setup: str, name: str) -> arena.Score:
    return arena.mean_score(agreement.finals(setup, f"{name}: agreement"))


def cost(name: str) -> float:
    return float(agreement.finals("one route", f"{name}: cost").mean())


names = {"RREDCoT": "product", "Monte Carlo, K = 1": "Monte Carlo, K = 1", "GRPO": "GRPO"}
assert all(
    agrees("one route", "product").low > agrees("one route", name).high
    for name in ("Monte Carlo, K = 1", "GRPO", "leave-one-out")
)
assert cost("product") < cost("Monte Carlo, K = 32") / 10
views.table(
    ["credit", "correlation with 32 rollouts", "extra tokens for each token of the reply"],
    [
        *(
            [k, arena.written(agrees("one route", n), ".2f"), f"{cost(n):.1f}"]
            for k, n in names.items()
        ),
        ["leave-one-out", arena.written(agrees("one route", "leave-one-out"), ".2f"), "–"],
    ],
    f"RREDCoT agrees best. The 32 rollouts themselves cost {cost('Monte Carlo, K = 32'):.0f} tokens "
    "for each token of the completion. Ten seeds, with 95% intervals.",
)

# %% [markdown]
# Leave-one-out answers a different question. The model copies its answer from the last line, so deleting any other line changes little, wherever the mistake was.
#
# ## Faster learning
#
# `course record one_route` trains on chains of 12 operations, still without filler. The rival is GRPO, as in the paper. Bear in mind that RREDCoT alone is given a worked solution to every training problem.

# %%
race = arena.recorded_comparison("one_route")
live = arena.live_run(race, "RREDCoT", YourRREDCoT(), episodes=profile.size(600, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(race, "By episodes, RREDCoT keeps up even with the oracle.", live)

# %% tags=["drawing"]
assert race.lead("RREDCoT", "GRPO").low > 0
arena.against_the_first(race, "RREDCoT learns from fewer episodes than GRPO.")

# %% [markdown]
# It also learns from zero-variance groups. When all four completions fail, GRPO has nothing to compare, and RREDCoT still knows where each went wrong. (The oracle is no upper limit. It has the true gradient, which need not be the quickest way up.)
#
# ## Where it breaks: more ways to be right
#
# Put one filler word back before each step. The model picks it at random from eight, so six lines have $8^6$ sound wordings, and equation (3) keeps only one of them. The potential is then almost zero until the last line, and that line gets all the credit.
#
# There is a repair. The wording is just as unlikely after the reference's *own* first lines, $s^*$, as after ours. So we divide by that, much as chapter 04's importance sampling divided by the probability under which a token was drawn:
#
# $$\Phi(s) = \min\left(1,\ \frac{\pi_\theta(e^* \mid s)}{\pi_\theta(e^* \mid s^*)}\right). \tag{4}$$
#
# ### Exercise 5: the ratio (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# On a long text both probabilities round to zero, so stay with logarithms for as long as you can.
# </details>


# %%
@checked
def likelihood_ratio(after_completion: Tensor, after_reference: Tensor) -> Tensor:
    """Each is a whole text's log-probability, (texts,). Return equation (4)."""
    ### BEGIN SOLUTION
    return (after_completion - after_reference).clamp(max=0).exp()
    ### END SOLUTION


# %%
wordy = tasks.ArithmeticChains(length=6, filler=1)
solution = wordy.solution(problem)
pair = policy.replay(wordy, problem, [solution, wordy.rewrite(problem, solution, step=2, result=0)])
wordy_context = Context(wordy, policy)
on_reference, on_completion = (
    YourRREDCoT().potentials(pair.select([i]), wordy_context) for i in (0, 1)
)
ratios = likelihood_ratio(on_completion.log(), on_reference.log())
print("product (3):", *(f"{phi:.0e}" for phi in on_completion))
print("ratio (4):  ", *(f"{phi:5.2f}" for phi in ratios))
assert on_completion.max() < 0.01 and ratios[2] > 0.9 and ratios[3] < 0.1

# %% [markdown]
# The ratio says whether the completion is still on track. It has lost something too: hard steps cancel along with the wording, so a hard step that goes right earns nothing. Only mistakes are marked. That is enough to learn from, and it is the library's default.

# %% tags=["drawing"]
grounds = ["one route", "many wordings", "many routes"]
assert agrees("many routes", "ratio").low < agrees("many routes", "GRPO").high
assert agrees("many wordings", "product").high < agrees("many wordings", "ratio").low
assert agrees("one route", "ratio").high < agrees("one route", "product").low
views.table(
    ["correlation with 32 rollouts", *grounds],
    [
        [n, *(arena.written(agrees(g, n), ".2f") for g in grounds)]
        for n in ("product", "ratio", "GRPO")
    ],
    "Filler ruins the product, and the ratio survives it. The last column is the `reasoning` task. "
    "Ten seeds, with 95% intervals.",
)

# %% tags=["drawing"]
race = arena.recorded_comparison("step_credit").only("GRPO", "RREDCoT")
assert race.lead("RREDCoT", "GRPO").low > 0
arena.against_the_first(
    race, "With the ratio, RREDCoT also beats GRPO on chains with filler, by episodes."
)

# %% [markdown]
# That gain is by episodes. By tokens RREDCoT is behind here, since it reads parts of the reference many times for each completion.
#
# No ratio helps when completions differ in their *ideas*. On the `reasoning` task a completion may stop to check a step, which the reference never does. From then on, our pasted lines are out of step with it.

# %% tags=["drawing"]
puzzles, reasoner = tasks.Reasoning(3), policies.load_language_policy("tiny-reasoner")
puzzle = tasks.Puzzle(start=4, operations=("+1", "+3", "-4"))
steps = puzzles.solution(puzzle).splitlines(keepends=True)
careful = "".join([*steps[:2], "wait, check b) plus-3 on 5: x=8\n", *steps[2:]])
checking = reasoner.replay(puzzles, puzzle, [careful])
given = checking.step_totals(RREDCoT().credit(checking, Context(puzzles, reasoner)))[0]
true = checking.step_totals(Context(puzzles, reasoner).truth(checking).advantages)[0]
assert checking.success.all() and true[2].abs() < 0.01 and given.argmin() == 2
views.lens(
    puzzles,
    reasoner,
    checking,
    {"RREDCoT": RREDCoT()},
    caption="This completion checks a step that the model often misreads. RREDCoT blames the check as "
    "if it were a fatal mistake.",
)

# %% [markdown]
# So RREDCoT teaches the model to follow the reference, and cannot teach it anything that the reference lacks. Chapter 14 measures that on `reasoning`.
#
# ### How our version departs from the paper
#
# From the abstract and the summaries come the link to RUDDER, the keywords and merging by entropy, and a value estimated from the probability of a reference. The rest is our own choice.
#
# - The summaries call that value an importance-sampling estimate, and do not give its weights. Equation (4) is ours, and so is scoring only the rest of the reference.
# - They also describe dividing the shaped rewards by their sum, and using these shares to split GRPO's advantage. We use the shaped rewards themselves. `RREDCoT(share_advantage=True)` gives the other reading, in which a zero-variance group again teaches nothing.
# - They also score the right answer as if it were written straight after the prefix. The library mixes that in by the model's own chance of stopping, which on our chains changes next to nothing.
#
# For Qwen3-4B, on completions of up to 25,000 tokens, the summaries report gains over GRPO on four benchmarks and a loss on a fifth, at 1.5 to 2 times the cost and with no error bars.
#
# ## On a pretrained model
#
# English has far more wordings than our chains. Here is chapter 00's completion, whose first line is sound and whose second is not. The reference solution begins "Ben picks 2 * 7 = 14 apples." Beside our default is a variant that scores the reference by the *mean* of its tokens' probabilities, and shares out GRPO's advantage. In the lens and its caption, "the reference" means chapter 04's reference *values*, which come from rollouts.

# %% tags=["drawing"]
assert views.agreement_in_english("RREDCoT") < views.agreement_in_english("GRPO")
views.in_english(
    "RREDCoT",
    "RREDCoT, by the mean",
    problem="apples",
    others=False,
    caption="The ratio blames the slip, but also the sound line, for its wording. The mean blames the "
    "answer. Over all 30 completions their correlations with the reference are "
    f"{views.agreement_in_english('RREDCoT'):.2f} and "
    f"{views.agreement_in_english('RREDCoT, by the mean'):.2f}, and GRPO's is "
    f"{views.agreement_in_english('GRPO'):.2f}.",
)

# %% [markdown]
# So in free prose, with one reference for each problem, our reconstruction is no better than broadcasting: it cannot tell a wrong line from a differently worded one. The mean places its credit even less well, but it keeps GRPO's total for each completion, so a right completion is still preferred to a wrong one. Pretrained models use it. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("rredcot", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert min(gain.low for gain in pretrained.gains()) > 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% [markdown]
# On both recorded seeds RREDCoT does learn, about as much as GRPO did in chapter 04.
#
# ### Take it home
#
# Chapter 07's script needs one more column, `solution`, whose last line is the answer.
#
# ```python
# import re
#
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig
#
# from course.credit import RREDCoT
# from course.tasks import WordProblems
# from course.training import CreditGRPOTrainer
#
# task = WordProblems(steps=6, largest=9999)  # If `frac_reward_zero_std` is near 1, change these.
# rows = [
#     {
#         "prompt": [{"role": "user", "content": f"{question.text} {task.instructions}"}],
#         "answer": question.answer,
#         "solution": task.solution(question),
#     }
#     for question in task.problems(200, seed=0)
# ]
#
# def correct(completions, answer, **_):
#     texts = [re.sub(r"(?<=\d),(?=\d{3}\b)", "", chat[0]["content"]) for chat in completions]
#     last = [re.findall(r"-?\d+", text)[-1:] for text in texts]
#     return [float(found == [right]) for found, right in zip(last, answer)]
#
# trainer = CreditGRPOTrainer(
#     method=RREDCoT(score="mean", by_length=True, share_advantage=True),
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir="runs/qwen-rredcot", max_steps=100, learning_rate=1e-4,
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
# - Any potential keeps the returns. Only the true value makes a step's own share its true credit.
# - A reference solution lets the model value a prefix by reading, with no generation. Where it is the only route, that comes close to Monte Carlo's credit, and learning takes fewer episodes than GRPO's.
# - Other wordings can be divided out. Other ideas cannot.
# - Unlike the noise of rollouts, the error of a potential does not average away.
#
# ### Questions to think about
#
# **1.** With the ratio, a right completion that follows the reference gets no credit at all. Why does the model still learn to be right?

# %% [markdown]
# ### BEGIN SOLUTION
# Probabilities add up to 1, so pushing a mistake down pushes the alternatives up. At a step that is right with chance $p$, the expected update is $-(1 - p)\,\nabla \log (1 - p) = \nabla p$. The true gradient is that times the chance of getting the later steps right, so the ratio reweights the steps, and each still moves the right way.
# ### END SOLUTION

# %% [markdown]
# **2.** The product never overestimates the value. Does that make its credit safe?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Credit is a *difference* of two estimates, and if the first falls further short than the second, the difference is too high. With filler, every line removes one factor of 1/8 from the product, so the potential rises across a line for no better reason than that less text is left.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - M. Ielanskyi, K. Schweighofer, L. Aichberger and S. Hochreiter (2026), *RREDCoT: Segment-Level Reward Redistribution for Reasoning Models*, arXiv 2606.06475. We read the abstract. The rest is second-hand, from summaries that may themselves be written by language models.
# - J. Arjona-Medina et al. (2019), *RUDDER: Return Decomposition for Delayed Rewards*, arXiv 1806.07857; A. Ng, D. Harada and S. Russell (1999), *Policy Invariance under Reward Transformations*. Both second-hand. The proofs above are self-contained.
# - T. Yu et al. (2025), *RLPR*, arXiv 2506.18254, is the source of the mean probability as a score. Second-hand.

# /// slides
# ## Can we find the bad line by reading alone?
# Start from $x = 7$, and keep only the last digit. A **reference solution** is working that we know to be right.
#
# | | line a | line b | line c | line d | line e |
# |---|---|---|---|---|---|
# | reference | `*7 x=9` | `+3 x=2` | `+3 x=5` | `-4 x=1` | `+3 x=4` |
# | our completion | `*7 x=9` | `+3 x=2` | `+3 x=0` | `-4 x=6` | `+3 x=9` |
#
# After each line of the completion, we paste in the *rest* of the reference.
#
# **Where will the model stop finding the reference's next result likely?**
#
# ## From the mistake onwards, the reference does not follow
# ![the result in  b)]()
# . . .
# We generated nothing, and we have found the line.
#
# **RREDCoT** asks after each part of a completion: how likely is the reference now? It credits that part with the change in the answer.
# Notes: The name stands for reward redistribution for chain of thought. Say now that this is a reconstruction. We could read only the abstract and summaries. The outline is the paper's, and the formulas are ours.
#
# ## RREDCoT moves the reward to the segments that earned it
# ![RREDCoT merges lines into segments]()
#
# ## Shaping moves reward, and keeps the best policy
# Give each state $s$ a number $\Phi(s)$, its **potential**, which is 0 after the end. Add to each step's reward $r_t$ the potential that it gains:
#
# $$r'_t = r_t + \Phi(s_{t+1}) - \Phi(s_t)$$
# . . .
# The sum telescopes. With $R$ as the old return,
#
# $$\sum_t r'_t = R - \Phi(s_0)$$
# . . .
# The policy does not choose $s_0$. So the best policy stays the best, for *any* $\Phi$.
#
# ## With the true value as potential, nothing is delayed
# Take $\Phi = V$. The shaped rewards after step $t$ add up to
#
# $$(\text{real rewards still to come}) - V(s_{t+1})$$
# . . .
# By the definition of $V$, the mean of that is zero.
# . . .
# So in a world without luck, each step's own shaped reward is its true credit.
# Notes: This is RUDDER's best redistribution. It calls two schemes return-equivalent if every policy has the same expected return under both.
#
# ## Is any potential safe as credit?
# One fair choice. The good step leads to success 80% of the time, and the bad one 20%. The true gradient in the good step's logit is
#
# $$0.5 \times 0.5 \times (0.8 - 0.2) = 0.15$$
#
# Give the step only its *own* shaped reward. **What if $\Phi$ is flat? What if it ranks the steps wrongly?**
# . . .
# ![All three keep every return]()
# Notes: The guarantee covers a learner that still adds up all the later rewards. RREDCoT does not, so everything rests on the potential being near the true value.
#
# ## A reference supplies one term of the value
# The value is a sum over every ending $e$ that reaches the right answer:
#
# $$V(s) = \sum_{\text{right rollouts } e} \pi_\theta(e \mid s)$$
# . . .
# VinePPO samples this sum. We *know* one of its terms, the rest of the reference, $e^*$:
#
# $$\Phi(s) = \pi_\theta(e^* \mid s)$$
# . . .
# This product of token probabilities can only be too low. It is close when the reference is nearly the only way to succeed.
#
# ## With one sound route, the potential is nearly the value
# Our chains now have no filler words. Here is the puzzle's completion, before each line:
# ![your Φ:]()
# . . .
# It rises when the hard first line goes right, and falls at the mistake.
#
# The true value is a little higher, because a wrong route can still be lucky.
#
# ## Long completions are merged where the model was sure
# Cut at line breaks. A piece's **entropy** is the sum over its tokens.
#
# Merge the two neighbours with the lowest total, and repeat.
#
# **Merge $[2,\ 0.25,\ 0.5,\ 1.5,\ 1]$ into three segments.**
# . . .
# $$[2,\ 0.75,\ 1.5,\ 1]$$
# . . .
# $$[2,\ 2.25,\ 1]$$
#
# The segments hold 1, 3 and 1 pieces.
#
# ## The whole method has four steps
# 1. Before each line, score the rest of the reference. That is $\Phi$.
# 2. Shape the rewards with those potentials. The real reward arrives on the last line.
# 3. Merge the lines of reasoning into at most 8 segments. The answer's line stays alone.
# 4. Give each token the sum of its segment's shaped rewards.
# Notes: Students build this as exercise 4. Before the next slide, ask whether any line of the failed completion will get credit.
#
# ## It credits the hard line, and blames only the mistake
# ![RREDCoT credits the hard line]()
# Notes: "Yours" is the students' RREDCoT. GRPO blames every line.
#
# ## Sure lines merge first, at little cost
# ![Sure lines merge first]()
# Line 1 is the hard one that went right, and line 3 is the mistake.
#
# **What happens when they end up in one segment?**
# . . .
# Their credits largely cancel, and the good line is blamed with the bad.
# Notes: Take answers, and then lower the number of segments one at a time.
#
# ## It agrees with 32 rollouts, for about the cost of one
# ![RREDCoT agrees best]()
# *Leave-one-out* deletes a line, and sees how far the right answer's probability falls.
# Notes: Leave-one-out does badly because the model copies its answer from the last line. Deleting any other changes little.
#
# ## By episodes, RREDCoT keeps up even with the oracle
# RREDCoT alone is given a worked solution to every training problem.
# ![keeps up even with the oracle]()
# Notes: It also learns from zero-variance groups. The oracle is no upper limit: the true gradient need not be the quickest way up.
#
# ## What if there are many ways to word a right completion?
# Put one filler word before each step. The model picks it at random from eight.
#
# **On six lines, what happens to $\Phi(s) = \pi_\theta(e^* \mid s)$?**
# . . .
# There are $8^6$ sound wordings, and the product keeps one of them.
# . . .
# The potential is almost zero until the last line, and that line gets all the credit.
#
# ## A ratio divides the wording out
# The wording is just as unlikely after the reference's *own* first lines, $s^*$.
#
# $$\Phi(s) = \min\left(1,\ \frac{\pi_\theta(e^* \mid s)}{\pi_\theta(e^* \mid s^*)}\right)$$
# . . .
# ![product (3):]()
# . . .
# Hard steps cancel along with the wording. So only mistakes are marked.
# Notes: The ratio is our own repair, and the library's default. Ask why the model still learns to be right. Pushing a mistake down pushes the alternatives up.
#
# ## Filler ruins the product, and the ratio survives it
# ![Filler ruins the product]()
# "Many wordings" has filler. In "many routes", a completion may also stop to check a step.
#
# ## A check that the reference lacks is blamed as a mistake
# ![This completion checks a step]()
# Notes: After the check, our pasted lines are out of step with the completion. No ratio helps when completions differ in their ideas.
#
# ## In English, it also blames a sound line for its wording
# ![The ratio blames the slip]()
# Notes: The second method scores the reference by the mean of its tokens' probabilities. Neither can tell a wrong line from a differently worded one.
#
# ## What to remember
# - Any potential keeps the returns. Only the true value makes a step's own share its true credit.
# - A reference lets the model value a prefix by reading, with no generation.
# - Other wordings can be divided out. Other ideas cannot.
# - Unlike the noise of rollouts, the error of a potential does not average away.
# Notes: To discuss: given solutions, why not simply imitate them?
# ///
