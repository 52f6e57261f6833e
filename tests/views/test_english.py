"""The recorded completions in English, and the parts that made them."""

import pytest
import torch
from course.experiments.linear_heads import features_of, fitted_head
from course.tasks.questions.prose import ProseProblems

from course.cli.bench.answers import ENDINGS
from course.errors import CourseError
from course.policies import load_language_policy
from course.tasks import CutOff
from course.training.difficulty import PROBLEMS
from course.views import in_english
from course.views.lenses.english import english_scenes
from course.views.lenses.runs import REPLIES


@pytest.mark.parametrize("name", PROBLEMS)
def test_todays_checker_gives_the_recorded_rewards(name):
    task, problem, replies = ProseProblems(), PROBLEMS[name], english_scenes()[name].replies
    assert task.grade(problem, task.solution(problem)).success and len(replies) == REPLIES
    for reply in replies:
        text = "".join(reply.pieces)
        heard = text.removesuffix("<|im_end|>") if text.endswith("<|im_end|>") else CutOff(text)
        assert (reply.prompt, reply.reward) == (problem.text, task.grade(problem, heard).reward)
        assert {sum(e.times for e in found) for found in reply.endings.values()} == {ENDINGS}
        assert sum(reply.truth) == pytest.approx(reply.reward - reply.values[0], abs=0.02)


def test_the_chapters_describe_these_two_replies():
    slip, fluke = (english_scenes()[name].replies[0] for name in ("apples", "stamps"))
    assert "10 + 14 = 24" in "".join(slip.pieces) and "2 * 4 = 8 coins" in "".join(fluke.pieces)
    assert [round(slip.values[t], 1) for t in slip.endings] == [0.6, 1, 0]
    assert [round(fluke.values[t], 1) for t in fluke.endings] == [0.4, 0.1, 0, 1]


def test_the_lens_shows_only_the_methods_that_are_named():
    assert list(in_english("VinePPO", problem="bus").first.replies[0].credits) == ["VinePPO"]
    with pytest.raises(CourseError, match="No credit of Vine is recorded"):
        in_english("Vine")


def test_a_head_on_shared_features_recovers_a_planted_value(chat_model):
    policy = load_language_policy(chat_model, max_tokens=6)
    group = policy.play(ProseProblems(), [PROBLEMS["bus"]], 32, seed=0)
    features, real = features_of(policy, group), group.mask
    torch.testing.assert_close(features[real], policy.hidden_states(group)[real], atol=1e-4, rtol=0)
    group.logprobs.copy_(0.02 * features[:, :, 0])

    def loss(outputs, episodes):
        return (outputs - episodes.logprobs)[episodes.mask].square().mean()

    found = fitted_head(loss, group, features)(group, features)
    assert torch.stack([found[real], group.logprobs[real]]).corrcoef()[0, 1] > 0.9
