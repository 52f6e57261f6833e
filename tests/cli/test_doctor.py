from course.cli import doctor


def test_the_doctor_names_a_wrong_version_and_the_fix(monkeypatch, capsys):
    assert doctor.examine()
    real = doctor.metadata.version
    monkeypatch.setattr(doctor.metadata, "version", lambda n: "0.9" if n == "jupytext" else real(n))
    assert not doctor.examine()
    report = capsys.readouterr().out
    assert "FAIL  packages: jupytext is 0.9" in report and "Delete the .venv folder" in report
