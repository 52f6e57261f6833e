"""11 · GiGPO: its own figures and widgets."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from course.credit.context import Context
from course.credit.functions import as_method
from course.credit.timeline import Timeline
from course.episodes import Episodes
from course.functional.gae import discounted_sums
from course.functional.gigpo import anchor_groups
from course.functional.groups import group_sizes
from course.policies.language import LanguagePolicy
from course.tasks.world.task import TextWorld
from course.views.explorer import Explorer, choice, slider
from course.views.figures import Line, Panel, plot
from course.views.sketches import WIDTH, segment, svg, text
from course.views.strips import credit_strip
from course.views.style import GREY, INK, Html, credit_colour

LEFT, TOP, LANE, BOX = 26, 24, 27, 20
_SIGNS = {"go west": "←", "go east": "→", "look": "·"}
_INITIALS = ("open", "take", "unlock", "put")
MAX_VISITS = 12  # Whose numbers are listed.


def _sign(command: str) -> str:
    if "chute" in command:
        return "▼"
    return _SIGNS.get(command) or (command[0].upper() if command.startswith(_INITIALS) else "?")


def _anchors(episodes: Episodes, similarity: float | None = None) -> Tensor:
    assert episodes.observations is not None
    return anchor_groups(episodes.observations, episodes.group_ids.tolist(), similarity)


def _played(policy: LanguagePolicy, houses: int, noise: int) -> Episodes:
    task = TextWorld(noise=noise)
    return policy.play(task, task.problems(houses, 0, "held_out"), 8, seed=0)


def anchor_sizes(policy: LanguagePolicy, houses: int) -> tuple[dict[str, float], Html]:
    """With the share of turns that are alone in their group."""
    limits = torch.arange(1, 25)
    shares = {}
    for name, noise in {"no noise": 0, "three sounds": 3}.items():
        sizes = group_sizes(_anchors(_played(policy, houses, noise)))
        shares[name] = (sizes == limits[:, None]).float().mean(dim=1)
    alone = {name: float(found[0]) for name, found in shares.items()}
    lines = [Line(name, limits, found) for name, found in shares.items()]
    return alone, plot(
        Panel(lines, "size of the turn's anchor group", "share of turns", ylim=(0, 1)),
        caption=f"Noise leaves {alone['three sounds']:.0%} of turns alone in their group, against "
        f"{alone['no noise']:.0%} without it. A group can exceed the eight episodes, because an "
        "episode can return to a state.",
        alt="Without noise the sizes peak at 8, with a long tail. With noise nearly all are 1.",
    )


def similar_matches(policy: LanguagePolicy, houses: int) -> dict[float, list[float]]:
    """For each threshold, the share of true matches found, and of matches that are false."""
    episodes = _played(policy, houses, noise=3)

    def pairs(ids: Tensor) -> Tensor:
        return (ids[:, None] == ids).fill_diagonal_(False)

    moments: Any = episodes.snapshots
    truly = pairs(anchor_groups([m.situation for m in moments], episodes.group_ids.tolist()))
    found = {}
    for threshold in (1.0, 0.95, 0.9, 0.8):
        matched = pairs(_anchors(episodes, threshold))
        right = (matched & truly).sum()
        found[threshold] = [float(right / truly.sum()), float(1 - right / matched.sum())]
    return found


def lanes(
    task: TextWorld, policy: LanguagePolicy, episodes: Episodes, gigpo: Callable[..., Tensor]
) -> Explorer:
    """`gigpo` takes a batch, `omega` and `gamma`."""
    context = Context(task, policy)
    timeline = Timeline(episodes)
    anchor_ids = _anchors(episodes)
    true_credit = context.truth(episodes).advantages.sum(dim=1)

    @cache
    def by_turn(omega: float, gamma: float) -> Tensor:
        return as_method(partial(gigpo, omega=omega, gamma=gamma)).credit(episodes, context)[:, 0]

    def advantages(omega: float, gamma: float) -> tuple[Tensor, Tensor, Tensor]:
        """Each turn's return, step advantage and total."""
        returns = discounted_sums(timeline.rewards, gamma)[timeline.mask]
        step = by_turn(1, gamma) - by_turn(0, gamma)
        return returns, step, by_turn(0, gamma) + omega * step

    places = timeline.mask.nonzero().tolist()
    assert episodes.completions is not None
    completions, gap = episodes.completions, (WIDTH - LEFT - 26) / timeline.mask.shape[1]
    centres = [(LEFT + gap * (turn + 0.5), TOP + LANE * (lane + 0.5)) for lane, turn in places]
    members = [(anchor_ids == a).nonzero()[:, 0].tolist() for a in anchor_ids.unique()]
    members.sort(key=len, reverse=True)

    # It opens on the state whose step advantages say most about the true advantage.
    members, agreement = members[:12], advantages(1, 0.95)[1] * true_credit
    telling = max(range(len(members)), key=lambda i: float(agreement[members[i]].mean()))

    def joins(rows: list[int], colour: str, width: int) -> list[str]:
        return [segment(*centres[a], *centres[b], colour, width) for a, b in pairwise(rows)]

    fixed = [text(LEFT + gap * (t + 0.5), 18, str(t + 1)) for t in range(timeline.mask.shape[1])]
    for lane, reward in enumerate(timeline.rewards.sum(dim=1).tolist()):
        height = TOP + LANE * (lane + 0.5) + 4
        fixed += [
            text(10, height, chr(65 + lane)),
            text(WIDTH - 10, height, "✓" if reward else "✗"),
        ]

    def draw(omega: float, gamma: float, state: int) -> str:
        (returns, step, total), chosen = advantages(omega, gamma), members[state]
        shapes = fixed + joins(chosen, INK, 2)
        for row, ((x, y), credit) in enumerate(zip(centres, total.tolist(), strict=True)):
            edge = f'stroke="{INK}" stroke-width="2.5"' if row in chosen else f'stroke="{GREY}"'
            shapes += [
                f'<rect x="{x - gap / 2 + 2:.0f}" y="{y - BOX / 2:.0f}" width="{gap - 4:.0f}" '
                f'height="{BOX}" rx="3" fill="{credit_colour(credit, 3)}" {edge}/>',
                text(x, y + 4, _sign(completions[row])),
            ]
        alt = f"{episodes.count} lanes of turns. {len(chosen)} turns from one state are joined."
        listed = chosen[:: -(-len(chosen) // MAX_VISITS)]
        names = [
            f"{chr(65 + places[r][0])}{places[r][1] + 1} {_sign(completions[r])}" for r in listed
        ]
        parts = {"return": returns, "step advantage": step, "total": total, "true": true_credit}
        fit = torch.stack([total, true_credit]).corrcoef()[0, 1]
        return (
            svg(shapes, TOP + LANE * episodes.count, alt)
            + f"<div>Correlation with the true advantage, over all turns: {fit:.2f}</div>"
            + credit_strip(names, {k: v[listed] for k, v in parts.items()}, 3, False, "turn")
        )

    def described(rows: list[int]) -> str:
        assert episodes.observations is not None
        feedback, _, room, key, _, item, *_ = episodes.observations[rows[0]].splitlines()
        return f"{len(rows)} visits: {'; '.join([room, key, item, feedback])}"

    return Explorer(
        draw,
        "Turns that began in the same state are compared with each other. Each lane is an "
        "episode, and each box a turn coloured by its total advantage. Arrows are moves, a dot is "
        "`look` and ▼ is the chute. O opens, T takes, U unlocks and P puts.",
        omega=slider("ω", 1, 0, 2, 0.25),
        gamma=slider("γ", 0.95, 0.5, 1, 0.05),
        state=choice("State", [(described(rows), i) for i, rows in enumerate(members)], telling),
    )
