"""Short cuts for the usual keys with arrays: a mask, or one or two arrays of integers.

Each declines whatever needs more care, errors among that, and `array_indexing` then does it.
"""

from collections.abc import Callable, Sequence
from types import EllipsisType, NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarray._graph.modes import modes
from clarray._graph.operation import Operation, elementwise_operation
from clarray._graph.trace import current_trace
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.indexing.visit import Pair, plan_award, plan_claim, plan_few, plan_move
from clarray._ops.core import bounds, copying
from clarray._ops.core.any_size import cached_for_any_size
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.core.running import Shortcut
from clarray._ops.indexing import masks
from clarray._ops.indexing.array_indexing import can_claim, values_differ, writes_in_order
from clarray._ops.indexing.gathering import PICK_DTYPES, check_now
from clarray._runtime.device import Device
from clarray._runtime.launch import Plan
from clarray._types import dtypes
from clarray._types.layout import MAX_RANK, Layout, Shape, broadcast_shapes, broadcasts_to, dense
from clarray._types.records import record_of

# Returns the view that a valid key without arrays picks, the offset of one element, or else None.
ViewOf: TypeAlias = Callable[[Any, Any], Any]

_ALL = slice(None)
_BASIC_TYPES = frozenset({int, slice, NoneType, EllipsisType})
_NUMBERS = frozenset({int, float, bool, np.float64, np.float32})
_PICKS = ("picks", "others")
_MOST_AWARDS_PER_PICK = 8
# So many values are worth a copy with no gaps, which their elements can then fetch from.
_LEAST_COPIED_VALUES = 1 << 16
# Up to these, comparing each pick with the others takes a GPU no longer than more launches would.
_MOST_COMPARED_PICKS = 1 << 10
_MOST_COMPARISONS = 1 << 24
_is_dense = cached(masks.is_dense)


class _Places(NamedTuple):
    """Where the arrays of a key stand."""

    # Among the axes of the view that the other items pick, and as the user counts.
    axes: Shape
    named_axes: Shape
    # Where their own axes go in the result.
    place: int


_FIRST = _Places((0,), (0,), 0)


class _Move(Shortcut):
    """A gather, of the view and the picks; or a scatter, of the values, the picks and the view."""

    __slots__ = ("claim", "span")

    # If picks may repeat, they are followed by so many zeros. With a `claim`, that takes both, and
    # gives the picks that remain.
    span: int
    claim: Shortcut | None


def read(x: A, key: Any, view_of: ViewOf) -> A | None:
    """Return `x[key]`, or None."""
    if modes and current_trace() is not None:
        return None
    if type(key) is type(x) and key._layout.dtype is dtypes.BOOL:
        is_plain = key._device is x._device and key._layout.shape
        return masks.compress(x, key) if is_plain and _is_dense(x._layout, key._layout) else None
    view, arrays, places = _split(x, key, view_of)
    if view is None:
        return None
    if places is None:
        return copying.element(x, view) if type(view) is int else copying.copy(view)
    call = _prepare_move(x._device, view._layout, places, None, *[each._layout for each in arrays])
    if call is None:
        return None
    loans, offsets = _checked(view, arrays, places)
    out = call.result(type(x))
    loans, offsets = (view._memory.loan, *loans, out._memory.loan), (view._offset, *offsets, 0)
    call.submit((call.operation, loans, offsets, ()))
    return out


def assign(x: Array, key: Any, value: Any, view_of: ViewOf) -> bool:
    """Do `x[key] = value` to an array that can be written, and tell whether that was done."""
    loan, dtype, is_number = x._memory.loan, x._layout.dtype, type(value) in _NUMBERS
    is_alike = type(value) is type(x) and value._layout.dtype is dtype
    if not (is_number or (is_alike and value._device is x._device)):
        return False
    if loan.block.shared or (modes and current_trace() is not None):
        return False
    if is_alike and value._memory.loan is loan:
        return False
    if type(key) is type(x) and key._layout.dtype is dtypes.BOOL:
        is_apart = key._device is x._device and key._memory.loan is not loan
        return is_apart and _assign_by_mask(x, key, value, is_number)
    view, arrays, places = _split(x, key, view_of)
    if view is None:
        return False
    if places is None:
        view = x._view((), (), view) if type(view) is int else view
        if is_number:
            copying.fill("assignment", view, value, assigns=True)
        else:
            copying.assign("assignment", view, value)
        return True
    if is_number:
        value = copying.full("assignment", type(x), (), value, dtype, x._device)
    elif value.ndim == 1 and value.size >= _LEAST_COPIED_VALUES and value._layout.strides[0]:
        value = copying.contiguous(value)
    layouts = [each._layout for each in arrays]
    call = _prepare_move(x._device, view._layout, places, value._layout, *layouts)
    if call is None:
        return False
    loans, offsets = _checked(view, arrays, places)
    if loan in loans:
        return False
    if call.span:
        claims = copying.full("assignment", type(x), (call.span,), 0, dtypes.UINT32, x._device)
        loans.append(claims._memory.loan)
        offsets.append(0)
    if claim := call.claim:
        kept = claim.result(type(x))
        claim.submit((claim.operation, (*loans, kept._memory.loan), (*offsets, 0), ()))
        loans, offsets = [kept._memory.loan], [0]
    loans, offsets = (value._memory.loan, *loans, loan), (value._offset, *offsets, view._offset)
    call.submit((call.operation, loans, offsets, ()), True)
    return True


def _assign_by_mask(x: Array, mask: Array, value: Any, is_number: bool) -> bool:
    layout, shape = x._layout, mask._layout.shape
    if not shape or shape != layout.shape:
        return False
    if is_number:
        scalar: Any = kernel_scalar("assignment", value, layout.dtype)
        if record_of(layout.dtype).is_narrow_float:
            scalar = layout.dtype.type(scalar)
        call, loan = _prepare_fill(x._device, layout, mask._layout), x._memory.loan
        offsets = mask._offset, x._offset, x._offset
        call.submit((call.operation, (mask._memory.loan, loan, loan), offsets, (scalar,)), True)
        return True
    given = value._layout.shape
    if is_listed := len(given) == 1 and given != (1,) and _is_dense(layout, mask._layout):
        masks.spread(x, mask, value)
    return is_listed


def _split(x: Array, key: Any, view_of: ViewOf) -> tuple[Any, Any, _Places | None]:
    """Return what `view_of` makes of all but the arrays, then those, and their places if any.

    A 0-d array is read, unless its bounds are known, so that it need not be waited for.
    """
    cls = type(x)
    if type(key) is cls and key._layout.shape:
        is_valid = key._device is x._device and x._layout.shape
        return x if is_valid else None, (key,), _FIRST
    basic: list[Any] = []
    arrays, kinds, has_arrays = [], [], False
    for item in key if type(key) is tuple else (key,):
        kind = type(item)
        if kind is cls:
            has_arrays = True
            if item._device is not x._device or item._layout.dtype not in PICK_DTYPES:
                return None, (), None
            if item._layout.shape or ((limits := bounds.of(item)) and limits[0] != limits[1]):
                arrays.append(item)
                basic.append(_ALL)
            else:
                kind = int
                basic.append(limits[0] if limits else item.__index__())
        elif kind in _BASIC_TYPES:
            basic.append(item)
        else:
            return None, (), None
        kinds.append(kind)
    view = view_of(x, (*basic,)) if has_arrays else None
    if view is None or not arrays:
        return view, (), None
    return view, arrays, _places(len(x._layout.shape), *kinds)


@cached
def _places(rank: int, *kinds: type) -> _Places:
    """The arrays' axes go where the arrays and integers stood, if those are side by side."""
    skipped = rank - sum(kind not in (NoneType, EllipsisType) for kind in kinds)
    axes, named_axes, places = [], [], {}
    axis = view_axis = 0
    for number, kind in enumerate(kinds):
        width = skipped if kind is EllipsisType else 1
        if kind is int or kind not in _BASIC_TYPES:
            places[number] = view_axis
        if kind not in _BASIC_TYPES:
            axes.append(view_axis)
            named_axes.append(axis)
        axis += 0 if kind is NoneType else width
        view_axis += 0 if kind is int else width
    side_by_side = max(places) - min(places) < len(places)
    return _Places(tuple(axes), tuple(named_axes), places[min(places)] if side_by_side else 0)


def _checked(view: Array, arrays: Sequence[Array], places: _Places) -> tuple[Any, Any]:
    """Return the loans and the offsets of the arrays, having seen that they suit their axes."""
    loans, offsets, shape = [], [], view._layout.shape
    for array, axis, named_axis in zip(arrays, places.axes, places.named_axes, strict=True):
        check_now(array, named_axis, shape[axis])
        loans.append(array._memory.loan)
        offsets.append(array._offset)
    return loans, offsets


@cached_for_any_size
def _prepare_fill(device: Device, x: Layout, mask: Layout) -> Shortcut:
    bits = x._replace(dtype=dtypes.bits_dtype(x.dtype))
    condition, new, old = map(variable, ("x0", "x1", "x2"), (mask.dtype, bits.dtype, bits.dtype))
    choice = apply(scalar_ops.WHERE, condition, new, old)
    inputs = {"x0": mask, "x2": bits}
    return Shortcut(device, elementwise_operation(device._traits, choice, inputs, bits, "where"), x)


@cached_for_any_size
def _prepare_move(
    device: Device, view: Layout, places: _Places, values: Layout | None, *arrays: Layout
) -> _Move | None:
    """Prepare a gather, or a scatter of `values`."""
    if len(arrays) > len(_PICKS) or any(each.dtype not in PICK_DTYPES for each in arrays):
        return None
    try:
        block = broadcast_shapes("indexing", *(each.shape for each in arrays))
    except ValueError:
        return None
    traits, place, indexed = device._traits, places.place, view.select(places.axes)
    sizes, steps, *_ = view.select(
        each for each in range(len(view.shape)) if each not in places.axes
    )
    shape = (*sizes[:place], *block, *sizes[place:])
    if 0 in shape or len(shape) > MAX_RANK or (values and not broadcasts_to(values.shape, shape)):
        return None
    base = view._replace(shape=shape, strides=(*steps[:place], *(0,) * len(block), *steps[place:]))
    picks = [_with_last_axes(each.broadcast(block), len(sizes) - place) for each in arrays]
    (wrap, *more), (pitch, *further) = indexed[:2]
    pair = Pair(picks[1], (wrap, pitch, more[0], further[0])) if more else None
    if pair:
        wrap, pitch = 0, 1
    x, out = (base, dense(shape, view.dtype)) if values is None else (values, base)
    named, count, reach = dict(zip(_PICKS, picks, strict=False)), picks[0].size, indexed.reach
    is_contested = values is not None and values_differ(base, values)
    in_order = is_contested and writes_in_order(traits, base.size, count)
    claim, span = None, (wrap or reach + 1) if is_contested and not in_order else 0
    is_few = count <= _MOST_COMPARED_PICKS and count * base.size <= _MOST_COMPARISONS
    if span and is_few and not traits.is_cpu and all(each.is_contiguous for each in picks):
        plan = plan_few(traits, x, picks[0], out, (wrap, pitch, reach), pair)
        return _move(device, {"x0": x, **named, "out": out}, plan, 0, None)
    if span:
        if not can_claim(traits, span, count):
            return None
        named["claims"] = dense((span,), dtypes.UINT32)
        is_listed = x.shape == shape and x.is_contiguous and base.size == count
        # Reading at random is quicker than writing so.
        if is_listed and span <= _MOST_AWARDS_PER_PICK * count and min(indexed.strides) > 0:
            plan = plan_award(traits, picks[0], Layout((span,), (pitch,), view.dtype), pair)
            return _move(device, {"x0": x, **named, "out": out}, plan, span, None)
        kept = dense(picks[0].shape, dtypes.INT64)
        plan = plan_claim(traits, picks[0], span, pair)
        claim = _move(device, {**named, "out": kept}, plan, 0, None)
        named, pair = {"picks": kept}, None
    given = values is not None, x, named["picks"], out, wrap, pitch, reach, in_order, None, pair
    plan = plan_move(traits, *given)
    return (
        None if plan.scratch else _move(device, {"x0": x, **named, "out": out}, plan, span, claim)
    )


def _with_last_axes(x: Layout, count: int) -> Layout:
    return x._replace(shape=x.shape + (1,) * count, strides=x.strides + (0,) * count)


def _move(
    device: Device, layouts: dict[str, Layout], plan: Plan, span: int, claim: Shortcut | None
) -> _Move:
    stored = {name: layout.stored for name, layout in layouts.items()}
    call = _Move(device, Operation(device._traits, stored, (), plan), layouts["out"])
    call.span, call.claim = span, claim
    return call
