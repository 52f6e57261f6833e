"""Read the output folder of a training run. Nothing in it is changed, unpickled or executed.

It may be TRL's, that of `course train`, or that of lab 04b's file. All come out in TRL's names.
"""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from course.errors import CourseError

MAX_CHARACTERS = 1500  # Of a text that is shown.
TRL_NAMES = {
    "dead_groups": "frac_reward_zero_std",
    "truncated": "completions/clipped_ratio",
    "length": "completions/mean_length",
    "success": "rewards/success/mean",
    "completion_length": "completions/mean_length",  # As early versions of TRL had it.
}
Table = dict[str, list[Any]]


def checkpoints_in(folder: Path) -> list[Path]:
    """The latest first."""
    found = [path for path in folder.glob("checkpoint-*") if path.name[11:].isdecimal()]
    return sorted(found, key=lambda path: -int(path.name[11:]))


def weights_in(folder: Path) -> Path | None:
    places = [folder, *checkpoints_in(folder), folder / "adapter"]
    patterns = ("adapter_model.safetensors", "model*.safetensors")
    return next((p for p in places if any(any(p.glob(pattern)) for pattern in patterns)), None)


def as_text(value: Any) -> str:
    """Of a prompt or a completion, which may be a list of messages."""
    if not isinstance(value, list):
        return "" if value is None else str(value)
    return "\n".join(
        str(m.get("content") or m.get("tool_calls") or "") if isinstance(m, dict) else str(m)
        for m in value
    )


class Group(NamedTuple):
    """The completions of one prompt at one step, in numbers. `read` fetches their texts."""

    step: int
    rewards: NDArray  # (completions, functions)
    advantages: NDArray
    lengths: NDArray  # In characters.
    distinct: int  # Texts.
    commonest: int  # A hash of the commonest one.
    prompt: int  # A hash too.
    source: Callable[[], Table]
    first: int

    def read(self) -> Table:
        rows = slice(self.first, self.first + len(self.advantages))
        return {name: column[rows] for name, column in self.source().items()}


@dataclass
class RunLog:
    folder: Path
    metrics: dict[str, tuple[NDArray, NDArray]] = field(default_factory=dict)  # Steps, and values.
    reward_names: list[str] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What the folder lacks.

    def series(self, name: str) -> NDArray:
        """Its finite values, in order."""
        values = self.metrics.get(name, (None, np.empty(0)))[1]
        return values[np.isfinite(values)]

    def largest_lora_weight(self) -> float | None:
        """Of the B matrices, which begin at zero."""
        place = weights_in(self.folder)
        try:
            with safe_open(Path(place or self.folder, "adapter_model.safetensors"), "pt") as file:
                names = [name for name in file.keys() if "lora_B" in name]  # noqa: SIM118
                return max(
                    (float(file.get_tensor(name).abs().max()) for name in names), default=None
                )
        except (OSError, SafetensorError):
            return None


def read_run(folder: str | Path) -> RunLog:
    run = RunLog(Path(folder))
    if not run.folder.is_dir():
        raise CourseError(f"{folder} is not a folder. Give the trainer's output_dir.")
    rows = _logged_rows(run)
    by_name = defaultdict(list)
    for number, row in enumerate(rows, start=1):
        step = row["step"] if isinstance(row.get("step"), int) else number
        for name, value in row.items():
            if isinstance(value, int | float) and not name.startswith("eval_"):
                name = re.sub(r"^rewards?/([^/]+)$", r"rewards/\1/mean", TRL_NAMES.get(name, name))
                by_name[name].append((step, value))
    run.metrics = {name: tuple(np.array(pairs, dtype=float).T) for name, pairs in by_name.items()}
    run.reward_names = [name[8:-5] for name in run.metrics if re.fullmatch("rewards/.+/mean", name)]
    _read_completions(run)
    if not rows and not run.groups:
        raise CourseError(
            f"{folder} holds no logs that can be read. TRL writes them to trainer_state.json in "
            "each checkpoint: set save_steps, or call trainer.save_state(). For the completions, "
            "set log_completions=True."
        )
    if not run.groups and "reward" not in run.metrics:
        raise CourseError(
            f"The log in {folder} has no rewards. It is from another trainer than GRPOTrainer, "
            "or the run ended before its first log: set logging_steps=1."
        )
    if not rows:
        _metrics_from_groups(run)
    if not run.groups and not (run.folder / "run.json").exists():
        run.notes.append(
            "There are no completions, so some checks were not made. Set log_completions=True."
        )
    if rows and len(run.series("reward")) < 8:
        run.notes.append(
            "There are too few logs to see a trend. Set logging_steps=1, or run for longer."
        )
    if rows and (
        lacking := [
            n
            for n in ("entropy", "frac_reward_zero_std", "completions/clipped_ratio")
            if n not in run.metrics
        ]
    ):
        run.notes.append(f"The log lacks {', '.join(lacking)}, which recent versions of TRL write.")
    return run


def _json_lines(path: Path) -> Iterator[dict[str, Any]]:
    """A killed run may leave half a line."""
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                if isinstance(row := json.loads(line), dict):
                    yield row


def _logged_rows(run: RunLog) -> list[dict[str, Any]]:
    if (run.folder / "metrics.jsonl").exists():
        return list(_json_lines(run.folder / "metrics.jsonl"))
    found: list[list[dict[str, Any]]] = []
    for place in (run.folder, *checkpoints_in(run.folder)):
        try:
            history = json.loads((place / "trainer_state.json").read_bytes())["log_history"]
            found.append([row for row in history if isinstance(row, dict)])
        except FileNotFoundError:
            continue
        except (ValueError, KeyError, TypeError):
            run.notes.append(f"{place.name}/trainer_state.json is damaged, and was left out.")
            continue
        if place != run.folder:  # Earlier checkpoints hold only the start of the same log.
            break
    return max(found, key=len, default=[])


def _parquet_table(path: Path) -> Table:
    table = pq.ParquetFile(path).read(use_threads=False)
    found = table.to_pydict()
    for column in table.schema:
        if "json" in str(column.type) and column.name in ("prompt", "completion"):
            found[column.name] = [*map(_unpacked, found[column.name])]
    return found


def _unpacked(value: Any) -> Any:
    """Where messages differ in their keys, TRL stores each as JSON."""
    if isinstance(value, list):
        return [*map(_unpacked, value)]
    with suppress(ValueError, TypeError):
        return json.loads(value)
    return value


def _read_completions(run: RunLog) -> None:
    paths = sorted(run.folder.glob("completions/*.parquet"), key=lambda p: (len(p.name), p.name))
    sources: list[Callable[[], Table]] = [partial(_parquet_table, path) for path in paths]
    if (path := run.folder / "completions.jsonl").exists():
        rows = list(_json_lines(path))
        table = {name: [row.get(name) for row in rows] for name in (rows[0] if rows else ())}
        sources.append(lambda: table)
    damaged = 0
    for source in sources:
        try:
            run.groups += _groups_of(source, run)
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
            damaged += 1
    if damaged:
        run.notes.append(f"{damaged} of {len(sources)} files of completions could not be read.")


def _groups_of(source: Callable[[], Table], run: RunLog) -> list[Group]:
    table = source()
    if not (set(run.reward_names) & set(table)):
        own = ("step", "advantage")
        run.reward_names = [
            n for n, c in table.items() if n not in own and c and isinstance(c[0], float)
        ]
    count = len(table["prompt"])
    columns = [table.get(name, [None] * count) for name in run.reward_names]
    rewards = np.array(columns, dtype=float).reshape(-1, count).T
    advantages = np.array(table.get("advantage", [None] * count), dtype=float)
    texts = [*map(as_text, table["completion"])]
    lengths = np.array([*map(len, texts)])
    groups = []
    first = 0
    for (step, prompt), members in itertools.groupby(
        zip(table["step"], table["prompt"], strict=True)
    ):
        rows = slice(first, first + len(list(members)))
        counts = Counter(texts[rows])
        commonest = hash(counts.most_common(1)[0][0])
        numbers = rewards[rows], advantages[rows], lengths[rows]
        groups.append(
            Group(int(step), *numbers, len(counts), commonest, hash(as_text(prompt)), source, first)
        )
        first = rows.stop
    return groups


def _metrics_from_groups(run: RunLog) -> None:
    run.notes.append(
        "There is no trainer_state.json, so entropy, truncation and the gradient are unknown. Set "
        "save_steps, or call trainer.save_state()."
    )
    steps, places = np.unique([group.step for group in run.groups], return_inverse=True)

    def by_step(values: Iterable[float]) -> tuple[NDArray, NDArray]:
        return steps, np.bincount(places, list(values)) / np.bincount(places)

    totals = [np.nansum(group.rewards, axis=1) for group in run.groups]
    run.metrics["reward"] = by_step(map(np.mean, totals))
    run.metrics["frac_reward_zero_std"] = by_step(np.ptp(own) == 0 for own in totals)
    run.metrics["completions/mean_length"] = by_step(g.lengths.mean() for g in run.groups)
    for i, name in enumerate(run.reward_names):
        run.metrics[f"rewards/{name}/mean"] = by_step(g.rewards[:, i].mean() for g in run.groups)
