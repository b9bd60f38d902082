"""The fold of average pooling on codes."""

from clarray._kernels.codegen import quantized
from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.quantized import DIVIDE_TO_EVEN, Scalars
from clarray._kernels.codegen.scalar_ops import ADD, CLIP, MULTIPLY
from clarray._kernels.pool.pool import WindowFold
from clarray._types.dtypes import FLOAT32, INT32, INT64, DType
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of

# From this many steps of the result to one of the input, a mean needs more than 16 fraction bits,
# and one of 4 steps saturates.
_MAGNIFYING_RATIO = 2**14


def mean_fold(
    function: str, scalars: Scalars, dtype: QuantizedDType, taps: int, result: DType
) -> WindowFold:
    """Return the fold that sums steps exactly, and divides in integers with spare fraction bits."""
    held = INT32 if taps * 256**dtype.itemsize < 2**31 else INT64
    total = variable("product", held)
    pixel = quantized.centre(scalars, variable("a", dtype.storage), dtype)
    ratio = dtype.scale / result.scale if isinstance(result, QuantizedDType) else 0
    magnifies = ratio >= _MAGNIFYING_RATIO
    # A rescale takes terms of up to 32 bits; a float has use for more.
    fineness = (
        2**29 if magnifies else 2**31 if held == INT32 and record_of(result).is_float else 2**16
    )
    wide_total = _within(cast(total, INT64), 2**33) if magnifies else cast(total, INT64)
    fine_total = apply(MULTIPLY, wide_total, constant(fineness, INT64))
    summary = apply(DIVIDE_TO_EVEN, fine_total, variable("count", INT64))
    summary = _within(summary, 2**31) if magnifies else summary
    mean = variable("product", INT64)
    if isinstance(result, QuantizedDType):
        epilogue = quantized.rescale(function, scalars, [mean], [ratio / fineness], result)
    else:
        steps = apply(MULTIPLY, cast(mean, FLOAT32), constant(1 / fineness, FLOAT32))
        epilogue = apply(MULTIPLY, steps, scalars.new(dtype.scale, FLOAT32))
    return WindowFold(apply(ADD, total, cast(pixel, held)), 0, epilogue, summary)


def _within(x: Expression, limit: int) -> Expression:
    return apply(CLIP, x, constant(-limit, INT64), constant(limit, INT64))
