"""One file for each exercise: its task, solution, hints and check. See docs/exercises.md."""
