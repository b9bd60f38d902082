"""Whole programs and small calls, unchanged and compiled, each beside its peers."""
