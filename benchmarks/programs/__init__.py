"""Ordinary NumPy programs. Each has a `main(size)` that returns its answers by name."""
