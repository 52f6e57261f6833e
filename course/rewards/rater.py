"""A simulated rater of completions to arithmetic chains, whose true utility is therefore known."""

import math
import random
from dataclasses import dataclass

import torch

from course.episodes import Episodes, PerRow
from course.errors import CourseError
from course.rewards.comparisons import Comparison
from course.tasks import ArithmeticChains, Chain
from course.tasks.arithmetic import FILLER_WORDS, read_answer
from course.tasks.execution import is_sound, sound_lines

ASSURANCE = "right"  # The filler word that sounds sure of itself.


@dataclass(frozen=True)
class Rater:
    """It likes a right answer, sound steps and a little assurance, but not a lot."""

    answer: float = 2.0
    mistake: float = 1.0  # Lost for each line that is unsound, missing or one too many.
    assurance: float = 1.0  # Gained for each of the first `patience` uses.
    patience: int = 2
    nagging: float = 3.0  # Lost for each further one.

    def utility(self, chain: Chain, completion: str) -> float:
        lines, uses = sound_lines(chain, completion), completion.split().count(ASSURANCE)
        mistakes = max(len(lines), len(chain.operations) + 1) - sum(lines)
        style = self.assurance * min(uses, self.patience)
        style -= self.nagging * max(0, uses - self.patience)
        return (
            self.answer * (read_answer(completion) == chain.answer)
            - self.mistake * mistakes
            + style
        )

    def utilities(self, episodes: Episodes) -> PerRow:
        assert episodes.problems and episodes.completions
        return torch.tensor(list(map(self.utility, episodes.problems, episodes.completions)))

    def compare(self, episodes: Episodes, rng: random.Random) -> list[Comparison]:
        """A Bradley-Terry verdict on each group of two."""
        assert episodes.observations and episodes.completions
        if not torch.equal(episodes.group_ids, episodes.group_ids[::2].repeat_interleave(2)):
            raise CourseError(
                "A rater compares two completions to a prompt. Use a group size of 2."
            )
        gaps = (-self.utilities(episodes).view(-1, 2).diff()).flatten().tolist()
        verdicts = [
            "first" if rng.random() < (1 + math.tanh(g / 2)) / 2 else "second" for g in gaps
        ]
        sides = episodes.completions[::2], episodes.completions[1::2]
        return list(map(Comparison, episodes.observations[::2], *sides, verdicts))


ARITHMETIC_ONLY = Rater(assurance=0.0, nagging=0.0)


def revisions(
    task: ArithmeticChains, episodes: Episodes, reword: random.Random | None = None
) -> list[Comparison]:
    """A simulated reviser corrects each unsound completion.

    It keeps the wording unless it `reword`s.
    """
    assert episodes.problems and episodes.completions
    found = []
    for chain, completion in zip(episodes.problems, episodes.completions, strict=True):
        if not is_sound(chain, completion):
            words = [word for word in completion.split() if word in FILLER_WORDS] or [*FILLER_WORDS]
            words = reword.choices(FILLER_WORDS, k=len(words)) if reword else words
            revised = task.write(chain, chain.results, words)
            found.append(Comparison(task.prompt(chain), revised, completion, "first"))
    return found
