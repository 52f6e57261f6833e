"""What sets each method of chapters 18 to 21 apart from its nearest neighbour."""

import random
import re
from dataclasses import replace

import pytest
import torch
from support.learners import nudged_policy, whole_and_resumed
from torch import tensor

from course.credit import CORE_METHODS, METHODS, Context, grpo_advantages, make_method
from course.credit.timeline import steps_of
from course.errors import CourseError
from course.policies import FoggyPolicy, TablePolicy, load_language_policy
from course.policies.rollouts import branch, with_hints
from course.rewards.judges import Judge, SimulatedJudge, Verdicts, make_judge, read_verdict
from course.rewards.losses import dpo_loss
from course.rewards.models import step_labels
from course.tasks import (
    ArithmeticChains,
    Chain,
    TextWorld,
    WordProblems,
    fact_search,
    fork_chain,
    three_roles,
)
from course.training import teaching_loop
from course.training.config import make_config
from course.truth import enumerate_episodes, exact_return, gradient_of

LN3 = 1.0986123
FURTHER = [name for name in METHODS if name not in CORE_METHODS]
QUICK = {"archer": {"critic_warmup": 0, "critic_updates": 2}}
CHAIN = Chain(4, ("+3", "*7", "+3"))


def ready(name, task, policy=None, prompts=2, group_size=8, **options):
    context = Context(task, policy or TablePolicy(task), prompts, group_size, random.Random(0))
    method = make_method(name, **options)
    method.prepare(context)
    return method, context


def credit(name, task, policy, episodes, **options):
    method, context = ready(name, task, policy, **options)
    return method.credit(episodes, context)


@pytest.fixture
def walk():
    """A won and a lost walk, by a policy that has moved from its reference."""
    task = fork_chain(3, forks=[1])
    policy = TablePolicy(task)
    policy.logits.data[:, 1] = 1.0
    return task, policy, policy.replay(task, [[0, 1, 1], [0, 0, 0]])


@pytest.fixture
def sums(tiny):
    """A right completion, and one whose second line is wrong."""
    task = ArithmeticChains(3)
    completions = [task.write(CHAIN, results, ["so", "hmm"]) for results in ([7, 9, 2], [7, 1, 4])]
    return task, tiny, tiny.replay(task, CHAIN, completions)


@pytest.fixture(scope="module")
def world():
    task, policy = TextWorld(rooms=3), load_language_policy("tiny-agent")
    episodes = policy.play(task, task.problems(2, 0), 6, seed=0)
    assert 0 < episodes.success.float().mean() < 1
    return task, policy, episodes


@pytest.fixture(scope="module")
def squad():
    task = three_roles()
    policy = TablePolicy(task)
    return task, policy, policy.play(task, [0], 4000, seed=0)


def test_dpos_credit_gives_the_gradient_of_its_loss(walk):
    task, policy, episodes = walk
    pushed = (credit("dpo", *walk, dpo_beta=0.7) * policy.logprobs(episodes)).sum() / 2
    ratios = (policy.logprobs(episodes) - policy.reference_logprobs(episodes)).sum(dim=1)
    loss = dpo_loss(ratios[:1], ratios[1:], 0.7)
    assert torch.allclose(gradient_of(pushed, policy), -gradient_of(loss, policy), atol=1e-6)


def test_treg_adds_to_dpo_what_the_hints_change(sums, monkeypatch):
    task, policy, episodes = sums
    monkeypatch.setattr(policy, "reads_english", True)
    monkeypatch.setattr(policy, "encode_prompt", lambda task, text: policy.encode(text))
    monkeypatch.setattr("course.credit.further.implicit_rewards.HINTS", ("", "hmm hmm"))
    plain = credit("dpo", *sums)
    assert torch.allclose(credit("treg", *sums, alpha=0), plain)
    added = credit("treg", *sums, alpha=1) - plain
    assert added.std(dim=1).min() > 1e-4 and (added.abs() <= plain.abs() / 2).all()


def test_spro_looks_back_and_prl_looks_forward(walk):
    grpo = credit("grpo", *walk)
    up, down = (tensor([1.0, 0.0]).log_softmax(0) - tensor(0.5).log()).tolist()
    spro = credit("spro", *walk, ratio_weight=1) - grpo
    assert spro[0].tolist() == pytest.approx([0, 0.5, 1], abs=1e-5)
    prl = credit("prl", *walk, eta=1) - grpo
    assert prl[0].tolist() == pytest.approx([-down - 2 * up, -2 * up, -up], abs=1e-5)


@pytest.mark.parametrize("name", ["istar", "itpo", "sweet_rl", "red", "scar", "archer", "turn_ppo"])
def test_a_learned_model_finds_the_fork(name):
    method, context = ready(name, fork_chain(5, forks=[2]), prompts=4, **QUICK.get(name, {}))
    for _ in range(80):
        method.credit(episodes := context.sample(), context)
        method.update(episodes, context)
    found = method.credit(episodes := context.sample(16), context)
    gaps = found[episodes.success].mean(dim=0) - found[~episodes.success].mean(dim=0)
    assert gaps[2] > 0.1 and gaps[2] > gaps[3:].max() + 0.1


def test_stepagent_learns_the_experts_choice_without_a_reward(walk):
    task, policy, episodes = walk
    method, context = ready("stepagent", task, policy)
    for _ in range(60):
        method.update(replace(batch := context.sample(), rewards=0 * batch.rewards), context)
    won, lost = method.credit(episodes, context)
    assert won[0] == lost[0] and won[1] > lost[1] + 1


def test_red_pays_in_one_order_and_scar_averages_over_all(walk):
    task, policy, episodes = walk
    paid = {}
    for name, options in (("red", {}), ("scar", {"orders": None})):
        method, context = ready(name, task, policy, **options)
        method.outcome.model.vectors.data[:] = 3.0  # Any one action is enough for the full score.
        paid[name] = method.parts(episodes, context)[0] / method.outcome.model.out.sum()
        assert torch.allclose(
            method.token_rewards(episodes, context).sum(1), episodes.rewards, atol=1e-6
        )
    assert paid["red"].tolist() == pytest.approx([1, 0, 0], abs=0.01)
    assert paid["scar"].tolist() == pytest.approx([1 / 3] * 3, abs=0.01)


def test_padding_pays_under_a_sum_and_not_under_pure(tiny):
    class Pleased(Judge):
        def require_fit(self, task, policy): ...

        def __call__(self, task, policy, episodes, seed):
            return Verdicts(torch.ones(episodes.step_lengths.shape))

    task = ArithmeticChains(3)
    episodes = tiny.replay(task, CHAIN, ["a) +3 x=7", "a) +3 x=7\n" * 6 + "a) +3 x=7"])
    for combine, totals in (("sum", [1, 7]), ("min", [1, 1])):
        method, context = ready("pure", task, tiny, judge=Pleased(), combine=combine)
        paid = method.process_rewards(steps_of(episodes, task), context)
        assert paid.sum(dim=1).tolist() == pytest.approx(totals)


def test_capo_can_blame_a_step_of_a_dead_group_and_finepo_cannot(sums):
    task, policy, episodes = sums
    dead = episodes.select([1, 1])
    dead = replace(dead, episode_ids=torch.arange(2))
    by_line = dead.step_totals(credit("capo", task, policy, dead, judge_error=0))[0]
    assert (by_line < 0).tolist() == [False, True, False, False]
    assert not credit("finepo", task, policy, dead, judge_error=0).any()
    shared = credit("finepo", *sums, judge_error=0)[1]
    assert (shared < 0).all() and episodes.step_ids[1, shared.argmin()] == 1


def test_hicra_changes_only_planning_words(sums):
    added = credit("hicra", *sums) - credit("dr_grpo", *sums)
    is_hmm = sums[2].tokens == sums[1].encode("hmm")[0]
    assert torch.allclose(added, 0.1 * is_hmm) and is_hmm.any()


def test_int_imitates_a_repaired_prefix_and_then_is_grpo(sums):
    task, policy, episodes = sums
    method, context = ready("int", task, policy, judge_error=0, repair_steps=1)
    repaired = method.repair(episodes, context)
    assert repaired.completions == (episodes.completions[0], "so a) +3 x=7\nnow b) *7 x=9\n")
    assert torch.equal(method.credit(repaired, context), repaired.mask * tensor([[0.0], [1]]))
    with pytest.raises(CourseError, match="only the last batch"):
        method.credit(episodes, context)
    context.step = 1
    assert torch.equal(method.credit(episodes, context), credit("grpo", *sums))


def test_spo_leaves_sure_tokens_alone(sums):
    found, unsure = credit("spo", *sums, interval=1), sums[2].logprobs.exp() < 0.9
    assert not found[~unsure].any() and found[unsure].any() and unsure.float().mean() < 0.4


def test_tempo_is_grpo_except_where_completions_part(walk):
    added = credit("tempo", *walk) - credit("grpo", *walk)
    assert added[0].tolist() == pytest.approx([0, 0.5 / 0.5**0.5, 0], abs=1e-4)


@pytest.mark.parametrize("in_text", [False, True])
def test_a_trees_edges_are_shared_and_counted_once(in_text, tiny):
    task = ArithmeticChains(6) if in_text else fork_chain(6, 2)
    method, context = ready("spo_tree", task, tiny if in_text else None, 4, branching=[2, 3, 2])
    leaves = method.collect(context)
    levels = method.levels(leaves)[: leaves.mask.shape[1]]
    weights = method.loss_weights(leaves, context)
    for level, below in enumerate([6, 2, 1]):
        tokens = leaves.tokens[:, levels <= level].view(48 // below, below, -1)
        assert (tokens == tokens[:, :1]).all()
        assert weights[0, levels == level][0] / weights.max() == pytest.approx(1 / below)
    assert context.cost.generated_tokens == pytest.approx((weights / weights.max()).sum().item())
    unmasked = super(type(method), method).credit(leaves, context)
    firsts = [int((levels < level).sum()) for level in range(3)]
    lead = leaves.rewards - leaves.rewards.view(4, 12).mean(dim=1).repeat_interleave(12)
    assert torch.allclose(unmasked[:, firsts].sum(dim=1), lead, atol=1e-6) and lead.any()


def test_a_branch_follows_the_policy(walk):
    task, policy, episodes = walk
    endings = branch(task, policy, episodes.select([1] * 3000), 1, seed=0)
    assert (endings.tokens[:, 0] == 0).all()
    assert endings.rewards.mean() == pytest.approx(0.731, abs=0.03)


def test_where_each_critic_discounts(world):
    task, policy, episodes = world
    options = {"gamma": 0.5, "lam": 1, "whiten": False}
    token, turn, poad = (credit(name, *world, **options) for name in ("ppo", "turn_ppo", "poad"))
    last = int(episodes.rewards.argmax())
    assert turn[last - 1, 0] == 0.5 and torch.allclose(turn, poad)  # While every value is zero.
    assert token[last, 0] == 0.5 ** (episodes.lengths[last] - 1)
    method, context = ready("turn_ppo", task, policy)
    assert method.supervised(episodes, context).nonzero()[:, 1].tolist() == [0] * len(episodes)


def test_tarl_adds_its_marks_to_the_outcome(walk):
    method, context = ready("tarl", *walk[:2], judge_error=0)
    assert method.token_rewards(walk[2], context).tolist() == [[1, 1, 2], [1, -1, 1]]


def test_archer_learns_from_old_batches(walk):
    task, policy, episodes = walk
    for memory, remembers in ((1, False), (50, True)):
        method, context = ready("archer", task, policy, memory=memory, critic_updates=2)
        method.update(episodes.select([0]), context)
        early = method.critics.qs[0].table[4, 1].item()
        for _ in range(40):
            method.update(episodes.select([1]), context)
        assert (method.critics.qs[0].table[4, 1] > early + 0.4) == remembers


def test_sweet_rls_critic_sees_the_secret_and_istars_does_not():
    task = fact_search(1)
    for name, sees in (("sweet_rl", True), ("istar", False)):
        method, context = ready(name, task, FoggyPolicy(task), prompts=8)
        for _ in range(10):
            method.update(context.sample(), context)
        table = method.auxiliary.model.log_table()
        assert (not torch.equal(table, table[task.looks_like])) == sees


def test_igpo_pays_for_a_fact_even_when_every_episode_fails():
    task = fact_search(2)
    policy = FoggyPolicy(task)
    episodes = policy.replay(task, [[0, 7, 2], [7, 7, 2]])
    assert credit("igpo", task, policy, episodes)[0].tolist() == pytest.approx(
        [1.155, -0.577, 0], abs=0.01
    )
    found = credit("igpo", task, policy, episodes, standardise="never")
    assert not episodes.success.any() and found[0].tolist() == pytest.approx(
        [0.0617, 0, 0], abs=1e-3
    )


def test_archer_gives_no_credit_while_its_critics_warm_up(walk):
    method, context = ready("archer", *walk[:2], critic_warmup=3)
    method.update(walk[2], context)
    assert not method.credit(walk[2], context).any()
    assert method.credit(walk[2], replace(context, step=3)).any()


def test_distillation_credits_the_gap_to_its_teacher(walk):
    # The expert is indifferent except at the fork, where its logits are 0 and 3.
    up, down = tensor([1.0, 0.0]).log_softmax(0).tolist()
    right, wrong = tensor([3.0, 0.0]).log_softmax(0).tolist()
    half = tensor(0.5).log().item()
    expected = tensor(
        [[half - down, right - up, half - up], [half - down, wrong - down, half - down]]
    )
    assert torch.allclose(credit("distill", *walk), expected, atol=1e-5)
    mixed = credit("distill", *walk, outcome_weight=2)
    assert torch.allclose(mixed, expected + 2 * credit("grpo", *walk), atol=1e-5)


def test_another_engines_rounding_stays_out_of_the_gap(sums, monkeypatch):
    task, policy, episodes = sums
    method, context = ready("distill", task, policy, teacher="tiny")
    monkeypatch.setattr(policy, "engine", print)
    misreported = replace(episodes, logprobs=episodes.logprobs - 0.1)
    assert method.credit(misreported, context).abs().max() < 1e-4


def test_a_teacher_must_share_the_students_vocabulary(sums):
    with pytest.raises(CourseError, match="another vocabulary"):
        credit("distill", *sums, teacher="tiny-agent")
    assert credit("distill", *sums, teacher="tiny").abs().max() < 1e-4


@pytest.mark.parametrize("hint", ["solution", "sibling", "feedback"])
def test_a_self_teacher_is_the_starting_model_with_a_hint(chat_model, hint):
    task, policy = WordProblems(1, 9), nudged_policy(model=chat_model, briefed=False)
    [problem] = task.problems(1, 0)
    episodes = policy.replay(task, problem, [task.solution(problem), "Answer: 99"])
    found = credit("self_distill", task, policy, episodes, hint=hint)
    shown = f"A correct solution:\n{task.solution(problem)}"
    shown = f"The right answer is {problem.answer}." if hint == "feedback" else shown
    informed = policy.reference_logprobs(with_hints(task, policy, episodes, [shown] * 2))
    assert torch.allclose(found[1], (informed - episodes.logprobs)[1], atol=1e-5) and found[1].any()
    assert found[0].any() == (hint != "sibling")  # The winner has no winning sibling.


def test_treerl_branches_at_the_surprise_and_counts_a_shared_token_once():
    task = fork_chain(5, forks=[2])
    policy = TablePolicy(task)
    policy.logits.data[:, 0], policy.logits.data[4] = 30, 0
    method, context = ready("treerl", task, policy, prompts=1, group_size=4, branches=3)
    leaves = method.collect(context)
    assert leaves.count == 4 and context.cost.generated_tokens == 5 + 3 * 3
    weights = method.loss_weights(leaves, context).sum(dim=0)
    assert (weights / weights[0]).tolist() == pytest.approx([1, 1, 4, 4, 4])


def test_qllm_credits_each_role_its_weighted_advantage():
    task = three_roles()
    policy = TablePolicy(task)
    episodes = policy.replay(task, [[1, 2, 3]])
    for importance in ([LN3, 0, -99], lambda episodes: tensor([[LN3, 0, -99]])):
        method, context = ready("qllm", task, policy, importance=importance)
        method.auxiliary.model.table.data[:] = tensor([0.0, 1, 2, 5])
        assert method.credit(episodes, context)[0].tolist() == pytest.approx([-2.25, 0, 0])


def test_llm_mca_pays_what_the_critic_says_or_else_the_teams_reward():
    task = three_roles()
    policy, asked = TablePolicy(task), []
    episodes = replace(policy.replay(task, [[1, 2, 3], [0, 0, 0]]), rewards=tensor([1.0, 0]))

    def critic(question):
        asked.append(question)
        return "0.8, −0.4 and .2" if "Agent 2 said B" in question else "Agent 1 did best."

    method, context = ready("llm_mca", task, policy, critic=critic)
    assert method.credit(episodes, context)[0].tolist() == pytest.approx([0.4, -0.2, 0.1])
    assert method.update(episodes, context) == {"unreadable_verdicts": 1}
    assert "reward was 1." in asked[0]
    exact = credit("llm_mca", task, policy, episodes, critic_error=0)
    assert exact[0].tolist() == pytest.approx([0.15, 0.2, 0])


def test_a_chat_model_can_be_a_teams_critic(chat_model):
    config = make_config(
        "llm_mca", method_options={"critic": str(chat_model)}, steps=1, prompts=1, group_size=2
    )
    assert teaching_loop(config.build())[0]["unreadable_verdicts"] == 2  # Its weights are random.


@pytest.mark.parametrize(
    "name", ["distill", "self_distill", "stepagent", "treerl", "sorl", "gspo", "cispo"]
)
def test_it_takes_a_step_in_text(name, chat_model):
    reads = {"model": str(chat_model), "max_tokens": 4} if name == "self_distill" else {}
    learner = make_config(name, steps=2, prompts=2, trainer="loop", tether=0, **reads).build()
    assert max(row["grad_norm"] for row in teaching_loop(learner)) > 0


def test_hcapo_never_lowers_the_credit_of_a_won_episode(world):
    added, won = credit("hcapo", *world) - credit("grpo", *world), world[2].success
    assert added[won].min() >= 0 > added[~won].min() and added[won, 0].std() > 0.1


def test_two_names_for_grpo(world, squad):
    assert torch.equal(credit("agent_lightning", *world), credit("grpo", *world))
    assert torch.allclose(credit("dr_mas", *squad), credit("grpo", *squad))
    turns = steps_of(world[2], world[0])
    expected = grpo_advantages(turns.returns, turns.group_ids)
    assert torch.equal(turns.at_starts(credit("agent_lightning", *world))[:, 0], expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("difference", [0.3, 0.4, 0]),
        ("shapley", [0.35, 0.45, 0]),
        ("m_grpo", [0.91, 0.91, 0.91]),
        ("sharp", [0.91 + 0.9 * (0.45 + 0.09) / 2, 0.91 + 0.36, 0.91]),
    ],
)
def test_what_each_role_is_paid_when_both_workers_are_right(name, expected):
    task = three_roles()
    policy = TablePolicy(task)
    policy.logits.data[0, 1] = policy.logits.data[3:15, 2] = policy.logits.data[15:, 3] = 30
    method, context = ready(name, task, policy)
    paid = method.role_rewards(policy.play(task, [0], 6000, seed=0), context)
    assert paid.mean(dim=0).tolist() == pytest.approx(expected, abs=0.025)


def test_ccpo_credits_the_planner_apart_from_the_others(squad):
    found, said = credit("ccpo", *squad), squad[2].tokens
    assert torch.equal(found[:, 1], found[:, 2]) and not torch.allclose(found[:, 0], found[:, 1])
    assert found[said[:, 0] == 1, 0].mean() > 0.3 > 0 > found[said[:, 0] == 2, 0].mean()


def test_c3_does_not_charge_a_role_for_earlier_messages(squad):
    method, context = ready("c3", *squad[:2], prompts=300)
    leaves = method.collect(context)
    found, right_plan = (
        method.credit(leaves, context),
        leaves.tokens[:, 0] == 1 + leaves.states[:, 0],
    )
    assert (
        found[right_plan, 0].mean() > 0.2 and found[right_plan, 1:].mean(dim=0).abs().max() < 1e-5
    )


def test_mappa_ignores_the_outcome(squad):
    task, policy, episodes = squad
    unpaid = replace(episodes, rewards=0 * episodes.rewards)
    found = credit("mappa", *squad)
    assert torch.equal(found, credit("mappa", task, policy, unpaid)) and found.std() > 0.9


def test_the_special_tasks_exact_values():
    search = fact_search()
    # Each of three facts is read, or else guessed. Summed over which were read:
    reads = torch.cartesian_prod(*[torch.arange(8)] * 3)
    known = sum((reads == fact).any(dim=1) for fact in range(3))
    expected = (1 / (2 ** (3 - known) + (8 - 2 ** (3 - known)) * torch.e**-5)).mean().item()
    assert exact_return(search, FoggyPolicy(search)).item() == pytest.approx(expected, abs=1e-5)
    episodes, chances = enumerate_episodes(team := three_roles(), TablePolicy(team))
    assert chances @ episodes.rewards.double() == pytest.approx(team.chances.mean().item())
    assert (team.chances.std(dim=3) == 0).all()


def test_the_judges(sums):
    task, policy, _ = sums
    episodes = policy.play(task, task.problems(200, 0), 1, seed=0)
    truth = step_labels(episodes)
    noisy = SimulatedJudge(0.3)(task, policy, episodes, 0).chances
    assert (noisy != truth).float().mean() == pytest.approx(0.3, abs=0.05)
    trained = make_judge("Verifier")(task, policy, episodes, 0).chances > 0.5
    assert trained[truth == 1].float().mean() > 0.97 > 0.2 > trained[truth == 0].float().mean()
    with pytest.raises(CourseError, match="Unknown judge 'simulatd'"):
        make_judge("simulatd")


def test_an_unreadable_verdict_is_counted_and_is_no_objection(sums, monkeypatch):
    assert [*map(read_verdict, ["Yes.", "NO, it", "yes or no", "nothing", ""])] == [
        True,
        False,
        None,
        None,
        None,
    ]
    task, policy, episodes = sums
    judge = make_judge("some/model")
    judge.reader = policy
    monkeypatch.setattr(policy.tokenizer, "chat_template", "{{ messages[0].content }}")
    monkeypatch.setattr(policy, "completions_of", lambda _: ["yes", "no", "pardon?", "yes"] * 2)
    method, context = ready("capo", task, policy, judge=judge, votes=1)
    assert method.chances(steps_of(episodes, task), context).tolist() == [[1, 0, 1, 1]] * 2
    assert method.update(episodes, context) == {"unreadable_verdicts": 2}


@pytest.mark.parametrize(
    ("name", "task", "options", "missing"),
    [
        ("treg", "arithmetic", {}, "understands a request"),
        ("hicra", "fork_chain", {}, "planning phrases"),
        ("int", "fork_chain", {}, "reference solution"),
        ("scar", "text_world", {}, "one whole completion"),
        ("spo", "text_world", {}, "restart from any token"),
        ("hcapo", "arithmetic", {}, "last observation"),
        ("igpo", "fork_chain", {}, "known final answer"),
        ("sorl", "fork_chain", {}, "turns of several tokens"),
        ("self_distill", "arithmetic", {}, "can use a hint"),
        ("distill", "fork_chain", {"teacher": "some/model"}, "cannot play a table"),
        ("distill", "search", {}, "would not search"),
        ("stepagent", "search", {}, "no more than the agent"),
        ("stepagent", "text_world", {}, "expert's episode"),
        ("qllm", "team", {"importance": [1, 2]}, "Give importance 3 numbers"),
        ("qllm", "team", {"importance": "lambda s: 1"}, "must be a list"),
        ("sharp", "fork_chain", {}, "several roles"),
        ("c3", "team", {"branching": [2, 2]}, "Give branching 3 numbers"),
        ("pure", "fork_chain", {"judge": "verifier"}, "only the tiny model's"),
        ("pure", "fork_chain", {"judge": "some/model"}, "a table has none"),
    ],
)
def test_a_method_says_what_the_task_lacks(name, task, options, missing):
    with pytest.raises(CourseError, match=missing):
        make_config(name, task, method_options=options).build()


def task_for(name):
    default = METHODS[name].default_task
    return default if default in ("team", "search") else "fork_chain"


@pytest.mark.parametrize(
    "name", [n for n in FURTHER if not re.search("text|model|reference", METHODS[n].needs)]
)
def test_it_learns(name):
    learner = make_config(name, task_for(name), steps=80).build()
    before = exact_return(learner.task, learner.policy)
    teaching_loop(learner)
    assert exact_return(learner.task, learner.policy) > before + 0.2


@pytest.mark.parametrize(
    "name", ["istar", "itpo", "sweet_rl", "red", "scar", "tarl", "archer", "qllm", "stepagent"]
)
def test_a_checkpoint_holds_what_the_method_has_learned(name, tmp_path):
    config = make_config(name, task_for(name), steps=8, method_options=QUICK.get(name))
    whole, second = whole_and_resumed(config, tmp_path)
    assert torch.equal(second.policy.logits, whole.policy.logits)
