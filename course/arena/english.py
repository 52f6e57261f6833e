"""Grade credit on real text: `course arena --task english`. docs/arena.md is the manual."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from course.arena.entries import Entry, Estimator
from course.arena.views import written
from course.credit.english import STORED, RecordedContext, credit_in_english
from course.credit.functions import Batch, as_method, bound
from course.credit.method import Method, construct
from course.credit.traits import traits_of
from course.errors import CourseError, DoesNotApply, look_up
from course.experiments.intervals import Score, bootstrap
from course.functional.gae import td_errors
from course.plumbing.files import read_versioned_json, write_atomically, write_json
from course.plumbing.spreadsheets import csv_text
from course.truth.english import ENGLISH, ENGLISH_FORMAT, REFERENCE_ROLLOUTS, English, load_english
from course.views.figures import Point, scatter
from course.views.pictures import write_for_a_paper
from course.views.style import Html, table, whole_page

ENGLISH_TASKS = {"english": "test", "english_dev": "development", "english_long": "long"}
DECISIVE_CHANGE = 0.25  # Of value. A completion with no step so large has no decisive step.
CEILING = "the ceiling"
ENTERED_BY_DEFAULT = (
    *("grpo", "vineppo", Entry.of("vineppo", rollouts=2), "ppo", Entry.of("ppo", lam=0)),
    *("sp3o", Entry.of("sp3o", lam=0), "agentprm", Entry.of("agentprm", per_turn=True)),
    *("rredcot", "delta", "distill"),
)
CONTROLS_IN_ENGLISH = ("grpo", "entropy", "first_step", "random")
HEADER = ["estimator", "decisive step found", "agreement within a completion", "cost"]


class Grade(NamedTuple):
    decisive: Score  # How often the step that mattered most gets the most extreme credit.
    agreement: Score  # The correlation with the reference, once each completion's mean is removed.
    cost: float  # Tokens written or read, as a multiple of the completions' own. GRPO's is 1.


def _sums(credit: Tensor, reference: Tensor, english: English) -> NDArray:
    """For each problem, the five sums from which both scores follow. Inputs are for each step."""
    mask = english.step_mask

    def centred_in_rows(values: Tensor) -> Tensor:
        means = (values * mask).sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True)
        return (values - means) * mask

    # Rounding must not break a tie between steps that were given the same credit.
    credit = (credit.double() / credit.abs().max().clamp(min=1e-30)).round(decimals=5)
    reference = reference.double()
    own = centred_in_rows(credit)
    own *= own.abs().amax(dim=1, keepdim=True) > 1e-4
    true = centred_in_rows(reference)

    largest, place = reference.abs().max(dim=1, keepdim=True)
    counts = (largest[:, 0] >= DECISIVE_CHANGE) & (mask.sum(dim=1) > 1)
    towards = (own * reference.gather(1, place).sign()).masked_fill(~mask, -torch.inf)
    is_chosen = towards == towards.amax(dim=1, keepdim=True)
    found = is_chosen.gather(1, place)[:, 0] / is_chosen.sum(dim=1)  # A tie shares the point.

    products = [(own * true).sum(dim=1), own.square().sum(dim=1), true.square().sum(dim=1)]
    parts = torch.stack([found * counts, counts, *products], dim=1)
    return (
        parts.new_zeros(len(english.groups), 5)
        .index_add(0, english.episodes.group_ids, parts)
        .numpy()
    )


def _scores(sums: NDArray) -> tuple[Score, Score]:
    """With intervals over problems, since the completions of one are not independent."""

    def decisive(problems: NDArray, axis: int = -1) -> NDArray:
        found, count = sums[problems.astype(int), :2].sum(axis=-2).T
        return found / np.maximum(count, 1)

    def agreement(problems: NDArray, axis: int = -1) -> NDArray:
        both, own, true = sums[problems.astype(int), 2:].sum(axis=-2).T
        return both / np.maximum(np.sqrt(own * true), 1e-12)

    with warnings.catch_warnings(action="ignore"):  # Broadcast credit scores exactly 0 every time.
        return bootstrap(range(len(sums)), decisive), bootstrap(range(len(sums)), agreement)


def grade_in_english(method: Any, split: str = "test", folder: str | Path = ENGLISH) -> Grade:
    """Of a function of a batch or a `Method`. One that learns first sees the training split."""
    english = load_english(split, folder)
    method = as_method(method)
    if type(method).update is not Method.update and not traits_of(method).only_reports:
        _practise(method, load_english("training", folder))
    credit, cost = credit_in_english(method, english)
    episodes = english.episodes
    by_step = episodes.step_totals(credit) / episodes.step_lengths.clamp(min=1)
    return Grade(
        *_scores(_sums(by_step, english.advantages, english)),
        1 + cost.tokens / int(episodes.mask.sum()),
    )


def _practise(method: Method, training: English) -> None:
    """One pass, four problems at a time."""
    context = RecordedContext(training)
    episodes = training.episodes
    for context.step in range(math.ceil(len(training.groups) / 4)):  # noqa: B020
        method.update(episodes.select(episodes.group_ids // 4 == context.step), context)


def ceiling(english: English, repeats: int = 20) -> Grade:
    """What the true advantages would score, since the reference is only a sample of them.

    All of a state's rollouts stand in for its true value, and fresh references are drawn from that.
    """
    values = english.outcomes.mean(dim=2)
    rewards = english.episodes.rewards
    truth = td_errors(rewards, values, english.step_mask)
    generator = torch.Generator().manual_seed(0)
    sums = []
    for _ in range(repeats):
        draws = torch.rand(*values.shape, REFERENCE_ROLLOUTS, generator=generator)
        sampled = (draws < values[:, :, None]).float().mean(dim=2)
        sums.append(_sums(truth, td_errors(rewards, sampled, english.step_mask), english))
    return Grade(*_scores(np.sum(sums, axis=0)), math.nan)


def stored(name: str, **options: Any) -> Callable[[Batch], Tensor]:
    """One of the course's methods, from what was recorded for it."""
    return bound(f"the stored {name}", look_up("stored method", name, STORED), options)


def _method_of(entry: Entry) -> Any:
    if entry.method in STORED:
        return stored(str(entry.method), **entry.options)
    return construct(entry.load(), entry.options)


def grade_rows(grades: Mapping[str, Grade]) -> list[list[str]]:
    return [
        [
            name,
            written(g.decisive),
            written(g.agreement),
            "–" if math.isnan(g.cost) else f"{g.cost:.1f}",
        ]
        for name, g in grades.items()
    ]


def run_english(
    estimators: Iterable[Estimator] | None = None,
    out: str | Path | None = None,
    task: str = "english",
    folder: str | Path = ENGLISH,
) -> dict[str, Grade]:
    """Beside the controls and the ceiling. `out` keeps the rows that were entered earlier."""
    split = look_up("task in English", task, ENGLISH_TASKS)
    english = load_english(split, folder)
    grades = {} if out is None else _earlier(Path(out, f"{task}.json"), english)
    for entry in map(Entry.of, [*(estimators or ENTERED_BY_DEFAULT), *CONTROLS_IN_ENGLISH]):
        try:
            grades[entry.name] = grade_in_english(_method_of(entry), split, folder)
        except DoesNotApply:
            if estimators:
                raise
    grades = dict(sorted(grades.items(), key=lambda pair: -pair[1].agreement.value))
    grades = {CEILING: ceiling(english)} | grades
    if out is not None:
        _write(grades, english, Path(out, task))
    return grades


def _identity(english: English) -> dict[str, Any]:
    return {"model": english.about["model"], "tokens": len(english.flat["logprobs"])}


def _earlier(path: Path, english: English) -> dict[str, Grade]:
    if path.parent.is_file():
        raise CourseError(f"{path.parent} is a file. Give --out a folder.")
    if not path.exists():
        return {}
    saved = read_versioned_json(path, ENGLISH_FORMAT)
    if saved.get("benchmark") != _identity(english):
        raise CourseError(f"{path} holds grades on another recording. Choose another --out.")
    return {
        name: Grade(Score(*a), Score(*b), cost) for name, (a, b, cost) in saved["grades"].items()
    }


def _write(grades: dict[str, Grade], english: English, stem: Path) -> None:
    entered = {name: grade for name, grade in grades.items() if name != CEILING}
    saved = {"format_version": ENGLISH_FORMAT, "benchmark": _identity(english), "grades": entered}
    write_json(stem.with_suffix(".json"), saved)
    columns = [name + end for name in ("decisive", "agreement") for end in ("", "_low", "_high")]
    rows = [[name, *np.round([*g.decisive, *g.agreement, g.cost], 4)] for name, g in grades.items()]
    write_atomically(stem.with_suffix(".csv"), csv_text([["estimator", *columns, "cost"], *rows]))

    about = (
        f"{len(english.completions)} completions of {english.about['model']}, on "
        f"{len(english.groups)} problems, with 95% intervals over problems."
    )
    points = [Point(name, grade.cost, *grade.agreement) for name, grade in entered.items()]
    caption = f"Up and to the left is better. {about}"
    picture = scatter(
        {"": points}, "cost (GRPO = 1)", HEADER[2], caption, "Agreement against cost."
    )
    write_for_a_paper(stem, picture, HEADER, grade_rows(grades))
    meaning = (
        "The ceiling is what the truth itself would score against so noisy a reference. Credit "
        "that is the same for every step finds the decisive one by chance, and has an agreement of "
        "0. Cost is in tokens, and leaves out fitting a critic. Nothing here is trained."
    )
    body = table(HEADER, grade_rows(grades), meaning).markup + picture.markup
    write_atomically(stem.with_suffix(".html"), whole_page("The arena: credit in English", body))


def grade_table(grades: Mapping[str, Grade], finding: str, split: str = "test") -> Html:
    """With the ceiling in its last row."""
    english = load_english(split)
    about = f"{len(english.completions)} completions, with 95% intervals over problems."
    return table(HEADER, grade_rows({**grades, CEILING: ceiling(english)}), f"{finding} {about}")
