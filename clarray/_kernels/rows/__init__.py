"""Kernels with several results, and with folds along rows."""
