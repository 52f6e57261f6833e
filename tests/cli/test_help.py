"""The help is written by hand, so that it needs no slow import."""

import re

import pytest

from course.cli import main
from course.tasks import TASKS


def test_the_help_names_every_task(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    assert set(TASKS) <= set(re.findall(r"\w+", capsys.readouterr().out))
