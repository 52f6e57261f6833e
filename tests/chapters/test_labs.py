"""What the two labs rest on. Their notebooks are run with the other chapters."""

import pytest

from course.chapters.experiments import lab_pretrained_grpo as labs
from course.chapters.figures.lab_tool_agent import room_values
from course.errors import CourseError
from course.tasks.house import DOORS


def test_a_recorded_step_is_shown_and_an_edited_one_says_so(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(labs, "display", shown.append)
    monkeypatch.setattr(labs, "RECORDING", tmp_path / "steps.json")
    monkeypatch.setattr(labs.Lab, "_render", lambda _, prompt: prompt.upper())
    lab = labs.choose_lab("recorded")
    with monkeypatch.context() as patch:
        patch.setattr(labs, "_recording_to", [labs.RECORDING])
        lab.rendered("old")
    assert lab.rendered("old") == "OLD" and lab.is_current
    assert lab.rendered("new") == "OLD" and not lab.is_current
    assert "your change to the prompt" in shown[-1].markup
    with pytest.raises(CourseError, match="was not recorded"):
        lab.completions("new")
    assert labs.choose_lab("cpu").rendered("new") == "NEW"


def test_a_rooms_value_by_hand():
    _, one_move, two_moves = room_values(dict.fromkeys(DOORS, [0.5, 0.3, 0.2]), 2)
    assert (one_move["pantry"], one_move["kitchen"]) == (0.2, 0)
    assert (two_moves["pantry"], two_moves["kitchen"]) == pytest.approx(
        (0.2 + 0.3 * 0.2, 0.5 * 0.2)
    )
