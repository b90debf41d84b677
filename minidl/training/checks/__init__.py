"""The guards: each finds a mistake before it wastes a run, and says how to mend it."""
