"""04b · Lab: GRPO from a blank file: three runs of the solved file on a real model."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

from course.chapters.shared_cases import loop
from course.experiments.runs import Point
from course.experiments.studies import Arm, Study

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def one_file_run(seed: int, model: str) -> Iterator[Point]:
    """Each step's metrics and completions, and then the evaluations before and after."""
    with tempfile.TemporaryDirectory() as out, redirect_stdout(None):
        results = loop().main(["--model", model, "--seed", str(seed), "--out", out])
        yield from map(json.loads, Path(out, "metrics.jsonl").read_bytes().splitlines())
        for row in map(json.loads, Path(out, "completions.jsonl").read_bytes().splitlines()):
            yield {"transcripts": row | {"prompt": row["prompt"][-1]["content"]}}
    yield from ({"evaluation": found} for found in results.values())


STUDIES = {"one_file_grpo": Study(Arm("SmolLM2-360M", one_file_run, {"model": MODEL}, (1, 2, 3)))}
