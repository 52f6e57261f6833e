"""Run a notebook from top to bottom with no front end."""

import copy
import os
import re
import tempfile
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode, from_dict

from course.delivery.authoring.data_reads import IN_THE_KERNEL, digests, logged_reads
from course.errors import CourseError

SECONDS_PER_CELL = 600


def without_colours(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def execute(notebook: NotebookNode, name: str, record_widgets: bool = False) -> NotebookNode:
    """A copy with outputs, made offline at full size, with widgets drawn as fixed figures."""
    executed = copy.deepcopy(notebook)
    environment = os.environ | {
        "COURSE_STATIC": "record" if record_widgets else "1",
        "COURSE_PROFILE": "cpu",
        "HF_HUB_OFFLINE": "1",
    }
    client = NotebookClient(
        executed,
        timeout=SECONDS_PER_CELL,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        extra_arguments=["--log-level=ERROR", f"--IPKernelApp.exec_lines={IN_THE_KERNEL}"],
    )
    with tempfile.TemporaryDirectory() as scratch:
        try:
            client.execute(env=environment, cwd=scratch)
        except CellExecutionError as error:
            plain = without_colours(str(error))
            raise CourseError(f"{name} failed, so it was not rebuilt.\n{plain}") from error
        read = logged_reads(Path(scratch))
    # Without the kernel's details, which differ between machines.
    executed.metadata = from_dict(notebook.metadata | {"data_read": digests(read)})
    return executed
