"""Reading and writing elements by flat indices, by conditions and from a list of choices."""

from collections.abc import Sequence
from typing import Any

from clarray._ops.core import copying, host
from clarray._ops.core.base import A, same_device
from clarray._ops.core.delivery import check_target, deliver
from clarray._ops.core.promotion import promote
from clarray._ops.indexing import basic_indexing, gathering, searching
from clarray._ops.shape import joining, repeating, views
from clarray._types.layout import broadcast_shapes, reshaped_strides


def put(cls: type[A], x: A, indices: Any, values: Any, mode: str) -> None:
    """Set the elements at flat `indices` to `values`, repeated as often as needed."""
    check_target("put", cls, x)
    given = gathering.as_integers("put", "ind", x, indices, or_bools=True)
    picks = gathering.picks_by_mode("put", views.reshape("put", given, -1), 0, x.size, mode)
    values = host.as_values("put", x, values)
    if picks.size and values.size:
        set_flat("put", x, picks, values)


def set_flat(function: str, x: A, picks: A, values: A) -> None:
    """Do as `put`, with a vector of checked indices and values of the dtype of `x`."""
    if values.size not in (1, picks.size):
        values = repeating.cycled(values, picks.size)
    values = views.reshape(function, values, -1)
    if reshaped_strides(x._layout, (x.size,)) is None:
        basic_indexing.set_item(x, searching.unravel(picks, x.shape), values)
    else:
        basic_indexing.set_item(views.reshape(function, x, -1), picks, values)


def choose(x: A, choices: Any, out: A | None, mode: str) -> A:
    """Return each element from the one of `choices` that `x` numbers there; all broadcast."""
    if not isinstance(choices, type(x)):
        options = views.broadcast_arrays("choose", promoted("choose", x, choices))
        choices = joining.stack("choose", options, 0)
    if choices.ndim == 0:
        raise TypeError("choose: choices must be a sequence, not a 0-d array")
    count, layout = choices.shape[0], choices._layout
    numbers = gathering.as_integers("choose", "a", x, x, or_bools=True)
    picks = gathering.natural_picks("choose", numbers, count, mode)
    shape = broadcast_shapes("choose", x.shape, choices.shape[1:])
    first = views.broadcast_to("choose", basic_indexing.get_item(choices, (0, ...)), shape)
    picks = views.broadcast_to("choose", picks, shape)
    chosen = gathering.Selection(first, picks, count, layout.strides[0], layout.reach)
    return deliver("choose", chosen.read(), out, "unsafe")


def promoted(function: str, beside: A, given: Sequence[Any]) -> list[A]:
    """Return arrays of one dtype, to which Python's numbers adapt."""
    cls, device = type(beside), beside._device
    items = [
        x if type(x) in (int, float, complex) else host.as_array(function, cls, x, device)
        for x in given
    ]
    same_device(function, beside, *(x for x in items if isinstance(x, cls)))
    dtype = promote(device, *(x.dtype if isinstance(x, cls) else x for x in items))
    return [
        copying.cast(x, dtype)
        if isinstance(x, cls)
        else copying.full(function, cls, (), x, dtype, device)
        for x in items
    ]


def compress(cls: type[A], condition: Any, x: Any, axis: int | None, out: A | None) -> A:
    """Return the slices along `axis` where the vector `condition`, which may be short, is true."""
    flags, x = host.as_arrays("compress", cls, condition, x)
    if flags.ndim != 1:
        raise ValueError(f"compress: condition must be a vector, not of shape {flags.shape}")
    return deliver("compress", where_true("compress", flags, x, axis), out)


def where_true(function: str, flags: A, x: A, axis: int | None) -> A:
    """Return the slices along `axis` that the flattened `flags` mark."""
    x, axis = gathering.along_axis(function, x, axis)
    picks = searching.flat_nonzero(flags)
    if flags.size > x.shape[axis]:
        gathering.checked_picks(picks, axis, x.shape[axis], f"{function}: ")
    return gathering.select(x, picks, axis).read()
