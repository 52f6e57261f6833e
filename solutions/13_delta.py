# /// chapter
# question = "Which tokens does an update really move, and should we reweight them?"
# activity = "Read an update as a classifier, and reweight its tokens"
# lecture_minutes = 50
# all_minutes = 110
# remark = "It needs the most linear algebra."
# objectives = "Read an update as a linear classifier. Build the proxy, centroids and weights. Test the weights against the true credit."
# misconceptions = "*An update moves only the tokens in its batch.* It moves all. *The weights are credit.* They never change a sign."
# discuss = "How could weights this near 1 give a large gain over a long run? What does the random half rule out?"
# ///

# %% [markdown]
# # 13 · DelTA
#
# Every method so far has asked what a token did to the *reward*. **DelTA** (Zhang, Wu and Lin, 2026) asks what it does to the *update*. Good and bad completions have most of their tokens in common, so the two halves of GRPO's gradient largely overlap. DelTA looks for the tokens whose gradients tell the halves apart, and gives those a little more weight.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - read one update as a linear classifier, and predict what it does to any token's probability;
# - build DelTA's proxy, centroids, refinement and weights;
# - see which tokens it favours, and say what such a reweighting can and cannot do.
# </details>
#
# You need GRPO and DAPO from chapters 04 and 05. We are back on the arithmetic chains.

# %% [markdown]
# ## A puzzle
#
# Here are a right and a wrong completion, which we wrote ourselves. They get advantages of $+1$ and $-1$. We take one small step of plain gradient ascent on the pair, and then score them again.
#
# **Predict:** every token of the first completion is pushed up, and every token of the second down. Which tokens' probabilities will really move?

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.chapters.figures.delta import gradient_plane
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.delta import hidden_gradients
from course.credit.episode_level.dapo import DAPO
from course.episodes import Episodes
from course.functional.delta import side_margins, side_scores, side_temperatures
from course.truth import gradient_of, token_gradients

profile = begin_chapter(13)

# %%
task, policy = tasks.ArithmeticChains(length=3), policies.load_language_policy()
problem = tasks.Chain(start=7, operations=("*7", "+3", "-4"))
pair = policy.replay(task, problem, [task.write(problem, w) for w in ([9, 2, 8], [2, 5, 1])])
print(task.prompt(problem) + "\n\n".join(pair.completions))


# %%
def changes_after_a_step(update: Tensor, episodes: Episodes) -> Tensor:
    """Add `update` to a fresh copy's weights, and measure each token's change of log-probability."""
    copy = policies.load_language_policy()
    with torch.no_grad():
        before, weights = copy.logprobs(episodes), list(copy.trainable().values())
        for weight, part in zip(weights, update.split([w.numel() for w in weights]), strict=True):
            weight += part.view_as(weight)
        return copy.logprobs(episodes) - before


signs, RATE = pair.broadcast(torch.tensor([1.0, -1.0])), 0.01
update = RATE * gradient_of((signs * policy.logprobs(pair)).sum(), policy)
moved = changes_after_a_step(update, pair)
credits = {"advantage": signs, "change, largest = 1": moved / moved.abs().max()}

# %% tags=["drawing"]
assert moved[0, 3] > 10 * moved[0].abs().sort().values[-2]
views.lens(
    task,
    policy,
    pair,
    credits,
    Context(task, policy).truth(pair),
    caption="In the right completion, one token takes nearly all of the change. Tokens that are "
    "already certain have no gradient, and the pushes on the filler words, which both completions "
    "share, all but cancel.",
)

# %% tags=["drawing"]
views.diagram("delta")

# %% [markdown]
# ## An update is a classifier
#
# Write $u_i = \nabla_\theta \log \pi(\text{token } i)$ for one token's gradient. (Chapter 01 called this the score. In this chapter we follow the paper, and use that word for something else.) With $\hat A_i$ as the token's advantage and $\eta$ as the learning rate, the step that we took was
#
# $$\Delta\theta = \eta \sum_i \hat A_i\, u_i. \tag{1}$$
#
# Take any **candidate** token $x$, in any context, whether or not it was in the batch. To first order its log-probability changes by its own gradient times the step:
#
# $$\Delta \log \pi(x) \approx u_x \cdot \Delta\theta. \tag{2}$$
#
# ### Exercise 1: predict the change (5 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# `advantages @ gradients` is the sum in (1).
# </details>


# %%
@checked
def predicted_changes(
    gradients: Tensor, advantages: Tensor, candidates: Tensor, rate: float
) -> Tensor:
    """gradients: (tokens, parameters). advantages: (tokens,). candidates: (others, parameters).
    Return the change in each candidate's log-probability, (others,)."""
    ### BEGIN SOLUTION
    return candidates @ (rate * advantages @ gradients)
    ### END SOLUTION


# %% [markdown]
# Our model is small enough to give every token's exact gradient, by one backward pass each. We predict first, and then measure, on completions to *other* problems.

# %%
others = policy.play(task, task.problems(profile.size(12, smoke=2), 0, "held_out"), 1, seed=0)
gradients, candidates = token_gradients(policy, pair), token_gradients(policy, others)
panels, errors = [], []
for rate in (0.01, 10.0):
    predicted = predicted_changes(gradients, signs[pair.mask], candidates, rate)
    measured = changes_after_a_step(update * rate / RATE, others)[others.mask]
    errors.append(float((predicted - measured).norm() / measured.norm()))
    ends = [float(predicted.min()), float(predicted.max())]
    lines = [
        views.Line("", predicted, measured, joined=False),
        views.Line("", ends, ends, dashed=True),
    ]
    panels.append(views.Panel(lines, "predicted change", "measured change", f"rate {rate:g}"))

# %% tags=["drawing"]
assert errors[0] < 0.05 < errors[1]
views.plot(
    *panels,
    caption=f"For a small step the prediction is off by {errors[0]:.1%}, and for one a thousand "
    f"times as large by {errors[1]:.0%}. Each dot is the log-probability of one token that was "
    "not in the batch.",
    alt="Left: the dots lie on the diagonal. Right: most stay near it, but the token that falls "
    "furthest falls nearly twice as far as predicted.",
)

# %% [markdown]
# Now split the batch into two **sides**: tokens with $\hat A_i > 0$, and tokens with $\hat A_i < 0$. Give each side its **mass** $m_\pm = \sum_\pm |\hat A_i|$, summed over that side, and its **centroid** $\mu_\pm$, the mean of its gradients weighted by $|\hat A_i|$. The sum in (1) is then $m_+ \mu_+ - m_- \mu_-$, and (2) becomes
#
# $$\Delta \log \pi(x) \approx \eta\,\big(m_+\, u_x \cdot \mu_+ \;-\; m_-\, u_x \cdot \mu_-\big). \tag{3}$$
#
# This is a **linear classifier**: it sorts tokens into two kinds by their dot product with one fixed vector. When the masses are equal, a token gains probability if its gradient lines up better with the good side's centroid than with the bad side's. (It describes plain gradient ascent. Adam also rescales each parameter's step.)
#
# The paper's complaint is that a mean is a poor thing to classify with. It is dominated by what the sides share, such as formatting. DelTA therefore moves each centroid towards the tokens that are typical of its side *and not of the other*.
#
# ## A cheap stand-in for the gradient
#
# A backward pass for each token is out of the question for a real model. DelTA keeps one slice of the gradient that comes free. The last layer computes the logit of token $y$ as $W_y \cdot h$, where $W_y$ is one row of its matrix and $h$ is the vector that enters it. That vector is known as the last *hidden state*, which is not chapter 10's sense of something that an agent cannot see. By chapter 01's first exercise, the slope of $\log \pi(y)$ in its own logit is $1 - p_y$, where $p_y$ is the token's probability. So
#
# $$\tilde u = \nabla_{W_y} \log \pi(y) = (1 - p_y)\, h. \tag{4}$$
#
# This is the **proxy**, the first of two. Note that $h$ belongs to the position that *predicts* the token, one before the token itself.
#
# ### Exercise 2: the proxy (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# You are given log-probabilities. One factor multiplies a whole row.
# </details>


# %%
@checked
def token_proxies(hidden: Tensor, logprobs: Tensor) -> Tensor:
    """hidden: (tokens, width). logprobs: (tokens,). Return (tokens, width)."""
    ### BEGIN SOLUTION
    return (1 - logprobs.exp())[:, None] * hidden
    ### END SOLUTION


# %% [markdown]
# The paper also tries a **second proxy**, the gradient with respect to $h$ itself:
#
# $$\tilde u = \nabla_h \log \pi(y) = W_y - \sum_j p_j W_j. \tag{4b}$$
#
# The first describes the *state*, and the second the *choice*. That will matter. `hidden_gradients` computes the second.
#
# ## Centroids, margins and scores
#
# We will recompute the centroids with a **score** $\alpha_i$ between 0 and 1 on each token. At first every score is 1.
#
# $$\mu_\pm = \frac{\sum_\pm |\hat A_i|\, \alpha_i\, \tilde u_i}{\sum_\pm |\hat A_i|\, \alpha_i}. \tag{5}$$
#
# ### Exercise 3: the two centroids (10 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# Stack the masks `advantages > 0` and `advantages < 0`, and multiply by `advantages.abs() * scores` to get a matrix of shape (2, tokens). A side can be empty, so clamp its total at `1e-8`.
# </details>


# %%
@checked
def side_centroids(proxies: Tensor, advantages: Tensor, scores: Tensor) -> Tensor:
    """proxies: (tokens, width). The others: (tokens,). Return (2, width), the positive side first."""
    ### BEGIN SOLUTION
    weights = torch.stack([advantages > 0, advantages < 0]) * advantages.abs() * scores
    return weights @ proxies / weights.sum(dim=1, keepdim=True).clamp(min=1e-8)
    ### END SOLUTION


# %% [markdown]
# A token's **margin** says how much nearer it is to its own side's centroid than to the other's. Its score is that margin, squashed:
#
# $$D_i = \|\tilde u_i - \mu_\text{other}\|^2 - \|\tilde u_i - \mu_\text{own}\|^2, \qquad \alpha_i = \operatorname{sigmoid}(D_i / \tau). \tag{6}$$
#
# Multiply out the squares, and on the positive side $D_i$ is $2 \tilde u_i \cdot (\mu_+ - \mu_-)$ plus a constant, so this too is a linear classifier. It serves only to choose weights: the update itself is still made of true gradients.
#
# The **temperature** $\tau$ is the standard deviation of the margins on that side, which makes the scores independent of any scale. (The paper calls it $\gamma$. Here $\tau$ is not an episode, nor $\alpha$ a step size.) A token with no advantage is on neither side, and scores 0. The library has these three small functions ready:
#
# ```python
# margins = side_margins(proxies, advantages, centroids)
# temperatures = side_temperatures(margins, advantages)
# scores = side_scores(margins, advantages, temperatures)
# ```
#
# One **refinement** puts the scores into (5), and scores every token again against the new centroids. There is a trap here. The temperature **lags**: the new margins are divided by the spread of the *previous* margins. In this chapter $K$ counts refinements, not rollouts. The paper has $K = 1$, so the final scores pair the refined centroids with the first temperatures.
#
# ### Exercise 4: refine (15 minutes, 9 lines)
#
# <details><summary>Hint</summary>
#
# Find the first centroids, margins and scores. In each refinement, take the temperatures from the margins that you already have, and only then renew the centroids, margins and scores.
# </details>


# %%
@checked
def refined_scores(proxies: Tensor, advantages: Tensor, refinements: int) -> Tensor:
    """Return each token's score, (tokens,), after this many refinements, which may be 0."""
    ### BEGIN SOLUTION
    centroids = side_centroids(proxies, advantages, torch.ones_like(advantages))
    margins = side_margins(proxies, advantages, centroids)
    scores = side_scores(margins, advantages, side_temperatures(margins, advantages))
    for _ in range(refinements):
        temperatures = side_temperatures(margins, advantages)
        margins = side_margins(proxies, advantages, side_centroids(proxies, advantages, scores))
        scores = side_scores(margins, advantages, temperatures)
    return scores
    ### END SOLUTION


# %% [markdown]
# ## Bounded weights
#
# The scores are rough, so DelTA trusts them only a little. It maps them to weights $\lambda$, no relation of GAE's, in a narrow range, from 0.8 to 1.2, and takes a *weighted* mean of DAPO's clipped objective over the batch's tokens:
#
# $$\lambda_i = \lambda_{\min} + (\lambda_{\max} - \lambda_{\min})\,\alpha_i, \qquad \text{objective} = \frac{\sum_i \lambda_i\, \text{objective}_i}{\sum_i \lambda_i}. \tag{7}$$
#
# Dividing by the total weight makes the loss **self-normalised**. It also means that we need no new loss, since multiplying an advantage by a positive number multiplies its objective by the same. Rescale the weights to a mean of 1, multiply them into the advantages, and DAPO's plain mean over tokens is exactly (7).
#
# ### Exercise 5: the weights (3 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Apply the first half of (7), and divide by the mean.
# </details>


# %%
@checked
def token_weights(scores: Tensor, low: float, high: float) -> Tensor:
    """scores: (tokens,). Return weights whose mean is 1."""
    ### BEGIN SOLUTION
    weights = low + (high - low) * scores
    return weights / weights.mean()
    ### END SOLUTION


# %% [markdown]
# Here is the case that the method was made for, small enough to check by hand. Two completions share two tokens, and each has one of its own.

# %%
toy = torch.tensor([[1.0, 0], [1, 0], [0, 1], [1, 0], [1, 0], [0, -1]])
sides = torch.tensor([1.0, 1, 1, -1, -1, -1])
print("weights:", token_weights(refined_scores(toy, sides, 1), 0.8, 1.2))
for stage, scores in {"before": torch.ones(6), "after": refined_scores(toy, sides, 0)}.items():
    positive, negative = side_centroids(toy, sides, scores)
    print(f"cosine of the centroids {stage}: {F.cosine_similarity(positive, negative, dim=0):.2f}")

# %% [markdown]
# The distinctive tokens gain weight, and the centroids swing apart.
#
# ## Build it
#
# Your pieces take a flat list of real tokens, and a method deals in padded rows. Indexing with the mask goes one way, and chapter 07's `masked_scatter` comes back.

# %%
padded = torch.tensor([[1.0, 2.0, 0.0], [3.0, 4.0, 5.0]])
real = padded > 0
print(padded[real], padded.masked_scatter(real, 10 * padded[real]), sep="\n")

# %% [markdown]
# > **DelTA.** For each batch:
# > 1. Find DAPO's advantages.
# > 2. Find each token's proxy.
# > 3. Score the tokens, with one refinement, against one pair of centroids for the whole batch.
# > 4. Turn the scores into weights from 0.8 to 1.2, and multiply them into the advantages.
#
# ### Exercise 6: your own DelTA (15 minutes, 11 lines)
#
# The class extends `DAPO`, so `super().credit(episodes, context)` is step 1. `context.hidden_states(episodes)` has the shape (completions, time, width). Entry $t$ is already the vector that predicts token $t$, so do not shift it. `self.proxy` is `"own_row"` for (4), the gradient in the token's own row of $W$, or `"hidden"` for (4b), the gradient in $h$. For that one, call `hidden_gradients(context.policy, hidden, tokens)`, on the real tokens' hidden states and `episodes.tokens`.
#
# <details><summary>Hint</summary>
#
# Index everything with `episodes.mask` first. The log-probabilities are `episodes.logprobs`.
# </details>


# %%
@checked
class YourDelTA(DAPO):
    def __init__(self, proxy: str = "own_row") -> None:
        super().__init__(dynamic_sampling=False)  # As in the paper.
        self.proxy = proxy

    def proxies(self, episodes: Episodes, context: Context) -> Tensor:
        """Step 2. Return (real tokens, width)."""
        ### BEGIN SOLUTION
        real = episodes.mask
        hidden = context.hidden_states(episodes)[real]
        if self.proxy == "hidden":
            return hidden_gradients(context.policy, hidden, episodes.tokens[real])
        return token_proxies(hidden, episodes.logprobs[real])
        ### END SOLUTION

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Steps 1, 3 and 4. Return (completions, time)."""
        ### BEGIN SOLUTION
        credit = super().credit(episodes, context)
        advantages = credit[episodes.mask]
        scores = refined_scores(self.proxies(episodes, context), advantages, 1)
        weights = token_weights(scores, 0.8, 1.2)
        return credit.masked_scatter(episodes.mask, weights * advantages)
        ### END SOLUTION


# %% [markdown]
# The paper's completions are mostly predictable formatting, with a few tokens that decide. So we now use chains without filler words, in which only the results are ever in doubt. Here is a real batch of four groups of four. We draw each proxy in a plane: the horizontal axis runs from the negative centroid to the positive, and the vertical one is the direction of widest remaining spread.
#
# **Predict first:** most tokens are certain, with $p$ close to 1. Where will they lie in the plane? Will the heaviest token be one that decided the reward?

# %%
tidy = tasks.ArithmeticChains(length=4, filler=0)
context = Context(tidy, policy, prompts=4, group_size=4)
batch = DAPO().collect(context)  # Four groups, none of them dead.
advantages = DAPO().credit(batch, context)[batch.mask]


def refine(vectors: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The centroids after this many refinements, and the weights that they give."""
    scores = refined_scores(vectors, advantages, count - 1) if count else torch.ones(len(vectors))
    weights = token_weights(refined_scores(vectors, advantages, count), 0.8, 1.2)
    return side_centroids(vectors, advantages, scores), weights


choices = {
    "the second (4b)": YourDelTA("hidden").proxies(batch, context),
    "the first (4)": YourDelTA().proxies(batch, context),
}
true_credit = context.truth(batch).advantages
gradient_plane(
    batch, policy.token_texts(tidy, batch), choices, advantages, true_credit[batch.mask], refine
)

# %% [markdown]
# Formatting sits at the origin, about as near to one centroid as to the other, and gets a middling weight. The results lie further out. In the lens, "extra" is what your method adds to DAPO's credit.

# %% tags=["drawing"]
plain, weighted = DAPO().credit(batch, context), YourDelTA("hidden").credit(batch, context)
extra = weighted - plain
row = int((extra * true_credit).sum(dim=1).argmax())
assert extra[row].abs().argmax() == true_credit[row].abs().argmax()
views.lens(
    tidy,
    policy,
    batch,
    {"your extra": extra, "DAPO": plain},
    row=row,
    caption="DAPO treats a completion's tokens alike. With the second proxy, DelTA leans harder on the "
    "one that decided it. We open on the clearest case in the batch.",
)

# %% [markdown]
# ## Which tokens get the weight?
#
# `course record token_kinds` sorts the tokens of many batches by their true credit. A *deciding* token has one of more than 0.02 in size, and the rest are *background*. DAPO can give a deciding token the wrong sign, as when it blames a sound step of a failed completion.

# %% tags=["drawing"]
kinds = experiments.load_recording("token_kinds")


def measured(name: str, setup: str = "predictable") -> arena.Score:
    return arena.mean_score(kinds.finals(setup, name))


assert measured("hidden: rightly signed").low > measured("hidden: background").high
assert measured("hidden: background").low > measured("hidden: wrongly signed").high
names = {
    "background": "background",
    "deciding, with the right sign": "rightly signed",
    "deciding, with the wrong sign": "wrongly signed",
}
views.table(
    ["token", "mean weight, with the second proxy"],
    [[label, arena.written(measured(f"hidden: {name}"), ".2f")] for label, name in names.items()],
    "DelTA favours the deciding tokens that DAPO gets right, and discounts those that it gets "
    "wrong. Ten seeds, with 95% intervals.",
)

# %% [markdown]
# It did that without seeing the truth. A sound step in a failed completion looks like the *other* side's tokens, so its margin is negative.
#
# The paper's sharpest test trains on only half of the tokens, those with the highest weights or those with the lowest. We do the same with the second proxy, doubling the kept tokens' weights, and with one learning rate for all.
#
# **Predict:** every token in the bottom half keeps its own completion's advantage. Will that half still learn?

# %% tags=["drawing"]
halves = experiments.load_recording("halves")
ends = {k: halves.finals(f"{k} half", "success") for k in ("top", "random", "bottom")}
assert arena.mean_score(ends["top"] - ends["bottom"]).low > 0.2
lines = [
    views.band(k, halves.curves(k, "episodes")[0], halves.curves(k, "success"))
    for k in ("top half", "random half", "bottom half")
]
views.plot(
    views.Panel(lines, "episodes", "held-out success", ylim=(0, 1)),
    caption="The top half learns, and the bottom half does not. Ten seeds, with 95% intervals, "
    "from `course record halves`.",
    alt="The top half and a random half climb. The bottom half stays low.",
)

# %% [markdown]
# The table above explains it. The bottom half tends to keep the deciding tokens that have the wrong sign, and to lose those with the right one. That is the paper's contrast, so the weights do carry information. In the paper the top half also beats a random one, which we do not find.
#
# ## Training
#
# Now the whole method, against the DAPO that it reweights. As in the paper, neither replaces its zero-variance groups. `course record token_weights` tunes each learning rate, and runs ten fresh seeds on chains of 8 operations.

# %%
race = arena.recorded_comparison("token_weights")
live = arena.live_run(race, "DelTA, second proxy", YourDelTA("hidden"), profile.size(1200, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(race, "With either proxy, DelTA learns at nearly DAPO's pace.", live)

# %% tags=["drawing"]
assert race.lead("DelTA", "DAPO").high > 0 > race.lead("DelTA, second proxy", "DAPO").high > -0.02
assert all(race.lead(n, "DAPO", "tokens").high < 0 for n in ("DelTA", "DelTA, second proxy"))
arena.against_the_first(
    race,
    "For equal episodes we find no gain, and with the second proxy a very small loss. For equal "
    "tokens both lose, since DelTA reads each batch once more.",
)

# %% [markdown]
# Weights of 1.1 and 0.9 leave the update almost where it was, and **DelTA never changes a sign**. A sound step in a failed completion is still blamed, only a little less.
#
# The paper reports about five points over DAPO on competition mathematics, with models of 8 and 14 billion weights and one run of each. Our model and runs are far smaller, so our result neither confirms nor contradicts that.
#
# ## Where it breaks: a proxy that cannot see the choice
#
# We have been using the second proxy, and the paper's default is the first. In (4), the choice of token enters only through $p$. The first results of our puzzle's two completions follow the same text, so their proxies point the same way, although one is right and one is wrong.

# %%
fork = [
    3,
    3 + int(pair.lengths[0]),
]  # The first result of each completion, in the list of real tokens.
vectors = {
    "the first proxy": YourDelTA().proxies(pair, context),
    "the second proxy": YourDelTA("hidden").proxies(pair, context),
    "exact gradients": gradients,
}
cosines = {name: float(F.cosine_similarity(*found[fork], 0)) for name, found in vectors.items()}
for name, cosine in cosines.items():
    print(f"{name}: the cosine between the right result's and the wrong one's is {cosine:+.2f}")
assert cosines["the first proxy"] > 0.999 and max(list(cosines.values())[1:]) < -0.9

# %% tags=["drawing"]
cases = [(p, g) for p in ("hidden", "own_row") for g in ("predictable", "random filler")]
gaps = {
    (p, g): arena.mean_score(
        kinds.finals(g, f"{p}: top_half") - kinds.finals(g, f"{p}: bottom_half")
    )
    for p, g in cases
}
assert all((gap.low > 0) == (proxy == "hidden") for (proxy, _), gap in gaps.items())
views.table(
    ["proxy", "filler words", "weight of deciding tokens", "top half's cosine, less the bottom's"],
    [
        [
            "second" if p == "hidden" else "first",
            "none" if g == "predictable" else "random",
            arena.written(measured(f"{p}: deciding", g), ".2f"),
            arena.written(gaps[p, g], "+.2f"),
        ]
        for p, g in cases
    ],
    "With the first proxy, deciding tokens get no extra weight, and the top half's update is no "
    "nearer the true gradient than the bottom half's. Random filler does the second no harm.",
)

# %% [markdown]
# The first proxy can tell good from bad only by *later* states, which differ once the completions have parted. A large model's states may show that a completion is going badly. Ours may show little of it: on 12 operations, chapter 06's critic learned almost nothing. The paper has *ablations*, experiments that each remove or swap one part of the method, and there too the second proxy is slightly ahead.
#
# ### How our version departs from the paper
#
# - We train LoRA adapters, and the output layer stays frozen. The proxy is thus the gradient of weights that we never change.
# - We pool the whole batch into one pair of centroids. The authors' code pools whatever one worker holds, and the paper's equations are written for one group. The library's `DelTA(per_group=True)` does that.
# - Our second proxy sums over the whole vocabulary, and the paper's over its likeliest tokens.
# - We store the hidden states after one extra forward pass. The paper does not store them, and counts $K + 2$ passes.
# - The code behind the paper's ablations was not available to us. Our halves are taken among the tokens with a non-zero advantage, at twice the weight.
#
# ## On a pretrained model
#
# Either proxy is one vector of the model's width for each token. That is little to store, beside a logit for each of the 150,000 tokens in a real vocabulary. Here is the second proxy on chapter 00's completion in English, with centroids from its group of six.

# %% tags=["drawing"]
assert abs(views.agreement_in_english("DelTA") - views.agreement_in_english("GRPO")) < 0.05
views.in_english(
    "DelTA",
    "GRPO",
    problem="apples",
    caption="DelTA reweights single tokens a little, and changes no sign. "
    f"Over all 30 completions, its correlation with the reference is "
    f"{views.agreement_in_english('DelTA'):.2f}, and GRPO's is {views.agreement_in_english('GRPO'):.2f}.",
)

# %% [markdown]
# As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("delta", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert min(gain.low for gain in pretrained.gains()) > 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% [markdown]
# Both recorded seeds gain, with the first proxy, whose credit is nearly GRPO's. They leave out DAPO's penalty for long completions. That falls on the last fifth of the limit, and our limit is so tight that right completions reach into it. In a zero-variance group, standardising would then make brevity the whole signal.
#
# ### Take it home
#
# In chapter 07's script the method changes, and `epsilon_high` gives DAPO's higher clip. TRL's default average is already DAPO's. The method leaves your rewards alone, so DAPO's two rules on length are yours to add.
#
# ```python
# import re
#
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig
#
# from course.credit import DelTA
# from course.tasks import WordProblems
# from course.training import CreditGRPOTrainer
#
# task = WordProblems(steps=6, largest=9999)  # If `frac_reward_zero_std` is near 1, change these.
# rows = [
#     {
#         "prompt": [{"role": "user", "content": f"{question.text} {task.instructions}"}],
#         "answer": question.answer,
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
#     method=DelTA(proxy="hidden"),
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir="runs/qwen-delta", max_steps=100, learning_rate=1e-4,
#         num_generations=8, per_device_train_batch_size=4, gradient_accumulation_steps=4,
#         max_completion_length=256, chat_template_kwargs={"enable_thinking": False}, bf16=False,
#         epsilon_high=0.28,
#     ),
# )
# trainer.train()
# trainer.save_model()
# ```
#
# ## Summary
#
# - To first order, an update is a linear classifier on token gradients. It moves tokens that were never in the batch.
# - DelTA scores each token by how well a proxy of its gradient separates the two sides, and turns that into a weight near 1.
# - With a proxy that sees the choice, the weights favour the deciding tokens. They never change a sign, and at our scale they do not speed up learning.
#
# ### Questions to think about
#
# **1.** Three quarters of a batch's tokens belong to zero-variance groups. What happens to the weights of the rest?

# %% [markdown]
# ### BEGIN SOLUTION
# Tokens without an advantage get $\lambda_{\min} = 0.8$, and still count in the mean. If the rest average 1, the mean is 0.85, so after rescaling they average 1.18, and can reach 1.41, outside the nominal range. The whole gradient grows. With plain gradient ascent that would look like a gain and be only a higher learning rate. Adam cancels most of it.
# ### END SOLUTION

# %% [markdown]
# **2.** The weights depend on the rewards and on the sampled tokens. Is DelTA's gradient unbiased?

# %% [markdown]
# ### BEGIN SOLUTION
# No. A baseline may be subtracted freely because it does not depend on the action. A weight that does depend on it changes the expected update, even if its mean is 1. The narrow range keeps that bias small, and for the same reason keeps any benefit small in a single step.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - K. Zhang, W. Wu and Y. Lin (2026), *DelTA: Discriminative Token Credit Assignment for Reinforcement Learning from Verifiable Rewards*, arXiv 2605.21467. Our account is second-hand, from notes on its text and code. The library is tested against values computed by a transcription of that code, RUCBM/DelTA.

# /// slides
# ## Which tokens will this update really move?
# Start from $x = 7$, and keep only the last digit.
#
# | Right completion, advantage +1 | Wrong completion, advantage −1 |
# |---|---|
# | `so a) *7 x=9` | `so a) *7 x=2` |
# | `now b) +3 x=2` | `now b) +3 x=5` |
# | `then c) -4 x=8` | `then c) -4 x=1` |
#
# One small step pushes every token on the left up, and every token on the right down.
#
# **Whose probabilities will change?**
#
# ## In the right completion, one token takes nearly all the change
# ![one token takes nearly all]()
# Notes: Every method so far asked what a token did to the reward. DelTA asks what it does to the update.
#
# ## An update moves tokens that were never in the batch
# Let $u_i$ be the gradient of token $i$'s log-probability, and $\hat A_i$ its advantage. At learning rate $\eta$, the weights move by
#
# $$\Delta\theta = \eta \sum_i \hat A_i\, u_i$$
# . . .
# Take any token $x$, in any context. To first order,
#
# $$\Delta \log \pi(x) \approx u_x \cdot \Delta\theta$$
#
# ## For a small step, that prediction is nearly exact
# Each dot is a token from a completion to another problem.
# ![For a small step the prediction]()
#
# ## So an update is a linear classifier
# Split the batch into two **sides**, by the sign of $\hat A_i$.
#
# A side's **mass** $m_\pm$ is its total $|\hat A_i|$. Its **centroid** $\mu_\pm$ is its mean gradient, weighted by $|\hat A_i|$.
# . . .
# $$\sum_i \hat A_i\, u_i = m_+\, \mu_+ - m_-\, \mu_-$$
# . . .
# $$\Delta \log \pi(x) \approx \eta\,\big(m_+\, u_x \cdot \mu_+ - m_-\, u_x \cdot \mu_-\big)$$
#
# With equal masses, a token gains if it lines up better with the good side's centroid.
# Notes: The paper's complaint is that a mean is a poor thing to classify with. It is dominated by what the sides share, such as formatting.
#
# ## DelTA favours the tokens that tell the sides apart
# ![DelTA gives more weight]()
#
# ## A cheap proxy stands in for each token's gradient
# A backward pass for each token is too dear. But the logit of token $y$ is $W_y \cdot h$, where $h$ enters the last layer and $W_y$ is one row of its matrix.
# . . .
# With $p_y$ as the token's probability, the **first proxy** is
#
# $$\tilde u = \nabla_{W_y} \log \pi(y) = (1 - p_y)\, h$$
# . . .
# The **second proxy** is the gradient in $h$ itself:
#
# $$\tilde u = \nabla_h \log \pi(y) = W_y - \sum_j p_j W_j$$
# Notes: The first is the paper's default. Leave both on the board, since we return to the difference.
#
# ## A token scores well if it is nearer its own side
# Find the two centroids of the proxies. Token $i$'s **margin** is
#
# $$D_i = \|\tilde u_i - \mu_\text{other}\|^2 - \|\tilde u_i - \mu_\text{own}\|^2$$
# . . .
# With $\tau$ as the standard deviation of that side's margins, its **score** is
#
# $$\alpha_i = \operatorname{sigmoid}(D_i / \tau)$$
# . . .
# To **refine**, find the centroids again with weights $|\hat A_i|\, \alpha_i$, and score every token again.
# Notes: The paper refines once. The trap in exercise 4 is that τ lags: new margins are divided by the spread of the previous ones.
#
# ## The scores are rough, so the weights stay near 1
# Token $i$'s **weight** is
#
# $$\lambda_i = 0.8 + (1.2 - 0.8)\, \alpha_i$$
# . . .
# Rescale the weights to a mean of 1, and multiply them into DAPO's advantages:
#
# $$\text{credit}_i = \frac{\lambda_i}{\operatorname{mean}_j \lambda_j}\, \hat A_i$$
# . . .
# The loss is still DAPO's, and the update is still made of true gradients.
# Notes: This λ is no relation of GAE's. Students build the whole method as exercise 6.
#
# ## Which of these six tokens gain weight?
# | Completion | Proxy of token 1 | Of token 2 | Of token 3 |
# |---|---|---|---|
# | good | (1, 0) | (1, 0) | (0, 1) |
# | bad | (1, 0) | (1, 0) | (0, −1) |
#
# **Find the two centroids. Which tokens are nearer their own?**
# . . .
# ![cosine of the centroids before]()
# The distinctive tokens gain weight, and the centroids swing apart.
# Notes: The centroids are (2/3, 1/3) and (2/3, −1/3). The shared tokens are equally near both.
#
# ## With the second proxy, it leans on the deciding token
# ![DAPO treats a completion's tokens alike]()
# Notes: "Your extra" is what DelTA adds to DAPO's credit. These chains have no filler, and this is the clearest case in the batch. The notebook's widget draws the same batch's proxies in a plane.
#
# ## The weights find the deciding tokens without the truth
# A *deciding* token has a true credit of more than 0.02 in size. DAPO gives it the wrong sign when, say, it blames a sound step.
# ![DelTA favours the deciding tokens]()
# . . .
# A sound step in a failed completion looks like the *other* side's tokens, so its margin is negative.
#
# ## What if we train on only half of the tokens?
# Rank the tokens by their weights, and keep the top half, the bottom half or a random half.
#
# Every token that we keep has its own completion's advantage, doubled.
#
# **Vote:** which of the three will learn?
#
# ## The bottom half does not learn, and the other two do
# ![The top half learns]()
# Notes: The bottom half tends to keep the deciding tokens with the wrong sign. So the weights do carry information. In the paper the top half also beats a random one, which we do not find.
#
# ## Yet the whole method learns at nearly DAPO's pace
# ![With either proxy]()
# Notes: The paper reports about five points over DAPO, with models of 8 and 14 billion weights and one run of each. Our far smaller runs neither confirm nor contradict that.
#
# ## Weights near 1 leave the update almost where it was
# ![For equal episodes we find no gain]()
# A *lead* is in mean success. By tokens DelTA loses, since it reads each batch once more.
# . . .
# **DelTA never changes a sign.** A sound step in a failed completion is still blamed, only a little less.
#
# ## Can a proxy tell a right result from a wrong one?
# After the same text, `so a) *7`, one completion writes `x=9` and the other `x=2`.
#
# $$\text{first: } (1 - p_y)\, h \qquad\qquad \text{second: } W_y - \sum_j p_j W_j$$
#
# **For each proxy, what is the cosine between the two tokens?**
# . . .
# ![the cosine between the right result's]()
# Both tokens have the same $h$. So the first proxy describes the *state*, and only the second describes the *choice*.
#
# ## With the first proxy, deciding tokens gain no weight
# ![With the first proxy, deciding tokens]()
# The last column compares the two halves' updates, by their cosines to the true gradient.
# Notes: The first proxy can tell good from bad only by later states. A large model's states may show that a completion is going badly.
#
# ## What to remember
# - To first order, an update is a linear classifier on token gradients.
# - DelTA scores each token by how well its proxy separates the two sides, and turns that into a weight near 1.
# - With a proxy that sees the choice, the weights favour the deciding tokens.
# - They never change a sign, and at our scale they do not speed up learning.
# Notes: To discuss: how could weights this near 1 give a large gain over a long run?
# ///
