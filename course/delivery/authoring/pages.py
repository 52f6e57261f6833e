"""The parts of the manual that are generated: its lists of chapters, methods and results."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from course.chapters.contents import read_contents
from course.chapters.sources import exported_file
from course.delivery.authoring.chapter_lists import contents_table, instructors_notes
from course.delivery.authoring.method_lists import functions_page, methods_page
from course.delivery.authoring.result_lists import result_tables, table_of_seven
from course.plumbing.files import keep_a_copy, write_atomically

_OPENING = "<!-- `course build` writes what follows, so edit its source. {} -->\n\n"
_CLOSING = "\n\n<!-- End of the generated part. -->"
_PART = re.compile(f"{_OPENING.format('([0-9a-f]+)')}(.*?){_CLOSING}", re.DOTALL)


@dataclass(frozen=True)
class Page:
    """A page with one generated part. Its opening holds a digest, by which an edit is noticed."""

    path: Path
    wanted: str

    def state(self) -> str:
        """One of "edited", "stale" and "current"."""
        found = _PART.search(self.path.read_text("utf-8-sig"))
        if not found or found[1] != _digest(found[2]):
            return "edited"
        return "current" if found[2] == self.wanted else "stale"

    def write(self) -> None:
        text = self.path.read_text("utf-8-sig")
        write_atomically(self.path, _PART.sub(lambda _: generated_part(self.wanted), text))


@dataclass(frozen=True)
class SolvedFile:
    """A file that a chapter's cells make, such as solutions/grpo.py."""

    path: Path
    wanted: str

    def state(self) -> str:
        is_current = self.path.exists() and self.path.read_text("utf-8-sig") == self.wanted
        return "current" if is_current else "stale"

    def write(self) -> None:
        if self.path.exists():
            keep_a_copy(self.path)  # Someone may have edited it.
        write_atomically(self.path, self.wanted)


def generated_part(text: str) -> str:
    return _OPENING.format(_digest(text)) + text + _CLOSING


def pages(root: Path) -> Iterator[Page | SolvedFile]:
    """A page that is gone, or has lost its generated part, is its owner's to keep by hand."""
    chapters = read_contents(root)
    for chapter in (chapter for chapter in chapters if chapter.exports):
        source = (root / "solutions" / f"{chapter.stem}.py").read_text("utf-8-sig")
        yield SolvedFile(root / "solutions" / chapter.exports, exported_file(source))
    writers: dict[str, Callable[[], str]] = {
        "docs/contents.md": lambda: contents_table(chapters),
        "teaching/chapters.md": lambda: instructors_notes(chapters),
        "docs/methods.md": methods_page,
        "docs/api.md": functions_page,
        "docs/results.md": result_tables,
        "README.md": table_of_seven,
    }
    for name, write in writers.items():
        if (path := root / name).exists() and _PART.search(path.read_text("utf-8-sig")):
            yield Page(path, write())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
