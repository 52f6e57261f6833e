"""17 · Verifiers and search: its experiments.

`course record NAME` rebuilds each of its `STUDIES`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course.arena.comparison.studies import SMALL_BATCHES, ComparisonStudy
from course.credit.episode_level.rlhf import RLHF
from course.episodes import Episodes, PerRow
from course.experiments.studies import Arm, Study
from course.policies import LanguagePolicy, load_language_policy
from course.policies.loading import save_tokenizer
from course.policies.sampler import sample
from course.rewards.comparisons import Pair
from course.rewards.generative import GenerativeVerifier, lessons
from course.rewards.harvest import best_completions, sibling_pairs, step_pairs
from course.rewards.judges import TINY_VERIFIER
from course.rewards.mcts import LONGEST_LINE, Node, Search, uct
from course.rewards.models import RewardModel, fit_verifier, outcome_loss, process_loss
from course.rewards.selection import all_steps_right, best_of_n_success, weighted_vote
from course.tasks import ArithmeticChains, Chain
from course.tasks.arithmetic import read_answer
from course.tasks.execution import is_sound
from course.training import Learner, Settings, evaluate, teaching_loop
from course.training.assessment import pass_at_k
from course.training.evaluation import EVALUATION_SEED

TASK = ArithmeticChains(length=8, filler=0)
LABELLED, UPDATES, BATCH = 1024, 300, 16  # The same for every verifier.
SIZES = (1, 2, 4, 8, 16, 32)
VOTES = 8
GAMING_STEPS = 60
DISTILLED_PROBLEMS, DISTILLED_FROM, DISTILLING_UPDATES = 128, 8, 64


def labelled_completions(count: int = LABELLED, seed: int = 0) -> Episodes:
    return load_language_policy().play(TASK, TASK.problems(count, seed), 1, seed)


def held_out_pool(policy: LanguagePolicy, problems: int = 64, seed: int = 0) -> Episodes:
    return policy.play(TASK, TASK.problems(problems, EVALUATION_SEED, "held_out"), SIZES[-1], seed)


def fit_generative(labelled: Episodes, updates: int = UPDATES, seed: int = 0) -> GenerativeVerifier:
    from course.training.trl_fits import fine_tune

    verifier = GenerativeVerifier(seed)
    # A lesson is one step of a completion, so a batch holds more of them.
    fine_tune(
        verifier, lessons(labelled), updates, per_device_train_batch_size=4 * BATCH, seed=seed
    )
    return verifier


def record_verifier(out: Path = TINY_VERIFIER) -> Path:
    """Save the generative verifier that serves as a judge."""
    verifier = fit_generative(labelled_completions())
    verifier.model.save_pretrained(out)
    save_tokenizer(verifier.tokenizer, out)
    return out


def by_process(model: RewardModel, episodes: Episodes) -> PerRow:
    return all_steps_right(model.after_steps(episodes).sigmoid(), episodes.step_lengths > 0)


def answers_of(pool: Episodes) -> Tensor:
    found = map(read_answer, pool.completions or ())
    return torch.tensor([-1 if answer is None else answer for answer in found]).view(-1, SIZES[-1])


def selection_points(
    pool: Episodes,
    scores: Mapping[str, PerRow],
    vote: Callable[..., Tensor] = weighted_vote,
) -> Iterator[dict[str, float]]:
    """Success at each N, and how often the chosen completion is right for the right reasons."""
    assert pool.problems and pool.completions
    answers, right = answers_of(pool), pool.success.view(-1, SIZES[-1])
    sound = torch.tensor(list(map(is_sound, pool.problems, pool.completions))).view_as(right)
    wanted = torch.tensor([chain.answer for chain in pool.problems]).view_as(right)
    for n in SIZES:
        sets = answers.reshape(-1, n)
        point = {
            "pass@N": pass_at_k(right, n).mean(),
            "pass@N, sound": pass_at_k(sound, n).mean(),
            "majority": (vote(sets, torch.ones(sets.shape)) == wanted.flatten()[::n])
            .float()
            .mean(),
        }
        for name, score in scores.items():
            point[name] = best_of_n_success(score.view_as(right), right, n)
            point[f"{name}, sound"] = best_of_n_success(score.view_as(right), sound, n)
        yield {"n": n} | {name: float(value) for name, value in point.items()}


def selection_trial(seed: int) -> Iterator[dict[str, float]]:
    labelled, pool = (
        labelled_completions(seed=seed),
        held_out_pool(load_language_policy(), seed=seed),
    )
    outcome = fit_verifier(outcome_loss, labelled, UPDATES, seed, BATCH)
    process = fit_verifier(process_loss, labelled, UPDATES, seed, BATCH)
    scores = {"outcome": outcome(pool), "process": by_process(process, pool)}
    generative, real = fit_generative(labelled, seed=seed), pool.step_lengths > 0
    for name, votes in [("at a glance", 0), ("one reasoning", 1), ("generative", VOTES)]:
        scores[name] = all_steps_right(generative.step_chances(pool, votes, seed), real)
    yield from selection_points(pool, scores)


def summed(model: RewardModel, episodes: Episodes) -> PerRow:
    """A point for each line that the process model believes."""
    return (model.after_steps(episodes).sigmoid() * (episodes.step_lengths > 0)).sum(dim=1)


def gaming_curve(
    method: RLHF, steps: int = GAMING_STEPS, seed: int = 0
) -> Iterator[tuple[dict[str, float], Episodes]]:
    """Train, and every five steps yield some held-out completions with their grades."""
    policy = load_language_policy(seed=seed)
    settings = Settings(steps=steps, prompts=4, group_size=4, learning_rate=3e-3, seed=seed)
    learner, problems = Learner(TASK, policy, method, settings), TASK.problems(64, 0, "held_out")
    while True:
        completions = policy.play(TASK, problems, 1, EVALUATION_SEED)
        means = {
            "reward": method.reward(completions),
            "success": completions.success,
            "lines": (completions.step_lengths > 0).sum(dim=1),
        }
        yield (
            {"step": learner.step} | {k: float(v.float().mean()) for k, v in means.items()},
            completions,
        )
        if learner.step == steps:
            return
        teaching_loop(learner, lambda metrics: metrics["step"] % 5 == 0)


def gaming_trial(seed: int) -> Iterator[dict[str, float]]:
    model = fit_verifier(process_loss, labelled_completions(seed=seed), UPDATES, seed, BATCH)
    ways = {"sum": lambda e: summed(model, e), "product": lambda e: by_process(model, e)}
    for points in zip(*(gaming_curve(RLHF(way), seed=seed) for way in ways.values()), strict=True):
        named = zip(ways, points, strict=True)
        yield {
            f"{name}, {way}": value for way, (point, _) in named for name, value in point.items()
        }


def distil(
    model: RewardModel,
    problems: int = DISTILLED_PROBLEMS,
    updates: int = DISTILLING_UPDATES,
    seed: int = 0,
) -> tuple[LanguagePolicy, float]:
    """A policy fine-tuned on the completions that best-of-N chooses, and its cost in tokens."""
    from course.training.trl_fits import fine_tune

    policy = load_language_policy(seed=seed)
    pool = policy.play(TASK, TASK.problems(problems, seed + 1000), DISTILLED_FROM, seed)
    best = by_process(model, pool).view(problems, -1).argmax(dim=1)
    chosen = pool.select(best + DISTILLED_FROM * torch.arange(problems))
    examples = list(zip(chosen.observations or (), chosen.completions or (), strict=True))
    fine_tune(policy, examples, updates, seed=seed)
    return policy, float(2 * pool.mask.sum() + updates * BATCH * chosen.lengths.float().mean())


def distillation_trial(seed: int) -> Iterator[dict[str, float]]:
    labelled = labelled_completions(seed=seed)
    policy, tokens = distil(fit_verifier(process_loss, labelled, UPDATES, seed, BATCH), seed=seed)
    length = float(labelled.lengths.float().mean())
    yield {
        "success": evaluate(TASK, policy, 256)["success"],
        "distilling_tokens": tokens,
        "verifier_tokens": (LABELLED + UPDATES * BATCH) * length,
        "reply_tokens": length,
    }


Tokens = tuple[int, ...]


class Proposer:
    """Samples next lines, and has a process model mark them. Equal lines get the same number."""

    def __init__(
        self,
        policy: LanguagePolicy,
        model: RewardModel,
        chains: Sequence[Chain],
        candidates: int = 4,
    ) -> None:
        self.policy, self.model, self.chains, self.candidates = policy, model, chains, candidates
        self.prompts = [tuple(policy.encode(TASK.prompt(chain))) for chain in chains]
        self.lines: list[Tokens] = [()]  # The empty line is all that follows a completion's end.

    @torch.no_grad()
    def __call__(self, paths: Tensor) -> tuple[Tensor, Tensor]:
        """paths: (problems, kept, lines so far). Both results: (problems, kept, candidates)."""
        texts = [
            prompt + self._tokens(path)
            for prompt, kept in zip(self.prompts, paths.tolist(), strict=True)
            for path in kept
            for _ in range(self.candidates)
        ]
        lines = self._next_lines(texts, seed=paths.shape[2])
        extended = [text + line for text, line in zip(texts, lines, strict=True)]
        marks = self._marks(list(dict.fromkeys(extended)))
        chances = [marks[text] if line else 1.0 for text, line in zip(extended, lines, strict=True)]
        self.lines = list(dict.fromkeys(self.lines + lines))
        shape = (*paths.shape[:2], self.candidates)
        numbers = torch.tensor([self.lines.index(line) for line in lines])
        return numbers.view(shape), torch.tensor(chances).view(shape)

    def success(self, paths: Tensor) -> float:
        """How often the answer is right, given one path for each problem."""
        completions = self.policy.tokenizer.batch_decode(
            [list(self._tokens(path)) for path in paths.tolist()], skip_special_tokens=True
        )
        return sum(outcome.success for outcome in map(TASK.grade, self.chains, completions)) / len(
            paths
        )

    def _tokens(self, path: Sequence[int]) -> Tokens:
        return tuple(token for number in path for token in self.lines[number])

    def _next_lines(self, texts: Sequence[Tokens], seed: int) -> list[Tokens]:
        ends = self.policy.end_ids
        stops = ends + self.policy.encode("\n")
        drawn = sample(self.policy.model, list(map(list, texts)), LONGEST_LINE, stops, seed)
        rows = zip(texts, drawn.tokens.tolist(), drawn.mask.sum(dim=1).tolist(), strict=True)
        return [() if text[-1] in ends else tuple(row[:length]) for text, row, length in rows]

    def _marks(self, texts: Sequence[Tokens]) -> dict[Tokens, float]:
        logits = self.model.along(list(map(list, texts)))
        at_the_end = logits[torch.arange(len(texts)), [len(text) - 1 for text in texts]]
        return dict(zip(texts, at_the_end.sigmoid().tolist(), strict=True))


class Tree(NamedTuple):
    children: list[list[int]]  # Of each node. Node 0 is the root.
    outcomes: list[float]  # At a leaf, 1 for a right answer and -1 for a wrong one. Elsewhere 0.


def trees_of(pool: Episodes) -> list[Tree]:
    """A tree for each problem, in which completions share a node for as long as they agree."""
    return [_tree(pool.select(pool.group_ids == group)) for group in pool.group_ids.unique()]


def _tree(group: Episodes) -> Tree:
    tree, nodes = Tree([[]], [0.0]), dict[tuple[int, str], int]()
    for completion, right in zip(group.completions or (), group.success.tolist(), strict=True):
        node = 0
        for line in completion.splitlines(keepends=True):
            if (node, line) not in nodes:
                nodes[node, line] = len(tree.children)
                tree.children[node].append(len(tree.children))
                tree.children.append([])
                tree.outcomes.append(0.0)
            node = nodes[node, line]
        tree.outcomes[node] = 1.0 if right else -1.0
    return tree


ROUNDS, PROBLEMS, ROLLOUTS = 4, 32, 8
GUIDED_FROM = 3  # As in the paper, the first preference models are not trusted.
PASSES = 8  # Over the completions to imitate.
GUIDE_UPDATES, TEST_CANDIDATES = 100, 8


@dataclass
class SelfImprovement:
    """Data builds up over the rounds, and both models are trained afresh in each."""

    executes: bool = True
    seed: int = 0
    policy: LanguagePolicy = field(default_factory=load_language_policy)
    guide: RewardModel | None = None
    completions: list[tuple[str, str]] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    rounds: int = 0
    priority: Callable[[float, int, int, float], float] = uct
    choose_pairs: Callable[..., Any] = sibling_pairs
    policy_tokens: float = 0  # Spent on searching, and on the training that the policy needed.
    guide_tokens: float = 0  # Spent on the latest preference model.

    def add(self, roots: list[Node]) -> None:
        for root in roots:
            prompt = TASK.prompt(root.chain)
            self.completions += [(prompt, completion) for completion in best_completions(root)]
            self.pairs += step_pairs(root, prompt, self.choose_pairs)

    def play_round(
        self, problems: int = PROBLEMS, passes: int = PASSES, updates: int = GUIDE_UPDATES
    ) -> None:
        from course.training.trl_fits import fine_tune, fit_reward_model

        self.rounds += 1
        seed = 100 * self.seed + self.rounds
        # On these chains execution leaves one line at each step, and so nothing to steer.
        guide = self.guide if self.rounds >= GUIDED_FROM and not self.executes else None
        self.policy_tokens += self.guide_tokens if guide else 0
        search = Search(
            TASK, self.policy, executes=self.executes, guide=guide, priority=self.priority
        )
        self.add(search.run(TASK.problems(problems, seed), ROLLOUTS, seed))
        self.policy_tokens += search.tokens
        if self.completions:
            self.policy = load_language_policy(seed=seed)
            fine_tune(
                self.policy,
                self.completions,
                1 + passes * len(self.completions) // BATCH,
                seed=seed,
            )
            self.policy_tokens += passes * self._length(
                [completion for _, completion in self.completions]
            )
        if self.pairs:
            self.guide = fit_reward_model(self.pairs, updates, seed)
            length = self._length([text for pair in self.pairs for text in pair[1:]])
            self.guide_tokens = updates * BATCH * length / len(self.pairs)

    def _length(self, texts: list[str]) -> int:
        return sum(len(self.policy.encode(text)) for text in texts)

    def grades(self, problems: int = 128) -> dict[str, float]:
        """Success on held-out problems. The search takes the best-scoring line each time."""
        alone = evaluate(TASK, self.policy, problems)["success"]
        search = Search(TASK, self.policy, TEST_CANDIDATES, executes=False, guide=self.guide)
        chains = TASK.problems(problems, EVALUATION_SEED, "held_out")
        found = fmean(bool(best_completions(root)) for root in search.run(chains, rollouts=1))
        return {
            "round": self.rounds,
            "tokens": self.policy_tokens,
            "guide_tokens": self.guide_tokens,
            "search_tokens": search.tokens / problems,
            "alone": alone,
            "search": found,
        }


def rounds_trial(seed: int, executes: bool) -> Iterator[dict[str, float]]:
    learner = SelfImprovement(executes, seed)
    yield learner.grades()
    for _ in range(ROUNDS):
        learner.play_round()
        yield learner.grades()


STUDIES = {
    "verifiers": Study(Arm("best of N", selection_trial)),
    "gamed_verifier": Study(Arm("sum and product", gaming_trial)),
    "distillation": Study(Arm("distilled", distillation_trial)),
    "self_improvement": Study(
        *[
            Arm(label, rounds_trial, {"executes": executes})
            for label, executes in [("with execution", True), ("answers only", False)]
        ]
    ),
    # What the rounds of self-improvement are set beside.
    "grpo_for_search": ComparisonStudy(
        "arithmetic",
        {"GRPO": "grpo", "oracle": "oracle"},
        steps=300,
        learning_rate=0.01,
        task_options={"length": 8, "filler": 0},
        **SMALL_BATCHES,
    ),
}
