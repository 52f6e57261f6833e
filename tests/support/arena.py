"""One job of the arena's, done in this process."""

from course.arena.entries import Entrant
from course.arena.grading import grade
from course.arena.schedule import _job, learn
from course.experiments.workers import run_job


def graded(entry, task, strength="weak", batches=2):
    return run_job(_job(Entrant(entry, ""), grade, task, 0, strength, batches))


def learned(entry, task, rate):
    return run_job(_job(Entrant(entry, ""), learn, task, 0, rate))
