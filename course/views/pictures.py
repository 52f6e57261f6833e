"""A figure that a notebook holds as a real image, so that it can be copied and saved."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.display import display
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from course.plumbing.files import write_atomically
from course.views.style import Html, captioned, image


def as_png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    smaller = io.BytesIO()  # A palette takes a third of the room in a notebook.
    Image.open(png).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(smaller, "png")
    return smaller.getvalue()


@dataclass(frozen=True, repr=False)
class Picture(Html):
    """Its `markup` holds the image and the caption together, for a report."""

    png: bytes
    alt: str
    width: int
    figure: Figure

    @classmethod
    def of(cls, figure: Figure, caption: str, alt: str) -> "Picture":
        png, width = as_png(figure), round(90 * figure.get_figwidth())
        markup = captioned(image(png, "image/png", alt, width), caption).markup
        return cls(markup, caption, png, alt, width, figure)

    def show_image(self, **more: Any) -> None:
        metadata = {"image/png": {"width": self.width, "alt": self.alt}, **more}
        display({"image/png": self.png, "text/plain": self.alt}, metadata=metadata, raw=True)

    def show(self, **more: Any) -> None:
        self.show_image(**more)
        display(captioned("", self.description))

    def _ipython_display_(self) -> None:
        self.show()


_IN_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_IN_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_IN_LATEX |= {mark: "\\" + mark for mark in "&%$#_{}"}
_IN_LATEX |= {"−": "$-$", "–": "--", "³": "$^3$", "λ": r"$\lambda$", "×": r"$\times$", "\xa0": "~"}


def latex_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """For the booktabs package."""

    def line(cells: Sequence[object]) -> str:
        # The braces keep a label that begins with [ from being read as an option.
        return "{}" + " & ".join(str(c).translate(str.maketrans(_IN_LATEX)) for c in cells) + r" \\"

    opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    lines = [opening, r"\toprule", line(header), r"\midrule", *map(line, rows), r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def write_for_a_paper(
    stem: Path, picture: Picture | None, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """The picture as STEM.pdf and STEM.svg, and the table as STEM.tex."""
    write_atomically(stem.with_suffix(".tex"), latex_table(header, rows))
    for kind in ("pdf", "svg") if picture else ():
        assert picture
        content = io.BytesIO()
        with rc_context({"pdf.fonttype": 42}):  # Some journals refuse the default, Type 3.
            picture.figure.savefig(content, format=kind)
        write_atomically(stem.with_suffix(f".{kind}"), content.getvalue())
