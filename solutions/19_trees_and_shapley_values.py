# /// chapter
# part = "Electives"
# question = "What can a tree of completions tell us, and is a fair share of the reward the same thing as credit?"
# activity = "Build TEMPO, TreeRL and Shapley values, and see why a fair share is biased"
# lecture_minutes = 55
# all_minutes = 135
# remark = "Optional, after 07. The Shapley half stands alone, and chapter 21 needs it."
# objectives = "Value shared prefixes. Branch where the policy was surprised. Compute Shapley values. Tell a fair share from an advantage."
# misconceptions = "*The axioms make Shapley the right credit.* They make it fair, and the gradient needs the order of time. *A group is a rich tree.* Filler scatters it at once."
# discuss = "What should a step that is left out be replaced with? When do you want an explanation, and when an update?"
# ///

# %% [markdown]
# # 19 · Trees and Shapley values
#
# VinePPO compares a completion with other ways it could have gone on, and pays dearly for them. This chapter gets such comparisons from the group itself: first from the branches that it happens to have, and then by growing them on purpose. Last, it asks whether a *fair* share of the reward would be better still.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - get values for nothing from the prefixes that a group shares, as TEMPO does;
# - branch at the tokens that surprised the policy, and credit the tree, as TreeRL does;
# - compute Shapley values, and explain why a fair share is not an advantage.
# </details>
#
# You need VinePPO from chapter 07.

# %% [markdown]
# ## A puzzle
#
# Here are four completions to one problem, which we wrote ourselves. Each is shown by its results alone.
#
# **Predict:** with no arithmetic, no rollouts and no critic, can you tell where completion 3 went wrong? What should its first result get?

# %%
import itertools

import torch
from torch import Tensor

from course import arena, policies, tasks, views
from course.chapters.figures.trees_and_shapley_values import share_the_outcome
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.further.shapley import all_coalitions
from course.credit.further.trees import TreeRL
from course.credit.method import Method
from course.episodes import Episodes
from course.truth import (
    enumerate_episodes,
    episode_gradients,
    exact_return,
    exact_truth,
    gradient_of,
)

profile = begin_chapter(19)

# %%
task, policy = tasks.ArithmeticChains(4, filler=0), policies.load_language_policy()
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
workings = [[9, 2, 5, 1], [9, 2, 5, 1], [9, 2, 6, 2], [2, 5, 8, 4]]
group = policy.replay(task, problem, [task.write(problem, working) for working in workings])
for number, (working, reward) in enumerate(zip(workings, group.rewards, strict=True), start=1):
    print(f"completion {number}:", *working, f"  reward {reward:.0f}")

# %% [markdown]
# Completion 3 agrees with the winners for two results, so it went wrong at the third. And completions that begin with 9 do better than the group, so that result deserves credit even in completion 3. Each completion has served as a rollout for the others.

# %% tags=["drawing"]
views.diagram("treerl")

# %% [markdown]
# ## TEMPO: the tree that is already there
#
# **TEMPO** values a prefix by the mean reward of the completions that share it, and adds the change in that value to GRPO's advantage:
#
# $$\hat A_{i,t} = \frac{R_i - \bar R + \hat V(\text{first } t + 1 \text{ tokens}) - \hat V(\text{first } t \text{ tokens})}{\operatorname{std} R}. \tag{1}$$
#
# The extra term is zero except where completions part ways.
#
# ### Exercise 1: values of shared prefixes (12 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# `tokens[:, None] == tokens` compares every two completions at every position. `cumprod` along time stays 1 until they first differ. Put a column of ones in front, for the empty prefix.
# </details>


# %%
@checked
def prefix_values(tokens: Tensor, rewards: Tensor) -> Tensor:
    """One group. tokens: (completions, time). Return (completions, time + 1), in which column t is the
    mean reward of the completions that share this one's first t tokens, itself included."""
    ### BEGIN SOLUTION
    agree = (tokens[:, None] == tokens).float().cumprod(dim=2)
    agree = torch.cat([torch.ones_like(agree[:, :, :1]), agree], dim=2)
    return (agree * rewards[:, None]).sum(dim=1) / agree.sum(dim=1)
    ### END SOLUTION


# %% [markdown]
# > **TEMPO.** For each group:
# > 1. Value every prefix by the mean reward of the completions that share it.
# > 2. Add each token's change in value to its completion's centred reward.
# > 3. Divide by the standard deviation of the group's rewards.
#
# ### Exercise 2: your own TEMPO (12 minutes, 8 lines)
#
# <details><summary>Hint</summary>
#
# Loop over `episodes.group_ids.unique()`, and fill in each group's rows. Add 1e-6 to the deviation.
# </details>


# %%
@checked
class YourTEMPO(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """The batch may hold several groups. Return (completions, time)."""
        ### BEGIN SOLUTION
        credit = torch.zeros(episodes.mask.shape)
        for group_id in episodes.group_ids.unique():
            rows = episodes.group_ids == group_id
            rewards = episodes.rewards[rows]
            changes = prefix_values(episodes.tokens[rows], rewards).diff()
            centred = (rewards - rewards.mean())[:, None]
            credit[rows] = (centred + changes) / (rewards.std() + 1e-6)
        return credit
        ### END SOLUTION


# %% tags=["drawing"]
found = YourTEMPO().credit(group, Context(task, policy))[2]
assert (found.argmax(), found.argmin()) == (2, 10)
views.lens(
    task,
    policy,
    group,
    {"your TEMPO": YourTEMPO(), "GRPO": GRPO()},
    row=2,
    caption="TEMPO blames the wrong result most, and the good first result least. It sampled "
    "nothing more than GRPO did.",
)

# %% [markdown]
# ### Where completions really share prefixes
#
# Now on sampled groups, of eight completions to chains of 8 operations. The knob is the number of filler words on each line, which change nothing and are drawn at random.
#
# **Predict:** how often does the extra term blame a failed completion's worst token? Does one filler word change that?

# %%
samples, rows = {}, []
for filler in (0, 1):
    chains = tasks.ArithmeticChains(8, filler)
    batch = policy.play(chains, chains.problems(profile.size(32, smoke=2), 0), 8, seed=0)
    true = Context(chains, policy).truth(batch).advantages
    groups = zip(batch.tokens.split(8), batch.rewards.split(8), strict=True)
    changes = torch.cat([prefix_values(*each).diff() for each in groups])
    is_blamed = changes.gather(1, true.argmin(dim=1, keepdim=True))[~batch.success] < 0
    agreement = torch.stack([changes[batch.mask], true[batch.mask]]).corrcoef()[0, 1]
    samples[filler] = chains, batch, true
    rows.append([filler, float(is_blamed.float().mean()), float(agreement)])

# %% tags=["drawing"]
if profile.full_size:
    assert rows[0][1] > 0.3 > 0.1 > rows[1][1] and rows[0][2] > 0.5 > 0.1 > rows[1][2]
views.table(
    ["filler words on a line", "worst tokens blamed", "correlation with the true advantage"],
    [[filler, f"{share:.0%}", f"{agreement:z.2f}"] for filler, share, agreement in rows],
    "Where completions part only over results, the tree's changes follow the true advantage. One idle "
    "word scatters the group, and they land on that word.",
)

# %% [markdown]
# Chapter 11's GiGPO matches *states*, which can meet again. Prefixes never do.
#
# ## TreeRL: grow the tree where it matters
#
# Why leave the branches to probability? **TreeRL** samples a few whole completions, the *trunks*. It then goes back to the tokens that surprised the policy most, and samples a fresh rollout from just before each. The shared prefix is not written again, so a branch is cheaper than a completion.
#
# Surprise is a good guide for a simple reason. If a token had a probability near 1, then $V$ is nearly that token's $Q$, and its advantage is nearly 0.
#
# ### Exercise 3: where to branch (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# A token's *surprise* is minus its log-probability. Use `masked_fill`, and then `topk`.
# </details>


# %%
@checked
def surprising_places(logprobs: Tensor, mask: Tensor, forks: int) -> Tensor:
    """Both are (completions, time). Return positions, (completions, forks), the most surprising first."""
    ### BEGIN SOLUTION
    surprises = (-logprobs).masked_fill(~mask, -torch.inf)
    return surprises.topk(forks, dim=1).indices
    ### END SOLUTION


# %% [markdown]
# A branch tells us something only if it can end differently from its trunk. And it says most if it leaves just where the trunk went wrong. We give each failed completion two forks, chosen by surprise or at random.

# %%
hit_rows = []
for filler, (_, batch, true) in samples.items():
    worst, failed = true.argmin(dim=1, keepdim=True), ~batch.success
    choices = batch.logprobs, -torch.rand(true.shape, generator=torch.Generator().manual_seed(0))
    hits = [(surprising_places(c, batch.mask, 2) == worst).any(dim=1)[failed] for c in choices]
    hit_rows.append([filler, *(float(hit.float().mean()) for hit in hits)])

# %% tags=["drawing"]
if profile.full_size:
    assert hit_rows[0][1] > 0.6 and hit_rows[0][2] < 0.15 and hit_rows[1][1] < hit_rows[0][1] / 2
views.table(
    ["filler words on a line", "forks by surprise", "forks at random"],
    [[filler, *(f"{share:.0%}" for share in shares)] for filler, *shares in hit_rows],
    "How often a fork lands on a failed completion's worst token. Surprise finds it, unless idle "
    "words are more surprising still.",
)

# %% [markdown]
# The leaves of the tree are then the batch. A **segment** is a stretch of tokens between two partings. TreeRL gives all of a segment's tokens its gain over its parent, plus its gain over the root:
#
# $$\hat A_\text{segment} = \big(\hat V_\text{segment} - \hat V_\text{parent}\big) + \big(\hat V_\text{segment} - \hat V_\text{root}\big). \tag{2}$$
#
# The values are those of exercise 1. The hard step is to find each token's parent. Count the leaves that share each prefix. Along one leaf the counts might be `3 3 2 2 1 1`, for prefixes of 0 to 5 tokens. The count falls at tokens 1 and 3, so the segments begin at 0, 1 and 3, and the five tokens have the starts `0 1 1 3 3`.
#
# ### Exercise 4: where each segment began (8 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# Put each token's position where the count changes, and 0 elsewhere. A running maximum, `cummax`, carries it forward.
# </details>


# %%
@checked
def segment_starts(leaves: Tensor) -> Tensor:
    """leaves: how many share each prefix, (completions, time + 1). Return (completions, time)."""
    ### BEGIN SOLUTION
    is_parting = leaves.diff() != 0
    positions = torch.arange(is_parting.shape[1])
    return (is_parting * positions).cummax(dim=1).values
    ### END SOLUTION


# %% [markdown]
# ### Exercise 5: credit for the tree (12 minutes, 6 lines)
#
# <details><summary>Hint</summary>
#
# The counts are the denominator in exercise 1. The parent's value is that of the prefix at the segment's start, which `gather` looks up.
# </details>


# %%
@checked
def tree_credit(tokens: Tensor, rewards: Tensor) -> Tensor:
    """One tree. tokens: (leaves, time). Return (2) for each token, in the same shape."""
    ### BEGIN SOLUTION
    sharing = (tokens[:, None] == tokens).long().cumprod(dim=2).sum(dim=1)
    leaves = torch.cat([torch.full((len(tokens), 1), len(tokens)), sharing], dim=1)
    values = prefix_values(tokens, rewards)
    parents = values.gather(1, segment_starts(leaves))
    own, root = values[:, 1:], values[:, :1]
    return (own - parents) + (own - root)
    ### END SOLUTION


# %% [markdown]
# One trap is left. A token of the trunk appears in every leaf that grows from it. It was sampled only once, but the loss would count it many times.
#
# ### Exercise 6: count each token once (6 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Compare each position with its leaf's start. Two leaves that merely happened to agree were each sampled, and both count.
# </details>


# %%
@checked
def counted_once(mask: Tensor, starts: Tensor) -> Tensor:
    """starts: the position from which each leaf was sampled afresh, and 0 for a trunk. Return each
    token's weight, (leaves, time). They add up to 1, and every sampled token has the same."""
    ### BEGIN SOLUTION
    positions = torch.arange(mask.shape[1])
    is_fresh = positions >= starts[:, None]
    counted = mask & is_fresh
    return counted / counted.sum()
    ### END SOLUTION


# %% [markdown]
# The library's `TreeRL` grows the tree. With your three rules in it, we comparison it on a chain of eight forks and no filler, which is built so that prefixes are shared. A batch is one tree of 16 leaves: four trunks, with three forks each.


# %%
class YourTreeRL(TreeRL):
    def places(self, trunks: Episodes, context: Context) -> Tensor:
        return surprising_places(trunks.logprobs, trunks.mask, self.forks)

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        return tree_credit(episodes.tokens, episodes.rewards)

    def loss_weights(self, episodes: Episodes, context: Context) -> Tensor:
        return counted_once(episodes.mask, self.starts(episodes))


comparison = arena.recorded_comparison("only_forks")
live = arena.live_run(
    comparison, "TreeRL", YourTreeRL(forks=3), episodes=profile.size(640, smoke=16)
)

# %% tags=["drawing"]
assert (
    comparison.gain("TreeRL", "GRPO", "tokens").low > 0
    and abs(comparison.gain("TEMPO", "GRPO").value) < 0.01
)
arena.learning_curves(
    comparison,
    "TreeRL learns more from the same tokens. TEMPO's line hides GRPO's. A single run waits for its first win, and then leaps.",
    live,
)

# %% tags=["drawing"]
arena.against_the_first(comparison, "TreeRL's gain is clear by tokens, and not by episodes.")

# %% [markdown]
# Part of TreeRL's gain is thrift, since a shared prefix is written once. TEMPO's better credit bought no faster learning here. Summed over the completions at a fork, its extra term is just GRPO's again, with that fork's value for a baseline. A better baseline removes noise, and on this chain what holds learning back is the wait for a first win.
#
# ## Shapley values
#
# So far we asked how a completion might have *gone on*. Game theory asks what it would be worth with some parts *left out*. Treat the steps of an episode as players in a team. Any subset $C$ of them is a **coalition**, with a worth $w(C)$. How should they divide what the whole team adds, $w(\text{all}) - w(\text{none})$?
#
# Let them join one at a time, and give each what it adds on arrival. We store the worths in a table, with coalition $C$ at index $\sum_{i \in C} 2^i$.
#
# ### Exercise 7: one order of joining (8 minutes, 3 lines)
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
# ### Exercise 8: the Shapley value (8 minutes, 4 lines)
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
members, one, another = all_coalitions(4), torch.randn(16), torch.randn(16)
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
# With $n$ players there are $n!$ orders, so in practice we average over a few random ones. Each costs $n + 1$ evaluations, and the spread among them says how far to trust the result.
#
# ### Exercise 9: an estimate, with its error (6 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# A standard error is the standard deviation, over the root of the number of samples.
# </details>


# %%
@checked
def sampled_shapley(worths: Tensor, orders: Tensor) -> Tensor:
    """orders: (samples, players). Return (2, players): the estimates, and their standard errors."""
    ### BEGIN SOLUTION
    gains = torch.stack([gains_in_order(worths, order) for order in orders])
    estimates = gains.mean(dim=0)
    errors = gains.std(dim=0) / len(orders) ** 0.5
    return torch.stack([estimates, errors])
    ### END SOLUTION


# %% [markdown]
# **SCAR** applies this to a completion. The players are its segments. A coalition's worth is a reward model's score for the completion with the other segments blanked out. Each segment's Shapley value is given as a reward at its last token, and PPO does the rest.
#
# ## A fair share is not an advantage
#
# A walker must pass three forks. It takes the first wrongly, the second rightly and the third wrongly, and loses. How much blame should the third get? Let us give Shapley the best possible game. A coalition's worth is the exact probability of success if its steps are kept, and the others are drawn afresh from the policy. The whole team's gain is then $R - V(s_0)$, which is just what the true advantages add up to.
#
# **Predict first:** which row blames fork 3? Then make forks 1 and 2 right.

# %%
chain = tasks.ForkChain(4, forks=[0, 1, 2])
walk, correct = chain.as_task(), torch.tensor(chain.script())


def skilled(skill: float) -> policies.TablePolicy:
    """As skilled when lost as when on track, so that its choices are independent."""
    return policies.TablePolicy(walk, chain.logits(skill)[::2].repeat_interleave(2, dim=0))


def worths_of(actions: Tensor, left_out: float) -> Tensor:
    """A fork that is left out is passed with the probability `left_out`."""
    return torch.where(members, (actions == correct).float(), left_out)[:, :3].prod(dim=1)


def credits_at(skill: float, orders: int, right: list[bool]) -> dict[str, Tensor]:
    actions = correct.where(torch.tensor([*right, True]), 1 - correct)
    worths, walker = worths_of(actions, skill), skilled(skill)
    true = exact_truth(walk, walker, walker.replay(walk, [actions.tolist()])).advantages[0]
    assert torch.allclose(true.float(), gains_in_order(worths, torch.arange(4)), atol=1e-5)
    drawn = torch.rand(orders, 4, generator=torch.Generator().manual_seed(0)).argsort(dim=1)
    estimates, errors = sampled_shapley(worths, drawn)
    return {
        "Shapley": shapley_values(worths),
        "sampled": estimates,
        "its error": errors,
        "true": true,
    }


share_the_outcome(credits_at)

# %% [markdown]
# The last row can be had from the same worths: **in an environment without luck, the true advantage is the gain in one particular order, the order of time.** Shapley also averages over orders in which the third fork comes first, and so blames it for a loss that had already happened. Symmetry is a virtue when dividing a prize. But an update should ask what an action changed, given the state in which it was taken.
#
# Does that matter to learning? We list every episode, and compute each rule's exact mean update and its noise. The last rule blanks steps out as SCAR does, with a reward model that takes a missing step for a wrong one.

# %%
walker = skilled(0.7)
every, probabilities = enumerate_episodes(walk, walker)
true_gradient = gradient_of(exact_return(walk, walker), walker)
rules = {
    "reward minus its mean": (every.rewards - probabilities.float() @ every.rewards)[
        :, None
    ].expand(-1, 4),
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
    mean = probabilities.float() @ updates
    noise = probabilities.float() @ (updates - mean).square().sum(dim=1) / mean.square().sum()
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
# The first Shapley rule points the wrong way a little, because it trains the walker in states where nothing is at stake. The second has the right direction here, but only a third of the length, since the three forks split one prize. In truth each of them decides the *whole* prize. Where some rewards need many steps and others few, that shrinks the gradient unevenly, in favour of the easy ones. Giving the shares as rewards, as SCAR does, is no cure: the last fork still sees only its own third.
#
# The [list of methods](../docs/methods.md) says how our TEMPO, TreeRL and SCAR depart from their sources. It also has SPO, which places VinePPO's rollouts at unsure tokens.
#
# ## Summary
#
# - Shared prefixes give values for nothing, until the completions part. Idle words make that happen at once.
# - Only a surprising token can have much advantage, so that is where to branch.
# - Without luck, the advantage is a step's gain in the order of time. The Shapley value averages over all orders, which is fair, and biased.
#
# ### Questions to think about
#
# **1.** A completion has been alone on its branch since token 5. What is $\hat V$ of its longer prefixes in (1), and how does that compare with chapter 07's values?

# %% [markdown]
# ### BEGIN SOLUTION
# It is the completion's own reward, so the extra term is zero from there on, and the whole jump to that reward was credited to token 5. It is a value from one rollout, and that rollout is the episode itself. VinePPO's rollouts are independent of the episode, which is what keeps later luck from being credited to an earlier token.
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
# - We read the authors' code, and not the paper, for TEMPO (arXiv 2509.18314) and TreeRL (2506.11902).
# - Our account of SCAR (2505.20417) is from its abstract and two summaries. The Shapley value and its axioms are standard game theory.

# /// slides
# ## Where did completion 3 go wrong?
# Four completions to one problem, shown by their results:
# ![completion 1:]()
# You have no arithmetic, no rollouts and no critic.
# . . .
# At its third result. Each completion is a rollout for the others.
#
# ## Completions that begin alike form a tree
# ![Completions that begin alike]()
#
# ## TEMPO adds the tree's changes in value to GRPO
# $\hat V_t$ is the mean reward of the completions that share this one's first $t$ tokens. $\bar R$ is the whole group's.
# . . .
# $$\hat A_t = \frac{(R - \bar R) + (\hat V_{t+1} - \hat V_t)}{\operatorname{std} R}$$
# . . .
# The second bracket is zero except where completions part ways.
#
# ## It tells a failed completion's tokens apart, for nothing
# ![TEMPO blames the wrong result]()
#
# ## What does one idle word do to the tree?
# Take real groups of eight completions, on chains of 8 operations.
#
# Now begin each line with a random word, such as "so" or "hmm". It changes no result.
#
# **Where do the completions part now? What gets the credit?**
#
# ## One idle word scatters the group
# ![Where completions part only over results]()
# GiGPO matches states, which can meet again. Prefixes never do.
#
# ## Only a surprising token can have much advantage
# $$V(s) = \sum_a \pi(a \mid s)\, Q(s, a)$$
# . . .
# If one token has a probability near 1, then $V$ is nearly its $Q$.
# . . .
# So **TreeRL** samples a few trunks, and branches each at its most surprising tokens.
#
# ## Surprise finds the token that lost the completion
# The share of failed completions with a fork on their worst token:
# ![How often a fork lands]()
#
# ## A segment earns its gains over parent and root
# A **segment** is a stretch of tokens between two partings.
# . . .
# $$\hat A = \big(\hat V_\text{segment} - \hat V_\text{parent}\big) + \big(\hat V_\text{segment} - \hat V_\text{root}\big)$$
# . . .
# Every leaf is trained on. VinePPO throws its rollouts away.
#
# ## On a chain of forks, TreeRL gets more from each token
# ![TreeRL learns more]()
#
# ## How much blame should the third fork get?
# A walker must pass three forks.
#
# It takes the first wrongly, the second rightly and the third wrongly. It loses.
#
# **As much as the first, or none?**
# Notes: Take a vote between "as much as the first" and "none". Both have a theory behind them.
#
# ## The Shapley value is the mean gain over all orders
# Treat the steps as players. Any set $C$ of them has a worth $w(C)$.
# . . .
# Let them join one at a time, and give player $i$ what it adds:
#
# $$w(C \cup \{i\}) - w(C)$$
# . . .
# Average that over every order of joining.
#
# ## It is the only division that obeys four axioms
# ![All four axioms hold]()
#
# ## Shapley blames the third fork, and the truth does not
# ![The advantage and the Shapley value]()
# Notes: Make forks 1 and 2 right. Now both rows blame the third.
#
# ## The advantage is the gain in the order of time
# Shapley also counts orders in which the third fork comes first.
# . . .
# So it blames that fork for a loss that had already happened.
# . . .
# An update should ask what an action changed, in the state in which it was taken.
#
# ## A fair share gives a biased gradient
# ![One Shapley rule turns the update]()
#
# ## What to remember
# - Shared prefixes give values for nothing, until the completions part.
# - Branch where the policy was surprised.
# - The Shapley value is fair, and it is not an advantage.
# ///
