"""What tests ask of the default device before they count on it: float64, and subnormal numbers."""

import contextlib
import re

import numpy as np
import pytest

from clarray._runtime.selection import _process_default
from clarray._types import dtypes

_DOUBLES = re.compile("float64|complex128")
_NO_FLOAT64 = "needs float64, which the device lacks"


def held(names):
    """Return those of the dtypes `names` that the default device can hold."""
    has_float64 = _process_default().has_float64
    return [name for name in names if has_float64 or not dtypes.needs_float64(np.dtype(name))]


def flushes(dtype):
    """Tell whether the default device takes the subnormal numbers of `dtype` for zero."""
    return np.dtype(dtype) in ("float32", "complex64") and not _process_default().has_subnormals


def kept(x):
    """Return a NumPy array with zeros in place of the numbers that the device takes for zero."""
    if not flushes(x.dtype):
        return x
    parts = np.ascontiguousarray(x).view(np.float32)
    parts = np.where(abs(parts) < np.finfo(np.float32).tiny, np.copysign(0, parts), parts)
    return parts.view(x.dtype).reshape(x.shape)


@contextlib.contextmanager
def float64_asked_for(item):
    """On a device with no float64, skip a test whose expectations rest on it.

    That is one with such a dtype among its parameters, or one that is refused float64. Any other
    error is a failure, as is any in a test of the `small_gpu` fixture, which tries such devices.
    """
    if _process_default().has_float64 or "small_gpu" in item.fixturenames:
        yield
        return
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(x, str | type | np.dtype) and _DOUBLES.search(str(x)) for x in parameters):
        pytest.skip(_NO_FLOAT64)
    try:
        yield
    except (TypeError, ValueError) as error:
        if "has no float64" in str(error):
            pytest.skip(_NO_FLOAT64)
        raise
