"""What `CreditGRPOTrainer` shows of its work."""

from types import SimpleNamespace

import gymnasium
import pytest
from support.scripts import agent_script, script, trained
from torch import tensor

from course.cli import main
from course.credit.context import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO
from course.credit.vineppo import VinePPO
from course.errors import CourseError
from course.policies.prefixes import Prefixes
from course.tasks.arithmetic import ArithmeticChains, Chain
from course.tasks.environments import GymTask
from course.training.transcripts import load_transcripts
from course.views.lenses.sources import scene


def logged(trainer):
    return {k.removeprefix("credit/"): v for k, v in trainer.state.log_history[0].items()}


def test_grpo_is_logged_as_doing_what_grpo_does(chat_model, tmp_path):
    log = logged(trained(script(chat_model, tmp_path, GRPO())))
    assert log["within_completion_share"] < 1e-6 and log["correlation_with_grpo"] > 0.999
    assert log["model_tokens"] == 0


def test_vineppo_forecasts_its_rollouts_and_logs_all_that_the_model_read(
    chat_model, tmp_path, capsys
):
    halves = lambda text: [text[: len(text) // 2], text[len(text) // 2 :]]  # noqa: E731
    log = logged(trained(script(chat_model, tmp_path, VinePPO(3), steps=halves)))
    assert "up to 48 rollouts for each batch of 8" in capsys.readouterr().err
    assert log["within_completion_share"] > 0.1 and log["cost_multiple"] > 1 and log["seconds"] > 0
    assert log["model_tokens"] > log["generated_tokens"] > 0


def test_gigpo_logs_the_turns_that_it_matched(tmp_path):
    assert 0.5 < logged(trained(agent_script(tmp_path, GiGPO())))["matched_turns"] <= 1


def test_a_checkpoint_holds_a_sample_which_the_logger_gets_too(chat_model, tmp_path, monkeypatch):
    sent = []
    logger = SimpleNamespace(log_text=lambda *given: sent.append(given))
    monkeypatch.setattr("course.training.trl.reporting.import_module", {"mlflow": logger}.get)
    trainer = script(chat_model, tmp_path, GRPO(), {"save_strategy": "steps", "save_steps": 1})
    trainer.args.report_to = ["mlflow"]
    trained(trainer)
    assert len(load_transcripts(tmp_path / "checkpoint-1/credit_sample.jsonl")) == 8
    assert sent == [(trainer.lens().page(), "credit/lens-1.html")]
    assert main(["lens", str(tmp_path), "--out", str(tmp_path / "lens.html")]) == 0
    monkeypatch.setenv("MY_API_KEY", "<|im_start|>user")  # Every prompt holds it.
    assert trainer.credit_sample() == []


def test_a_spread_cap_blames_a_late_mistake(tiny):
    task, chain = ArithmeticChains(7, filler=0), Chain(1, ("+3",) * 7)
    episodes = tiny.replay(task, chain, [task.rewrite(chain, task.solution(chain), 5, 0)])
    spread, first = (
        VinePPO(32, 1, spread_cap=flag, whiten=False).credit(episodes, Context(task, tiny))[
            0, episodes.step_starts[0]
        ]
        for flag in (True, False)
    )
    assert spread[5] < -0.3 and spread[4] == spread[7] != spread[0] and first[5] == 0


class Dice(gymnasium.Env):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turns = 0
        return "x=1", {}

    def step(self, action):
        self.turns += 1
        roll = self.roll()
        return f"x={roll % 10}", float(roll % 2 and self.turns == 3), self.turns == 3, False, {}

    def roll(self):
        return int(self.np_random.integers(1000))


class Rolling(GymTask):
    reply_tokens = 2
    make_env = Dice


def test_a_seeded_environment_is_restored_and_then_has_fresh_luck(tiny, monkeypatch):
    episodes = tiny.play(Rolling(), [0], 2, seed=0)
    rewards = Context(Rolling(), tiny).rollouts(episodes, Prefixes(tensor([2]), tensor([0])), 64)
    assert 0.25 < rewards.mean() < 0.75
    monkeypatch.setattr(Dice, "roll", lambda _: 7)
    with pytest.raises(CourseError, match="same seed and actions gave other observations"):
        VinePPO().credit(episodes, Context(Rolling(), tiny))
    assert scene(Rolling(), tiny, episodes, {"GRPO": GRPO()}).truth_name == ""
