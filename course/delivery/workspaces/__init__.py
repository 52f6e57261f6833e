"""For students: copy the chapters, see which exercises pass, and update without losing work."""
