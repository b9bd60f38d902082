"""Reading and writing elements by flat indices, masks and conditions."""

from collections.abc import Sequence
from typing import Any

from clarray._api.creation.arrays import arange
from clarray._array import CLArray
from clarray._kernels.codegen.scalar_ops import WHERE
from clarray._ops.core import copying, host
from clarray._ops.core.base import same_device
from clarray._ops.core.delivery import check_target, deliver
from clarray._ops.core.host import as_arrays, as_values
from clarray._ops.core.promotion import promote
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import gathering, searching
from clarray._ops.shape import joining, repeating, views
from clarray._types.dtypes import BOOL
from clarray._types.layout import broadcast_shapes, reshaped_strides, to_axis


def put(a: CLArray, ind: Any, v: Any, mode: str = "raise") -> None:
    """Set the elements at the flat indices `ind` to `v`, repeated as often as needed."""
    check_target("put", CLArray, a)
    given = gathering.as_integers("put", "ind", a, ind, or_bools=True).reshape(-1)
    picks = gathering.picks_by_mode("put", given, 0, a.size, mode)
    values = as_values("put", a, v)
    if picks.size and values.size:
        _set_flat(a, picks, values)


def _set_flat(a: CLArray, picks: CLArray, values: CLArray) -> None:
    if values.size not in (1, picks.size):
        values = repeating.cycled(values, picks.size)
    if reshaped_strides(a._layout, (a.size,)) is None:
        a[searching.unravel(picks, a.shape)] = values.reshape(-1)
    else:
        a.reshape(-1)[picks] = values.reshape(-1)


def put_along_axis(arr: CLArray, indices: Any, values: Any, axis: int | None) -> None:
    """Set the elements that `take_along_axis` would read."""
    function = "put_along_axis"
    check_target(function, CLArray, arr)
    picks = gathering.as_integers(function, "indices", arr, indices)
    if picks.ndim != (1 if axis is None else arr.ndim):
        raise ValueError(
            f"{function}: indices of shape {picks.shape} do not suit axis {axis} of {arr.shape}"
        )
    if axis is None:
        given = as_values(function, arr, values)
        put(arr, picks, views.broadcast_to(function, given, picks.shape))
        return
    key = list(views.crossed([arange(size, device=arr.device) for size in arr.shape]))
    key[to_axis(function, axis, arr.ndim)] = picks
    arr[tuple(key)] = values


def putmask(a: CLArray, /, mask: Any, values: Any) -> None:
    """Where `mask` is true, set flat element `n` to element `n` of the repeated `values`."""
    condition = _mask_for("putmask", a, mask)
    given = as_values("putmask", a, values)
    if given.size == 1:
        a[condition] = given.reshape(())
    elif given.size:
        whole = given if given.size == a.size else repeating.cycled(given, a.size)
        a[...] = elementwise(CLArray, WHERE, condition, whole.reshape(a.shape), a)


def place(arr: CLArray, mask: Any, vals: Any) -> None:
    """Set the elements where `mask` is true to the first of `vals`, repeated if need be."""
    picks = searching.flat_nonzero(_mask_for("place", arr, mask))
    values = as_values("place", arr, vals)
    if picks.size:
        if not values.size:
            raise ValueError(f"place: there are no values for {picks.size} places")
        _set_flat(arr, picks, values)


def _mask_for(function: str, a: CLArray, mask: Any) -> CLArray:
    check_target(function, CLArray, a)
    _, given = as_arrays(function, CLArray, a, mask)
    if given.size != a.size:
        raise ValueError(f"{function}: a mask of shape {given.shape} does not fit shape {a.shape}")
    return copying.cast(given, BOOL).reshape(a.shape)


def choose(a: Any, choices: Any, out: CLArray | None = None, mode: str = "raise") -> CLArray:
    """Return each element from the one of `choices` that `a` numbers there; all broadcast."""
    x = host.as_array("choose", CLArray, a, host.device_near("choose", [a, choices]))
    if not isinstance(choices, CLArray):
        options = views.broadcast_arrays("choose", _promoted("choose", x, choices))
        choices = joining.stack("choose", options, 0)
    numbers = gathering.as_integers("choose", "a", x, x, or_bools=True)
    picks = gathering.natural_picks("choose", numbers, len(choices), mode)
    shape = broadcast_shapes("choose", x.shape, choices.shape[1:])
    first = views.broadcast_to("choose", choices[0, ...], shape)
    picks, layout = views.broadcast_to("choose", picks, shape), choices._layout
    chosen = gathering.Selection(first, picks, len(choices), layout.strides[0], layout.reach)
    return deliver("choose", chosen.read(), out, "unsafe")


def _promoted(function: str, beside: CLArray, given: Sequence[Any]) -> list[CLArray]:
    """Return arrays of one dtype, to which Python's numbers adapt."""
    device = beside.device
    items = [
        x if type(x) in (int, float, complex) else host.as_array(function, CLArray, x, device)
        for x in given
    ]
    same_device(function, beside, *(x for x in items if isinstance(x, CLArray)))
    dtype = promote(device, *(x.dtype if isinstance(x, CLArray) else x for x in items))
    return [
        copying.cast(x, dtype)
        if isinstance(x, CLArray)
        else copying.full(function, CLArray, (), x, dtype, device)
        for x in items
    ]


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> CLArray:
    """Return each element from the first choice whose condition holds there, or `default`."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(
            f"select: needs a choice for each of one or more conditions, not {len(choicelist)} "
            f"for {len(condlist)}"
        )
    device = host.device_near("select", [condlist, choicelist, default])
    conditions = [host.as_array("select", CLArray, each, device) for each in condlist]
    for each in conditions:
        if each.dtype != BOOL:
            raise TypeError(f"select: a condition must be bool, not {each.dtype}")
    *choices, result = _promoted("select", conditions[0], [*choicelist, default])
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = elementwise(CLArray, WHERE, condition, choice, result)
    return result


def compress(
    condition: Any, a: Any, axis: int | None = None, out: CLArray | None = None
) -> CLArray:
    """Return the slices along `axis` where the vector `condition`, which may be short, is true."""
    flags, x = as_arrays("compress", CLArray, condition, a)
    if flags.ndim != 1:
        raise ValueError(f"compress: condition must be a vector, not of shape {flags.shape}")
    return deliver("compress", _where_true("compress", flags, x, axis), out)


def extract(condition: Any, arr: Any) -> CLArray:
    """Return the elements of the flattened `arr` where the flattened `condition` is true."""
    flags, x = as_arrays("extract", CLArray, condition, arr)
    return _where_true("extract", flags, x, None)


def _where_true(function: str, flags: CLArray, x: CLArray, axis: int | None) -> CLArray:
    x, axis = gathering.along_axis(function, x, axis)
    picks = searching.flat_nonzero(flags)
    if flags.size > x.shape[axis]:
        gathering.checked_picks(picks, axis, x.shape[axis], f"{function}: ")
    return gathering.select(x, picks, axis).read()
