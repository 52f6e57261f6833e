"""A figure that a notebook holds as a real image, so that it can be copied and saved."""

import io
from dataclasses import dataclass
from typing import Any

from IPython.display import display
from matplotlib.figure import Figure

from course.views.style import Html, captioned, image


def as_png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    return png.getvalue()


@dataclass(frozen=True, repr=False)
class Picture(Html):
    """Its `markup` holds the image and the caption together, for a report."""

    png: bytes
    alt: str
    width: int

    @classmethod
    def of(cls, figure: Figure, caption: str, alt: str) -> "Picture":
        png, width = as_png(figure), round(90 * figure.get_figwidth())
        markup = captioned(image(png, "image/png", alt, width), caption).markup
        return cls(markup, caption, png, alt, width)

    def show_image(self, **more: Any) -> None:
        metadata = {"image/png": {"width": self.width, "alt": self.alt}, **more}
        display({"image/png": self.png, "text/plain": self.alt}, metadata=metadata, raw=True)

    def show(self, **more: Any) -> None:
        self.show_image(**more)
        display(captioned("", self.description))

    def _ipython_display_(self) -> None:
        self.show()
