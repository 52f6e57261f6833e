"""Word problems: a count goes up and down, one sentence at a time.

prompt   Mia has 7 pens. She finds 5 more. She loses 3. How many pens does she have now?
completion    7 + 5 = 12
         12 - 3 = 9
         Answer: 9
"""

import random
from dataclasses import dataclass

from course.errors import require_whole
from course.tasks.questions.base import GeneratedQuestions, Question, require_shots

PEOPLE = {"Mia": "She", "Ana": "She", "Lucy": "She", "Tom": "He", "Omar": "He", "Ben": "He"}
THINGS = ("pens", "apples", "coins", "books", "shells", "stamps", "cards", "marbles")
GAINS = ("finds {} more", "buys {} more", "is given {}", "wins {}")
LOSSES = ("loses {}", "sells {}", "gives away {}", "drops {}")


@dataclass(frozen=True)
class WordProblems(GeneratedQuestions):
    steps: int = 4  # Changes to the count. Each is one line of working.
    largest: int = 99  # Of the numbers in the question.
    shots: int = 1

    def __post_init__(self) -> None:
        require_whole("steps", self.steps, 1, 12)
        require_whole("largest", self.largest, 5, 10**6)
        require_shots(self.shots)

    @property
    def reply_tokens(self) -> int:  # type: ignore[override]
        # Many tokenizers spend a token on every digit. This is about twice what the working takes.
        return 12 + self.steps * (12 + 6 * len(str(self.largest)))

    def draw(self, rng: random.Random) -> tuple[Question, object]:
        name, things = rng.choice(list(PEOPLE)), rng.choice(THINGS)
        count, they = rng.randint(2, self.largest), PEOPLE[name]
        story, lines = [f"{name} has {count} {things}."], []
        for _ in range(self.steps):
            gains = count < 4 or rng.random() < 0.5
            change = rng.randint(2, self.largest if gains else min(self.largest, count - 1))
            story.append(f"{they} {rng.choice(GAINS if gains else LOSSES).format(change)}.")
            before, count = count, count + change if gains else count - change
            lines.append(f"{before} {'+' if gains else '-'} {change} = {count}")
        story.append(f"How many {things} does {they.lower()} have now?")
        return Question(" ".join(story), str(count), "\n".join(lines)), lines
