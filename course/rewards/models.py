"""A reward model: a language model whose output layer gives one number in place of a token."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from course.episodes import Episodes, PerRow, PerStep, PerToken
from course.plumbing.hub import NO_DOWNLOADED_CODE
from course.plumbing.optimizers import make_adam
from course.plumbing.seeding import seeded
from course.policies import TINY_MODEL
from course.policies.batches import pad_rows
from course.policies.loading import load_description
from course.tasks.execution import sound_lines

ROWS_AT_ONCE = 256


class RewardModel(nn.Module):
    """`model` is what TRL's `RewardTrainer` takes. It is so small that every weight is trained."""

    def __init__(self, seed: int = 0, start: Path = TINY_MODEL) -> None:
        from transformers import AutoModel, AutoModelForSequenceClassification
        from transformers.utils import logging

        super().__init__()
        config, self.tokenizer = load_description(start)
        config.num_labels, verbosity = 1, logging.get_verbosity()
        with seeded(seed):
            self.model = AutoModelForSequenceClassification.from_config(config).eval()
            logging.set_verbosity_error()  # It would report that the output layer is left behind.
            self.model.model = AutoModel.from_pretrained(start, **NO_DOWNLOADED_CODE)
            logging.set_verbosity(verbosity)

    def along(self, rows: Sequence[Sequence[int]]) -> Float[Tensor, "rows length"]:
        """The score just after each token. Padding is on the right, where nothing looks at it."""
        ids, _ = pad_rows(rows, "right")
        passes = (self.model.model(part, use_cache=False) for part in ids.split(ROWS_AT_ONCE))
        return torch.cat([self.model.score(each.last_hidden_state)[..., 0] for each in passes])

    def of_texts(self, texts: Sequence[str]) -> PerRow:
        """The score of each prompt with its completion, read after an end token, as in TRL."""
        rows = self.tokenizer([text + self.tokenizer.eos_token for text in texts])["input_ids"]
        return self.along(rows)[torch.arange(len(rows)), [len(row) - 1 for row in rows]]

    def after_tokens(self, episodes: Episodes) -> PerToken:
        assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
        ids = torch.cat([episodes.prompt_ids, episodes.tokens], dim=1)
        real = torch.cat([episodes.prompt_mask, episodes.mask], dim=1)
        scores = self.along([row[kept].tolist() for row, kept in zip(ids, real, strict=True)])
        places = episodes.prompt_mask.sum(dim=1, keepdim=True) + torch.arange(
            episodes.mask.shape[1]
        )
        return scores.gather(1, places * episodes.mask) * episodes.mask

    def after_steps(self, episodes: Episodes) -> PerStep:
        lengths = episodes.step_lengths
        return self.after_tokens(episodes).gather(1, lengths.cumsum(dim=1) - 1) * (lengths > 0)

    def forward(self, episodes: Episodes) -> PerRow:
        """The score of each whole completion."""
        return self.after_tokens(episodes).gather(1, episodes.lengths[:, None] - 1)[:, 0]


def step_labels(episodes: Episodes) -> PerStep:
    """1 for each line that passes when it is worked out, and otherwise 0."""
    assert episodes.problems and episodes.completions
    lines = list(map(sound_lines, episodes.problems, episodes.completions))
    width = episodes.step_lengths.shape[1]
    return torch.tensor([(row + [False] * width)[:width] for row in lines]).float()


def outcome_loss(model: RewardModel, episodes: Episodes) -> Tensor:
    return F.binary_cross_entropy_with_logits(model(episodes), episodes.success.float())


def process_loss(model: RewardModel, episodes: Episodes) -> Tensor:
    real = episodes.step_lengths > 0
    logits, labels = model.after_steps(episodes), step_labels(episodes)
    return F.binary_cross_entropy_with_logits(logits[real], labels[real])


def fit_verifier(
    loss: Callable[[RewardModel, Episodes], Tensor],
    labelled: Episodes,
    updates: int,
    seed: int = 0,
    batch: int = 32,
    rate: float = 2e-3,
) -> RewardModel:
    """TRL has no trainer for labels on single completions or steps, so this is a plain loop."""
    model, generator = RewardModel(seed), torch.Generator().manual_seed(seed)
    optimizer = make_adam(model.parameters(), rate)
    for update in range(updates):
        optimizer.param_groups[0]["lr"] = rate * (1 - update / updates)
        optimizer.zero_grad()
        rows = torch.randperm(len(labelled), generator=generator)[:batch]
        loss(model, labelled.select(rows)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model.requires_grad_(False)
