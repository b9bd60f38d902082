"""SciPy's functions give CLArrays for CLArrays. test_array_api_mode.py runs this file."""

import numpy as np
import pytest
from scipy import cluster, fft, signal, special, stats

import clarray as xp
from tests.device_needs import require_float64
from tests.like_numpy import assert_like_numpy, assert_same
from tests.support import random

X, Y = random((2, 16, 3), "float64")

CALLS = {
    "special.erf": lambda x, y: special.erf(x),
    "special.xlogy": lambda x, y: special.xlogy(x, y * y),
    "special.j0, from the host": lambda x, y: special.j0(x),
    "special.logsumexp": lambda x, y: special.logsumexp(x, axis=0),
    "special.softmax": lambda x, y: special.softmax(x, axis=1),
    "stats.zscore": lambda x, y: stats.zscore(x),
    "stats.describe": lambda x, y: stats.describe(x)[1:],
    "stats.entropy": lambda x, y: stats.entropy(x * x, y * y),
    "stats.ttest_ind": lambda x, y: stats.ttest_ind(x, y, equal_var=False),
    "stats.pearsonr": stats.pearsonr,
    "stats.quantile": lambda x, y: stats.quantile(x, 0.3),
    "stats.rankdata": lambda x, y: stats.rankdata(x, axis=0),
    "fft.fft": lambda x, y: fft.fft(x, axis=0),
    "fft.irfft": lambda x, y: fft.irfft(fft.rfft(x, axis=0), axis=0),
    "fft.fftshift": lambda x, y: fft.fftshift(x),
    "fft.dct": lambda x, y: fft.dct(x),
    "signal.fftconvolve": lambda x, y: signal.fftconvolve(x[:12, 0], y[:5, 0]),
    "signal.convolve": lambda x, y: signal.convolve(x, y[:2], method="direct"),
    "signal.hilbert": lambda x, y: signal.hilbert(x, axis=0),
    "signal.lfilter": lambda x, y: signal.lfilter(y[0], y[1], x[:, 0]),
    "signal.detrend": lambda x, y: signal.detrend(x, axis=0),
    "signal.resample": lambda x, y: signal.resample(x, 8),
    "cluster.vq.whiten": lambda x, y: cluster.vq.whiten(x),
    "cluster.vq.vq": lambda x, y: cluster.vq.vq(x, y[:3]),
    "cluster.vq.kmeans2": lambda x, y: cluster.vq.kmeans2(x, x[:3], minit="matrix"),
    "cluster.hierarchy.linkage": lambda x, y: cluster.hierarchy.linkage(x),
}


@pytest.mark.parametrize("name", CALLS)
def test_values_and_types(name):
    if name == "cluster.hierarchy.linkage":
        # SciPy converts its operand to float64.
        require_float64()
    assert_like_numpy(lambda _, x, y: CALLS[name](x, y), X, Y, rtol=1e-11, atol=1e-14)


def test_scipy_runs_the_kernels_of_clarray_special():
    """Reading an array inside `fuse` raises, so this shows that nothing goes to the host."""
    assert_same(xp.fuse(lambda x: special.erf(x))(xp.asarray(X)), special.erf(X), rtol=1e-14)  # noqa: PLW0108


@pytest.mark.parametrize("name", sorted(set(xp.special.__all__) - {"softmax", "log_softmax"}))
def test_complex_input_works_wherever_it_does_in_scipy(name):
    function = getattr(special, name)
    operands = [X + 1j * Y] * getattr(getattr(xp.special, name), "nin", 1)
    try:
        expected = function(*operands)
    except TypeError:
        with pytest.raises(TypeError, match=name):
            function(*map(xp.asarray, operands))
    else:
        assert_same(function(*map(xp.asarray, operands)), expected, rtol=1e-13)


def test_out_may_be_on_either_side():
    on_host, on_device = np.empty_like(X), xp.empty(X.shape, dtype=complex)
    assert_same(special.erf(xp.asarray(X), out=on_host), special.erf(X))
    np.testing.assert_array_equal(on_host, special.erf(X))
    assert special.erf(xp.asarray(1j * X), out=on_device) is on_device
    assert_same(on_device, special.erf(1j * X))
