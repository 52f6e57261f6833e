# /// chapter
# question = "Is a fair share of the reward the same thing as credit?"
# activity = "Build SPO, TEMPO and Shapley values, and see why a fair share is biased"
# lecture_minutes = 50
# all_minutes = 95
# remark = "Optional, after 07."
# objectives = "Place rollouts by doubt. Value shared prefixes. Compute Shapley values. Tell a fair share from an advantage."
# misconceptions = "*The axioms make Shapley the right credit.* They make it fair, and the gradient needs the order of time. *A group is a rich tree.* Filler scatters it at once."
# discuss = "What should a step that is left out be replaced with? When do you want an explanation, and when an update?"
# ///

# %% [markdown]
# # 19 · Trees and Shapley values
#
# VinePPO compares a reply with other ways it could have *gone on*, and pays dearly for them. This chapter looks at two cheaper ways to get such comparisons, SPO and TEMPO. Then it turns to a different question, asked by game theory: what would the reply be worth with some of its parts *left out*?
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - place rollouts only where the policy was unsure, and get values free from the prefixes that a group shares;
# - compute Shapley values, exactly and by sampling, and check the axioms that define them;
# - explain why a fair share of the outcome is not an advantage.
# </details>
#
# You need VinePPO from chapter 07.

# %% [markdown]
# ## A puzzle
#
# A walker must pass three forks. It takes the first wrongly, the second rightly and the third wrongly, and loses.
#
# **Predict:** how much blame should the third fork get? It was just as wrong as the first. But the episode was already lost.
#
# Keep your answer until the second half of the chapter. Both views have a theory behind them.

# %%
import itertools

import torch
from torch import Tensor

from course import arena, policies, tasks, training, views
from course.chapters.frame import begin_chapter, checked
from course.chapters.trees_and_shapley_values import kit
from course.credit import SPO, Context, Method, VinePPO
from course.episodes import Episodes
from course.truth import enumerate_episodes, episode_gradients, exact_return, exact_truth

profile = begin_chapter(19)

# %% [markdown]
# ## SPO: cut where the policy was unsure
#
# If the policy gives a token a probability near 1, then $V$ is nearly that token's $Q$, and its advantage is nearly 0. Rollouts spent around it are wasted. **Segment Policy Optimization** calls a token *unsure* if its probability was below 0.9. It starts a new segment at every fifth unsure token, measures values at those cuts as VinePPO does, and gives each segment's credit to its unsure tokens alone.
#
# ### Exercise 1: cut by doubt (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# A running count of the unsure tokens, minus 1, numbers them from 0. Clamp it at 0, and divide by the interval, rounding down.
# </details>


# %%
@checked
def cut_by_doubt(unsure: Tensor, interval: int) -> Tensor:
    """unsure: booleans, (replies, tokens). Return each token's segment. Segment k starts at unsure
    token number k * interval, counted from 0. Tokens before the first unsure one are in segment 0."""
    ### BEGIN SOLUTION
    number = (unsure.cumsum(dim=1) - 1).clamp(min=0)
    return number // interval
    ### END SOLUTION


# %%
sums, policy = tasks.ArithmeticChains(4, filler=0), policies.load_language_policy()
problem = tasks.Chain(4, ("+3", "*7", "-4", "*3"))
wrong = policy.replay(sums, problem, [sums.write(problem, [7, *problem.results_from(1, 1)])])
credits, bills = {}, {}
for name, method in {
    "VinePPO": VinePPO(32, whiten=False),
    "SPO": SPO(1, rollouts=32, whiten=False),
}.items():
    context = Context(sums, policy)
    credits[name], bills[name] = method.credit(wrong, context), context.cost.generated_tokens
segments = int(cut_by_doubt(wrong.logprobs.exp() < 0.9, 1).max()) + 1

# %% tags=["drawing"]
assert bills["SPO"] < bills["VinePPO"] and (credits["SPO"] != 0).sum() <= segments
views.lens(
    sums,
    policy,
    wrong,
    credits,
    context.truth(wrong),
    caption=f"With a cut at every unsure token, SPO makes {segments} segments and credits single "
    f"tokens. Its rollouts took {bills['SPO']:,} tokens, and VinePPO's {bills['VinePPO']:,}.",
)

# %% [markdown]
# Doubt is only half of what makes a token matter. We switched the filler words off here. They are unsure and change nothing, so with them SPO would make more cuts, and save less.
#
# SPO's second form, `spo_tree`, samples the group itself as a tree. It writes a few openings, continues each in a few ways, and so on. A node's value is the mean of its children's, and a segment's credit is its value minus its parent's. Every branch is then also trained on, at its unsure tokens, where VinePPO throws its rollouts away.
#
# ## TEMPO: the tree that is already there
#
# Replies to one prompt often begin alike, so any group is a tree of sorts. **TEMPO** values a prefix by the mean reward of the replies that share it, and adds the change in that value to GRPO's advantage:
#
# $$\hat A_{i,t} = \frac{R_i - \bar R + \hat V(\text{first } t + 1 \text{ tokens}) - \hat V(\text{first } t \text{ tokens})}{\operatorname{std} R}. \tag{1}$$
#
# ### Exercise 2: values of shared prefixes (12 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# `tokens[:, None] == tokens` compares every two replies at every position. `cumprod` along time stays 1 until they first differ. Put a column of ones in front, for the empty prefix.
# </details>


# %%
@checked
def prefix_values(tokens: Tensor, rewards: Tensor) -> Tensor:
    """One group. tokens: (replies, time). Return (replies, time + 1), in which column t is the
    mean reward of the replies that share this one's first t tokens, itself included."""
    ### BEGIN SOLUTION
    agree = (tokens[:, None] == tokens).float().cumprod(dim=2)
    agree = torch.cat([torch.ones_like(agree[:, :, :1]), agree], dim=2)
    return (agree * rewards[:, None]).sum(dim=1) / agree.sum(dim=1)
    ### END SOLUTION


# %% [markdown]
# The extra term is zero except where replies part ways.
#
# **Predict:** in a group of eight, how often does it land on a failed reply's worst token? Does one filler word on each line change that?

# %%
hits = {}
for filler in (0, 1):
    task, found = tasks.ArithmeticChains(8, filler), []
    for problem in task.problems(profile.size(32, smoke=2), seed=0):
        group = policy.play(task, [problem], 8, seed=0)
        changes = prefix_values(group.tokens, group.rewards).diff()
        worst = Context(task, policy).truth(group).advantages.argmin(dim=1, keepdim=True)
        found.append(changes.gather(1, worst)[~group.success] < 0)
    hits[filler] = float(torch.cat(found).float().mean())

# %% tags=["drawing"]
if profile.full_size:
    assert hits[0] > 0.3 > 0.1 > hits[1]
views.table(
    ["filler words on a line", "worst tokens that TEMPO blames"],
    [[filler, f"{share:.0%}"] for filler, share in hits.items()],
    "One idle word is enough to scatter the group, and then TEMPO is little more than GRPO.",
)

# %% [markdown]
# Worse, the extra term then lands on the filler word, where the replies parted. GiGPO and Stitch match *states*, which can meet again. Prefixes never do.
#
# ## Shapley values
#
# Now the other question. Treat the steps of an episode as players in a team. Any subset $C$ of them is a **coalition**, with a worth $w(C)$. How should they divide what the whole team adds, $w(\text{all}) - w(\text{none})$?
#
# Let them join one at a time, and pay each what it adds on arrival. We store the worths in a table, with coalition $C$ at index $\sum_{i \in C} 2^i$.
#
# ### Exercise 3: one order of joining (8 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# `(2 ** order).cumsum(0)` gives the index after each arrival. Put a 0 in front, look up the worths, and take differences. `order.argsort()` puts them back in order of player.
# </details>


# %%
@checked
def gains_in_order(worths: Tensor, order: Tensor) -> Tensor:
    """worths: (2 ** players,). order: who joins first, second and so on.
    Return each player's gain, (players,), indexed by player and not by arrival."""
    ### BEGIN SOLUTION
    coalitions = torch.cat([torch.tensor([0]), (2**order).cumsum(dim=0)])
    return worths[coalitions].diff()[order.argsort()]
    ### END SOLUTION


# %% [markdown]
# That depends on the order, which seems unfair. A player's **Shapley value** is its mean gain over *all* orders.
#
# ### Exercise 4: the Shapley value (8 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Loop over `itertools.permutations(range(players))`. There are `len(worths).bit_length() - 1` players.
# </details>


# %%
@checked
def shapley_values(worths: Tensor) -> Tensor:
    """worths: (2 ** players,). Return (players,)."""
    ### BEGIN SOLUTION
    orders = torch.tensor(list(itertools.permutations(range(len(worths).bit_length() - 1))))
    return torch.stack([gains_in_order(worths, order) for order in orders]).mean(dim=0)
    ### END SOLUTION


# %% [markdown]
# It is the only way of dividing that obeys four axioms. We will not prove that, but we can check that yours obeys them.

# %%
members, one, another = kit.all_coalitions(4), torch.randn(16), torch.randn(16)
# A game in which players 0 and 1 are interchangeable, and player 3 never matters.
special = one[members[:, :2].sum(dim=1) + 3 * members[:, 2]]
gaps = {
    "Efficiency: the values add up to the team's gain": shapley_values(one).sum()
    - one[-1]
    + one[0],
    "Symmetry: interchangeable players get the same": shapley_values(special)[:2].diff(),
    "Null player: one who never adds anything gets nothing": shapley_values(special)[3],
    "Additivity: the values of two games add": (
        shapley_values(one + another) - shapley_values(one) - shapley_values(another)
    ),
}

# %% tags=["drawing"]
assert all(gap.abs().max() < 1e-5 for gap in gaps.values())
views.table(
    ["axiom", "largest error"],
    [[axiom, f"{gap.abs().max():.5f}"] for axiom, gap in gaps.items()],
    "All four axioms hold, on games with random worths.",
)

# %% [markdown]
# With $n$ players there are $2^n$ coalitions, and the library refuses more than twelve. The way out is to average over a few random orders, each of which costs $n + 1$ evaluations.


# %%
def sampled_values(worths: Tensor, orders: int) -> Tensor:
    players = len(worths).bit_length() - 1
    return sum(gains_in_order(worths, torch.randperm(players)) for _ in range(orders)) / orders


game, counts = kit.all_coalitions(6).all(dim=1).float(), torch.tensor([1, 4, 16, 64, 256])
exact = shapley_values(game)
errors = torch.stack(
    [
        torch.stack([sampled_values(game, int(n)) - exact for _ in range(20)])
        .square()
        .mean()
        .sqrt()
        for n in counts
    ]
)
theory = (5 / 36 / counts).sqrt()

# %% tags=["drawing"]
assert torch.allclose(errors, theory, rtol=0.25)
views.plot(
    views.Panel(
        [views.Line("measured", counts, errors), views.Line("theory", counts, theory, dashed=True)],
        "orders sampled",
        "error in a value",
        log="xy",
        ylim=(0.01, 1),
    ),
    caption="Four times the orders halves the error. Here six players are all needed, so each "
    "deserves 0.17, and one order gives everything to whoever comes last.",
    alt="On logarithmic axes the error falls in a straight line, from 0.37 to 0.02.",
)

# %% [markdown]
# **SCAR** applies this to a reply. The players are its segments. A coalition's worth is a reward model's score for the reply with the other segments blanked out. Each segment's Shapley value is paid as a reward at its last token, and PPO does the rest. Chapter 18's RED is the same idea with just one order, from left to right.
#
# ## A fair share is not an advantage
#
# Back to the puzzle. Let us give Shapley the best possible game. A coalition's worth is the exact chance of success if its steps are kept, and the others are drawn afresh from the policy. The whole team's gain is then $R - V(s_0)$, which is just what the true advantages add up to.
#
# **Predict first:** which row blames fork 3? Then make forks 1 and 2 right.

# %%
chain = tasks.ForkChain(4, forks=[0, 1, 2])
walk, correct = chain.as_task(), torch.tensor(chain.script())


def skilled(skill: float) -> policies.TablePolicy:
    """As skilled when lost as when on track, so that its choices are independent."""
    return policies.TablePolicy(walk, chain.logits(skill)[::2].repeat_interleave(2, dim=0))


def worths_of(actions: Tensor, left_out: float) -> Tensor:
    """A fork that is left out is passed with the chance `left_out`."""
    return torch.where(members, (actions == correct).float(), left_out)[:, :3].prod(dim=1)


def credits_at(skill: float, orders: int, right: list[bool]) -> dict[str, Tensor]:
    actions = correct.where(torch.tensor([*right, True]), 1 - correct)
    worths, walker = worths_of(actions, skill), skilled(skill)
    true = exact_truth(walk, walker, walker.replay(walk, [actions.tolist()])).advantages[0]
    assert torch.allclose(true.float(), gains_in_order(worths, torch.arange(4)), atol=1e-5)
    torch.manual_seed(0)
    return {
        "Shapley": shapley_values(worths),
        "sampled": sampled_values(worths, orders),
        "true": true,
    }


kit.share_the_outcome(credits_at)

# %% [markdown]
# The last row can be had from the same worths: **in a world without luck, the true advantage is the gain in one particular order, the order of time.** Shapley also averages over orders in which the third fork comes first, and so blames it for a loss that had already happened. Symmetry is a virtue when dividing a prize. But an update should ask what an action changed, given the state in which it was taken.
#
# Does that matter to learning? We list every episode, and compute each rule's exact mean update and its noise. The last rule blanks steps out as SCAR does, with a reward model that takes a missing step for a wrong one.

# %%
walker = skilled(0.7)
every, chances = enumerate_episodes(walk, walker)
true_gradient = kit.gradient_of(exact_return(walk, walker), walker)
rules = {
    "reward minus its mean": (every.rewards - chances.float() @ every.rewards)[:, None].expand(
        -1, 4
    ),
    "true advantage": exact_truth(walk, walker, every).advantages,
    "Shapley, steps drawn afresh": torch.stack(
        [shapley_values(worths_of(a, 0.7)) for a in every.tokens]
    ),
    "Shapley, steps blanked": torch.stack(
        [shapley_values(worths_of(a, 0.0)) for a in every.tokens]
    ),
}
grades = {}
for name, credit in rules.items():
    updates = episode_gradients(walker, every, credit)
    mean = chances.float() @ updates
    noise = chances.float() @ (updates - mean).square().sum(dim=1) / mean.square().sum()
    cosine = torch.cosine_similarity(mean, true_gradient, dim=0)
    grades[name] = [float(x) for x in (cosine, mean.norm() / true_gradient.norm(), noise)]
broadcast, true, afresh, blanked = grades.values()

# %% tags=["drawing"]
assert min(broadcast[0], true[0]) > 0.999 > 0.99 > afresh[0] and abs(blanked[1] - 1 / 3) < 0.001
views.table(
    ["credit", "cosine of the mean update", "its length, over the true one's", "noise over signal"],
    [[name, *(f"{x:.2f}" for x in found)] for name, found in grades.items()],
    "One Shapley rule turns the update, and the other shrinks it to a third. Broadcast credit does neither.",
)

# %% [markdown]
# The first Shapley rule points the wrong way a little, because it trains the walker in states where nothing is at stake. The second has the right direction here, but only a third of the length, since the three forks split one prize. In truth each of them decides the *whole* prize. Where some rewards need many steps and others few, that shrinks the gradient unevenly, in favour of the easy ones. Paying the shares as rewards, as SCAR does, is no cure: the last fork still sees only its own third.
#
# ## Do they learn faster?
#
# Your prefix values make a whole method in a few lines.


# %%
class MyTEMPO(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        rewards = episodes.rewards
        changes = prefix_values(episodes.tokens, rewards).diff()
        return ((rewards - rewards.mean())[:, None] + changes) / (rewards.std() + 1e-6)


longer = tasks.ForkChain(6, forks=3).as_task()
learner = training.Learner(
    longer, policies.TablePolicy(longer), MyTEMPO(), training.Settings(30, 1, 8, learning_rate=0.3)
)
before = exact_return(longer, learner.policy).item()
training.teaching_loop(learner)
print(f"Success goes from {before:.2f} to {exact_return(longer, learner.policy):.2f}.")

# %% tags=["drawing"]
survey = arena.load_survey()
entered = ["grpo", "oracle", "vineppo", "spo", "spo_tree", "tempo", "red", "scar"]
if profile.full_size:
    cost = {name: survey.score(name, "tables", "cost") for name in entered}
    assert (
        cost["spo"].value < cost["vineppo"].value / 3 and cost["scar"].value > 3 * cost["red"].value
    )
arena.score_table(
    survey,
    "tables",
    "On the arena's tables, SPO costs a quarter of what VinePPO does, and SCAR four times what RED "
    "does for much the same credit.",
    arena.BRIEF,
    entered,
)

# %% [markdown]
# In these tables the policy is unsure at most steps, so SPO's saving comes from cutting at only every fifth. That is also why it seldom singles out the decisive one. Here are recorded learning curves on the longest of the tables.

# %% tags=["drawing"]
race = arena.recorded_comparison("long_chain_credit")
race = race.only("GRPO", "oracle", "SPO", "SPO's tree", "TEMPO", "SCAR")
assert race.lead("SPO", "GRPO").low > 0 > race.lead("SPO", "GRPO", "tokens").high
assert all(race.lead(name, "GRPO", "tokens").low <= 0 for name in race.finished[2:])
arena.learning_curves(
    race,
    "SPO learns far more from each episode, and pays too much for it. On a fork chain of 40 steps, "
    "whose slips hold success below 0.67. TEMPO's line hides GRPO's.",
)

# %% tags=["drawing"]
arena.against_the_first(race, "Only SPO beats GRPO by episodes, and nothing does by tokens.")

# %% [markdown]
# No method here clearly beats GRPO for the same tokens. SPO's tree is level with it, perhaps because it trains on every rollout. On the fork chain TEMPO is in effect GRPO, since distractors scatter a group just as filler does. SCAR can share out only what its reward model knows, and ours starts by knowing nothing.
#
# ### How our versions depart from the papers
#
# - **SPO**'s tree branches 2-2-2, not 6-6-6, and its advantages there are not whitened.
# - **SCAR** is given a reward model, and approximates Shapley values through a hierarchy of the text. Ours learns its model from outcomes as it goes, samples one order of the lines, and adds a last payment so that the total is the true reward.
# - **TEMPO** follows its code.
#
# ## Summary
#
# - Only unsure tokens can have much advantage, so that is where to spend rollouts.
# - Shared prefixes give values for nothing, until the replies part. Idle words make that happen at once.
# - Without luck, the advantage is a step's gain in the order of time. The Shapley value averages over all orders, which is fair, and biased.
#
# ### Questions to think about
#
# **1.** A reply has been alone on its branch since token 5. What is $\hat V$ of its longer prefixes in (1), and how does that compare with chapter 07's values?

# %% [markdown]
# ### BEGIN SOLUTION
# It is the reply's own reward, so the extra term is zero from there on, and the whole jump to that reward was credited to token 5. It is a value from one rollout, and that rollout is the episode itself. VinePPO's rollouts are independent of the episode, which is what keeps later luck from being credited to an earlier token.
# ### END SOLUTION

# %% [markdown]
# **2.** Two steps each suffice to win, and the policy takes both. What does leaving one out say? What does Shapley say, and the advantage?

# %% [markdown]
# ### BEGIN SOLUTION
# Leaving either out changes nothing, so each gets 0. Shapley gives each a half of the gain. The advantage gives all of it to the first, and the second gets nothing, because by then the episode is won. Chapter 21 meets the same three answers in a team.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - We read the authors' code, and not the paper, for SPO (arXiv 2505.23564) and TEMPO (2509.18314).
# - Our account of SCAR (2505.20417) is from its abstract and two summaries. The Shapley value and its axioms are standard game theory.
