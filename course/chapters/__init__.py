"""What each chapter needs behind the page, in a folder named as its notebook is.

    checks.py   its exercises' answers and hints, as `EXERCISES`. Look only when you are stuck.
    figures.py  its own figures and widgets
    studies.py  its recorded experiments, as `STUDIES`

Nothing lists these folders. What several chapters share is in `course.views` and
`course.experiments`.
"""
