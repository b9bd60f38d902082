"""The real and imaginary parts of an array, as views."""

from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._types.dtypes import part_dtype
from clarray._types.records import record_of


def real_part(x: A) -> A:
    """Return a view of the real parts of `x`."""
    return _part(x, 0) if record_of(x.dtype).is_complex else x


def imaginary_part(x: A) -> A:
    """Return a view of the imaginary parts of `x`, which are read-only zeros if it is real."""
    if record_of(x.dtype).is_complex:
        return _part(x, 1)
    zero = copying.full("imag", type(x), (), 0, x.dtype, x._device)
    return zero._view(x.shape, (0,) * x.ndim, writeable=False)


def _part(x: A, index: int) -> A:
    strides = tuple(2 * stride for stride in x._layout.strides)
    return x._view(x.shape, strides, 2 * x._offset + index, part_dtype(x.dtype))
