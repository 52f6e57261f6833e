"""What only this chapter's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.arena.comparison.views import written
from course.chapters.vineppo.figures import grow_the_vine
from course.credit.advantages import whiten
from course.experiments.critic_fits import Fit
from course.experiments.fitting import DENSE
from course.experiments.next_steps import next_steps

__all__ = ["DENSE", "Fit", "grow_the_vine", "next_steps", "whiten", "written"]
