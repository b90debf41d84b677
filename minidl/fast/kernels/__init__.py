"""Kernels: the compiled loops over flat arrays."""
