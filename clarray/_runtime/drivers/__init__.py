"""Finding the drivers, and the quirks of each."""
