"""`python -m clarray tune`: finding the fastest tile sizes for a device."""
