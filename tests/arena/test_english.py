"""The benchmark on real text: what it holds, and that its scores are right where we know them."""

import pytest
import torch

from course import arena, views
from course.arena.english import CEILING, ceiling, run_english
from course.credit.english import batch_in_english
from course.errors import CourseError
from course.functional.tensors import to_tokens
from course.truth.english import ENGLISH, REFERENCE_ROLLOUTS, SPLITS, load_english

TEST, DEVELOPMENT, TRAINING = map(load_english, SPLITS)


def agreement(name, **options):
    return arena.grade_in_english(arena.stored(name, **options)).agreement


def test_it_is_large_mixed_and_small_on_disk():
    groups = TEST.groups + DEVELOPMENT.groups
    assert len(groups) >= 100 and len(TEST.completions + DEVELOPMENT.completions) >= 500
    assert sum(len({c.reward for c in g.completions}) > 1 for g in groups) > len(groups) / 2
    assert len({g.question.text for g in groups + TRAINING.groups}) == len(groups + TRAINING.groups)
    assert sum(path.stat().st_size for path in ENGLISH.rglob("*")) < 12e6


def test_the_reference_scores_1_and_its_opposite_minus_1():
    def reference(batch):
        return to_tokens(TEST.advantages, batch.step_ids, batch.completion_mask)

    assert arena.grade_in_english(reference).agreement.value == pytest.approx(1)
    assert arena.grade_in_english(lambda b: -reference(b)).agreement.value == pytest.approx(-1)


def test_random_credit_is_at_chance_and_more_rollouts_help():
    assert agreement("random").low < 0 < agreement("random").high
    assert agreement("grpo").value == agreement("agentprm").value == 0
    values = [agreement("vineppo", rollouts=count).value for count in (1, 3, 12)]
    assert 0.3 < values[0] < values[1] < values[2] < ceiling(TEST).agreement.value


def test_an_estimator_never_gets_the_references_rollouts():
    batch = batch_in_english()
    assert torch.equal(batch.rollout_rewards(12), DEVELOPMENT.outcomes[..., REFERENCE_ROLLOUTS:])
    with pytest.raises(CourseError, match="holds 12 further rollouts"):
        batch.rollout_rewards(13)


def test_a_folder_keeps_earlier_rows_and_labels_stay_text(tmp_path):
    run_english([arena.Entry("<b id=x>", "vineppo", {"rollouts": 1})], tmp_path, "english_dev")
    assert {"<b id=x>", "ppo", CEILING} <= set(run_english(["ppo"], tmp_path, "english_dev"))
    assert "<b id=x>" not in (tmp_path / "english_dev.html").read_text("utf-8")
    assert {path.suffix for path in tmp_path.iterdir()} >= {".csv", ".pdf", ".tex"}


def test_the_lens_opens_on_a_fall_with_rollouts_from_every_line():
    shown = views.in_english().opening
    assert min(shown.truth) < 0 and "<|im_end|>" not in "".join(shown.pieces)
    assert len(shown.rollouts) >= 2 and all(shown.rollouts.values())


def test_the_long_chains_are_another_models_and_can_be_graded(tmp_path):
    long = load_english("long")
    assert long.about["model"] != TEST.about["model"]
    assert (long.episodes.lengths > 2 * TEST.episodes.lengths.median()).sum() >= 10
    grades = run_english(["vineppo", "random"], tmp_path, "english_long")
    assert grades["vineppo"].agreement.value > 0.5 > grades["random"].agreement.value
