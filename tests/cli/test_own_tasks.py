"""A task from a user's file, and the transcripts that a run leaves."""

import inspect
import json
import random
import re

import pytest
import torch
from support.commands import QUICK, ROOT, contents, summary_of, train

from course.cli import main
from course.errors import CourseError
from course.tasks import ArithmeticChains, CutOff, make_task
from course.tasks.reasoning_gym import RUN_THE_ANSWER
from course.tasks.template import MyGame, MyTask
from course.training import transcripts
from course.training.transcripts import RunTranscripts, as_text, load_transcripts

SMALL = ["--trainer", "loop", "--prompts", 1, "--group-size", 4, "--eval-problems", 2]
SHORT_CHAINS = """
from course.tasks import ArithmeticChains

class Short(ArithmeticChains):
    def __init__(self, length=2):
        super().__init__(length, filler=0)
"""


def course(*arguments):
    return main([*map(str, arguments)])


@pytest.fixture
def file(tmp_path):
    assert course("task", tmp_path / "mine.py") == 0
    return tmp_path / "mine.py"


@pytest.mark.parametrize(("method", "task"), [("vineppo", "MyTask"), ("gigpo", "MyGame")])
def test_the_templates_tasks_are_trained_assessed_and_shown(chat_model, file, method, task):
    out, options = file.parent / "run", ["--model", chat_model, "--max-tokens", 4, *SMALL]
    assert train(out, method, "--task", f"{file}:{task}", "--steps", 2, *options) == 0
    assert {t["step"] for t in load_transcripts(out / "transcripts.jsonl")} == {1, 2}
    moved = file.rename(file.with_name("moved.py"))
    assert course("evaluate", out) == 2
    again = ["--task", f"{moved}:{task}"]
    assert course("evaluate", out, "--problems", 2, "--samples", 2, *again) == 0
    completions = load_transcripts(out / "evaluation.jsonl")
    assert [t["weights"] for t in completions] == ["before"] * 4 + ["after"] * 4
    assert course("lens", out, "--endings", 1, "--out", out / "lens.html", *again) == 0
    assert f"on {task}, held-out" in (out / "lens.html").read_text("utf-8")


def test_a_run_with_nothing_to_learn_from_says_so(tmp_path, capsys):
    for name, limit in {"cut short": 2, "whole": 40}.items():
        options = [*QUICK, "--trainer", "loop", "--steps", 1, "--max-tokens", limit]
        assert train(tmp_path / name, "grpo", *options) == 0
        assert ("nothing to learn from" in capsys.readouterr().out) == (limit == 2)


def test_a_subclass_of_our_task_keeps_its_tiny_model_and_takes_options(tmp_path, capsys):
    (file := tmp_path / "short.py").write_text(SHORT_CHAINS, "utf-8")
    task = ["--task", f"{file}:Short", "--task-option", "length=1"]
    assert train(tmp_path / "run", "grpo", *task, "--steps", 1, *SMALL) == 0
    assert summary_of(tmp_path / "run")["model"] == "tiny"
    assert course("evaluate", tmp_path / "run", "--problems", 8, "--task-option", "length=5") == 0
    [first, *_] = load_transcripts(tmp_path / "run/evaluation.jsonl")
    assert "e)" in first["turns"][0]["prompt"]
    file.write_text(SHORT_CHAINS + "# Edited.\n", "utf-8")
    assert train(tmp_path / "run", "grpo", *task, "--steps", 2, *SMALL) == 0
    assert "short.py:Short has been edited" in capsys.readouterr().err


@pytest.mark.slow
def test_methods_are_compared_on_a_task_from_a_file(tmp_path, capsys):
    (file := tmp_path / "short.py").write_text(SHORT_CHAINS, "utf-8")
    command = ["compare", "grpo", "rloo", "--task", f"{file}:Short", "--out", tmp_path / "out"]
    command += ["--seeds", 3, "--tuning-seeds", 1, "--steps", 1, "--target", 1, "--workers", 1]
    assert course(*command, "--eval-problems", 16) == 0
    file.write_text(SHORT_CHAINS + "# Edited.\n", "utf-8")
    assert course(*command, "--eval-problems", 16) == 2
    assert "task file's digest" in capsys.readouterr().err


GRADED = "return Outcome(reward=float(right), success=right)"


@pytest.mark.parametrize(
    ("task", "old", "new", "message"),
    [
        ("MyTask", "import re", "import re\n1 / 0", r"mine.py, line 8: ZeroDivisionError"),
        ("MyTask", "import re", "import (re", r"mine.py, line 7: "),
        ("MyTask", GRADED, "return {}['key']", r"mine.py, line \d+, in `grade`: KeyError: 'key'"),
        ("MyTask", GRADED, "return 1.0", r"MyTask.grade returned 1.0. Return Outcome"),
        ("MyTask", GRADED, "return Outcome(None, False)", "MyTask.grade gave None"),
        ("MyTask", GRADED, "return Outcome(float('nan'), False)", "MyTask.grade gave nan"),
        ("MyTask", "def grade", "def mark", "until it defines `grade`"),
        ("MyTask", "rng.sample(range(20), 3)", "[1]", "too few different problems"),
        ("MyTask", "reply_tokens = 24", "", "unless the task sets `reply_tokens`"),
        ("Mine", "", "", "no task .* called Mine. The file has: MyTask, MyGame"),
        ("MyGame", 'to 9.", {}', 'to 9."', r"Guessing.reset returned .* \(observation, info\)"),
        ("MyGame", '"Say a digit.", 0.0', "7, 0.0", "Guessing.step returned .* is text"),
    ],
)
def test_a_faulty_task_gets_one_message(chat_model, file, capsys, task, old, new, message):
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    options = ["--task", f"{file}:{task}", "--model", chat_model, "--steps", 1, *SMALL]
    assert train(file.parent / "run", "grpo", *options) == 2
    assert re.search(message, capsys.readouterr().err.splitlines()[-1])


def test_a_task_that_fails_later_leaves_the_checkpoint_whole(tmp_path):
    (file := tmp_path / "short.py").write_text(SHORT_CHAINS, "utf-8")
    out, options = tmp_path / "run", ["--task", f"{file}:Short", *SMALL]
    assert train(out, "grpo", "--steps", 1, *options) == 0
    before = contents(out)
    file.write_text(SHORT_CHAINS + "    def grade(self, problem, completion): 1 / 0\n", "utf-8")
    assert train(out, "grpo", "--steps", 2, *options) == 2
    assert contents(out) == before


def test_the_manual_shows_the_template():
    page = (ROOT / "docs/your-task.md").read_text("utf-8")
    assert inspect.getsource(MyTask) in page and inspect.getsource(MyGame) in page


def test_no_prompt_is_in_both_splits():
    seen, held_out = ({*map(str, MyTask().problems(2000, 0, s))} for s in ("train", "held_out"))
    assert not seen & held_out and len(held_out) > 500


def test_a_gymnasium_episode_shows_its_history_and_ends_at_the_horizon():
    game = MyGame()
    episode = game.start(3, random.Random(0))
    secret = episode.env.secret
    assert game.start(3, random.Random(1)).env.secret == secret
    prompts = [episode.reply(text).next_prompt for text in ("0", "no", "0")]
    assert game.earlier_turns(prompts[1]) == [(episode.prompt, "0"), ("0 is too low.", "no")]
    assert game.latest_observation(prompts[1]) == "Say a digit."
    assert game.earlier_turns(game.shortened(prompts[1])) == [("0 is too low.", "no")]
    last, won = episode.reply("0"), game.start(3, random.Random(0)).reply(secret)
    assert (last.next_prompt, last.success, won.reward, won.success) == (None, False, 1, True)


def test_transcripts_hold_the_best_and_worst_of_a_group_and_survive_resuming(tmp_path):
    for steps in (2, 3):
        assert train(tmp_path, "rloo", *QUICK, "--trainer", "loop", "--steps", steps) == 0
    best, worst, *later = load_transcripts(tmp_path / "transcripts.jsonl")
    assert [t["step"] for t in later] == [2, 2, 3, 3] and best["group"] == worst["group"]
    [turn] = worst["turns"]
    assert (best["reward"], worst["reward"]) == (1, 0) and -1 <= turn["credit"][0] < 0
    assert as_text(worst) in (tmp_path / "transcripts.txt").read_text("utf-8")


def test_a_transcript_reads_line_by_line():
    turn = {"prompt": "Add.\nNow.", "tokens": ["1", "+1\n", "3"], "credit": [0.5, 0.0, -1.0]}
    assert as_text({"reward": 0, "abridged": False, "turns": [turn]}).splitlines() == [
        "=== reward 0",
        "      > Add.",
        "      > Now.",
        "  +0.25 1+1",
        "  -1.00 3",
    ]


def test_transcripts_are_bounded(tiny, tmp_path, monkeypatch):
    task, kept = ArithmeticChains(2), RunTranscripts(tmp_path, 0)
    episodes = tiny.play(task, task.problems(1, 0), 2, 0)
    monkeypatch.setattr(transcripts, "MAX_TOKENS_KEPT", 3)
    for step in range(1, 201):
        kept.add(step, task, tiny, episodes, torch.zeros(episodes.mask.shape))
    assert sorted({t["step"] for t in kept.kept}) == [*range(1, 200, 8), 200]
    assert all(t["abridged"] and len(t["turns"][0]["tokens"]) == 3 for t in kept.kept)
    monkeypatch.setattr(transcripts, "MAX_BYTES", len(json.dumps(kept.kept)) // 3)
    kept.save()
    assert 0 < kept.path.stat().st_size <= transcripts.MAX_BYTES


def test_reasoning_gym_pays_only_a_whole_answer():
    pytest.importorskip("reasoning_gym")
    task = make_task("reasoning_gym", name="chain_sum", max_terms=2, max_digits=1)
    [problem] = task.problems(1, 0)
    right = task.solution(problem)
    completions = [f"Let me see.\n{right}", f"{right} or 99", CutOff(right)]
    assert [task.grade(problem, completion).reward for completion in completions] == [1, 0, 0]
    with pytest.raises(CourseError, match="Did you mean 'max_terms'"):
        make_task("reasoning_gym", maxterms=2)


def test_every_scorer_of_reasoning_gyms_that_runs_an_answer_is_refused():
    generators = pytest.importorskip("reasoning_gym.factory").DATASETS
    runs = r"\b(eval|exec|parse_expr|sympify)\(answer"
    found = {n for n, (kind, _) in generators.items() if re.search(runs, inspect.getsource(kind))}
    assert found == set(RUN_THE_ANSWER)
    with pytest.raises(CourseError, match="as Python"):
        make_task("reasoning_gym", name="countdown")
