"""How far each method gets against its paper's own baseline, read from the recordings."""

from typing import NamedTuple

from course.arena import Score, mean_score, recorded_comparison, written
from course.experiments import load_recording

HEADER = ["Method", "Its baseline", "The mechanism", "Its diagnostic", "Learning"]


class Rungs(NamedTuple):
    """Both scores are gains over the baseline, paired by seed."""

    method: str
    baseline: str
    mechanism: str
    measure: str
    diagnostic: Score
    learning: Score  # In mean success, for equal episodes.

    def row(self) -> list[str]:
        second, third = (
            f"{'✓' if gain.low > 0 else '✗'} {written(gain, '+.2f')}"
            for gain in (self.diagnostic, self.learning)
        )
        return [self.method, self.baseline, self.mechanism, f"{second} in {self.measure}", third]


def _gain(
    study: str, own: tuple[str, str], other: tuple[str, str], points: slice = slice(-1, None)
) -> Score:
    recording = load_recording(study)
    gains = recording.curves(*own) - recording.curves(*other)
    return mean_score(gains[:, points].mean(axis=1))


def _lead(study: str, method: str, baseline: str) -> Score:
    return recorded_comparison(study).only(baseline, method).lead(method, baseline)


def rungs() -> list[Rungs]:
    return [
        Rungs(
            "VinePPO",
            "PPO",
            "Blames the line that went wrong",
            "picking the best next step",
            _gain("vine_values", ("values", "K = 9: picks"), ("values", "critic: picks")),
            _lead("vine_against_critic", "VinePPO", "PPO"),
        ),
        Rungs(
            "RREDCoT",
            "GRPO",
            "Finds that line by reading alone",
            "correlation with Monte Carlo",
            _gain(
                "agreement", ("one route", "product: agreement"), ("one route", "GRPO: agreement")
            ),
            _lead("one_route", "RREDCoT", "GRPO"),
        ),
        Rungs(
            "SP³O",
            "PPO",
            "Credit fades as success nears",
            "the share of a jump followed",
            _gain(
                "anchored_critics",
                ("3 anchors", "jump_slope"),
                ("dense", "jump_slope"),
                slice(2, None),
            ),
            _lead("sparse_against_dense", "SP³O", "dense PPO"),
        ),
        Rungs(
            "GiGPO",
            "GRPO",
            "Ranks a detour below the way on",
            "the gradient's cosine, at 50 turns",
            _gain("horizons", ("cosines", "GiGPO"), ("cosines", "GRPO")),
            _lead("large_house", "GiGPO", "GRPO"),
        ),
        Rungs(
            "AgentPRM",
            "An outcome model",
            "Scores an unfinished episode",
            "the success of a 2 × 2 beam",
            _gain("scorers", ("AgentPRM", "beam 2x2"), ("outcome model", "beam 2x2")),
            _lead("learned_rewards", "AgentPRM", "outcome model"),
        ),
        Rungs(
            "DelTA",
            "DAPO",
            "Weights the deciding tokens",
            "success, top half over bottom half",
            _gain("halves", ("top half", "held_out_success"), ("bottom half", "held_out_success")),
            _lead("token_weights", "DelTA, second proxy", "DAPO"),
        ),
    ]
