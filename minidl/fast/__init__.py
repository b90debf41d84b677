"""Compiled stand-ins for the layers. `plan.py` says which; nothing else needs reading first."""
