"""Exercises: build a framework of your own, and have each piece checked.

In a notebook or a script:

    from lessons import exercises

    exercises.start("my-exercises")                   # writes the files that are not there yet
    exercises.check("dense", folder="my-exercises")   # checks your file
    exercises.show("dense")                           # prints the task and the code to start from
    exercises.check("dense", Dense)                   # checks a class or function from a cell
    exercises.hint("dense")
"""

from lessons.exercises.notebook import check, hint, show, start

__all__ = ["check", "hint", "show", "start"]
