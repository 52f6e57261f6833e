"""How a study with no rate to tune is recorded and summed up."""

import json

import numpy as np
import pytest
import torch

from course.experiments import load_recording, mean_interval, median_interval
from course.experiments.next_steps import next_steps
from course.experiments.runs import watched_run
from course.experiments.studies import Arm, Study
from course.truth import true_credit


def test_the_choice_among_next_steps_is_graded_against_the_truth(tiny, short_task):
    episodes = tiny.play(short_task, short_task.problems(12, 0), 1, seed=0)
    choices = next_steps(short_task, tiny, episodes)
    true = choices.at_candidates(true_credit(short_task, tiny, choices.episodes).values)
    assert (
        len(true) >= 10 and choices.accuracy(true).eq(1).all() and not choices.accuracy(-true).any()
    )
    assert torch.equal(choices.accuracy(0 * true), choices.is_best.float().mean(dim=1))


def test_a_miss_counts_in_a_median():
    with np.errstate(all="raise"):
        assert median_interval([4, 6, torch.inf]) == (6, 4, torch.inf)
        assert median_interval(np.float32([4, 6, np.inf])) == (6, 4, torch.inf)


def test_the_mean_interval_is_students():
    assert mean_interval([1, 2, 3, 4, 5]) == pytest.approx((3, 2.776 * 0.5**0.5), rel=1e-3)


def test_a_watched_run_averages_the_steps_since_its_last_point():
    options = {"task": "fork_chain", "steps": 4}
    each, pairs = (list(watched_run(0, "grpo", n, ["grad_norm"], **options)) for n in (1, 2))
    assert [point["step"] for point in pairs] == [2, 4]
    assert pairs[1]["grad_norm"] == pytest.approx((each[2]["grad_norm"] + each[3]["grad_norm"]) / 2)
    assert pairs[1]["success"] == each[3]["success"]


def test_a_study_resumes(tmp_path):
    options = {"method": "rloo", "every": 15, "task": "fork_chain", "steps": 30}
    arm = Arm("demo", watched_run, options, (0, 1))
    (tmp_path / "demo.partial").write_text(
        json.dumps({arm.job(0).key: {"marked": [1]}}) + '\n{"half'
    )
    Study(arm).record("demo", tmp_path, workers=1)
    kept, fresh = load_recording("demo", tmp_path).runs("demo")
    assert kept.curve == {"marked": [1]} and fresh.curve["step"] == [0, 15, 30]
    assert fresh.curve["success"][-1] > fresh.curve["success"][0] + 0.3
