"""Matrix products and convolutions, and their tile sizes."""
