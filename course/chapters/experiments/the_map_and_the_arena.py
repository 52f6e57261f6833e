"""14 · Which method, and when? The one table of the seven methods, which the README repeats."""

from functools import cache
from typing import NamedTuple

from course.arena.comparison.results import UNITS
from course.arena.comparison.studies import recorded_comparison
from course.arena.comparison.views import written
from course.arena.english import Grade, grade_in_english, stored
from course.arena.recordings import SURVEY_COMPARISONS
from course.credit.gigpo import GiGPO
from course.experiments.intervals import Score

SEVEN_HEADER = [
    *("method", "it spends", "agreement on real text", "learning, against"),
    *("gain, equal episodes", "gain, equal tokens"),
]
_GROUP_BASELINES = ("GRPO", "Dr. GRPO", "DAPO")
_ON_REASONING = "on_reasoning", "`reasoning`"
# What each spends, the comparison that tests it, and its baselines there.
_SEVEN = {
    "GRPO": ("more completions", *_ON_REASONING, _GROUP_BASELINES[1:]),
    "VinePPO": ("rollouts", *_ON_REASONING, (*_GROUP_BASELINES, "PPO")),
    "RREDCoT": ("worked solutions", *_ON_REASONING, _GROUP_BASELINES),
    "SP³O": ("a critic", *_ON_REASONING, (*_GROUP_BASELINES, "dense PPO")),
    "GiGPO": ("repeated states", "large_house", "a long errand", ("GRPO",)),
    "AgentPRM": (
        "a PRM",
        "learned_rewards",
        "a dear reward",
        ("outcome model", "plain value model"),
    ),
    "DelTA": ("nothing: it reweights", *_ON_REASONING, _GROUP_BASELINES),
}


@cache
def english_grades() -> dict[str, Grade]:
    """Each with its default options, and then some variants."""
    estimators = {
        name: stored(name.replace("³", "3").lower()) for name in _SEVEN if name != "GiGPO"
    }
    variants = {
        "GiGPO": GiGPO(),
        "VinePPO, K = 1": stored("vineppo", rollouts=1),
        "PPO, λ = 0": stored("ppo", lam=0),
        "AgentPRM, by step": stored("agentprm", per_turn=True),
        "distillation": stored("distill"),
        "entropy (control)": stored("entropy"),
        "first step (control)": stored("first_step"),
    }
    return {name: grade_in_english(method) for name, method in (estimators | variants).items()}


class Row(NamedTuple):
    method: str
    spends: str
    agreement: Score
    against: str
    by_episodes: Score
    by_tokens: Score

    def cells(self) -> list[str]:
        gains = (written(gain, "+.2f") for gain in (self.by_episodes, self.by_tokens))
        return [
            self.method,
            self.spends,
            written(self.agreement, "z.2f") if any(self.agreement) else "0",
            self.against,
            *gains,
        ]


def the_seven() -> list[Row]:
    """For each budget, a method meets whichever of its baselines did best by that budget."""
    rows = []
    for name, (spends, study, setting, baselines) in _SEVEN.items():
        comparison = recorded_comparison(study)
        strongest = [comparison.only(*baselines).ranking(unit)[0] for unit in UNITS]
        gains = [
            comparison.gain(name, other, unit) for other, unit in zip(strongest, UNITS, strict=True)
        ]
        against = f"{' / '.join(dict.fromkeys(strongest))}, on {setting}"
        rows.append(Row(name, spends, english_grades()[name].agreement, against, *gains))
    return rows


STUDIES = SURVEY_COMPARISONS
