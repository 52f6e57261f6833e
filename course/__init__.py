"""Credit Where Due: credit assignment in reinforcement learning for language models."""

__version__ = "0.1.0"
