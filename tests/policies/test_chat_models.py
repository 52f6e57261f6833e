"""Any causal model: its template, its tokenizer, its memory and its hardware."""

import json
import re
import weakref
from dataclasses import replace
from importlib.resources import files

import pytest
import torch
from support.chat_models import QUICK, SEVEN_AND_PPO, save_chat_model
from support.learners import assert_same, nudged_policy, record_gradients

from course.cli.bench.random_model import CoinToss
from course.credit import METHODS
from course.credit.method import Method
from course.errors import CourseError
from course.policies import LanguagePolicy, hardware, load_language_policy
from course.tasks import TextWorld, WordProblems
from course.training import Learner, Settings, teaching_loop
from course.training.trl_trainer import train_with_trl

TEMPLATES = files("trl") / "chat_templates"
SETTINGS = Settings(steps=1, prompts=2, group_size=4, warmup_steps=0, max_grad_norm=1e9)
DEVICES = [
    pytest.param(kind, marks=pytest.mark.skipif(not present, reason=f"needs a {kind} device"))
    for kind, present in {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
    }.items()
]


class EveryToken(Method):
    def credit(self, episodes, context):
        return episodes.tokens.float().sin()


def shown(policy, episodes, row):
    return policy.tokenizer.decode(episodes.prompt_ids[row, episodes.prompt_mask[row]])


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("task", [WordProblems(), TextWorld(horizon=3, history=2)], ids=["1", "3"])
def test_under_qwens_template_the_tokens_scored_are_the_tokens_sampled(chat_model, task, thinking):
    policy, read = nudged_policy(model=chat_model, max_tokens=40, thinking=thinking), []

    def watch(module, args, kwargs):
        if torch.is_grad_enabled():
            pairs = zip(kwargs["input_ids"], kwargs["attention_mask"].bool(), strict=True)
            read.extend(ids[mask].tolist() for ids, mask in pairs)

    learner = Learner(task, policy, EveryToken(clip_low=1e-4, clip_high=1e-4), SETTINGS)
    policy.model.get_decoder().register_forward_pre_hook(watch, with_kwargs=True)
    [metrics] = train_with_trl(learner)
    [played] = learner.context.sampled
    completions = [t[mask].tolist() for t, mask in zip(played.tokens, played.mask, strict=True)]
    prompts = [t[m].tolist() for t, m in zip(played.prompt_ids, played.prompt_mask, strict=True)]
    assert sorted(read) == sorted(p + r for p, r in zip(prompts, completions, strict=True))
    assert metrics["clipped"] == 0  # Every ratio is within 0.0001 of 1.
    # The test has teeth: rows are padded, and text would not give these tokens back.
    assert not played.prompt_mask.all()
    assert any(
        policy.encode(policy.tokenizer.decode(completion)) != completion
        for completion in completions
    )
    opening = "<|im_start|>assistant\n" + ("" if thinking else "<think>\n\n</think>\n\n")
    assert all(shown(policy, played, row).endswith(opening) for row in range(len(played)))


def test_earlier_turns_are_messages_which_the_template_rewrites(chat_model):
    policy, task = load_language_policy(chat_model), TextWorld(history=2)
    played = policy.replay_turns(task, task.problems(1, 0)[0], [["look", "xyzzy", "look"]])
    first, last = shown(policy, played, 0), shown(policy, played, 2)
    said = re.findall(r"assistant\n([a-z ]+)<\|im_end\|>", last)
    assert said == [task.examples[0][1], "look", "xyzzy"]
    assert not last.startswith(first) and last.count("<think>") == 1


@pytest.mark.parametrize(
    ("template", "switch", "opening", "closing"),
    [
        ("qwen3", True, "<think>\n", "</think>"),
        ("qwen3_5_think", True, "", "</think>"),
        ("deepseek_r1_distill", False, "", "</think>"),
        ("olmo3_think", False, "", "</think>"),
        ("gemma4", True, "<|channel>thought\n", "<channel|>"),
        ("mistral_large_4", False, "[THINK]", "[/THINK]"),
        (
            "gptoss",
            False,
            "<|channel|>analysis<|message|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
    ],
)
def test_thinking_is_found_from_the_chat_template(chat_model, template, switch, opening, closing):
    loaded = load_language_policy(chat_model)
    loaded.tokenizer.chat_template = (TEMPLATES / f"{template}.jinja").read_text("utf-8")
    loaded.tokenizer.bos_token = "<|endoftext|>"
    policy = LanguagePolicy(loaded.model, loaded.tokenizer, thinking=switch)
    thought = opening + "One way gives \\boxed{6}."
    assert policy.decode([*policy.encode(thought + closing + "Answer: 7"), 1]) == "Answer: 7"
    assert (
        policy.decode([*policy.encode(thought), 1]) == policy.decode(policy.encode(thought)) == ""
    )


@pytest.mark.parametrize("template", ["qwen3", "qwen3_5_think", "glm4_7", "llama3", "smollm2"])
def test_without_thinking_the_whole_completion_is_heard(chat_model, template):
    loaded = load_language_policy(chat_model)
    loaded.tokenizer.chat_template = (TEMPLATES / f"{template}.jinja").read_text("utf-8")
    loaded.tokenizer.bos_token = "<|endoftext|>"
    policy = LanguagePolicy(loaded.model, loaded.tokenizer)
    assert policy.decode([*policy.encode("Answer: 7"), 1]) == "Answer: 7"


def test_the_task_hears_only_what_follows_the_thinking(chat_model):
    policy, task = load_language_policy(chat_model, thinking=True), WordProblems()
    [question] = task.problems(1, 0)
    right = f"Answer: {question.answer}"
    completions = [f"<think>Answer: -1</think>\n\n{right}", f"<think>{right}"]
    assert policy.replay(task, question, completions).success.tolist() == [True, False]
    assert policy.token_limit(task) > task.reply_tokens + 100
    with pytest.raises(CourseError, match="no place for thinking"):
        load_language_policy("tiny", thinking=True)


def test_either_end_token_ends_a_completion(chat_model):
    policy, task = load_language_policy(chat_model, max_tokens=200), WordProblems(shots=0)
    played = policy.play(task, task.problems(2, 0), 16, seed=0)
    lasts = played.tokens.gather(1, played.lengths[:, None] - 1)[~played.truncated]
    assert lasts.unique().tolist() == policy.end_ids == [0, 1]
    assert ((played.tokens < 2) & played.mask).sum(dim=1).equal((~played.truncated).long())


def test_steps_end_inside_merged_tokens_and_blank_lines_are_not_steps(chat_model):
    policy, task = load_language_policy(chat_model), WordProblems()
    [newline], text = policy.encode("\n"), "7 + 5 = 12\n12 - 3 = 9\nAnswer: 9"
    assert any("\n" in t and t.strip() for t in map(policy.decode, zip(policy.encode(text))))
    spaced = [*policy.encode("a"), newline, newline, newline, *policy.encode("b")]
    played = policy.replay(task, task.problems(1, 0)[0], [text, spaced])
    assert (played.step_lengths > 0).sum(dim=1).tolist() == [3, 2]


NO_SYSTEM = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    "[{{ m.role }}] {{ m.content }}{% endfor %}[assistant] "
)


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize(("kind", "template"), [("llama", NO_SYSTEM), ("gpt2", "")], ids=[0, 1])
def test_other_architectures_and_templates(tmp_path, kind, template):
    policy = nudged_policy(model=save_chat_model(tmp_path, kind, template), max_tokens=12)
    learner = Learner(CoinToss(), policy, METHODS["ppo"](clip_low=1e-4, clip_high=1e-4), SETTINGS)
    [metrics] = train_with_trl(learner)
    assert metrics["grad_norm"] > 0 and metrics["clipped"] == 0
    assert learner.task.instructions in shown(policy, learner.context.sampled[0], 0)


def one_gradient(model, name, train, **options):
    policy = nudged_policy(model=model, max_tokens=24, **options)
    method = METHODS[name](beta=0.1, **QUICK.get(name, {}))
    learner, sizes = Learner(CoinToss(steps=2, shots=0), policy, method, SETTINGS), []
    policy.model.get_decoder().register_forward_hook(
        lambda module, args, output: sizes.append(len(output.last_hidden_state))
    )
    seen = record_gradients(learner.optimizer, policy)
    if name == "agentprm":
        method.prm.reader.is_small = False
    train(learner)
    return torch.stack(seen).cpu(), max(sizes)


@pytest.mark.parametrize("name", SEVEN_AND_PPO)
def test_little_memory_means_smaller_passes_and_the_same_gradient(chat_model, monkeypatch, name):
    expected, rows = one_gradient(chat_model, name, teaching_loop, device="cpu")
    monkeypatch.setenv("COURSE_WORKING_MEMORY", "0.00001")
    for trainer in (teaching_loop, train_with_trl):
        found, fewer = one_gradient(chat_model, name, trainer, device="cpu")
        assert rows >= 8 and fewer == 1
        assert_same(found, expected)


@pytest.mark.parametrize("name", SEVEN_AND_PPO)
def test_every_method_runs_in_bfloat16(chat_model, name):
    found, _ = one_gradient(chat_model, name, train_with_trl, precision="bfloat16")
    assert found.dtype == torch.float32 and 0 < found.norm() < torch.inf


@pytest.mark.parametrize("train", [teaching_loop, train_with_trl])
def test_rounding_in_bfloat16_clips_nothing(chat_model, train):
    policy = nudged_policy(model=chat_model, max_tokens=24, precision="bfloat16")
    method = METHODS["grpo"](clip_low=1e-4, clip_high=1e-4)
    [metrics] = train(Learner(CoinToss(steps=2, shots=0), policy, method, SETTINGS))
    assert metrics["grad_norm"] > 0 and metrics["clipped"] == 0


def test_a_finished_runs_model_is_freed_before_the_next_loads(chat_model):
    learner = Learner(
        CoinToss(), nudged_policy(model=chat_model, max_tokens=4), EveryToken(), SETTINGS
    )
    train_with_trl(learner)
    weights = weakref.ref(learner.policy.model.get_input_embeddings().weight)
    del learner
    load_language_policy(chat_model)
    assert weights() is None


@pytest.mark.parametrize("name", SEVEN_AND_PPO)
@pytest.mark.parametrize("device", DEVICES)
def test_a_gpu_gives_the_cpus_gradient(chat_model, device, name):
    found, _ = one_gradient(chat_model, name, train_with_trl, device=device, precision="float32")
    assert_same(found, one_gradient(chat_model, name, teaching_loop, device="cpu")[0], 1e-2)


@pytest.mark.parametrize(("generation", "expected"), [(7, torch.float32), (8, torch.bfloat16)])
def test_precision_follows_the_gpus_generation(monkeypatch, generation, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 5))
    assert hardware.choose_precision(torch.device("cuda")) == expected
    assert hardware.choose_precision(torch.device("cpu")) == torch.float32


def test_a_missing_gpu_and_a_bad_memory_setting_are_explained(chat_model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(CourseError, match="sees no cuda device.*--device cpu"):
        load_language_policy(chat_model, device="CUDA")
    monkeypatch.setenv("COURSE_WORKING_MEMORY", "4GB")
    with pytest.raises(CourseError, match="number of gigabytes"):
        hardware.working_bytes(torch.device("cpu"))


def test_a_prompt_beyond_the_context_is_named(tmp_path):
    policy = load_language_policy(save_chat_model(tmp_path, max_position_embeddings=200))
    with pytest.raises(CourseError, match="has room for 92 beside a completion of 108"):
        teaching_loop(Learner(WordProblems(), policy, EveryToken(), replace(SETTINGS, prompts=1)))


def test_pickled_weights_are_refused(tmp_path):
    from safetensors.torch import load_file

    weights = save_chat_model(tmp_path) / "model.safetensors"
    torch.save(load_file(weights), tmp_path / "pytorch_model.bin")
    weights.unlink()
    with pytest.raises(CourseError, match="weights as safetensors"):
        load_language_policy(tmp_path)


def test_a_models_own_code_is_never_run(tmp_path):
    config = json.loads((save_chat_model(tmp_path) / "config.json").read_bytes())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config), "utf-8")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", "utf-8")
    with pytest.raises(CourseError, match="never runs a model's own code"):
        load_language_policy(tmp_path)
    assert not (tmp_path / "ran").exists()
