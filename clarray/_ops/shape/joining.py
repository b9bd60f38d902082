"""Operations that copy whole blocks of arrays into a new one."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from clarray._ops.core import copying, delivery, orders
from clarray._ops.core.base import A
from clarray._ops.core.promotion import on_device, requested_dtype
from clarray._ops.core.remembering import remembered
from clarray._ops.shape import views
from clarray._types.dtypes import DType, DTypeLike, common_dtype
from clarray._types.layout import Axes, dense, dense_strides, to_axis, to_integers, to_shape

_MOST_REMEMBERED = 16


def concat(function: str, arrays: Sequence[A], axis: int | None, dtype: DType | None = None) -> A:
    """Join arrays of one device along `axis`, in the memory order they share, or end to end."""
    _check_some(function, arrays)
    join = _remembered_concat if len(arrays) <= _MOST_REMEMBERED else _concat
    return join(function, axis, dtype, *arrays)


def _concat(function: str, axis: int | None, dtype: DType | None, *arrays: A) -> A:
    if axis is None:
        out = _common(function, arrays, [sum(x.size for x in arrays)], dtype, None)
        starts = itertools.accumulate((x.size for x in arrays), initial=0)
        for x, start in zip(arrays, starts, strict=False):
            copying.transfer(out._view(x.shape, dense_strides(x.shape), start), x)
        return out
    first = arrays[0].shape
    if not first:
        raise ValueError(f"{function}: 0-d arrays have no axis to be joined along")
    axis = to_axis(function, axis, len(first))
    before, after = first[:axis], first[axis + 1 :]
    for x in arrays:
        if (x.ndim, x.shape[:axis], x.shape[axis + 1 :]) != (len(first), before, after):
            raise ValueError(f"{function}: shapes {first} and {x.shape} differ outside axis {axis}")
    lengths = [x.shape[axis] for x in arrays]
    out = _common(
        function, arrays, [*before, sum(lengths), *after], dtype, orders.shared_order(arrays)
    )
    for x, start in zip(arrays, itertools.accumulate(lengths, initial=0), strict=False):
        copying.transfer(views.narrow(out, axis, start, x.shape[axis]), x)
    return out


_remembered_concat = remembered(_concat)


def stack(function: str, arrays: Sequence[A], axis: int, dtype: DType | None = None) -> A:
    """Join arrays of one device and one shape along a new axis."""
    _check_some(function, arrays)
    first = arrays[0].shape
    for x in arrays:
        if x.shape != first:
            raise ValueError(f"{function}: shapes {first} and {x.shape} are not the same")
    axis = to_axis(function, axis, len(first) + 1)
    return concat(function, [views.insert_axes(x, (axis,)) for x in arrays], axis, dtype)


def join(
    function: str,
    joiner: Callable[[str, Sequence[A], Any, DType | None], A],
    arrays: Sequence[A],
    axis: int | None,
    out: A | None,
    dtype: DTypeLike,
    casting: str,
) -> A:
    """Call `concat` or `stack` with the `out`, `dtype` and `casting` that a user gave."""
    _check_some(function, arrays)
    if out is not None:
        if dtype is not None:
            raise TypeError(f"{function}: takes out or dtype, but not both")
        delivery.check_out(function, type(arrays[0]), out)
        dtype = out.dtype
    if dtype is not None:
        dtype = requested_dtype(function, dtype, arrays[0]._device)
    result = joiner(function, arrays, axis, dtype)
    if dtype is not None or casting != "same_kind":
        for x in arrays:
            delivery.check_promotion(function, x, result.dtype, casting)
    return delivery.deliver(function, result, out)


@remembered
def roll(x: A, shift: Any, axis: Axes) -> A:
    """Shift elements along `axis`, or in the flattened array; those that fall off come round."""
    if axis is None:
        return views.reshape("roll", roll(views.reshape("roll", x, -1), shift, 0), x.shape)
    shifts = to_integers("roll", "shift", shift)
    axes = [to_axis("roll", each, x.ndim) for each in to_integers("roll", "axis", axis)]
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    if len(shifts) != len(axes):
        raise ValueError(f"roll: shift {shift} and axis {axis} have different lengths")
    out = orders.empty_like(x, "K")
    blocks = [(out, x)] if x.size else []
    for each in set(axes):
        size = x.shape[each]
        total = sum(by for by, along in zip(shifts, axes, strict=True) if along == each)
        moved = total % max(size, 1)
        blocks = [
            (views.narrow(target, each, to, length), views.narrow(source, each, start, length))
            for target, source in blocks
            for to, start, length in ((moved, 0, size - moved), (0, size - moved, moved))
            if length
        ]
    for target, source in blocks:
        copying.transfer(target, source)
    return out


def tile(x: A, repetitions: Any) -> A:
    """Repeat the whole of `x` along each axis; the shorter of the two shapes gains leading ones."""
    counts = to_integers("tile", "repetitions", repetitions)
    if any(count < 0 for count in counts):
        raise ValueError(f"tile: repetitions {counts} has a negative count")
    counts = (1,) * (x.ndim - len(counts)) + counts
    x = views.insert_axes(x, tuple(range(len(counts) - x.ndim)))
    pairs = list(zip(counts, x.shape, strict=True))
    shape = to_shape("tile", [count * size for count, size in pairs])
    out = copying.empty(type(x), shape, x.dtype, x._device)
    split = tuple(itertools.chain.from_iterable(pairs))
    spread = views.insert_axes(x, tuple(range(0, len(split), 2)))
    copying.transfer(out._view(split, dense_strides(split)), spread)
    return out


def _check_some(function: str, arrays: Sequence[A]) -> None:
    if not arrays:
        raise ValueError(f"{function}: needs at least one array")


def _common(
    function: str,
    arrays: Sequence[A],
    shape: Sequence[int],
    dtype: DType | None,
    order: list[int] | None,
) -> A:
    """Return an uninitialised array of `dtype`, or else of the one that `arrays` promote to."""
    device = arrays[0]._device
    if dtype is None:
        dtype = on_device(common_dtype(function, *dict.fromkeys(x.dtype for x in arrays)), device)
    return arrays[0]._allocate(device, dense(to_shape(function, shape), dtype, order))
