"""A run: its settings, and the files in its folder."""
