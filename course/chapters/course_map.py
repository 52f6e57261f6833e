"""Where a chapter stands in the course."""

from html import escape

from course.chapters.contents import Chapter, by_part
from course.views.style import BLUE, GREY, Html

DESCRIPTION = "Course map"


def course_map(chapters: list[Chapter], current: str) -> Html:
    def entry(chapter: Chapter) -> str:
        name = escape(chapter.name)
        return f"<b>▸ {name}</b>" if chapter.number == current else name

    def part(name: str, own: list[Chapter]) -> str:
        colour = BLUE if any(chapter.number == current for chapter in own) else GREY
        style = f"display: inline-block; vertical-align: top; border-top: 3px solid {colour}"
        body = "<br>".join([f"<i>{escape(name)}</i>", *map(entry, own)])
        return f'<div style="{style}; margin: 4px 10px 4px 0; width: 175px">{body}</div>'

    parts = "".join(part(name, own) for name, own in by_part(chapters).items())
    folded = f"<details><summary>Where this chapter stands in the course</summary>{parts}</details>"
    return Html(folded, f"{DESCRIPTION}: this is chapter {current}")
