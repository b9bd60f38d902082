"""The fold of average pooling on codes."""

from clarray._dtypes import FLOAT32, INT32, INT64, DType
from clarray._kernels import quantized
from clarray._kernels.expression import apply, cast, constant, variable
from clarray._kernels.quantized import DIVIDE_TO_EVEN, Scalars
from clarray._kernels.scalar_ops import ADD, MULTIPLY
from clarray._kernels.sliding.pool import WindowFold
from clarray._quantized import QuantizedDType


def mean_fold(
    function: str, scalars: Scalars, dtype: QuantizedDType, taps: int, result: DType
) -> WindowFold:
    """Return the fold that sums steps exactly, and divides in integers with spare fraction bits."""
    held = INT32 if taps * 256**dtype.itemsize < 2**31 else INT64
    total = variable("product", held)
    pixel = quantized.centre(scalars, variable("a", dtype.storage), dtype)
    # A rescale takes terms of up to 32 bits; a float has use for more.
    fineness = 2**31 if held == INT32 and result.kind == "f" else 2**16
    fine_total = apply(MULTIPLY, cast(total, INT64), constant(fineness, INT64))
    summary = apply(DIVIDE_TO_EVEN, fine_total, variable("count", INT64))
    mean = variable("product", INT64)
    if isinstance(result, QuantizedDType):
        ratio = dtype.scale / result.scale / fineness
        epilogue = quantized.rescale(function, scalars, [mean], [ratio], result)
    else:
        steps = apply(MULTIPLY, cast(mean, FLOAT32), constant(1 / fineness, FLOAT32))
        epilogue = apply(MULTIPLY, steps, scalars.new(dtype.scale, FLOAT32))
    return WindowFold(apply(ADD, total, cast(pixel, held)), 0, epilogue, summary)
