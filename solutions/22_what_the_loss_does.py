# /// chapter
# question = "Once the credit is assigned, how much of it reaches the gradient?"
# activity = "Build GSPO, CISPO and truncated importance sampling, and test forking tokens"
# lecture_minutes = 55
# all_minutes = 120
# remark = "Optional, and needs only 04 and 05. Take it straight after 05 if your students will train at scale."
# objectives = "Test entropy as a sign of credit. Say which tokens each ratio and clip silences. Correct for a sampler that differs from the trainer."
# misconceptions = "*The uncertain tokens are the decisive ones.* A decisive token is uncertain, but so is an idle one. *The clip bounds how far the policy moves.* It does not bound the first update."
# discuss = "Which of these rules would you change first for a sampler that lags by ten updates? How would you tell a fork from a choice of words?"
# ///

# %% [markdown]
# # 22 · What the loss does to credit
#
# Every method so far ended with a number for each token, and handed it to the loss. But the loss has opinions of its own. It masks some tokens, clips others, and reweights the rest. Each of those is credit assignment by another name.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - test whether the tokens of high entropy are the decisive ones;
# - build GSPO's ratio and CISPO's cap, and see which tokens each leaves a gradient;
# - correct for a sampler that differs from the trainer, and say what bias is left.
# </details>
#
# You need the clipped loss from chapter 04, and entropy from chapter 05.

# %% [markdown]
# ## A puzzle
#
# A right completion holds two tokens with the same positive advantage. One is routine, and had a probability of 0.80. The other is the rare step that solved the problem, and had 0.02. We make many updates on this batch, with PPO's clip of 0.2.
#
# **Predict:** how high does each probability get before its gradient stops?

# %%
import torch
from torch import Tensor

from course import arena, policies, tasks, training, views
from course.chapters.figures.what_the_loss_does import age_the_batch
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.episode_level.grpo import CISPO, GRPO
from course.losses import LossSettings
from course.truth import enumerate_episodes, episode_gradients, exact_return, gradient_of

profile = begin_chapter(22)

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
#
# ### Exercise 1: entropy (4 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Start from `log_softmax` over the last axis.
# </details>


# %%
@checked
def token_entropies(logits: Tensor) -> Tensor:
    """logits: (completions, time, vocabulary). Return (completions, time)."""
    ### BEGIN SOLUTION
    logprobs = logits.log_softmax(dim=-1)
    return -(logprobs.exp() * logprobs).sum(dim=-1)
    ### END SOLUTION


# %% [markdown]
# Are those the decisive tokens? We can check, since we know the true credit.
#
# ### Exercise 2: what the mask keeps (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Use `quantile` on the real tokens' entropies, over the whole batch. Keep those at or above it.
# </details>


# %%
@checked
def credit_kept(entropies: Tensor, true: Tensor, mask: Tensor, share: float) -> Tensor:
    """All are (completions, time). Keep the real tokens at or above the `1 - share` quantile of their
    entropies. Return the part of all the true credit, in size, that lies on them."""
    ### BEGIN SOLUTION
    threshold = entropies[mask].quantile(1 - share)
    kept = mask & (entropies >= threshold)
    sizes = true.abs()
    return sizes[kept].sum() / sizes[mask].sum()
    ### END SOLUTION


# %% [markdown]
# We use arithmetic chains, on which only the results matter. The knob is the number of filler words before each step.
#
# **Predict:** how much of the true credit lies on the most uncertain fifth, with no filler? And with two words?

# %%
policy, lines, fifths, seen = policies.load_language_policy(), [], [], {}
shares = torch.linspace(0.05, 1, 20)
for filler in (0, 1, 2):
    task = tasks.ArithmeticChains(6, filler)
    batch = policy.play(task, task.problems(profile.size(96, smoke=4), 0), 1, seed=0)
    logits = policy.next_token_logits(batch.prompt_ids, batch.prompt_mask, batch.tokens).detach()
    entropies, true = token_entropies(logits), Context(task, policy).truth(batch).advantages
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
        "share of the true credit kept",
    ),
    caption=f"Entropy finds the decisive tokens, unless idle ones are more uncertain. The top fifth "
    f"holds {fifths[0]:.0%} of the true credit with no filler, and {fifths[2]:.0%} with two words.",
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
    caption="The policy is least sure of the filler words, which decide nothing. The true credit "
    "is on a result.",
)

# %% [markdown]
# So a decisive token is nearly always an uncertain one, and the converse is false. Entropy cannot tell a fork in the reasoning from a choice of words. Our filler is uniformly random, which is the worst case. Any method takes the option `top_entropy=0.2`, and in TRL it is `top_entropy_quantile`.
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
# ### Exercise 3: one ratio, with each token's gradient (12 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# Work out (3) over the real tokens, and detach it. Multiply by the trick's factor for each token.
# </details>


# %%
@checked
def completion_ratios(logprobs: Tensor, old_logprobs: Tensor, mask: Tensor) -> Tensor:
    """All are (completions, time). Return (3) at every real token, and 0 on the padding."""
    ### BEGIN SOLUTION
    log_ratios = (logprobs - old_logprobs) * mask
    lengths = mask.sum(dim=1, keepdim=True)
    whole = (log_ratios.sum(dim=1, keepdim=True) / lengths).exp()
    own = (logprobs - logprobs.detach()).exp()
    return whole.detach() * own * mask
    ### END SOLUTION


# %% [markdown]
# ### CISPO: cap the weight, and keep the gradient
#
# The puzzle's rare token was the first to be dropped. **CISPO** drops none. It treats the ratio as a plain number, caps it at $c$, and multiplies the usual objective by that:
#
# $$\operatorname{detach}\big(\min(\rho_t, c)\big)\, \hat A_t \log \pi_t. \tag{4}$$
#
# ### Exercise 4: CISPO's objective (5 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# The gradient must come only from the last factor.
# </details>


# %%
@checked
def cispo_objective(
    logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, cap: float
) -> Tensor:
    """Return (4) for each token."""
    ### BEGIN SOLUTION
    ratios = (logprobs - old_logprobs).exp()
    weights = ratios.clamp(max=cap).detach()
    return weights * advantages * logprobs
    ### END SOLUTION


# %% [markdown]
# ### Build it
#
# > **One loss for all three.**
# > 1. If `settings.clipping` is `"cispo"`, the objective is (4), with a cap of `1 + settings.clip_high`.
# > 2. Otherwise take each token's ratio, or (3) if `settings.ratio` is `"reply"`. The objective is (2), between `1 - settings.clip_low` and `1 + settings.clip_high`.
# > 3. The loss is minus the objective, summed with chapter 05's averaging weights.
#
# ### Exercise 5: your own loss (15 minutes, 10 lines)
#
# <details><summary>Hint</summary>
#
# The real tokens are those whose weight is not zero.
# </details>


# %%
@checked
def any_policy_loss(
    logprobs: Tensor,
    old_logprobs: Tensor,
    advantages: Tensor,
    weights: Tensor,
    settings: LossSettings,
) -> Tensor:
    """The tensors are (completions, time). Return one number."""
    ### BEGIN SOLUTION
    low, high = 1 - settings.clip_low, 1 + settings.clip_high
    if settings.clipping == "cispo":
        objective = cispo_objective(logprobs, old_logprobs, advantages, high)
        return -(weights * objective).sum()
    if settings.ratio == "reply":
        ratios = completion_ratios(logprobs, old_logprobs, weights != 0)
    else:
        ratios = (logprobs - old_logprobs).exp()
    objective = torch.minimum(ratios * advantages, ratios.clamp(low, high) * advantages)
    return -(weights * objective).sum()
    ### END SOLUTION


# %% [markdown]
# To see what a loss does to credit, ask autograd. Its gradient with respect to a token's log-probability is minus that token's advantage, times some weight.
#
# ### Exercise 6: read off the weights (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Make a copy of `logprobs` that requires a gradient, and call your loss with weights of 1.
# </details>


# %%
@checked
def gradient_weights(
    logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, settings: LossSettings
) -> Tensor:
    """There is no padding. Return the weight on each token's credit, or 0 where it has none."""
    ### BEGIN SOLUTION
    now = logprobs.detach().requires_grad_()
    loss = any_policy_loss(now, old_logprobs, advantages, torch.ones_like(now), settings)
    [slopes] = torch.autograd.grad(loss, now)
    return torch.where(advantages != 0, -slopes / advantages, 0.0)
    ### END SOLUTION


# %% [markdown]
# Now let a batch age. We take twelve small updates on two completions, one right and one wrong, and keep their log-probabilities after each. The updates are CISPO's, and we ask what weight each rule would give along the way. GSPO's ratio moves less than a token's does, so its clip is narrower: 0.03 here, and 0.0004 for the paper's far longer completions.
#
# **Predict first:** which token does PPO drop first? What does GSPO do at that moment?

# %%
task, aged = tasks.ArithmeticChains(3), policies.load_language_policy(lora_layers="last_mlp")
problem = tasks.Chain(start=7, operations=("*7", "+3", "-4"))
pair = aged.replay(task, problem, [task.write(problem, w) for w in ([9, 2, 8], [2, 5, 1])])
advantages = GRPO().credit(pair, Context(task, aged))
rules = {
    "PPO": LossSettings(),
    "GSPO": LossSettings(ratio="reply", clip_low=0.03, clip_high=0.03),
    "CISPO": CISPO.loss,
}
optimizer, history = torch.optim.Adam(aged.trainable().values(), 3e-3), []
for _ in range(13):
    logprobs = aged.logprobs(pair)
    history.append(logprobs.detach())
    optimizer.zero_grad()
    any_policy_loss(logprobs, pair.logprobs, advantages, pair.mask / 2, rules["CISPO"]).backward()
    optimizer.step()


def weights_at(age: int) -> dict[str, Tensor]:
    return {k: gradient_weights(history[age], pair.logprobs, advantages, rules[k]) for k in rules}


# %% tags=["drawing"]
assert all(weights.allclose(torch.ones(()), atol=1e-3) for weights in weights_at(0).values())
first_drop = next(age for age in range(13) if not weights_at(age)["PPO"][0].all())
assert weights_at(first_drop)["PPO"][0, 3] == 0 and weights_at(first_drop)["GSPO"].all()
assert weights_at(12)["CISPO"].all() and not weights_at(12)["GSPO"].all()
age_the_batch(aged.token_texts(task, pair), pair.rewards.tolist(), 12, weights_at)

# %% [markdown]
# In the right completion, PPO's first casualty is the first result, `x=9`. That is the one token that was hard, and it is dropped *because* it was learning.
#
# ### When the ratios are noisy
#
# Our tiny model has no experts to switch, so we build GSPO's trouble on purpose. The sampler's record of each log-probability is off by normal noise, with a deviation of 1, which is severe. All three rows have GRPO's credit and average. GRPO and GSPO clip at 0.2, and CISPO's cap is 5. `course record noisy_ratios` tunes each rate, and runs ten fresh seeds on chains of 8 operations. A *lead* is a difference in mean success over the whole run.

# %% tags=["drawing"]
race = arena.recorded_comparison("noisy_ratios")
assert all(race.lead(name, "GRPO").low > 0 for name in ("GSPO", "CISPO"))
arena.learning_curves(race, "With noisy ratios, GSPO and CISPO both learn faster than GRPO.")

# %% tags=["drawing"]
arena.against_the_first(race, "Neither lets noise in one token's ratio silence that token.")

# %% [markdown]
# ### When the ratios are exact
#
# Turn the noise off, and with one update on each batch every ratio is 1, so the weights are all 1 too. What about CISPO's own case, of many updates on a batch? Here is your loss in the teaching loop, with 16 updates, on a small search, which chapter 20 describes. It is a table in which each state has eight actions and few good ones.

# %%
search = tasks.fact_search()


def your_loss(
    logprobs: Tensor,
    old: Tensor,
    reference: None,
    advantages: Tensor,
    weights: Tensor,
    settings: LossSettings,
) -> Tensor:
    return any_policy_loss(logprobs, old, advantages, weights, settings)


ends = {}
settings = training.Settings(profile.size(8, smoke=1), 8, 8, 0.03, 0, updates_per_batch=16)
for name, method in {"PPO's clip": GRPO(average="token"), "CISPO": CISPO()}.items():
    learner = training.Learner(search, policies.FoggyPolicy(search), method, settings)
    training.teaching_loop(learner, loss_function=your_loss)
    ends[name] = exact_return(search, learner.policy).item()
    print(f"{name}: success {ends[name]:.2f}, at a learning rate of {settings.learning_rate}")
if profile.full_size:
    assert ends["CISPO"] > ends["PPO's clip"] + 0.05

# %% [markdown]
# At the same small rate, CISPO gets more from each batch. But that is one seed, and nothing is tuned. Let each choose its own rate:

# %% tags=["drawing"]
race = arena.recorded_comparison("many_updates")
assert race.lead("CISPO", "PPO's clip").low < 0 < race.lead("CISPO", "PPO's clip").high
arena.against_the_first(race, "With exact ratios and tuned rates, CISPO's lead has gone.")

# %% [markdown]
# Both chose a far higher rate. The clip never bounds the *first* update, when every ratio is still 1, so at such a rate it holds little back. We found no clear lead on two other tables, or on the tiny model. CISPO should matter most where a long step would wreck the model.
#
# ## A sampler that is not the trainer
#
# At scale, completions come from a separate engine such as vLLM. It rounds differently, and may be some updates behind. Call its policy $\mu$. Even the first update is then an average over the wrong distribution.
#
# **Importance sampling** fixes that. Weight each completion by $\pi/\mu$, the product of its tokens' ratios, and the mean is exact. But a product of many ratios is wildly noisy. So in practice each token gets only its own ratio, *truncated* at a cap $C$:
#
# $$w_t = \min\left(\frac{\pi(a_t \mid s_t)}{\mu(a_t \mid s_t)},\ C\right). \tag{5}$$
#
# This weight multiplies the credit. It is fixed for the batch, unlike $\rho_t$, which compares the trainer with its own earlier self.
#
# ### Exercise 7: truncated weights (8 minutes, 5 lines)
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
every, chances = enumerate_episodes(walk, policies.TablePolicy(walk, trainer.logits + errors))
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
    mean = chances.float() @ updates
    noise = chances.float() @ (updates - mean).square().sum(dim=1) / mean.square().sum()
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
# A token's own weight fixes the choice of that token. It does not fix which states the sampler reached, or how it went on. And the noise of the product grows with every further token, which is why long completions need the cap. Any method takes the option `sampler_cap=2`.
#
# ## Take it home
#
# All of these are settings of TRL's own trainer. This is chapter 04's script with four updates on each batch, and the gradients of our options are tested against these settings. Our tests run it on a small model with each of the three losses, and we have never run it on Qwen's own weights.
#
# ```python
# import re
#
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig, GRPOTrainer
#
# from course.tasks import WordProblems
#
# LOSSES = {
#     "gspo": dict(loss_type="grpo", importance_sampling_level="sequence", epsilon=3e-4, epsilon_high=4e-4),
#     "cispo": dict(loss_type="cispo", epsilon_high=5.0),  # Here it is the cap itself.
#     "forking": dict(top_entropy_quantile=0.2),
# }
# CHOSEN = "cispo"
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
# trainer = GRPOTrainer(
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir=f"runs/qwen-{CHOSEN}", max_steps=400, num_iterations=4, learning_rate=3e-5,
#         num_generations=8, per_device_train_batch_size=4, gradient_accumulation_steps=4,
#         max_completion_length=256, chat_template_kwargs={"enable_thinking": False}, bf16=False,
#         **LOSSES[CHOSEN],
#     ),
# )
# trainer.train()
# trainer.save_model()
# ```
#
# With `use_vllm=True`, equation (5) is `vllm_importance_sampling_mode="token_truncate"`, and $C$ is `vllm_importance_sampling_clip_max`. TRL's ratio for a completion lacks exercise 3's trick, so use it only with broadcast credit.
#
# ## Summary
#
# - A loss puts a weight on every token's credit. To find it, take the gradient.
# - Most decisive tokens are uncertain, and many uncertain tokens decide nothing.
# - PPO's clip drops the tokens that moved most. GSPO keeps or drops a whole completion. CISPO only caps the weight.
# - Truncated importance sampling accepts some bias, to escape the noise of a long product.
#
# That completes the path from one reward to the gradient of each token. When you meet a new method, ask of it what this course has asked of these. What credit does it give to one episode? How much of that survives the loss? And where the truth can be known, how close does it come?
#
# ### Questions to think about
#
# **1.** A policy is 99.9% sure of a wrong fact. Does the mask of forking tokens keep that token? Does it have any true credit?

# %% [markdown]
# ### BEGIN SOLUTION
# Its entropy is tiny, so the mask drops it. The usual wrong token has almost no advantage either, since the value already expects it. But the one sample in a thousand that gets it right has a large advantage, and is the only way to learn the fact. The mask drops that too, because entropy belongs to the state. Chapter 19's *surprise* belongs to the token, and would keep it.
# ### END SOLUTION

# %% [markdown]
# **2.** Under CISPO nothing stops a token's gradient. What keeps the sixteenth update on a batch from going on for ever?

# %% [markdown]
# ### BEGIN SOLUTION
# For a blamed token, the weight is its ratio, which shrinks as its probability falls. For a credited one, the gradient of the log-probability vanishes as the probability nears 1. So there is no trust region. With enough updates the policy simply memorises the batch's winners, and only the rate and the number of updates hold it back.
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
# **How much of the true credit lies on that fifth?**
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
# ## With exact ratios, does CISPO still lead?
# Sixteen updates on each batch, at the same small rate:
# ![at a learning rate of]()
# **What happens when each may choose its own rate?**
#
# ## Tuned, the two are level
# ![With exact ratios and tuned rates]()
# The clip never bounds the first update, so at a high rate it holds little back.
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
