"""14 · The map and the arena."""
