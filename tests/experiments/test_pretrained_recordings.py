"""The recorded runs of a pretrained model."""

from dataclasses import replace

import pytest

from course.experiments import pretrained
from course.experiments.pretrained import PRETRAINED_STUDIES, SUMS, load_pretrained_run


@pytest.mark.parametrize("name", PRETRAINED_STUDIES)
def test_each_recording_is_of_its_study(name):
    [arm] = PRETRAINED_STUDIES[name].arms
    run = load_pretrained_run(arm.label)
    assert run.config == arm.config["options"]["config"], run.command
    assert len(run.gains()) == len(arm.seeds)


def test_a_study_fine_tunes_trains_and_assesses(chat_model, monkeypatch):
    brief = {"steps": 1, "prompts": 1}
    setup = replace(
        SUMS, warm_up=brief, settings=brief | {"group_size": 2, "max_tokens": 4}, problems=2
    )
    monkeypatch.setattr(pretrained, "SMALL_PRETRAINED_MODEL", str(chat_model))
    before, step, after = pretrained._study("ppo", setup).arms[0].points(0)
    assert step["episodes"] == 2 and "explained_variance" in step
    assert all(len(point["assessment"]["successes"].split()) == 2 for point in (before, after))
