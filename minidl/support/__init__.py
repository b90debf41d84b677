"""Plumbing that every part shares: Keras's option rules, seeds, files and the terminal."""
