import math

import pytest
import torch

from course.chapters.experiments.verifiers_and_search import TASK
from course.episodes import concatenate
from course.rewards.generative import GenerativeVerifier, lessons
from course.rewards.harvest import best_completions, step_pairs
from course.rewards.mcts import Node, Search, uct
from course.rewards.models import RewardModel, step_labels
from course.rewards.selection import best_of_n_success, weighted_vote
from course.tasks import ArithmeticChains, Chain
from course.tasks.execution import Claim, is_sound, sound_lines

CHAIN = Chain(4, ("+3", "*7"))


@pytest.mark.parametrize(
    ("completion", "lines"),
    [
        ("a) +3 x=7\nso b) *7 x=9\n<answer> x=9 </answer>", [True, True, True]),
        ("a) +3 x=8\nb) *7 x=6\n<answer> x=6 </answer>", [False, True, True]),
        ("a) +3 x=8\nb) *7 x=9\n<answer> x=9 </answer>", [False, False, True]),
        ("a) +3 x=7\nb) *7 x=9\n<answer> x=1 </answer>", [True, True, False]),
        ("a) +3 x=7\nb) *3 x=1\n<answer> x=1 </answer>", [True, False, True]),
        ("a) +3 x=7\n<answer> x=7 </answer>", [True, False]),
        ("a) +3 x=7\nb) *7 x=9", [True, True]),
        ("", [False]),
    ],
)
def test_each_line_is_checked_from_the_one_before(completion, lines):
    assert sound_lines(CHAIN, completion) == lines
    assert is_sound(CHAIN, completion) == (lines == [True] * 3)


@pytest.mark.parametrize("operation", ["**9**9**9", "/0", "/3", "+" + "9" * 10**6, "+{}", "+x"])
def test_only_small_plain_arithmetic_is_worked_out(operation, tmp_path):
    operation = operation.format(f"len(str(open({str(tmp_path / 'ran')!r}, 'w')))")
    assert Claim(4, operation, 1).result is None
    assert sound_lines(CHAIN, f"a) {operation} x=1") == [False] and not any(tmp_path.iterdir())


def test_a_reward_model_reads_padded_rows_as_it_reads_them_alone(tiny):
    tasks, model = [ArithmeticChains(n) for n in (2, 5)], RewardModel()
    both = concatenate([tiny.play(task, task.problems(2, 0), 1, 0) for task in tasks])
    texts = [
        prompt + completion
        for prompt, completion in zip(both.observations, both.completions, strict=True)
    ]
    alone = torch.cat([model.of_texts([text]) for text in texts])
    assert torch.allclose(model(both), alone, atol=1e-5) and alone.std() > 1e-3
    assert torch.allclose(model.after_steps(both)[[0, 3], [2, 5]], alone[[0, 3]], atol=1e-5)


def test_labels_and_lessons_come_from_execution(tiny):
    completion = tiny.replay(TASK, CHAIN, [TASK.write(CHAIN, [8, 6])])
    assert step_labels(completion).tolist() == [[0, 1, 1]]
    assert [answer for _, answer in lessons(completion)] == [
        "a) +3 x=7 no",
        "no",
        "a) *7 x=6 yes",
        "yes",
    ]


def test_the_generative_verifier_averages_its_votes_and_fails_unreadable_lines(tiny):
    verifier = GenerativeVerifier()
    completion = tiny.replay(TASK, CHAIN, ["a) +3 x=8\nhmm\n<answer> x=8 </answer>"])
    votes, texts = verifier.opinions([Claim(4, "+3", 8)], 5)
    assert votes.shape == (1, 5) and len(texts) == 5
    assert verifier.step_chances(completion, 5)[0].tolist() == pytest.approx(
        [votes.mean().item(), 0, 1]
    )


def test_choosing_among_completions():
    scores, right = torch.tensor([[0.1, 0.9, 0.8, 0.2]]), torch.tensor([[0, 0, 1, 0]]).bool()
    assert [best_of_n_success(scores, right, n) for n in (1, 2, 4)] == [0.25, 0.5, 0]
    answers = torch.tensor([[-1, -1, 3, 5], [-1, -1, -1, -1]])
    assert weighted_vote(answers, torch.ones(2, 4)).tolist() == [3, -1]
    assert weighted_vote(torch.tensor([[3, -1]]), torch.tensor([[-2.0, 0]])) == 3


def test_uct_by_hand():
    assert uct(2, 4, 10, 2) == pytest.approx(0.5 + 2 * math.sqrt(math.log(10) / 4))


@pytest.mark.parametrize("executes", [True, False])
def test_a_tree_holds_what_its_rollouts_found(tiny, executes):
    search = Search(TASK, tiny, executes=executes)
    roots = search.run(TASK.problems(12, 0), 6)
    for root in roots:
        reached = [
            n for n in root.walk() if n.outcome is not None and (n.children or not n.rejected)
        ]
        assert root.visits == len(reached) <= 6 and root.total == sum(n.outcome for n in reached)
        assert root.exhausted or root.visits == 6
        assert all(
            TASK.grade(root.chain, completion).success for completion in best_completions(root)
        )
    ends = [n for root in roots for n in root.walk() if n.is_whole_completion]
    assert all(is_sound(n.chain, n.text) for n in ends) == executes and len(ends) > 5
    assert search.tokens > 4 * sum(len(list(root.walk())) - 1 for root in roots)


def test_pairs_are_siblings_that_were_tried():
    root = Node(CHAIN)
    for text, outcome in [("good", 1), ("bad", -1), ("untried", None)]:
        root.children.append(child := Node(CHAIN, text, root, finished=True, outcome=outcome))
        if outcome:
            child.back_up(outcome)
    assert step_pairs(root, "p") == [("p", "good", "bad")]


def test_a_guide_steers_the_first_rollout(tiny):
    class Knowing:
        def of_texts(self, texts):
            prompts = {TASK.prompt(chain): chain for chain in chains}
            split = [text.partition("\n") for text in texts]
            return (
                torch.tensor([all(sound_lines(prompts[p + n], r.strip())) for p, n, r in split])
                * 1.0
            )

    chains = TASK.problems(24, 0)
    plain, guided = (
        sum(root.total == 1 for root in Search(TASK, tiny, 8, False, guide).run(chains, 1))
        for guide in (None, Knowing())
    )
    assert guided >= 21 and plain <= 14
