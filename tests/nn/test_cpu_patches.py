"""The CPU's convolutions that read a patch of the image, or the image itself, and gather nothing.

The values are small integers, so every sum is exact.
"""

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.conv import conv_cpu
from clarray._kernels.gemm import gemm_cpu
from clarray._runtime.queue import Queue


@pytest.fixture
def sources(monkeypatch):
    """Use a CPU for which any work is worth a program, and return the sources that it runs."""
    cpu = next((each for each in xp.devices() if each.kind == "cpu"), None)
    if cpu is None:
        pytest.skip("the CPU loop shapes need a CPU device")
    monkeypatch.setattr(gemm_cpu, "_LEAST_SPECIAL_WORK", 1)
    monkeypatch.setattr(conv_cpu, "_LEAST_WORK", 1)
    seen, prepare = [], Queue.prepare

    def noting(self, launch):
        seen.append(launch.source)
        return prepare(self, launch)

    monkeypatch.setattr(Queue, "prepare", noting)
    # Traits of its own keep its plans apart from other tests'.
    with xp.use_device(cpu._posing_as(cpu._traits._replace(compute_units=3, vnni=""))):
        yield seen


def _integers(*shape):
    return np.random.default_rng(shape).integers(-7, 8, shape).astype(np.float32)


def _expected(x, w, stride=(1, 1, 1), padding=(0, 0, 0), dilation=(1, 1, 1), groups=1):
    padded = np.pad(x.astype(float), [(0, 0), *((each, each) for each in padding), (0, 0)])
    spans = [(size - 1) * gap + 1 for size, gap in zip(w.shape, dilation, strict=False)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, (1, 2, 3))
    windows = windows[:, *(slice(None, None, each) for each in (*stride, 1, *dilation))]
    windows = windows.reshape(*windows.shape[:4], groups, -1, *w.shape[:3])
    filters = w.reshape(*w.shape[:4], groups, -1)
    sums = np.einsum("ndhwgczyx,zyxcgf->ndhwgf", windows, filters, optimize=True)
    return sums.reshape(*sums.shape[:4], -1)


def _check(sources, mark, image, weights, dtype=xp.float32, **options):
    x, w = _integers(*image), _integers(*weights)
    expected, on_device = _expected(x, w, **options), xp.asarray(x).astype(dtype)
    backwards = (slice(None, None, -1),) * 4
    with_gaps = xp.concat([on_device, on_device], axis=4)[..., image[-1] :]
    for view in (on_device, on_device[backwards].copy()[backwards], with_gaps):
        result = xp.conv3d(view, xp.asarray(w).astype(dtype), out_dtype=xp.float32, **options)
        np.testing.assert_array_equal(np.asarray(result), expected)
    assert any(mark in source for source in sources)


GEOMETRIES = {
    "tiles that span sheets and images": ((5, 3, 4, 7), (3, 3, 3), {"padding": (1, 1, 1)}),
    "lines longer than a tile": ((2, 1, 3, 701), (1, 3, 5), {"padding": (0, 1, 2)}),
    "one column": ((2, 9, 40, 1), (3, 5, 1), {"padding": (1, 2, 0)}),
    "strides": ((2, 5, 23, 41), (3, 5, 5), {"stride": (2, 2, 2), "padding": (1, 0, 3)}),
    "dilation": ((1, 6, 30, 31), (2, 3, 4), {"dilation": (3, 2, 2), "padding": (2, 1, 0)}),
    "windows all in the padding": ((1, 2, 9, 9), (3, 3, 3), {"padding": (4, 5, 6)}),
}


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize(("channels", "filters"), [(1, 16), (3, 5), (22, 37)])
def test_convolution(sources, geometry, channels, filters):
    volume, kernel, options = GEOMETRIES[geometry]
    _check(sources, "copy_lines", (*volume, channels), (*kernel, channels, filters), **options)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("channels", [3, 24, 141])
def test_depthwise(sources, geometry, channels):
    volume, kernel, options = GEOMETRIES[geometry]
    image, weights = (*volume, channels), (*kernel, 1, channels)
    _check(sources, "sum_taps", image, weights, groups=channels, **options)


@pytest.mark.parametrize("dtype", [xp.float16, xp.qasymm8(1.0, 200)], ids=str)
@pytest.mark.parametrize(("groups", "mark"), [(2, "copy_lines"), (12, "sum_taps")])
def test_groups_of_narrow_dtypes(sources, dtype, groups, mark):
    weights = (3, 3, 3, 12 // groups, 12 if groups == 12 else 32)
    _check(sources, mark, (2, 4, 9, 11, 12), weights, dtype, padding=(1, 1, 1), groups=groups)


@pytest.mark.parametrize(
    ("width", "stride", "padding", "mark"),
    [(8, 1, 0, "rows->height"), (8, 2, 0, "rows->height"), (7, 2, 0, "is_plain"), (8, 1, 1, "")],
)
def test_pointwise(sources, width, stride, padding, mark):
    options = {"stride": (1, 1, stride), "padding": (0, 0, padding)}
    _check(sources, mark, (2, 3, 5, width, 6), (1, 1, 1, 3, 32), groups=2, **options)


def test_a_nan_reaches_only_its_own_windows(sources):
    x = _integers(1, 4, 9, 11, 3)
    x[0, 2, 4, 10, 0] = np.nan
    for groups, w in ((1, _integers(3, 3, 3, 3, 5)), (3, _integers(3, 3, 3, 1, 3))):
        result = xp.conv3d(xp.asarray(x), xp.asarray(w), padding=1, groups=groups)
        expected = _expected(x, w, padding=(1, 1, 1), groups=groups)
        np.testing.assert_array_equal(np.asarray(result), expected)
