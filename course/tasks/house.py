"""An environment in the form that TRL's `environment_factory` takes."""

from typing import Any

DOORS = {
    "attic": {"red": "study", "green": "attic", "blue": "attic"},
    "study": {"red": "attic", "green": "study", "blue": "hall"},
    "hall": {"red": "hall", "green": "kitchen", "blue": "study"},
    "kitchen": {"red": "pantry", "green": "hall", "blue": "kitchen"},
    "pantry": {"red": "kitchen", "green": "pantry", "blue": "garden"},
    "garden": {"red": "garden", "green": "garden", "blue": "garden"},
}


class House:
    """TRL gives each episode its own. Apart from `reset` and `get_reward`, a method is a tool."""

    def reset(self, start: str, **other_columns: Any) -> str:
        self.room = start
        return f"You are in the {self.room}."

    def go(self, door: str) -> str:
        """Go through a door.

        Args:
            door: Its colour, which is red, green or blue.
        """
        self.room = DOORS[self.room][door]
        return f"You are in the {self.room}."

    def get_reward(self) -> float:
        return float(self.room == "garden")
