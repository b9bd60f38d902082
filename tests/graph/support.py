"""Comparing what a function gives with what it gives when fusion is off."""

import math

import numpy as np

import clarray as xp
from clarray._graph import costs, modes
from clarray._graph.fusing import Fuser
from clarray._graph.launching import Launcher
from clarray._graph.window import window_of
from clarray._types.quantized import QuantizedDType


def bits(x):
    """Return all that can be seen of an array. Which NaN an operation gives is left open."""
    if isinstance(x.dtype, QuantizedDType):
        return x.dtype, x.shape, x.strides, np.asarray(x.astype("float32")).tobytes()
    host = np.array(x, order="C")
    if host.dtype.kind in "fc":
        parts = host.reshape(-1).view(host.real.dtype)
        parts[np.isnan(parts)] = np.nan
    return x.dtype, x.shape, x.strides, host.tobytes()


def assert_same_bits(actual, expected):
    """Require two lists of arrays to be alike."""
    for number, (ours, unfused) in enumerate(zip(actual, expected, strict=True)):
        if bits(ours) != bits(unfused):
            np.testing.assert_array_equal(ours, unfused, f"result {number}", strict=True)
            raise AssertionError(f"result {number} has other strides, or other signs of zero")


def launched(function, *args):
    """Return the result of a call, and the names of the kernels that it launched."""
    with xp.profile() as profile:
        result = function(*args)
    return result, [kernel.name for kernel in profile.kernels]


def unfused(function, *args):
    """Return the result of a call with fusion off."""
    with xp.fusion(False):
        return function(*args)


def start_afresh(patch, *, is_hot):
    """Have the device forget its sequences, and then fuse them either at once or never."""
    window = window_of(xp.default_device())
    window.flush()
    patch.setattr(modes, "DEFAULT", modes.AUTOMATIC)
    patch.setattr(costs, "build_seconds", lambda *_: 0 if is_hot else math.inf)
    patch.setattr(costs, "LOOK_SECONDS", 0 if is_hot else math.inf)
    patch.setattr(window, "fuser", Fuser(window.queue, costs.Allowance()))
    patch.setattr(window, "launcher", Launcher(window.queue, costs.Allowance()))
