"""Calculus on samples, sliding products, windows and polynomials, against NumPy."""

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import lacks_float64
from tests.like_numpy import assert_like_numpy, assert_same
from tests.support import random

WINDOWS = ["bartlett", "blackman", "hamming", "hanning"]
COVERS = [
    *WINDOWS,
    *["kaiser", "interp", "gradient", "trapezoid", "convolve", "correlate", "roots", "poly"],
    *["poly1d", "polyadd", "polyder", "polydiv", "polyfit", "polyint", "polymul", "polysub"],
    "polyval",
]

GRID = random((6, 7), "float64")
RISING = np.cumsum(abs(GRID[0]) + 0.1)


def test_interp(device):
    x = np.concat([np.linspace(-1, 9, 301), RISING, [np.nan, np.inf], 4 * GRID.ravel()])
    assert_like_numpy(
        lambda np, x, edges, y: (
            np.interp(x, edges, y),
            np.interp(x[::-2], edges, y, -5, 5),
            np.interp(x, edges[:1], y[:1]),
            np.interp(x, [0.0, 1, 1, 2, 3], [1, np.inf, 2, -np.inf, -np.inf]),
        ),
        x,
        RISING,
        GRID[1],
        rtol=1e-14,
        # NumPy interpolates in float64 whatever it is given, so loses less beside a zero.
        atol=1e-15 * lacks_float64(),
    )


def test_interp_of_other_kinds():
    assert_like_numpy(
        lambda np, x: (
            np.interp(1.5, [1, 2], [3, 5]),
            np.interp(x, [0, 1], [1j, 2], right=3j),
            np.interp(100 * x, [190, -190, 350, -350], [5, 10, 3, 4], period=360),
        ),
        GRID,
        rtol=1e-13,
    )


@pytest.mark.parametrize("edge_order", [1, 2])
def test_gradient(edge_order):
    assert_like_numpy(
        lambda np, f, x: (
            np.gradient(f, edge_order=edge_order),
            np.gradient(f, 0.5, x, edge_order=edge_order),
            np.gradient(f, x[:6], axis=0, edge_order=edge_order),
            np.gradient(f, x[1], axis=-1, edge_order=edge_order),
            np.gradient([1, 4, 9][: edge_order + 1], edge_order=edge_order),
        ),
        GRID,
        RISING,
        atol=1e-13,
    )


def test_trapezoid():
    assert_like_numpy(
        lambda np, y, x: (
            np.trapezoid(y),
            np.trapezoid(y, x[:6], axis=0),
            np.trapezoid(y, y * y),
            np.trapezoid([1, 2, 4], dx=3),
            np.trapezoid(x[:0]),
        ),
        GRID,
        RISING,
        atol=1e-14,
    )


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("sizes", [(1, 1), (4, 9), (9, 4), (200, 5), (700, 300), (90, 100)])
def test_sliding_products_are_exact(device, sizes, mode):
    whole = [random(size, "int64", size) >> 36 for size in sizes]
    assert_like_numpy(
        lambda np, a, v: (np.convolve(a, v, mode), np.correlate(a, v[::-1], mode)), *whole
    )


def test_sliding_products_of_floats():
    x = random(100_000, "float64")
    assert_like_numpy(
        lambda np, x: (
            np.convolve(x, x[:20]),
            np.convolve(x[:50], [np.inf, 1, 2]),
            np.correlate(x[:4] + 1j, x[4:10] * 1j, "same"),
            np.convolve(2, x[:3]),
        ),
        x,
        atol=1e-13,
    )


@pytest.mark.parametrize("points", [-1, 0, 1, 2, 11, 12])
def test_windows(points):
    for name in WINDOWS:
        assert_like_numpy(lambda np, name: getattr(np, name)(points), name, atol=1e-15)
    assert_like_numpy(lambda np: np.kaiser(points, 8.6), rtol=1e-13)


def test_arithmetic_of_polynomials():
    assert_like_numpy(
        lambda np, p, x: (
            np.polyval(p, x),
            np.polyval([1, 2, 3], 2),
            np.polyadd(p, [1, 2]),
            np.polysub([1, 2], p),
            np.polymul([0, 1, 2], p),
            np.polydiv(p, [2, 1, 3]),
            np.polydiv([1, 0, -1], [1, 1]),
            np.polydiv([1], [1, 1]),
            np.polyder(p, 2),
            np.polyder([3]),
            np.polyint(p, 2, [1, 2]),
            np.polyint([1, 2]),
            np.poly([1, 2, 3]),
            np.poly([1j, -1j]),
            np.poly(x[:3, :3]),
            np.roots([0, 1, -3, 2, 0]),
            np.roots([1, 0, 1]),
            np.roots([2, 0]),
        ),
        RISING,
        GRID,
        rtol=1e-12,
    )


def test_polyfit():
    assert_like_numpy(
        lambda np, x, y: (
            np.polyfit(x, y[0], 2),
            np.polyfit(x, y.T, 1, w=x, full=True)[:4],
            np.polyfit(x, y.T, 2, cov=True),
            np.polyfit(x, y[0], 2, cov="unscaled"),
        ),
        RISING,
        GRID,
        rtol=1e-10,
    )
    with pytest.warns(np.exceptions.RankWarning):
        xp.polyfit([1, 1, 1], [1, 2, 3], 2)


def test_poly1d():
    def code(np, x):
        p, q = np.poly1d([0, 1, -3, 2]), np.poly1d([1.5], r=True, variable="t")
        made = [p + q, 2 - p, p * q, 3 * p, p / 2, *(p / q), p**2, -p, p(q), p.deriv(), p.integ(2)]
        q[3] = 4
        facts = str(q), repr(p), len(p), p.order, bool(p == p), bool(p != q)
        return [each.coeffs for each in made], p(x), p.r, p[1], p[5], list(q), facts

    assert_like_numpy(code, GRID, rtol=1e-13)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError, lambda np: np.interp(1, [], [])),
        (ValueError, lambda np: np.interp(1, [1, 2], [1])),
        (ValueError, lambda np: np.interp(1, [1], [1], period=0)),
        (ValueError, lambda np: np.gradient([1])),
        (ValueError, lambda np: np.gradient([1, 2], [1, 2, 3])),
        (TypeError, lambda np: np.gradient(GRID, 1, 2, 3)),
        (ValueError, lambda np: np.convolve([], [1])),
        (ValueError, lambda np: np.convolve(GRID, [1])),
        (ValueError, lambda np: np.correlate([1], [1], "wrap")),
        (ValueError, lambda np: np.polyfit([1, 2], [1, 2], -1)),
        (TypeError, lambda np: np.polyfit([1, 2], [1], 1)),
        (ValueError, lambda np: np.polyfit([1, 2], [1, 2], 1, cov=True)),
        (ValueError, lambda np: np.polyder([1], -1)),
        (ValueError, lambda np: np.poly(GRID)),
        (ValueError, lambda np: np.poly1d([1]) ** -1),
    ],
)
def test_errors(error, code):
    for namespace in (np, xp):
        with pytest.raises(error):
            code(namespace)


def test_quantized_arrays_give_real_values():
    q = xp.asarray(GRID[0], dtype=xp.qasymm8(0.05, 100))
    values = np.asarray(q)
    assert_same(xp.convolve(q, RISING), np.convolve(values, RISING), atol=1e-13)
    assert_same(xp.interp(q, RISING, q), np.interp(values, RISING, values), atol=1e-13)
    assert_same(xp.polyval(q, RISING), np.polyval(values, RISING), rtol=1e-13)
