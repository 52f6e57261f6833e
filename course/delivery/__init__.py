"""What brings the course to people: notebooks, workspaces, marking, the book and the slides."""
