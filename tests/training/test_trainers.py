"""The teaching loop, our subclass of TRL's trainer, and TRL's own trainer must agree."""

from dataclasses import replace

import pytest
import torch
from support.episodes import SecondChance
from support.learners import assert_same, gradients, nudged_policy, record_gradients

from course.credit import CORE_METHODS, METHODS
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO, DrGRPO
from course.credit.gigpo import GiGPO
from course.credit.method import Method
from course.credit.oracle import Oracle
from course.credit.ppo import PPO
from course.errors import CourseError
from course.losses import policy_loss
from course.policies import load_language_policy
from course.tasks import ArithmeticChains, TextWorld
from course.training import Learner, Settings, teaching_loop
from course.training.config import make_config
from course.training.trl_trainer import stock_trainer, train_with_trl
from course.truth import exact_return

SETTINGS = Settings(steps=1, prompts=3, group_size=4, warmup_steps=0, max_grad_norm=1e9)
QUICK = {"sp3o": {"critic_warmup": 0}, "agentprm": {"problems": 2, "updates": 40}}


@pytest.mark.parametrize(("name", "micro_batches"), [("grpo", 1), *((n, 3) for n in CORE_METHODS)])
def test_trl_gives_the_loops_gradient(name, micro_batches):
    task, method = ArithmeticChains(4), METHODS[name](beta=0.1, **QUICK.get(name, {}))
    expected, _ = gradients(teaching_loop, task, method, SETTINGS)
    found, _ = gradients(
        train_with_trl, task, method, replace(SETTINGS, micro_batches=micro_batches)
    )
    assert_same(found, expected)


# Those that collect their own episodes, weigh tokens, or keep a model beside the policy.
@pytest.mark.parametrize("name", ["spo", "spo_tree", "int", "istar", "scar", "turn_ppo"])
def test_trl_gives_the_loops_gradient_for_the_further_methods(name):
    found, expected = (
        gradients(train, ArithmeticChains(4), METHODS[name](), SETTINGS)[0]
        for train in (train_with_trl, teaching_loop)
    )
    assert_same(found, expected)


@pytest.mark.parametrize(
    "method", [GRPO(beta=0.1), DrGRPO(), DAPO(), PPO()], ids=lambda m: type(m).__name__
)
def test_two_turns_with_a_varying_number_of_rows(method):
    settings = replace(SETTINGS, steps=3, learning_rate=1e-4)
    expected, learner = gradients(teaching_loop, SecondChance(), method, settings)
    rows = torch.tensor([0] + [row["environment_steps"] for row in learner.history]).diff()
    assert len(rows.unique()) > 1 and (rows % 4).any()
    for trainer in (train_with_trl, teaching_loop):
        found, _ = gradients(trainer, SecondChance(), method, replace(settings, micro_batches=4))
        assert_same(found, expected)


@pytest.mark.parametrize("name", ["grpo", "gigpo", "agentprm", "delta", "vineppo", "oracle"])
def test_trl_gives_the_loops_gradient_over_many_turns(name):
    options = (QUICK | {"vineppo": {"rollouts": 1, "step_cap": 4}}).get(name, {})
    task, method = (
        TextWorld(rooms=3, slip=0.1, history=int(name == "grpo")),
        METHODS[name](beta=0.1, **options),
    )
    expected, learner = gradients(teaching_loop, task, method, SETTINGS)
    found, _ = gradients(train_with_trl, task, method, replace(SETTINGS, micro_batches=3))
    assert learner.context.sampled[0].turns.max() == 19
    assert_same(found, expected)


@pytest.mark.parametrize("train", [train_with_trl, teaching_loop])
def test_observation_tokens_are_read_but_never_trained_on(train):
    """The gradient at the transformer's output is zero wherever it predicts the world's text."""
    policy, seen = nudged_policy(model="tiny-agent"), []

    def watch(module, args, kwargs, output):
        hidden = output.last_hidden_state
        if hidden.requires_grad:
            hidden.register_hook(lambda grad: seen.append((kwargs["input_ids"], grad)))

    policy.model.get_decoder().register_forward_hook(watch, with_kwargs=True)
    train(Learner(TextWorld(rooms=3, history=2), policy, GiGPO(beta=0.1), SETTINGS))
    [(ids, grad)], [cue] = seen, policy.encode(">")
    positions = torch.arange(ids.shape[1])
    # A completion follows the prompt's last cue. The completions shown in the history come before
    # it.
    in_completion = positions >= ((ids == cue) * positions).amax(dim=1, keepdim=True)
    moved = grad.abs().sum(dim=2) > 0
    assert (ids == cue).sum(dim=1).max() == 3
    assert not moved[~in_completion].any() and moved.any(dim=1).all()


def test_they_agree_on_the_dual_clip():
    settings = replace(SETTINGS, updates_per_batch=3, learning_rate=4e-3)
    method = GRPO(clip_high=1e-4, dual_clip=1.0002)
    expected, _ = gradients(teaching_loop, ArithmeticChains(4), method, settings)
    without, _ = gradients(teaching_loop, ArithmeticChains(4), GRPO(clip_high=1e-4), settings)
    assert (without - expected)[1].norm() > 0.05 * expected[1].norm()
    assert_same(gradients(train_with_trl, ArithmeticChains(4), method, settings)[0], expected, 1e-2)


def test_they_agree_when_tokens_are_clipped():
    method, settings = (
        GRPO(clip_low=0.01, clip_high=0.02),
        replace(SETTINGS, steps=2, updates_per_batch=3),
    )
    expected, loop = gradients(teaching_loop, ArithmeticChains(4), method, settings)
    found, trl = gradients(train_with_trl, ArithmeticChains(4), method, settings)
    assert len(found) == 6 and loop.history[0]["clipped"] > 0.01
    assert trl.history[0] == pytest.approx(loop.history[0], abs=1e-4)
    assert_same(found, expected, tolerance=1e-2)


def test_per_token_credit_survives_trls_trimming_of_micro_batches():
    class ByPosition(Method):
        def credit(self, episodes, context):
            return episodes.tokens.float().sin() + torch.arange(episodes.mask.shape[1]) / 10

    expected, _ = gradients(teaching_loop, SecondChance(), ByPosition(), SETTINGS)
    settings = replace(SETTINGS, micro_batches=6)
    assert_same(gradients(train_with_trl, SecondChance(), ByPosition(), settings)[0], expected)


@pytest.mark.filterwarnings("ignore:You are using 'rollout_func'")
@pytest.mark.parametrize("micro_batches", [1, 3])
@pytest.mark.parametrize(
    ("method", "scale"), [(GRPO(), "group"), (GRPO(average="token"), "group"), (DrGRPO(), "none")]
)
def test_the_unmodified_trainer_agrees_on_the_same_completions(method, scale, micro_batches):
    """Here TRL computes the rewards, the advantages and the average for itself."""
    task = ArithmeticChains(
        4, ask_for_tags=False
    )  # Completions with and without tags differ in length.
    settings = replace(SETTINGS, prompts=6)
    expected, learner = gradients(teaching_loop, task, method, settings)
    [episodes] = learner.context.sampled
    assert len(episodes.lengths.unique()) > 1

    def same_completions(prompts, trainer):
        completions = [
            t[mask].tolist() for t, mask in zip(episodes.tokens, episodes.mask, strict=True)
        ]
        return {
            "prompt_ids": episodes.prompt_ids.tolist(),
            "completion_ids": completions,
            "logprobs": None,
        }

    policy = nudged_policy()
    trainer = stock_trainer(
        task,
        policy,
        replace(settings, micro_batches=micro_batches),
        method.loss,
        problems=episodes.problems[::4],
        rollout_func=same_completions,
        scale_rewards=scale,
        shuffle_dataset=False,
    )
    trainer.create_optimizer()
    seen = record_gradients(trainer.optimizer, policy)
    trainer.train()
    assert_same(torch.stack(seen), expected)


@pytest.mark.parametrize("train", [teaching_loop, train_with_trl])
def test_a_batch_with_every_completion_masked_changes_nothing(train):
    learner = Learner(ArithmeticChains(4), load_language_policy(max_tokens=5), DAPO(), SETTINGS)
    [metrics] = train(learner)
    assert (metrics["truncated"], metrics["grad_norm"], metrics["loss"]) == (1, 0, 0)


@pytest.mark.parametrize("train", [teaching_loop, train_with_trl])
def test_costs_are_counted_and_a_callback_can_stop_the_run(train):
    settings = replace(SETTINGS, steps=9, updates_per_batch=2)
    learner = Learner(ArithmeticChains(2), load_language_policy(), Oracle(beta=0.1), settings)
    train(learner, lambda metrics: metrics["step"] == 2)
    assert (learner.step, learner.cost.episodes, learner.cost.generated_tokens) == (2, 24, 24 * 14)
    assert learner.cost.scored_tokens == 3 * learner.cost.generated_tokens


@pytest.mark.parametrize("model", ["table", "network"])
@pytest.mark.parametrize(
    "name", sorted(set(CORE_METHODS) - {"rredcot", "delta"})
)  # They need text.
def test_every_method_learns_the_fork_chain(name, model):
    learner = make_config(name, "fork_chain", model, steps=60).build()
    teaching_loop(learner)
    assert exact_return(learner.task, learner.policy) > 0.8


@pytest.mark.parametrize(
    ("credit", "message"),
    [
        (lambda episodes: episodes.rewards, r"Faulty.credit has shape \(12,\)"),
        (lambda episodes: episodes.logprobs * torch.nan, "Faulty.credit is nan"),
        (lambda episodes: None, "must be a tensor"),
    ],
)
def test_faulty_credit_is_named(tiny, short_task, credit, message):
    class Faulty(Method):
        def credit(self, episodes, context):
            return credit(episodes)

    with pytest.raises(CourseError, match=message):
        teaching_loop(Learner(short_task, tiny, Faulty(), SETTINGS))


def test_a_nan_gradient_never_reaches_the_weights():
    learner = make_config("grpo", "fork_chain").build()
    with pytest.raises(CourseError, match="no update was made"):
        teaching_loop(learner, loss_function=lambda *given: policy_loss(*given) * torch.nan)
    assert not learner.policy.logits.any()
