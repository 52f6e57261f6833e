"""10 · Why agents are harder: its own figures and widgets."""

from collections.abc import Mapping
from html import escape

import torch

from course.chapters.experiments.why_agents_are_harder import SOUND, Sweep
from course.tasks import TextWorld, WorldEnv
from course.tasks.world.rules import State, moves, tidy
from course.truth import AgentTable
from course.views.explorer import Explorer, choice, slider, text_box
from course.views.sketches import bars
from course.views.world import plan_markup, turn_strip

_PROMPT, _UNDO, _RESTART = "choose…", "(undo)", "(start again)"


def play_the_world(task: TextWorld, agent: AgentTable) -> Explorer:
    layout, names = agent.world.layout, agent.world.task.action_names
    values, action_values = agent.tables
    script: list[str] = []

    def credit_of(command: str, state: State, turn: int) -> float:
        number, valid = agent.world.numbers[state], tidy(command) in moves(layout, state)
        credit = action_values[turn, number] - values[turn, number]
        return float(credit[names.index(tidy(command)) if valid else -1])

    def draw(**_: str) -> str:
        env, credits = WorldEnv(task), list[float]()
        env.reset(seed=0, options={"layout": layout})
        while env.running and len(credits) < len(script):
            credits.append(credit_of(script[len(credits)], *env.snapshot[:2]))
            env.step(script[len(credits) - 1])
        del script[len(credits) :]
        state, turn, observation = env.snapshot
        number = agent.world.numbers[state]
        if env.running:
            news = f"From here the agent would succeed with chance {values[turn, number]:.2f}."
        else:
            news = "Delivered: reward 1." if agent.world.task.goal[number] else "Time is up."
        return (
            f"{plan_markup(layout, state.room)}"
            f'<pre style="line-height: 1.3; margin: 8px 0">{escape(observation)}</pre>'
            f"<div><b>{task.horizon - turn} turns left.</b> {news}</div>"
            + turn_strip(script, {"true advantage": torch.tensor(credits)}, 0.3)
        )

    menu = choice("Command", [_PROMPT, *sorted(names[:-1]), _UNDO, _RESTART])
    box = text_box("or type one", "then press Enter")

    def play(change: dict) -> None:
        control, command = change["owner"], change["new"]
        idle = _PROMPT if control is menu else ""
        if command == idle:
            return
        if command in (_UNDO, _RESTART):
            del script[-1 if command == _UNDO else 0 :]
        else:
            script.append(command)
        control.value = idle  # So that the same command can be given twice.

    for control in (menu, box):
        control.observe(play, names="value")
    return Explorer(
        draw,
        "A move's true advantage is the change that it makes to the probability of success. "
        "It supposes that the agent takes over after your move, bad habits and all.",
        chosen=menu,
        typed=box,
    )


def turn_the_knobs(sweeps: Mapping[str, Sweep]) -> Explorer:
    def draw(reason: str, setting: int) -> str:
        sweep, level = sweeps[reason], setting - 1
        knob, trial = sweep.knob, sweep.examples[level]
        means = sweep.results.mean(dim=0).tolist()
        marked = {
            f"{'▸ ' * (i == level)}{knob.label}: {value:g}": mean
            for i, (value, mean) in enumerate(zip(knob.levels, means, strict=True))
        }
        # The first episode in which something went wrong and the method blamed something.
        telling = (trial.true_credit < 5 * SOUND).any(dim=1) & (trial.credit < 0).any(dim=1)
        row = int(telling.long().argmax())
        credits = {knob.method: trial.credit[row], "true": trial.true_credit[row]}
        chart = bars(marked, 0, 1, f"{knob.method}: {knob.measure_name}", label_width=300)
        return chart + turn_strip(trial.commands[row], credits)

    return Explorer(
        draw,
        "Each knob moves an earlier method's credit away from the truth. The bars sum up all the "
        "episodes at each setting, and below them is one episode at the chosen setting.",
        reason=choice("Reason", list(sweeps)),
        setting=slider("Setting", 3, 1, 4),
    )
