import pytest

from course.delivery.teaching.roster import Student, read_class_list
from course.errors import CourseError

CLASS = [Student("007", "Zoë Müller"), Student("42", "=1+1")]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "class.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_class_list(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n007,Zoë Müller\n42,=1+1\n",
        "\ufeffRL, spring term;;\r\n\r\nStudent ID;Name;\r\n007;Zoë Müller;\r\n;;\r\n42;=1+1;\r\n",
        "ID;Name\n007;Zoë Müller\n42;=1+1\n".encode("cp1252"),
        "id\tname\n007\tZoe\u0308 Müller\n42\t=1+1\n".encode("utf-16"),
        'id,name\n"=""007""",Zoë Müller\n\'42,=1+1\n',
        "First name,Last name,ID number,Username\nZoë,Müller,,007\n=1+1,,,42\n",
        "Student,ID,SIS User ID\n    Points Possible,,\nZoë Müller,1,007\n=1+1,2,42\n",
        'Student,ID,SIS User ID\nZoë Müller,1,007\n=1+1,2,42\n"Student, Test",3,\n',
        "LastName,FirstName,ID,SIS User ID\n    Points Possible,,,\nMüller,Zoë,1,007\n,=1+1,2,42\n",
        "id,name\n007,Zoë Müller\n42.0,=1+1\n",
        "OrgDefinedId,Username,Name,End-of-Line Indicator\n#007,#zm,Zoë Müller,#\n#42,#x,=1+1,#\n",
    ],
    ids=[
        *("clean", "excel", "cp1252", "utf-16", "kept zeros", "empty id column"),
        *("canvas", "canvas's test student", "canvas's split names", "floats", "brightspace"),
    ],
)
def test_a_class_list_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == CLASS


def test_an_unusual_heading_can_be_named(read):
    content = "Matrikel-Nr;Name\n007;Zoë Müller\n42;=1+1\n"
    with pytest.raises(CourseError, match="--id-column"):
        read(content)
    assert read(content, id_column="matrikel-nr") == CLASS


def test_every_duplicate_is_named(read):
    with pytest.raises(CourseError, match="'ab' in rows 2 and 4; '7' in rows 3 and 6"):
        read("id\nab\n7\nAB\n007\n7\n")


@pytest.mark.parametrize(
    "student", ["../x", "/x", "a\\b", "..", "c:x", "NUL", "=A1", "1.2E+11", ""]
)
def test_an_id_that_is_not_safe_or_not_whole_is_refused(read, student):
    with pytest.raises(CourseError, match="row 3"):
        read(f"id,name\nok,Ann\n{student},Bo\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["É", "Åsa Ødegård", "Ñandú Peña", "Žižek d’Arcy", "Guðrún"])
def test_accents_come_out_right(read, encoding, name):
    assert read(f"id,name\r\n7,{name}\r\n".encode(encoding)) == [Student("7", name)]


def test_a_students_other_ids_are_kept(read):
    [student] = read("Student,ID,SIS User ID,SIS Login ID\nAda,5101,2026,aquill\n")
    assert (student.id, student.aliases) == ("2026", ("5101", "aquill"))
