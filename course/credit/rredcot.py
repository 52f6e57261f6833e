"""A reconstruction of RREDCoT (Ielanskyi et al., 2026, arXiv 2606.06475).

Its rules are in `functional.rredcot`. This file cuts the segments, and measures the potentials.
"""

from dataclasses import replace
from functools import cache
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from course.credit.context import Context, require
from course.credit.episode_level.grpo import GRPO
from course.credit.traits import ExtraWork, RunSize
from course.episodes import Episodes, PerStep, PerToken
from course.errors import CourseError
from course.functional.gae import returns_to_go, td_errors
from course.functional.rredcot import (
    likelihood_ratio,
    merge_by_entropy,
    needs_guard,
    potential_advantages,
    redistributed_advantages,
    reference_score,
)
from course.plumbing.options import Phrases, Share, Tokens
from course.policies.language import LanguagePolicy
from course.policies.prefixes import Prefixes
from course.tasks.text import Reference, SingleTurnTask


class Continuation(NamedTuple):
    """A text to score after a prefix."""

    prefix: int
    text: list[int]
    cue_length: int = 0
    weight: float = 0.0  # Among the prefix's references. Answering now has none.
    whole: tuple[int, ...] = ()  # The reference of which the text is the end.


class RREDCoT(GRPO):
    """Share out GRPO's advantage by how each segment changes a reference's likelihood."""

    needs = "one turn of text, with reference solutions"
    only_reports = True

    segments: Tokens = Field(
        8, description="the most segments of reasoning in a completion; the answer is one more"
    )
    keywords: Phrases = Field(("\n",), description="a token that holds any of these ends a piece")
    part: Literal["rest", "whole", "answer"] = Field(
        "rest",
        description='of the solution to score: the "rest", from as many pieces in as the '
        'prefix has; the "whole" of it; or only the "answer"',
    )
    score: Literal["ratio", "product", "mean"] = Field(
        "mean",
        description='the "product" of the tokens\' probabilities; its "ratio" to the '
        'product after the reference\'s own start; or their "mean"',
    )
    answer_weight: Share | None = Field(
        None,
        description="of answering now, against solving first; by default the model's probability "
        "of writing the answer's cue here, or a half if there is no cue",
    )
    by_length: bool = Field(
        True,
        description="divide a segment's credit among its tokens; if false, each gets all of it",
    )
    share_advantage: bool = Field(
        True,
        description="share out GRPO's advantage by the changes of potential; if false, the changes "
        "are themselves the advantages",
    )

    def __post_init__(self) -> None:
        if not (self.by_length or "average" in self.loss_options):
            self.loss = replace(self.loss, average="constant")
        self._report: dict[str, float] = {}

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(passes=1, tokens_after_a_row=self.segments * size.completion)

    def prepare(self, context: Context) -> None:
        task = context.task
        need = "a reference solution in text"
        require(self, isinstance(task, SingleTurnTask), need, "Use a task such as arithmetic")
        for problem in task.problems(32, seed=0):
            self.references(task, problem)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        cut = self.segment(episodes, context)
        if not self.share_advantage:
            potentials = self.potentials(cut, context)
            self._report = {"mean_potential": float(potentials[cut.step_lengths > 0].mean())}
            return potential_advantages(
                potentials, cut.rewards, cut.step_ids, cut.mask, self.by_length
            )
        advantages = super().credit(episodes, context)[:, 0]
        wanted = advantages != 0  # The others have nothing to share, and so are not scored.
        potentials = self.potentials(cut, context, wanted)
        changes = td_errors(cut.rewards, potentials, cut.step_lengths > 0)
        guarded = needs_guard(changes, advantages)[wanted]
        self._report = {"guarded": float(guarded.float().mean().nan_to_num())}
        return redistributed_advantages(
            potentials, cut.rewards, advantages, cut.step_ids, cut.mask, self.by_length
        )

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        return self._report

    def segment(self, episodes: Episodes, context: Context) -> Episodes:
        """The same episodes with segments as their steps.

        The last piece, the answer, stays alone.
        """
        assert isinstance(context.policy, LanguagePolicy)
        if episodes.entropies is None:
            raise CourseError(
                "These episodes hold no entropies. Sample or replay them with the policy."
            )
        pieces = replace(episodes, step_ids=context.policy.split_at(episodes.tokens, self.keywords))
        entropies = pieces.step_totals(episodes.entropies)
        segment_ids = torch.zeros(entropies.shape)
        for row, count in enumerate((pieces.step_lengths > 0).sum(dim=1).tolist()):
            if count > 1:
                reasoning = merge_by_entropy(entropies[row, : count - 1].tolist(), self.segments)
                segment_ids[row, :count] = torch.tensor([*reasoning, reasoning[-1] + 1])
        return replace(episodes, step_ids=pieces.spread(segment_ids).long())

    def potentials(self, cut: Episodes, context: Context, wanted: Tensor | None = None) -> PerStep:
        """The potential before each step of `cut`, in the rows that `wanted` marks."""
        chosen = cut.step_lengths > 0
        if wanted is not None:
            chosen &= wanted[:, None]
        potentials = torch.zeros(chosen.shape)
        if chosen.any():
            prefixes, places = Prefixes.before_steps(cut, chosen).merged(cut)
            potentials[chosen] = self.potential_of(cut, prefixes, context)[places].float()
        return potentials

    def potential_of(self, episodes: Episodes, prefixes: Prefixes, context: Context) -> Tensor:
        """A mix of the score of answering now, and that of writing the solution first."""
        continuations = self._continuations(episodes, prefixes, context)
        owners = torch.tensor([c.prefix for c in continuations])
        weights = torch.tensor([c.weight for c in continuations])
        texts = [c.text for c in continuations]
        logprobs = context.score_continuations(episodes, prefixes.select(owners), texts)
        time = torch.arange(logprobs.shape[1])
        is_real = time < torch.tensor([len(text) for text in texts])[:, None]
        is_cue = time < torch.tensor([c.cue_length for c in continuations])[:, None]
        now = weights == 0

        by_mean = self.score == "mean"
        answering = reference_score(logprobs, is_real & ~is_cue, by_mean)[now]
        if self.part == "answer":
            return answering

        scores = reference_score(logprobs, is_real, by_mean)
        if self.score == "ratio":
            solutions = [c for c in continuations if c.weight]
            usual = _after_own_start(episodes, prefixes, solutions, context)
            scores[~now] = likelihood_ratio(logprobs[~now].double().sum(dim=1), usual)
        solving = torch.zeros_like(answering).index_add(0, owners, scores * weights)

        writes_cue = reference_score(logprobs, is_cue, mean=False).where(is_cue.any(dim=1), 0.5)
        mix = writes_cue[now] if self.answer_weight is None else self.answer_weight
        return mix * answering + (1 - mix) * solving

    def references(self, task: Any, problem: Any) -> list[Reference]:
        found = task.references(problem)
        name = type(task).__name__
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

    def _continuations(
        self, episodes: Episodes, prefixes: Prefixes, context: Context
    ) -> list[Continuation]:
        policy = context.policy
        assert isinstance(policy, LanguagePolicy) and episodes.problems
        pieces = policy.split_at(episodes.tokens, self.keywords)[prefixes.rows, prefixes.positions]
        encode = cache(policy.encode)

        @cache
        def rest(reasoning: str, done: int) -> list[int]:
            tokens = torch.tensor(encode(reasoning))
            return tokens[policy.split_at(tokens, self.keywords) >= done].tolist()

        found = []
        for i, (row, done) in enumerate(zip(prefixes.rows.tolist(), pieces.tolist(), strict=True)):
            references = self.references(context.task, episodes.problems[row])
            cue = encode(references[0].cue)
            found.append(Continuation(i, cue + encode(references[0].answer), len(cue)))
            for known in references if self.part != "answer" else []:
                last_line = encode(known.cue) + encode(known.answer)
                text = rest(known.reasoning, done if self.part == "rest" else 0) + last_line
                whole = (*rest(known.reasoning, 0), *last_line)
                found.append(Continuation(i, text, 0, 1 / len(references), whole))
        return found


def _after_own_start(
    episodes: Episodes, prefixes: Prefixes, solutions: list[Continuation], context: Context
) -> Tensor:
    """Each text's log-probability in its place in its reference, which is read only once."""
    rows = prefixes.rows.tolist()
    groups = episodes.group_ids[prefixes.rows].tolist()
    row_of = {(groups[c.prefix], c.whole): rows[c.prefix] for c in solutions}
    starts = Prefixes(torch.tensor([*row_of.values()]), torch.zeros(len(row_of), dtype=torch.long))
    logprobs = context.score_continuations(episodes, starts, [whole for _, whole in row_of])
    from_there_on = dict(zip(row_of, returns_to_go(logprobs.double()), strict=True))
    return torch.stack(
        [from_there_on[groups[c.prefix], c.whole][len(c.whole) - len(c.text)] for c in solutions]
    )
