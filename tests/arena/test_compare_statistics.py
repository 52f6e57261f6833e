"""A comparison's search for a rate, its intervals and its words, on curves that are made up."""

import math
from dataclasses import replace

import numpy as np
import pytest

from course.arena import Comparison, verdict
from course.arena.comparison import report
from course.arena.comparison.results import Contender, Setup
from course.arena.comparison.views import learning_panel
from course.experiments.runs import Run
from course.experiments.tuning import chosen_rate, untried_rates
from course.training.config import make_config

SETUP = Setup(
    make_config("grpo", "fork_chain", steps=125, prompts=2, group_size=4),
    target=0.8,
    stops_at_target=True,
)


def run(episodes, success=(0.2, 0.8), tokens_each=10, rate=1.0):
    costs = np.linspace(0, episodes, len(success))
    return Run(
        0,
        {"success": list(success), "episodes": list(costs), "tokens": list(costs * tokens_each)},
        rate,
    )


def comparison(**runs):
    grid = [run(1000, (0.2, 0.2), rate=rate) for rate in (0.5, 2.0)]
    methods = {name: Contender("ok", "", grid, own) for name, own in runs.items()}
    return Comparison(SETUP, [*range(10)], [100], methods)


@pytest.mark.parametrize(
    ("score", "expected", "tried"),
    [
        (lambda rate: 1 + abs(math.log2(rate / 8)), 8, [0.5, 1, 2, 4, 8, 16]),
        (lambda rate: 1 + abs(math.log2(rate * 2)), 0.5, [0.25, 0.5, 1, 2]),
        (lambda rate: 1 - (rate == 16) / 2, 16, [0.5, 1, 2, 4, 8, 16, 32]),
        (lambda rate: rate, 2**-8, [2.0**k for k in range(-8, 2)]),
        (lambda rate: 1 + rate**-2, 8, [2.0**k for k in range(-1, 9)]),
    ],
    ids=["above", "below", "flat at first", "endless", "levels off"],
)
def test_the_search_ends_with_a_worse_rate_on_each_side_or_at_its_limit(score, expected, tried):
    scores = {}
    while rates := untried_rates(scores, first=1.0):
        scores |= {rate: score(rate) for rate in rates}
    assert (chosen_rate(scores, first=1.0), sorted(scores)) == (expected, tried)


def test_a_run_worked_by_hand():
    reaches = run(600, (0.2, 0.6, 1.0))
    assert reaches.cost_to(0.8, "episodes") == pytest.approx(450)
    assert reaches.cost_to(0.8, "tokens") == pytest.approx(4500)
    assert run(500).mean_success(1000, "episodes", 0.8) == pytest.approx(0.65, abs=1e-3)
    assert run(1000, (0.2, 0.7)).cost_to(0.8, "episodes") == math.inf
    ends = [(0.2, 0.7, 0.3), (0.2, 0.0), (0.2, 0.7, 0.4), (0.05, 0.0)]
    assert [run(1, success).collapsed for success in ends] == [True, True, False, False]


@pytest.mark.parametrize("count", [2, 5])
def test_equal_methods_are_told_apart_once_in_twenty_however_many_there_are(count):
    rng, repeats, alarms = np.random.default_rng(0), 300, 0
    for _ in range(repeats):
        costs = rng.lognormal(5.5, 0.4, (count, 10))
        found = comparison(**{f"m{i}": list(map(run, own)) for i, own in enumerate(costs)})
        best, *others = found.ranking()
        alarms += any(found.lead(best, other).low > 0 for other in others)
    assert 0.01 < alarms / repeats < 0.075


def test_the_verdict_tells_episodes_from_tokens_and_says_when_it_found_nothing():
    noise = np.random.default_rng(0).lognormal(0, 0.1, (3, 10))
    found = comparison(
        plain=[run(600 * x) for x in noise[0]],
        twin=[run(600 * x) for x in noise[1]],
        dear=[run(200 * x, tokens_each=100) for x in noise[2]],
    )
    words = " ".join(verdict(found))
    assert "For the same episodes, dear learned faster than" in words
    assert words.count("no difference found") == 2 and "edge" not in words
    assert "For the same tokens, plain learned faster than dear." in words
    ratio = found.cost_ratio("plain", "dear")
    assert ratio.low < 3 < ratio.high and f"plain took {ratio.value:.1f} times" in words


def test_misses_collapses_and_edges_are_said():
    stuck = [run(1000, (0.2, 0.3), rate=2.0)] * 10
    fell = [run(1000, (0.2, 0.7, 0.0)), *[run(1000, (0.2, 0.5))] * 9]
    found = comparison(stuck=stuck, fell=fell)
    words = " ".join(verdict(found))
    assert "fell collapsed in 1 of 10" in words and "for stuck, 2, is at the edge" in words
    assert "fell never reached 0.8. Its best run ended at 0.50" in words
    assert found.cost("fell") is found.cost_ratio("fell", "stuck") is None


def test_a_lead_is_not_claimed_if_the_loser_may_have_been_tuned_badly():
    noise = np.random.default_rng(0).lognormal(0, 0.1, (2, 10))
    found = comparison(
        quick=[run(450 * x) for x in noise[0]], slow=[run(600 * x) for x in noise[1]]
    )
    assert found.lead("quick", "slow").low > 0
    found.methods["slow"] = replace(found.methods["slow"], tuning=[run(480, rate=2.0)])
    assert found.lead("quick", "slow").low < 0


def test_a_task_that_is_solved_at_once_is_said_to_separate_nothing():
    words = " ".join(verdict(comparison(one=[run(8)] * 10, other=[run(8)] * 10)))
    assert "cannot separate these methods" in words and "made the same runs" in words


def test_only_measured_points_are_drawn_and_a_paper_gets_its_files(tmp_path):
    found = comparison(**{"a_$1": [run(200 + i) for i in range(10)], "b": [run(900)] * 10})
    assert learning_panel(found).lines[0].x[-1] < 210
    report.write_report(found, tmp_path)
    assert r"a\_\$1 &" in (tmp_path / "results.tex").read_text("utf-8")
    assert (tmp_path / "results.pdf").read_bytes().startswith(b"%PDF")
