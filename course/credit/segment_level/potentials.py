"""RREDCoT's stand-in for a value: how likely the model finds a known solution after a prefix.

We could read only the paper's abstract and summaries of it, so these rules are a reconstruction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from course.credit.advantages import returns_to_go
from course.credit.context import Context
from course.episodes import Episodes
from course.errors import CourseError, one_of, require_number
from course.policies import LanguagePolicy, Prefixes
from course.tasks import Reference, SingleTurnTask

PARTS = ("rest", "whole", "answer")
SCORES = ("ratio", "product", "mean")


def reference_score(logprobs: Tensor, mask: Tensor, score: str = "mean") -> Tensor:
    """The mean of each row's token probabilities, or else their product."""
    logprobs = torch.where(mask, logprobs.double(), 0.0)
    if one_of("score", score, SCORES) == "mean":
        return (logprobs.exp() * mask).sum(dim=-1) / mask.sum(dim=-1)
    return logprobs.sum(dim=-1).exp()


def likelihood_ratio(after_reply: Tensor, after_reference: Tensor) -> Tensor:
    """From the same text's two log-probabilities. Wording that is unlikely after both cancels."""
    return (after_reply - after_reference).clamp(max=0).exp()


class Question(NamedTuple):
    """A text to score after a prefix."""

    prefix: int
    text: list[int]
    cue_length: int = 0
    weight: float = 0.0  # Among the prefix's references. Answering now has none.
    whole: tuple[int, ...] = ()  # The reference of which the text is the end.


@dataclass(frozen=True)
class ReferencePotential:
    """A prefix's potential: a mix of the score of answering now, and that of solving first.

    `RREDCoT` explains the fields.
    """

    part: str = "rest"
    score: str = "ratio"
    answer_weight: float | None = None
    keywords: Sequence[str] = ("\n",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "part", one_of("part of the reference", self.part, PARTS))
        object.__setattr__(self, "score", one_of("score", self.score, SCORES))
        if self.answer_weight is not None:
            require_number("answer_weight", self.answer_weight, 0, 1)

    def references(self, task: SingleTurnTask, problem: Any) -> list[Reference]:
        found, name = task.references(problem), type(task).__name__
        if not found or not all(reference.answer.strip() for reference in found):
            raise CourseError(
                f"RREDCoT needs a reference solution, but {name} has none for {problem!r}. "
                "Give the task `references`, or use a method that needs none, such as vineppo."
            )
        if self.part != "answer" and not all(reference.reasoning for reference in found):
            raise CourseError(
                f"{name} has an answer for {problem!r}, but no reference solution leading to it. "
                "Add the working, or set RREDCoT's option part=answer."
            )
        return found

    def __call__(
        self, episodes: Episodes, prefixes: Prefixes, context: Context
    ) -> Float[Tensor, " prefixes"]:
        if not len(prefixes):
            return torch.zeros(0)
        prefixes, places = prefixes.merged(episodes)
        questions = self._questions(episodes, prefixes, context)
        whose, texts, cue_lengths, weights, _ = zip(*questions, strict=True)
        owner, weight = torch.tensor(whose), torch.tensor(weights)
        logprobs = context.score_continuations(episodes, prefixes.select(owner), texts)

        time, now = torch.arange(logprobs.shape[1]), weight == 0
        real = time < torch.tensor([len(text) for text in texts])[:, None]
        is_cue = time < torch.tensor(cue_lengths)[now, None]
        answer = reference_score(logprobs[now], real[now] & ~is_cue, self.score)
        if self.part == "answer":
            return answer[places].float()
        scores = reference_score(logprobs, real, self.score)
        if self.score == "ratio":
            solving = [question for question in questions if question.weight]
            usual = _after_own_start(episodes, prefixes, solving, context)
            scores[~now] = likelihood_ratio(logprobs[~now].double().sum(dim=1), usual)
        solution = torch.zeros_like(answer).index_add(0, owner, scores * weight)
        stops = torch.where(
            is_cue.any(dim=1), reference_score(logprobs[now], is_cue, "product"), 0.5
        )
        mix = stops if self.answer_weight is None else self.answer_weight
        return (mix * answer + (1 - mix) * solution)[places].float()

    def _questions(
        self, episodes: Episodes, prefixes: Prefixes, context: Context
    ) -> list[Question]:
        task, policy, problems = context.task, context.policy, episodes.problems
        assert isinstance(task, SingleTurnTask) and isinstance(policy, LanguagePolicy) and problems
        pieces = policy.split_at(episodes.tokens, self.keywords)[prefixes.rows, prefixes.positions]
        encode = cache(policy.encode)

        @cache
        def rest(reasoning: str, done: int) -> list[int]:
            tokens = torch.tensor(encode(reasoning))
            return tokens[policy.split_at(tokens, self.keywords) >= done].tolist()

        questions = []
        for i, (row, done) in enumerate(zip(prefixes.rows.tolist(), pieces.tolist(), strict=True)):
            references = self.references(task, problems[row])
            cue, answer = encode(references[0].cue), encode(references[0].answer)
            questions.append(Question(i, cue + answer, len(cue)))
            for known in references if self.part != "answer" else []:
                ending = encode(known.cue) + encode(known.answer)
                text = rest(known.reasoning, done if self.part == "rest" else 0) + ending
                whole = (*rest(known.reasoning, 0), *ending)
                questions.append(Question(i, text, 0, 1 / len(references), whole))
        return questions


def _after_own_start(
    episodes: Episodes, prefixes: Prefixes, questions: list[Question], context: Context
) -> Tensor:
    """Each text's log-probability in its place in its reference, which is read only once."""
    rows = prefixes.rows.tolist()
    groups = episodes.group_ids[prefixes.rows].tolist()
    row_of = {(groups[q.prefix], q.whole): rows[q.prefix] for q in questions}
    starts = Prefixes(torch.tensor([*row_of.values()]), torch.zeros(len(row_of), dtype=torch.long))
    logprobs = context.score_continuations(episodes, starts, [whole for _, whole in row_of])
    from_there_on = dict(zip(row_of, returns_to_go(logprobs.double()), strict=True))
    return torch.stack(
        [from_there_on[groups[q.prefix], q.whole][len(q.whole) - len(q.text)] for q in questions]
    )
