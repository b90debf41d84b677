"""From a folder of photos to a model and an honest report."""
