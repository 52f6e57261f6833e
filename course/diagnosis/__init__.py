"""Point the course's tools at your own model or run. docs/diagnose.md is the manual."""

from course.diagnosis.explanation import Explanation, explain
from course.diagnosis.report import Diagnosis, diagnose

__all__ = ["Diagnosis", "Explanation", "diagnose", "explain"]
