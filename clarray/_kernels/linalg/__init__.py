"""Factorizations of stacks of matrices, and the solutions that follow from them."""
