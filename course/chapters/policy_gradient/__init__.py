"""01 · The policy gradient."""
