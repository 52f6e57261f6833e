"""07 · VinePPO."""
