"""18 · Credit hidden in a model."""
