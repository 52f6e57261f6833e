"""11 · GiGPO: its own figures and widgets."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from course.credit.timeline import Timeline
from course.views.explorer import Explorer, choice, slider
from course.views.sketches import WIDTH, segment, svg, text
from course.views.strips import credit_strip
from course.views.style import GREY, INK, credit_colour

LEFT, TOP, LANE, BOX = 26, 24, 27, 20
_SIGNS = {"go west": "←", "go east": "→", "look": "·"}
_INITIALS = ("open", "take", "unlock", "put")
MAX_VISITS = 12  # Whose numbers are listed.


def _sign(command: str) -> str:
    if "chute" in command:
        return "▼"
    return _SIGNS.get(command) or (command[0].upper() if command.startswith(_INITIALS) else "?")


def lanes(
    timeline: Timeline,
    anchor_ids: Tensor,
    true_credit: Tensor,
    advantages: Callable[[float, float], tuple[Tensor, Tensor, Tensor]],
) -> Explorer:
    """`advantages(omega, gamma)` gives every turn's return, step advantage and total."""
    episodes, places = timeline.episodes, timeline.mask.nonzero().tolist()
    assert episodes.completions is not None and episodes.observations is not None
    completions, gap = episodes.completions, (WIDTH - LEFT - 26) / timeline.mask.shape[1]
    centres = [(LEFT + gap * (turn + 0.5), TOP + LANE * (lane + 0.5)) for lane, turn in places]
    members = [(anchor_ids == a).nonzero()[:, 0].tolist() for a in anchor_ids.unique()]
    members.sort(key=len, reverse=True)

    # It opens on the state whose step advantages say most about the true credit.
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
            + f"<div>Correlation of the total with the true credit, over all turns: {fit:.2f}</div>"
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
