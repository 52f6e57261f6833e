"""The figure and the table in which methods meet the recorded runs of GRPO and the oracle."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from course.experiments import RecordedRun, load_recording, median_interval
from course.experiments.comparison import share_of_gap
from course.experiments.houses import HOUSES
from course.views.figures import Line, Panel, each_run
from course.views.style import Html, table

UNITS = {"episodes": "training episodes", "generated_tokens": "generated tokens"}
COST_COLUMNS = ["method", "rate", "episodes to 80%", "thousands of tokens to 80%", "collapsed"]


class Yardsticks(NamedTuple):
    """The two arms of a study between which a method is placed."""

    study: str = "step_credit"
    baseline: str = "grpo"
    oracle: str = "oracle"
    baseline_name: str = "GRPO"

    def runs(self) -> tuple[list[RecordedRun], list[RecordedRun]]:
        recording = load_recording(self.study)
        return recording.runs(self.baseline), recording.runs(self.oracle)


ON_CHAINS, FOR_DELTA = Yardsticks(), Yardsticks("token_weights", "dapo", baseline_name="DAPO")
IN_HOUSES = {n: Yardsticks("turn_credit", f"grpo, {n} turns", f"oracle, {n} turns") for n in HOUSES}


def learning_panel(
    name: str,
    runs: Sequence[RecordedRun],
    unit: str = "episodes",
    live: RecordedRun | None = None,
    against: Yardsticks = ON_CHAINS,
) -> Panel:
    """Every seed of the method and of the two yardsticks."""
    baseline, oracle = against.runs()
    lines = each_run(against.baseline_name, baseline, unit, 0)
    lines += each_run("oracle", oracle, unit, 1) + each_run(name, runs, unit, 2)
    if live:
        lines.append(
            Line("this run", live.curve[unit], live.curve["held_out_success"], dashed=True)
        )
    if unit == "episodes":
        return Panel(lines, UNITS[unit], "held-out success", ylim=(0, 1))
    after_start = [Line(a.label, a.x[1:], a.y[1:], dashed=a.dashed, colour=a.colour) for a in lines]
    return Panel(after_start, UNITS[unit], "held-out success", log="x", ylim=(0, 1))


def gap_closed(
    runs: Sequence[RecordedRun], unit: str = "episodes", against: Yardsticks = ON_CHAINS
) -> tuple[float, float, float]:
    """The share of the gap in mean success, over the budget that GRPO's runs were allowed."""
    grpo, oracle = against.runs()
    per_step = grpo[0].curve[unit][-1] / grpo[0].curve["step"][-1]
    budget = per_step * grpo[0].config["settings"]["steps"]
    return share_of_gap(
        *([run.mean_success(budget, unit) for run in s] for s in (runs, grpo, oracle))
    )


def _costs(runs: Sequence[RecordedRun]) -> list[str]:
    def to_target(unit: str, scale: int) -> str:
        found = median_interval([run.cost_to_target(unit) / scale for run in runs])
        return "{} ({} to {})".format(*("never" if math.isinf(x) else f"{x:,.0f}" for x in found))

    costs = to_target("episodes", 1), to_target("generated_tokens", 1000)
    return [
        f"{runs[0].learning_rate:g}",
        *costs,
        f"{sum(r.collapsed for r in runs)} of {len(runs)}",
    ]


def cost_table(methods: Mapping[str, Sequence[RecordedRun]], caption: str) -> Html:
    return table(COST_COLUMNS, [[name, *_costs(runs)] for name, runs in methods.items()], caption)


def comparison_table(
    methods: Mapping[str, Sequence[RecordedRun]], caption: str, against: Yardsticks = ON_CHAINS
) -> Html:
    """These methods under GRPO and the oracle, with the share of the gap that each closes."""
    baseline, oracle = against.runs()
    rows = [
        [against.baseline_name, *_costs(baseline), "0%", "0%"],
        ["oracle", *_costs(oracle), "100%", "100%"],
    ]
    for name, runs in methods.items():
        gaps = [
            "{:.0%} ({:.0%} to {:.0%})".format(*gap_closed(runs, unit, against)) for unit in UNITS
        ]
        rows.append([name, *_costs(runs), *(gap.replace("-", "−") for gap in gaps)])
    return table([*COST_COLUMNS, "gap closed, by episodes", "by tokens"], rows, caption)
