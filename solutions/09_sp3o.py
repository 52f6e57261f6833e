# /// chapter
# question = "Why do critics come out flat, and can training on less help?"
# activity = "Find out why critics are flat, and train one at three anchors"
# lecture_minutes = 45
# all_minutes = 100
# objectives = "Measure flatness. Weigh the paper's two explanations. Build anchors and test them."
# misconceptions = "*The dense loss prefers a flat critic.* Its optimum is the truth. *A critic that moves more is better.* It may have learned jumps that are not there."
# discuss = "What is the cheapest experiment that would tell whether the paper's gain needs long completions? When is a failure to reproduce worth publishing?"
# ///

# %% [markdown]
# # 09 · SP³O
#
# The true value of a completion jumps: up when a hard step goes right, and down to nothing at a mistake. Li et al. (2026) found that PPO's critic draws an almost level line through those jumps, and called this **value flattening**.
# Their remedy, **SP³O**, is surprising. It trains the critic on *less*: three or four positions in each completion, called **anchors**.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - measure how flat a critic is;
# - follow the paper's two explanations, and say what each does and does not prove;
# - build SP³O, see its critic follow more of each jump, and say what that costs.
# </details>
#
# You need the critic and PPO from chapter 06.

# %% [markdown]
# ## A puzzle
#
# We train a critic much as in chapter 06, at every position, which we will call **dense**. We keep its values on two completions as it learns. Both get a hard first step right, and one then slips at its second line.
#
# **Predict:** the true value rises by 0.6 and then, in one completion, falls by 1. How much of that will the critic show?

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.chapters.experiments.sp3o import agents_context, critic_test
from course.chapters.figures.sp3o import drag_the_anchors
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.auxiliary import AuxiliaryModel
from course.credit.episode_level.grpo import GRPO
from course.credit.method import Method
from course.credit.timeline import tokens_of
from course.episodes import Episodes
from course.experiments.fitting import DENSE, start_fit
from course.losses import LossSettings

profile = begin_chapter(9)

# %%
fitting = start_fit(seed=0, batches=profile.size(200, smoke=2), **DENSE)
context, dense = fitting.context, fitting.method
task, policy = context.task, context.policy
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
pair = policy.replay(task, problem, [task.write(problem, w) for w in ([9, 2, 5, 1], [9, 4, 7, 3])])

seen = {}
for step, _ in enumerate(fitting, start=1):
    if step in (50, fitting.batches):
        seen[f"after {32 * step:,} episodes"] = dense.values(pair, context)
curves = {"true": context.truth(pair).values} | seen

# %% tags=["drawing"]
views.plot(
    *(
        views.Panel(
            [
                views.Line(name, range(24), v[row], dashed=name == "true")
                for name, v in curves.items()
            ],
            "position",
            "value",
            title,
            ylim=(-0.2, 1.3),
        )
        for row, title in enumerate(["the right reply", "the completion that slips"])
    ),
    caption="The critic wobbles near the middle while the truth jumps. After 6,400 episodes it tells the two completions apart only a little, and late.",
    alt="The true value steps up to 1, and in the second completion down to 0. The critic's curves stay between about 0.2 and 0.75.",
)

# %% [markdown]
# ## Measuring flatness
#
# Credit comes from *changes* in value, so we compare the critic's change from each token to the next, $\Delta v$, with the true change, $\Delta V$. The slope of the best line through the origin is
#
# $$\text{jump slope} = \frac{\sum \Delta v\, \Delta V}{\sum (\Delta V)^2}. \tag{1}$$
#
# It is 1 for a critic that follows every jump in full, and 0 for a flat one.
#
# ### Exercise 1: the jump slope (5 minutes, 3 lines)
#
# <details><summary>Hint</summary>
#
# `values.diff()` gives the changes. One is real if the *later* of its two positions is.
# </details>


# %%
@checked
def jump_slope(values: Tensor, true_values: Tensor, mask: Tensor) -> Tensor:
    """All have shape (rows, time), padded on the right. Return a scalar."""
    ### BEGIN SOLUTION
    real = mask[:, 1:]
    jumps, true_jumps = values.diff()[real], true_values.diff()[real]
    return (jumps * true_jumps).sum() / true_jumps.square().sum()
    ### END SOLUTION


# %%
test, true_values = fitting.held_out
slope = jump_slope(dense.values(test, context), true_values, test.mask)
print(f"On held-out completions our critic follows {slope:.0%} of each true jump.")
if profile.full_size:
    assert 0.05 < slope < 0.7

# %% [markdown]
# Why should a critic be flat?
#
# ## Two explanations
#
# ### A hidden penalty on movement
#
# At $\lambda = 1$ every position of a completion has the same target, its reward $R$. Write $\bar v$ for the mean of the critic's values over the completion. Split $v_t - R$ into $(v_t - \bar v) + (\bar v - R)$ and expand the square. The first bracket averages to zero, so the cross term vanishes, and
#
# $$\frac1T \sum_t (v_t - R)^2 = \underbrace{(\bar v - R)^2}_{\text{bias}^2} + \underbrace{\frac1T \sum_t (v_t - \bar v)^2}_{\text{variance within the completion}}. \tag{2}$$
#
# The second term charges the critic for moving at all. The paper calls it an **implicit variance penalty**.
#
# ### Exercise 2: split the loss (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `values.var()` divides by $T - 1$ unless you pass `correction=0`. Join the two parts with `torch.stack`.
# </details>


# %%
@checked
def loss_parts(values: Tensor, reward: float) -> Tensor:
    """values: along one completion, (time,). Return a tensor of the two parts, in order."""
    ### BEGIN SOLUTION
    bias = values.mean() - reward
    return torch.stack([bias**2, values.var(correction=0)])
    ### END SOLUTION


# %% [markdown]
# It is tempting to conclude that the loss *prefers* a flat critic. Let us test that, by shrinking the true values' movements. A stretch of 1 is the truth, and a stretch of 0 stays at the value of the prompt.

# %%
stretches = torch.linspace(0, 1.5, 16)
parts = torch.zeros(len(stretches), 2)
for values, real, reward in zip(true_values, test.mask, test.rewards.tolist(), strict=True):
    for i, stretch in enumerate(stretches):
        parts[i] += loss_parts(values[0] + stretch * (values[real] - values[0]), reward) / len(test)
total = parts.sum(dim=1)

# %% tags=["drawing"]
assert abs(stretches[total.argmin()] - 1) < 0.15 and (parts[:, 1].diff() > 0).all()
lines = [
    views.Line(name, stretches, y)
    for name, y in [("bias²", parts[:, 0]), ("variance", parts[:, 1]), ("loss", total)]
]
views.plot(
    views.Panel(lines, "stretch of the true values' movements", "mean over held-out completions"),
    caption="The penalty is real, and the loss is still lowest at the truth. "
    "What a flat critic saves in variance it more than repays in bias.",
    alt="The variance rises with the stretch and the squared bias falls. Their sum is lowest at 1.",
)

# %% [markdown]
# A critic cannot see the future, so the only way to bring $\bar v$ near $R$ is to move when the news arrives. In general, the mean of $(v - R)^2$ at any state is $(v - V)^2$ plus the variance of $R$ there, which the critic cannot change. **The dense loss has the right optimum**, provided that all positions count equally. Flattening must come from failing to reach it, for want of data, training or *capacity*, the range of functions that the critic's trained weights can express.
#
# ### Neighbours repeat each other
#
# The second explanation is about that journey. Neighbouring states differ by one token and share a target, so they may push the weights the same way, and a thousand positions may hold little more information than a few. We take the gradient of the value at each position, and compare pairs by their distance.

# %%
weights, similar = list(dense.critic.trainable().values()), []
for row in (test.lengths == 24).nonzero()[: profile.size(12, smoke=2), 0].tolist():
    values = dense.critic(test.select([row]))[0, :24]
    pushes = [torch.autograd.grad(value, weights, retain_graph=True) for value in values]
    unit = F.normalize(torch.stack([torch.cat([g.flatten() for g in push]) for push in pushes]))
    similar.append(torch.stack([(unit @ unit.T).diagonal(gap).mean() for gap in range(1, 21)]))
similar = torch.stack(similar)

# %% tags=["drawing"]
if profile.full_size:
    assert 0.15 < similar[:, 0].mean() < 0.6
    assert similar[:, 4].mean() > similar[:, [0, 19]].mean() + 0.1
views.plot(
    views.Panel(
        [views.band("", range(1, 21), similar)],
        "distance in tokens",
        "cosine of the gradients",
        ylim=(0, 1),
    ),
    caption="Gradients overlap, but here the closest match is the same place in the next line. The paper finds a steady fall with distance. Ours falls from line to line, with a peak every five tokens. The band is a 95% interval over completions.",
    alt="The cosine is positive at all distances, with peaks at 5, 10, 15 and 20 tokens that fall in height.",
)

# %% tags=["drawing"]
views.diagram("sp3o")

# %% [markdown]
# ## Anchors
#
# SP³O keeps three positions that lie far apart, at 30%, 60% and 90% of the completion. In the authors' code, a fraction $f$ (one of the `ratios` below) of a completion of $T$ tokens gives the position $\operatorname{round}(f\,(T - 1))$, counted from 0, with halves going to the even neighbour as they do in Python. It is lowered to $T - 2$ if need be, or to 0 for a single token, and repeats count once.
#
# ### Exercise 3: place the anchors (10 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# `.round()`, `.clamp(max=...)` and `.unique()` do the three things, in that order.
# </details>


# %%
@checked
def anchor_positions(length: int, ratios: Tensor) -> Tensor:
    """ratios: rising, and below 1. Return the distinct positions, in order."""
    ### BEGIN SOLUTION
    positions = ((length - 1) * ratios).round()
    return positions.clamp(max=max(length - 2, 0)).unique().long()
    ### END SOLUTION


# %% [markdown]
# Two details complete the recipe. A very long completion gets a **tail anchor** at 95%, without which the paper's models began to repeat themselves. And training opens with a **dense warm-up**: for 20 batches only the critic learns, at every position.
#
# The critic is still *read* at every position, and the policy still learns from every token. Only the critic's loss changes, and we call it **sparse**.
#
# For Qwen3-4B the paper reports a mean accuracy of 45.6% over seven sets of maths problems, against 37.6% for dense PPO and 36.6% with three random positions. It gives no error bars.
#
# ### Exercise 4: the sparse loss (5 minutes, 2 lines)
#
# Average over each completion's anchors, and then over the completions. A reply with no anchors adds 0.
#
# <details><summary>Hint</summary>
#
# Clamp each completion's count of anchors at 1 before you divide.
# </details>


# %%
@checked
def anchor_loss(errors: Tensor, anchors: Tensor) -> Tensor:
    """errors: squared, at every position. anchors: booleans. Both (rows, time). Return a scalar."""
    ### BEGIN SOLUTION
    per_completion = (errors * anchors).sum(dim=1) / anchors.sum(dim=1).clamp(min=1)
    return per_completion.mean()
    ### END SOLUTION


# %% [markdown]
# Refitting the whole critic is too slow for a slider. So the widget keeps the dense critic's transformer, and refits just the value head at your anchors.
#
# **Predict first:** what happens to the start of the completion when all three anchors are near its end?

# %%
completions = fitting.pool.select(fitting.pool.lengths == 24).select(
    slice(profile.size(1200, smoke=40))
)
with torch.no_grad():
    features = torch.cat(
        [
            dense.critic.features(completions.select(rows))[:, :24]
            for rows in torch.arange(len(completions)).split(200)
        ]
    )
shown = completions.select(slice(profile.size(100, smoke=8)))
drag_the_anchors(
    features, completions.rewards, context.truth(shown).values[:, :24], anchor_positions
)

# %% [markdown]
# ## Build it
#
# The widget shows a danger. When every completion has the same length, the anchors always fall on the same tokens, and nothing corrects the critic anywhere else. The paper's completions are long and vary in length, and its critic does learn. So we need a task like that.
#
# We borrow one from chapter 10. An **agent** runs an errand in a house: at each **turn** it reads what it can see, and writes a short command. It earns 1 if it finishes within 20 turns. Its critic learns quickly, because each turn's prompt says how far the errand has got.
#
# In `Episodes`, each turn has a row of its own. `tokens_of` lays an episode's tokens end to end again, and its `totals` moves any tensor into that layout. (Each token is a step of its own there, so nothing is added up.)

# %%
errands = agents_context(seed=500)
batch = errands.sample()
tokens = tokens_of(batch)
print(batch.observations[0], batch.completions[0], "\n")
print("one row for each turn:   ", tuple(batch.logprobs.shape))
print("one row for each episode:", tuple(tokens.totals(batch.logprobs).shape))
print("lengths:", tokens.mask.sum(dim=1).tolist(), "rewards:", tokens.returns.tolist())

# %% [markdown]
# > **SP³O.** For each batch:
# > 1. Give every token the credit $R - v_t$, which is GAE at $\lambda = 1$. During the warm-up, give 0.
# > 2. Place each episode's anchors, with your `anchor_positions`. During the warm-up, every position is one.
# > 3. Take one step on your `anchor_loss` of the critic's squared errors, $(v_t - R)^2$.
#
# ### Exercise 5: your own SP³O (20 minutes, 13 lines)
#
# As in chapter 06, `context.values(self.critic.model, episodes)` reads the critic and `self.critic.learn(loss)` trains it. `episodes.returns` holds $R$ for each turn's episode. `credit` stays in the layout of turns. In `update`, pass the critic's values through `tokens.totals`. The warm-up lasts while `context.step` is below `self.warm_up`.
#
# <details><summary>Hint</summary>
#
# Start the anchors as `torch.zeros_like(tokens.mask)`. Then loop over the lengths, and set `anchors[row, positions] = True`. In the tokens' layout the rewards are `tokens.returns[:, None]`.
# </details>


# %%
@checked
class YourSP3O(Method):
    loss, warm_up = LossSettings(average="token"), 20
    ratios = torch.tensor([0.3, 0.6, 0.9], dtype=torch.float64)

    def prepare(self, context: Context) -> None:
        self.critic = AuxiliaryModel(policies.LanguageCritic(context.policy), learning_rate=3e-3)

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Step 1. Return the same shape as `episodes.mask`."""
        ### BEGIN SOLUTION
        if context.step < self.warm_up:
            return torch.zeros(episodes.mask.shape)
        return episodes.returns[:, None] - context.values(self.critic.model, episodes)
        ### END SOLUTION

    def update(self, episodes: Episodes, context: Context) -> None:
        """Steps 2 and 3."""
        ### BEGIN SOLUTION
        tokens = tokens_of(episodes)
        anchors = tokens.mask
        if context.step >= self.warm_up:
            anchors = torch.zeros_like(tokens.mask)
            for row, length in enumerate(tokens.mask.sum(dim=1).tolist()):
                anchors[row, anchor_positions(length, self.ratios)] = True
        values = tokens.totals(context.values(self.critic.model, episodes))
        errors = (values - tokens.returns[:, None]) ** 2
        self.critic.learn(anchor_loss(errors, anchors))
        ### END SOLUTION


# %% [markdown]
# ## A critic that is less flat
#
# We fit your critic to the agent, whose policy stands still, and grade it against exact values in held-out houses.

# %%
yours, exam, slopes = YourSP3O(), critic_test(profile.size(24, smoke=2)), {}
yours.prepare(errands)
for step in range(profile.size(60, smoke=10)):
    errands.step = step
    yours.update(errands.sample(), errands)
    if step % 10 == 9:
        slopes[8 * (step + 1)] = exam.grade(yours.critic.model)["jump_slope"]

# %% [markdown]
# **Predict:** here is an errand that succeeds. GRPO gives all its turns the same credit. Which turns will get the most from you?

# %% tags=["drawing"]
errands.step = yours.warm_up
scripts = [experiments.SHORTEST_ROUTE, ["look"] * 20]
two = errands.policy.replay_turns(errands.task, experiments.house(), scripts)
given = yours.credit(two, errands)[two.success, 0]
if profile.full_size:
    assert given[:3].mean() > given[-3:].mean() + 0.15
views.lens(
    errands.task,
    errands.policy,
    two,
    {"yours": yours.credit(two, errands), "GRPO": GRPO()},
    caption="Your credit fades as success becomes likely. Late turns had little left to earn.",
)

# %% [markdown]
# Now the paper's comparison. `course record anchored_critics` fits two critics to the same episodes, for each of ten seeds. They share the warm-up, and then one goes on densely. Your critic takes one step on each batch where these take two, so it starts later.

# %% tags=["drawing"]
fits = experiments.load_recording("anchored_critics")
read = fits.curves("dense", "episodes")[0]
bands = [views.band(kind, read, fits.curves(kind, "jump_slope")) for kind in ("dense", "3 anchors")]
views.plot(
    views.Panel(
        [*bands, views.Line("your run", list(slopes), list(slopes.values()), bold=True)],
        "episodes read",
        "jump slope",
        ylim=(0, 1),
    ),
    caption="Once the warm-up ends, at 160 episodes, the sparse critic follows more of each true "
    "jump. Means of ten seeds, with 95% intervals.",
    alt="The two bands coincide up to 160 episodes. After that, the one for 3 anchors lies higher.",
)

# %% tags=["drawing"]
titles = {"jump_slope": "jump slope", "error": "squared error", "centred_error": "centred error"}
late = {
    grade: [fits.curves(kind, grade)[:, 2:].mean(axis=1) for kind in ("dense", "3 anchors")]
    for grade in titles
}
gains = {grade: arena.mean_score(sparse - dense) for grade, (dense, sparse) in late.items()}
assert gains["jump_slope"].low > 0 and gains["centred_error"].value > 0
views.table(
    ["after the warm-up", "dense", "3 anchors", "difference (95% interval)"],
    [
        [titles[k], *(f"{x.mean():.3f}" for x in late[k]), arena.written(gains[k], "+.3f")]
        for k in titles
    ],
    "The sparse critic is less flat, and no nearer to the truth. The centred error first takes "
    "each episode's mean out of both curves.",
)

# %% [markdown]
# So we reproduce half of the paper's diagnostic. Its critic was less flat *and* had a lower centred error. Ours moves more, and some of that movement is false, for a possible reason that we come to below.
#
# ## Training
#
# The rival is the paper's: the same PPO, warm-up included, with a dense critic. `course record sparse_against_dense` tunes both.

# %%
race = arena.recorded_comparison("sparse_against_dense")
live = arena.live_run(race, "SP³O", YourSP3O(), episodes=profile.size(320, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(race, "Both wait for the warm-up, and SP³O then learns no faster.", live)

# %% tags=["drawing"]
assert race.lead("SP³O", "dense PPO").low < 0 < race.lead("SP³O", "dense PPO").high
assert race.collapses("SP³O") == 1
arena.against_the_first(race, "We find no gain in learning. One run of SP³O collapsed.")

# %% [markdown]
# At $\lambda = 1$ a critic is only a baseline, and a baseline helps by being *near* the truth, which the sparse one is not. This does not refute the paper. Its second explanation needs thousands of neighbours that are nearly copies of each other, and our episodes have about fifty tokens.
#
# ## Where it breaks
#
# ### Completions of one length
#
# Go back to the chains, where the anchors never move.

# %% tags=["drawing"]
chains = experiments.load_recording("flattening")
labels = [f"{n} operations, {kind}" for n in (4, 12) for kind in ("dense", "3 anchors")]
found = {
    k: [arena.mean_score(chains.finals(k, g)) for g in ("jump_slope", "error")] for k in labels
}
for full, sparse in (labels[:2], labels[2:]):
    assert (
        found[sparse][0].low < found[full][0].high and found[sparse][1].value > found[full][1].value
    )
views.table(
    ["critic", "jump slope", "squared error"],
    [[label, *(arena.written(score, ".3f") for score in both)] for label, both in found.items()],
    "Here anchors bring no clear gain in slope, and a larger error. On 12 operations neither "
    "critic learns. Five seeds, with 95% intervals.",
)

# %% [markdown]
# ### Anchors know the future
#
# An anchor's place depends on the completion's final length, which the state does not yet know. Suppose that a right completion of 10 tokens and a wrong one of 20 are equally likely, and share their first 8 tokens. The true value is 0.5 all along those 8. We fit one free number to each shared position, with your loss.

# %%
lengths, rewards = [10, 20], torch.tensor([[1.0], [0.0]])
RATIOS = torch.tensor([0.3, 0.6, 0.9], dtype=torch.float64)
masks = {
    "anchors": torch.stack(
        [torch.isin(torch.arange(20), anchor_positions(n, RATIOS)) for n in lengths]
    ),
    "dense": torch.arange(20) < torch.tensor(lengths)[:, None],
}
learned = {}
for name, supervised in masks.items():
    shared = torch.full((8,), 0.5, requires_grad=True)
    for _ in range(200):
        loss = anchor_loss((F.pad(shared, (0, 12)) - rewards) ** 2, supervised)
        shared = shared - torch.autograd.grad(loss, shared)[0]
    learned[name] = shared.detach()
    print(f"{name:>8}:", learned[name])
assert learned["anchors"][3] > 0.99 and learned["anchors"][6] < 0.01
assert torch.allclose(learned["dense"], torch.tensor(2 / 3), atol=0.01)

# %% [markdown]
# With anchors the critic learns jumps that are not there, because being an anchor gives the outcome away. So a critic that moves more is not always a better one. Even the dense loss is off, at 2/3, when it averages within each completion first, since each position of the short completion then counts double. A **pooled** loss, one mean over all the tokens of the batch as in our PPO, gives 0.5.
# The errands have this trap too, since only a success ends early. It may be why their sparse critic moves more without being more accurate.
#
# ### How our version departs from the paper
#
# - The paper trains whole models of 4 and 8 billion weights, on completions of up to 8,192 tokens and in batches of 512. Three anchors keep as few as one position in thousands there, and about one in 17 here.
# - Your version leaves out the tail anchor and the clip on the value. The library's `SP3O` has both, and takes two steps on each batch.
# - The library's `ppo` is not the paper's baseline as it stands. It also whitens, pools its critic's loss, and has no warm-up.
#
# ## On a pretrained model
#
# Here is chapter 06's linear critic on the completion in English, beside one that was fitted only at the anchors.

# %% tags=["drawing"]
assert abs(views.agreement_in_english("SP³O") - views.agreement_in_english("PPO")) < 0.1
views.in_english(
    "SP³O",
    "PPO",
    problem="apples",
    others=False,
    caption="Both critics are flat across the slip. Over all 30 completions, the correlation with the "
    f"reference is {views.agreement_in_english('SP³O'):.2f} with anchors, and "
    f"{views.agreement_in_english('PPO'):.2f} without.",
)

# %% [markdown]
# Anchors cannot help a head that is unable to see the slip. The next run trains a whole adapter as its critic. Unlike chapter 06's, it has anchors and a warm-up, and it neither whitens nor pools. The recording's dense warm-up lasts two batches. The *supervised* warm-up in its caption is chapter 04's imitation of a few solutions. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("sp3o", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert min(gain.low for gain in pretrained.gains()) > 0
    assert max(pretrained.curve["explained_variance"][-5:]) < 0.05

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% [markdown]
# Both recorded seeds gain, but do not credit the anchors for it. After 320 episodes the first one's critic explains next to none of the variance, so it serves as little more than a constant baseline.
#
# ### Take it home
#
# In chapter 07's script only the method changes. The critic is a second adapter, and TRL's checkpoints keep it. Watch `credit/explained_variance` in the logs: the critic is warmed on `critic_warmup` batches before your first step, and the policy then learns from it, ready or not.
#
# ```python
# import re
#
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig
#
# from course.credit import SP3O
# from course.tasks import WordProblems
# from course.training import CreditGRPOTrainer
#
# task = WordProblems(steps=6, largest=9999)  # If `frac_reward_zero_std` is near 1, change these.
# rows = [
#     {
#         "prompt": [{"role": "user", "content": f"{question.text} {task.instructions}"}],
#         "answer": question.answer,
#     }
#     for question in task.problems(200, seed=0)
# ]
#
# def correct(completions, answer, **_):
#     texts = [re.sub(r"(?<=\d),(?=\d{3}\b)", "", chat[0]["content"]) for chat in completions]
#     last = [re.findall(r"-?\d+", text)[-1:] for text in texts]
#     return [float(found == [right]) for found, right in zip(last, answer)]
#
# trainer = CreditGRPOTrainer(
#     method=SP3O(critic_warmup=20),
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir="runs/qwen-sp3o", max_steps=100, learning_rate=1e-4,
#         num_generations=8, per_device_train_batch_size=4, gradient_accumulation_steps=4,
#         max_completion_length=256, chat_template_kwargs={"enable_thinking": False}, bf16=False,
#     ),
# )
# trainer.train()
# trainer.save_model()
# ```
#
# ## Summary
#
# - Our critics are flattest on long completions, and with little training. The dense loss, pooled over positions, is minimised by the true values.
# - SP³O trains the critic at a few distant anchors. On the errands, whose length varies, that makes it less flat. At our scale it is no more accurate, and training is no faster.
# - At $\lambda = 1$ even a sharp critic is only a baseline.
#
# ### Questions to think about
#
# **1.** Does equation (2) still hold with three anchors?

# %% [markdown]
# ### BEGIN SOLUTION
# Yes, with the mean and the variance taken over the three. Anchors do not remove the penalty. They only stop charging for movement at the other positions, and they stop rewarding it there too.
# ### END SOLUTION

# %% [markdown]
# **2.** Why would three *random* positions not invent jumps, as the anchors did? What do they estimate?

# %% [markdown]
# ### BEGIN SOLUTION
# Every position of a completion is equally likely to be drawn, so their expected loss is exactly the dense one, averaged within each completion. They would learn its 2/3, with more noise. In the paper they did slightly worse than dense training, so its gain must come from *where* the anchors are, and not from how few.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - Y. Li et al. (2026), *Rethinking Critic Learning in PPO: Understanding and Mitigating Value Flattening*, arXiv 2609.18708. Our account is second-hand, from notes on its text and code. The library is tested against outputs of that code, Dodojordi/SP3O.

# /// slides
# ## How much of a jump will a critic show?
# We train a critic at every position of 6,400 completions. Call that **dense** training.
#
# Two completions get a hard first step right, and their true value rises by 0.6.
#
# One then slips at its second line, and its true value falls by 1.
#
# **Sketch the critic's value along each completion.**
# Notes: Give them a minute, and have someone draw on the board.
#
# ## The truth jumps, and the critic stays near the middle
# This is **value flattening**.
# ![The critic wobbles]()
# Notes: Li et al. (2026) found this in PPO's critic on long completions, and gave it its name.
#
# ## The jump slope measures how flat a critic is
# Credit comes from *changes* in value. From each token to the next, let $\Delta v$ be the critic's change and $\Delta V$ the true one.
#
# $$\text{jump slope} = \frac{\sum \Delta v\, \Delta V}{\sum (\Delta V)^2}$$
#
# It is 1 for a critic that follows every jump in full, and 0 for a flat one.
# . . .
# ![On held-out completions our critic follows]()
#
# ## The dense loss hides a penalty on movement
# At $\lambda = 1$, all $T$ values $v_t$ of a completion have one target, its reward $R$. Let $\bar v$ be their mean.
#
# $$v_t - R = (v_t - \bar v) + (\bar v - R)$$
# . . .
# Square and average. The first bracket averages to zero, so the cross term vanishes.
#
# $$\frac1T \sum_t (v_t - R)^2 = \underbrace{(\bar v - R)^2}_{\text{bias}^2} + \underbrace{\frac1T \sum_t (v_t - \bar v)^2}_{\text{variance within the completion}}$$
# . . .
# The second term charges the critic for moving at all.
# Notes: This is the paper's first explanation. It calls the term an implicit variance penalty.
#
# ## Does the loss prefer a flat critic?
# $$\text{loss} = \text{bias}^2 + \text{variance within the completion}$$
#
# Take the true values, and *stretch* their movements.
#
# A stretch of 1 is the truth. A stretch of 0 stays at the value of the prompt.
#
# **Vote:** is the loss lowest at 0, at 1, or in between?
# Notes: Expect most of the room to say "in between".
#
# ## The penalty is real, and the loss is lowest at the truth
# ![The penalty is real]()
# Notes: A critic cannot see the future. The only way to bring its mean near R is to move when the news arrives.
#
# ## So flattening is a failure to reach the optimum
# At any state, with true value $V$,
#
# $$\mathbb E\big[(v - R)^2\big] = (v - V)^2 + \operatorname{Var}(R)$$
#
# The critic cannot change the last term, so the best $v$ is $V$.
# . . .
# The dense loss has the right optimum, provided that all positions count equally.
#
# A flat critic lacks the data, the training or the capacity to get there.
#
# ## Do neighbouring positions repeat each other?
# Neighbouring states differ by one token, and share a target.
#
# If they push the weights the same way, a thousand positions say little more than a few.
# . . .
# We take the gradient of the value at each position, and compare pairs by their cosine.
#
# **How will the cosine change with their distance?**
# Notes: This is the paper's second explanation. It finds a steady fall with distance.
#
# ## Our positions' gradients overlap most from line to line
# A line is five tokens long.
# ![Gradients overlap]()
#
# ## SP³O trains the critic at only a few positions
# ![is PPO with the critic trained]()
#
# ## The anchors lie at 30%, 60% and 90% of the completion
# A fraction $f$ of a completion of $T$ tokens gives the **anchor** at $\operatorname{round}(f\,(T - 1))$.
# . . .
# The **sparse** loss is the mean of $(v_t - R)^2$ over each completion's anchors, and then over the completions.
# . . .
# Training opens with a dense **warm-up**. For 20 batches only the critic learns.
# . . .
# The critic is still *read* everywhere, and every token gets the credit $R - v_t$.
# Notes: Students build this as exercise 5. A very long completion also gets an anchor at 95%. For Qwen3-4B the paper reports 45.6%, against 37.6% for dense PPO, with no error bars.
#
# ## Nothing holds the critic to the truth between anchors
# ![Nothing holds the critic]()
# Notes: Ask what will happen to the start of the completion when all three anchors are near its end. Then drag them there.
#
# ## So we test on episodes whose length varies
# When all completions have one length, the anchors always fall on the same tokens.
# . . .
# An **agent** runs an errand in a house. At each **turn** it reads what it can see, and writes a short command.
#
# It earns 1 if it finishes within 20 turns.
# . . .
# Take an errand that succeeds, with the credit $R - v_t$.
#
# **Which turns will get the most?**
# Notes: The task is borrowed from chapter 10. Its critic learns quickly, because each prompt says how far the errand has got.
#
# ## The credit fades as success becomes likely
# ![Your credit fades]()
# Notes: "Yours" is the students' SP³O. Scroll from the first turn to the last. Late turns had little left to earn.
#
# ## After the warm-up, anchors follow more of each jump
# ![Once the warm-up ends]()
# Notes: The two recorded critics read the same episodes. "Your run" takes one step on each batch where they take two, so it starts later.
#
# ## The sparse critic is less flat, and no nearer the truth
# ![The sparse critic is less flat]()
# The *centred* error first takes each episode's mean out of both curves.
# . . .
# The paper's sparse critic was less flat *and* had a lower centred error. So we reproduce half of its finding.
#
# ## In training we find no gain over a dense critic
# ![Both wait for the warm-up]()
# Notes: At λ = 1 a critic is only a baseline, and a baseline helps by being near the truth. This does not refute the paper. Its completions have thousands of tokens, and our episodes about fifty.
#
# ## What does the critic learn from these two completions?
# They are equally likely, and share their first 8 tokens. So the true value there is 0.5.
#
# | Completion | Tokens | Reward | Anchors, counted from 0 |
# |---|---|---|---|
# | right | 10 | 1 | 3, 5, 8 |
# | wrong | 20 | 0 | 6, 11, 17 |
#
# We fit one free number to each shared position, starting from 0.5.
#
# **Where do positions 3 and 6 end up?**
#
# ## Anchors know the future, and so invent jumps
# The 8 shared positions, whose true value is 0.5:
# ![anchors: tensor]()
# An anchor's place depends on the final length. So being an anchor gives the outcome away.
# . . .
# The dense loss is off too, if it averages within each completion first. Each position of the short completion then counts double.
# . . .
# One mean over all the batch's tokens gives 0.5.
# Notes: The errands have this trap too, since only a success ends early. It may be why their sparse critic moves more without being more accurate.
#
# ## In English, anchors do not help a small critic
# ![Both critics are flat across the slip]()
# Notes: Both are linear heads. Anchors cannot help a head that is unable to see the slip.
#
# ## What to remember
# - Critics come out flat for want of data or training. The dense loss, with all positions counted equally, is lowest at the truth.
# - SP³O trains the critic at a few distant anchors. Where lengths vary, that makes it less flat.
# - A critic that moves more need not be better. At our scale it is no more accurate, and training is no faster.
# Notes: To discuss: what is the cheapest experiment that would tell whether the paper's gain needs long completions?
# ///
