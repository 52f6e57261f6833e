"""A widget needs its kernel. A still of it stays in the notebook for when that has gone."""

import os
from collections.abc import Callable
from typing import Any

from IPython.display import HTML, display

LIVE = "course-live"
# While the widget is there its still is hidden. Once it has gone, so is the error in its place.
_EITHER_OR = f"""<style>
.jp-OutputArea-child:has(.{LIVE}) + .jp-OutputArea-child,
.jp-OutputArea-child:not(:has(.{LIVE})):has(+ * + * .course-still) {{ display: none }}
</style><span class="course-still"></span>"""


def is_static() -> bool:
    """With "record", each widget's drawings are saved too, for the book and the slides."""
    return os.environ.get("COURSE_STATIC") in ("1", "record")


def show_live(widget: Any, show_still: Callable[[], object]) -> None:
    display(widget)
    if "JPY_SESSION_NAME" in os.environ:  # Outside Jupyter's own pages, both would be seen.
        show_still()
        display(HTML(_EITHER_OR))
