"""`course.explain`, on a model whose true values are known."""

import re

import pytest
from support.learners import nudged_policy

import course
from course.diagnosis.search import CONFIDENCE, blame, posterior_curves
from course.errors import CourseError
from course.policies.steps import step_starts
from course.tasks.arithmetic import ArithmeticChains, Chain
from course.truth.solvers import true_credit

TASK, CHAIN = ArithmeticChains(4, filler=0), Chain(1, ("+3", "+3", "-4", "+3"))
PROMPT, SOUND = TASK.prompt(CHAIN), TASK.solution(CHAIN)


def correct(completions, answer, **_):
    return [float(f"<answer> x={a}" in text) for text, a in zip(completions, answer, strict=True)]


def explained(completion, model="tiny", reward_fn=correct, **options):
    return course.explain(
        model, PROMPT, completion, reward_fn, answer=CHAIN.answer, progress=False, **options
    )


def slipped(step):
    return TASK.write(CHAIN, CHAIN.results[:step] + CHAIN.results_from(step, 5))


@pytest.mark.parametrize("step", range(4))
def test_it_names_the_planted_mistake_within_its_budget(tiny, step):
    found = explained(slipped(step), tiny, budget=1500)
    assert found.worst_step == step and found.tokens <= 1500 and found.worst_text.strip() == "x=5"
    assert found.values[step].low > found.values[step + 1].high


def test_its_values_are_the_true_ones(tiny):
    episodes = tiny.replay(
        TASK,
        Chain(7, ("*7", "+3", "*7", "+3")),
        [TASK.solution(Chain(7, ("*7", "+3", "*7", "+3")))],
    )
    true = true_credit(TASK, tiny, episodes).values[0, episodes.step_starts[0]].tolist()
    problem = episodes.problems[0]
    found = course.explain(
        tiny,
        TASK.prompt(problem),
        TASK.solution(problem),
        correct,
        answer=problem.answer,
        budget=30_000,
    )
    assert found.values == pytest.approx(true, abs=0.1) and min(true) < 0.5


def test_it_blames_nothing_in_a_sound_completion_or_a_hopeless_one(tiny):
    assert explained(SOUND, tiny).worst_step is None
    hopeless = explained(slipped(1), tiny, lambda completions, **_: [0] * len(completions))
    assert hopeless.worst_step is None and "Cannot tell" in hopeless.verdict
    assert "Cannot tell" in explained(slipped(1), tiny, budget=1).verdict


def test_rewards_may_be_on_any_scale(tiny):
    found = explained(slipped(2), tiny, lambda **given: [10 * r - 3 for r in correct(**given)])
    assert found.worst_step == 2 and found.values[0] > 4 and found.reward == -3


def test_it_takes_an_adapters_folder_and_messages_and_leaves_a_model_as_it_was(
    chat_model, tmp_path
):
    policy, seen = nudged_policy(model=chat_model), []
    policy.model.save_pretrained(tmp_path)

    def reward(prompts, completions):
        seen.append((prompts[0], completions[0]))
        return [len(chat[0]["content"]) % 3 for chat in completions]

    chat = [{"role": "user", "content": "Add 1 and 2."}]
    loaded = policy.model.train()
    both = [
        course.explain(m, chat, "One.\nTwo.", reward, max_tokens=12, budget=300).values
        for m in (tmp_path, loaded)
    ]
    assert both[0] == both[1] and loaded.training
    assert seen[0] == (chat, [{"role": "assistant", "content": "One.\nTwo."}])


def test_it_saves_each_kind_of_file(tiny, tmp_path):
    found = explained(slipped(1), tiny)
    for kind, start in {
        "html": b"<!doc",
        "png": b"\x89PNG",
        "svg": b"<?xml",
        "pdf": b"%PDF",
    }.items():
        found.save(tmp_path / f"found.{kind}")
        assert (tmp_path / f"found.{kind}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("completion", "reward_fn", "cause"),
    [
        (" \n", correct, "empty"),
        (SOUND * 40, correct, "too long"),
        (SOUND, lambda completions, **_: 1 / 0, "raised ZeroDivisionError"),
        (SOUND, lambda completions, solution, **_: [1], "missing 1 required.*'solution'"),
        (SOUND, lambda completions, **_: [1, 0], "length 1"),
        (SOUND, lambda completions, **_: 1.0, "must return a list"),
    ],
)
def test_bad_input_is_named(tiny, completion, reward_fn, cause):
    with pytest.raises(CourseError, match=cause):
        explained(completion, tiny, reward_fn)


@pytest.mark.parametrize(
    ("rule", "starts"),
    [
        ("lines", [0, 6, 9]),
        ("paragraphs", [0, 9]),
        ("sentences", [0, 4, 6, 9]),
        (lambda text: re.split("(?= So)", text), [0, 4]),
    ],
)
def test_steps(rule, starts):
    pieces = [
        "It",
        " is",
        " 2.5",
        ".",
        " So",
        ".\n",
        "Next",
        "\n",
        "\n",
        "1.",
        " Done",
        "\n",
        "<end>",
    ]
    assert step_starts(pieces, rule) == starts


def test_a_low_value_that_falls_to_nothing_is_blamed_and_a_steady_one_is_not():
    def chances(*successes):
        rewards = [[1.0] * count + [0.0] * (10 - count) for count in successes]
        return blame(posterior_curves(rewards, final=0.0))

    assert chances(3, 0, 0)[0] > CONFIDENCE and chances(2, 3, 0, 0)[1] > CONFIDENCE
    assert chances(9, 9, 9)[2] > CONFIDENCE > chances(8, 6, 4, 2).max()
