"""What the lens shows at one moment: some episodes, with each method's credit and the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from course.credit import Context
from course.credit.functions import as_method
from course.credit.method import Method
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.functional.tensors import require_finite, require_shape
from course.policies import Policy
from course.tasks import RestorableTask, SingleTurnTask, TabularTask, Task, TextTask
from course.truth import Truth, solver_for, true_credit
from course.views.lenses.endings import Ending, can_branch, endings_from, pieces_of, turn_starts

MAX_REPLIES = 8
ENDINGS = 8  # From each place.
MAX_CHOICES = 12  # Tokens in a completion that have rollouts of their own, from before and after.
SURE = 0.97


@dataclass(frozen=True)
class Reply:
    """One episode. Each list has an entry for each of the policy's tokens."""

    label: str
    prompt: str
    reward: float
    solved: bool
    pieces: list[str]
    credits: dict[str, list[float]]
    truth: list[float]
    values: list[float]
    known: int  # For so many tokens, the truth is.
    chances: list[float] = field(default_factory=list)
    seen: dict[int, str] = field(default_factory=dict)  # What the world wrote before a token.
    endings: dict[int, list[Ending]] = field(default_factory=dict)

    def agreement(self, method: str) -> float:
        """The overlap of the two, once each is scaled to a total size of 1."""
        both = torch.tensor([self.credits[method], self.truth])[:, : self.known]
        own, true = both / both.abs().sum(dim=1, keepdim=True).clamp(min=1e-9)
        return float(torch.minimum(own.abs(), true.abs())[own * true > 0].sum())


@dataclass(frozen=True)
class Scene:
    replies: list[Reply]
    truth_name: str
    is_table: bool = False


def rounded(values: Tensor) -> list[float]:
    return [float(f"{value:.3g}") for value in values.tolist()]


@torch.no_grad()
def scene(
    task: Task,
    policy: Policy,
    episodes: Episodes,
    credits: Mapping[str, PerToken | Method],
    truth: Truth | None = None,
    shown: Sequence[int] | None = None,
    endings: int = ENDINGS,
) -> Scene:
    """`shown` numbers the episodes.

    Where the truth cannot be computed, the rollouts estimate it.
    """
    if not credits:
        raise CourseError("The lens needs the credit of at least one method.")
    given = {name: _credit(name, c, task, policy, episodes) for name, c in credits.items()}
    if truth is None and _is_computable(task, policy):
        truth = true_credit(task, policy, episodes)
    replies, starts = [], dict[int, dict[int, list[Ending]]]()
    is_one_turn = isinstance(task, SingleTurnTask)
    for number in range(min(episodes.count, MAX_REPLIES)) if shown is None else shown:
        rows = episodes.episode_ids == number
        episode, mask = episodes.select(rows), episodes.mask & rows[:, None]
        places = _places(task, episode, None if truth is None else truth.advantages[mask])
        can_end = endings > 0 and can_branch(task)
        # Completions to one prompt have the same rollouts from their start, which are the dearest.
        shared = starts.setdefault(int(episode.group_ids[0]), {}) if is_one_turn else {}
        own = [place for place in places if place not in shared]
        found = shared | endings_from(task, policy, episode, own, endings) if can_end else {}
        shared |= {place: ends for place, ends in found.items() if place == 0}
        values, advantages, known = _known(truth, mask) if truth else _estimated(episode, found)
        observations = episode.observations or ("",)
        if isinstance(task, TextTask):
            observations = tuple(map(task.latest_observation, observations))
        is_dialogue = not isinstance(task, SingleTurnTask | TabularTask)
        replies.append(
            Reply(
                label=str(number + 1),
                prompt="" if is_dialogue else observations[0].strip(),
                reward=round(float(episode.returns[0]), 3),
                solved=bool(episode.success[0]),
                pieces=pieces_of(task, policy, episode),
                credits={name: rounded(credit[mask]) for name, credit in given.items()},
                truth=rounded(advantages),
                values=rounded(values),
                known=known,
                chances=rounded(episodes.logprobs[mask].exp()),
                seen=dict(zip(turn_starts(episode), observations, strict=True))
                if is_dialogue
                else {},
                endings=found,
            )
        )
    estimate = f"{endings} endings of each step" if replies[0].endings else "none can be had"
    name = f"true ({truth.kind})" if truth else f"reference ({estimate})"
    return Scene(replies, name, isinstance(task, TabularTask))


def _credit(
    name: str, credit: PerToken | Method, task: Task, policy: Policy, episodes: Episodes
) -> PerToken:
    if isinstance(credit, Method) or callable(credit):
        groups = len(episodes.group_ids.unique())
        context = Context(task, policy, groups, episodes.count // groups)
        credit = as_method(credit).credit(episodes, context)
    require_shape(f"The credit of {name}", credit, episodes.mask.shape, "one for each token")
    require_finite(f"The credit of {name}", credit[episodes.mask], "Look for a division by zero.")
    return credit


def _is_computable(task: Task, policy: Policy) -> bool:
    try:
        solver_for(task, policy)
    except CourseError:
        return False
    return True


def _places(task: Task, episode: Episodes, advantages: Tensor | None) -> list[int]:
    """Where to sample rollouts: around the choices that mattered most, or else before each step."""
    length = int(episode.lengths.sum())
    if isinstance(task, RestorableTask):
        return turn_starts(episode)
    if isinstance(task, TabularTask):
        return list(range(length))
    if advantages is None:
        steps = episode.step_starts[0][episode.step_lengths[0] > 0].tolist()
        return steps[:: -(-len(steps) // MAX_CHOICES)]
    unsure = (episode.logprobs[episode.mask].exp() < SURE).nonzero()[:, 0]
    choices = unsure[advantages[unsure].abs().argsort(descending=True, stable=True)[:MAX_CHOICES]]
    return sorted({0, *choices.tolist(), *(choices + 1).tolist()} - {length})


def _known(truth: Truth, mask: Tensor) -> tuple[Tensor, Tensor, int]:
    lost = 0 if truth.off_script is None else int(truth.off_script[mask].sum())
    return truth.values[mask], truth.advantages[mask], int(mask.sum()) - lost


def _estimated(episode: Episodes, endings: dict[int, list[Ending]]) -> tuple[Tensor, Tensor, int]:
    """Each stretch's change in the chance of success, shared equally among its tokens."""
    length = int(episode.lengths.sum())
    if not endings:
        return torch.zeros(length), torch.zeros(length), 0
    chances = [
        sum(e.times * e.solved for e in found) / sum(e.times for e in found)
        for found in endings.values()
    ]
    values = torch.tensor([*chances, float(episode.success[0])])
    sizes = torch.tensor([*endings, length]).diff()
    advantages = (values.diff() / sizes).repeat_interleave(sizes)
    return values[:-1].repeat_interleave(sizes), advantages, length
