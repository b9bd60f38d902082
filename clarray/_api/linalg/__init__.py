"""The products of the main namespace."""
