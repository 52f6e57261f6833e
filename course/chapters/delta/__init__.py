"""13 · DelTA."""
