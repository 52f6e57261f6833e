"""How often `course.explain` names a planted mistake, on a pretrained model."""

import random
import re
import time
from statistics import median
from typing import Any

from tqdm import trange

from course.cli.bench.timing import Row, row, share
from course.diagnosis import Explanation, explain
from course.experiments.english import Recipe
from course.policies.loading import load_for_inference
from course.tasks.questions.base import Question
from course.tasks.questions.stories import Stories, templates

FIRST_SEED = 100
COMPLETIONS = 30  # With a mistake, and as many without.


def bench_explain() -> list[Row]:
    task = Stories()
    model, tokenizer = load_for_inference(Recipe.model)
    [(example, worked)] = task.examples
    opening = [("system", task.instructions), ("user", example), ("assistant", worked)]

    def explained(question: Question) -> Explanation:
        def correct(completions: list[Any], **_: Any) -> list[float]:
            return [task.grade(question, chat[0]["content"]).reward for chat in completions]

        turns = [*opening, ("user", task.prompt(question))]
        prompt = [{"role": role, "content": text} for role, text in turns]
        result = re.findall(r"-?\d+", question.working)[-1]
        completion = f"{question.working}\nThe answer is {result}."
        return explain(model, prompt, completion, correct, tokenizer=tokenizer, progress=False)

    named = []
    spared = []
    seconds = []  # For each completion of four lines.
    for seed in trange(FIRST_SEED, FIRST_SEED + COMPLETIONS, desc="pairs of completions"):
        rng = random.Random(seed)
        template = rng.choice([story for story in templates() if len(story) <= 4])
        slip = rng.randrange(len(template) - 1)
        started = time.process_time()
        found = explained(task.story(template, random.Random(seed), slip))
        seconds += [time.process_time() - started] * (len(found.steps) == 4)
        named.append(found.worst_step == slip)
        spared.append(explained(task.story(template, random.Random(seed))).worst_step is None)
    return [
        share("explain: planted mistakes that it named", named, 0.8),
        share("explain: sound completions that it left alone", spared, 0.9),
        row("explain: four lines, in core-seconds", 60, median(seconds), 1, "s"),
    ]
