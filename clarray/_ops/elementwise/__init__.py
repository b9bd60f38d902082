"""Applying scalar operations to arrays, and what ufuncs add to that."""
