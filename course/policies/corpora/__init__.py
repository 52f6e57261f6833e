"""The generated text on which each tiny model is pretrained. It holds systematic mistakes.

Random slips would leave the likeliest completion perfect, and RL nothing to repair. Each module has
a `tokenizer()`, and a `batch(progress, rng)` of prompts and completions.
"""
