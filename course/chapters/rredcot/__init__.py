"""08 · RREDCoT."""
