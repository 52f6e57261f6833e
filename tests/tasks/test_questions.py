from fractions import Fraction

import pytest

from course.errors import CourseError
from course.tasks import GSM8K, Countdown, Question, QuestionList, WordProblems
from course.tasks.questions.countdown import work_out

GENERATED = [
    WordProblems(),
    WordProblems(steps=1, largest=5),
    WordProblems(steps=12, largest=10**6),
    Countdown(),
    Countdown(numbers=2, largest=5),
    Countdown(numbers=6, largest=100),
]


def grade(expected, completion):
    return WordProblems().grade(Question("?", expected), completion)


@pytest.mark.parametrize("task", GENERATED, ids=repr)
def test_references_are_sound_and_the_splits_are_apart(task):
    train, held_out = task.problems(200, 0), task.problems(200, 1, "held_out")
    assert train == task.problems(200, 0) and not {q.text for q in train} & {
        q.text for q in held_out
    }
    for question in train:
        assert task.grade(question, task.solution(question)).reward == 1
        lines = [line.split(" = ") for line in question.working.splitlines()]
        assert all(work_out(left) == int(right) > 0 for left, right in lines)
        assert work_out(question.answer) == int(lines[-1][1])


def test_a_story_says_what_its_working_does():
    for question in WordProblems().problems(50, 0):
        start, *changes, _ = question.text.split(". ")
        total = int(start.split()[2])
        for sentence in changes:
            loses = sentence.split()[1] in ("loses", "sells", "gives", "drops")
            total += (-1) ** loses * int(next(filter(str.isdigit, sentence.split())))
        assert str(total) == question.answer


def test_the_format_is_measured_and_earns_nothing():
    assert grade("3", "It is 3.").parts == {"format": 0} and grade("3", "It is 3.").reward == 1
    assert grade("3", "Answer: 4").parts == {"format": 1} and grade("3", "Answer: 4").reward == 0


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("2 * (4 + 3)", True),
        ("(3 + 4) × 2 = 14", True),
        ("\\boxed{2 \\times (3+4)}", True),
        ("14", False),
        ("3 * 4 + 2 * 1", False),
        ("4 * 4 - 2", False),
        ("3 + 4 * 2", False),
        ("4 ** 3 / 2", False),
    ],
)
def test_countdown_takes_any_expression_that_uses_each_number_once(answer, right):
    assert Countdown().grade(Question("?", "(3 + 4) * 2"), f"Answer: {answer}").success == right


def test_countdown_divides_exactly():
    assert work_out("8 / (3 - 8 / 3)") == 24 and work_out("1 / 3") == Fraction(1, 3)
    assert work_out("1 / (2 - 2)") is None


def test_a_list_holds_out_the_same_fifth_in_any_order():
    questions = [Question(f"q{i}", str(i)) for i in range(20)]
    task = QuestionList(questions)
    assert task.splits == QuestionList(questions[::-1]).splits
    assert len(set(task.problems(4, 0, "held_out")) | set(task.problems(16, 0))) == 20
    assert len(set(task.problems(9, 0, "held_out"))) == 4


def test_gsm8k_from_a_copy_with_its_layout(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    folder = tmp_path / "copy"
    for split in ("train", "test"):
        row = {"question": [split], "answer": ["He has 500*2=<<500*2=1000>>1000.\n#### 1,000"]}
        datasets.Dataset.from_dict(row).to_parquet(folder / "main" / f"{split}.parquet")
    card = "---\nconfigs:\n- config_name: main\n  data_dir: main\n---\n"
    (folder / "README.md").write_text(card, "utf-8")
    task = GSM8K(str(folder))
    [question] = task.problems(1, 0, "held_out")
    assert (question.text, question.working) == ("test", "He has 500*2=1000.")
    assert task.grade(question, "Answer: 1000").success
    with pytest.raises(CourseError, match="use word_problems"):
        GSM8K(str(tmp_path / "absent"))
