"""Resampling along an axis."""
