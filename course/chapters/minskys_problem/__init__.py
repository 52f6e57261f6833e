"""02 · Minsky's problem."""
