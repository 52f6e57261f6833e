"""Two tasks to start from. Edit one, and then:

course train grpo --task my_task.py:MyTask --out runs/mine
course train gigpo --task my_task.py:MyGame --out runs/game
"""

import re
from random import Random
from typing import Any

import gymnasium

from course.tasks import GeneratedTask, GymTask, Outcome


class MyTask(GeneratedTask[list[int]]):
    instructions = "Reply with the numbers alone."
    reply_tokens = 24

    def draw(self, rng: Random) -> list[int]:
        return rng.sample(range(20), 3)

    def prompt(self, problem: list[int]) -> str:
        return f"Sort from smallest to largest: {problem}"

    def grade(self, problem: list[int], completion: str) -> Outcome:
        right = re.findall(r"\d+", completion) == [str(number) for number in sorted(problem)]
        return Outcome(reward=float(right), success=right)


class Guessing(gymnasium.Env):
    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[str, dict]:
        super().reset(seed=seed)
        self.secret = str(self.np_random.integers(1, 10))
        return "Guess my number, from 1 to 9.", {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict]:
        if not (guess := re.search(r"\d", action)):
            return "Say a digit.", 0.0, False, False, {}
        if guess[0] == self.secret:
            return "Right.", 1.0, True, False, {}
        hint = "low" if guess[0] < self.secret else "high"
        return f"{guess[0]} is too {hint}.", 0.0, False, False, {}


class MyGame(GymTask):
    instructions = "Reply with one digit."
    horizon = 4

    def make_env(self) -> gymnasium.Env:
        return Guessing()
