"""softmax on codes, and the tables of exponentials that the host makes for it."""

import functools
import math

import numpy as np

from clarray._graph.unplanned import put_off
from clarray._kernels.softmax.quantized_softmax import Counts, plan_quantized_softmax, walks_as_one
from clarray._ops.core import copying, host, remembering
from clarray._ops.core.base import A, Array
from clarray._ops.core.running import run
from clarray._runtime.device import Device
from clarray._types.layout import Shape, dense, dense_like, memory_order
from clarray._types.quantized import FixedPoint, QuantizedDType, split

# A table has 2 KB for 8-bit codes and 512 KB for 16-bit ones.
_CACHED_TABLES = 32
_LONGEST_PIPELINE_LINE = 4096
# With 31 fraction bits: exp(-1/8), a third, and exp(-2**j / 4) for j from 0.
_EXP_OF_EIGHTH = 1895147668
_THIRD = 715827883
_EXP_OF_QUARTERS = (1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)


def softmax(x: A, dtype: QuantizedDType, axes: Shape, beta: float) -> A:
    """Return the softmax over `axes` of `x`, which has `dtype`."""
    if isinstance(dtype, FixedPoint):
        result, bits = dtype, dtype.frac_bits
    else:
        result, bits = type(dtype)(1 / 256, dtype.min_code), 8  # type: ignore[assignment]
    layout = dense_like([x._layout], x.shape, result)
    if x.size == 0:
        return x._allocate(x._device, layout)
    if walks_as_one(x._layout, layout, axes):
        out = x._allocate(x._device, layout)
    else:
        # The result brings the axes together, and is its own input.
        order = sorted(memory_order(layout), key=lambda axis: axis in axes)
        out = x._allocate(x._device, dense(x.shape, result, order))
        copying.transfer(out._codes, x._codes)
        x = out

    length = math.prod(x.shape[axis] for axis in axes)
    rate = float(np.float32(beta)) * dtype.scale
    pipeline = dtype is not result and length <= _LONGEST_PIPELINE_LINE and rate * 2**26 > 1
    precision = None if pipeline else 62 - max(16, (length - 1).bit_length())
    table = remembering.table(_table, x._device, rate, 256**dtype.itemsize, precision)
    counts = Counts(bits, result.zero_point, result.max_code, pipeline, descending=rate < 0)
    traits = x._device._traits
    plan = put_off(
        plan_quantized_softmax, traits, x._layout.stored, out._layout.stored, axes, counts
    )
    run(x._device, plan, {"x": x, "out": out, "table": table})
    return out


@functools.lru_cache(maxsize=_CACHED_TABLES)
def _table(device: Device, rate: float, codes: int, precision: int | None) -> Array:
    """Return the codes' weights, with `precision` fraction bits, or else as the pipeline has them.

    The last is the weight of the peak; or the first, if `rate` is negative.
    """
    if precision is None:
        weights = np.array(_pipeline_weights(rate, codes))
    else:
        weights = np.rint(np.ldexp(np.exp(-abs(rate) * np.arange(codes)), precision))
    ordered = weights if rate < 0 else weights[::-1]
    return host.upload_table(ordered.astype(np.uint64), device)


def _pipeline_weights(rate: float, codes: int) -> list[int]:
    multiplier, exponent = split(min(rate * 2**26, 2**31 - 1))
    farthest = 31 * 2**26 >> exponent
    return [
        _exp(_times(-distance << exponent, multiplier)) if distance <= farthest else 0
        for distance in range(codes)
    ]


def _exp(x: int) -> int:
    """Return exp(x) with 31 fraction bits, for x <= 0 with 26."""
    if x == 0:
        return 2**31 - 1
    rest = x % 2**24 - 2**24
    quarters = (rest - x) >> 24
    # A quartic about -1/8 covers the last quarter.
    t = 32 * rest + 2**28
    square = _times(t, t)
    higher = _times(_shifted(_times(square, square), 2) + _times(square, t), _THIRD)
    result = _EXP_OF_EIGHTH + _times(_EXP_OF_EIGHTH, t + _shifted(higher + square, 1))
    for bit, factor in enumerate(_EXP_OF_QUARTERS):
        if quarters >> bit & 1:
            result = _times(result, factor)
    return result


def _times(a: int, b: int) -> int:
    return _shifted(a * b, 31)


def _shifted(value: int, bits: int) -> int:
    return (value + (1 << (bits - 1))) >> bits
