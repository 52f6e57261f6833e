"""Each chapter's `EXERCISES`: their answers and hints. Look only when you are stuck."""
