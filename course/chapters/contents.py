"""The list of chapters, read from the headers of their sources in `solutions`."""

import re
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from course.errors import CourseError, one_of
from course.plumbing.files import MATERIAL

SOURCES = "solutions/[0-9][0-9]*_*.py"
HEADER = re.compile(r"\A# /// chapter\n(.*?)^# ///\n+", re.MULTILINE | re.DOTALL)
SLIDES = re.compile(r"^# /// slides\n(.*?)^# ///\s*\Z", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Chapter:
    stem: str  # Its notebook's name, such as "04_grpo".
    title: str
    exercise_minutes: int
    # The rest is what a header may give.
    part: str  # By default, that of the chapter before.
    question: str = ""  # For the tour in chapter 00.
    activity: str = ""  # For docs/contents.md.
    lecture_minutes: int = 0  # This and the following are for teaching/chapters.md.
    all_minutes: int = 0
    exports: str = ""  # The file that its cells tagged "export" make.
    remark: str = ""
    objectives: str = ""
    misconceptions: str = ""
    discuss: str = ""

    @property
    def number(self) -> str:
        """Such as "04", or "05b" for the lab that follows chapter 05."""
        return number_of(self.stem)

    @property
    def name(self) -> str:
        return f"{self.number} {self.title}"


def number_of(name: object) -> str:
    """From a file's name, or from a number as people type it, such as 4 or 5b."""
    return re.sub(r"^\d(?!\d)", r"0\g<0>", Path(str(name)).name.split("_")[0].lower())


def read_contents(root: Path = MATERIAL) -> list[Chapter]:
    chapters: list[Chapter] = []
    for path in sorted(root.glob(SOURCES)):
        chapters.append(_read(path, part=chapters[-1].part if chapters else "Chapters"))
    return chapters


def by_part(chapters: list[Chapter]) -> dict[str, list[Chapter]]:
    return {part.part: [c for c in chapters if c.part == part.part] for part in chapters}


def _read(path: Path, part: str) -> Chapter:
    source = path.read_text("utf-8-sig")
    if "\n# /// slides\n" in source and not SLIDES.search(source):
        raise CourseError(f"The slides of {path.name} must end the file, with the line '# ///'.")
    title = re.search(r"^# # (?:\d\d[a-z]? · )?(.+)", source, re.MULTILINE)
    given: dict[str, Any] = {"part": part} | _header(source, f"the header of {path.name}")
    return Chapter(
        stem=path.stem,
        title=title[1] if title else path.stem.partition("_")[2],
        exercise_minutes=sum(map(int, re.findall(r"### Exercise.*\((\d+) minutes", source))),
        **given,
    )


def _header(source: str, place: str) -> dict[str, Any]:
    if not source.startswith("# /// chapter"):
        return {}
    if not (found := HEADER.match(source)):
        raise CourseError(f"Could not read {place}. It must end with the line '# ///'.")
    try:
        given = tomllib.loads(re.sub(r"^# ?", "", found[1], flags=re.MULTILINE))
    except tomllib.TOMLDecodeError as error:
        raise CourseError(f"Could not read {place} as TOML: {error}.") from error
    kinds = {field.name: field.type for field in fields(Chapter)[3:]}
    given = {one_of(f"key in {place}", key, kinds): value for key, value in given.items()}
    for key, value in given.items():
        if type(value) is not kinds[key]:
            wanted = "text in quotes" if kinds[key] is str else "a whole number"
            raise CourseError(f"{key} in {place} must be {wanted}, but it is {value!r}.")
    return given
