"""21 · Teams."""
