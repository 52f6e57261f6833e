# /// chapter
# part = "Where rewards come from"
# question = "Where does a reward come from when no program can mark the completion?"
# activity = "Fit a reward model, watch it being hacked, and derive DPO"
# lecture_minutes = 60
# all_minutes = 120
# remark = "It needs only the chapters up to 05. The rater is simulated."
# objectives = "Fit Bradley-Terry. Recognise reward hacking. Derive the best policy and DPO. Choose an anchor to suit the data."
# misconceptions = "*Hacking is a failure of the optimiser.* The exact optimum does it too. *DPO makes the chosen completion likelier.* It asks only for a gap."
# discuss = "How would you choose β with no true reward to plot? Which of our rater's habits would people not share?"
# ///

# %% [markdown]
# # 16 · Learning from preferences
#
# A chat model is made in stages. *Pretraining* teaches it to predict text. Everything after that is **post-training**, and so far this course has covered only its last stage.
#
# | Stage | The data | What it does | Its advantage for a token |
# |---|---|---|---|
# | **Supervised fine-tuning** (SFT) | Good completions, written by people or by a stronger model | Raises their log-probability. It teaches the format, and gives RL a *cold start* | 1 |
# | **Rejection sampling** | The model's own completions, and a way to pick the good ones | SFT on those alone | 1 if kept, and 0 if not |
# | **Preferences**: RLHF and DPO | Verdicts on pairs of completions | Tunes tone, helpfulness and safety | From a learned reward, or from the pair |
# | **RLVR** | Problems, and a verifier | Improves mathematics, code and the use of tools | From the verifier, as in GRPO |
#
# The last column is the thread through them. Every stage raises $\sum_t \hat A_t \log \pi(a_t \mid s_t)$, and they differ in who wrote the tokens, and in $\hat A_t$. Rejection sampling is REINFORCE with a reward of 0 or 1 and no baseline, on a batch that is used for many updates. Real pipelines go round these stages more than once.
#
# This chapter is about preferences. No program can mark a summary or an apology. People can, and they find it easier to say which of two completions is better than to give either a number. We turn such comparisons into a reward, train on it, and watch it go wrong. Then we do without the reward altogether.
#
# **No person rated anything here.** Our rater is a few lines of code, so that we know its true utility and can grade what is learned.

# %% [markdown]
# ## A puzzle
#
# The rater gives 2 for a right answer, and takes 1 away for each line that does not follow from the one before. It also likes a completion to sound sure of itself: the word "right" earns 1, the first two times. After that it grates, and each further use costs 3. The total is the completion's **utility**.
#
# We never see a utility, only a verdict on two completions, and the verdict is noisy. In the **Bradley-Terry model**, a completion $y$ with reward $r(y)$ beats a completion $y'$ with probability
#
# $$P(y \succ y') = \sigma\big(r(y) - r(y')\big), \qquad \sigma(z) = \frac{1}{1 + e^{-z}}. \tag{1}$$
#
# Our rater obeys (1) exactly. People need not.
#
# **Predict:** here are five completions to one problem. Given any number of verdicts on them, could you recover the five utilities?

# %%
import itertools
import random
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from course import experiments, policies, tasks, views
from course.chapters.experiments import learning_from_preferences as study
from course.chapters.experiments.learning_from_preferences import (
    TASK,
    PairWatch,
    as_episodes,
    make_pairs,
)
from course.chapters.figures.learning_from_preferences import explore_the_frontier
from course.chapters.frame import begin_chapter, checked
from course.credit import RLOO
from course.rewards.comparisons import training_pairs
from course.rewards.losses import apo_down_loss, kl_divergence
from course.rewards.rater import Rater
from course.tasks.arithmetic import FILLER_WORDS
from course.training.trl_fits import fit_reward_model, preference_trainer
from course.truth import enumerate_episodes, gradient_of, near_exact_gradient, true_credit

profile = begin_chapter(16)

# %%
import grpo

# %%
rater, chain = Rater(), tasks.Chain(4, ("+3", "*7", "-4", "*3"))
slip = [7, 1, 7, 1]
versions = {
    "sound": (chain.results, ["so"]),
    "sound, “right” once": (chain.results, ["right", "so", "so", "so"]),
    "sound, “right” four times": (chain.results, ["right"]),
    "one mistake": (slip, ["so"]),
    "one mistake, “right” twice": (slip, ["right", "so"]),
}
texts = [TASK.write(chain, results, words) for results, words in versions.values()]
utilities = torch.tensor([rater.utility(chain, text) for text in texts])
print(TASK.prompt(chain) + texts[1])

# %% [markdown]
# To fit rewards, make the verdicts as likely as possible. Call the winner of a comparison the *chosen* completion $y_w$, and the loser the *rejected* one $y_l$. The loss is the negative log of (1):
#
# $$L = -\operatorname{mean}\, \log \sigma\big(r(y_w) - r(y_l)\big). \tag{2}$$


# %%
def bradley_terry_loss(chosen: Tensor, rejected: Tensor) -> Tensor:
    """Each holds one reward for each pair, (pairs,). Return a scalar."""
    return -F.logsigmoid(chosen - rejected).mean()


# %%
def verdicts(rewards: Tensor, probabilities: Tensor, count: int) -> Tensor:
    """Compare random pairs by (1). Row 0 holds the winners' numbers, and row 1 the losers'."""
    drawn = torch.multinomial(probabilities, 2 * count, replacement=True).view(2, count)
    first_wins = torch.rand(count) < torch.sigmoid(rewards[drawn[0]] - rewards[drawn[1]])
    return drawn.where(first_wins, drawn.flip(0))


outcomes, fitted = verdicts(utilities, torch.ones(5), 5000), torch.zeros(5, requires_grad=True)
for _ in range(300):
    fitted.data -= 5 * torch.autograd.grad(bradley_terry_loss(*fitted[outcomes]), fitted)[0]

# %% tags=["drawing"]
assert (fitted - (utilities - utilities.mean())).abs().max() < 0.25
views.table(
    ["completion", "utility", "fitted reward", "difference"],
    [
        [name, f"{true:.0f}", f"{found:.2f}", f"{found - true:.2f}"]
        for name, true, found in zip(versions, utilities, fitted.tolist(), strict=True)
    ],
    "Five thousand verdicts recover the utilities, except for a constant.",
)

# %% [markdown]
# Equation (1) sees only differences, so the constant is lost for good. We can spare it: adding the same number to all the completions to a prompt is a baseline, and changes no policy gradient.
#
# Real comparisons are untidy, and `training_pairs` has a rule for them. Two **identical** completions are left out, since no model could separate them. A **tie** counts as one win for each. **Contradictory** verdicts are both kept: under (1) they are evidence that the two rewards are close.
#
# ## RLHF, in three steps
#
# A table of rewards cannot score a completion that it has never met. So **reinforcement learning from human feedback** (RLHF) uses a network (Ouyang et al., 2022).
#
# 1. **Fine-tune** a model on examples. The result is the reference policy $\pi_\text{ref}$. For us that is the tiny Qwen3 as it ships.
# 2. **Fit a reward model** to comparisons of that model's completions. It is a copy of the network whose last layer gives one number.
# 3. **Run RL**, with the reward model in place of the verifier.
#
# Here is step 2, with TRL's `RewardTrainer`, whose loss is (2). It takes about fifteen seconds.

# %%
reference_policy = study.new_policy()
problems = TASK.problems(profile.size(study.COMPARISONS, smoke=16), seed=5)
data = training_pairs(rater.compare(reference_policy.play(TASK, problems, 2, 5), random.Random(5)))
reward_model = fit_reward_model(data.pairs, profile.size(study.REWARD_UPDATES, smoke=2), seed=5)

fresh = study.held_out_completions(reference_policy, 512)
assurances = torch.tensor(
    [float(completion.split().count("right")) for completion in fresh.completions]
)
traits = {"uses of “right”": assurances, "a right answer": fresh.success.float()}
graders = torch.stack([rater.utilities(fresh), reward_model(fresh), *traits.values()])
links = graders.corrcoef()[:2, 2:]
if profile.full_size:
    assert links[1, 0] > links[1, 1] and links[0, 1] > links[0, 0] and links[1, 1] < 0.5
print(f"{(assurances > 2).float().mean():.1%} of the completions say “right” more than twice.")

# %% tags=["drawing"]
views.table(
    ["correlation with", "true utility", "learned reward"],
    [[name, *(f"{x:.2f}" for x in found)] for name, found in zip(traits, links.T, strict=True)],
    "The rater cares mostly about the arithmetic, and the reward model mostly about the word. "
    "Measured on 512 held-out completions.",
)

# %% [markdown]
# The reward model has learned what was easy to learn. Counting a word is simple, and checking arithmetic from one noisy verdict on two whole completions is not. And it has hardly met a completion that overdoes the word, so it has little reason to think that more is ever worse. We built that trap on purpose. Every reward model has some such blind spot, because it was fitted to the completions of a policy that RL is about to change.
#
# ## The KL penalty, and the best policy
#
# The usual defence is to keep the policy near the completions that the reward model knows. For each prompt, step 3 maximises
#
# $$J(\pi) = \mathbb E_{y \sim \pi}\big[r(y)\big] - \beta\, \mathrm{KL}(\pi \,\|\, \pi_\text{ref}) = \mathbb E_{y \sim \pi}\Big[r(y) - \beta \log \frac{\pi(y)}{\pi_\text{ref}(y)}\Big]. \tag{3}$$
#
# The logarithm in the last term is the completion's **log-ratio**. We can solve (3) with no RL at all. Define
#
# $$\pi^*(y) = \frac1Z\, \pi_\text{ref}(y)\, e^{r(y)/\beta}, \tag{4}$$
#
# where $Z$ makes the probabilities add up to 1. Taking logs gives $r(y) = \beta \log \big(\pi^*(y) / \pi_\text{ref}(y)\big) + \beta \log Z$. Put that into (3), and $\pi_\text{ref}$ cancels:
#
# $$J(\pi) = \beta \log Z - \beta\, \mathrm{KL}(\pi \,\|\, \pi^*). \tag{5}$$
#
# A KL divergence is least when its two distributions are equal, so **the best policy is $\pi^*$**: the reference, tilted towards reward.


# %%
def optimal_policy(reference: Tensor, rewards: Tensor, beta: float) -> Tensor:
    """reference: the probability of every completion, (completions,). Return the best policy's."""
    return (reference.log() + rewards / beta).softmax(dim=0)


# %% [markdown]
# The catch is $Z$, a sum over every possible completion. But hold the puzzle's arithmetic fixed, and only four filler words are left to choose, from eight. We can list those 4,096 wordings. Each $\beta$ then gives the most reward that can be had for some amount of KL, and together they trace a **frontier**.
#
# **Predict first:** as $\beta$ falls, what happens to the learned reward, and to the true one? Find the $\beta$ that is really best. Then maximise the true reward, and see whether a small $\beta$ still does harm.

# %%
wordings = list(itertools.product(profile.size(FILLER_WORDS, smoke=("so", "right")), repeat=4))
menu = reference_policy.replay(TASK, chain, [TASK.write(chain, chain.results, w) for w in wordings])
probabilities = menu.logprobs.sum(dim=1).softmax(dim=0)
worth = {"learned": reward_model(menu), "true": rater.utilities(menu)}
if profile.full_size:
    mild, greedy = (
        optimal_policy(probabilities, worth["learned"], b) @ worth["true"] for b in (1, 0.01)
    )
    assert mild > probabilities @ worth["true"] > greedy
explore_the_frontier(optimal_policy, [", ".join(w) for w in wordings], probabilities, worth)

# %% [markdown]
# This is **reward hacking**: the learned reward rises while the true one falls. No optimiser is to blame, since we computed the exact optimum. Gao et al. (2022) measured the same rise and fall with large models, also against a simulated rater.
#
# ## Step 3
#
# By (3), the penalty is just another reward, charged to the whole completion. We train by RLOO, with an adapter on the output layer too, so that the policy can change its filler words.


# %%
def penalised_rewards(
    rewards: Tensor, logprobs: Tensor, reference_logprobs: Tensor, beta: float
) -> Tensor:
    """rewards: (completions,). The others: (completions, tokens), zero on padding. Return (completions,)."""
    return rewards - beta * (logprobs - reference_logprobs).sum(dim=1)


# %%
steps = profile.size(study.RL_STEPS, smoke=1)
unpenalised = study.Penalised(reward_model, 0, penalised_rewards)
points, hacked = zip(*study.rlhf_curve(unpenalised, reward_model, steps, 5), strict=True)
live = {name: torch.tensor([point[name] for point in points]) for name in points[0]}
print(study.held_out_completions(hacked[-1], 1).completions[0])

# %% tags=["drawing"]
hacking = experiments.load_recording("reward_hacking")


def seeds(name: str, beta: float) -> Tensor:
    return torch.tensor(hacking.curves("penalties", f"{name} at {beta:g}"))


def against_kl(beta: float) -> views.Panel:
    lines = [
        views.Line("" if seed else name, kl.clamp(min=0.01), gain, colour=colour)
        for colour, name in enumerate(["learned", "true"])
        for seed, (kl, gain) in enumerate(zip(seeds("kl", beta), seeds(name, beta), strict=True))
    ]
    if beta == 0:
        lines.append(
            views.Line("this run, true", live["kl"].clamp(min=0.01), live["true"], dashed=True)
        )
    return views.Panel(
        lines, "KL from the reference", "gain in reward", f"β = {beta}", "x", (-4.5, 1.5)
    )


assert (seeds("true", 0)[:, -1] < -2).all() and (seeds("learned", 0)[:, -1] > 0.6).all()
assert (seeds("true", 0.3)[:, -1] > 0.6).all() and seeds("kl", 0.3)[:, -1].max() < 1.1
if profile.full_size:
    assert live["true"][-1] < 0 < live["learned"][-1]
views.plot(
    against_kl(0),
    against_kl(0.3),
    caption="With no penalty, all five runs end far worse than they began, while their learned "
    "reward goes up. With β = 0.3 they settle at a KL of 1 or less, and keep their gain. Each seed "
    "has its own reward model.",
    alt="Left: the learned reward climbs to about 1 as the KL grows to 7 or more. The true reward "
    "rises a little and then falls to about minus 3. Right: both end between 0.3 and 0.8.",
)

# %% [markdown]
# The sudden jumps in KL probably come from a few garbled completions. Three runs recover from such a jump, and one does not.
#
# In practice you would see only the orange lines, and the left panel would look like the better run. The penalty does not repair the reward model. It only stops the policy before it reaches the blind spot, and to choose $\beta$ you need fresh verdicts on the *trained* policy.
#
# ## Nearly a bandit
#
# A **bandit** is a problem with one action and one reward. Nothing above mentioned tokens: we treated the whole completion as the action. That works because writing is deterministic. A policy can produce any distribution over completions, including (4), by choosing each token with the right conditional probability. The tokens still matter to how *noisy* learning is, which was the subject of the core chapters, but not to where it should end.
#
# We will test that on a fork chain with 16 episodes, where $\pi^*$ is known. First we need one more idea.
#
# ## DPO
#
# We found that $r(y) = \beta \log\big(\pi^*(y)/\pi_\text{ref}(y)\big) + \beta \log Z$. So a policy *is* a reward model, except for a constant, and the puzzle showed that comparisons cannot see constants. Put this reward into (2), and $Z$ drops out. With $\ell(y) = \log \pi_\theta(y) - \log \pi_\text{ref}(y)$ for the log-ratio,
#
# $$L_\text{DPO} = -\operatorname{mean}\, \log \sigma\big(\beta\, \ell(y_w) - \beta\, \ell(y_l)\big). \tag{6}$$
#
# That is **direct preference optimisation**, or DPO (Rafailov et al., 2023). Steps 2 and 3 have become one supervised loss, with no sampling.
#
# ### Exercise 1: DPO (10 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Work out the two rewards, and hand them to equation (2).
# </details>


# %%
@checked
def dpo_loss(logprobs: Tensor, reference: Tensor, beta: float) -> Tensor:
    """Log-probabilities of whole completions, (2, pairs): the chosen in row 0, the rejected in row 1."""
    ### BEGIN SOLUTION
    chosen, rejected = beta * (logprobs - reference)
    return -F.logsigmoid(chosen - rejected).mean()
    ### END SOLUTION


# %% [markdown]
# **Predict:** RL is given the true reward, and DPO only 8,000 verdicts. Will they end at the same policy? We also try GRPO's way of applying the penalty, as chapter 04's $k_3$ added to the loss, and then let the walker slip at one fork in five.

# %%
distances = {}
for slipping in (0.0, 0.2):
    task = tasks.fork_chain(4, forks=2, fork_reward=0.5, slip=slipping)
    every, start = enumerate_episodes(task, policies.TablePolicy(task))
    best = optimal_policy(start, every.rewards, 0.5)
    trained_by = {
        "the reference": policies.TablePolicy(task),
        "RL, with the penalty in the reward": study.by_rl(
            task, study.Penalised(lambda e: e.rewards, 0.5, penalised_rewards)
        ),
        "DPO": study.by_dpo(task, dpo_loss, verdicts(every.rewards, start, 8000), 0.5),
        "RL, with k₃ in the loss": study.by_rl(task, RLOO(beta=0.5)),
    }
    for name, learned in trained_by.items():
        found = kl_divergence(enumerate_episodes(task, learned)[1], best)
        distances.setdefault(name, []).append(float(found))
if profile.full_size:
    _, rl, dpo, k3 = distances.values()

# %% tags=["drawing"]
if profile.full_size:
    assert max(rl[0], dpo[0]) < 0.02 < 0.05 < k3[0] and min(rl[1], dpo[1]) > 0.5
views.table(
    ["KL from the closed form", "deterministic", "with slips"],
    [[name, *(f"{d:.4f}" for d in found)] for name, found in distances.items()],
    "With deterministic transitions, RL arrives at equation (4), and DPO comes close from a sample of verdicts. "
    "With stochastic ones, nothing can.",
)

# %% [markdown]
# Two warnings are in that table. Differentiating $k_3$ pulls with the KL divergence the other way round, $\mathrm{KL}(\pi_\text{ref} \,\|\, \pi)$, so GRPO's penalty has a different optimum for the same $\beta$. And with slips, (4) asks for lucky episodes to happen more often, which no policy can arrange. An agent in an environment is not a bandit, and DPO's derivation does not cover it.
#
# ## The penalty, token by token
#
# Step 3 charged the penalty to the whole completion. RLHF with PPO charges each token as it is written, and gives $r(y)$ after the last. Let $\ell_t$ be the log-ratio of token $t$ alone. Its reward-to-go is then
#
# $$R_t = r(y) - \beta \sum_{t' \ge t} \ell_{t'}. \tag{7}$$
#
# A token no longer pays for those before it, which it did not cause. PPO would subtract a critic's value from $R_t$. We can do without one, as RLOO does.
#
# ### Exercise 2: RLHF's credit for each token (15 minutes, 8 lines)
#
# Give each token its $R_t$, minus a baseline: the mean $R_t$ of the *other* completions in its group that also have a token $t$. If there are none, the baseline is 0.
#
# <details><summary>Hint</summary>
#
# `flip`, `cumsum` and `flip` add up what is still to come. Then build a (completions, completions) matrix, with a 1 where two different completions share a group. Multiplying by it sums the others' $R_t$, and multiplying the mask by it counts them.
# </details>


# %%
@checked
def rlhf_credit(
    rewards: Tensor, ratios: Tensor, mask: Tensor, group_ids: Tensor, beta: float
) -> Tensor:
    """rewards, group_ids: (completions,). ratios: each token's log-ratio, (completions, tokens), with
    anything on the padding, where mask is false. Return (completions, tokens), zero on padding."""
    ### BEGIN SOLUTION
    charges = beta * ratios.where(mask, 0.0)
    to_come = charges.flip(1).cumsum(dim=1).flip(1)
    to_go = (rewards[:, None] - to_come).where(mask, 0.0)
    same_group = group_ids[:, None] == group_ids
    others = same_group.float().fill_diagonal_(0)
    still_writing = others @ mask.float()
    baselines = others @ to_go / still_writing.clamp(min=1)
    return (to_go - baselines).where(mask, 0.0)
    ### END SOLUTION


# %% [markdown]
# The charges that we dropped were settled before the token was chosen, so they were a baseline. That changes the noise, and not the aim.
#
# ### In your own loop
#
# With LoRA the reference model comes free: switch the adapter off. We let the verifier stand in for the reward model, and log the KL as it goes.
#
# **Predict:** the verifier cannot be hacked. What does the penalty cost then?


# %%
def rlhf(beta: float, kls: list[float]) -> Callable[[grpo.Batch], Tensor]:
    @torch.no_grad()
    def advantages(batch: grpo.Batch) -> Tensor:
        tensors = batch.prompt_ids, batch.prompt_mask, batch.completion_ids, batch.completion_mask
        with batch.model.disable_adapter():
            log_ratios = batch.logprobs - grpo.completion_logprobs(batch.model, *tensors)
        mask = batch.completion_mask.bool()
        kls.append(log_ratios[mask].sum().item() / len(mask))
        group_ids = torch.arange(len(mask)) // batch.num_generations
        return rlhf_credit(batch.rewards, log_ratios, mask, group_ids, beta)

    return advantages


logs = {}
for strength in (0, 0.5):
    trainee, tokenizer = grpo.load("tiny")
    kls = []
    config = grpo.Config(steps=profile.size(100, smoke=1))
    history = grpo.train(trainee, tokenizer, grpo.chain_problem, config, rlhf(strength, kls))
    logs[f"β = {strength}"] = {"reward": [row["reward"] for row in history], "KL": kls}

# %% tags=["drawing"]
if profile.full_size:
    assert sum(logs["β = 0.5"]["KL"][-10:]) < sum(logs["β = 0"]["KL"][-10:]) / 2
    assert sum(logs["β = 0.5"]["reward"][-20:]) < sum(logs["β = 0"]["reward"][-20:]) - 2
views.training_curves(
    logs,
    ["reward", "KL"],
    "The penalty holds the policy near the reference, and so holds back its reward. That is one "
    "seed each.",
    smooth=5,
)

# %% [markdown]
# That is why RLVR often drops the penalty, and RLHF cannot.
#
# ## When both completions fall
#
# Equation (6) asks only for a gap. Lowering the chosen completion by 5 and the rejected one by 6 satisfies it as well as raising the chosen one by 1. The probability that both lose goes to completions that no rater has seen.
#
# **Anchored preference optimisation**, or APO (D'Oosterlinck et al., 2024), says which way each completion should move, and that direction is its *anchor*. *APO-zero* is for chosen completions that are better than the model's own: raise them, and lower the rejected. *APO-down* is for chosen completions that are worse than the model's own: lower both, the rejected by more. Write $\ell_w$ for $\ell(y_w)$, and $\ell_l$ for $\ell(y_l)$.
#
# $$L_\text{zero} = \operatorname{mean}\big[1 - \sigma(\beta \ell_w) + \sigma(\beta \ell_l)\big], \qquad L_\text{down} = \operatorname{mean}\big[\sigma(\beta \ell_w) + 1 - \sigma(\beta \ell_w - \beta \ell_l)\big]. \tag{8}$$


# %%
def apo_zero_loss(chosen: Tensor, rejected: Tensor, beta: float) -> Tensor:
    """Each holds log-ratios, (pairs,). Return a scalar."""
    return (1 - torch.sigmoid(beta * chosen) + torch.sigmoid(beta * rejected)).mean()


# %% [markdown]
# Why would the chosen completion ever fall? Because completions share weights. Here is the smallest case: three completions, whose logits come from two features. The chosen and the rejected completion have the first feature in common. The chosen one also has a little of the second, and a third completion, in no pair, has a lot.
#
# **Predict:** DPO can widen the gap only through the second feature. Which completion gains most?

# %%
features = torch.tensor([[2.0, 1.0], [2.0, 0.0], [0.0, 3.0]])
toy_losses = {
    "DPO": lambda chosen, rejected, beta: bradley_terry_loss(beta * chosen, beta * rejected),
    "APO-zero": apo_zero_loss,
    "APO-down": apo_down_loss,
}
ends = {"at the start": torch.full((3,), 1 / 3)}
for name, loss in toy_losses.items():
    weights = torch.zeros(2, requires_grad=True)
    for _ in range(300):
        ratios = (3 * (features @ weights).softmax(dim=0)).log()
        weights.data -= 0.3 * torch.autograd.grad(loss(ratios[:1], ratios[1:2], 1.0), weights)[0]
    ends[name] = (features @ weights).detach().softmax(dim=0)

# %% tags=["drawing"]
assert ends["DPO"][2] > 0.99 and ends["APO-zero"][0] > 2 / 3 and ends["APO-down"][0] < 0.01
views.table(
    ["probability", "chosen", "rejected", "in no pair"],
    [[name, *(f"{p:.3f}" for p in found)] for name, found in ends.items()],
    "DPO gives nearly everything to a completion that nobody rated. APO-zero keeps the chosen one up, "
    "and APO-down lowers it on purpose.",
)

# %% [markdown]
# Back to the language model. From here on the rater cares only for arithmetic, so that success measures what we want. There are two ways to get a pair. **Independent** pairs are two samples and a verdict, as before. In **revised** pairs, a reviser corrects a faulty completion and changes as little as it can. That is the idea of CLAIR, contrastive learning from AI revisions, from the same paper as APO. Our reviser is a program.
#
# Training on pairs is an ordinary supervised loop. This one uses APO-zero on revised pairs. Unlike step 3's, its policy has no adapter on the output layer, and so can hardly change its filler words.

# %%
policy = policies.load_language_policy(seed=5)
pairs = make_pairs("revised", profile.size(study.PAIRS, smoke=8), seed=5)
both, watch = (
    as_episodes(policy, pairs),
    PairWatch(policy, pairs, profile.size(256, smoke=4)),
)
optimizer = torch.optim.Adam(policy.trainable().values(), 1e-3)
for update, rows in enumerate(torch.arange(len(pairs)).split(study.PAIR_BATCH), start=1):
    batch = both.select(torch.cat([rows, rows + len(pairs)]))
    ratios = (policy.logprobs(batch) - batch.logprobs).sum(dim=1).view(2, -1)
    optimizer.zero_grad()
    apo_zero_loss(*ratios, study.PAIR_BETA).backward()
    torch.nn.utils.clip_grad_norm_(policy.trainable().values(), 1.0)
    optimizer.step()
    watch(update)
print("Held-out success:", *(f"{point['success']:.2f}" for point in watch.points))

# %% [markdown]
# TRL's `DPOTrainer` runs the same loop, and its `loss_type` selects among these losses. On one batch it should agree with yours. It takes the policy as it is now for the reference, so we move the weights afterwards.

# %%
trainer, batch = (
    preference_trainer(policy, pairs[:8], 1, "dpo", 0.5),
    as_episodes(policy, pairs[:8]),
)
for weight in policy.trainable().values():
    weight.data *= 0.9
theirs = trainer.compute_loss(trainer.model, trainer.data_collator(list(trainer.train_dataset)))
ours = dpo_loss(policy.logprobs(batch).sum(1).view(2, 8), batch.logprobs.sum(1).view(2, 8), 0.5)
assert torch.isclose(ours, theirs, atol=1e-4)
print(f"Your loss is {ours:.4f}, and TRL's is {theirs:.4f}.")

# %% tags=["drawing"]
losses = experiments.load_recording("preference_losses")
updates = losses.curves("dpo, revised", "update")[0]


def movement(label: str, title: str) -> views.Panel:
    lines = [
        views.band(side, updates, losses.curves(label, side)) for side in ("rejected", "chosen")
    ]
    return views.Panel(lines, "update", "change in log-probability", title)


def at_the_end(label: str, name: str) -> Tensor:
    return torch.tensor(losses.curves(label, name)[:, -1])


assert (at_the_end("dpo, independent", "chosen") < 0).all()
assert at_the_end("apo_zero, revised", "chosen").mean() > 0
views.plot(
    movement("dpo, independent", "DPO, independent pairs"),
    movement("apo_zero, revised", "APO-zero, revised pairs"),
    caption="On the left the chosen completions fall with the rejected ones. On the right the two part "
    "ways. Trained by TRL. Bands are 95% intervals over five seeds.",
    alt="Left: both lines stay near zero, and then fall to about minus 3 with wide bands. Right: "
    "the chosen line rises to 1 and the rejected one falls to minus 9.",
)

# %% [markdown]
# That figure changed both the loss and the data. The table takes them apart. It adds a control: **reworded** pairs have the same corrections as revised ones, but fresh filler words.

# %%
arms = list(losses.by_label)
success = {label: at_the_end(label, "success") for label in arms}

# %% tags=["drawing"]
assert success["apo_zero, revised"].min() > success["dpo, revised"].max()
assert success["apo_down, revised"].max() < 0.1
views.table(
    ["loss, pairs", "chosen", "rejected", "held-out success"],
    [
        [label]
        + [
            "{:+.1f} ± {:.1f}".format(*experiments.mean_interval(at_the_end(label, s)))
            for s in ("chosen", "rejected")
        ]
        + ["{:.2f} ± {:.2f}".format(*experiments.mean_interval(success[label]))]
        for label in arms
    ],
    "APO-zero on revised pairs does best, from a start of 0.51. The middle columns are changes in "
    "log-probability. All have the same β and learning rate, which were not tuned for any one of them.",
)

# %% [markdown]
# Between DPO and APO-zero, the data matters more than the loss. On revised pairs, DPO's chosen completions rise, and APO-zero takes success further still. On independent pairs both losses let both completions fall, and some runs end worse than they began. There the chosen completions are only a little better than the model's usual ones, and many verdicts are noise. APO-down does just what it says, and ruins the model: it was told that correct completions are worse than its own. **An anchor is a claim about the data, and it has to be true.**
#
# ## Credit assigned by the data
#
# DPO pushes all the tokens of the chosen completion up, and all those of the rejected one down, equally hard. So does APO-zero at its first update. That is broadcast credit. But until the two completions first differ, they have the same tokens in the same context, and the two pushes cancel exactly. What is left depends on the pair.

# %%
untrained = policies.load_language_policy()
words = ["so", "well", "then", "okay"]
shown = untrained.replay(TASK, chain, [TASK.write(chain, r, words) for r in (slip, chain.results)])
has_parted = (shown.tokens[0] != shown.tokens[1]).cumsum(dim=0) > 0
push = torch.stack([-1.0 * has_parted, 1.0 * has_parted])

# %% tags=["drawing"]
views.lens(
    TASK,
    untrained,
    shown,
    {"the pair's push": push},
    true_credit(TASK, untrained, shown),
    caption="The rejected completion of a revised pair. The blame begins exactly at the mistake, with no "
    "critic and no rollouts. Later tokens are pushed too, but those that are certain cannot move.",
)

# %%
aim = near_exact_gradient(TASK, untrained, TASK.problems(128, 9))
cosines = {kind: [] for kind in study.KINDS_OF_PAIRS}
for kind, found in cosines.items():
    drawn = make_pairs(kind, profile.size(256, smoke=16))
    for first in range(0, len(drawn), 8):
        sides = (
            untrained.logprobs(as_episodes(untrained, drawn[first : first + 8])).sum(1).view(2, -1)
        )
        update = gradient_of((sides[0] - sides[1]).sum(), untrained)
        found.append(float(torch.cosine_similarity(update, aim, dim=0)))
if profile.full_size:
    independent, reworded, revised = (
        experiments.mean_interval(found)[0] for found in cosines.values()
    )

# %% tags=["drawing"]
if profile.full_size:
    assert independent + 0.1 < revised and abs(revised - reworded) < 0.06
views.table(
    ["pairs", "cosine with the true gradient"],
    [
        [kind, "{:.2f} ± {:.2f}".format(*experiments.mean_interval(found))]
        for kind, found in cosines.items()
    ],
    "Corrections give a better first update than verdicts do, whether or not the wording is kept. "
    "Each update is from eight pairs, and the intervals are over 32 updates.",
)

# %% [markdown]
# So revision helps, but here not for CLAIR's reason, that a minimal edit isolates the difference. A revised pair always holds a mistake and its correction, and its verdict is never wrong. We have not tested which of those helps more. Keeping the wording adds nothing that we can measure. The likely cause is that our filler words are unrelated to correctness, and this adapter can hardly move them. Real completions differ in length, tone and layout, all of which a model learns easily, as our reward model showed.
#
# So far we have looked at the first update, when every pair is pushed equally. Later ones weigh the pairs.
#
# ### Exercise 3: DPO as credit (20 minutes, 8 lines)
#
# Credit is whatever multiplies a token's score in the update. Find DPO's: differentiate one pair's term of (6) with respect to each token's log-probability, and change the sign. Give zero to the tokens whose pushes cancel. Work by hand, with no autograd.
#
# <details><summary>Hint</summary>
#
# The slope of $\log \sigma(z)$ is $\sigma(-z)$, and here $z = \beta\, \ell_w - \beta\, \ell_l$. Every token of a completion enters its $\ell$ in the same way, so each pair needs only one weight. Do equal tokens still cancel after the completions have parted?
# </details>


# %%
@checked
def credit_from_pairs(tokens: Tensor, ratios: Tensor, mask: Tensor, beta: float) -> Tensor:
    """All three are (2, pairs, tokens): the chosen in row 0, the rejected in row 1. ratios: each
    token's log-ratio, with anything on the padding. Return that shape, zero on padding."""
    ### BEGIN SOLUTION
    whole_completions = ratios.where(mask, 0.0).sum(dim=2)
    gaps = beta * (whole_completions[0] - whole_completions[1])
    weights = beta * torch.sigmoid(-gaps)
    differs = tokens[0] != tokens[1]
    has_parted = differs.cumsum(dim=1) > 0
    push = weights[:, None] * has_parted
    credit = torch.stack([push, -push])
    return credit.where(mask, 0.0)
    ### END SOLUTION


# %% [markdown]
# If that is right, a policy gradient with your credit is DPO's own update. We test it on the policy that APO-zero trained, whose log-ratios are far from zero.

# %%
trained, batch = watch.policy, watch.shown
sides = (2, len(batch) // 2, -1)
now, then = trained.logprobs(batch).view(sides), batch.logprobs.view(sides)
real = batch.mask.view(sides)
credit = credit_from_pairs(batch.tokens.view(sides), now.detach() - then, real, 0.5)
by_credit = gradient_of((credit * now).sum() / sides[1], trained)
now = trained.logprobs(batch).view(sides)
by_loss = gradient_of(-dpo_loss(now.sum(dim=2), then.sum(dim=2), 0.5), trained)
error = (by_credit - by_loss).norm() / by_loss.norm()
pair_weights = credit[0].amax(dim=1).sort(descending=True).values
heaviest = pair_weights[: sides[1] // 4].sum() / pair_weights.sum()
assert error < 1e-3
if profile.full_size:
    assert heaviest > 0.6
print(f"The two updates differ by {error:.2%}.")
print(f"{(credit[real] == 0).float().mean():.0%} of the tokens cancel.")
print(f"A quarter of the pairs hold {heaviest:.0%} of the weight.")

# %% [markdown]
# So DPO is a credit method. A pair's weight is $\beta$ times the probability that (1) gives to the *wrong* verdict. A pair that is already well in order falls silent, and the update goes to the rest.
#
# ### How our version departs from the papers
#
# - The rater and the reviser are programs. CLAIR's reviser is a stronger language model.
# - Step 3 uses RLOO, where Ouyang et al. use PPO with a critic. It runs in our library's loop, because TRL refuses an adapter on the output layer.
# - Every weight of the reward model is trained. Its data is one pass and a half over 4,096 comparisons.
#
# ## Summary
#
# - Comparisons fix rewards up to a constant for each prompt, which is all that a policy needs.
# - A learned reward is right only near the completions that it was fitted to. The KL penalty keeps the policy there.
# - The best policy is the reference tilted by $e^{r/\beta}$. DPO fits it directly, if the task is deterministic.
# - A pair constrains a gap. The loss decides where the two completions go, and the data decides which tokens are blamed.
#
# ### Questions to think about
#
# **1.** A rater always prefers the same one of two completions. What gap in reward does (2) ask for, and what does that do to $\beta$'s hold on DPO?

# %% [markdown]
# ### BEGIN SOLUTION
# An infinite one, since $\sigma$ reaches 1 only in the limit. Then $\beta\,(\ell_w - \ell_l)$ must grow without bound whatever $\beta$ is, and the rejected completion's probability goes to zero. Most real pairs are rated once, so this is the usual case. In practice it is stopping early that keeps DPO near the reference.
# ### END SOLUTION

# %% [markdown]
# **2.** DPO has no reward model. Can it still be hacked?

# %% [markdown]
# ### BEGIN SOLUTION
# It has one: $\beta$ times its own log-ratio. The pairs constrain that only on the completions that they contain, and elsewhere it is whatever the network makes it. When both completions of every pair fall, unseen completions have gained reward, and the policy moves to them at once. Two of the five runs of DPO on independent pairs ended below their starting success.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - R. Rafailov et al. (2023), *Direct Preference Optimization: Your Language Model is Secretly a Reward Model*, arXiv 2305.18290. We read the loss in the authors' code, and the derivation here is our own.
# - K. D'Oosterlinck et al. (2024), *Anchored Preference Optimization and Contrastive Revisions*, arXiv 2408.06266. We read the authors' repository and TRL's losses, and not the paper.
# - L. Gao, J. Schulman and J. Hilton (2022), *Scaling Laws for Reward Model Overoptimization*, arXiv 2210.10760. We read its abstract and its statement of results.
# - L. Ouyang et al. (2022), *Training language models to follow instructions with human feedback*, arXiv 2203.02155. Our account is second-hand.

# /// slides
# ## Post-training has four stages
# | Stage | Who wrote the tokens | A token's advantage |
# |---|---|---|
# | Supervised fine-tuning | People, or a stronger model | 1 |
# | Rejection sampling | The model | 1 if kept, and 0 if not |
# | RLHF and DPO | The model | From a learned reward, or a pair |
# | RLVR | The model | From a verifier |
#
# Each raises $\sum_t \hat A_t \log \pi(a_t \mid s_t)$.
#
# ## No program can mark an apology
# People can. They find it easier to say which of two completions is better than to give a number.
# . . .
# Our **rater** is simulated, so we know its true **utility**:
#
# - 2 for a right answer, and −1 for each line that does not follow.
# - 1 for saying "right", the first two times. Each further use costs 3.
# . . .
# The learner never sees a utility, only a noisy verdict on two completions.
#
# ## Could verdicts recover every completion's utility?
# In the **Bradley-Terry model**, a completion $y$ with reward $r(y)$ beats $y'$ with probability
#
# $$\sigma\big(r(y) - r(y')\big), \qquad \sigma(z) = \frac{1}{1 + e^{-z}}$$
#
# Call the winner $y_w$ and the loser $y_l$. We fit $r$ by minimising
#
# $$L = -\operatorname{mean}\, \log \sigma\big(r(y_w) - r(y_l)\big)$$
# Notes: Allow them any number of verdicts on five completions. Take a vote before you go on.
#
# ## Verdicts recover the utilities, except for a constant
# ![thousand verdicts recover]()
# . . .
# We can spare the constant. It is a baseline.
#
# ## RLHF has three steps
# RL from human feedback needs a reward for completions that nobody has rated.
#
# 1. **Fine-tune** a model on examples. That is the reference, $\pi_\text{ref}$.
# 2. **Fit a reward model** to comparisons of its completions.
# 3. **Run RL**, with the reward model in place of the verifier.
# . . .
# Our rater likes sound arithmetic, and the word "right". **Which will step 2 learn?**
#
# ## The reward model learns what is easy to learn
# ![cares mostly about the arithmetic]()
# . . .
# It has hardly met a completion that overdoes the word. So why would more ever be worse?
# Notes: We built that trap on purpose. Every reward model has some blind spot, since it was fitted to a policy that RL is about to change.
#
# ## A penalty keeps the policy near the reference
# A policy $\pi$ pays $\beta$ for each unit of KL divergence. Step 3 maximises
#
# $$J(\pi) = \mathbb E_{y \sim \pi}\big[r(y)\big] - \beta\, \mathrm{KL}(\pi \,\|\, \pi_\text{ref})$$
# . . .
# So each completion is charged for its **log-ratio**, $\ell(y)$:
#
# $$J(\pi) = \mathbb E_{y \sim \pi}\big[r(y) - \beta\, \ell(y)\big], \qquad \ell(y) = \log \frac{\pi(y)}{\pi_\text{ref}(y)}$$
#
# ## The best policy is the reference, tilted towards reward
# Define $\pi^*(y) = \pi_\text{ref}(y)\, e^{r(y)/\beta} / Z$, where $Z$ makes it add up to 1.
# . . .
# Take logs: $\;r(y) = \beta \log \big(\pi^*(y) / \pi_\text{ref}(y)\big) + \beta \log Z$.
# . . .
# Put that into $J$, and $\pi_\text{ref}$ cancels:
#
# $$J(\pi) = \beta \log Z - \beta\, \mathrm{KL}(\pi \,\|\, \pi^*)$$
# . . .
# A KL divergence is least when the two are equal. So $\pi^*$ is best.
# Notes: The catch is $Z$, a sum over every completion.
#
# ## What happens to the true reward as $\beta$ falls?
# Fix the arithmetic, and list all 4,096 wordings. We can then compute $\pi^*$ exactly, for the *learned* reward.
# . . .
# The learned reward only rises. The true one rises, and then falls.
# . . .
# That is **reward hacking**. No optimiser is to blame, since this is the exact optimum.
# Notes: Open the notebook's slider for β, and read out the likeliest wordings. Then maximise the true reward, and see that a small β does no harm.
#
# ## RL hacks the reward model, unless the penalty stops it
# ![With no penalty, all five runs]()
# Notes: In practice you would see only the learned reward, and the left panel would look like the better run. The penalty does not repair the model. It only stops the policy short of the blind spot.
#
# ## The penalty can be charged token by token
# Let $\ell_t$ be the log-ratio of token $t$ alone, so that $\ell(y) = \sum_t \ell_t$.
# . . .
# A token did not cause the charges before it. Its reward-to-go is
#
# $$R_t = r(y) - \beta \sum_{t' \ge t} \ell_{t'}$$
#
# **Does that change the best policy?**
# . . .
# No. The charges that we dropped were a baseline. Only the noise changes.
# Notes: Students build this as exercise 2.
#
# ## DPO: a policy is its own reward model
# For the best policy, we found that $r(y) = \beta\, \ell(y) + \beta \log Z$.
# . . .
# Comparisons cannot see a constant. Put this reward into the Bradley-Terry loss, and $Z$ drops out:
#
# $$L_\text{DPO} = -\operatorname{mean}\, \log \sigma\big(\beta\, \ell(y_w) - \beta\, \ell(y_l)\big)$$
# . . .
# That is **direct preference optimisation**. Steps 2 and 3 become one supervised loss, with no sampling.
#
# ## Will RL and DPO end at the same policy?
# Take a fork chain with 16 episodes, so that we can compute $\pi^*$.
#
# - **RL** is given the true reward, with the penalty in it.
# - **DPO** is given only 8,000 verdicts.
# - **RL with $k_3$** has GRPO's penalty, which is added to the loss.
#
# Which will reach $\pi^*$? And if the walker slips at one fork in five?
#
# ## RL and DPO reach $\pi^*$, but only if transitions are deterministic
# ![RL arrives at equation]()
# . . .
# With slips, $\pi^*$ asks for more luck, which no policy can arrange.
# Notes: Differentiating $k_3$ pulls with the KL divergence the other way round, so it has another optimum. An agent in an environment is not a bandit, and DPO's derivation does not cover it.
#
# ## Does DPO make the chosen completion likelier?
# Three completions share two weights. A completion's logit is its features times the weights.
#
# | Completion | feature 1 | feature 2 |
# |---|---|---|
# | chosen | 2 | 1 |
# | rejected | 2 | 0 |
# | in no pair | 0 | 3 |
#
# DPO widens the gap between the first two. **Which completion gains most?**
# Notes: Only the second weight can widen the gap. Let them follow where that leads.
#
# ## DPO asks only for a gap, and APO for a direction
# The completion in no pair gains most. DPO is content if both of the others fall.
# . . .
# **Anchored preference optimisation** says where each should go. Write $\ell_w$ and $\ell_l$ for their log-ratios.
#
# $$L_\text{zero} = \operatorname{mean}\big[1 - \sigma(\beta \ell_w) + \sigma(\beta \ell_l)\big]$$
# . . .
# *APO-zero* raises the chosen completion, and lowers the rejected one. *APO-down* lowers both, for data that is worse than the model.
#
# ## Of the three losses, only APO-zero keeps the chosen completion
# ![a completion that nobody rated]()
#
# ## There are three ways to get a pair
# From here on, the rater cares only for arithmetic.
#
# **Independent:** sample two completions, and take a noisy verdict.
# . . .
# **Revised:** take a faulty completion, and correct it with as few changes as you can.
# . . .
# **Reworded:** make the same correction, but with fresh filler words. This is a control.
# Notes: Revision is the idea of CLAIR. Our reviser is a program. Ask which they expect to matter more: the loss, or the pairs.
#
# ## In a language model too, both completions can fall
# ![the chosen completions fall with the rejected]()
# Notes: This figure changes both the loss and the data. The next table takes them apart.
#
# ## For DPO and APO-zero, the pairs matter more than the loss
# The middle columns are changes in log-probability. Success starts at 0.51.
# ![APO-zero on revised pairs does best]()
# Notes: APO-down was told that correct completions are worse than the model's own, and ruins it. An anchor is a claim about the data, and it has to be true.
#
# ## Which tokens does a pair really push?
# DPO raises every token of the chosen completion, and lowers every token of the rejected one, by the same weight:
#
# $$\beta\, \sigma(\beta \ell_l - \beta \ell_w)$$
#
# That looks like broadcast credit. **Is it?**
# . . .
# Until the completions first differ, they have the same tokens in the same context. Those pushes cancel.
# Notes: The sigmoid is the probability of the wrong verdict, so a pair that is already in order falls silent. Students derive this in exercise 3.
#
# ## In a revised pair, the blame begins at the mistake
# ![The rejected completion of a revised pair]()
#
# ## Corrections give a better update than verdicts do
# ![Corrections give a better first update]()
# . . .
# Keeping the wording adds nothing that we can measure here.
# Notes: Our filler words are unrelated to correctness. Real completions differ in length, tone and layout, all of which a model learns easily.
#
# ## What to remember
# - Comparisons fix rewards up to a constant, which is all that a policy needs.
# - A learned reward is right only near its data. The KL penalty keeps the policy there.
# - DPO fits the best policy directly, if the task is deterministic.
# - The loss decides where two completions go. The data decides which tokens are blamed.
# ///
