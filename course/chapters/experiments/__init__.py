"""Each chapter's own experiments, and the `STUDIES` that are recorded for it."""
