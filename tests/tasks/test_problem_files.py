import json
from pathlib import Path

import pytest

from course.errors import CourseError
from course.tasks import ProblemFile, Question
from course.tasks.questions import rows
from course.tasks.questions.problem_file import read_questions

CLEAN = (
    'question,answer,solution\nWhat is 500 × 2?,1000,\n"Add 1, 2",3,"1 + 2\n= 3"\nHalve 5,2.5,\n'
)
EXPECTED = [
    Question("What is 500 × 2?", "1000"),
    Question("Add 1, 2", "3", "1 + 2\n= 3"),
    Question("Halve 5", "2.5"),
]
SEMICOLONS = (
    'question;answer;solution\nWhat is 500 × 2?;1,000;\nAdd 1, 2;3.0;"1 + 2\n= 3"\nHalve 5;2,5\n'
)
LINES = (
    '{"question": "What is 500 × 2?", "answer": "1,000", "id": [1]}\n\n'
    '{"Problem": "Add 1, 2", "ANSWER": "1 + 2\\n= <<1+2=3>>3\\n#### 3.0"}\n'
    '{"question": "Halve 5", "answer": 2.5, "solution": null}'
)
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "semicolons": SEMICOLONS.encode(),
    "tabs": SEMICOLONS.replace(";", "\t").replace("2,5", "2.5").encode("utf-16"),
    "header case": CLEAN.replace("question,answer", '"Question", ANSWER ').encode(),
    "blank rows": ("\n,,\n" + CLEAN.replace("Halve", ",,\n\nHalve") + ",,\n").encode(),
    "title": ('Week 3, the "hard" ones,\n\n' + CLEAN).encode(),
    "excel's hint": ("sep=;\n" + SEMICOLONS).encode(),
    "numbers": CLEAN.replace("1000", '"$1,000.00"').replace(",3,", ",3.0,").encode(),
    "spaced thousands": CLEAN.replace("1000", "1\u00a0000").encode(),
    "lookalikes": CLEAN.replace(" ", "\u00a0").replace("3", "\uff13").encode(),
    "pasted twice": (CLEAN + CLEAN).encode(),
    "json lines": LINES.encode(),
    "json list": ("[" + LINES.replace("\n\n", ",").replace("}\n", "},\n") + "]").encode(),
    "lists saved as csv": CLEAN.replace("1000", "['1000']").encode(),
    "json lines from windows": LINES.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    (tmp_path / "problems").write_bytes(SAVED[form])
    assert read_questions(tmp_path / "problems").splits == {"train": EXPECTED, "held_out": []}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row that names its columns"),
        ("question,answer\n", "at least two questions"),
        ("title\nquestion,answer\n\nq,\nr,1", "row 4: the answer is missing"),
        ("question,answer\nq,1,000", "row 2: there are more cells than columns"),
        ("question,answer,\nq,1,000", "row 2: there are more cells than columns"),
        ("question,answer,solution\nq,1,000", 'row 2: write "1,000" in quotes'),
        ("question;answer\nq;3,142", "row 2: 3,142 could be in the thousands.*3142 or 3.1420"),
        ("question;answer\nq;1.000", "row 2: 1.000 could be in the thousands"),
        ('question,answer\nq,"2,5"', "row 2: 2,5 could be a decimal or a list"),
        ("question,answer\nq,1\nq,2", "row 2 and 1 more: another row asks the same"),
        ("question,answer\nq,1\nTotal,1", "row 3: this looks like a sum"),
        ("question,answer\nq,(4)", "row 2: .4. may be negative"),
        ("question,answer\nq,4-", "row 2: 4- may be negative"),
        ("question,answer\nq,#DIV/0!", "row 2: the answer is the error"),
        ('question,answer\nq,1\n"r,2\ns,3', "row 3: .*Close each quote"),
        ("question,answer,split\nq,1,week 3", "row 2: the split is 'week 3'"),
        ("question,answer,split\nq,1,test\nr,2,test", "Every problem .* is held out"),
        ('{"question": "q", "answer": 1}\n{"question"', "row 2: this is not a JSON object"),
        ('[{"question": "q", "answer": 1},\n{"question"', "line 2: this is not JSON"),
        ('{"a": [{"question": "q"}], "b": [{"question": "r"}]}', "under: a, b.*rows=KEY"),
        ("question,answer,unit\nq,1,cm", "column 'unit' is not"),
        (
            '{"question": "Solve the equation.", "equation": "x=1", "answer": 1}',
            "'equation' is not",
        ),
        ('[{"question": "q", "answer": 1},\n3]', "row 2: this is not a JSON object"),
        ('{"question": "q", "answer": [1, 2]}', "row 1: the answer lists several"),
        ('{"question": "q", "answer": {"a": 1}}', "row 1: the answer must be text or a number"),
        ('{"question": "q", "solution": "It is 4."}', "row 1: the answer is missing"),
        ('{"question": "q", "answer": "4\\nAnswer: 5"}', "row 1: even 'Answer"),
        ('{"question": "q", "answer": 1, "solution": "Answer: 2"}', "solution gives another"),
        ('{"question": "q", "answer": 1, "clue": "It is an odd one."}', "column 'clue' is not"),
        ('{"question": "q", "answer": 1, "table": [[1, 2]]}', "column 'table' is not"),
        ('{"question": "q", "answer": 1, "image": "a.png"}', "column 'image' is not"),
        ('{"question": "How many?", "problem": "Two left.", "answer": 1}', "column 'problem'"),
        ('{"prompt": [{"role": "tool", "content": "x"}], "answer": 1}', "chat prompt must be"),
        ('{"question": "q", "choices": ["x", "y"], "answer": "C"}', "not name one of the options"),
        ('{"question": "q", "choices": ["x", "y", "z"], "answer": 1}', "from 0 or from 1"),
        ('{"question": "q", "options": "x y z", "answer": "A"}', "cannot be told apart"),
        ('{"question": "q", "answer": Infinity}', "row 1: the answer is the error"),
        ("question,answer\nq,n/a", "row 2: the answer is the error"),
        ('{"question": "q", "choices": ["1", "2"], "answer": 1}', "text or its number"),
        ('{"sQuestion": "q", "lSolutions": [1]}', "its columns are lsolutions, squestion"),
        ('{"question": "q", "numbers": "1 2", "answer": 1}', "column 'numbers' is not"),
        ('{"question": "q", "answer": "proof"}', "stands in for an answer"),
        ("question,answer\nq,02-Jan", "a spreadsheet may have rewritten"),
        (b"PAR1 and no more", "damaged parquet"),
        (b"PK\x03\x04", "is a workbook"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_row_and_the_cause(tmp_path, content, message):
    path = tmp_path / "problems.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(CourseError, match=message):
        ProblemFile(path)


def test_a_column_can_choose_the_held_out_problems(tmp_path):
    (tmp_path / "p.csv").write_bytes(b"question,answer,split\na,1,Train\nb,2,held out\nc,3,TEST")
    assert {q.text for q in ProblemFile(tmp_path / "p.csv").problems(9, 0, "held_out")} == {
        "b",
        "c",
    }


PUBLISHED = Path(__file__).parent / "problem_files"
SEVEN_AND_TWELVE = [("What is 3 + 4?", "7"), ("What is 8 + 4?", "12")]
IN_PUBLISHED = {
    "json_list.json": SEVEN_AND_TWELVE,
    "chat_prompt.jsonl": SEVEN_AND_TWELVE,
    "answer_in_list.jsonl": SEVEN_AND_TWELVE,
    "boxed_solution_only.jsonl": SEVEN_AND_TWELVE,
    "verl.parquet": SEVEN_AND_TWELVE,
    "story.jsonl": [
        ("A jar holds 9 plums. Two are eaten. How many plums are left?", "7"),
        ("A bus has 12 riders. Five more get on. How many riders are there now?", "17"),
    ],
    "options.jsonl": [
        ("Which of these is prime?\nA) 9\nB) 11\nC) 15", "B"),
        ("Which of these is a square?\nA) 16\nB) 18\nC) 20", "A"),
    ],
    "list_answer.jsonl": [("Give both roots of (x+3)(x-4) = 0.", "-3, 4"), ("What is 2 + 2?", "4")],
    "awkward_answers.jsonl": [
        ("Write 3/8 as a decimal.", ".375"),
        ("Simplify u^9 u^9 v^7.", "u^{18} v^{7}"),
        ("What is 5 + 6?", "11"),
    ],
}


@pytest.mark.parametrize("name", IN_PUBLISHED)
def test_a_file_in_a_published_layout(name):
    questions, task = (
        read_questions(PUBLISHED / name).splits["train"],
        ProblemFile(PUBLISHED / name),
    )
    assert [(q.text, q.answer) for q in questions] == IN_PUBLISHED[name]
    assert all(task.grade(q, task.solution(q)).reward == 1 for q in questions)


def loaded(tmp_path, records, **options):
    (tmp_path / "p").write_text(json.dumps([*records, {"question": "z", "answer": "z"}]), "utf-8")
    task = ProblemFile(tmp_path / "p", **options)
    return task, sorted(sum(task.splits.values(), []), key=lambda q: q.text)[:-1]


@pytest.mark.parametrize(
    "record",
    [
        {"choices": ["red", "blue"], "answer": "blue"},
        {"choices": ["red", "blue"], "answer": 2},
        {"options": ["A)red", "B)blue"], "correct": "B"},
        {"options": "a ) red , b ) blue", "correct": "b"},
        {"choices": {"text": ["red", "blue"], "label": ["A", "B"]}, "answerKey": "B"},
        {"options": {"B": "blue", "A": "red"}, "answer": "B"},
        {"choices": {"text": ["red", "blue"], "label": ["1", "2"]}, "answerKey": "2"},
        {"A": "red", "B": "blue", "answer": "B"},
        {"option_1": "red", "option_2": "blue", "answer": "(B)"},
    ],
)
def test_options_are_shown_and_the_letter_or_the_text_is_right(tmp_path, record):
    task, [question] = loaded(tmp_path, [{"question": "Sky?", **record}])
    assert (question.text, question.answer) == ("Sky?\nA) red\nB) blue", "B")
    paid = [
        task.grade(question, f"Answer: {text}").reward
        for text in ("B", "blue", "A", "red", "B) red")
    ]
    assert paid == [1, 1, 0, 0, 0]


def test_options_numbered_from_zero(tmp_path):
    records = [{"question": f"q{n}", "choices": ["1", "2", "3"], "answer": n} for n in (0, 1)]
    assert [q.answer for q in loaded(tmp_path, records)[1]] == ["A", "B"]


def test_an_unknown_column_is_shown_or_ignored_when_asked(tmp_path):
    records = [{"Clue Text": "Ana has two red pens.", "question": "How many?", "answer": 2}]
    shown = loaded(tmp_path, records, show="Clue Text")[1]
    assert shown[0].text == "Ana has two red pens. How many?"
    for ignore in ("clue_text", True):
        assert loaded(tmp_path, records, ignore=ignore)[1][0].text == "How many?"
    with pytest.raises(CourseError, match="no column 'clue'.*clue_text"):
        loaded(tmp_path, records, ignore="clue")


def test_a_solution_may_box_results_on_its_way(tmp_path):
    record = {"problem": "q", "solution": "First \\boxed{2}.\nDoubled, \\boxed{4}."}
    task, [question] = loaded(tmp_path, [record])
    assert question.answer == "4" and task.grade(question, task.solution(question)).success


def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(201 * 10**6)
    with pytest.raises(CourseError, match="limit of 200 MB"):
        ProblemFile(tmp_path / "big")
    monkeypatch.setattr(rows, "MAX_ROWS", 1)
    with pytest.raises(CourseError, match="limit of 1 rows"):
        ProblemFile(PUBLISHED / "verl.parquet")


def test_mathematics_in_utf_8_is_not_taken_for_another_encoding(tmp_path):
    questions = ["2² + 1", "½ × 4", "√9", "30° + 5°"]
    (tmp_path / "p").write_text("question,answer\n" + ",1\n".join(questions) + ",1", "utf-8")
    assert [q.text for q in read_questions(tmp_path / "p").splits["train"]] == questions


@pytest.mark.parametrize(
    "record",
    [
        {"problem": "q", "solution": ["A side is $\\boxed{2}$. The area is $\\boxed 4$."]},
        {"query": "q", "original_question": "Of it", "response": "2 + 2\n#### 4\nThe answer is: 4"},
        {"problem": "q", "answer": 4, "messages": [{"role": "assistant", "content": "4"}]},
    ],
)
def test_more_published_layouts(tmp_path, record):
    assert [(q.text, q.answer) for q in loaded(tmp_path, [record])[1]] == [("q", "4")]


def test_options_that_numpy_wrote_without_commas(tmp_path):
    (tmp_path / "p").write_text("question,choices,answer\nq,['5' '11'],B", "utf-8")
    assert read_questions(tmp_path / "p").splits["train"][0].text == "q\nA) 5\nB) 11"


AWKWARD = PUBLISHED / "awkward"
ROWS = json.loads((AWKWARD / "expected.json").read_bytes())
NEEDS = {
    "lettered_columns_numbered_answer.csv": {"options": "A,B,C,D"},
    "story_without_spaces.jsonl": {"show": "text"},
}


@pytest.mark.parametrize("name", sorted(ROWS.keys() - {"prompt_already_templated.jsonl"}))
def test_an_awkward_file_shows_its_whole_question_and_rewards_only_its_answer(name):
    task, row = ProblemFile(AWKWARD / name, **NEEDS.get(name, {})), ROWS[name]
    [question] = [q for q in sum(task.splits.values(), []) if row["row"] in q.text]
    assert row["prompt_shows"] in question.text
    assert "prompt_hides" not in row or row["prompt_hides"] not in question.text
    assert [task.grade(question, row[k]).reward for k in ("rewarded", "not_rewarded")] == [1, 0]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lettered_columns_numbered_answer.csv", "options=a,b,c,d"),
        ("lettered_columns_text_answer.csv", "options=a,b,c,d"),
        ("story_without_spaces.jsonl", "show=text"),
        ("unit_column.csv", "show=unit"),
        ("prompt_already_templated.jsonl", "chat template's marks"),
    ],
)
def test_a_file_that_would_lose_part_of_its_question_is_refused(name, message):
    with pytest.raises(CourseError, match=message):
        ProblemFile(AWKWARD / name)
    assert not ProblemFile(AWKWARD / name, strict=False).skipped


def test_an_answer_keeps_zeros_that_may_be_text():
    questions = read_questions(AWKWARD / "answers_that_are_text.csv").splits["train"]
    assert [q.answer for q in questions] == ["0101", "3.10"]


def test_a_few_bad_rows_are_skipped_and_counted(tmp_path, capsys):
    lines = [json.dumps({"question": f"What is {n} + 1?", "answer": n + 1}) for n in range(10)]
    lines[1:4] = ['{"question": "a"}', '{"question": "b"}', '{"question": ']
    lines.append('{"question": "What is in the picture?", "image": "a.png", "answer": 1}')
    (tmp_path / "p.jsonl").write_text("\n".join(lines), "utf-8")
    task = ProblemFile(tmp_path / "p.jsonl")
    assert sorted(task.skipped) == [2, 3, 4, 11] and sum(map(len, task.splits.values())) == 7
    said = capsys.readouterr().err
    assert "Skipped 4 rows" in said and "row 2 and 1 more: the answer is missing" in said


def test_columns_and_the_key_of_the_rows_can_be_named(tmp_path):
    rows = [{"Frage": f"q{n}", "Gold": n, "answer": "a model's", "Weg": "So."} for n in (1, 2)]
    (tmp_path / "p").write_text(json.dumps({"old": [{"x": 1}], "new": rows}), "utf-8")
    task = ProblemFile(tmp_path / "p", question="Frage", answer="Gold", solution="Weg", rows="new")
    assert set(sum(task.splits.values(), [])) == {Question(f"q{n}", n, "So.") for n in "12"}
    (tmp_path / "p").write_text("Frage;Gold\nq1;1\nq2;2", "utf-8")
    assert len(ProblemFile(tmp_path / "p", question="Frage", answer="Gold").problems(1, 0)) == 1
