"""20 · Turn critics, hindsight and information: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ON_A_TABLE, ComparisonStudy
from course.chapters.checks.turn_critics_hindsight_and_information import YourArCHer

STUDIES = {
    "old_episodes": ComparisonStudy(
        "frozen_lake",
        {
            "GRPO": "grpo",
            "Turn-PPO": "turn_ppo",
            "32 batches kept": Entry.of(YourArCHer),
            "1 batch kept": Entry.of(YourArCHer, memory=1),
        },
        task_options={"size": 3, "horizon": 20},
        target=0.45,
        steps=100,
        **ON_A_TABLE,
        **FRESH,
    ),
    "search_credit": ComparisonStudy(
        "search",
        {"GRPO": "grpo", "IGPO": "igpo", "oracle": "oracle"},
        steps=150,
        **ON_A_TABLE,
        **FRESH,
    ),
}
