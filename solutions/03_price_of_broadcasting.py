# /// chapter
# question = "What do we lose by giving every token the same number?"
# activity = "Measure what one number for every token costs"
# lecture_minutes = 45
# all_minutes = 100
# objectives = "Derive the square law and say when it is false. Measure signal to noise. Predict when better credit speeds learning."
# misconceptions = "*Broadcasting is biased.* With a proper baseline it is only noisy. *The true advantage always has the least variance.* The chapter has a case where it does not."
# discuss = "If a larger batch buys the same as better credit, why study credit? Is it fair to build a task so that better credit can pay?"
# ///

# %% [markdown]
# # 03 · The price of broadcasting
#
# Broadcast credit is wrong about nearly every token, and yet chapter 01 proved that its gradient is right on average. So what does the wrongness cost? It costs noise, and noise costs episodes. This chapter counts them.
#
# <details><summary>By the end you will be able to:</summary>
#
# - derive the claim that broadcasting's variance grows as $T^2$ with the horizon $T$, and say when it is false;
# - measure an estimator by its signal-to-noise ratio;
# - predict when better credit will speed learning up, and when it will not.
# </details>
#
# You need the score and reward-to-go from chapter 01, and the fact that variances of independent terms add.

# %% [markdown]
# ## A puzzle
#
# This walk has two forks and eighteen distractors, and the walker tosses a coin at every turn. It happened to succeed, so broadcasting reinforces all twenty tosses.
#
# **Predict:** if we stretch the walk to ten times the length, still with two forks, will the variance of the gradient estimate stay the same, grow tenfold, or grow a hundredfold?

# %%
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.arena.comparison.views import learning_panel, written
from course.chapters.experiments.price_of_broadcasting import episodes_needed
from course.chapters.figures.price_of_broadcasting import gradient_clouds
from course.chapters.frame import begin_chapter, checked
from course.episodes import Episodes
from course.truth import episode_gradients, exact_return, exact_truth, gradient_of, true_credit

profile = begin_chapter(3)

# %%
chain = tasks.ForkChain(horizon=20, forks=2)
task = chain.as_task()
policy = policies.TablePolicy(task)
walks = policy.play(task, [0], group_size=64, seed=0)
truth = exact_truth(task, policy, walks)

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    walks,
    {"broadcast": walks.broadcast(walks.rewards - truth.values[:, 0])},
    truth,
    row=int(walks.rewards.argmax()),
    caption="Two of these twenty pushes are signal, and eighteen are noise.",
)

# %% [markdown]
# ## A toy model
#
# Strip the problem down to its noise. At each of $T$ steps there is a score $u_t$ and a reward $r_t$, both plain numbers. Assume that all $2T$ of them are independent, with mean 0 and variance 1.
# We compare three ways to pair rewards with scores:
#
# $$\text{broadcast: } \sum_t u_t \sum_k r_k \qquad \text{reward-to-go: } \sum_t u_t \sum_{k \ge t} r_k \qquad \text{local: } \sum_t u_t\, r_t.$$
#
# Each is a sum of products $u_t r_k$. One product has variance $\mathbb{E}[u_t^2]\,\mathbb{E}[r_k^2] = 1$. Two different products are uncorrelated, because some factor appears in only one of them and has mean zero.
# So **the variance is the number of products**. Picture a $T \times T$ grid of them. Broadcasting takes the whole square, reward-to-go takes a triangle, and local credit takes the diagonal:
#
# $$T^2, \qquad \frac{T(T+1)}{2}, \qquad T. \tag{1}$$
#
# A simulation can check the count.

# %%
rows = []
for horizon in (10, 50, 100):
    r, u = torch.randn(2, 50_000, horizon)
    to_go = r.flip(1).cumsum(dim=1).flip(1)
    estimates = [r.sum(dim=1) * u.sum(dim=1), (to_go * u).sum(dim=1), (r * u).sum(dim=1)]
    theory = [horizon**2, horizon * (horizon + 1) // 2, horizon]
    pairs = [(e.var().item(), predicted) for e, predicted in zip(estimates, theory, strict=True)]
    assert all(abs(found / predicted - 1) < 0.1 for found, predicted in pairs)
    rows.append([horizon, *(f"{found:,.0f} ({predicted:,})" for found, predicted in pairs)])

# %% tags=["drawing"]
views.table(
    ["T", "broadcast", "reward-to-go", "local"],
    rows,
    "The simulation agrees with the count. Variances of 50,000 samples, with equation (1) in brackets.",
)

# %% [markdown]
# At $T = 100$ broadcasting is a hundred times as noisy as local credit, and reward-to-go removes only about half of the excess.
#
# ## Where the toy model breaks
#
# It would be easy to stop here and say that broadcasting costs $T^2$. But look at what we assumed.
#
# 1. **Every step adds its own random reward**, so the return's variance is $T$. A verifier gives a single 0 or 1, whose variance is at most $1/4$ however long the completion is.
# 2. **Rewards are independent of actions.** Then there is nothing to learn and the true gradient is zero. The model has noise but no signal.
# 3. **Local credit is harmless.** That holds only while no action affects a later reward. Chapter 01 showed the bias that appears otherwise.
#
# Replace the first assumption with a bounded final reward and a baseline $b$, so that $|R - b| \le 1$. Scores at different steps are uncorrelated, by chapter 02's argument: each has mean zero given the past. If each has an expected squared norm of at most $\sigma^2$, then
#
# $$\mathbb{E}\,\Big\|(R - b) \sum_t u_t\Big\|^2 \;\le\; \mathbb{E}\,\Big\|\sum_t u_t\Big\|^2 \;=\; \sum_t \mathbb{E}\,\|u_t\|^2 \;\le\; \sigma^2\, T. \tag{2}$$
#
# A variance is never more than this mean square. **With one bounded reward, the variance grows at most linearly.** Let us measure it on real fork chains, with the exact mean reward as the baseline. The *oracle* uses the true advantages.


# %%
def both_estimates(
    task: tasks.TabularTask, policy: policies.TablePolicy, walks: Episodes
) -> dict[str, Tensor]:
    """Each episode's own estimate of the gradient, for both kinds of credit."""
    truth = exact_truth(task, policy, walks)
    broadcast = walks.broadcast(walks.rewards - truth.values[:, 0])
    credits = {"broadcast": broadcast, "oracle": truth.advantages}
    return {name: episode_gradients(policy, walks, c) for name, c in credits.items()}


@cache
def estimates_on(horizon: int) -> tuple[dict[str, Tensor], Tensor]:
    """Sampled estimates on a chain with two forks, and the true gradient."""
    task = tasks.ForkChain(horizon, forks=2).as_task()
    policy = policies.TablePolicy(task)
    walks = policy.play(task, [0], group_size=8000, seed=0)
    return both_estimates(task, policy, walks), gradient_of(exact_return(task, policy), policy)


# %%
horizons = [10, 25, 50, 100]
variance = {
    name: [estimates_on(T)[0][name].var(dim=0).sum().item() for T in horizons]
    for name in ("broadcast", "oracle")
}
growth = variance["broadcast"][-1] / variance["broadcast"][0]
assert 8 < growth < 13 and max(variance["oracle"]) < 1.3 * min(variance["oracle"])

square_law = [variance["broadcast"][0] * (T / 10) ** 2 for T in horizons]

# %% tags=["drawing"]
lines = [views.Line(name, horizons, values) for name, values in variance.items()]
views.plot(
    views.Panel(
        [*lines, views.Line("if it grew as T²", horizons, square_law, dashed=True)],
        "horizon T",
        "variance of one episode's estimate",
        log="xy",
    ),
    caption=f"Ten times the horizon gives {growth:.1f} times the variance, not a hundred. "
    "The oracle's does not grow at all. Two forks, and exact truth.",
    alt="On logarithmic axes, broadcast variance rises with slope one, below a dashed line of "
    "slope two. The oracle's variance is flat and much lower.",
)

# %% [markdown]
# So the answer to the puzzle is tenfold. Each distractor adds its own fixed amount of noise, and the oracle silences them all.
#
# ## Signal to noise
#
# Variance alone can mislead, since multiplying an estimator by 0.1 cuts its variance a hundredfold and improves nothing. What matters is the noise compared with the true gradient $g$. For estimates $\hat g$, the **signal-to-noise ratio** is
#
# $$\text{SNR} = \frac{\|g\|^2}{\mathbb{E}\,\|\hat g - g\|^2}. \tag{3}$$
#
# With no bias the denominator is the variance, and averaging a batch of $N$ episodes divides it by $N$. So $1/\text{SNR}$ has a plain meaning: it is the batch size at which the signal is as large as the noise.
#
# ### Exercise 1: the signal-to-noise ratio (10 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# A squared norm is a *sum* over parameters. The expectation is a *mean* over samples.
# </details>


# %%
@checked
def signal_to_noise(estimates: Tensor, true_gradient: Tensor) -> Tensor:
    """estimates: (samples, parameters). true_gradient: (parameters,). Return a scalar."""
    ### BEGIN SOLUTION
    noise = (estimates - true_gradient).square().sum(dim=1).mean()
    return true_gradient.square().sum() / noise
    ### END SOLUTION


# %% [markdown]
# In the widget each dot is the estimate from a batch of 8 episodes. The gradient has many components, so we draw two numbers: how far the estimate goes along the true gradient, and how far it strays from that line.
#
# **Predict first:** as $T$ grows, will the broadcast cloud spread along the true gradient, across it, or both?


# %%
def batches_of_eight(horizon: int) -> tuple[dict[str, Tensor], Tensor]:
    estimates, true = estimates_on(horizon)
    return {k: e[:800].unflatten(0, (100, 8)).mean(dim=1) for k, e in estimates.items()}, true


gradient_clouds(batches_of_eight, signal_to_noise, horizons=[4, 10, 25, 50, 75, 100])

# %% [markdown]
# Only across it. The distractors' noise lands on their own logits, where the true gradient is zero. Keep that in mind for the next section.
#
# A linear law sounds mild, but the signal can shrink too. Suppose that *every* step is a fork, and the walker gets each right 95% of the time. Then success falls as $0.95^T$, and the gradient falls with it.
# On a long chain, sampling would hardly ever see a success. So we work the ratio out exactly, in three steps.
#
# **1. The noise is a mean square, less the signal.** For an unbiased estimate, $\mathbb{E}\,\|\hat g - g\|^2 = \mathbb{E}\,\|\hat g\|^2 - \|g\|^2$. So
#
# $$\frac{1}{\text{SNR}} = \frac{\mathbb{E}\,\|\hat g\|^2}{\|g\|^2} - 1. \tag{4}$$
#
# **2. There are only $T + 1$ cases.** In a table each state has its own logits, so $\|\hat g\|^2$ is a sum over the steps. A lost walker tosses a coin, and heads and tails have scores of the same size. So all that matters is where the first mistake falls, if there is one.
#
# **3. Each case has a simple probability.** With a skill of $p$, the first mistake comes after $k$ good steps with probability $p^k (1 - p)$, and there is none with probability $p^T$.
#
# Take $T = 1$ and $p = 0.95$. A success has the credit $+0.05$ and the score $(0.05, -0.05)$, so $\|\hat g\|^2 = 2 \times 0.05^4$. A failure has the credit $-0.95$ and the score $(-0.95, 0.95)$, so $\|\hat g\|^2 = 2 \times 0.95^4$.
# Their weighted mean is 0.0815. The true gradient is $\pm 0.95 \times 0.05$ on the two logits, so $\|g\|^2 = 0.00451$. Equation (4) gives 17: it takes about that many walks to see one mistake.
#
# ### Exercise 2: the batch that is needed (10 minutes, 4 lines)
#
# Row $k$ of `estimates` is $\hat g$ for the walk whose first mistake comes after $k$ good steps, and the last row is for the faultless walk. `signal` is $\|g\|^2$. Return equation (4).


# %%
@checked
def batch_needed(estimates: Tensor, signal: Tensor, skill: float) -> Tensor:
    """estimates: (T + 1, parameters). Return a scalar."""
    ### BEGIN SOLUTION
    probabilities = skill ** torch.arange(len(estimates), dtype=estimates.dtype)
    probabilities[:-1] *= 1 - skill
    mean_square = probabilities @ estimates.square().sum(dim=1)
    return mean_square / signal - 1
    ### END SOLUTION


# %% [markdown]
# **Predict:** will the oracle stay ahead?


# %%
def all_forks(horizon: int, skill: float = 0.95) -> dict[str, float]:
    chain = tasks.ForkChain(horizon, forks=horizon)
    task = chain.as_task()
    policy = policies.TablePolicy(task, chain.logits(skill))
    cases = policy.replay(task, [chain.script(mistake) for mistake in [*range(horizon), None]])
    signal = gradient_of(exact_return(task, policy), policy).square().sum()
    estimates = both_estimates(task, policy, cases)
    return {name: batch_needed(own, signal, skill).item() for name, own in estimates.items()}


print(f"T = 1: {all_forks(1)['broadcast']:.0f} walks")
assert round(all_forks(1)["broadcast"]) == 17

# %%
longer = [*horizons, 150, 200]
few_forks, exact = [estimates_on(T) for T in horizons], [all_forks(T) for T in longer]
sparse, dense = [], []
for name in ("broadcast", "oracle"):
    sparse.append(
        views.Line(name, horizons, [1 / signal_to_noise(e[name], g) for e, g in few_forks])
    )
    dense.append(views.Line(name, longer, [needs[name] for needs in exact]))

# %% tags=["drawing"]
assert all(line.y[-1] > 50 * line.y[3] for line in dense)
assert dense[1].y[0] < dense[0].y[0] and dense[1].y[-1] > dense[0].y[-1]
views.plot(
    views.Panel(sparse, "horizon T", "episodes for signal = noise", "Two forks", log="y"),
    views.Panel(dense, "horizon T", "episodes for signal = noise", "Every step is a fork", log="y"),
    caption="Once success is rare, both estimators need an exponentially growing batch. "
    "The true advantage does not rescue a vanishing signal. The two vertical scales differ.",
    alt="With two forks, broadcast needs a batch that grows with the horizon and the oracle a "
    "constant one. With a fork at every step both rise to tens of thousands, the oracle higher.",
)

# %% [markdown]
# On the right the oracle even becomes the noisier of the two. It puts large blame on the rare walks that fail near the end, while broadcasting gives every failure almost no weight.
# So the advantage is not always the quietest unbiased credit. It helps most where many choices do not matter.

# %% [markdown]
# ## From noise to episodes
#
# Does a noisy gradient really slow learning? In a table, noise on a distractor's logit hurts nothing. A neural network is different: all its decisions share the same weights, so a push at one token disturbs the others.
#
# Here is the smallest model of that. Step $t$ has one logit, $z_t = f_t \cdot \theta$, where its *features* $f_t$ are a fixed vector and the weights $\theta$ are shared. The walker's choice $a_t$ is 1 with probability $p_t = 1 / (1 + e^{-z_t})$, and otherwise 0. By chapter 01's first exercise, the score for $z_t$ is $a_t - p_t$. The reward is 1 if it chooses 1 at every fork, and otherwise 0.
#
# ### Exercise 3: where the noise lands (20 minutes, 10 lines)
#
# Suppose that we add one walk's estimate of the gradient to $\theta$. How far does each logit move? Answer for broadcast credit, $R - V(s_0)$, and for the true advantage. You will need the value before every step.
#
# <details><summary>Hint 1</summary>
#
# $V(s_0)$ is the product of the forks' probabilities. Passing a fork divides the value by that fork's probability, failing it makes the value 0, and a distractor leaves it alone. The last value is the reward.
# </details>
# <details><summary>Hint 2</summary>
#
# By the chain rule, the gradient for $\theta$ is $\sum_t \text{credit}_t\, (a_t - p_t)\, f_t$. A change in $\theta$ moves $z_k$ by its dot product with $f_k$.
# </details>


# %%
@checked
def logit_moves(
    features: Tensor, probabilities: Tensor, choices: Tensor, is_fork: Tensor
) -> Tensor:
    """Return (2, walks, time): the moves under broadcast credit, and then under the true advantage.

    features: (time, weights). probabilities, is_fork: (time,). choices: (walks, time), of 0.0 and 1.0.
    """
    ### BEGIN SOLUTION
    path = [probabilities[is_fork].prod().expand(len(choices))]
    for t, probability in enumerate(probabilities):
        change = choices[:, t] / probability if is_fork[t] else 1.0
        path.append(path[-1] * change)
    values = torch.stack(path, dim=1)
    broadcast = (values[:, -1:] - values[:, :1]).expand_as(choices)
    credits = torch.stack([broadcast, values.diff(dim=1)])
    scores = choices - probabilities
    gradients = (credits * scores) @ features
    return gradients @ features.T
    ### END SOLUTION


# %% [markdown]
# Only the forks' logits affect success, so we measure the signal-to-noise ratio on those alone. The walker tosses coins at five forks, and then at more and more distractors. A table is the case in which each step has a weight to itself.

# %%
generator = torch.Generator().manual_seed(0)
tosses = torch.randint(2, (10_000, 100), generator=generator).float()
shared_features = torch.nn.functional.normalize(torch.randn(100, 16, generator=generator), dim=1)

needed = {}
for kind, features in {"a table": torch.eye(100), "16 shared weights": shared_features}.items():
    true_move = features[:5] @ features[:5].sum(dim=0) / 2**6  # dJ/dz is J(1 - p) at each fork.
    for T in (10, 100):
        moves = logit_moves(features[:T], torch.full((T,), 0.5), tosses[:, :T], torch.arange(T) < 5)
        needed[kind, T] = [round(1 / signal_to_noise(m[:, :5], true_move).item()) for m in moves]

# %% tags=["drawing"]
short, long = (needed["16 shared weights", T] for T in (10, 100))
assert needed["a table", 10] == needed["a table", 100]
assert long[0] > 3 * short[0] and long[1] == short[1]
views.table(
    ["logits from", "T", "broadcast", "oracle"],
    [[*case, *counts] for case, counts in needed.items()],
    "The distractors' noise reaches the forks only through shared weights, and only if it is "
    "broadcast. Episodes for signal = noise on the forks' logits, from 10,000 walks.",
)

# %% [markdown]
# Now let it learn. A walker learns a chain of five forks by plain gradient ascent, until it succeeds 80% of the time. Its logits are either free, as in a table, or all computed from 16 shared weights.
# Every point below has its own learning rate, *tuned* by trying several and keeping the best, on seeds other than those shown.


# %% tags=["drawing"]
def medians(
    kind: str, x: list[int], cases: list[tuple[int, int]], shared: bool = True
) -> views.Line:
    seeds = profile.size(200, smoke=10)
    runs = [episodes_needed(kind, T, batch, shared=shared, seeds=seeds) for T, batch in cases]
    median, low, high = zip(*map(experiments.median_interval, runs), strict=True)
    return views.Line(kind if shared else f"{kind}, on a table", x, median, interval=(low, high))


lengths, batches = [10, 30, 100], [2, 8, 32, 128]
by_horizon = [medians(k, lengths, [(T, 4) for T in lengths]) for k in ("broadcast", "oracle")]
by_horizon.append(medians("broadcast", lengths, [(T, 4) for T in lengths], shared=False))
by_batch = [medians(k, batches, [(50, n) for n in batches]) for k in ("broadcast", "oracle")]

# %% tags=["drawing"]
if profile.full_size:
    shared, oracle, tabular = (line.y[-1] / line.y[0] for line in by_horizon)
    assert shared > 1.8 and oracle < shared and tabular < 1.6
    gaps = [slow / fast for slow, fast in zip(by_batch[0].y, by_batch[1].y, strict=True)]
    assert gaps[0] > 2.5 and gaps[0] > gaps[-1] and by_batch[1].y[-1] > by_batch[1].y[0]
views.plot(
    views.Panel(by_horizon, "horizon T", "episodes to 80% success", "Batches of 4", "x", (0, None)),
    views.Panel(
        by_batch, "episodes in a batch", "episodes to 80% success", "T = 50", "xy", (10, 1000)
    ),
    caption="The true advantage pays most on long episodes, with shared weights and small batches. "
    "Medians over seeds, with 95% intervals.",
    alt="Left: broadcast's episodes rise with the horizon, while the oracle's and the table's stay "
    "low. Right: both need more episodes as the batch grows, and their ratio narrows.",
)

# %% [markdown]
# On a table the horizon cannot matter, so that line's dip comes from luck in the tuning, which the bands leave out.
# A large batch averages the noise away by brute force. Then both learners need only a few updates, each of which costs a whole batch, and better credit has less to offer.
#
# ## The same question for a language model
#
# The arithmetic of chapter 00 has a decision on every line, and little else. Real reasoning is not like that: a few choices matter, among many tokens that do not. Our second task, `reasoning`, is more like it, and has a tiny Qwen3 of its own.
# A problem has 4 to 12 operations, and one of them is easy to misread. The model may leap over two at once, which it does badly, or stop to check a step.

# %%
reasoning, reasoner = tasks.Reasoning(), policies.load_language_policy("tiny-reasoner")
completions = reasoner.play(reasoning, reasoning.problems(1, seed=1), group_size=8, seed=0)
near_exact = true_credit(reasoning, reasoner, completions)
sizes = near_exact.advantages[completions.mask].abs()

# %% tags=["drawing"]
assert (sizes > 0.02).float().mean() < 0.15
views.lens(
    reasoning,
    reasoner,
    completions,
    {"broadcast": completions.broadcast(completions.rewards - near_exact.values[:, 0])},
    near_exact,
    row=int(near_exact.advantages.abs().sum(dim=1).argmax()),
    caption=f"Only {(sizes > 0.02).float().mean():.0%} of the tokens in eight completions move the "
    "chance of success by more than 0.02. Broadcasting pushes on them all.",
)

# %% [markdown]
# We now train on both tasks with GRPO, the broadcast method of the next chapter, and with the oracle, in batches of 8. Success is measured on *held-out* problems, which training never sees, and every run spends its whole budget.
# Each method's learning rate was tuned on four seeds, and the curves come from ten others.
#
# **Predict:** on which task will the true advantage save more episodes?

# %% tags=["drawing"]
comparisons = {
    "arithmetic": arena.recorded_comparison("one_route"),
    "reasoning": arena.recorded_comparison("on_reasoning"),
}
views.plot(
    *(
        replace(learning_panel(runs.only("GRPO", "oracle")), title=name)
        for name, runs in comparisons.items()
    ),
    caption="The oracle is far ahead on `reasoning`, and a little on arithmetic. Means of ten seeds, "
    "with 95% intervals. The horizontal scales differ.",
    alt="On arithmetic the two curves rise close together, the oracle's first. On reasoning the "
    "oracle's rises much sooner than GRPO's.",
)

# %% tags=["drawing"]
gains = {name: runs.gain("oracle", "GRPO") for name, runs in comparisons.items()}
assert 0 < gains["arithmetic"].low < gains["arithmetic"].high < gains["reasoning"].low
views.table(
    ["task", "GRPO's mean success", "the oracle's gain"],
    [
        [name, f"{runs.mean_success('GRPO').value:.2f}", written(gains[name], "+.2f")]
        for name, runs in comparisons.items()
    ],
    "True advantages gain more on `reasoning`. Mean success is the average height of a curve, so the gain is the area between two. Its 95% interval allows for the luck of tuning.",
)

# %% [markdown]
# That gap is the prize for the rest of this course: it is what a method would win if its credit were as good as the truth, and free. It belongs to the task as much as to the methods. On `reasoning` most pushes land on tokens that do not matter, and with success so rare, many of the first rewards are lucky guesses.
# The task is designed to leave room between GRPO and the oracle, so do not take its gap for that of real reasoning. You can run such an experiment on any methods with [`course compare`](../docs/compare.md).
#
# ## Summary
#
# - With an independent reward at every step, broadcasting's variance grows as $T^2$. With one bounded final reward it grows at most as $T$.
# - The signal can shrink exponentially, even with the true advantage, so judge an estimator by its signal-to-noise ratio.
# - Noise slows learning when weights are shared and batches are small. That is where better credit can pay.
#
# ### Questions to think about
#
# **1.** A method gives perfect credit but generates ten extra episodes for each one that it trains on. Going by these runs, is it worth it on these tasks?

# %% [markdown]
# ### BEGIN SOLUTION
# Not if generation is what you pay for. It costs eleven times as much for each training episode, and on either task the table shows a smaller saving than that. It could pay on longer episodes, or where updates are the scarce thing. This is why a fair comparison counts every generated token.
# ### END SOLUTION

# %% [markdown]
# **2.** Do a completion's near-certain tokens, such as its line breaks, count towards the $T$ in equation (2)?

# %% [markdown]
# ### BEGIN SOLUTION
# Hardly. Their scores are near zero, so they add almost nothing to the sum. The noise comes from tokens where the model has a real choice that does not matter, like our filler words.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - The $T^2$ against $T$ model is not ours. It comes to us second-hand, from commentary on C. Zhang's survey (arXiv 2604.09459). The reward-to-go row, the bound (2) and the experiments are ours.

# /// slides
# ## Broadcasting reinforces every toss of a lucky walk
# Two turns are forks. Eighteen are distractors, where nothing is at stake.
# ![Two of these twenty]()
# Notes: Chapter 01 proved that this is right on average. So the wrongness can cost only noise, and today we count it.
#
# ## How fast does the noise grow with the horizon?
# A walker tosses a coin at each of $T$ turns. Two are forks, and it earns 1 for passing both.
#
# We make the walk ten times as long, still with two forks.
#
# **Does the gradient's variance stay the same, grow tenfold, or grow a hundredfold?**
# Notes: Take a vote, and leave it on the board. The toy model that follows will mislead them, on purpose.
#
# ## A toy model pairs scores with rewards in three ways
# Each step has a score $u_t$ and a reward $r_t$. All are independent, with mean 0 and variance 1.
#
# | Credit | Estimate |
# |---|---|
# | broadcast | $\sum_t u_t \sum_k r_k$ |
# | reward-to-go | $\sum_t u_t \sum_{k \ge t} r_k$ |
# | local | $\sum_t u_t\, r_t$ |
#
# ## The variance is the number of products
# One product has variance $\mathbb{E}[u_t^2]\,\mathbb{E}[r_k^2] = 1$.
# . . .
# Two different products are uncorrelated, so their variances add.
# . . .
# In a $T \times T$ grid of them, broadcasting takes the square, reward-to-go a triangle, and local credit the diagonal:
#
# $$T^2, \qquad \frac{T(T+1)}{2}, \qquad T$$
# Notes: Draw the grid. Two products are uncorrelated because some factor is in only one of them, and has mean zero.
#
# ## A simulation agrees with the count
# Measured variances, with the count in brackets.
# ![The simulation agrees]()
#
# ## Does the square law hold for a language model?
# The toy gave every step an independent reward of variance 1. **What is wrong with that?**
# . . .
# A verifier gives one 0 or 1. Its variance is at most $1/4$, however long the completion.
# . . .
# And rewards that ignore the actions leave nothing to learn. The toy has no signal.
#
# ## With one bounded reward, the growth is at most linear
# Let the return $R$ and the baseline $b$ have $|R - b| \le 1$. Then
#
# $$\mathbb{E}\,\Big\|(R - b) \sum_t u_t\Big\|^2 \le \mathbb{E}\,\Big\|\sum_t u_t\Big\|^2$$
# . . .
# Scores are uncorrelated. If each has $\mathbb{E}\,\|u_t\|^2 \le \sigma^2$, the right side is
#
# $$\sum_t \mathbb{E}\,\|u_t\|^2 \le \sigma^2\, T$$
# Notes: They are uncorrelated because each has mean zero given the past. A variance is never more than this mean square.
#
# ## Ten times the horizon gives ten times the variance
# The **oracle** uses the true advantage.
# ![Ten times the horizon gives]()
# Notes: Go back to the vote. The true advantages silence every distractor.
#
# ## Noise matters only beside the signal
# Multiply an estimate by 0.1. Its variance falls a hundredfold, and nothing improves.
# . . .
# So compare the estimate $\hat g$ with the true gradient $g$:
#
# $$\text{SNR} = \frac{\|g\|^2}{\mathbb{E}\,\|\hat g - g\|^2}$$
# . . .
# With no bias, $1/\text{SNR}$ is the batch size at which the signal is as large as the noise.
#
# ## Broadcasting's noise lies across the true gradient
# Each dot is one batch's estimate. The black dot is the truth.
# ![Only the broadcast cloud]()
# Notes: Before you raise the horizon, ask which way the cloud will spread. The noise lands on the distractors' own logits, where the true gradient is zero.
#
# ## What if every step matters?
# Now all $T$ steps are forks, and the walker gets each right 95% of the time.
#
# Success falls as $0.95^T$, and the gradient falls with it.
#
# **Will the oracle, which has the true advantages, stay ahead?**
#
# ## The exact ratio needs only $T + 1$ cases
# $$\frac{1}{\text{SNR}} = \frac{\mathbb{E}\,\|\hat g\|^2}{\|g\|^2} - 1$$
# . . .
# All that matters is where the first mistake falls. After $k$ good steps, that has probability $p^k(1-p)$.
# . . .
# For $T = 1$ and $p = 0.95$: $\;0.0815 / 0.00451 - 1 = 17$ walks.
#
# ## The true advantage does not rescue a vanishing signal
# ![Once success is rare]()
# Notes: On the right the oracle even becomes the noisier. It puts large blame on the rare walks that fail near the end. So the advantage helps most where many choices do not matter.
#
# ## Shared weights carry the noise to the forks
# In a table, noise on a distractor's logit hurts nothing.
# . . .
# Now let each step's logit be $z_t = f_t \cdot \theta$, with fixed features $f_t$ and shared weights $\theta$.
# . . .
# A push on $z_t$ moves $\theta$ along $f_t$. That moves another logit, $z_k$, in proportion to
#
# $$f_k \cdot f_t$$
#
# A neural network is like this.
# Notes: Students build this as exercise 3, and measure the noise that reaches the forks.
#
# ## Credit pays most on long episodes and small batches
# ![The true advantage pays most]()
# Notes: The weights are shared, except on the line marked as a table. Its dip is luck in the tuning. A large batch averages the noise away by brute force, so ask: why study credit at all?
#
# ## In reasoning, few tokens move the probability of success
# ![Broadcasting pushes on them all]()
# Notes: This is the task `reasoning`. One operation is easy to misread. The model may leap over two at once, which it does badly, or stop to check a step.
#
# ## On which task will the true advantage save more episodes?
# - **Arithmetic** has a decision on every line, and little else.
# - **Reasoning** has a few choices that matter, among many tokens that do not.
#
# We train with GRPO, which broadcasts, and with the oracle. Each has its own tuned learning rate.
#
# Success is measured on problems that it never trained on.
#
# ## The oracle is far ahead on reasoning
# ![The oracle is far ahead on]()
#
# ## This gap is the prize for better credit
# ![True advantages gain more]()
# Notes: It is what a method would win if its credit were as good as the truth, and free. It belongs to the task too, and `reasoning` is designed to leave this room.
#
# ## Is perfect credit worth ten extra episodes?
# Suppose that the oracle needs three times fewer episodes than GRPO.
#
# A method finds the true advantage, but generates ten extra episodes for each that it trains on. **Is it worth it?**
# . . .
# Not if generation is what you pay for. It costs eleven times as much.
#
# A fair comparison counts every generated token.
#
# ## What to remember
# - With one bounded reward, broadcasting's variance grows at most as $T$, not as $T^2$.
# - The signal can vanish even with the true advantage, so look at signal to noise.
# - Better credit pays when weights are shared, batches are small, and many choices do not matter.
# ///
