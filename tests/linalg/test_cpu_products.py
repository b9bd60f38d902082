"""The CPU's sums of 8-bit elements, with each way of multiplying them."""

import numpy as np
import pytest

import clarray as xp

# A width that the processor lacks gets the portable form of the pairwise multiply-add.
_WAYS = {
    "pairs in 32 bytes": {"multiplies_pairs": True, "vector_bytes": 32},
    "pairs in 64 bytes": {"multiplies_pairs": True, "vector_bytes": 64},
    "no pairs": {"multiplies_pairs": False},
}


@pytest.fixture(params=_WAYS, autouse=True)
def way(request):
    cpu = next((each for each in xp.devices() if each.kind == "cpu"), None)
    if cpu is None:
        pytest.skip("the CPU loop shapes need a CPU device")
    with xp.use_device(cpu._posing_as(cpu._traits._replace(**_WAYS[request.param]))):
        yield


def _bytes(shape, dtype):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8).view(dtype)


def _centred(shape, zero_point):
    """Return codes whose real values are integers, and those integers."""
    steps = _bytes(shape, np.uint8).astype(np.int64) - zero_point
    return xp.asarray(steps.astype(np.float32)).astype(xp.qasymm8(1.0, zero_point)), steps


@pytest.mark.parametrize("depth", [2, 7, 33, 512, 1031])
@pytest.mark.parametrize("turned", [False, True])
def test_signed_bytes(depth, turned):
    a, b = _bytes((19, depth), np.int8), _bytes((depth, 43), np.int8)
    x, y = (xp.asarray(each.T.copy()).T if turned else xp.asarray(each) for each in (a, b))
    product = xp.matmul(x, y, out_dtype=xp.int32)
    np.testing.assert_array_equal(np.asarray(product), a.astype(np.int32) @ b)


@pytest.mark.parametrize("zero_points", [(0, 255), (255, 255), (128, 3)])
def test_codes_at_the_ends_of_their_range(zero_points):
    (x, a), (y, b) = _centred((13, 201), zero_points[0]), _centred((201, 37), zero_points[1])
    np.testing.assert_array_equal(np.asarray(xp.matmul(x, y, out_dtype=xp.float32)), a @ b)


@pytest.mark.parametrize("channels", [1, 3, 21])
def test_convolution_with_an_odd_depth(channels):
    (x, image), (w, taps) = (
        _centred((1, 3, 4, 5, channels), 100),
        _centred((3, 3, 3, channels, 18), 140),
    )
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 3), (1, 2, 3))
    expected = np.einsum("ndhwczyx,zyxcf->ndhwf", windows, taps)
    result = xp.conv3d(x, w, padding=1, out_dtype=xp.float32)
    np.testing.assert_array_equal(np.asarray(result), expected)
