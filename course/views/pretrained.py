"""A pretrained model's run and its credit. Captions are worked out, as a run may be a new one."""

import torch

from course.experiments.pretrained import PretrainedRun
from course.training.assessment import Estimate
from course.views.figures import Line, Panel, plot
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import Reply, Scene
from course.views.style import Html, signed

NAMES = {
    "grpo": "GRPO",
    "ppo": "PPO",
    "vineppo": "VinePPO",
    "rredcot": "RREDCoT",
    "sp3o": "SP³O",
    "gigpo": "GiGPO",
    "agentprm": "AgentPRM",
    "delta": "DelTA",
    "self_distill": "self-distillation",
}
BATCHES_IN_A_POINT = 5
# The share of completions that end with "Answer:", or of commands that the world understands.
_FORMS = {"reward/format": "Completions in the right format", "reward/valid": "Valid commands"}


def name_of(run: PretrainedRun) -> str:
    return NAMES.get(run.config["method"], run.config["method"])


def verdict(gain: Estimate) -> str:
    return "rose" if gain.low > 0 else "fell" if gain.high < 0 else "did not clearly change"


def provenance(run: PretrainedRun) -> str:
    kind = f"Recorded by `{run.command}`" if run.command else "Trained here"
    warmed = f", after {run.warm_up['steps']} steps of supervised warm-up" if run.warm_up else ""
    return (
        f"{kind}: {run.config['model']}{warmed}, on {run.machine}. "
        f"Training took {run.seconds / 60:.0f} minutes."
    )


def progress_of(run: PretrainedRun) -> Html:
    """The training batches, between the held-out measurements at the start and the end."""
    episodes, success = (torch.tensor(run.curve[name]).float() for name in ("episodes", "success"))
    x, y = ([p.mean() for p in v.split(BATCHES_IN_A_POINT)] for v in (episodes, success))
    before, after, gain = run.before.success(), run.after.success(), run.after.gain_over(run.before)
    lines = [Line(f"training, in blocks of {BATCHES_IN_A_POINT} batches", x, y)]
    for label, at, found in (("held out", 0, before), ("", episodes[-1], after)):
        lines.append(Line(label, [at], [found.value], ([found.low], [found.high]), colour=1))
    again = [other.success() for other in run.repeats]
    ends = 1.03 * episodes[-1]  # A little to the right, so that both can be seen.
    lines += [Line("another seed", [ends], [e.value], ([e.low], [e.high]), colour=2) for e in again]
    seeds = "".join(f"On another seed the change was {other}. " for other in run.gains()[1:])
    forms = [
        f"{words}: {run.before.means[part]:.0%} before and {run.after.means[part]:.0%} after. "
        for part, words in _FORMS.items()
        if part in run.after.means
    ]
    return plot(
        Panel(lines, "training episodes", "success", ylim=(0, 1)),
        caption=f"With {name_of(run)}, held-out success {verdict(gain)}. It went from "
        f"{before.value:.2f} to {after.value:.2f}, a change of {gain}. "
        f"{seeds or 'It is one seed. '}Intervals are 95%, over {len(run.after.successes)} "
        f"problems. {''.join(forms)}{provenance(run)}",
        alt=f"Success on training batches goes from {y[0]:.2f} to {y[-1]:.2f}. Held-out success "
        f"is {before} at the start and {after} at the end.",
    )


def scene_of(run: PretrainedRun) -> Scene:
    """The recorded episode. In a dialogue, a piece is a whole turn."""
    sample, is_dialogue = run.sample, run.sample.unit == "turn"
    reply = Reply(
        label="1",
        prompt=sample.prompt.strip(),
        reward=sample.reward,
        solved=sample.reward > 0,
        pieces=[piece + "\n" * is_dialogue for piece in sample.pieces],
        credits={name_of(run): sample.credit},
        truth=sample.advantages,
        values=[sample.values[step] for step in sample.steps],
        known=len(sample.pieces),
    )
    return Scene([reply], "reference")


READING = (
    "The reference is the change in value over a whole line or turn. A value is the mean reward "
    "of {} fresh endings. The two have different units, so compare patterns."
)


def credit_of(run: PretrainedRun) -> Lens:
    """The lens on one held-out episode of the trained model."""
    sample, name = run.sample, name_of(run)
    changes = torch.tensor(sample.values).diff()
    worst, unit = int(changes.argmin()), "turn" if sample.unit == "turn" else "line"
    given = signed(float(torch.tensor(sample.credit)[torch.tensor(sample.steps) == worst].mean()))
    finding = f"The value fell most at {unit} {worst + 1}, where {name}'s mean credit is {given}"
    if changes[worst] >= 0:
        finding = f"No {unit} shown here lowered the measured value"
    error = f"A value's standard error is at most {max(sample.errors):.2f}."
    return Lens({"": scene_of(run)}, f"{finding}. {READING.format(sample.rollouts)} {error}")
