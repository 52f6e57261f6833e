"""What any program needs, and no part of the subject: files, limits, processes and the like."""
