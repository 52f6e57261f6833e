"""The lens in a notebook, as a page of its own, and as a picture."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import display
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from course.episodes import Episodes
from course.errors import CourseError, one_of, require_whole
from course.plumbing.files import write_atomically
from course.policies import Policy
from course.tasks import Task
from course.training.transcripts import Transcript, load_transcripts
from course.truth import Truth
from course.views.lenses.drawing import draw
from course.views.lenses.scenes import Scene, ShownEpisode
from course.views.lenses.sources import (
    MAX_SHOWN,
    Credit,
    scene,
    scene_of_tokens,
    scenes_of_transcripts,
)
from course.views.pictures import Picture, as_png
from course.views.playback import packed
from course.views.stills import LIVE, is_static, show_live
from course.views.style import captioned, signed, whole_page

SCRIPT = Path(__file__).with_suffix(".js")
STYLE = Path(__file__).with_suffix(".css")
FORMATS = (".html", ".png", ".svg", ".pdf", ".gif")
ALL = -1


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
        episode: int = 0,
        title: str = "The credit lens",
    ) -> None:
        if not scenes:
            raise CourseError("The lens needs at least one scene.")
        require_whole("start", start, 0, len(scenes) - 1)
        self.scenes = dict(scenes)
        self.caption = caption
        self.control = control
        self.start = start
        self.episode = episode
        self.title = title
        self.first = list(scenes.values())[start]
        require_whole("episode", episode, 0, len(self.first.episodes) - 1)

    @classmethod
    def of_tokens(
        cls,
        tokens: Sequence[str],
        credits: Mapping[str, Any] | Sequence[float] | Tensor,
        prompt: str = "",
        reward: float | None = None,
        caption: str = "",
    ) -> "Lens":
        """With no model. `credits` has a number for each token, or names several such lists."""
        named = credits if isinstance(credits, Mapping) else {"credit": credits}
        return cls({"": scene_of_tokens(tokens, named, prompt, reward)}, caption)

    @classmethod
    def of_transcripts(
        cls, transcripts: str | Path | Sequence[Transcript], name: str = "advantage"
    ) -> "Lens":
        """With no model, from a file of transcripts or its records. It opens at the latest group
        that has any credit."""
        if isinstance(transcripts, str | Path):
            transcripts = load_transcripts(transcripts)
        scenes = scenes_of_transcripts(transcripts, name)
        has_credit = [any(any(e.credits[name]) for e in s.episodes) for s in scenes.values()]
        start = max((i for i, has in enumerate(has_credit) if has), default=len(scenes) - 1)
        return cls(scenes, "The advantages that the trainer used.", "Group", start)

    @property
    def opening(self) -> ShownEpisode:
        return self.first.episodes[self.episode]

    @property
    def data(self) -> dict[str, Any]:
        """All that lens.js is given."""

        def described(shown: ShownEpisode) -> dict[str, Any]:
            agreement = {name: round(shown.agreement(name), 3) for name in shown.credits}
            return asdict(shown) | {"agreement": agreement, "intervals": shown.intervals}

        scenes = [
            vars(one)
            | {"label": label, "scales": one.scales, "episodes": [*map(described, one.episodes)]}
            for label, one in self.scenes.items()
        ]
        start = {"scene": self.start, "episode": self.episode, "numbers": self.first.is_table}
        # Two methods fit beside the truth. Of more, the reader sees one at a time.
        start["method"] = ALL if len(self.opening.credits) == 2 else 0
        return json.loads(json.dumps({"scenes": scenes, "control": self.control, "start": start}))

    def figure(self, title: str = "") -> Figure:
        return draw(self.first, self.opening, list(self.opening.credits), title)

    def picture(self) -> Picture:
        shown = self.opening
        credits = shown.credits | ({self.first.truth_name: shown.truth} if shown.truth else {})
        leading = list(credits.values())[-1]
        most = max(range(len(leading)), key=lambda t: abs(leading[t]))
        given = "; ".join(f"{name} {signed(credit[most])}" for name, credit in credits.items())
        alt = f"A completion, tinted by credit. At '{shown.pieces[most].strip()}': {given}."
        return Picture.of(self.figure(), f"{self.caption} {self.first.caption}".strip(), alt)

    def markup(self, name: str = "lens") -> str:
        """Self-contained HTML, for any page. `name` must be unique in it."""
        data = json.dumps(self.data).replace("<", r"\u003c")  # A completion may hold "</script>".
        script = f'{SCRIPT.read_text("utf-8")}mountLens(document.getElementById("{name}"), {data});'
        figure = captioned(f'<div id="{name}"></div>', self.caption).markup
        return f"<style>{STYLE.read_text('utf-8')}</style>{figure}<script>{script}</script>"

    def page(self) -> str:
        return whole_page(self.title, self.markup())

    def save(self, path: str | Path) -> None:
        """As a page, as a picture of the opening scene, or as a GIF of every scene and method."""
        content = io.BytesIO()
        kind = require_lens_file(Path(path))
        if kind == ".html":
            content.write(self.page().encode())
        elif kind == ".gif":
            frames = list(self._frames())
            size = frames[0].width, max(frame.height for frame in frames)
            first, *rest = (_on_white(frame, size) for frame in frames)
            first.save(content, "gif", save_all=True, append_images=rest, duration=1500, loop=0)
        else:
            title = self._titled(list(self.scenes)[self.start])
            with rc_context({"svg.hashsalt": "lens"}):
                self.figure(title).savefig(content, format=kind[1:], dpi=300)
        write_atomically(Path(path), content.getvalue())

    def _titled(self, label: str) -> str:
        return f"{self.title}, {label}" if label else self.title

    def _frames(self) -> Iterator[Image.Image]:
        for label, one in self.scenes.items():
            shown = one.episodes[min(self.episode, len(one.episodes) - 1)]
            for method in shown.credits or [None]:
                figure = draw(one, shown, [method] if method else [], self._titled(label))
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
    credits: Mapping[str, Credit],
    truth: Truth | None = None,
    row: int = 0,
    *,
    caption: str,
    labels: Sequence[str] | None = None,
    focus: int | None = None,
) -> Lens:
    """The episode in this row and the rest of its group.

    A credit is a tensor, a `Method`, or a function of a batch. `labels` name the episodes. A long
    one opens at the token `focus`, or else at the one that mattered most.
    """
    require_whole("row", row, 0, len(episodes) - 1)
    own = int(episodes.episode_ids[row])
    group = episodes.episode_ids[episodes.group_ids == episodes.group_ids[row]].unique().tolist()
    shown = sorted([own, *(number for number in group if number != own)][:MAX_SHOWN])
    only = scene(task, policy, episodes, credits, truth, shown, labels=labels)
    only = replace(only, episodes=[replace(one, focus=focus) for one in only.episodes])
    return Lens({"": only}, caption, episode=shown.index(own))
