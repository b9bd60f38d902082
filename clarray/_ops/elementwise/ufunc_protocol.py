"""What happens when one of NumPy's or SciPy's own ufuncs is given a device array."""

import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core.base import Array
from clarray._ops.elementwise import ufunc_calls
from clarray._types import dtypes
from clarray._types.records import record_of

_PLAIN_OPERANDS = (Array, int, float, complex, list, tuple, range)
_PRODUCT_OPTIONS = {"out", "axis", "axes", "keepdims", "dtype", "order"}


def dispatch(
    package: ModuleType,
    ufunc: np.ufunc,
    method: str,
    inputs: Sequence[Any],
    options: dict[str, Any],
) -> Any:
    """Call clarray's function of the same name.

    The caller's own ufunc runs, on host copies, if clarray has no such function, if it cannot
    take an operand, or if the result goes into a NumPy array.
    """
    operands = [x for at, x in enumerate(inputs) if not (method == "at" and at == 1)]
    outs = [x for x in options.get("out", ()) if x is not None]
    if any(map(_has_its_own_turn, (*operands, *outs, options.get("where")))):
        return NotImplemented
    written = operands[:1] if method == "at" else outs
    ours: Any = _namesake(package, ufunc)
    if ours and all(map(_can_hold, operands)) and all(isinstance(x, Array) for x in written):
        if hasattr(ours, "nin") and _suits(ours._op, operands):
            return getattr(ours, method)(*inputs, **options)
        if not hasattr(ours, "nin") and method == "__call__" and options.keys() <= _PRODUCT_OPTIONS:
            options.pop("out", None)
            result = ours(*inputs, **options)
            return ufunc_calls.store(ufunc.__name__, result, outs[0]) if outs else result
    return on_host(ufunc, method, inputs, options)


def _has_its_own_turn(x: Any) -> bool:
    """Tell whether `x` is another library's array, which may wrap one of ours."""
    usual = np.ndarray.__array_ufunc__
    return not isinstance(x, Array) and getattr(type(x), "__array_ufunc__", usual) is not usual


def _can_hold(x: Any) -> bool:
    if type(x) is np.ndarray or isinstance(x, np.generic):
        return dtypes.is_supported(x.dtype)
    return isinstance(x, _PLAIN_OPERANDS)


def _suits(op: ScalarOp, operands: Sequence[Any]) -> bool:
    """Tell whether `op` takes complex numbers, or else none of the arrays holds them."""
    is_complex = any(
        isinstance(x, Array | np.ndarray) and record_of(x.dtype).is_complex for x in operands
    )
    return not is_complex or bool(op.conditions or op.expression(dtypes.COMPLEX128))


def _namesake(package: ModuleType, ufunc: np.ufunc) -> Any:
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        return getattr(package, name, None)
    if getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is ufunc:
        return getattr(package.special, name, None)
    return None


def on_host(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Call a method of `ufunc` on host copies, and copy back what it writes to device arrays."""

    def fetched(x: Any) -> Any:
        return np.asarray(x) if isinstance(x, Array) else x

    outs = options.get("out", ())
    arguments = list(map(fetched, inputs))
    keywords = {name: fetched(value) for name, value in options.items()}
    if outs:
        keywords["out"] = tuple(map(fetched, outs))
    result = getattr(ufunc, method)(*arguments, **keywords)
    if method == "at":
        _written_back(inputs[0], arguments[0])
    if not outs:
        return result
    return (
        tuple(map(_written_back, outs, result)) if len(outs) > 1 else _written_back(outs[0], result)
    )


def _written_back(out: Any, result: Any) -> Any:
    if not isinstance(out, Array):
        return result
    target: Any = out
    target[...] = result
    return out
