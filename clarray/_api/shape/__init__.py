"""Reshaping, joining, splitting and padding."""
