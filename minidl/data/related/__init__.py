"""Finding the images that belong on one side of a split."""
