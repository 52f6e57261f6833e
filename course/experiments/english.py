"""Record the benchmark in English, for any model. Each finished piece is kept, so it resumes."""

import itertools
import json
import random
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from torch import Tensor

from course.credit import PPO, SP3O, AgentPRM, DelTA, RREDCoT
from course.credit.agentprm import fit_prm
from course.credit.context import Context
from course.credit.timeline import Timeline
from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.experiments.pool import Pool
from course.experiments.workers import Job
from course.plumbing.files import library_versions, write_atomically
from course.policies.batches import pad_rows, unpadded
from course.policies.language import LanguagePolicy
from course.policies.loading import load_language_policy
from course.policies.prefixes import Prefixes
from course.policies.sampler import sample_rollouts, score_continuations
from course.policies.weights import packed_weights, unchanging
from course.tasks.questions.base import Question
from course.tasks.questions.stories import LongStories, Stories, templates
from course.truth.english import (
    ENGLISH,
    ENGLISH_FORMAT,
    REFERENCE_ROLLOUTS,
    Completion,
    English,
    Group,
    State,
)

SAMPLES_TO_CHOOSE_BY = 8
FURTHER_ROLLOUTS = 12  # Beside the reference's, for estimators to use.
EXAMPLES = 4
HIDDEN_WIDTH = 96
ROWS_IN_A_BATCH = 32
CRITIC_LEARNING_RATE = 3e-4


@dataclass(frozen=True)
class Recipe:
    model: str = "HuggingFaceTB/SmolLM2-360M-Instruct"
    teacher: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # With the same vocabulary, or "".
    precision: str = "bfloat16"
    problems: int = 104
    samples: int = 5  # Completions of each.
    candidates: int = 14  # For each template. Those with the most mixed results are kept.
    training_problems: int = 128  # For the critics, with 8 completions of each.
    shipped_training_problems: int = 48
    is_long: bool = False  # No worked example, and a step is a paragraph.

    @property
    def task(self) -> Stories:
        return LongStories() if self.is_long else Stories()

    @property
    def policy(self) -> LanguagePolicy:
        return _loaded(self.model, self.precision)


LONG = Recipe("ibm-granite/granite-4.0-350m", "", "bfloat16", 4, 4, 3, 0, 0, is_long=True)


@lru_cache(maxsize=1)  # A worker keeps its model from one job to the next.
def _loaded(model: str, precision: str) -> LanguagePolicy:
    return load_language_policy(model, precision=precision)


def record_english(
    name: str, out: Path = ENGLISH, workers: int | None = None, recipe: Recipe | None = None
) -> Path:
    recipe = recipe or Recipe()
    work = out / "work.partial"
    work.mkdir(parents=True, exist_ok=True)
    with Pool(work / "jobs.jsonl", workers or (1 if torch.cuda.is_available() else None)) as pool:

        def run(title: str, function: Callable[..., Any], cases: Sequence[tuple]) -> list[Any]:
            jobs = [
                Job(f"{recipe}/{title}/{i}", partial(_untimed, function, recipe, *case), i)
                for i, case in enumerate(cases)
            ]
            pool.run(jobs, title)
            if stop := pool.stop_of(""):
                raise CourseError(f"The recording stopped at '{title}'. {stop['reason']}")
            return [pool.values[job.key] for job in jobs]

        stories = templates()[-6:] if recipe.is_long else templates()
        tried = run("choosing problems", _tried, [(story,) for story in stories])
        chosen = _most_mixed(tried, recipe.problems)
        splits = ["test" if i % 4 or recipe.is_long else "development" for i in range(len(chosen))]
        cases = [
            ([Question(*q)], split, i)
            for i, ((_, q), split) in enumerate(zip(chosen, splits, strict=True))
        ]
        sampled = run("rollouts", _sampled, cases)
        others = _training_questions(
            recipe, [stories[i] for i, _ in chosen], [q[0] for _, q in chosen]
        )
        cases = [(others[i : i + 8], "training", 1000 + i) for i in range(0, len(others), 8)]
        sampled += run("completions for critics", _sampled, cases)

        groups = [Group.from_dict(group) for piece in sampled for group in piece["groups"]]
        flat = {
            k: torch.tensor([x for piece in sampled for x in piece[k]])
            for k in ("logprobs", "entropies")
        }
        about: dict[str, Any] = {"model": recipe.model, "max_tokens": recipe.task.reply_tokens}
        english = English(groups, flat, about)
        readers = [*_CRITICS] * bool(others) + ["potentials", "delta"]
        readers += ["teacher_logprobs"] * bool(recipe.teacher)
        costs = run("reading", _read, [(english, reader, work) for reader in readers])
    about["costs"] = dict(zip(readers, costs, strict=True))
    about["costs"]["hidden_states"] = about["costs"]["delta"]
    _save(english, recipe, [load_file(work / reader) for reader in readers], out, name)
    shutil.rmtree(work)
    return out


def _untimed(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments[:-1])


def _tried(recipe: Recipe, template: list[str]) -> list[tuple[float, tuple]]:
    """Problems from one template, each with its success on samples that are then thrown away."""
    rng = random.Random(template[0])
    questions = list({recipe.task.story(template, rng): None for _ in range(recipe.candidates)})
    played = recipe.policy.play(recipe.task, questions, SAMPLES_TO_CHOOSE_BY, rng.getrandbits(63))
    successes = played.rewards.view(len(questions), -1).mean(dim=1).tolist()
    return [(success, astuple(q)[:3]) for success, q in zip(successes, questions, strict=True)]


def _most_mixed(tried: list[list[Any]], count: int) -> list[tuple[int, Any]]:
    """With each one's template. A template's later problems must be more mixed to be taken."""
    ranked = [
        (abs(success - 0.5) + (0.03 * place if place else -1.0), template, question)
        for template, found in enumerate(tried)
        for place, (success, question) in enumerate(sorted(found, key=lambda f: abs(f[0] - 0.5)))
    ]
    return sorted((template, question) for _, template, question in sorted(ranked)[:count])


def _training_questions(
    recipe: Recipe, stories: list[list[str]], taken: list[str]
) -> list[Question]:
    """From the same templates, in the same proportions, and with other numbers."""
    rng = random.Random("training")
    numbers = {tuple(re.findall(r"\d+", text)) for text in taken}
    drawn = (recipe.task.story(rng.choice(stories), rng) for _ in itertools.count())
    fresh = (q for q in drawn if tuple(re.findall(r"\d+", q.text)) not in numbers)
    return list(itertools.islice(fresh, recipe.training_problems))


def _sampled(recipe: Recipe, questions: list[Question], split: str, seed: int) -> dict[str, Any]:
    task = recipe.task
    policy = recipe.policy
    size = SAMPLES_TO_CHOOSE_BY if split == "training" else recipe.samples
    with unchanging(policy.model):
        episodes = policy.play(task, questions, size, seed)
        if recipe.is_long:
            episodes = replace(episodes, step_ids=_paragraphs(policy, episodes))
        prefixes = Prefixes.before_steps(episodes)
        states = [State(position) for position in prefixes.positions.tolist()]
        if split != "training":
            distinct, places = prefixes.merged(episodes)
            measured = _rolled_out(task, policy, episodes, distinct, seed + 10**6)
            states = [measured[place] for place in places.tolist()]
    completions = [
        Completion(
            tokens=tokens,
            pieces=policy.decode_each(tokens),
            reward=float(episodes.rewards[row]),
            truncated=bool(episodes.truncated[row]),
            states=[states[i] for i in (prefixes.rows == row).nonzero()[:, 0].tolist()],
        )
        for row, tokens in enumerate(unpadded(episodes.tokens, episodes.mask))
    ]
    groups = [
        Group(split, q, policy.encode_prompt(task, task.prompt(q)), completions[i * size :][:size])
        for i, q in enumerate(questions)
    ]
    assert episodes.entropies is not None
    return {
        "groups": [asdict(group) for group in groups],
        "logprobs": episodes.logprobs[episodes.mask].tolist(),
        "entropies": episodes.entropies[episodes.mask].tolist(),
    }


def _paragraphs(policy: LanguagePolicy, episodes: Episodes) -> Tensor:
    """Joined where need be, so that a completion has at most eight steps."""
    pieces = policy.split_at(episodes.tokens, ("\n\n",))
    counts = (pieces * episodes.mask).amax(dim=1, keepdim=True) + 1
    return pieces * counts.clamp(max=8) // counts


def _rolled_out(
    task: Stories, policy: LanguagePolicy, episodes: Episodes, prefixes: Prefixes, seed: int
) -> list[State]:
    assert episodes.problems is not None
    count = REFERENCE_ROLLOUTS + FURTHER_ROLLOUTS
    each = prefixes.select(torch.arange(len(prefixes)).repeat_interleave(count))
    finished = sample_rollouts(policy.model, episodes, each, policy.end_ids, seed)
    states = []
    for i, (row, position) in enumerate(
        zip(prefixes.rows.tolist(), prefixes.positions.tolist(), strict=True)
    ):
        own = finished[i * count :][:count]
        right = [task.grade(episodes.problems[row], policy.decode(t)).success for t in own]
        texts = [policy.tokenizer.decode(t[position:], skip_special_tokens=True) for t in own]
        states.append(
            State(
                position,
                outcomes="".join(str(int(is_right)) for is_right in right),
                mean_length=round(fmean(map(len, own)) - position, 1),
                examples=list(zip(texts, right, strict=True))[:EXAMPLES],
            )
        )
    return states


_CRITICS: dict[str, Callable[[], Any]] = {
    "ppo_values": partial(PPO, critic_rate=CRITIC_LEARNING_RATE),
    "sp3o_values": partial(SP3O, critic_rate=CRITIC_LEARNING_RATE, critic_warmup=8),
    "prm_scores": AgentPRM,
}


class _Remembering(Context):
    """Several variants of a method ask the model the same things. It answers, and bills, once."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.hidden_states = lru_cache(maxsize=1)(super().hidden_states)  # type: ignore[method-assign]
        self._scored: dict[str, Tensor] = {}

    def score_continuations(
        self, episodes: Episodes, prefixes: Prefixes, continuations: Sequence[Sequence[int]]
    ) -> Tensor:
        key = repr([prefixes.texts(episodes), continuations])
        if key not in self._scored:
            self._scored[key] = super().score_continuations(episodes, prefixes, continuations)
        return self._scored[key]


def _read(recipe: Recipe, english: English, name: str, work: Path) -> dict[str, float]:
    """Write one recorded quantity to a file.

    Returns the tokens spent on fitting, and on each token.
    """
    graded = english.only(lambda group: group.split != "training").episodes
    context = _Remembering(recipe.task, recipe.policy, group_size=recipe.samples)
    fitting = 0
    if name in _CRITICS:
        pool = english.only(lambda group: group.split == "training").episodes
        read = _fitted(_CRITICS[name](), _unbriefed(pool, recipe), context)
        fitting = context.cost.tokens + int(pool.mask.sum())
        found = _by_batch(lambda batch: {name: read(_unbriefed(batch, recipe))}, graded, recipe)
    elif name == "delta":
        graded = _shipped(english, recipe).episodes  # Hidden states are for the training split too.
        with packed_weights(recipe.policy.model):
            found = _by_batch(partial(_delta, context), graded, recipe)
        found |= _compressed(found["hidden_states"])
    else:
        reader = {"potentials": _potentials, "teacher_logprobs": _teacher}[name]
        with unchanging(recipe.policy.model):
            found = _by_batch(partial(reader, recipe, context), graded, recipe)
    write_atomically(work / name, save(found))
    reading = context.cost.tokens - (fitting and fitting - int(pool.mask.sum()))
    return {"fitting": fitting, "per_token": reading / int(graded.mask.sum())}


def _by_batch(
    read: Callable[[Episodes], dict[str, Tensor]], episodes: Episodes, recipe: Recipe
) -> dict[str, Tensor]:
    """Eight groups at a time."""
    parts = defaultdict(list)
    for first in (episodes.group_ids // 8).unique():
        batch = _trimmed(episodes.select(episodes.group_ids // 8 == first))
        with torch.no_grad():
            for name, values in read(batch).items():
                parts[name].append(values[batch.mask].float())
    return {name: torch.cat(values) for name, values in parts.items()}


def _trimmed(episodes: Episodes) -> Episodes:
    """Without the padding that only other rows needed."""
    assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
    width = int(episodes.lengths.max())
    first = int(episodes.prompt_mask.any(dim=0).long().argmax())
    own = ("tokens", "mask", "logprobs", "entropies", "step_ids")
    cut: dict[str, Any] = {name: getattr(episodes, name)[:, :width] for name in own}
    cut |= {name: getattr(episodes, name)[:, first:] for name in ("prompt_ids", "prompt_mask")}
    return replace(episodes, **cut)


def _unbriefed(episodes: Episodes, recipe: Recipe) -> Episodes:
    """A critic needs only the question, and reads twice as fast without the worked example."""
    ids, mask = pad_rows(
        [recipe.policy.encode(text) for text in episodes.observations or ()], "left"
    )
    return replace(episodes, prompt_ids=ids, prompt_mask=mask)


def _fitted(method: Any, pool: Episodes, context: Context) -> Callable[[Episodes], PerToken]:
    """Train the method's own critic or PRM, by its own loss, for one pass over the pool."""
    method.prepare(context)
    order = torch.randperm(len(pool), generator=torch.Generator().manual_seed(0))
    if hasattr(method, "prm"):
        batches = [
            Timeline(_trimmed(pool.select(rows))) for rows in order.split(ROWS_IN_A_BATCH // 2)
        ]
        list(fit_prm(method.prm, batches, method.prm_loss, len(batches), context))
        return lambda batch: batch.spread(context.step_scores(method.prm, batch))
    for context.step, rows in enumerate(order.split(ROWS_IN_A_BATCH)):  # noqa: B020
        method.update(_trimmed(pool.select(rows)), context)
    return lambda batch: method.values(batch, context)


def _potentials(recipe: Recipe, context: Context, batch: Episodes) -> dict[str, Tensor]:
    """Before each step."""
    return {
        f"potentials_{score}": batch.spread(RREDCoT(score=score).potentials(batch, context))
        for score in ("ratio", "product", "mean")
    }


def _delta(context: Context, batch: Episodes) -> dict[str, Tensor]:
    return {
        "delta": DelTA(overlong_buffer=0.0).credit(batch, context),
        "delta_hidden": DelTA(proxy="hidden", overlong_buffer=0.0).credit(batch, context),
        "hidden_states": context.hidden_states(batch),
    }


@lru_cache(maxsize=1)
def _loaded_teacher(recipe: Recipe) -> Any:
    teacher = load_language_policy(recipe.teacher, precision=recipe.precision)
    if teacher.tokenizer.get_vocab() != recipe.policy.tokenizer.get_vocab():
        raise CourseError(f"The teacher '{recipe.teacher}' has another vocabulary.")
    return teacher.model


def _teacher(recipe: Recipe, context: Context, batch: Episodes) -> dict[str, Tensor]:
    context.cost.scored_tokens += int(batch.mask.sum())
    starts = Prefixes(torch.arange(len(batch)), torch.zeros(len(batch), dtype=torch.long))
    completions = unpadded(batch.tokens, batch.mask)
    return {
        "teacher_logprobs": score_continuations(
            _loaded_teacher(recipe), starts.texts(batch), completions
        )
    }


def _compressed(hidden: Tensor) -> dict[str, Tensor]:
    """Along their main directions, in 8 bits."""
    directions = torch.linalg.eigh(hidden.T @ hidden).eigenvectors[:, -HIDDEN_WIDTH:].flip(1)
    projected = hidden @ directions
    offsets = projected.mean(dim=0)
    scales = (projected - offsets).abs().amax(dim=0) / 127
    codes = ((projected - offsets) / scales).round().to(torch.int8)
    return {"hidden_states": codes, "scales": scales, "offsets": offsets}


def _shipped(english: English, recipe: Recipe) -> English:
    kept = {id(g) for g in english.groups[: recipe.problems + recipe.shipped_training_problems]}
    return english.only(lambda group: id(group) in kept)


def _save(
    english: English, recipe: Recipe, read: list[dict[str, Tensor]], out: Path, name: str
) -> None:
    shipped = _shipped(english, recipe)
    tokens = len(shipped.flat["logprobs"])
    tensors = {key: values.half() for key, values in shipped.flat.items()}
    for found in read:
        if "hidden_states" in found:
            tensors |= found
        else:  # The groups for training come last, and have none of these.
            tensors |= {
                k: F.pad(v, (0, tokens - len(v)), value=torch.nan) for k, v in found.items()
            }
    write_atomically(out / "tokens.safetensors", save(tensors))
    header = {
        "format_version": ENGLISH_FORMAT,
        "command": f"course record {name}",
        "versions": library_versions(),
        "recipe": asdict(recipe),
        **english.about,
    }
    lines = ",\n".join(json.dumps(asdict(group), separators=(",", ":")) for group in shipped.groups)
    write_atomically(out / "groups.json", f'{json.dumps(header)[:-1]}, "groups": [\n{lines}\n]}}\n')
