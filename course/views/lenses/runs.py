"""`course lens`: one held-out problem, as a run's policy met it before and after training."""

import random
from pathlib import Path
from typing import Any

from course.credit import Context
from course.errors import require_whole
from course.plumbing.limits import MAX_EPISODES, MAX_SEEDS
from course.plumbing.user_files import short_name
from course.training import Learner
from course.training.best import BestSoFar
from course.training.runs import config_of, load_run
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import ENDINGS, Scene, scene
from course.views.pretrained import NAMES

REPLIES = 4


def lens_of_run(folder: Path, problem: int = 0, endings: int = ENDINGS, **on: Any) -> Lens:
    """A scene for each set of weights that the folder holds: the first, the best and the last.

    The keywords `task` and `task_options` put them on another task.
    """
    require_whole("problem", problem, 0, MAX_SEEDS)
    require_whole("endings", endings, 1, MAX_EPISODES)
    learner, config = load_run(folder, **on), config_of(folder, **on)
    name = NAMES.get(config.method, short_name(config.method))
    posed = learner.task.problems(problem + 1, 0, "held_out")[-1]

    def look(learner: Learner) -> Scene:
        task, policy = learner.task, learner.policy
        group = policy.play(task, [posed], max(REPLIES, learner.settings.group_size), seed=0)
        context = Context(task, policy, 1, group.count, random.Random(0), step=learner.step)
        credit = {name: learner.method.credit(group, context)}
        return scene(task, policy, group, credit, shown=range(REPLIES), endings=endings)

    scenes = {learner.step: look(learner)}
    if (best := BestSoFar(folder)).checks and best.step < learner.step:
        best.load_into(learner.policy)
        scenes[best.step] = look(learner)
    del learner  # Two large models might not fit.
    config.model_options["device"] = None
    scenes[0] = look(config.build())
    caption = (
        f"{name} on {short_name(config.task)}, held-out problem {problem}. "
        "A critic or PRM is the run's last one, except at step 0."
    )
    in_order = {f"step {step}": scenes[step] for step in sorted(scenes)}
    return Lens(in_order, caption, start=len(scenes) - 1)
