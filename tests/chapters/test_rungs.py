from support.commands import ROOT

from course.chapters.experiments.the_map_and_the_arena import rungs


def test_the_readme_shows_the_recorded_rungs():
    readme = (ROOT / "README.md").read_text("utf-8")
    for found in rungs():
        name, baseline, _, *scores = found.row()
        [line] = [
            line for line in readme.splitlines() if line.startswith(f"| {name} | {baseline} |")
        ]
        assert all(score[2:].partition(" in ")[0] in line for score in scores)


def test_every_method_reaches_its_diagnostic_and_four_learn_faster():
    found = rungs()
    assert len(found) == 6 and all(method.diagnostic.low > 0 for method in found)
    assert sum(method.learning.low > 0 for method in found) >= 4
