"""What every family shares: scalar operations, expressions, access, cursors and lines."""
