"""The recorded arena: that it is whole, that the code still gives it, and that the docs show it."""

import pytest
from support.arena import graded, learned

from course.arena import Entry, load_results, load_survey
from course.arena.entries import CONTROLS
from course.arena.recordings import SURVEY_COMPARISONS, UNTRAINED, VARIANTS
from course.arena.suite import BENCHMARKS, SUITE_VERSION, SUITES
from course.credit import CORE_METHODS, METHODS

RESULTS, SURVEY = load_results(), load_survey()
ON_EVERY_CHANGE = ("grpo", "ppo", "vineppo")
ROSTER = {entry.name: entry for entry in map(Entry.of, [*CORE_METHODS, *VARIANTS, *CONTROLS])}


def test_every_core_method_was_recorded_on_the_full_suite():
    assert (RESULTS.suite, RESULTS.suite_version) == ("full", SUITE_VERSION)
    assert set(RESULTS.entries) == set(ROSTER) and not RESULTS.failures
    assert all(set(entry["tasks"]) == set(BENCHMARKS) for entry in RESULTS.entries.values())


@pytest.mark.weekly
def test_every_method_has_a_row_in_the_survey():
    assert (SURVEY.suite, SURVEY.suite_version) == ("full", SUITE_VERSION)
    assert set(SURVEY.entries) == set(METHODS) and not SURVEY.failures
    raced = {entry.name for study in SURVEY_COMPARISONS.values() for entry in study.entries}
    assert set(METHODS) == {*CORE_METHODS, *raced, *UNTRAINED}


@pytest.mark.weekly
@pytest.mark.parametrize("name", [name for name in METHODS if name not in CORE_METHODS])
def test_the_code_still_gives_the_surveys_trials(name):
    bouts = SURVEY.entries[name]["tasks"]
    able = [t for t in ("team", "search", "chains", "world") if SURVEY.status(name, t)[0] == "ok"]
    assert bool(able) == (
        name not in ("treg", "self_distill")
    )  # They need a model that reads English.
    for task in able[:1]:
        found = graded(Entry.of(name), task, "middling", SUITES["full"].effort(task).batches)
        expected = bouts[task]["grades"]["middling"]["cosine"][0]
        assert found["value"]["cosine"] == pytest.approx(expected, abs=0.01)


def replays():
    for name, entry in RESULTS.entries.items():
        task = "luck" if entry["tasks"]["luck"]["status"] == "ok" else "reasoning"
        yield pytest.param(name, task, marks=[pytest.mark.weekly] * (name not in ON_EVERY_CHANGE))
    yield from [("oracle", "reasoning"), ("gigpo", "world"), ("grpo", "hidden"), ("stitch", "lake")]


@pytest.mark.parametrize(("name", "task"), list(replays()))
def test_the_code_still_gives_the_recorded_trials(name, task):
    recorded, batches = RESULTS.entries[name]["tasks"][task], SUITES["full"].effort(task).batches
    found = graded(ROSTER[name], task, "middling", batches)["value"]
    for score in ("cosine", "tokens"):
        assert found[score] == pytest.approx(recorded["grades"]["middling"][score][0], rel=0.01)
    # Longer runs can go another way on another CPU.
    if task == "luck" and "learning" in recorded:
        curve = learned(ROSTER[name], task, recorded["learning"]["rate"])
        assert curve["value"]["curves"][0] == pytest.approx(
            recorded["learning"]["curves"][0][0], abs=0.01
        )
