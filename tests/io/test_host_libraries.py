"""Arrays in the hands of code that knows only NumPy's: Python's own, pandas, Pillow and SciPy."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import integrate, ndimage, optimize

import clarray as xp
from tests.device_needs import lacks_float64, require_float64
from tests.support import random


@pytest.mark.parametrize(
    "host",
    [np.uint16([1, 2]), np.float32([[1, 2], [3, 4]]).T, np.bool([1, 0]), np.zeros((0, 2), "i1")],
)
def test_bytes_are_those_of_memory(host):
    x = xp.asarray(host.T).T
    assert bytes(x) == bytes(host)
    assert bytearray(x) == bytearray(host)


def test_bytes_of_bytes_and_of_a_count():
    x = xp.asarray([3, 200], "u1")
    assert (bytearray(x), bytearray(x[0]), bytes(x[0])) == (b"\3\xc8", bytes(3), bytes(3))
    # Only the call of bytearray itself counts.
    wide = xp.asarray([1, 2], "u2")
    assert bytearray(np.zeros(wide, "u1")) == bytes(2)
    assert bytearray(itertools.chain(wide)) == bytearray(list(wide)) == b"\1\2"


def test_numpy_gets_a_writeable_copy_of_the_values():
    x = xp.asarray([0.5, 1], xp.qs8(3))
    for each in (x, xp.dequantize(x)):
        copy = np.asarray(each)
        copy += 1
        assert (copy.tolist(), each.tolist()) == ([1.5, 2], [0.5, 1])
        with pytest.raises(ValueError, match="without a copy"):
            np.asarray(each, copy=False)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((4, 5), "uint8"), ((3, 4, 5), "uint8"), ((4, 5), "bool"), ((4, 5), "float32")],
)
def test_pillow_makes_an_image(shape, dtype):
    host = random(shape, dtype)
    image, expected = Image.fromarray(xp.asarray(host).T), Image.fromarray(host.T)
    assert (image.mode, image.size) == (expected.mode, expected.size)
    assert image.tobytes() == expected.tobytes()


def test_scipy_writes_to_an_output_in_host_memory():
    x, out = xp.asarray([3, 6, 9], "f4"), xp.zeros(6, "f4")
    if x.__dlpack_device__()[0] != 1:
        pytest.skip("the device has memory of its own")
    ndimage.uniform_filter(x, 3, output=out[::-2])
    assert out.tolist() == [0, 8, 0, 6, 0, 4]
    ndimage.uniform_filter(x, 3, output=x)
    assert x.tolist() == [4, 6, 8]


def test_scipy_is_refused_an_output_in_separate_memory(separate_memory):
    x = xp.asarray([3, 6, 9], "f4")
    with pytest.raises(TypeError, match=r"writes its output on the host.*assign the result"):
        ndimage.uniform_filter(x, 3, output=xp.zeros(3, "f4"))
    assert ndimage.uniform_filter(x, 3).tolist() == [4, 6, 8]


@pytest.mark.parametrize(
    "function",
    [
        ndimage.binary_erosion,
        ndimage.binary_fill_holes,
        ndimage.label,
        ndimage.morphological_laplace,
    ],
)
def test_scipy_may_not_pass_over_an_output(function):
    x = xp.ones((3, 3), "f4")
    with pytest.raises(TypeError, match=r"only to an output that is a NumPy array.*assign"):
        function(x, structure=np.ones((3, 3)), output=xp.zeros_like(x))


def residuals(p):
    return xp.asarray(p) - xp.asarray([1.0, 2.0])


@pytest.mark.parametrize("method", ["L-BFGS-B", "BFGS", "CG", "TNC", "SLSQP", "Newton-CG"])
def test_scipy_minimizes_a_function_that_returns_arrays(method):
    def loss_and_gradient(p):
        return (residuals(p) * residuals(p)).sum(), 2 * residuals(p)

    if method == "SLSQP":
        # SciPy takes no gradient in float32, NumPy's included.
        require_float64()
    start, options = xp.zeros(2), {}
    if lacks_float64() and method in ("TNC", "Newton-CG"):
        # These need a start in float64, and take differences over steps that suit it.
        start = np.zeros(2)
        options = {"TNC": {"accuracy": 1e-3}, "Newton-CG": {"eps": 1e-3}}[method]
    found = optimize.minimize(loss_and_gradient, start, jac=True, method=method, options=options)
    np.testing.assert_allclose(np.asarray(found.x), [1, 2], atol=1e-4)


def test_scipy_solves_equations_that_return_arrays():
    def slopes(p):
        return xp.eye(2)

    for solve in (optimize.least_squares, optimize.root):
        np.testing.assert_allclose(solve(residuals, [0.0, 0.0], jac=slopes).x, [1, 2], atol=1e-4)
    path = integrate.solve_ivp(lambda t, y: -residuals(y), (0, 1), [0.0, 0.0], rtol=1e-5)
    np.testing.assert_allclose(path.y[:, -1], np.array([1, 2]) * (1 - math.exp(-1)), rtol=1e-4)


def assigned(target, key):
    target[key] = 0
    return target


@pytest.mark.parametrize(
    "pick",
    [
        lambda s, m: s.iloc[m],
        lambda s, m: s.loc[m],
        lambda s, m: s[m],
        lambda s, m: s.where(m),
        lambda s, m: s.to_frame()[m],
        lambda s, m: s.to_frame().iloc[m, 0],
        lambda s, m: s.to_frame().T.loc[:, m],
        lambda s, m: s.to_frame().assign(flag=m),
        lambda s, m: (s > 6) & m,
        lambda s, m: pd.Series(m),
        lambda s, m: pd.DataFrame({"flag": m}),
        lambda s, m: pd.Series(pd.array(m)),
        lambda s, m: pd.Index(m),
        lambda s, m: s.index[m],
        assigned,
        lambda s, m: (assigned(s.iloc, m), s)[1],
    ],
)
def test_pandas_takes_bools_for_a_mask(pick):
    mask = np.array([False, True, True])
    assert pick(pd.Series([5, 6, 7]), xp.asarray(mask)).equals(pick(pd.Series([5, 6, 7]), mask))


def test_pandas_needs_the_item_of_a_scalar():
    x, series = xp.asarray([1, 5, 3], "f4"), pd.Series([7, 8, 9])
    assert series.iloc[x.argmax().item()] == 8
    with pytest.raises(TypeError, match=r"iloc .*\.item\(\)"):
        series.iloc[x.argmax()]
    assert pd.DataFrame(xp.asarray([x.mean(), x.max()])).dtypes[0] == "float32"
    assert pd.DataFrame([x.mean(), x.max()], dtype=float)[0].tolist() == [3, 5]


def test_scalars_round_exactly():
    large, half = xp.asarray([2**60 + 1])[0], xp.asarray([-2.5], "f4")[0]
    assert (math.floor(large), math.ceil(large)) == (2**60 + 1, 2**60 + 1)
    assert (math.floor(half), math.ceil(half), half.as_integer_ratio()) == (-3, -2, (-5, 2))


def test_numpy_warns_of_shuffling_a_matrix_and_our_shuffle_keeps_its_rows():
    rows = np.arange(12).reshape(6, 2)
    with pytest.warns(UserWarning, match="duplicates"):
        np.random.default_rng(0).shuffle(xp.asarray(rows))
    x = xp.asarray(rows)
    xp.random.default_rng(0).shuffle(x)
    assert sorted(x.tolist()) == rows.tolist()
