"""Small random models that have a real model's awkward parts, and need no download."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from course.tasks import WordProblems
from course.training.trl_trainer import qwen3_chat_template

ENDS = ["<|endoftext|>", "<|im_end|>"]


def save_chat_model(folder, kind="qwen3", template=None, **config):
    """Byte-level tokens, two end tokens, shared keys, and more logits than there are tokens."""
    task = WordProblems()
    texts = [q.text + "\n\n" + task.solution(q) for q in task.problems(50, seed=0)]
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=[*ENDS, "<|im_start|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=5,
        show_progress=False,
    )
    core.train_from_iterator(texts, trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token=ENDS[1], pad_token=ENDS[0])
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = qwen3_chat_template() if template is None else template or None
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    if kind != "gpt2":
        shape |= {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 16}
    shape |= {"vocab_size": 420, "bos_token_id": 0, "eos_token_id": [0, 1]}
    shape |= {"initializer_range": 0.1, "max_position_embeddings": 2048}
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **shape | config))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


QUICK = {
    "vineppo": {"rollouts": 2, "step_cap": 1},
    "sp3o": {"critic_warmup": 0},
    "agentprm": {"problems": 1, "updates": 3},
    "delta": {"mask_truncated": False},
}
SEVEN_AND_PPO = ["grpo", "ppo", "vineppo", "rredcot", "sp3o", "gigpo", "agentprm", "delta"]
