# /// chapter
# question = "Once the credit is assigned, how much of it reaches the gradient?"
# activity = "Put GSPO and CISPO in your loop, and correct for a stale sampler"
# lecture_minutes = 55
# all_minutes = 120
# part = "Training at scale"
# remark = "It needs only the chapters up to 05."
# objectives = "Test entropy as a sign of credit. Say which tokens each ratio and clip silences. Correct for a sampler that differs from the trainer."
# misconceptions = "*The uncertain tokens are the decisive ones.* A decisive token is uncertain, but so is an idle one. *The clip bounds how far the policy moves.* It does not bound the first update."
# discuss = "Which of these rules would you change first for a sampler that lags by ten updates? How would you tell a fork from a choice of words?"
# ///

# %% [markdown]
# # 22 · What the loss does to credit
#
# Every method so far ended with a number for each token, and handed it to the loss. But the loss has opinions of its own. It masks some tokens, clips others, and reweights the rest. Each of those is credit assignment by another name.

# %% [markdown]
# ## A puzzle
#
# A right completion holds two tokens with the same positive advantage. One is routine, and had a probability of 0.80. The other is the rare step that solved the problem, and had 0.02. We make many updates on this batch, with PPO's clip of 0.2.
#
# **Predict:** how high does each probability get before its gradient stops?

# %%
import time
from collections.abc import Callable

import torch
from torch import Tensor

from course import arena, policies, tasks, views
from course.chapters.figures.what_the_loss_does import age_the_batch
from course.chapters.frame import begin_chapter, checked
from course.truth import (
    enumerate_episodes,
    episode_gradients,
    exact_return,
    gradient_of,
    true_credit,
)

profile = begin_chapter(22)

# %%
import grpo

# %%
for name, before in (("routine", 0.80), ("rare", 0.02)):
    print(f"The {name} token stops at {1.2 * before:.3f}, a gain of {0.2 * before:.3f}.")

# %% [markdown]
# The token that mattered gains a fortieth as much. No credit method can fix that, since it happens afterwards.

# %% tags=["drawing"]
views.diagram("loss")

# %% [markdown]
# ## Forking tokens
#
# The bluntest thing that a loss can do is to drop tokens. Most of a completion is all but certain, and a token of probability 1 has no advantage. So Wang et al. (2025) keep the loss only on the fifth of the tokens with the most **entropy**, which they call *forking tokens*:
#
# $$H_t = -\sum_a \pi(a \mid s_t) \log \pi(a \mid s_t). \tag{1}$$


# %%
def token_entropies(logits: Tensor) -> Tensor:
    """logits: (completions, time, vocabulary). Return (completions, time)."""
    logprobs = logits.log_softmax(dim=-1)
    return -(logprobs.exp() * logprobs).sum(dim=-1)


# %% [markdown]
# Are those the decisive tokens? We can check, since we know the true advantage.
#
# ### Exercise 1: what the mask keeps (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Use `quantile` on the real tokens' entropies, over the whole batch. Keep those at or above it.
# </details>


# %%
@checked
def credit_kept(entropies: Tensor, true: Tensor, mask: Tensor, share: float) -> Tensor:
    """All are (completions, time). Keep the real tokens at or above the `1 - share` quantile of their
    entropies. Return the part of all the true advantage, in size, that lies on them."""
    ### BEGIN SOLUTION
    threshold = entropies[mask].quantile(1 - share)
    kept = mask & (entropies >= threshold)
    sizes = true.abs()
    return sizes[kept].sum() / sizes[mask].sum()
    ### END SOLUTION


# %% [markdown]
# We use arithmetic chains, on which only the results matter. The knob is the number of filler words before each step.
#
# **Predict:** how much of the true advantage lies on the most uncertain fifth, with no filler? And with two words?

# %%
policy = policies.load_language_policy("tiny")
lines = []
fifths = []
seen = {}
shares = torch.linspace(0.05, 1, 20)
for filler in (0, 1, 2):
    task = tasks.ArithmeticChains(6, filler)
    batch = policy.play(task, task.problems(profile.size(96, smoke=4), 0), 1, seed=0)
    logits = policy.next_token_logits(batch.prompt_ids, batch.prompt_mask, batch.tokens).detach()
    entropies = token_entropies(logits)
    true = true_credit(task, policy, batch).advantages
    kept = [credit_kept(entropies, true, batch.mask, float(share)) for share in shares]
    lines.append(views.Line(f"filler: {filler}", shares, kept))
    fifths.append(float(kept[3]))
    seen[filler] = task, batch, entropies, true

# %% tags=["drawing"]
if profile.full_size:
    assert fifths[0] > 0.9 and fifths[2] < 0.1
views.plot(
    views.Panel(
        [*lines, views.Line("a random mask", (0, 1), (0, 1), dashed=True)],
        "share of the tokens kept, by entropy",
        "share of the true advantage kept",
    ),
    caption=f"Entropy finds the decisive tokens, unless idle ones are more uncertain. The top fifth "
    f"holds {fifths[0]:.0%} of the true advantage with no filler, and {fifths[2]:.0%} with two words.",
    alt="With no filler the curve rises at once. With filler it stays at zero until every filler "
    "word has been kept, and then rises as steeply.",
)

# %% tags=["drawing"]
task, batch, entropies, true = seen[1]
views.lens(
    task,
    policy,
    batch,
    {"entropy": entropies * batch.mask},
    row=int(true.amin(dim=1).argmin()),
    caption="The policy is least sure of the filler words, which decide nothing. The true advantage "
    "is on a result.",
)

# %% [markdown]
# So a decisive token is nearly always an uncertain one, and the converse is false. Entropy cannot tell a fork in the reasoning from a choice of words. Our filler is uniformly random, which is the worst case. Our library's methods take the option `top_entropy=0.2`, and in TRL it is `top_entropy_quantile`.
#
# ## Ratios and clips
#
# After one update the batch is *stale*: it came from a policy that we no longer have. Chapter 04 weighted each token by its **ratio** $\rho_t$, its probability now over its probability when sampled, and clipped that:
#
# $$\min\big(\rho_t \hat A_t,\ \operatorname{clip}(\rho_t, 1 - \varepsilon, 1 + \varepsilon)\, \hat A_t\big). \tag{2}$$
#
# Since $\nabla \rho_t = \rho_t \nabla \log \pi_t$, this is the usual policy gradient with a *weight* on each token's credit. The weight is $\rho_t$, or 0 once the clip acts. Two recent losses change that weight.
#
# ### GSPO: one ratio for the completion
#
# One token's ratio is a noisy thing. Many large models route each token through a few of many sub-networks, called *experts*. A tiny change can switch the route, and so change a probability by a large factor. The clip then drops tokens at random. **GSPO** uses the geometric mean over the completion's $T$ tokens, in which such noise averages out:
#
# $$\bar\rho = \exp\Big(\frac1T \sum_t \log \rho_t\Big). \tag{3}$$
#
# A completion is now kept or dropped whole. But if we simply put (3) into (2), every token would get the same gradient, and any finer credit would be averaged away. We want the *value* of $\bar\rho$ with the *gradient* of one token. Here is the trick, on one number:

# %%
x = torch.tensor(-0.7, requires_grad=True)
one = (x - x.detach()).exp()
one.backward()
print(f"Its value is {one:.0f}, and its gradient is {x.grad:.0f}.")

# %% [markdown]
# ### Exercise 2: GSPO (20 minutes, 7 lines)
#
# It has the same arguments as your `grpo.policy_loss`, so your loop can use it as it is. As there, take the mean over the real tokens. The completion's ratio moves less than a token's, so its clip is narrower: the paper's is 0.0004, for far longer completions.
#
# <details><summary>Hint</summary>
#
# Work out (3) over the real tokens, and detach it. Multiply by the trick's factor for each token, and put the result into (2).
# </details>


# %%
@checked
def gspo_loss(
    logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, mask: Tensor, epsilon: float = 0.03
) -> Tensor:
    """All four are (completions, time). Return a scalar."""
    ### BEGIN SOLUTION
    log_ratios = (logprobs - old_logprobs) * mask
    whole = (log_ratios.sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True)).exp()
    ratio = whole.detach() * (logprobs - logprobs.detach()).exp()
    clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
    objective = torch.minimum(ratio * advantages, clipped * advantages)
    return -(objective * mask).sum() / mask.sum()
    ### END SOLUTION


# %% [markdown]
# ### CISPO: cap the weight, and keep the gradient
#
# The puzzle's rare token was the first to be dropped. **CISPO** drops none. It treats the ratio as a plain number, caps it at $c$, and multiplies the usual objective by that:
#
# $$\operatorname{detach}\big(\min(\rho_t, c)\big)\, \hat A_t \log \pi_t. \tag{4}$$
#
# Say that the rare token has gone from 0.02 to 0.12, a ratio of 6. PPO gives it a weight of 0. CISPO, with $c = 5$, gives it 5.
#
# ### Exercise 3: CISPO (10 minutes, 3 lines)


# %%
@checked
def cispo_loss(
    logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, mask: Tensor, cap: float = 5.0
) -> Tensor:
    """As `gspo_loss`."""
    ### BEGIN SOLUTION
    weights = (logprobs - old_logprobs).exp().clamp(max=cap).detach()
    return -(weights * advantages * logprobs * mask).sum() / mask.sum()
    ### END SOLUTION


# %% [markdown]
# To see what any loss does to credit, ask autograd. Its gradient with respect to a token's log-probability is minus that token's advantage, times some weight, over the number of tokens.


# %%
def gradient_weights(
    loss_fn: Callable, logprobs: Tensor, old: Tensor, advantages: Tensor
) -> Tensor:
    now = logprobs.detach().requires_grad_()
    [slopes] = torch.autograd.grad(loss_fn(now, old, advantages, torch.ones_like(now)), now)
    return -slopes * now.numel() / advantages


losses = {"PPO": grpo.policy_loss, "GSPO": gspo_loss, "CISPO": cispo_loss}

# %% [markdown]
# Now let a batch age. We take twelve small updates on two completions, one right and one wrong, and keep their log-probabilities after each. The updates are CISPO's, and we ask what weight each loss would give along the way.
#
# **Predict first:** which token does PPO drop first? What does GSPO do at that moment?

# %%
short = tasks.ArithmeticChains(3)
aged = policies.load_language_policy("tiny", lora_layers="last_mlp")
problem = tasks.Chain(start=7, operations=("*7", "+3", "-4"))
pair = aged.replay(short, problem, [short.write(problem, w) for w in ([9, 2, 8], [2, 5, 1])])
signs = torch.tensor([[1.0], [-1.0]]).expand(pair.mask.shape)
optimizer = torch.optim.Adam(aged.trainable().values(), 3e-3)
ages = []
for _ in range(13):
    ages.append(aged.logprobs(pair))
    optimizer.zero_grad()
    cispo_loss(ages[-1], pair.logprobs, signs, pair.mask).backward()
    optimizer.step()


def weights_at(age: int) -> dict[str, Tensor]:
    return {
        k: gradient_weights(loss, ages[age], pair.logprobs, signs) for k, loss in losses.items()
    }


# %% tags=["drawing"]
assert all(weights.allclose(torch.ones(()), atol=1e-3) for weights in weights_at(0).values())
first_drop = next(age for age in range(13) if not weights_at(age)["PPO"][0].all())
assert weights_at(first_drop)["PPO"][0, 3] == 0 and weights_at(first_drop)["GSPO"].all()
assert weights_at(12)["CISPO"].all() and not weights_at(12)["GSPO"].all()
age_the_batch(aged.token_texts(short, pair), pair.rewards.tolist(), 12, weights_at)

# %% [markdown]
# In the right completion, PPO's first casualty is the first result, `x=9`. That is the one token that was hard, and it is dropped *because* it was learning.
#
# ### When the ratios are noisy
#
# Our tiny model has no experts to switch, so we build GSPO's trouble on purpose. The sampler's record of each log-probability is off by normal noise, with a standard deviation of 1, which is severe. All three rows have GRPO's advantages and aggregation. GRPO and GSPO clip at 0.2, and CISPO's cap is 5. `course record noisy_ratios` tunes each learning rate, and runs ten fresh seeds on chains of 8 operations.

# %% tags=["drawing"]
comparison = arena.recorded_comparison("noisy_ratios")
assert all(comparison.gain(name, "GRPO").low > 0 for name in ("GSPO", "CISPO"))
arena.learning_curves(comparison, "With noisy ratios, GSPO and CISPO both learn faster than GRPO.")

# %% tags=["drawing"]
arena.against_the_first(comparison, "Neither lets noise in one token's ratio silence that token.")

# %% [markdown]
# ### When the ratios are exact
#
# Turn the noise off, and with one update on each batch every ratio is 1, so the weights are all 1 too. What about CISPO's own case, of many updates on a batch? Here are all three in your own loop, with four updates on each batch.

# %%
draw_problem, held_out = grpo.split(grpo.chain_problem, 256)
successes = {"before training": grpo.evaluate(*grpo.load("tiny"), held_out)["success"]}
for name, loss_fn in losses.items():
    trainee, tokenizer = grpo.load("tiny")
    config = grpo.Config(steps=profile.size(70, smoke=1), learning_rate=1e-3, updates_per_batch=4)
    grpo.train(trainee, tokenizer, draw_problem, config, loss_fn=loss_fn)
    successes[name] = grpo.evaluate(trainee, tokenizer, held_out)["success"]

# %% tags=["drawing"]
if profile.full_size:
    assert all(successes[name] > successes["before training"] + 0.1 for name in losses)
views.table(
    ["loss", "held-out success"], list(successes.items()), "All three learn. That is one seed each."
)

# %% [markdown]
# One untuned seed cannot rank them. So here is a tuned comparison, with 16 updates on each batch. Its task is a table in which each state has eight actions and few good ones.

# %% tags=["drawing"]
exact_ratios = arena.recorded_comparison("many_updates")
assert (
    exact_ratios.gain("CISPO", "PPO's clip").low < 0 < exact_ratios.gain("CISPO", "PPO's clip").high
)
arena.against_the_first(
    exact_ratios, "With exact ratios and tuned learning rates, CISPO's gain has gone."
)

# %% [markdown]
# PPO's clip and CISPO both chose a very high learning rate. The clip never bounds the *first* update, when every ratio is still 1, so at such a learning rate it holds little back. We found no clear gain on two other tables, or on the tiny model. CISPO should matter most where a long step would wreck the model.
#
# ## A sampler that is not the trainer
#
# ### Where a step's time goes
#
# **Predict:** in your loop, which takes longer: sampling a batch, or the forward and backward passes that learn from it?

# %%
problems = [draw_problem(grpo.random.Random(i)) for i in range(2)]
clock = [time.perf_counter()]
timed = grpo.collect(trainee, tokenizer, problems, grpo.Config())
clock.append(time.perf_counter())
grpo.score(timed, torch.ones_like(timed.logprobs)).sum().backward()
clock.append(time.perf_counter())
sampling, learning = torch.tensor(clock, dtype=torch.float64).diff()
print(
    f"Sampling called the model {timed.completion_ids.shape[1]} times, and learning called it once."
)
print(f"Sampling took {sampling / (sampling + learning):.0%} of the step.")

# %% [markdown]
# Learning does three times the arithmetic, but it reads all the tokens at once. Sampling must call the model once for each token, and on a GPU every call has to fetch all the weights from memory, to do very little with them. The batch also waits for its longest completion. So the longer the completions, the more of a step is sampling.
#
# ### A separate engine
#
# That is why large runs sample with an **inference engine**, such as vLLM, which starts a new completion as soon as another ends, and shares the KV cache of a common prompt. But it holds *its own copy* of the weights. Here is what TRL 1.20 does about that. Open the files, and follow along.
#
# | What happens | Where in TRL |
# |---|---|
# | vLLM shares the training GPUs, or runs as a server on others | `vllm_mode`, in `trainer/grpo_config.py` |
# | Before it samples, the trainer asks whether it has taken a step since it last sent its weights | `_last_loaded_step`, in `trainer/grpo_trainer.py` |
# | If so, it sends every weight, with LoRA's merged in. That is **weight synchronisation** | `sync_weights` and `_merge_lora`, in `generation/vllm_generation.py` |
# | It then clears the engine's cache of prompts, whose keys and values came from the old weights | `reset_prefix_cache`, in the same function |
#
# In this **synchronous** loop the trainer idles while the engine samples, and the engine idles while it trains. **Asynchronous RL** lets both work at once. In TRL's `AsyncGRPOTrainer`, a separate process samples into a queue, from which the trainer takes its batches. A completion may then be several updates old when it is learned from. `max_staleness`, which is 4 by default, drops any that is older.
#
# ### The price: learning off-policy
#
# So the sampler is not quite the trainer. It may be some updates behind, and even with the same weights its arithmetic rounds differently. Call its policy $\mu$. Even the first update is then an average over the wrong distribution.
#
# **Importance sampling** fixes that. Weight each completion by $\pi/\mu$, the product of its tokens' ratios, and the mean is exact. But a product of many ratios is wildly noisy. So in practice each token gets only its own ratio, *truncated* at a cap $C$:
#
# $$w_t = \min\left(\frac{\pi(a_t \mid s_t)}{\mu(a_t \mid s_t)},\ C\right). \tag{5}$$
#
# This weight multiplies the credit. It is fixed for the batch, unlike $\rho_t$, which compares the trainer with its own earlier self.
#
# ### Exercise 4: truncated weights (8 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# Work with logarithms, in which the product is a sum. `keepdim` lets it broadcast back.
# </details>


# %%
@checked
def sampler_weights(
    logprobs: Tensor, sampler: Tensor, mask: Tensor, cap: float, whole: bool
) -> Tensor:
    """Log-probabilities, (completions, time). Return (5), and 0 on the padding. If `whole`, each token
    gets its completion's product of ratios, truncated in the same way."""
    ### BEGIN SOLUTION
    log_ratios = (logprobs - sampler) * mask
    if whole:
        log_ratios = log_ratios.sum(dim=1, keepdim=True)
    weights = log_ratios.exp().clamp(max=cap)
    return weights * mask
    ### END SOLUTION


# %% [markdown]
# On a fork chain of ten steps we can list every episode, and so find each rule's exact mean update and its noise. The sampler's logits are the trainer's plus fixed random errors.
#
# **Predict:** which rule is unbiased? Which has the most noise?

# %%
chain = tasks.ForkChain(10, forks=3)
walk = chain.as_task()
trainer = policies.TablePolicy(walk, chain.logits(0.7))
errors = 0.6 * torch.randn(trainer.logits.shape, generator=torch.Generator().manual_seed(0))
every, probabilities = enumerate_episodes(walk, policies.TablePolicy(walk, trainer.logits + errors))
credit = every.broadcast(every.rewards - exact_return(walk, trainer).item())
true_gradient = gradient_of(exact_return(walk, trainer), trainer)
corrections = {
    "none": None,
    "each token, capped at 2": (2.0, False),
    "whole completion, capped at 2": (2.0, True),
    "whole completion, no cap": (torch.inf, True),
}
grades = {}
for name, rule in corrections.items():
    own = trainer.logprobs(every).detach()
    weights = sampler_weights(own, every.logprobs, every.mask, *rule) if rule else 1
    updates = episode_gradients(trainer, every, weights * credit)
    mean = probabilities.float() @ updates
    noise = probabilities.float() @ (updates - mean).square().sum(dim=1) / mean.square().sum()
    grades[name] = float(torch.cosine_similarity(mean, true_gradient, dim=0)), float(noise)

# %% tags=["drawing"]
none, by_token, capped, exact = grades.values()
assert none[0] < by_token[0] < exact[0] and exact[0] > 0.999 and exact[1] > by_token[1]
views.table(
    ["correction", "cosine of the mean update to the truth", "noise over signal"],
    [[name, f"{cosine:.2f}", f"{noise:.0f}"] for name, (cosine, noise) in grades.items()],
    "Only the uncapped product is unbiased, and it is by far the noisiest. A capped weight for "
    "each token removes most of the bias.",
)

# %% [markdown]
# A token's own weight fixes the choice of that token. It does not fix which states the sampler reached, or how it went on. And the noise of the product grows with every further token, which is why long completions need the cap. Our library's methods take the option `sampler_cap=2`.
#
# ## In TRL
#
# All of these are settings of `GRPOConfig`, in lab 05b's script. GSPO and CISPO matter once `num_iterations`, its updates on each batch, is above 1. Our tests compare their gradients with our library's.
#
# | For | Set |
# |---|---|
# | GSPO | `loss_type="grpo", importance_sampling_level="sequence", epsilon=3e-4, epsilon_high=4e-4` |
# | CISPO | `loss_type="cispo", epsilon_high=5.0`, which here is the cap itself |
# | Forking tokens | `top_entropy_quantile=0.2` |
#
# With `use_vllm=True`, equation (5) is `vllm_importance_sampling_mode="token_truncate"`, and $C$ is `vllm_importance_sampling_clip_max`. The default is blunter: it drops any completion whose product of ratios is above 3. Watch `sampling/sampling_logp_difference/mean`, which your own file logs too. TRL's ratio for a completion lacks exercise 2's trick, so use it only with broadcast credit.
#
# ## Summary
#
# - A loss puts a weight on every token's credit. To find it, take the gradient.
# - Most decisive tokens are uncertain, and many uncertain tokens decide nothing.
# - PPO's clip drops the tokens that moved most. GSPO keeps or drops a whole completion. CISPO only caps the weight.
# - Truncated importance sampling accepts some bias, to escape the noise of a long product.
#
# So an advantage is only half of the story. Of every method that you meet from here on, ask two things. What advantage does it give to each token? And how much of that survives the loss?
#
# ### Questions to think about
#
# **1.** A policy is 99.9% sure of a wrong fact. Does the mask of forking tokens keep that token? Does it have any true advantage?

# %% [markdown]
# ### BEGIN SOLUTION
# Its entropy is tiny, so the mask drops it. The usual wrong token has almost no advantage either, since the value already expects it. But the one sample in a thousand that gets it right has a large advantage, and is the only way to learn the fact. The mask drops that too, because entropy belongs to the state. The *surprise*, $-\log \pi$, belongs to the token, and would keep it.
# ### END SOLUTION

# %% [markdown]
# **2.** Under CISPO nothing stops a token's gradient. What keeps the sixteenth update on a batch from going on for ever?

# %% [markdown]
# ### BEGIN SOLUTION
# For a blamed token, the weight is its ratio, which shrinks as its probability falls. For a credited one, the gradient of the log-probability vanishes as the probability nears 1. So there is no trust region. With enough updates the policy simply memorises the batch's winners, and only the learning rate and the number of updates hold it back.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - We read the code of TRL or verl, and not the papers, for forking tokens (Wang et al., arXiv 2506.01939), GSPO (2507.18071), CISPO (2506.13585) and truncated importance sampling. What we say of their authors' reasons is second-hand.

# /// slides
# ## How far can each of these tokens rise?
# A right completion holds two tokens with the same advantage.
# - A routine one had a probability of 0.80.
# - The rare step that solved the problem had 0.02.
#
# We make many updates, with PPO's clip of 0.2.
# . . .
# ![The routine token stops]()
#
# ## The loss decides how much credit reaches the gradient
# ![The credit is fixed once]()
#
# ## Are the uncertain tokens the decisive ones?
# A token of probability 1 has no advantage. So keep the loss only on the fifth of the tokens with most **entropy**:
#
# $$H_t = -\sum_a \pi(a \mid s_t) \log \pi(a \mid s_t)$$
#
# **How much of the true advantage lies on that fifth?**
#
# ## Yes, unless idle words are more uncertain still
# ![Entropy finds the decisive tokens]()
#
# ## Entropy cannot tell a fork from a choice of words
# ![The policy is least sure]()
#
# ## PPO's clip is a weight on each token's credit
# The ratio $\rho_t$ is a token's probability now, over its probability when sampled.
#
# $$\min\big(\rho_t \hat A_t,\ \operatorname{clip}(\rho_t, 1 - \varepsilon, 1 + \varepsilon)\, \hat A_t\big)$$
# . . .
# $$\nabla \rho_t = \rho_t \nabla \log \pi_t$$
# . . .
# So the weight is $\rho_t$, or 0 once the clip acts.
#
# ## GSPO takes one ratio for the whole completion
# One token's ratio is noisy, so the clip drops tokens at random.
# . . .
# Over a completion of $T$ tokens, the noise averages out:
#
# $$\bar\rho = \exp\Big(\frac1T \sum_t \log \rho_t\Big)$$
# . . .
# A completion is now kept or dropped whole.
#
# ## A factor of 1 gives each token its own gradient
# With one shared ratio, any finer credit would be averaged away.
# . . .
# ```python
# own = (logprobs - logprobs.detach()).exp()
# ratios = whole.detach() * own
# ```
# `whole` is $\bar\rho$. `own` has the value 1, and the gradient of its token's log-probability.
#
# ## CISPO caps the weight, and keeps the gradient
# With a cap $c$:
#
# $$\operatorname{detach}\big(\min(\rho_t, c)\big)\, \hat A_t \log \pi_t$$
# . . .
# We now update again and again on one right completion and one wrong one.
#
# **Which token does PPO drop first?**
#
# ## PPO first drops the token that was learning most
# ![As the batch ages]()
# Notes: Start at 0 updates, where every weight is 1, and move right. Watch the first result.
#
# ## With noisy ratios, GSPO and CISPO beat GRPO
# ![With noisy ratios]()
# Notes: The noise is built in on purpose: each recorded log-probability is off by a deviation of 1.
#
# ## With exact ratios and tuned learning rates, CISPO does not lead
# ![With exact ratios and tuned learning rates]()
# The clip never bounds the first update, so at a high learning rate it holds little back.
#
# ## Sampling is the slow part
# It calls the model once for each token. Learning calls it once.
#
# So large runs sample in a separate engine, with its own copy of the weights.
# . . .
# **Synchronous:** send the weights, sample, and then train. One side always idles.
# . . .
# **Asynchronous:** both work at once, and a batch may be several updates old.
#
# ## The sampler is not quite the trainer
# Completions come from an engine with policy $\mu$, which rounds differently and lags.
# . . .
# Weighting a completion by the product of its ratios $\pi / \mu$ is exact, and wildly noisy.
# . . .
# So each token gets only its own, up to a cap $C$:
#
# $$w_t = \min\big(\pi(a_t \mid s_t) / \mu(a_t \mid s_t),\ C\big)$$
#
# ## Truncation trades a little bias for less noise
# ![Only the uncapped product]()
#
# ## Each is a setting of TRL's trainer
# | Rule | In `GRPOConfig` |
# |---|---|
# | Forking tokens | `top_entropy_quantile=0.2` |
# | GSPO | `importance_sampling_level="sequence"` |
# | CISPO | `loss_type="cispo"` |
# | Truncated weights | `vllm_importance_sampling_mode="token_truncate"` |
#
# ## Ask three things of any new method
# 1. What credit does it give to one episode?
# 2. How much of that survives the loss?
# 3. Where the truth can be known, how close does it come?
# ///
