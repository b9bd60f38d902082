"""Sparing Python's `max`, `min`, `any` and `all` a wait for each element of a vector."""

from collections.abc import Iterator

from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing.basic_indexing import get_item
from clarray._ops.reduce import reductions
from clarray._types import dtypes
from clarray._types.records import record_of

# Reading fewer elements takes less time than building a reduction may.
_LEAST_LENGTH = 256


def can_search(x: Array) -> bool:
    """Tell whether `x` is a long vector of numbers that have an order."""
    return x.ndim == 1 and x.size >= _LEAST_LENGTH and not record_of(x.dtype).is_complex


def deciding(consumer: str, x: A) -> Iterator[A]:
    """Yield what gives the built-in `consumer` the result that all the elements would."""
    if consumer in ("any", "all"):
        yield reductions.all_or_any(x, None, False, consumer == "all")
        return
    # No element replaces a first that is NaN, and no later NaN replaces any.
    yield get_item(x, 0)
    values, largest = copying.dequantized(x), consumer == "max"
    if record_of(values.dtype).is_inexact:
        worst = dtypes.lowest(values.dtype) if largest else dtypes.highest(values.dtype)
        is_number = elementwise(type(x), scalar_ops.EQUAL, values, values)
        values = elementwise(type(x), scalar_ops.WHERE, is_number, values, worst)
    yield get_item(x, reductions.argmax_or_argmin(values, None, False, largest))
