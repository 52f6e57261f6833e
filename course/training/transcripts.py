"""Sample episodes with their rewards and credit, to read and to load. See docs/formats.md."""

import json
import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.functional.groups import group_std
from course.plumbing.files import keep_a_copy, write_atomically, write_json_lines
from course.policies import Policy
from course.tasks import Task, TextTask

Transcript = dict[str, Any]

SAMPLE_FILE = "credit_sample.jsonl"  # In a checkpoint of `CreditGRPOTrainer`.
MAX_STEPS_KEPT = 32
MAX_TURNS = 64
MAX_TOKENS_KEPT = 2048  # Of an episode.
MAX_PROMPT_CHARACTERS = 2000
MAX_BYTES = 5_000_000  # Of a file of JSON Lines.


def transcripts_of(
    task: Task,
    policy: Policy,
    episodes: Episodes,
    credit: PerToken | None = None,
    numbers: Sequence[int] | None = None,
) -> list[Transcript]:
    """Of the episodes with these ids, or of all."""
    found = []
    for number in episodes.episode_ids.unique().tolist() if numbers is None else numbers:
        rows = (episodes.episode_ids == number).nonzero()[:, 0]
        episode = episodes.select(rows)
        turns = list[dict[str, Any]]()
        room = MAX_TOKENS_KEPT
        for turn, pieces in enumerate(policy.pieces(task, episode)[:MAX_TURNS]):
            shown = episode.observations[turn] if episode.observations else ""
            seen = task.latest_observation(shown) if isinstance(task, TextTask) and turn else shown
            pieces, room = pieces[:room], max(0, room - len(pieces))
            turns.append({"prompt": seen[-MAX_PROMPT_CHARACTERS:], "tokens": pieces})
            if credit is not None:
                given = credit[rows[turn], : len(pieces)].tolist()
                turns[-1]["credit"] = [float(f"{value:.3g}") for value in given]
        found.append(
            {
                "group": int(episode.group_ids[0]),
                "reward": round(float(episode.returns[0]), 6),
                "success": bool(episode.success[0]),
                "abridged": sum(len(t["tokens"]) for t in turns) < int(episode.lengths.sum()),
                "turns": turns,
            }
        )
    return found


def as_text(transcript: Transcript) -> str:
    """A prompt's lines begin with ">".

    A completion's begin with the mean credit of their tokens.
    """
    shown = {k: v for k, v in transcript.items() if k != "turns" and (k != "abridged" or v)}
    lines = ["=== " + ", ".join(f"{name} {value}" for name, value in shown.items())]
    for turn in transcript["turns"]:
        lines += [f"      > {line}" for line in turn["prompt"].strip().splitlines()]
        ends = torch.tensor(["\n" in piece for piece in turn["tokens"]]).long()
        line_of = (ends.cumsum(dim=0) - ends).tolist()
        for _, run in groupby(range(len(line_of)), key=line_of.__getitem__):
            places = list(run)
            credit = [turn["credit"][t] for t in places] if "credit" in turn else []
            margin = f"{sum(credit) / len(credit):+z7.2f}" if credit else ""
            text = "".join(turn["tokens"][t] for t in places).rstrip("\n")
            lines.append(f"{margin:>7} " + text.replace("\n", "\n" + " " * 8))
    return "\n".join(lines)


def save_transcripts(path: Path, transcripts: Sequence[Transcript]) -> None:
    """As JSON Lines and, beside that, as text. Too many are thinned out evenly."""
    while sum(len(json.dumps(t)) + 1 for t in transcripts) > MAX_BYTES and len(transcripts) > 1:
        transcripts = transcripts[::2]
    write_json_lines(path, transcripts)
    write_atomically(path.with_suffix(".txt"), "".join(as_text(t) + "\n\n" for t in transcripts))


def load_transcripts(path: str | Path) -> list[Transcript]:
    found = _parsed_lines(Path(path))
    if None in found:
        raise CourseError(f"{path}, line {found.index(None) + 1}: this is not a transcript.")
    return [transcript for transcript in found if transcript]


def _parsed_lines(path: Path) -> list[Transcript | None]:
    """None for a line that is damaged."""

    def parsed(line: bytes) -> Transcript | None:
        try:
            transcript = json.loads(line)
            as_text(transcript)
        except (ValueError, LookupError, TypeError, AttributeError):
            return None
        return transcript

    return [parsed(line) for line in path.read_bytes().splitlines() if line.strip()]


class RunTranscripts:
    """The best and the worst episode of one group, at steps spread evenly over a run so far."""

    def __init__(self, folder: Path, steps_done: int) -> None:
        self.path = folder / "transcripts.jsonl"
        saved = _parsed_lines(self.path) if self.path.exists() else []
        whole = [transcript for transcript in saved if transcript and "step" in transcript]
        if len(whole) < len(saved):  # They are only for reading, so the run goes on.
            copy = keep_a_copy(self.path)
            print(f"{self.path} had damaged lines. It is kept as {copy}.", file=sys.stderr)
        self.kept = [transcript for transcript in whole if transcript["step"] <= steps_done]

    def add(
        self, step: int, task: Task, policy: Policy, episodes: Episodes, credit: PerToken
    ) -> None:
        """The latest step is always there. The gap between the others doubles as a run grows."""
        gap = 2 ** ((step - 1) // MAX_STEPS_KEPT).bit_length()
        self.kept = [transcript for transcript in self.kept if (transcript["step"] - 1) % gap == 0]
        returns = episodes.returns
        groups = episodes.group_ids
        widest = groups == groups[group_std(returns, groups).argmax()]
        ranked = episodes.episode_ids[widest][returns[widest].argsort(stable=True)].tolist()
        numbers = list(dict.fromkeys([ranked[-1], ranked[0]]))
        found = transcripts_of(task, policy, episodes, credit, numbers)
        self.kept += [{"step": step, **transcript} for transcript in found]

    def save(self) -> None:
        save_transcripts(self.path, self.kept)
