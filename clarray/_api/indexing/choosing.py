"""Reading and writing elements by flat indices, masks and conditions."""

from collections.abc import Sequence
from typing import Any

from clarray._api.creation.arrays import arange
from clarray._array import CLArray
from clarray._kernels.codegen.scalar_ops import WHERE
from clarray._ops.core import copying, host
from clarray._ops.core.delivery import check_target
from clarray._ops.core.host import as_arrays, as_values
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import choosing, gathering, searching
from clarray._ops.shape import repeating, views
from clarray._types.dtypes import BOOL
from clarray._types.layout import to_axis


def put(a: CLArray, ind: Any, v: Any, mode: str = "raise") -> None:
    """Set the elements at the flat indices `ind` to `v`, repeated as often as needed."""
    choosing.put(CLArray, a, ind, v, mode)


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
        choosing.set_flat("place", arr, picks, values)


def _mask_for(function: str, a: CLArray, mask: Any) -> CLArray:
    check_target(function, CLArray, a)
    _, given = as_arrays(function, CLArray, a, mask)
    if given.size != a.size:
        raise ValueError(f"{function}: a mask of shape {given.shape} does not fit shape {a.shape}")
    return copying.cast(given, BOOL).reshape(a.shape)


def choose(a: Any, choices: Any, out: CLArray | None = None, mode: str = "raise") -> CLArray:
    """Return each element from the one of `choices` that `a` numbers there; all broadcast."""
    x = host.as_array("choose", CLArray, a, host.device_near("choose", [a, choices]))
    return choosing.choose(x, choices, out, mode)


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
    *choices, result = choosing.promoted("select", conditions[0], [*choicelist, default])
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = elementwise(CLArray, WHERE, condition, choice, result)
    return result


def compress(
    condition: Any, a: Any, axis: int | None = None, out: CLArray | None = None
) -> CLArray:
    """Return the slices along `axis` where the vector `condition`, which may be short, is true."""
    return choosing.compress(CLArray, condition, a, axis, out)


def extract(condition: Any, arr: Any) -> CLArray:
    """Return the elements of the flattened `arr` where the flattened `condition` is true."""
    flags, x = as_arrays("extract", CLArray, condition, arr)
    return choosing.where_true("extract", flags, x, None)
