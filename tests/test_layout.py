"""The shape of the package. import-linter checks its layers."""

import ast
import re
import subprocess
import sys

from support.commands import ROOT

from course.chapters.contents import read_contents
from course.credit import METHODS
from course.credit.method import Method


def test_the_library_loads_transformers_only_on_first_use():
    imports = "import sys, course.chapters.frame as f, course.training.runs; f.all_exercises()"
    script = f"{imports}; sys.exit(bool({{'transformers', 'trl', 'peft'}} & set(sys.modules)))"
    assert subprocess.call([sys.executable, "-c", script]) == 0


def folders_in(path):
    return {file.parent.name for file in path.glob("*/*.py")}


def test_the_tests_mirror_the_package():
    assert folders_in(ROOT / "tests") - {"support"} <= folders_in(ROOT / "course")


def test_every_chapters_file_is_named_as_its_notebook():
    names = {chapter.stem.partition("_")[2] for chapter in read_contents(ROOT)}
    assert {path.stem for path in ROOT.glob("course/chapters/*/[a-z]*.py")} <= names


def test_nothing_switches_on_a_methods_class():
    """What differs between methods belongs in a method's own file."""
    bases = {base for kind in METHODS.values() for base in kind.__mro__ if issubclass(base, Method)}
    names = {base.__name__ for base in bases} - {"Method"}
    switches = [
        f"{path.name}:{call.lineno}"
        for path in ROOT.glob("course/**/*.py")
        if path.parent.name != "trl"  # What TRL alone needs to know of a method is kept there.
        for call in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(call, ast.Call) and ast.unparse(call.func) in ("isinstance", "issubclass")
        if names & set(re.findall(r"\w+", ast.unparse(call.args[1])))
    ]
    assert switches == []


def test_no_chapter_uses_anothers_code():
    for path in ROOT.glob("course/chapters/*/*.py"):
        named = set(re.findall(r"course\.chapters\.\w+\.(\w+)", path.read_text("utf-8")))
        assert named <= {path.stem}, path
