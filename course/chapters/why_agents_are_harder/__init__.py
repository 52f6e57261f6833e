"""10 · Why agents are harder."""
