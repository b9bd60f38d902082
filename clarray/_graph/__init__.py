"""Operations are recorded here, then fused, joined into launches, and replayed."""
