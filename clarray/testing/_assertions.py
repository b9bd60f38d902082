"""NumPy's assertions, for device arrays and quantized ones too."""

from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._array import CLArray
from clarray._ops.core import host
from clarray._types.quantized import QuantizedDType
from clarray._types.records import is_bfloat16


def assert_array_equal(
    actual: Any, desired: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    """Require equal shapes and values, as `numpy.testing.assert_array_equal` does.

    Two quantized arrays must also have one dtype, and a difference is reported in steps. `strict`
    requires one dtype of any two arrays, and does not let a scalar stand for an array.
    """
    __tracebackhide__ = True
    first, second = _quantized_dtype(actual), _quantized_dtype(desired)
    if first != second and (strict or (first and second)):
        raise _dtypes_differ(actual, desired, err_msg)
    if first or second:
        _assert_within_steps(actual, desired, 0, 0, 0, err_msg, strict)
    else:
        found, wanted = _comparable(actual, desired, err_msg, strict)
        np.testing.assert_array_equal(found, wanted, err_msg, verbose, strict=strict)


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: float = 1e-7,
    atol: float = 0,
    equal_nan: bool = True,
    err_msg: str = "",
    verbose: bool = True,
    *,
    strict: bool = False,
    steps: float = 1,
) -> None:
    """Require `abs(actual - desired) <= atol + rtol * abs(desired)`, as NumPy's function does.

    If either array is quantized, they may be a further `steps` apart. A step is the scale of its
    dtype, or the larger of the two scales.

    >>> xp.testing.assert_allclose(xp.asarray([0.3], dtype=xp.qs8(4)), [0.3], steps=0.5)
    """
    __tracebackhide__ = True
    first, second = _quantized_dtype(actual), _quantized_dtype(desired)
    if strict and first != second:
        raise _dtypes_differ(actual, desired, err_msg)
    if first or second:
        _assert_within_steps(actual, desired, steps, rtol, atol, err_msg, strict)
    else:
        found, wanted = _comparable(actual, desired, err_msg, strict)
        np.testing.assert_allclose(
            found, wanted, rtol, atol, equal_nan, err_msg, verbose, strict=strict
        )


def assert_equal(
    actual: Any, desired: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    """Require equal objects, looking into lists, tuples and dicts for arrays."""
    __tracebackhide__ = True
    np.testing.assert_equal(_fetched(actual), _fetched(desired), err_msg, verbose, strict=strict)


def assert_almost_equal(
    actual: Any, desired: Any, decimal: int = 7, err_msg: str = "", verbose: bool = True
) -> None:
    """Require numbers or arrays to be less than `1.5 * 10**-decimal` apart."""
    __tracebackhide__ = True
    np.testing.assert_almost_equal(_fetched(actual), _fetched(desired), decimal, err_msg, verbose)


def assert_array_almost_equal(
    actual: Any, desired: Any, decimal: int = 6, err_msg: str = "", verbose: bool = True
) -> None:
    """Require equal shapes, and elements less than `1.5 * 10**-decimal` apart."""
    __tracebackhide__ = True
    found, wanted = _on_host(actual), _on_host(desired)
    np.testing.assert_array_almost_equal(found, wanted, decimal, err_msg, verbose)


def assert_approx_equal(
    actual: Any, desired: Any, significant: int = 7, err_msg: str = "", verbose: bool = True
) -> None:
    """Require two numbers to agree in `significant` digits."""
    __tracebackhide__ = True
    np.testing.assert_approx_equal(float(actual), float(desired), significant, err_msg, verbose)


def assert_array_less(
    x: Any, y: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    """Require each element of `x` to be less than that of `y`."""
    __tracebackhide__ = True
    np.testing.assert_array_less(_on_host(x), _on_host(y), err_msg, verbose, strict=strict)


def assert_array_almost_equal_nulp(x: Any, y: Any, nulp: float = 1) -> None:
    """Require elements to be at most `nulp` spacings of the larger apart."""
    __tracebackhide__ = True
    np.testing.assert_array_almost_equal_nulp(_in_own_spacing(x), _in_own_spacing(y), nulp)


def assert_array_max_ulp(a: Any, b: Any, maxulp: float = 1, dtype: Any = None) -> npt.NDArray[Any]:
    """Require elements to be at most `maxulp` floats apart, and return how far they are."""
    __tracebackhide__ = True
    return np.testing.assert_array_max_ulp(_in_own_spacing(a), _in_own_spacing(b), maxulp, dtype)


def _quantized_dtype(x: Any) -> QuantizedDType | None:
    return x.dtype if isinstance(x, CLArray) and isinstance(x.dtype, QuantizedDType) else None


def _on_host(x: Any) -> npt.NDArray[Any]:
    """Return the values; those of bfloat16 as float32, since NumPy cannot see its NaNs."""
    values = np.asarray(host.to_host(x))
    return values.astype(np.float32) if is_bfloat16(values.dtype) else values


def _comparable(actual: Any, desired: Any, note: str, strict: bool) -> list[npt.NDArray[Any]]:
    pair = [np.asarray(host.to_host(x)) for x in (actual, desired)]
    if strict and is_bfloat16(pair[0].dtype) != is_bfloat16(pair[1].dtype):
        raise _dtypes_differ(pair[0], pair[1], note)
    return [*map(_on_host, pair)]


def _in_own_spacing(x: Any) -> npt.NDArray[Any]:
    values = np.asarray(host.to_host(x))
    if is_bfloat16(values.dtype):
        raise TypeError("NumPy cannot count the spacings of bfloat16; use assert_allclose")
    return values


def _fetched(x: Any) -> Any:
    """Return nested containers with NumPy's arrays and scalars in the place of ours."""
    if isinstance(x, dict):
        return {key: _fetched(value) for key, value in x.items()}
    if isinstance(x, list | tuple):
        return [_fetched(each) for each in x]
    return _on_host(x)[()] if isinstance(x, CLArray) else x


def _dtypes_differ(actual: Any, desired: Any, note: str) -> AssertionError:
    found, wanted = (getattr(x, "dtype", type(x).__name__) for x in (actual, desired))
    return AssertionError(f"The dtypes differ: {found} and {wanted}\n{note}".rstrip())


def _assert_within_steps(
    actual: Any, desired: Any, steps: float, rtol: float, atol: float, note: str, strict: bool
) -> None:
    __tracebackhide__ = True
    first, second = _quantized_dtype(actual), _quantized_dtype(desired)
    step = max(dtype.scale for dtype in (first, second) if dtype)
    found, wanted = _on_host(actual), _on_host(desired)
    if found.shape != wanted.shape and (strict or (found.ndim and wanted.ndim)):
        raise AssertionError(
            f"The shapes differ: {found.shape} and {wanted.shape}\n{note}".rstrip()
        )
    found, wanted = np.broadcast_arrays(found, wanted)
    with np.errstate(all="ignore"):
        size = np.nan_to_num(abs(wanted.astype(np.complex128)), posinf=0)
        allowed = steps + (atol + rtol * size) / step
        if first == second:
            apart = abs(_on_host(actual._codes).astype(int) - _on_host(desired._codes))
        else:
            apart = np.where(found == wanted, 0, abs(found.astype(np.complex128) - wanted) / step)
            # The value of a code has been rounded to float32.
            allowed += bool(steps) * np.finfo(np.float32).eps * (size / step + steps)
    wrong = ~(apart <= allowed)
    if wrong.any():
        worst = np.unravel_index(np.argmax(np.where(wrong, apart, -1)), wrong.shape)
        raise AssertionError(
            f"{wrong.sum()} of {wrong.size} elements are more than {steps:g} steps of {step:g} "
            f"apart. The most is {apart[worst]:g} steps, at index {tuple(map(int, worst))}: "
            f"{found[worst]} where {wanted[worst]} was desired\n{note}".rstrip()
        )
