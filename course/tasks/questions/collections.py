"""Tasks with a fixed list of questions: your own, from Python or a file, and GSM8K."""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

from course.errors import CourseError, one_of, require_flag
from course.tasks.generated import HELD_OUT_ONE_IN, checksum
from course.tasks.questions.base import Question, QuestionTask, require_shots
from course.tasks.questions.columns import Layout, column_names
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

    question, answer, solution  the name of that column, if it is not one of the usual ones
    options                     the column that lists them, or the columns that each hold one
    rows                        the key of a JSON file under which the rows are
    show                        columns to put before the question
    ignore                      columns to leave out; or true, for all that have no role
    strict                      refuse a row that has an unknown column, or a template's marks

    `skipped` gives the reason for each row that could not be used.
    """

    def __init__(
        self,
        path: str | Path = "",
        shots: int = 0,
        show: str | Sequence[str] = (),
        ignore: str | Sequence[str] | bool = (),
        question: str = "",
        answer: str = "",
        solution: str = "",
        options: str | Sequence[str] = (),
        rows: str = "",
        strict: bool = True,
    ) -> None:
        if not path:
            raise CourseError("Name the file of problems: --task-option path=problems.csv")
        require_flag("strict", strict)
        roles = {"question": question, "answer": answer, "solution": solution, "options": options}
        layout = Layout(
            roles={role: column_names(names) for role, names in roles.items() if names},
            show=column_names(show),
            ignore=() if isinstance(ignore, bool) else column_names(ignore),
            ignore_rest=ignore is True,
            rows_key=str(rows),
            strict=strict,
        )
        contents = read_questions(Path(str(path)).expanduser(), layout)
        self.skipped, splits = contents.skipped, contents.splits
        if self.skipped:
            count = f"{len(self.skipped):,} row{'s' * (len(self.skipped) > 1)}"
            print(f"Skipped {count} of {path}:\n{contents.reasons()}", file=sys.stderr)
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
