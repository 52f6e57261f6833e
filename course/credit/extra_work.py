"""What a method asks of a language model beyond sampling a batch and updating on it.

Estimates of a run's memory and time are made from this, before any weights are loaded.
"""

from dataclasses import dataclass

# With frozen weights, going backward costs about as much as going forward.
PASSES_WITH_A_GRADIENT = 2


@dataclass(frozen=True)
class RunSize:
    """If every reply and episode goes on to its limit."""

    steps: int
    episodes: int  # In a batch.
    turns: int  # In an episode.
    reply: int  # Tokens in a turn.

    @property
    def rows(self) -> int:
        """Of one batch, which has a row for each turn."""
        return self.episodes * self.turns


@dataclass(frozen=True)
class ExtraWork:
    adapters: int = 0  # That the method trains beside the policy's.
    critic_rows: int = 0  # In the largest update of a critic or a scorer.
    second_policy_rows: int = 0  # In the largest update of a model that needs logits.
    passes: int = 0  # Over every batch.
    sampling: tuple[tuple[int, int], ...] = ()  # Episodes sampled together, and how often in a run.
    rows_read_once: int = 0  # In the whole run, apart from the batches.
    tokens_after_a_row: int = 0  # Of other text that is scored after each row of a batch.
    vectors_for_a_token: int = 0  # As wide as the model, and kept on the CPU for a whole batch.
