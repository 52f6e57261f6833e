# /// chapter
# question = "What can an agent's later turns, and its old episodes, tell us about a turn?"
# activity = "Build IGPO, credit from hindsight, and a critic that learns from old episodes"
# lecture_minutes = 55
# all_minutes = 130
# remark = "Optional, after 06 and 10. Its three parts can be taken singly."
# objectives = "Reward information. Derive credit from hindsight. Value today's policy from old episodes. Discount by turns."
# misconceptions = "*Information gain is the credit.* It is a reward, whose sum telescopes. *Old episodes can only mislead a critic.* Q is told the action, so they still hold."
# discuss = "What is known in training, in your task, that the agent cannot see? How would you reward finding out where to look?"
# ///

# %% [markdown]
# # 20 · Turn critics, hindsight and information
#
# An agent's turn has three things that a line of reasoning lacks. It can bring in information. It is followed by events that show, in hindsight, whether it was wise. And it has a result in the environment, which stays true long after the policy has moved on. Each gives a way to assign credit.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - reward a search for what it finds out, as IGPO does, and say where that goes wrong;
# - get an advantage from what the winners did;
# - value today's policy from yesterday's episodes, as ArCHer does.
# </details>
#
# You need GAE from chapter 06, and agents from chapter 10.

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

from course import arena, policies, tasks, views
from course.chapters.checks.turn_critics_hindsight_and_information import SWEEPS, transitions_of
from course.chapters.figures.turn_critics_hindsight_and_information import run_a_search
from course.chapters.frame import begin_chapter, checked
from course.credit import Context, Timeline
from course.credit.episode_level.grpo import GRPO
from course.credit.further.hindsight import IGPO
from course.credit.method import Method
from course.episodes import Episodes
from course.truth import exact_truth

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
# ## Information
#
# A search has a natural measure of progress. Before each turn $t$, ask how likely the policy would be to give the right answer *if it had to answer now*, and call that $p_t$. **IGPO** gives each search $p_{t+1} - p_t$, and the last turn its outcome. It needs the right answer, but no critic, judge or rollout.
#
# ### Exercise 1: information gain (4 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# `diff()` gives one number too few. The outcome goes in the last place.
# </details>


# %%
@checked
def information_gains(probabilities: Tensor, reward: float) -> Tensor:
    """chances: of the right answer, before each turn, (turns,). Return each turn's reward."""
    ### BEGIN SOLUTION
    return torch.cat([probabilities.diff(), torch.tensor([reward])])
    ### END SOLUTION


# %% [markdown]
# **Predict first:** all three facts are equally needed. Will they earn equal gains? Try reading the same page twice.


# %%
def gains_of(episodes: Episodes, context: Context) -> Tensor:
    probabilities = IGPO().answer_chances(Timeline(episodes), context)
    return torch.stack(list(map(information_gains, probabilities, episodes.rewards.tolist())))


def credits_at(actions: list[int]) -> dict[str, Tensor]:
    episode = policy.replay(task, [actions])
    true = exact_truth(task, policy, episode).advantages[0]
    return {"IGPO's reward": gains_of(episode, Context(task, policy))[0], "true advantage": true}


run_a_search(credits_at)

# %% [markdown]
# Each fact doubles the probability, so the last gets four times as much as the first. The gains are *rewards*, though, and not yet credit. Summed from a turn to the end, they telescope:
#
# $$\text{return from turn } t = (p_\text{last} - p_t) + R. \tag{1}$$
#
# Here $p_\text{last}$ is the probability just before the answering turn, and $p_t$ is a baseline. So what is new is $p_\text{last}$: a second outcome, with the luck of the guess taken out. It can rank a group in which every episode failed.
#
# The gains are small beside a reward of 1, and would be drowned by its noise. So each kind is first *standardised* within the group: its mean is subtracted, and it is divided by its standard deviation. With $z_{i,k}$ for the result at turn $k$ of episode $i$,
#
# $$\hat A_{i,t} = \sum_{k \ge t} z_{i,k}. \tag{2}$$
#
# The authors' code pools the two kinds by default. We use its option to keep them apart.
#
# > **IGPO.** For each group:
# > 1. Read the probability of the right answer before each turn, and take the gains.
# > 2. Standardise all the group's gains together, and its outcomes together.
# > 3. Credit each turn with the sum from there to the end.
#
# ### Exercise 2: your own IGPO (15 minutes, 10 lines)
#
# `IGPO().answer_chances(Timeline(episodes), context)` gives every $p_t$. Each turn is one column, and the last holds the outcome. Like the authors, divide by `std(correction=0) + 1e-6`.
#
# <details><summary>Hint</summary>
#
# For each group, treat `[:, :-1]` and `[:, -1:]` alike. To sum from the end, `flip`, `cumsum` and `flip` back.
# </details>


# %%
@checked
class YourIGPO(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """The batch may hold several groups. Return (episodes, turns)."""
        ### BEGIN SOLUTION
        probabilities = IGPO().answer_chances(Timeline(episodes), context)
        pairs = zip(probabilities, episodes.rewards.tolist(), strict=True)
        rewards = torch.stack([information_gains(*pair) for pair in pairs])
        scores = torch.zeros_like(rewards)
        for group_id in episodes.group_ids.unique():
            rows = episodes.group_ids == group_id
            for kind in (slice(0, -1), slice(-1, None)):
                pool = rewards[rows, kind]
                scores[rows, kind] = (pool - pool.mean()) / (pool.std(correction=0) + 1e-6)
        return scores.flip(1).cumsum(dim=1).flip(1)
        ### END SOLUTION


# %%
losers = policy.replay(task, [[0, 1, 7, 4], [5, 6, 7, 3], [2, 7, 7, 1]])

# %% tags=["drawing"]
found = YourIGPO().credit(losers, Context(task, policy))
assert not losers.success.any() and found[0, 0] > 0 > found[1, 0]
views.lens(
    task,
    policy,
    losers,
    {"your IGPO": YourIGPO(), "GRPO": GRPO()},
    caption="All three episodes fail, and IGPO still credits the one that read two facts. An "
    "action is the number of a page, or at the last turn the answer.",
)

# %% [markdown]
# The search is built for this method: the policy can already use facts, and a guess adds much luck to the reward. `course record search_credit` tunes each learning rate, and runs twenty fresh seeds.

# %%
comparison = arena.recorded_comparison("search_credit")
live = arena.live_run(comparison, "IGPO", YourIGPO(), episodes=profile.size(1200, smoke=8))

# %% tags=["drawing"]
assert comparison.gain("IGPO", "GRPO").low > 0 > comparison.gain("IGPO", "GRPO", "tokens").low
assert comparison.gain("IGPO", "GRPO", "tokens").value > 0.1
arena.learning_curves(
    comparison,
    "IGPO beats GRPO for equal episodes. Once its extra reading is counted it is still ahead on average, but not surely.",
    live,
)

# %% [markdown]
# Now take that assumption away. If the policy cannot yet use a fact, then reading one changes nothing, and only the outcome is left.

# %%
clueless = policies.FoggyPolicy(task, torch.zeros_like(task.logits))
perfect_search = clueless.replay(task, [[0, 1, 2, 0]])
unused = gains_of(perfect_search, Context(task, clueless))[0, :3]
assert not unused.any()
print("The gains for reading all three facts, if the policy ignores them:", unused)

# %% [markdown]
# ## Hindsight
#
# Instead of predicting the outcome from the action, predict the action from the outcome. Let $h(a \mid s)$ be the probability that the action in $s$ was $a$, *given that the episode was won*. With rewards of 0 or 1, Bayes' rule gives $h(a \mid s) = \pi(a \mid s)\, Q(s, a) / V(s)$. So
#
# $$A(s, a) = V(s) \left( \frac{h(a \mid s)}{\pi(a \mid s)} - 1 \right). \tag{3}$$
#
# An action deserves credit if winners took it more often than the policy does. If the outcome tells us nothing about it, the ratio is 1, and it gets none.
#
# ### Exercise 3: credit from hindsight (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# It is equation (3).
# </details>


# %%
@checked
def hindsight_advantages(values: Tensor, hindsight: Tensor, policy: Tensor) -> Tensor:
    """All three have the same shape. The last two are the probabilities of the actions taken."""
    ### BEGIN SOLUTION
    return values * (hindsight / policy - 1)
    ### END SOLUTION


# %% [markdown]
# On a table we can estimate $h$ by counting.
#
# ### Exercise 4: what the winners did (12 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# `states[:, None] == states` compares every two episodes at every turn. Keep only the pairs whose second episode won.
# </details>


# %%
@checked
def winners_choices(states: Tensor, actions: Tensor, won: Tensor) -> Tensor:
    """states, actions: (episodes, turns). won: (episodes,). For each turn, return the share of the
    winners in its state, at that turn, who took its action. Return 0 where there is no winner."""
    ### BEGIN SOLUTION
    in_my_state = states[:, None] == states
    winners = in_my_state & won[:, None]
    did_as_i_did = winners & (actions[:, None] == actions)
    return did_as_i_did.sum(dim=1) / winners.sum(dim=1).clamp(min=1)
    ### END SOLUTION


# %% [markdown]
# We use it on the three turns of reading, where the agent's own view of the state is all that we compare. The value is the share of that state's episodes that won. We count $\pi$ too, over all the episodes, so that the luck in what was tried cancels from the ratio.

# %%
rows = []
for count in (64, 512, profile.size(2048, smoke=64)):
    seen = policy.play(task, task.problems(count, 0), 1, seed=0)
    states, won = task.looks_like[seen.states[:, :3]], seen.success
    together = states[:, None] == states
    values = (together & won[:, None]).sum(dim=1) / together.sum(dim=1)
    hindsight = winners_choices(states, seen.tokens[:, :3], won)
    everyones = winners_choices(states, seen.tokens[:, :3], torch.ones_like(won))
    credit = hindsight_advantages(values, hindsight, everyones)
    broadcast = (seen.rewards - seen.rewards.mean())[:, None].expand_as(credit)
    true = exact_truth(task, policy, seen).advantages[:, :3].flatten()
    correlations = (torch.stack([c.flatten(), true]).corrcoef()[0, 1] for c in (broadcast, credit))
    rows.append([f"{count:,}", *map(float, correlations)])

# %% tags=["drawing"]
if profile.full_size:
    assert rows[-1][2] > rows[-1][1] + 0.25 and rows[0][2] < rows[1][2] < rows[2][2]
views.table(
    ["episodes counted", "broadcast credit", "hindsight credit"],
    [[count, f"{one:.2f}", f"{other:.2f}"] for count, one, other in rows],
    "With enough winners to count, hindsight follows the true advantage far better than the outcome "
    "does. These are correlations.",
)

# %% [markdown]
# On a table this is just $Q - V$ by counting, and it gains from pooling episodes. It becomes a new method when a model supplies $h$, as it must in text, where no state is seen twice. **HCAPO** hopes that a language model knows $h$ already. It puts the episode's outcome into each turn's prompt, and reads how likely the action then looks. If you have read chapter 18, that is its self-teacher, with the future for a hint.
#
# ## A critic that keeps old turns
#
# Chapter 06's critic learns from the newest batch alone, because a return says what *that* policy earned. Yet an agent's episodes are dear, and much in an old one is still true. In state $s$, action $a$ earned $r$ and led to $s'$. That is a fact about the environment, whoever chose $a$.
#
# **ArCHer** keeps such turns, and learns two things from them in alternation:
#
# $$Q(s, a) \leftarrow \text{the mean, over the stored turns that took } a \text{ in } s, \text{ of } r + \gamma\, V(s'), \tag{4}$$
#
# $$V(s) \leftarrow \sum_a \pi(a \mid s)\, Q(s, a). \tag{5}$$
#
# The old policy appears in neither. Only (5) needs a policy, and it uses today's. Learning about one policy from another's episodes is called **off-policy**. The credit is $Q - V$.

# %% tags=["drawing"]
views.diagram("archer")

# %% [markdown]
# We build it as a table, on a slippery frozen lake. The store has a row for each turn: its state, action, reward and next state. After an episode's last turn the next state is −1, and is worth nothing.
#
# The new step is to add numbers into a table when several go to one cell. `index_put` does that:

# %%
cells = torch.tensor([0, 0, 1]), torch.tensor([1, 1, 0])
print(torch.zeros(2, 2).index_put(cells, torch.tensor([0.5, 0.25, 1.0]), accumulate=True))

# %% [markdown]
# ### Exercise 5: back up Q (15 minutes, 7 lines)
#
# <details><summary>Hint</summary>
#
# Add up the targets in one table, and ones in another. Mind that `values[-1]` is a real entry.
# </details>


# %%
@checked
def backed_up(store: Tensor, values: Tensor, actions: int, gamma: float) -> Tensor:
    """store: floats, (turns, 4). values: (states,). Return (4) as (states, actions), with 0 for
    an action that was never tried."""
    ### BEGIN SOLUTION
    states, taken, following = store[:, [0, 1, 3]].long().T
    later = torch.where(following >= 0, values[following], 0.0)
    targets = store[:, 2] + gamma * later
    empty = torch.zeros(len(values), actions)
    totals = empty.index_put((states, taken), targets, accumulate=True)
    counts = empty.index_put((states, taken), torch.ones_like(targets), accumulate=True)
    return totals / counts.clamp(min=1)
    ### END SOLUTION


# %% [markdown]
# An untried action's 0 is no estimate, so (5) should average over the tried ones alone.
#
# ### Exercise 6: values under today's policy (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# Divide by the total weight of the tried actions, clamped away from zero.
# </details>


# %%
@checked
def policy_values(q: Tensor, tried: Tensor, policy: Tensor) -> Tensor:
    """All are (states, actions). Return (states,), with 0 where nothing was tried."""
    ### BEGIN SOLUTION
    weights = policy * tried
    return (weights * q).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-12)
    ### END SOLUTION


# %% [markdown]
# > **ArCHer's critic, as a table.** For each batch:
# > 1. Add its turns to the store, and drop any batch that is too old.
# > 2. From $V = 0$, repeat (4) and (5) `SWEEPS` times.
# > 3. Credit each of the batch's turns with $Q - V$.
#
# ### Exercise 7: your own ArCHer (20 minutes, 11 lines)
#
# <details><summary>Hint</summary>
#
# `transitions_of(episodes)` gives a batch's rows for the store. `context.policy.log_table()` is the policy's log-probabilities, (states, actions). `episodes.states` and `episodes.tokens` index your tables.
# </details>


# %%
@checked
class YourArCHer(Method):
    def __init__(self, memory: int = 32, gamma: float = 0.95) -> None:
        super().__init__(average="token")
        self.memory, self.gamma = memory, gamma  # It keeps `memory` batches, the newest included.
        self.batches = []

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        ### BEGIN SOLUTION
        self.batches.append(transitions_of(episodes))
        self.batches = self.batches[-self.memory :]
        store = torch.cat(self.batches)
        policy = context.policy.log_table().exp()
        tried = torch.zeros(policy.shape, dtype=torch.bool)
        tried[store[:, 0].long(), store[:, 1].long()] = True
        values = torch.zeros(len(policy))
        for _ in range(SWEEPS):
            q = backed_up(store, values, policy.shape[1], self.gamma)
            values = policy_values(q, tried, policy)
        return q[episodes.states, episodes.tokens] - values[episodes.states]
        ### END SOLUTION


# %% [markdown]
# Here is the test that matters. The old episodes come from a walker who moves at random. Today's policy is a different one, which leans down and to the right, and it has played only eight episodes.
#
# **Predict:** will the stranger's episodes help to credit those eight, or mislead?

# %%
lake = tasks.frozen_lake(3, slippery=True, horizon=20)
stranger = policies.TablePolicy(lake)
today = policies.TablePolicy(lake, torch.tensor([0, 1.5, 1.5, 0]).expand(9, 4))
fits = {old: [] for old in (0, 32, 256, 2048)}
for seed in range(profile.size(20, smoke=2)):
    fresh = today.play(lake, [0], 8, seed=seed)
    true = exact_truth(lake, today, fresh).advantages[fresh.mask]
    for old in fits:
        critic = YourArCHer(gamma=1.0)
        if old:
            critic.batches.append(transitions_of(stranger.play(lake, [0], old, 100 + seed)))
        credit = critic.credit(fresh, Context(lake, today))[fresh.mask]
        fits[old].append(float(torch.cosine_similarity(credit, true, dim=0)))

# %% tags=["drawing"]
scores = {old: arena.mean_score(torch.tensor(found).numpy()) for old, found in fits.items()}
if profile.full_size:
    assert scores[2048].low > 0.85 and scores[256].low > scores[0].high
views.table(
    ["the stranger's episodes in the store", "cosine of the credit to the truth"],
    [[f"{old:,}", arena.written(score, ".2f")] for old, score in scores.items()],
    "Another policy's episodes bring the credit close to today's truth. Twenty seeds, with 95% "
    "intervals.",
)

# %% [markdown]
# ### Where it breaks
#
# That store had tried everything many times. In training it starts empty, and it fills only with what the policy chooses. These runs are on the same lake, with each learning rate tuned. Turn-PPO is chapter 06's PPO, with a whole turn as one action.

# %% tags=["drawing"]
with_memory = arena.recorded_comparison("old_episodes")
assert (
    with_memory.gain("32 batches kept", "GRPO").low
    < 0
    < with_memory.gain("1 batch kept", "GRPO").low
)
arena.against_the_first(
    with_memory,
    "From a cold start, your critic beats GRPO with one batch kept. Keeping 32 brings no clear gain.",
)

# %% [markdown]
# One possible cause is that a long memory repeats the same early errors in every batch. The policy follows them, and stops trying the actions that would have corrected them. ArCHer's authors guard against that: they train the critics alone at first, keep two of each and trust the lower, and give them 50 updates for every 3 of the policy. The library's `archer` follows them, and works in text too.
#
# ### Discount by turns
#
# One detail matters in text. A turn is many tokens, and chapter 06's GAE discounts after every one. With $\gamma < 1$ a wordy command then seems to delay the reward more than a terse one, although the environment moved once for both. **POAD** fixes that by giving each token a discount of its own: $\gamma_t = \gamma$ at the end of a turn, and 1 inside it.
#
# $$\delta_t = r_t + \gamma_t\, v_{t+1} - v_t, \qquad \hat A_t = \delta_t + \gamma_t\, \lambda\, \hat A_{t+1}. \tag{6}$$
#
# ### Exercise 8: GAE with uneven discounts (10 minutes, 5 lines)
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
# The [list of methods](../docs/methods.md) says how ours depart from their sources, and has the relatives: Turn-PPO, SORL, SWEET-RL, TARL and Agent Lightning.
#
# ## Summary
#
# - Information gain needs no critic. It needs the right answer, and a policy that can use what it finds.
# - An action's advantage can be read from how much likelier it is among winners.
# - An old turn stays true, so Q can learn from it. Only V needs today's policy.
# - Time in an agent's world passes in turns. Discount by turns, or wordiness is charged as delay.
#
# ### Questions to think about
#
# **1.** In IGPO, $p_t$ is the policy's own belief. How might training raise the gains without better searching?

# %% [markdown]
# ### BEGIN SOLUTION
# By (1) the total gain is $p_\text{last} - p_0$, and an action can affect only the first term. That is the probability of the right answer, so raising it is what we want. The risk in text is that $p$ is measured on one wording of the answer. A turn that merely copies likely answers into the context raises it, whether or not the agent would then choose rightly.
# ### END SOLUTION

# %% [markdown]
# **2.** IGPO knows the secret, which the agent cannot see. Why is that allowed?

# %% [markdown]
# ### BEGIN SOLUTION
# The secret is used only to work out the credit, in training, just as the reward is. The policy never reads it, so nothing is missing at test time. The same holds for a critic that sees hidden facts, as SWEET-RL's does.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - We read the authors' code, and not the paper, for IGPO (arXiv 2510.14967), ArCHer (2402.19446) and POAD (2405.15821).
# - Our account is second-hand for Turn-PPO (2512.17008) and HCAPO (2603.08754).

# /// slides
# ## What will GRPO learn from these two searches?
# A secret has three binary digits. Three of eight pages each give one.
#
# The agent reads three pages, and then names the secret.
# - One episode reads two facts, guesses the last digit, and **loses**.
# - The other reads only blank pages, and **wins** by a guess.
#
# ## It learns to read blank pages
# ![Broadcast credit has the sign wrong]()
#
# ## IGPO rewards a turn for what it found out
# Let $p_t$ be the probability that the policy would answer rightly before turn $t$, if it had to.
# . . .
# A search gets $p_{t+1} - p_t$. The last turn gets the outcome $R$.
# . . .
# **All three facts are equally needed. Will they earn equal gains?**
#
# ## Each fact doubles the probability, so the last earns most
# ![A new fact raises the probability]()
# Notes: Read the same page twice. The repeat earns nothing, and the true advantage charges for it.
#
# ## The gains add up to an outcome without the luck
# $$(p_{t+1} - p_t) + (p_{t+2} - p_{t+1}) + \dots + R$$
# . . .
# $$= (p_\text{last} - p_t) + R$$
# . . .
# $p_t$ is a baseline. What is new is $p_\text{last}$, the probability just before the guess.
# Notes: IGPO standardises the gains and the outcomes apart before summing, or the outcome's noise would drown the gains.
#
# ## It can rank a group in which everyone failed
# ![All three episodes fail]()
#
# ## On the search, IGPO beats GRPO for equal episodes
# ![IGPO beats GRPO]()
#
# ## It needs a policy that can use what it finds
# Take a policy that ignores the pages when it answers.
# . . .
# ![The gains for reading all three]()
# Only the outcome is left.
#
# ## Hindsight predicts the action from the outcome
# Let $h(a \mid s)$ be the probability that the action was $a$, given a win.
# . . .
# By Bayes' rule, $h(a \mid s) = \pi(a \mid s)\, Q(s, a) / V(s)$.
# . . .
# $$A(s, a) = V(s) \left( \frac{h(a \mid s)}{\pi(a \mid s)} - 1 \right)$$
#
# An action earns credit if winners took it more often than the policy does.
#
# ## Counting winners gets close to the true advantage
# Correlations with the truth:
# ![With enough winners to count]()
# In text there is nothing to count. HCAPO shows the model the outcome instead.
#
# ## What in an old episode is still true?
# The policy has changed since the episode was played.
# - The return from a state $s$?
# - That action $a$, in $s$, earned $r$ and led to $s'$?
# . . .
# Only the second. It is a fact about the environment, whoever chose $a$.
#
# ## Q learns from old turns, and V uses today's policy
# $$Q(s, a) \leftarrow \text{the mean of } r + \gamma\, V(s') \text{ over stored turns}$$
# . . .
# $$V(s) \leftarrow \sum_a \pi(a \mid s)\, Q(s, a)$$
# . . .
# The old policy appears in neither. The credit is $Q - V$.
#
# ## ArCHer replays its store after every batch
# ![ArCHer keeps old turns]()
#
# ## A stranger's episodes sharpen today's credit
# Today's policy has played eight episodes. The stranger moved at random.
# ![Another policy's episodes]()
#
# ## From a cold start, a long memory does not pay
# ![From a cold start]()
# It may repeat its early errors, until the policy stops trying what would correct them.
#
# ## Discount by turns, or wordiness looks like delay
# Three turns, and then a reward of 1. The discount is 0.95, and $\lambda$ is GAE's.
#
# POAD discounts only between turns. Turn-PPO treats a turn as one action.
# ![POAD removes]()
#
# ## What to remember
# - Information gain takes the luck of a guess out of the reward.
# - An advantage can be read from what the winners did.
# - An old turn stays true. Only V needs today's policy.
# ///
