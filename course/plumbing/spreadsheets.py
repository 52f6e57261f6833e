"""Read CSV, as people and their spreadsheets really save it, into numbered rows of text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from charset_normalizer import from_bytes

from course.errors import CourseError

Row = dict[str, str]
# The names that each column may go by. If a file has two of them, the earlier one wins.
Columns = Mapping[str, Sequence[str]]

ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
LARGEST_FILE_MB = 200
MAX_TITLE_ROWS = 50
# Spaces that do not break, and full-width digits.
_LOOKALIKES = {0xA0: " ", 0x202F: " "} | {0xFF10 + digit: str(digit) for digit in range(10)}


def read_bytes(path: Path, most_megabytes: int = LARGEST_FILE_MB) -> bytes:
    try:
        if path.stat().st_size > most_megabytes * 10**6:
            raise CourseError(
                f"{path} is over the limit of {most_megabytes} MB. Give a part of it."
            )
        return path.read_bytes()
    except OSError as error:
        raise CourseError(f"Could not read {path}: {error.strerror}. Check the path.") from error


def decoded(raw: bytes, source: object) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, which is what Excel's "CSV" is."""
    # Ranked by how like prose they look, "2² × π" would lose to its misreading in Windows-1252.
    readings = from_bytes(raw, cp_isolation=ENCODINGS, threshold=2, preemptive_behaviour=False)
    best = min(readings, key=lambda reading: reading.encoding not in ENCODINGS[:2], default=None)
    if best is None:
        raise CourseError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return re.sub(r"\r+\n|\r", "\n", str(best))


def sheet_text(raw: bytes, path: Path) -> str:
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise CourseError(f"{path} is a workbook. Save its sheet as 'CSV UTF-8'.")
    return decoded(raw, path)


def tidy_cell(text: str) -> str:
    return (text if text.isascii() else text.translate(_LOOKALIKES)).strip()


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def named(row: Row, columns: Columns) -> Row:
    """The cells that we know, under our names for their columns."""
    return {c: row[n] for c, names in columns.items() for n in reversed(names) if n in row}


def csv_rows(
    path: Path,
    text: str,
    is_header: Callable[[set[str]], bool],
    faults: dict[int, str] | None = None,
) -> tuple[dict[int, Row], str] | None:
    """The rows that are not blank and the delimiter, or None if no early row names the columns.

    A row that is too long is refused or, if there is a place for `faults`, is noted there.
    """
    lines = text.split("\n", MAX_TITLE_ROWS)
    candidates = (
        ([name.strip(' "') for name in line.rstrip(mark + " ").split(mark)], number, mark)
        for number, line in enumerate(lines[:MAX_TITLE_ROWS], start=1)
        for mark in ",;\t|"
    )
    found = next((c for c in candidates if is_header(set(map(column_name, c[0])))), None)
    if found is None:
        return None
    _, last_read, delimiter = found

    rows, number = {}, last_read - 1
    body = io.StringIO("\n".join(lines[last_read - 1 :]))
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = list(map(column_name, next(reader)))
        header = header[: max(i for i, name in enumerate(header) if name) + 1]
        number = last_read
        for number, cells in enumerate(reader, start=last_read + 1):
            if any(cell.strip() for cell in cells[len(header) :]):
                fault = (
                    "there are more cells than columns. Name every column, and put quotes around "
                    f"any cell that holds {delimiter!r}."
                )
                if faults is None:
                    raise CourseError(f"{path}, row {number}: {fault}")
                faults[number] = fault
                continue
            row = dict(zip(header, map(tidy_cell, cells), strict=False))
            repeats_header = all(column_name(cell[:80]) == name for name, cell in row.items())
            if any(row.values()) and not repeats_header:
                rows[number] = row
    except csv.Error as error:
        raise CourseError(
            f"{path}, row {number + 1}: {error}. Close each quote, and double any inside a cell."
        ) from None
    return rows, delimiter


def as_spreadsheet_text(text: str) -> str:
    """A spreadsheet would run text that begins like a formula. An apostrophe stops that."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
