"""Finding a small object in whole frames: the network, its training, its scores and its run."""
