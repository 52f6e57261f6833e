"""16 · Learning from preferences: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

import random
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.episode_level.grpo import RLOO
from course.credit.episode_level.rlhf import RLHF
from course.credit.method import Method
from course.episodes import Episodes
from course.errors import one_of
from course.experiments.studies import Arm, Study
from course.plumbing.optimizers import descend
from course.policies import LanguagePolicy, load_language_policy
from course.policies.tabular import TablePolicy
from course.rewards.comparisons import Pair, training_pairs
from course.rewards.models import RewardModel
from course.rewards.rater import ARITHMETIC_ONLY, Rater, revisions
from course.tasks import ArithmeticChains
from course.tasks.tabular import TabularTask
from course.training import Learner, Settings, evaluate, teaching_loop
from course.training.evaluation import EVALUATION_SEED
from course.truth.enumeration import enumerate_episodes

TASK = ArithmeticChains(length=4)
COMPARISONS, REWARD_UPDATES, RL_STEPS = 4096, 400, 70
PAIRS, PAIR_UPDATES, PAIR_BATCH, PAIR_BETA = 1024, 128, 8, 0.5
KINDS_OF_PAIRS = ("independent", "reworded", "revised")


def new_policy(seed: int = 0) -> LanguagePolicy:
    """With its output layer frozen, the tiny model can hardly change which filler word it uses.

    TRL refuses an adapter on that layer, so this policy is for the teaching loop.
    """
    return load_language_policy(seed=seed, lora_head=True)


def held_out_completions(policy: LanguagePolicy, count: int = 128) -> Episodes:
    return policy.play(TASK, TASK.problems(count, EVALUATION_SEED, "held_out"), 1, EVALUATION_SEED)


def rlhf_curve(
    method: Method, model: RewardModel, steps: int = RL_STEPS, seed: int = 0
) -> Iterator[tuple[dict[str, float], LanguagePolicy]]:
    """Train, and every five steps yield the policy with its grades. Rewards are gains."""
    policy, start = new_policy(seed), None
    learner = Learner(TASK, policy, method, Settings(steps=steps, seed=seed))
    while True:
        completions = held_out_completions(policy)
        means = torch.stack([model(completions).mean(), Rater().utilities(completions).mean()])
        start = means if start is None else start
        learned, true = (means - start).tolist()
        kl = float(
            (completions.logprobs - policy.reference_logprobs(completions)).sum(dim=1).mean()
        )
        yield {"step": learner.step, "kl": kl, "learned": learned, "true": true}, policy
        if learner.step == steps:
            return
        teaching_loop(learner, lambda metrics: metrics["step"] % 5 == 0)


def hacking_trial(seed: int, penalties: Sequence[float]) -> Iterator[dict[str, float]]:
    """Fit a reward model, and train against it once with each penalty."""
    from course.training.trl_fits import fit_reward_model

    completions = new_policy().play(TASK, TASK.problems(COMPARISONS, seed), 2, seed)
    pairs = training_pairs(Rater().compare(completions, random.Random(seed))).pairs
    model = fit_reward_model(pairs, REWARD_UPDATES, seed)
    runs = [rlhf_curve(RLHF(model, penalty), model, seed=seed) for penalty in penalties]
    for points in zip(*runs, strict=True):
        named = zip(penalties, points, strict=True)
        yield {
            f"{name} at {b:g}": value for b, (point, _) in named for name, value in point.items()
        }


def make_pairs(kind: str, count: int = PAIRS, seed: int = 0) -> list[Pair]:
    """The rater here cares only for arithmetic, as the reviser does."""
    kind, rng = one_of("kind of pairs", kind, KINDS_OF_PAIRS), random.Random(seed)
    problems = TASK.problems(count if kind == "independent" else 2 * count + 8, seed)
    completions = new_policy().play(TASK, problems, 2, seed)
    if kind == "independent":
        return training_pairs(ARITHMETIC_ONLY.compare(completions, rng)).pairs
    found = training_pairs(revisions(TASK, completions, rng if kind == "reworded" else None)).pairs
    return rng.sample(found, min(count, len(found)))


def as_episodes(policy: LanguagePolicy, pairs: Sequence[Pair]) -> Episodes:
    """The chosen completions and then the rejected ones, with their log-probabilities now.

    Ungraded.
    """
    prompts = [policy.encode(pair.prompt) for pair in pairs] * 2
    return policy.ungraded(prompts, [p.chosen for p in pairs] + [p.rejected for p in pairs])


class PairWatch:
    """Measures how the first pairs' log-probabilities have moved, and held-out success."""

    def __init__(self, policy: LanguagePolicy, pairs: Sequence[Pair], problems: int = 256) -> None:
        self.policy, self.problems = policy, problems
        self.shown, self.points = as_episodes(policy, pairs[:64]), list[dict[str, float]]()
        self(0)

    @torch.no_grad()
    def __call__(self, update: int) -> None:
        if update % 16 == 0:
            moved = (self.policy.logprobs(self.shown) - self.shown.logprobs).sum(dim=1)
            chosen, rejected = moved.view(2, -1).mean(dim=1).tolist()
            success = evaluate(TASK, self.policy, self.problems)["success"]
            self.points.append(
                {"update": update, "chosen": chosen, "rejected": rejected, "success": success}
            )


def preference_trial(seed: int, loss: str, data: str) -> Iterator[dict[str, float]]:
    from course.training.trl_fits import AfterEachUpdate, preference_trainer

    policy, pairs = load_language_policy(seed=seed), make_pairs(data, seed=seed)
    trainer = preference_trainer(
        policy,
        pairs,
        PAIR_UPDATES,
        loss,
        PAIR_BETA,
        per_device_train_batch_size=PAIR_BATCH,
        seed=seed,
    )
    trainer.add_callback(AfterEachUpdate(watch := PairWatch(policy, pairs)))
    trainer.train()
    yield from watch.points


class Penalised(RLOO):
    """RLOO on `penalise(rewards, logprobs, reference_logprobs, beta)`."""

    def __init__(self, reward: Callable, beta: float, penalise: Callable[..., Tensor]) -> None:
        super().__init__()
        self.reward = reward
        self.penalty = beta
        self.penalise = penalise

    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        reference = context.score(episodes, reference=True)
        rewards = self.penalise(self.reward(episodes), episodes.logprobs, reference, self.penalty)
        return episodes.broadcast(self.advantages(rewards, episodes.group_ids))


def by_rl(task: TabularTask, method: Method) -> TablePolicy:
    policy = TablePolicy(task)
    teaching_loop(Learner(task, policy, method, Settings(150, 4, 16, learning_rate=0.05)))
    return policy


def by_dpo(task: TabularTask, dpo_loss: Callable, pairs: Tensor, beta: float) -> TablePolicy:
    """`pairs` numbers the chosen and the rejected episodes, (2, pairs)."""
    policy = TablePolicy(task)
    every, _ = enumerate_episodes(task, policy)
    reference = every.logprobs.sum(dim=1)[pairs]
    optimizer = torch.optim.Adam(policy.parameters(), 0.05)
    for _ in range(150):
        descend(optimizer, [dpo_loss(policy.logprobs(every).sum(dim=1)[pairs], reference, beta)])
    return policy


STUDIES = {
    "reward_hacking": Study(Arm("penalties", hacking_trial, {"penalties": [0.0, 0.3]})),
    "preference_losses": Study(
        *[
            Arm(f"{loss}, {data}", preference_trial, {"loss": loss, "data": data})
            for loss, data in [
                *(("dpo", data) for data in KINDS_OF_PAIRS),
                ("apo_zero", "independent"),
                ("apo_zero", "revised"),
                ("apo_down", "revised"),
            ]
        ]
    ),
}
