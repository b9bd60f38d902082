"""Factorizations of small matrices, in batches."""
