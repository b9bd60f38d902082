"""The operators, with a module for each family. Importing a module enters its operators."""

from clarray.onnx._operators import (  # noqa: F401
    control,
    convolution,
    elementwise,
    indexing,
    layers,
    microsoft,
    quantized,
    random,
    recurrent,
    reduce,
    sampling,
    shape,
    signal,
)
from clarray.onnx._operators.table import OPERATORS

__all__ = ["BY_DEFINITION", "OPERATORS"]

# ONNX defines these as functions of other operators. That definition runs if the table has no
# entry, or if the entry declines.
BY_DEFINITION = {
    "AffineGrid",
    "Attention",
    "BlackmanWindow",
    "CausalConvWithState",
    "CenterCropPad",
    "GeGLU",
    "GroupedMatMul",
    "HammingWindow",
    "HannWindow",
    "LinearAttention",
    "LogCumSumExp",
    "MeanVarianceNormalization",
    "NegativeLogLikelihoodLoss",
    "Pack",
    "SoftmaxCrossEntropyLoss",
    "SwiGLU",
    "Unpack",
}
