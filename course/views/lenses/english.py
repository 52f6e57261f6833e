"""Credit in English: a pretrained model's completions, with reference values and methods' credit."""

from dataclasses import replace
from functools import cache
from typing import Any

import torch

from course.errors import CourseError, one_of
from course.plumbing.files import DATA, read_versioned_json
from course.views.lenses.endings import Ending
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import Reply, Scene

ENGLISH, ENGLISH_FORMAT = DATA / "english", 1
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


@cache
def english_scenes() -> dict[str, Scene]:
    def reply_of(saved: dict[str, Any]) -> Reply:
        endings = {int(at): [Ending(*e) for e in found] for at, found in saved["endings"].items()}
        return replace(Reply(**saved), endings=endings)

    saved = read_versioned_json(ENGLISH / "replies.json", ENGLISH_FORMAT)["scenes"]
    return {
        name: Scene(list(map(reply_of, one["replies"])), one["truth_name"])
        for name, one in saved.items()
    }


def agreement_in_english(method: str) -> float:
    """Over every recorded line, the correlation of its mean credit with its change in value."""
    pairs = []
    for reply in (reply for one in english_scenes().values() for reply in one.replies):
        sizes = torch.tensor([*reply.endings, len(reply.pieces)]).diff().tolist()
        own, true = (torch.tensor(v).split(sizes) for v in (reply.credits[method], reply.truth))
        pairs += [[float(a.mean()), float(b.sum())] for a, b in zip(own, true, strict=True)]
    return float(torch.tensor(pairs).T.corrcoef()[0, 1])


def in_english(
    *methods: str, problem: str = "rolls", others: bool = True, caption: str = ""
) -> Lens:
    """The lens on the recorded completions, with these methods or all. It opens at this problem."""
    scenes = english_scenes()
    known = list(scenes["rolls"].replies[0].credits)
    if unknown := [method for method in methods if method not in known]:
        raise CourseError(
            f"No credit of {unknown[0]} is recorded. Choose from: {'; '.join(known)}."
        )

    def narrowed(shown: Reply) -> Reply:
        return replace(shown, credits={name: shown.credits[name] for name in methods or known})

    problem = one_of("problem", problem, scenes)
    names = list(scenes) if others else [problem]
    chosen = {k: replace(scenes[k], replies=list(map(narrowed, scenes[k].replies))) for k in names}
    source = f"Replies of {MODEL.partition('/')[2]}, from `course record english`."
    return Lens(chosen, f"{caption} {source}".strip(), "Problem", names.index(problem))
