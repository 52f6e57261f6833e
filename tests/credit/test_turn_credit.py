"""On planted cases: what GiGPO, AgentPRM, DelTA and StarPO do that GRPO does not."""

from dataclasses import replace

import pytest
import torch
from support.episodes import FETCH_KEY, FINISH, scripted_episodes
from support.learners import nudged_policy

from course.chapters.experiments.agentprm import ScorerTest, monte_carlo_labels
from course.credit import Context
from course.credit.agentprm import AgentPRM, fit_prm
from course.credit.delta import DelTA
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import GRPO, StarPO
from course.credit.gigpo import GiGPO
from course.credit.sp3o import SP3O
from course.credit.timeline import Timeline, steps_of
from course.credit.vineppo import VinePPO
from course.errors import CourseError
from course.functional.delta import discriminate
from course.policies import TablePolicy, load_language_policy
from course.policies.reward_models import make_prm
from course.policies.search import beam_search, best_of_n
from course.tasks import ArithmeticChains, ForkChain, Outcome, TextWorld, WordProblems, fork_chain
from course.tasks.world.layout import house
from course.training import Learner, Settings, teaching_loop
from course.training.checkpoint import load_checkpoint, save_checkpoint
from course.truth import agent_table

WORLD = TextWorld()
DETOUR = ["go west", "go east", *FETCH_KEY, *FINISH]  # Its second turn is a step backwards.
THROWN_AWAY = [*FETCH_KEY, "put key in chute", *["look"] * 14]


def test_gigpo_blames_a_wasted_turn_in_a_success(agent):
    group = agent.replay_turns(WORLD, house(), [DETOUR, FETCH_KEY + FINISH])
    context = Context(WORLD, agent)
    assert not GRPO().credit(group, context).any()
    credit = GiGPO().credit(group, context)[:, 0]
    assert credit[1] < -0.5 and credit[len(DETOUR) + 1] > 0.5
    assert not GiGPO(gamma=1).credit(group, context).any()
    assert context.cost.generated_tokens == context.cost.scored_tokens == 0


def test_gigpo_is_grpo_without_its_step_level_or_when_no_state_repeats(agent):
    episodes, context = agent.play(WORLD, [house()], 12, seed=0), Context(WORLD, agent)
    expected = GRPO().credit(episodes, context)
    unique = replace(episodes, observations=tuple(map(str, range(len(episodes)))))
    torch.testing.assert_close(GiGPO(omega=0).credit(episodes, context), expected)
    torch.testing.assert_close(GiGPO().credit(unique, context), expected)
    assert (GiGPO().credit(episodes, context) - expected).abs().max() > 1


def test_anchors_ignore_the_history(agent):
    scripts, found = [DETOUR, THROWN_AWAY], []
    for task in (WORLD, TextWorld(history=2)):
        found.append(
            GiGPO().credit(agent.replay_turns(task, house(), scripts), Context(task, agent))
        )
    assert torch.equal(*found)


def test_identical_episodes_get_exactly_zero():
    episodes = scripted_episodes([{"group": 0, "obs": "abcd", "rewards": [0, 0, 0, 10]}] * 8)
    for baseline in ("episodes", "turns"):
        assert not GiGPO(baseline=baseline).credit(episodes, Context(WORLD, None)).any()


def test_a_penalty_after_the_first_turn_is_not_divided_by_zero(agent):
    group = agent.replay_turns(WORLD, house(), [["look", "xyzzy"], ["look", "look"]])
    credit = GiGPO(invalid_penalty=0.1).credit(group, Context(WORLD, agent))
    assert -3 < credit[1, 0] < -1


def test_vineppo_does_not_care_about_the_order_of_rows():
    task = ForkChain().as_task()
    policy = TablePolicy(
        task, 100 * ForkChain().logits(skill=0.9)
    )  # So that rollouts never differ.
    episodes, backwards = TablePolicy(task).play(task, [0], 8, seed=0), [*range(7, -1, -1), 0]
    credit, found = (
        VinePPO(2, whiten=False).credit(e, Context(task, policy))
        for e in (episodes, episodes.select(backwards))
    )
    assert credit.any() and torch.equal(found, credit[backwards])


def test_sp3os_anchors_are_spread_over_an_agents_whole_episode(agent):
    played = agent.replay_turns(WORLD, house(), [THROWN_AWAY])
    marked = SP3O(critic_warmup=0, tail_anchor=None).supervised(played, Context(WORLD, agent))
    assert marked[played.mask].nonzero()[:, 0].tolist() == [14, 28, 42]  # Of 48 tokens.


def test_a_timeline_copes_with_rows_in_order_of_turn():
    episodes = scripted_episodes(
        [{"group": 0, "obs": "abc", "rewards": [1, 2, 3]}, {"group": 0, "obs": "a", "rewards": [4]}]
    ).select([0, 3, 1, 2])
    timeline = Timeline(episodes)
    assert timeline.rewards.tolist() == [[1, 2, 3], [4, 0, 0]]
    assert timeline.spread(timeline.rewards)[:, 0].tolist() == [1, 4, 2, 3]


def test_starpo_learns_from_the_most_varied_group_and_pays_for_all(agent):
    context = Context(WORLD, agent, prompts=4, group_size=6)
    kept = StarPO().collect(context)
    [sampled] = context.sampled
    spreads = sampled.per_episode(sampled.returns).view(4, 6).std(dim=1)
    assert spreads.min() < spreads.max() == kept.per_episode(kept.returns).std()
    assert (kept.count, context.cost.episodes) == (6, 24)


def test_agentprm_finds_the_turn_that_lost_the_key(agent):
    context = Context(WORLD, agent)
    group = agent.replay_turns(WORLD, house(), [THROWN_AWAY, FETCH_KEY + FINISH])
    method, prm = AgentPRM(per_turn=True, progress_target="advantage"), make_prm(agent)
    list(fit_prm(prm, [steps_of(group, WORLD)], method.prm_loss, 150, context))
    method.prm, method.is_fitted = prm, True
    credit = method.credit(group, context)[:20, 0]
    assert len(GRPO().credit(group, context)[:20, 0].unique()) == 1
    assert credit.argmin() == 5 and credit[5] < -0.15

    # In the paper's use, the PRM stands in for the reward, which is never looked at.
    method.per_turn, unpaid = False, replace(group, rewards=0 * group.rewards)
    assert method.credit(unpaid, context)[[0, -1], 0].sign().tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"progress_weight": 0}, [1, 0]),
        ({"progress_target": "advantage"}, [1, 0]),
        ({}, [0.683, 0.317]),
    ],
)
def test_the_default_progress_loss_moves_the_fixed_point(options, expected):
    episodes = scripted_episodes([{"group": 0, "obs": "ab", "rewards": [0, r]} for r in (1, 0)])
    timeline, table = Timeline(episodes), torch.zeros(3, requires_grad=True)
    for _ in range(1500):
        loss = AgentPRM(**options).prm_loss(table[torch.tensor([[0, 1], [0, 2]])], timeline)
        table.data -= 0.5 * torch.autograd.grad(loss, table)[0]
    assert table.tolist() == pytest.approx([0.5, *expected], abs=1e-3)


def test_agentprm_pays_for_its_scorer_once_and_resumes(tmp_path):
    def learner(steps):
        method = AgentPRM(problems=2, updates=3)
        settings = Settings(steps=steps, prompts=1, group_size=4)
        return Learner(TextWorld(3, 14), nudged_policy(model="tiny-agent"), method, settings)

    unbroken, first, resumed = teaching_loop(learner(2)), learner(1), learner(2)
    teaching_loop(first)
    save_checkpoint(first, tmp_path / "saved")
    load_checkpoint(resumed, tmp_path / "saved")
    assert teaching_loop(resumed) == unbroken
    assert [row["episodes"] for row in unbroken] == [32 + 4, 32 + 8]


def test_monte_carlo_labels_say_whether_success_is_still_possible(agent):
    played = agent.replay_turns(WORLD, house(), [FETCH_KEY + FINISH, THROWN_AWAY])
    timeline, context = steps_of(played, WORLD), Context(WORLD, agent)
    anys = monte_carlo_labels(timeline, context)
    assert anys[0, :15].all() and anys[1, 4] == 1 and not anys[1, 5:].any()


def test_search_follows_its_scorer(agent):
    table = agent_table(WORLD, agent, house())

    def exact(rows):
        states = torch.tensor([table.world.numbers[s.world.state] for s in rows.snapshots])
        return table.token_values(states, rows.turns, rows.tokens.where(rows.mask, -1))[:, -1]

    def found(score):
        *_, last = beam_search(WORLD, agent, [house()] * 12, score, 2, 4)
        return sum(paths[0].success for paths in last.candidates)

    assert found(exact) >= 11 and found(lambda rows: -exact(rows)) == 0
    pool = agent.play(WORLD, [house()] * 12, 4, seed=0)
    any_success = pool.per_episode(pool.success).view(12, 4).any(dim=1)
    assert torch.equal(best_of_n(pool, exact).success, any_success) and not any_success.all()
    assert best_of_n(pool, lambda rows: 0 * rows.rewards).episode_ids.tolist() == [*range(0, 48, 4)]


def test_a_perfect_scorer_gets_perfect_grades(agent):
    test = ScorerTest(WORLD, agent, problems=4)
    _, true = test.siblings
    assert test.grade(lambda rows: true) == {"error": 0, "ranking": 1}
    assert test.grade(lambda rows: -true)["ranking"] == 0
    assert test.grade(lambda rows: 0 * true)["ranking"] == 0.5


@pytest.fixture(scope="module")
def chains():
    context = Context(ArithmeticChains(4), nudged_policy(), prompts=4, group_size=4)
    return context.sample(), context


@pytest.mark.parametrize("options", [{}, {"proxy": "hidden"}, {"per_group": True}])
def test_delta_reweights_within_a_completion_and_never_changes_a_sign(chains, options):
    plain, credit = DAPO().credit(*chains), DelTA(**options).credit(*chains)
    row = int(plain[:, 0].argmax())
    weights = (credit / plain)[row, chains[0].mask[row]]
    assert torch.equal(credit.sign(), plain.sign())
    assert 1.05 < weights.max() / weights.min() <= 1.5 + 1e-4
    torch.testing.assert_close(DelTA(lam_min=1, lam_max=1, **options).credit(*chains), plain)


def test_deltas_halves_are_complementary(chains):
    top, bottom, either = (
        DelTA(ablation=name).credit(*chains) != 0
        for name in ("top_half", "bottom_half", "random_half")
    )
    plain = DAPO().credit(*chains)
    weights = DelTA().credit(*chains) / plain
    assert weights[top].mean() > weights[either].mean() > weights[bottom].mean()
    assert top.sum() == bottom.sum() == either.sum() == ((plain != 0).sum() + 1) // 2


@pytest.mark.parametrize("proxy", ["own_row", "hidden"])
def test_each_proxy_is_the_gradient_that_it_claims_to_be(chains, proxy):
    episodes, context = chains[0].select([0]), chains[1]
    position, head = (
        int(episodes.logprobs[0].argmin()),
        context.policy.model.get_output_embeddings(),
    )
    token, weight = episodes.tokens[0, position], head.weight.clone().requires_grad_()
    hidden = context.policy.hidden_states(episodes)[0, position].requires_grad_()
    logprob = (weight @ hidden).log_softmax(dim=0)[token]
    by_weight, by_hidden = torch.autograd.grad(logprob, [weight, hidden])
    assert logprob.item() == pytest.approx(episodes.logprobs[0, position].item(), abs=1e-4)
    found = DelTA(proxy=proxy).proxies(episodes, context)[position]
    expected = by_weight[token] if proxy == "own_row" else by_hidden
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_both_decoders_give_the_same_hidden_states(monkeypatch):
    agent = load_language_policy("tiny-agent", lora_layers="last_mlp")
    episodes = agent.play(WORLD, [house()], 2, seed=0)
    fast = agent.hidden_states(episodes)[episodes.mask]
    monkeypatch.setattr(agent, "_is_mostly_frozen", False)
    assert not episodes.prompt_mask.all()
    torch.testing.assert_close(
        agent.hidden_states(episodes)[episodes.mask], fast, atol=1e-3, rtol=0
    )


def test_deltas_scores_ignore_the_scale_of_proxies_and_advantages():
    rng = torch.Generator().manual_seed(0)
    proxies, advantages = torch.randn(40, 5, generator=rng), torch.randn(40, generator=rng)
    scores = discriminate(proxies, advantages, 2).scores
    torch.testing.assert_close(discriminate(7 * proxies, 0.1 * advantages, 2).scores, scores)


@pytest.mark.parametrize(
    ("method", "message"), [(DelTA(), "hidden states"), (GiGPO(similarity=0.9), "compares texts")]
)
def test_a_table_is_refused_where_text_is_needed(method, message):
    with pytest.raises(CourseError, match=message):
        method.prepare(Context(fork_chain(), TablePolicy(fork_chain())))


class Marked(WordProblems):
    """Right if the completion has an even length, which three updates cannot teach a PRM."""

    def grade(self, problem, completion):
        return Outcome(float(len(completion) % 2), bool(len(completion) % 2))


def test_a_scorer_that_cannot_order_held_out_episodes_trains_nothing(chat_model):
    policy = load_language_policy(chat_model, max_tokens=4, briefed=False)
    learner = Learner(Marked(), policy, AgentPRM(problems=9, updates=3), Settings(steps=1))
    with pytest.raises(CourseError, match=r"orders \d+% of \d+ held-out pairs"):
        teaching_loop(learner)
    assert not any(p.any() for name, p in policy.trainable().items() if "lora_B" in name)


def test_a_scorer_that_is_accurate_trains_until_it_is_no_longer():
    task, method = fork_chain(), AgentPRM(min_accuracy=0.8, mix_problems=True)
    learner = Learner(task, TablePolicy(task), method, Settings(steps=2, group_size=16))
    assert teaching_loop(learner)[0]["held_out_accuracy"] > 0.8
    method.prm.table.data.neg_()
    learner.settings = replace(learner.settings, steps=4)
    with pytest.raises(CourseError, match="found its mistakes"):
        teaching_loop(learner)
