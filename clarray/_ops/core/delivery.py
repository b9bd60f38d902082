"""Handing a result over in the `out` that a user gave, under NumPy's rules of casting."""

import warnings
from typing import Any

import numpy as np

from clarray._ops.core import copying
from clarray._ops.core.base import A, Array, check_writeable
from clarray._ops.core.promotion import on_device
from clarray._types.dtypes import COMPLEX128, FLOAT64, DType, can_cast
from clarray._types.records import record_of


class WrongKindError(ValueError, TypeError):
    """A bad value for an argument, for which NumPy raises TypeError."""


def warn_of_lost_parts(function: str, source: DType, target: DType, depth: int) -> None:
    """Warn the user's line, `depth` calls above the caller, if imaginary parts are dropped."""
    becomes = record_of(target)
    if record_of(source).is_complex and (becomes.is_integer or becomes.is_float):
        message = f"{function}: {source} loses its imaginary parts as {target}; convert x.real"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=depth + 2)


def check_cast(function: str, source: DType, target: DType, casting: Any) -> None:
    """Require that `casting` allows a conversion. Quantized values count as float32."""
    if not can_cast(source, target, casting):
        raise TypeError(f"{function}: casting={casting!r} does not allow {source} to be {target}")


def check_promotion(function: str, x: Array, target: DType, casting: Any) -> None:
    """Do as `check_cast` for an operand. Integers may become the default float, as in NumPy."""
    is_default = target in (on_device(FLOAT64, x._device), on_device(COMPLEX128, x._device))
    if not (is_default and casting == "safe" and record_of(x.dtype).is_integer):
        check_cast(function, x.dtype, target, casting)


def check_out(function: str, cls: type[A], out: Any) -> None:
    """Require `out` to be an array, if it is given."""
    if out is not None and not isinstance(out, cls):
        raise TypeError(f"{function}: out must be a {cls.__name__}, not {type(out).__name__}")


def deliver(function: str, result: A, out: A | None, casting: str = "same_kind") -> A:
    """Return `result`, or else `out` with its values."""
    if out is None:
        return result
    check_out(function, type(result), out)
    if out.shape != result.shape:
        raise ValueError(f"{function}: out has shape {out.shape}, but the result {result.shape}")
    check_cast(function, result.dtype, out.dtype, casting)
    copying.assign(function, out, result)
    return out


def check_target(function: str, cls: type[A], x: Any) -> None:
    """Require an array that can be changed in place."""
    if not isinstance(x, cls):
        raise TypeError(f"{function}: changes a {cls.__name__} in place, not a {type(x).__name__}")
    check_writeable(function, x)
