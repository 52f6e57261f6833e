"""Spend samples at test time: best-of-N, and beam search over an agent's turns."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from course.episodes import Episodes, PerRow
from course.errors import require_whole
from course.plumbing.limits import MAX_REPEATS
from course.policies.language import LanguagePolicy
from course.policies.rollouts import require_resumable
from course.tasks import Dialogue, RestorableTask

ScoreTurns = Callable[[Episodes], PerRow]


@torch.no_grad()
def best_of_n(episodes: Episodes, score: ScoreTurns) -> Episodes:
    """From each group, the last turn of the episode that scores highest on it. Ties go first."""
    last_rows = {episode: row for row, episode in enumerate(episodes.episode_ids.tolist())}
    lasts = episodes.select(list(last_rows.values()))
    order = score(lasts).argsort(descending=True, stable=True).tolist()
    groups = lasts.group_ids.tolist()
    best = {groups[row]: row for row in reversed(order)}
    return lasts.select([best[group] for group in sorted(best)])


@dataclass(frozen=True)
class Path:
    completions: tuple[str, ...]
    score: float  # Of its last turn.
    dialogue: Dialogue
    finished: bool = False
    success: bool = False  # For judging the search afterwards. The search never looks.


@dataclass(frozen=True)
class Round:
    """One turn of the search on every problem."""

    candidates: list[list[Path]]  # For each problem, best first. The first `width` are kept.
    generated_tokens: int


@torch.no_grad()
def beam_search(
    task: RestorableTask,
    policy: LanguagePolicy,
    problems: Sequence[Any],
    score: ScoreTurns,
    width: int,
    samples: int,
    seed: int = 0,
) -> Iterator[Round]:
    """Extend each kept path by `samples` completions, and keep the `width` best, until all have
    ended.

    A finished path stays in the pool with its last score. Ties go to the earlier sample. The
    answer to each problem is the first of its candidates in the last round.
    """
    require_resumable(task)
    require_whole("width", width, 1, MAX_REPEATS)
    require_whole("samples", samples, 1, MAX_REPEATS)
    rng, turn, limit = random.Random(seed), 0, policy.token_limit(task)
    beams = [[Path((), 0.0, task.start(problem, rng))] * width for problem in problems]
    while parents := [
        (i, path) for i, beam in enumerate(beams) for path in beam * samples if not path.finished
    ]:
        posed = [problems[i] for i, _ in parents]
        copies = [
            task.resume(problems[i], path.dialogue.snapshot, rng)  # type: ignore[attr-defined]
            for i, path in parents
        ]
        shown = [copy.prompt for copy in copies]
        rows, prompts = policy.take_turn(task, posed, copies, shown, limit, rng.getrandbits(63))
        scores = score(replace(rows, turns=rows.turns + turn)).tolist()
        assert rows.completions is not None
        pools = [[path for path in beam if path.finished] for beam in beams]
        for row, ((i, path), success) in enumerate(
            zip(parents, rows.success.tolist(), strict=True)
        ):
            completions = (*path.completions, rows.completions[row])
            pools[i].append(
                Path(completions, scores[row], copies[row], prompts[row] is None, success)
            )
        pools = [sorted(pool, key=lambda path: -path.score) for pool in pools]
        yield Round(pools, int(rows.mask.sum()))
        beams, turn = [pool[:width] for pool in pools], turn + 1
