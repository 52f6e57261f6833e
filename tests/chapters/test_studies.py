"""The chapters' recordings: that they have today's settings, and that the code still gives them.

Each change replays a few. `course test --weekly` replays them all.
"""

import pytest

from course.chapters.agentprm.scorer_fits import ScorerFit
from course.chapters.gathering import all_studies
from course.chapters.sp3o.lakes import LakeFit
from course.credit import Context
from course.experiments import load_recording
from course.experiments.arms import Arm, best_rate
from course.experiments.critic_fits import Fit
from course.experiments.curves import Curve
from course.experiments.recorded import RECORDED
from course.training import teaching_loop

STUDIES, POOLS = all_studies(), {}
ON_EVERY_CHANGE = {
    *(("step_credit", label) for label in ("grpo", "ppo", "rredcot")),
    ("token_weights", "delta"),
    ("turn_credit", "gigpo, 20 turns"),
    ("lakes", "size 4, dense"),
}


def parts(kind, among=STUDIES):
    return [
        pytest.param(
            study,
            part,
            id=f"{study}: {part.label}",
            marks=[pytest.mark.weekly] * ((study, part.label) not in ON_EVERY_CHANGE),
        )
        for study in among
        for part in STUDIES[study]
        if isinstance(part, kind)
    ]


def tuned_config(arm, recording, seed):
    if len(arm.rates) == 1:
        return arm.config(arm.rates[0], seed)
    return arm.config(best_rate(recording.runs(arm.label, "tuning"), arm.tuned_by_area), seed)


def test_every_study_is_recorded_and_every_recording_is_of_a_study():
    assert set(STUDIES) == {path.stem for path in RECORDED.glob("*.json")}
    assert {(s, part.label) for s in STUDIES for part in STUDIES[s]} >= ON_EVERY_CHANGE


@pytest.mark.parametrize("study", STUDIES)
def test_a_recording_has_todays_settings(study):
    recording = load_recording(study)
    for part in STUDIES[study]:
        wanted = [
            tuned_config(part, recording, s).to_dict() if isinstance(part, Arm) else part.config(s)
            for s in part.seeds
        ]
        found = [run.config for run in recording.runs(part.label)]
        assert found == wanted, f"Rebuild it with: {recording.command}"


@pytest.mark.parametrize(("study", "arm"), parts(Arm))
def test_the_code_still_reproduces_the_first_steps(study, arm):
    recording = load_recording(study)
    first_steps = recording.runs(arm.label)[0].first_steps
    learner = tuned_config(arm, recording, seed=0).build()
    history = teaching_loop(learner, lambda row: row["step"] == len(first_steps))
    for found, expected in zip(history, first_steps, strict=True):
        assert {name: found[name] for name in expected} == pytest.approx(
            expected, rel=0.02, abs=1e-7
        )


@pytest.mark.parametrize(("study", "fit"), parts(Fit | LakeFit))
def test_the_code_still_reproduces_a_critics_first_batches(study, fit, monkeypatch):
    sample = Context.sample

    def sample_once(context, count):
        # Fits of one regime begin by sampling the same pool, which takes seconds.
        key = repr(context.task), count
        POOLS[key] = POOLS.get(key) or sample(context, count)
        return POOLS[key]

    monkeypatch.setattr(Context, "sample", sample_once)
    first_steps = load_recording(study).runs(fit.label)[0].first_steps
    for expected, found in zip(first_steps, fit.start(seed=0), strict=False):
        assert found["value_loss"] == pytest.approx(expected["value_loss"], rel=0.02)


@pytest.mark.parametrize(("study", "fit"), parts(ScorerFit))
def test_the_code_still_reproduces_a_scorers_first_updates(study, fit):
    run = load_recording(study).runs(fit.label)[0]
    _, context, losses = fit.start(seed=0)
    assert context.cost.generated_tokens == pytest.approx(run.curve["generated_tokens"][0], 0.01)
    for expected, found in zip(run.first_steps, losses, strict=False):
        assert found == pytest.approx(expected["value_loss"], rel=0.02)


@pytest.mark.parametrize(
    ("study", "part"), [parts(Curve, [s])[0] for s in ("preference_losses", "self_improvement")]
)
def test_the_code_still_reproduces_a_curves_first_points(study, part):
    """The other curves begin with a long fit, so their chapters' live runs stand guard."""
    curve = load_recording(study).runs(part.label)[0].curve
    for i, point in zip(range(2), part.points(0), strict=False):
        assert point == pytest.approx({name: curve[name][i] for name in curve}, rel=0.02, abs=0.04)
