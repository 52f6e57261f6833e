"""Recorded experiments. `course record NAME` rebuilds one."""

from dataclasses import replace

from course.chapters.agentprm.scorer_fits import ScorerFit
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
