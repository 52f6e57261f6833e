"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ComparisonStudy
from course.chapters.agentprm.scorer_fits import OutcomeReward, ScorerFit
from course.experiments.curves import Curve
from course.experiments.watching import watched_run


def _stale_scorer() -> list[Curve]:
    """Both uses of AgentPRM's scores, run on after the policy has left the scorer's data behind."""
    run = {"method": "agentprm", "prompts": 1, "steps": 100, "every": 20}
    run["signs"] = ["mean_score", "repetition"]
    return [
        Curve(label, watched_run, run | {"method_options": options})
        for label, options in (("last score", {}), ("per turn", {"per_turn": True}))
    ]


_PLAIN = {"lam": 1.0, "progress_weight": 0.0}
_SCARCE = {"problems": 16, "updates": 64}

STUDIES = {
    "scorers": [
        ScorerFit("AgentPRM"),
        ScorerFit("plain value model", options=_PLAIN),
        ScorerFit("outcome model", "outcome"),
        ScorerFit("Monte Carlo labels", "rollouts", problems=8),
        ScorerFit("more Monte Carlo labels", "rollouts"),
    ],
    # The real reward is asked for only 256 times, and those episodes count towards the budget.
    "learned_rewards": ComparisonStudy(
        "text_world",
        {
            "outcome model": Entry.of(OutcomeReward, **_SCARCE),
            "AgentPRM": Entry.of("agentprm", **_SCARCE),
            "plain value model": Entry.of("agentprm", **_SCARCE, **_PLAIN),
        },
        steps=110,
        prompts=1,
        group_size=8,
        learning_rate=0.01,
        eval_problems=64,
        **FRESH,
    ),
    "stale_scorer": _stale_scorer(),
}
