"""Does ten times the completion cost more than each method's own arithmetic says that it must?

A token costs two operations for each weight, and four for each number that it attends to. The
prediction adds that up over the tokens which the method has to read or write.
"""

import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from course.cli.bench.timing import Contender, Row, best_times, row
from course.credit import Context, make_method
from course.episodes import Episodes
from course.policies import LanguagePolicy, load_language_policy
from course.policies.decoding import rows_at_once
from course.tasks import ArithmeticChains, Chain

SHORT, LONG = (
    9,
    99,
)  # Lines of five tokens. With the answer's line, completions of 50 and 500 tokens.
COMPLETIONS, ROLLOUTS, SEGMENTS = 2, 2, 8


class LiveBytes(TorchDispatchMode):
    """The most memory held at once by tensors made inside this block."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.now = self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = {id(a.untyped_storage()) for a in args if isinstance(a, torch.Tensor)}
        for made in result if isinstance(result, tuple | list) else [result]:
            if isinstance(made, torch.Tensor):
                storage = made.untyped_storage()
                if id(storage) not in given and id(storage) not in self.sizes:
                    self.sizes[id(storage)] = storage.nbytes()
                    self.now += storage.nbytes()
                    weakref.finalize(storage, self._freed, id(storage))
        self.peak = max(self.peak, self.now)
        return result

    def _freed(self, key: int) -> None:
        self.now -= self.sizes.pop(key)


def _long_winded(policy: LanguagePolicy, lines: int) -> tuple[Episodes, Context]:
    """A right and a wrong completion of any length, and a task whose reference is as long."""

    class LongWinded(ArithmeticChains):
        def solution(self, problem: Chain) -> str:
            return "so a) +3 x=4\n" * lines + "<answer> x=4 </answer>"

    task, chain = LongWinded(1), Chain(1, ("+3",))
    right = task.solution(chain)
    wrong = right.replace("so", "now").replace("x=4", "x=5")
    episodes = policy.replay(task, chain, [right, wrong])
    return replace(episodes, max_tokens=5 * (lines + 1)), Context(task, policy)


def _predicted(name: str, policy: LanguagePolicy, lines: int) -> tuple[float, float]:
    """Operations, and tokens held in memory. Only their growth is used."""
    config, prompt, length = policy.model.config, 6, 5 * (lines + 1)
    weights = sum(p.numel() for p in policy.parameters() if not p.requires_grad)
    seen = torch.arange(prompt + length).double()
    per_token = 2 * weights + 4 * config.num_hidden_layers * config.hidden_size * seen
    to_the_end = per_token.flip(0).cumsum(dim=0).flip(0)
    if name == "vineppo":  # K rollouts from before each line, as many at once as the limit allows.
        endings = min(COMPLETIONS * ROLLOUTS * (lines + 1), rows_at_once(policy.model, len(seen)))
        return float(to_the_end[0] + ROLLOUTS * to_the_end[prompt::5].sum()), endings * len(seen)
    if name == "rredcot":  # The rest of the reference, from before each segment.
        starts = prompt + torch.arange(SEGMENTS + 1) * 5 * lines // SEGMENTS
        return float(to_the_end[0] + to_the_end[starts].sum()), len(seen)
    return float(to_the_end[0]), len(seen)


def bench_scaling() -> list[Row]:
    """The growth in the time and memory of `credit` and `update`, from 50 tokens to 500."""
    policy = load_language_policy()
    options: dict[str, dict[str, Any]] = {
        "ppo": {},
        "vineppo": {"rollouts": ROLLOUTS},
        "rredcot": {"segments": SEGMENTS},
        "sp3o": {"critic_warmup": 0},
    }

    def set_up(name: str, lines: int) -> Callable[[], object]:
        player = load_language_policy()
        episodes, context = _long_winded(player, lines)
        player.end_ids = []  # Rollouts must run to the limit, and the tiny model would stop early.
        method = make_method(name, **options[name])
        method.prepare(context)
        return lambda: (method.credit(episodes, context), method.update(episodes, context))

    rows = []
    for name in options:
        contenders: list[Contender] = [(str(n), partial(set_up, name, n)) for n in (SHORT, LONG)]
        seconds, peaks = list(best_times(contenders).values()), []
        for lines in (SHORT, LONG):
            work = set_up(name, lines)
            with LiveBytes() as memory:
                work()
            peaks.append(memory.peak)
        short, long = (_predicted(name, policy, lines) for lines in (SHORT, LONG))
        for i, (kind, found) in enumerate({"time": seconds, "memory": peaks}.items()):
            title = f"{name} growth in {kind} against its arithmetic"
            rows.append(row(title, long[i] / short[i], found[1] / found[0], 1, "times"))
    return rows
