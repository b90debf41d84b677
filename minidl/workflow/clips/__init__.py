"""Answers over time: classes smoothed into segments, finds linked into tracks, and drawings."""
