"""What the lens is given to show, and the files that it writes."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from course import views
from course.cli import main
from course.credit import Context
from course.credit.episode_level.grpo import GRPO
from course.credit.gigpo import GiGPO
from course.credit.oracle import Oracle
from course.errors import CourseError
from course.policies import TablePolicy, load_language_policy
from course.policies.causal_lm import pieces_of
from course.tasks import Chain, ForkChain, TextWorld
from course.tasks.text import Outcome
from course.views.diagrams import DIAGRAMS
from course.views.lenses import sources

CHAIN = Chain(1, ("+3", "*7", "-4"))
MISTAKE = 8  # The result of step b).


@pytest.fixture
def group(tiny, short_task):
    return tiny.replay(
        short_task, CHAIN, [short_task.write(CHAIN, w) for w in ([4, 8, 4], [4, 1, 7])]
    )


@pytest.fixture
def lens(tiny, short_task, group):
    methods = {"GRPO": GRPO(), "oracle": Oracle()}
    return views.lens(short_task, tiny, group, methods, row=1, caption="A caption.")


def share_solved(found):
    return sum(e.times * e.solved for e in found) / sum(e.times for e in found)


def test_the_pieces_join_up_into_the_episode_and_carry_its_numbers(lens, group):
    episode = lens.first.episodes[lens.episode]
    assert "".join(episode.pieces) == group.completions[1] + "<end>" and not episode.solved
    assert episode.probabilities == pytest.approx(group.logprobs[1].exp().tolist(), rel=0.01)
    assert min(episode.truth) == episode.truth[MISTAKE] < -0.2


def test_agreement_is_the_share_of_credit_that_lands_where_the_truth_does(lens):
    episode = replace(lens.first.episodes[0], truth=[0, -3, 1, 0], known=4)
    credits = {
        "even": [-5] * 4,
        "same": [0, -30, 10, 0],
        "opposite": [0, 3, -1, 0],
        "none": [0.0] * 4,
    }
    found = {name: replace(episode, credits=credits).agreement(name) for name in credits}
    assert found == pytest.approx({"even": 0.25, "same": 1, "opposite": 0, "none": 0})


def test_the_rollouts_around_a_mistake_explain_its_credit(tiny, short_task, group):
    [episode] = views.scene(
        short_task, tiny, group, {"GRPO": GRPO()}, shown=[1], rollouts=200
    ).episodes
    for place in (MISTAKE, MISTAKE + 1):
        assert share_solved(episode.rollouts[place]) == pytest.approx(
            episode.values[place], abs=0.1
        )
    assert all(
        e.text.startswith(" x=8") for e in episode.rollouts[MISTAKE] if e.solved and e.times > 2
    )


def test_without_a_computable_truth_the_rollouts_estimate_it(tiny, short_task, group, monkeypatch):
    exact = views.scene(short_task, tiny, group, {"GRPO": GRPO()}, shown=[1]).episodes[0]
    monkeypatch.setattr(sources, "_is_computable", lambda *_: False)
    shown = views.scene(short_task, tiny, group, {"GRPO": GRPO()}, shown=[1], rollouts=200)
    assert shown.truth_name.startswith("reference")
    assert shown.episodes[0].truth[5] == pytest.approx(sum(exact.truth[5:10]), abs=0.12)


def test_an_agents_turns_follow_what_it_saw():
    task, policy = TextWorld(), load_language_policy("tiny-agent")
    played = policy.play(task, task.problems(1, seed=0), 2, seed=0)
    [episode] = views.scene(
        task, policy, played, {"GiGPO": GiGPO()}, shown=[1], rollouts=2
    ).episodes
    own = played.select(played.episode_ids == 1)
    assert (
        tuple(episode.seen.values()) == own.observations
        and episode.rollouts.keys() == episode.seen.keys()
    )
    for start, command in zip(episode.seen, own.completions, strict=True):
        assert "".join(episode.pieces[start:]).startswith(command)


def test_on_a_table_no_rollout_recovers_from_a_wrong_fork():
    chain = ForkChain(4, forks=[0, 2])
    task = chain.as_task()
    policy = TablePolicy(task, chain.logits(skill=0.9))
    walk = policy.replay(task, [chain.script(mistake_at=2)])
    [episode] = views.scene(task, policy, walk, {"oracle": Oracle()}).episodes
    assert share_solved(episode.rollouts[2]) > 0.5 and share_solved(episode.rollouts[3]) == 0


def test_a_character_that_is_split_among_tokens_is_shown_whole():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    assert pieces_of(
        SimpleNamespace(backend_tokenizer=tokenizer), tokenizer.encode("7 × 数").ids
    ) == [
        *"7 ",
        "",
        *"× ",
        "",
        "",
        "数",
    ]


def test_bad_credit_is_named(tiny, short_task, group):
    for credit, cause in [(torch.zeros(2), "shape"), (group.logprobs * torch.nan, "by zero")]:
        with pytest.raises(CourseError, match=f"mine.*{cause}"):
            views.lens(short_task, tiny, group, {"mine": credit}, caption="A caption.")


def test_a_students_own_credit_stands_beside_a_methods(tiny, short_task, group):
    mine = -GRPO().credit(group, Context(short_task, tiny))
    found = views.scene(short_task, tiny, group, {"mine": mine, "GRPO": GRPO()}).episodes[0].credits
    assert found["mine"] == [-credit for credit in found["GRPO"]] != found["GRPO"]


def test_each_kind_of_file_is_written(lens, tmp_path):
    for kind in ("png", "svg", "pdf", "gif"):
        lens.save(tmp_path / f"lens.{kind}")
    assert (
        Image.open(tmp_path / "lens.png").width > 2000
        and Image.open(tmp_path / "lens.gif").n_frames == 2
    )
    assert "<svg" in (tmp_path / "lens.svg").read_text("utf-8")


def test_the_command_follows_a_run_from_its_start(tmp_path, capsys):
    run, page = str(tmp_path / "run"), tmp_path / "new" / "lens.html"
    assert (
        main(["train", "ppo", "--task=fork_chain", "--trainer=loop", "--steps=8", "--out", run])
        == 0
    )
    assert main(["lens", run, "--out", str(page)]) == 0
    data = json.loads(
        page.read_text("utf-8").rpartition('"lens"), ')[2].partition(");</script>")[0]
    )
    first, last = data["scenes"]
    assert (first["label"], last["label"]) == ("step 0", "step 8")
    assert last["episodes"][0]["values"][0] > first["episodes"][0]["values"][0]
    for arguments, cause in [
        ([run, "--out=x.doc"], ".html"),
        ([str(tmp_path), "--out=x.png"], "no logs"),
    ]:
        assert main(["lens", *arguments]) == 2 and cause in capsys.readouterr().err


@pytest.mark.parametrize("name", DIAGRAMS)
def test_a_diagram_is_an_image_with_words_for_those_who_cannot_see_it(name):
    picture = views.diagram(name)
    assert picture.png.startswith(b"\x89PNG") and picture.alt in picture.markup.replace(
        "&#x27;", "'"
    )
    assert all(f"{stage}: " in picture.alt for stage in DIAGRAMS[name].changes)


def test_a_picture_that_is_saved_says_what_it_shows(lens):
    words = " ".join(text.get_text() for text in lens.figure("GRPO on sums, step 3").axes[0].texts)
    assert all(part in words for part in ("step 3", "Blue is credit", "advantage", "from x=1"))
    assert "±" not in words


def test_part_of_a_group_is_said_to_be_a_part(tiny, short_task):
    group = tiny.play(short_task, [CHAIN], 12, seed=0)
    assert (
        "4 of a group of 12"
        in views.scene(
            short_task, tiny, group, {"GRPO": GRPO()}, shown=range(4), rollouts=1
        ).caption
    )


def test_when_no_rollout_succeeds_the_lens_cannot_tell(tiny, short_task, group, monkeypatch):
    monkeypatch.setattr(sources, "_is_computable", lambda *_: False)
    monkeypatch.setattr(type(short_task), "grade", lambda *_: Outcome(0.0, False))
    [shown] = views.scene(short_task, tiny, group, {"GRPO": GRPO()}, shown=[1]).episodes
    assert shown.note.startswith("Cannot tell")


def test_plain_tokens_need_no_model_and_stay_text(tmp_path):
    shown = views.Lens.of_tokens(["<img src=x>", "</script>", "$x$"], [0.5, -1, 0], "<script>")
    assert "<img" not in shown.page() and shown.page().count("<script") == 1
    shown.save(tmp_path / "lens.pdf")
    with pytest.raises(CourseError, match="one for each token"):
        views.Lens.of_tokens(["a", "b"], [1.0])
