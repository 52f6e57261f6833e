# /// chapter
# question = "Can a network learn to score each turn, and how far can we trust it?"
# activity = "Train a PRM of turns, search with it, and watch it being fooled"
# lecture_minutes = 55
# all_minutes = 115
# remark = "It is a reconstruction."
# objectives = "Train a PRM from whole episodes. Grade calibration and ranking apart. Use it for search and as a reward."
# misconceptions = "*A wider search is never worse.* It finds the PRM's mistakes. *\"8 times as efficient\" is about training.* By our sources it is about search."
# discuss = "How would you notice a stale PRM without the truth? When is a learned reward worth having beside an exact one?"
# ///

# %% [markdown]
# # 12 · AgentPRM
#
# A **reward model** is a network that has learned to mark work. An **outcome reward model** marks a finished answer. A **process reward model**, or PRM, marks each step on the way, and in mathematics it is taught to say whether the step is *correct*.
# An agent's turn is seldom correct or incorrect: walking west is neither. **AgentPRM** (Xi et al., 2025) has the model judge two other things. A turn's **promise** is how likely success is after it, and its **progress** is how much it changed that.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - train a PRM of turns from whole episodes, with targets that it bootstraps from itself;
# - build AgentPRM, and see it beat an outcome model in search and as a reward;
# - recognise a search or a policy that has learned to fool it.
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

from course import arena, experiments, policies, tasks, views
from course.chapters.experiments.agentprm import BEAMS, BEST_OF, exact_promise, score_turns
from course.chapters.figures.agentprm import step_the_beam
from course.chapters.frame import begin_chapter, checked
from course.credit import Context, Timeline
from course.credit.agentprm import fit_prm, sample_batches
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.episodes import Episodes
from course.losses import LossSettings
from course.policies.reward_models import make_prm
from course.policies.search import beam_search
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
agent, promise = agent_table(task, policy, layout), exact_promise(task, policy, episode)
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
# We want one network, the **PRM**, whose output $M_t$ estimates the promise of turn $t$. We call $M_t$ the turn's *score*, which has nothing to do with chapter 01's. What should we train it to say? Rollouts from after every turn would give good labels, at chapter 07's price. AgentPRM uses whole episodes only, and lets the PRM help to label them, with GAE.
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
# Look at both ends. At $\lambda = 1$ every target is the outcome. At $\lambda = 0$ every target but the last is the PRM's *own* output, so those turns learn nothing: this is not chapter 06's TD learning, which leans on the *next* value. The paper uses 0.95, at which the outcome has weight $0.95^{T-t}$.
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
# ## Build it
#
# The PRM is the agent's own transformer, with a second LoRA adapter and a small head. It reads the observation and the command, but not what happens next. The head is also told the number of the turn, which the prompt does not show.
#
# In RL the paper uses it in one way only. The *last* turn's score stands in for the episode's reward, so that the real reward, which may be dear, is never asked for again.
#
# > **AgentPRM.**
# > 1. Freeze the policy, and sample 16 episodes on each of some problems.
# > 2. Fit the PRM. For each episode, find the targets (3), and add the two losses.
# > 3. Now train the policy. Take each episode's last score, subtract its group's mean, and broadcast that.
#
# Your pieces work on one episode, and a batch is a padded `Timeline`, as in chapter 11. Here is how to walk through one.

# %%
tries = Timeline(policy.play(task, [layout], 8, seed=0))
for real, outcome in zip(tries.mask[:3], tries.returns.tolist(), strict=False):
    print(f"{int(real.sum())} real turns of {len(real)}, and the outcome {outcome}")

# %% [markdown]
# ### Exercise 4: your own AgentPRM (20 minutes, 13 lines)
#
# Use $\lambda = 0.95$, $\beta = 1$ and the difference of labels. Every turn of the batch should count equally, so weight each episode's loss by its number of turns, and divide by the batch's total. In `credit`, `context.step_scores(self.PRM, episodes)` scores every turn, and the `gather` of `Timeline(episodes)` lays the scores out by episode. `episodes.broadcast` takes one number for each *episode*, however many turns it has.
#
# <details><summary>Hint</summary>
#
# `row[real]` drops an episode's padding. Episode `i` has its last score at `scores[i, lengths[i] - 1]`. The groups come one after another, so `view(-1, context.group_size)` works as it did in chapter 04.
# </details>


# %%
@checked
class YourAgentPRM(Method):
    loss = LossSettings(average="token")

    def __init__(self, problems: int = 16, updates: int = 64) -> None:
        super().__init__()
        self.problems, self.updates = problems, updates

    def prepare(self, context: Context) -> None:
        self.prm = make_prm(context.policy)
        batches = sample_batches(context, self.problems)  # Step 1.
        list(fit_prm(self.prm, batches, self.prm_loss, self.updates, context))

    def prm_loss(self, scores: Tensor, batch: Timeline) -> Tensor:
        """Step 2. scores: (episodes, turns), padded. Return a scalar."""
        ### BEGIN SOLUTION
        total = 0.0
        for row, real, outcome in zip(scores, batch.mask, batch.returns.tolist(), strict=True):
            own = row[real]
            targets = promise_targets(own, outcome, 0.95)
            loss = promise_loss(own, targets) + progress_loss(own, targets, False)
            total = total + loss * len(own)
        return total / batch.mask.sum()
        ### END SOLUTION

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Step 3. Return the same shape as `episodes.mask`."""
        ### BEGIN SOLUTION
        turns = Timeline(episodes)
        scores = turns.gather(context.step_scores(self.prm, episodes))
        lengths = turns.mask.sum(dim=1)
        lasts = scores[torch.arange(len(scores)), lengths - 1].view(-1, context.group_size)
        return episodes.broadcast((lasts - lasts.mean(dim=1, keepdim=True)).flatten())
        ### END SOLUTION


# %% [markdown]
# We fit your PRM to 32 problems. In the lens, each turn is tinted by its progress, $M_t - M_{t-1}$.
#
# **Predict:** the second episode gets as far as the book, and then runs out of time. GRPO blames all its turns alike. What will your PRM make of the first ten?

# %%
yours = YourAgentPRM(problems=profile.size(32, smoke=1), updates=profile.size(128, smoke=2))
yours.prepare(Context(task, policy))
score = score_turns(yours.prm)

two = policy.replay_turns(task, layout, [script, experiments.SHORTEST_ROUTE[:10] + ["look"] * 10])
turns = Timeline(two)
scores = turns.gather(score(two))
by_turn = scores.diff(prepend=scores[:, :1])  # The first turn has nothing before it.

# %% tags=["drawing"]
if profile.full_size:
    assert by_turn[1, :10].sum() > 0 > by_turn[1, 10:].sum()
views.lens(
    task,
    policy,
    two,
    {"your PRM's progress": turns.spread(by_turn), "GRPO": GRPO()},
    row=len(script),
    caption="In a failed episode, the PRM finds progress in the first half and its loss in the "
    "second. It has the trend, and misses many of the sharp changes.",
)

# %% [markdown]
# Part of that error cannot be cured. The prompt says which way things lie, but not how far, nor where the chute is, and the PRM has to serve all houses at once.
#
# ## Search
#
# The paper's main use for a PRM is at test time, with no further training. In **best-of-N**, we play $N$ whole episodes and keep the one whose *last* score is highest.
#
# ### Exercise 5: best of N (5 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# You picked out the last scores in exercise 4.
# </details>


# %%
@checked
def pick_best(scores: Tensor, lengths: Tensor) -> Tensor:
    """scores: (episodes, turns), padded. lengths: turns in each. Return the chosen episode's index."""
    ### BEGIN SOLUTION
    return scores[torch.arange(len(scores)), lengths - 1].argmax()
    ### END SOLUTION


# %%
best = pick_best(tries.gather(score(tries.episodes)), tries.mask.sum(dim=1))
print("Rewards:", tries.rewards.sum(dim=1).tolist(), f"and the PRM picks number {best + 1}.")

# %% [markdown]
# **Beam search** steers while it plays. An $N \times C$ beam keeps $N$ paths. At each turn it extends every path by $C$ sampled commands, and keeps the $N$ with the highest promise. Among commands from one state, progress would give the same order, since they share $M_{t-1}$. The search needs a world that can be copied.
#
# **Predict first:** does a wider beam always do better? Step through the turns, and look for a path that is kept although its exact $Q$ is lower than that of one that is dropped.

# %%
searches = {n: list(beam_search(task, policy, [layout], score, n, n)) for n in (2, 4)}
step_the_beam(agent, searches)

# %% [markdown]
# ## Better search, from cheaper labels
#
# `course record scorers` fits AgentPRM's PRM to 512 episodes. It also trains the same network in three other ways, which are the paper's baselines.
#
# - An **outcome model** learns the outcome from last turns only.
# - A **plain value model** learns the outcome from every turn. That is $\lambda = 1$ and $\beta = 0$.
# - **Monte Carlo labels** come from 16 rollouts after each turn. A turn's label is 1 if *any* of them succeeds. That is dear, so we label one episode on each problem, as the paper does: first on 8 problems, and then on all 32.
#
# We grade each in held-out houses: by its root-mean-square error against exact $Q$, by how often it ranks two commands from one state correctly, and by the success of a 2 × 2 beam.

# %% tags=["drawing"]
fits = experiments.load_recording("scorers")
kinds = [
    "AgentPRM",
    "plain value model",
    "Monte Carlo labels",
    "more Monte Carlo labels",
    "outcome model",
]


def graded(kind: str, name: str) -> str:
    return arena.written(arena.mean_score(fits.finals(kind, name)), ".2f")


sampled = {kind: fits.finals(kind, "generated_tokens").mean() for kind in kinds}
beams = {kind: fits.finals(kind, "beam 2x2") for kind in kinds}
leads = {kind: arena.mean_score(beams["AgentPRM"] - beams[kind]) for kind in kinds[2:]}
assert [lead.low > 0 for lead in leads.values()] == [True, False, True]
assert round(sampled["more Monte Carlo labels"] / sampled["AgentPRM"]) == 9
assert sampled["Monte Carlo labels"] > 2 * sampled["AgentPRM"]
views.table(
    ["scorer", "tokens sampled for labels", "error", "ranking", "success with a beam"],
    [
        [k, f"{sampled[k]:,.0f}", *(graded(k, name) for name in ("error", "ranking", "beam 2x2"))]
        for k in kinds
    ],
    "AgentPRM guides a search far better than an outcome model. Monte Carlo labels come level with "
    f"it only at nine times the tokens. Alone, the agent succeeds {fits.finals(kinds[0], 'best of 1').mean():.2f} "
    "of the time. Ten seeds, with 95% intervals.",
)

# %% [markdown]
# The gain over the outcome model comes from learning at *every* turn, and that over Monte Carlo from seeing many more episodes. Bootstrapping and the loss on progress add nothing that we can measure over the plain value model: at $\lambda = 0.95$ the targets are mostly the outcome anyway.
#
# Notice that Monte Carlo's labels have a large error, and still rank tolerably. **Calibration**, giving scores that match the real chances, is a different skill from ranking.
#
# ## A better reward
#
# In RL, the paper's rivals are other learned rewards: the outcome model and the plain value model. We build the setting that they are for: the real reward may be asked for only 256 times, on the episodes to which the PRM is fitted. `course record learned_rewards` tunes each method, and runs ten fresh seeds.

# %%
race = arena.recorded_comparison("learned_rewards")
live = arena.live_run(
    race, "AgentPRM", YourAgentPRM(*profile.size((), smoke=(1, 2))), profile.size(600, smoke=24)
)

# %% tags=["drawing"]
arena.learning_curves(race, "After the same 256 episodes, AgentPRM's reward teaches faster.", live)

# %% tags=["drawing"]
assert race.lead("AgentPRM", "outcome model").low > 0
arena.against_the_first(race, "Both PRMs that learn from every turn beat the outcome model.")

# %% [markdown]
# All three judge only the last turn here. But the outcome model has seen 256 turns, and the others about 4,500, so it has far less to go on when the policy does something new.
#
# None of this pays if the real reward is free. Here is the library's AgentPRM, whose PRM takes 1,024 episodes, beside a GRPO that may ask for the real reward every time. The table charges AgentPRM for those episodes. Take them off its total, and the two need about as many.

# %% tags=["drawing"]
race = arena.recorded_comparison("small_house").only("GRPO", "AgentPRM")
assert race.cost("GRPO").low < race.cost("AgentPRM").value - 1024 < race.cost("GRPO").high
arena.against_the_first(race, "Once it has paid for its PRM, AgentPRM is much like GRPO.")

# %% [markdown]
# ## Where it breaks: looking for its mistakes
#
# Widen the beam.

# %% tags=["drawing"]


def searching(names: list[str], costs: list[int], title: str) -> views.Panel:
    lines = [
        views.band(k, costs, [*zip(*(fits.finals(k, n) for n in names), strict=True)])
        for k in kinds
    ]
    return views.Panel(
        lines, "completions sampled at each turn", "held-out success", title, "x", (0, 1)
    )


assert all(fits.finals(k, "beam 4x4").mean() < beams[k].mean() for k in kinds)
views.plot(
    searching([f"best of {n}" for n in BEST_OF], list(BEST_OF), "best of N"),
    searching(
        [f"beam {n}x{m}" for n, m in BEAMS],
        [n * m for n, m in BEAMS],
        "beams of 1×2, 2×2 and 4×4",
    ),
    caption="Almost any PRM will do for best-of-N, but the widest beam does worse than a narrower one. "
    "Bands are 95% intervals over ten PRMs.",
    alt="Left: most curves nearly coincide, and rise to about 0.9. Right: they peak at the middle "
    "beam and fall again. The outcome model's is lowest.",
)

# %% [markdown]
# Best-of-N is easy in our world, since an episode's last turn shows whether it made the delivery. The beam is the real test. With 16 samples at each turn, the search meets commands that the agent hardly ever gives, and that the PRM has therefore hardly seen. If it overrates one of them, the search will pick exactly that one. On its shopping task, the paper's weaker PRMs also lose success at the widest beam. Its own does not.
#
# Training can look for mistakes too. Equation (1) invites something that the paper does not try: use each turn's progress as its advantage, as our lens did. That is the library's `course.credit.AgentPRM(per_turn=True)`.
#
# **Predict:** finer credit helped in chapters 07, 08 and 11. Will it here?

# %% tags=["drawing"]
stale = experiments.load_recording("stale_scorer")
assert all(run.collapsed for run in stale.runs("per turn"))
assert (stale.curves("per turn", "repetition")[:, -1] > 0.55).sum() == 4
assert not any(run.collapsed for run in stale.runs("last score"))
views.plot(
    views.Panel(
        [
            *views.each_run("each turn's progress", stale.runs("per turn"), "step", 0),
            *views.each_run("the last score", stale.runs("last score"), "step", 2),
        ],
        "step",
        "held-out success",
        ylim=(0, 1),
    ),
    caption="Credit for each turn helps at first, and then destroys all five runs.",
    alt="The runs with credit for each turn rise to about 0.55 and drop to zero. The others end "
    "above 0.75.",
)

# %% [markdown]
# The PRM has gone **stale**, and here is the likely story. It was fitted to the starting policy, which says "unlock", for instance, almost only when it has the key and stands at the door. So the PRM learns that the word means good news, and the learner, on finding such a word, says it everywhere. What it finds differs from run to run. In four of the five recorded runs, over half of the turns end up as repeats. This is chapter 10's echo trap.
#
# Two things combine. The PRM overrates commands that it has not met, and credit that looks only one turn ahead never charges them for what follows. We have not tested whether refitting the PRM would cure it. The paper's use of the PRM survives, because in our world a last turn is easy to judge.
#
# ### How our version departs from the paper
#
# - The paper's PRM reads the whole history. Ours reads one observation and one command, and is told the turn, for which its head has a hidden layer.
# - For RL the paper uses PPO with a critic. We subtract the group's mean score, and do not divide by the spread, which among failures is only the PRM's noise.
# - The paper claims to be "8 times as compute-efficient". By our sources that is about samples at test time in best-of-N. Our world cannot test that, since even the outcome model is as good at it as can be.
# - No discount, no progress loss on a first turn, and a plain value model as described above are our guesses at things that our sources leave open.
#
# ## On a pretrained model
#
# In a single completion, each line plays the part of a turn. In chapter 00's completion in English, the reference values are just what we called promise, and their changes are progress. Beside them is the progress according to a very cheap PRM: a linear head with no adapter, as in chapter 06, fitted to 48 other completions to each problem.

# %% tags=["drawing"]
assert views.agreement_in_english("AgentPRM") < views.agreement_in_english("GRPO")
views.in_english(
    "AgentPRM",
    problem="apples",
    others=False,
    caption="So small a PRM misses the slip. "
    f"Over all 30 completions, its correlation with the reference is "
    f"{views.agreement_in_english('AgentPRM'):.2f}, and GRPO's is {views.agreement_in_english('GRPO'):.2f}.",
)

# %% [markdown]
# In training, the PRM is a second adapter and a head on the frozen weights. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("agentprm", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert max(gain.high for gain in pretrained.gains()) < 0
    assert (sum(pretrained.curve["pairs_in_order"]), sum(pretrained.curve["pairs"])) == (24, 84)
    assert max(map(abs, pretrained.sample.credit)) < 0.01

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% [markdown]
# On both recorded seeds it made the model **worse**, and the log says why. The PRM had 96 updates, on 48 problems, and did not learn to check arithmetic. On the first seed, training met 84 pairs of a right and a wrong completion to one problem, and the PRM put only 24 of them in order. Its scores hardly differ, but such small credit is not harmless. Adam divides by the size of the gradient, so it follows a faint and wrong signal at full speed, and the real reward is not there to correct it. Grade a PRM before you train on it, and watch `pairs_in_order` while you do. We have not been able to test how long a fit would be enough.
#
# ### Take it home
#
# In chapter 11's script only the method changes. Before the first update it plays 8 × 16 episodes, and fits its PRM to them. After that the environment's reward is only logged, so watch that `reward` rises along with `credit/last_score`.
#
# ```python
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig
#
# from course.credit import AgentPRM
# from course.tasks import House
# from course.training import CreditGRPOTrainer
#
# ask = [{"role": "user", "content": "Find the way to the garden. "}]
# rows = [{"prompt": ask, "start": room} for room in ("attic", "study", "hall", "kitchen")]
#
# trainer = CreditGRPOTrainer(
#     method=AgentPRM(problems=8, updates=64),
#     model="Qwen/Qwen3-0.6B",
#     environment_factory=House,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir="runs/qwen-agentprm", max_steps=100, learning_rate=1e-4,
#         num_generations=8, per_device_train_batch_size=4, gradient_accumulation_steps=4,
#         max_completion_length=512, chat_template_kwargs={"enable_thinking": False}, bf16=False,
#         max_tool_calling_iterations=10,
#     ),
# )
# trainer.train()
# trainer.save_model()
# ```
#
# ## Summary
#
# - Promise is $Q$ and progress is the advantage. One PRM learns both from whole episodes, with GAE's targets. It beats an outcome model in search, and as a reward.
# - A PRM can be badly calibrated and still rank well enough for search. Grade the two separately.
# - A PRM is right only about the policy that it was fitted to. Search and RL both go looking for its mistakes.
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

# /// slides
# ## How would you mark each turn of this errand?
# The book lies east, behind a locked door. The key lies west.
#
# | Turn | Command | What it does |
# |---|---|---|
# | 1 | `go west` | walks away from the book |
# | 2 | `go east` | turns back, without the key |
# | 8 | `go east` | carries the key past the chute |
# | 17 | `put book in box` | wins the reward |
#
# **Should turn 1 be marked down? Is turn 17 the most valuable?**
# Notes: A process reward model marks each step, and in mathematics it says whether the step is correct. Walking west is neither correct nor incorrect.
#
# ## Mark a turn by its promise and its progress
# **Promise** is the chance of success after a turn. **Progress** is the change in it.
# ![The necessary detour is progress]()
#
# ## Promise is $Q$, and progress is the advantage
# The promise of command $a_t$ in state $s_t$ is $Q(s_t, a_t)$.
# . . .
# Suppose that the world has no luck, and pays only at the end. A state is then worth the promise of the turn that led there:
#
# $$V(s_t) = Q(s_{t-1}, a_{t-1})$$
# . . .
# $$A(s_t, a_t) = Q(s_t, a_t) - Q(s_{t-1}, a_{t-1})$$
#
# So one network could give us both.
#
# ## AgentPRM fits a PRM of turns beforehand
# ![AgentPRM fits a PRM]()
# Notes: Say now that this is a reconstruction. We found no code from the authors, and know their equations only through summaries.
#
# ## The PRM helps to label its own episodes
# Let $M_t$ be the **score** of turn $t$, which estimates its promise. Turns run from 1 to $T$, and $R$ is the outcome.
# . . .
# $M_{t-1}$ stands for $V(s_t)$, so the TD error looks backwards:
#
# $$\delta_t = M_t - M_{t-1}, \qquad \delta_T = R - M_{T-1}$$
# . . .
# GAE, with its rate of fading $\lambda$, gives an advantage and then a **label**:
#
# $$\hat A_t = \delta_t + \lambda\, \hat A_{t+1}, \qquad \hat Q_t = M_{t-1} + \hat A_t$$
# Notes: Rollouts from after every turn would give good labels, at chapter 07's price. These need whole episodes only.
#
# ## Each label blends its own score with the next label
# $$\hat Q_t = M_{t-1} + \delta_t + \lambda\, \hat A_{t+1} = M_t + \lambda\, \hat A_{t+1}$$
# . . .
# Since $\hat A_{t+1} = \hat Q_{t+1} - M_t$,
#
# $$\hat Q_t = (1 - \lambda)\, M_t + \lambda\, \hat Q_{t+1}, \qquad \hat Q_T = R$$
# . . .
# **What does the PRM learn at $\lambda = 1$? At $\lambda = 0$?**
# . . .
# At 1, every label is the outcome. At 0, every label but the last is its own score, and teaches nothing. The paper uses 0.95.
#
# ## One loss fits the promise, and one the progress
# $$L_Q = \tfrac12 \operatorname{mean}_t\, (M_t - \hat Q_t)^2, \qquad L_A = \frac1T \sum_{t \ge 2} \big((M_t - M_{t-1}) - y_t\big)^2$$
# . . .
# Our sources disagree about the target $y_t$. Some say that it is the advantage, $\hat A_t$.
#
# Most say that it is the difference of the labels, which is our default:
#
# $$\hat Q_t - \hat Q_{t-1} = (1 - \lambda)\, \hat A_t$$
# . . .
# That is a twentieth of the advantage. It asks for almost *no* progress.
#
# ## Will training find the true values?
# One forced turn, and then two equally likely commands, worth 1 and 0.
#
# A table of three scores could hold the truth: 0.5, 1 and 0.
#
# **Which of the losses will find it: promise alone, or either target for progress?**
# . . .
# ![The default loss settles]()
# The default gets the order right, but its scores are not probabilities.
#
# ## In a failed episode, the PRM finds the trend
# ![In a failed episode, the PRM]()
# Notes: Scroll through the turns. The episode gets as far as the book, and then runs out of time. The PRM misses many sharp changes. It reads one observation and one command, and must serve all houses at once.
#
# ## A PRM can guide a search, with no further training
# **Best-of-N.** Play $N$ whole episodes, and keep the one whose *last* score is highest.
# . . .
# **An $N \times C$ beam.** Keep $N$ paths. At each turn:
#
# 1. extend every path by $C$ sampled commands;
# 2. keep the $N$ with the highest promise.
#
# This needs a world that can be copied.
#
# ## The beam follows the scores, right or wrong
# ![The beam follows the scores]()
# Notes: Step through the turns. Have the class find a path that is kept although its exact Q is lower than that of one that is dropped.
#
# ## There are three other ways to train the same network
# - An **outcome model** learns the outcome from last turns only.
# - A **plain value model** learns the outcome from every turn, with no loss on progress.
# - **Monte Carlo labels** come from 16 rollouts after each turn. A label is 1 if *any* of them succeeds.
#
# We grade each by its error against exact $Q$, by how it ranks two commands, and by the success of a 2 × 2 beam.
#
# **Which will come nearest to AgentPRM?**
#
# ## The gain comes from learning at every turn
# ![guides a search far better]()
# Notes: Bootstrapping and the loss on progress add nothing that we can measure over the plain value model. Monte Carlo's labels have a large error and still rank tolerably, so grade calibration and ranking apart.
#
# ## In RL, the last score stands in for the reward
# 1. Freeze the policy, and sample episodes with their real rewards.
# 2. Fit the PRM to them.
# 3. Train the policy. Take each episode's *last* score, subtract its group's mean, and broadcast that.
# . . .
# The real reward is never asked for again. That pays only if it is dear.
# Notes: Students build this as exercise 4. If the real reward is free, GRPO does as well with no PRM to pay for.
#
# ## From 256 real rewards, it beats the outcome model
# ![After the same 256 episodes]()
# Notes: All three judge only the last turn. But the outcome model has seen 256 turns, and the others about 4,500.
#
# ## Is more always better?
# So far the beam was 2 × 2, and the policy learned only from the last score.
#
# **We widen the beam to 4 × 4. Does success rise?**
#
# **We give each turn its own progress, $M_t - M_{t-1}$, as credit. Does learning speed up?**
# Notes: Take both votes now. Finer credit helped in chapters 07, 08 and 11. The paper does not try the second.
#
# ## The widest beam finds the PRM's mistakes
# ![Almost any PRM will do]()
# Notes: A wide search meets commands that the PRM has hardly seen. If it overrates one, the search picks exactly that one. Best-of-N is easy here, since a last turn shows whether the delivery was made.
#
# ## Credit for each turn helps, and then destroys every run
# ![Credit for each turn helps at first]()
#
# ## The likely cause is a stale PRM
# The starting policy says "unlock" almost only at the door, with the key.
# . . .
# So the PRM learns that the word means good news.
# . . .
# The learner finds such a word, and says it everywhere.
# . . .
# The score falls again at the *next* turn, where every command shares the fall. So nothing charges the word for it.
# Notes: In four of the five runs, over half of the turns end up as repeats. This is chapter 10's echo trap. We have not tested whether refitting the PRM would cure it.
#
# ## What to remember
# - Promise is $Q$, and progress is the advantage. One PRM learns both from whole episodes.
# - Its scores can be far from the real chances, and still rank well enough for search.
# - A PRM is right only about the policy that it was fitted to. Search and RL both go looking for its mistakes.
# Notes: To discuss: how would you notice a stale PRM without the truth?
# ///
