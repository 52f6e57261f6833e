import random

import pytest
import torch

from course.chapters.experiments.learning_from_preferences import TASK, as_episodes, make_pairs
from course.credit.episode_level.rlhf import RLHF
from course.errors import CourseError
from course.policies import TablePolicy, load_language_policy
from course.rewards.comparisons import Comparison, Pair, training_pairs
from course.rewards.losses import (
    PAIR_LOSSES,
    bradley_terry_loss,
    dpo_loss,
    kl_divergence,
    optimal_policy,
)
from course.rewards.models import RewardModel
from course.rewards.rater import Rater, revisions
from course.tasks import Chain, fork_chain
from course.training import Learner, Settings, teaching_loop
from course.training.trl_fits import preference_trainer, reward_trainer
from course.truth import enumerate_episodes, gradient_of

CHAIN = Chain(4, ("+3", "*7", "+3", "+3"))


@pytest.fixture(scope="module")
def pairs():
    found = make_pairs("independent", 5)
    return [*found, found[0]._replace(rejected="so a) +3 x=1")]  # Unequal lengths need padding.


def trls_loss(trainer):
    return trainer.compute_loss(trainer.model, trainer.data_collator(list(trainer.train_dataset)))


def test_the_reward_loss_is_trls(pairs):
    model = RewardModel()
    theirs = trls_loss(reward_trainer(model, pairs, 1))
    ours = bradley_terry_loss(*(model.of_texts([p.prompt + p[i] for p in pairs]) for i in (1, 2)))
    assert ours.item() == pytest.approx(theirs.item(), abs=1e-6)
    assert abs(ours.item() - 0.6931) > 1e-3
    gradients = [torch.autograd.grad(loss, model.model.score.weight)[0] for loss in (ours, theirs)]
    assert torch.allclose(*gradients, atol=1e-5)


@pytest.mark.parametrize("loss", PAIR_LOSSES)
def test_the_preference_losses_and_their_gradients_are_trls(pairs, loss):
    policy = load_language_policy()
    trainer, batch = preference_trainer(policy, pairs, 1, loss, 0.4), as_episodes(policy, pairs)
    with torch.no_grad():  # At the start every log-ratio is zero, and any formula would pass.
        for weight in policy.trainable().values():
            weight += 0.1 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    ratios = (policy.logprobs(batch) - batch.logprobs).sum(dim=1).view(2, -1)
    ours, theirs = PAIR_LOSSES[loss](*ratios, 0.4), trls_loss(trainer)
    assert ratios.abs().max() > 0.5 and ours.item() == pytest.approx(theirs.item(), abs=1e-4)
    assert torch.allclose(gradient_of(ours, policy), gradient_of(theirs, policy), atol=1e-3)


@pytest.mark.parametrize("route", ["rl", "dpo"])
def test_both_routes_reach_the_closed_form_optimum(route):
    task, beta = fork_chain(4, 2, fork_reward=0.5), 0.7
    policy = TablePolicy(task)
    episodes, reference = enumerate_episodes(task, policy)
    best = optimal_policy(reference, episodes.rewards, beta)
    if route == "rl":
        method = RLHF(lambda batch: batch.rewards, beta)
        teaching_loop(Learner(task, policy, method, Settings(150, 4, 16, 0.05)))
    else:
        generator = torch.Generator().manual_seed(0)
        drawn = torch.randint(len(episodes), (2, 8000), generator=generator)
        first_wins = torch.bernoulli(
            (-episodes.rewards[drawn].diff(dim=0)).sigmoid(), generator=generator
        )
        ordered = drawn.where(first_wins.bool(), drawn.flip(0))
        optimizer = torch.optim.Adam(policy.parameters(), 0.05)
        for _ in range(150):
            optimizer.zero_grad()
            ratios = (policy.logprobs(episodes) - episodes.logprobs).sum(dim=1)
            dpo_loss(*ratios[ordered], beta).backward()
            optimizer.step()
    assert kl_divergence(reference, best) > 0.5
    assert kl_divergence(enumerate_episodes(task, policy)[1], best) < 0.005


def test_the_rule_for_awkward_comparisons():
    verdicts = [("a", "a ", "first"), ("a", "b", "Tie"), ("c", "d", "first"), ("c", "d", "second")]
    found = training_pairs(Comparison("p", *verdict) for verdict in verdicts)
    assert found[1:] == (1, 1, 2)
    assert sorted(found.pairs) == [Pair("p", *pair) for pair in ("ab", "ba", "cd", "dc")]
    with pytest.raises(CourseError, match="1 are ties, and 1 set a completion against itself"):
        training_pairs(Comparison("p", *verdict) for verdict in verdicts[:2])
    with pytest.raises(CourseError, match="Unknown verdict 'left'"):
        training_pairs([Comparison("p", "a", "b", "left")])


@pytest.mark.parametrize(
    ("results", "words", "utility"),
    [
        ([7, 9, 2, 5], ["so"], 2),
        ([7, 9, 2, 5], ["right", "so"], 4),
        ([7, 9, 2, 5], ["right"], -2),
        ([7, 1, 4, 7], ["so"], -1),
        ([7, 1, 4, 5], ["so"], 0),  # Two mistakes that cancel.
    ],
)
def test_the_raters_utility(results, words, utility):
    assert Rater().utility(CHAIN, TASK.write(CHAIN, results, words)) == utility


def test_the_rater_follows_bradley_terry(tiny):
    completions = [
        TASK.write(CHAIN, CHAIN.results, words) for words in (["right", *["so"] * 3], ["so"])
    ]
    two, rng = tiny.replay(TASK, CHAIN, completions), random.Random(0)
    verdicts = [Rater().compare(two, rng)[0].verdict for _ in range(2000)]
    assert verdicts.count("first") / 2000 == pytest.approx(0.731, abs=0.03)
    with pytest.raises(CourseError, match="group size of 2"):
        Rater().compare(tiny.replay(TASK, CHAIN, completions[:1]), rng)


def test_a_revision_changes_only_the_results(tiny):
    words = ["hmm", "so", "well", "now"]
    completions = [TASK.write(CHAIN, results, words) for results in ([7, 1, 4, 7], CHAIN.results)]
    [revised] = revisions(TASK, tiny.replay(TASK, CHAIN, completions))
    assert (revised.first, revised.second) == (completions[1], completions[0])
