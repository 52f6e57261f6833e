# /// chapter
# question = "Can a known solution tell us which step went wrong?"
# activity = "Share out the reward with the help of a reference solution"
# lecture_minutes = 55
# all_minutes = 110
# remark = "It is a reconstruction, and loses on our task."
# objectives = "Shape rewards without changing returns. Merge segments by entropy. Estimate a value from a reference."
# misconceptions = "*Return-equivalent means unbiased.* Not when each step gets only its own share. *Our result refutes the paper.* Our formulas are guesses at it."
# discuss = "Given solutions, why not simply imitate them? What happens to a reply that finds a better route than the reference?"
# ///

# %% [markdown]
# # 08 · RREDCoT
#
# Rollouts find the step that mattered, at some fifty times the tokens. **RREDCoT** (reward redistribution for chain of thought; Ielanskyi et al., 2026) generates nothing extra.
# It shows the model a known solution, and asks after each part of the reply: how likely do you find this solution now? Then it shares out the reward according to how the answer changes.
#
# **This chapter is a reconstruction.** We know of no official code, and could read only the paper's abstract and summaries of it. The outline is the paper's. The formulas are ours, and the section on departures lists them. Where our version fails, the paper's may not.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - move reward around an episode without changing the best policy, and explain why that can still bias the gradient;
# - cut a reply into segments by keywords and entropy;
# - estimate a value from a reference solution, and say what it needs from that solution.
# </details>
#
# You need GRPO from chapter 04, and differences of values from chapter 07.

# %% [markdown]
# ## A puzzle
#
# A **reference solution** is working that we know to be right. It has nothing to do with chapter 04's reference policy or reference values. We take one, and a reply of ours that goes wrong at its third line. After each line of the reply we will paste in the *rest* of the reference, and look at the model's probability for the next result in it.
#
# **Predict:** where will that probability fall?

# %%
import time

import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, policies, tasks, training, views
from course.chapters.frame import begin_chapter, checked
from course.chapters.rredcot import kit
from course.credit import GRPO, Context, RREDCoT, VinePPO
from course.episodes import Episodes
from course.truth import enumerate_episodes, exact_truth

profile = begin_chapter(8)

# %%
task, policy = tasks.ArithmeticChains(length=6), policies.load_language_policy()
context = Context(task, policy)
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4", "+3", "*3"))
right = task.solution(problem)
group = policy.replay(task, problem, [right, task.rewrite(problem, right, step=2, result=0)])

wrong, lines = group.select([1]), right.splitlines(keepends=True)
rests = [policy.encode("".join(lines[done:])) for done in range(len(lines))]
logprobs = context.score_continuations(wrong, policies.Prefixes.before_steps(wrong), rests)
for done, written in enumerate(wrong.replies[0].splitlines()[:5], start=1):
    print(
        f"after  {written:<16} P({lines[done].strip()}) has {logprobs[done, 3].exp():.2f} for its result"
    )
assert logprobs[1:3, 3].exp().min() > 0.3 and logprobs[3:6, 3].exp().max() < 0.05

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
    print(f"Φ = {name}: returns kept; expected reward after step 1 is {still_to_come[name]:+.3f}")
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
# So everything rests on the potential. We come to it after deciding where to evaluate it.
#
# ## Segments
#
# RREDCoT first cuts the reply at **keywords**, for us the line breaks. A long reply has too many pieces to score, so it merges the least interesting ones.
# The **entropy** of a token's distribution, $-\sum_a \pi_\theta(a \mid s) \log \pi_\theta(a \mid s)$, measures how unsure the model was, and a piece's entropy is the sum over its tokens. We repeatedly merge the two neighbours with the lowest total, until a target number of **segments** is left. The answer's line always stays alone.
#
# ### Exercise 2: merging by entropy (15 minutes, 6 lines)
#
# With entropies $[2, 0.25, 0.5, 1.5, 1]$ and a target of 3, the second and third pieces merge, and then take in the fourth. The sizes are $[1, 3, 1]$.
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
# ## A potential from the reference
#
# From a state $s$ there are two ways to the reward, and we score a known example of each.
#
# - **Answer now.** $\hat R(s)$ scores the right answer, written straight after the *cue* that ends the reasoning, which for us is `<answer>`.
# - **Reason on.** $\hat v(s)$ scores the rest of the reference solution, with its cue and its answer.
#
# Despite the letters, neither score is a sampled return or a critic's value. With $p$ as the model's own probability of writing the cue at $s$,
#
# $$\Phi(s) = p\, \hat R(s) + (1 - p)\, \hat v(s). \tag{2}$$
#
# The natural score of a text is its probability, the product over its tokens. Then $\hat v$ is the chance of succeeding *by this very route*, which is at most the true value. But products vanish: 300 tokens at 0.7 each give $3 \times 10^{-47}$. So we score a text by the *mean* of its tokens' probabilities. That is no longer a probability of success, a debt that we will have to pay below.
#
# ### Exercise 3: the score (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# Exponentiate, mask, and divide by each row's own length, in that order.
# </details>


# %%
@checked
def mean_probability(logprobs: Tensor, mask: Tensor) -> Tensor:
    """Both have shape (texts, time). Return (texts,)."""
    ### BEGIN SOLUTION
    return (logprobs.exp() * mask).sum(dim=1) / mask.sum(dim=1)
    ### END SOLUTION


# %%
scored = torch.tensor([len(rest) - 1 for rest in rests])  # Up to the answer, not its closing tag.
by_hand = mean_probability(logprobs, torch.arange(logprobs.shape[1]) < scored[:, None])
phi = RREDCoT().potentials(wrong, context)[0]
print("your scores: ", by_hand, "\nlibrary's Φ: ", phi, "\ntrue values: ", end=" ")
print(context.truth(wrong).values[0, wrong.step_starts[0]])
assert torch.allclose(by_hand[:6], phi[:6], atol=0.01) and phi[:6].diff().argmin() in (2, 4)

# %% [markdown]
# The mistake lowers the true value by almost all that there is. It lowers $\Phi$ by a few hundredths, since it spoils one token of the reference among some twenty. The sign is right, and the size is not.
#
# ## Redistribution inside GRPO
#
# Let $\Delta_k$ be the change in $\Phi$ across segment $k$. After the last segment we pin the potential to the real reward, so the changes add up to $R - \Phi(s_0)$. Each segment's share is
#
# $$\sigma_k = \frac{\Delta_k}{\sum_j \Delta_j}. \tag{3}$$
#
# The shares add up to 1, so $\sigma_k R$ is a return-equivalent redistribution. Inside GRPO we share out the reply's advantage $\hat A$ in place of $R$. A share may be negative. That is how a good step in a failed reply gets credit: it has a negative share of a negative advantage.
#
# The division needs a **guard**. If $|\sum_j \Delta_j| \le 0.1 \sum_j |\Delta_j|$, the changes all but cancel and the shares explode. If the sum's sign is opposite to that of $\hat A$, then $\hat A\, \sigma_k$ and $\Delta_k$ have opposite signs too, and good steps are punished. In either case we share by length instead, which is GRPO.
#
# ### Exercise 4: guarded shares (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Two numbers have opposite signs when their product is negative. The fallback is `lengths / lengths.sum()`.
# </details>


# %%
@checked
def shares(changes: Tensor, advantage: float, lengths: Tensor) -> Tensor:
    """changes and lengths: one entry for each segment of one reply. Return the same shape."""
    ### BEGIN SOLUTION
    total = changes.sum()
    if total.abs() <= 0.1 * changes.abs().sum() + 1e-8 or advantage * total < 0:
        return lengths / lengths.sum()
    return changes / total
    ### END SOLUTION


# %% [markdown]
# Last, a segment of $n_k$ tokens, in a reply of $T$, gives each of its tokens
#
# $$\hat A_t = \hat A\, \sigma_k\, \frac{T}{n_k}. \tag{4}$$
#
# The mean over the reply is still $\hat A$, and shares by length give back GRPO exactly.
#
# ### Exercise 5: credit for the tokens (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# $T$ is `lengths.sum()`.
# </details>


# %%
@checked
def token_credit(shares: Tensor, advantage: float, lengths: Tensor) -> Tensor:
    """Return, for each segment, the credit of each one of its tokens."""
    ### BEGIN SOLUTION
    return advantage * shares * lengths.sum() / lengths
    ### END SOLUTION


# %% [markdown]
# The widget runs your merging, your shares and your credit, on the puzzle's two replies.
#
# **Predict first:** which line gets most of the blame? What happens to the blame on the mistake when line 3 merges with a sound neighbour?

# %%
advantages = GRPO().credit(group, context)[:, 0]
if profile.full_size:
    by_line = group.step_totals(RREDCoT().credit(group, context))
    assert (
        by_line[1, 0] > 0 > by_line[1, 3] > by_line[1, 2]
        and (by_line.abs().argmax(dim=1) == 5).all()
    )
kit.merge_the_segments(context, group, advantages, merge_pieces, shares, token_credit)

# %% [markdown]
# Line 1 gets credit although the reply failed, and the mistake gets more blame than the lines beside it. GRPO could do neither. Merging blurs this, since a segment's share is spread evenly over its tokens.
#
# But most of the blame lands on the *last line of working*, which was sound. That is the debt being collected. After that line the model is about to answer, so $\Phi$ switches to $\hat R$, and drops from about 0.7 to 0 all at once. Reply 1 has the same fault the other way up: its last line gets most of the credit, which the truth gives to its first.
#
# ## How good is the credit?
#
# For each line of working in held-out replies, we compare the change in $\Phi$, before any merging or sharing, with the near-exact true credit. Beside it are five other ways to judge a line:
#
# - **Monte Carlo** is VinePPO's. **Truncated**, it stops each rollout after 15 tokens to save work, and counts the unfinished as failures.
# - Three **attributions** ask which lines make the model give the right answer. *Leave-one-out* deletes a line, and sees how far that answer's probability falls. *Shapley* puts the lines back one at a time, and averages what a line adds over every order. *Gradient × input* asks what shrinking a line's *embeddings*, the vectors that stand for its tokens, would do.

# %%
test = policy.play(task, task.problems(profile.size(96, smoke=4), 0, "held_out"), 1, seed=0)
test = test.select(
    (test.lengths == 34) & ((test.step_lengths > 0).sum(dim=1) == 7)
)  # The usual layout.
true_credit = test.step_totals(context.truth(test).advantages)[:, :6]
states = policies.Prefixes.before_steps(test)


def graded(values: Tensor) -> kit.Correlation:
    """The correlation of the changes in `values` with the true credit of the lines of working."""
    return kit.correlation(values.view(len(test), 7).diff(dim=1), true_credit)


explained = [kit.Attribution(task, policy, test, row) for row in range(len(test))]
found = {
    "Monte Carlo, K = 9": graded(context.rollouts(test, states, 9).mean(dim=1)),
    "truncated Monte Carlo": graded(context.rollouts(test, states, 9, 15).mean(dim=1)),
    "RREDCoT's change in Φ": graded(RREDCoT().potentials(test, context)),
    "leave-one-out": kit.correlation(
        torch.stack([a.leave_one_out() for a in explained]), true_credit
    ),
    "Shapley": kit.correlation(torch.stack([a.shapley() for a in explained]), true_credit),
    "gradient × input": kit.correlation(
        torch.stack([a.gradient_times_input() for a in explained]), true_credit
    ),
}

# %% tags=["drawing"]
if profile.full_size:
    full, truncated, ours, *attributions = (result.value for result in found.values())
    assert full > truncated + 0.1 and full > ours + 0.3 and ours > 0 and max(attributions) < 0.25
    assert torch.stack([a.leave_one_out() for a in explained]).abs().mean(dim=0).argmax() == 5
views.table(
    ["credit for a line", "correlation with the truth (95% interval)"],
    [[name, str(result)] for name, result in found.items()],
    "RREDCoT follows the truth far less closely than rollouts do, and the attributions hardly at all. "
    f"Over the six lines of working in {len(test)} replies.",
)

# %% [markdown]
# Truncated rollouts see nothing until the end is within reach. The attributions answer a different question. The model copies its answer from the last line, so that line *explains* the answer, and leave-one-out gives it the most weight, even when the mistake came long before. Summaries of the paper also rank RREDCoT's credit above attributions. Here it leads them by too little to be sure.
#
# RREDCoT's figure is dragged down by the last line, so from now on we also give the correlation without it.
#
# ## Where it breaks: the reference
#
# GRPO, PPO and VinePPO need only a checker. **RREDCoT is also given a worked solution to every training problem**, so no comparison with them is like for like. With solutions in hand, one could simply train the model to imitate them.
# We now vary what it is given, and the choices in our reconstruction. Our filler words supply many valid solutions to one problem: they differ in wording alone.


# %%
class SeveralWordings(tasks.ArithmeticChains):
    def references(self, problem: tasks.Chain) -> list[tasks.Reference]:
        wordings = [("so",), ("now", "then"), ("hmm", "well"), ("okay", "right", "next")]
        return [self.as_reference(self.write(problem, problem.results, w)) for w in wordings]


class PoorReference(tasks.ArithmeticChains):
    def references(self, problem: tasks.Chain) -> list[tasks.Reference]:
        """The right answer, after working that is off by one on every line but the last."""
        results = [(result + 1) % 10 for result in problem.results[:-1]] + [problem.answer]
        return [self.as_reference(self.write(problem, results))]


def variant(task: tasks.ArithmeticChains, **options: object) -> list[kit.Correlation]:
    """As `graded`, on the task's own replies, and also without their last line of working."""
    replies = policy.play(task, test.problems, 1, seed=0)
    replies = replies.select((replies.step_lengths > 0).sum(dim=1) == 7)
    own = Context(task, policy)
    changes = RREDCoT(**options).potentials(replies, own)[:, :7].diff(dim=1)
    true = replies.step_totals(own.truth(replies).advantages)[:, :6]
    return [kit.correlation(changes[:, :lines], true[:, :lines]) for lines in (6, 5)]


# %%
no_filler = tasks.ArithmeticChains(6, filler=0)
variants = {
    "our default": variant(task),
    "the answer alone": variant(task, part="answer"),
    "four valid solutions": variant(SeveralWordings(6)),
    "a poor reference": variant(PoorReference(6)),
    "the whole reference, not the rest": variant(task, part="whole"),
    "p fixed at a half": variant(task, answer_weight=0.5),
    "product": variant(task, score="product"),
    "product, four valid solutions": variant(SeveralWordings(6), score="product"),
    "product, a task with no filler": variant(no_filler, score="product"),
}
if profile.full_size:
    early = {name: results[1].value for name, results in variants.items()}

# %% tags=["drawing"]
if profile.full_size:
    assert early["our default"] > 0.45 and variants["product, a task with no filler"][0].value > 0.8
    assert abs(early["four valid solutions"] - early["our default"]) < 0.05
    failing = [
        "the answer alone",
        "a poor reference",
        "the whole reference, not the rest",
        "p fixed at a half",
    ]
    assert max(early[name] for name in failing) < 0.25 and early["product"] < 0.4
views.table(
    ["potential", "correlation, all lines", "without the last line"],
    [[name, *map(str, results)] for name, results in variants.items()],
    "The credit comes from a sound reference, read from the right place. With 95% intervals.",
)

# %% [markdown]
# - **The answer alone** is useless here. Our model cannot leap ahead: forced to answer early, it copies its last result. Fixing $p$ at a half mixes that noise into every segment, and drowns the small signal.
# - **A poor reference** is nearly as bad, although its answer is right. So is the whole reference, which starts again from line a) in the middle of the reply.
# - **Several valid solutions** change nothing for the mean, since all eight filler words are equally likely. Nor do they rescue the product. We average over references, as the summaries do, and even their sum would cover only 4 of the $8^6$ wordings of the sound route.
# - With **no filler** there is just one sound route. The product should then be near the true value, and its changes do follow the true credit closely. That is the method at its best, and it argues against a fault in the scoring.
#
# Solutions that differ in their *ideas* are harder still: a reply that takes a good route of its own looks like a mistake. Our task has only one idea, so it cannot show that.
#
# The lens has some of these variants. Each gives a line's credit to all five of its tokens.

# %%
methods = {
    "RREDCoT": RREDCoT(),
    "answer alone": RREDCoT(part="answer"),
    "product": RREDCoT(score="product"),
    "VinePPO": VinePPO(3, whiten=False),
    "GRPO": GRPO(),
}

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    group,
    methods,
    row=1,
    caption="The variants share out the same advantage in different ways. Choose a method, and its colours move.",
)

# %% [markdown]
# ## Training
#
# Your shares and your credit make the method. First we time it. Summaries of the paper put its cost at 1.5 to 2 times GRPO's.


# %%
class MyRREDCoT(RREDCoT):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        advantages = GRPO().credit(episodes, context)[:, 0]
        cut = self.segment(episodes, context)
        lengths = cut.step_lengths
        potentials = self.potentials(cut, context, wanted=advantages != 0)
        changes, credit = (
            kit.potential_changes(potentials, cut.rewards, lengths),
            torch.zeros(lengths.shape),
        )
        for row, advantage in enumerate(advantages.tolist()):
            real = lengths[row] > 0
            share = shares(changes[row, real], advantage, lengths[row, real])
            credit[row, real] = token_credit(share, advantage, lengths[row, real])
        return cut.spread(credit)


costs = {}
for name, method in {"GRPO": GRPO(), "RREDCoT": MyRREDCoT()}.items():
    settings = training.Settings(steps=profile.size(20, smoke=1))
    learner, started = (
        training.Learner(
            tasks.ArithmeticChains(), policies.load_language_policy(), method, settings
        ),
        time.process_time(),
    )
    training.teaching_loop(learner)
    costs[name] = [
        time.process_time() - started,
        learner.cost.generated_tokens,
        learner.cost.scored_tokens,
    ]
ratios = torch.tensor(costs["RREDCoT"]) / torch.tensor(costs["GRPO"])
print(
    "times GRPO's: {:.1f} in seconds, {:.1f} in generated tokens, {:.1f} in scored tokens".format(
        *ratios
    )
)
assert abs(ratios[1] - 1) < 0.05 and ratios[2] > 2

# %% [markdown]
# The time depends on the machine, and on ours it has been in that range or a little over. It generates no more than GRPO, and reads several times as much. Reading is the cheaper, since all the tokens of a text go through the model at once, and what it computed for the reply itself is kept and reused. Groups whose rewards are all equal are not scored at all.

# %%
race = arena.recorded_comparison("step_credit").only("GRPO", "oracle", "RREDCoT")
live = arena.live_run(race, "RREDCoT", MyRREDCoT(), episodes=profile.size(800, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(race, "Our RREDCoT learns, but more slowly than GRPO.", live)

# %% tags=["drawing"]
assert race.lead("RREDCoT", "GRPO").high < 0
arena.against_the_first(race, "It is behind by either budget, although it is given the solutions.")

# %% [markdown]
# Is this a bug? The shares pass their checks, the loss is GRPO's own, and the same code, scoring by the product, gave nearly the true credit on the task with no filler. The likely cause is the one that the widget showed.
# GRPO spreads a noisy signal over all twelve lines, but on every line that signal is right on average. Our RREDCoT moves most of it to the last segment, and leaves the others a signal that has the right sign and is far too faint. So it learns mostly from the end of each reply, with all the noise of the rest.
#
# The product would suit a task with no filler far better. We kept the shared task, which was fixed before any of these methods ran.
#
# ### What is the paper's, and what is ours
#
# From the abstract and the summaries come the link to RUDDER, the keywords and merging by entropy, the two estimates $\hat R$ and $\hat v$ from a reference, and shares that add up to the return and reweight GRPO's gradient. In one place we override them: they add $\hat R$ and $\hat v$ with equal weight, which is our failing variant with $p$ fixed at a half. The rest is our own choice:
#
# - summed entropies, at most 8 segments, and the answer as a segment of its own;
# - the mean probability, scoring only the rest of the reference, and the weight $p$. We settled the last two after the alternatives failed to learn on a tuning seed, so this method has had more of our attention than the others;
# - pinning the last potential to the reward, the normalisation in equation (3), the guard, and equation (4).
#
# The summaries describe $\hat v$ as an importance-sampling estimate, one that corrects for how the references were chosen. They do not give its weights, and ours has none. For Qwen3-4B, on replies of up to 25,000 tokens, they report gains over GRPO on four benchmarks and a loss on a fifth, with no error bars.
#
# ## On a pretrained model
#
# The word problems come with reference solutions, and these have no filler. That should suit RREDCoT better than our chains did. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("rredcot", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert pretrained.after.gain_over(pretrained.before).low > 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% tags=["drawing"]
views.credit_of(pretrained)

# %% [markdown]
# In the recorded run RREDCoT does learn. Yet the lens shows the fault that we found on the chains. The reply is lost at line 2, where it adds 7 in place of 5. The blame grows from line to line, and most of it lands on the answer, which only copied the line above.
#
# ## Summary
#
# - Any potential keeps the returns. Only the true value makes a step's own share its true credit.
# - A reference solution lets the model judge a prefix by reading, with no generation. The judgement is only as good as the reference, and as the match between the reference's route and the reply's.
# - Unlike the noise of rollouts, the error of a potential does not average away.
#
# ### Questions to think about
#
# **1.** Why not avoid the guard by dividing by $\sum_j |\Delta_j|$?

# %% [markdown]
# ### BEGIN SOLUTION
# The shares would no longer add up to 1. Worse, a harmful step would have a negative share in every reply. In a failed reply that multiplies a negative advantage, so the harmful step is rewarded. Dividing by the signed sum, which is negative in a failed reply, cancels that sign.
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
