"""softmax, convolutions, pooling, col2im and im2col."""
