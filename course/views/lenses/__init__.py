"""The credit lens: a reply as text, with each token tinted by its credit."""
