"""Joining recorded operations into fewer kernels."""
