# /// chapter
# question = "What exactly does it mean for a token to deserve credit?"
# activity = "Compute exact credit, and tell skill from luck"
# lecture_minutes = 45
# all_minutes = 110
# objectives = "Compute exact credit by dynamic programming. Tell skill from luck, and cause from correlation. Place a method by its unit and its evidence."
# misconceptions = "*Credit belongs to the action alone.* It is relative to the policy. *Steps after a fatal mistake deserve blame.* They get zero."
# discuss = "A novice's mistake costs nothing. Is that a fault in the definition? Should a model be trained out of writing \"hmm, wait\"?"
# ///

# %% [markdown]
# # 02 · Minsky's problem
#
# In 1961 Marvin Minsky surveyed the young field of artificial intelligence. A game is won, he said, after perhaps a million decisions. How should the credit for that one result be shared among them? He called it the *credit assignment problem*.
#
# Chapter 01 gave an answer, the advantage. This chapter computes it, and asks whether it matches what we mean by "deserves". By the end you will be able to:
#
# - state Minsky's argument, and tell temporal from structural credit;
# - compute exact advantages with the Bellman equation;
# - tell skill from luck, and cause from correlation;
# - place a credit method by the unit that it scores and the evidence that it uses.
#
# You need $V$, $Q$ and $A$ from chapter 01.

# %% [markdown]
# ## A puzzle
#
# An *agent*, a policy that acts in an environment, works for 50 turns. Every turn is a fork, and the agent gets each one right 98% of the time. In this run it makes one mistake, at turn 3, and then chooses soundly for 47 more turns. Only a faultless run is rewarded, with 1 at the end, so the reward is 0.
#
# Broadcasting means giving every turn the same number, whatever the baseline. Chapter 00 subtracted the group's mean reward, and here we subtract the exact mean. **Predict:** what share of the blame will land on the turn that deserves it?

# %%
import torch
from torch import Tensor

from course import policies, tasks, views
from course.chapters.figures.minskys_problem import move_the_mistake
from course.chapters.frame import begin_chapter, checked
from course.truth import exact_truth, true_credit

profile = begin_chapter(2)

# %%
chain = tasks.ForkChain(horizon=50, forks=50)
task = chain.as_task()
policy = policies.TablePolicy(task, chain.logits(skill=0.98))

run = policy.replay(task, [chain.script(mistake_at=2)])  # Python counts turns from 0.
expected = 0.98**50
blame = run.broadcast(run.rewards - expected)[0]
print(f"expected reward {expected:.2f}, actual reward {run.rewards.item():.0f}")
print(f"share of the blame on turn 3:        {blame[2] / blame.sum():.0%}")
print(f"share on the 47 sound turns after it: {blame[3:].sum() / blame.sum():.0%}")

# %% [markdown]
# ## Minsky's argument
#
# Minsky considered exactly this rule: give each of the million decisions a millionth of the credit. His argument against it has four steps.
#
# 1. **One verdict carries little information.** He shared Newell's doubt that "won" or "lost" says enough about a whole game to learn from in any practical time.
# 2. **An equal split can work,** if the parts that are reinforced are nearly independent of each other. But machines of that kind can solve only simple problems.
# 3. **Otherwise it is too slow.** When decisions depend on each other, each update must be tiny, or the undeserved credit does harm. His evidence was Friedberg's machine, which wrote programs by reinforcing single instructions, and took about a thousand times as long as pure chance.
# 4. **So success must be defined locally.** Split a problem into subgoals, and reinforce whatever achieved one. He had just described two ways to get such a signal: a unit that learns which events predict reward, and Samuel's checkers player, which learned at every move from the gap between its evaluation and its look-ahead.
#
# Note that his objection is the *cost*. He does not say that the equal split is wrong. Chapter 03 measures that cost, chapter 06 builds Samuel's idea, and chapter 12 builds the unit that predicts reward.
#
# The problem has two halves. **Temporal** credit assignment asks which *moment's* decision earned the reward. **Structural** credit assignment asks which *part of the machine* made that decision.
# In a neural network, backpropagation settles the structural half: that is the score $u_t$. This course is about the temporal half, the number that multiplies the score.
#
# ## Credit is a change in value
#
# Imagine a commentator who announces the probability of success, $V$, before each turn. A good move raises that number, a blunder lowers it, and a move that changes nothing leaves it alone.
#
# Suppose that the transitions are deterministic and the only reward comes at the end, as in text generation. Then an action leads to just one next state, so $Q(s_t, a_t) = V(s_{t+1})$, and the advantage is the commentator's change of mind:
#
# $$A_t = A(s_t, a_t) = V(s_{t+1}) - V(s_t). \tag{1}$$
#
# After the last step there is nothing left to predict, and the reward takes the place of the value.
#
# ### Exercise 1: who lost the point? (10 minutes, 2 lines)
#
# Before each of three steps the probability of success was 0.50, 0.75 and 0.25. The answer was wrong. Decide which step did the most harm, then write the function.
#
# <details><summary>Hint</summary>
#
# Append the reward to the values with `torch.cat`. Then subtract neighbours.
# </details>


# %%
@checked
def step_advantages(values: Tensor, reward: float) -> Tensor:
    """values: (time,), the value before each step. Return each step's credit, (time,)."""
    ### BEGIN SOLUTION
    prospects = torch.cat([values, torch.tensor([reward])])
    return prospects[1:] - prospects[:-1]
    ### END SOLUTION


# %%
credit = step_advantages(torch.tensor([0.5, 0.75, 0.25]), 0.0)
print(credit, "which adds up to", credit.sum().item())

# %% [markdown]
# The values in the middle cancel, so the credits always add up to $R - V(s_0)$, the whole surprise of the episode. We say that they *telescope*.
# The true advantage shares that surprise out among the steps. Broadcasting gives all of it to each of them.
#
# ## The Bellman equation
#
# Where do the commentator's numbers come from? Listing all $2^{50}$ episodes is hopeless, but there are only about a hundred states, since at each turn we are on track or lost. So we can work backwards.
# This time we count each reward $r(s, a, s')$ on the move to the next state $s'$, so when no turns are left, every state is worth 0. And if we know the values $V_{t+1}$ for the next turn, then
#
# $$Q_t(s, a) = \sum_{s'} P(s' \mid s, a)\,\big[r(s, a, s') + V_{t+1}(s')\big], \qquad V_t(s) = \sum_a \pi_\theta(a \mid s)\, Q_t(s, a). \tag{2}$$
#
# Together these are the **Bellman equation**: a value now is the expected reward plus the expected value next. One application of it is called a *backup*, and repeating that is **dynamic programming**. The subscript is there because a state's value can depend on how many turns remain.
#
# ### Exercise 2: one backup (15 minutes, 2 lines)
#
# <details><summary>Hint 1</summary>
#
# `rewards + next_values` already has the right shape, because PyTorch lines up the last axes.
# </details>
# <details><summary>Hint 2</summary>
#
# Weight by the transitions and sum over the next state to get $Q$. Weight by the policy and sum over the action to get $V$.
# </details>


# %%
@checked
def backup(next_values: Tensor, transitions: Tensor, rewards: Tensor, policy: Tensor) -> Tensor:
    """Return the values one turn earlier, of shape (states,).

    next_values: (states,). transitions, rewards: (states, actions, next states).
    policy: (states, actions), the probability of each action.
    """
    ### BEGIN SOLUTION
    action_values = (transitions * (rewards + next_values)).sum(dim=2)
    return (policy * action_values).sum(dim=1)
    ### END SOLUTION


# %%
def all_values(task: tasks.TabularTask, policy: policies.TablePolicy) -> Tensor:
    """values[t, s] for t from 0 to the horizon."""
    probabilities = policy.probabilities(task).detach()
    values = [torch.zeros_like(task.start)]
    for _ in range(task.horizon):
        values.insert(0, backup(values[0], task.transitions, task.rewards, probabilities))
    return torch.stack(values).float()


values = all_values(task, policy)
print(f"V at the start: {values[0, 0]:.4f} by your backups, {expected:.4f} by hand")
assert abs(values[0, 0] - expected) < 1e-5

# %% [markdown]
# Your two functions now drive the lens. **Predict first:** as you move the mistake from turn 3 to turn 50, does its true blame grow, shrink or stay the same?

# %%
move_the_mistake(chain, policy, values, step_advantages)

# %%
early, late = (
    exact_truth(task, policy, policy.replay(task, [chain.script(mistake_at=t)])).advantages[0]
    for t in (2, 49)
)
print(f"true advantage for the mistake: {early[2]:.2f} at turn 3, {late[49]:.2f} at turn 50")
assert late[49] < early[2] < -0.3 and (early[3:] == 0).all()

# %% [markdown]
# A late mistake throws away a nearly certain win, so it costs more. And the turns after a fatal mistake get exactly zero, however sound they look, since nothing they did could matter.
#
# ## Luck against skill
#
# Now let the transitions be **stochastic**: at a fork, the walker sometimes ends up on the branch that it did not choose. The change in value, with any reward on the way, is called the **temporal-difference (TD) error**. Adding and subtracting $Q$ splits it in two,
#
# $$\underbrace{r_t + V(s_{t+1}) - V(s_t)}_{\text{TD error}} = \underbrace{Q(s_t, a_t) - V(s_t)}_{\text{skill}} + \underbrace{r_t + V(s_{t+1}) - Q(s_t, a_t)}_{\text{luck}}. \tag{3}$$
#
# Skill is the advantage. Luck is what the environment added afterwards. It averages to zero, and the policy deserves neither credit nor blame for it.


# %%
def luck(action_values: Tensor, rewards: Tensor, next_values: Tensor) -> Tensor:
    return rewards + next_values - action_values


# %% [markdown]
# We sample walks on a slippery chain, and look at one that chose correctly at both forks and still lost.

# %%
icy = tasks.ForkChain(horizon=6, forks=[1, 4], slip=0.2)
icy_task = icy.as_task()
walker = policies.TablePolicy(icy_task, icy.logits(skill=0.6))
walks = walker.play(icy_task, [0], group_size=5000, seed=0)
truth = exact_truth(icy_task, walker, walks)

next_values = torch.nn.functional.pad(truth.values[:, 1:], (0, 1))
fortune = luck(truth.values + truth.advantages, walks.token_rewards, next_values)
chose_well = (truth.advantages[:, icy.forks] > 0).all(dim=1)
unlucky = int((chose_well & ~walks.success).nonzero()[0])

surprise = walks.rewards - truth.values[:, 0]

# %% tags=["drawing"]
assert torch.allclose((truth.advantages + fortune).sum(dim=1), surprise, atol=1e-5)
views.lens(
    icy_task,
    walker,
    walks,
    {"broadcast": walks.broadcast(surprise), "luck": fortune},
    truth,
    row=unlucky,
    caption="Both choices were good, and the walker slipped at the second fork. "
    "Luck and true advantage together add up to the surprise that broadcasting copies to every turn.",
)

# %% [markdown]
# How much of an outcome is luck? FrozenLake, from the Gymnasium library of RL tasks, is an extreme case. The walker crosses a grid with holes in it, and on slippery ice only one move in three goes where it was aimed.
#
# To split an outcome between the two, we need one more idea. Follow the commentator's number through an episode, with the rewards so far added to it. By the Bellman equation, its expected next value is always its present value: a forecast that could be *expected* to rise would already have risen. A sequence like that is a **martingale**.
#
# The changes of a martingale are uncorrelated. Take an earlier change $d_1$ and a later one $d_2$. By the time that $d_2$ happens, $d_1$ is a known constant, and $d_2$ still has mean zero. So
#
# $$\mathbb{E}[d_1 d_2] = \mathbb{E}\big[d_1\, \mathbb{E}[d_2 \mid \text{the past}]\big] = \mathbb{E}[d_1 \cdot 0] = 0.$$
#
# The changes add up to the surprise, $R - V(s_0)$. Square that sum and take its mean. The cross terms vanish, and each skill term and each luck term is one such change:
#
# $$\operatorname{Var}(R) = \sum_t \mathbb{E}[\text{skill}_t^2] + \sum_t \mathbb{E}[\text{luck}_t^2]. \tag{4}$$
#
# Try it on one fork. The walker chooses correctly half of the time, and slips one time in five. Then $Q$ is 0.8 or 0.2, and $V$ is 0.5. Skill is $\pm 0.3$, so its mean square is 0.09. After the correct choice, luck is $+0.2$ with probability 0.8, and otherwise $-0.8$. Its mean square is 0.16, and it is the same after the wrong choice.
# The sum, 0.25, is the variance of a fair coin, and 64% of it is luck.


# %%
def share_of_luck(task: tasks.TabularTask, policy: policies.TablePolicy) -> float:
    walks = policy.play(task, [0], group_size=profile.size(20_000, smoke=2000), seed=0)
    truth = exact_truth(task, policy, walks)
    after = torch.nn.functional.pad(truth.values[:, 1:], (0, 1))
    lucky = luck(truth.values + truth.advantages, walks.token_rewards, after).square().sum()
    return round((lucky / (lucky + truth.advantages.square().sum())).item(), 2)


dry, wet = tasks.frozen_lake(slippery=False), tasks.frozen_lake(slippery=True)
shares = {
    "FrozenLake, not slippery, random policy": share_of_luck(dry, policies.TablePolicy(dry)),
    "the fork chain above": share_of_luck(icy_task, walker),
    "FrozenLake, slippery, random policy": share_of_luck(wet, policies.TablePolicy(wet)),
}
if profile.full_size:
    none, _, most = shares.values()

# %% tags=["drawing"]
if profile.full_size:
    assert none == 0 and most > 0.8
views.table(
    ["task", "luck's share of the variance"],
    [[name, share] for name, share in shares.items()],
    "On slippery ice the outcome says little about the choices. Exact values along sampled walks.",
)

# %% [markdown]
# Those shares came from sampled walks. Dynamic programming can find them exactly, because a backup will add up any quantity that is given along the way, and not only reward.
#
# ### Exercise 3: skill and luck without sampling (20 minutes, 10 lines)
#
# For an episode of `horizon` turns from each state, find the expected sum of its squared skill terms, and the same for its luck terms. These are the two parts of equation (4).
#
# <details><summary>Hint 1</summary>
#
# Work backwards with three tables, which all start at zero: the values, and the two sums. At each turn, luck needs the *next* turn's values, and skill needs this turn's.
# </details>
# <details><summary>Hint 2</summary>
#
# Give $Q$ the shape (states, actions, 1), so that it lines up with `rewards`. Then hand your `backup` the squared terms in place of the rewards.
# </details>


# %%
@checked
def skill_and_luck(transitions: Tensor, rewards: Tensor, policy: Tensor, horizon: int) -> Tensor:
    """The tensors are as in `backup`. Return (2, states): skill's part, and then luck's."""
    ### BEGIN SOLUTION
    values = torch.zeros_like(policy[:, 0])
    from_skill, from_luck = torch.zeros_like(values), torch.zeros_like(values)
    for _ in range(horizon):
        action_values = (transitions * (rewards + values)).sum(dim=2, keepdim=True)
        lucky = rewards + values - action_values
        values = backup(values, transitions, rewards, policy)
        skilful = (action_values - values[:, None, None]).expand_as(rewards)
        from_skill = backup(from_skill, transitions, skilful**2, policy)
        from_luck = backup(from_luck, transitions, lucky**2, policy)
    return torch.stack([from_skill, from_luck])
    ### END SOLUTION


# %% [markdown]
# There is a check to hand. A reward of 0 or 1 with mean $V$ has variance $V(1 - V)$, so your two parts must add up to that.

# %%
environments = {
    "the fork chain": (icy_task, walker),
    "slippery FrozenLake": (wet, policies.TablePolicy(wet)),
}
for name, (mdp, actor) in environments.items():
    habits = actor.probabilities(mdp).detach()
    parts = skill_and_luck(mdp.transitions, mdp.rewards, habits, mdp.horizon)[:, 0]
    start = all_values(mdp, actor)[0, 0]
    print(
        f"{name}: skill {parts[0]:.4f} + luck {parts[1]:.4f}, against V(1 − V) = "
        f"{start * (1 - start):.4f}. Luck's share is {parts[1] / parts.sum():.2f}."
    )
    assert abs(parts.sum() - start * (1 - start)) < 1e-5

# %% [markdown]
# A model that writes a single completion has no luck of this kind, because appending a token always works. An agent that calls tools, such as a web search, can have plenty.
#
# ## Cause against correlation
#
# A tempting shortcut is to collect many episodes and credit the actions that go with success. Here is a walker with a nervous habit. At a distractor it usually goes left while on track, and usually goes right once it is lost.
#
# **Predict:** does going right at the last turn, a distractor, go with failure? Does it cause failure?

# %%
habit_chain = tasks.ForkChain(horizon=4, forks=[0])
habit_task = habit_chain.as_task()
logits = habit_chain.logits(skill=0.5)
logits[habit_chain.state(3, lost=False)] = torch.tensor([2.0, 0.0])
logits[habit_chain.state(3, lost=True)] = torch.tensor([0.0, 2.0])
nervous = policies.TablePolicy(habit_task, logits)

habitual = nervous.play(habit_task, [0], group_size=5000, seed=0)
went_right = habitual.tokens[:, 3] == 1
after_left, after_right = habitual.rewards[~went_right].mean(), habitual.rewards[went_right].mean()
largest = exact_truth(habit_task, nervous, habitual).advantages[:, 3].abs().max()
print(f"success after going left {after_left:.2f}, after going right {after_right:.2f}")
print(f"largest true advantage at that turn: {largest:.2f}")
assert after_left - after_right > 0.6 and largest < 1e-6

# %% [markdown]
# The habit predicts failure very well and causes none of it. Being lost causes both. The advantage is not fooled, because it compares actions *in the same state*.
# Think of a model that writes "hmm, wait" when its working has already gone wrong: banning the phrase would not fix the working.
#
# ## The unit of credit
#
# In the fork chain a decision is one action, and we have called it a step or a turn as we pleased. A language model's decisions nest inside each other, and there the words differ.
#
# | Unit | What it is |
# |---|---|
# | **token** | one draw from the softmax |
# | **segment** | a span of tokens, cut by some rule |
# | **step** | a line of working, or one tool call |
# | **turn** | a whole completion, after which the environment answers |
# | **agent** | all that one member of a team did |
#
# A language model has several of these at once. The environment reacts to a whole turn as one action, but the gradient needs a number for each token.
# Fortunately the views agree. Token credit telescopes, so a step's true advantage is the sum over its tokens.

# %%
arithmetic = tasks.ArithmeticChains(length=3)
model = policies.load_language_policy("tiny")
problem = tasks.Chain(start=1, operations=("+3", "*7", "-4"))
completion = model.replay(arithmetic, problem, [arithmetic.write(problem, results=[4, 1, 7])])
token_truth = true_credit(arithmetic, model, completion)

by_step = completion.step_totals(token_truth.advantages).gather(1, completion.step_ids)
by_turn = completion.broadcast(token_truth.advantages.sum(dim=1))

# %% tags=["drawing"]
views.lens(
    arithmetic,
    model,
    completion,
    {"by turn": by_turn, "by step": by_step},
    token_truth,
    caption="A finer unit puts the same blame on fewer innocent tokens. "
    "The completion is one that we wrote, with a mistake planted in step b).",
)

# %% [markdown]
# ## Five families of method
#
# Outside toy tasks nobody hands us $V$. Zhang's survey of the field (2026) sorts methods by their unit, as above, and by the evidence that they use in its place.
#
# | Family | Its evidence | Its price |
# |---|---|---|
# | **Monte Carlo** | Play on from a state several times, and average the rewards | Many more samples |
# | **Temporal difference** (TD) | Train a second model, a *critic*, to predict $V$, using its own later predictions as targets | The critic's errors |
# | **Model-based** | Use a model as judge, and ask it which steps were good | It can be wrong, or be gamed |
# | **Game-theoretic** | Remove or replace a part, and see what changes | Many combinations to try |
# | **Information-theoretic** | Credit the steps that reduce uncertainty | Being informative is not the same as being useful |
#
# ## Where it breaks
#
# The true advantage is not a fixed property of an action. It is measured against the policy's habits, so it changes as the policy learns. Take a chain with five forks, and the same two choices at the first of them.

# %%
five = tasks.ForkChain(horizon=5, forks=5)
five_task, skills = five.as_task(), torch.linspace(0.05, 0.99, 48)
first_turn = []
for skill in skills.tolist():
    learner = policies.TablePolicy(five_task, five.logits(skill))
    both = learner.replay(five_task, [five.script(), five.script(mistake_at=0)])
    first_turn.append(exact_truth(five_task, learner, both).advantages[:, 0])
correct, wrong = torch.stack(first_turn).T

# %% tags=["drawing"]
assert wrong[0].abs() < 0.001 and wrong[-1] < -0.9 and correct[-1] < 0.02
views.plot(
    views.Panel(
        [views.Line("wrong branch", skills, wrong), views.Line("correct branch", skills, correct)],
        "chance of choosing correctly at each fork",
        "true advantage at the first fork",
    ),
    caption="The same mistake costs a novice almost nothing and an expert almost everything. Exact values.",
    alt="The wrong branch's credit falls from zero to nearly minus one as skill rises. "
    "The correct branch's credit stays small and positive.",
)

# %% [markdown]
# A novice would have failed later anyway, so even perfect credit teaches it almost nothing. No credit method can stand in for a starting policy that sometimes succeeds.
#
# ## Summary
#
# - With deterministic transitions and one final reward of 0 or 1, the true advantage is the change in the probability of success, and it adds up to the episode's surprise.
# - Dynamic programming computes it exactly when the states can be listed.
# - It leaves out luck, and it compares actions only within one state.
# - It depends on the policy, so it must be found afresh as training goes on.
#
# ### Questions to think about
#
# **1.** Suppose that a lost walker could get back on track with a well-chosen repair. How would the lens change for the 50-turn run?

# %% [markdown]
# ### BEGIN SOLUTION
# The mistake would get less blame, since the value after it would no longer be zero, and a successful repair would get positive credit. If the run failed anyway, broadcasting would blame the repair along with everything else.
# ### END SOLUTION

# %% [markdown]
# **2.** REINFORCE multiplies each score by the return, which looks like crediting by correlation. Why does it not learn to suppress the nervous habit?

# %% [markdown]
# ### BEGIN SOLUTION
# Each score belongs to one state. Among lost walkers, left and right earn the same return, and the scores in that state average to zero by chapter 01's equation (2). The same holds among walkers on track. The false correlation appears only when the two states are pooled.
# ### END SOLUTION

# %% [markdown]
# ### Read the original
#
# - M. Minsky (1961), *Steps Toward Artificial Intelligence*, Proceedings of the IRE. Read section III-D, which is three pages. Sections III-B and III-C have the two sources of a local signal.
# - C. Zhang (2026), *From Reasoning to Agentic: Credit Assignment in Reinforcement Learning for Large Language Models*, arXiv 2604.09459. The units, the families and the idea of the 50-turn example come to us second-hand, through summaries of it.

# /// slides
# ## Who should take the blame for a lost game?
# An agent makes 50 choices, and gets each right 98% of the time. Only a faultless run earns 1.
#
# This run goes wrong at turn 3, and is sound for 47 more turns. We broadcast the blame.
#
# **What share lands on turn 3?**
# . . .
# ![share of the blame on turn 3]()
# Notes: Minsky named this the credit assignment problem in 1961.
#
# ## Minsky's objection was the cost
# - One verdict carries little information.
# - An equal split works if the parts are nearly independent.
# - Otherwise updates must be tiny, and learning is too slow.
# - So success must be defined locally.
# . . .
# **Structural** credit: which weights? Backpropagation answers that.
#
# **Temporal** credit: which moment? That is this course.
# Notes: His evidence was Friedberg's program writer, about a thousand times slower than chance.
#
# ## Credit is a commentator's change of mind
# Before each turn, a commentator announces the probability of success, $V(s_t)$.
# . . .
# Suppose that transitions are deterministic, and that only the end is rewarded. Then an action has one next state, so $Q(s_t, a_t) = V(s_{t+1})$.
# . . .
# The advantage, $Q - V$, becomes
#
# $$A_t = V(s_{t+1}) - V(s_t)$$
#
# After the last step, the reward $R$ takes the place of the value.
#
# ## Which step lost the point?
# The probability of success before each step, and the final reward:
#
# | Before step 1 | Before step 2 | Before step 3 | Reward |
# |---|---|---|---|
# | 0.50 | 0.75 | 0.25 | 0 |
#
# **Give each step its credit.**
# . . .
# They get $+0.25$, $-0.5$ and $-0.25$. The first step *helped*, although the episode failed.
#
# ## The true advantage shares out the episode's surprise
# Add up the credits, and the values in the middle cancel. They **telescope**:
#
# $$\sum_t A_t = R - V(s_0)$$
# . . .
# The true advantage divides that surprise among the steps.
# . . .
# Broadcasting gives *all* of it to *each* of them.
#
# ## The Bellman equation finds the values backwards
# With no turns left, every state is worth 0.
# . . .
# A move to $s'$ has probability $P(s' \mid s, a)$, and gives $r$. So one turn earlier,
#
# $$Q_t(s, a) = \sum_{s'} P(s' \mid s, a)\,\big[r + V_{t+1}(s')\big]$$
# . . .
# $$V_t(s) = \sum_a \pi_\theta(a \mid s)\, Q_t(s, a)$$
# Notes: One application is a backup, and repeating it is dynamic programming. There are $2^{50}$ episodes, but only about a hundred states. Ask why we take a mean over actions and not a maximum: we are valuing this policy, not the best one.
#
# ## Does a late mistake cost more than an early one?
# Take the same agent: 50 forks, each passed 98% of the time.
#
# We move its one mistake from turn 3 to turn 50. The reward is 0 either way.
#
# **Does the mistake's true blame grow, shrink or stay the same?**
# Notes: Take a vote. Many say that the early one is worse, because it spoils more turns.
#
# ## True blame follows the mistake, and grows
# ![True blame follows the mistake]()
# Notes: Drag the mistake to the end.
#
# ## A mistake costs whatever there was to lose
# ![true advantage for the mistake]()
# A late mistake throws away a nearly certain win.
# . . .
# **What do the turns after a fatal mistake get?**
# . . .
# Exactly zero, however they look. Nothing that they did could matter.
#
# ## With stochastic transitions, a change is skill plus luck
# Now the walker may land on the branch that it did not choose. The **TD error** is
#
# $$r_t + V(s_{t+1}) - V(s_t)$$
# . . .
# Add and subtract $Q$:
#
# $$\underbrace{Q(s_t, a_t) - V(s_t)}_{\text{skill}} + \underbrace{r_t + V(s_{t+1}) - Q(s_t, a_t)}_{\text{luck}}$$
# . . .
# Skill is the advantage. Luck averages to zero.
#
# ## This walker chose well twice, and still lost
# ![Both choices were good]()
# Notes: Look at the panel for luck. The slip at the second fork takes the blame, and the choice there keeps its credit.
#
# ## The value is a martingale
# A forecast that could be expected to rise would already have risen.
# . . .
# So a later change has mean zero, whatever an earlier one was: $\mathbb{E}[d_1 d_2] = 0$.
# . . .
# $$\operatorname{Var}(R) = \sum_t \mathbb{E}[\text{skill}_t^2] + \sum_t \mathbb{E}[\text{luck}_t^2]$$
# Notes: One fork, an even choice, and a slip one time in five: 0.09 + 0.16 = 0.25.
#
# ## On ice, the outcome is mostly luck
# ![On slippery ice]()
# Notes: FrozenLake is a grid with holes in it. When it is slippery, one move in three goes where it was aimed. In exercise 3 students find these shares exactly. Ask where a language model meets luck: not in one completion, but in calls to tools.
#
# ## Does a nervous habit cause failure?
# At its last turn, where nothing is at stake, a walker usually goes left if it is on track, and right if it is lost.
#
# **Does going right go with failure? Does it deserve blame?**
# . . .
# ![success after going left]()
#
# ## The advantage compares actions in the same state
# Being lost causes both the habit and the failure.
# . . .
# Pool all the episodes, and the habit looks guilty. Within one state, it makes no difference.
# . . .
# A model writes "hmm, wait" when its working has gone wrong. Banning the phrase would not fix the working.
# Notes: Ask why REINFORCE is not fooled, although it multiplies by the return. Each score belongs to one state, and averages to zero there.
#
# ## A language model's decisions nest
# | Unit | What it is |
# |---|---|
# | **token** | one draw from the softmax |
# | **segment** | a span of tokens, cut by some rule |
# | **step** | a line of working, or one tool call |
# | **turn** | a whole completion, after which the environment answers |
# | **agent** | all that one member of a team did |
#
# Credit telescopes, so a step's credit is the sum over its tokens.
#
# ## A finer unit blames fewer innocent tokens
# ![A finer unit puts]()
# Notes: Read the panels from left to right. The mistake is planted in step b).
#
# ## Without $V$, methods turn to five kinds of evidence
# | Family | Evidence | Price |
# |---|---|---|
# | Monte Carlo | Play on, and average | More samples |
# | Temporal difference | A second model predicts $V$ | Its errors |
# | Model-based | Ask a judge | It can be gamed |
# | Game-theoretic | Remove a part | Many combinations |
# | Information-theoretic | What reduces uncertainty | It may be useless |
# Notes: The families are from Zhang's survey. A method has a place on this list and on the list of units.
#
# ## Is a mistake equally bad, whoever makes it?
# A chain has five forks, and gives 1 only for passing them all.
#
# A novice and an expert both take the wrong branch at the first fork. Both earn 0.
#
# **Do they get the same true advantage?**
#
# ## The same mistake costs only the expert
# ![The same mistake costs a novice]()
# Notes: The novice would have failed later anyway, so even perfect credit teaches it almost nothing. Ask whether that is a fault in the definition. No credit method can stand in for a policy that sometimes succeeds.
#
# ## What to remember
# - The true advantage is a change in value. With deterministic transitions, it adds up to the episode's surprise.
# - Working backwards finds it exactly, if the states can be listed.
# - It leaves out luck, and compares actions only within one state.
# - It depends on the policy, so it changes as the policy learns.
# ///
