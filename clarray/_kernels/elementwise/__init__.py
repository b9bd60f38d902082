"""Elementwise work, transposes and ramps."""
