"""Exercises: write each backward pass yourself, and have it checked."""
