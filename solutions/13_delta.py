# /// chapter
# question = "Which tokens does an update really move, and should we reweight them?"
# activity = "Read an update as a classifier, and reweight its tokens"
# lecture_minutes = 50
# all_minutes = 110
# remark = "It needs the most linear algebra."
# objectives = "Read an update as a linear classifier. Build the proxy, centroids and weights. Test the weights against the true advantage."
# misconceptions = "*An update moves only the tokens in its batch.* It moves all. *The weights are credit.* They never change a sign."
# discuss = "How could weights this near 1 give a large gain over a long run? What does the random half rule out?"
# ///

# %% [markdown]
# # 13 · DelTA
#
# Every method so far has asked what a token did to the *reward*. **DelTA** (Zhang, Wu and Lin, 2026) asks what it does to the *update*. Good and bad completions have most of their tokens in common, so the two halves of GRPO's gradient largely overlap. DelTA looks for the tokens whose gradients tell the halves apart, and gives those a little more weight.
#
# So it pays for its credit with **nothing**: no rollout, no critic and no supervision. The question of this chapter is how much that can buy.

# %% [markdown]
# ## A puzzle
#
# Here are a right and a wrong completion, which we wrote ourselves. They get equal and opposite advantages. We take one small step of plain gradient ascent on the pair, and then score them again.
#
# **Predict:** every token of the first completion is pushed up, and every token of the second down. Which tokens' probabilities will really move?

# %%
import torch
import torch.nn.functional as F
from peft import LoraConfig
from torch import Tensor

from course import arena, experiments, policies, tasks, training, views
from course.chapters.figures.delta import (
    as_batch,
    changes_after_a_step,
    gradient_plane,
    predict_the_changes,
)
from course.chapters.frame import begin_chapter, checked
from course.chapters.pretrained import pretrained_choice, trl_recipe

profile = begin_chapter(13)

# %%
import grpo

# %%
task = tasks.ArithmeticChains(length=3)
policy = policies.load_language_policy("tiny")
problem = tasks.Chain(start=7, operations=("*7", "+3", "-4"))
pair = policy.replay(task, problem, [task.write(problem, w) for w in ([9, 2, 8], [2, 5, 1])])
print(task.prompt(problem) + "\n\n".join(pair.completions))

# %% tags=["drawing"]
moved = changes_after_a_step(pair, pair, learning_rate=0.01)
credits = {"advantage": grpo.advantages, "change, largest = 1": moved / moved.abs().max()}
assert moved[0, 3] > 10 * moved[0].abs().sort().values[-2]
views.lens(
    task,
    policy,
    pair,
    credits,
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
# Our model is small enough to give every token's exact gradient, by one backward pass each. So we can predict with (2), and then measure, on completions to *other* problems.

# %% tags=["drawing"]
errors, figure = predict_the_changes(task, policy, pair, problems=profile.size(12, smoke=2))
assert errors[0] < 0.05 < errors[1]
figure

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
# This is the first of two **proxies**. The paper also tries a second, the gradient with respect to $h$ itself:
#
# $$\tilde u = \nabla_h \log \pi(y) = W_y - \sum_j p_j W_j. \tag{5}$$
#
# The first describes the *state*, and the second the *choice*. That will matter.
#
# ### Exercise 1: the proxies (20 minutes, 8 lines)
#
# The forward pass is given. `hidden[row, t]` is already the vector that *predicts* token `t`. The output layer is `head`, and its matrix $W$ is `head.weight`, with a row for each token of the vocabulary.
#
# <details><summary>Hint</summary>
#
# `head(hidden).softmax(dim=-1)` is $p$. The sum in (5) is then a product of matrices.
# </details>


# %%
@checked
@torch.no_grad()
def token_proxies(batch: grpo.Batch, proxy: str) -> Tensor:
    """Return (completions, time, width). `proxy` is "first" or "second"."""
    mask = torch.cat([batch.prompt_mask, batch.completion_mask], dim=1)
    output = batch.model.get_decoder()(
        input_ids=torch.cat([batch.prompt_ids, batch.completion_ids], dim=1),
        attention_mask=mask,
        position_ids=grpo.position_ids(mask),
    )
    hidden = output.last_hidden_state[:, -batch.completion_ids.shape[1] - 1 : -1]
    head = batch.model.get_output_embeddings()
    ### BEGIN SOLUTION
    if proxy == "first":
        return (1 - batch.logprobs.exp())[:, :, None] * hidden
    probabilities = head(hidden).softmax(dim=-1)
    return head.weight[batch.completion_ids] - probabilities @ head.weight
    ### END SOLUTION


# %% [markdown]
# ## Centroids, margins and scores
#
# Give each token a **score** $\alpha_i$ between 0 and 1, which is 1 at first. Each side's centroid is a weighted mean of its proxies:
#
# $$\mu_\pm = \frac{\sum_\pm |\hat A_i|\, \alpha_i\, \tilde u_i}{\sum_\pm |\hat A_i|\, \alpha_i}. \tag{6}$$
#
# A token's **margin** says how much nearer it is to its own side's centroid than to the other's:
#
# $$D_i = \|\tilde u_i - \mu_\text{other}\|^2 - \|\tilde u_i - \mu_\text{own}\|^2. \tag{7}$$
#
# Here is the case that the method was made for. Two completions share two tokens, and each has one of its own.
#
# | Completion | Proxies | Centroid | Margins |
# |---|---|---|---|
# | right, $\hat A = 1$ | (1, 0), (1, 0), (0, 1) | (2/3, 1/3) | 0, 0, 4/3 |
# | wrong, $\hat A = -1$ | (1, 0), (1, 0), (0, −1) | (2/3, −1/3) | 0, 0, 4/3 |
#
# The shared tokens are equally near both centroids, and the distinctive ones are not.
#
# ### Exercise 2: the margins (20 minutes, 7 lines)
#
# A token with no advantage is on neither side, and its margin is 0. A side can be empty, so clamp its total weight at `1e-8`.
#
# <details><summary>Hint</summary>
#
# Stack the masks `advantages > 0` and `advantages < 0`, and multiply by `advantages.abs() * scores`. That is a matrix of weights, (2, tokens). The sign of the advantage says which way round to subtract the two squared distances.
# </details>


# %%
@checked
def token_margins(proxies: Tensor, advantages: Tensor, scores: Tensor) -> Tensor:
    """proxies: (tokens, width). The others, and the result: (tokens,)."""
    ### BEGIN SOLUTION
    weights = torch.stack([advantages > 0, advantages < 0]) * advantages.abs() * scores
    positive, negative = weights @ proxies / weights.sum(dim=1, keepdim=True).clamp(min=1e-8)
    to_positive = (proxies - positive).square().sum(dim=1)
    to_negative = (proxies - negative).square().sum(dim=1)
    return advantages.sign() * (to_negative - to_positive)
    ### END SOLUTION


# %% [markdown]
# The new score is the margin, squashed. The **temperature** $\tau$ is the standard deviation of the margins on the token's own side, which makes the scores independent of any scale:
#
# $$\alpha_i = \operatorname{sigmoid}(D_i / \tau). \tag{8}$$
#
# One **refinement** puts those scores into (6), and finds the margins and the scores again. The paper refines once. There is a trap here: the temperature **lags**, so the new margins are divided by the *first* margins' standard deviation.
#
# The scores are rough, so DelTA trusts them only a little. It maps them to weights from 0.8 to 1.2, rescales those to a mean of 1 over the batch's tokens, and multiplies them into the advantages:
#
# $$w_i = 0.8 + 0.4\, \alpha_i, \qquad \hat A_i \leftarrow \hat A_i\, \frac{w_i}{\operatorname{mean}(w)}. \tag{9}$$
#
# ### Exercise 3: reweight (25 minutes, 11 lines)
#
# Take each side's standard deviation with `correction=0`, and keep it above `1e-4`. A token on neither side scores 0.
#
# <details><summary>Hint</summary>
#
# Start the temperatures as ones, and fill in each side that has any tokens.
# </details>


# %%
@checked
def reweight(proxies: Tensor, advantages: Tensor) -> Tensor:
    """proxies: (tokens, width). advantages: (tokens,). Return them reweighted, by (9)."""
    ### BEGIN SOLUTION
    margins = token_margins(proxies, advantages, torch.ones_like(advantages))
    temperatures = torch.ones_like(margins)
    for side in (advantages > 0, advantages < 0):
        if side.any():
            temperatures[side] = margins[side].std(correction=0).clamp(min=1e-4)
    scores = (margins / temperatures).sigmoid()
    refined = token_margins(proxies, advantages, scores)
    scores = (refined / temperatures).sigmoid() * (advantages != 0)
    weights = 0.8 + 0.4 * scores
    return advantages * weights / weights.mean()
    ### END SOLUTION


# %% [markdown]
# The method works on a flat list of the batch's real tokens. Indexing with the mask makes that list, and `masked_scatter` puts it back.


# %%
def delta(batch: grpo.Batch, proxy: str = "first") -> Tensor:
    is_real = batch.completion_mask.bool()
    advantages = grpo.advantages(batch)
    proxies = token_proxies(batch, proxy)[is_real].float()
    return advantages.masked_scatter(is_real, reweight(proxies, advantages[is_real]))


# %% [markdown]
# The paper's completions are mostly predictable formatting, with a few tokens that decide. So we now use chains without filler words, in which only the results are ever in doubt. We draw each proxy of a real batch in a plane.
#
# **Predict first:** most tokens are certain, with $p$ close to 1. Where will they lie? Will the heaviest token be one that decided the reward?

# %%
tidy = tasks.ArithmeticChains(length=4, filler=0)
sampled = policy.play(tidy, tidy.problems(6, seed=0), 4, seed=0)
gradient_plane(tidy, policy, sampled, token_proxies, reweight)

# %% [markdown]
# Formatting sits at the origin, about as near to one centroid as to the other, and gets a middling weight. The results lie further out.
#
# ## In your own loop

# %%
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
trainee, tokenizer = grpo.load("tiny")
before = grpo.evaluate(trainee, tokenizer, held_out)["success"]
config = grpo.Config(steps=profile.size(100, smoke=2))
history = grpo.train(trainee, tokenizer, draw_problem, config, advantage_fn=delta)
after = grpo.evaluate(trainee, tokenizer, held_out)["success"]

# %% tags=["drawing"]
if profile.full_size:
    assert after > before + 0.2
views.training_curves(
    {"": history},
    ["reward"],
    f"DelTA trains in your loop. Held-out success goes from {before:.2f} to {after:.2f}.",
    smooth=5,
)

# %% [markdown]
# ## Which tokens get the weight?
#
# `course record token_kinds` sorts the tokens of many batches by their true advantage. A *deciding* token has one of more than 0.02 in size, and the rest are *background*. As in the paper, our recorded runs reweight DAPO, whose advantages are GRPO's. It can give a deciding token the wrong sign, as when it blames a sound step of a failed completion.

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
assert arena.mean_score(ends["top"] - ends["random"]).low < 0
lines = [
    views.band(k, halves.curves(k, "episodes")[0], halves.curves(k, "success"))
    for k in ("top half", "random half", "bottom half")
]
views.plot(
    views.Panel(lines, "episodes", "held-out success", ylim=(0, 1)),
    caption="The bottom half does not learn, but a random half does as well as the top half. Ten seeds, with 95% intervals, "
    "from `course record halves`.",
    alt="The top half and a random half climb. The bottom half stays low.",
)

# %% [markdown]
# The table above explains it. The bottom half tends to keep the deciding tokens that have the wrong sign, and to lose those with the right one. That is the paper's contrast.
#
# But in the paper the top half also beats a random half, and here it does not. What does that leave of the claim? The weights do carry information: they can find the tokens that would do *harm* on their own. It does not follow that favouring the others helps. In a random half, as in the whole batch, the wrongly signed tokens are outnumbered and their pushes largely cancel. They were costing little, so there is little to gain by discounting them.
#
# ## Is it a bargain?
#
# Now the whole method, against the DAPO that it reweights, on chains of 8 operations. As in the paper, neither replaces its zero-variance groups.

# %% tags=["drawing"]
comparison = arena.recorded_comparison("token_weights")
arena.learning_curves(comparison, "With either proxy, DelTA learns at nearly DAPO's pace.")

# %% tags=["drawing"]
variants = ("DelTA", "DelTA, second proxy")
assert all(comparison.gain(name, "DAPO").low < 0 for name in variants)
assert all(comparison.gain(name, "DAPO", "tokens").high < 0 for name in variants)
arena.against_the_first(
    comparison,
    "For equal episodes we find no gain. For equal tokens both lose, since DelTA reads each batch "
    "once more.",
)

# %% [markdown]
# Weights of 1.1 and 0.9 leave the update almost where it was, and **DelTA never changes a sign**. A sound step in a failed completion is still blamed, only a little less.
#
# The paper reports about five points over DAPO on competition mathematics, with models of 8 and 14 billion weights and one run of each. A small nudge can add up over a long run. Ours are far smaller and shorter, so our result neither confirms nor contradicts that.
#
# ## Where it breaks: a proxy that cannot see the choice
#
# The tables above used the second proxy, and the paper's default is the first. In (4), the choice of token enters only through $p$. The first results of our puzzle's two completions follow the same text, so their proxies point the same way, although one is right and one is wrong.


# %%
def fork_cosine(batch: grpo.Batch, proxy: str) -> Tensor:
    right, wrong = token_proxies(batch, proxy)[:, 3]  # Each completion's first result.
    return F.cosine_similarity(right, wrong, dim=0)


cosines = {proxy: fork_cosine(as_batch(task, policy, pair), proxy) for proxy in ("first", "second")}
for proxy, cosine in cosines.items():
    print(
        f"The {proxy} proxy: the cosine between the right result's and the wrong one's is {cosine:+.2f}"
    )
assert cosines["first"] > 0.999 and cosines["second"] < -0.9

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
# The first proxy can tell good from bad only by *later* states, which differ once the completions have parted. A large model's states may show that a completion is going badly. Ours may show little of it. The paper has *ablations*, experiments that each remove or swap one part of the method, and there too the second proxy is slightly ahead.
#
# ## On real text
#
# The benchmark holds each token's hidden state, reduced to its 96 main directions, so your function can run on the first proxy. Beside it are our library's two, from the whole states. The library names each by what it differentiates: the token's `"own_row"` of the output layer, or the `"hidden"` state.


# %%
def from_recorded_states(batch: grpo.Batch) -> Tensor:
    is_real = batch.completion_mask.bool()
    advantages = grpo.advantages(batch)
    proxies = (1 - batch.logprobs.exp())[:, :, None] * batch.recorded("hidden_states")
    return advantages.masked_scatter(is_real, reweight(proxies[is_real], advantages[is_real]))


english = {
    "yours": arena.grade_in_english(from_recorded_states),
    "first proxy": arena.grade_in_english(arena.stored("delta")),
    "second proxy": arena.grade_in_english(arena.stored("delta", proxy="hidden")),
    "GRPO": arena.grade_in_english(grpo.advantages),
}

# %% tags=["drawing"]
assert all(abs(grade.agreement.value) < 0.1 for grade in english.values())
arena.grade_table(english, "On real text, neither proxy says much about which line mattered.")

# %% [markdown]
# Read those scores with care. Both ignore each completion's mean, and any scale. So they grade the *direction* of DelTA's nudges, and would be the same if the nudges were a thousand times smaller.

# %%
qwen = pretrained_choice()  # None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    training.CreditGRPOTrainer(qwen, method=delta, peft_config=lora, **trl_recipe()).train()

# %% [markdown]
# ## What it spends
#
# DelTA spends one more forward pass, and no new information. So it is cheap to try on a long run that already works. It cannot help when new information was needed: when a sound step must be rewarded although its completion failed, or when a group has no variance.
#
# ### How ours departs from the paper
#
# - The paper builds on DAPO, with its higher clip. Your loop has GRPO's advantages and DAPO's loss aggregation.
# - With LoRA the output layer stays frozen, so the first proxy is the gradient of weights that we never change.
# - We pool the whole batch into one pair of centroids. The authors' code pools whatever one worker holds, and the paper's equations are written for one group.
# - Our second proxy sums over the whole vocabulary, and the paper's over its likeliest tokens.
# - The code behind its ablations was not available to us. Our halves are taken among the tokens that have an advantage, at twice the weight.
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
# Tokens without an advantage get the lowest weight, 0.8, and still count in the mean. If the rest average 1, the mean is 0.85, so after rescaling they average 1.18, and can reach 1.41, outside the nominal range. The whole gradient grows. With plain gradient ascent that would look like a gain and be only a higher learning rate. Adam cancels most of it.
# ### END SOLUTION

# %% [markdown]
# **2.** The weights depend on the rewards and on the sampled tokens. Is DelTA's gradient unbiased?

# %% [markdown]
# ### BEGIN SOLUTION
# No. A baseline may be subtracted freely because it does not depend on the action. A weight that does depend on it changes the expected update, even if its mean is 1. The narrow range keeps that bias small, and for the same reason keeps any benefit small in a single step.
# ### END SOLUTION

# %% [markdown]
# ### Read the original
#
# K. Zhang, W. Wu and Y. Lin (2026), *DelTA: Discriminative Token Credit Assignment for Reinforcement Learning from Verifiable Rewards*, arXiv 2605.21467. Its equations 3 and 7 are our (6), its 6 our (8), and its 8 the weighted objective. It writes $\gamma$ for the temperature, and $\lambda$ for the weights. Our library is tested against values from a transcription of its code, RUCBM/DelTA.

# /// slides
# ## Which tokens will this update really move?
# Start from $x = 7$, and keep only the last digit.
#
# | Right completion, pushed up | Wrong completion, pushed down |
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
# Notes: The paper refines once. The trap in exercise 3 is that τ lags: new margins are divided by the standard deviation of the previous ones.
#
# ## The scores are rough, so the weights stay near 1
# Token $i$'s **weight** is
#
# $$w_i = 0.8 + 0.4\, \alpha_i$$
# . . .
# Rescale the weights to a mean of 1, and multiply them into the advantages. The loss stays as it was.
#
# ## Which of these six tokens gain weight?
# | Completion | Proxy of token 1 | Of token 2 | Of token 3 |
# |---|---|---|---|
# | good | (1, 0) | (1, 0) | (0, 1) |
# | bad | (1, 0) | (1, 0) | (0, −1) |
#
# **Find the two centroids. Which tokens are nearer their own?**
# . . .
# The margins are 0, 0 and 4/3 on each side. Only the distinctive tokens gain weight.
# Notes: The centroids are (2/3, 1/3) and (2/3, −1/3). The shared tokens are equally near both.
#
# ## The weights find the deciding tokens without the truth
# A *deciding* token has a true advantage of more than 0.02 in size. DAPO gives it the wrong sign when, say, it blames a sound step.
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
# ![The bottom half does not learn]()
# Notes: The bottom half tends to keep the deciding tokens with the wrong sign. So the weights do carry information. In the paper the top half also beats a random one, which we do not find.
#
# ## Yet the whole method learns at nearly DAPO's pace
# ![With either proxy]()
# Notes: The paper reports about five points over DAPO, with models of 8 and 14 billion weights and one run of each. Our far smaller runs neither confirm nor contradict that.
#
# ## Weights near 1 leave the update almost where it was
# ![For equal episodes we find no gain]()
# By tokens DelTA loses, since it reads each batch once more.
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
