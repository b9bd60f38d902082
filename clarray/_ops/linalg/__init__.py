"""Products, factorizations and norms."""
