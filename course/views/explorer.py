"""Controls wired to a drawing. With COURSE_STATIC=1 only the drawing is shown."""

import os
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import ipywidgets
from IPython.display import display

from course.views.playback import record
from course.views.stills import LIVE, is_static, show_live
from course.views.style import Html, captioned

_WHOLE_LABEL = {"description_width": "initial"}


def slider(label: str, value: float, low: float, high: float, step: float = 1) -> Any:
    kind = ipywidgets.IntSlider if isinstance(step, int) else ipywidgets.FloatSlider
    wide = ipywidgets.Layout(width="360px")
    return kind(
        value=value,
        min=low,
        max=high,
        step=step,
        description=label,
        style=_WHOLE_LABEL,
        layout=wide,
    )


def stops(label: str, options: Sequence[Any], index: int = 0) -> Any:
    return ipywidgets.SelectionSlider(
        options=options, index=index, description=label, style=_WHOLE_LABEL
    )


def choice(label: str, options: Sequence[Any], index: int = 0) -> Any:
    fitted = ipywidgets.Layout(width="auto")
    return ipywidgets.Dropdown(
        options=options, index=index, description=label, style=_WHOLE_LABEL, layout=fitted
    )


def switch(label: str, value: bool) -> Any:
    fitted = ipywidgets.Layout(width="auto", margin="0 16px 0 0")
    return ipywidgets.Checkbox(value=value, description=label, indent=False, layout=fitted)


def text_box(label: str, hint: str) -> Any:
    return ipywidgets.Text(
        description=label, placeholder=hint, continuous_update=False, style=_WHOLE_LABEL
    )


def positions_of(control: Any) -> list[tuple[str, Any]]:
    """Attributes to set in order to visit every option of a control, or both ends of a slider."""
    if hasattr(control, "options"):
        return [("index", i) for i in range(len(control.options))]
    if isinstance(control, ipywidgets.Text):
        return [("value", "some text")]
    ends = (control.min, control.max) if hasattr(control, "min") else (False, True)
    return [("value", end) for end in ends]


class Explorer:
    """`draw` takes each control's value by keyword and returns markup."""

    def __init__(self, draw: Callable[..., str], caption: str, **controls: Any) -> None:
        self.draw, self.caption, self.controls = draw, caption, controls
        # An HTML widget, since an Output widget flickers and can stall a run with no front end.
        self.view = ipywidgets.HTML(self.snapshot().markup)
        for control in controls.values():
            control.observe(self._redraw, names="value")

    def snapshot(self) -> Html:
        values = {name: control.value for name, control in self.controls.items()}
        return captioned(self.draw(**values), self.caption)

    def _redraw(self, change: Any) -> None:
        try:
            self.view.value = self.snapshot().markup
        except Exception as error:  # Otherwise it would vanish into the browser's log.
            self.view.value = (
                f'<pre role="alert">{type(error).__name__}: {escape(str(error))}</pre>'
            )

    def _show_still(self, **options: Any) -> None:
        shown = [f"{c.description}: {getattr(c, 'label', c.value)}" for c in self.controls.values()]
        note = (
            "<div><i>For the controls, run this cell after those above "
            f"({escape('; '.join(shown))}).</i></div>"
        )
        display(Html(note + self.view.value, self.caption), **options)

    def _ipython_display_(self) -> None:
        if is_static():
            wanted = os.environ["COURSE_STATIC"] == "record"
            recording = record(self.draw, self.controls) if wanted else None
            self._show_still(metadata={"recording": recording} if recording else None)
            return
        wrapping = ipywidgets.Layout(flex_flow="row wrap")
        controls = ipywidgets.HBox(list(self.controls.values()), layout=wrapping)
        show_live(ipywidgets.VBox([controls, self.view]).add_class(LIVE), self._show_still)
