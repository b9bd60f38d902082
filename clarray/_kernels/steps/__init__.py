"""Runs of small operations as one launch."""
