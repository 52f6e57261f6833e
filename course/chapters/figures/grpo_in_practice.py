"""05 · GRPO in practice: its own figures and widgets."""

from collections.abc import Callable, Mapping, Sequence
from html import escape

import torch
from torch import Tensor

from course.experiments import load_recording
from course.views import Html, Line, Panel, band, each_run, plot
from course.views.explorer import Explorer, choice, slider
from course.views.sketches import bars
from course.views.style import captioned


def push_per_token(token_weights: Callable[[Tensor, str, int], Tensor]) -> Explorer:
    """Four completions: right or wrong, and short or long."""
    short = 20
    advantages = torch.tensor([1.0, 1.0, -1.0, -1.0])

    def draw(aggregation: str, long: int) -> str:
        mask = torch.arange(100) < torch.tensor([short, long, short, long])[:, None]
        push = advantages * token_weights(mask.long(), aggregation, 100)[:, 0]
        kinds = ["short and right", "long and right", "short and wrong", "long and wrong"]
        values = dict(zip(kinds, (100 * push).tolist(), strict=True))
        return bars(values, -1.3, 1.3, "gradient on each token's log-probability, times 100")

    return Explorer(
        draw,
        "With the sequence aggregation, a long wrong completion is pushed down less for each "
        f"token. Short completions have {short} tokens, and the advantages are ±1.",
        aggregation=choice("Aggregation", ["sequence", "token", "constant"]),
        long=slider("Tokens in a long one", 80, short, 100, 5),
    )


def habits(own: Sequence[Mapping[str, float]]) -> Html:
    """A watched run on `reasoning`, over the recorded ones."""
    recording = load_recording("r1_zero")
    steps = recording.curves("grpo", "step")[0]

    def lines(names: Mapping[str, str]) -> list[Line]:
        found = [
            band(label, steps, recording.curves("grpo", name)) for name, label in names.items()
        ]
        for name in names:
            x, y = ([point[key] for point in own] for key in ("step", name))
            found.append(Line("" if len(found) > len(names) else "live run", x, y, dashed=True))
        return found

    counts = {"reward/checks": "checks", "reward/leaps": "leaps"}
    return plot(
        Panel(lines({"success": "recorded"}), "step", "held-out success", ylim=(0, 1)),
        Panel(lines({"length": "recorded"}), "step", "tokens in a completion", ylim=(0, None)),
        Panel(lines(counts), "step", "times in a completion"),
        caption="Rewarded for answers alone, the model stops leaping, starts checking, and writes "
        "nearly twice as much. Bands are 95% intervals over ten seeds.",
        alt="Success rises from 0.2 to about 0.9. Completions grow from about 70 tokens to 130. "
        "Leaps fall to zero, and checks rise from under one in a completion to nearly eight.",
    )


def side_by_side(completions: Mapping[str, str], caption: str) -> Html:
    columns = (
        f"<div><b>{escape(title)}</b><pre>{escape(completion)}</pre></div>"
        for title, completion in completions.items()
    )
    return captioned(f'<div style="display: flex; gap: 3em">{"".join(columns)}</div>', caption)


def with_and_without_the_penalty() -> Html:
    recording = load_recording("collapse")
    titles = {"neither": "no KL penalty", "KL penalty": "with a KL penalty"}
    return plot(
        *(
            Panel(
                each_run("", recording.runs(label), "step", colour),
                "step",
                "held-out success",
                title,
                ylim=(0, 1),
            )
            for colour, (label, title) in enumerate(titles.items())
        ),
        caption="A run that reaches zero stays there. Each line is one of ten seeds of GRPO on "
        "`reasoning`, in batches of 8, at twice the learning rate that suits them.",
        alt="Left: every curve falls to zero and stays flat. Right: the curves wander upwards.",
    )
