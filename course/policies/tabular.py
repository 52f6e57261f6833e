"""Policies for tabular tasks: a table of logits, and a small network."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from course.episodes import Episodes, PerToken, TokenIds
from course.errors import CourseError, require_whole
from course.functional.tensors import require_shape
from course.plumbing.limits import require_room
from course.plumbing.seeding import seeded
from course.policies.base import Policy
from course.tasks import FoggyTask, TabularTask


class TabularPolicy(Policy):
    """A policy that can list its action probabilities for every state at once."""

    reference_table: Tensor

    @abstractmethod
    def log_table(self) -> Float[Tensor, "states actions"]: ...

    @property
    def seen_as(self) -> Int[Tensor, " states"]:
        """What it sees in each state. Its critics are given no more."""
        return torch.arange(len(self.reference_table))

    def play(
        self, task: TabularTask, problems: Sequence[int], group_size: int, seed: int
    ) -> Episodes:
        require_whole("group_size", group_size, 1)
        require_room(len(problems) * group_size, task.horizon)
        starts = torch.tensor(problems).repeat_interleave(group_size)
        path, actions = self.walk(task, starts, task.horizon, seed)
        return self.episodes_along(task, path, actions, torch.arange(len(starts)) // group_size)

    @torch.no_grad()
    def walk(
        self, task: TabularTask, starts: Int[Tensor, " rows"], steps: int, seed: int
    ) -> tuple[Int[Tensor, "rows time+1"], TokenIds]:
        """Sample states and actions for `steps` steps. A finished walker stays where it is."""
        table = self.probabilities(task)
        generator = torch.Generator().manual_seed(seed)
        # Few states can follow any one, so draw among those alone.
        chances, successors = task.transitions.topk(int((task.transitions > 0).sum(-1).max()))
        path, actions = [starts], []
        for _ in range(steps):
            state = path[-1]
            action = torch.multinomial(table[state], 1, generator=generator)[:, 0]
            drawn = torch.multinomial(chances[state, action], 1, generator=generator)[:, 0]
            path.append(torch.where(task.terminal[state], state, successors[state, action, drawn]))
            actions.append(action)
        return torch.stack(path, dim=1), torch.stack(actions, dim=1)

    def replay(self, task: TabularTask, actions: Sequence[Sequence[int]]) -> Episodes:
        """One group of episodes with chosen actions, each followed by its likeliest result."""
        if any(
            len(row) != task.horizon or set(row) - {*range(task.action_count)} for row in actions
        ):
            raise CourseError(
                f"Each episode needs {task.horizon} actions from 0 to {task.action_count - 1}."
            )
        chosen = torch.tensor(actions)
        path = [task.start.argmax().expand(len(chosen))]
        for action in chosen.T:
            likeliest = task.transitions[path[-1], action].argmax(dim=1)
            path.append(torch.where(task.terminal[path[-1]], path[-1], likeliest))
        group_ids = torch.zeros(len(chosen), dtype=torch.long)
        return self.episodes_along(task, torch.stack(path, dim=1), chosen, group_ids)

    @torch.no_grad()
    def episodes_along(
        self,
        task: TabularTask,
        path: Int[Tensor, "rows time+1"],
        actions: TokenIds,
        group_ids: Int[Tensor, " rows"],
    ) -> Episodes:
        states, rows = path[:, :-1], torch.arange(len(path))
        mask = ~task.terminal[states]
        rewards = task.rewards[states, actions, path[:, 1:]].float() * mask
        return Episodes(
            tokens=actions * mask,
            mask=mask,
            logprobs=self.log_table()[states, actions] * mask,
            step_ids=torch.arange(actions.shape[1]).expand_as(actions),
            rewards=rewards.sum(dim=1),
            success=task.goal[path[:, -1]],
            truncated=~task.terminal[path[:, -1]],
            episode_ids=rows,
            group_ids=group_ids,
            turns=torch.zeros_like(rows),
            max_tokens=task.horizon,
            problems=tuple(path[:, 0].tolist()),
            states=states,
            token_rewards=rewards,
        )

    def probabilities(self, task: TabularTask) -> Float[Tensor, "states actions"]:
        """The whole policy in double precision, with a gradient."""
        if not isinstance(task, TabularTask):
            raise CourseError("A table cannot write text. Use a language model for this task.")
        table = self.log_table()
        require_shape("The policy", table, task.transitions.shape[:2], "the task's states, actions")
        return table.double().softmax(dim=1)

    def logprobs(self, episodes: Episodes) -> PerToken:
        return self.log_table()[episodes.states, episodes.tokens] * episodes.mask

    def reference_logprobs(self, episodes: Episodes) -> PerToken:
        return self.reference_table[episodes.states, episodes.tokens] * episodes.mask

    def entropies(self, episodes: Episodes) -> PerToken:
        by_state = torch.special.entr(self.log_table().detach().exp()).sum(dim=1)
        return by_state[episodes.states] * episodes.mask

    def token_texts(self, task: TabularTask, episodes: Episodes) -> list[list[str]]:
        rows = zip(episodes.tokens, episodes.mask, strict=True)
        return [[task.action_names[a] for a in actions[mask].tolist()] for actions, mask in rows]

    def _remember_as_reference(self) -> None:
        self.register_buffer("reference_table", self.log_table().detach(), persistent=False)


class TablePolicy(TabularPolicy):
    """One logit for each state and action. Without `logits`, every action is equally likely."""

    def __init__(self, task: TabularTask, logits: Tensor | None = None) -> None:
        super().__init__()
        shape = (task.state_count, task.action_count)
        logits = torch.zeros(shape) if logits is None else logits
        require_shape("logits", logits, shape, "one for each state and action")
        self.logits = nn.Parameter(logits.detach().float().clone())
        self._remember_as_reference()

    def log_table(self) -> Tensor:
        return self.logits.log_softmax(dim=1)


class FoggyPolicy(TablePolicy):
    """It must act alike in states that look alike. By default it starts as its task suggests."""

    def __init__(self, task: FoggyTask, logits: Tensor | None = None) -> None:
        self.looks_like = task.looks_like
        super().__init__(task, getattr(task, "logits", None) if logits is None else logits)

    @property
    def seen_as(self) -> Int[Tensor, " states"]:
        return self.looks_like

    def log_table(self) -> Tensor:
        return self.logits[self.looks_like].log_softmax(dim=1)


class NetworkPolicy(TabularPolicy):
    """One hidden layer shared by all states, so an update in one state moves the others too."""

    def __init__(self, task: TabularTask, width: int = 32, seed: int = 0) -> None:
        super().__init__()
        with seeded(seed):
            self.hidden = nn.Embedding(task.state_count, width)
            self.output = nn.Linear(width, task.action_count, bias=False)
        nn.init.zeros_(self.output.weight)  # Start from the uniform policy, as the table does.
        self._remember_as_reference()

    def log_table(self) -> Tensor:
        return self.output(self.hidden.weight.tanh()).log_softmax(dim=1)
