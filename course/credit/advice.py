"""Five questions that rule credit methods out, after a published review of the survey.

The review names families and examples. Which of the course's methods stands at each leaf is our
reading. Chapter 14 tests the advice.
"""

from typing import NamedTuple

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
    reasons = [] if checkable else ["Get a judge first. Finer credit cannot mend a wrong reward."]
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
