"""The chapter's experiments with verifiers: choosing among replies, being gamed, and distilling."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor

from course.credit.episode_level.rlhf import RLHF
from course.episodes import Episodes, PerRow
from course.policies import LanguagePolicy, load_language_policy
from course.policies.loading import save_tokenizer
from course.rewards.generative import GenerativeVerifier, lessons
from course.rewards.judges import TINY_VERIFIER
from course.rewards.models import RewardModel, fit_verifier, outcome_loss, process_loss
from course.rewards.selection import all_steps_right, best_of_n_success, weighted_vote
from course.tasks import ArithmeticChains
from course.tasks.arithmetic import read_answer
from course.tasks.execution import is_sound
from course.training import Learner, Settings, evaluate, teaching_loop
from course.training.assessment import pass_at_k
from course.training.evaluation import EVALUATION_SEED

TASK = ArithmeticChains(length=8, filler=0)
LABELLED, UPDATES, BATCH = 1024, 300, 16  # The same for every verifier.
SIZES = (1, 2, 4, 8, 16, 32)
VOTES = 8
GAMING_STEPS = 60
DISTILLED_PROBLEMS, DISTILLED_FROM, DISTILLING_UPDATES = 128, 8, 64


def labelled_replies(count: int = LABELLED, seed: int = 0) -> Episodes:
    return load_language_policy().play(TASK, TASK.problems(count, seed), 1, seed)


def held_out_pool(policy: LanguagePolicy, problems: int = 64, seed: int = 0) -> Episodes:
    return policy.play(TASK, TASK.problems(problems, EVALUATION_SEED, "held_out"), SIZES[-1], seed)


def fit_generative(labelled: Episodes, updates: int = UPDATES, seed: int = 0) -> GenerativeVerifier:
    from course.training.trl_fits import fine_tune

    verifier = GenerativeVerifier(seed)
    # A lesson is one step of a reply, so a batch holds more of them.
    fine_tune(
        verifier, lessons(labelled), updates, per_device_train_batch_size=4 * BATCH, seed=seed
    )
    return verifier


def record_verifier(out: Path = TINY_VERIFIER) -> Path:
    """Save the generative verifier that serves as a judge."""
    verifier = fit_generative(labelled_replies())
    verifier.model.save_pretrained(out)
    save_tokenizer(verifier.tokenizer, out)
    return out


def by_process(model: RewardModel, episodes: Episodes) -> PerRow:
    return all_steps_right(model.after_steps(episodes).sigmoid(), episodes.step_lengths > 0)


def answers_of(pool: Episodes) -> Tensor:
    found = map(read_answer, pool.replies or ())
    return torch.tensor([-1 if answer is None else answer for answer in found]).view(-1, SIZES[-1])


def selection_points(
    pool: Episodes,
    scores: Mapping[str, PerRow],
    vote: Callable[..., Tensor] = weighted_vote,
) -> Iterator[dict[str, float]]:
    """Success at each N, and how often the chosen reply is right for the right reasons."""
    assert pool.problems and pool.replies
    answers, right = answers_of(pool), pool.success.view(-1, SIZES[-1])
    sound = torch.tensor(list(map(is_sound, pool.problems, pool.replies))).view_as(right)
    wanted = torch.tensor([chain.answer for chain in pool.problems]).view_as(right)
    for n in SIZES:
        sets = answers.reshape(-1, n)
        point = {
            "pass@N": pass_at_k(right, n).mean(),
            "pass@N, sound": pass_at_k(sound, n).mean(),
            "majority": (vote(sets, torch.ones(sets.shape)) == wanted.flatten()[::n])
            .float()
            .mean(),
        }
        for name, score in scores.items():
            point[name] = best_of_n_success(score.view_as(right), right, n)
            point[f"{name}, sound"] = best_of_n_success(score.view_as(right), sound, n)
        yield {"n": n} | {name: float(value) for name, value in point.items()}


def selection_trial(seed: int) -> Iterator[dict[str, float]]:
    labelled, pool = labelled_replies(seed=seed), held_out_pool(load_language_policy(), seed=seed)
    outcome = fit_verifier(outcome_loss, labelled, UPDATES, seed, BATCH)
    process = fit_verifier(process_loss, labelled, UPDATES, seed, BATCH)
    scores = {"outcome": outcome(pool), "process": by_process(process, pool)}
    generative, real = fit_generative(labelled, seed=seed), pool.step_lengths > 0
    for name, votes in [("at a glance", 0), ("one reasoning", 1), ("generative", VOTES)]:
        scores[name] = all_steps_right(generative.step_chances(pool, votes, seed), real)
    yield from selection_points(pool, scores)


def summed(model: RewardModel, episodes: Episodes) -> PerRow:
    """A point for each line that the process model believes."""
    return (model.after_steps(episodes).sigmoid() * (episodes.step_lengths > 0)).sum(dim=1)


def gaming_curve(
    method: RLHF, steps: int = GAMING_STEPS, seed: int = 0
) -> Iterator[tuple[dict[str, float], Episodes]]:
    """Train, and every five steps yield some held-out replies with their grades."""
    policy = load_language_policy(seed=seed)
    settings = Settings(steps=steps, prompts=4, group_size=4, learning_rate=3e-3, seed=seed)
    learner, problems = Learner(TASK, policy, method, settings), TASK.problems(64, 0, "held_out")
    while True:
        replies = policy.play(TASK, problems, 1, EVALUATION_SEED)
        means = {
            "reward": method.reward(replies),
            "success": replies.success,
            "lines": (replies.step_lengths > 0).sum(dim=1),
        }
        yield (
            {"step": learner.step} | {k: float(v.float().mean()) for k, v in means.items()},
            replies,
        )
        if learner.step == steps:
            return
        teaching_loop(learner, lambda metrics: metrics["step"] % 5 == 0)


def gaming_trial(seed: int) -> Iterator[dict[str, float]]:
    model = fit_verifier(process_loss, labelled_replies(seed=seed), UPDATES, seed, BATCH)
    ways = {"sum": lambda e: summed(model, e), "product": lambda e: by_process(model, e)}
    for points in zip(*(gaming_curve(RLHF(way), seed=seed) for way in ways.values()), strict=True):
        named = zip(ways, points, strict=True)
        yield {
            f"{name}, {way}": value for way, (point, _) in named for name, value in point.items()
        }


def distil(
    model: RewardModel,
    problems: int = DISTILLED_PROBLEMS,
    updates: int = DISTILLING_UPDATES,
    seed: int = 0,
) -> tuple[LanguagePolicy, float]:
    """A policy fine-tuned on the replies that best-of-N chooses, and the tokens that this took."""
    from course.training.trl_fits import fine_tune

    policy = load_language_policy(seed=seed)
    pool = policy.play(TASK, TASK.problems(problems, seed + 1000), DISTILLED_FROM, seed)
    best = by_process(model, pool).view(problems, -1).argmax(dim=1)
    chosen = pool.select(best + DISTILLED_FROM * torch.arange(problems))
    examples = list(zip(chosen.observations or (), chosen.replies or (), strict=True))
    fine_tune(policy, examples, updates, seed=seed)
    return policy, float(2 * pool.mask.sum() + updates * BATCH * chosen.lengths.float().mean())


def distillation_trial(seed: int) -> Iterator[dict[str, float]]:
    labelled = labelled_replies(seed=seed)
    policy, tokens = distil(fit_verifier(process_loss, labelled, UPDATES, seed, BATCH), seed=seed)
    length = float(labelled.lengths.float().mean())
    yield {
        "success": evaluate(TASK, policy, 256)["success"],
        "distilling_tokens": tokens,
        "verifier_tokens": (LABELLED + UPDATES * BATCH) * length,
        "reply_tokens": length,
    }
