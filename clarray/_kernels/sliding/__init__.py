"""Sliding windows: their geometry, pooling and col2im."""
