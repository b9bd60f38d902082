"""Views, and joining, padding and repeating."""
