# /// chapter
# question = "What can an agent's later turns tell us about its earlier ones?"
# activity = "Build POAD, credit from hindsight and IGPO, on a search for hidden facts"
# lecture_minutes = 55
# all_minutes = 90
# remark = "Optional, after 10 and 18."
# objectives = "Discount by turns. Derive credit from hindsight. Use a critic that sees more than the agent. Reward information."
# misconceptions = "*A critic that sees the secret is cheating.* It is gone at test time. *Information gain is the credit.* It is a reward, whose sum telescopes."
# discuss = "What is known in training, in your task, that the agent cannot see? How would you reward finding out where to look?"
# ///

# %% [markdown]
# # 20 · Turn critics, hindsight and information
#
# An agent's turn has three things that a line of reasoning lacks. It is a natural unit for a critic. It is followed by events that show, in hindsight, whether it was wise. And it can bring in information. Each has given rise to a family of methods.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - discount between turns and not inside them, as Turn-PPO and POAD do;
# - get an advantage from hindsight, and say what a critic gains by seeing hidden facts;
# - reward a search for what it finds out, as IGPO does, and say where that goes wrong.
# </details>
#
# You need GAE from chapter 06, agents from chapter 10 and judges from chapter 18.

# %% [markdown]
# ## A puzzle
#
# Our new task is a small search. A secret is one of eight numbers, and so has three binary digits. There are eight pages. Pages 0, 1 and 2 each give one digit, and the rest are blank. The agent reads three pages, and then names the secret. It starts out knowing how to use what it has read, but not where to look.
#
# Here are two episodes. One reads two facts, guesses the last digit, and loses. The other reads nothing of use, and wins by a guess.
#
# **Predict:** what will GRPO teach the agent from this pair?

# %%
import torch
from torch import Tensor

from course import arena, policies, tasks, training, views
from course.chapters.frame import begin_chapter, checked
from course.chapters.turn_critics_hindsight_and_information import kit
from course.credit import IGPO, Context, SweetRL, Timeline
from course.episodes import Episodes
from course.truth import enumerate_episodes, exact_return, exact_truth

profile = begin_chapter(20)

# %%
task = tasks.fact_search()
policy = policies.FoggyPolicy(task)
pair = policy.replay(task, [[0, 1, 7, 4], [5, 6, 7, 0]])
truth = exact_truth(task, policy, pair).advantages

# %% tags=["drawing"]
assert pair.rewards.tolist() == [0, 1] and truth[0, :2].min() > 0 > truth[1, :3].max()


def strips(credits: dict[str, Tensor], caption: str) -> object:
    words = [[f"read {a}" for a in row[:3]] + [f"answer {row[3]}"] for row in pair.tokens.tolist()]
    each = [
        views.credit_strip(words[i], {k: c[i] for k, c in credits.items()}, 0.5, True)
        for i in (0, 1)
    ]
    return views.captioned("".join(each), caption)


strips(
    {"reward − mean": pair.broadcast(pair.rewards - 0.5), "true": truth},
    "Broadcast credit has the sign wrong on five of the six searches. The secret is 0.",
)

# %% [markdown]
# ## Critics for turns
#
# A critic can see that two facts are worth more than none. But in text, a turn is many tokens, and chapter 06's GAE discounts after every one. With $\gamma < 1$ a wordy command then seems to delay the reward more than a terse one, although the world moved once for both. **POAD** mends that by giving each token a discount of its own: $\gamma_t = \gamma$ at the end of a turn, and 1 inside it.
#
# $$\delta_t = r_t + \gamma_t\, v_{t+1} - v_t, \qquad \hat A_t = \delta_t + \gamma_t\, \lambda\, \hat A_{t+1}. \tag{1}$$
#
# ### Exercise 1: GAE with uneven discounts (10 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# Work backwards. After the last token, both the value and the advantage are 0.
# </details>


# %%
@checked
def uneven_gae(rewards: Tensor, values: Tensor, discounts: Tensor, lam: float) -> Tensor:
    """One episode, with its turns end to end. All three are (tokens,), and so is the result."""
    ### BEGIN SOLUTION
    advantages = rewards + discounts * torch.cat([values[1:], torch.zeros(1)]) - values
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += discounts[t] * lam * advantages[t + 1]
    return advantages
    ### END SOLUTION


# %%
def first_advantage(tokens_in_a_turn: int, inside: float, lam: float) -> float:
    """Three turns and then a reward of 1, with a critic that has learned nothing yet."""
    discounts = torch.tensor([inside] * (tokens_in_a_turn - 1) + [0.95]).repeat(3)
    rewards = torch.zeros(len(discounts))
    rewards[-1] = 1
    return float(uneven_gae(rewards, 0 * rewards, discounts, lam)[0])


reach = {
    "PPO on tokens, λ = 1": [first_advantage(n, 0.95, 1) for n in (2, 20)],
    "POAD, λ = 1": [first_advantage(n, 1, 1) for n in (2, 20)],
    "POAD, λ = 0.95": [first_advantage(n, 1, 0.95) for n in (2, 20)],
    "Turn-PPO, λ = 0.95": [first_advantage(1, 1, 0.95)] * 2,
}

# %% tags=["drawing"]
assert [short == long for short, long in reach.values()] == [False, True, False, True]
views.table(
    ["credit that reaches the first token", "turns of 2 tokens", "turns of 20"],
    [[name, *(f"{x:.2f}" for x in both)] for name, both in reach.items()],
    "POAD removes γ's dependence on wordiness, but λ still fades with every token. "
    "Turn-PPO, which treats a whole turn as one entry, has neither problem.",
)

# %% [markdown]
# ### Variations on a critic
#
# | Method | What changes |
# |---|---|
# | Turn-PPO | One value and one advantage for each turn: (1), with a turn as an entry |
# | ArCHer | It learns $Q$ and $V$ for turns by TD, and credits $Q - V$. Since $Q$ is told the action, it can learn from *old* batches too. It keeps two of each, and trusts the lower. |
# | SORL | It leaves the credit alone, and clips one ratio for each turn, the geometric mean of its tokens'. It is not built here, as our sources disagree on the rest of it. |
# | Agent Lightning | It splits any agent's run into calls of the model, and gives each call its episode's advantage. Our `Episodes` always had a row for each turn, so `agent_lightning` is **the same arithmetic as `grpo`**. |
#
# ## Hindsight
#
# Instead of predicting the ending from the action, predict the action from the ending. Let $h(a \mid s)$ be the chance that the action in $s$ was $a$, *given that the episode was won*. With rewards of 0 or 1, Bayes' rule gives $h(a \mid s) = \pi(a \mid s)\, Q(s, a) / V(s)$. So
#
# $$A(s, a) = V(s) \left( \frac{h(a \mid s)}{\pi(a \mid s)} - 1 \right). \tag{2}$$
#
# An action deserves credit if winners took it more often than the policy does. If the ending tells us nothing about it, the ratio is 1, and it gets none.
#
# ### Exercise 2: credit from hindsight (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# It is equation (2).
# </details>


# %%
@checked
def hindsight_advantages(values: Tensor, hindsight: Tensor, policy: Tensor) -> Tensor:
    """All three have the same shape. The last two are the probabilities of the actions taken."""
    ### BEGIN SOLUTION
    return values * (hindsight / policy - 1)
    ### END SOLUTION


# %%
every, chances = enumerate_episodes(task, policy)
wins = torch.zeros(task.state_count, task.action_count, dtype=torch.float64)
wins.index_put_((every.states, every.tokens), (chances * every.success)[:, None], accumulate=True)
hindsight = (wins / wins.sum(dim=1, keepdim=True))[pair.states, pair.tokens]
from_hindsight = hindsight_advantages(
    exact_truth(task, policy, pair).values, hindsight, pair.logprobs.exp()
)
assert torch.allclose(from_hindsight, truth.double(), atol=1e-5)
print("By counting what winners did:", from_hindsight[0].float(), sep="\n")
print("The true credit:", truth[0].float(), sep="\n")

# %% [markdown]
# We got $h$ by listing every episode. **HCAPO** hopes that a language model knows it already. It puts the final observation into each turn's prompt, and reads how likely the action then looks. That likelihood, against its mean over the episode and clipped to between 0.8 and 1.2, scales the turn's discounted return. That is a weight, and not the ratio in (2). The result is standardised and added to GRPO's advantage, except that it may never lower the credit of a won episode. Our tiny agent never learned to read such a hint, so on it only the discounting can help.
#
# **SWEET-RL** uses another kind of hindsight. In training we know things that the agent does not, such as the secret. So its critic may see them. The critic is a second policy trained by DPO, like iStar's, and a turn's score is its mean log-ratio.
#
# **Predict:** a critic that knows the secret watches the lucky guess. What score will it give?

# %%
context, sweet = Context(task, policy, prompts=4), SweetRL()
sweet.prepare(context)
for _ in range(profile.size(300, smoke=2)):
    sweet.update(context.sample(), context)
scores = sweet.log_ratios(pair, context).detach()

# %% tags=["drawing"]
if profile.full_size:
    assert scores[1, 3] > 0 > scores[0, 3] and scores[0, :2].min() > 0 > scores[1, :3].max()
strips(
    {"SWEET-RL's score": scores, "true": truth},
    "After 300 batches, the critic ranks the searches rightly in both episodes, and praises the lucky guess. Its scale is arbitrary, and keeps growing.",
)

# %% [markdown]
# Our "true credit" also knows the secret, and also praises the guess. That does no harm. The agent cannot tell the eight secrets apart, so over many episodes the praise for a right guess and the blame for a wrong one cancel. Nor does it do any good here. All secrets are equally hard, so knowing ours says nothing about the searches. A privileged critic helps when hidden facts change the chance of success, such as whether the answer is in the pages at all.
#
# A judge can be privileged too. **TARL** shows its judge the correct actions, and has it mark each turn: 1 for a good turn, −1 for the first serious mistake, and 0 for later mistakes, which may be the first one's fault. A good turn after a mistake still earns 1.
#
# ### Exercise 3: mark the turns (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# A running count of the bad turns is 1 at the first of them, but also at the good turns that follow it.
# </details>


# %%
@checked
def turn_marks(is_fine: Tensor) -> Tensor:
    """is_fine: booleans, (turns,). Return floats."""
    ### BEGIN SOLUTION
    is_first_bad = ~is_fine & ((~is_fine).cumsum(dim=0) == 1)
    return is_fine.float() - is_first_bad.float()
    ### END SOLUTION


# %%
quick, dawdling = (turn_marks(torch.ones(turns, dtype=torch.bool)).sum() for turns in (5, 20))
print(f"A win in 5 harmless turns earns {quick + 1:.0f}. A loss in 20 earns {dawdling:.0f}.")

# %% [markdown]
# Paid as rewards, these marks are chapter 18's sum again, and they pay an agent to dawdle. The authors found this form unstable, and merged the marks into one score for the episode. The library has the form for each turn, since we found no weights for the merge.
#
# A third kind of hindsight is to go back and try something else. C3 swaps a message, and CCPO removes a speaker. Both are made for teams, so they wait for chapter 21.
#
# ## Information
#
# A search has a simpler measure of progress. After each turn, ask how likely the policy would be to give the right answer *if it had to answer now*. Call that $p_t$, before turn $t$. **IGPO** pays each search $p_{t+1} - p_t$, and the last turn its outcome. It needs the right answer, but no critic, judge or rollout.
#
# ### Exercise 4: information gain (4 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# `diff()` gives one number too few. The outcome goes in the last place.
# </details>


# %%
@checked
def information_gains(chances: Tensor, reward: float) -> Tensor:
    """chances: of the right answer, before each turn, (turns,). Return each turn's reward."""
    ### BEGIN SOLUTION
    return torch.cat([chances.diff(), torch.tensor([reward])])
    ### END SOLUTION


# %% [markdown]
# **Predict first:** all three facts are equally needed. Will they earn equal gains? Try reading the same page twice.


# %%
def gains_of(episodes: Episodes, context: Context) -> Tensor:
    chances = IGPO().answer_chances(Timeline(episodes), context)
    return torch.stack(list(map(information_gains, chances, episodes.rewards.tolist())))


def credits_at(actions: list[int]) -> dict[str, Tensor]:
    episode = policy.replay(task, [actions])
    true = exact_truth(task, policy, episode).advantages[0]
    return {"IGPO's reward": gains_of(episode, context)[0], "true credit": true}


kit.run_a_search(credits_at)

# %% [markdown]
# Each fact doubles the chance, so the last is paid four times as much as the first. The gains are *rewards*, though, and not yet credit. IGPO sums them from each turn to the end, and subtracts the group's mean at that turn. The sum telescopes:
#
# $$\text{return from turn } t = (p_\text{last} - p_t) + R. \tag{3}$$
#
# Here $p_\text{last}$ is the chance just before the answering turn. So it is chapter 08's potential again. Subtracting $p_t$ is a baseline. What is new is $p_\text{last}$, a second outcome with the luck of the guess taken out. It can rank a group in which every episode failed.


# %%
class MyIGPO(IGPO):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        returns = gains_of(episodes, context).flip(1).cumsum(dim=1).flip(1)
        return returns - returns.mean(dim=0)


learner = training.Learner(
    task, policies.FoggyPolicy(task), MyIGPO(), training.Settings(100, 1, 8, learning_rate=0.3)
)
training.teaching_loop(learner)
print(
    f"Success goes from {exact_return(task, policy):.2f} to {exact_return(task, learner.policy):.2f}."
)

# %% [markdown]
# Finding out is not always the same as becoming sure. A turn that learns *where* to look next has no gain of its own, and is credited only through later ones. And if the policy cannot yet use a fact, the signal vanishes, and only the outcome is left.

# %%
clueless = policies.FoggyPolicy(task, torch.zeros_like(task.logits))
perfect_search = clueless.replay(task, [[0, 1, 2, 0]])
unused = gains_of(perfect_search, Context(task, clueless))[0, :3]
assert not unused.any()
print("The gains for reading all three facts, if the policy ignores them:", unused)

# %% [markdown]
# ## Do they learn faster?

# %% tags=["drawing"]
race = arena.recorded_comparison("search_credit")
assert all(race.lead(name, "GRPO").low < 0 for name in race.finished[2:])
assert race.lead("IGPO", "GRPO").high > 0 > race.lead("SWEET-RL", "GRPO").high
arena.learning_curves(race, "IGPO is level with GRPO, and the two learned critics are slower.")

# %% tags=["drawing"]
arena.against_the_first(
    race,
    "None beats GRPO. ArCHer is left out, since with our few updates of its critics it hardly learns.",
)

# %% tags=["drawing"]
entered = ["grpo", "oracle", "turn_ppo", "poad", "archer", "sweet_rl", "tarl", "igpo"]
survey = arena.load_survey()
assert survey.score("sweet_rl", "search", "expected_cosine").high < 0.7
arena.score_table(
    survey,
    "search",
    "In the arena the policy stands still, and each critic has had 32 batches of practice. SWEET-RL "
    "finds the decisive step most often of the six, but its mean update points far from the true one.",
    arena.BRIEF,
    entered,
)

# %% [markdown]
# In training, a learned critic starts from nothing, and must fill a table of its own while the policy is already being moved by its noise. Turn-PPO is hurt least, probably because at $\lambda = 0.9$ its credit is mostly the real outcome. ArCHer and SWEET-RL use *only* their critics. SWEET-RL's got the signs right on our pair after 9,600 episodes from a policy that stood still, and here the whole run has 1,200. The papers start from pretrained models, and SWEET-RL fits its critic beforehand, so this is a warning about cold starts and no verdict on them.
#
# HCAPO needs prompts to rewrite, so it is scored in the text world.

# %% tags=["drawing"]
hindsight, plain = (survey.score(name, "world", "cosine") for name in ("hcapo", "grpo"))
assert hindsight.low < plain.high
arena.score_table(
    survey,
    "world",
    "HCAPO's single updates cannot be told from GRPO's, and it reads each batch once more.",
    arena.BRIEF,
    ["grpo", "oracle", "hcapo"],
)

# %% [markdown]
# ### How our versions depart from the papers
#
# - **Turn-PPO** clips one ratio for a whole turn, and we clip each token's. With one update on each batch there is no difference.
# - **ArCHer** also improves its policy in old states, by sampling fresh actions there. Ours uses old batches only for $Q$. On a table its twin critics are identical, so there the second adds cost and no caution.
# - **SWEET-RL** samples candidates for each turn, ranks them by score, and trains on the ranking by DPO. We centre the scores within a group, and use them as advantages.
# - **IGPO** follows its first released code. A later release standardises the rewards before summing them.
# - **HCAPO**'s hint is the observation before the last action, without the outcome, and it lacks the paper's optional smoothing. **TARL** has our judges in place of a large model.
#
# ## Summary
#
# - Time in an agent's world passes in turns. Discount by turns, or wordiness is charged as delay.
# - An action's advantage can be read from how much likelier it is among winners.
# - A critic may see what the agent cannot, without adding bias. That helps when hidden facts explain part of the outcome.
# - Information gain needs no critic. It needs the right answer, and an extra reading at each turn.
#
# ### Questions to think about
#
# **1.** Why may a critic see the secret, when a policy that saw it would be useless at test time?

# %% [markdown]
# ### BEGIN SOLUTION
# The critic is used only in training. A baseline may depend on anything that was settled before the action, seen or not, without adding bias. The same holds for the exact advantage in the full state: averaged over the secrets that the agent cannot tell apart, it gives the gradient for the agent that cannot see them.
# ### END SOLUTION

# %% [markdown]
# **2.** In IGPO, $p_t$ is the policy's own belief. How might training raise the gains without better searching?

# %% [markdown]
# ### BEGIN SOLUTION
# By (3) the total gain is $p_\text{last} - p_0$, and an action can affect only the first term. That is the chance of the right answer, so raising it is what we want. The risk in text is that $p$ is measured on one wording of the answer. A turn that merely copies likely answers into the context raises it, whether or not the agent would then choose rightly.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - We read the authors' code, and not the paper, for POAD (arXiv 2405.15821), ArCHer (2402.19446), SWEET-RL (2503.15478), IGPO (2510.14967) and Agent Lightning (2508.03680).
# - Our account is second-hand for Turn-PPO (2512.17008), SORL (2511.20718), TARL (2509.14480) and HCAPO (2603.08754).
