"""The figures of the chapter's training runs."""

from collections.abc import Mapping, Sequence
from html import escape

from course.experiments import load_recording
from course.views import Html, Line, Panel, band, each_run, plot
from course.views.style import captioned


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
            found.append(Line("" if len(found) > len(names) else "your run", x, y, dashed=True))
        return found

    counts = {"reward/checks": "checks", "reward/leaps": "leaps"}
    return plot(
        Panel(lines({"held_out_success": "recorded"}), "step", "held-out success", ylim=(0, 1)),
        Panel(lines({"length": "recorded"}), "step", "tokens in a reply", ylim=(0, None)),
        Panel(lines(counts), "step", "times in a reply"),
        caption="Rewarded for answers alone, the model stops leaping, starts checking, and writes "
        "nearly twice as much. Bands are 95% intervals over ten seeds.",
        alt="Success rises from 0.2 to about 0.9. Replies grow from about 70 tokens to 130. Leaps "
        "fall to zero, and checks rise from under one in a reply to nearly eight.",
    )


def side_by_side(replies: Mapping[str, str], caption: str) -> Html:
    columns = (
        f"<div><b>{escape(title)}</b><pre>{escape(reply)}</pre></div>"
        for title, reply in replies.items()
    )
    return captioned(f'<div style="display: flex; gap: 3em">{"".join(columns)}</div>', caption)


def with_and_without_the_recipe() -> Html:
    recording = load_recording("collapse")
    titles = {"neither": "no tether, no decay", "both": "with both"}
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
        "`reasoning`, in batches of 8, at twice the rate that suits them.",
        alt="Left: every curve falls to zero and stays flat. Right: the curves wander upwards.",
    )
