"""The chapters' recordings: that they have today's settings, and that the code still gives them.

Each change replays a few. `course test --weekly` replays them all.
"""

import pytest

from course.arena.comparison.studies import (
    COMPARISONS,
    ComparisonStudy,
    live_run,
    recorded_comparison,
)
from course.chapters.gathering import all_studies
from course.experiments import load_recording
from course.experiments.pretrained import PRETRAINED_STUDIES
from course.experiments.studies import RECORDED
from course.training.defaults import as_stored

COMPARED = {name: s for name, s in all_studies().items() if isinstance(s, ComparisonStudy)}
STUDIES = {name: s for name, s in all_studies().items() if name not in COMPARED}
STUDIES |= PRETRAINED_STUDIES
ON_EVERY_CHANGE = {
    *(("on_reasoning", label) for label in ("GRPO", "PPO", "RREDCoT", "oracle")),
    ("token_weights", "DelTA"),
    ("large_house", "GiGPO"),
    ("horizons", "cosines"),
}
# The others need a pretrained model, or begin with a long fit.
REPLAYED = {
    *("preference_losses", "self_improvement", "r1_zero", "collapse", "echo_trap", "vine_values"),
    *("agreement", "flattening", "horizons", "token_kinds", "halves"),
}


def case(study, label, part):
    marks = [pytest.mark.weekly] * ((study, label) not in ON_EVERY_CHANGE)
    return pytest.param(study, part, id=f"{study}: {label}", marks=marks)


ROWS = [case(name, e.name, e) for name, study in COMPARED.items() for e in study.entries]
ARMS = [case(name, STUDIES[name].arms[0].label, STUDIES[name].arms[0]) for name in sorted(REPLAYED)]


def test_every_study_is_recorded_and_every_recording_is_of_a_study():
    assert set(STUDIES) == {path.stem for path in RECORDED.glob("*.json")}
    assert set(COMPARED) == {path.parent.name for path in COMPARISONS.glob("*/comparison.json")}
    known = {found.id for found in [*ROWS, *ARMS]}
    assert known >= {f"{study}: {label}" for study, label in ON_EVERY_CHANGE}


@pytest.mark.parametrize("study", STUDIES)
def test_a_recording_has_todays_settings(study):
    recording = load_recording(study)
    for arm in STUDIES[study].arms:
        assert recording.configs[arm.label] == arm.config, f"Run: {recording.command}"
        assert [run.seed for run in recording.runs(arm.label)] == list(arm.seeds)


@pytest.mark.parametrize("study", COMPARED)
def test_a_comparison_has_todays_settings(study):
    recorded, planned = recorded_comparison(study), COMPARED[study].plan()
    assert list(recorded.methods) == list(planned.methods)
    assert (recorded.seeds, recorded.tuning_seeds) == (planned.seeds, planned.tuning_seeds)
    assert recorded.setup.to_dict() == as_stored(planned.setup.to_dict())


@pytest.mark.parametrize("study", COMPARED)
def test_every_recorded_row_trained_at_a_rate_inside_its_search(study):
    comparison = recorded_comparison(study)
    assert len(comparison.seeds) >= 10
    for name, method in comparison.methods.items():
        assert not method.is_at_an_edge, name
        gains = [max(run.success) - run.success[0] for run in method.runs]
        is_misled = (study, name) == ("on_reasoning", "RREDCoT")  # As chapter 08 explains.
        assert sum(gains) / len(gains) > (0.05 if is_misled else 0.15), name


def test_tuned_runs_in_text_hardly_ever_collapse():
    in_text = [c for c in map(recorded_comparison, COMPARED) if "tiny" in c.setup.config.model]
    runs = [run for c in in_text for method in c.methods.values() for run in method.runs]
    assert len(runs) >= 200 and sum(run.collapsed for run in runs) <= len(runs) / 50


@pytest.mark.parametrize(("study", "entry"), ROWS)
def test_the_code_still_reproduces_the_start_of_a_comparison(study, entry):
    comparison = recorded_comparison(study)
    run, method = comparison.runs(entry.name)[0], entry.load()(**entry.options)
    again = live_run(comparison, entry.name, method, run.episodes[:3][-1] - 1, run.seed)
    checks = len(again.tokens)
    assert checks > 1 and again.tokens == pytest.approx(run.tokens[:checks], rel=0.02)
    assert again.success == pytest.approx(run.success[:checks], abs=0.02)


@pytest.mark.parametrize(("study", "part"), ARMS)
def test_the_code_still_reproduces_a_curves_first_points(study, part):
    curve = load_recording(study).runs(part.label)[0].curve
    for i, point in zip(range(2), part.points(part.seeds[0]), strict=False):
        assert point == pytest.approx({name: curve[name][i] for name in curve}, rel=0.02, abs=0.04)
