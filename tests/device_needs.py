"""What tests ask of the default device before they count on it: float64, and subnormal numbers."""

import numpy as np
import pytest

import clarray as xp
from clarray._runtime.selection import _process_default
from clarray._types import dtypes

_DOUBLES = ("float64", "complex128", np.float64, np.complex128)
# float32's rounding error over float64's, and the most that this may make of a tolerance.
_COARSER = 2.0**29
_LOOSEST = 2.0**-12


def lacks_float64():
    """Tell whether the tests run on a device with no float64, and no fixture has chosen another."""
    return not (_process_default().has_float64 or xp.default_device().has_float64)


def require_float64():
    """Skip a test of float64 itself on a device with none."""
    if lacks_float64():
        pytest.skip("needs float64, which the device lacks")


def held(names):
    """Return those of the dtypes `names` that the default device can hold."""
    has_float64 = _process_default().has_float64
    return [name for name in names if has_float64 or not dtypes.needs_float64(np.dtype(name))]


def held_dtype(dtype=float):
    """Return `dtype`, or the one that stands in for it on a device with no float64."""
    return dtypes.single_precision(np.dtype(dtype)) if lacks_float64() else np.dtype(dtype)


def widest(kind):
    """Return the name of the widest `float` or `complex` dtype that the device has."""
    return held_dtype(kind).name


def as_held(x):
    """Return a NumPy array or scalar as the device holds it: in single precision, if it must."""
    if not isinstance(x, np.ndarray | np.generic) or not lacks_float64():
        return x
    with np.errstate(over="ignore", under="ignore"):
        return x.astype(held_dtype(x.dtype), copy=False)


def tolerance(allowed):
    """Return a tolerance for float64 as one for the default float: as many roundings, to 2048.

    One that float32 could meet, or that is only for underflow, stays as it is.
    """
    is_for_float64 = 1e-30 < allowed < np.finfo(np.float32).eps
    return min(allowed * _COARSER, _LOOSEST) if is_for_float64 and lacks_float64() else allowed


def flushes(dtype):
    """Tell whether the default device takes the subnormal numbers of `dtype` for zero."""
    has_subnormals = _process_default().has_subnormals or xp.default_device().has_subnormals
    return held_dtype(dtype) in ("float32", "complex64") and not has_subnormals


def underflow(dtype=float):
    """Return how far a result may be off, where it or a term of it is taken for zero."""
    return float(np.finfo(np.float32).tiny) if flushes(dtype) else 0.0


def kept(x):
    """Return a NumPy array with zeros in place of the numbers that the device takes for zero."""
    if not flushes(x.dtype):
        return x
    x = as_held(x)
    parts = np.ascontiguousarray(x).view(np.float32)
    parts = np.where(abs(parts) < np.finfo(np.float32).tiny, np.copysign(0, parts), parts)
    return parts.view(x.dtype).reshape(x.shape)


def skip_float64_parameters(item):
    """On a device with no float64, skip the cases of a test that are for a dtype which needs it.

    Those of the `small_gpu` fixture stay, since it tries such devices.
    """
    if lacks_float64() and hasattr(item, "callspec") and "small_gpu" not in item.fixturenames:
        named = [x for x in item.callspec.params.values() if isinstance(x, str | type | np.dtype)]
        if any(x in _DOUBLES for x in named):
            require_float64()
