"""The `course` command."""

import io
import sys
from collections.abc import Sequence

from course.cli.parser import make_parser
from course.errors import CourseError
from course.plumbing.profiles import current_profile
from course.plumbing.user_files import fault_in


def main(argv: Sequence[str] | None = None) -> int:
    # Under a locale that is not UTF-8, a name or a symbol that it lacks must not end the run.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = make_parser()
    arguments, unknown = parser.parse_known_args(argv)
    if unknown and arguments.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.passed_on = unknown
    try:
        if arguments.command != "doctor":
            current_profile()  # Refuse a mistyped profile before any work.
        return arguments.run(arguments) or 0
    except Exception as error:
        if not ((fault := fault_in("task", error)) or isinstance(error, CourseError | OSError)):
            raise
        print(f"course {arguments.command}: {fault or error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        resumes = arguments.command in ("train", "record", "arena", "compare", "mark")
        print("\nStopped." + (" Run the same command to resume." * resumes), file=sys.stderr)
        return 130
