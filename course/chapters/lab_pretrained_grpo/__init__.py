"""05b · Lab: GRPO on a pretrained model."""
