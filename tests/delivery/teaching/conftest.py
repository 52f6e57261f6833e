import shutil

import pytest


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """Each call gives a newly released class, whose cells run in this process."""
    from small_class import SmallClass, run_here

    from course.delivery.teaching import autograde, marking

    first = SmallClass(tmp_path_factory.mktemp("first") / "class").released()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(autograde, "run_cells", run_here)
        patch.setattr(marking, "why_no_sandbox", lambda: "")
        yield lambda: SmallClass(shutil.copytree(first.folder, tmp_path_factory.mktemp("a") / "c"))


@pytest.fixture
def room(fresh):
    return fresh()
