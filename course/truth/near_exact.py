"""Near-exact values for the tiny model on arithmetic chains.

Two assumptions turn its completions into a small Markov chain:

1. The next token depends on the earlier working only through the last result.
2. A completion that leaves the script (label, operation, result, and so on) is worth nothing.

Ten probe completions, which between them hold every digit at every step, then give all the
transition probabilities in one forward pass. `near_exact_error` measures what this costs.
The second assumption fails badly once training has changed the layout of correct completions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError
from course.policies import LanguagePolicy
from course.tasks import ArithmeticChains, Chain
from course.tasks.arithmetic import FILLER_WORDS, RESULTS
from course.truth.exact import Truth
from course.truth.gradients import gradient_of

PROBLEMS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class _Probes:
    """Probe p claims the digit p after the first step, and works soundly from there."""

    tokens: Int[Tensor, "problems probes time"]
    values: Float[Tensor, "problems probes time+1"]
    is_result: Bool[Tensor, " time"]
    is_filler: Bool[Tensor, " time"]
    filler_ids: Int[Tensor, " words"]


def near_exact_applies(task: object, policy: object) -> bool:
    return (
        isinstance(task, ArithmeticChains)
        and isinstance(policy, LanguagePolicy)
        and all(len(policy.encode(word)) == 1 for word in RESULTS)
    )


def _probe_completions(task: ArithmeticChains, chain: Chain) -> list[str]:
    completions = []
    for digit in range(10):
        turn = digit % len(FILLER_WORDS)
        completions.append(
            task.write(
                chain, chain.results_from(0, digit), FILLER_WORDS[turn:] + FILLER_WORDS[:turn]
            )
        )
    return completions


def _run_probes(task: ArithmeticChains, policy: LanguagePolicy, chains: Sequence[Chain]) -> _Probes:
    if not near_exact_applies(task, policy):
        raise CourseError(
            "Near-exact truth needs the tiny model on arithmetic chains. Use reference_truth."
        )
    if len({len(chain.operations) for chain in chains}) != 1:
        raise CourseError("These chains differ in length. Ask about one length at a time.")
    completions = [_probe_completions(task, chain) for chain in chains]
    end = policy.tokenizer.eos_token_id
    tokens = torch.tensor(
        [[[*policy.encode(completion), end] for completion in ten] for ten in completions]
    )
    prompts = torch.tensor([policy.encode_prompt(task, task.prompt(chain)) for chain in chains])
    prompts = prompts.repeat_interleave(10, dim=0)
    logits = policy.next_token_logits(
        prompts, torch.ones_like(prompts).bool(), tokens.flatten(0, 1)
    )
    chances = logits.cpu().softmax(dim=2).unflatten(0, (len(chains), 10))

    filler_ids = torch.tensor(policy.encode(" ".join(FILLER_WORDS)))
    is_filler = torch.isin(tokens[0, 0], filler_ids)
    is_result = torch.isin(tokens[0, 0], torch.tensor(policy.encode(" ".join(RESULTS))))
    follows = chances.gather(3, tokens[..., None])[..., 0]
    follows = torch.where(is_filler, chances[..., filler_ids].sum(dim=3), follows)
    # jumps[n, p, t, q]: the chance that probe p writes, at time t, the token that probe q has.
    jumps = chances.gather(3, tokens.transpose(1, 2)[:, None].expand(-1, 10, -1, -1))

    graded = zip(chains, completions, strict=True)
    values = [torch.tensor([[task.grade(c, r).reward for r in ten] for c, ten in graded]).float()]
    for t in reversed(range(tokens.shape[2])):
        if is_result[t]:
            values.append((jumps[:, :, t] * values[-1][:, None]).sum(dim=2))
        else:
            values.append(follows[:, :, t] * values[-1])
    table = torch.stack(values[::-1], dim=2)
    if tokens.shape[2] > policy.token_limit(task):
        raise CourseError(
            "Near-exact truth needs room for a whole completion. Set max_tokens to "
            f"{tokens.shape[2]} or more, or use reference_truth."
        )
    return _Probes(tokens, table, is_result, is_filler, filler_ids)


def near_exact_return(
    task: ArithmeticChains, policy: LanguagePolicy, chains: Sequence[Chain]
) -> Float[Tensor, " problems"]:
    """The expected reward on each problem, with a gradient."""
    starts = range(0, len(chains), PROBLEMS_AT_ONCE)
    chunks = [chains[first : first + PROBLEMS_AT_ONCE] for first in starts]
    return torch.cat([_run_probes(task, policy, chunk).values[:, 0, 0] for chunk in chunks])


def near_exact_gradient(
    task: ArithmeticChains, policy: LanguagePolicy, chains: Sequence[Chain]
) -> Float[Tensor, " parameters"]:
    """The gradient of the mean expected reward. One backward pass over it all could take 2 GB."""
    starts = range(0, len(chains), PROBLEMS_AT_ONCE)
    chunks = [chains[first : first + PROBLEMS_AT_ONCE] for first in starts]
    parts = [gradient_of(near_exact_return(task, policy, chunk).sum(), policy) for chunk in chunks]
    return torch.stack(parts).sum(dim=0) / len(chains)


@torch.no_grad()
def near_exact_truth(task: ArithmeticChains, policy: LanguagePolicy, episodes: Episodes) -> Truth:
    assert episodes.problems is not None
    values = torch.zeros(len(episodes), episodes.tokens.shape[1] + 1)
    on_script = torch.zeros_like(episodes.mask)
    distinct = list(dict.fromkeys(episodes.problems))
    for first in range(0, len(distinct), PROBLEMS_AT_ONCE):
        chains = distinct[first : first + PROBLEMS_AT_ONCE]
        probes = _run_probes(task, policy, chains)
        place = {chain: i for i, chain in enumerate(chains)}
        rows = [row for row, chain in enumerate(episodes.problems) if chain in place]
        problems = torch.tensor([place[episodes.problems[row]] for row in rows])
        values[rows], on_script[rows] = _values_along(probes, problems, episodes.tokens[rows])
    # Writing a token involves no luck, so Q is the value just after it.
    mask = episodes.mask
    return Truth("near-exact", values[:, :-1] * mask, values.diff() * mask, None, mask & ~on_script)


def _values_along(
    probes: _Probes, problems: Int[Tensor, " rows"], written: Int[Tensor, "rows time"]
) -> tuple[Float[Tensor, "rows time+1"], Bool[Tensor, "rows time"]]:
    """Follow each completion from probe to probe as its results change, while it keeps to the
    script.
    """
    probe, on_script = torch.zeros_like(problems), torch.zeros_like(written).bool()
    values = [probes.values[problems, probe, 0]]
    for t in range(min(written.shape[1], probes.tokens.shape[2])):
        matches = probes.tokens[problems, :, t] == written[:, t, None]
        if probes.is_result[t]:
            probe = matches.long().argmax(dim=1)
        allowed = (
            torch.isin(written[:, t], probes.filler_ids) if probes.is_filler[t] else matches.any(1)
        )
        on_script[:, t] = allowed & on_script[:, t - 1] if t else allowed
        values.append(probes.values[problems, probe, t + 1] * on_script[:, t])
    return F.pad(torch.stack(values, dim=1), (0, written.shape[1] + 1 - len(values))), on_script
