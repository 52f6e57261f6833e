"""The survey's comparisons: each method of chapters 18 to 22, trained on a task that takes it."""

from course.arena.comparison.studies import (
    ON_A_TABLE,
    ComparisonStudy,
    recorded_comparison,
)
from course.arena.comparison.views import written
from course.arena.results import mean_score
from course.plumbing.markdown import markdown_table

# These need text. The arena grades those that a tiny model can run.
UNTRAINED = ("int", "hicra", "hcapo", "sorl", "treg", "self_distill")
_SEARCHING = ["igpo", "sweet_rl"]
_IN_A_TEAM = [
    *("c3", "ccpo", "difference", "shapley", "m_grpo", "dr_mas", "sharp", "mappa", "llm_mca"),
    "qllm",
]
_OTHERS = [
    *("distill", "dpo", "red", "istar", "itpo", "spro", "prl", "pure", "finepo", "capo"),
    *("stepagent", "spo", "spo_tree", "tempo", "treerl", "scar", "turn_ppo", "archer", "poad"),
    *("tarl", "agent_lightning", "gspo", "cispo"),
]


def _rows(*names: str) -> dict[str, str]:
    return {name: name for name in ("grpo", *names)}


# The arena's own tasks: `luck`, `team` and `search`.
SURVEY_RACES = {
    "survey_luck": ComparisonStudy(
        "fork_chain",
        _rows("oracle", *_OTHERS),
        task_options={"horizon": 12, "forks": 3, "slip": 0.2},
        target=0.48,
        steps=64,
        **ON_A_TABLE,
    ),
    "survey_team": ComparisonStudy("team", _rows("oracle", *_IN_A_TEAM), steps=60, **ON_A_TABLE),
    "survey_search": ComparisonStudy("search", _rows(*_SEARCHING), steps=150, **ON_A_TABLE),
}


def markdown_races() -> str:
    """Each method's lead over GRPO. One task's intervals hold together 19 times in 20."""
    rows = []
    for study in SURVEY_RACES:
        race = recorded_comparison(study)
        level = 1 - 0.05 / len(names := race.finished[1:])
        for name in names:
            pair = race.only("grpo", name)
            gaps = (pair.areas(name, u) - pair.areas("grpo", u) for u in ("episodes", "tokens"))
            leads = [written(mean_score(gap, level), "+.2f") for gap in gaps]
            task, rate = study.removeprefix("survey_"), race.methods[name].rate
            rows.append([f"`{name}`", task, f"{rate:g}", *leads, str(race.collapses(name))])
    header = ["Method", "Task", "Rate", "Lead by episodes", "Lead by tokens", "Collapsed"]
    return markdown_table(header, rows)
