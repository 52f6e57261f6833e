"""A causal language model as a policy: it plays text tasks, or is made to replay them."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from course.episodes import Episodes, concatenate
from course.errors import CourseError, require_whole
from course.plumbing.limits import MAX_EPISODES
from course.policies.batches import pad_rows, unpadded
from course.policies.causal_lm import CausalLM
from course.policies.sampler import Samples, sample
from course.policies.steps import StepRule, step_starts
from course.policies.weights import unchanging
from course.tasks import Dialogue, Outcome, SingleTurnTask, TextTask
from course.tasks.text import checked_outcome


class LanguagePolicy(CausalLM):
    """`load_language_policy` makes one."""

    # From prompts to completions. While it is set, as for vLLM, it stands in for the course's
    # sampler.
    engine: Callable[[list[list[int]]], Samples] | None = None

    steps: StepRule = "lines"  # A TRL script may cut its completions otherwise.

    def play(self, task: TextTask, problems: Sequence[Any], group_size: int, seed: int) -> Episodes:
        if not isinstance(task, TextTask):
            raise CourseError("A language model needs a task in text. Use a table for this one.")
        require_whole("group_size", group_size, 1, MAX_EPISODES)
        rng = random.Random(seed)
        posed = [problem for problem in problems for _ in range(group_size)]
        dialogues = [task.start(problem, random.Random(rng.getrandbits(63))) for problem in posed]
        with unchanging(self.model):
            episodes = self.finish(task, posed, dialogues, rng)
        return replace(episodes, group_ids=episodes.episode_ids // group_size)

    def finish(
        self, task: TextTask, problems: Sequence[Any], dialogues: list[Dialogue], rng: random.Random
    ) -> Episodes:
        """Play each dialogue to its end, as a group of its own. All take each turn together."""
        waiting = {episode: dialogue.prompt for episode, dialogue in enumerate(dialogues)}
        turns: list[Episodes] = []
        success = torch.zeros(len(dialogues), dtype=torch.bool)
        limit = self.token_limit(task)
        while waiting:
            rows, prompts = self.take_turn(
                task,
                [problems[episode] for episode in waiting],
                [dialogues[episode] for episode in waiting],
                list(waiting.values()),
                limit,
                rng.getrandbits(63),
            )
            ids = torch.tensor(list(waiting))
            turns.append(
                replace(rows, episode_ids=ids, group_ids=ids, turns=rows.turns + len(turns))
            )
            success[ids] = rows.success
            waiting = {
                e: text for e, text in zip(waiting, prompts, strict=True) if text is not None
            }
        episodes = concatenate(turns, renumbered=False)
        episodes.success.copy_(success[episodes.episode_ids])  # Only the last turn knew.
        return episodes.select(episodes.episode_ids.argsort(stable=True))

    def take_turn(
        self,
        task: TextTask,
        problems: Sequence[Any],
        dialogues: Sequence[Dialogue],
        prompts: Sequence[str],
        limit: int,
        seed: int,
    ) -> tuple[Episodes, list[str | None]]:
        """Reply once in each dialogue. Returns a row for each, and its next prompt if any."""
        if odd := [prompt for prompt in prompts if not isinstance(prompt, str)]:
            raise CourseError(f"A prompt must be text, but {type(task).__name__} gave {odd[0]!r}.")
        encoded = {text: self.fitted_prompt(task, text, limit) for text in set(prompts)}
        prompt_ids = [encoded[text] for text in prompts]
        rows = torch.arange(len(prompts))
        snapshots = tuple(getattr(dialogue, "snapshot", None) for dialogue in dialogues)
        if self.engine is None:
            samples = sample(self.model, prompt_ids, limit, self.end_ids, seed)
        else:
            samples = self.engine(prompt_ids)
        completions = self.completions_of(samples)
        outcomes = [
            checked_outcome(dialogue.reply(completion), f"a turn of {type(task).__name__}")
            for dialogue, completion in zip(dialogues, completions, strict=True)
        ]
        episodes = self.rows_of(
            prompt_ids,
            samples,
            outcomes,
            episode_ids=rows,
            group_ids=rows,
            turns=torch.zeros_like(rows),
            max_tokens=limit,
            problems=tuple(problems),
            observations=tuple(prompts),
            completions=completions,
            snapshots=None if snapshots[0] is None else snapshots,
        )
        return episodes, [outcome.next_prompt for outcome in outcomes]

    def replay(
        self, task: SingleTurnTask, problem: Any, completions: Sequence[str | Sequence[int]]
    ) -> Episodes:
        """One group of chosen completions, graded and scored as if the policy had written them.

        A completion is text, which gains an end token, or token ids, which are taken as they are.
        """
        prompts = [self.encode_prompt(task, task.prompt(problem))] * len(completions)
        samples = self.as_samples(prompts, completions)
        texts = self.completions_of(samples)
        rows = torch.arange(len(completions))
        return self.rows_of(
            prompts,
            samples,
            [
                checked_outcome(task.grade(problem, t), f"{type(task).__name__}.grade")
                for t in texts
            ],
            episode_ids=rows,
            group_ids=torch.zeros_like(rows),
            turns=torch.zeros_like(rows),
            max_tokens=max(self.token_limit(task), samples.mask.shape[1]),
            problems=(problem,) * len(rows),
            observations=(task.prompt(problem),) * len(rows),
            completions=texts,
        )

    def rewritten(
        self,
        task: SingleTurnTask,
        episodes: Episodes,
        completions: Sequence[Sequence[int]],
        seed: int = 0,
    ) -> Episodes:
        """These episodes with other completions, graded and scored as if the policy wrote them."""
        assert episodes.problems and episodes.prompt_ids is not None
        assert episodes.prompt_mask is not None
        prompts = unpadded(episodes.prompt_ids, episodes.prompt_mask)
        samples = self.as_samples(prompts, completions)
        texts = self.completions_of(samples)
        kept = ("episode_ids", "group_ids", "turns", "max_tokens", "problems", "observations")
        labels = {name: getattr(episodes, name) for name in kept}
        rng = random.Random(seed)
        pairs = zip(episodes.problems, texts, strict=True)
        outcomes = [task.grade_with_luck(problem, text, rng) for problem, text in pairs]
        return self.rows_of(prompts, samples, outcomes, completions=texts, **labels)

    def ungraded(self, prompts: list[list[int]], completions: Sequence[str]) -> Episodes:
        """Completions that come from data and belong to no task.

        Each is a group, with no reward.
        """
        samples = self.as_samples(prompts, completions)
        rows = torch.arange(len(completions))
        return self.rows_of(
            prompts,
            samples,
            [Outcome(0.0, False)] * len(rows),
            episode_ids=rows,
            group_ids=rows,
            turns=torch.zeros_like(rows),
            max_tokens=samples.mask.shape[1],
            completions=tuple(completions),
        )

    def replay_turns(
        self, task: TextTask, problem: Any, scripts: Sequence[Sequence[str]], seed: int = 0
    ) -> Episodes:
        """One group of chosen episodes.

        Each script lists completions, and may stop before the end.
        """
        rng = random.Random(seed)
        limit = self.token_limit(task)
        played = []
        for episode, script in enumerate(scripts):
            if not script or isinstance(script, str):
                raise CourseError(
                    "A script is a list of at least one completion, such as ['look']."
                )
            dialogue = task.start(problem, rng)
            prompt: str | None = dialogue.prompt
            turns: list[tuple[str, Any, Outcome]] = []
            for completion in script:
                if prompt is None:
                    raise CourseError(f"Script {episode} ends after {len(turns)} turns. Cut it.")
                snapshot = getattr(dialogue, "snapshot", None)
                # The task hears the tokens, from which a tiny vocabulary may have lost something.
                heard = self.decode([*self.encode(completion), self.tokenizer.eos_token_id])
                turns.append((prompt, snapshot, dialogue.reply(heard)))
                prompt = turns[-1][2].next_prompt
            shown, snapshots, outcomes = zip(*turns, strict=True)
            prompts = [self.fitted_prompt(task, text, limit) for text in shown]
            samples = self.as_samples(prompts, script)
            numbers = torch.arange(len(script))
            rows = self.rows_of(
                prompts,
                samples,
                outcomes,
                episode_ids=torch.full_like(numbers, episode),
                group_ids=torch.zeros_like(numbers),
                turns=numbers,
                max_tokens=max(limit, samples.mask.shape[1]),
                problems=(problem,) * len(script),
                observations=shown,
                completions=tuple(script),
                snapshots=None if snapshots[0] is None else snapshots,
            )
            rows.success.fill_(outcomes[-1].success)
            played.append(rows)
        return concatenate(played, renumbered=False)

    def rows_of(
        self, prompts: list[list[int]], samples: Samples, outcomes: Sequence[Outcome], **labels: Any
    ) -> Episodes:
        prompt_ids, prompt_mask = pad_rows(prompts, "left")
        return Episodes(
            tokens=samples.tokens,
            mask=samples.mask,
            logprobs=samples.logprobs,
            entropies=samples.entropies,
            step_ids=self.step_ids(samples),
            rewards=torch.tensor([float(outcome.reward) for outcome in outcomes]),
            success=torch.tensor([bool(outcome.success) for outcome in outcomes]),
            truncated=samples.truncated,
            prompt_ids=prompt_ids,
            prompt_mask=prompt_mask,
            reward_parts={
                name: torch.tensor([float(o.parts.get(name, torch.nan)) for o in outcomes])
                for name in dict.fromkeys(name for outcome in outcomes for name in outcome.parts)
            },
            **labels,
        )

    def step_ids(self, samples: Samples) -> Tensor:
        if self.steps == "lines":
            return self.split_at(samples.tokens)
        begins = torch.zeros_like(samples.tokens)
        for row, tokens in enumerate(unpadded(samples.tokens, samples.mask)):
            begins[row, step_starts(self.decode_each(tokens), self.steps)] = 1
        return begins.cumsum(dim=1) - 1
