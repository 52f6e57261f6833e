# /// chapter
# question = "What if we measure it instead, by finishing the completion many times?"
# activity = "Measure values with rollouts, and count what they cost"
# lecture_minutes = 45
# all_minutes = 90
# objectives = "Credit steps with differences of measured values. Derive their variance. Count their cost."
# misconceptions = "*Few rollouts mean bias.* They mean noise. *Fewer episodes mean less compute.* Count the rollouts' tokens."
# discuss = "Which budget is the right one to hold equal, for a start-up and for a hospital? Could the rollouts be trained on too?"
# ///

# %% [markdown]
# # 07 · VinePPO
#
# A robot cannot be put back where it was a minute ago, so it has to *learn* what that moment was worth. A language model can be put back. Its state is just the text so far, and we can hand it that text again as often as we like.
# **VinePPO** (Kazemnejad et al., 2024) therefore drops the critic, and *measures* each value by letting the model finish the completion many times. Each such ending is a **rollout**.
#
# <details><summary>By the end of this chapter you will be able to:</summary>
#
# - cut a completion into steps, and credit each with a difference of two measured values;
# - say how noisy that credit is, and why one rollout is enough for an unbiased gradient;
# - build VinePPO, see it beat a critic, and count what that costs.
# </details>
#
# You need the TD error, the critic and whitening from chapter 06.

# %% [markdown]
# ## A puzzle
#
# This completion, which we wrote ourselves, ends in a wrong answer. Suppose that you cannot do arithmetic. You have only the model, and a verifier that marks final answers.
#
# **Predict:** how could you find the line that went wrong?

# %%
import torch
import torch.nn.functional as F
from torch import Tensor

from course import arena, experiments, policies, tasks, views
from course.chapters.figures.vineppo import grow_the_vine
from course.chapters.frame import begin_chapter, checked
from course.credit import Context
from course.credit.episode_level.grpo import GRPO, RLOO
from course.credit.method import Method
from course.credit.vineppo import VinePPO
from course.episodes import Episodes
from course.functional.gae import whiten
from course.losses import LossSettings
from course.truth import episode_gradients, exact_return, grade_gradients, gradient_of

profile = begin_chapter(7)

# %%
task, policy = tasks.ArithmeticChains(length=4), policies.load_language_policy()
context = Context(task, policy)
problem = tasks.Chain(start=7, operations=("*7", "+3", "+3", "-4"))
workings = [[9, 2, 5, 1], [9, 4, 7, 3], [2, 5, 8, 4]]
group = policy.replay(task, problem, [task.write(problem, working) for working in workings])
completion = group.select([1])
print(task.prompt(problem) + completion.completions[0])

# %% [markdown]
# Cover the completion from each line onwards, and let the model finish it 64 times. `Prefixes.before_steps` lists the places at which to restart.

# %%
rollouts = context.rollouts(completion, policies.Prefixes.before_steps(completion), 64)
for line, wins in zip(completion.completions[0].splitlines(), rollouts.sum(dim=1), strict=True):
    print(f"{wins:2.0f} of 64 succeed from just before:  {line}")
assert rollouts.mean(dim=1).diff().argmin() == 1

# %% [markdown]
# The second line is where success stopped being likely. The first line *helped*, although the completion failed: the model usually gets 7 × 7 wrong, and here it did not. That is the whole method, and the rest is bookkeeping.

# %% tags=["drawing"]
views.diagram("vineppo")

# %% [markdown]
# ## Steps
#
# Rollouts from before every token would cost too much, so VinePPO works with **steps**. Here a step is a line, with its line break.
#
# ### Exercise 1: number the steps (5 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# A token's step is the number of line breaks strictly before it. `cumsum` also counts the token itself.
# </details>


# %%
@checked
def number_the_steps(is_break: Tensor) -> Tensor:
    """is_break: booleans, (rows, time). Return each token's step, counted from 0."""
    ### BEGIN SOLUTION
    return is_break.cumsum(dim=1) - is_break.long()
    ### END SOLUTION


# %%
[LINE_BREAK] = policy.encode("\n")
print(number_the_steps(completion.tokens == LINE_BREAK))
assert torch.equal(number_the_steps(completion.tokens == LINE_BREAK), completion.step_ids)

# %% [markdown]
# ## Values and their differences
#
# Let $s_j$ be the prompt with the first $j$ steps. Its value is estimated by the mean of the rewards $R_k$ of $K$ rollouts, where $k$ counts rollouts and not time,
#
# $$\hat V(s_j) = \frac1K \sum_{k=1}^K R_k. \tag{1}$$
#
# A rollout that runs into the limit on length has no answer. It must count as a failure, because the same would happen to the real policy.
#
# ### Exercise 2: values from rollouts (3 minutes, 1 line)
#
# <details><summary>Hint</summary>
#
# The denominator is always $K$.
# </details>


# %%
@checked
def rollout_values(rewards: Tensor, finished: Tensor) -> Tensor:
    """Both have shape (states, K). An unfinished rollout's reward is junk. Return (states,)."""
    ### BEGIN SOLUTION
    return (rewards * finished).mean(dim=1)
    ### END SOLUTION


# %% [markdown]
# A step's advantage is the change in value across it. After the last of $S$ steps there is nothing to estimate, because we know the reward:
#
# $$\hat A_j = \hat V(s_{j+1}) - \hat V(s_j), \qquad \hat A_{S-1} = R - \hat V(s_{S-1}). \tag{2}$$
#
# This is chapter 06's TD error, or GAE at $\lambda = 0$, with steps in place of tokens. A step's log-probability is the sum of its tokens', so every token of the step gets the whole of $\hat A_j$.
#
# ### Exercise 3: advantages for a ragged batch (15 minutes, 4 lines)
#
# <details><summary>Hint</summary>
#
# Think of the padding after a completion's last step as holding its reward. `torch.where` can put it there. A completion that fills its row needs one more column.
# </details>


# %%
@checked
def vine_advantages(values: Tensor, rewards: Tensor, lengths: Tensor) -> Tensor:
    """values: before each step, (rows, steps). rewards: (rows,).
    lengths: the tokens in each step, and 0 on the padding. Return zeros there."""
    ### BEGIN SOLUTION
    final = rewards[:, None]
    filled = torch.where(lengths > 0, values, final)
    return torch.cat([filled, final], dim=1).diff(dim=1)
    ### END SOLUTION


# %% [markdown]
# Whatever errors the estimates have, the advantages telescope: they add up to $R - \hat V(s_0)$. VinePPO hands out the same total as a method with one baseline, and only decides where it goes.

# %%
estimates = rollouts.mean(dim=1)[None]
advantages = vine_advantages(estimates, completion.rewards, completion.step_lengths)
print(advantages, f"add up to {advantages.sum():.3f}")
assert torch.isclose(advantages.sum(), completion.rewards[0] - estimates[0, 0])

# %% [markdown]
# The widget runs those two exercises on the first $K$ of those rollouts.
#
# **Predict first:** what values can an estimate take at $K = 1$? Which state's estimate will be the last to settle?

# %%
true_before_steps = context.truth(completion).values.gather(1, completion.step_starts)[0]
names = ["a) 9", "b) 4", "c) 7", "d) 3", "answer"]
grow_the_vine(names, rollouts, true_before_steps, 0.0, rollout_values, vine_advantages)

# %% [markdown]
# ## Build it
#
# One step is new: the states of a batch form a ragged table, with a row for each completion, but `context.rollouts` takes a flat list of states, and returns their rewards as (states, K). `masked_scatter` pours a flat list of values back into the table, row by row. Here it is on two completions, of three steps and of two.

# %%
real = torch.tensor([[True, True, True], [True, True, False]])
print(torch.zeros(real.shape).masked_scatter(real, torch.tensor([0.1, 0.2, 0.3, 0.4, 0.5])))

# %% [markdown]
# > **VinePPO.** For each batch:
# > 1. From the state before each step of each completion, sample $K$ rollouts, and average their rewards (1).
# > 2. Take differences of neighbouring values (2).
# > 3. Copy each step's advantage to its tokens, and whiten the result over the batch.
# > 4. Update the policy on the completions alone. The rollouts are thrown away.
#
# ### Exercise 4: your own VinePPO (15 minutes, 9 lines)
#
# `episodes.step_lengths` counts the tokens in each step, and is 0 on the padding. `episodes.spread` copies a number for each step to its tokens. `whiten(credit, mask)` is chapter 06's. Our verifier has already given 0 to any rollout without an answer, so every rollout counts as finished.
#
# <details><summary>Hint</summary>
#
# The puzzle's cell that prints "of 64 succeed" has the call that you need for the rollouts. For `finished`, pass `torch.ones_like(rewards).bool()`.
# </details>


# %%
@checked
class YourVinePPO(Method):
    loss = LossSettings(average="token")

    def __init__(self, rollouts: int = 9) -> None:
        super().__init__()
        self.rollouts = rollouts

    def values(self, episodes: Episodes, context: Context) -> Tensor:
        """Step 1. Return the value before each step, (completions, steps), with 0 on the padding."""
        ### BEGIN SOLUTION
        states = policies.Prefixes.before_steps(episodes)
        rewards = context.rollouts(episodes, states, self.rollouts)
        estimates = rollout_values(rewards, torch.ones_like(rewards).bool())
        real = episodes.step_lengths > 0
        return torch.zeros(real.shape).masked_scatter(real, estimates)
        ### END SOLUTION

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """Steps 2 and 3. Return (completions, time)."""
        ### BEGIN SOLUTION
        values = self.values(episodes, context)
        advantages = vine_advantages(values, episodes.rewards, episodes.step_lengths)
        credit = episodes.spread(advantages)
        return whiten(credit, episodes.mask)
        ### END SOLUTION


# %% [markdown]
# Here is your method in the lens. Its credit belongs to a whole line, and whitening has shifted and rescaled it. So compare its pattern with the *sum* of the true credit on each line.

# %%
methods = {"yours, K = 32": YourVinePPO(32), "yours, K = 1": YourVinePPO(1), "GRPO": GRPO()}

# %% tags=["drawing"]
by_line = group.step_totals(methods["yours, K = 32"].credit(group, context))[1]
assert by_line[0] > 0 and by_line.argmin() == 1
views.lens(
    task,
    policy,
    group,
    methods,
    row=1,
    caption="In one failed completion, VinePPO credits the first line and blames the second. GRPO "
    "cannot. Click the wrong number to see rollouts from before and after it.",
)

# %% [markdown]
# ## Better values than a critic's
#
# The paper's case against PPO rests on two tests. Are the values near the truth? And, as in chapter 06, can they pick the best of five next steps? `course record vine_values` repeats both on chains of 4 operations. The critic has an easy life: 6,400 episodes of a policy that stands still.
#
# **Predict:** how many rollouts does it take to match that critic?

# %% tags=["drawing"]
values = experiments.load_recording("vine_values")
found = {
    name: [values.finals("values", f"{name}: {grade}") for grade in ("error", "picks")]
    for name in ("critic", "K = 1", "K = 3", "K = 9")
}
assert arena.mean_score(found["K = 9"][0] - found["critic"][0]).high < 0
assert arena.mean_score(found["K = 9"][1] - found["critic"][1]).low > 0
assert found["K = 1"][0].mean() < found["critic"][0].mean()
views.table(
    ["values from", "mean absolute error", "picks a best next step"],
    [
        [name, *(arena.written(arena.mean_score(x), ".2f") for x in both)]
        for name, both in found.items()
    ],
    "Even one rollout is nearer the truth than the critic, and nine almost never choose wrongly. "
    f"Choosing at random scores {values.finals('values', 'chance: picks').mean():.2f}. "
    "Ten seeds, with 95% intervals.",
)

# %% [markdown]
# ## Faster learning
#
# For training we move to chapter 03's `reasoning` task, with up to 6 operations. It suits the method: a few lines decide the outcome, any prefix can be restored, and a critic would have much to learn. As in the paper, the rival is PPO and the budget is *episodes*. `course record vine_against_critic` tunes each method's learning rate, and then runs ten fresh seeds to a target of 70%. Rollouts are slow, so your own run takes only 40 batches.

# %%
race = arena.recorded_comparison("vine_against_critic")
live = arena.live_run(race, "VinePPO", YourVinePPO(), episodes=profile.size(320, smoke=8))

# %% tags=["drawing"]
arena.learning_curves(
    race, "By episodes VinePPO is far ahead of PPO. By tokens it is behind.", live
)

# %% tags=["drawing"]
assert race.lead("VinePPO", "PPO").low > 0 and race.lead("VinePPO", "PPO", "tokens").high < 0
arena.against_the_first(race, "The two budgets give opposite answers.")

# %% [markdown]
# ## What it costs
#
# A completion of $T$ tokens and $S$ steps needs $K$ rollouts from each of $S$ states, and on average a rollout writes about half a completion. That is about $KS/2$ generated tokens for each token that we train on.

# %%
long_context = Context(tasks.ArithmeticChains(length=12), policy, prompts=2, group_size=4)
batch = long_context.sample()
YourVinePPO(9).credit(batch, long_context)
overhead = long_context.cost.generated_tokens / int(batch.mask.sum()) - 1
print(f"{overhead:.0f} tokens of rollouts for each token of the batch; KS/2 = {9 * 13 / 2}")
assert 45 < overhead < 65

# %% [markdown]
# Completions to one prompt share the rollouts of any prefix that they have in common, which saves a little. But a longer completion has both more steps and longer rollouts, so the count grows with the *square* of its length. VinePPO pays when *problems* or *updates* are scarce and sampling is cheap.
#
# Why not simply take fewer rollouts? That is the knob that we turn next.

# %% [markdown]
# ## Where it breaks: too few rollouts
#
# A rollout from a state of true value $V$ is a coin that lands on 1 with chance $V$, so the mean of $K$ has variance $V(1 - V)/K$. An advantage is the difference of two independent means, and their variances add. With $V_j = V(s_j)$,
#
# $$\operatorname{Var}(\hat A_j) = \frac{V_j (1 - V_j) + V_{j+1} (1 - V_{j+1})}{K}. \tag{3}$$
#
# ### Exercise 5: the variance (5 minutes, 2 lines)
#
# <details><summary>Hint</summary>
#
# The last step has only one term, since the reward is known. `F.pad` can supply the zero.
# </details>


# %%
@checked
def advantage_variance(true_values: Tensor, rollouts: int) -> Tensor:
    """true_values: before each step, (steps,). Return the variance of each step's advantage."""
    ### BEGIN SOLUTION
    each = true_values * (1 - true_values) / rollouts
    return each + F.pad(each[1:], (0, 1))
    ### END SOLUTION


# %% [markdown]
# We test the formula on held-out completions, against near-exact truth.

# %%
test = policy.play(task, task.problems(profile.size(128, smoke=8), 0, "held_out"), 1, seed=0)
steps, states = test.step_lengths > 0, policies.Prefixes.before_steps(test)
true = context.truth(test).values.gather(1, test.step_starts * steps) * steps
many = context.rollouts(test, states, 64)


def values_from(count: int) -> Tensor:
    return torch.zeros_like(true).masked_scatter(steps, many[:, :count].mean(dim=1))


def advantage_error(count: int) -> Tensor:
    found, wanted = (vine_advantages(v, test.rewards, steps) for v in (values_from(count), true))
    return (found - wanted)[steps].square().mean().sqrt()


counts = [1, 2, 4, 8, 16, 32, 64]
measured = torch.stack([advantage_error(count) for count in counts])
at_one = torch.stack([advantage_variance(row, 1) for row in true])[steps].mean()
predicted = (at_one / torch.tensor(counts)).sqrt()

# %% tags=["drawing"]
if profile.full_size:
    assert ((measured / predicted).log().abs() < 0.25).all()
lines = [
    views.Line("measured", counts, measured),
    views.Line("equation (3)", counts, predicted, dashed=True),
]
views.plot(
    views.Panel(lines, "rollouts K", "error of a step's advantage", log="xy", ylim=(0.01, 1)),
    caption="The error falls as one over the root of K. Halving it costs four times the rollouts.",
    alt="On logarithmic axes the measured error lies along the predicted straight line.",
)

# %% [markdown]
# ### Noisy, but not biased
#
# However few the rollouts, the mean of $\hat V(s_{j+1})$ is $V(s_{j+1})$, which is step $j$'s action value $Q$, since writing text involves no luck. And $\hat V(s_j)$ does not depend on step $j$, so it is a baseline. The gradient is therefore unbiased even at $K = 1$.
# That claim has small print. The paper also whitens the advantages, and its code can **cap** the number of steps that get rollouts. A state past the cap takes the completion's own reward as its value, so the last measured step is credited with all that follows it, and later steps with nothing.
# We grade all of these on a fork chain, where the true gradient is exact, in batches of 8. The *cosine* of the angle between two gradients is 1 when they point the same way.

# %%
chain = tasks.ForkChain(horizon=10, forks=5)
walk, BATCHES = chain.as_task(), profile.size(1500, smoke=4)
walker = policies.TablePolicy(walk, chain.logits(skill=0.85))
tabular = Context(walk, walker, prompts=BATCHES, group_size=8)
walks, true_gradient = tabular.sample(), gradient_of(exact_return(walk, walker), walker)

credits = {"RLOO (broadcast)": RLOO().credit(walks, tabular)}
credits |= {f"K = {k}": VinePPO(k, whiten=False).credit(walks, tabular) for k in (1, 2, 9)}
batches = zip(credits["K = 9"].split(8), walks.mask.split(8), strict=True)
credits["K = 9, whitened"] = torch.cat([whiten(*batch) for batch in batches])
credits["K = 9, capped at 3 steps"] = VinePPO(9, step_cap=3, whiten=False).credit(walks, tabular)

grades = {}
for name, credit in credits.items():
    estimates = episode_gradients(walker, walks, credit).view(BATCHES, 8, -1).mean(dim=1)
    mean = estimates.mean(dim=0)
    size = float(mean @ true_gradient / true_gradient.square().sum())
    grade = grade_gradients(estimates, true_gradient)
    grades[name] = [grade.cosine, size, grade.variance / float(mean.square().sum())]

# %% tags=["drawing"]
if profile.full_size:
    assert all(
        grades[f"K = {k}"][0] > 0.99 and abs(grades[f"K = {k}"][1] - 1) < 0.05 for k in (1, 2, 9)
    )
    assert grades["K = 9, capped at 3 steps"][0] < 0.7 and grades["K = 9, whitened"][1] > 2
    assert grades["K = 9, whitened"][0] > 0.98
    assert grades["K = 9"][2] < grades["RLOO (broadcast)"][2] < grades["K = 1"][2]
views.table(
    ["credit", "cosine of the mean to the truth", "along it, true = 1", "variance / length²"],
    [[name, *grade] for name, grade in grades.items()],
    "Any K points the right way, but one rollout is noisier than broadcasting. "
    "Whitening mostly rescales. The cap gives the later forks no credit at all.",
)

# %% [markdown]
# Training agrees with that table. These runs are from chapter 06's experiment, on arithmetic chains.

# %% tags=["drawing"]
race = arena.recorded_comparison("step_credit").only("GRPO", "VinePPO", "VinePPO, K = 2")
assert race.lead("VinePPO", "GRPO").low > 0 > race.lead("VinePPO, K = 2", "GRPO").low
arena.against_the_first(
    race, "Nine rollouts beat GRPO by episodes. With two, the benefit has gone."
)

# %% [markdown]
# ### How our version departs from the paper
#
# - The paper's critic chose among next steps at about chance. Ours does better, on a far easier task.
# - The paper's code gives a line break to the step that follows it, and joins the answer's line to the one before. Ours ends a step with its break, and the answer is a step.
# - We restart from token ids. Restarting from text, as that code does, can tokenise the join differently.
# - The paper samples at *temperature* 0.6: it divides the logits by 0.6, which favours the likelier tokens. It also adds a small KL penalty, with 512 episodes in a batch and two passes over each. We sample from the policy as it is, with chapter 05's tether and one update.
#
# ## On a pretrained model
#
# A real tokenizer does not respect lines: one token can hold a full stop and two line breaks. A step therefore ends with whichever token contains the break, and rollouts resume from the very token ids that were sampled. Here is chapter 00's completion in English, with $K = 4$. The reference has 32 other rollouts.

# %% tags=["drawing"]
assert views.agreement_in_english("VinePPO") > views.agreement_in_english("GRPO") + 0.2
views.in_english(
    "VinePPO",
    "GRPO",
    problem="apples",
    caption="Four rollouts are enough to praise the sound line and blame the slip. "
    f"Over all 30 completions, its correlation with the reference is "
    f"{views.agreement_in_english('VinePPO'):.2f}, and GRPO's is {views.agreement_in_english('GRPO'):.2f}.",
)

# %% [markdown]
# Look through the other completions, and you will find sound lines that are blamed. That is the noise of four rollouts, and only the average over many completions removes it. As in chapter 04, the next cell trains Qwen3-0.6B if `COURSE_PROFILE` is `gpu`, and otherwise loads a recorded run.

# %%
pretrained = experiments.pretrained_run("vineppo", "word_problems")
if pretrained.command:  # The text below describes the recording.
    assert min(gain.low for gain in pretrained.gains()) > 0

# %% tags=["drawing"]
views.progress_of(pretrained)

# %% [markdown]
# On both recorded seeds success rises at least about as far as GRPO's did in chapter 04, on the same number of episodes and three times the tokens.
#
# ### Take it home
#
# This is chapter 04's script with a subclass of TRL's trainer, which takes a `method`. Your own `YourVinePPO` would do as well. TRL samples the rollouts with the same settings as the completions, and `correct` scores them. `step_cap` bounds their cost. The [manual](../docs/your-trl-script.md) has the details.
#
# ```python
# import re
#
# from datasets import Dataset
# from peft import LoraConfig
# from trl import GRPOConfig
#
# from course.credit import VinePPO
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
#     method=VinePPO(rollouts=4, step_cap=8),
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=Dataset.from_list(rows),
#     peft_config=LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"),
#     args=GRPOConfig(
#         output_dir="runs/qwen-vineppo", max_steps=100, learning_rate=1e-4,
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
# - A text state can be restored, so its value can be sampled. Differences of sampled values are unbiased credit, with an error that falls as $1/\sqrt K$.
# - Rollouts need no training, and a few of them are closer to the truth than a critic is after thousands of episodes.
# - They cost about $KS/2$ times the tokens. Always ask which budget a comparison holds equal.
#
# ### Questions to think about
#
# **1.** Two neighbouring advantages share one estimate. How are their errors related, and what does that look like in the lens at $K = 1$?

# %% [markdown]
# ### BEGIN SOLUTION
# The estimate enters one with a plus and the other with a minus, so their errors are negatively correlated. One lucky rollout shows up as a step with credit $+1$ followed by a step with $-1$. The pair cancels in the total, but each pushes on different tokens.
# ### END SOLUTION

# %% [markdown]
# **2.** The paper finds 70 to 90% of its estimates within 0.05 of the truth, with $K = 9$. What does that tell you about its states?

# %% [markdown]
# ### BEGIN SOLUTION
# Most must have values near 0 or 1. Nine rollouts give multiples of 1/9, so at a true value of 0.5 *no* estimate is within 0.05: the nearest are 0.444 and 0.556. The figure describes the task as much as the method.
# ### END SOLUTION

# %% [markdown]
# ### References
#
# - A. Kazemnejad et al. (2024), *VinePPO: Refining Credit Assignment in RL Training of LLMs*, arXiv 2410.01679. We read its abstract, and the rest of our account is second-hand, from notes on its text and code. The library is tested against outputs of that code, McGill-NLP/VinePPO.

# /// slides
# ## This completion ends in a wrong answer
# ![think: a)]()
# You cannot do arithmetic. You have only the model, and a verifier of final answers.
#
# **How could you find the line that went wrong?**
# Notes: Give them a minute in pairs. Someone usually says "ask the model". Ask what, exactly, they would ask it.
#
# ## Let the model finish the completion from each line
# ![of 64 succeed]()
# . . .
# The second line is where success stopped being likely.
# . . .
# The first line *helped*, although the completion failed.
# Notes: The model usually gets 7 × 7 wrong, and here it did not. This is the whole method. The rest is bookkeeping.
#
# ## A language model can be put back where it was
# A robot cannot return to a minute ago, so it must *learn* what that moment was worth.
# . . .
# A language model's state is the text so far. We can hand it that text again.
# . . .
# So **VinePPO** drops the critic, and *measures* each value. Each fresh rollout is a **rollout**.
#
# ## Only the credit changes: values come from rollouts
# ![VinePPO measures a value]()
#
# ## A value is the mean reward of $K$ rollouts
# Let $s_j$ be the prompt with the first $j$ steps. A step is a line.
#
# $$\hat V(s_j) = \frac1K \sum_{k=1}^K R_k$$
# . . .
# A rollout runs into the limit on length. **Should we leave it out?**
# . . .
# No. It counts as a failure, since the same would happen to the real policy.
#
# ## A step's credit is the change in value across it
# $$\hat A_j = \hat V(s_{j+1}) - \hat V(s_j)$$
# . . .
# After the last of $S$ steps we know the reward $R$:
#
# $$\hat A_{S-1} = R - \hat V(s_{S-1})$$
# . . .
# The sum telescopes to $R - \hat V(s_0)$. VinePPO hands out the same total as a baseline does, and decides only where it goes.
# Notes: This is chapter 06's TD error, or GAE at $\lambda = 0$, with steps in place of tokens.
#
# ## More rollouts bring the estimates to the truth
# **What values can an estimate take at $K = 1$?**
# ![More rollouts narrow]()
#
# ## The whole method has four steps
# 1. From before each step of each completion, sample $K$ rollouts, and average their rewards.
# 2. Take differences of neighbouring values.
# 3. Copy each step's advantage to its tokens, and whiten over the batch.
# 4. Update on the completions alone. The rollouts are thrown away.
# Notes: Students build this as exercise 4.
#
# ## In one failed completion it praises one line and blames another
# ![In one failed completion]()
# Notes: Switch between the methods. Then click the wrong number, and read out a rollout from before it and one from after it.
#
# ## How many rollouts match a trained critic?
# The critic has an easy life: 6,400 episodes of a policy that stands still.
#
# **Vote:** one rollout, three, nine, or more?
#
# ## Even one rollout is nearer the truth than the critic
# ![Even one rollout]()
#
# ## By episodes VinePPO beats PPO, and by tokens it loses
# ![By episodes VinePPO is far ahead]()
# Notes: Ask which panel a start-up would look at, and which a hospital with few cases.
#
# ## The cost grows with the square of a completion's length
# A completion of $S$ steps needs $K$ rollouts from each of $S$ states.
# . . .
# On average a rollout writes half a completion. That is $KS/2$ tokens for each one that we train on.
# . . .
# ![tokens of rollouts for each token]()
#
# ## Fewer rollouts mean more noise
# A rollout from a state of value $V$ is a coin, so the mean of $K$ has variance $V(1 - V)/K$.
# . . .
# An advantage is the difference of two independent means:
#
# $$\operatorname{Var}(\hat A_j) = \frac{V_j (1 - V_j) + V_{j+1} (1 - V_{j+1})}{K}$$
#
# ## Halving the error costs four times the rollouts
# ![The error falls as one over]()
#
# ## Is the gradient biased at $K = 1$?
# Every estimate is then 0 or 1, and nearly always wrong.
# . . .
# The mean of $\hat V(s_{j+1})$ is still $V(s_{j+1})$, which is the step's $Q$.
# . . .
# $\hat V(s_j)$ does not depend on step $j$, so it is a baseline.
# . . .
# **So it is noisy, and not biased.**
#
# ## Any $K$ points the right way, but a cap on steps does not
# ![Any K points the right way]()
# Notes: A state past the cap takes the completion's own reward as its value, so later steps get nothing.
#
# ## With two rollouts, the benefit over GRPO has gone
# ![Nine rollouts beat GRPO]()
#
# ## In English, four rollouts find the slip
# ![Four rollouts are enough]()
# Notes: Try another completion, and find a sound line that is blamed. That is the noise of four rollouts.
#
# ## In a TRL script, two lines change
# ```python
# trainer = CreditGRPOTrainer(
#     method=VinePPO(rollouts=4, step_cap=8),
#     model="Qwen/Qwen3-0.6B",
#     reward_funcs=correct,
#     train_dataset=problems,
#     peft_config=LoraConfig(r=16, target_modules="all-linear"),
# )
# ```
# TRL samples the rollouts, and your own reward function scores them.
#
# ## What to remember
# - A text state can be restored, so its value can be sampled.
# - Differences of sampled values are unbiased, with an error that falls as $1/\sqrt K$.
# - They cost about $KS/2$ times the tokens. Ask which budget a comparison holds equal.
# ///
