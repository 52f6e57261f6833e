"""The chapter's widget. It takes its mathematics from the functions that it is handed."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from course.credit import Context, RREDCoT
from course.credit.segment_level.rredcot import potential_changes
from course.episodes import Episodes
from course.views.explorer import Explorer, choice, slider
from course.views.strips import credit_strip


def merge_the_segments(
    context: Context,
    group: Episodes,
    advantages: Tensor,
    merge_pieces: Callable[[Tensor, int], Tensor],
    shares: Callable[[Tensor, float, Tensor], Tensor],
    token_credit: Callable[[Tensor, float, Tensor], Tensor],
) -> Explorer:
    """The replies of `group` must have equally many lines."""
    assert group.entropies is not None
    pieces, truth = group.step_lengths.shape[1] - 1, context.truth(group)
    entropies, potentials = group.step_totals(group.entropies), RREDCoT().potentials(group, context)

    def draw(target: int, row: int) -> str:
        sizes = [*merge_pieces(entropies[row, :pieces], target).tolist(), 1]
        ids = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes).long())
        firsts = torch.searchsorted(ids, torch.arange(len(sizes)))
        cut = replace(group.select([row]), step_ids=ids[group.step_ids[row]][None])
        lengths, advantage = cut.step_lengths[0], float(advantages[row])
        changes = potential_changes(potentials[row, firsts][None], cut.rewards, lengths[None])[0]
        share = shares(changes, advantage, lengths)
        names = [
            f"{first + 1}–{first + n}" if n > 1 else f"{first + 1}"
            for first, n in zip(firsts.tolist(), sizes, strict=True)
        ]
        rows = {
            "change in potential": changes,
            "share of the advantage": advantage * share,
            "true credit of the segment": cut.step_totals(truth.advantages[[row]])[0],
        }
        credit = cut.spread(token_credit(share, advantage, lengths)[None])
        [tokens] = context.policy.token_texts(context.task, cut)
        each = {"RREDCoT": credit[0], f"true ({truth.kind})": truth.advantages[row]}
        segments = credit_strip([*names[:-1], "answer"], rows, 0.5, heading="lines")
        return segments + credit_strip(tokens, each)

    return Explorer(
        draw,
        "As segments merge, their changes in potential add up, and the shares still total the "
        "reply's advantage. Above, each segment as a whole. Below, the credit of each token.",
        target=slider("Segments of reasoning", pieces, 1, pieces),
        row=choice("Reply", [(str(i + 1), i) for i in range(len(group))], 1),
    )
