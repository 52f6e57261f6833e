"""The commands that look after a student's notebooks. Each docstring is the command's help."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from dataclasses import asdict
from itertools import groupby

from course.cli.folders import find_workspace
from course.plumbing.files import DATA

FIRST_CHAPTER = "notebooks/00_start_here.ipynb"


def lab(arguments: Namespace) -> int:
    """Open JupyterLab at chapter 00. Further arguments go to JupyterLab."""
    from jupyterlab.labapp import LabApp

    os.chdir(find_workspace())
    settings = [os.environ.get("JUPYTER_CONFIG_PATH"), str(DATA / "jupyter")]  # No Validate button.
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, settings))
    os.environ.setdefault("PYTHONSTARTUP", str(DATA / "jupyter" / "startup.py"))
    options = [f"--LabApp.default_url=/lab/tree/{FIRST_CHAPTER}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")  # As in a container, where Jupyter would refuse to start.
    return LabApp.launch_instance([*options, *arguments.passed_on]) or 0


def init(arguments: Namespace) -> None:
    """Copy the notebooks, their solutions and the manual into a folder. Overwrites nothing."""
    from course.delivery.workspaces.workspace import copy_course

    if written := list(copy_course(arguments.folder)):
        print(f"Copied {len(written)} files. Now go into {arguments.folder} and run: course lab")
    else:
        print(f"{arguments.folder} already has the course. `course update` brings it up to date.")


def progress(arguments: Namespace) -> None:
    """Show which exercises pass, as your notebooks are saved now."""
    from course.delivery.workspaces import progress as exercises

    standings = exercises.progress(find_workspace(), arguments.chapters)
    if arguments.json:
        print(json.dumps(list(map(asdict, standings)), indent=1))
        return
    for chapter, group in groupby(standings, key=lambda standing: standing.chapter):
        own = list(group)
        passed = sum(standing.status == "correct" for standing in own)
        print(f"{chapter:<30}{passed} of {len(own)}")
        if arguments.chapters or any(standing.status != "blank" for standing in own):
            for standing in own:
                words = {"correct": "passes", "blank": "not started"}.get(standing.status)
                print(f"    {standing.exercise:<26}{words or 'not yet: ' + standing.message}")
    passed = sum(standing.status == "correct" for standing in standings)
    print(f"{passed} of {len(standings)} exercises pass.")


def check(arguments: Namespace) -> int:
    """Check an assignment before you hand it in, as the marker will but without hidden tests."""
    from course.delivery.teaching import checking
    from course.delivery.teaching.roster import read_class_list

    students = read_class_list(arguments.class_list) if arguments.class_list else None
    findings = checking.check(arguments.notebook, students)
    for finding in findings:
        print(f"{'ok  ' if finding.is_fine else 'FAIL'}  {finding.text}")
    if is_ready := all(finding.is_fine for finding in findings):
        print("It is ready to hand in. The marker also runs tests that you cannot see.")
    return 0 if is_ready else 1


def update(arguments: Namespace) -> int:
    """Bring your notebooks up to the installed version, with your work in them."""
    from course.delivery.workspaces import workspace

    if arguments.pull:
        from course.delivery.workspaces.pulling import pull

        for line in pull(clone := find_workspace()):
            print(line)
        # In a new process, since the course itself has just changed.
        return subprocess.call([sys.executable, clone / "run.py", "update", *arguments.chapters])
    changed = False
    for line in workspace.update(find_workspace(), arguments.chapters):
        print(line)
        changed = True
    print("Reopen any of these that is open in JupyterLab." if changed else "All is up to date.")
    return 0


def reset(arguments: Namespace) -> None:
    """Make a chapter blank again. Your work is kept in notebooks/saved."""
    from course.delivery.workspaces import workspace

    for line in workspace.reset(find_workspace(), arguments.chapters):
        print(line)
