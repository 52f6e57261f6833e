import re

import pytest
import torch
from support.commands import ROOT

from course.chapters.assembly import Assembly, played_errands, written_chains
from course.chapters.frame import checked
from course.chapters.gathering import all_exercises
from course.credit.delta import DelTA
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO
from course.credit.rredcot import RREDCoT
from course.delivery.authoring.notebooks import exercise_name, read_source, student_copy
from course.delivery.authoring.targets import chapter_sources

EXERCISES = all_exercises()
SOURCES = [read_source(path) for path in chapter_sources(ROOT)]


def functions_in(notebooks):
    """The exercises exactly as the chapters have them."""
    found = {}
    for notebook in notebooks:
        code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        scope = {}
        exec("\n".join(re.findall(r"^(?:import|from) .*", "\n".join(code), re.M)), scope)
        scope["checked"] = lambda attempt: attempt
        exec("\n".join(source for source in code if source.startswith("@checked")), scope)
        found |= {name: scope[name] for name in filter(None, map(exercise_name, notebook.cells))}
    return found


SOLVED, BLANK = functions_in(SOURCES), functions_in(map(student_copy, SOURCES))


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


@pytest.mark.parametrize("name", [n for n, e in EXERCISES.items() if not isinstance(e, Assembly)])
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
    verdict = EXERCISES["probability_ratio"].judge(attempt)
    assert verdict.status == "wrong" and message in verdict.message


def test_the_students_function_is_used_once_it_is_right(capsys):
    assert checked(SOLVED["luck"]) is SOLVED["luck"]
    assert "use your `luck`" in capsys.readouterr().out
    assert checked(BLANK["luck"]).__wrapped__ is EXERCISES["luck"].solution
    assert "stands in" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("credit", "message"),
    [
        (lambda episodes: None, "`return` missing"),
        (lambda episodes: episodes.rewards, "but needs"),
        (lambda episodes: episodes.nothing, "raised AttributeError"),
        (lambda episodes: episodes.logprobs, "at [0, 0], where the reference has"),
    ],
)
def test_other_faults_of_a_whole_method_are_explained(credit, message):
    right = EXERCISES["YourGiGPO"].solution
    attempt = type("Attempt", (right,), {"credit": lambda _, episodes, context: credit(episodes)})
    verdict = EXERCISES["YourGiGPO"].judge(attempt)
    assert verdict.status == "wrong" and message in verdict.message


def test_the_reference_stands_in_for_a_blank_method():
    assert isinstance(checked(BLANK["YourGiGPO"])(), EXERCISES["YourGiGPO"].solution)


@pytest.mark.parametrize(
    ("name", "library", "ground"),
    [
        ("YourGRPO", GRPO(), written_chains),
        ("YourRREDCoT", RREDCoT(score="product"), written_chains),
        ("YourGiGPO", GiGPO(), played_errands),
        ("YourDelTA", DelTA(), written_chains),
    ],
)
def test_what_the_student_builds_is_the_librarys_method(name, library, setup):
    own, wanted = (method.credit(*setup()) for method in (SOLVED[name](), library))
    assert wanted.abs().max() > 0.1
    torch.testing.assert_close(own, wanted, atol=0.01, rtol=0)
