"""Ask which steps of a reply make the model give the reference answer.

These explain an output. They are here to be compared with credit, which asks something else:
what a step did to the chance of success, before the later steps were written.
"""

import torch
from jaxtyping import Float
from torch import Tensor

from course.episodes import Episodes
from course.policies import LanguagePolicy
from course.policies.sampler import pad_rows
from course.tasks import SingleTurnTask


class Attribution:
    """For one row: the reference answer's probability after any subset of its reasoning steps."""

    def __init__(
        self, task: SingleTurnTask, policy: LanguagePolicy, episodes: Episodes, row: int
    ) -> None:
        assert episodes.problems and episodes.observations
        reference, lengths = task.references(episodes.problems[row])[0], episodes.step_lengths[row]
        tokens = episodes.tokens[row, episodes.mask[row]]
        self.steps = [step.tolist() for step in tokens.split(lengths[lengths > 0].tolist())][:-1]
        self.policy, self.prompt = policy, policy.encode_prompt(task, episodes.observations[row])
        self.cue, self.answer = (
            policy.encode(reference.cue),
            torch.tensor(policy.encode(reference.answer)),
        )

    def _context(self, kept: list[bool]) -> list[int]:
        steps = (step for step, keep in zip(self.steps, kept, strict=True) if keep)
        return self.prompt + sum(steps, []) + self.cue

    def _chance(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=2)[:, range(len(self.answer)), self.answer].mean(dim=1).cpu()

    @torch.no_grad()
    def worth(self, subsets: Tensor) -> Float[Tensor, " subsets"]:
        """Each row of `subsets` marks the steps to keep. The others are deleted from the text."""
        contexts = pad_rows([self._context(kept) for kept in subsets.tolist()], "left")
        return self._chance(
            self.policy.next_token_logits(*contexts, self.answer.repeat(len(subsets), 1))
        )

    def leave_one_out(self) -> Float[Tensor, " steps"]:
        count = len(self.steps)
        worths = self.worth(torch.eye(count + 1, count) == 0)
        return worths[-1] - worths[:-1]
