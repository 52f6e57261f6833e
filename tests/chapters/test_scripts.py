"""The student's own file and functions: beside TRL, beside the library, and in TRL."""

import copy
import inspect
import re
import textwrap

import pytest
import torch
from datasets import Dataset
from IPython.core.interactiveshell import InteractiveShell
from peft import get_peft_model
from support.chat_models import QUICK
from support.commands import ROOT
from support.scripts import QUIET, SMALL, rows, scattered, script, trained
from transformers import AutoModelForCausalLM
from trl import GRPOConfig
from trl.rewards import accuracy_reward

from course import credit, functional
from course.chapters import frame
from course.chapters.assembly import played_errands, written_chains
from course.chapters.exercise import noise, ragged_mask
from course.chapters.shared_cases import loop
from course.chapters.sources import solved
from course.credit.functions import as_method
from course.diagnosis.report import diagnose
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL
from course.policies.batches import pad_rows
from course.tasks.arithmetic import ArithmeticChains
from course.tasks.text import SingleTurnTask
from course.training import CreditGRPOTrainer

pytestmark = pytest.mark.filterwarnings("ignore:You are using")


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


def test_the_solved_file_imports_nothing_of_the_course():
    text = (ROOT / "solutions/grpo.py").read_text("utf-8")
    assert "def train(" in text and not re.search(r"(from|import) course", text)


def test_the_solved_files_gradient_is_the_stock_trainers(chat_model, tmp_path):
    sampled = []

    def noted(prompts, completion_ids, **_):
        sampled.extend(zip(prompts, completion_ids, scattered(completion_ids), strict=True))
        return scattered(completion_ids)

    trainer = script(
        chat_model,
        tmp_path,
        config={"chat_template_kwargs": {"enable_thinking": False}},
        reward_funcs=noted,
    )
    lora = copy.deepcopy(trainer.model.peft_config["default"])
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(chat_model), lora).eval()
    model.load_state_dict(trainer.model.state_dict())
    [expected] = trained(trainer).gradients

    grpo, tokenizer = loop(), trainer.processing_class
    prompts, completions, rewards = zip(*sampled, strict=True)
    ids, mask = pad_rows(completions, "right")
    tensors = *grpo.encode(tokenizer, prompts), ids, mask.long()
    old = grpo.completion_logprobs(model, *tensors).detach()
    batch = grpo.Batch(*tensors, old, torch.tensor(rewards), [], 4, 12, model, tokenizer, None)
    advantages = grpo.advantages(batch)
    grpo.policy_loss(grpo.score(batch, advantages), old, advantages, batch.loss_mask).backward()
    found = torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])
    assert expected.norm() > 0 and (found - expected).norm() < 1e-3 * expected.norm()


def test_the_solved_file_runs_as_a_command_and_can_be_diagnosed(tmp_path):
    loop().main(["--steps", "4", "--held-out", "4", "--out", str(tmp_path)])
    assert (tmp_path / "adapter_model.safetensors").exists()
    assert diagnose(tmp_path).run.series("sampling/sampling_logp_difference/mean").max() < 1e-4


def test_a_saved_file_has_the_students_piece_and_an_earlier_one_is_kept(tmp_path, monkeypatch):
    def mask_completions(completion_ids, eos_id):
        is_end = torch.eq(completion_ids, eos_id).long()
        return (is_end.cumsum(dim=1) == is_end).long()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(frame, "_passed", {})
    (tmp_path / "grpo.py").write_text("# my notes", "utf-8")
    shell = InteractiveShell()
    shell.run_cell("import torch\nfrom course.chapters.frame import checked", store_history=True)
    shell.run_cell(
        "@checked\n" + textwrap.dedent(inspect.getsource(mask_completions)), store_history=True
    )
    frame.save_my_file("grpo.py")
    saved = (tmp_path / "grpo.py").read_text("utf-8")
    assert "torch.eq" in saved and "@checked" not in saved and "def train(" in saved
    assert any(p.read_bytes() == b"# my notes" for p in tmp_path.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("chapter", "name", "library", "setup"),
    [
        ("lab_grpo_from_a_blank_file", "advantages", credit.GRPO(), written_chains),
        ("rredcot", "rredcot", credit.RREDCoT(segments=64, answer_weight=0.0), written_chains),
        ("gigpo", "gigpo", credit.GiGPO(), played_errands),
        ("delta", "delta", credit.DelTA(overlong_buffer=0.0), written_chains),
    ],
)
def test_what_the_student_builds_is_the_librarys_method(chapter, name, library, setup, monkeypatch):
    # As for a user's task, the reference is then the whole of the column "solution".
    monkeypatch.setattr(ArithmeticChains, "references", SingleTurnTask.references)
    own = as_method(getattr(solved(chapter), name)).credit(*setup())
    wanted = library.credit(*setup())
    assert wanted.abs().max() > 0.1
    torch.testing.assert_close(own, wanted, atol=0.01, rtol=0.01)


def test_the_students_other_rules_match_the_functions():
    mask, rewards, values = ragged_mask(9, 4, 16), torch.tensor([1.0, 0, 1]), noise(3, 16).sigmoid()
    step_ids, rollouts = (torch.arange(16) // 4) * mask, noise(3, 4, 5).sigmoid()
    pairs = [
        (
            solved("critics_and_gae").gae(rewards, values, mask, 0.7),
            functional.gae(rewards, values, mask, lam=0.7),
        ),
        (
            solved("vineppo").vine_advantages(rollouts, rewards, step_ids, mask),
            functional.vineppo_advantages(rollouts, rewards, mask, step_ids),
        ),
        (solved("sp3o").place_anchors(mask, (0.3, 0.6, 0.9)), functional.anchor_mask(mask)),
        (
            solved("agentprm").prm_loss(values, rewards, mask),
            functional.agentprm_loss(values, rewards, mask),
        ),
    ]
    for own, wanted in pairs:
        torch.testing.assert_close(own, wanted)
