"""Credit in English: a pretrained model's replies, with reference values and methods' credit."""

import json
import pickle
import random
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch

from course.credit import GRPO, Context, DelTA, GiGPO, Method, RREDCoT, VinePPO
from course.episodes import Episodes, concatenate
from course.errors import CourseError, one_of
from course.experiments.linear_heads import features_of, learned_credit
from course.plumbing.files import DATA, library_versions, read_versioned_json, write_atomically
from course.policies import load_language_policy
from course.tasks.questions.prose import PROBLEMS, ProseProblems
from course.views.lenses.endings import Ending
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import Reply, Scene, rounded, scene

T = TypeVar("T")

ENGLISH, ENGLISH_FORMAT = DATA / "english", 1
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
REPLIES, ENDINGS, POOL = 6, 32, 48  # To each problem, from each line, and for the learned methods.


def _methods() -> dict[str, Method]:
    return {
        "GRPO": GRPO(),
        "VinePPO": VinePPO(rollouts=4, whiten=False),
        "RREDCoT": RREDCoT(),
        "RREDCoT, by the mean": RREDCoT(**RREDCoT.pretrained_options),
        "GiGPO": GiGPO(),
        "DelTA": DelTA(proxy="hidden", overlong_buffer=0),
    }


def record_english(out: Path = ENGLISH) -> Path:
    """About an hour of one core. Each finished part is kept, so it resumes."""
    task, unfinished = ProseProblems(), out / "replies.partial"
    policy = load_language_policy(MODEL, device="cpu", lora_layers="last_mlp")

    def kept(name: str, work: Callable[..., T], *arguments: Any) -> T:
        if not (path := unfinished / name).exists():
            write_atomically(path, pickle.dumps(work(*arguments)))
        return pickle.loads(path.read_bytes())

    def played(name: str, size: int) -> tuple[Episodes, torch.Tensor]:
        group = policy.play(
            task, [PROBLEMS[name]], size, random.Random(f"{name}/{size}").getrandbits(63)
        )
        return group, features_of(policy, group)

    def looked_at(name: str, group: Episodes) -> Scene:
        context = Context(task, policy, 1, REPLIES, random.Random(name))
        credits = {label: method.credit(group, context) for label, method in _methods().items()}
        return scene(task, policy, group, credits, endings=ENDINGS)

    groups = [kept(f"{name}-shown", played, name, REPLIES) for name in PROBLEMS]
    pools = [kept(f"{name}-pool", played, name, POOL) for name in PROBLEMS]
    scenes = [kept(n, looked_at, n, group) for n, (group, _) in zip(PROBLEMS, groups, strict=True)]
    (pool, of_pool), (shown, of_shown) = (
        (concatenate([episodes for episodes, _ in each]), torch.cat([states for _, states in each]))
        for each in (pools, groups)
    )
    learned = learned_credit(pool, of_pool, shown, of_shown, Context(task, policy))
    for row, reply in enumerate(reply for one in scenes for reply in one.replies):
        reply.credits.update({k: rounded(v[row, shown.mask[row]]) for k, v in learned.items()})
    saved = {
        "format_version": ENGLISH_FORMAT,
        "command": "course record english",
        "model": MODEL,
        "versions": library_versions(),
        "scenes": {name: asdict(one) for name, one in zip(PROBLEMS, scenes, strict=True)},
    }
    write_atomically(
        out / "replies.json", json.dumps(saved).replace('{"label"', '\n{"label"') + "\n"
    )
    shutil.rmtree(unfinished)
    return out / "replies.json"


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
    """The lens on the recorded replies, with these methods or all. It opens at this problem."""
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
