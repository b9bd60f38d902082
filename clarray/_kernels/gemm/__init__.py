"""The product kernels, behind matmul, addmm and the convolutions, and their tile sizes."""
