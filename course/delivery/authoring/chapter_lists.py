"""The list of chapters in Markdown, in its three forms."""

from course.chapters.contents import Chapter
from course.plumbing.markdown import markdown_table


def contents_table(chapters: list[Chapter]) -> str:
    rows = [[f"[{c.name}](../solutions/{c.stem}.ipynb)", c.activity] for c in chapters]
    return markdown_table(["Chapter", "What you do"], rows)


def tour(chapters: list[Chapter]) -> str:
    """Of the chapters after the first, which shows it."""
    rows = [[f"[{c.name}]({c.stem}.ipynb)", c.question] for c in chapters[1:]]
    return markdown_table(["Chapter", "The question it answers"], rows)


def instructors_notes(chapters: list[Chapter]) -> str:
    return "\n\n".join(map(_notes, chapters))


def _notes(chapter: Chapter) -> str:
    times = (
        f"Lecture {chapter.lecture_minutes} minutes, exercises {chapter.exercise_minutes}, "
        f"in all {chapter.all_minutes}. "
    )
    aside = (times * bool(chapter.all_minutes) + chapter.remark).strip()
    points = {
        "Objectives": chapter.objectives,
        "Misconceptions": chapter.misconceptions,
        "Discuss": chapter.discuss,
    }
    listed = "\n".join(f"- **{name}.** {text}" for name, text in points.items() if text)
    return "\n\n".join(filter(None, [f"## {chapter.name}", aside and f"*{aside}*", listed]))
