"""15 · Capstone."""
