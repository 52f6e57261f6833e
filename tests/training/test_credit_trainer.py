"""`CreditGRPOTrainer` in a user's script: TRL's settings keep their meaning."""

import math
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file
from support.chat_models import QUICK, save_chat_model
from support.scripts import agent_script, rows, scattered, script, trained
from transformers import TrainerCallback

from course.credit import METHODS
from course.credit.agentprm import AgentPRM
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO
from course.credit.method import Method
from course.credit.ppo import PPO
from course.credit.rredcot import RREDCoT
from course.credit.vineppo import VinePPO
from course.errors import CourseError
from course.functional.grpo import grpo_advantages
from course.policies import Prefixes
from course.training.trl.script_episodes import Sampled, by_completion, turns_of

pytestmark = pytest.mark.filterwarnings("ignore:You are using")


class WithTrlsEpsilon(GRPO):
    def advantages(self, rewards, group_ids):
        return grpo_advantages(rewards, group_ids, eps=1e-4)


class Spy(Method):
    """Keeps what it is shown, and what `look` makes of it."""

    def __init__(self, look=lambda episodes, context: None):
        super().__init__()
        self.look = look

    def credit(self, episodes, context):
        self.episodes, self.found = episodes, self.look(episodes, context)
        return episodes.tokens.float()


def error_between(found, expected):
    found, expected = torch.cat(found.gradients), torch.cat(expected.gradients)
    assert expected.norm() > 0
    return (found - expected).norm() / expected.norm()


def patchy(completion_ids, level, **_):
    return [
        None if ids[0] % 3 == 0 else (n + sum(ids)) % 5
        for ids, n in zip(completion_ids, level, strict=True)
    ]


SCRIPTS = {
    "accumulation and a temperature": ({"temperature": 0.7}, {}),
    "two updates, a penalty and weights": (
        {"num_iterations": 2, "max_steps": 2, "beta": 0.1, "reward_weights": [1.0, 0.3]},
        {"reward_funcs": [scattered, patchy]},
    ),
    "unscored completions, and no adapter": (
        {"loss_type": "grpo", "importance_sampling_level": "sequence"},
        {"reward_funcs": patchy, "peft_config": None},
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_grpo_has_the_stock_trainers_gradient_and_logs(chat_model, tmp_path, name):
    config, arguments = SCRIPTS[name]
    stock, ours = (
        trained(script(chat_model, tmp_path, method, config, **arguments))
        for method in (None, GRPO())
    )
    assert error_between(ours, stock) < 1e-3  # TRL adds 1e-4 to the spread, and we 1e-6.
    theirs, own = stock.state.log_history[0], ours.state.log_history[0]
    assert all(
        own[k] == theirs[k] for k in theirs if k.startswith(("reward", "completions", "num"))
    )


def test_with_trls_epsilon_only_rounding_is_left(chat_model, tmp_path):
    stock, ours = (
        trained(script(chat_model, tmp_path, method, {"temperature": 0.7}))
        for method in (None, WithTrlsEpsilon())
    )
    assert error_between(ours, stock) < 1e-5


def test_with_tools_grpo_has_the_stock_trainers_gradient(tmp_path):
    stock, ours = (trained(agent_script(tmp_path, method)) for method in (None, GRPO()))
    assert error_between(ours, stock) < 1e-3


def test_each_token_gets_its_own_credit_at_the_scripts_temperature(chat_model, tmp_path):
    spy = Spy()
    trainer = trained(script(chat_model, tmp_path, spy, {"temperature": 0.6, "learning_rate": 0}))
    episodes, model = spy.episodes, trainer.model
    prompts = episodes.prompt_ids.shape[1]
    seen = torch.cat([episodes.prompt_mask, episodes.mask], dim=1)
    ids = torch.cat([episodes.prompt_ids, episodes.tokens], dim=1)
    logits = model(input_ids=ids, attention_mask=seen).logits[:, prompts - 1 : -1] / 0.6
    logprobs = logits.log_softmax(dim=2).gather(2, episodes.tokens[..., None])[..., 0]
    torch.testing.assert_close(episodes.logprobs, logprobs * episodes.mask, atol=1e-4, rtol=0)
    (-(logprobs * episodes.tokens)[episodes.mask].mean()).backward()
    expected = torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])
    assert (trainer.gradients[0] - expected).norm() < 1e-4 * expected.norm()
    [first, *_] = trainer.transcripts()
    assert first["turns"][0]["credit"] == episodes.tokens[0, episodes.mask[0]].tolist()


def test_rollouts_are_sampled_and_scored_as_the_scripts_completions_are(chat_model, tmp_path):
    calls = []

    async def by_level(completions, level, log_metric, **_):
        calls.append(completions)
        log_metric("calls", len(calls))
        return [float(n) for n in level]

    def look(episodes, context):
        return context.rollouts(episodes, Prefixes(torch.tensor([0, 4]), torch.tensor([0, 5])), 5)

    spy, greedy = Spy(look), {"top_k": 1, "reward_weights": [2.0, 10.0]}
    trainer = trained(script(chat_model, tmp_path, spy, greedy, reward_funcs=[scattered, by_level]))
    # With top_k=1 every ending is the completion's own, which the same functions must pay the same.
    torch.testing.assert_close(spy.found, spy.episodes.rewards[[0, 4], None].expand(2, 5))
    assert spy.found[0, 0] != spy.found[1, 0] and calls[1][0] == calls[0][0]
    log = trainer.state.log_history[0]
    assert log["calls"] == 1 and log["credit/generated_tokens"] == 5 * (12 + 7)
    assert log["num_tokens"] == spy.episodes.prompt_mask.sum() + spy.episodes.mask.sum()


def test_rollouts_stay_inside_a_short_context(tmp_path):
    model = save_chat_model(tmp_path / "model", "gpt2", template="", max_position_embeddings=64)

    def look(episodes, context):
        row = int(episodes.lengths.argmax())
        assert episodes.prompt_ids.shape[1] + 23 + 24 > 64
        return context.rollouts(
            episodes, Prefixes(torch.tensor([row] * 2), torch.tensor([0, 23])), 2
        )

    spy, config = Spy(look), {"max_completion_length": 24}
    trained(script(model, tmp_path, spy, config, train_dataset=rows(chat=False)))
    assert spy.found.isfinite().all()


@pytest.mark.parametrize("name", ["vineppo", "rredcot", "sp3o", "delta"])
@pytest.mark.parametrize("kind", ["chat, with an adapter", "plain text, without"])
def test_each_single_turn_method_gives_credit_that_varies_in_a_completion(
    chat_model, tmp_path, name, kind
):
    model, arguments = chat_model, {}
    if kind.startswith("plain"):
        model = save_chat_model(tmp_path / "model", "gpt2", template="")
        arguments = {"train_dataset": rows(chat=False), "peft_config": None}
    method = METHODS[name](**QUICK.get(name, {}))
    config = {"max_steps": 2, "max_completion_length": 24, "activation_checkpointing": True}
    trainer = trained(script(model, tmp_path, method, config, **arguments))
    assert all(gradient.norm() > 0 for gradient in trainer.gradients)
    assert any(len(set(t["turns"][0]["credit"])) > 1 for t in trainer.transcripts())


def test_a_tools_words_part_the_turns_and_get_no_credit():
    attempts = [
        Sampled({}, [9], [1, 2, 3, 4, 5, 6], [1, 1, 0, 0, 0, 1], 1.0),
        Sampled({}, [9], [1, 7], [1, 0], 0.0),
        Sampled({}, [9], [1], [1], 1.0),  # Its only rival has no reward.
        Sampled({}, [9], [1], [1], math.nan),
    ]
    turns = turns_of(attempts, group_size=2)
    assert turns == [(0, 0, 0, 0, 2), (0, 1, 2, 5, 6), (1, 0, 0, 0, 1)]
    credit = torch.tensor([[1.0, 2.0], [3.0, 9.0], [4.0, 9.0]])
    assert by_completion(credit, turns, attempts).tolist() == [
        [1, 2, 0, 0, 0, 3],
        [4, 0, 0, 0, 0, 0],
        *[[0] * 6] * 2,
    ]


def test_gigpo_compares_the_turns_that_follow_the_same_answer_from_a_tool(tmp_path):
    config = {"num_generations": 16, "per_device_train_batch_size": 8}
    trainer = trained(agent_script(tmp_path, GiGPO(episode_weight=0, mode="mean_norm"), config))
    turns = [turn for transcript in trainer.transcripts() for turn in transcript["turns"][1:]]
    in_the_pantry = [turn for turn in turns if "pantry" in turn["prompt"]]
    assert sum(turn["credit"][0] for turn in in_the_pantry) == pytest.approx(0, abs=0.02)
    assert "blue" in max(in_the_pantry, key=lambda turn: turn["credit"][0])["tokens"]


def test_agentprm_fits_its_scorer_on_episodes_with_tools(tmp_path):
    trainer = trained(agent_script(tmp_path, AgentPRM(problems=1, updates=4, per_turn=True)))
    log = trainer.state.log_history[0]
    assert log["credit/generated_tokens"] > 16 * 6 and trainer.gradients[0].norm() > 0
    assert any(len({turn["credit"][0] for turn in t["turns"]}) > 1 for t in trainer.transcripts())


class Killed(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if state.global_step == 3:
            raise KeyboardInterrupt


def test_a_killed_run_resumes_with_its_critic(chat_model, tmp_path):
    def run(folder, **arguments):
        config = {"max_steps": 4, "save_strategy": "steps", "save_steps": 2}
        return script(chat_model, tmp_path / folder, PPO(critic_rate=0.01), config, **arguments)

    trained(run("whole"))
    with pytest.raises(KeyboardInterrupt):
        run("broken", callbacks=[Killed()]).train()
    trained(run("broken"), resume_from_checkpoint=True)
    for file in ("adapter_model.safetensors", "credit_method.safetensors"):
        whole, broken = (
            load_file(tmp_path / f / "checkpoint-4" / file) for f in ("whole", "broken")
        )
        torch.testing.assert_close(broken, whole, atol=1e-6, rtol=0)
    assert whole["method/weight"].any()
    with pytest.raises(CourseError, match="trained with PPO, not GRPO"):
        script(chat_model, tmp_path / "whole", GRPO()).train(resume_from_checkpoint=True)


def test_evaluation_streams_and_logged_completions_work(chat_model, tmp_path):
    from pyarrow.parquet import read_table

    config = {"log_completions": True, "num_completions_to_print": 0}
    data = {"train_dataset": rows().to_iterable_dataset(), "eval_dataset": rows().select([0, 1])}
    trainer = trained(script(chat_model, tmp_path, RREDCoT(), config, **data))
    logged = read_table(tmp_path / "completions/completions_00001.parquet")["advantage"]
    credits = [fmean(t["turns"][0]["credit"]) for t in trainer.transcripts()]
    assert logged.to_pylist() == pytest.approx(credits, abs=0.01)
    assert 0 < trainer.evaluate()["eval_reward"] < 1


@pytest.mark.parametrize(
    ("method", "config", "arguments", "message"),
    [
        (VinePPO, {}, {}, r"with brackets"),
        (VinePPO(), {"importance_sampling_level": "sequence"}, {}, "erase each token's credit"),
        (GRPO(), {"scale_rewards": "none"}, {}, r"use method=DrGRPO\(\)"),
        (GRPO(beta=0.04), {}, {}, "Add beta=0.04 there"),
        (GRPO(average="constant"), {}, {}, "Add loss_type='dr_grpo' there"),
        (DAPO(), {}, {}, "Set dynamic_sampling=False"),
        (RREDCoT(), {}, {"reference_column": "working"}, "'working'.*only: prompt, solution"),
        (RREDCoT(), {}, {"reference_column": "level"}, "part=answer"),
    ],
)
def test_what_cannot_work_is_refused_before_training(
    chat_model, tmp_path, method, config, arguments, message
):
    with pytest.raises(CourseError, match=message):
        script(chat_model, tmp_path, method, config, **arguments)


def test_rollouts_are_refused_where_there_are_tools(tmp_path):
    with pytest.raises(CourseError, match="VinePPO cannot run with tools"):
        agent_script(tmp_path, VinePPO())


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda columns: [1.0], "'mine' returned 1 rewards, but 8"),
        (lambda columns: None, "'mine' returned None. Return a list"),
        (lambda columns: [math.inf] * 8, "'mine' returned infinity"),
    ],
)
def test_a_faulty_reward_function_is_named_and_the_checkpoint_stays(
    chat_model, tmp_path, returned, message
):
    def mine(trainer_state, **columns):
        return returned(columns) if trainer_state.global_step else scattered(**columns)

    config = {"max_steps": 2, "save_strategy": "steps", "save_steps": 1}
    with pytest.raises(ValueError, match=message):
        script(chat_model, tmp_path, PPO(), config, reward_funcs=mine).train()
    resumed = trained(script(chat_model, tmp_path, PPO(), config), resume_from_checkpoint=True)
    assert len(resumed.gradients) == 1


def test_a_missing_column_is_named_with_its_function(chat_model, tmp_path):
    def mine(completions, answer, **_):
        return [0.0] * len(completions)

    with pytest.raises(TypeError, match=r"mine\(\) missing .* 'answer'"):
        script(chat_model, tmp_path, GRPO(), reward_funcs=mine).train()


def test_a_batch_that_nothing_scores_changes_nothing(chat_model, tmp_path):
    trainer = script(chat_model, tmp_path, VinePPO(), reward_funcs=lambda **_: [math.nan] * 8)
    assert not trained(trainer).gradients[0].any()


@pytest.mark.weekly
@pytest.mark.parametrize("adapter", [{}, {"peft_config": None}], ids=["lora", "whole"])
def test_every_method_runs_or_is_refused_at_once(chat_model, tmp_path, adapter):
    running = []
    for name, kind in METHODS.items():
        method = kind(**QUICK.get(name, {}))
        try:
            trainer = script(chat_model, tmp_path, method, {"max_steps": 2}, **adapter)
        except CourseError as refusal:
            assert f"{kind.__name__} cannot run" in str(refusal)
        else:
            assert len(trained(trainer).gradients) == 2
            running.append(name)
    assert len(running) >= 27


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("gspo", {"importance_sampling_level": "sequence", "epsilon": 3e-4, "epsilon_high": 4e-4}),
        ("cispo", {"loss_type": "cispo", "epsilon_high": 5.0}),
    ],
)
def test_a_method_that_is_a_loss_names_the_settings_that_it_needs(
    chat_model, tmp_path, name, config
):
    with pytest.raises(CourseError) as refusal:
        script(chat_model, tmp_path, METHODS[name]())
    assert all(f"{key}={value!r}" in str(refusal.value) for key, value in config.items())
    assert trained(script(chat_model, tmp_path, METHODS[name](), config)).gradients[0].any()


def test_stepagent_is_refused_before_training(chat_model, tmp_path):
    with pytest.raises(CourseError, match="StepAgent cannot run"):
        script(chat_model, tmp_path, METHODS["stepagent"]())


def test_a_second_policy_learns_apart_from_the_first(chat_model, tmp_path):
    class WithoutCredit(METHODS["istar"]):
        def credit(self, episodes, context):
            return torch.zeros(episodes.mask.shape)

    trainer = trained(script(chat_model, tmp_path, method := WithoutCredit()))
    assert all(w.any() for name, w in method.auxiliary.weights.items() if "lora_B" in name)
    assert not trainer.gradients[0].any()
