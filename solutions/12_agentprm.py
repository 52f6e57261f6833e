# /// chapter
# question = "Can a network learn to score each turn, and how far can we trust it?"
# activity = "Train a PRM of turns, search with it, and watch it being fooled"
# lecture_minutes = 55
# all_minutes = 115
# objectives = "Train a PRM from whole episodes. Grade calibration and ranking apart. Use it for search and as a reward."
# misconceptions = "*A wider search is never worse.* It finds the PRM's mistakes. *\"8 times as efficient\" is about training.* It is about search."
# discuss = "How would you notice a stale PRM without the truth? When is a learned reward worth having beside an exact one?"
# ///

# %% [markdown]
# # 12 · AgentPRM
#
# A **reward model** is a network that has learned to mark work. An **outcome reward model** marks a finished answer. A **process reward model**, or PRM, marks each step on the way, and in mathematics it is taught to say whether the step is *correct*.
# An agent's turn is seldom correct or incorrect: walking west is neither. **AgentPRM** (Xi et al., 2025) has the model judge two other things. A turn's **promise** is how likely success is after it, and its **progress** is how much it changed that.
#
# Like PPO, it pays for its credit with **a learned model, and that model's bias**. Unlike PPO's critic, its model is fitted once, beforehand, and can then guide a search or stand in for the reward.

# %% [markdown]
# ## A puzzle
#
# We wrote this episode for chapter 10's house. It begins by walking *away* from the door, turns back once without need, and in the end succeeds.
#
# **Predict:** a judge who rewards getting nearer to the book would mark turn 1 down. Should it be? And is the last turn, which wins the reward, the most valuable one?

# %%
import random

import torch
import torch.nn.functional as F
from peft import LoraConfig
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from course import arena, credit, experiments, policies, tasks, training, views
from course.chapters.experiments.agentprm import (
    BEAMS,
    BEST_OF,
    exact_promise,
    fit_in_the_text_world,
)
from course.chapters.figures.agentprm import step_the_beam
from course.chapters.frame import begin_chapter, checked
from course.chapters.pretrained import pretrained_choice, trl_agent_recipe
from course.policies.search import beam_search
from course.tasks.world.layout import SHORTEST_ROUTE, house
from course.truth import agent_table

profile = begin_chapter(12)

# %%
import agent  # Yours, from chapters 10, 04b and 06.
import grpo
import ppo

# %% tags=["drawing"]
task = tasks.TextWorld()
policy = policies.load_language_policy("tiny-agent")
script = ["go west", "go east", *SHORTEST_ROUTE]
table = agent_table(task, policy, house())
promise = exact_promise(task, policy, policy.replay_turns(task, house(), [script]))
progress = promise.diff(prepend=torch.tensor([table.success]))
assert progress[0] > 0 > progress[1] and progress[-1] < progress.max() / 3
views.turn_lens(
    script,
    {"promise": promise, "progress": progress},
    "The necessary detour is progress, and the needless one is not. By the last turn there is "
    "little left to gain. Both rows are exact.",
    scale=1,
)

# %% [markdown]
# We know both quantities under other names. Promise is $Q(s_t, a_t)$. Suppose that the environment is deterministic, and rewards only at the end. Then a state is worth the $Q$ of the turn that led to it:
#
# $$V(s_t) = Q(s_{t-1}, a_{t-1}).$$
#
# So progress is the advantage:
#
# $$A(s_t, a_t) = Q(s_t, a_t) - V(s_t) = Q(s_t, a_t) - Q(s_{t-1}, a_{t-1}). \tag{1}$$
#
# With stochastic transitions the difference also includes the environment's luck, as chapter 10's first knob showed.

# %% tags=["drawing"]
views.diagram("agentprm")

# %% [markdown]
# ## Targets without rollouts
#
# We want one network, the PRM, whose **score** $M_t$ estimates the promise of turn $t$. What should we train it to say? Rollouts from after every turn would give good targets, at chapter 07's price. AgentPRM uses whole episodes only, and lets the PRM help to label them, with chapter 06's GAE.
#
# A PRM is a critic under another name. A critic values the state *before* a turn, and a PRM the state *after* it. So shift the scores by one place, and they are values:
#
# $$v_t = M_{t-1}.$$
#
# Turns count from 0, as ever, and we put $v_0 = 0$. Now everything is as in chapter 06. The TD error is the next value minus this one, and after the last turn the reward takes the next value's place:
#
# $$\delta_t = v_{t+1} - v_t = M_t - M_{t-1}, \qquad \delta_{T-1} = R - M_{T-2}. \tag{2}$$
#
# GAE adds those up into $\hat A_t$. Since $Q = V + A$, the target is
#
# $$\hat Q_t = v_t + \hat A_t. \tag{3}$$
#
# Take scores of 0.5, 0.4 and 0.8, a reward of 1, and $\lambda = 0.5$.
#
# | Turn | Score $M_t$ | $v_t$ | $\delta_t$ | $\hat A_t = \delta_t + \lambda \hat A_{t+1}$ | Target $\hat Q_t$ |
# |---|---|---|---|---|---|
# | 0 | 0.5 | 0 | 0.5 | 0.6 | 0.6 |
# | 1 | 0.4 | 0.5 | −0.1 | 0.2 | 0.7 |
# | 2 | 0.8 | 0.4 | 0.6 | 0.6 | 1 |
#
# The last target is the reward. Each earlier one lies between its own score and the next target: $\hat Q_t = (1 - \lambda) M_t + \lambda \hat Q_{t+1}$. Our $v_0$ has cancelled, so its value did not matter. The paper uses $\lambda = 0.95$.
#
# The last TD error in (2) is **our repair**. The paper's equation 12 has no special case there, so it reads $R + M_{T-1} - M_{T-2}$. Taken literally that counts the outcome twice, once as the reward and once as the last score.
#
# ## Two losses
#
# The first loss fits the promise, and the second the progress, to the difference of the targets:
#
# $$L_Q = \tfrac12 \operatorname{mean}_t\, (M_t - \hat Q_t)^2, \tag{4}$$
#
# $$L_A = \operatorname{mean}_t\, \big((M_t - M_{t-1}) - (\hat Q_t - \hat Q_{t-1})\big)^2. \tag{5}$$
#
# The whole loss is $L_Q + \beta L_A$, with $\beta = 1$. Both means are over all the real turns of the batch. A first turn has no progress, and adds 0 to the second.
#
# ### Exercise 1: the PRM's loss (25 minutes, 8 lines)
#
# <details><summary>Hint</summary>
#
# `F.pad(scores[:, :-1], (1, 0))` makes the shift, and your `ppo.gae` gives $\hat A$. A target must carry no gradient. `diff()` gives the differences, and one is real if the later of its two turns is.
# </details>


# %%
@checked
def prm_loss(
    scores: Tensor, rewards: Tensor, mask: Tensor, lam: float = 0.95, beta: float = 1.0
) -> Tensor:
    """scores and mask: (trajectories, turns). rewards: (trajectories,). Return a scalar."""
    ### BEGIN SOLUTION
    values = F.pad(scores[:, :-1], (1, 0)).detach()
    targets = values + ppo.gae(rewards, values, mask, lam)
    promise_errors = (scores - targets).square() * mask
    progress_errors = (scores.diff() - targets.diff()).square() * mask[:, 1:]
    return (promise_errors.sum() / 2 + beta * progress_errors.sum()) / mask.sum()
    ### END SOLUTION


# %% [markdown]
# Look again at (5). In the table the targets differ by 0.1 and 0.3, which is $(1 - \lambda) \hat A_t$. At $\lambda = 0.95$ that is a twentieth of the advantage. The paper's equation 6 means to fit the progress to $\hat A_t$ itself, but its equation 9 and its algorithm use (5). So the loss asks for almost *no* progress, and mostly smooths the scores.
#
# **Predict:** take one forced turn, and then two equally likely commands, worth 1 and 0. Three numbers can hold the truth exactly. Will training find it?

# %%
settled = {}
for beta in (0, 1):
    three = torch.zeros(3, requires_grad=True)
    for _ in range(300):
        both_episodes = three[torch.tensor([[0, 1], [0, 2]])]
        loss = prm_loss(both_episodes, torch.tensor([1.0, 0.0]), torch.ones(2, 2), beta=beta)
        three.data -= 0.5 * torch.autograd.grad(loss, three)[0]
    settled[beta] = [f"{score:z.3f}" for score in three.tolist()]

# %% tags=["drawing"]
assert settled == {0: ["0.500", "1.000", "0.000"], 1: ["0.500", "0.683", "0.317"]}
views.table(
    ["loss", "forced turn", "good command", "bad command"],
    [["promise alone", *settled[0]], ["the paper's", *settled[1]]],
    "The paper's loss settles on the wrong values, in the right order. "
    "It is fit for ranking commands, but its scores are not probabilities.",
)

# %% [markdown]
# ## In your own loop
#
# Your `ppo.Critic` can serve as the PRM. Its value at a turn's last token, the end token, has read the whole action and all the history, and nothing of what happens next. `scores` below picks those values out.
#
# In RL the *last* turn's score stands in for the reward, which is never asked for again.
#
# > **AgentPRM.**
# > 1. Freeze the policy, and sample some batches with their real rewards.
# > 2. Fit the PRM to them, with one step on each batch in each pass.
# > 3. Now train the policy. Take each trajectory's last score, subtract its group's mean, and broadcast that.
#
# ### Exercise 2: AgentPRM (25 minutes, 13 lines)
#
# Do not divide by the group's standard deviation. In a group of failures, the scores differ only by the PRM's noise.
#
# <details><summary>Hint</summary>
#
# Trajectory `i` has its last score at `mask[i].sum() - 1`. `__call__` must not read `batch.rewards`.
# </details>


# %%
@checked
class AgentPRM:
    def __init__(self, model: torch.nn.Module, learning_rate: float = 2e-3) -> None:
        self.prm = ppo.Critic(model)
        parameters = [p for p in self.prm.parameters() if p.requires_grad]
        self.optimizer = torch.optim.Adam(parameters, learning_rate)

    def scores(self, batch: agent.AgentBatch) -> tuple[Tensor, Tensor]:
        """The scores and their mask, both (trajectories, turns)."""
        ends_a_turn = batch.tool_mask > F.pad(batch.tool_mask[:, 1:], (0, 1))
        rows = [row[ends] for row, ends in zip(self.prm(batch), ends_a_turn, strict=True)]
        mask = pad_sequence([torch.ones_like(row).long() for row in rows], batch_first=True)
        return pad_sequence(rows, batch_first=True), mask

    def fit(self, batches: list[agent.AgentBatch], passes: int) -> None:
        """Step 2."""
        ### BEGIN SOLUTION
        for _ in range(passes):
            for batch in batches:
                scores, mask = self.scores(batch)
                loss = prm_loss(scores, batch.rewards, mask)
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
        ### END SOLUTION

    @torch.no_grad()
    def __call__(self, batch: agent.AgentBatch) -> Tensor:
        """Step 3. Return (trajectories, time)."""
        ### BEGIN SOLUTION
        scores, mask = self.scores(batch)
        last = scores.gather(1, mask.sum(dim=1, keepdim=True) - 1)
        groups = last.view(-1, batch.num_generations)
        centred = groups - groups.mean(dim=1, keepdim=True)
        return centred.view(-1, 1) * batch.tool_mask
        ### END SOLUTION


# %%
trainee, tokenizer = grpo.load("tiny-tool-user")
config = grpo.Config(steps=profile.size(30, smoke=1), prompts=2, max_completion_length=12)
rng = random.Random(0)
labelled = []
for _ in range(profile.size(8, smoke=1)):
    problems = [agent.house_problem(rng) for _ in range(config.prompts)]
    labelled.append(agent.play(trainee, tokenizer, problems, config))

method = AgentPRM(trainee)
method.fit(labelled, passes=5)
history = grpo.train(
    trainee, tokenizer, agent.house_problem, config, advantage_fn=method, collect_fn=agent.play
)

# %% tags=["drawing"]
rewards = torch.tensor([row["reward"] for row in history])
if profile.full_size:
    assert rewards[-5:].mean() > rewards[:5].mean() + 0.3
views.training_curves(
    {"": history},
    ["reward"],
    "The real reward rises, although after the first 128 episodes it was only logged.",
    smooth=5,
)

# %% [markdown]
# ## What a PRM sees
#
# The text world has exact values to compare with. We fit a PRM there with your loss, on 512 episodes in 32 houses. In the lens each turn is tinted by its progress, $M_t - M_{t-1}$.
#
# **Predict:** this episode gets as far as the book, and then runs out of time. GRPO blames all its turns alike. What will the PRM make of the first ten?

# %%
score = fit_in_the_text_world(prm_loss, updates=profile.size(128, smoke=2))
pair = policy.replay_turns(task, house(), [script, SHORTEST_ROUTE[:10] + ["look"] * 10])

# %% tags=["drawing"]
changes = torch.cat([own.diff(prepend=own[:1]) for own in score(pair).split([len(script), 20])])
if profile.full_size:
    assert changes[-20:-10].sum() > 0 > changes[-10:].sum()
views.lens(
    task,
    policy,
    pair,
    {"the PRM's progress": changes[:, None] * pair.mask, "GRPO": grpo.advantages},
    row=len(script),
    focus=int(pair.lengths[len(script) :][:10].sum()),
    caption="In a failed episode, the PRM finds progress up to turn 10, and sees it slip away while the agent "
    "then only looks around. It has the trend, and misses many of the sharp changes.",
)

# %% [markdown]
# Part of that error cannot be cured. This PRM reads only the latest observation, which says which way things lie, but not how far, nor where the chute is.
#
# ## Search
#
# The paper's main use for a PRM is at test time, with no further training. In **best-of-N**, we play $N$ whole episodes and keep the one whose *last* score is highest.
#
# **Beam search** steers while it plays. An $N \times C$ beam keeps $N$ paths. At each turn it extends every path by $C$ sampled commands, and keeps the $N$ with the highest promise. It needs an environment that can be copied.
#
# **Predict first:** does a wider beam always do better? Step through the turns, and look for a path that is kept although its exact $Q$ is lower than that of one that is dropped.

# %%
searches = {n: list(beam_search(task, policy, [house()], score, n, n)) for n in (2, 4)}
step_the_beam(table, searches)

# %% [markdown]
# ## Where it is a bargain: search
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
    ["PRM", "tokens sampled for labels", "error", "ranking", "success with a beam"],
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
# Notice that Monte Carlo's labels have a large error, and still rank tolerably. **Calibration**, giving scores that match the real probabilities, is a different skill from ranking.
#
# ### As a reward
#
# In RL, the paper's rivals are other learned rewards: the outcome model and the plain value model. Our motive for a learned reward is that the real one may be dear, as when a person must judge. So here the real reward may be asked for only 256 times, on the episodes to which the PRM is fitted. `course record learned_rewards` tunes each method, and runs ten fresh seeds.

# %% tags=["drawing"]
comparison = arena.recorded_comparison("learned_rewards")
assert all(run.success[-1] > 0.6 for run in comparison.runs("plain value model"))
arena.learning_curves(
    comparison, "After the same 256 episodes, all three learned rewards teach the task."
)

# %% tags=["drawing"]
for name in ("AgentPRM", "plain value model"):
    assert (
        comparison.gain(name, "outcome model").low < 0 < comparison.gain(name, "outcome model").high
    )
finals = sorted(run.success[-1] for run in comparison.runs("AgentPRM"))
assert finals[0] < 0.2 and finals[1] > 0.6 and finals[-1] > 0.95
arena.against_the_first(comparison, "As a reward, neither PRM clearly beats the outcome model.")

# %% [markdown]
# All three judge only the last turn here. So what the PRMs know about the earlier turns, which helped the search, goes unused.
#
# Look at the end of AgentPRM's curve, which bends down. Nine of its runs end above 0.6, and one ends below 0.2. Nothing corrects a learned reward once the policy has left the episodes to which it was fitted. A comparison that stopped each run at a target would have hidden that.
#
# If the real reward is free, none of this pays. The PRM's episodes are then a pure cost, and its mistakes a pure risk.
#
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
# Best-of-N is easy in our environment, since an episode's last turn shows whether it made the delivery. The beam is the real test. With 16 samples at each turn, the search meets commands that the agent hardly ever gives, and that the PRM has therefore hardly seen. If it overrates one of them, the search will pick exactly that one. On its shopping task, the paper's weaker PRMs also lose success at the widest beam, at 3 billion weights. Its own does not.
#
# Training can look for mistakes too. Equation (1) invites something that the paper does not try: use each turn's progress as its advantage, as our lens did. That is the library's `course.credit.AgentPRM(per_turn=True)`.
#
# **Predict:** finer credit helped in chapters 07 and 11. Will it here?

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
# Two things combine. The PRM overrates commands that it has not met, and credit that looks only one turn ahead never charges them for what follows. We have not tested whether refitting the PRM would cure it. The paper's use of the PRM survives, because in our environment a last turn is easy to judge.
#
# ## On real text
#
# In a single completion, each line plays the part of a turn. The benchmark holds the scores of a real PRM: SmolLM2-360M with an adapter, fitted by the paper's loss to about 1,000 other completions.

# %%
english = {
    "the last score": arena.grade_in_english(arena.stored("agentprm")),
    "each line's progress": arena.grade_in_english(arena.stored("agentprm", per_turn=True)),
}

# %% tags=["drawing"]
assert english["the last score"].agreement.value == 0
assert (
    0
    < english["each line's progress"].agreement.low
    < english["each line's progress"].agreement.high
    < 0.2
)
arena.grade_table(
    english,
    "The last score is broadcast, and so tells lines no more apart than GRPO does. Each line's progress does a little better.",
)

# %% [markdown]
# The paper never tries RL on mathematics, or below 3 billion weights. We did, with 135 million, and training on that PRM made the model [worse](../docs/results.md#on-a-pretrained-model). Adam divides by the size of the gradient, so it follows a faint and wrong signal at full speed. **Grade a PRM before you train on it.** Our library's `AgentPRM` does: it fits its own PRM by your recipe, and stops if that cannot order held-out pairs.

# %%
# None by default. With a GPU, put "Qwen/Qwen3-0.6B" here.
qwen = pretrained_choice(needs_tools=True)
if qwen:
    lora = LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    fitted = credit.AgentPRM(
        **profile.size({"problems": 8}, smoke={"problems": 1, "updates": 1, "min_accuracy": 0})
    )
    recipe = trl_agent_recipe(agent.House)
    training.CreditGRPOTrainer(qwen, method=fitted, peft_config=lora, **recipe).train()

# %% [markdown]
# ## What it spends
#
# AgentPRM spends episodes with real rewards up front, and a second model. It is a bargain when you will search at test time, or when the real reward is dear. It fails when its model cannot tell states apart, and when the policy leaves the states that it was fitted to.
#
# ### How ours departs from the paper
#
# - The last TD error is our repair, as we said. The paper's algorithm also halves $L_A$, where its equation 9 does not.
# - For RL it uses PPO with a critic, and we subtract the group's mean. That the last score is the reward comes second-hand, from accounts of an appendix that we could not read.
# - It claims to be "8 times as compute-efficient", which is about samples in best-of-N. Our text world cannot test that, since even the outcome model is as good at it as can be.
# - It gives no discount, and no predecessor for the first turn. Ours are guesses.
#
# ## Summary
#
# - Promise is $Q$ and progress is the advantage. One PRM learns both from whole episodes, with GAE's targets. It beats an outcome model in search. As a reward, we find no clear difference.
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
# ### Read the original
#
# - Z. Xi et al. (2025), *AgentPRM: Process Reward Models for LLM Agents via Step-Wise Promise and Progress*, arXiv 2511.08325. Its equations 12 to 14 are our (2) and (3), 4 is our (4), 9 our (5), and 10 the sum. Compare equation 6 with equation 9, and then with Algorithm 1. Section 5.2 is the use in RL.
# - S. Choudhury (2025), *Process Reward Models for LLM Agents: Practical Framework and Directions*, arXiv 2502.10325, is another method of the same name, known to us second-hand. It takes its targets from rollouts.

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
# **Promise** is the probability of success after a turn. **Progress** is the change in it.
# ![The necessary detour is progress]()
#
# ## Promise is $Q$, and progress is the advantage
# The promise of command $a_t$ in state $s_t$ is $Q(s_t, a_t)$.
# . . .
# Suppose that the environment is deterministic, and rewards only at the end. A state is then worth the promise of the turn that led there:
#
# $$V(s_t) = Q(s_{t-1}, a_{t-1})$$
# . . .
# $$A(s_t, a_t) = Q(s_t, a_t) - Q(s_{t-1}, a_{t-1})$$
#
# So one network could give us both.
#
# ## AgentPRM fits a PRM of turns beforehand
# ![AgentPRM fits a PRM]()
#
# ## A PRM is a critic, shifted by one turn
# $$v_t = M_{t-1} \qquad \delta_t = v_{t+1} - v_t \qquad \hat Q_t = v_t + \hat A_t$$
# . . .
# | Turn | Score | $v_t$ | $\delta_t$ | $\hat A_t$, at $\lambda = 0.5$ | Target |
# |---|---|---|---|---|---|
# | 0 | 0.5 | 0 | 0.5 | 0.6 | 0.6 |
# | 1 | 0.4 | 0.5 | −0.1 | 0.2 | 0.7 |
# | 2 | 0.8 | 0.4 | 0.6 | 0.6 | 1 |
# Notes: The reward is 1. It takes the last score's place, which is our repair: the paper's equation 12 would count the outcome twice.
#
# ## One loss fits the promise, and one the progress
# $$L_Q = \tfrac12 \operatorname{mean}_t\, (M_t - \hat Q_t)^2$$
#
# $$L_A = \operatorname{mean}_t\, \big((M_t - M_{t-1}) - (\hat Q_t - \hat Q_{t-1})\big)^2$$
# . . .
# The targets differ by $(1 - \lambda)\, \hat A_t$, a twentieth of the advantage. So the second asks for almost *no* progress.
#
# ## Will training find the true values?
# One forced turn, and then two equally likely commands, worth 1 and 0.
#
# A table of three scores could hold the truth: 0.5, 1 and 0.
#
# **Will the paper's loss find it?**
# . . .
# ![loss settles on the wrong values]()
# It gets the order right, but its scores are not probabilities.
#
# ## In a failed episode, the PRM finds the trend
# ![In a failed episode, the PRM]()
# Notes: The episode gets as far as the book, and then runs out of time. The PRM misses many sharp changes. It reads one observation and one command, and must serve all houses at once.
#
# ## A PRM can guide a search, with no further training
# **Best-of-N.** Play $N$ whole episodes, and keep the one whose *last* score is highest.
# . . .
# **An $N \times C$ beam.** Keep $N$ paths. At each turn:
#
# 1. extend every path by $C$ sampled commands;
# 2. keep the $N$ with the highest promise.
#
# This needs an environment that can be copied.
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
# Notes: Students build this as exercise 2. If the real reward is free, GRPO does as well with no PRM to pay for.
#
# ## From 256 real rewards, all three teach the task
# ![After the same 256 episodes]()
# Notes: All three judge only the last turn, and tie. AgentPRM's curve bends down because one run of ten collapses.
#
# ## Is more always better?
# So far the beam was 2 × 2, and the policy learned only from the last score.
#
# **We widen the beam to 4 × 4. Does success rise?**
#
# **We give each turn its own progress, $M_t - M_{t-1}$, as credit. Does learning speed up?**
# Notes: Take both votes now. Finer credit helped in chapters 07 and 11. The paper does not try the second.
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
# - Its scores can be far from the real probabilities, and still rank well enough for search.
# - A PRM is right only about the policy that it was fitted to. Search and RL both go looking for its mistakes.
# Notes: To discuss: how would you notice a stale PRM without the truth?
# ///
