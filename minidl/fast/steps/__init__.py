"""Compiled steps. Each stands in for a chain of layers, and calls kernels."""
