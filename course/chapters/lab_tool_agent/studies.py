"""Recorded experiments. `course record NAME` rebuilds one."""

from course.chapters.lab_tool_agent.runs import successes
from course.experiments.curves import FRESH_SEEDS, Curve

RATES = (0.005, 0.01, 0.02, 0.04)
TUNED = {"GRPO": 0.01, "GiGPO": 0.02}  # Each one's best in `tool_rates`.

STUDIES = {
    "tool_rates": [
        Curve(f"{name} at {rate}", successes, {"method": name.lower(), "rate": rate}, (0, 1, 2))
        for name in TUNED
        for rate in RATES
    ],
    "tool_agent": [
        Curve(name, successes, {"method": name.lower(), "rate": rate}, FRESH_SEEDS)
        for name, rate in TUNED.items()
    ],
}
