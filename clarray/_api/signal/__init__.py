"""Sampled signals: convolving, windowing, interpolating and integrating."""
