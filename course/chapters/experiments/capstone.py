"""15 · Capstone: its experiments."""

from dataclasses import dataclass, field, replace
from typing import Any

from course.errors import look_up
from course.experiments.pretrained import (
    SMOKE_OPTIONS,
    SMOKE_SETTINGS,
    folder_for,
    require_gpu,
    use_every_core,
)
from course.experiments.pretrained_studies import LONGER_SUMS, MODEL_OPTIONS
from course.plumbing.profiles import SMALL_PRETRAINED_MODEL, current_profile, pretrained_model
from course.training.config import RunConfig, make_config
from course.training.difficulty import fitted_difficulty
from course.training.warm_up import warm_up

FOR_A_SHORT_RUN = {"vineppo": {"rollouts": 4}, "sp3o": {"critic_warmup": 4}}


@dataclass(frozen=True)
class Route:
    name: str
    model: str
    task: str
    task_options: dict[str, Any]
    settings: dict[str, Any]  # The same for both methods.
    problems: int  # Held out.
    samples: int  # Of each of those.
    rollouts: int  # For each reference value.
    model_options: dict[str, Any] = field(default_factory=dict)
    warm_up: dict[str, Any] | None = None
    options_by_method: dict[str, dict[str, Any]] = field(default_factory=FOR_A_SHORT_RUN.copy)

    @property
    def is_slow(self) -> bool:
        return self.name != "tiny" and self.settings["steps"] > 2

    def config(self, method: str) -> RunConfig:
        return make_config(
            method,
            self.task,
            self.model,
            eval_problems=1,  # The chapter assesses it, with intervals.
            task_options=self.task_options,
            method_options=self.options_by_method.get(method),
            model_options=self.model_options,
            **self.settings,
        )

    def warmed_up(self) -> "Route":
        """This route from its warmed model, which is made once and then kept.

        With no warm-up, the word problems are fitted to the model, alike for both methods.
        """
        if self.warm_up is None:
            config = self.config("grpo")
            level = fitted_difficulty(config, config.asked())
            return replace(self, task_options=self.task_options | level.options) if level else self
        recipe = self.model, self.task, self.task_options, self.model_options, self.warm_up
        folder = folder_for("warmed", recipe)
        if not folder.exists():
            warm_up(
                self.model, self.task, folder, self.task_options, self.model_options, **self.warm_up
            )
        return replace(self, model=str(folder.resolve()), warm_up=None)


def _routes() -> dict[str, Route]:
    routes = [
        Route(
            name="tiny",
            model="tiny",
            task="arithmetic",
            task_options={"length": 5},
            settings={"steps": 80, "prompts": 4, "group_size": 4, "learning_rate": 2e-3},
            problems=256,
            samples=8,
            rollouts=256,
        ),
        Route(
            name="cpu",
            model=SMALL_PRETRAINED_MODEL,
            task=LONGER_SUMS.task,
            task_options=LONGER_SUMS.task_options,
            settings=LONGER_SUMS.settings | {"steps": 30},
            problems=LONGER_SUMS.problems,
            samples=4,
            rollouts=LONGER_SUMS.rollouts,
            model_options=MODEL_OPTIONS,
            warm_up=LONGER_SUMS.warm_up,
            # The limit is so tight that DAPO's penalty on length would fall on right completions.
            options_by_method=FOR_A_SHORT_RUN
            | {m: {"overlong_buffer": 0} for m in ("dapo", "delta")},
        ),
        Route(
            name="gpu",
            model=pretrained_model(),
            task="word_problems",
            task_options={},
            settings={"steps": 30, "prompts": 2, "group_size": 4, "learning_rate": 1e-4},
            problems=128,
            samples=4,
            rollouts=64,
        ),
    ]
    return {route.name: route for route in routes}


def choose_route(name: str | None) -> Route:
    """The profile's own, unless one is named. A pretrained model is given every core."""
    profile = current_profile()
    usual = "gpu" if profile.name == "gpu" else "cpu" if profile.trains_pretrained else "tiny"
    route = look_up("route", name or usual, _routes())
    if not profile.full_size:
        return _at_smoke_size(route)
    if route.name == "gpu":
        require_gpu()
    if route.name != "tiny":
        use_every_core()
    return route


def _at_smoke_size(route: Route) -> Route:
    return replace(
        route,
        settings=route.settings | SMOKE_SETTINGS,
        problems=2,
        samples=2,
        rollouts=2,
        warm_up=route.warm_up and {"steps": 1, "prompts": 1},
        options_by_method=SMOKE_OPTIONS,
    )
