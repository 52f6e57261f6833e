"""Every shortcut of the sampler against a plain forward pass, on each kind of attention."""

import pytest
import torch
from support.chat_models import save_chat_model
from support.episodes import drawn_by
from support.learners import nudged_policy

from course.policies.prefixes import Prefixes
from course.policies.sampler import sample_rollouts, score_continuations
from course.tasks import Question, QuestionList

LINEAR = {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
LINEAR |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
KINDS = {
    "qwen3": {},
    "llama": {},
    "gpt2": {},
    "gpt_neox": {},
    "mistral": {"sliding_window": 5},
    "gemma3_text": {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"], **LINEAR},
}
TASK = QuestionList([Question("Add 1 and 2. " * n, "3") for n in range(1, 5)])


@pytest.fixture(scope="module", params=KINDS)
def played(request, tmp_path_factory):
    folder = save_chat_model(
        tmp_path_factory.mktemp("model"), request.param, **KINDS[request.param]
    )
    policy = nudged_policy(model=folder, max_tokens=12, briefed=False)
    policy.end_ids = list(range(30))  # So that completions end at different times.
    episodes = policy.play(TASK, TASK.problems(3, 0), 2, seed=0)
    assert len(set(episodes.lengths.tolist())) > 1 and not episodes.prompt_mask.all()
    return policy, episodes


def prompt_of(episodes, row):
    return episodes.prompt_ids[row][episodes.prompt_mask[row]].tolist()


@torch.no_grad()
def plain(policy, context, tokens):
    """The log-probabilities before each of `tokens`: one row, no padding and no cache."""
    logits = policy.model(torch.tensor([context + tokens]), use_cache=False).logits[0]
    return logits[len(context) - 1 : -1].log_softmax(dim=1)


def assert_scores(found, policy, context, tokens):
    expected = plain(policy, context, tokens)[range(len(tokens)), tokens]
    torch.testing.assert_close(found[: len(tokens)], expected, atol=2e-4, rtol=0)


def middles(episodes):
    rows = torch.arange(len(episodes)).repeat(2)
    return Prefixes(rows, torch.cat([episodes.lengths // 2, episodes.lengths * 0]))


def test_sampling_and_scoring(played):
    policy, episodes = played
    for row, length in enumerate(episodes.lengths.tolist()):
        for found in (episodes.logprobs, policy.logprobs(episodes).detach()):
            completion = episodes.tokens[row, :length].tolist()
            assert_scores(found[row], policy, prompt_of(episodes, row), completion)


def test_continuations(played):
    policy, episodes = played
    prefixes = middles(episodes)
    texts = [list(range(50, 51 + i % 8)) for i in range(len(prefixes))]
    found = score_continuations(policy.model, prefixes.texts(episodes), texts)
    for i, (row, position) in enumerate(zip(prefixes.rows, prefixes.positions, strict=True)):
        context = prompt_of(episodes, row) + episodes.tokens[row, :position].tolist()
        assert_scores(found[i], policy, context, texts[i])


def test_rollouts_that_share_a_tree(played):
    policy, episodes = played
    prefixes = middles(episodes)
    completions = sample_rollouts(policy.model, episodes, prefixes, policy.end_ids, seed=1)
    draws = torch.rand(
        len(prefixes), episodes.max_tokens, generator=torch.Generator().manual_seed(1)
    )
    for i, (row, start) in enumerate(zip(prefixes.rows, prefixes.positions, strict=True)):
        probabilities = plain(policy, prompt_of(episodes, row), completions[i]).exp()
        expected = drawn_by(probabilities, draws[i, : len(completions[i])])
        assert expected[start:].tolist() == completions[i][start:]


def test_hidden_states(played):
    policy, episodes = played
    logits = policy.model.get_output_embeddings()(policy.hidden_states(episodes)).detach()
    found = logits.log_softmax(dim=2).gather(2, episodes.tokens[:, :, None])[:, :, 0]
    torch.testing.assert_close(found * episodes.mask, episodes.logprobs, atol=2e-4, rtol=0)
