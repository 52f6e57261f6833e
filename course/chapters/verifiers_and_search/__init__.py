"""17 · Verifiers and search."""
