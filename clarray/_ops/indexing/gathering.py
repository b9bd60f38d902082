"""Reading and writing the elements that arrays of indices pick."""

from typing import Any, Generic, NamedTuple

import numpy as np

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, constant, variable
from clarray._kernels.indexing.visit import plan_move
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array, same_device
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.layout import broadcast_shapes, to_axis, to_shape
from clarray._types.records import record_of

_INDEX = variable("x0", dtypes.INT64)
# How far an index is from the end of the axis that it counts from.
_DEPTH = apply(
    scalar_ops.WHERE,
    apply(scalar_ops.LESS, _INDEX, constant(0, dtypes.INT64)),
    apply(scalar_ops.BITWISE_INVERT, _INDEX),
    _INDEX,
)


class NotIntegersError(TypeError, IndexError):
    """Indices of a wrong dtype, for which NumPy raises now one of these errors, now the other."""


class Selection(NamedTuple, Generic[A]):
    """The elements that lie `picks * pitch` past those of `base`. Nothing checks the picks."""

    # A view with the shape of the selection, which stays put along the axes that are indexed.
    base: A
    # int64, and they broadcast to `base`.
    picks: A
    # What is added to a negative pick.
    wrap: int
    pitch: int
    # A bound on `picks * pitch`.
    reach: int

    def read(self) -> A:
        """Return a copy of the elements, in C order."""
        base = self.base
        out = copying.empty(type(base), base.shape, base.dtype, base._device)
        self._move(False, base, out)
        return out

    def write(self, values: Array, in_order: bool = False) -> None:
        """Set the elements to `values`, which have their dtype and broadcast to them.

        An element that is picked twice must get the same value both times, unless the device is
        a CPU and one core writes `in_order`.
        """
        self._move(True, values, self.base, in_order)

    def _move(self, scatters: bool, x: Array, out: Array, in_order: bool = False) -> None:
        layouts = x._layout, self.picks._layout, out._layout
        plan = plan_move(
            x._device._traits, scatters, *layouts, self.wrap, self.pitch, self.reach, in_order
        )
        run(x._device, plan, {"x0": x, "picks": self.picks, "out": out})


def select(x: A, picks: A, axis: int = 0) -> Selection[A]:
    """Select `x[..., picks, ...]`, with valid int64 `picks` in the place of `axis`."""
    sizes, steps = x._layout[:2]
    shape = (*sizes[:axis], *picks.shape, *sizes[axis + 1 :])
    base = x._view(shape, (*steps[:axis], *(0,) * picks.ndim, *steps[axis + 1 :]))
    picks = views.insert_axes(picks, tuple(range(picks.ndim, len(shape) - axis)))
    return Selection(base, picks, sizes[axis], steps[axis], x._layout.reach)


def select_along(x: A, picks: A, axis: int) -> Selection[A]:
    """Select valid int64 `picks` from each line along `axis`; `x` broadcasts on the others."""
    line_starts = x._layout._replace(shape=(*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    base = x._view(picks.shape, line_starts.broadcast(picks.shape).strides)
    return Selection(base, picks, x.shape[axis], x._layout.strides[axis], x._layout.reach)


def take(x: A, indices: Any, axis: int | None, mode: str = "raise") -> A:
    """Return the slices at `indices` along `axis`, or those elements of the flattened array."""
    picks = as_integers("take", "indices", x, indices, or_bools=True)
    x, axis = along_axis("take", x, axis)
    to_shape("take", (*x.shape[:axis], *picks.shape, *x.shape[axis + 1 :]))
    return select(x, picks_by_mode("take", picks, axis, x.shape[axis], mode), axis).read()


def take_along_axis(x: A, indices: Any, axis: int | None) -> A:
    """Return the elements at `indices` in each line along `axis`."""
    function = "take_along_axis"
    picks = as_integers(function, "indices", x, indices)
    x, axis = along_axis(function, x, axis)
    mismatch = ValueError(
        f"{function}: indices of shape {picks.shape} do not suit shape {x.shape}; they need as "
        f"many axes, and all but axis {axis} must broadcast"
    )
    if picks.ndim != x.ndim:
        raise mismatch
    try:
        shape = broadcast_shapes(function, (*x.shape[:axis], 1, *x.shape[axis + 1 :]), picks.shape)
    except ValueError:
        raise mismatch from None
    picks = checked_picks(picks, axis, x.shape[axis], f"{function}: ")
    return select_along(x, views.broadcast_to(function, picks, shape), axis).read()


def along_axis(function: str, x: A, axis: int | None) -> tuple[A, int]:
    """Return `x` and `axis` counted from the front, or for None the flattened array and 0."""
    if axis is None or x.ndim == 0:
        x = views.reshape(function, x, x.size)
    return x, to_axis(function, 0 if axis is None else axis, x.ndim)


def as_integers(function: str, what: str, x: A, values: Any, or_bools: bool = False) -> A:
    """Return `values` as an array on the device of `x`, which must hold integers, `or_bools`."""
    array = host.as_array(function, type(x), values, x._device)
    same_device(function, x, array)
    if array.size == 0 and not hasattr(values, "dtype"):
        return copying.empty(type(x), array.shape, dtypes.INT64, x._device)
    record = record_of(array.dtype)
    if not (record.is_whole if or_bools else record.is_integer):
        raise NotIntegersError(f"{function}: {what} must be integers, not {array.dtype}")
    return array


def checked_picks(indices: A, axis: int, size: int, prefix: str = "") -> A:
    """Return integer `indices` as int64, having waited to see that they suit an axis of `size`."""
    if indices.dtype == dtypes.UINT64:
        picks = views.reinterpret("indexing", indices, dtypes.INT64)
        checked, depth = indices, variable("x0", dtypes.UINT64)
    else:
        picks = copying.cast(indices, dtypes.INT64)
        checked, depth = picks, _DEPTH
    if picks.size == 0:
        return picks
    fold = plain_fold(scalar_ops.MAXIMUM, depth.dtype, 0)
    axes = tuple(range(picks.ndim))
    deepest = reductions.reduce("check indices", fold, depth, axes, False, depth.dtype, x0=checked)
    if host.download(deepest).item() >= size:
        given = np.ravel(host.download(checked))
        raise out_of_range(given[(given < -size) | (given >= size)][0], axis, size, prefix)
    return picks


def picks_by_mode(function: str, indices: A, axis: int, size: int, mode: str) -> A:
    """Return valid int64 picks. Indices out of range "raise", or else "wrap" or "clip"."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f'{function}: mode must be "raise", "wrap" or "clip", not {mode!r}')
    if mode == "raise" or size == 0:
        return checked_picks(indices, axis, size, f"{function}: ")
    cls, picks = type(indices), copying.cast(indices, dtypes.INT64)
    if mode == "wrap":
        return elementwise(cls, scalar_ops.REMAINDER, picks, size)
    picks = elementwise(cls, scalar_ops.MAXIMUM, picks, 0)
    return elementwise(cls, scalar_ops.MINIMUM, picks, size - 1, out=picks)


def natural_picks(function: str, indices: A, size: int, mode: str) -> A:
    """Do as `picks_by_mode` where no index counts from the end, and errors are ValueErrors."""
    if mode != "raise" and size:
        return picks_by_mode(function, indices, 0, size, mode)
    picks = copying.cast(indices, dtypes.INT64)
    if picks.size:
        # As uint64, a negative index is larger than any other.
        worst = host.download(reductions.max_or_min(picks._as(dtypes.UINT64), None, False, True))
        if worst.item() >= size:
            raise ValueError(
                f"{function}: index {worst.view(dtypes.INT64)} is out of range for size {size}"
            )
    return picks


def out_of_range(index: int, axis: int, size: int, prefix: str = "") -> IndexError:
    """Return the error for an index that an axis does not have."""
    return IndexError(
        f"{prefix}index {index} is out of range for axis {axis}, which has size {size}"
    )
