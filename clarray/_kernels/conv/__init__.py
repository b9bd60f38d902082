"""Sliding windows: the loaders that make a product conv3d, and col2im and correlate."""
