"""Putting a border around an array."""

from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._layout import to_shape
from clarray._ops import copying, gathering, host, views
from clarray._ops.base import A

_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def pad(x: A, pad_width: Any, mode: Any, constant_values: Any) -> A:
    """Return a copy of `x` in C order, with a border on each axis; later axes fill the corners."""
    if mode not in _MODES:
        raise ValueError(f"pad: mode {mode!r} is not one of {', '.join(map(repr, _MODES))}")
    given = _pairs("pad_width", pad_width, x.ndim)
    if given.dtype.kind not in "iu":
        raise TypeError(f"pad: pad_width must be integers, not {pad_width!r}")
    if (given < 0).any():
        raise ValueError(f"pad: pad_width {pad_width!r} has a negative width")
    widths = given.tolist() if x.ndim else []
    shape = to_shape("pad", [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)])
    if mode != "constant":
        if constant_values is not None:
            raise ValueError(f"pad: constant_values has no use in mode {mode!r}")
        return _with_repeats(x, widths, mode)
    values = _pairs("constant_values", 0 if constant_values is None else constant_values, x.ndim)
    out = inside = copying.empty(type(x), shape, x.dtype, x._device)
    for axis in reversed(range(x.ndim)):
        (before, after), (first, last) = widths[axis], values[axis].tolist()
        copying.fill("pad", views.narrow(inside, axis, 0, before), first)
        copying.fill("pad", views.narrow(inside, axis, shape[axis] - after, after), last)
        inside = views.narrow(inside, axis, before, x.shape[axis])
    copying.transfer(inside, x)
    return out


def _with_repeats(x: A, widths: list[list[int]], mode: Any) -> A:
    """Pick the elements that padding each axis's own indices names."""
    padded = x
    for axis, (size, pair) in enumerate(zip(x.shape, widths, strict=True)):
        if not any(pair):
            continue
        if size == 0:
            raise ValueError(f"pad: mode {mode!r} cannot extend axis {axis} of shape {x.shape}")
        indices = np.pad(np.arange(size, dtype=np.int64), pair, mode)
        picks = host.upload("pad", type(x), indices, None, x._device)
        padded = gathering.select(padded, picks, axis).read()
    return copying.copy(x) if padded is x else padded


def _pairs(what: str, given: Any, rank: int) -> npt.NDArray[Any]:
    try:
        return np.broadcast_to(np.asarray(given), (rank, 2) if rank else np.shape(given))
    except ValueError:
        raise ValueError(
            f"pad: {what} must be a number, a (before, after) pair, or a pair for each of the "
            f"{rank} axes, not {given!r}"
        ) from None
