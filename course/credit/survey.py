"""The map of credit methods: the grid of a survey (Zhang, 2026, arXiv 2604.09459), and ours."""

import csv
from typing import NamedTuple

from course.plumbing.files import DATA

# "episode" is our addition, so that the baselines have a place. So is "", for no family.
GRANULARITIES = ("episode", "token", "segment", "step", "turn", "multi-agent")
FAMILIES = ("Monte Carlo", "TD", "model-based", "game-theoretic", "information-theoretic", "")

# How much of a source we read, in words.
READ = {
    "paper notes": "notes on the paper",
    "paper": "parts of the paper",
    "code": "its code",
    "abstract": "its abstract",
    "summaries": "summaries of it",
}


class MapEntry(NamedTuple):
    """A row of `course/data/map.csv`. docs/formats.md explains the columns."""

    name: str
    granularity: str
    family: str
    idea: str
    needs: str
    cost: str
    arxiv: str
    title: str
    read: str
    chapter: str
    method: str
    placed_by: str
    note: str


def load_map() -> list[MapEntry]:
    with (DATA / "map.csv").open(encoding="utf-8-sig", newline="") as file:
        return [MapEntry(**row) for row in csv.DictReader(file)]


def in_cell(entries: list[MapEntry], granularity: str, family: str) -> list[MapEntry]:
    return [e for e in entries if (e.granularity, e.family) == (granularity, family)]


def empty_cells(entries: list[MapEntry]) -> list[tuple[str, str]]:
    """Among the survey's own five by five."""
    cells = ((row, column) for row in GRANULARITIES[1:] for column in FAMILIES[:-1])
    return [cell for cell in cells if not in_cell(entries, *cell)]


QUESTIONS = {
    "checkable": "1. A rule can check the outcome",
    "long": "1. Episodes run to 20 turns or more",
    "feedback": "2. Every action gets a signal",
    "turns": "3. Turns have clear boundaries",
    "budget": "4. There is a budget for rollouts",
    "replay": "4. Replay is cheap and deterministic",
    "team": "5. Several agents share the result",
}


class Advice(NamedTuple):
    methods: tuple[str, ...]  # Those that are not ruled out, by their names in METHODS.
    reasons: list[str]


def advise(
    *,
    checkable: bool,
    long: bool,
    feedback: bool,
    turns: bool,
    budget: bool,
    replay: bool,
    team: bool,
) -> Advice:
    methods: tuple[str, ...]
    reasons = [] if checkable else ["Get a judge first. Finer credit cannot fix a wrong reward."]
    if not long:
        methods = ("grpo",)
        reasons.append("Short episodes leave little to gain from finer credit.")
    elif feedback:
        methods = ("agentprm",)
        reasons.append("Each action has a result, so learn a score for each, by TD.")
    else:
        reasons.append("Credit whole turns." if turns else "Credit tokens or segments.")
        if budget and replay:
            methods = ("vineppo", "gigpo") if turns else ("vineppo",)
            reasons.append("Measure values by Monte Carlo, which needs no critic to be right.")
        else:
            methods = ("archer", "agentprm", "hcapo", "c3") if turns else ("ppo", "sp3o")
            reasons.append("Rollouts are out, so learn values by TD, or judge in hindsight.")
    if team:
        methods += ("shapley",)
        reasons.append("Also share the reward among the agents.")
    return Advice(methods, reasons)
