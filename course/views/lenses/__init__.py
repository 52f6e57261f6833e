"""The credit lens: a completion as text, with each token tinted by its credit."""
