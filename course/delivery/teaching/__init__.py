"""For instructors: release assignments and mark them, through nbgrader. No answers live here."""
