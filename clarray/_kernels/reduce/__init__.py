"""Reductions, argmax and histograms."""
