"""The manual, against the code."""

import pkgutil
import re

import pytest
from support.commands import ROOT

from course.credit import METHODS
from course.delivery.authoring.method_lists import explanations, own_defaults
from course.delivery.authoring.pages import pages

REMOVED = {"course.training.trl_trainer.CreditTrainer"}  # Each has an upgrade step.
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("teaching/*.md")])]


def test_the_example_in_the_docs_runs(capsys):
    page = (ROOT / "docs/library.md").read_text("utf-8")
    exec(page.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.count("Cost(episodes=64") == 2


def names_in(text):
    """Dotted names, and those that are imported."""
    dotted = set(re.findall(r"(?<![\w.])course(?:\.\w+)+", text)) - {"course.json"}
    imports = re.findall(r"from (course[\w.]*) import ([\w, ]+)", text)
    return dotted | {f"{m}.{name.strip()}" for m, names in imports for name in names.split(",")}


@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_every_name_that_a_release_documented_is_still_there(release):
    for name in (ROOT / "tests" / release / "documented_names.txt").read_text("utf-8").split():
        if name in REMOVED:
            assert f"`{name.rpartition('.')[2]}`" in (ROOT / "CHANGELOG.md").read_text("utf-8")
        else:
            assert pkgutil.resolve_name(name) is not None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_name_and_file_that_a_page_mentions_exists(page):
    text = page.read_text("utf-8")
    for name in names_in(text):
        assert pkgutil.resolve_name(name) is not None
    paths = re.findall(r"`((?:course|tests)/[a-z_0-9/.-]+)`", text)
    # An exported course has no tests of teaching.
    assert [p for p in paths if not (ROOT / p).exists() and "delivery/teaching" not in p] == []


def test_the_lists_of_chapters_and_methods_are_generated_and_current():
    states = {page.path.name: page.state() for page in pages(ROOT)}
    assert set(states.values()) == {"current"}
    assert set(states) >= {"contents.md", "chapters.md", "methods.md", "results.md", "README.md"}


@pytest.mark.parametrize("name", METHODS)
def test_a_method_explains_its_rule_and_each_of_its_options(name):
    kind = METHODS[name]
    assert kind.summary().endswith(".") and set(explanations(kind)) == set(own_defaults(kind))


@pytest.mark.slow
def test_the_example_of_a_comparison_runs(capsys):
    exec((ROOT / "docs/compare.md").read_text("utf-8").split("```python")[1].split("```")[0], {})
    assert "For the same episodes" in capsys.readouterr().out


def test_the_manual_is_short():
    text = " ".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert (
        len(re.sub(r"<!-- `course build`.*?generated part. -->", "", text, flags=re.S).split())
        < 20_000
    )
