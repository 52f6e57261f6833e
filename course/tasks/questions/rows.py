"""Read CSV, JSON, JSON Lines or parquet into numbered rows, whatever the file is called."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from course.errors import CourseError
from course.plumbing.spreadsheets import (
    LARGEST_FILE_MB,
    column_name,
    csv_rows,
    read_bytes,
    sheet_text,
)
from course.tasks.questions.columns import Layout, Record

MAX_ROWS = 500_000
# Numbers stay as they were written.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: "NaN")
_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*\{|\{\s*")')
_EXAMPLE = '{"question": "What is 2 + 3?", "answer": 5}'


def read_rows(path: Path, layout: Layout) -> tuple[dict[int, Record], dict[int, str], str]:
    """By their numbers, the rows that are not blank and others' faults. Then any delimiter."""
    raw = read_bytes(path)
    delimiter = ""
    faults: dict[int, str] = {}
    if raw.startswith(b"PAR1"):
        rows = _parquet_rows(path)
    elif _STARTS_AS_JSON.match(text := sheet_text(raw, path)) or "json" in path.suffix.lower():
        rows = _json_rows(path, text, layout.rows_key)
    elif found := csv_rows(path, text, layout.names_problems, faults):
        rows = ((n, {k: unpacked(v) for k, v in row.items()}) for n, row in found[0].items())
        delimiter = found[1]
    else:
        raise CourseError(
            f"{path} has no row that names its columns. Begin it with question,answer,solution or "
            "name yours, with --task-option question=NAME and --task-option answer=NAME."
        )
    del raw
    records: dict[int, Record] = {}
    for number, row in rows:
        if not isinstance(row, dict):
            faults[number] = f"this is not a JSON object like {_EXAMPLE}"
            continue
        if len(records) == MAX_ROWS:
            raise CourseError(f"{path} is over the limit of {MAX_ROWS:,} rows. Give a part of it.")
        if record := _flat(row):
            records[number] = record
    return records, faults, delimiter


def _flat(row: dict[str, Any]) -> Record:
    """The cells that hold anything. verl keeps the answer and the split one level down."""
    record = {column_name(k): v for k, v in row.items() if v not in (None, "", [], {})}
    for outer, inner in (("reward_model", "ground_truth"), ("extra_info", "split")):
        if isinstance(record.get(outer), dict) and record[outer].get(inner) is not None:
            record.setdefault(inner, record[outer][inner])
    return record


def unpacked(cell: str) -> Any:
    """A list or a dictionary, saved as CSV, is its own source text."""
    if not re.match(r"""\[\{?['"]|\{['"]|\[-?[0-9.]+\]$""", cell):
        return cell
    try:
        # NumPy writes no commas. Only literals are read, and nothing is run.
        return ast.literal_eval(re.sub(r"""(?<=['"}])\s+(?=['"{])""", ", ", cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell


def _json_rows(path: Path, text: str, key: str) -> Iterator[tuple[int, Any]]:
    """A list of objects, by itself or under a key, or else one object on each line."""
    try:
        whole = _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
        if lines and (lines[0][1].lstrip().startswith("[") or lines[0][1].strip() == "{"):
            raise CourseError(
                f"{path}, line {getattr(error, 'lineno', 1)}: this is not JSON. Give one list of "
                f"objects, or one object on each line, like {_EXAMPLE}"
            ) from None
        return ((number, _parsed(line)) for number, line in lines)
    if isinstance(whole, dict):
        whole = _under_a_key(path, whole, key)
    return enumerate(whole if isinstance(whole, list) else [whole], start=1)


def _parsed(line: str) -> Any:
    try:
        return _JSON.decode(line)
    except (ValueError, RecursionError):
        return None


def _under_a_key(path: Path, whole: dict[str, Any], key: str) -> list[Any]:
    """The only list of objects, or the one that is named. Without any, the object is one row."""
    lists = [k for k, v in whole.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    lists = [name for name in lists if "role" not in whole[name][0]]  # Those are a chat.
    if key in lists or (not key and len(lists) == 1):
        return whole[key or lists[0]]
    if key or lists:
        raise CourseError(
            f"{path} has lists of rows under: {', '.join(lists) or 'no key'}. Name one, with "
            "--task-option rows=KEY."
        )
    return [whole]


def _parquet_rows(path: Path) -> Iterator[tuple[int, Any]]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if sum(group.total_byte_size for group in groups) > LARGEST_FILE_MB * 10**6:
                raise CourseError(
                    f"{path} unpacks to over the limit of {LARGEST_FILE_MB} MB. Give a part of it."
                )
            batches = file.iter_batches(batch_size=4096)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), start=1)
    except (ArrowException, OSError) as error:
        raise CourseError(f"{path} is a damaged parquet file: {error}") from None
