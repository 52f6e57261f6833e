"""A function of a batch goes wherever a `Method` goes."""

import inspect

import pytest
import torch
from support.arena import graded
from support.commands import summary_of, train
from support.scripts import script, trained

from course.arena import Entry
from course.credit.context import Context
from course.credit.episode_level.grpo import DrGRPO
from course.credit.functions import as_method, method_class_of
from course.credit.vineppo import VinePPO
from course.errors import CourseError
from course.functional.vineppo import vineppo_advantages
from course.tasks.world.task import TextWorld


def centred_rewards(batch, scale=1.0):
    rewards = batch.rewards.view(-1, batch.num_generations)
    return scale * (rewards - rewards.mean(dim=1, keepdim=True)).view(-1, 1) * batch.tool_mask


def by_rollouts(batch):
    rewards = batch.rollout_rewards(4)
    return vineppo_advantages(rewards, batch.rewards, batch.completion_mask, batch.step_ids)


def test_it_gives_what_the_method_gives_in_text_and_over_turns(tiny, short_task, agent):
    for task, policy in ((short_task, tiny), (TextWorld(), agent)):
        context = Context(task, policy, prompts=3, group_size=6)
        episodes = context.sample()
        expected = DrGRPO().credit(episodes, context)
        assert expected.any()
        torch.testing.assert_close(as_method(centred_rewards).credit(episodes, context), expected)


def test_the_batch_gives_steps_and_rollouts_and_bills_them(tiny, short_task):
    episodes = tiny.play(short_task, short_task.problems(2, 0), 3, seed=0)
    own, theirs = Context(short_task, tiny), Context(short_task, tiny)
    expected = VinePPO(4, whiten=False).credit(episodes, theirs)
    torch.testing.assert_close(as_method(by_rollouts).credit(episodes, own), expected)
    assert own.cost == theirs.cost and expected.any()


def test_in_a_trl_script_it_gives_the_methods_gradient(chat_model, tmp_path):
    own, theirs = (
        trained(script(chat_model, tmp_path, m)).gradients for m in (centred_rewards, DrGRPO())
    )
    torch.testing.assert_close(own, theirs)


def test_a_file_of_one_trains_and_enters_the_arena(tmp_path):
    (tmp_path / "mine.py").write_text(inspect.getsource(centred_rewards))
    name = f"{tmp_path}/mine.py:centred_rewards"
    assert (
        train(
            tmp_path / "run",
            name,
            "--task",
            "fork_chain",
            "--steps",
            20,
            "--method-option",
            "scale=2",
        )
        == 0
    )
    assert summary_of(tmp_path / "run")["success_after"] > 0.5
    assert graded(Entry.of(name, scale=-1), "short", "middling")["value"]["cosine"] < 0


def test_a_wrong_shape_or_option_is_named(tiny, short_task):
    context = Context(short_task, tiny)
    with pytest.raises(CourseError, match="one for each token"):
        as_method(lambda batch: batch.rewards).credit(context.sample(), context)
    with pytest.raises(CourseError, match="Did you mean 'scale'"):
        method_class_of(centred_rewards)(scales=2)
