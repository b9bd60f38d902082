"""Block-quantized matrices: making them, reading them and multiplying by them."""
