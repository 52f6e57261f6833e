"""Tasks with a fixed list of questions: your own, from Python or a file, and GSM8K."""

import random
from collections.abc import Sequence
from pathlib import Path

from course.errors import CourseError, one_of
from course.tasks.generated import HELD_OUT_ONE_IN, checksum
from course.tasks.questions.base import Question, QuestionTask, require_shots
from course.tasks.questions.columns import Layout
from course.tasks.questions.problem_file import read_questions
from course.tasks.questions.stored_answers import split_working
from course.tasks.text import Split


class QuestionList(QuestionTask):
    """Without `held_out`, one question in five is set aside, whatever the order of the list."""

    reply_tokens = 320

    def __init__(
        self,
        questions: Sequence[Question],
        held_out: Sequence[Question] | None = None,
        shots: int = 0,
    ) -> None:
        require_shots(shots)
        if not held_out:
            ordered = sorted(set(questions), key=lambda q: (checksum(q.text), q.text))
            aside = max(1, len(ordered) // HELD_OUT_ONE_IN)
            questions, held_out = ordered[aside:], ordered[:aside]
        if not questions:
            raise CourseError("Give at least two questions: one to train on and one to hold out.")
        self.splits, self.shots = {"train": list(questions), "held_out": list(held_out)}, shots

    def problems(self, count: int, seed: int, split: Split = "train") -> list[Question]:
        """No question comes twice until all have come once."""
        pool = self.splits[one_of("split", split, self.splits)]
        shuffled = random.Random(seed).sample(pool, min(count, len(pool)))
        return [shuffled[i % len(shuffled)] for i in range(count)]


class ProblemFile(QuestionList):
    """Questions from a file of CSV, JSON, JSON Lines or parquet. See docs/pretrained.md.

    `show` names columns to put before the question, and `ignore` names columns to leave out.
    `ignore=True` leaves out all but the question, its answer, its solution and its split.
    """

    def __init__(
        self,
        path: str | Path = "",
        shots: int = 0,
        show: str | Sequence[str] = (),
        ignore: str | Sequence[str] | bool = (),
    ) -> None:
        if not path:
            raise CourseError("Name the file of problems: --task-option path=problems.csv")
        splits = read_questions(Path(str(path)).expanduser(), Layout.of(show, ignore))
        if splits["held_out"] and not splits["train"]:
            raise CourseError(
                f"Every problem in {path} is held out. Give a file with some to train on, or "
                "disregard its splits with --task-option ignore=split."
            )
        super().__init__(splits["train"], splits["held_out"], shots)


class GSM8K(QuestionList):
    """School word problems (Cobbe et al., 2021, arXiv 2110.14168). Its test split is held out."""

    def __init__(self, source: str = "openai/gsm8k", shots: int = 1) -> None:
        from datasets import load_dataset

        try:
            data = load_dataset(source, "main")
            train, test = (
                [Question(row["question"], *split_working(row["answer"])) for row in data[split]]
                for split in ("train", "test")
            )
        except (OSError, ValueError, KeyError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise CourseError(
                f"Could not load GSM8K from '{source}': {reason}\nCheck your connection, name a "
                "copy with --task-option source=FOLDER, or use word_problems, which needs no "
                "download."
            ) from error
        super().__init__(train, test, shots)
