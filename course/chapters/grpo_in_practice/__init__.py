"""05 · GRPO in practice."""
