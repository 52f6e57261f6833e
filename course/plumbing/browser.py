"""A headless Chromium, for printing the slides and for timing the lens."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from course.errors import CourseError


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        path = os.environ.get("COURSE_BROWSER") or shutil.which("chromium")
        try:
            browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        except Error as error:
            raise CourseError(
                "Chromium could not be started. Install it with `.venv/bin/playwright install "
                "chromium`, or name yours in COURSE_BROWSER."
            ) from error
        yield browser
