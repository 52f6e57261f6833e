"""07 · VinePPO: its experiments. `course record NAME` rebuilds each of its `STUDIES`."""

from collections.abc import Iterator

from course.experiments.fitting import DENSE, start_fit
from course.experiments.next_steps import next_steps
from course.experiments.studies import FRESH_SEEDS, Arm, Study
from course.policies import LanguagePolicy, Prefixes
from course.tasks import ArithmeticChains

ROLLOUTS = (1, 3, 9)


def values_against_the_truth(seed: int, batches: int) -> Iterator[dict[str, float]]:
    """The critic is fitted to so many batches of 32, from a policy that stands still."""
    fitting = start_fit(seed, batches=batches, **DENSE).finish()
    context, critic = fitting.context, fitting.method
    task, policy = context.task, context.policy
    assert isinstance(task, ArithmeticChains) and isinstance(policy, LanguagePolicy)
    test = policy.play(task, task.problems(96, seed, "held_out"), 1, seed)
    states, choices = Prefixes.before_steps(test), next_steps(task, policy, test, seed)
    places = states.rows, states.positions
    true = context.truth(test).values[places]
    values = {"critic": critic.values(test, context)[places]}
    picks = {"critic": choices.at_candidates(critic.values(choices.episodes, context))}
    for count in ROLLOUTS:
        values[f"K = {count}"] = context.rollouts(test, states, count).mean(dim=1)
        picks[f"K = {count}"] = context.rollouts(choices.episodes, choices.after, count).mean(dim=1)
    yield (
        {f"{name}: error": float((found - true).abs().mean()) for name, found in values.items()}
        | {f"{name}: picks": float(choices.accuracy(found).mean()) for name, found in picks.items()}
        | {"chance: picks": float(choices.is_best.float().mean())}
    )


STUDIES = {
    "vine_values": Study(Arm("values", values_against_the_truth, {"batches": 200}, FRESH_SEEDS)),
}
