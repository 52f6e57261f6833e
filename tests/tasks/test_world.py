"""The text world's rules, the agent that plays it, and its exact values."""

import random
from dataclasses import replace

import pytest
import torch
from gymnasium.utils.env_checker import check_env
from hypothesis import given, strategies as st
from support.episodes import FETCH_KEY, FINISH
from support.learners import nudged_policy

from course.credit import Context
from course.credit.oracle import Oracle
from course.credit.vineppo import VinePPO
from course.errors import CourseError
from course.policies import Prefixes, load_language_policy
from course.policies.pretrain import pretrain
from course.policies.search import beam_search
from course.tasks import TextWorld, WorldEnv
from course.tasks.world.layout import house
from course.tasks.world.rules import best_command, describe
from course.tasks.world.tables import tabulate
from course.training import evaluate
from course.training.config import make_config
from course.training.evaluation import is_repeat
from course.truth import agent_table, true_credit


def started(seed=0, **knobs):
    env = WorldEnv(TextWorld(**knobs))
    env.reset(seed=seed, options={"layout": house()})
    return env


@pytest.mark.parametrize("knobs", [{}, {"slip": 0.3, "hidden": True, "noise": 3, "rooms": 8}])
def test_it_follows_gymnasiums_interface(knobs):
    check_env(WorldEnv(TextWorld(**knobs)), skip_render_check=True)


@pytest.mark.parametrize("rooms", [3, 4, 8])
def test_every_layout_can_be_solved_but_not_without_a_detour(rooms):
    for layout in TextWorld(rooms).problems(40, seed=0):
        env, route = WorldEnv(TextWorld(rooms, horizon=32)), [layout.start]
        env.reset(options={"layout": layout})
        while env.running:
            _, reward, done, _, info = env.step(best_command(layout, env.snapshot.state))
            route.append(env.snapshot.state.room)
            assert info["valid"]
        assert (reward, done) == (1, True) and route[1] < route[0] < max(route)


def test_the_splits_share_no_layout():
    train, held_out = (set(TextWorld(3).problems(3000, 0, s)) for s in ("train", "held_out"))
    assert len(held_out) > 2000 and not train & held_out


def test_the_door_needs_the_key_and_the_chute_cannot_be_undone(agent):
    env = started()
    assert not any(env.step(command)[4]["valid"] for command in ("go east", "unlock door"))
    played = agent.replay_turns(TextWorld(), house(), [[*FETCH_KEY, "put key in chute", "look"]])
    values = true_credit(TextWorld(), agent, played).values[:, 0]
    assert values[5] > 0.2 and values[6] == 0


def test_time_runs_out_and_the_episode_stays_over():
    env = started(horizon=2)
    assert [env.step("look")[2:4] for _ in range(2)] == [(False, False), (False, True)]
    with pytest.raises(CourseError, match="reset"):
        env.step("look")
    with pytest.raises(CourseError, match="finished episode"):
        env.reset(options={"layout": house(), "snapshot": env.snapshot})


@given(st.text(max_size=30))
def test_any_text_may_be_typed(text):
    env = started()
    before = env.snapshot.observation
    observation, reward, *_, info = env.step(text + " please")
    assert observation == before.replace("ok", "invalid command", 1)
    assert (reward, info) == (0, {"valid": False})


@pytest.mark.parametrize("text", ["GO WEST", "  go \t West\r\n", "Go west.", "go\u00a0west"])
def test_case_and_spacing_do_not_matter(text):
    assert started().step(text) == started().step("go west")


def test_each_knob_does_what_it_says():
    slipped = [started(seed, slip=0.3).step("go west")[0] for seed in range(400)]
    assert 90 < sum(text.startswith("nothing happens") for text in slipped) < 150
    assert len({started(seed, noise=3).snapshot.observation for seed in range(30)}) > 25
    env = started(hidden=True)
    seen = [env.step(command)[0] for command in FETCH_KEY[:3]]
    assert ["key: unknown" in text for text in seen] == [True, True, False]


def test_a_fully_observed_state_can_be_told_from_every_other():
    states = tabulate(TextWorld(slip=0.1), house()).numbers
    assert len({describe(house(), state) for state in states}) == len(states) > 100


@pytest.mark.parametrize(
    "options", [{"horizon": 51}, {"rooms": 2}, {"slip": 2}, {"hidden": "yes"}, {"history": -1}]
)
def test_a_bad_knob_is_named(options):
    with pytest.raises(CourseError, match=next(iter(options))):
        TextWorld(**options)


def test_history_is_cut_by_whole_turns_from_the_oldest(agent):
    task = TextWorld(horizon=30, history=50)
    played = agent.replay_turns(task, house(), [["go west"] + ["look"] * 29])
    lengths, context = played.prompt_mask.sum(dim=1), agent.model.config.max_position_embeddings
    assert context - 40 < lengths[-1] + played.max_tokens <= context
    kept = played.prompt_ids[-1, played.prompt_mask[-1]].tolist()
    whole = agent.encode(played.observations[-1])
    assert kept == whole[-len(kept) :] and len(kept) < len(whole)
    assert kept[:1] == agent.encode("ok")


def test_the_agent_sometimes_succeeds(agent):
    assert 0.15 < evaluate(TextWorld(), agent, 128)["success"] < 0.5


@pytest.mark.parametrize("knobs", [{}, {"noise": 3, "history": 2}])
def test_repeats_are_counted_within_an_episode(agent, knobs):
    played = agent.replay_turns(
        TextWorld(**knobs), house(), [["look", "look", "go west"], ["look"]]
    )
    assert is_repeat(played).tolist() == [False, True, False, False]


@pytest.mark.parametrize("knobs", [{}, {"slip": 0.15, "hidden": True, "horizon": 26}])
def test_exact_values_agree_with_many_rollouts(knobs):
    task, policy = TextWorld(**knobs), nudged_policy(model="tiny-agent")
    played = policy.replay_turns(task, house(), [FETCH_KEY + FINISH[:6]], seed=1)
    rows = torch.tensor([0, 5, 10])
    exact = true_credit(task, policy, played).values[rows, 0]
    rewards = Context(task, policy).rollouts(played, Prefixes(rows, 0 * rows), 1000)
    errors = (exact * (1 - exact) / 1000).sqrt()
    assert exact.min() > 0.05 and ((rewards.mean(dim=1) - exact).abs() < 3.5 * errors).all()


def test_token_credit_adds_up_and_averages_to_zero(agent):
    task = TextWorld()
    episodes = agent.play(task, [house()], 300, seed=0)
    truth = true_credit(task, agent, episodes)
    totals = torch.zeros(300).index_add(0, episodes.episode_ids, truth.advantages.sum(dim=1))
    start = agent_table(task, agent, house()).success
    torch.testing.assert_close(
        totals, episodes.per_episode(episodes.returns) - start, atol=1e-4, rtol=0
    )
    for position in (0, 1):
        credit = truth.advantages[:, position]
        assert credit.mean().abs() < 4 * credit.std() / len(credit) ** 0.5 and credit.std() > 0.01


def test_the_blame_falls_on_the_token_that_decided(agent):
    played = agent.replay_turns(TextWorld(), house(), [[*FETCH_KEY, "put key in chute"]])
    credit = true_credit(TextWorld(), agent, played).advantages[-1]
    assert credit[0] < -0.2 and credit[1:].abs().max() < 0.05


@pytest.mark.parametrize("knobs", [{"noise": 1}, {"history": 1}])
def test_exact_values_are_refused_when_the_prompt_shows_more_than_the_state(agent, knobs):
    with pytest.raises(CourseError, match="depends only on the state"):
        Oracle().prepare(Context(TextWorld(**knobs), agent))


def test_vineppo_credits_turns(agent):
    task = TextWorld()
    played = agent.replay_turns(task, house(), [FETCH_KEY + FINISH])
    context = Context(task, agent)
    credit = VinePPO(64, whiten=False).credit(played, context)[:, 0]
    true = true_credit(task, agent, played).advantages.sum(dim=1)
    assert (credit - true).abs().mean() < 0.08 and context.cost.environment_steps > 64 * 15 * 5


def test_a_world_that_cannot_be_restored_is_refused_with_the_reason(agent):
    task = TextWorld(restorable=False)
    snapshot = task.start(house(), random.Random(0)).snapshot
    attempts = [
        lambda: VinePPO().prepare(Context(task, agent)),
        lambda: next(beam_search(task, agent, [house()], None, 2, 2)),
        lambda: task.resume(house(), snapshot, random.Random(0)),
    ]
    for attempt in attempts:
        with pytest.raises(CourseError, match="cannot be restored.*gigpo"):
            attempt()
    assert replace(task, restorable=True).resume(house(), snapshot, random.Random(0)).prompt


def test_each_tiny_model_keeps_to_its_task():
    assert make_config("grpo", "text_world", "TINY").model == "tiny-agent"
    assert make_config("gigpo", "arithmetic").model == "tiny"
    with pytest.raises(CourseError, match="only the task text_world"):
        make_config("grpo", model="tiny-agent")


def test_a_newly_pretrained_agent_has_the_shipped_ones_vocabulary(agent, tmp_path):
    assert pretrain(tmp_path, steps=20, task="text_world") < 3.5  # Guessing would give 4.2.
    assert load_language_policy(tmp_path).tokenizer.get_vocab() == agent.tokenizer.get_vocab()
