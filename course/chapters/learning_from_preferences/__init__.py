"""16 · Learning from preferences."""
