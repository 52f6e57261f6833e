"""`course compare`: tune methods equally on one task, and say which learns fastest.

docs/compare.md is the manual.
"""
