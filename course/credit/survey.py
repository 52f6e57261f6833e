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
