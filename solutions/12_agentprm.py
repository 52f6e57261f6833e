# /// chapter
# question = "Can a network learn to score each turn, and how far can we trust it?"
# activity = "Train a scorer of turns, search with it, and watch it being fooled"
# lecture_minutes = 55
# all_minutes = 110
# remark = "It is a reconstruction."
# objectives = "Train a scorer from whole episodes. Grade calibration and ranking apart. Use it for search and as a reward."
# misconceptions = "*A wider search is never worse.* It finds the scorer's mistakes. *\"8 times as efficient\" is about training.* By our sources it is about search."
# discuss = "How would you notice a stale scorer without the truth? When is a learned reward worth having beside an exact one?"
# ///

# %% [markdown]
# # 12 · AgentPRM
#
# A **reward model** is a network that has learned to mark work. An **outcome reward model** marks a finished answer. A **process reward model**, or PRM, marks each step on the way, and in mathematics it is taught to say whether the step is *correct*.
# An agent's turn is seldom correct or incorrect: walking west is neither. **AgentPRM** (Xi et al., 2025) has the model judge two other things. A turn's **promise** is how likely success is after it, and its **progress** is how much it changed that.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - train a scorer of turns from whole episodes, with targets that it bootstraps from itself;
# - grade it against exact values, and against three other ways to label turns;
# - use it for best-of-N, for beam search and as a reward, and recognise a policy that has learned to fool it.
# </details>
#
# You need GAE from chapter 06 and the text world from chapter 10.
#
# **This chapter is a reconstruction.** We found no code from the authors, and know the paper's equations only through other people's summaries, which disagree in one place. A different paper of the same year also goes by the name AgentPRM (Choudhury, 2025).

# %% [markdown]
# ## A puzzle
#
# We wrote this episode for chapter 10's house. It begins by walking *away* from the door, turns back once without need, and in the end succeeds.
#
# **Predict:** a judge who rewards getting nearer to the book would mark turn 1 down. Should it be? And is the last turn, which wins the reward, the most valuable one?

# %%

import torch
from torch import Tensor

from course import arena, experiments, policies, tasks, training, views
from course.chapters.agentprm import kit
from course.chapters.frame import begin_chapter, checked
from course.credit import AgentPRM, Context, Timeline
from course.episodes import Episodes, concatenate
from course.truth import agent_table

profile = begin_chapter(12)

# %%
task, layout, policy = (
    tasks.TextWorld(),
    experiments.house(),
    policies.load_language_policy("tiny-agent"),
)
script = ["go west", "go east", *experiments.SHORTEST_ROUTE]
episode = policy.replay_turns(task, layout, [script])
agent, promise = agent_table(task, policy, layout), kit.exact_promise(task, policy, episode)
progress = promise.diff(prepend=torch.tensor([agent.success]))

# %% tags=["drawing"]
assert progress[0] > 0 > progress[1] and progress[-1] < progress.max() / 3
views.turn_lens(
    script,
    {"promise": promise, "progress": progress},
    "The necessary detour is progress, and the needless one is not. By the last turn there is "
    "little left to gain. Both rows are exact.",
    scale=1,
)

# %% [markdown]
# We know both quantities under other names. Promise is $Q(s_t, a_t)$. If the world has no luck in it and pays only at the end, then the value of a state is the $Q$ of the turn that led there. So progress is the advantage:
#
# $$A(s_t, a_t) = Q(s_t, a_t) - V(s_t) = Q(s_t, a_t) - Q(s_{t-1}, a_{t-1}). \tag{1}$$
#
# With random transitions the second equality fails, and the difference includes the luck, as chapter 10's first knob showed.

# %%
assert torch.allclose(progress, Context(task, policy).truth(episode).advantages.sum(1), atol=1e-5)

# %% tags=["drawing"]
views.diagram("agentprm")

# %% [markdown]
# ## Targets without rollouts
#
# We want one network, the **scorer**, whose output $M_t$ estimates the promise of turn $t$. We call $M_t$ the turn's *score*, which has nothing to do with chapter 01's. What should we train it to say? Rollouts from after every turn would give good labels, at chapter 07's price. AgentPRM uses whole episodes only, and lets the scorer help to label them, with GAE.
#
# In this chapter the formulas count turns from 1 to $T$, not from 0. By (1), $M_{t-1}$ stands for $V(s_t)$. So the TD error looks *backwards*, and at the last turn $T$ the real outcome $R$ takes the place of the score:
#
# $$\delta_t = M_t - M_{t-1}, \qquad \delta_T = R - M_{T-1}, \qquad \hat A_t = \sum_{k \ge 0} \lambda^k\, \delta_{t+k}. \tag{2}$$
#
# The target, or *label*, is $\hat Q_t = M_{t-1} + \hat A_t$. Substitute $\hat A_t = \delta_t + \lambda \hat A_{t+1}$, and $M_{t-1}$ cancels, so the first turn needs no $M_0$. That leaves $M_t + \lambda \hat A_{t+1}$, and $\hat A_{t+1} = \hat Q_{t+1} - M_t$. So
#
# $$\hat Q_T = R, \qquad \hat Q_t = (1 - \lambda)\, M_t + \lambda\, \hat Q_{t+1}. \tag{3}$$
#
# ### Exercise 1: the targets (10 minutes, 5 lines)
#
# <details><summary>Hint</summary>
#
# Start from a detached clone of the scores, put the outcome in its last place, and work backwards with (3).
# </details>


# %%
@checked
def promise_targets(scores: Tensor, outcome: float, lam: float) -> Tensor:
    """scores: one episode's, (turns,). Return the targets, (turns,), with no gradient."""
    ### BEGIN SOLUTION
    targets = scores.detach().clone()
    targets[-1] = outcome
    for t in reversed(range(len(scores) - 1)):
        targets[t] = (1 - lam) * targets[t] + lam * targets[t + 1]
    return targets
    ### END SOLUTION


# %%
example = torch.tensor([0.5, 0.4, 0.7, 0.8])
for lam in (0, 0.5, 0.95, 1):
    print(f"λ = {lam:<4}", promise_targets(example, 1.0, lam))

# %% [markdown]
# Look at both ends. At $\lambda = 1$ every target is the outcome. At $\lambda = 0$ every target but the last is the scorer's *own* output, so those turns learn nothing: this is not chapter 06's TD learning, which leans on the *next* value. The paper uses 0.95, at which the outcome has weight $0.95^{T-t}$.
#
# ## Two losses
#
# The first loss fits the promise: $L_Q = \frac12 \operatorname{mean}_t (M_t - \hat Q_t)^2$.
#
# ### Exercise 2: the promise loss (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# A target must never carry a gradient, whoever computed it.
# </details>


# %%
@checked
def promise_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """Both are one episode's, (turns,). `targets` may carry a gradient: let none through."""
    ### BEGIN SOLUTION
    return (scores - targets.detach()).square().mean() / 2
    ### END SOLUTION


# %% [markdown]
# The whole loss is $L_Q + \beta L_A$ with $\beta = 1$. (This $\beta$ is not chapter 04's KL weight.) The second loss, $L_A$, fits the progress to a target $y_t$:
#
# $$L_A = \frac1T \sum_{t \ge 2} \big((M_t - M_{t-1}) - y_t\big)^2. \tag{4}$$
#
# Here our sources part ways. Most say that $y_t$ is the **difference of the labels**, $\hat Q_t - \hat Q_{t-1}$. Some say that it is the **advantage**, $\hat A_t = \hat Q_t - M_{t-1}$. We build both, and make the first the default.
#
# ### Exercise 3: the progress loss (10 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `diff()` gives the $T - 1$ differences. The gradient flows through both scores in $M_t - M_{t-1}$, and through nothing in $y_t$.
# </details>


# %%
@checked
def progress_loss(scores: Tensor, targets: Tensor, by_advantage: bool) -> Tensor:
    """Both are one episode's, (turns,). `by_advantage` chooses the second reading.
    Either way y is a constant, with no gradient."""
    ### BEGIN SOLUTION
    wanted = targets[1:] - scores[:-1] if by_advantage else targets.diff()
    return (scores.diff() - wanted.detach()).square().sum() / len(scores)
    ### END SOLUTION


# %% [markdown]
# The two readings are far apart. By (3) at turn $t - 1$, we have $\hat Q_t - \hat Q_{t-1} = (1 - \lambda)(\hat Q_t - M_{t-1}) = (1 - \lambda)\hat A_t$, which is a twentieth of the advantage. The first reading therefore asks for almost *no* progress, and mostly smooths the scores.
#
# **Predict:** take a world with one forced turn, and then two equally likely commands, worth 1 and 0. A table of three scores can represent the truth exactly. Will training find it?


# %%
def episode_loss(
    scores: Tensor, outcome: float, beta: float = 1, by_advantage: bool = False
) -> Tensor:
    targets = promise_targets(scores, outcome, 0.95)
    return promise_loss(scores, targets) + beta * progress_loss(scores, targets, by_advantage)


readings = {"promise alone": (0, False), "advantage": (1, True), "difference of labels": (1, False)}
settled = {}
for name, reading in readings.items():
    scores = torch.zeros(3, requires_grad=True)
    for _ in range(300):
        loss = episode_loss(scores[[0, 1]], 1.0, *reading) + episode_loss(
            scores[[0, 2]], 0.0, *reading
        )
        scores.data -= 0.25 * torch.autograd.grad(loss, scores)[0]
    settled[name] = [f"{score:.3f}".replace("-", "") for score in scores.tolist()]

# %% tags=["drawing"]
assert settled["advantage"] == ["0.500", "1.000", "0.000"]
assert settled["difference of labels"] == ["0.500", "0.683", "0.317"]
views.table(
    ["loss", "forced turn", "good command", "bad command"],
    [[name, *found] for name, found in settled.items()],
    "The default loss settles on the wrong values, in the right order. "
    "It is fit for ranking commands, but its scores are not probabilities.",
)

# %% [markdown]
# ## A real scorer
#
# The scorer is the agent's own transformer, with a second LoRA adapter and a small head. It reads the observation and the command, but not what happens next. The head is also told the number of the turn, which the prompt does not show.
#
# As in the paper, we freeze the policy and sample 16 episodes on each problem, here 64 of them. Your three functions supply the loss. This takes about half a minute.


# %%
def batch_loss(scores: Tensor, batch: Timeline) -> Tensor:
    each = zip(scores, batch.mask, batch.rewards.sum(dim=1).tolist(), strict=True)
    total = sum(episode_loss(row[real], outcome) * real.sum() for row, real, outcome in each)
    return total / batch.mask.sum()


context, scorer = Context(task, policy), kit.make_scorer(policy)
batches = kit.sample_batches(context, problems=profile.size(64, smoke=1))
losses = list(kit.fit_scorer(scorer, batches, batch_loss, profile.size(256, smoke=2), context))
score = kit.score_turns(scorer)

turns, learned = range(1, len(script) + 1), score(episode)

# %% tags=["drawing"]
if profile.full_size:
    assert learned.diff().abs().max() < promise.diff().abs().max() and learned[-1] > learned[0]
views.plot(
    views.Panel(
        [views.Line("scorer", turns, learned), views.Line("exact", turns, promise)],
        "turn",
        "promise",
        ylim=(0, 1),
    ),
    caption="On the puzzle's episode the scorer has the trend, and misses the sharp changes.",
    alt="The exact promise dips at turn 2 and then climbs in jumps to 1. The scorer's is smoother.",
)

# %% [markdown]
# Part of that error cannot be cured. The prompt says which way things lie, but not how far, nor where the chute is. That identifies the state within one house, but the scorer has to serve all houses at once.
#
# ## Against other labels
#
# `course record scorers` fits the same network in several ways, each with 256 updates and five seeds.
#
# - An **outcome model** learns the outcome from last turns only.
# - A **plain value model** learns the outcome from every turn. That is $\lambda = 1$ and $\beta = 0$.
# - **Monte Carlo labels** come from 16 rollouts after each turn of one episode for each problem. The paper's baseline labels a turn 1 if *any* of them succeeds. We also try their mean.
#
# We grade each on held-out houses in two ways: by its root-mean-square error against exact $Q$, and by how often it ranks two commands from the same state correctly.

# %%
recording = experiments.load_recording("scorers")


def grades(label: str, name: str) -> list[float]:
    return [run.curve[name][0] for run in recording.runs(label)]


def shown(label: str, name: str) -> str:
    return "{:.3f} ± {:.3f}".format(*experiments.mean_interval(grades(label, name)))


labels = [
    f"{name}, 64 problems"
    for name in (
        "outcome model",
        "plain value model",
        "AgentPRM",
        "advantage as target",
        "no progress loss",
    )
]
labels += ["any rollout, 32 problems", "mean of rollouts, 32 problems"]
if profile.full_size:
    errors = [experiments.mean_interval(grades(label, "error"))[0] for label in labels]

# %% tags=["drawing"]
if profile.full_size:
    assert max(errors[1:5]) < 0.23 < errors[6] < errors[0] < errors[5]
views.table(
    ["scorer", "thousands of tokens sampled", "error", "ranking"],
    [
        [k, round(grades(k, "generated_tokens")[0] / 1000), shown(k, "error"), shown(k, "ranking")]
        for k in labels
    ],
    "The four scorers that learn from every turn of whole episodes cannot be told apart. "
    "The outcome model ranks at chance, which is 0.5. Means of five seeds, with 95% intervals.",
)


# %% tags=["drawing"]
def by_cost(name: str, label: str) -> views.Panel:
    sizes = {"AgentPRM": (16, 64, 256), "plain value model": (16, 64, 256)}
    lines = []
    for kind, counts in (sizes | {"any rollout": (32,), "mean of rollouts": (32,)}).items():
        found = [f"{kind}, {count} problems" for count in counts]
        tokens = [round(grades(k, "generated_tokens")[0] / 1000) for k in found]
        lines.append(views.band(kind, tokens, torch.tensor([grades(k, name) for k in found]).T))
    return views.Panel(lines, "thousands of tokens sampled", label, log="x")


views.plot(
    by_cost("error", "error against exact Q"),
    by_cost("ranking", "pairs ranked correctly"),
    caption="More episodes buy little here, and Monte Carlo labels cost more for no gain. "
    "Every scorer has the same 256 updates. Bands and bars are 95% intervals.",
    alt="Left: both lines end near an error of 0.22, the mean of rollouts is a little above, and "
    "any rollout far above. Right: every mean ranking lies between 0.63 and 0.71.",
)

# %% [markdown]
# One of the paper's findings holds here: labels from whole episodes do at least as well as Monte Carlo's, for a fraction of the tokens. (As in the paper, the two also see different data, 16 episodes on each problem against one.) But bootstrapping deserves no thanks for the result, since we see no gain over the plain value model, with either reading of the progress loss. At $\lambda = 0.95$ the targets are mostly the outcome anyway. Our outcome model is useless in the middle of an episode, while the paper's still helps its search.
#
# None of these scorers is good. The best puts about seven pairs in ten in the right order, and as more data does not help, what limits them is probably the short training or what the prompt leaves out.
#
# Notice also that "any rollout" has by far the worst error, and still ranks tolerably. **Calibration**, giving scores that match the real chances, is a different skill from ranking.
#
# ## Search
#
# The paper's main use for a scorer is at test time, with no further training. In **best-of-N**, we play $N$ whole episodes and keep the one whose *last* score is highest.
#
# ### Exercise 4: best of N (5 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# Episode `i` has its last score at `scores[i, lengths[i] - 1]`.
# </details>


# %%
@checked
def pick_best(scores: Tensor, lengths: Tensor) -> Tensor:
    """scores: (episodes, turns), padded. lengths: turns in each. Return the chosen episode's index."""
    ### BEGIN SOLUTION
    return scores[torch.arange(len(scores)), lengths - 1].argmax()
    ### END SOLUTION


# %%
tries = Timeline(policy.play(task, [layout], 8, seed=0))
best = pick_best(tries.gather(score(tries.episodes)), tries.mask.sum(dim=1))
print("Rewards:", tries.rewards.sum(dim=1).tolist(), f"and the scorer picks number {best + 1}.")

# %% [markdown]
# **Beam search** steers while it plays. An $N \times C$ beam keeps $N$ paths. At each turn it extends every path by $C$ sampled commands, and keeps the $N$ with the highest promise. Among commands from one state, progress would give the same order, since they share $M_{t-1}$. The search needs a world that can be copied.
#
# **Predict first:** does a wider beam always do better? Step through the turns, and look for a path that is kept although its exact $Q$ is lower than that of one that is dropped.

# %%
searches = {n: list(kit.beam_search(task, policy, [layout], score, n, n)) for n in (2, 4)}
kit.step_the_beam(agent, searches)

# %%
searchers = [
    "outcome model, 64 problems",
    "AgentPRM, 64 problems",
    "plain value model, 64 problems",
    "any rollout, 32 problems",
]


# %% tags=["drawing"]
def searching(names: list[str], costs: list[int], title: str) -> views.Panel:
    lines = [
        views.band(k.split(",")[0], costs, torch.tensor([grades(k, name) for name in names]).T)
        for k in searchers
    ]
    return views.Panel(
        lines, "replies sampled at each turn", "held-out success", title, "x", (0, 1)
    )


for k in searchers:
    assert sum(grades(k, "beam 4x4")) < sum(grades(k, "beam 2x2")) < sum(grades(k, "best of 16"))
views.plot(
    searching([f"best of {n}" for n in kit.BEST_OF], list(kit.BEST_OF), "best of N"),
    searching(
        [f"beam {n}x{m}" for n, m in kit.BEAMS],
        [n * m for n, m in kit.BEAMS],
        "beams of 1×2, 2×2 and 4×4",
    ),
    caption="Any scorer will do for best-of-N, but the widest beam does worse than a narrower one. "
    "Each point is 64 held-out houses. Bands are 95% intervals over five scorers.",
    alt="Left: four curves coincide and rise from 0.28 to 0.94. Right: three curves rise to "
    "between 0.6 and 0.75 and fall again. The outcome model's falls to nearly zero.",
)

# %% [markdown]
# Best-of-N is too easy in our world: an episode's last turn shows whether it made the delivery, and every scorer learns that.
#
# The beam is the real test. With 16 samples at each turn, the search meets commands that the agent hardly ever gives, and that the scorer has therefore hardly seen. If it overrates one of them, the search will pick exactly that one. Look at what the chosen paths are made of.

# %%
houses, invalid = task.problems(profile.size(24, smoke=2), 0, "held_out"), {}
for n in (1, 2, 4):
    *_, last = kit.beam_search(task, policy, houses, score, n, n)
    chosen = zip(houses, last.candidates, strict=True)
    paths = concatenate([policy.replay_turns(task, h, [best.replies]) for h, (best, *_) in chosen])
    invalid[n] = 1 - paths.reward_parts["valid"].mean()
    print(f"{n} × {n}: {invalid[n]:.0%} of the chosen commands are invalid")
if profile.full_size:
    assert invalid[4] > max(invalid[1], invalid[2])

# %% [markdown]
# A 1 × 1 beam is just the agent. The widest beam gives invalid commands *more* often than that: it has been searching for the scorer's mistakes. On its shopping task, the paper's weaker scorers also lose success at the widest beam. Its own does not.
#
# The paper's abstract says that AgentPRM is more than **8 times** as compute-efficient as its baselines. By the summaries that we have, this is read from a best-of-N curve: the other scorers need 8 times as many samples *at test time* to reach the same score. It says nothing about training. The saving in labelling, against Monte Carlo, is given as 1.5 to 2.8 times.
#
# ## The scorer as a reward
#
# For RL the paper again uses only the last score, as the reward of the whole episode. That is still broadcast credit. It is of use where the real reward is too dear to ask for in every episode. `course train agentprm` does this, and compares the scores within a group. Here it is in chapter 11's experiment, where it must first pay for the scorer's 1,024 episodes.

# %% tags=["drawing"]
race = arena.recorded_comparison("small_house").only("GRPO", "oracle", "AgentPRM")
arena.learning_curves(
    race,
    "AgentPRM pays for its scorer before it learns anything. Its first long, straight stretch "
    "joins the start to its first evaluation.",
)

# %% tags=["drawing"]
assert race.cost("GRPO").low < race.cost("AgentPRM").value - 1024 < race.cost("GRPO").high
arena.against_the_first(
    race, "Take away the scorer's 1,024 episodes, and AgentPRM is much like GRPO."
)

# %% [markdown]
# AgentPRM loses here, and it had to. Our real reward is free and exact, so the best that a scorer of last turns can do is to copy it. The method earns its cost where rewards are scarce, or where the scorer is also used for search.
#
# ## Our extension, and how it goes wrong
#
# Equation (1) invites something bolder, which the paper does not test: use each turn's progress as its advantage. A first turn has no predecessor, so from its score we subtract the mean first score of its group, its own included.
#
# ### Exercise 5: credit for each turn (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `diff` takes a `prepend`. Give it a column that holds the mean first score.
# </details>


# %%
@checked
def turn_progress(scores: Tensor) -> Tensor:
    """scores: one group's, (episodes, turns). Return the same shape. Padding may hold anything."""
    ### BEGIN SOLUTION
    start = scores[:, 0].mean().expand(len(scores), 1)
    return scores.diff(dim=1, prepend=start)
    ### END SOLUTION


# %% [markdown]
# We train on it, with your scorer. Every ten steps we put the learner into the states of some held-out episodes, and ask two questions about the commands that it chooses there. What does the scorer think of them? And what is their exact $Q$, the very thing that the scorer was trained to estimate?
#
# **Predict:** the scorer stays as it is while the policy changes. Which curve will rise?


# %%
class PerTurn(AgentPRM):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        timeline = Timeline(episodes)
        return timeline.spread(turn_progress(timeline.gather(score(episodes))))


learner = training.make_config(
    "grpo", "text_world", prompts=1, steps=profile.size(100, smoke=1)
).build(PerTurn())
test, watched = kit.ScorerTest(task, policy, profile.size(16, smoke=2)), []


def watch(_: object = None) -> bool:
    """Returns true, which stops the run, once the agent has all but stopped succeeding."""
    if learner.step % 10 == 0:
        chosen, exact = test.choices(learner.policy)
        success = training.evaluate(task, learner.policy, profile.size(64, smoke=2))["success"]
        watched.append([learner.step, score(chosen).mean(), exact.mean(), success])
    return watched[-1][-1] < 0.1


watch()
training.teaching_loop(learner, watch)
steps, claimed, exact, success = torch.tensor(watched).T

# %% tags=["drawing"]
stale = experiments.load_recording("stale_scorer")
assert all(run.collapsed for run in stale.runs("per turn"))
assert (stale.curves("per turn", "repetition")[:, -1] > 0.55).sum() == 4
assert not any(run.collapsed for run in stale.runs("last score"))
views.plot(
    views.Panel(
        [views.Line("the scorer's", steps, claimed), views.Line("exact", steps, exact)],
        "step",
        "promise of the chosen commands",
    ),
    views.Panel(
        [
            *views.each_run("each turn's progress", stale.runs("per turn"), "step", 0),
            *views.each_run("the last score", stale.runs("last score"), "step", 2),
            views.Line("this run", steps, success, dashed=True),
        ],
        "step",
        "held-out success",
        ylim=(0, 1),
    ),
    caption="Credit for each turn helps at first, and then destroys all five recorded runs. "
    f"On the left is this run alone: the scorer's opinion of its choices goes from {claimed[0]:.3f} "
    f"to {claimed[-1]:.3f}, and their exact promise from {exact[0]:.3f} to {exact[-1]:.3f}.",
    alt="Left: the scorer's line ends higher than it began, and the exact one falls back. Right: "
    "the runs with credit for each turn rise to about 0.55 and drop to zero. The others end "
    "above 0.75.",
)

# %%
habit = learner.policy.play(task, [layout], 1, seed=0).select(slice(5))

# %% tags=["drawing"]
views.turn_lens(
    list(habit.replies),
    {"score": score(habit), "exact Q": kit.exact_promise(task, policy, habit)},
    "What the agent does after this training. Compare the scorer's opinion with the truth.",
)

# %% [markdown]
# The scorer has gone **stale**, and here is the likely story. It was fitted to the starting policy, which says "unlock", for instance, almost only when it has the key and stands at the door. So the scorer learns that the word means good news, and the learner, on finding such a word, says it everywhere. What it finds differs from run to run. In four of the five recorded runs, over half of the turns end up as repeats. This is chapter 10's echo trap.
#
# Two things combine. The scorer overrates commands that it has not met, and credit that looks only one turn ahead never charges them for what follows. We have not tested whether refitting the scorer would cure it. The paper's use of the scorer survives, because in our world a last turn is easy to judge.
#
# ### How our version departs from the paper
#
# - The paper's scorer reads the whole history. Ours reads one observation and one command, and is told the turn, for which its head has a hidden layer.
# - For RL the paper uses PPO with a critic. We subtract the group's mean score, and do not divide by the spread, which among failures is only the scorer's noise.
# - No discount, no progress loss on a first turn, and a plain value model as described above are our guesses at things that our sources leave open.
#
# ## On a pretrained model
#
# The scorer is a second adapter and a head on the frozen weights. Fitting it to whole errands is dear at this size, so here it scores the lines of a word problem, and each line plays the part of a turn. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("agentprm", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert pretrained.after.gain_over(pretrained.before).high < 0
    assert max(map(abs, pretrained.sample.credit)) < 0.001

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% tags=["drawing"]
views.credit_of(pretrained)

# %% [markdown]
# The recorded run made the model **worse**. We could afford only 24 updates of the scorer, on 12 problems, and the lens shows what came of them: a wrong reply scores within 0.001 of its group's mean. Such small credit is not harmless. Adam divides by the size of the gradient, so it follows a faint and meaningless signal at full speed, and the real reward is not there to correct it. Grade a scorer before you train on it. The `gpu` profile fits its scorer five times as long, and we have not been able to test whether that is enough.
#
# ## Summary
#
# - Promise is $Q$ and progress is the advantage. One scorer learns both from whole episodes, with GAE's targets.
# - A scorer can be badly calibrated and still rank well enough for search. Grade the two separately.
# - A scorer is right only about the policy that it was fitted to. Search and RL both go looking for its mistakes.
#
# ### Questions to think about
#
# **1.** With each turn's progress as its credit, why is a loop that returns to the same score not harmless? Its credits add up to zero.

# %% [markdown]
# ### BEGIN SOLUTION
# They add up to zero along the episode, but the gradient does not add them. Each turn is compared only with other commands in its own state. An overrated command is pushed up every time it appears. The fall in score that follows is charged to the *next* turn, where every command shares it, so it acts as a baseline and teaches nothing. Chapter 06's GAE with $\lambda > 0$ passes that fall back to the turn that caused it.
# ### END SOLUTION

# %% [markdown]
# **2.** Why is "any of 16 rollouts succeeds" not an estimate of $Q$? What does it estimate?

# %% [markdown]
# ### BEGIN SOLUTION
# Its mean is $1 - (1 - Q)^{16}$, which is already 0.81 at $Q = 0.1$ and 0.97 at $Q = 0.2$. It asks whether success is still *possible*. That is the right question for spotting the chute, and says little about which of two live commands is better.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - Z. Xi et al. (2025), *AgentPRM: Process Reward Models for LLM Agents via Step-Wise Promise and Progress*, arXiv 2511.08325. Our account is second-hand, from its abstract as quoted in notes, and from published summaries, some of which may have been written by a model. None of our equations has been checked against the paper itself.
# - S. Choudhury (2025), *Process Reward Models for LLM Agents: Practical Framework and Directions*, arXiv 2502.10325, is the other AgentPRM, also known to us second-hand. It takes its targets from rollouts.
