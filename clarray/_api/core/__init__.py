"""Constants, dtypes, and questions about arrays and devices."""
