"""Which model the lab trains."""

from course.errors import one_of
from course.experiments.pretrained import require_gpu, use_every_core
from course.plumbing.profiles import current_profile, pretrained_model
from course.policies.loading import TOOL_USER


def choose_model(route: str | None) -> tuple[str, bool]:
    """Its name or folder, and whether it is the tiny one."""
    usual = "gpu" if current_profile().name == "gpu" else "cpu"
    if one_of("route", route or usual, ("cpu", "gpu")) == "cpu":
        return str(TOOL_USER), True
    require_gpu()
    use_every_core()
    return pretrained_model(), False
