"""The scalar operations of `clarray.nn`. Their code is in `scalar/real_activations.cl`."""

from clarray._kernels.codegen.scalar_ops import XY, ScalarOp, X

GELU = ScalarOp("gelu", X, real="real_gelu(x)")
TANH_GELU = ScalarOp("tanh_gelu", X, real="real_tanh_gelu(x)")
SILU = ScalarOp("silu", X, real="gated(x, real_expit(x))")
LEAKY_RELU = ScalarOp("leaky_relu", XY, real="x < 0.0 ? x * y : x")
