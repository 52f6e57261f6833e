"""Near-exact truth on the task `reasoning`, against rollouts and against planted completions."""

import pytest
import torch
from support.learners import nudged_policy

from course.credit import Context
from course.errors import CourseError
from course.policies import Prefixes, load_language_policy
from course.tasks import Puzzle, Reasoning
from course.truth import scripted_return, true_credit

PUZZLE = Puzzle(4, ("*7", "+3", "-4"))
MISREAD = "now do a) *7 on 4: x=8\nnow do b) *3 on 8: x=4\n"
CHECKED = MISREAD + "wait, check b) plus-3 on 8: x=1\nnow do c) -4 on 1: x=7\n"
CHECKED += "so <answer> x=7 </answer>"
LEAPT = "then do a) *7 and b) +3 on 4: x=1\nnext do c) -4 on 1: x=7\nso <answer> x=7 </answer>"


@pytest.fixture(scope="module")
def policy():
    return nudged_policy(model="tiny-reasoner", lora_layers="last_mlp")


@pytest.mark.parametrize("luck", [0, 0.5])
def test_values_agree_with_many_rollouts_on_every_kind_of_line(policy, luck):
    task = Reasoning(length=3, luck=luck)
    episodes = policy.replay(task, PUZZLE, [CHECKED, LEAPT])
    rows, places = torch.tensor([[0, 0, 0, 0, 0, 1, 1], [0, 12, 16, 17, 24, 5, 8]])
    claimed = true_credit(task, policy, episodes).values[rows, places]
    rolled = Context(task, policy).rollouts(episodes, Prefixes(rows, places), 600).mean(dim=1)
    assert claimed.max() - claimed.min() > 0.25
    assert (claimed - rolled).abs().max() < 0.07


def test_a_misreading_is_blamed_and_the_check_is_credited(policy):
    episodes = policy.replay(task := Reasoning(), PUZZLE, [CHECKED])
    truth, [words] = true_credit(task, policy, episodes), policy.token_texts(task, episodes)
    credit = truth.advantages[0]
    assert (words[credit.argmin()], words[credit.argmax()]) == ("*3", "wait,")
    assert (credit.abs() < 0.02).float().mean() > 0.75 and not truth.off_script.any()
    assert float(truth.values[0, 0] + credit.sum()) == pytest.approx(1)
    assert scripted_return(task, policy, [PUZZLE]).item() == pytest.approx(
        float(truth.values[0, 0])
    )


def test_a_completion_that_leaves_the_script_is_marked(policy):
    episodes = policy.replay(Reasoning(), PUZZLE, [MISREAD + "now do a) *7"])
    truth = true_credit(Reasoning(), policy, episodes)
    assert truth.off_script[0].nonzero()[0] == 18 and truth.advantages[0, 18] < 0


def test_a_limit_that_would_cut_completions_short_is_refused():
    policy = load_language_policy("tiny-reasoner", max_tokens=50)
    with pytest.raises(CourseError, match="room for a whole completion"):
        true_credit(Reasoning(), policy, policy.replay(Reasoning(), PUZZLE, [LEAPT]))
