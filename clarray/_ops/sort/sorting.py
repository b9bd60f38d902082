"""Stable sorting along an axis."""

from collections.abc import Sequence
from typing import Any

from clarray._graph import modes
from clarray._graph.trace import current_trace
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, cast, constant, variable
from clarray._kernels.sort.select import plan_select, room_for_counts, suits_select
from clarray._kernels.sort.sort import plan_sort, plan_sort_loaded, plan_uniform_order
from clarray._ops.core import bounds, copying, host, orders
from clarray._ops.core.base import A, Array
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import elementwise, evaluate
from clarray._ops.indexing.gathering import select, select_along
from clarray._ops.reduce import reductions
from clarray._ops.shape import joining, views
from clarray._types import dtypes
from clarray._types.layout import Shape, ceil_div, to_axis, to_integers
from clarray._types.records import record_of

_KINDS = ("quicksort", "mergesort", "heapsort", "stable")
# A GPU sorts shorter rows in one launch.
_LEAST_RADIX_LENGTH = 2049
_LEAST_NARROWED_SIZE = 1 << 19
_WIDE_INTEGERS = (dtypes.INT32, dtypes.UINT32, dtypes.INT64, dtypes.UINT64)
# Uniform keys get passes until at most 2 to this power of them start alike, on average.
_TIED_BITS = 3
_KEY = variable("x0", dtypes.UINT64)
_HALF = apply(scalar_ops.BITWISE_RIGHT_SHIFT, _KEY, constant(32, dtypes.UINT64))
_ROTATED = apply(
    scalar_ops.BITWISE_OR,
    apply(scalar_ops.BITWISE_LEFT_SHIFT, _HALF, variable("up", dtypes.UINT64)),
    apply(scalar_ops.BITWISE_RIGHT_SHIFT, _KEY, variable("down", dtypes.UINT64)),
)


def check_options(function: str, kind: Any, order: Any, kinds: Sequence[str] = _KINDS) -> None:
    """Refuse a `kind` that NumPy does not have, and any `order`."""
    # NumPy goes by the first letter of a kind of sort, so programs write "quick" and "merge".
    is_short = kinds is _KINDS and isinstance(kind, str) and kind.lower().startswith(tuple("qmhs"))
    if kind is not None and kind not in kinds and not is_short:
        raise ValueError(f"{function}: kind must be one of {', '.join(kinds)}, not {kind!r}")
    if order is not None:
        raise ValueError(f"{function}: order={order!r} names fields, which no dtype here has")


def sort(
    function: str, x: A, axis: int | None, descending: bool, ranks: bool, wanted: Shape = ()
) -> A:
    """Return `x` sorted along `axis` or flattened; with `ranks`, the indices that sort it.

    Given the places that are `wanted`, the stretches between them may be left out of order.
    """
    if axis is None or (ranks and x.ndim == 0):
        x = views.reshape(function, x, x.size)
    axis = to_axis(function, -1 if axis is None else axis, x.ndim)
    last = x.ndim - 1
    rows = views.permute(x, (*range(axis), *range(axis + 1, x.ndim), axis))
    if ranks:
        result = sort_with_order(rows, bool(descending), wanted=wanted)[1]
    else:
        result = sort_rows(rows, bool(descending), wanted)
    result = views.permute(result, (*range(axis), last, *range(axis, last)))
    if ranks:
        return bounds.learn(copying.contiguous(result), 0, x.shape[axis] - 1)
    return orders.arranged_like(result, x)


def partition(function: str, x: A, kth: Any, axis: int | None, ranks: bool) -> A:
    """Sort as far as it takes to have the right elements at the places `kth`."""
    is_flat = axis is None or (ranks and x.ndim == 0)
    length = x.size if is_flat else x.shape[to_axis(function, axis, x.ndim)]
    places = to_integers(function, "kth", kth)
    if x.size and not all(-length <= place < length for place in places):
        raise ValueError(f"{function}: kth {kth} is out of range for {length} elements")
    return sort(function, x, axis, False, ranks, tuple(place % (length or 1) for place in places))


def sort_rows(x: A, descending: bool = False, wanted: Shape = ()) -> A:
    """Return `x` sorted along its last axis, in C order. `wanted` is as in `sort`."""
    if record_of(x.dtype).is_complex:
        return sort_with_order(x, descending)[0]
    return _sort_real(x, None, descending, x.dtype.itemsize, wanted)


def at_ranks(x: A, ranks: A, wanted: Shape = ()) -> A:
    """Return the elements that the rows of a matrix would have at valid `ranks`, if sorted.

    `ranks` is a dense int64 matrix, of one row or one for each; -1 is the last. If the host knows
    them, they are `wanted`.
    """
    cls, device, (rows, length) = type(x), x._device, x.shape
    ranks = views.broadcast_to("sort", ranks, (rows, ranks.shape[1]))
    record = record_of(x.dtype)
    if (
        record.is_complex
        or record.is_bool
        or not suits_select(device._traits, length, ranks.shape[1])
    ):
        return _reordered(sort_rows(x, wanted=wanted), ranks)
    x = copying.contiguous(x)
    layouts = x._layout.stored, ranks._layout
    size, plan = room_for_counts(*layouts), plan_select(device._traits, *layouts)
    counts = copying.full("sort", cls, (size,), 0, dtypes.UINT32, device)
    out = copying.empty(cls, ranks.shape, x.dtype, device)
    run(device, plan, {"x0": x, "ranks": ranks, "counts": counts, "out": out})
    return out


def sort_with_order(
    x: A, descending: bool = False, key_bytes: int = 0, wanted: Shape = ()
) -> tuple[A, A]:
    """Return `x` sorted along its last axis, and the position that each element came from.

    Given `key_bytes`, the bytes of integers above that many may be ignored.
    """
    if record_of(x.dtype).is_complex:
        order = _complex_order(x, descending)
        return _reordered(x, order), order
    order = copying.empty(type(x), x.shape, dtypes.INT64, x._device)
    return _sort_real(x, order, descending, key_bytes or x.dtype.itemsize, wanted), order


def sort_by_keys(keys: A, x: A, key_bytes: int = 0) -> tuple[A, A]:
    """Return a vector of integers sorted, and the slices of `x` along axis 0 in that order.

    A broadcast `x` stays as it is. `key_bytes` is as in `sort_with_order`.
    """
    key_bytes, device = key_bytes or keys.dtype.itemsize, keys._device
    if not x._layout.strides[0]:
        return _sort_keys(keys, None, False, key_bytes, ()), x
    is_light = x.size == keys.size and x.dtype.itemsize in (4, 8)
    if device._traits.is_cpu or not is_light or keys.size < _LEAST_RADIX_LENGTH:
        ordered, order = sort_with_order(keys, key_bytes=key_bytes)
        return ordered, select(x, order).read()
    ordered, moved = (copying.empty(type(x), y.shape, y.dtype, device) for y in (keys, x))
    plan = plan_sort_loaded(device._traits, keys.dtype, keys.size, key_bytes, x.dtype.itemsize)
    given = {"x0": copying.contiguous(keys), "loads": copying.contiguous(x)}
    run(device, plan, {**given, "out": ordered, "order": moved})
    return ordered, moved


def order_of_uniform(keys: A, axis: int) -> A:
    """Return the indices that sort uint64 along `axis`, sooner for their being uniformly random."""
    cls, device, length = type(keys), keys._device, keys.shape[axis]
    if device._traits.is_cpu or length < _LEAST_RADIX_LENGTH or not keys.size:
        return sort("argsort", keys, axis, False, ranks=True)
    keys = copying.contiguous(views.moveaxis("sort", keys, axis, -1))
    passes = min(ceil_div((length - 1).bit_length() - _TIED_BITS, 8), 4)
    heads, out = (copying.empty(cls, keys.shape, dtypes.UINT32, device) for _ in range(2))
    order, finished = (copying.empty(cls, keys.shape, dtypes.INT64, device) for _ in range(2))
    up, down = map(dtypes.UINT64.type, (8 * passes, 64 - 8 * passes))
    evaluate("sort (keys)", _ROTATED, heads, x0=keys, up=up, down=down)
    plan = plan_uniform_order(device._traits, keys.size // length, length, passes)
    run(device, plan, {"keys": keys, "x0": heads, "out": out, "order": order, "finished": finished})
    return bounds.learn(views.moveaxis("sort", finished, -1, axis), 0, length - 1)


def lexical_order(keys: Sequence[A]) -> A:
    """Return the order along the last axis by `keys[-1]`, then by `keys[-2]`, and so on."""
    order = sort_with_order(keys[0])[1]
    for key in keys[1:]:
        order = _reordered(order, sort_with_order(_reordered(key, order))[1])
    return order


def starts_of_runs(x: A) -> A:
    """Mark each element of a vector that differs from the one before, and one past the end."""
    marks = copying.full("sort", type(x), (x.size + 1,), True, dtypes.BOOL, x._device)
    if x.size > 1:
        earlier, later = (views.narrow(x, 0, start, x.size - 1) for start in (0, 1))
        inner = views.narrow(marks, 0, 1, x.size - 1)
        elementwise(type(x), scalar_ops.NOT_EQUAL, earlier, later, out=inner)
    return marks


def _sort_real(x: A, order: A | None, descending: bool, key_bytes: int, wanted: Shape) -> A:
    limits = _limits(x) if key_bytes == x.dtype.itemsize else None
    bits = 64 if limits is None else (limits[1] - limits[0]).bit_length()
    if limits is None or bits > min(32, 8 * key_bytes - 8):
        return _sort_keys(x, order, descending, key_bytes, wanted)
    # Distances from the least are narrower, and take fewer passes.
    least, keys = x.dtype.type(limits[0]), copying.empty(type(x), x.shape, dtypes.UINT32, x._device)
    origin = variable("least", x.dtype)
    evaluate(
        "sort (keys)",
        apply(scalar_ops.SUBTRACT, variable("x0", x.dtype), origin),
        keys,
        x0=x,
        least=least,
    )
    keys = _sort_keys(keys, order, descending, max(1, ceil_div(bits, 8)), wanted)
    out = copying.empty(type(x), x.shape, x.dtype, x._device)
    restored = apply(scalar_ops.ADD, cast(variable("x0", keys.dtype), x.dtype), origin)
    evaluate("sort (values)", restored, out, x0=keys, least=least)
    return out


def _limits(x: Array) -> tuple[int, int] | None:
    """Return bounds on wide integers, if a GPU's sort of them is long enough to wait for those."""
    is_wide = x.dtype in _WIDE_INTEGERS and not x._device._traits.is_cpu
    if not is_wide or x.size < _LEAST_NARROWED_SIZE or x.shape[-1] < _LEAST_RADIX_LENGTH:
        return None
    if limits := bounds.of(x):
        return max(limits[0], int(dtypes.lowest(x.dtype))), limits[1]
    if current_trace() or modes.current().refuser:
        return None
    known = bounds.facts(x)
    ends = [reductions.max_or_min(x, None, False, largest) for largest in (False, True)]
    low, high = host.download(joining.stack("sort", ends, 0)).tolist()
    bounds.learn(x, low, high, known)
    return low, high


def _sort_keys(x: A, order: A | None, descending: bool, key_bytes: int, wanted: Shape) -> A:
    # The kernels compare bytes, and every byte of a bool but 0 is the same value.
    x = (
        copying.copy(x, dtypes.UINT8)._as(x.dtype)
        if record_of(x.dtype).is_bool
        else copying.contiguous(x)
    )
    out = copying.empty(type(x), x.shape, x.dtype, x._device)
    length = x.shape[-1]
    rows = x.size // max(length, 1)
    ranks, stored = order is not None, dtypes.storage_dtype(x.dtype)
    plan = plan_sort(x._device._traits, stored, rows, length, descending, ranks, key_bytes, wanted)
    run(x._device, plan, {"x0": x, "out": out, "order": order})
    return out


def _complex_order(x: A, descending: bool) -> A:
    return _order_of_parts(x, parts.real_part(x), parts.imaginary_part(x), descending)


@remembered
def _order_of_parts(x: A, real: A, imaginary: A, descending: bool) -> A:
    """Sort by the imaginary part, then by the real part, and then put those with a NaN last."""
    has_nan = elementwise(type(x), scalar_ops.NOT_EQUAL, x, x)
    order = sort_with_order(imaginary, descending)[1]
    for key, reverse in ((real, descending), (has_nan, False)):
        order = _reordered(order, sort_with_order(_reordered(key, order), reverse)[1])
    return order


def _reordered(x: A, order: A) -> A:
    return select_along(x, order, x.ndim - 1).read()
