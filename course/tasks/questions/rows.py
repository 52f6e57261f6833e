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
from course.tasks.questions.columns import Record, names_problems

MOST_ROWS = 500_000
# Numbers stay as they were written.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: "NaN")
_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*\{|\{\s*")')
_EXAMPLE = '{"question": "What is 2 + 3?", "answer": 5}'


def read_rows(path: Path) -> tuple[dict[int, Record], str]:
    """The rows that are not blank, by their numbers, and the delimiter if the file has one."""
    raw, delimiter = read_bytes(path), ""
    if raw.startswith(b"PAR1"):
        rows = _parquet_rows(path)
    elif _STARTS_AS_JSON.match(text := sheet_text(raw, path)) or "json" in path.suffix.lower():
        rows = _json_rows(path, text)
    elif found := csv_rows(path, text, names_problems):
        rows = ((n, {k: _unpacked(v) for k, v in row.items()}) for n, row in found[0].items())
        delimiter = found[1]
    else:
        raise CourseError(
            f"{path} has no row that names its columns. Begin it with: question,answer,solution"
        )
    del raw
    records: dict[int, Record] = {}
    for number, row in rows:
        if not isinstance(row, dict):
            raise CourseError(f"{path}, row {number}: this is not a JSON object like {_EXAMPLE}")
        if len(records) == MOST_ROWS:
            raise CourseError(f"{path} is over the limit of {MOST_ROWS:,} rows. Give a part of it.")
        if record := _flat(row):
            records[number] = record
    return records, delimiter


def _flat(row: dict[str, Any]) -> Record:
    """The cells that hold anything. verl keeps the answer and the split one level down."""
    record = {column_name(k): v for k, v in row.items() if v not in (None, "", [], {})}
    for outer, inner in (("reward_model", "ground_truth"), ("extra_info", "split")):
        if isinstance(record.get(outer), dict) and record[outer].get(inner) is not None:
            record.setdefault(inner, record[outer][inner])
    return record


def _unpacked(cell: str) -> Any:
    """A list or a dictionary, saved as CSV, is its own source text."""
    if not re.match(r"""\[\{?['"]|\{['"]|\[-?[0-9.]+\]$""", cell):
        return cell
    try:
        # NumPy writes no commas. Only literals are read, and nothing is run.
        return ast.literal_eval(re.sub(r"""(?<=['"}])\s+(?=['"{])""", ", ", cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """One list of objects, or one object on each line."""
    if text.lstrip().startswith("["):
        return enumerate(_parsed(path, text, 1), start=1)
    lines = enumerate(text.split("\n"), start=1)
    return ((number, _parsed(path, line, number)) for number, line in lines if line.strip())


def _parsed(path: Path, text: str, first_line: int) -> Any:
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise CourseError(
            f"{path}, line {line}: this is not JSON. Give one list of objects, or one object on "
            f"each line, like {_EXAMPLE}"
        ) from None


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
