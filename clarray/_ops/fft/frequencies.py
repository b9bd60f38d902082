"""The frequencies of a Fourier transform's terms, and their order."""

from typing import Any

from clarray._ops.core.base import A
from clarray._ops.core.promotion import default_float, kernel_scalar, requested_dtype
from clarray._ops.creation import ranges
from clarray._ops.shape import joining
from clarray._runtime.device import Device
from clarray._types.dtypes import DTypeLike, to_dtype
from clarray._types.layout import Axes, to_axis, to_integer, to_integers
from clarray._types.records import record_of


def frequencies(
    function: str, cls: type[A], n: Any, d: Any, dtype: DTypeLike, device: Device, signed: bool
) -> A:
    """Return the frequencies of all `n` terms if `signed`, and else of the first `n // 2 + 1`."""
    count = to_integer(function, "n", n)
    held = to_dtype(function, requested_dtype(function, float if dtype is None else dtype, device))
    if not record_of(held).is_float:
        raise TypeError(f"{function}: dtype must be a real floating-point type, not {held}")
    wide = default_float(device)
    spacing = float(kernel_scalar(function, d, wide))
    if count < 1 or spacing == 0:
        raise ValueError(f"{function}: needs n of at least 1 and d other than 0, not {n} and {d}")
    terms, turn = (count, (count + 1) // 2) if signed else (count // 2 + 1,) * 2
    return ranges.wrapped_multiples(cls, terms, turn, 1 / (count * spacing), held, device)


def shift(function: str, x: A, axes: Axes, direction: int) -> A:
    """Roll `x` by half of each of `axes`, forwards or backwards."""
    named = range(x.ndim) if axes is None else to_integers(function, "axes", axes)
    rolled = [to_axis(function, axis, x.ndim) for axis in named]
    return joining.roll(x, [direction * (x.shape[axis] // 2) for axis in rolled], rolled)
