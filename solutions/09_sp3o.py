# /// chapter
# question = "Why do critics come out flat, and which of these methods pays?"
# activity = "Find out why critics are flat, and compare all four methods"
# lecture_minutes = 45
# all_minutes = 90
# objectives = "Measure flatness. Weigh the paper's two explanations. Build anchors and test them. Compare chapters 06 to 09."
# misconceptions = "*The dense loss prefers a flat critic.* Its optimum is the truth. *A critic that moves more is better.* It may have learned jumps that are not there."
# discuss = "What is the cheapest experiment that would tell whether the paper's gain needs long replies? When is a failure to reproduce worth publishing?"
# ///

# %% [markdown]
# # 09 · SP³O
#
# The true value of a reply jumps: up when a hard step goes right, and down to nothing at a mistake. Li et al. (2026) found that PPO's critic draws an almost level line through those jumps, and called this **value flattening**.
# Their remedy, **SP³O**, is surprising. It trains the critic on *less*: three or four positions in each reply, called **anchors**.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - measure how flat a critic is;
# - follow the paper's two explanations, and say what each does and does not prove;
# - build the anchors and their loss, and test whether they help;
# - read the comparison of all the methods in this part of the course.
# </details>
#
# You need the critic and PPO from chapter 06.

# %% [markdown]
# ## A puzzle
#
# We train a critic much as in chapter 06, at every position, which we will call **dense**. We keep its values on two replies as it learns. Both get a hard first step right, and one then slips at its second line. The cell takes about half a minute.
#
# **Predict:** the true value rises by 0.6 and then, in one reply, falls by 1. How much of that will the critic show?

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, tasks, views
from course.chapters.frame import begin_chapter, checked
from course.chapters.sp3o import kit
from course.credit import GRPO, SP3O, Context
from course.episodes import Episodes
from course.truth import value_tables

profile = begin_chapter(9)

# %%
fitting = kit.Fit("dense", batches=profile.size(200, smoke=2), options=kit.DENSE).start(seed=0)
context, dense = fitting.context, fitting.method
task, policy = context.task, context.policy
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
pair = policy.replay(task, problem, [task.write(problem, w) for w in ([9, 2, 5, 1], [9, 4, 7, 3])])

seen = {}
for step, _ in enumerate(fitting, start=1):
    if step in (50, fitting.batches):
        seen[f"after {32 * step:,} episodes"] = dense.values(pair, context)
curves = {"true": context.truth(pair).values} | seen

# %% tags=["drawing"]
views.plot(
    *(
        views.Panel(
            [
                views.Line(name, range(24), v[row], dashed=name == "true")
                for name, v in curves.items()
            ],
            "position",
            "value",
            title,
            ylim=(-0.2, 1.3),
        )
        for row, title in enumerate(["the right reply", "the reply that slips"])
    ),
    caption="The critic wobbles near the middle while the truth jumps. After 6,400 episodes it tells the two replies apart only a little, and late.",
    alt="The true value steps up to 1, and in the second reply down to 0. The critic's curves stay between about 0.2 and 0.75.",
)

# %% [markdown]
# ## Measuring flatness
#
# Credit comes from *changes* in value, so we compare the critic's change from each token to the next, $\Delta v$, with the true change, $\Delta V$. The slope of the best line through the origin is
#
# $$\text{jump slope} = \frac{\sum \Delta v\, \Delta V}{\sum (\Delta V)^2}. \tag{1}$$
#
# It is 1 for a critic that follows every jump in full, and 0 for a flat one.
#
# ### Exercise 1: the jump slope (5 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# `values.diff()` gives the changes. One is real if the *later* of its two positions is.
# </details>


# %%
@checked
def jump_slope(values: Tensor, true_values: Tensor, mask: Tensor) -> Tensor:
    """All have shape (rows, time), padded on the right. Return a scalar."""
    ### BEGIN SOLUTION
    real = mask[:, 1:]
    jumps, true_jumps = values.diff()[real], true_values.diff()[real]
    return (jumps * true_jumps).sum() / true_jumps.square().sum()
    ### END SOLUTION


# %%
test, true_values = fitting.held_out
slope = jump_slope(dense.values(test, context), true_values, test.mask)
print(f"On held-out replies our critic follows {slope:.0%} of each true jump.")
if profile.full_size:
    assert 0.05 < slope < 0.7

# %% [markdown]
# The paper also shows flattening without any language, on slippery FrozenLake. We give one small network the walker's row, column and time, and 4,800 episodes of a careful policy on lakes of growing size. The maps show the value of each square halfway through the time allowed.

# %%
maps = {"true": {}, "critic": {}}
for size in kit.SIZES:
    lake = kit.LakeFit("dense", size, batches=profile.size(150, smoke=2)).start(seed=0).finish()
    lake_task, squares = lake.context.task, torch.arange(size * size)
    halfway = lake_task.horizon // 2
    with torch.no_grad():
        true = value_tables(lake_task, lake.context.policy)[0][halfway]
        learned = lake.method.critic.at(squares, torch.tensor(halfway))
    for name, values in {"true": true, "critic": learned}.items():
        maps[name][f"{size} × {size}"] = values.masked_fill(lake_task.terminal, torch.nan).view(
            size, size
        )

# %% tags=["drawing"]
views.heat_maps(
    maps,
    "value",
    caption="The critic learns the broad slope towards the goal and smooths over the detail. "
    "The walker starts at the top left. White squares are holes, except for the goal at the bottom right.",
    alt="Four true value maps with dips beside the holes, above four smoother learned ones.",
)

# %%
lakes = experiments.load_recording("lakes")


def grades(recording: experiments.Recording, label: str, grade: str) -> Tensor:
    """One row for each seed, and one column for each point in training."""
    return torch.tensor([run.curve[grade] for run in recording.runs(label)])


def by_size(kind: str, grade: str) -> Tensor:
    return torch.stack([grades(lakes, f"size {n}, {kind}", grade)[:, -1] for n in kit.SIZES], dim=1)


# %% tags=["drawing"]
assert (by_size("dense", "jump_slope").mean(dim=0).diff() < 0).all()
for grade, factor in {"jump_slope": 1, "error": 2}.items():
    assert (by_size("3 anchors", grade).mean(0) > factor * by_size("dense", grade).mean(0))[
        1:
    ].all()
titles = {"jump_slope": "jump slope", "error": "squared error of the values"}
views.plot(
    *(
        views.Panel(
            [views.band(kind, kit.SIZES, by_size(kind, grade)) for kind in ("dense", "3 anchors")],
            "side of the lake",
            title,
            ylim=(0, None),
        )
        for grade, title in titles.items()
    ),
    caption="The larger the lake, the flatter the dense critic. With anchors the critic moves more on the larger lakes, and is much further from the truth. "
    "Means and 95% intervals over 20 random lakes of each size, from `course record lakes`.",
    alt="Left: the dense jump slope falls from 0.9 to 0.6 as the lake grows. Right: the error with anchors grows with the lake, while the dense error stays low.",
)

# %% [markdown]
# So flattening is real. The likely reason here is that a larger lake has more detail to learn, from the same data and with the same network. The figure also shows three anchors, the remedy that we will build below. First, why should a critic be flat?
#
# ## Two explanations
#
# ### A hidden penalty on movement
#
# At $\lambda = 1$ every position of a reply has the same target, its reward $R$. Write $\bar v$ for the mean of the critic's values over the reply. Split $v_t - R$ into $(v_t - \bar v) + (\bar v - R)$ and expand the square. The first bracket averages to zero, so the cross term vanishes, and
#
# $$\frac1T \sum_t (v_t - R)^2 = \underbrace{(\bar v - R)^2}_{\text{bias}^2} + \underbrace{\frac1T \sum_t (v_t - \bar v)^2}_{\text{variance within the reply}}. \tag{2}$$
#
# The second term charges the critic for moving at all. The paper calls it an **implicit variance penalty**.
#
# ### Exercise 2: split the loss (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `values.var()` divides by $T - 1$ unless you pass `correction=0`. Join the two parts with `torch.stack`.
# </details>


# %%
@checked
def loss_parts(values: Tensor, reward: float) -> Tensor:
    """values: along one reply, (time,). Return a tensor of the two parts, in order."""
    ### BEGIN SOLUTION
    bias = values.mean() - reward
    return torch.stack([bias**2, values.var(correction=0)])
    ### END SOLUTION


# %% [markdown]
# It is tempting to conclude that the loss *prefers* a flat critic. Let us test that, by shrinking the true values' movements. A stretch of 1 is the truth, and a stretch of 0 stays at the value of the prompt.

# %%
stretches = torch.linspace(0, 1.5, 16)
parts = torch.zeros(len(stretches), 2)
for values, real, reward in zip(true_values, test.mask, test.rewards.tolist(), strict=True):
    for i, stretch in enumerate(stretches):
        parts[i] += loss_parts(values[0] + stretch * (values[real] - values[0]), reward) / len(test)
total = parts.sum(dim=1)

# %% tags=["drawing"]
assert abs(stretches[total.argmin()] - 1) < 0.15 and (parts[:, 1].diff() > 0).all()
lines = [
    views.Line(name, stretches, y)
    for name, y in [("bias²", parts[:, 0]), ("variance", parts[:, 1]), ("loss", total)]
]
views.plot(
    views.Panel(lines, "stretch of the true values' movements", "mean over held-out replies"),
    caption="The penalty is real, and the loss is still lowest at the truth. "
    "What a flat critic saves in variance it more than repays in bias.",
    alt="The variance rises with the stretch and the squared bias falls. Their sum is lowest at 1.",
)

# %% [markdown]
# A critic cannot see the future, so the only way to bring $\bar v$ near $R$ is to move when the news arrives. In general, the mean of $(v - R)^2$ at any state is $(v - V)^2$ plus the variance of $R$ there, which the critic cannot change. **The dense loss has the right optimum**, provided that all positions count equally. Flattening must come from failing to reach it, for want of data, training or *capacity*, the range of functions that the critic's trained weights can express.
#
# ### Neighbours repeat each other
#
# The second explanation is about that journey. Neighbouring states differ by one token and share a target, so they may push the weights the same way, and a thousand positions may hold little more information than a few. We take the gradient of the value at each position, and compare pairs by their distance.

# %%
weights, similar = list(dense.critic.trainable().values()), []
for row in (test.lengths == 24).nonzero()[: profile.size(12, smoke=2), 0].tolist():
    values = dense.critic(test.select([row]))[0, :24]
    pushes = [torch.autograd.grad(value, weights, retain_graph=True) for value in values]
    unit = F.normalize(torch.stack([torch.cat([g.flatten() for g in push]) for push in pushes]))
    similar.append(torch.stack([(unit @ unit.T).diagonal(gap).mean() for gap in range(1, 21)]))
similar = torch.stack(similar)

# %% tags=["drawing"]
if profile.full_size:
    assert 0.15 < similar[:, 0].mean() < 0.6
    assert similar[:, 4].mean() > similar[:, [0, 19]].mean() + 0.1
views.plot(
    views.Panel(
        [views.band("", range(1, 21), similar)],
        "distance in tokens",
        "cosine of the gradients",
        ylim=(0, 1),
    ),
    caption="Gradients overlap, but here the closest match is the same place in the next line. The paper finds a steady fall with distance. Ours falls from line to line, with a peak every five tokens. The band is a 95% interval over replies.",
    alt="The cosine is positive at all distances, with peaks at 5, 10, 15 and 20 tokens that fall in height.",
)

# %% tags=["drawing"]
views.diagram("sp3o")

# %% [markdown]
# ## Anchors
#
# SP³O keeps three positions that lie far apart, at 30%, 60% and 90% of the reply. In the authors' code, a fraction $f$ (one of the `ratios` below) of a reply of $T$ tokens gives the position $\operatorname{round}(f\,(T - 1))$, counted from 0, with halves going to the even neighbour as they do in Python. It is lowered to $T - 2$ if need be, or to 0 for a single token, and repeats count once.
#
# ### Exercise 3: place the anchors (10 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `.round()`, `.clamp(max=...)` and `.unique()` do the three things, in that order.
# </details>


# %%
@checked
def anchor_positions(length: int, ratios: Tensor) -> Tensor:
    """ratios: rising, and below 1. Return the distinct positions, in order."""
    ### BEGIN SOLUTION
    positions = ((length - 1) * ratios).round()
    return positions.clamp(max=max(length - 2, 0)).unique().long()
    ### END SOLUTION


# %% [markdown]
# Two details complete the recipe. A very long reply gets a **tail anchor** at 95%, without which the paper's models began to repeat themselves. And training opens with a **dense warm-up**: for 20 batches only the critic learns, at every position.
#
# The critic is still *read* at every position, and the policy still learns from every token. Only the critic's loss changes, and we call it **sparse**.
#
# For Qwen3-4B the paper reports a mean accuracy of 45.6% over seven sets of maths problems, against 37.6% for dense PPO and 36.6% with three random positions. It gives no error bars.
#
# ### Exercise 4: the sparse loss (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Average over each reply's anchors, and then over the replies. A reply with no anchors adds 0.
# </details>


# %%
@checked
def anchor_loss(errors: Tensor, anchors: Tensor) -> Tensor:
    """errors: squared, at every position. anchors: booleans. Both (rows, time). Return a scalar."""
    ### BEGIN SOLUTION
    per_reply = (errors * anchors).sum(dim=1) / anchors.sum(dim=1).clamp(min=1)
    return per_reply.mean()
    ### END SOLUTION


# %% [markdown]
# Refitting the whole critic is too slow for a slider. So the widget keeps the dense critic's transformer, and refits just the value head at your anchors.
#
# **Predict first:** what happens to the start of the reply when all three anchors are near its end?

# %%
replies = fitting.pool.select(fitting.pool.lengths == 24).select(
    slice(profile.size(1200, smoke=40))
)
with torch.no_grad():
    features = torch.cat(
        [
            dense.critic.features(replies.select(rows))[:, :24]
            for rows in torch.arange(len(replies)).split(200)
        ]
    )
shown = replies.select(slice(profile.size(100, smoke=8)))
kit.drag_the_anchors(
    features, replies.rewards, context.truth(shown).values[:, :24], anchor_positions
)

# %% [markdown]
# ## Do anchors help?
#
# `course record flattening` fits whole critics to the fixed policy, in four regimes. The first is the one above. The others each take something away: short replies (12 operations in place of 4), fresh data (256 episodes, used over and over), or capacity (only the value head learns).

# %%
fits = experiments.load_recording("flattening")
regimes = ["4 operations", "12 operations", "256 episodes", "head only"]

# %% tags=["drawing"]
episodes = fits.runs("4 operations, dense")[0].curve["episodes"]
views.plot(
    *(
        views.Panel(
            [views.band(r, episodes, grades(fits, f"{r}, {kind}", "jump_slope")) for r in regimes],
            "episodes read",
            "jump slope",
            kind,
            ylim=(-0.1, 0.6),
        )
        for kind in ("dense", "3 anchors")
    ),
    caption="Flatness comes with long replies, little training and little capacity, whichever way the critic is supervised. Means and 95% intervals over five seeds.",
    alt="In both panels the slope for 4 operations climbs to about 0.2, and those for 12 operations and for the head alone stay at or just below zero.",
)

# %%
ablations = ["1 anchor", "8 anchors", "3 random", "3 anchors and the tail", "3 anchors, no warm-up"]
labels = [f"{regime}, {kind}" for regime in regimes for kind in ("dense", "3 anchors")]
labels[2:2] = [f"4 operations, {name}" for name in ablations]
columns = ["jump_slope", "centred_error", "error"]
final = {
    label: [experiments.mean_interval(grades(fits, label, c)[:, -1]) for c in columns]
    for label in labels
}
if profile.full_size:
    for label, (_, centred_error, error) in final.items():
        _, dense_centred_error, dense_error = final[label.split(", ")[0] + ", dense"]
        assert centred_error[0] >= dense_centred_error[0] and error[0] >= dense_error[0]
print("3 anchors:", anchor_positions(24, torch.tensor([0.3, 0.6, 0.9])).tolist(), end="; ")
print("8 anchors:", anchor_positions(24, torch.arange(1, 9) / 9).tolist())

# %% tags=["drawing"]
views.table(
    ["regime and supervision", "jump slope", "centred error", "squared error"],
    [[label, *(f"{m:.3f} ± {w:.3f}" for m, w in found)] for label, found in final.items()],
    "No choice of anchors is closer to the truth than dense training, in any of these regimes. Means of five seeds, with 95% intervals. The centred error, the paper's measure, first takes each reply's mean out of both curves.",
)

# %% [markdown]
# We looked for the regime of the paper's problem and found it: on 12 operations, or with only a head to train, the critic is as flat as can be. We did not find its cure. Anchors leave those critics flat, and make their values worse. The warm-up does help the sparse critic's error, and it is the one part of the recipe that is dense.
#
# Some sparse critics do have a higher slope, with wide intervals, and eight anchors have none at all. The layout suggests why. The true value jumps when a result is written, so it first shows at positions 4, 9, 14 and 19. One of the three anchors happens to fall there, and none of the eight does.
#
# This does not refute the paper. Its second explanation needs neighbours that are nearly copies of each other, and ours had a cosine of only about 0.4, so each position that we drop takes real information with it. Its replies can be hundreds of times longer, and its critic starts from a model that already understands them.
#
# ## Where it breaks: anchors know the future
#
# An anchor's place depends on the reply's final length, which the state does not yet know. Suppose that a right reply of 10 tokens and a wrong one of 20 are equally likely, and share their first 8 tokens. The true value is 0.5 all along those 8. We fit one free number to each shared position, with your loss.

# %%
lengths, rewards = [10, 20], torch.tensor([[1.0], [0.0]])
RATIOS = torch.tensor([0.3, 0.6, 0.9], dtype=torch.float64)
masks = {
    "anchors": torch.stack(
        [torch.isin(torch.arange(20), anchor_positions(n, RATIOS)) for n in lengths]
    ),
    "dense": torch.arange(20) < torch.tensor(lengths)[:, None],
}
learned = {}
for name, supervised in masks.items():
    shared = torch.full((8,), 0.5, requires_grad=True)
    for _ in range(200):
        loss = anchor_loss((F.pad(shared, (0, 12)) - rewards) ** 2, supervised)
        shared = shared - torch.autograd.grad(loss, shared)[0]
    learned[name] = shared.detach()
    print(f"{name:>8}:", learned[name])
assert learned["anchors"][3] > 0.99 and learned["anchors"][6] < 0.01
assert torch.allclose(learned["dense"], torch.tensor(2 / 3), atol=0.01)

# %% [markdown]
# With anchors the critic learns jumps that are not there, because being an anchor gives the outcome away. So a critic that moves more is not always a better one. Even the dense loss is off, at 2/3, when it averages within each reply first, since each position of the short reply then counts double. A **pooled** loss, one mean over all the tokens of the batch as in our PPO, gives 0.5.
# The lakes have this trap, since a walk that ends early has often fallen in. It may be why their sparse critics moved more and erred more.
#
# ## Training
#
# Your anchors make the method. In the lens, the dense critic from above stands beside one trained at the anchors, on the same episodes. Both use $\lambda = 1$, so each token gets $R - v_t$.


# %%
class MySP3O(SP3O):
    def supervised(self, episodes: Episodes, context: Context) -> Tensor:
        if context.step < self.critic_warmup:
            return episodes.mask
        time, ratios = (
            torch.arange(episodes.mask.shape[1]),
            torch.tensor(self.anchors, dtype=torch.float64),
        )
        return torch.stack(
            [torch.isin(time, anchor_positions(n, ratios)) for n in episodes.lengths.tolist()]
        )


sparse = kit.Fit("sparse", batches=fitting.batches).start(seed=0).finish().method
sparse.critic_warmup = dense.critic_warmup = 0  # During a warm-up the policy gets no credit.

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    pair,
    {"SP³O": sparse, "dense": dense, "GRPO": GRPO()},
    row=1,
    caption="With λ = 1, a critic's credit is the reward less its value at each token. Choose a method, and its colours move.",
)

# %%
recorded = arena.recorded_comparison("step_credit")
race = recorded.only("GRPO", "oracle", "SP³O")
live = arena.live_run(race, "SP³O", MySP3O(), episodes=profile.size(1000, smoke=8))

# %% tags=["drawing"]
assert 0.9 < race.cost_ratio("SP³O", "GRPO").value < 1.1
arena.learning_curves(
    race, "SP³O starts late, after its critic's warm-up, and reaches 80% when GRPO does.", live
)

# %% [markdown]
# That is what we should expect. On 12 operations its critic is flat, and at $\lambda = 1$ a flat critic is a plain baseline, much like GRPO's group mean.
#
# ## The four methods together

# %% tags=["drawing"]
race = recorded.only("GRPO", "oracle", "PPO", "VinePPO", "RREDCoT", "SP³O")
assert [name for name in race.finished[2:] if race.lead(name, "GRPO").low > 0] == ["VinePPO"]
assert all(race.lead(name, "GRPO", "tokens").value < 0 for name in race.finished[2:])
arena.against_the_first(
    race,
    "Only VinePPO beats GRPO by episodes, and none does by tokens. The intervals are wider than "
    "in the earlier chapters, so that all of them hold at once.",
)

# %% [markdown]
# What survives from these four chapters?
#
# - **Rollouts give good credit, at a price.** By episodes VinePPO comes close to the oracle.
# - **A critic needs more data than the policy does**, on this task. PPO and SP³O learn no faster than GRPO, because their critics are only baselines.
# - **A wrong potential can be worse than none.** Our RREDCoT was behind GRPO in chapter 08.
#
# All of this is one small model on one task. It shows how each method works and fails, and does not rank them for large models.
#
# ### How our version departs from the paper
#
# - The paper trains whole models of 4 and 8 billion weights, on replies of up to 8,192 tokens and in batches of 512. Three anchors keep as few as one position in thousands there, and one in 8 to 21 here.
# - Its tail anchor starts at 6,144 tokens. Ours starts at the same 75% of the limit, which our usual replies never reach.
# - Its PPO baseline differs from SP³O in the anchors alone, like the dense fits above. Our `ppo` also whitens, pools its critic's loss, and has no warm-up.
#
# ## On a pretrained model
#
# Only the critic's loss differs from chapter 06's run, apart from the settings listed above. The recording's dense warm-up lasts two batches. The *supervised* warm-up in its caption is chapter 04's imitation of a few solutions. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("sp3o", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert pretrained.after.gain_over(pretrained.before).low > 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% tags=["drawing"]
views.credit_of(pretrained)

# %% [markdown]
# The recorded run gains, and PPO's did not, but do not credit the anchors for it. Each is one seed of 240 episodes, and the lens shows the same picture for both. The reply skips a sentence at line 2, the reference falls there, and the critic's credit is much the same on every line.
#
# ## Summary
#
# - Our critics are flattest on long replies, and with little training or capacity. The dense loss, pooled over positions, is minimised by the true values.
# - SP³O trains the critic at a few distant anchors. At our scale that makes the values worse, and training no better.
# - At $\lambda = 1$ even a sharp critic is only a baseline.
#
# ### Questions to think about
#
# **1.** Does equation (2) still hold with three anchors?

# %% [markdown]
# ### BEGIN SOLUTION
# Yes, with the mean and the variance taken over the three. Anchors do not remove the penalty. They only stop charging for movement at the other positions, and they stop rewarding it there too.
# ### END SOLUTION

# %% [markdown]
# **2.** Nearly all our replies to one task have the same length. Why is that hard on SP³O, and why do random anchors escape it?

# %% [markdown]
# ### BEGIN SOLUTION
# With one length, the anchors are always the same three positions, and the critic is never corrected anywhere else after the warm-up. Real replies vary in length, so every position is sometimes an anchor. Random anchors cover every position too, and their expected loss is exactly the dense one. In the paper, where lengths do vary, random anchors did worse than dense training.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - Y. Li et al. (2026), *Rethinking Critic Learning in PPO: Understanding and Mitigating Value Flattening*, arXiv 2609.18708. Our account is second-hand, from notes on its text and code. The library is tested against outputs of that code, Dodojordi/SP3O. The paper gives no sizes or network for its lakes, so ours are our own.
