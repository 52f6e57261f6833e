# /// chapter
# part = "The rest of the map"
# question = "Can we read credit out of a model's probabilities, or just ask a judge?"
# activity = "Build iStar, PURE and CAPO, and find how good a judge must be"
# lecture_minutes = 55
# all_minutes = 90
# remark = "Optional, after 16 and 17."
# objectives = "Read advantages from a DPO policy. Use a second policy as a critic. Combine a judge's verdicts. Price a judge's errors."
# misconceptions = "*DPO's updates are fine-grained.* They are broadcast, and only its optimum is fine. *A reward for each step is always more information.* A sum of them pays for length."
# discuss = "Which errors of a real judge would be worse than random ones? What should a judge's tokens cost?"
# ///

# %% [markdown]
# # 18 · Credit hidden in a model
#
# Rollouts are dear, and critics are slow to learn. A dozen of the methods on chapter 14's map try a third source: a model that already has an opinion about each step. Some read that opinion out of a model's probabilities. Others simply ask for it. We build three of these methods, and meet the rest as variations.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - show that a policy trained by DPO holds an advantage for every token;
# - use such log-ratios as rewards for steps, as iStar does;
# - turn a judge's verdicts into credit, by PURE's minimum and by CAPO's vote;
# - say how accurate a judge must be before it beats GRPO.
# </details>
#
# You need DPO from chapter 16 and process models from chapter 17.

# %% [markdown]
# ## A puzzle
#
# Here is a fork chain of five steps, with forks at the second and the fourth. We train a table by DPO on every pair of its 32 episodes, with exact Bradley-Terry probabilities in place of verdicts. DPO is only ever told which *whole episode* is better.
#
# **Predict:** a walker takes the first fork rightly and the second wrongly. At which of its five steps will DPO have changed the policy?

# %%
import torch
from torch import Tensor

from course import arena, policies, tasks, training, views
from course.chapters.credit_hidden_in_a_model import kit
from course.chapters.frame import begin_chapter, checked
from course.credit import CAPO, Context, IStar, Timeline, make_method
from course.episodes import Episodes
from course.truth import enumerate_episodes, exact_return, exact_truth

profile = begin_chapter(18)
survey = arena.load_survey()

# %%
chain = tasks.ForkChain(5, forks=[1, 3])
task = chain.as_task()
every, _ = enumerate_episodes(task, policies.TablePolicy(task))
preferred = torch.sigmoid(every.rewards[:, None] - every.rewards)


def trained_by_dpo(beta: float) -> policies.TablePolicy:
    policy = policies.TablePolicy(task)
    optimizer = torch.optim.Adam(policy.parameters(), 0.03 / beta)
    for _ in range(400):
        rewards = beta * (policy.logprobs(every) - every.logprobs).sum(dim=1)
        optimizer.zero_grad()
        (-preferred * torch.nn.functional.logsigmoid(rewards[:, None] - rewards)).mean().backward()
        optimizer.step()
    return policy.requires_grad_(False)


# %% [markdown]
# Chapter 16 found the best policy over whole replies. The same argument works one token at a time. Let $Q^*(s, a)$ be the most that can be earned after an action, net of the KL penalty still to come. Choosing the action is then chapter 16's problem, with $Q^*$ for the reward:
#
# $$\pi^*(a \mid s) = \pi_\text{ref}(a \mid s)\, e^{(Q^*(s, a) - V^*(s))/\beta}, \qquad V^*(s) = \beta \log \sum_a \pi_\text{ref}(a \mid s)\, e^{Q^*(s, a)/\beta}. \tag{1}$$
#
# $V^*$ is that chapter's $\beta \log Z$. Take logs, and write $\ell_t$ for one token's log-ratio:
#
# $$\beta\, \ell_t = Q^*(s_t, a_t) - V^*(s_t). \tag{2}$$
#
# **Where there is no luck, $\beta$ times a token's log-ratio is its advantage**, in the problem with the KL penalty. That is the message of *From r to Q\** (Rafailov et al., 2024). For large $\beta$, $V^*$ becomes a plain mean under the reference, and (2) becomes the true credit of chapter 02.
#
# ### Exercise 1: read the credit out (2 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# It is the left side of (2).
# </details>


# %%
@checked
def implicit_credit(logprobs: Tensor, reference_logprobs: Tensor, beta: float) -> Tensor:
    """Both are (episodes, tokens). Return the same shape."""
    ### BEGIN SOLUTION
    return beta * (logprobs - reference_logprobs)
    ### END SOLUTION


# %%
reference = policies.TablePolicy(task)
lost = reference.replay(task, [chain.script(mistake_at=3)])
truth = exact_truth(task, reference, lost)
read_out = {
    f"β = {beta}": implicit_credit(trained_by_dpo(beta).logprobs(lost), lost.logprobs, beta)
    for beta in (0.5, 2, 20)
}

# %% tags=["drawing"]
assert (read_out["β = 20"] - truth.advantages).abs().max() < 0.02
assert read_out["β = 0.5"][0, [0, 2, 4]].abs().max() < 0.02
views.lens(
    task,
    reference,
    lost,
    read_out,
    truth,
    caption="DPO has found the two forks, and credits the good choice in a lost episode. "
    "As β grows, its credit becomes the true credit.",
)

# %% [markdown]
# This was DPO at its optimum, with unlimited data and a table that can represent anything. Its *updates* were still broadcast credit. The fine credit is what is left once thousands of them have cancelled everywhere else.
#
# ## iStar: a second policy as the critic
#
# So train a *second* policy $\pi_\phi$ by DPO, on the won and lost episodes that RL produces anyway, and let it tell the first one what mattered. In **iStar**, a step's reward is its summed log-ratio of $\pi_\phi$ to the policy that sampled it. Dividing these step rewards by the group's largest in size gives $r_{i,k}$, for step $k$ of episode $i$. The credit then has two levels, like GiGPO's:
#
# $$\hat A_{i,k} = \big(R_i - \text{the mean of the other episodes}\big) + \big(r_{i,k} - \text{the mean of all the group's steps}\big). \tag{3}$$
#
# ### Exercise 2: two levels (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# `step_rewards[mask]` holds the real steps. The first bracket is chapter 05's RLOO.
# </details>


# %%
@checked
def two_level_advantages(rewards: Tensor, step_rewards: Tensor, mask: Tensor) -> Tensor:
    """One group. rewards: (episodes,). The others: (episodes, steps), and `step_rewards` are not
    yet scaled. Return (episodes, steps), with zero on padding."""
    ### BEGIN SOLUTION
    others = (rewards.sum() - rewards) / (len(rewards) - 1)
    scaled = step_rewards / step_rewards[mask].abs().max().clamp(min=1e-6)
    return ((rewards - others)[:, None] + scaled - scaled[mask].mean()) * mask
    ### END SOLUTION


# %% [markdown]
# Here it is on the tiny Qwen3. We hold the policy still, and let $\pi_\phi$, a second adapter, learn from 100 batches. Then we read a right reply and a wrong one.

# %%
sums, policy = tasks.ArithmeticChains(4), policies.load_language_policy()
context, istar = Context(sums, policy, prompts=4, group_size=4), IStar()
istar.prepare(context)
for _ in range(profile.size(100, smoke=1)):
    istar.update(context.sample(), context)

problem = tasks.Chain(4, ("+3", "*7", "-4", "*3"))
versions = [problem.results, problem.results_from(0, 5), [7, *problem.results_from(1, 1)]]
group = policy.replay(sums, problem, [sums.write(problem, results) for results in versions])
steps = Timeline(group)
found = two_level_advantages(steps.returns, istar.step_rewards(steps, context).detach(), steps.mask)
sample = context.sample(32)
lines = Timeline(sample)
true = lines.totals(context.truth(sample).advantages)
outcome = kit.centred(lines.returns, lines.group_ids).float()[:, None].expand_as(true)
learned, broadcast = (
    torch.stack([credit[lines.mask], true[lines.mask]]).corrcoef()[0, 1]
    for credit in (istar.step_rewards(lines, context).detach(), outcome)
)

# %% tags=["drawing"]
if profile.full_size:
    assert abs(learned - broadcast) < 0.15
views.lens(
    sums,
    policy,
    group,
    {"iStar": steps.spread(found)},
    context.truth(group),
    row=2,
    caption="After 1,600 episodes the second policy knows about as much as the outcome does. Over "
    f"128 fresh replies, its step rewards have a correlation of {learned:.2f} with the true credit, "
    f"and broadcast credit has {broadcast:.2f}.",
)

# %% [markdown]
# ### Variations on a log-ratio
#
# | Method | Whose opinion | Its rule |
# |---|---|---|
# | DPO | the policy's own | Broadcast credit, which fades for pairs that the log-ratios already rank well |
# | T-REG | the reference, asked for a better and for a worse reply | DPO, plus a push on tokens that the first request makes likelier |
# | ITPO | a second policy, fitted to each outcome and not to pairs | Divide the reward among turns by a softmax of their mean log-ratios |
# | SPRO | the policy's own | GRPO, plus the log-ratios *so far*, against the group's at that position |
# | PRL | the policy's own | GRPO, minus the log-ratios *still to come*. That is the KL penalty, charged as a reward-to-go. |
# | RED | a reward model that knows only whole replies | Pay each token the change that it makes to the score, and hand those rewards to PPO |
#
# All are in the library, and here is how they do on the arena's five tables. Any model that a method keeps has had 32 batches to learn from before it is graded. As in chapter 14, the cosine of *one* update is lowered by noise and by bias, and that of the *mean* update by bias alone.

# %%
entered = ["grpo", "oracle", "dpo", "istar", "itpo", "spro", "prl", "red"]
if profile.full_size:
    scored = {name: survey.scores(name, "tables") for name in entered}
    plain = scored["grpo"]

# %% tags=["drawing"]
if profile.full_size:
    assert all(scored[name]["cosine"].low > plain["cosine"].high for name in ("istar", "red"))
    assert scored["istar"]["expected_cosine"].high < 0.7
arena.score_table(
    survey,
    "tables",
    "iStar and RED give better single updates than GRPO, at two or three times the cost. "
    "Brackets are 95% intervals.",
    arena.BRIEF,
    entered,
)

# %% [markdown]
# iStar and RED do find the decisive step more often than chance. But they pay two or three times as much for each batch, and iStar's mean update points well away from the true one. The others show no finer credit at all. For SPRO and PRL that is built in: the graded policy is its own reference, so their log-ratios are zero. They depart from GRPO only as the policy learns.
#
# ## Asking a judge
#
# The other family asks a model whether each step is fine. The library has one interface for this, and three judges behind it.
#
# | `judge=` | It is |
# |---|---|
# | `"verifier"` | chapter 17's generative verifier, for arithmetic chains |
# | a Hugging Face model's name | any chat model, asked for a yes or a no. A reply with neither is counted, and taken as no objection. |
# | `"simulated"` | no model at all. It knows the truth, and flips each verdict with a chance that we set. To it, a mistake is a wrong line of arithmetic, or elsewhere a step that loses over 5% of the value. |
#
# What should we do with the verdicts? The obvious answer is to pay each step a score $p_k$ between −1 and 1, so that a reply earns their sum. Chapter 17 showed the danger: more steps, more pay. A chain of reasoning is only as good as its *worst* step. **PURE** keeps the sum, so that the usual returns still work, but shrinks every reward except the lowest:
#
# $$r_k = p_k\, \frac{e^{-p_k / \tau}}{\sum_j e^{-p_j / \tau}}, \qquad \tau = 0.1. \tag{4}$$
#
# The outcome is added at the last step, and a step's credit is its return minus a baseline.
#
# ### Exercise 3: the minimum, as a sum (6 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `masked_fill(~mask, -torch.inf)` keeps the padding out of a softmax.
# </details>


# %%
@checked
def min_form(scores: Tensor, mask: Tensor, temperature: float) -> Tensor:
    """Both are (replies, steps). Return each step's reward, and zero on padding."""
    ### BEGIN SOLUTION
    weights = (-scores / temperature).masked_fill(~mask, -torch.inf).softmax(dim=1)
    return scores * weights
    ### END SOLUTION


# %%
replies = {
    "sound": [0.9] * 3,
    "one bad step": [0.9, -0.9, 0.9],
    "the same, padded": [0.9, -0.9, *[0.9] * 6],
}
totals = {}
for name, listed in replies.items():
    scores = torch.tensor([listed])
    totals[name] = float(scores.sum()), float(min_form(scores, scores != 0, 0.1).sum())

# %% tags=["drawing"]
assert (
    max(totals, key=lambda k: totals[k][0])
    == "the same, padded"
    != max(totals, key=lambda k: totals[k][1])
)
views.table(
    ["reply", "sum of scores", "PURE's sum"],
    [[name, *both] for name, both in totals.items()],
    "Under a plain sum, a padded wrong reply beats a sound one. Under PURE the padding earns nothing.",
)

# %% [markdown]
# **CAPO** uses a judge more bluntly. It samples several *critiques*, each a separate set of the judge's verdicts, and a step that most of them flag loses a point. Every token's reward is
#
# $$r = 2R - \mathbb 1[\text{its step is flagged}], \tag{5}$$
#
# and those rewards are then standardised within the group.
#
# ### Exercise 4: vote on the steps (4 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Take the mean of the flags over the first axis. A tied vote does not flag a step.
# </details>


# %%
@checked
def voted_rewards(rewards: Tensor, flags: Tensor) -> Tensor:
    """rewards: (replies,). flags: booleans, (critiques, replies, steps). Return (replies, steps)."""
    ### BEGIN SOLUTION
    is_flagged = flags.float().mean(dim=0) > 0.5
    return 2 * rewards[:, None] - is_flagged.float()
    ### END SOLUTION


# %% [markdown]
# **Predict first:** with a perfect judge, which of the three rules singles out the wrong line of reply 3? Then make the judge worse, and give CAPO more votes.


# %%
def credits_at(error: float, votes: int) -> dict[str, Tensor]:
    judge = kit.SimulatedJudge(error)
    fine = torch.stack([judge(sums, policy, group, seed).chances for seed in range(votes)])
    scores, capo = 2 * fine[0] - 1, voted_rewards(group.rewards, fine < 0.5)
    returns = {
        name: (paid + steps.rewards).flip(1).cumsum(dim=1).flip(1)
        for name, paid in [("sum", scores), ("PURE", min_form(scores, steps.mask, 0.1))]
    }
    compared = {name: value - value.mean() for name, value in (returns | {"CAPO": capo}).items()}
    return {"verdict": scores, **compared, "true": steps.totals(true_credit)}


true_credit = context.truth(group).advantages
kit.trust_the_judge([reply.split("\n") for reply in group.replies], credits_at)

# %% [markdown]
# The rows show each rule's reward, or return, minus the group's mean. A return charges a bad step to every step before it. CAPO charges only the step itself, on top of the outcome.
#
# ### Variations on a verdict
#
# | Method | Its rule |
# |---|---|
# | FinePO | Share the episode's advantage among steps by their grades, and never change its sign. A dead group stays dead. |
# | InT | Do not blame the first wrong step: replace it, fine-tune on the repaired prefix, and then run GRPO. |
# | HICRA | Use no judge, but a list of planning phrases such as "wait". Their tokens gain more and lose less. |

# %% tags=["drawing"]
entered = ["grpo", "oracle", "pure", "capo", "finepo"]
if profile.full_size:
    fits = {name: survey.score(name, "tables", "cosine") for name in entered}
    assert fits["capo"].low > fits["finepo"].high > fits["finepo"].low > fits["pure"].high
    assert abs(fits["pure"].value - fits["grpo"].value) < 0.02
arena.score_table(
    survey,
    "tables",
    "With the same judge, wrong one time in ten, CAPO's updates are far better than GRPO's, "
    "FinePO's a little better, and PURE's no better. CAPO's cost includes four critiques.",
    arena.BRIEF,
    entered,
)

# %% [markdown]
# InT and HICRA need text, so we score them on the arena's arithmetic chains. InT is graded during its repairs, when its "credit" is a weight for imitation.

# %% tags=["drawing"]
if profile.full_size:
    on_chains = {
        name: survey.score(name, "chains", "decisive") for name in ("grpo", "int", "hicra")
    }
    assert on_chains["int"].low > on_chains["hicra"].high and on_chains["hicra"].value < 0.15
arena.score_table(
    survey,
    "chains",
    "InT's repairs find the decisive step more often than chance, which is GRPO's row. HICRA "
    "hardly does, since these chains hold no planning.",
    arena.BRIEF,
    ["grpo", "oracle", "int", "hicra"],
)

# %% [markdown]
# ## Do they learn faster?
#
# First your CAPO, with one critique from a judge that is wrong one time in ten, on a fork chain of 40 steps with slips. This is a single seed, and on this chain GRPO's runs differ widely.


# %%
class MyCAPO(CAPO):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        flags = self.chances(Timeline(episodes), context) < 0.5
        rewards = voted_rewards(episodes.rewards, flags[None])
        return (rewards - rewards.mean()) / (rewards.std() + 1e-6)


longer = tasks.ForkChain(40, forks=8, slip=0.05).as_task()
for name, method in {"GRPO": make_method("grpo"), "your CAPO": MyCAPO(judge_error=0.1)}.items():
    learner = training.Learner(
        longer, policies.TablePolicy(longer), method, training.Settings(20, 1, 8, learning_rate=1.0)
    )
    training.teaching_loop(learner)
    print(f"{name}: success {exact_return(longer, learner.policy):.2f} after 20 batches")

# %% [markdown]
# Here are recorded runs on the same chain, with each method's rate tuned on other seeds. PURE and CAPO have that same judge, and CAPO four votes. Slips hold success below 0.67.

# %% tags=["drawing"]
race = arena.recorded_comparison("long_chain_credit")
race = race.only("GRPO", "oracle", "iStar", "RED", "PURE", "CAPO")
for unit in ("episodes", "tokens"):
    assert [name for name in race.finished[2:] if race.lead(name, "GRPO", unit).low > 0] == ["CAPO"]
arena.learning_curves(
    race, "CAPO is level with the oracle, and the others are near GRPO or below it."
)

# %% tags=["drawing"]
arena.against_the_first(
    race, "Only CAPO beats GRPO, and it does so even when its judge is paid for."
)

# %% [markdown]
# On the long chain most early groups are dead. iStar and RED learn from outcomes, so until the first wins arrive they have nothing to go on either. **A model that starts from nothing and learns only from your outcomes can reuse their information, and cannot add to it.** A judge brings in knowledge from outside.
#
# ## How good must a judge be?
#
# We found no answer to this in our sources. The simulated judge lets us turn the dial. We use the fork chain above, with twenty seeds, and tune the rate afresh at every setting. CAPO now has one critique, since voting would make the judge better than its label.
#
# **Predict:** at what error rate does CAPO stop beating GRPO? A judge that is wrong half the time is a coin.

# %%
dial = arena.recorded_comparison("judge_accuracy")


def lead(method: str, error: float, unit: str) -> tuple[float, float, float]:
    name = f"{method}, {error}"
    return dial.only("GRPO", name).lead(name, "GRPO", unit)


# %% tags=["drawing"]
def by_error(unit: str, title: str) -> views.Panel:
    lines = [views.Line("GRPO", (0, 0.4), (0, 0), dashed=True)]
    for method in ("CAPO", "PURE"):
        leads, *ends = zip(*(lead(method, error, unit) for error in kit.JUDGE_ERRORS), strict=True)
        lines.append(views.Line(method, kit.JUDGE_ERRORS, leads, ends))
    return views.Panel(lines, "the simulated judge's error rate", "lead in mean success", title)


if profile.full_size:
    beaten = {
        (m, unit): [e for e in kit.JUDGE_ERRORS if lead(m, e, unit)[1] > 0]
        for m in ("CAPO", "PURE")
        for unit in ("episodes", "tokens")
    }
    assert beaten["CAPO", "tokens"] == [0.0, 0.1, 0.2] and beaten["PURE", "tokens"] == [0.0]
views.plot(
    by_error("episodes", "for the same episodes"),
    by_error("tokens", "for the same tokens"),
    caption="CAPO beats GRPO with a judge that is wrong one time in five, even when the judge "
    "is paid for. PURE needs one that is nearly perfect. Bands are 95% intervals.",
    alt="CAPO's lead is 0.29 with a perfect judge, 0.25 at an error of 0.2, and about half that "
    "beyond. PURE's is above zero with a perfect judge, and below it from 0.1 on.",
)

# %% [markdown]
# The answer depends on the *rule* as much as on the judge. CAPO keeps each verdict at its own step, so a wrong one is local noise that averages away. A minimum is decided by the single worst verdict. Over 40 steps, a judge that errs one time in ten flags something in 99% of sound episodes, and so the judge's part of PURE's return is nearly the same for all of them.
#
# Three things flatter the judge here. GRPO is weak on this chain, where most early groups are dead. Our errors are independent, as a real judge's are not. And a verdict is billed as one reading of the reply, however large the judge and however much it writes.
#
# ### How our versions depart from the papers
#
# - **iStar** compares a step with all its group's steps, and trains $\pi_\phi$, as its description says. Its released code appears to do neither.
# - **ITPO**'s second policy learns from a batch before it scores that batch. Ours learns afterwards, with five times the weight on the log-ratios, and we drop the penalty on length.
# - **RED** is given a reward model in the paper. Ours learns one as it goes, and adds a last payment so that the total is the true reward.
# - **PURE** and **FinePO** use trained process models with graded scores. FinePO's paper is about drawing on charts, and we drop its correction for kinds of action.
# - We found no normalisation for **CAPO**, and no default weight for **SPRO** or **FinePO**, so those are our choices.
# - In **InT** the model writes the repair itself. Ours copies it from the reference solution.
# - **T-REG** and **DPO** are meant for fixed pairs. Ours pair each fresh group's winners and losers. T-REG's two requests are our own words.
# - **StepAgent**, which compares each action with an expert's, is not built. We found no source for its exact rule.
#
# ## Summary
#
# - At DPO's optimum, in a world without luck, $\beta$ times a token's log-ratio is its advantage. Reaching that optimum takes many outcomes, so it is no short cut.
# - A sum of step scores pays for length. A minimum does not.
# - A judge brings information that outcomes lack, and its worth depends on its errors and its price.
#
# ### Questions to think about
#
# **1.** SPRO and PRL add log-ratio terms to GRPO with opposite signs. What does each do at the very first update, and what later?

# %% [markdown]
# ### BEGIN SOLUTION
# At first the policy is its reference, every log-ratio is zero, and both are GRPO. Later SPRO favours replies that have already gained probability, treating the policy's past learning as evidence by (2). PRL charges them for it, as a KL penalty does. One is momentum and the other a brake.
# ### END SOLUTION

# %% [markdown]
# **2.** A judge is right 90% of the time, because it always approves one particular mistake. Is that as good as our simulated judge at an error of 0.1?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Under CAPO, random errors average away over votes and over batches, and leave the right direction. A fixed error never does. For that mistake the judge gives no signal, and only the outcome is left to correct it. With no outcome in the reward, nothing would stop the policy from making it.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - We read parts of the papers for *From r to Q\** (arXiv 2404.12358) and FinePO (2601.05688).
# - We read the authors' code, and not the paper, for iStar (2509.19199), ITPO (2603.23550), PURE (2504.15275) and PRL (2601.10201).
# - Our account is second-hand for CAPO (2508.02298), RED (2411.08302), T-REG (2412.02685), SPRO (2507.01551), InT (2601.14209) and HICRA (2509.03646).
