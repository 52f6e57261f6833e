"""Where rewards come from when no program can grade a completion: preferences, verifiers and
search.
"""
