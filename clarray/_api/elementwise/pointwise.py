"""NumPy's functions of each element that are not ufuncs."""

import math
from typing import Any

import numpy as np

from clarray._api.core.operands import not_complex, values_of
from clarray._api.elementwise import standard as each
from clarray._api.elementwise.ufunc import Out
from clarray._api.indexing.searching import where
from clarray._array import CLArray
from clarray._kernels.codegen import extra_ops
from clarray._ops.core import copying, host, orders
from clarray._ops.core.promotion import floating, promote
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.reduce import scans
from clarray._ops.shape import views
from clarray._types.dtypes import finfo
from clarray._types.layout import to_axis
from clarray._types.records import record_of


def angle(z: Any, deg: bool = False) -> CLArray:
    """Return the angle of each complex number from the positive real axis."""
    z = values_of("angle", z)
    radians = each.atan2(each.imag(z) if record_of(z.dtype).is_complex else 0, each.real(z))
    return radians * (180 / math.pi) if deg else radians


def fix(x: Any, out: Out = None) -> CLArray:
    """Round each element towards zero."""
    return each.trunc(x, out)


def i0(x: Any) -> CLArray:
    """Return the modified Bessel function of the first kind and order 0."""
    x = values_of("i0", x)
    return elementwise(CLArray, extra_ops.I0, copying.cast(x, floating(x.dtype, x.device)))


def iscomplex(x: Any) -> CLArray:
    """Tell which elements have an imaginary part that is not zero."""
    return each.imag(values_of("iscomplex", x)) != 0


def isneginf(x: Any, out: Out = None) -> CLArray:
    """Tell which real elements are minus infinity."""
    return each.equal(not_complex("isneginf", x)[0], -math.inf, out)


def isposinf(x: Any, out: Out = None) -> CLArray:
    """Tell which real elements are plus infinity."""
    return each.equal(not_complex("isposinf", x)[0], math.inf, out)


def isreal(x: Any) -> CLArray:
    """Tell which elements have an imaginary part of zero."""
    return each.imag(values_of("isreal", x)) == 0


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> CLArray:
    """Replace NaN and the infinities; those by default with the dtype's extreme finite values."""
    if not copy and isinstance(x, np.ndarray):
        raise ValueError("nan_to_num: copy=False changes a CLArray in place, but not a NumPy array")
    x = host.as_array("nan_to_num", CLArray, x)
    result = orders.empty_like(x, "K") if copy else x
    if not record_of(x.dtype).is_inexact:
        copying.assign("nan_to_num", result, x)
        return result
    largest = float(finfo(x.dtype).max)
    finite = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    for part in (each.real, each.imag) if record_of(x.dtype).is_complex else (each.real,):
        elementwise(CLArray, extra_ops.NAN_TO_NUM, part(x), *finite, out=part(result))
    return result


def real_if_close(a: Any, tol: float = 100) -> CLArray:
    """Return the real parts if every imaginary part is below `tol`: in epsilons, if above 1."""
    a = host.as_array("real_if_close", CLArray, a)
    if not record_of(a.dtype).is_complex:
        return a
    limit = tol * float(finfo(a.dtype).eps) if tol > 1 else tol
    return each.real(a) if (abs(each.imag(a)) < limit).all() else a


def sinc(x: Any) -> CLArray:
    """Return `sin(pi * x) / (pi * x)`, which is 1 at zero."""
    turned = values_of("sinc", x) * math.pi
    return where(turned == 0, 1, each.sin(turned) / turned)


def unwrap(
    p: Any, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> CLArray:
    """Add multiples of `period` so that no step along `axis` is over half of it, or `discont`."""
    p = not_complex("unwrap", p)[0]
    axis = to_axis("unwrap", axis, p.ndim)
    dtype = promote(p.device, p.dtype, period)
    result = orders.copy(p, "K", dtype)
    count = p.shape[axis] - 1
    if count < 1:
        return result
    steps = views.narrow(p, axis, 1, count) - views.narrow(p, axis, 0, count)
    half = period / 2 if record_of(dtype).is_float else period // 2
    shortest = (steps + half) % period - half
    if 2 * half == period:
        # A step of just half a period keeps its direction.
        shortest = where((shortest == -half) & (steps > 0), half, shortest)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    later = views.narrow(result, axis, 1, count)
    later += scans.cumsum(where(is_small, 0, shortest - steps), axis)
    return result
