"""The recorded runs of a pretrained model, and how the chapters choose and show a run."""

import json
from dataclasses import replace

import pytest
import torch
from course.experiments.inspection import inspect_credit
from course.experiments.pretrained_studies import PretrainedStudy
from support.chat_models import SEVEN_AND_PPO

from course.chapters.assembly import credit_of
from course.chapters.experiments.capstone import choose_route
from course.credit.episode_level.grpo import GRPO
from course.errors import CourseError
from course.experiments import pretrained, pretrained_studies
from course.experiments.pretrained import (
    PRETRAINED_STUDIES,
    SUMS,
    load_pretrained_run,
    pretrained_run,
)
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL
from course.tasks import TextWorld
from course.training import Learner, Settings
from course.training.runs import progress_of


@pytest.mark.parametrize("method", [*SEVEN_AND_PPO, "self_distill"])
def test_each_recording_is_of_its_study_and_holds_real_credit(method):
    run, study = load_pretrained_run(method), PRETRAINED_STUDIES[f"pretrained_{method}"]
    assert run.config == study.config(SMALL_PRETRAINED_MODEL).to_dict(), run.command
    assert run.warm_up == study.setup.warm_up and len(run.gains()) == study.seeds
    assert len(run.curve["step"]) == study.setup.settings["steps"]
    assert any(run.sample.credit) and len(run.sample.credit) == len(run.sample.pieces)
    assert run.command in progress_of(run).description


def test_a_recording_is_rebuilt_by_its_command_and_resumes(chat_model, tmp_path, monkeypatch):
    brief = {"steps": 1, "prompts": 1}
    settings = brief | {"group_size": 2, "max_tokens": 4}
    setup = replace(SUMS, warm_up=brief, settings=settings, problems=2, rollouts=2)
    monkeypatch.setitem(PRETRAINED_STUDIES, "pretrained_ppo", PretrainedStudy("ppo", setup))
    monkeypatch.setattr(pretrained_studies, "SMALL_PRETRAINED_MODEL", str(chat_model))
    path = pretrained_studies._record("pretrained_ppo", tmp_path, tmp_path)
    first = path.read_bytes()
    assert load_pretrained_run("ppo", tmp_path).to_dict() == json.loads(first)
    assert pretrained_studies._record("pretrained_ppo", tmp_path, tmp_path).read_bytes() == first


def test_reference_values_agree_with_the_truth(tiny, short_task, agent):
    for task, policy in ((short_task, tiny), (TextWorld(), agent)):
        learner, played = Learner(task, policy, GRPO(), Settings()), []
        learner.method.credit = lambda group, _, seen=played: seen.append(group) or group.logprobs
        sample = inspect_credit(learner, rollouts=256)
        [group] = played
        episode = group.select(group.episode_ids == group.episode_ids[~group.success][0])
        truth = learner.context.truth(episode)
        starts = (episode.step_ids.diff(prepend=-torch.ones(len(episode), 1)) > 0) & episode.mask
        true = truth.values[starts][: len(sample.values)]
        assert sample.values[: len(true)] == pytest.approx(true.tolist(), abs=0.1)
        assert true.max() > 0.15


def test_a_models_text_stays_text_in_the_lens():
    run = load_pretrained_run("grpo")
    pieces = ["<img src=x>"] * len(run.sample.pieces)
    shown = credit_of(replace(run, sample=replace(run.sample, prompt="<script>", pieces=pieces)))
    assert "<img" not in shown.page() and shown.page().count("<script") == 1
    assert shown.picture().markup.count("<img") == 1


def test_the_gpu_profile_trains_the_named_model(chat_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COURSE_MODEL", str(chat_model))
    monkeypatch.setenv("COURSE_PROFILE", "cpu")
    assert pretrained_run("grpo", "word_problems").command
    monkeypatch.setenv("COURSE_PROFILE", "gpu")
    monkeypatch.setattr(pretrained, "choose_device", lambda: torch.device("cpu"))
    with pytest.raises(CourseError, match="sees no GPU"):
        pretrained_run("grpo", "countdown")
    with pytest.raises(CourseError, match="sees no GPU"):
        choose_route(None)

    small = replace(pretrained.smoke_config("grpo", "countdown"), eval_problems=2)
    monkeypatch.setattr(pretrained, "make_config", lambda *_: small)
    monkeypatch.setattr(pretrained, "require_gpu", lambda: None)
    monkeypatch.setattr(pretrained, "use_every_core", lambda: None)
    run = pretrained_run("grpo", "countdown")
    assert run.config["model"] == str(chat_model) and "Trained here" in progress_of(run).markup
    assert len(list(tmp_path.glob("runs/grpo-countdown-*/adapter"))) == 1
