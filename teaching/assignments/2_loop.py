# %% [markdown]
# # Assignment 2 · Inside the loop
#
# This covers chapters 04 to 05 and their labs, on the tiny Qwen3. It has 20 points, and should take about three hours.
#
# Your numbers differ from everyone else's, so quote your own in the written answers. Each test cell is worth all its points or none. It holds the tests that you can see and some that you cannot, so passing is necessary but not enough. You may add cells, and use anything in `course`, but no file of your own. No cell should take more than twenty seconds. Before you hand in, save, and run `course check FILE` in a terminal, or `python run.py check FILE` in a clone.

# %% name="student"
STUDENT = ""

# %%
import torch
from torch import Tensor

from course.homework import expect, own_numbers
from course.policies import load_language_policy
from course.tasks import ArithmeticChains

policy = load_language_policy("tiny", seed=0)
model = policy.model
tokenizer = policy.tokenizer
END = tokenizer.eos_token_id

draw = own_numbers(STUDENT, "loop")
MY_TEMPERATURE = round(draw.uniform(0.4, 0.8), 2)
MY_SEED = draw.randrange(10**6)
print(f"Your temperature is {MY_TEMPERATURE}.")

# %% [markdown]
# ## 1 · Sampling at one temperature, and scoring at another
#
# A model makes one choice, and the right token earns 1. At a temperature of 1 it is right with probability $p = \operatorname{sigmoid}(\theta)$. A colleague *samples* at the temperature $\tau$, so that it is right with probability $q = \operatorname{sigmoid}(\theta / \tau)$. But they *score* at 1, so that the two tokens' scores are $1 - p$ and $-p$. Their update is $(R - b)$ times the score, with a constant baseline $b$.
#
# **Derive its expectation (3 points).** One point is for the expectation, one for saying why the baseline is no longer harmless, and one for what happens at $b = q$, which is about what a group's mean gives.

# %% [markdown] name="derivation" points=3
# ### BEGIN SOLUTION
# It is $q\,(1 - b)(1 - p) + (1 - q)\,b\,p$, which is $q\,(1 - p) - b\,(q - p)$. A baseline is harmless because the score has a mean of zero under the policy that sampled. Here that mean is $q - p$. At $b = q$ the update is $q\,(1 - q)$, which is $\tau$ times the true gradient of the *sampler's* success. So centring hides the bug here, though the clip's ratios and any KL penalty would still be wrong.
#
# **Rubric.** 1: the expectation. 1: the score's mean is no longer zero. 1: $q\,(1 - q)$, and that it is the sampler's gradient up to a factor.
# ### END SOLUTION


# %% name="expected_update"
def expected_update(logits: Tensor, temperature: float, baseline: float) -> Tensor:
    """logits: θ for each of some prompts. Return the same shape."""
    ### BEGIN SOLUTION
    scored = logits.sigmoid()
    sampled = (logits / temperature).sigmoid()
    return sampled * (1 - scored) - baseline * (sampled - scored)
    ### END SOLUTION


# %% name="expected_update_tests" points=3
expect(expected_update(torch.zeros(1), 1.0, 0.7), [0.25], "At τ = 1 it is the true gradient.")
### BEGIN HIDDEN TESTS
thetas = torch.tensor([-1.5, 0.3, 2.0])
p, q = thetas.sigmoid(), (thetas / MY_TEMPERATURE).sigmoid()
for b in (0.0, 0.6):
    right = q * (1 - b) * (1 - p) + (1 - q) * b * p
    hint = f"It is wrong with a baseline of {b}. Which probability weighs each token?"
    expect(expected_update(thetas.clone(), MY_TEMPERATURE, b), right, hint)
### END HIDDEN TESTS

# %% [markdown]
# ## 2 · Two silent bugs
#
# The loss below claims to be lab 04b's, for one update on each batch: minus the mean, over the real tokens of the completions, of each one's advantage times its log-probability. It passes the visible test, and a model trained with it does learn. But it has two bugs.


# %%
def faulty_loss(prompt_ids: Tensor, completion_ids: Tensor, advantages: Tensor) -> Tensor:
    """Prompts are padded with END on the left, and completions on the right.

    advantages: (completions,).
    """
    logits = model(input_ids=torch.cat([prompt_ids, completion_ids], dim=1)).logits
    logits = logits[:, prompt_ids.shape[1] - 1 : -1]
    logprobs = logits.log_softmax(dim=-1).gather(2, completion_ids[:, :, None])[:, :, 0]
    mask = completion_ids != END
    return -(advantages[:, None] * logprobs * mask).sum() / mask.sum()


def padded(rows: list[list[int]], side: str) -> Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, True, END, padding_side=side)


def written_batch(seed: int) -> tuple[list[list[int]], list[list[int]]]:
    """Four prompts of different lengths, each with a completion that ends."""
    prompts = []
    completions = []
    for length in (2, 3, 5, 8):
        task = ArithmeticChains(length, filler=0)
        [problem] = task.problems(1, seed)
        prompts.append(tokenizer.encode(task.prompt(problem)))
        completions.append([*tokenizer.encode(task.solution(problem)), END])
    return prompts, completions


# %% name="sound_loss"
def sound_loss(prompt_ids: Tensor, completion_ids: Tensor, advantages: Tensor) -> Tensor:
    """What `faulty_loss` was meant to be."""
    ### BEGIN SOLUTION
    is_end = (completion_ids == END).long()
    mask = is_end.cumsum(dim=1) - is_end == 0
    seen = torch.cat([prompt_ids != END, mask], dim=1).long()
    logits = model(
        input_ids=torch.cat([prompt_ids, completion_ids], dim=1),
        attention_mask=seen,
        position_ids=(seen.cumsum(dim=1) - 1).clamp(min=0),
    ).logits[:, prompt_ids.shape[1] - 1 : -1]
    logprobs = logits.log_softmax(dim=-1).gather(2, completion_ids[:, :, None])[:, :, 0]
    return -(advantages[:, None] * logprobs * mask).sum() / mask.sum()
    ### END SOLUTION


# %% name="sound_loss_tests" points=3
cut_short = padded(written_batch(0)[0][:1], "left"), torch.tensor([written_batch(0)[1][0][:5]])
one = torch.ones(1)
expect(sound_loss(*cut_short, one), faulty_loss(*cut_short, one), "Here the faulty loss is right.")
### BEGIN HIDDEN TESTS
asked, answered = written_batch(own_numbers(STUDENT, "hidden").randrange(10**6))
answered[1] = [*answered[1][:5], END]
weights = torch.tensor([1.0, -2.0, 0.5, 1.5])
total = 0.0
for prompt, completion, weight in zip(asked, answered, weights, strict=True):
    alone = model(input_ids=torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1]
    total -= weight * alone.log_softmax(dim=-1)[range(len(completion)), completion].sum()
found = sound_loss(padded(asked, "left"), padded(answered, "right"), weights.clone())
hint = "A completion's terms must be the same in a batch as alone. And which tokens did it choose?"
expect(found, total / sum(map(len, answered)), hint)
assert found.requires_grad, "The loss must carry a gradient."
### END HIDDEN TESTS

# %% [markdown]
# **Explain the bugs (2 points).** For each, one point is for what goes wrong, why the visible test misses it, and which of lab 05c's logs would show it.

# %% [markdown] name="bug" points=2
# ### BEGIN SOLUTION
# There is no attention mask, so a short prompt's padding is read as text. The visible test has one row, and so no padding. It shows as a gap between the log-probabilities of sampling and of scoring. Second, the mask leaves out the first end token, which the model chose, so stopping is never trained. The visible test's completion has no end token. It may show as a drift in length, or in the share that are truncated.
#
# **Rubric.** 1 for each bug, with its symptom. Missing position ids alone is not the first bug: Qwen3's positions are relative, so a common shift changes nothing.
# ### END SOLUTION

# %% [markdown]
# ## 3 · An ablation: how much does each choice move the gradient?
#
# Take `written_batch(MY_SEED)`, with the advantages $1, -1, 1, -1$. Find the gradient of `sound_loss` with respect to all the trainable weights, as one long vector. Then find it for three other losses.
#
# | Name | The loss |
# |---|---|
# | `"faulty"` | `faulty_loss` |
# | `"by sequence"` | sound, but with a mean over each completion's tokens, and then over the completions |
# | `"shifted advantages"` | sound, with 1 added to every advantage |
#
# Put the cosine of each with the sound gradient in a dictionary called `cosines`.


# %% name="cosines"
### BEGIN SOLUTION
def gradient(loss: Tensor) -> Tensor:
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, trainable)])


my_prompts, my_completions = written_batch(MY_SEED)
ids = padded(my_prompts, "left"), padded(my_completions, "right")
signs = torch.tensor([1.0, -1, 1, -1])
lengths = torch.tensor([len(completion) for completion in my_completions])
others = {
    "faulty": faulty_loss(*ids, signs),
    "by sequence": sound_loss(*ids, signs / lengths),
    "shifted advantages": sound_loss(*ids, signs + 1),
}
sound = gradient(sound_loss(*ids, signs))
cosines = {
    name: float(torch.cosine_similarity(gradient(loss), sound, dim=0))
    for name, loss in others.items()
}
### END SOLUTION
print(cosines)

# %% name="faulty_tests" points=2
assert -1 <= cosines["faulty"] < 0.9999, "A cosine is at most 1, and the two losses do differ."
### BEGIN HIDDEN TESTS
asked, answered = written_batch(MY_SEED)
learned = [weight for weight in model.parameters() if weight.requires_grad]
total = 0.0
for prompt, completion, weight in zip(asked, answered, (1, -1, 1, -1), strict=True):
    alone = model(input_ids=torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1]
    total -= weight * alone.log_softmax(dim=-1)[range(len(completion)), completion].sum()
bad = faulty_loss(padded(asked, "left"), padded(answered, "right"), torch.tensor([1.0, -1, 1, -1]))
both = [torch.cat([g.flatten() for g in torch.autograd.grad(x, learned)]) for x in (total, bad)]
expect(1 + cosines["faulty"], 1 + torch.cosine_similarity(*both, dim=0), "That cosine is wrong.")
### END HIDDEN TESTS

# %% name="choices_tests" points=3
assert cosines["by sequence"] < 0.9999, "The completions differ in length, so the gradients differ."
### BEGIN HIDDEN TESTS
learned = [weight for weight in model.parameters() if weight.requires_grad]
rows = []
asked, answered = written_batch(MY_SEED)
for prompt, completion in zip(asked, answered, strict=True):
    alone = model(input_ids=torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1]
    own = alone.log_softmax(dim=-1)[range(len(completion)), completion].sum()
    rows.append(torch.cat([g.flatten() for g in torch.autograd.grad(own, learned)]))
weights = torch.tensor([1.0, -1, 1, -1])
sizes = torch.tensor([len(completion) for completion in answered])
for name, other in {"by sequence": weights / sizes, "shifted advantages": weights + 1}.items():
    right = torch.cosine_similarity(weights @ torch.stack(rows), other @ torch.stack(rows), dim=0)
    expect(1 + cosines[name], 1 + right, f"The cosine for '{name}' is wrong.")
### END HIDDEN TESTS

# %% [markdown]
# **Explain your results (4 points).** One point each is for saying, with your own figures: which completions gain weight under `"by sequence"`; which completions cause the fault's error; why shifting the advantages moves this gradient; and which of the three would still differ from the sound one after averaging over very many sampled batches.

# %% [markdown] name="ablation" points=4
# ### BEGIN SOLUTION
# By sequence, each token of a short completion weighs more, so the gradient leans towards the short rows. The fault mostly strikes the short prompts, which have the most padding, and the longest is untouched. Shifting makes the advantages 2, 0, 2, 0, so two completions drop out of this batch's gradient. But a constant is a baseline: over sampled batches it adds nearly nothing to the mean, and only changes the noise. The other two are biases, which no averaging removes. A cosine on one batch cannot tell the two kinds apart.
#
# **Rubric.** 1 for each part, if it agrees with the student's own figures. The last needs "baseline" for the shift, and "bias" for both others.
# ### END SOLUTION
