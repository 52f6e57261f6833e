"""`course export`: a copy of the course for students, without the assignments or any answers."""

import shutil
from pathlib import Path

from course.chapters.contents import SOURCES
from course.delivery.workspaces.workspace import copy_course
from course.errors import CourseError
from course.plumbing.files import PACKAGE, holds_other_files

_MIRRORED = {path.parent.name for path in PACKAGE.glob("*/__init__.py")} - {"delivery"}
# A list of what goes in, so that a file which nobody thought about stays out.
PATTERNS = (
    *("README.md", "CHANGELOG.md", "LICENSE"),
    *("run.py", "pyproject.toml", "environment.yml", "requirements*.lock"),
    *("course/**/*", SOURCES, "tests/*.py", "tests/delivery/*.py"),
    # Every other folder of tests. Those in tests/delivery/teaching quote the answers.
    *(
        f"tests/{folder}/**/*"
        for folder in ("support", "reference", "format_1", "format_2", *_MIRRORED)
    ),
    *(f"teaching/{page}.md" for page in ("guide", "chapters", "marking", "capstone", "exam")),
)


def export(root: Path, folder: Path) -> None:
    if holds_other_files(folder):
        raise CourseError(f"{folder} holds other files. Choose a new folder.")
    paths = [path for pattern in PATTERNS for path in root.glob(pattern) if path.is_file()]
    for path in paths:
        relative = path.relative_to(root)
        if not any(part == "__pycache__" or part.endswith(".partial") for part in relative.parts):
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / relative)
    list(copy_course(folder, root))  # Fresh notebooks, whatever has been typed into the clone's.
