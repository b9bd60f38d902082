"""Operations on arrays of quantized dtypes."""
