"""Turns each chapter's one source into the student's notebook and the executed solution."""
