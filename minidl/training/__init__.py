"""Models, and the loops that train, score and run them."""
