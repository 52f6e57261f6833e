"""Accept a plain function `advantages(batch)` wherever a `Method` is accepted."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.module import register_module_forward_pre_hook

from course.credit.context import Context
from course.credit.method import Method
from course.credit.timeline import Timeline, as_turns, observations_of
from course.episodes import Episodes, PerToken
from course.errors import CourseError, DoesNotApply, one_of, with_options
from course.functional.groups import group_index, group_sum
from course.functional.tensors import require_shape
from course.losses import LossSettings
from course.policies.batches import pad_rows
from course.policies.language import LanguagePolicy
from course.policies.prefixes import Prefixes
from course.tasks.text import SingleTurnTask


@dataclass(frozen=True, eq=False)
class Batch:
    """What such a function is given, under TRL's names. Each row is a whole trajectory.

    The rows of a group are neighbours, so `rewards.view(-1, num_generations)` has one in each row.
    """

    prompt_ids: Tensor  # (completions, prompt), padded on the left
    prompt_mask: Tensor
    completion_ids: Tensor  # (completions, time), padded on the right
    completion_mask: Tensor  # 0 on the padding
    tool_mask: Tensor  # 0 on the padding, and on what a tool or an environment wrote
    logprobs: Tensor  # (completions, time), under the policy that sampled the tokens
    rewards: Tensor  # (completions,)
    num_generations: int
    max_completion_length: int
    problems: list[dict[str, Any]]  # Each completion's row of the data set.
    observations: list[list[Any]]  # What each of its turns began by seeing.
    _episodes: Episodes = field(repr=False)
    _context: Context = field(repr=False)

    @property
    def group_ids(self) -> Tensor:
        """For the functions of `course.functional`."""
        return torch.arange(len(self.rewards), device=self.rewards.device) // self.num_generations

    @property
    def step_ids(self) -> Tensor:
        """(completions, time): the step of each of the policy's tokens, as the task cuts them."""
        steps = Timeline(self._episodes)
        numbers = steps.spread(steps.mask.cumsum(dim=1).float() - 1).long()
        own = numbers[self._episodes.mask].to(self.tool_mask.device)
        return torch.zeros_like(self.tool_mask).masked_scatter(self.tool_mask.bool(), own)

    def rollout_rewards(self, count: int) -> Tensor:
        """(completions, steps, count): the rewards of rollouts from before each step."""
        steps = Timeline(self._episodes)
        prefixes = Prefixes.before_steps(self._episodes)
        rewards = torch.zeros(*steps.mask.shape, count)
        rewards[steps.mask] = self._context.rollouts(self._episodes, prefixes, count)
        return rewards.to(self.rewards.device)

    def recorded(self, name: str) -> Tensor:
        """On the benchmark in English: something that it holds for each token."""
        return self._context.recorded(self._episodes, name)

    @property
    def model(self) -> Any:
        return self._policy.model

    @property
    def tokenizer(self) -> Any:
        return self._policy.tokenizer

    def reward_fn(self, completions: Sequence[str], **columns: Sequence[Any]) -> list[float]:
        """As one of TRL's. Give it each column of `problems`, with an entry for each completion."""
        if not isinstance(self._context.task, SingleTurnTask):
            raise DoesNotApply("It calls `batch.reward_fn`, which needs a task of one turn.")
        rows = [{name: own[i] for name, own in columns.items()} for i in range(len(completions))]
        return self._context.grade(rows, completions)

    @property
    def _policy(self) -> LanguagePolicy:
        if not isinstance(self._context.policy, LanguagePolicy):
            raise DoesNotApply("It uses the batch's model or tokenizer, and a table has neither.")
        return self._context.policy


def batch_of(episodes: Episodes, context: Context) -> Batch:
    """The turns of an episode are joined, with each later observation between them."""
    policy = context.policy
    turns = Timeline(as_turns(episodes))
    observations = observations_of(turns, context.task)
    ids: list[list[int]] = [[] for _ in observations]
    is_own: list[list[int]] = [[] for _ in observations]
    for row, episode in enumerate(group_index(episodes.episode_ids).tolist()):
        turn = int(episodes.turns[row])
        heard = policy.encode(observations[episode][turn]) if turn else []  # type: ignore[operator]
        written = episodes.tokens[row, episodes.mask[row]].tolist()
        ids[episode] += heard + written
        is_own[episode] += [0] * len(heard) + [1] * len(written)
    completion_ids, completion_mask = pad_rows(ids, "right")
    tool_mask = pad_rows(is_own, "right")[0]

    firsts = episodes.per_episode(torch.arange(len(episodes)))
    if episodes.states is None:
        assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
        prompt_ids = episodes.prompt_ids[firsts]
        prompt_mask = episodes.prompt_mask[firsts]
    else:
        prompt_ids = episodes.states[:, :1]
        prompt_mask = torch.ones_like(prompt_ids)
    logprobs = torch.zeros(tool_mask.shape)
    logprobs[tool_mask.bool()] = episodes.logprobs[episodes.mask]
    device = policy.device
    return Batch(
        prompt_ids=prompt_ids.to(device),
        prompt_mask=prompt_mask.long().to(device),
        completion_ids=completion_ids.to(device),
        completion_mask=completion_mask.long().to(device),
        tool_mask=tool_mask.to(device),
        logprobs=logprobs.to(device),
        rewards=turns.returns.to(device),
        num_generations=episodes.count // len(episodes.group_ids.unique()),
        max_completion_length=episodes.max_tokens,
        problems=[context.columns(episodes, row) for row in firsts.tolist()],
        observations=observations,
        _episodes=episodes,
        _context=context,
    )


class FunctionMethod(Method):
    """The adapter. `method_class_of` makes a subclass of it for each function or class."""

    loss = LossSettings(average="token")
    source: Any

    def __init__(self, **options: Any) -> None:
        of_the_loss = {name: options.pop(name) for name in asdict(self.loss) if name in options}
        super().__init__(**of_the_loss)
        source = type(self).source
        owner = f"the method {type(self).__name__}"
        if isinstance(source, type):
            self.estimator = with_options(owner, source, options)
        else:
            self.estimator = bound(owner, source, options)
        self.only_reports = not hasattr(self.estimator, "update")

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        credit = torch.zeros(episodes.mask.shape)
        for rows, batch in _batches(episodes, context):
            with _billed(context):
                advantages = self.estimator(batch)
            name = f"The result of {type(self).__name__}"
            require_shape(name, advantages, batch.completion_ids.shape, "one for each token")
            own = advantages.detach()[batch.tool_mask.bool()].float().cpu()
            credit[rows] = credit[rows].masked_scatter(episodes.mask[rows], own)
        return credit

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for _, batch in () if self.only_reports else _batches(episodes, context):
            with _billed(context):
                returned = self.estimator.update(batch)
            metrics |= returned if isinstance(returned, dict) else {}
        return metrics

    def state_dict(self) -> dict[str, Tensor]:
        return getattr(self.estimator, "state_dict", dict)()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        if hasattr(self.estimator, "load_state_dict"):
            self.estimator.load_state_dict(state)
        elif not self.only_reports:
            raise CourseError(
                f"{type(self).__name__} learns, and what it learned was not saved. To resume a "
                "run, give the class `state_dict` and `load_state_dict`."
            )


def _batches(episodes: Episodes, context: Context) -> Iterator[tuple[Tensor, Batch]]:
    """One batch, unless groups differ in size, as where TRL left out an unscored completion."""
    sizes = group_sum((episodes.turns == 0).long(), episodes.group_ids)
    order = episodes.episode_ids.argsort(stable=True)
    order = order[episodes.group_ids[order].argsort(stable=True)]
    for size in sizes.unique():
        rows = order[sizes[order] == size]
        part = episodes.select(rows)
        if (part.episode_ids.diff() < 0).any():
            part = replace(part, episode_ids=(part.turns == 0).cumsum(dim=0))
        yield rows, batch_of(part, context)


@contextmanager
def _billed(context: Context) -> Iterator[None]:
    """Count each token that enters a language model. One at a time, they are being generated."""

    def count(module: Any, inputs: tuple[Tensor, ...]) -> None:
        if not (
            isinstance(module, torch.nn.Embedding) and isinstance(context.policy, LanguagePolicy)
        ):
            return
        if module.num_embeddings == context.policy.model.get_input_embeddings().num_embeddings:
            if inputs[0].shape[-1] == 1:
                context.cost.generated_tokens += inputs[0].numel()
            else:
                context.cost.scored_tokens += inputs[0].numel()

    with register_module_forward_pre_hook(count):
        yield


def is_estimator(value: Any) -> bool:
    """A subclass of `Method`, a function of a batch, or a class whose instances are one."""
    if isinstance(value, type):
        is_callable = any("__call__" in vars(parent) for parent in value.__mro__)
        return not inspect.isabstract(value) and (issubclass(value, Method) or is_callable)
    return callable(value)


def method_class_of(source: Any) -> type[Method]:
    if isinstance(source, type) and issubclass(source, Method):
        return source
    name = getattr(source, "__name__", type(source).__name__)
    declared = {"source": source, "__module__": source.__module__, "__doc__": source.__doc__}
    return type(name, (FunctionMethod,), declared)


def as_method(method: Any) -> Method:
    """A `Method` as it is, and a function or an instance that can be called in the adapter."""
    if isinstance(method, Method):
        return method
    if isinstance(method, type) or not callable(method):
        raise CourseError(
            f"method must be a credit method or a function of a batch, but it is {method!r}. "
            "Give an instance of a class, with brackets: method=VinePPO()."
        )
    return method_class_of(method)()


def bound(owner: str, function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """The function with its options. Their names are checked now, and not at the first batch."""
    if not options:
        return function
    known = list(inspect.signature(function).parameters)[1:]
    return partial(
        function, **{one_of(f"option of {owner}", k, known): v for k, v in options.items()}
    )
