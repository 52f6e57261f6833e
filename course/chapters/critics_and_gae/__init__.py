"""06 · Critics and GAE."""
