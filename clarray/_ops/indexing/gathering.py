"""Reading and writing the elements that arrays of indices pick."""

from typing import Any, Generic, NamedTuple

import numpy as np

from clarray._graph.trace import current_trace
from clarray._graph.unplanned import put_off
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, constant, variable
from clarray._kernels.indexing.visit import NOWHERE, plan_move
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import bounds, copying, host
from clarray._ops.core.base import A, Array, same_device
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import elementwise, evaluate
from clarray._ops.indexing import late_errors
from clarray._ops.indexing.late_errors import Check, Complaint
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.layout import broadcast_shapes, ceil_div, to_axis, to_shape
from clarray._types.records import record_of
from clarray._types.sizes import derive

_INDEX = variable("x0", dtypes.INT64)
# How far an index is from the end of the axis that it counts from.
_DEPTH = apply(
    scalar_ops.WHERE,
    apply(scalar_ops.LESS, _INDEX, constant(0, dtypes.INT64)),
    apply(scalar_ops.BITWISE_INVERT, _INDEX),
    _INDEX,
)
_WRAP, _PITCH, _EARLIER = (variable(name, dtypes.INT64) for name in ("wrap", "pitch", "x1"))
_NOWHERE = constant(NOWHERE, dtypes.INT64)
_FROM_FRONT = apply(
    scalar_ops.WHERE,
    apply(scalar_ops.LESS, _INDEX, constant(0, dtypes.INT64)),
    apply(scalar_ops.ADD, _INDEX, _WRAP),
    _INDEX,
)
_ADD_OFFSET = apply(
    scalar_ops.WHERE,
    apply(scalar_ops.EQUAL, apply(scalar_ops.MINIMUM, _INDEX, _EARLIER), _NOWHERE),
    _NOWHERE,
    apply(scalar_ops.MULTIPLY_ADD, _FROM_FRONT, _PITCH, _EARLIER),
)
# Kernels read indices of these dtypes as they are. Any other is not worth a program of its own.
PICK_DTYPES = frozenset({dtypes.INT64, dtypes.INT32, dtypes.UINT32})
# Looking through this many indices takes about as long as a wait does.
_PICKS_PER_WAIT = 1 << 15


class NotIntegersError(TypeError, IndexError):
    """Indices of a wrong dtype, for which NumPy raises now one of these errors, now the other."""


class Selection(NamedTuple, Generic[A]):
    """The elements that lie `picks * pitch` past those of `base`. A pick may be NOWHERE."""

    # A view with the shape of the selection, which stays put along the axes that are indexed.
    base: A
    # They broadcast to `base`. They are int64, but for those that are only read or written through.
    picks: A
    # What is added to a negative pick.
    wrap: int
    pitch: int
    # A bound on `picks * pitch`.
    reach: int

    def read(self, check: Check | None = None) -> A:
        """Return a copy of the elements, in C order. The kernel makes any `check` of the picks."""
        base = self.base
        out = copying.empty(type(base), base.shape, base.dtype, base._device)
        self._move(False, base, out, False, check)
        return out

    def write(self, values: Array, in_order: bool = False, check: Check | None = None) -> None:
        """Set the elements to `values`, which have their dtype and broadcast to them.

        An element that is picked twice must get the same value both times, unless the device is
        a CPU and one core writes `in_order`.
        """
        self._move(True, values, self.base, in_order, check)

    def checked(self, check: Check | None) -> "Selection[A]":
        """Return the selection with int64 picks, NOWHERE for those that fail `check`."""
        return self._replace(picks=late_errors.checked(self.picks, self.wrap, check))

    def sort_keys(self, narrow: bool = False) -> tuple[A, int]:
        """Return a new vector of the picks, from the front, and how many bytes tell them apart.

        If they may be `narrow`, they are int32 where that holds them, with its least for NOWHERE.
        """
        picks, bits = self.picks, (self.wrap - 1 if self.wrap else self.reach).bit_length()
        dtype = dtypes.INT32 if narrow and bits < 32 else dtypes.INT64
        keys = copying.empty(type(picks), picks.shape, dtype, picks._device)
        least = constant(dtypes.lowest(dtype), dtypes.INT64)
        key = apply(scalar_ops.WHERE, apply(scalar_ops.EQUAL, _INDEX, _NOWHERE), least, _FROM_FRONT)
        evaluate("keys", key, keys, x0=picks, wrap=np.int64(self.wrap))
        # Only the highest byte tells NOWHERE from 0.
        key_bytes = dtype.itemsize if late_errors.are_wanted() else max(1, ceil_div(bits, 8))
        return views.reshape("indexing", keys, keys.size), key_bytes

    def _move(
        self, scatters: bool, x: Array, out: Array, in_order: bool, check: Check | None
    ) -> None:
        if not out.size:
            self.checked(check)
            return
        lowest, more = check or (None, {})
        layouts = x._layout, self.picks._layout, out._layout
        steps = self.wrap, self.pitch, self.reach
        plan = put_off(plan_move, x._device._traits, scatters, *layouts, *steps, in_order, lowest)
        run(x._device, plan, {"x0": x, "picks": self.picks, "out": out, **more})


def add_offsets(out: A, picks: A, wrap: int, pitch: int, earlier: A | np.int64) -> None:
    """Set `out` to `earlier` plus the offsets of `picks`, or to NOWHERE where either is that."""
    scalars = {"wrap": derive(np.int64, wrap), "pitch": derive(np.int64, pitch)}
    evaluate("offsets", _ADD_OFFSET, out, x0=picks, x1=earlier, **scalars)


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
    if mode != "raise":
        return select(x, picks_by_mode("take", picks, axis, x.shape[axis], mode), axis).read()
    picks, check = picks_and_check(picks, axis, x.shape[axis], "take: ")
    return select(x, picks, axis).read(check)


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
    picks, check = picks_and_check(picks, axis, x.shape[axis], f"{function}: ")
    return select_along(x, views.broadcast_to(function, picks, shape), axis).read(check)


def along_axis(function: str, x: A, axis: int | None) -> tuple[A, int]:
    """Return `x` and `axis` counted from the front, or for None the flattened array and 0."""
    if axis is None or x.ndim == 0:
        x = views.reshape(function, x, x.size)
    return x, to_axis(function, 0 if axis is None else axis, x.ndim)


def as_index(function: str, x: A, values: Any) -> A:
    """Return an array as it is, and upload anything else to the device of `x`."""
    array = host.as_array(function, type(x), values, x._device)
    is_listed = type(values) is list and not host.arrays_in(values)
    if (is_listed or type(values) is np.ndarray) and bounds.of(array) is None:
        bounds.learn_from(array, np.asarray(values), is_index=True)
        if array.dtype == dtypes.BOOL and (trace := current_trace()):
            trace.counts[array._memory.loan] = int(np.count_nonzero(values))
    return array


def as_integers(function: str, what: str, x: A, values: Any, or_bools: bool = False) -> A:
    """Return `values` as an array on the device of `x`, which must hold integers, `or_bools`."""
    array = as_index(function, x, values)
    same_device(function, x, array)
    if array.size == 0 and not hasattr(values, "dtype"):
        return copying.empty(type(x), array.shape, dtypes.INT64, x._device)
    record = record_of(array.dtype)
    if not (record.is_whole if or_bools else record.is_integer):
        raise NotIntegersError(f"{function}: {what} must be integers, not {array.dtype}")
    return array


def checked_picks(indices: A, axis: int, size: int, prefix: str = "") -> A:
    """Return integer `indices` as int64 that suit an axis of `size`, or are NOWHERE."""
    picks, check = picks_and_check(indices, axis, size, prefix)
    return late_errors.checked(picks, size, check)


def starts_within(indices: A, axis: int, size: int, prefix: str) -> A:
    """Return `indices` as int64, of which none may count from the end. Any bad one becomes 0."""
    if late_errors.are_wanted() and size and indices.size:
        picks, check = picks_and_check(indices, axis, size, prefix)
        picks = late_errors.checked(picks, size, check and check._replace(lowest=0))
        return elementwise(type(picks), scalar_ops.MAXIMUM, picks, 0)
    picks = copying.cast(indices, dtypes.INT64)
    if (worst := _unnatural(picks, size)) is not None:
        raise out_of_range(
            worst % 2**64 if indices.dtype == dtypes.UINT64 else worst, axis, size, prefix
        )
    return picks


def _unnatural(picks: Array, size: int) -> int | None:
    """Return one of some int64 that is negative or not below `size`. Wait, unless that is known."""
    limits = bounds.of(picks)
    if not picks.size or (limits and limits[0] >= 0 and limits[1] < size):
        return None
    known = bounds.facts(picks)
    # As uint64, a negative index is larger than any other.
    worst = host.download(reductions.max_or_min(picks._as(dtypes.UINT64), None, False, True))
    if worst.item() >= size:
        return worst.view(dtypes.INT64).item()
    bounds.learn(picks, 0, worst.item(), known)
    return None


def picks_and_check(indices: A, axis: int, size: int, prefix: str = "") -> tuple[A, Check | None]:
    """Return integer `indices` in one of PICK_DTYPES, having seen that they suit an axis of `size`.

    A compiled function cannot wait for that, so it gets the check that a kernel has to make.
    """
    is_unsigned, check = indices.dtype == dtypes.UINT64, None
    if indices.size and late_errors.are_wanted():
        complaint = derive(_complaint, axis, size, prefix, is_unsigned)
        check = late_errors.check_for(indices._device, complaint, 0 if is_unsigned else -size)
    elif indices.size:
        check_now(indices, axis, size, prefix)
    if indices.dtype in PICK_DTYPES:
        return indices, check
    return indices._as(dtypes.INT64) if is_unsigned else copying.cast(indices, dtypes.INT64), check


def _complaint(axis: int, size: int, prefix: str, is_unsigned: bool) -> Complaint:
    return Complaint(IndexError, str(out_of_range("{}", axis, size, prefix)), is_unsigned)


def check_now(indices: Array, axis: int, size: int, prefix: str = "") -> None:
    """Raise unless some integers suit an axis of `size`. Wait, if the host does not know that."""
    limits = bounds.of(indices)
    if limits and -size <= limits[0] and limits[1] < size:
        return
    known, whole = bounds.facts(indices), indices._owner
    known.looks += 1
    # A loop may take one stretch of an array after another. Once, look at all of it.
    is_due = known.looks == max(2, whole.size // _PICKS_PER_WAIT)
    if is_due and whole.dtype == indices.dtype and whole._memory is indices._memory:
        most = _deepest(whole)
        bounds.learn(whole, ~most, most, known)
        if most < size and bounds.of(indices):
            return
    if (most := _deepest(indices)) >= size:
        given = np.ravel(host.download(indices))
        raise out_of_range(given[(given < -size) | (given >= size)][0], axis, size, prefix)
    bounds.learn(indices, ~most, most, known)


def _deepest(indices: Array) -> int:
    """Wait, and return how far any index is from the end of the axis that it counts from."""
    if indices.dtype == dtypes.UINT64:
        depth = variable("x0", dtypes.UINT64)
    else:
        indices, depth = copying.cast(indices, dtypes.INT64), _DEPTH
    fold = plain_fold(scalar_ops.MAXIMUM, depth.dtype, 0)
    axes = tuple(range(indices.ndim))
    deepest = reductions.reduce("check indices", fold, depth, axes, False, depth.dtype, x0=indices)
    return host.download(deepest).item()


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
    complaint = Complaint(ValueError, f"{function}: index {{}} is out of range for size {size}")
    if late_errors.are_wanted():
        return late_errors.checked(picks, size, late_errors.check_for(picks._device, complaint, 0))
    if (worst := _unnatural(picks, size)) is not None:
        raise complaint.about(worst)
    return picks


def out_of_range(index: int | str, axis: int, size: int, prefix: str = "") -> IndexError:
    """Return the error for an index that an axis does not have."""
    return IndexError(
        f"{prefix}index {index} is out of range for axis {axis}, which has size {size}"
    )
