"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.rredcot.figures import merge_the_segments
from course.credit.attribution import Attribution
from course.credit.segment_level.rredcot import potential_changes
from course.experiments.correlations import Correlation, correlation

__all__ = ["Attribution", "Correlation", "correlation", "merge_the_segments", "potential_changes"]
