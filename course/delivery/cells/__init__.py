"""Run a student's cells in another process, within limits of time and memory."""
