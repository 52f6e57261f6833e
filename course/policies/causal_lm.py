"""Between text and tokens: how a language model reads prompts and scores completions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
from jaxtyping import Float
from tokenizers.decoders import DecodeStream
from torch import Tensor

from course.episodes import Episodes, PerToken
from course.errors import CourseError
from course.plumbing.processes import fill_rows
from course.policies.base import Policy
from course.policies.batches import (
    chosen_logprobs,
    distinct_rows,
    model_inputs,
    pad_rows,
    read_in_passes,
    unpadded,
)
from course.policies.chat import render_prompt, thinking_marks, will_think
from course.policies.decoding import rows_at_once
from course.policies.footprint import Footprint
from course.policies.sampler import Samples
from course.policies.tiny import adapts_only_the_last_mlp, before_last_mlp, last_hidden_states
from course.tasks import CutOff, TextTask

# Unless told otherwise, a completion may be this many times as long as a reference solution.
LENGTH_ALLOWANCE = 1.5
SPARE_TOKENS = 4
END_MARK = "<end>"  # Shown in place of a model's own end token, such as <|im_end|>.
THINKING_TOKENS = 512  # Added to the limit when a model may think first.


@lru_cache(maxsize=4096)  # An agent meets the same prompts again and again.
def _encoded(tokenizer: Any, text: str) -> tuple[int, ...]:
    return tuple(tokenizer.encode(text, add_special_tokens=False))


def completion_limit(tokenizer: Any, task: TextTask, thinking: bool = False) -> int:
    """The default limit on a completion's length."""
    limit = task.reply_tokens
    if limit is None and task.longest_completion:
        limit = len(_encoded(tokenizer, task.longest_completion)) + SPARE_TOKENS
    if limit is None:
        solutions = [task.solution(problem) for problem in task.problems(4, seed=0)]
        limit = int(LENGTH_ALLOWANCE * (max(len(_encoded(tokenizer, s)) for s in solutions) + 1))
    return limit + THINKING_TOKENS * will_think(tokenizer, thinking)


def end_tokens(model: Any, tokenizer: Any) -> list[int]:
    listed = model.generation_config.eos_token_id
    ends = [tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
    return sorted({token for token in ends if token is not None})


def pieces_of(tokenizer: Any, tokens: Sequence[int]) -> list[str]:
    """Texts that join up into the whole. A token that holds only part of a character has none."""
    stream = DecodeStream(skip_special_tokens=False)
    return [stream.step(tokenizer.backend_tokenizer, token) or "" for token in tokens]


class CausalLM(Policy):
    """`model` is a transformers model with a LoRA adapter."""

    temperature = 1.0  # A TRL script may set another.

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        max_tokens: int | None = None,
        thinking: bool = False,
        briefed: bool = True,
    ) -> None:
        super().__init__()
        self.thinking = thinking
        self.briefed = briefed
        self.footprint = Footprint.of(model.config, model.dtype)
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.max_tokens = max_tokens
        self.end_ids = end_tokens(model, tokenizer)
        self._thinking_marks = thinking_marks(tokenizer, thinking)
        self.reads_english = tokenizer.unk_token_id not in self.encode("Apply each operation")
        self._is_mostly_frozen = adapts_only_the_last_mlp(model)
        self._latest_stream: tuple[list[list[int]], Tensor] = ([], torch.empty(0))
        self._keyword_ids: dict[tuple[str, ...], tuple[Tensor, Tensor]] = {}

    @property
    def device(self) -> torch.device:
        return self.model.device

    def rows_in_a_pass(self, episodes: Episodes) -> int:
        assert episodes.prompt_ids is not None
        widths = episodes.prompt_ids.shape[1], episodes.tokens.shape[1]
        return self.footprint.rows_in_a_pass(self.device, *widths)

    def encode(self, text: str) -> list[int]:
        return list(_encoded(self.tokenizer, text))

    def encode_prompt(self, task: TextTask, prompt: str) -> list[int]:
        """The prompt alone for the tiny model, and with the task's instructions for any other."""
        if not self.reads_english:
            return self.encode(prompt)
        return self.encode(render_prompt(self.tokenizer, task, prompt, self.thinking, self.briefed))

    def decode(self, tokens: Sequence[int]) -> str:
        """A completion's text.

        Only its end token is dropped: a verifier must see any other oddity.
        """
        ended = bool(tokens) and tokens[-1] in self.end_ids
        text = self.tokenizer.decode(tokens[:-1] if ended else tokens)
        heard = self._thinking_marks.after(text) if self._thinking_marks else text
        return heard if ended else CutOff(heard)

    def token_limit(self, task: TextTask) -> int:
        if self.max_tokens is not None:
            return self.max_tokens
        return completion_limit(self.tokenizer, task, self.thinking)

    def fitted_prompt(self, task: TextTask, prompt: str, limit: int) -> list[int]:
        """Drop whole turns of history, oldest first, until prompt and reply fit the context.

        The instructions and the latest observation are never dropped.
        """
        room = getattr(self.model.config, "max_position_embeddings", math.inf) - limit
        while len(ids := self.encode_prompt(task, prompt)) > room:
            if (shorter := task.shortened(prompt)) is None:
                if self.reads_english:
                    raise CourseError(
                        f"The prompt that begins {prompt[:40]!r} takes {len(ids)} tokens, but this "
                        f"model has room for {room} beside a completion of {limit}. Shorten it, "
                        "lower --max-tokens, or use a model with a longer context."
                    )
                break
            prompt = shorter
        return ids

    @torch.no_grad()
    def as_samples(
        self, prompts: list[list[int]], completions: Sequence[str | Sequence[int]]
    ) -> Samples:
        """What sampling would have returned, had it drawn these completions."""
        end = self.tokenizer.eos_token_id
        written = [[*self.encode(r), end] if isinstance(r, str) else r for r in completions]
        tokens, mask = pad_rows(written, "right")
        if not mask.any(dim=1).all():
            raise CourseError("A completion needs at least one token. For an empty one, pass ''.")
        truncated = torch.tensor([row[-1] not in self.end_ids for row in written])
        ids, seen = pad_rows(prompts, "left")

        def read(rows: Tensor) -> Tensor:
            logits = self.next_token_logits(ids[rows], seen[rows], tokens[rows], mask[rows])
            options = logits.log_softmax(dim=2)
            chosen = options.gather(2, tokens[rows, :, None].to(self.device))[:, :, 0]
            return torch.stack([chosen, torch.special.entr(options.exp()).sum(dim=2)], dim=2).cpu()

        most = self.footprint.rows_in_a_pass(self.device, ids.shape[1], tokens.shape[1])
        logprobs, entropies = fill_rows(torch.zeros(*tokens.shape, 2), most, read).unbind(dim=2)
        return Samples(tokens, mask, logprobs * mask, entropies * mask, truncated)

    def completions_of(self, samples: Samples) -> tuple[str, ...]:
        rows = zip(samples.tokens.tolist(), samples.mask.sum(dim=1).tolist(), strict=True)
        return tuple(self.decode(tokens[:length]) for tokens, length in rows)

    def split_at(self, tokens: Tensor, keywords: Sequence[str] = ("\n",)) -> Tensor:
        """Number the pieces of each row from 0. A token that holds a keyword ends its piece.

        A real tokenizer may have hundreds of such tokens. Its blank lines join the next piece.
        """
        key = tuple(keywords)
        if key not in self._keyword_ids:
            texts = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
            found = [i for i, text in enumerate(texts) if any(word in text for word in key)]
            blank = [i for i in found if self.reads_english and texts[i].isspace()]
            self._keyword_ids[key] = torch.tensor(found).long(), torch.tensor(blank).long()
        holds_keyword, is_blank = (torch.isin(tokens, ids) for ids in self._keyword_ids[key])
        begins_line = torch.nn.functional.pad(holds_keyword, (1, 0), value=True)[..., :-1]
        ends_piece = (holds_keyword & ~(is_blank & begins_line)).long()
        return ends_piece.cumsum(dim=-1) - ends_piece

    def next_token_logits(
        self, prompt_ids: Tensor, prompt_mask: Tensor, tokens: Tensor, mask: Tensor | None = None
    ) -> Float[Tensor, "rows time vocabulary"]:
        """The logits from which each of `tokens` is drawn, on the model's device.

        Outside `mask` they may be anything.
        """
        if self._is_mostly_frozen:
            hidden = self._tiny_hidden_states(prompt_ids, prompt_mask, tokens, mask)
            logits = self.model.get_output_embeddings()(hidden)
        else:
            inputs = model_inputs(prompt_ids, prompt_mask, tokens, self.model.device)
            logits = self.model(**inputs, use_cache=False, logits_to_keep=tokens.shape[1]).logits
        return logits.float() if self.temperature == 1 else logits.float() / self.temperature

    def logprobs(self, episodes: Episodes) -> PerToken:
        if episodes.prompt_ids is None or episodes.prompt_mask is None:
            raise CourseError("These episodes have no prompts. Score them with a tabular policy.")
        if episodes.turns.any():  # An agent often gives the same completion to the same prompt.
            firsts, places = distinct_rows(episodes)
            return self._in_passes(episodes.select(firsts))[places]
        return self._in_passes(episodes)

    def _in_passes(self, episodes: Episodes) -> PerToken:
        most = self.rows_in_a_pass(episodes)
        if torch.is_grad_enabled():  # The trainers' pieces already fit, so they redo nothing.
            return read_in_passes(self._logprobs, episodes, most)
        empty = torch.zeros(episodes.mask.shape)
        return fill_rows(empty, most, lambda rows: self._logprobs(episodes.select(rows)))

    def _logprobs(self, episodes: Episodes) -> PerToken:
        assert episodes.prompt_ids is not None and episodes.prompt_mask is not None
        tokens = episodes.tokens * episodes.mask
        logits = self.next_token_logits(
            episodes.prompt_ids, episodes.prompt_mask, tokens, episodes.mask
        )
        return chosen_logprobs(logits, tokens) * episodes.mask

    @torch.no_grad()
    def hidden_states(self, episodes: Episodes) -> Float[Tensor, "rows time width"]:
        """The output layer's input at the position that predicts each token."""
        ids = episodes.prompt_ids
        seen = episodes.prompt_mask
        assert ids is not None and seen is not None
        tokens = episodes.tokens * episodes.mask
        if self._is_mostly_frozen:
            return self._tiny_hidden_states(ids, seen, tokens, episodes.mask)

        def read(rows: Tensor) -> Tensor:
            inputs = model_inputs(ids[rows], seen[rows], tokens[rows], self.device)
            hidden = self.model.get_decoder()(**inputs, use_cache=False).last_hidden_state
            return hidden[:, -tokens.shape[1] :].float().cpu()

        empty = torch.zeros(*tokens.shape, self.footprint.width)
        return fill_rows(empty, rows_at_once(self.model, ids.shape[1] + tokens.shape[1]), read)

    @contextmanager
    def as_reference(self) -> Iterator[None]:
        """Switch the adapter off. LoRA leaves the starting model intact underneath."""
        with torch.no_grad(), self.model.disable_adapter():
            yield

    def reference_logprobs(self, episodes: Episodes) -> PerToken:
        with self.as_reference():
            return self.logprobs(episodes)

    def token_texts(self, task: TextTask, episodes: Episodes) -> list[list[str]]:
        rows = zip(episodes.tokens, episodes.mask, strict=True)
        return [self.tokenizer.batch_decode(tokens[mask][:, None]) for tokens, mask in rows]

    def pieces(self, task: TextTask, episodes: Episodes) -> list[list[str]]:
        rows = zip(episodes.tokens, episodes.mask, strict=True)
        return [self.decode_each(tokens[mask].tolist()) for tokens, mask in rows]

    def decode_each(self, tokens: Sequence[int]) -> list[str]:
        pieces = pieces_of(self.tokenizer, tokens)
        return [END_MARK if t in self.end_ids else p for t, p in zip(tokens, pieces, strict=True)]

    def _tiny_hidden_states(
        self, prompt_ids: Tensor, prompt_mask: Tensor, tokens: Tensor, mask: Tensor | None
    ) -> Tensor:
        """A batch goes through the frozen layers once, for the reference and for every update."""
        mask = torch.ones_like(tokens).bool() if mask is None else mask
        ids = torch.cat([prompt_ids, tokens[:, :-1]], dim=1)
        texts = unpadded(ids, torch.cat([prompt_mask, mask[:, 1:]], dim=1))
        known, stream = self._latest_stream
        if texts != known or stream.shape[1] != tokens.shape[1]:
            firsts = prompt_mask.sum(dim=1) - 1
            stream = before_last_mlp(self.model, texts, firsts, tokens.shape[1])
            self._latest_stream = texts, stream
        return last_hidden_states(self.model, stream)
