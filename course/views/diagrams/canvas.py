"""The few shapes that every diagram is made of. The page is 100 wide, and y runs downwards."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch

from course.views.style import BLUE, GREY, INK, ORANGE, credit_colour

Point = tuple[float, float]
INCHES = 8.6
CHANGED = "#FFF0C2"


class Canvas:
    def __init__(self, height: float) -> None:
        self.figure = Figure(figsize=(INCHES, INCHES * height / 100), facecolor="white")
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, 100), ylim=(height, 0))
        self.axes.set_axis_off()

    def text(self, at: Point, words: str, **style: Any) -> None:
        usual: Any = {"ha": "center", "va": "center", "size": 10, "color": INK, "zorder": 4}
        self.axes.text(*at, words, **usual | style)

    def box(
        self, at: Point, size: Point, words: str = "", fill: str = "white", bold: bool = False
    ) -> None:
        corner = at[0] - size[0] / 2, at[1] - size[1] / 2
        edge: Any = {"ec": INK, "lw": 1.8} if bold else {"ec": GREY, "lw": 0.9}
        shape = FancyBboxPatch(corner, *size, "round,pad=0,rounding_size=0.7", fc=fill, **edge)
        self.axes.add_patch(shape).set_zorder(3)
        self.text(at, words)

    def credited(self, at: Point, size: Point, words: str, credit: float) -> None:
        """Tinted as in the lens."""
        self.box(at, size, words, credit_colour(credit, 1))

    def line(self, *points: Point, colour: str = GREY, **style: Any) -> None:
        style.setdefault("lw", 1.1)
        self.axes.plot(*zip(*points, strict=True), color=colour, **style)

    def arrow(self, start: Point, end: Point, colour: str = GREY, width: float = 1.1) -> None:
        style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 0, "shrinkB": 0}
        self.axes.annotate("", end, start, arrowprops=style)

    def dot(self, at: Point, colour: str = INK, radius: float = 0.5, filled: bool = True) -> None:
        fill = colour if filled else "white"
        self.axes.add_patch(Circle(at, radius, fc=fill, ec=colour, lw=1.3, zorder=3))

    def outcome(self, at: Point, solved: bool) -> None:
        self.text(at, "✓" if solved else "✗", color=BLUE if solved else ORANGE, size=12)
