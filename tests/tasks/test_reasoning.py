"""The task `reasoning`, and the text on which its model is pretrained."""

import random
from statistics import fmean

import pytest
import torch

from course.credit import METHODS
from course.errors import CourseError
from course.policies import load_language_policy
from course.policies.corpora.reasoning import USUAL, Habits, flawed_completion
from course.tasks import Puzzle, Reasoning
from course.tasks.reasoning.puzzles import LOOK_ALIKES
from course.training import evaluate
from course.training.config import make_config

PUZZLE = Puzzle(4, ("*7", "+3", "-4", "*9"))


def test_a_solution_worked_by_hand():
    assert Reasoning().prompt(PUZZLE) == "solve: a) *7 b) +3 c) -4 d) *9 from x=4\n"
    [reference] = Reasoning().references(PUZZLE)
    assert reference.reasoning.splitlines()[:2] == [
        "now do a) *7 on 4: x=8",
        "now do b) +3 on 8: x=1",
    ]
    assert (reference.cue, reference.answer) == ("so <answer>", " x=3")
    assert Reasoning().grade(PUZZLE, Reasoning().solution(PUZZLE)).reward == 1
    assert Reasoning().grade(PUZZLE, "so <answer> x=4 </answer>").reward == 0


def test_the_knobs_shape_the_problems_and_the_splits_are_apart():
    task = Reasoning(length=4, shortest=2, look_alikes=2)
    train, held_out = (set(task.problems(400, 0, split)) for split in ("train", "held_out"))
    assert not train & held_out and {len(p.operations) for p in train} == {2, 3, 4}
    assert {sum(op in LOOK_ALIKES for op in p.operations) for p in train} == {2}


def test_luck_replaces_a_share_of_rewards_by_a_coin_and_leaves_success_alone():
    task = Reasoning(luck=0.4)
    rng, completions = random.Random(0), [task.solution(PUZZLE), ""]
    right, wrong = (
        [task.start(PUZZLE, rng).reply(text) for _ in range(2000)] for text in completions
    )
    assert all(outcome.success for outcome in right)
    assert fmean(outcome.reward for outcome in right) == pytest.approx(0.8, abs=0.03)
    assert fmean(outcome.reward for outcome in wrong) == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"length": 17}, "length must be"),
        ({"shortest": 13}, "shortest must be"),
        ({"look_alikes": 5}, "look_alikes must be a whole number from 0 to 4"),
        ({"luck": 2}, "luck must be"),
    ],
)
def test_a_bad_knob_is_named(knobs, message):
    with pytest.raises(CourseError, match=message):
        Reasoning(**knobs)


def test_the_limit_has_room_to_check_every_step_and_the_targets_keep_the_usual_habits():
    task, rng = Reasoning(shortest=12), random.Random(0)
    texts = [flawed_completion(p, Habits(leaps=0, checks=1), rng) for p in task.problems(100, 0)]
    assert {len(text.split(" ")) for pair in texts for text in pair} == {196}
    assert load_language_policy("tiny-reasoner").token_limit(task) == 200
    checks = fmean(usual.count("wait,") / 12 for _, usual in texts)
    assert checks == pytest.approx(USUAL.checks, abs=0.03)


def test_the_shipped_model_leaps_checks_and_sometimes_succeeds():
    task, policy = Reasoning(), load_language_policy("tiny-reasoner")
    found = evaluate(task, policy, 256)
    assert 0.1 < found["success"] < 0.25 and found["reward/format"] > 0.98
    assert found["reward/leaps"] > 0.8 and found["reward/checks"] > 0.4


def test_no_adapter_can_cure_the_misreading():
    policy = load_language_policy("tiny-reasoner")
    for weight in policy.trainable().values():
        weight.data.normal_(std=0.05, generator=torch.Generator().manual_seed(0))
    completions = [f"now do a) *7 on 4: x=8\nnow do b) {op}" for op in LOOK_ALIKES]
    right, wrong = policy.replay(Reasoning(), PUZZLE, completions).logprobs[:, -2].tolist()
    assert right == pytest.approx(wrong, abs=1e-5)


def test_the_task_gets_its_own_model_and_the_stable_recipe():
    config = make_config("grpo", "reasoning", "tiny")
    assert config.model == "tiny-reasoner" and config.settings.tether > 0
    assert all(".layers.1.mlp." in name for name in config.build().policy.trainable())
    with pytest.raises(CourseError, match="knows only the task text_world"):
        make_config("grpo", "reasoning", "tiny-agent")


@pytest.mark.parametrize("name", METHODS)
def test_every_method_takes_a_step_or_says_why_not(name):
    options = {"vineppo": {"rollouts": 1}, "spo": {"rollouts": 1}}
    options["agentprm"] = {"problems": 1, "updates": 1}
    small = {"steps": 1, "prompts": 1, "group_size": 2, "task_options": {"length": 2}}
    config = make_config(name, "reasoning", None, "loop", method_options=options.get(name), **small)
    try:
        learner = config.build()
    except CourseError as refusal:
        assert METHODS[name].needs and "needs" in str(refusal)
    else:
        assert name != "int" and config.train(learner)[0]["grad_norm"] >= 0
