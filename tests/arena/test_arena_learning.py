"""The arena's two budgets, and what is paid for apart from them."""

import pytest

from course.arena import Entry
from course.arena.entries import Entrant
from course.arena.referee import Refereed
from course.arena.schedule import _contest, learn, one_off_cost
from course.arena.suite import BENCHMARKS, SUITES
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO
from course.credit.oracle import Oracle
from course.credit.sp3o import SP3O
from course.credit.vineppo import VinePPO

LUCK = BENCHMARKS["luck"]
START = LUCK.success(LUCK.policy("weak"))
BATCH = 8 * 12  # Tokens that are written in one batch.


class FitsFirst(Oracle):
    def credit(self, episodes, context):
        if context.step == 0:
            context.sample(1000)
        return super().credit(episodes, context)


def trained(method, event=LUCK):
    refereed = Refereed(method, trusted=True)
    return learn(refereed, event, rate=0.3, seed=0), refereed


def test_a_one_off_cost_is_what_the_first_update_costs_beyond_the_dearest_later_one():
    assert one_off_cost([110, 118, 128]) == 100
    assert one_off_cost([8, 16, 26]) == 0


def test_rollouts_are_paid_for_in_tokens_and_not_in_episodes():
    run, refereed = trained(VinePPO())
    assert refereed.collected == LUCK.episodes
    assert run["curves_by_tokens"][0] == START and run["curves"][-1] > 3 * START


def test_episodes_that_are_thrown_away_count():
    class Counted(DAPO):
        def credit(self, episodes, context):
            self.steps = context.step + 1
            return super().credit(episodes, context)

    _, refereed = trained(Counted())
    assert refereed.collected >= LUCK.episodes > 8 * refereed.method.steps


def test_fitting_first_is_shown_apart_and_takes_nothing_from_either_budget():
    (fitted, _), (plain, _) = trained(FitsFirst()), trained(Oracle())
    assert fitted == plain | {"one_off_tokens": 1000 * BATCH // 2}
    assert plain["one_off_tokens"] == 0 and plain["curves"][-1] > 10 * START


def test_a_critics_warm_up_is_a_one_off_cost():
    run, refereed = trained(SP3O(critic_warmup=40))
    assert refereed.collected == LUCK.episodes and run["curves"][-1] > START
    assert run["one_off_tokens"] == 40 * 4 * BATCH


def test_grpo_spends_about_the_same_by_either_budget():
    run, _ = trained(GRPO())
    assert run["curves"] == run["curves_by_tokens"]


def test_where_every_high_rate_is_perfect_the_lowest_of_them_is_chosen():
    assert searched(lambda rate: 1 - 10 ** (-4 * rate)).rate == 1


@pytest.mark.parametrize("best", [0.125, 0.5, 2.0])
def test_the_search_goes_on_until_the_best_rate_is_inside_it(best):
    contest = searched(lambda rate: min(rate / best, best / rate) / 2)
    assert min(contest.tuning) < contest.rate == best < max(contest.tuning)


def searched(score):
    contest = _contest(Entrant(Entry.of("grpo"), ""), "short", SUITES["full"].effort("short"))
    while rates := contest.untried():
        contest.tuning |= {rate: [{"curves": [score(rate)]}] for rate in rates}
    return contest
