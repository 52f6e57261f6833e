from support.commands import ROOT

from course.chapters.the_map_and_the_arena.rungs import rungs


def test_the_readme_shows_the_recorded_rungs():
    readme = (ROOT / "README.md").read_text("utf-8")
    for found in rungs():
        assert f"| {' | '.join(found.row())} |" in readme


def test_every_method_reaches_its_diagnostic_and_four_learn_faster():
    found = rungs()
    assert len(found) == 6 and all(method.diagnostic.low > 0 for method in found)
    assert sum(method.learning.low > 0 for method in found) >= 4
