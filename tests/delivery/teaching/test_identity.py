import pytest

from course.delivery.teaching.identity import Directory, Evidence
from course.delivery.teaching.roster import Student

STUDENTS = [
    Student("1", "Ada Quill", ("5101", "a_quill")),
    Student("2", "Bram Oakes"),
    Student("oakes", "Zoë de la Cruz"),
    Student("5102", "Cleo Marsh"),
    Student("w.li@example.edu", "Wei Li"),
    Student("20260099", "Wei Li"),
    Student("wang", "王, 小明"),
]
NOBODY = ""


@pytest.mark.parametrize(
    ("file", "typed", "owner"),
    [
        ("1.ipynb", "", "1"),
        ("1_baselines_2 (1).ipynb", "", "2"),
        ("1_baselines-1.ipynb", "2", "2"),
        ("week 1 part 2.ipynb", "", NOBODY),
        ("hw 1/final.ipynb", "2", "2"),
        ("1/2.ipynb", "2", NOBODY),
        ("Bram Oakes/a.ipynb", "", "2"),
        ("oakes.ipynb", "", NOBODY),
        ("oakes.ipynb", "2", "2"),
        ("oakes.ipynb", "OAKES", "oakes"),
        ("W.Li@example.edu.ipynb", "", "w.li@example.edu"),
        ("20260099.ipynb", "1", NOBODY),
        ("20260099.ipynb", "2026OO99", "20260099"),
        ("a.ipynb", "a_quill", "1"),
        ("oakesbram_5102_90002_1_baselines-1.ipynb", "", "2"),
        ("oakesbram_5102_90002_1_baselines_5102.ipynb", "", NOBODY),
        ("delacruzzoe_LATE_777_90002_a.ipynb", "", "oakes"),
        ("all_20261005_0900_files/oakesbram_777_90002_a.ipynb", "", "2"),
        ("hw_101_20261005_final.ipynb", "1", "1"),
        ("newname_5101_90002_a.ipynb", "", "1"),
        ("studenttest_5999_90002_a.ipynb", "1", NOBODY),
        ("liwei_800_90002_a.ipynb", "", NOBODY),
        ("liwei_800_90002_a.ipynb", "20260099", "20260099"),
        ("Bram Oakes_5102_assignsubmission_file/a.ipynb", "", "2"),
        ("Bram Oakes_7_assignsubmission_file/quillada_5101_900_a.ipynb", "", NOBODY),
        ("Participant_7001_assignsubmission_file/a.ipynb", "2", "2"),
        ("Red Pandas_12_assignsubmission_file/a.ipynb", "2", "2"),
        ("Red Pandas-Bram Oakes_7001_assignsubmission_file/a.ipynb", "2", "2"),
        ("Ada Q_7001_assignsubmission_file/a.ipynb", "2", NOBODY),
        ("李四_5101_90001_a.ipynb", "", "1"),
        ("王小明_LATE_777_90001_a.ipynb", "", "wang"),
        ("anon_5101_90001_a.ipynb", "", "1"),
        ("anon_aB3x9_90001_a.ipynb", "2", "2"),
        ("LATE_anon_5102_90001_a.ipynb", "2", "2"),
        ("HW_1_a_quill_attempt_2026-10-05-09-00-00_a.ipynb", "", "1"),
        ("HW_1_a_quill_attempt_2026-10-05-09-00-00_a.ipynb", "2", NOBODY),
    ],
)
def test_a_file_belongs_to_the_one_student_whom_every_clue_names(file, typed, owner):
    found = Directory(STUDENTS, "1_baselines").identify(file, [typed] * bool(typed))
    assert found.student == owner and (owner or found.note)


def test_the_platforms_word_is_the_surest():
    directory = Directory(STUDENTS, "1_baselines")
    files = ("a.ipynb", "1.ipynb", "quillada_5101_900_a.ipynb")
    assert [directory.identify(file, ["1"]).evidence for file in files] == [*Evidence][1:]
