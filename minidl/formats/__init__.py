"""The files that a model is written to: Keras's archive, its weights, and exports."""
