"""Reading, writing and finding elements by index."""
