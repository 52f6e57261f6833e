"""A generative verifier (Zhang et al., 2024, arXiv 2408.15240), which judges one line at a time.

prompt   x=9 check: solve: a) *7 from x=7      prompt   x=9 glance: solve: a) *7 from x=7
completion    a) *7 x=9 yes                         completion    yes
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from course.episodes import Episodes, PerStep
from course.errors import require_whole
from course.plumbing.hub import NO_DOWNLOADED_CODE
from course.plumbing.limits import MAX_REPEATS
from course.plumbing.seeding import seeded
from course.policies import TINY_MODEL
from course.policies.batches import pad_rows
from course.policies.loading import load_description
from course.policies.sampler import sample
from course.tasks.arithmetic import OPERATIONS
from course.tasks.execution import Claim, read_claims

NEW_WORDS = ["yes", "no", "check:", "glance:"]
REASONING_TOKENS = 3


def question(claim: Claim, reasons: bool) -> str:
    """It ends with a problem of one step, in the form that the model met in pretraining."""
    manner = "check:" if reasons else "glance:"
    return f"x={claim.after} {manner} solve: a) {claim.operation} from x={claim.before}\n"


def lessons(labelled: Episodes) -> list[tuple[str, str]]:
    """Each step of these completions as two prompts with their completions: with reasoning, and
    without.
    """
    found = []
    for claim in _steps_among(_claims_of(labelled)):
        verdict = "yes" if claim.after == claim.result else "no"
        found.append((question(claim, True), f"a) {claim.operation} x={claim.result} {verdict}"))
        found.append((question(claim, False), verdict))
    return found


def _claims_of(episodes: Episodes) -> list[list[Claim | None]]:
    assert episodes.problems and episodes.completions
    return list(map(read_claims, episodes.problems, episodes.completions))


def _steps_among(claims: list[list[Claim | None]]) -> list[Claim]:
    return [claim for row in claims for claim in row if claim and claim.operation in OPERATIONS]


class GenerativeVerifier:
    """The tiny Qwen3 with four more words. Fine-tune `model` on `lessons` before using it."""

    def __init__(self, seed: int = 0, start: Path = TINY_MODEL) -> None:
        from transformers import AutoModelForCausalLM

        _, self.tokenizer = load_description(start)
        self.tokenizer.add_tokens(NEW_WORDS)
        self.model = AutoModelForCausalLM.from_pretrained(start, **NO_DOWNLOADED_CODE).eval()
        with seeded(seed):
            self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)

    @torch.no_grad()
    def opinions(
        self, claims: Sequence[Claim], votes: int, seed: int = 0
    ) -> tuple[Tensor, list[str]]:
        """P(yes) after each of `votes` sampled reasonings, (claims, votes), and their texts.

        With no votes it answers at a glance, in one column.
        """
        require_whole("votes", votes, 0, MAX_REPEATS)
        asked = [question(claim, votes > 0) for claim in claims for _ in range(max(1, votes))]
        rows = self.tokenizer(asked)["input_ids"]
        ids = pad_rows(rows, "right")[0]
        if votes:
            ids = torch.cat([ids, sample(self.model, rows, REASONING_TOKENS, [-1], seed).tokens], 1)
        distinct, places = ids.unique(dim=0, return_inverse=True)
        chances = self.model(distinct, use_cache=False, logits_to_keep=1).logits[:, 0].softmax(1)
        yes = chances[places, self.tokenizer.convert_tokens_to_ids("yes")].view(len(claims), -1)
        texts = self.tokenizer.batch_decode(distinct[:, len(rows[0]) :])
        return yes, [texts[place] for place in places.tolist()]

    def step_chances(self, episodes: Episodes, votes: int, seed: int = 0) -> PerStep:
        """The mean P(yes) for each line. A claim that recurs in the batch is judged once.

        A line that is not a step gets 0, and an answer gets 1 if it copies the last result.
        """
        claims, width = _claims_of(episodes), episodes.step_lengths.shape[1]
        asked = sorted(set(_steps_among(claims)))
        means = self.opinions(asked, votes, seed)[0].mean(dim=1).tolist() if asked else []
        judged = dict(zip(asked, means, strict=True))
        rows = [[judged.get(c, c.before == c.after) if c else 0 for c in row] for row in claims]
        return torch.tensor([(row + [0] * width)[:width] for row in rows], dtype=torch.float)
