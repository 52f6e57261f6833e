"""What a run's logs and completions show to be wrong. Each check is one function.

docs/diagnose.md lists the thresholds. A run that has learned its task also ends with low entropy
and equal rewards, so most checks first ask whether it did learn.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from course.diagnosis.folders import Group, RunLog

_MAIN = re.compile(r"accura|correct|success|answer|exact|verif|solve|pass", re.IGNORECASE)
_AUXILIARY = re.compile(
    r"format|length|len_|style|tag|xml|penalt|overlong|brev|valid", re.IGNORECASE
)
LENGTH = "completions/mean_length"


@dataclass(frozen=True)
class Finding:
    kind: str
    evidence: str
    advice: str
    metrics: Sequence[str] = ()  # To plot.
    proof: Group | None = None


class Trend(NamedTuple):
    """The means of the first and the last quarter of a series."""

    start: float
    end: float
    error: float  # The standard error of their difference.

    @classmethod
    def of(cls, values: NDArray) -> "Trend":
        if len(values) < 4:
            return cls(math.nan, math.nan, math.nan)  # Every comparison with it is false.
        size = max(2, len(values) // 4)
        noise = np.diff(values).std() / math.sqrt(2)
        return cls(values[:size].mean(), values[-size:].mean(), noise * math.sqrt(2 / size))

    @property
    def rose(self) -> bool:
        return self.end - self.start > max(2 * self.error, 0.02 * abs(self.start), 1e-9)

    @property
    def fell(self) -> bool:
        return self.start - self.end > max(3 * self.error, 0.02 * abs(self.start), 1e-9)

    def __str__(self) -> str:
        return f"from {self.start:.3g} to {self.end:.3g}"


def late(values: NDArray) -> float:
    """The mean of the second half."""
    return float(values[len(values) // 2 :].mean()) if len(values) else math.nan


class Checks:
    def __init__(self, run: RunLog) -> None:
        self.run = run
        names = run.reward_names
        ranked = sorted(names, key=lambda n: (bool(_AUXILIARY.search(n)), not _MAIN.search(n)))
        self.main = ranked[0] if names else "reward"  # The function that says what is right.
        own_metric = f"rewards/{self.main}/mean"
        self.main_metric = own_metric if own_metric in run.metrics else "reward"
        self.scores = run.series(self.main_metric)
        self.progress = Trend.of(self.scores)
        self.column = names.index(self.main) if names else 0
        seen = [np.nanmax(g.rewards[:, self.column], initial=0) for g in run.groups if names]
        self.best = (
            max([*seen, *self.scores, 0]) if seen and max(seen) > 0 else max([1, *self.scores])
        )
        self.is_solved = self.progress.end >= 0.8 * self.best
        self.late_groups = run.groups[len(run.groups) // 2 :]

    def example(self, key: Callable[[Group], Any]) -> Group | None:
        return max(reversed(self.late_groups[-2000:]), key=key, default=None)

    def not_finite(self) -> Finding | None:
        for name in ("loss", "grad_norm", "kl", "entropy"):
            steps, values = self.run.metrics.get(name, (np.empty(0), np.empty(0)))
            bad = ~np.isfinite(values)
            if bad.any() and (bad[-1] or bad.mean() > 0.2):  # In fp16, a few steps are skipped.
                return Finding(
                    "not_finite",
                    f"{name} is not finite in {bad.sum()} of {len(bad)} logs, first at step "
                    f"{steps[bad][0]:.0f}.",
                    "Go back to a checkpoint from before that. Lower the learning rate, use bf16 "
                    "or float32 in place of fp16, and look for a division by zero in the rewards.",
                    ["reward", "grad_norm"],
                )
        return None

    def truncated(self) -> Finding | None:
        share = late(self.run.series("completions/clipped_ratio"))
        if not share >= 0.4 or (self.is_solved and self.progress.rose):
            return None
        return Finding(
            "truncated",
            f"In the second half of the run, {share:.0%} of completions reach the length limit.",
            "Raise max_completion_length. Check that prompts are messages, so that they get the "
            "chat template and the model knows how to end. A cut-off answer is scored as wrong.",
            ["completions/clipped_ratio", LENGTH],
            self.example(lambda group: group.lengths.min()),
        )

    def zero_variance(self) -> Finding | None:
        shares = self.run.series("frac_reward_zero_std")
        from_the_start = Trend.of(shares).start >= 0.8 or len(shares) < 4
        if not late(shares) >= 0.8 or (self.is_solved and not from_the_start):
            return None
        if self.progress.rose and not from_the_start:
            return None
        too_easy = late(self.scores) >= 0.5 * self.best
        return Finding(
            "zero_variance",
            f"In the second half of the run, {late(shares):.0%} of groups have equal rewards, and "
            f"so no gradient. The mean of {self.main} there is {late(self.scores):.2f}.",
            "Use harder problems, or check that the reward can be lost."
            if too_easy
            else "Try the reward function on an answer that you know is right. Then use easier "
            "problems, more generations for each prompt, or SFT first.",
            ["frac_reward_zero_std", self.main_metric],
            self.example(lambda group: not np.any(group.advantages)),
        )

    def reward_imbalance(self) -> Finding | None:
        others = [name for name in self.run.reward_names if name != self.main]
        if not others or self.is_solved or (self.run.folder / "run.json").exists():
            return None
        advice = (
            f"Raise the weight of {self.main} in reward_weights, or give the other rewards only to "
            "right answers. If it is nearly always 0, use easier problems, or SFT first."
        )
        metrics = [f"rewards/{name}/mean" for name in self.run.reward_names]
        if not self.run.groups:
            spreads = {n: late(self.run.series(f"rewards/{n}/std")) for n in self.run.reward_names}
            loudest = max(others, key=lambda name: spreads[name])
            if not spreads[loudest] > 3 * spreads[self.main]:
                return None
            evidence = (
                f"The standard deviation of {loudest} is {spreads[loudest]:.2f}, and that of "
                f"{self.main} is {spreads[self.main]:.2f}."
            )
            return Finding("reward_imbalance", evidence, advice, metrics)

        def unrelated(group: Group) -> float:
            """The share of the advantages' variance that the main reward does not explain."""
            main = np.nan_to_num(group.rewards[:, self.column])
            return 1.0 if np.ptp(main) == 0 else 1 - np.corrcoef(main, group.advantages)[0, 1] ** 2

        def counts(group: Group) -> bool:
            """Among right answers, it does no harm for another reward to decide."""
            return (
                np.ptp(group.advantages) > 1e-6 and group.rewards[:, self.column].min() < self.best
            )

        counted = list(filter(counts, self.late_groups[-5000:]))
        if len(counted) < max(4, 0.2 * len(self.late_groups[-5000:])):
            return None
        if (share := fmean(map(unrelated, counted))) < 0.7:
            return None

        def for_a_wrong_answer(group: Group) -> float:
            return np.where(group.rewards[:, self.column] < self.best, group.advantages, -9).max()

        proof = max(counted, key=for_a_wrong_answer)
        evidence = (
            f"{share:.0%} of the advantages' variance comes from {', '.join(others)}, and not from "
            f"{self.main}. At step {proof.step} a wrong answer has an advantage of "
            f"{for_a_wrong_answer(proof):+.2f}. frac_reward_zero_std cannot show this."
        )
        return Finding("reward_imbalance", evidence, advice, metrics, proof)

    def reward_hacking(self) -> Finding | None:
        total = Trend.of(self.run.series("reward"))
        recent = self.late_groups[len(self.late_groups) // 2 :][-2000:]
        prompts = defaultdict(set)
        for group in recent:
            prompts[group.commonest].add(group.prompt)
        text, sharing = max(prompts.items(), key=lambda pair: len(pair[1]), default=(0, set()))
        count = len({group.prompt for group in recent})
        if total.rose and self.progress.fell:
            evidence = f"The total reward rose {total}, while {self.main} fell {self.progress}."
        elif total.rose and count >= 6 and len(sharing) >= 0.8 * count:
            evidence = (
                f"The reward rose {total}, and {len(sharing)} of {count} prompts now get the same "
                "completion."
            )
        else:
            return None
        advice = "Read the completions with most reward, and close the loophole. Then train afresh."
        proof = self.example(lambda group: (group.commonest == text, np.nansum(group.rewards)))
        return Finding("reward_hacking", evidence, advice, ["reward", self.main_metric], proof)

    def entropy_collapse(self) -> Finding | None:
        entropies = self.run.series("entropy")
        if len(entropies) < 4 or self.is_solved:
            return None
        start = entropies[: max(2, len(entropies) // 10)].mean()
        end = Trend.of(entropies).end
        is_still_rising = Trend.of(self.scores[len(self.scores) // 2 :]).rose
        gain = self.progress.end - self.progress.start
        has_learned = gain > (self.best - self.progress.start) / 3  # Which uses up some entropy.
        if not end < (0.1 if is_still_rising or has_learned else 0.25) * start:
            return None
        return Finding(
            "entropy_collapse",
            f"Entropy fell from {start:.3g} to {end:.3g}, while {self.main} ends at "
            f"{self.progress.end:.2f}. The model has stopped exploring before it solved the task.",
            "Go back to an earlier checkpoint, and lower the learning rate. Raising epsilon_high "
            "or beta, or training on more prompts, also slows the fall.",
            ["entropy", self.main_metric],
            self.example(lambda group: -group.distinct),
        )

    def near_copies(self) -> Finding | None:
        early = self.run.groups[: max(4, len(self.run.groups) // 10)]
        copies = [g for g in early if g.distinct == 1 < len(g.lengths) and g.lengths[0] > 20]
        if len(early) < 4 or len(copies) < 0.6 * len(early):
            return None
        return Finding(
            "near_copies",
            f"In {len(copies)} of the first {len(early)} groups, every completion is the same "
            "text.",
            "Sample with temperature=1.0, top_p=1.0 and top_k=0, and check generation_kwargs.",
            ["frac_reward_zero_std", "entropy"],
            copies[0],
        )

    def length_drift(self) -> Finding | None:
        lengths = self.run.series(LENGTH)
        if len(lengths) < 4:
            return None
        trend = Trend.of(lengths)._replace(start=lengths[: max(2, len(lengths) // 10)].mean())
        grew = trend.rose and trend.end >= 1.6 * trend.start
        shrank = trend.fell and trend.end <= 0.5 * trend.start
        is_about_answers = not _AUXILIARY.search(self.main)
        gained = self.progress.rose and self.progress.end - self.progress.start >= 0.1 * self.best
        if not (grew or shrank) or (is_about_answers and (gained or self.is_solved and shrank)):
            return None
        return Finding(
            "length_drift",
            f"The mean length went {trend}, while {self.main} went {self.progress}.",
            'Look for a reward that depends on length. Use loss_type="dapo" or "dr_grpo", '
            "which do not favour long failures, and read the latest completions.",
            [LENGTH, self.main_metric],
            self.example(lambda group: group.lengths.mean() * (1 if grew else -1)),
        )

    def no_update(self) -> Finding | None:
        norms = self.run.series("grad_norm")
        has_signal = not self.run.series("frac_reward_zero_std").min(initial=1) >= 1
        steps, rates = self.run.metrics.get("learning_rate", (np.empty(0), np.empty(0)))
        travel = float(np.nansum(rates * np.diff(steps, prepend=0)))
        weight = self.run.largest_lora_weight()
        moved = travel if weight is None else weight  # Adam moves a weight by about the rate.
        if (
            len(norms)
            and not norms.any()
            and (has_signal or "frac_reward_zero_std" not in self.run.metrics)
        ):
            evidence = "The gradient norm is 0 at every step, though some groups' rewards differ."
            advice = (
                "With mask_truncated_completions, a truncated completion is left out, and here all "
                "may be. Or no weight is trainable: load an adapter with is_trainable=True."
            )
        elif (
            has_signal
            and len(rates) > 1
            and (travel < 1e-6 or (moved < 1e-4 and not self.progress.rose))
        ):
            evidence = (
                f"No weight has moved by more than {moved:.1g}. The learning rate peaked at "
                f"{np.nanmax(rates):.1g}."
            )
            advice = (
                "Raise the learning rate. TRL's default suits a whole model, and LoRA needs 1e-5 "
                "to 1e-4."
            )
        else:
            return None
        return Finding("no_update", evidence, advice, ["grad_norm", self.main_metric])

    def reward_collapse(self) -> Finding | None:
        rewards = self.run.series("reward")
        if len(rewards) < 8:
            return None
        size = max(2, len(rewards) // 8)
        trend = Trend.of(rewards)._replace(
            start=np.convolve(rewards, np.ones(size) / size, "valid").max()
        )
        floor = min(0, rewards.min())
        if not (
            trend.fell
            and trend.end - floor < 0.4 * (trend.start - floor)
            and trend.start - floor > 0.15
        ):
            return None
        return Finding(
            "reward_collapse",
            f"The reward fell {trend}.",
            "Go back to a checkpoint from before the fall, and lower the learning rate. In a loop "
            "of your own, check the loss's sign and the shift between logits and tokens.",
            ["reward", "grad_norm"],
            self.example(lambda group: group.step),
        )

    def sampler_mismatch(self) -> Finding | None:
        name = "sampling/sampling_logp_difference/mean"
        gaps = self.run.series(name)
        if not (len(gaps) and np.median(gaps) > 0.1):
            return None
        return Finding(
            "sampler_mismatch",
            f"A token's log-probability differs by {np.median(gaps):.2f} on average between "
            "sampling and scoring. Rounding alone gives about 0.01.",
            "Use the same temperature for both, and no top-k, top-p or dropout. In a loop of your "
            "own, check the shift by one and the position ids. Under vLLM, check the weights' "
            "sync.",
            [name, self.main_metric],
        )

    def uncentred_advantages(self) -> Finding | None:
        if any(name.startswith("credit/") for name in self.run.metrics):
            return None  # Another method than GRPO made them.
        groups = [g for g in self.run.groups[:2000] if np.abs(g.advantages).max() > 1e-4]
        off = [g for g in groups if abs(g.advantages.mean()) > 0.1 * np.abs(g.advantages).max()]
        if len(off) < max(4, 0.5 * len(groups)):
            return None
        proof = max(off, key=lambda group: abs(group.advantages.mean()))
        return Finding(
            "uncentred_advantages",
            f"In {len(off)} of {len(groups)} groups the advantages do not add up to zero. At step "
            f"{proof.step} one group's mean is {proof.advantages.mean():+.2f}.",
            "Completions are being compared with those of other prompts. Check that the rewards "
            "are reshaped to (prompts, generations), in the order in which they were sampled.",
            [self.main_metric],
            proof,
        )

    def findings(self) -> list[Finding]:
        """Causes come before the symptoms that they lead to."""
        checks = [
            self.not_finite,
            self.sampler_mismatch,
            self.uncentred_advantages,
            self.truncated,
            self.no_update,
            self.near_copies,
            self.reward_hacking,
            self.reward_imbalance,
            self.entropy_collapse,
            self.length_drift,
            self.reward_collapse,
            self.zero_variance,
        ]
        return [found for check in checks if (found := check())]
