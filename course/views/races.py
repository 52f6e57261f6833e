"""Several methods' recorded learning, side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from course.experiments import RecordedRun, load_recording, mean_interval
from course.experiments.recorded import TARGET_SUCCESS
from course.views.figures import Panel, band
from course.views.style import Html, table

AXES = {"step": "batches", "tokens": "thousands of tokens, written or read"}


class Race:
    """GRPO, the oracle and some methods, over the batches or the tokens that GRPO was allowed."""

    def __init__(self, study: str, names: Mapping[str, str]) -> None:
        """`names` gives each method's label in the study."""
        recording = load_recording(study)
        self.runs = {name: recording.runs(label) for name, label in names.items()}
        steps = next(iter(self.runs.values()))[0].config["settings"]["steps"]
        # The studies on short chains share the yardsticks of chapter 03.
        has_own = any(run.label == "grpo" for run in recording.all_runs)
        source, tail = (
            (recording, "") if has_own else (load_recording("credit_gap"), ", length 4, batch 8")
        )
        self.runs = {
            name: source.runs(name.lower() + tail) for name in ("GRPO", "oracle")
        } | self.runs
        grpo = self.runs["GRPO"][0]
        self.budgets = {
            unit: steps * _cost(grpo, unit)[-1] / grpo.curve["step"][-1] for unit in AXES
        }

    def curves(self, name: str, unit: str) -> NDArray:
        """Success on an even grid, for each seed. A run stops at the target, and stays there."""
        grid = np.linspace(0, self.budgets[unit], 201)
        each = [
            np.interp(grid, _cost(r, unit), r.curve["held_out_success"]) for r in self.runs[name]
        ]
        return np.minimum(each, TARGET_SUCCESS)

    def lead(
        self, name: str, unit: str = "step", other: str = "GRPO"
    ) -> tuple[float, float, float]:
        """Its mean success minus the other's, paired by seed, with the ends of a 95% interval."""
        mean, half = mean_interval(
            (self.curves(name, unit) - self.curves(other, unit)).mean(axis=1)
        )
        return float(mean), float(mean - half), float(mean + half)

    def panel(self, unit: str, names: Sequence[str]) -> Panel:
        grid = np.linspace(0, self.budgets[unit], 201)
        lines = [band(name, grid, self.curves(name, unit)) for name in ("GRPO", "oracle", *names)]
        return Panel(lines, AXES[unit], "success, up to 0.8", ylim=(0, 0.9))

    def table(self, caption: str) -> Html:
        def cell(name: str, unit: str) -> str:
            return "{:+.2f} ({:+.2f} to {:+.2f})".format(*self.lead(name, unit)).replace("-", "−")

        rows = [
            [name, f"{runs[0].learning_rate:g}", *(cell(name, unit) for unit in AXES)]
            for name, runs in self.runs.items()
            if name != "GRPO"
        ]
        return table(["method", "rate", "lead over GRPO, by batches", "by tokens"], rows, caption)


def _cost(run: RecordedRun, unit: str) -> NDArray:
    if unit == "step":
        return np.array(run.curve["step"])
    return np.add(run.curve["generated_tokens"], run.curve["scored_tokens"]) / 1000
