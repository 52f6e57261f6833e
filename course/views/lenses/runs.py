"""`course lens`: one held-out problem, as a run's policy met it before and after training."""

from pathlib import Path
from typing import Any

from course.credit import display_name
from course.credit.context import Context
from course.episodes import Episodes
from course.errors import require_whole
from course.plumbing.limits import MAX_EPISODES, MAX_SEEDS
from course.plumbing.user_files import short_name
from course.training.best import BestSoFar
from course.training.learner import Learner
from course.training.runs import config_of, load_run
from course.views.lenses.lens import Lens
from course.views.lenses.scenes import Scene
from course.views.lenses.sources import MAX_SHOWN, ROLLOUTS, scene

GROUP_SIZE = 4  # At the least.
PROBLEMS_TO_CHOOSE_FROM = 8


def lens_of_run(
    folder: Path,
    problem: int | None = None,
    rollouts: int = ROLLOUTS,
    episode: int | None = None,
    **on: Any,
) -> Lens:
    """A scene for each set of weights that the folder holds: the first, the best and the last.

    Unless they are named, the problem and the episode are ones on which there is credit to see.
    The keywords `task` and `task_options` put the weights on another task.
    """
    require_whole("problem", problem or 0, 0, MAX_SEEDS)
    require_whole("rollouts", rollouts, 1, MAX_EPISODES)
    learner = load_run(folder, **on)
    config = config_of(folder, **on)
    name = display_name(config.method)
    size = max(GROUP_SIZE, learner.settings.group_size)
    require_whole("episode", 1 if episode is None else episode, 1, min(size, MAX_SHOWN))
    problems = learner.task.problems(
        max(PROBLEMS_TO_CHOOSE_FROM, (problem or 0) + 1), 0, "held_out"
    )

    def play(learner: Learner, problem: int) -> Episodes:
        return learner.policy.play(learner.task, [problems[problem]], size, seed=0)

    if problem is None:
        mixed = (i for i in range(len(problems)) if len(play(learner, i).returns.unique()) > 1)
        problem = next(mixed, 0)

    def look(learner: Learner) -> Scene:
        group = play(learner, problem)
        context = Context(learner.task, learner.policy, 1, size, step=learner.step)
        credit = {name: learner.method.credit(group, context)}
        return scene(learner.task, learner.policy, group, credit, rollouts=rollouts)

    scenes = {learner.step: look(learner)}
    if (best := BestSoFar(folder)).checks and best.step < learner.step:
        best.load_into(learner.policy)
        scenes[best.step] = look(learner)
    title = f"{name} on {short_name(config.task)}, held-out problem {problem}"
    learned = " What the method learned is its last version, except at step 0."
    caption = f"{title}.{learned * bool(learner.method.state_dict())}"
    del learner  # Two large models might not fit.
    config.model_options["device"] = None
    scenes[0] = look(config.build())

    in_order = {f"step {step}": scenes[step] for step in sorted(scenes)}
    start, number = _most_informative(list(in_order.values()), name)
    return Lens(in_order, caption, "Training", start, episode - 1 if episode else number, title)


def _most_informative(scenes: list[Scene], name: str) -> tuple[int, int]:
    """The latest scene with any credit, and its episode whose largest true advantage is largest."""
    has_credit = [any(any(shown.credits[name]) for shown in one.episodes) for one in scenes]
    start = max((i for i, has in enumerate(has_credit) if has), default=0)
    sizes = [max(map(abs, shown.truth or shown.credits[name])) for shown in scenes[start].episodes]
    return start, sizes.index(max(sizes))
