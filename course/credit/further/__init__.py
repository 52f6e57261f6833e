"""The methods beyond the main seven and their baselines, a family to a file."""
