"""NumPy's ways to turn values into an array, and to copy one."""

from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._api.creation.arrays import asarray
from clarray._api.elementwise.standard import isfinite
from clarray._array import CLArray
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying, host, masks_and_labels, orders
from clarray._ops.core.delivery import check_cast, check_target
from clarray._ops.core.promotion import promote
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.reduce.reduction_keywords import to_mask
from clarray._runtime.selection import DeviceLike
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import MAX_RANK, broadcasts_to
from clarray._types.records import record_of

ndarray = CLArray

_REQUIREMENTS = {
    **{letter: letter for letter in "CFAWOE"},
    "C_CONTIGUOUS": "C",
    "CONTIGUOUS": "C",
    "F_CONTIGUOUS": "F",
    "FORTRAN": "F",
    "ALIGNED": "A",
    "WRITEABLE": "W",
    "OWNDATA": "O",
    "ENSUREARRAY": "E",
}


def array(
    object: Any,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = MAX_RANK,
    like: Any = None,
    device: DeviceLike = None,
) -> CLArray:
    """Return a copy of `object` as an array of `ndmin` to `ndmax` axes; see `asarray`."""
    if isinstance(copy, str):
        raise ValueError(f"array: copy must be True, False or None, not {copy!r}")
    if subok:
        masks_and_labels.check_mask("array", object)
    x = asarray(object, dtype, order, device=device, copy=copy, like=like)
    if not max(x.ndim, ndmin) <= ndmax <= MAX_RANK:
        raise ValueError(
            f"array: shape {x.shape} and ndmin={ndmin} need an ndmax from {max(x.ndim, ndmin)} to "
            f"{MAX_RANK}, not {ndmax}"
        )
    return x if x.ndim >= ndmin else x.reshape((1,) * (ndmin - x.ndim) + x.shape)


def asanyarray(
    obj: Any,
    /,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    like: Any = None,
) -> CLArray:
    """Do as `asarray`, but refuse masked elements, whose mask NumPy would keep."""
    masks_and_labels.check_mask("asanyarray", obj)
    return asarray(obj, dtype, order, device=device, copy=copy, like=like)


def ascontiguousarray(a: Any, dtype: DTypeLike = None, *, like: Any = None) -> CLArray:
    """Return `a` in C order with no gaps and at least one axis, copying it if need be."""
    return array(a, dtype, copy=None, order="C", ndmin=1, like=like)


def asfortranarray(a: Any, dtype: DTypeLike = None, *, like: Any = None) -> CLArray:
    """Return `a` in Fortran order with no gaps and at least one axis, copying it if need be."""
    return array(a, dtype, copy=None, order="F", ndmin=1, like=like)


def asarray_chkfinite(a: Any, dtype: DTypeLike = None, order: str | None = None) -> CLArray:
    """Return `a` as an array, having checked that it holds no infinity or NaN."""
    x = asarray(a, dtype, order)
    if record_of(x.dtype).is_inexact and not isfinite(x).all():
        raise ValueError("asarray_chkfinite: the array holds an infinity or a NaN")
    return x


def require(
    a: Any, dtype: DTypeLike = None, requirements: Iterable[str] | None = None, *, like: Any = None
) -> CLArray:
    """Return `a`, or a copy, whose `flags` meet the `requirements`, such as "C" and "W"."""
    try:
        wanted = {_REQUIREMENTS[each.upper()] for each in requirements or ()}
    except KeyError as error:
        raise ValueError(f"require: {error} is not one of {', '.join(_REQUIREMENTS)}") from None
    if wanted >= {"C", "F"}:
        raise ValueError('require: an array cannot be asked to be in both "C" and "F" order')
    order = next(iter(wanted & {"C", "F"}), "A")
    x = asarray(a, dtype, order, like=like)
    return x if all(x.flags[key] for key in wanted & {"W", "O"}) else x.copy(order)


def copy(a: Any, order: str | None = "K", subok: bool = False) -> CLArray:
    """Return a copy of `a` in `order`."""
    return asarray(a, order=orders.to_order("copy", order, "KCFA"), copy=True)


def copyto(dst: CLArray, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    """Set the elements of `dst` that `where` picks to those of `src`, broadcast.

    Unlike NumPy's, with `where` it refuses a source that has extra leading axes of size 1.
    """
    check_target("copyto", CLArray, dst)
    if type(src) in (int, float, complex):
        # A Python number takes the array's dtype, unless it is of a higher kind.
        src = asarray(src, promote(dst.device, dst.dtype, src), device=dst.device)
    x = host.as_array("copyto", CLArray, src, dst.device)
    check_cast("copyto", x.dtype, dst.dtype, casting)
    if where is True:
        copying.assign("copyto", dst, x)
    elif broadcasts_to(x.shape, dst.shape):
        mask = to_mask("copyto", dst, where)
        elementwise(CLArray, scalar_ops.WHERE, mask, copying.cast(x, dst.dtype), dst, out=dst)
    else:
        raise ValueError(f"copyto: cannot put values of shape {x.shape} into shape {dst.shape}")


def get_array_module(*args: Any) -> ModuleType:
    """Return clarray if any of `args` is a CLArray, and otherwise NumPy, for code that serves both.

    >>> xp.get_array_module(np.ones(2), xp.empty(2)) is xp, xp.get_array_module([1, 2]) is np
    (True, True)
    """
    return next((x.__array_namespace__() for x in args if isinstance(x, CLArray)), np)


def asnumpy(a: Any, *, order: str | None = "C", out: Any = None) -> npt.NDArray[Any]:
    """Return `a` as a NumPy array. A CLArray is waited for and copied.

    - `a`: a CLArray, whose dtype is kept, though quantized values become float32; or anything that
      `numpy.asarray` takes.
    - `order`: the memory order of the result: "C", "F", "A" or "K".
    - `out`: a NumPy array to fill with the values of a CLArray, and return.

    Raises TypeError for an `out` of another dtype, and ValueError for one of another shape.

    >>> xp.asnumpy(xp.asarray([1, 2], dtype=xp.float32))
    array([1., 2.], dtype=float32)
    """
    if isinstance(a, CLArray):
        return a.get(order=order, out=out)
    if out is not None:
        raise TypeError(f"asnumpy: out is for a CLArray, not for a {type(a).__name__}")
    letter: Any = orders.to_order("asnumpy", order)
    return np.asarray(a, order=letter)
