"""In a user's script a method changes the advantages, and nothing else."""

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from support.chat_models import QUICK, SEVEN_AND_PPO
from support.scripts import QUIET, SMALL, rows, scattered, script, trained
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig

from course.credit import METHODS
from course.credit.delta import DelTA
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO
from course.credit.further.implicit_rewards import PRL, IStar
from course.credit.method import Method
from course.credit.sp3o import SP3O
from course.errors import CourseError
from course.policies import Prefixes
from course.training import CreditGRPOTrainer

pytestmark = pytest.mark.filterwarnings("ignore:You are using")


class Spy(Method):
    def __init__(self, look=lambda episodes, context: None):
        super().__init__()
        self.look = look

    def credit(self, episodes, context):
        self.episodes, self.found = episodes, self.look(episodes, context)
        return torch.zeros(episodes.mask.shape)


def assert_same_gradient(found, expected):
    found, expected = torch.cat(found.gradients), torch.cat(expected.gradients)
    assert expected.norm() > 0 and (found - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("name", SEVEN_AND_PPO)
def test_trl_logs_and_the_method_sees_the_users_own_rewards(chat_model, tmp_path, name):
    trainer = trained(script(chat_model, tmp_path, METHODS[name](**QUICK.get(name, {}))))
    episodes, _ = trainer.feed.latest
    ids = [row[mask].tolist() for row, mask in zip(episodes.tokens, episodes.mask, strict=True)]
    own = torch.tensor(scattered(ids))
    assert episodes.truncated.any()
    torch.testing.assert_close(episodes.rewards, own)
    assert trainer.state.log_history[0]["reward"] == pytest.approx(float(own.mean()))


def ragged(prompts, trainer):
    """Completions of four lengths, of which the longest is cut short."""
    completions = [[50 + i] * (3 * (i % 4) + 2) + [1 if i % 4 < 3 else 9] for i in range(8)]
    return {"prompt_ids": [[70, 71]] * 8, "completion_ids": completions, "logprobs": None}


@pytest.mark.parametrize("masked", [False, True])
def test_dapo_and_delta_add_no_penalty_and_no_mask(chat_model, tmp_path, masked):
    def run(method):
        config = {"mask_truncated_completions": masked}
        return trained(script(chat_model, tmp_path, method, config, rollout_func=ragged))

    stock = run(None)
    assert_same_gradient(run(DAPO(dynamic_sampling=False)), stock)
    assert_same_gradient(run(DelTA(lam_min=1, lam_max=1)), stock)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (DelTA(overlong_buffer=0.2), "get_soft_overlong_punishment"),
        (DelTA(mask_truncated=True), "mask_truncated_completions=True"),
    ],
)
def test_a_rule_on_length_that_is_asked_for_is_sent_to_trl(chat_model, tmp_path, method, message):
    with pytest.raises(CourseError, match=message):
        script(chat_model, tmp_path, method)


def test_a_turn_that_ends_at_a_stop_string_is_not_truncated(chat_model, tmp_path):
    def two_turns(prompts, trainer):
        completions = [[50, 51, 60, 61, 52 + i % 4, 1] for i in range(8)]
        found = {"prompt_ids": [[70, 71]] * 8, "completion_ids": completions, "logprobs": None}
        return found | {"env_mask": [[1, 1, 0, 0, 1, 1]] * 8}

    trainer = trained(script(chat_model, tmp_path, DelTA(), rollout_func=two_turns))
    episodes, credit = trainer.feed.latest
    assert not episodes.truncated.any() and credit[episodes.turns == 0].any()


def test_the_critic_is_warmed_before_the_users_first_step(chat_model, tmp_path):
    method = SP3O(critic_warmup=2)
    trainer = trained(script(chat_model, tmp_path, method))
    updates = int(method.auxiliary.optimizer.state[method.critic.weight]["step"])
    assert trainer.gradients[0].any() and updates == 3 * method.critic_updates
    assert trainer.state.log_history[0]["credit/generated_tokens"] > 0


def test_mixed_precision_is_not_taken_for_credit(chat_model, tmp_path):
    def nothing(completions, **_):
        return [0.0] * len(completions)

    config = {"bf16": True, "max_steps": 2}
    try:
        trainer = trained(script(chat_model, tmp_path, IStar(), config, reward_funcs=nothing))
        assert hasattr(trainer.model, "_original_forward") and not trainer.feed.latest[1].any()
    finally:
        GRPOConfig(str(tmp_path), **QUIET)  # accelerate keeps the precision for the process.
    with pytest.raises(CourseError, match="float32"):
        script(chat_model, tmp_path, IStar(), {"model_init_kwargs": {"dtype": "bfloat16"}})


def test_a_reward_for_the_format_is_no_success(chat_model, tmp_path):
    def accuracy(completions, **_):
        return [float(i % 2) for i in range(len(completions))]

    def tidy(completions, **_):
        return [float(i % 4 != 3) for i in range(len(completions))]

    trained(script(chat_model, tmp_path, spy := Spy(), reward_funcs=[tidy, accuracy]))
    assert spy.episodes.success.tolist() == [False, True, False, False] * 2
    named = {"reward_funcs": [tidy, accuracy], "is_success": lambda r: r["accuracy"] == 1}
    trained(script(chat_model, tmp_path, spy, **named))
    assert spy.episodes.success.tolist() == [False, True] * 4


@pytest.fixture
def with_adapter(chat_model, tmp_path):
    load = AutoModelForCausalLM.from_pretrained
    lora = LoraConfig(target_modules="all-linear", task_type="CAUSAL_LM", init_lora_weights=False)
    get_peft_model(load(chat_model), lora).save_pretrained(tmp_path / "adapter")

    def make(method, is_trainable, **config):
        return CreditGRPOTrainer(
            PeftModel.from_pretrained(
                load(chat_model), tmp_path / "adapter", is_trainable=is_trainable
            ),
            method=method,
            reward_funcs=scattered,
            train_dataset=rows(),
            processing_class=AutoTokenizer.from_pretrained(chat_model),
            args=GRPOConfig(str(tmp_path), **QUIET | SMALL | config),
        )

    return make


@pytest.mark.parametrize(("method", "beta"), [(GRPO(), 0.04), (PRL(), 0.0)])
def test_a_frozen_adapter_is_refused(with_adapter, method, beta):
    with pytest.raises(CourseError, match="is_trainable=True"):
        with_adapter(method, False, beta=beta)


def test_the_reference_policy_has_the_adapter_that_was_loaded(with_adapter):
    gaps = []

    class Watching(GRPO):
        def credit(self, episodes, context):
            gaps.append((context.score(episodes, reference=True) - episodes.logprobs).abs().max())
            return super().credit(episodes, context)

    with_adapter(Watching(), True, max_steps=2).train()
    assert gaps[0] < 1e-4 < gaps[1]


@pytest.fixture
def vllm_server(monkeypatch):
    """As TRL's server, it reads one prompt of each group. A stop string ends it after 3 tokens."""

    class StandIn:
        def __init__(self, **_):
            pass

        def sync_weights(self):
            pass

        def generate(self, prompts, num_generations, **_):
            read = [p for p in prompts[::num_generations] for _ in range(num_generations)]
            completions = [[50 + i % 5, 60, 10 + sum(p) % 300] for i, p in enumerate(read)]
            return read, completions, [[[-1.0]] * 3] * len(read), None, None

    monkeypatch.setattr("trl.trainer.grpo_trainer.VLLMGeneration", StandIn)
    return {"use_vllm": True, "num_generations": 6, "per_device_train_batch_size": 6}


def test_under_vllm_a_rollout_ends_at_a_stop_string(chat_model, tmp_path, vllm_server):
    spy = Spy(lambda e, c: c.rollouts(e, Prefixes(torch.tensor([0]), torch.tensor([1])), 2))
    trainer = trained(script(chat_model, tmp_path, spy, vllm_server))
    assert trainer.state.log_history[0]["credit/generated_tokens"] == 2 * 3


def test_under_vllm_a_methods_own_episodes_answer_their_prompts(chat_model, tmp_path, vllm_server):
    def look(episodes, context):
        context.group_size = 16
        return context.sample(4)

    trained(script(chat_model, tmp_path, spy := Spy(look), vllm_server))
    checksums = (spy.found.prompt_ids * spy.found.prompt_mask).sum(dim=1) % 300
    assert len(checksums.unique()) > 1 and spy.found.tokens[:, 2].equal(10 + checksums)
