"""`course record lens`: the moving picture at the top of the README."""

from itertools import islice
from pathlib import Path

from course.credit.episode_level.grpo import GRPO
from course.credit.vineppo import VinePPO
from course.policies import load_language_policy
from course.tasks import Reasoning
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import scene


def record_lens(out: Path) -> Path:
    """The first wrong completion in each of the first held-out groups that also have a right one."""
    task, policy = Reasoning(length=4, shortest=4), load_language_policy("tiny-reasoner")
    groups = (policy.play(task, [p], 8, seed=0) for p in task.problems(64, 0, "held_out"))
    mixed = (group for group in groups if group.success.any() and not group.success.all())
    methods = {"GRPO": GRPO(), "VinePPO, 64 rollouts": VinePPO(64, whiten=False)}
    scenes = {
        f"{i + 1} of 3": scene(task, policy, g, methods, shown=[int(g.rewards.argmin())], endings=0)
        for i, g in enumerate(islice(mixed, 3))
    }
    Lens(scenes, "Two methods, and the truth.").save(out / "lens.gif")
    return out / "lens.gif"
