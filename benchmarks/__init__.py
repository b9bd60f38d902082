"""clarray's speed, start-up and memory, measured against its targets."""
