"""What operations mean: validation, promotion, broadcasting, overlap and allocation."""
