"""Finding what is wrong with a folder of photos."""
