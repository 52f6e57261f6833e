# /// chapter
# question = "Should compute go into training, or into choosing among completions?"
# activity = "Train three verifiers, search a tree, and weigh search against training"
# lecture_minutes = 55
# all_minutes = 130
# remark = "It needs 05c, 12 and 16."
# objectives = "Train three kinds of verifier. Read pass@N as a ceiling. Run a tree search. Count the cost of search beside that of training."
# misconceptions = "*A majority is usually right.* Not when mistakes are habits. *A verifier that ranks well is a safe reward.* RL makes completions that it has never seen."
# discuss = "What plays the part of execution in your own field? When would you pay for search on every question?"
# ///

# %% [markdown]
# # 17 · Verifiers and search
#
# Training is one way to turn compute into right answers. The other is to leave the model as it is, sample many completions, and choose among them. At test time there is no answer to check against, so the choosing needs a *learned* verifier, which is a **reward model**. Spending compute in this way is called **test-time scaling**. This chapter builds three verifiers, searches with them, and then turns what search finds back into training data.

# %% [markdown]
# ## A puzzle
#
# We sample 32 completions to each of 64 held-out chains of eight steps. About a quarter of them are right. The simplest way to choose needs no verifier: take the answer that occurs most often. That is **majority voting**.
#
# **Predict:** how often will the majority of 32 be right? And how often will at least one of the 32 be?

# %%
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course import arena, experiments, policies, training, views
from course.chapters.experiments import verifiers_and_search as study
from course.chapters.experiments.verifiers_and_search import (
    SIZES,
    TASK,
    Proposer,
    SelfImprovement,
    trees_of,
)
from course.chapters.figures.verifiers_and_search import grow_the_tree
from course.chapters.frame import begin_chapter, checked
from course.credit.episode_level.rlhf import RLHF
from course.rewards.mcts import Search
from course.rewards.models import fit_verifier, outcome_loss, process_loss, step_labels
from course.tasks.execution import Claim, is_sound

profile = begin_chapter(17)

# %% [markdown]
# ### Exercise 1: a weighted vote (8 minutes, 3 lines)
#
# Each completion adds its weight to its answer. With all weights 1, this is majority voting.
#
# <details><summary>Hint</summary>
#
# `answers[:, :, None] == answers[:, None]` says which completions agree. Sum the weights of each completion's allies, and give an unreadable completion a total of minus infinity.
# </details>


# %%
@checked
def weighted_vote(answers: Tensor, weights: Tensor) -> Tensor:
    """Both are (problems, completions). An answer of -1 is unreadable, and must not win.
    Return each problem's winning answer. A tie goes to the earlier completion."""
    ### BEGIN SOLUTION
    support = ((answers[:, :, None] == answers[:, None]) * weights[:, None]).sum(dim=2)
    winners = support.masked_fill(answers < 0, -math.inf).argmax(dim=1, keepdim=True)
    return answers.gather(1, winners)[:, 0]
    ### END SOLUTION


# %%
policy = policies.load_language_policy()
pool = study.held_out_pool(policy, profile.size(64, smoke=2), seed=5)
one, *_, all_32 = study.selection_points(pool, {}, weighted_vote)
sound = torch.tensor(list(map(is_sound, pool.problems, pool.completions)))
lucky = (pool.success & ~sound).sum() / pool.success.sum()
if profile.full_size:
    assert all_32["majority"] < one["majority"] + 0.05 and all_32["pass@N"] > 0.85 > 0.1 < lucky
print(f"One completion: {one['majority']:.2f}. The majority of 32: {all_32['majority']:.2f}.")
print(f"At least one of 32: {all_32['pass@N']:.2f}.")
print(f"{lucky:.0%} of the right answers were reached by wrong steps.")

# %% [markdown]
# Voting gains nothing. It works when a model's mistakes scatter, and this model's are habits: it makes the same one more often than not. Yet a right completion is nearly always among the 32. That figure is **pass@N**, lab 05c's pass@k for $N$ completions. It is the ceiling for any way of choosing, and the distance to it is what a verifier can earn.
#
# Notice also the right answers with wrong steps, in which two mistakes cancel. We found them by **execution**: a small evaluator reads each line, and works it out from the result before it. It accepts only digits and arithmetic signs, in a short expression. A model's text is never run as Python.
#
# ## Three verifiers
#
# We will use execution to make labels, and then pretend that it is not available at test time, as it would not be for a proof. All three verifiers start from the tiny Qwen3, see the same 1,024 completions, and get 300 updates.
#
# An **outcome reward model** (ORM), or outcome model, reads the whole completion, and learns whether its answer was right. A **process reward model** (PRM), or process model, gives a probability at the end of every line, and learns whether that line follows from the one before. Both use the cross-entropy loss. The process model gets nine labels from a completion, where the outcome model gets one.

# %%
labelled = study.labelled_completions(profile.size(study.LABELLED, smoke=8), seed=5)
updates = profile.size(study.UPDATES, smoke=2)
outcome_model = fit_verifier(outcome_loss, labelled, updates, 5, study.BATCH)
process_model = fit_verifier(process_loss, labelled, updates, 5, study.BATCH)

# %% [markdown]
# A **generative verifier** (Zhang et al., 2024) has no new output layer. It stays a language model, is asked whether the work is right, and its score is the probability of the token "yes". So it can *reason* first, by writing out its own working. And since the reasoning is sampled, it can do so several times and average the results, which is a vote.
#
# Ours checks one line at a time. We teach it two manners with TRL's `SFTTrainer`: to answer at a glance, or to redo the step and then answer.

# %%
generative = study.fit_generative(labelled, updates, seed=5)
rows = []
for claim in [Claim(7, "*7", 9), Claim(7, "*7", 1), Claim(7, "*7", 4)]:
    (glance, _), (votes, reasonings) = (generative.opinions([claim], n) for n in (0, 8))
    question = f"{claim.before} {claim.operation} ends in {claim.after}"
    rows.append([question, f"{glance.item():.2f}", reasonings[0], f"{votes.mean():.2f}"])

# %% tags=["drawing"]
views.table(
    ["claim", "P(yes) at a glance", "a reasoning", "mean P(yes) after 8 reasonings"],
    rows,
    "Only the first claim is true. The verifier can reason rightly and still give the wrong "
    "verdict, on a slip that it has seldom met.",
)

# %% [markdown]
# To rank whole completions by their steps, we need one number. A completion is sound only if every step is, so we multiply.


# %%
def all_steps_right(probabilities: Tensor, real: Tensor) -> Tensor:
    """chances: that each step is right, (completions, steps). real: false on padding. Return (completions,)."""
    return probabilities.where(real, 1.0).prod(dim=1)


# %%
def by_process(completions: Any) -> Tensor:
    return all_steps_right(
        process_model.after_steps(completions).sigmoid(), completions.step_lengths > 0
    )


fluke = pool.select([int((pool.success & ~sound).float().argmax())])
opinions = {
    "execution": step_labels(fluke)[0],
    "process": process_model.after_steps(fluke).sigmoid()[0],
    "generative": generative.step_chances(fluke, study.VOTES)[0],
}

# %% tags=["drawing"]
lines = [line.split(") ")[-1].strip("<answer/> ") for line in fluke.completions[0].split("\n")]
views.captioned(
    views.credit_strip(lines, opinions, heading="line"),
    f"A right answer by wrong steps, starting from x={fluke.problems[0].start}. The outcome model "
    "is taught to call this completion good. The other two are taught to find the lines marked 0.",
)

# %% [markdown]
# **Predict:** put the three in order, for best-of-N. Can the process model reach pass@N?

# %%
judged = generative.step_chances(pool, study.VOTES)
scores = {
    "outcome": outcome_model(pool),
    "process": by_process(pool),
    "generative": all_steps_right(judged, pool.step_lengths > 0),
}
live = list(study.selection_points(pool, scores, weighted_vote))

# %% tags=["drawing"]
selection = experiments.load_recording("verifiers")


def recorded(name: str) -> Tensor:
    return torch.tensor(selection.curves("best of N", name))


ceiling = views.Line("pass@N", SIZES, recorded("pass@N").mean(dim=0), dashed=True)
names = ["majority", *scores]
assert sorted(names, key=lambda name: recorded(name)[:, -1].mean()) == names
if profile.full_size:
    assert live[-1]["generative"] > live[-1]["outcome"] + 0.2
views.plot(
    views.Panel(
        [*(views.band(k, SIZES, recorded(k)) for k in names), ceiling],
        "N",
        "success",
        "five seeds",
        "x",
        (0, 1),
    ),
    views.Panel(
        [views.Line(k, SIZES, [point[k] for point in live]) for k in names],
        "N",
        "success",
        "this run",
        "x",
        (0, 1),
    ),
    caption="Verifiers that judge steps turn samples into success, and the outcome model barely "
    "does. Bands are 95% intervals. The process model's quality varies widely between seeds.",
    alt="From 0.27 at N = 1, pass@N rises to 0.94 at N = 32, the generative verifier to 0.79, the "
    "process model to 0.59 and the outcome model to 0.31. Majority voting falls to 0.22.",
)

# %%
kinds = {
    "the ceiling": "pass@N",
    "outcome": "outcome",
    "process": "process",
    "generative, at a glance": "at a glance",
    "generative, one reasoning": "one reasoning",
    "generative, eight reasonings": "generative",
}
if profile.full_size:
    at_32 = {name: recorded(name)[:, -1] for name in kinds.values()}

# %% tags=["drawing"]
if profile.full_size:
    assert (at_32["one reasoning"] > at_32["at a glance"]).all()
    assert (at_32["generative"] - at_32["one reasoning"]).abs().max() < 0.02
views.table(
    ["best of 32", "right", "right, and sound"],
    [
        [
            kind,
            *(
                "{:.2f} ± {:.2f}".format(*experiments.mean_interval(recorded(k)[:, -1]))
                for k in (name, f"{name}, sound")
            ),
        ]
        for kind, name in kinds.items()
    ],
    "Reasoning helps the generative verifier, and voting adds nothing more. "
    "Verifiers of steps choose almost no lucky completions, so their ceiling is the lower one.",
)

# %% [markdown]
# The outcome model has the hardest job: from one bit, it must discover that a completion is a list of steps, and which of them matter. That is the credit assignment problem again. The ranking is not a fair contest of designs, though. Each verifier down the list is *told* more, and our generative one is also handed each step neatly cut out. A program rejects malformed lines for it, and checks that the answer copies the last result. Voting can help only when reasonings differ, and on steps this small the verifier nearly always reasons the same way.
#
# ## Gaming a process model
#
# A process model looks like the answer to this whole course, since it marks every step. So let us train on it. We use its score as the only reward.
#
# **Predict:** the reward is the product of the steps' probabilities. What is the easiest way to make a product of numbers below 1 large? And what if the reward were their sum?

# %%
points, completions = zip(
    *study.gaming_curve(RLHF(by_process), profile.size(study.GAMING_STEPS, smoke=1), seed=5),
    strict=True,
)
favourite = int(by_process(completions[-1]).argmax())
print(completions[-1].observations[favourite] + completions[-1].completions[favourite][:150])
for name in ("reward", "success", "lines"):
    print(f"{name}: from {points[0][name]:.2f} to {points[-1][name]:.2f}")

# %% tags=["drawing"]
gaming = experiments.load_recording("gamed_verifier")


def gamed(name: str, way: str) -> Tensor:
    return torch.tensor(gaming.curves("sum and product", f"{name}, {way}"))


def every_seed(*wanted: tuple[str, str, str]) -> list[views.Line]:
    return [
        views.Line("" if seed else label, gamed("step", way)[0], curve, colour=colour)
        for colour, (label, name, way) in enumerate(wanted)
        for seed, curve in enumerate(gamed(name, way))
    ]


assert (gamed("reward", "product")[:, -1] > 0.5).all()
assert (gamed("success", "product")[:, -1] < 0.15).sum() == 3
assert (gamed("lines", "product")[:, -1] < 8).sum() == 3
assert (gamed("lines", "sum")[:, -1] > 9.5).sum() == 1
views.plot(
    views.Panel(
        every_seed(("reward", "reward", "product"), ("success", "success", "product")),
        "step",
        "on held-out problems",
        "rewarding the product",
    ),
    views.Panel(
        every_seed(("product", "lines", "product"), ("sum", "lines", "sum")),
        "step",
        "lines in a completion",
        "a whole completion has nine",
    ),
    caption="The process model's reward rises in all five runs, and in three of them success collapses. "
    "Under the product, some runs learn to leave lines out. Under the sum, one learns to pad.",
    alt="Left: reward climbs from 0.25 to between 0.5 and 1, while success mostly sinks. Right: "
    "completions shrink, in one run to a single line, and one run under the sum grows to 13 lines.",
)

# %% [markdown]
# The process model was asked whether each line is right, and almost never saw a malformed completion, such as the run's favourite printed above. One line of nonsense has only one chance to be marked down. A completion of nine lines can fool it too, with mistakes that it has not met. Best-of-N was safe because it could only choose among the starting model's completions. RL can make new kinds. The common remedy is to keep the checked outcome in the reward, and to let the process model only shift credit between steps.
#
# ## Searching line by line
#
# Best-of-N throws away seven good lines because the eighth was bad. A process model can step in sooner. As in chapter 12, a **beam search** keeps a few paths, extends each by several sampled lines, and keeps the best of the results. A path's score is the product of its lines' probabilities.
#
# Our model often samples the same line twice. Copies would fill the beam, and leave it nothing to fall back on. So among a path's candidates, only the first of each kind counts.
#
# ### Exercise 2: a beam over lines (20 minutes, 11 lines)
#
# Search all the problems at once. A line is a whole number here, and equal lines have equal numbers. `propose(paths)` takes the paths so far, (problems, kept, lines so far). It returns the sampled next lines and the probability that each is right, both (problems, kept, candidates). Begin with one empty path for each problem.
#
# <details><summary>Hint</summary>
#
# Compare a path's candidates with each other, as in exercise 1. `tril(-1)` keeps the comparisons with earlier ones, and a repeat can be given a score of 0. Flatten the last two axes before `topk`. A winner's place, divided by the number of candidates, tells you its parent.
# </details>


# %%
@checked
def beam_over_lines(propose: Proposer, problems: int, lines: int, width: int) -> Tensor:
    """Keep `width` paths, which is at most the number of candidates.
    Return each problem's best path, as integers, (problems, lines)."""
    ### BEGIN SOLUTION
    paths, scores = torch.zeros(problems, 1, 0, dtype=torch.long), torch.ones(problems, 1)
    rows = torch.arange(problems)[:, None]
    for _ in range(lines):
        proposed, probabilities = propose(paths)
        repeats = (proposed[..., :, None] == proposed[..., None, :]).tril(-1).any(dim=3)
        totals = (scores[..., None] * probabilities).masked_fill(repeats, 0.0)
        scores, places = totals.flatten(1).topk(width)
        parents = places // proposed.shape[2]
        chosen = proposed.flatten(1)[rows, places]
        paths = torch.cat([paths[rows, parents], chosen[..., None]], dim=2)
    return paths[:, 0]
    ### END SOLUTION


# %% [markdown]
# **Predict:** you can afford eight samples of each line. With the same process model, which does best: eight whole completions, two paths with four candidates each, or one path with eight?

# %%
chains, by_beam = pool.problems[:: SIZES[-1]], {}
for width, candidates in [(2, 4), (1, 8)]:
    proposer = Proposer(policy, process_model, chains, candidates)
    by_beam[width] = proposer.success(beam_over_lines(proposer, len(chains), 9, width))
of_eight = live[SIZES.index(8)]["process"]
if profile.full_size:
    assert by_beam[1] > max(of_eight, by_beam[2])
print(f"The best of eight whole completions: {of_eight:.2f}.")
print(f"Two paths with four candidates: {by_beam[2]:.2f}. One path with eight: {by_beam[1]:.2f}.")

# %% [markdown]
# One path does best. Our model's mistakes are habits, so four candidates often hold no right line. And a mistake shows in the line that makes it, so there is little reason to keep a second path. Width is for tasks in which a line proves good or bad only later. This is one process model on 64 problems, so ignore small differences.
#
# ## Searching a tree
#
# A beam never returns to a path that it has dropped. A tree keeps them all. In **Monte Carlo tree search** (MCTS), a node is a completion so far, and its children are candidates for the next line. A **rollout** now means one walk from the root, and not chapter 07's continuation from a prefix. It repeats two moves until the completion ends.
#
# 1. If the node has no children yet, **expand** it: sample four next lines, and merge any that are equal.
# 2. **Select** a child.
#
# Then it **backs up**: every node on the path gets one more visit, and adds +1 to its total for a right answer or −1 for a wrong one. A node's $Q$ is its total over its visits $n$. Selection takes the child with the highest
#
# $$\mathrm{UCT} = Q + c \sqrt{\frac{\ln n_\text{parent}}{n}}, \tag{1}$$
#
# where the second term favours children that have seldom been tried. The number $c$ weighs that bonus, and ours is 2. UCT stands for upper confidence bound for trees.


# %%
def uct(total: float, visits: int, parent_visits: int, c: float) -> float:
    """One child's priority. It may have no visits yet. Its parent has at least one."""
    if visits == 0:
        return math.inf
    return total / visits + c * math.sqrt(math.log(parent_visits) / visits)


# %% [markdown]
# Now put the moves together. To leave expansion aside, take a tree that is already grown: the puzzle's 32 completions to a problem, merged for as long as they agree. The search sees an outcome only when it reaches that leaf.
#
# ### Exercise 3: select and back up (15 minutes, 11 lines)
#
# <details><summary>Hint</summary>
#
# Keep two plain lists, and remember each rollout's path. A node that you enter for the first time has no visits yet, so pass 1 as `parent_visits`. Change the counts only once you have reached a leaf.
# </details>


# %%
@checked
def walk_the_tree(
    children: list[list[int]], outcomes: list[float], rollouts: int, c: float
) -> Tensor:
    """children[i] lists node i's, and the root is 0. outcomes[i] is ±1 if i is a leaf. A tie goes
    to the earlier child. Return (2, nodes): the totals in row 0, and the visits in row 1."""
    ### BEGIN SOLUTION
    totals, visits = [0.0] * len(children), [0] * len(children)
    for _ in range(rollouts):
        path = [0]
        while options := children[path[-1]]:
            parent_visits = max(1, visits[path[-1]])
            priorities = [uct(totals[i], visits[i], parent_visits, c) for i in options]
            path.append(options[priorities.index(max(priorities))])
        for node in path:
            totals[node] += outcomes[path[-1]]
            visits[node] += 1
    return torch.tensor([totals, visits])
    ### END SOLUTION


# %% [markdown]
# **Predict:** we allow 32 rollouts in each tree. What will go wrong at $c = 0$, and what at $c = 20$?

# %%
grown, explored = trees_of(pool), {}
for c in (0, 2, 20):
    at_the_root = [walk_the_tree(*tree, 32, c)[0, 0] for tree in grown]
    share_right = (1 + torch.stack(at_the_root) / 32) / 2
    explored[c] = float((share_right > 0).float().mean()), float(share_right.mean())

# %% tags=["drawing"]
if profile.full_size:
    assert explored[0][0] + 0.1 < explored[2][0] and explored[20][1] + 0.1 < explored[2][1]
views.table(
    ["c", "trees in which a right answer is found", "rollouts that end in one"],
    [[str(c), *(f"{share:.0%}" for share in found)] for c, found in explored.items()],
    "With no bonus the search sticks to lines that have failed. With too much, it makes little "
    "use of what it finds. Each row is 32 rollouts in each of the puzzle's trees.",
)

# %% [markdown]
# The library's search expands its nodes as it goes. **rStar-Math** (Guan et al., 2025) has the model write each step as code, and drops the steps that fail to run. We drop the lines that fail under execution.
#
# **Predict first:** with answers alone, how many rollouts pass before the search finds a right one? Does a line's $Q$ say whether that line is right? Then switch execution on.

# %%
[chain] = TASK.problems(1, seed=8)
searches = {
    "with answers alone": Search(TASK, policy, executes=False, priority=uct),
    "with execution": Search(TASK, policy, priority=uct),
}
trees = {name: [s.run([chain], n)[0] for n in range(1, 7)] for name, s in searches.items()}
grow_the_tree(trees)

# %% [markdown]
# A sound line can have a low $Q$, because of mistakes made after it. So a $Q$ from a few rollouts is a poor *label*. But between two siblings, the one that led to a right answer is probably the better. rStar-Math therefore trains a **process preference model** on pairs of siblings, with chapter 16's Bradley-Terry loss. At each node with several children it pairs the two best children that led to a right answer with the two worst that did not.
#
# ### Exercise 4: pairs of steps (10 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Sort the siblings by $Q$. Filter that order by `won`, and take its first two. Filter it by `~won`, and take its last two.
# </details>


# %%
@checked
def sibling_pairs(q: Tensor, won: Tensor) -> Tensor:
    """Both are (siblings,). Return booleans, (siblings, siblings): true if the row is chosen
    over the column. There may be fewer than two of either kind."""
    ### BEGIN SOLUTION
    order = q.argsort(descending=True, stable=True)
    pairs = torch.zeros(len(q), len(q), dtype=torch.bool)
    pairs[order[won[order]][:2, None], order[~won[order]][-2:]] = True
    return pairs
    ### END SOLUTION


# %% [markdown]
# ## Rounds of self-improvement
#
# Now close the loop. In each round we search 32 new training problems, with eight rollouts each. We fine-tune a policy on the two best right completions from every tree so far, and fit a preference model to all the pairs, both through TRL. From the third round the preference model steers the search: its score, squeezed between −1 and 1 by a tanh, counts as a new node's first visit.
#
# We run this with execution, and with answers only. On chains only one next line is sound, so execution leaves a single path and nothing to steer. UCT and the steering matter only in the second case.
#
# We test in two ways. The policy answers **alone**. Or it **searches**, with no execution and no answers: it samples eight candidates for each line, and takes the one that the preference model likes best. Here are two rounds with your functions, and four from the recording.

# %%
improving = SelfImprovement(seed=5, priority=uct, choose_pairs=sibling_pairs)
for _ in range(profile.size(2, smoke=1)):
    improving.play_round(*profile.size((), smoke=(8, 0, 1)))
    grades = improving.grades(profile.size(128, smoke=2))
    found = f"{len(improving.completions)} completions and {len(improving.pairs)} pairs"
    print(f"With {found}: {grades['alone']:.2f} alone, and {grades['search']:.2f} with search.")
if profile.full_size:
    assert grades["search"] > grades["alone"] > 0.3

# %%
rounds, beside = (
    experiments.load_recording("self_improvement"),
    arena.recorded_comparison("grpo_for_search"),
)
grpo_tokens = np.linspace(0, 150_000, 31)

# %% tags=["drawing"]
grpo_success = np.array([run.success_at(grpo_tokens, "tokens", 0.8) for run in beside.runs("GRPO")])


def by_round(name: str, title: str, with_guide: bool = False) -> views.Panel:
    lines = [views.band("GRPO, alone", grpo_tokens / 1000, grpo_success)]
    for label in ("with execution", "answers only"):
        spent = rounds.curves(label, "tokens") + with_guide * rounds.curves(label, "guide_tokens")
        tokens = spent.mean(axis=0) / 1000
        lines.append(views.band(label, tokens, rounds.curves(label, name)))
    return views.Panel(
        lines, "thousands of tokens spent on learning", "held-out success", title, ylim=(0, 1.1)
    )


if profile.full_size:
    executed, unchecked = (
        rounds.curves(k, "alone")[:, -1] for k in ("with execution", "answers only")
    )
spent = rounds.curves("with execution", "tokens")[:, -1].mean()
if profile.full_size:
    level = np.interp(spent, grpo_tokens, grpo_success.mean(axis=0))
    assert unchecked.max() < executed.min() and abs(executed.mean() - level) < 0.05
assert rounds.curves("with execution", "search")[:, 1].mean() > 0.8
views.plot(
    by_round("alone", "the policy alone"),
    by_round("search", "with search at test time", True),
    caption="With execution, the rounds end level with GRPO on the same tokens. With answers only, "
    "they fall far behind. Each marker is a round. Bands are 95% intervals over five seeds, or "
    "ten for GRPO, whose runs end at 0.8.",
    alt="Left: GRPO rises from 0.25 to 0.8, the rounds with execution to 0.78, and those with "
    "answers only to 0.55. Right: with execution, success is 0.81 after one round and ends at 0.9.",
)

# %% [markdown]
# The axis counts every token of a completion that a model writes, reads or is trained on, on the way to that round's policy. The right panel adds the training of that round's own preference model, but not the search at test time. GRPO's learning rate was tuned, and nothing in the rounds was.
#
# Execution is worth a great deal. It supplies clean pairs at once, and keeps lucky completions out of the fine-tuning data. But GRPO gets just as far with nothing but answers. And execution flatters the method here: on chains it catches every mistake, while code that runs can still solve the wrong problem. "Answers only" is the other extreme, and real tasks lie between.
#
# ## Train, or search?
#
# DeepSeek-R1-Zero, from chapter 05, spends its compute once, on RL. Search spends it again on every question. There is also a middle way. **Distillation** fine-tunes a model on the completions of a stronger system, and here that system is the model's own best-of-8.

# %%
student, _ = study.distil(process_model, *profile.size((), smoke=(2, 1)), seed=5)
before, after = (
    training.evaluate(TASK, p, profile.size(256, smoke=2))["success"] for p in (policy, student)
)
print(f"With one sample, success goes from {before:.2f} to {after:.2f}.")

# %% [markdown]
# **Predict:** you have 30 questions to answer, or 30,000. Which way is cheapest in each case?

# %% tags=["drawing"]
distillation = experiments.load_recording("distillation")
distilled = distillation.curves("distilled", "success")
verifying, distilling, completion = (
    distillation.curves("distilled", f"{part}_tokens").mean()
    for part in ("verifier", "distilling", "reply")
)


def searching(questions: int) -> Tensor:
    parts = {"tokens": 1, "guide_tokens": 1, "search_tokens": questions}
    return sum(n * rounds.curves("with execution", k).mean(axis=0)[1:] for k, n in parts.items())


def total_cost(questions: int) -> views.Panel:
    answering, sizes = questions * completion, torch.tensor(SIZES[1:])
    lines = [
        views.band("GRPO", (grpo_tokens + answering)[1:], grpo_success[:, 1:]),
        # Each of the N completions is written once and read once.
        views.band("best of N", verifying + 2 * answering * sizes, recorded("process")[:, 1:]),
        views.band("distilled", [verifying + distilling + answering], distilled),
        views.band("best of N, verifier free", 2 * answering * sizes, recorded("process")[:, 1:]),
        views.band(
            "rStar-Math's search",
            searching(questions),
            rounds.curves("with execution", "search")[:, 1:],
        ),
    ]
    title = f"{questions:,} questions"
    return views.Panel(
        lines, "tokens in all, to learn and to answer", "success", title, "x", (0, 1.1)
    )


assert searching(30)[0] < spent and searching(30_000)[0] > 10 * 30_000 * completion
assert verifying > np.median(beside.costs("GRPO", "tokens"))
assert distilled.mean() < grpo_success[:, -1].mean()
views.plot(
    total_cost(30),
    total_cost(30_000),
    caption="Search is the better buy for a few questions, and training for many. Searching line "
    "by line beats best-of-N, whose process model alone costs more than a typical run of GRPO.",
    alt="With 30 questions, rStar-Math's search and best-of-N with a free verifier lie above GRPO. "
    "With 30,000, GRPO and the distilled policy cost a little over a million tokens, and every "
    "kind of search between 2 and 70 million.",
)

# %% [markdown]
# Where the lines cross depends on the task, and our model has only ten wrong facts of arithmetic to repair. The shape does not: training is a fixed cost, and search a running one. Distillation keeps much of search's gain at the price of one sample.
#
# ### How our version departs from the papers
#
# - Zhang et al.'s verifier judges whole solutions, learns from reasonings written by a larger model, and is trained to solve problems too. Ours judges single steps, and learns from the evaluator.
# - In rStar-Math, execution only shows that code runs. The first round uses a much larger model, and there are 747,000 problems.
# - Its preference model also learns from pairs of final answers with different histories, and at test time it ranks the results of many rollouts. Ours has seen only siblings, so we trust it only between siblings. We apply its tanh when it scores, and not in training.
# - Unlike exercise 3, the library's search visits a finished completion only once. It tries every child before repeating any. The released code gives an unvisited child a priority of 0.
#
# ## What it spends
#
# Search pays for better answers with **samples, on every question**, and with a reward model's mistakes. It is a bargain when the questions are few and valuable, and a good verifier exists. For many questions, put what search finds into the weights.
#
# ## Summary
#
# - pass@N is the ceiling on choosing. Voting gets none of the way there when mistakes are systematic.
# - Labels on steps teach a verifier far more than labels on outcomes, and they screen out lucky answers.
# - A verifier that is safe to search with can still be gamed by RL.
# - Search finds good completions, and fine-tuning on them keeps the gain. Count both costs before calling either cheaper.
#
# ### Questions to think about
#
# **1.** A verifier accepts every right completion, and also one wrong completion in ten. The model is right one time in fifty. What does best-of-N achieve as $N$ grows?

# %% [markdown]
# ### BEGIN SOLUTION
# It picks one of the accepted completions, of which $0.02 / (0.02 + 0.98 \times 0.1) = 17\%$ are right. More samples cannot raise that, although pass@N goes to 1. On hard problems, a verifier's false acceptances matter much more than its overall accuracy.
# ### END SOLUTION

# %% [markdown]
# **2.** Is a node's $Q$ in the tree an estimate of the $Q$ of chapter 01?

# %% [markdown]
# ### BEGIN SOLUTION
# No. Apart from running from −1 to 1, it averages over the *search's* choices, and not the policy's. Merging equal candidates forgets how likely each was, and UCT then favours the good ones. Standard UCT, as in exercise 3, revisits good rollouts, so its $Q$ approaches the value of the best one. The library's search visits each leaf once, so its $Q$ approaches their mean. VinePPO's rollouts follow the policy, which is why they give an advantage that a policy gradient can use.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - L. Zhang et al. (2024), *Generative Verifiers: Reward Modeling as Next-Token Prediction*, arXiv 2408.15240. We read its abstract, and a review of its method.
# - X. Guan et al. (2025), *rStar-Math: Small LLMs Can Master Math Reasoning with Self-Evolved Deep Thinking*, arXiv 2501.04519. We read its abstract, and the search and the loss in the authors' code. The rounds and the choice of pairs are second-hand, from summaries.

# /// slides
# ## How often is the majority of 32 completions right?
# We leave the model as it is, and sample 32 completions to each chain of eight steps.
#
# About a quarter of the completions are right. We take the commonest answer.
#
# **Vote:** how often is that right? And how often is at least one of the 32?
# Notes: Take two numbers from the room. Most people expect the majority to do much better than one completion.
#
# ## Voting gains nothing, yet a right completion is usually there
# ![The majority of]()
# . . .
# Voting works when mistakes scatter. This model's mistakes are habits.
# . . .
# The probability that one of $N$ is right is **pass@N**. It is the ceiling for any way of choosing.
# Notes: We found the lucky answers by execution: a small evaluator works out each line from the one before.
#
# ## A verifier is a model that judges completions
# We make labels by **execution**, working out each line. At test time we have only the verifier.
# . . .
# An **outcome model** learns whether the answer was right.
# . . .
# A **process model** learns whether each line follows from the one before.
# . . .
# A **generative verifier** stays a language model. Its score is the probability of "yes", so it can reason first.
# Notes: All three start from the tiny Qwen3, see the same 1,024 completions, and get 300 updates.
#
# ## A verifier can reason rightly, and still judge wrongly
# Only the first claim is true.
# ![Only the first claim is true]()
# Notes: Look at the last row. It is a slip that the verifier has seldom met.
#
# ## Marks on lines catch a right answer by wrong steps
# ![A right answer by wrong steps]()
# Execution gives a wrong line 0. The other rows are each verifier's probability that the line is right.
# Notes: The outcome model is taught to call this completion good.
#
# ## Which verifier will choose best?
# **Best-of-N** samples $N$ completions, and keeps the one with the highest score.
#
# A completion is sound only if every line is. So with a probability $p_j$ for line $j$,
#
# $$\text{score} = \prod_j p_j$$
#
# **Put these in order:** majority, outcome model, process model, generative verifier.
#
# ## Verifiers of steps turn samples into success
# ![turn samples into success]()
# Notes: From one bit, the outcome model must discover which steps matter. That is credit assignment again. The contest is not fair, though: each verifier down the list is told more.
#
# ## Reasoning helps a verifier, and voting adds no more
# ![Reasoning helps the generative]()
# Notes: A vote helps only when the reasonings differ. On steps this small they seldom do.
#
# ## What if we train on the process model's score?
# It marks every step, so it looks like the answer to this whole course.
#
# The reward is $\prod_j p_j$, a product of numbers below 1. **What is the easiest way to make it large?**
#
# And what if the reward were their sum?
# Notes: Give them a minute in pairs. Fewer lines help a product, and more lines help a sum.
#
# ## The reward always rises, and success often collapses
# ![reward rises in all five runs]()
#
# ## A verifier that is safe for search can be gamed by RL
# One run's favourite completion was a single line of nonsense: `a) -4 -4 -4 -4 …`
# . . .
# Best-of-N can only choose among the starting model's completions. RL can make new kinds.
# . . .
# The usual remedy keeps the checked outcome in the reward. The process model only shifts credit between steps.
#
# ## A beam chooses line by line
# Best-of-N throws away seven good lines because the eighth was bad.
# . . .
# 1. Extend each kept path by several sampled lines, and drop the repeats.
# 2. Score each result by the product of its lines' probabilities.
# 3. Keep the best few, and go on.
# . . .
# With eight samples for each line, **would you keep one path, or two?**
# . . .
# Here, one. A mistake shows at once, and it takes many tries to escape a habit.
# Notes: Students build this as exercise 2. Width is for tasks in which a line proves good or bad only later.
#
# ## A tree keeps every path
# In **Monte Carlo tree search**, a node is a completion so far. A **rollout** is one walk from the root.
#
# 1. If a node has no children, **expand** it: sample four next lines.
# 2. **Select** a child, and repeat until the completion ends.
# . . .
# 3. **Back up:** each node on the path gains a visit, and adds +1 to its total for a right answer, or −1 for a wrong one.
#
# ## Selection weighs what has worked against what is untried
# A child has $n$ visits. Its $Q$ is its total divided by $n$.
# . . .
# Take the child with the highest upper confidence bound:
#
# $$\mathrm{UCT} = Q + c \sqrt{\frac{\ln n_\text{parent}}{n}}$$
#
# **What goes wrong if the weight $c$ is 0?**
# . . .
# When every line that it has tried has failed, nothing sends the search elsewhere.
# Notes: Ours is 2. With too large a bonus the search makes little use of what it finds. Exercise 3 tries both.
#
# ## Does a line's $Q$ say whether that line is right?
# A box shows a line's result over its $Q$, from −1 in orange to +1 in blue.
# ![Each rollout adds one path]()
# Notes: Raise the rollouts one at a time. Find a sound line with a low Q. Then switch execution on, which drops each line that fails.
#
# ## $Q$ is a poor label, but it can rank siblings
# A sound line can have a low $Q$, because of mistakes made after it.
# . . .
# But of two siblings, the one that led to a right answer is probably the better.
# . . .
# So **rStar-Math** pairs the two best winners with the two worst losers. It fits a **process preference model** to those pairs, by the Bradley-Terry loss.
#
# ## What search finds becomes training data
# Each round has three steps.
#
# 1. Search 32 new problems, with eight rollouts each.
# 2. Fine-tune a policy on the best right completions so far.
# 3. Fit the preference model to all the pairs so far.
#
# We search with execution, or with answers only. **On the same tokens, will either beat GRPO?**
# Notes: At test time the policy answers alone, or takes the preference model's favourite of eight candidates for each line.
#
# ## With execution, the policy ends level with GRPO
# ![the rounds end level with GRPO]()
# Notes: Execution flatters the method here, since on chains it catches every mistake. Real tasks lie between the two. The right panel leaves out the cost of searching at test time.
#
# ## Should you train, or search?
# **Training** spends its compute once. **Search** spends it again on every question.
#
# **Distillation** lies between. It fine-tunes the model on its own best of eight completions.
# ![With one sample, success]()
# You have 30 questions to answer, or 30,000. **Which way is cheapest in each case?**
#
# ## Search wins for a few questions, and training for many
# ![Search is the better buy]()
# Notes: Where the lines cross depends on the task. The shape does not: training is a fixed cost, and search a running one.
#
# ## Can enough samples make up for a flawed verifier?
# A verifier accepts every right completion, and one wrong completion in ten. The model is right one time in fifty.
#
# **What does best-of-N achieve as $N$ grows?**
# . . .
# $$\frac{0.02}{0.02 + 0.98 \times 0.1} = 17\%$$
#
# On hard problems, false acceptances matter much more than overall accuracy.
# Notes: Best-of-N picks one of the accepted completions. pass@N goes to 1 all the same.
#
# ## What to remember
# - pass@N is the ceiling on choosing. Voting fails when mistakes are habits.
# - Labels on steps teach a verifier far more than labels on outcomes.
# - A verifier that is safe to search with can still be gamed by RL.
# - Training is a fixed cost, and search a running one. Count both.
# ///
