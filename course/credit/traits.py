"""What a method may tell the trainers and the arena about itself, apart from its advantages."""

from dataclasses import dataclass, fields

# With frozen weights, going backward costs about as much as going forward.
PASSES_WITH_A_GRADIENT = 2


@dataclass(frozen=True)
class RunSize:
    """If every completion and episode goes on to its limit."""

    steps: int
    episodes: int  # In a batch.
    turns: int  # In an episode.
    completion: int  # Tokens in a turn.
    lines: float = 8  # Or other steps, in a completion. This is a guess until a batch is seen.

    @property
    def rows(self) -> int:
        """Of one batch, which has a row for each turn."""
        return self.episodes * self.turns


@dataclass(frozen=True)
class ExtraWork:
    """Beyond sampling a batch and updating on it. Estimates of memory and time start from this."""

    adapters: int = 0  # That the method trains beside the policy's.
    critic_rows: int = 0  # In the largest update of a critic or a PRM.
    second_policy_rows: int = 0  # In the largest update of a model that needs logits.
    passes: int = 0  # Over every batch.
    sampling: tuple[tuple[int, int], ...] = ()  # Episodes sampled together, and how often in a run.
    rows_read_once: int = 0  # In the whole run, apart from the batches.
    tokens_after_a_row: int = 0  # Of other text that is scored after each row of a batch.
    vectors_for_a_token: int = 0  # As wide as the model, and kept on the CPU for a whole batch.


@dataclass(frozen=True)
class Traits:
    """A method declares any of these as an attribute."""

    # A subclass may do more than its parent, and so does not inherit the first two.
    never_reads_the_model: bool = (
        False  # Nor a token's probability. That saves a TRL script a pass.
    )
    broadcasts: bool = False  # All the tokens of an episode get one number.
    rewrites_prompts: bool = (
        False  # It shows the model texts of its own, which a TRL script cannot.
    )
    needs_float32: bool = False  # A pretrained model is in bfloat16 only when that is asked for.
    only_reports: bool = False  # Its `update` learns nothing, so the arena gives it no practice.
    idle_steps: int = 0  # At the start, in which it gives no credit, as in a critic's warm-up.


def traits_of(method: object) -> Traits:
    declared = {t.name: getattr(method, t.name, t.default) for t in fields(Traits)}
    for name in ("never_reads_the_model", "broadcasts"):
        declared[name] = vars(type(method)).get(name, False)
    return Traits(**declared)  # type: ignore[arg-type]
