# /// chapter
# question = "Which tokens does an update really move, and should we reweight them?"
# activity = "Read an update as a classifier, and reweight its tokens"
# lecture_minutes = 50
# all_minutes = 100
# remark = "It needs the most linear algebra."
# objectives = "Read an update as a linear classifier. Build the proxy, centroids and weights. Test the proxy against exact gradients."
# misconceptions = "*An update moves only the tokens in its batch.* It moves all. *The weights are credit.* They never change a sign."
# discuss = "How could weights this near 1 give a large gain over a long run? What does the shuffled control rule out?"
# ///

# %% [markdown]
# # 13 · DelTA
#
# Every method so far has asked what a token did to the *reward*. **DelTA** (Zhang, Wu and Lin, 2026) asks what it does to the *update*. Good and bad replies have most of their tokens in common, so the two halves of GRPO's gradient largely overlap. DelTA looks for the tokens whose gradients tell the halves apart, and gives those a little more weight.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - read one update as a linear classifier, and predict what it does to any token's probability;
# - build DelTA's proxy, centroids, refinement and weights;
# - say what such a reweighting can and cannot do, and test its proxy against exact gradients.
# </details>
#
# You need GRPO and DAPO from chapters 04 and 05. We are back on the arithmetic chains.

# %% [markdown]
# ## A puzzle
#
# Here are a right and a wrong reply, which we wrote ourselves. They get advantages of $+1$ and $-1$. We take one small step of plain gradient ascent on the pair, and then score them again.
#
# **Predict:** every token of the first reply is pushed up, and every token of the second down. Which tokens' probabilities will really move?

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.chapters.delta import kit
from course.chapters.frame import begin_chapter, checked
from course.credit import DAPO, Context, DelTA
from course.credit.token_level.discriminator import side_margins, side_scores, side_temperatures
from course.episodes import Episodes

profile = begin_chapter(13)

# %%
task, policy = tasks.ArithmeticChains(length=3), policies.load_language_policy()
problem = tasks.Chain(start=7, operations=("*7", "+3", "-4"))
pair = policy.replay(task, problem, [task.write(problem, w) for w in ([9, 2, 8], [2, 5, 1])])
print(task.prompt(problem) + "\n\n".join(pair.replies))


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
update = RATE * kit.gradient_of((signs * policy.logprobs(pair)).sum(), policy)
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
    caption="In the right reply, one token takes nearly all of the change. Tokens that are "
    "already certain have no gradient, and the pushes on the filler words, which both replies "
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
    """gradients: (tokens, weights). advantages: (tokens,). candidates: (others, weights).
    Return the change in each candidate's log-probability, (others,)."""
    ### BEGIN SOLUTION
    return candidates @ (rate * advantages @ gradients)
    ### END SOLUTION


# %% [markdown]
# Our model is small enough to give every token's exact gradient, by one backward pass each. We predict first, and then measure, on replies to *other* problems.

# %%
others = policy.play(task, task.problems(profile.size(12, smoke=2), 0, "held_out"), 1, seed=0)
gradients, candidates = kit.token_gradients(policy, pair), kit.token_gradients(policy, others)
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
# Now split the batch into two **sides**: tokens with $\hat A_i > 0$, and tokens with $\hat A_i < 0$. Give each side its total weight $m_\pm = \sum_\pm |\hat A_i|$, summed over that side, and its **centroid** $\mu_\pm$, the mean of its gradients weighted by $|\hat A_i|$. The sum in (1) is then $m_+ \mu_+ - m_- \mu_-$, and (2) becomes
#
# $$\Delta \log \pi(x) \approx \eta\,\big(m_+\, u_x \cdot \mu_+ \;-\; m_-\, u_x \cdot \mu_-\big). \tag{3}$$
#
# This is a **linear classifier**: it sorts tokens into two kinds by their dot product with one fixed vector. When the sides weigh the same, a token gains probability if its gradient lines up better with the good side's centroid than with the bad side's. (It describes plain gradient ascent. Adam also rescales each weight's step.)
#
# The paper's complaint is that a mean is a poor thing to classify with. It is dominated by what the sides share, such as formatting. DelTA therefore moves each centroid towards the tokens that are typical of its side *and not of the other*.
#
# ## A cheap stand-in for the gradient
#
# A backward pass for each token is out of the question for a real model. DelTA keeps one slice of the gradient that comes free. The last layer computes the logit of token $y$ as $W_y \cdot h$, where $W_y$ is one row of its weights and $h$ is the vector that enters it. That vector is known as the last *hidden state*, which is not chapter 10's sense of something that an agent cannot see. By chapter 01's first exercise, the slope of $\log \pi(y)$ in its own logit is $1 - p_y$, where $p_y$ is the token's probability. So
#
# $$\tilde u = \nabla_{W_y} \log \pi(y) = (1 - p_y)\, h. \tag{4}$$
#
# This is the **proxy**. Note that $h$ belongs to the position that *predicts* the token, one before the token itself.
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
# Stack the masks `advantages > 0` and `advantages < 0`, and multiply by the weights to get a matrix of shape (2, tokens). A side can be empty, so clamp its total at `1e-8`.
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
# Here is the case that the method was made for, small enough to check by hand. Two replies share two tokens, and each has one of its own.

# %%
toy = torch.tensor([[1.0, 0], [1, 0], [0, 1], [1, 0], [1, 0], [0, -1]])
sides = torch.tensor([1.0, 1, 1, -1, -1, -1])
print("weights:", token_weights(refined_scores(toy, sides, 1), 0.8, 1.2))
for stage, scores in {"before": torch.ones(6), "after": refined_scores(toy, sides, 0)}.items():
    positive, negative = side_centroids(toy, sides, scores)
    print(f"cosine of the centroids {stage}: {F.cosine_similarity(positive, negative, dim=0):.2f}")

# %% [markdown]
# The distinctive tokens gain weight, and the centroids swing apart. Now for a real batch, of four groups of four, with your functions.
#
# **Predict first:** most tokens of these replies are certain, with $p$ close to 1. Where will they lie in the plane? Will the heaviest token be the one that decided the reward?

# %%
context = Context(task, policy, prompts=4, group_size=4)
batch = DAPO().collect(context)  # Four groups, none of them dead.
advantages = DAPO().credit(batch, context)[batch.mask]
proxies = token_proxies(context.hidden_states(batch)[batch.mask], batch.logprobs[batch.mask])


def refine(vectors: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The centroids after this many refinements, and the weights that they give."""
    scores = refined_scores(vectors, advantages, count - 1) if count else torch.ones(len(vectors))
    weights = token_weights(refined_scores(vectors, advantages, count), 0.8, 1.2)
    return side_centroids(vectors, advantages, scores), weights


if profile.full_size:
    from_library = DelTA().credit(batch, context)[batch.mask]
    assert torch.allclose(refine(proxies, 1)[1] * advantages, from_library, atol=1e-3)
choices = {
    "equation (4)": proxies,
    "the second, see below": DelTA(proxy="hidden").proxies(batch, context),
}
true_credit = context.truth(batch).advantages[batch.mask]
if profile.full_size:
    first = refine(proxies, 1)[1][: batch.lengths[0]]
    assert first[0] > 1.1 and first[true_credit[: len(first)].argmin()] < 0.9
kit.gradient_plane(batch, policy.token_texts(task, batch), choices, advantages, true_credit, refine)

# %% [markdown]
# Tokens with $p$ near 1 sit at the origin. The largest cluster away from it is the filler words, which the model picks at random from eight, and which have no effect on anything. Both sides are full of them. But one centroid is bound to lie a little nearer to them, and then that side claims them as typical, and refinement drags it further their way. In the first reply, the fillers get the top weight and the deciding mistake the bottom one, which is the opposite of what DelTA intends.
#
# ## What it can and cannot do
#
# **It never changes a sign.** Every weight is positive. A sound step in a failed reply is still blamed, a little more or a little less. So $\lambda$ is not an estimate of credit, and it would be unfair to grade it as one.
#
# **The proxy hardly knows which token was chosen.** In (4), the choice enters only through $p$. The first results of our puzzle's two replies follow the same text, so their proxies point the same way, although one is right and one is wrong. The paper also tries a second proxy, the gradient with respect to $h$, which is $W_y - \sum_j p_j W_j$. It has no such blind spot.

# %%
fork = [3, 3 + int(pair.lengths[0])]  # The first result of each reply, in the list of real tokens.
vectors_by_kind = {
    "the proxy (4)": DelTA().proxies(pair, context),
    "the second proxy": DelTA(proxy="hidden").proxies(pair, context),
    "exact gradients": gradients,
}
cosines = {name: float(F.cosine_similarity(*v[fork], 0)) for name, v in vectors_by_kind.items()}

# %% tags=["drawing"]
assert cosines["the proxy (4)"] > 0.999 and max(list(cosines.values())[1:]) < -0.9
views.table(
    ["vectors", "cosine between the right result's and the wrong one's"],
    list(cosines.items()),
    "The two gradients are opposite, and the default proxy says that they are parallel.",
)

# %% [markdown]
# So how good a stand-in is it? We compute the weights from each proxy and from exact gradients, on many batches. Then we ask the fair question: does the reweighted update point nearer to the true policy gradient?

# %%
problems = task.problems(profile.size(256, smoke=8), seed=1)
true_gradient = kit.near_exact_gradient(task, policy, problems)
found = {}
for _ in range(profile.size(8, smoke=2)):
    batch = DAPO().collect(context)
    advantages, exact = (
        DAPO().credit(batch, context)[batch.mask],
        kit.token_gradients(policy, batch),
    )
    vectors = {name: DelTA(proxy=name).proxies(batch, context) for name in ("own_row", "hidden")}
    weights = {
        name: token_weights(refined_scores(v, advantages, 1), 0.8, 1.2)
        for name, v in (vectors | {"exact": exact}).items()
    }
    plain = advantages @ exact
    for name, weight in weights.items():
        update = (weight * advantages) @ exact
        agreement = torch.stack([weight, weights["exact"]]).corrcoef()[0, 1]
        before, after = (F.cosine_similarity(u, true_gradient, dim=0) for u in (plain, update))
        turned = F.cosine_similarity(update, plain, dim=0)
        found.setdefault(name, []).append([agreement, turned, after - before])
summary = {name: experiments.mean_interval(rows) for name, rows in found.items()}

# %% tags=["drawing"]
if profile.full_size:
    assert summary["own_row"][0][0] < 0.1 and summary["hidden"][0][0] > 0.8
    assert all(means[1] > 0.99 and abs(means[2]) < widths[2] for means, widths in summary.values())
views.table(
    [
        "weights from",
        "correlation with exact weights",
        "cosine to DAPO's update",
        "gain in cosine to the truth",
    ],
    [
        [label, *(f"{mean:.3f} ± {width:.3f}" for mean, width in zip(*summary[name], strict=True))]
        for name, label in zip(summary, vectors_by_kind, strict=True)
    ],
    "The second proxy gives nearly the weights that exact gradients would, and the default does "
    "not. None of them turns the update much. Means over eight batches, with 95% intervals.",
)

# %% [markdown]
# The paper's own ablation also has the second proxy slightly ahead. But the last two columns matter more. Weights between 0.8 and 1.2 leave the update almost where it was, and we can detect no turn towards the truth, even with exact gradients. We should expect little from training.
#
# ## Training
#
# `course record token_weights` uses chains of 12 operations and batches of 8, as chapter 06 did. The baseline is the DAPO that DelTA reweights: as in the paper, neither replaces its dead groups. Each learning rate was tuned on other seeds.


# %%
class MyDelTA(DAPO):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        credit, mask = super().credit(episodes, context), episodes.mask
        proxies = token_proxies(context.hidden_states(episodes)[mask], episodes.logprobs[mask])
        weights = token_weights(refined_scores(proxies, credit[mask], 1), 0.8, 1.2)
        return credit.masked_scatter(mask, weights * credit[mask])


recorded = arena.recorded_comparison("token_weights")
race = recorded.only("DAPO", "DelTA")
live = arena.live_run(race, "DelTA", MyDelTA(dynamic_sampling=False), profile.size(800, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(race, "DelTA learns no faster than DAPO.", live)

# %% tags=["drawing"]
assert race.lead("DelTA", "DAPO").low < 0 < race.lead("DelTA", "DAPO").high
arena.against_the_first(
    race, "We find no gain from DelTA. By tokens, its extra reading counts against it."
)

# %% [markdown]
# The paper reports a gain of about five points over DAPO on competition mathematics, with models of 8 and 14 billion weights and one run of each. Our result does not contradict that. We merely detect no gain at our scale. (The paper also used one of the test sets that it reports to choose among its *checkpoints*, the copies of a model saved during training.)
#
# The paper's sharpest test does not depend on small differences. It trains on only half of the tokens. There, the top half by weight beat full DAPO, a random half matched it, and the bottom half collapsed.

# %%
if profile.full_size:
    halves = recorded.only("top half", "bottom half").lead("top half", "bottom half")

# %% tags=["drawing"]
if profile.full_size:
    assert halves.low < 0 < halves.high
race = recorded.only("DAPO", "top half", "bottom half")
assert race.lead("top half", "DAPO").high < 0
arena.against_the_first(
    race, "The top half is slower than the whole, and no better than the bottom half."
)

# %% [markdown]
# We do not reproduce the paper's ordering. That fits what we found above: on this model the default proxy says little about a token's real gradient.
#
# ### How our version departs from the paper
#
# - We train LoRA adapters, and the output layer stays frozen. The proxy is thus the gradient of weights that we never change.
# - We pool the whole batch into one pair of centroids. The authors' code pools whatever one worker holds, and the paper's equations are written for one group. `per_group=True` gives that.
# - Our second proxy sums over the whole vocabulary, and the paper's over its likeliest tokens.
# - We keep the hidden states from one extra forward pass, where the paper counts $K + 2$ passes without them.
# - The code behind the paper's ablations was not available to us. Our halves are taken among the tokens with a non-zero advantage, at twice the weight.
#
# ## On a pretrained model
#
# DelTA's proxy needs what enters the output layer, with the adapter switched on. That is one vector of the model's width for each token, so it is cheap even beside a vocabulary of 150,000. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("delta", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert pretrained.after.gain_over(pretrained.before).value < 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% tags=["drawing"]
views.credit_of(pretrained)

# %% [markdown]
# The recorded run did not help, and may have done harm. Its replies grew shorter, and the one in the lens stops a line early. (Its line 2 is correct, yet the value falls there. The answer happens to be 4, so stopping after line 1 would have won by luck.) Most of its tokens have the same weight, and two have up to a quarter more, so this is very nearly GRPO's credit. That the run ends so far from chapter 04's, which was twice as long, is a warning against reading much into one short run.
#
# ## Summary
#
# - To first order, an update is a linear classifier on token gradients. It moves tokens that were never in the batch.
# - DelTA scores each token by how well a proxy of its gradient separates the two sides, and turns that into a weight near 1.
# - It reweights and never changes a sign. On our task we detect neither gain nor loss.
#
# ### Questions to think about
#
# **1.** Three quarters of a batch's tokens belong to dead groups. What happens to the weights of the rest?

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
