"""Each chapter's own figures and widgets. They take their mathematics from the student's code."""
