"""The book and the slides. Both are made from the executed solutions, and run no code."""
