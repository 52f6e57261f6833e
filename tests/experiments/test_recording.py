"""How a study is tuned, recorded and summed up."""

import math
from dataclasses import replace

import pytest
import torch

from course.experiments import (
    RecordedRun,
    load_recording,
    mean_interval,
    median_ratio_interval,
    record,
)
from course.experiments.arms import REPORTED_SEEDS, TUNING_SEEDS, Arm, best_rate
from course.experiments.comparison import share_of_gap
from course.experiments.next_steps import next_steps
from course.truth import true_credit


def test_the_share_of_the_gap():
    assert share_of_gap([3, 3], [2, 2], [6, 6]) == (0.25, 0.25, 0.25)
    _, low, high = share_of_gap([1, 5], [2, 2], [6, 6])
    assert (low, high) == (-0.25, 0.75)
    # It reaches the cap of 0.8 halfway through the budget, and stays there.
    assert run_with([0.2, 0.8]).mean_success(200) == pytest.approx(0.65, abs=1e-3)


def test_the_choice_among_next_steps_is_graded_against_the_truth(tiny, short_task):
    episodes = tiny.play(short_task, short_task.problems(12, 0), 1, seed=0)
    choices = next_steps(short_task, tiny, episodes)
    true = choices.at_candidates(true_credit(short_task, tiny, choices.episodes).values)
    assert (
        len(true) >= 10 and choices.accuracy(true).eq(1).all() and not choices.accuracy(-true).any()
    )
    assert torch.equal(choices.accuracy(0 * true), choices.is_best.float().mean(dim=1))


def run_with(success, rate=1.0):
    curve = {"held_out_success": success, "episodes": [100 * i for i in range(len(success))]}
    settings = {"learning_rate": rate, "steps": len(success) - 1}
    curve["step"] = list(range(len(success)))
    return RecordedRun("x", "tuning", {"settings": settings}, curve, [])


def test_misses_and_collapses_count():
    assert run_with([0.2, 0.7, 0.9]).cost_to_target() == pytest.approx(150)
    assert run_with([0.2, 0.1]).cost_to_target() == math.inf and run_with([0.2, 0.1]).collapsed
    risky = [run_with([0.2, 0.9], rate=2), run_with([0.2, 0.1], rate=2)]
    assert best_rate(risky + [run_with([0.2, 0.3, 0.9])] * 2) == 1
    quick, sure = run_with([0.2, 0.79, 0.79], rate=2), run_with([0.2, 0.3, 0.9])
    assert [best_rate([quick, sure], by_area) for by_area in (False, True)] == [1, 2]
    assert median_ratio_interval([4, 6, math.inf], [2, 2, 2]) == (3, 2, math.inf)


def test_the_mean_interval_is_students():
    assert mean_interval([1, 2, 3, 4, 5]) == pytest.approx((3, 2.776 * 0.5**0.5), rel=1e-3)


def test_a_study_tunes_on_other_seeds_and_resumes(tmp_path, monkeypatch):
    arm = Arm("demo", "rloo", (1e-6, 0.3), {"task": "fork_chain", "steps": 30})
    # A run finished before an interruption, marked so that we can tell if it is run again.
    marked = replace(record.run_once(arm, "reported", 0.3, 0), first_steps=[{"marked": 1}])
    monkeypatch.setattr(record, "run_once", lambda *job: marked)
    record._run_or_recall((arm, "reported", 0.3, 0), tmp_path / "demo.partial")

    record.record("demo", [arm], tmp_path, workers=1)
    recording = load_recording("demo", tmp_path)
    assert {run.learning_rate for run in recording.runs("demo")} == {0.3}
    assert recording.runs("demo")[0].first_steps == [{"marked": 1}]
    tuning_seeds = {run.config["settings"]["seed"] for run in recording.runs("demo", "tuning")}
    assert tuning_seeds == set(TUNING_SEEDS) and not tuning_seeds & set(REPORTED_SEEDS)
