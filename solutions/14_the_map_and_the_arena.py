# /// chapter
# part = "Putting it together"
# question = "Which method should you use, and can you invent a better one?"
# activity = "Place the field's methods on a map, test the advice on choosing one, and enter your own"
# lecture_minutes = 60
# all_minutes = 110
# remark = "Inventing an estimator takes another hour or more."
# objectives = "Place a paper on the map. Score an estimator fairly. Choose a method for a budget. Report on a method of one's own."
# misconceptions = "*Better credit means faster learning.* Not for equal tokens. *Winning where one tuned is evidence.* Only held-out tasks are."
# discuss = "How would you cheat the arena, and which score would expose you? Which of its findings would you bet on at a billion weights?"
# ///

# %% [markdown]
# # 14 · The map and the arena
#
# You have built the course's seven main methods (GRPO, VinePPO, RREDCoT, SP³O, GiGPO, AgentPRM and DelTA) and several of their relatives. The literature has dozens more. Each paper tests its own method on its own tasks, mostly by final accuracy, which cannot say whether the credit was right. This chapter puts the methods on one **map**, and puts those we built through one test, the **arena**. Then you enter a method of your own.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - place a new paper on the map, and say what its method needs and costs;
# - score an estimator without being fooled by its scale, its ties or its noise;
# - choose a method for your own task and budget, and test a piece of published advice;
# - invent an estimator, and report on it fairly.
# </details>
#
# You need chapters 04 to 13, though their summaries will do.

# %% [markdown]
# ## A puzzle
#
# Here are three completions to one problem, which we wrote ourselves. The arithmetic is modulo 10, as before, so the first is right. The second makes three mistakes. Two methods give it credit, and we count the tokens that each spends on doing so.
#
# **Predict:** one of the two is plainly nearer the truth. If both may spend the same number of tokens on training, which ends with the better model?

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.arena.suite import BENCHMARKS
from course.arena.views import against_cost, scoreboard
from course.chapters.experiments.the_map_and_the_arena import (
    HEADER,
    RATES,
    VARIANTS,
    WITHOUT_A_GRAPH,
    rungs,
    tests_of_the_branches,
)
from course.chapters.figures.the_map_and_the_arena import MethodMap, decision_tree
from course.chapters.frame import begin_chapter, checked
from course.credit import CORE_METHODS, Context, rloo_advantages
from course.credit.episode_level.grpo import GRPO, RLOO
from course.credit.further.stitch import Stitch
from course.credit.method import Method
from course.credit.survey import empty_cells, load_map
from course.credit.vineppo import VinePPO
from course.episodes import Episodes
from course.truth import gradient_of

profile = begin_chapter(14)

# %%
task, policy = tasks.ArithmeticChains(length=3), policies.load_language_policy()
problem = tasks.Chain(start=1, operations=("+3", "*7", "-4"))
results_written = ([4, 8, 4], [5, 8, 3], [5, 5, 1])
group = policy.replay(task, problem, [task.write(problem, w) for w in results_written])
print(task.prompt(problem) + "\n\n".join(group.completions))

# %%
context = Context(task, policy)
credits = {"GRPO": GRPO().credit(group, context)}
assert context.cost.generated_tokens == 0
credits["VinePPO"] = VinePPO(whiten=False).credit(group, context)
truth = context.truth(group)

# %% tags=["drawing"]
views.lens(
    task,
    policy,
    group,
    credits,
    truth,
    row=1,
    caption="This completion's second mistake happens to undo its first, and its third loses it. "
    f"VinePPO sees all three, for {context.cost.generated_tokens} tokens of rollouts. GRPO sees "
    f"none, and needs only the group's own {group.mask.sum()} tokens.",
)

# %% [markdown]
# Keep your answer. First, a look at what else there is to choose from.
#
# ## The map
#
# Zhang's survey (2026) sorts 47 methods by two questions. The first is **granularity**: does a number go to each token, to a segment of text, to a step of working, to a turn, or to one agent of a team? The second is where the number comes from, which is one of chapter 02's five families: Monte Carlo, TD, a model as judge, game theory or information.
#
# We have added a row for whole episodes, a column for methods that we could not place, and the course's methods that the survey lacks. Every method has a card. The cards are model-written, and each says what was read for it.
#
# **Predict first:** which corners will be empty? Then click on a few methods. The blue ones are built here. A number is that of a chapter, and the [manual](../docs/methods.md) describes the methods that no chapter teaches.

# %% tags=["drawing"]
MethodMap("Each card gives a method's idea and its price. Click on a name, or use the list.")

# %%
surveyed = [entry for entry in load_map() if entry.placed_by == "survey"]
empty, unplaced = empty_cells(surveyed), sum(not entry.family for entry in surveyed)
assert (len(surveyed), len(empty)) == (47, 8)
print(f"Our second-hand account of the survey gives no family for {unplaced} of the 47.")
print(f"The rest leave {len(empty)} of 25 cells empty:")
print("\n".join(f"  {granularity}, {family}" for granularity, family in empty))

# %% [markdown]
# An empty cell can mean several things.
#
# - **It is too dear.** A judge that writes a verdict on every token would write far more than the policy does.
# - **It is an accident of labelling.** No method is listed under turns and Monte Carlo, yet that is just what VinePPO does in our text world. The survey files GiGPO under steps, although its steps are turns. Many cards end with such a doubt, and some of the methods without a family may belong in these cells.
# - **Nobody had got there yet.** The cell for segments judged by a model is empty among the 47. RREDCoT, which came out after the survey, fits it.
#
# So the map is an index, not a theory. Nor does it say which method is any good.
#
# ## What each method is for
#
# Each chapter built a task to suit its method, and set it against its paper's own baseline. There were three rungs to climb: the **mechanism** is visible on one episode, the paper's **diagnostic** is reproduced, and **learning** is faster.

# %% tags=["drawing"]
views.table(
    HEADER,
    [method.row() for method in rungs()],
    "All six do what they were made for, DelTA only with its second proxy, and four learn faster "
    "for it. Each figure is a gain over the baseline on ten fresh seeds, with its 95% interval. "
    "Learning is for equal episodes.",
)

# %% [markdown]
# Those were **demonstrations**, each on its method's home ground. To choose among methods we need a **comparison**, on tasks that were fixed beforehand.
#
# ## The arena
#
# The arena has seven tasks whose true credit we can compute, each with a weak, a middling and a strong policy. Five are **tabular**, like those of chapter 02, and we call their mean `tables`. A *fork* is a step where the wrong action loses the episode, and a *slip* loses it by chance.

# %% tags=["drawing"]
views.table(
    ["task", "what it is"],
    [[name, event.about] for name, event in BENCHMARKS.items()],
    "Each task is there to expose one weakness. GRPO and the oracle alone set its difficulty.",
)

# %% [markdown]
# An estimator sees only what a real method could. It may sample, roll out and score, and pays in tokens for all of it. Writing a token counts once, and so does each reading, so GRPO pays twice for every token: to sample it, and to learn from it. We ask three things of it. Is its **credit** right? Is its **gradient** right? And does it **learn** more, for the same episodes and for the same tokens?
#
# Scoring is less simple than it sounds. Multiplying all credit by ten only changes the learning rate, so it must change no score. Most steps hardly matter, so a plain share of right signs would mostly count noise. And a method may give zero credit, which is neither right nor wrong. With estimates $\hat A_t$ and true credit $A_t$, our **sign accuracy** is
#
# $$\frac{\sum_t |A_t| \cdot \tfrac12\big(1 + \operatorname{sign} \hat A_t \operatorname{sign} A_t\big)}{\sum_t |A_t|}. \tag{1}$$
#
# ### Exercise 1: sign accuracy (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `sign()` gives −1, 0 or 1, so a step earns 0, ½ or 1. Take the mean of that, weighted by `truth.abs()`.
# </details>


# %%
@checked
def sign_accuracy(credit: Tensor, truth: Tensor) -> Tensor:
    """Both are (steps,). Return a scalar between 0 and 1."""
    ### BEGIN SOLUTION
    earned = (1 + credit.sign() * truth.sign()) / 2
    return (earned * truth.abs()).sum() / truth.abs().sum()
    ### END SOLUTION


# %%
true_by_step = group.step_totals(truth.advantages)[1]
for name, credit in credits.items():
    accuracy = sign_accuracy(group.step_totals(credit)[1], true_by_step)
    print(f"{name} on the puzzle's completion: {accuracy:.2f}")

# %% [markdown]
# Two more scores grade the credit. **Rank correlation** asks whether a batch's steps are put in the right order. **Decisive step found** is how often the step that mattered most in an episode gets the highest credit, if it helped, or the lowest, if it harmed. Ties are broken at random, so broadcast credit does as well as a guess.
#
# Now the gradient. Each of $n$ batches gives an update $\hat g_i$. We report the **cosine of one update** to the true gradient $g$, and the **cosine of the mean update**, from which the noise is gone.
#
# To see why an update is off, remove its part along the true gradient, whose length is only a matter of scale, and call the rest $e_i$. Its spread is noise. Its mean is the **bias**, the vector $b = \mathbb{E}[e_i]$, which is not a baseline.
#
# We want $\|b\|^2$. The obvious estimate, the squared length of their mean, is too large, because it includes each $e_i \cdot e_i$, which is positive even for pure noise. Different batches are independent, so $\mathbb{E}[e_i \cdot e_j] = \mathbb{E}[e_i] \cdot \mathbb{E}[e_j] = \|b\|^2$ whenever $i \ne j$, and we use only those:
#
# $$\widehat{\|b\|^2} = \frac{1}{n(n-1)} \sum_{i \ne j} e_i \cdot e_j. \tag{2}$$
#
# ### Exercise 2: bias without the noise (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Scale the true gradient to length 1, and subtract each update's projection on it. `rest @ rest.T` then holds every product, with the unwanted ones on its diagonal.
# </details>


# %%
@checked
def squared_bias(updates: Tensor, true_gradient: Tensor) -> Tensor:
    """updates: (batches, weights). true_gradient: (weights,). Return (2), which can be negative."""
    ### BEGIN SOLUTION
    direction = F.normalize(true_gradient, dim=0)
    rest = updates - (updates @ direction)[:, None] * direction
    products, count = rest @ rest.T, len(updates)
    return (products.sum() - products.trace()) / (count * (count - 1))
    ### END SOLUTION


# %% [markdown]
# RLOO is unbiased, as chapter 05 showed, so it makes a good test. We divide by an update's mean squared length, which removes the scale.

# %%
event = BENCHMARKS["luck"]
walker, true_gradient = event.policy("middling"), event.true_gradient("middling")
on_luck, found = Context(event.task, walker, prompts=2, group_size=4), []


def one_update() -> Tensor:
    batch = on_luck.sample()
    return gradient_of((RLOO().credit(batch, on_luck) * walker.logprobs(batch)).sum(), walker)


for _ in range(profile.size(100, smoke=2)):
    updates = torch.stack([one_update() for _ in range(8)])
    mean, size = updates.mean(dim=0), updates.square().sum(dim=1).mean()
    obvious = mean.square().sum() - (mean @ F.normalize(true_gradient, dim=0)) ** 2
    found.append([obvious, squared_bias(updates, true_gradient), size])
obvious, yours, size = torch.tensor(found).mean(dim=0)
print(f"From 8 batches, the obvious estimate of RLOO's bias is {obvious / size:.3f} on average.")
print(f"Yours is {yours / size:z.3f}.")
if profile.full_size:
    assert obvious / size > 0.08 and abs(yours / size) < 0.02

# %% [markdown]
# ### First, the controls
#
# A test deserves no trust until it gives the right answer where we know it. A **control** is an entry whose scores we know beforehand. From here on we read the results of `course record arena`. Brackets give 95% intervals over seeds, unless they are too narrow to show. The column *bias* is $\|b\|^2$ as a share of an update's mean squared length, and *variance* is the noise's share. What they leave lies along the true gradient. Only a cosine says whether that part points forwards.

# %%
results = arena.load_results()
score = results.score
controls = ["oracle", "negated", "random", "rloo", "grpo", "grpo_times_10"]

# %% tags=["drawing"]
assert all(
    score(n, "tables", "bias").low < 0 < score(n, "tables", "bias").high for n in controls[:4]
)
assert score("rloo", "tables", "variance").low > score("oracle", "tables", "variance").high > 0.5
arena.score_table(
    results,
    "tables",
    "The controls behave as theory says. The oracle is perfect and its negation perfectly wrong, "
    "random credit is at chance, and ten times GRPO is GRPO. Even the oracle's update is half "
    "noise, since it sees only eight episodes.",
    ["sign", "rank", "decisive", "expected_cosine", "bias", "variance"],
    controls,
)

# %% [markdown]
# Now the entries of the core chapters. A name such as `ppo, lam=0` is a method with one option changed. `delta` has the first proxy, the paper's default. `stitch` and `ledger` are ours, and come later. *Mean success* is averaged over a run that trains the weak policy on a fixed budget of episodes, from 32 to 120 small batches. *Gap closed* rescales that, with GRPO at 0% and the oracle at 100%. *Success for equal tokens* has a fixed budget of tokens instead, about what GRPO spends. Whatever a method fits beforehand is its *one-off cost*, and comes out of neither budget. The [arena's manual](../docs/arena.md) defines the rest.
#
# **Predict first:** switch from "mean success" to "success for equal tokens". Who will fall furthest?

# %% tags=["drawing"]
entered = [name for name in results.entries if name not in ("negated", "grpo_times_10")]
scoreboard(results, "The order depends on the question. Lines are 95% intervals.", entered)

# %% [markdown]
# ## Signal against cost

# %%
published = [name for name in CORE_METHODS if name not in ("stitch", "ledger", "oracle")]
shown = [
    "grpo",
    "oracle",
    "dapo",
    "ppo",
    "vineppo",
    "rredcot",
    "sp3o",
    "gigpo",
    "agentprm",
    "delta",
]

# %% tags=["drawing"]
for name in ("tables", "reasoning"):
    able = [method for method in published if results.scores(method, name)]
    assert max(able, key=lambda method: score(method, name, "decisive").value) == "vineppo"
assert score("delta", "world", "decisive").high > score("vineppo", "world", "decisive").value
against_cost(
    results,
    "decisive",
    "On `tables` and `reasoning`, VinePPO finds the decisive step most often, at about twenty times "
    "GRPO's cost. On `world`, DelTA does as well for far less. Up and to the left is better.",
    shown,
)

# %% tags=["drawing"]
for name in ("tables", "reasoning", "world"):
    assert results.lead("vineppo", "grpo", name).low > 0
    assert results.lead("vineppo", "grpo", name, "tokens").high < 0
against_cost(
    results,
    "success",
    "For the same episodes, VinePPO learns more than GRPO on every kind of task. Each point is "
    "mean success over the budget, and its bar is a 95% interval.",
    shown,
)

# %% tags=["drawing"]
assert score("agentprm", "tables", "one_off_cost").low > 9
against_cost(results, "success_by_tokens", "For the same tokens, it learns less.", shown)

# %% [markdown]
# That answers the puzzle. VinePPO's credit is better, and each update achieves more. But for the price of one of those GRPO makes about twenty. So ask which is scarce for you: problems and checks of their answers, or tokens.
#
# SP³O and AgentPRM also pay in advance, which these figures leave out. On `tables`, AgentPRM's PRM costs ten times the whole budget. A long run would spread that thinly.
#
# ## A decision tree, tested
#
# Our source for the survey, a review of it, gives five questions. They are meant to rule methods *out*, and to leave the choice among the rest to your budget.
#
# 1. Can a rule check the outcome, and are the episodes long?
# 2. Does each action get a signal of its own?
# 3. Does an episode fall into clear turns?
# 4. Is there a budget for rollouts, and is **replay**, playing on again from an earlier state, cheap and deterministic?
# 5. Do several agents share the result?
#
# Two of the answers come from later chapters. A **hindsight** method, as in chapter 20, judges a step by what is known once the episode has ended. The one that we test is [HCAPO](../docs/methods.md#hcapo). **Shapley credit**, in chapters 19 and 21, is a part's average contribution to every subset of the other parts. We test it on `team`, a task for three agents.
#
# Tick the answers for a problem that you care about.

# %% tags=["drawing"]
decision_tree(
    "Questions 2 and 3 choose the unit, and question 4 the estimator. The questions are the "
    "review's. The wording, and the choice among our own methods, are ours."
)

# %% [markdown]
# Advice like this is seldom tested. For each branch we take a task that sends us down it, and measure a gain that should be above zero if the branch is right. A *lead* is in mean success, and a *cosine* is that of one update to the true gradient.
#
# **Predict first:** which branch will fail?

# %% tags=["drawing"]
branches = tests_of_the_branches(profile.size(10, smoke=2))
verdicts = [
    "holds" if s.low > 0 else "reversed" if s.high < 0 else "not shown" for *_, s in branches
]
if profile.full_size:
    failing = [name for (name, *_), v in zip(branches, verdicts, strict=True) if v == "reversed"]
    assert failing == ["4. Replay is not deterministic: TD"] and verdicts.count("holds") >= 7
assert results.lead("grpo", "ppo", "reasoning", "tokens").low > 0
views.table(
    ["branch", "the test", "result (95% interval)", "verdict"],
    [[a, b, arena.written(s, "+.2f"), v] for (a, b, s), v in zip(branches, verdicts, strict=True)],
    "Most of the tree holds. Each row is one test on one small task.",
)

# %% [markdown]
# "Holds" means only that this one gain is above zero. With no budget for rollouts PPO beats VinePPO, for instance, but GRPO beats both.
#
# The branch that fails is the demand for a deterministic replay. Luck makes each rollout noisier, but their mean is still the true value. What VinePPO cannot do without is the *budget*, and a state that can be restored.
#
# ## What we would do
#
# Start with GRPO, and tune its learning rate. Leave it only when a row below describes you, and then [compare the two](../docs/compare.md) on your own task.

# %% tags=["drawing"]


def over_grpo(method: str, task_name: str, budget: str = "episodes") -> str:
    lead = results.lead(method, "grpo", task_name, budget)
    return f"{arena.written(lead, '+.2f')} on {task_name}"


assert results.lead("rredcot", "grpo", "reasoning").high < 0
assert results.lead("agentprm", "grpo", "hidden").high < 0
assert all(results.lead(n, "grpo", "world").low < 0 for n in ("gigpo", "agentprm", "sp3o"))
views.table(
    ["if", "try", "its lead over GRPO", "but beware of", "its lead there"],
    [
        [
            "problems are scarce, and tokens cheap",
            "VinePPO",
            over_grpo("vineppo", "reasoning"),
            "a budget of tokens",
            over_grpo("vineppo", "reasoning", "tokens"),
        ],
        [
            "you have solutions, and few ways to be right",
            "RREDCoT",
            "see chapter 08",
            "good routes that the solutions lack",
            over_grpo("rredcot", "reasoning"),
        ],
        [
            "an agent revisits states",
            "GiGPO",
            over_grpo("gigpo", "world"),
            "text that never repeats",
            over_grpo("gigpo", "reasoning"),
        ],
        [
            "the real reward is dear, or you will search",
            "AgentPRM",
            over_grpo("agentprm", "world"),
            "outcomes that it cannot see",
            over_grpo("agentprm", "hidden"),
        ],
        [
            "each state shows how things are going",
            "SP³O",
            over_grpo("sp3o", "world"),
            "a critic that is slow to learn",
            over_grpo("sp3o", "reasoning"),
        ],
    ],
    "Every method buys its credit with tokens or with an assumption. Only VinePPO's lead is clear "
    "in the arena, so the other rows rest on their own chapters. Leads are in mean success, for "
    "equal episodes unless the row says tokens, with 95% intervals.",
)

# %% [markdown]
# Our models have about 115,000 weights, or are tables, so take this as a list of what to test. Two studies ask the arena's question of real agents, and both are sobering. According to summaries, **QVal** compares 21 ways of scoring single steps by how well they order actions by estimated $Q$, and simply prompting a model does best on average. ***Credit Without Ground Truth*** replays an agent's steps to find those that mattered, and neither judges nor the model's own probabilities pick them better than chance.
#
# ## Beyond the papers
#
# We can see the true credit, so we can use it to *design* an estimator. The goal is to close 80% of the gap between GRPO and the oracle, at no more than twice GRPO's cost. What is left unused in the episodes that we already have?
#
# ### Join equal states
#
# Look again at the puzzle. After line b, the first two completions both stand at $x = 8$. They came by different routes, but from there on they face the same problem, so each is a *free rollout* for the other. Join all the episodes wherever their states are equal, and they become a graph, with an **edge** for each step taken. Each edge has a reward $r$ and leads to a state $s'$. Start every estimate $\hat V$ at 0, and give each state a mean over the edges that leave it:
#
# $$\hat V(s) \leftarrow \operatorname*{mean}_{\text{edges from } s} \big(r + \gamma\, \hat V(s')\big). \tag{3}$$
#
# Repeat that **sweep** until the values settle, and credit each step with its TD error, $r + \gamma \hat V(s') - \hat V(s)$. GiGPO also matches states, but it judges a step by its own episode's ending. Here a step is judged by the rollouts of *every* episode that it leads to. Ren et al. published these values as CRBC (Cross-Rollout Bellman Closure), which credits an action with $\hat Q - \hat V$. We call the variant with the TD error **Stitch**.
#
# ### Exercise 3: one sweep (10 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# `torch.zeros_like(values).index_add(0, origins, x)` adds up `x` for each state. Do it once for the edges' worth and once to count them, and clamp the counts at 1.
# </details>


# %%
@checked
def sweep(values: Tensor, origins: Tensor, targets: Tensor, rewards: Tensor) -> Tensor:
    """Equation (3) with γ = 1. values: (states,). The others: (edges,), of which the first two
    hold the numbers of states. Return the new values, with 0 where no edge leaves."""
    ### BEGIN SOLUTION
    totals = torch.zeros_like(values).index_add(0, origins, rewards + values[targets])
    counts = torch.zeros_like(values).index_add(0, origins, torch.ones_like(rewards))
    return totals / counts.clamp(min=1)
    ### END SOLUTION


# %%
paths = [["start", *map("{} after {}".format, found, "abc"), "end"] for found in results_written]
states = list(dict.fromkeys(state for path in paths for state in path))
numbered = torch.tensor([[states.index(state) for state in path] for path in paths])
origins, targets = numbered[:, :-1], numbered[:, 1:]
rewards, values = F.pad(group.rewards[:, None], (3, 0)), torch.zeros(len(states))
for _ in range(4):
    values = sweep(values, origins.flatten(), targets.flatten(), rewards.flatten())
for path, row in zip(paths, values[origins], strict=True):
    print("   ".join(f"{state}: {v:.2f}" for state, v in zip(path, row, strict=False)))

stitched = group.spread(rewards + values[targets] - values[origins])

# %% tags=["drawing"]
assert torch.allclose(stitched, Stitch(gamma=1, episode_weight=0).credit(group, context))
assert torch.equal(group.step_totals(stitched)[1, :3].sign(), true_by_step[:3].sign())
views.lens(
    task,
    policy,
    group,
    credits | {"Stitch": stitched},
    truth,
    row=1,
    caption="From three completions and no rollouts, Stitch gets all three signs right. We chose "
    "these completions so that they meet. Sampled ones often do not.",
)

# %% [markdown]
# The library's `Stitch` adds a discount of 0.95, so that going round in circles costs something, a fading memory of earlier batches, and a tenth of the episode's own advantage. Here are three ways to improve it. The first two make our estimator, **Ledger**.
#
# ### Take out luck, and keep the memory fresh
#
# Stitch credits a step with where it happened to lead. CRBC averages over every time that the same *action* was taken in that state, which estimates $Q(s, a)$ and leaves luck out. Ledger does the same.
#
# Old edges still tell the truth about the world, but they were chosen by an old policy. So Ledger weights each action by its latest probability, and not by how often it was taken:
#
# $$\hat Q(s, a) = \operatorname*{mean}_{\text{edges of } (s, a)} \big(r + \gamma\, \hat V(s')\big), \qquad \hat V(s) = \frac{\sum_a \pi(a \mid s)\, \hat Q(s, a)}{\sum_a \pi(a \mid s)}. \tag{4}$$
#
# The sums run over the actions that have been tried. The credit is $\hat Q - \hat V$.
#
# ### Join states that mean the same
#
# Free text never comes back to a state. (Stitch gets round that on chains by matching a line's number and its last two tokens, which is knowledge of our task.) Yet "7 × 7 = " is the same *decision* in any problem, and the model knows it: chapter 13's hidden state $h$ is nearly the same there.
#
# So where the graph says nothing, Ledger calls two tokens $i$ and $j$ alike if their hidden states are close and they turn the same way from what was expected:
#
# $$k(i, j) = \max\big(0, \cos(h_i, h_j)\big)^8 \; d_i \cdot d_j. \tag{5}$$
#
# Here $d$ is chapter 01's gradient in the logits, the chosen token's one-hot vector less the probabilities. We scale it by the largest probability, which quietens mere wording. The power of 8 leaves only close matches. Such a measure of likeness is called a **kernel**.
#
# Ledger remembers the last 128 episodes, and gives each episode $\tau$ a number $w_\tau$. A token's credit is the sum of those numbers, weighted by its likeness to their tokens:
#
# $$\hat A_i = \sum_\tau w_\tau \sum_{j \in \tau} k(i, j). \tag{6}$$
#
# It chooses the $w_\tau$ so that each episode's credits add up to about its reward, less the mean, with a penalty on large credits. This is *kernel ridge regression*. It costs one more reading of the batch.
#
# ### Spend a few rollouts where the policy is unsure
#
# Two rollouts in each episode still fit the budget: one just before its least likely token, and one just after.
#
# ### Develop on some tasks, and test on the others
#
# A method that is tuned on a test will pass it. So only `long`, `luck` and arithmetic chains serve for development. In the table, "the graph alone" is (4) on one batch, and each row below it adds one thing.

# %% tags=["drawing"]
tried = experiments.load_recording("ledger_development")
best = {
    (variant, name): float(tried.curves(f"{variant} on {name}", "success").mean(axis=0).max())
    for variant in VARIANTS
    for name in RATES
    if name != "chains" or variant not in WITHOUT_A_GRAPH
}
assert best["with a memory", "luck"] > best["Stitch", "luck"] + 0.05
assert best["and meaning: Ledger", "chains"] > best["Stitch", "chains"]
assert all(best["and two rollouts", n] < best["and meaning: Ledger", n] + 0.01 for n in RATES)
views.table(
    ["mean success", *RATES],
    [[v, *(f"{best[v, n]:.2f}" if (v, n) in best else "–" for n in RATES)] for v in VARIANTS],
    "The graph helps on tables, meaning helps in text, and the rollouts add nothing. These are "
    "development runs, on 6 to 12 seeds at the best of two or three rates, so they flatter every "
    "row. A dash: Ledger builds no graph for a single completion.",
)

# %% [markdown]
# The least likely token is usually a choice that does not matter: being *unsure* is not being *decisive*. Ledger therefore uses no rollouts. The arena's other five tasks are **held out**: they had no say in its design.

# %% tags=["drawing"]
rows = []
for name in BENCHMARKS:
    scores = {method: results.scores(method, name) for method in ("ledger", "stitch")}
    closed = [arena.written(found.get("gap_closed"), ".0%") for found in scores.values()]
    use = "developed" if name in ("long", "luck") else "held out"
    lead = arena.written(results.lead("ledger", "grpo", name), "+.2f")
    rows.append([name, use, f"{scores['ledger']['cost'].value:.1f}", lead, *closed])
    assert scores["ledger"]["cost"].high < 2
assert score("ledger", "lake", "gap_closed").value > 0.8
assert all(results.lead("ledger", "grpo", t).low < 0 for t in ("hidden", "reasoning", "world"))
assert score("stitch", "lake", "gap_closed").value > 0.8
assert score("stitch", "reasoning", "gap_closed").high < 0
views.table(
    ["task", "use", "cost, GRPO = 1", "lead over GRPO", "gap closed", "by Stitch"],
    rows,
    "Ledger meets the goal on one held-out task, and misses it on three. For equal episodes, with "
    "95% intervals. A dash means that "
    "GRPO leaves no clear gap to close.",
)

# %% [markdown]
# So the goal is not met. On `lake`, where one problem recurs and its states can be seen, Ledger's estimate just passes 80%, with a wide interval, and Stitch does as well. On `reasoning` Stitch does harm and Ledger does not, but in text, and where the state is hidden, we cannot tell Ledger's learning from GRPO's. The gain from meaning on chains does not carry over, which is what held-out tasks are for.
#
# Its credit is better than its learning.

# %% tags=["drawing"]
assert score("ledger", "world", "decisive").low > score("vineppo", "world", "decisive").high
arena.score_table(
    results,
    "world",
    "On `world`, Ledger finds the decisive step more often than VinePPO, for far less.",
    ["decisive", "cost"],
    ["grpo", "vineppo", "ledger"],
)

# %% [markdown]
# Bear in mind that grading flatters a memory, since the policy stands still and the problems recur.
#
# Little here is new. The graph is CRBC's, and behind that is the textbooks' batch TD(0). Several other methods, listed in the references, also join episodes where their states match. Fitting rewards to sums of gradients is the episodic *natural actor-critic*. What we add is the memory, the kernel, and the test.

# %% [markdown]
# ## Open problems, as projects
#
# The survey ends with problems that it regards as open. Each has a small version that you can start on today.
#
# | Problem | A project | A result would be |
# |---|---|---|
# | Very long episodes | Grade GiGPO and Stitch on `fork_chain` as the horizon grows from 40 to 1,000. | How the cosine falls with length, for each |
# | Hidden state and memory | Give Stitch states that include recent actions. | A gain on `hidden`, with no loss on `lake` |
# | What compute can buy | Spend VinePPO's rollouts only where Ledger's credit is large. | Success against cost, from 1 to 20 times GRPO's |
# | From small models to large | Run Ledger on a pretrained model. | Whether hidden states still pick out the same decision |
# | No checkable answer | Flip a share of the rewards, as a poor judge would. | Whether finer credit helps more, or less, as the judge gets worse |
# | Credit for exploring | In `TextWorld(hidden=True)`, find the true credit of opening an empty box. | A definition of credit under which looking is not blamed |
# | Teams | Extend chapter 21's team so that the roles speak several times. | Whether replaying without a role still pays for itself |
#
# ## Your turn
#
# ### Exercise 4: invent an estimator (an hour, or a term)
#
# This one has no answer to check against, except the arena's. The class below runs as it stands, on the *quick suite*, a smaller version of the arena. Its idea is that a token counts for more if the policy was unsure of it. Replace that with your own. The [manual](../docs/arena.md#what-an-estimator-may-use) shows how to work in steps, roll out and learn.
#
# Before you start, write down which tasks you will develop on, and leave the others alone until you have finished.
#
# <details><summary>Hint</summary>
#
# Find a task where the scoreboard has everyone far from the oracle, and ask what its episodes reveal that nobody uses. Or combine two entries that win for different reasons. A method's `collect` chooses its batch, and its `credit` scores it: try DAPO's `collect` with Stitch's `credit`.
# </details>


# %%
class Mine(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        rewards = episodes.per_episode(episodes.returns)
        advantages = rloo_advantages(rewards, episodes.per_episode(episodes.group_ids))
        doubt = 1 - episodes.logprobs.exp()
        return episodes.broadcast(advantages) * doubt


# %% tags=["drawing"]
mine = arena.run_arena(Mine, tasks=["luck"], workers=2, progress=False)  # About ten seconds.
arena.score_table(
    mine,
    "luck",
    "Your estimator, on the quick suite. If it fails, the cause is given here. With so few "
    "seeds, trust only large differences.",
)

# %% [markdown]
# Notice that the starting idea more than triples "decisive step found", and leaves the cosine and the learning where they were. A single score is easy to raise, so read them together.
#
# When you are ready, save the class and its imports as `mine.py`, and run these in a terminal. The first scores it on every task, and writes a report. The second trains the tiny Qwen3 with it, and with `--model` any other.
#
# ```
# python run.py arena --estimator mine.py:Mine --suite full --out runs/arena-full
# python run.py train mine.py:Mine --out runs/mine
# ```
#
# ## Summary
#
# - The map sorts methods by the unit that gets credit and by where the number comes from. Its cells are rough.
# - A fair score ignores scale, says how ties count, and keeps noise apart from bias. Check it on controls first.
# - Better credit and faster learning are different things. Rollouts buy more from each episode, and on small budgets less from each token.
# - Joining states that are equal, or that mean the same, improves credit for little cost. Develop on some tasks, and report the others: on ours, learning was clearly faster only on `lake`.
#
# ### Questions to think about
#
# **1.** On `reasoning`, DAPO's sign accuracy is well above GRPO's, as the cell below shows. Yet both give every token of a completion the same number, by the same formula. How can that be?

# %%
for method in ("dapo", "grpo"):
    print(f"{method}: {arena.written(score(method, 'reasoning', 'sign'), '.2f')}")

# %% [markdown]
# ### BEGIN SOLUTION
# They are graded on different episodes. In a zero-variance group GRPO gives zero credit, which earns half, although the steps still have true credit. DAPO throws such groups away and samples others, and is graded on what it keeps. It pays for that under "cost". No score means much without the cost beside it.
# ### END SOLUTION

# %% [markdown]
# **2.** Stitch's values are computed from the same episodes that they then judge. Suppose that no two episodes ever meet after the start, and $\gamma = 1$. What credit does (3) give? Is that a problem?

# %% [markdown]
# ### BEGIN SOLUTION
# Every later state has one edge, so its value is its own episode's reward. The whole of the reward minus the group's mean then lands on the first step, and every other step gets zero, whichever of them mattered. That is badly biased: later steps are never trained. Only the tenth of the episode's advantage reaches them. Expect this on free-form text, where states hardly ever recur. Expect false joins there too, since unrelated lines can end in the same two tokens.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - C. Zhang (2026), *From Reasoning to Agentic: Credit Assignment in Reinforcement Learning for Large Language Models*, arXiv 2604.09459. We read its abstract and its companion repository. The cells, the trade-offs, the open problems and the five questions come to us second-hand, through a review. The repository has a different tree, which we did not test.
# - J. Peters and S. Schaal (2008), *Natural Actor-Critic*. We did not open it, so our account is second-hand.
# - R. Sutton and A. Barto (2018), *Reinforcement Learning: An Introduction*, section 6.3, for batch TD(0). We read only the section's opening.
# - Ren et al., *Cross-Rollout Bellman Closure for Long-Horizon Agentic Reinforcement Learning*, arXiv 2609.35082, the source of CRBC. Our account is second-hand, from notes on the paper, as it is for G2PO (2606.22995), RewardFlow (2603.18859) and RTMC (2604.11037).
# - Stitch's other relatives: GraphGPO (arXiv 2605.26684), from summaries; and SALT (2510.20022), from its abstract.
# - S. Hernández-Gutiérrez et al. (2026), *QVal*, arXiv 2606.32034, and H. Zhang (2026), *Credit Without Ground Truth*, arXiv 2608.19760. We know both from summaries.

# /// slides
# ## Two methods give credit to one failed completion
# ![second mistake happens to undo]()
# Notes: Switch between GRPO, VinePPO and the truth. The arithmetic is modulo 10. Ask them to find the three mistakes first.
#
# ## Which method ends with the better model?
# On that completion, VinePPO sees all three mistakes. GRPO sees none.
#
# But VinePPO pays for its rollouts, and GRPO needs only the completions.
#
# **Vote:** both may spend the same number of *tokens* on training. Which model ends better?
# Notes: Write the count on the board. We come back to it once we have a fair way to measure.
#
# ## A map sorts the methods by two questions
# Zhang's survey places 47 methods.
#
# **What gets a number?** A token, a segment, a step, a turn, or one agent of a team.
# . . .
# **Where does it come from?** Monte Carlo, TD, a model as judge, game theory or information.
# . . .
# Why does no method have a judge mark every token?
# . . .
# The judge would write far more than the policy does.
# Notes: Open the map in the notebook, and click on a few cards. Other gaps are accidents of labelling: VinePPO in our text world is Monte Carlo on turns, yet that cell is empty. The map is an index, and not a theory.
#
# ## Each method looks good on its home ground
# Each chapter built a task to suit its method, and climbed three rungs.
#
# 1. The **mechanism** is visible on one episode.
# 2. The paper's **diagnostic** is reproduced.
# 3. **Learning** is faster, for four of the six.
# . . .
# Those are *demonstrations*. To choose, we need a *comparison*, on tasks fixed beforehand.
#
# ## The arena has seven tasks whose true credit we know
# ![expose one weakness]()
# Notes: The first five are tabular, and we call their mean "tables". A fork is a step where the wrong action loses the episode. A slip loses it by chance.
#
# ## We grade the credit, the gradient and the learning
# **Credit.** Are the signs right, and the order? Is the **decisive step**, the one that mattered most, picked out?
# . . .
# **Gradient.** What is an update's cosine with the true one? How much of it is bias, and how much noise?
# . . .
# **Learning.** What is the mean success over a run, for equal episodes and for equal tokens?
# Notes: An estimator sees only what a real method could, and pays in tokens for all that it writes and reads. The notebook's scoreboard sorts every entry by any of these.
#
# ## Is the share of right signs a fair score?
# Step $t$ has the estimate $\hat A_t$ and the true credit $A_t$.
# . . .
# No. Most steps hardly matter, and a credit of zero is neither right nor wrong.
# . . .
# So weigh each step by $|A_t|$, and give half marks for zero. That is **sign accuracy**:
#
# $$\frac{\sum_t |A_t| \cdot \tfrac12\big(1 + \operatorname{sign} \hat A_t \operatorname{sign} A_t\big)}{\sum_t |A_t|}$$
# Notes: Multiplying all credit by ten changes only the learning rate, so it must change no score.
#
# ## Noise can pass for bias
# Take $n$ updates. Remove each one's part along the true gradient, and call the rest $e_i$. The **bias** is $b = \mathbb E[e_i]$.
# . . .
# The squared length of their mean includes each $e_i \cdot e_i$, which is positive even for pure noise.
# . . .
# Batches are independent, so use only the products of different ones:
#
# $$\widehat{\|b\|^2} = \frac{1}{n(n-1)} \sum_{i \ne j} e_i \cdot e_j$$
# Notes: Students test this on RLOO, which is unbiased. The obvious estimate finds a bias, and this one finds none.
#
# ## First, check the scores on entries that we know
# ![The controls behave]()
# Notes: Ask for each row before you read it. Bias and variance are shares of an update's mean squared length.
#
# ## VinePPO finds the decisive step, at twenty times the cost
# ![finds the decisive step most often]()
# Notes: A step is found if it gets the highest credit when it helped, or the lowest when it harmed. "Tables" is the mean of the five tabular tasks.
#
# ## For the same episodes, VinePPO learns more than GRPO
# ![For the same episodes]()
#
# ## For the same tokens, VinePPO learns less than GRPO
# ![For the same tokens]()
# Notes: That settles the vote. For the price of one of VinePPO's updates, GRPO makes about twenty. Ask which is scarce in their own work: problems, or tokens.
#
# ## Which piece of this advice will fail a test?
# | If | then use |
# |---|---|
# | episodes are long | finer credit |
# | each action gets its own signal | TD |
# | you can pay for rollouts | Monte Carlo |
# | replay from a state is not deterministic | TD, and not rollouts |
# | several agents share the result | each one's share of the reward |
# Notes: These are five of the branches of a decision tree, from a review of the survey. Take a vote. The notebook tests every branch on a task that sends us down it.
#
# ## Rollouts do not need a deterministic replay
# The advice says that on the task `luck`, PPO should beat VinePPO. For equal episodes, it loses.
# . . .
# Luck makes each rollout noisier. Their mean is still the true value.
# . . .
# What VinePPO needs is the *budget*, and a state that can be restored.
# Notes: Most of the tree holds. Each row of the notebook's table is one test on one small task.
#
# ## Start with GRPO, and leave it only for a reason
# | If | try | but beware of |
# |---|---|---|
# | problems are scarce | VinePPO | a budget of tokens |
# | you have solutions | RREDCoT | routes that they lack |
# | an agent revisits states | GiGPO | text that never repeats |
# | the real reward is dear | AgentPRM | outcomes that it cannot see |
# | states show how things are going | SP³O | a slow critic |
# Notes: Only VinePPO's lead is clear in the arena. The other rows rest on their own chapters, and our models are tiny. Take this as a list of what to test.
#
# ## What do these three completions leave unused?
# The problem is +3, ×7, −4 from $x = 1$, modulo 10. We may not sample any more.
#
# | Completion | after a | after b | after c | reward |
# |---|---|---|---|---|
# | 1 | 4 | 8 | 4 | 1 |
# | 2 | 5 | 8 | 3 | 0 |
# | 3 | 5 | 5 | 1 | 0 |
# . . .
# After b, completions 1 and 2 both stand at 8. **Each is a free rollout for the other.**
#
# ## Stitch joins episodes wherever their states are equal
# Each step is an **edge** from a state $s$ to $s'$, with a reward $r$. The discount is $\gamma$.
# . . .
# Start each value $\hat V$ at 0, and repeat until they settle:
#
# $$\hat V(s) \leftarrow \operatorname*{mean}_{\text{edges from } s} \big(r + \gamma\, \hat V(s')\big)$$
# . . .
# A step's credit is its TD error, $r + \gamma \hat V(s') - \hat V(s)$.
# Notes: Work the last slide's graph on the board. The state "8 after b" is worth a half, and "5 after a" a quarter. The values are those of CRBC, by Ren et al.
#
# ## With no rollouts, Stitch gets all three signs right
# Choose Stitch, and compare it with the truth.
# ![Stitch gets all three signs]()
# Notes: Ask what happens if no two completions ever meet. All the credit then lands on the first step.
#
# ## Ledger takes out luck, and joins states that are alike
# Stitch credits a step with where it happened to lead. **Ledger** averages over every time that the *action* was taken there.
# . . .
# It remembers old episodes, and weights each action by its latest probability.
# . . .
# Free text never returns to a state. But "7 × 7 =" is the same *decision* in any problem, so Ledger matches tokens by their hidden states.
# Notes: The match is a kernel, and the credit comes from kernel ridge regression. It costs one more reading of the batch.
#
# ## Will Ledger meet its goal on tasks that it never saw?
# **Gap closed** is success, on a scale with GRPO at 0% and the oracle at 100%.
#
# **The goal:** close 80% of the gap, at no more than twice GRPO's cost.
#
# We developed it on `long`, `luck` and arithmetic chains. The arena's other five tasks are **held out**.
#
# On how many of the five will it succeed?
#
# ## Ledger meets the goal on one held-out task
# ![meets the goal on one held-out]()
# Notes: On lake the interval is wide, and Stitch does as well. The gain from meaning on chains does not carry over. That is what held-out tasks are for.
#
# ## Its credit is better than its learning
# On `world`, we cannot tell Ledger's learning from GRPO's. Yet:
# ![Ledger finds the decisive step more often]()
# Notes: Grading flatters a memory, since the policy stands still and the problems recur. A single score is easy to raise, so read them together.
#
# ## Your turn: enter an estimator of your own
# ```python
# class Mine(Method):
#     def credit(self, episodes, context):
#         ...  # One number for each token.
#
# arena.run_arena(Mine, tasks=["luck"])
# ```
# Write down first which tasks you will develop on. Leave the others alone until you have finished.
# Notes: Suggest a task on which everyone is far from the oracle. What do its episodes reveal that nobody uses?
#
# ## What to remember
# - A fair score ignores scale, and keeps noise apart from bias. Check it on controls.
# - Better credit and faster learning are different things. Ask which budget is held equal.
# - Joining states improves credit for little cost.
# - Develop on some tasks, and report the others.
# ///
