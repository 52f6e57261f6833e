"""The TRL scripts that close the methods' chapters, and TRL's own quick-start."""

import re
import shutil

import pytest
from course.credit.turn_level import agentprm
from datasets import Dataset
from support.chat_models import QUICK
from support.commands import ROOT
from support.learners import nudged_policy
from support.scripts import QUIET, SMALL, rows, scattered
from trl import DistillationConfig, GRPOConfig
from trl.rewards import accuracy_reward

from course import credit
from course.delivery.authoring.notebooks import read_source
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL
from course.policies.loading import TOOL_USER
from course.training import CreditGRPOTrainer
from course.training.trl.options import trl_loss

pytestmark = pytest.mark.filterwarnings("ignore:You are using")
SHORT = {"max_steps": 1, "max_completion_length": 32, "max_tool_calling_iterations": 1}


@pytest.fixture
def run(chat_model, tmp_path, monkeypatch):
    """A small model stands in a folder of Qwen's name, and the run is cut short."""
    monkeypatch.chdir(tmp_path)
    for config in (GRPOConfig, DistillationConfig):
        finish = config.__post_init__
        monkeypatch.setattr(
            config, "__post_init__", lambda c, f=finish: vars(c).update(SHORT) or f(c)
        )
    monkeypatch.setattr(agentprm, "EPISODES_FOR_EACH_PROBLEM", 2)

    def run(script):
        shutil.copytree(
            TOOL_USER if "House" in script else chat_model, tmp_path / "Qwen/Qwen3-0.6B"
        )
        exec(script, names := {})
        assert (tmp_path / names["trainer"].args.output_dir / "adapter_model.safetensors").exists()
        return names

    return run


def script_of(pattern):
    [source] = ROOT.glob(f"solutions/{pattern}.py")
    prose = "\n".join(cell.source for cell in read_source(source).cells)
    [script] = re.findall(r"## Take it home.*?```python\n(.*?)```", prose, re.DOTALL)
    return script


def test_the_script_for_distillation_runs(run, chat_model, tmp_path):
    teacher = nudged_policy(0.1, model=chat_model)
    shutil.copytree(chat_model, folder := tmp_path / "Qwen/Qwen3-1.7B")
    teacher.model.merge_and_unload().save_pretrained(folder)
    assert run(script_of("18_*"))["trainer"].state.log_history[-1]["train_loss"] > 1e-4


@pytest.mark.parametrize(
    ("name", "method"),
    [("gspo", credit.GSPO()), ("cispo", credit.CISPO()), ("forking", credit.GRPO(top_entropy=0.2))],
)
def test_the_script_for_each_loss_has_our_settings(run, name, method):
    names = run(script_of("22_*").replace('CHOSEN = "cispo"', f"CHOSEN = {name!r}"))
    assert names["LOSSES"][name].items() <= trl_loss(method.loss).items()
    assert names["LOSSES"][name].items() <= vars(names["trainer"].args).items()


@pytest.mark.parametrize(
    "name", ["grpo", "vineppo", "rredcot", "sp3o", "gigpo", "agentprm", "delta"]
)
def test_a_chapters_script_runs_as_it_is_printed(run, name):
    names = run(script := script_of(f"[0-9][0-9]_{name}"))
    trainer, is_agent = names["trainer"], "House" in script
    if name != "grpo":
        assert type(trainer.feed.method) is credit.METHODS[name]
        assert max(len(t["turns"]) for t in trainer.transcripts()) == 1 + is_agent
    if not is_agent:
        completions = [[{"content": text}] for text in ("2 + 5 = 7", "7 or 17", "No idea")]
        assert names["correct"](completions, ["7"] * 3) == [1, 0, 0]


@pytest.mark.weekly
@pytest.mark.parametrize("name", ["grpo", "vineppo", "rredcot", "sp3o", "delta"])
@pytest.mark.parametrize("model", [SMALL_PRETRAINED_MODEL, "distilbert/distilgpt2"])
def test_trls_quick_start_runs_with_each_method(tmp_path, model, name):
    """As there, no adapter, and a column of bare answers. TRL's reward reads only chats."""
    has_template = "Instruct" in model
    data = Dataset.from_list([row | {"solution": "$14$"} for row in rows(chat=has_template)])
    options = QUICK.get(name, {}) | ({"part": "answer"} if name == "rredcot" else {})
    small = SMALL | {"max_completion_length": 4, "gradient_accumulation_steps": 1}
    trainer = CreditGRPOTrainer(
        method=credit.METHODS[name](**options),
        model=model,
        reward_funcs=[accuracy_reward, scattered] if has_template else scattered,
        train_dataset=data,
        args=GRPOConfig(str(tmp_path), **QUIET | small),
    )
    trainer.train()
    assert trainer.state.log_history[0]["grad_norm"] > 0
