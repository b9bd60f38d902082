"""`compile`: tracing a function once, and replaying it."""
