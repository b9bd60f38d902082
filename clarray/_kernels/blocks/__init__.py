"""Matrices of 4- or 8-bit codes, with a scale and a zero point for each group of a row."""
