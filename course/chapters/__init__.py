"""What the chapters need behind the page.

Each has a file in `checks`, `figures` and `experiments`.
"""
