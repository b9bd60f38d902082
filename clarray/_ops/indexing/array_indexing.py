"""Reading and writing through indices that are arrays of integers or bools."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.indexing.visit import NOWHERE, plan_claim
from clarray._ops.core import copying
from clarray._ops.core.base import A, may_overlap
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import gathering, late_errors, masks, searching
from clarray._ops.indexing.gathering import Selection
from clarray._ops.indexing.late_errors import Check
from clarray._ops.indexing.uncounted import Uncounted
from clarray._ops.shape import views
from clarray._ops.sort import sorting
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import (
    MAX_RANK,
    Layout,
    Shape,
    broadcast_shapes,
    broadcasts_to,
    merge_axes,
)

# The largest table, with an entry for each element, that is worth making to find repeated picks.
_MOST_CLAIMS_PER_PICK = 16
_FREE_CPU_CLAIMS = 1 << 16
_FREE_GPU_CLAIMS = 1 << 22
# Up to this, one CPU core writes every pick sooner than all of them find the repeated ones.
_MOST_SERIAL_ELEMENTS_PER_PICK = 16


class ArrayIndex(NamedTuple, Generic[A]):
    """An array in an index, and the axes of a view that it applies to."""

    array: A
    axes: Shape
    # The first of them as the user counts, for errors.
    named_axis: int


class _Picks(NamedTuple, Generic[A]):
    """Indices along one evenly strided run of axes, valid unless they have a check."""

    array: A
    size: int
    stride: int
    check: Check | None = None


def select(view: A, indices: Sequence[ArrayIndex[A]], place: int) -> Selection[A]:
    """Select from `view`. The axes that the indices broadcast to go at `place` among the rest."""
    selection, check = _select(view, indices, place)
    return selection.checked(check)


def _select(
    view: A, indices: Sequence[ArrayIndex[A]], place: int
) -> tuple[Selection[A], Check | None]:
    listed = [
        index._replace(array=searching.flat_nonzero(index.array)) if _is_mask(index) else index
        for index in indices
    ]
    try:
        block = broadcast_shapes("indexing", *(index.array.shape for index in listed))
    except ValueError as error:
        raise IndexError(str(error)) from None
    indexed = [axis for index in indices for axis in index.axes]
    sizes, steps = views.remove_axes(view, tuple(indexed))._layout[:2]
    shape = (*sizes[:place], *block, *sizes[place:])
    if len(shape) > MAX_RANK:
        raise IndexError(f"the index makes {len(shape)} dimensions; the limit is {MAX_RANK}")
    base = view._view(shape, (*steps[:place], *(0,) * len(block), *steps[place:]))

    picks: list[_Picks[A]] = []
    if 0 in block:
        picks.append(_Picks(copying.empty(type(view), block, dtypes.INT64, view._device), 0, 0))
    else:
        for index, positions in zip(indices, listed, strict=True):
            picks += _picks(view, index, positions.array)
    array, wrap, pitch, check = picks[0] if len(picks) == 1 else _offsets(picks, block)
    array = views.insert_axes(array, tuple(range(array.ndim, len(shape) - place)))
    return Selection(base, array, wrap, pitch, view._layout.select(indexed).reach), check


def read(view: A, indices: Sequence[ArrayIndex[A]], place: int) -> A:
    """Return a copy of a selection."""
    mask = indices[0].array
    is_whole_mask = len(indices) == 1 and _is_mask(indices[0]) and mask.shape == view.shape
    if is_whole_mask and late_errors.are_wanted() and masks.known_count(mask) is None:
        return Uncounted.of(view, mask)
    if _is_dense_mask(view, indices):
        return masks.compress(view, indices[0].array)
    selection, check = _select(view, indices, place)
    return selection.read(check)


def assign(view: A, indices: Sequence[ArrayIndex[A]], place: int, values: A) -> None:
    """Set a selection to `values` of its dtype, as if in order and after reading everything."""
    if may_overlap(values, view):
        values = copying.copy(values)
    if len(indices) == 1 and _is_mask(indices[0]) and _fill_where(view, indices[0], place, values):
        return
    is_listed = values.ndim == 1 and _is_dense_mask(view, indices)
    if is_listed and not may_overlap(indices[0].array, view):
        masks.spread(view, indices[0].array, values)
        return
    selection, check = _select(view, indices, place)
    shape = selection.base.shape
    extra = values.ndim - len(shape)
    if extra > 0 and all(size == 1 for size in values.shape[:extra]):
        values = views.remove_axes(values, tuple(range(extra)))
    if not broadcasts_to(values.shape, shape):
        raise ValueError(
            f"assignment: cannot put values of shape {values.shape} into shape {shape}"
        )
    base, traits = selection.base._layout, view._device._traits
    contested = (
        0 not in shape and not all(map(_is_mask, indices)) and values_differ(base, values._layout)
    )
    in_order = contested and writes_in_order(traits, base.size, selection.picks.size)
    if contested and not in_order:
        selection, check = _without_repeats(selection.checked(check)), None
    elif may_overlap(selection.picks, view):
        selection = selection._replace(picks=copying.copy(selection.picks))
    selection.write(values, in_order, check)


def _is_mask(index: ArrayIndex[A]) -> bool:
    return index.array.dtype == dtypes.BOOL


def _is_dense_mask(view: A, indices: Sequence[ArrayIndex[A]]) -> bool:
    """Tell whether the index is one mask of all the elements, and neither array has gaps."""
    return len(indices) == 1 and masks.is_dense(view._layout, indices[0].array._layout)


def _picks(view: A, index: ArrayIndex[A], positions: A) -> list[_Picks[A]]:
    layout = view._layout.select(index.axes)
    if not _is_mask(index):
        (size,), (stride,) = layout[:2]
        picks, check = gathering.picks_and_check(positions, index.named_axis, size)
        return [_Picks(picks, size, stride, check)]
    (runs,) = merge_axes([layout])
    sizes, strides = runs.shape or (1,), runs.strides or (0,)
    return list(map(_Picks, searching.unravel(positions, sizes), sizes, strides))


def _offsets(picks: Sequence[_Picks[A]], shape: Shape) -> _Picks[A]:
    """Return the offset of the element that all of `picks` choose together."""
    like = picks[0].array
    offsets = copying.empty(type(like), shape, dtypes.INT64, like._device)
    earlier: A | np.int64 = np.int64(0)
    for array, size, stride, check in picks:
        valid = late_errors.checked(array, size, check)
        gathering.add_offsets(offsets, valid, size, stride, earlier)
        earlier = offsets
    return _Picks(offsets, 0, 1)


def _fill_where(view: A, mask: ArrayIndex[A], place: int, values: A) -> bool:
    """Assign with no wait for the number of true elements, unless `values` depend on that."""
    others = tuple(axis for axis in range(view.ndim) if axis not in mask.axes)
    rest = [view.shape[axis] for axis in others]
    shape = (*rest[:place], 1, *rest[place:])
    extra = max(values.ndim - len(shape), 0)
    if not broadcasts_to(values.shape, (1,) * extra + shape):
        return False
    if mask.array.size:
        values = views.remove_axes(values, tuple(range(extra)))
        values = views.remove_axes(views.broadcast_to("assignment", values, shape), (place,))
        bits = dtypes.bits_dtype(view.dtype)
        target, values = (views.reinterpret("assignment", x, bits) for x in (view, values))
        condition = views.insert_axes(mask.array, others)
        values = views.insert_axes(values, mask.axes)
        elementwise(type(view), scalar_ops.WHERE, condition, values, target, out=target)
    return True


def values_differ(base: Layout, values: Layout) -> bool:
    """Tell whether an element that a selection picks twice could be given two values."""
    steps = zip(base.shape, base.strides, values.broadcast(base.shape).strides, strict=True)
    return any(size > 1 and stride == 0 and step != 0 for size, stride, step in steps)


def writes_in_order(traits: Traits, elements: int, picks: int) -> bool:
    """Tell whether one core should write all the picks, so that none need be cancelled."""
    return traits.is_cpu and elements <= _MOST_SERIAL_ELEMENTS_PER_PICK * picks


def can_claim(traits: Traits, span: int, picks: int) -> bool:
    """Tell whether a table of `span` elements is the way to find repeated picks."""
    free = _FREE_CPU_CLAIMS if traits.is_cpu else _FREE_GPU_CLAIMS
    return span <= _MOST_CLAIMS_PER_PICK * picks + free and picks < 2**32


def _without_repeats(selection: Selection[A]) -> Selection[A]:
    """Cancel all but the last pick of each element, in a new array of picks."""
    picks = selection.picks
    cls, device = type(picks), picks._device
    # Picks lie in a range of this length, so adding it to negative ones keeps them apart.
    span = selection.wrap or selection.reach + 1
    if not can_claim(device._traits, span, picks.size):
        return _without_repeats_by_sorting(selection)
    claims = copying.full("assignment", cls, (span,), 0, dtypes.UINT32, device)
    kept = copying.empty(cls, picks.shape, dtypes.INT64, device)
    plan = plan_claim(device._traits, picks._layout, span)
    run(device, plan, {"picks": picks, "claims": claims, "out": kept})
    return selection._replace(picks=kept)


def _without_repeats_by_sorting(selection: Selection[A]) -> Selection[A]:
    """Do the same with no table of the elements: a stable sort brings equal picks together."""
    keys, key_bytes = selection.sort_keys()
    ordered, order = sorting.sort_with_order(keys, key_bytes=key_bytes)
    is_last = views.narrow(sorting.starts_of_runs(ordered), 0, 1, keys.size)
    kept = elementwise(type(keys), scalar_ops.WHERE, is_last, ordered, NOWHERE)
    gathering.select(keys, order).write(kept)
    return selection._replace(picks=views.reshape("assignment", keys, selection.picks.shape))
