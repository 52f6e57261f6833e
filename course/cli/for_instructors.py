"""The commands for teaching a class. Each docstring is the command's help."""

from argparse import Namespace

from course.cli.folders import find_root
from course.errors import require_teach_extra


def release(arguments: Namespace) -> None:
    """Make each student's copy of the assignments. Repeat it when the class list changes."""
    require_teach_extra("nbgrader")
    from course.delivery.teaching import release as handouts
    from course.delivery.teaching.roster import read_class_list

    students = read_class_list(arguments.class_list, arguments.id_column)
    sources = arguments.sources or find_root() / "teaching" / "assignments"
    for line in handouts.release(students, sources, arguments.out, arguments.assignment):
        print(line)


def mark(arguments: Namespace) -> None:
    """Mark submissions into a gradebook. Students' code runs in a sandbox."""
    require_teach_extra("nbgrader")
    from course.delivery.cells.runner import Limits
    from course.delivery.teaching import marking
    from course.delivery.teaching.counting import ONLY_ATTEMPT

    limits = Limits(arguments.timeout, arguments.memory, sandbox=not arguments.no_sandbox)
    report = marking.mark(
        *(arguments.assignment, arguments.submissions, arguments.out, limits, arguments.workers),
        assign=dict(arguments.assign),
        choose=arguments.choose,
    )
    for row in report.rows:
        why = row.get("why it counts", "").removeprefix(ONLY_ATTEMPT)
        if said := f"{row.get('notes', '')} {why}".strip():
            line = f"{row.get('id') or row['attempt key'] + '  ' + row['file']}: {said}"
            print("".join(c if c.isprintable() else " " for c in line))  # It is students' text.
    statuses = [row["status"] for row in report.rows]
    print(
        f"Submissions marked: {sum('points so far' in row for row in report.rows)}. "
        f"Awaiting marks by hand: {sum('by hand' in status for status in statuses)}. "
        f"Missing: {statuses.count('no submission')}. "
        f"Files in doubt: {statuses.count('not marked')}."
    )
    if "not marked" in statuses:
        print(
            f"To give one to a student, add its key: --assign {report.rows[0]['attempt key']}=ID. "
            "To set it aside, write nobody for the id."
        )
    print(f"The gradebook is {report.gradebook}, and the feedback is in {report.feedback}.")
    print(f"To upload the grades that are final, use {' or '.join(map(str, report.uploads))}.")
    print(f"Every attempt is in {report.attempts}. To make another count, add --choose KEY.")
    if report.kept:
        print(f"The last gradebook had been edited, so it was kept as {report.kept}.")


def export(arguments: Namespace) -> None:
    """Copy the course for students, without the assignments' answers or hidden tests."""
    from course.delivery.teaching import export as copying

    copying.export(find_root(), arguments.folder)
    print(f"{arguments.folder} is ready to hand out, or to make into a new repository.")


def book(arguments: Namespace) -> None:
    """Build the course as a website that works offline, with its slides."""
    require_teach_extra("myst_nb")
    from course.delivery.publishing.book import build_book

    print(f"Open {build_book(find_root(), arguments.out)}")


def slides(arguments: Namespace) -> None:
    """Build slides for the chapters, to project without a network."""
    require_teach_extra("sphinx_revealjs")
    from course.delivery.publishing.slides import build_slides

    print(f"Open {build_slides(find_root(), arguments.out, arguments.chapters)}")
