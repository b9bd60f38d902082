"""Sorting, searching, gathering and scattering."""
