"""A user's TRL script as a method sees it: as episodes, a task, a policy and a context."""
