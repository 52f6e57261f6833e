"""20 · Turn critics, hindsight and information."""
