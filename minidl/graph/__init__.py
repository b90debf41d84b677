"""Symbols, the graphs that calls on them record, and the walk back through those graphs."""
