"""22 · What the loss does to credit."""
