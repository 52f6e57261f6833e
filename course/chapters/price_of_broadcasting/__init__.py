"""03 · The price of broadcasting."""
