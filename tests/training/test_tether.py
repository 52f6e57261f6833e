"""The stable recipe: that it ignores the credit's scale, and pulls towards the starting policy."""

from dataclasses import replace

import pytest
import torch
from support.learners import assert_same, gradients, nudged_policy

from course.credit.episode_level.grpo import RLOO
from course.credit.method import Method
from course.tasks import ArithmeticChains
from course.training import Learner, Settings, teaching_loop
from course.training.config import make_config
from course.training.learner import with_kl_penalty
from course.training.trl_trainer import train_with_trl

SETTINGS = Settings(steps=1, prompts=3, group_size=4, warmup_steps=0, max_grad_norm=1e9, tether=0.5)


class Silent(Method):
    def credit(self, episodes, context):
        return torch.zeros_like(episodes.logprobs)


def gradient(method, train=teaching_loop, settings=SETTINGS):
    return gradients(train, ArithmeticChains(4), method, settings)[0]


def test_a_case_worked_by_hand():
    credit, weights = torch.tensor([[3.0, -4.0, 50.0]]), torch.tensor([[0.5, 0.5, 0.0]])
    found = with_kl_penalty(credit, weights, torch.tensor([[1.0, -2.0, 0.0]]), 0.1)
    assert found[0, :2].tolist() == pytest.approx([3 / 12.5**0.5 - 0.1, -4 / 12.5**0.5 + 0.2])


def test_the_scale_of_the_credit_does_not_matter_to_either_trainer():
    class Louder(RLOO):
        def credit(self, episodes, context):
            return 1000 * super().credit(episodes, context)

    assert_same(gradient(Louder(), train_with_trl), gradient(RLOO()))


def test_without_any_credit_it_is_a_kl_penalty():
    penalised = gradient(Silent(beta=0.5, kl_estimator="k2"), settings=replace(SETTINGS, tether=0))
    assert_same(gradient(Silent()), penalised)


@pytest.mark.parametrize("train", [teaching_loop, train_with_trl])
def test_weight_decay_shrinks_the_adapter_even_with_no_gradient(short_task, train):
    policy = nudged_policy()
    before = [weight.detach().clone() for weight in policy.trainable().values()]
    settings = replace(SETTINGS, tether=0, learning_rate=0.1, weight_decay=0.5)
    train(Learner(short_task, policy, Silent(), settings))
    torch.testing.assert_close(list(policy.trainable().values()), [0.95 * w for w in before])


@pytest.mark.parametrize("task", ["arithmetic", "reasoning", "text_world"])
def test_every_tiny_model_has_the_stable_recipe_and_no_other_does(task):
    config = make_config("grpo", task)
    assert config.model_options["lora_layers"] == "last_mlp"
    assert config.settings.tether > 0 and config.settings.weight_decay > 0
    other = make_config("grpo", task, "some/model")
    assert other.settings.tether == other.settings.weight_decay == 0 and not other.model_options
