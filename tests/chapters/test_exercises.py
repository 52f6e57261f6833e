import re

import pytest
import torch
from support.commands import ROOT

from course.chapters.exercise import Exercise
from course.chapters.frame import checked
from course.chapters.gathering import all_exercises
from course.chapters.sources import solved
from course.delivery.authoring.notebooks import exercise_name, read_source, student_copy
from course.delivery.authoring.targets import chapter_sources

EXERCISES = all_exercises()
SOURCES = [read_source(path) for path in chapter_sources(ROOT)]


def exercises_of(path, notebook):
    """Each exactly as this copy of the chapter has it, beside the others' answers."""
    found = {}
    for cell in notebook.cells:
        if name := exercise_name(cell):
            scope = vars(solved(path.stem.partition("_")[2])) | {"checked": lambda attempt: attempt}
            exec(cell.source, scope)
            found[name] = scope[name]
    return found


SOLVED = {}
BLANK = {}
for path, source in zip(chapter_sources(ROOT), SOURCES, strict=True):
    SOLVED |= exercises_of(path, source)
    BLANK |= exercises_of(path, student_copy(source))


RATIO = Exercise(
    lambda new, old: (new - old).exp(),
    [(torch.tensor([-1.0, -2.0], requires_grad=True), torch.tensor([-1.0, -1.0]))],
    {},
)


def test_students_write_at_least_500_lines():
    code = "\n".join(cell.source for nb in SOURCES for cell in nb.cells if cell.cell_type == "code")
    answers = re.findall(r"### BEGIN SOLUTION\n(.*?)### END SOLUTION", code, re.DOTALL)
    assert sum(bool(line.strip()) for answer in answers for line in answer.splitlines()) >= 500


def test_every_check_has_an_exercise_and_every_exercise_a_check():
    assert set(SOLVED) == set(EXERCISES)


@pytest.mark.parametrize("name", EXERCISES)
def test_the_check_passes_the_solution_and_rejects_the_blank(name):
    assert EXERCISES[name].judge(SOLVED[name]).status == "correct"
    assert EXERCISES[name].judge(BLANK[name]).status == "blank"


@pytest.mark.parametrize("name", [n for n, e in EXERCISES.items() if isinstance(e, Exercise)])
def test_the_stand_in_returns_the_solutions_type(name):
    exercise = EXERCISES[name]
    own, stand_in = (f(*exercise.cases[-1]) for f in (SOLVED[name], exercise.solution))
    assert torch.as_tensor(own).dtype == torch.as_tensor(stand_in).dtype


@pytest.mark.parametrize("name", EXERCISES)
def test_each_mistake_gets_its_own_hint(name):
    exercise = EXERCISES[name]
    assert len(exercise.mistakes) >= 2
    for hint, mistake in exercise.mistakes.items():
        verdict = exercise.judge(mistake)
        assert (verdict.status, verdict.message) == ("wrong", hint)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda new, old: None, "`return` missing"),
        (lambda new, old: [1.0], "returned a list"),
        (lambda new, old: 1 / 0, "raised ZeroDivisionError"),
        (lambda new, old: new.sub_(old).exp(), "changed one of its arguments"),
        (lambda new, old: (new - old).exp().detach(), "gradient is not"),
        (lambda new, old: (new - old).exp().sum(), "shape (), but it should be (2,)"),
        (lambda new, old: new * 2, "you returned [-2.0, -4.0]. The answer is [1.0, 0.368]"),
    ],
)
def test_other_faults_are_explained(attempt, message):
    verdict = RATIO.judge(attempt)
    assert verdict.status == "wrong" and message in verdict.message


def test_the_students_function_is_used_once_it_is_right(capsys):
    assert checked(SOLVED["group_advantages"]) is SOLVED["group_advantages"]
    assert "use your `group_advantages`" in capsys.readouterr().out
    assert checked(BLANK["group_advantages"]).__wrapped__ is EXERCISES["group_advantages"].solution
    assert "stands in" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda batch: None, "`return` missing"),
        (lambda batch: batch.rewards, "but needs"),
        (lambda batch: batch.nothing, "raised AttributeError"),
        (lambda batch: batch.logprobs, "at [0, 0], where the reference has"),
    ],
)
def test_other_faults_of_a_whole_method_are_explained(attempt, message):
    verdict = EXERCISES["advantages"].judge(attempt)
    assert verdict.status == "wrong" and message in verdict.message


def test_a_shape_mistake_is_shown_with_its_line():
    def attempt(batch):
        return batch.rewards * batch.completion_mask

    assert "batch.rewards * batch.completion_mask" in EXERCISES["advantages"].judge(attempt).message


def test_the_solution_stands_in_for_a_blank_class():
    assert isinstance(checked(BLANK["PPO"])(), EXERCISES["PPO"].solution)


@pytest.mark.parametrize("path", chapter_sources(ROOT)[:11], ids=lambda path: path.stem)
def test_no_exercise_up_to_chapter_07_needs_our_classes(path):
    cells = [cell.source for cell in read_source(path).cells if exercise_name(cell)]
    assert not re.search(r"\b(Episodes|Context|Prefixes|Timeline)\b", "".join(cells))
