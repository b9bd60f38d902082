"""Comparing whole arrays, exactly or within a tolerance."""

from typing import Any

from clarray._array import CLArray
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core import copying, host
from clarray._ops.elementwise.applying import elementwise
from clarray._types.layout import broadcast_shapes

_REAL = "((fabs(x - y) <= atol + rtol * fabs(y)) & isfinite(y)) | (x == y)"
_COMPLEX = (
    "((hypot(x.x - y.x, x.y - y.y) <= atol.x + rtol.x * hypot(y.x, y.y)) & all(isfinite(y)))"
    " | all(x == y)"
)
_OPERANDS = ("x", "y", "rtol", "atol")
_CLOSE = ScalarOp("isclose", _OPERANDS, real=_REAL, complex=_COMPLEX, result="bool")
_CLOSE_OR_NAN = ScalarOp(
    "isclose_or_nan",
    _OPERANDS,
    real=f"{_REAL} | ((x != x) & (y != y))",
    complex=f"{_COMPLEX} | (any(x != x) & any(y != y))",
    result="bool",
)


def isclose(
    a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False
) -> CLArray:
    """Tell for each pair of elements whether `abs(a - b) <= atol + rtol * abs(b)`."""
    given = (a, b, rtol, atol)
    device = host.device_near("isclose", given)
    operands = [
        x
        if type(x) in (bool, int, float, complex)
        else copying.dequantized(host.as_array("isclose", CLArray, x, device))
        for x in given
    ]
    # A tolerance that is a float makes integers compare as floats.
    operands[2] = operands[2] * 1.0
    return elementwise(CLArray, _CLOSE_OR_NAN if equal_nan else _CLOSE, *operands)


def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Tell whether `isclose` holds for every pair of elements."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Tell whether two arrays have one shape and equal elements."""
    pair = _comparable("array_equal", a1, a2)
    if not pair or pair[0].shape != pair[1].shape:
        return False
    x, y = pair
    return bool(((x == y) | ((x != x) & (y != y)) if equal_nan else x == y).all())


def array_equiv(a1: Any, a2: Any) -> bool:
    """Tell whether two arrays broadcast to one shape, and then have equal elements."""
    pair = _comparable("array_equiv", a1, a2)
    if not pair:
        return False
    try:
        broadcast_shapes("array_equiv", pair[0].shape, pair[1].shape)
    except ValueError:
        return False
    return bool((pair[0] == pair[1]).all())


def _comparable(function: str, *operands: Any) -> list[CLArray]:
    """Return the operands as arrays, or nothing if one is not an array of numbers."""
    device = host.device_near(function, operands)
    try:
        arrays = [host.as_array(function, CLArray, x, device) for x in operands]
    except (TypeError, ValueError):
        if any(isinstance(x, CLArray) for x in operands):
            return []
        raise
    return [copying.dequantized(x) for x in arrays]
