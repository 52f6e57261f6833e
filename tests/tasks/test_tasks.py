import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, strategies as st

from course.errors import CourseError
from course.tasks import ArithmeticChains, Chain, ForkChain, make_task


def test_fork_chain_follows_the_gymnasium_api():
    check_env(ForkChain(horizon=6, slip=0.1), skip_render_check=True)


@pytest.mark.parametrize(("mistake", "reward"), [(None, 1), (1, 0), (4, 0)])
def test_only_forks_decide_the_reward(mistake, reward):
    env = ForkChain(horizon=6, forks=[1, 4])
    for distractor_action in (0, 1):
        env.reset(seed=0)
        script = env.script(mistake)
        steps = [env.step(script[t] if t in env.forks else distractor_action) for t in range(6)]
        assert [step[1] for step in steps] == [0] * 5 + [reward]
        assert [step[2] for step in steps] == [False] * 5 + [True]


def test_slips_happen_at_the_stated_rate():
    env, wins = ForkChain(horizon=1, forks=1, slip=0.25), 0
    for seed in range(1000):
        env.reset(seed=seed)
        wins += env.step(env.correct_action(0))[1]
    assert wins == pytest.approx(750, abs=45)


def test_distractors_set_the_spacing():
    chain = ForkChain(forks=3, distractors=4)
    assert (chain.horizon, chain.forks) == (15, (0, 5, 10))


@given(st.integers(1, 16), st.integers(0, 2), st.integers(0, 999))
def test_reference_solutions_are_right(length, filler, seed):
    task = ArithmeticChains(length, filler)
    [chain] = task.problems(1, seed)
    x = chain.start
    for sign, number in chain.operations:
        x = {"+": x + int(number), "-": x - int(number), "*": x * int(number)}[sign] % 10
    assert chain.answer == x
    assert task.grade(chain, task.solution(chain)).reward == 1
    assert len(task.solution(chain).split()) == length * (3 + filler) + 3


@pytest.mark.parametrize(
    ("completion", "reward"),
    [
        ("<answer> x=7 </answer>", 1.5),
        ("working\n<answer>7</answer>\n", 1.5),
        ("<answer> x=8 </answer>", 0.5),
        ("", 0),
        ("x=7", 0),
        ("<answer> x=7", 0),
        ("<answer> 17 </answer>", 0),
        ("<answer> ٧ </answer>", 0),
        ("<answer> x=8 x=7 </answer>", 0),
        ("<answer> x=8 </answer> <answer> x=7 </answer>", 0),
        ("<answer> x=7 </answer> or x=8", 0),
    ],
)
def test_the_verifier_is_strict(completion, reward):
    assert ArithmeticChains(format_reward=0.5).grade(Chain(4, ("+3",)), completion).reward == reward


@pytest.mark.parametrize("length", [1, 3, 12])
def test_no_held_out_problem_is_ever_trained_on(length):
    task = ArithmeticChains(length)
    assert not set(task.problems(2000, 0)) & set(task.problems(500, 0, "held_out"))


def test_rewriting_a_step_keeps_what_came_before_and_works_on_soundly():
    task, chain = ArithmeticChains(3), Chain(1, ("+3", "*7", "-4"))
    completion = task.write(chain, [5, 0, 0], ["hmm", "so", "well"])
    assert task.rewrite(chain, completion, 1, 8) == task.write(
        chain, [5, 8, 4], ["hmm", "so", "well"]
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("arithmetics", {}, "Did you mean 'arithmetic'"),
        ("arithmetic", {"lenght": 3}, "Did you mean 'length'"),
        ("arithmetic", {"length": 17}, "from 1 to 16"),
        ("arithmetic", {"filler": "lots"}, "whole number"),
        ("fork_chain", {"horizon": 3, "forks": 5}, "horizon"),
        ("fork_chain", {"forks": [1, 1]}, "share a position"),
        ("fork_chain", {"horizon": 8, "distractors": 3}, "not both"),
        ("fork_chain", {"slip": float("nan")}, "slip"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(CourseError, match=message):
        make_task(name, **options)
