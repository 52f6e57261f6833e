"""The largest sizes that the course accepts. docs/commands.md lists them."""

from course.errors import CourseError

MAX_EPISODES = 65_536  # In one batch, or one evaluation.
MAX_TOKENS = 32_768  # In one completion.
MAX_SAMPLED_TOKENS = 100_000_000  # Completions times their limit, in one call of a sampler.
MAX_STEPS = 10**9  # They take no memory, and a callback may stop the run long before.
MAX_UPDATES = 100_000  # Of a model that a method fits for itself.
MAX_REPEATS = 1024  # Rollouts, votes, passes or rounds for each thing that needs them.
MAX_SEEDS = 1000
MAX_WORKERS = 256


def require_room(episodes: int, tokens_each: int) -> None:
    if episodes * tokens_each > MAX_SAMPLED_TOKENS:
        raise CourseError(
            f"{episodes:,} episodes of up to {tokens_each:,} tokens are over the limit of "
            f"{MAX_SAMPLED_TOKENS:,} tokens at once. Ask for fewer, or for shorter ones."
        )
