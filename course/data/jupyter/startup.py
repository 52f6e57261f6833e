"""`course lab` runs this in each new kernel, so that even the first cell to be run gets advice."""

if "IPython" in __import__("sys").modules:
    __import__("course.chapters.mishaps").chapters.mishaps.watch_for_mishaps(get_ipython())  # type: ignore[name-defined]  # noqa: F821
