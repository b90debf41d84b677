"""Compiled stand-ins for the layers. `rules.py` says which; nothing else needs reading first."""
