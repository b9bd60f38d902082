"""The public functions, by topic: the standard's and NumPy's side by side."""
