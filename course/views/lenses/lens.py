"""The lens in a notebook, as a page of its own, and as a picture."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import display
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from course.credit.method import Method
from course.episodes import Episodes, PerToken
from course.errors import CourseError, one_of, require_whole
from course.plumbing.files import write_atomically
from course.policies import Policy
from course.tasks import Task
from course.truth import Truth
from course.views.lenses.drawing import draw
from course.views.lenses.scenes import MAX_REPLIES, Scene, scene
from course.views.pictures import Picture, as_png
from course.views.playback import packed
from course.views.stills import LIVE, is_static, show_live
from course.views.style import captioned, signed, whole_page

SCRIPT, STYLE = Path(__file__).with_suffix(".js"), Path(__file__).with_suffix(".css")
FORMATS = (".html", ".png", ".svg", ".gif")
ALL = -1
LEAST_SCALE = 0.1  # Or credit that is all but zero would be drawn in full colour.


class _Widget(anywidget.AnyWidget):
    _esm = SCRIPT.read_text("utf-8") + (
        'export default { render: ({ model, el }) => mountLens(el, model.get("data")) };'
    )
    _css = STYLE.read_text("utf-8")
    data = traitlets.Dict().tag(sync=True)


class Lens:
    """Several scenes get a slider, named by `control`. It opens at the scene `start`."""

    def __init__(
        self,
        scenes: Mapping[str, Scene],
        caption: str,
        control: str = "Training",
        start: int = 0,
        reply: int = 0,
    ) -> None:
        if not scenes:
            raise CourseError("The lens needs at least one scene.")
        require_whole("start", start, 0, len(scenes) - 1)
        self.scenes, self.caption, self.control = dict(scenes), caption, control
        self.start, self.reply = start, reply
        self.first = list(scenes.values())[start]
        require_whole("reply", reply, 0, len(self.first.replies) - 1)

    @cached_property
    def scales(self) -> dict[str, float]:
        """Each method has its own, which stays the same in every scene."""
        found: dict[str, float] = {}
        for shown in self.scenes.values():
            for reply in shown.replies:
                for name, credit in (reply.credits | {shown.truth_name: reply.truth}).items():
                    found[name] = max(found.get(name, LEAST_SCALE), *map(abs, credit))
        return found

    @property
    def data(self) -> dict[str, Any]:
        """All that lens.js is given."""
        scenes = [
            {
                "label": label,
                "truth_name": shown.truth_name,
                "replies": [
                    asdict(r) | {"agreement": {m: round(r.agreement(m), 3) for m in r.credits}}
                    for r in shown.replies
                ],
            }
            for label, shown in self.scenes.items()
        ]
        start = {"scene": self.start, "reply": self.reply, "numbers": self.first.is_table}
        # Two methods fit beside the truth. Of more, the reader sees one at a time.
        start["method"] = ALL if len(self.first.replies[0].credits) == 2 else 0
        found = {"scenes": scenes, "scales": self.scales, "control": self.control, "start": start}
        return json.loads(json.dumps(found))

    def figure(self) -> Figure:
        reply = self.first.replies[self.reply]
        return draw(self.first, reply, list(reply.credits), self.scales)

    def picture(self) -> Picture:
        reply = self.first.replies[self.reply]
        most = max(range(len(reply.pieces)), key=lambda t: abs(reply.truth[t]))
        given = "; ".join(f"{name} {signed(c[most])}" for name, c in reply.credits.items())
        alt = (
            f"A reply with reward {reply.reward:g}, tinted by credit. The largest true credit is "
            f"{signed(reply.truth[most])}, for '{reply.pieces[most].strip()}'. There: {given}."
        )
        return Picture.of(self.figure(), self.caption, alt)

    def page(self) -> str:
        data = json.dumps(self.data).replace("<", r"\u003c")  # A completion may hold "</script>".
        script = f'{SCRIPT.read_text("utf-8")}mountLens(document.getElementById("lens"), {data});'
        figure = captioned('<div id="lens"></div>', self.caption).markup
        body = f"<style>{STYLE.read_text('utf-8')}</style>{figure}<script>{script}</script>"
        return whole_page("The credit lens", body)

    def save(self, path: str | Path) -> None:
        """As a page, as a picture of the opening scene, or as a GIF of every scene and method."""
        content, kind = io.BytesIO(), require_lens_file(Path(path))
        if kind == ".html":
            content.write(self.page().encode())
        elif kind == ".gif":
            frames = list(self._frames())
            size = frames[0].width, max(frame.height for frame in frames)
            first, *rest = (_on_white(frame, size) for frame in frames)
            first.save(content, "gif", save_all=True, append_images=rest, duration=1500, loop=0)
        else:
            with rc_context({"svg.hashsalt": "lens"}):
                self.figure().savefig(content, format=kind[1:], dpi=300)
        write_atomically(Path(path), content.getvalue())

    def _frames(self) -> Iterator[Image.Image]:
        for label, shown in self.scenes.items():
            reply, heading = shown.replies[self.reply], f"[{label}]  " * bool(label)
            for method in reply.credits:
                figure = draw(shown, reply, [method], self.scales, heading)
                yield Image.open(io.BytesIO(as_png(figure)))

    def _ipython_display_(self) -> None:
        if is_static():
            self.picture().show(lens=packed(self.data))
        else:
            show_live(_Widget(data=self.data).add_class(LIVE), self.picture().show_image)
            display(captioned("", self.caption))


def _on_white(frame: Image.Image, size: tuple[int, int]) -> Image.Image:
    page = Image.new("RGB", size, "white")
    page.paste(frame)
    return page


def require_lens_file(path: Path) -> str:
    if path.is_dir():
        raise CourseError(f"{path} is a folder. Name a file, such as lens.html.")
    return one_of("kind of file", path.suffix.lower(), FORMATS)


def lens(
    task: Task,
    policy: Policy,
    episodes: Episodes,
    credits: Mapping[str, PerToken | Method],
    truth: Truth | None = None,
    row: int = 0,
    *,
    caption: str,
) -> Lens:
    """The episode in this row and the rest of its group. A credit is a tensor or a `Method`."""
    require_whole("row", row, 0, len(episodes) - 1)
    own = int(episodes.episode_ids[row])
    group = episodes.episode_ids[episodes.group_ids == episodes.group_ids[row]].unique().tolist()
    shown = sorted([own, *(number for number in group if number != own)][:MAX_REPLIES])
    only = scene(task, policy, episodes, credits, truth, shown)
    return Lens({"": only}, caption, reply=shown.index(own))
