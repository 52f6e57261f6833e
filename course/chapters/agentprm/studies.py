"""Recorded experiments. `course record NAME` rebuilds one."""

from dataclasses import replace

from course.chapters.agentprm.scorer_fits import ScorerFit
from course.experiments.arms import Arm
from course.experiments.grounds import (
    ONE_GROUP,
)


def _stale_scorer() -> list[Arm]:
    """Both uses of AgentPRM's scores, run on after the policy has left the scorer's data behind."""
    setting, signs = ONE_GROUP | {"steps": 100}, ("mean_score", "repetition")
    return [
        Arm(label, "agentprm", (4e-3,), setting | {"method_options": options}, 20, False, signs)
        for label, options in (("last score", {}), ("per turn", {"per_turn": True}))
    ]


def _scorers() -> list[ScorerFit]:
    plain = ScorerFit("plain value model", options={"lam": 1.0, "progress_weight": 0.0})
    sized = [ScorerFit("AgentPRM"), plain]
    return [
        *(replace(fit, problems=n, searches=n == 64) for fit in sized for n in (16, 64, 256)),
        ScorerFit("outcome model", "outcome"),
        ScorerFit("any rollout", "any rollout", 32),
        ScorerFit("mean of rollouts", "mean of rollouts", 32, searches=False),
        ScorerFit("no progress loss", options={"progress_weight": 0.0}, searches=False),
        ScorerFit("advantage as target", options={"progress_target": "advantage"}, searches=False),
    ]


STUDIES = {"scorers": _scorers(), "stale_scorer": _stale_scorer()}
