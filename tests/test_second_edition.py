"""What the second edition stored still opens, and goes on as it would have."""

import json
import zipfile

import pytest
from safetensors.torch import load_file
from support.commands import ROOT

from course.arena import compare
from course.arena.comparison.results import load_comparison
from course.arena.results import load_results
from course.arena.runner import run_arena
from course.credit.vineppo import VinePPO
from course.training.config import make_config
from course.training.runs import run_training
from course.views.lenses.lens import Lens


@pytest.fixture
def stored(tmp_path):
    zipfile.ZipFile(ROOT / "tests/format_2/folders.zip").extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("method", ["grpo", "vineppo", "rredcot", "ppo", "gigpo"])
def test_a_run_resumes_to_the_weights_that_it_would_have_had(stored, method, monkeypatch):
    # That release also whitened the zeros beyond the cap. Apart from that fault, all is the same.
    estimate = VinePPO.estimate
    monkeypatch.setattr(VinePPO, "estimate", lambda m, e, c: (estimate(m, e, c)[0], e.mask))
    options = {"step_cap": 1, "rollouts": 2} if method == "vineppo" else {}
    config = make_config(
        method, steps=4, eval_problems=4, method_options=options, model_options={"lora_rank": 2}
    )
    run_training(config, stored / method)
    weights = sorted(load_file(stored / method / "checkpoint.safetensors").items())
    sizes = [float(v.abs().sum()) for k, v in weights if k.startswith("policy/") and "lora_B" in k]
    assert sizes == pytest.approx(
        json.loads((stored / "after_step_4.json").read_bytes())[method], rel=1e-3
    )
    assert Lens.of_transcripts(stored / method / "transcripts.jsonl").opening.pieces


def test_a_comparison_opens_and_its_new_runs_stop_at_the_target_too(stored):
    before = load_comparison(stored / "comparison")
    after = compare(
        ["grpo", "oracle"],
        "fork_chain",
        stored / "comparison",
        seeds=4,
        tuning_seeds=1,
        steps=6,
        workers=1,
        progress=False,
    )
    assert after.setup.stops_at_target and after.runs("grpo")[:3] == before.runs("grpo")


def test_an_arena_opens_and_takes_a_new_entry(stored):
    before = load_results(stored / "arena")
    after = run_arena(["dr_grpo"], stored / "arena", tasks="short", workers=1, progress=False)
    assert after.scores("rloo", "short") == before.scores("rloo", "short") != {}
    assert after.scores("dr_grpo", "short")
