"""The ways in which people arrange labelled images. `decision.read_layout` tells them apart."""
