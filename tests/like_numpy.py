"""Running one piece of code with NumPy and with clarray, and comparing what comes out."""

import numpy as np

import clarray as xp
from tests.device_needs import as_held, tolerance


def assert_like_numpy(code, *operands, rtol=0, atol=0):
    """Check `code(namespace, *operands)`: its values, dtypes and shapes, and those of the operands
    afterwards. NumPy arrays among `operands` are copied, for clarray to the default device.

    With no float64 there, NumPy gets the operands in single precision too.
    """
    operands = [as_held(x) for x in operands]
    theirs = [x.copy() if isinstance(x, np.ndarray) else x for x in operands]
    ours = [xp.asarray(x, copy=True) if isinstance(x, np.ndarray) else x for x in operands]
    with np.errstate(all="ignore"):
        expected = code(np, *theirs)
    assert_same([code(xp, *ours), *ours], [expected, *theirs], rtol=rtol, atol=atol)


def assert_same(found, expected, *, rtol=0, atol=0):
    """Compare nested results. Where NumPy gives an array or its own scalar, we give a CLArray."""
    if isinstance(expected, list | tuple):
        assert isinstance(found, list | tuple)
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs, rtol=rtol, atol=atol)
    elif isinstance(expected, np.ndarray | np.generic):
        assert isinstance(found, xp.CLArray), f"got a {type(found).__name__}"
        found, expected = np.asarray(found), as_held(np.asarray(expected))
        if expected.dtype.kind in "fc":
            rtol, atol = tolerance(rtol), tolerance(atol)
            np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol, strict=True)
        else:
            np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert found == expected
