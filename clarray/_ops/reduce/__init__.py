"""Reductions, scans, statistics and histograms."""
