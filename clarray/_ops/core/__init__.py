"""What every operation stands on: the base array, promotion, copies and the host."""
