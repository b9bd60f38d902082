"""Rearranging, joining, splitting and editing, against NumPy."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy

COVERS = """
    append array_split atleast_1d atleast_2d atleast_3d block column_stack concatenate delete
    diagonal dsplit dstack fill_diagonal fliplr flipud hsplit hstack insert ravel resize rollaxis
    rot90 split swapaxes trace transpose trim_zeros vsplit vstack
""".split()  # noqa: SIM905

V = np.arange(6.0)
M = np.arange(12.0).reshape(3, 4)
T = np.arange(24.0).reshape(2, 3, 4)

CASES = {
    "ravel": lambda np, v, m, t: [
        np.ravel(x, order) for x in (m, m.T, t.transpose(1, 0, 2), v[::-2], 3) for order in "CFAK"
    ],
    "reshape": lambda np, v, m, t: [np.reshape(x, (2, -1), o) for x in (m, m.T) for o in "CFA"],
    "axes": lambda np, v, m, t: [
        np.transpose(t),
        np.transpose(t, (1, -1, 0)),
        np.swapaxes(t, 0, -1),
        np.swapaxes(t, 1, 1),
        np.moveaxis(t, source=0, destination=2),
        [np.rollaxis(t, axis, start) for axis in range(3) for start in range(-3, 4)],
    ],
    "atleast": lambda np, v, m, t: [
        [f(1.0, v, m, t, []), f(v)] for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)
    ],
    "turns": lambda np, v, m, t: [
        np.fliplr(t),
        np.flipud(v),
        [np.rot90(t, k, axes) for k in range(-1, 5) for axes in ((0, 1), (-1, 1))],
    ],
    "concatenate": lambda np, v, m, t: [
        np.concatenate([v, [1, 2], []]),
        np.concatenate((m, m[:, :1]), -1),
        np.concatenate(t),
        np.concatenate([m, 1.0], axis=None),
        np.concatenate([v], dtype=int, casting="unsafe"),
        np.concatenate([m[2], m[0, :2]], out=v),
        np.stack(t[1], out=m),
        np.tile(v, reps=2),
    ],
    "stacks": lambda np, v, m, t: [
        [f([x, x]) for x in (1.0, v, m, t)]
        for f in (np.hstack, np.vstack, np.dstack, np.column_stack)
    ],
    "block": lambda np, v, m, t: [
        np.block([[m, m[:, :2]], [v]]),
        np.block([1, v, 2.5]),
        np.block([[[1.0]], [[2.0]]]),
        np.block(m),
    ],
    "splits": lambda np, v, m, t: [
        np.split(v, 3),
        np.split(v, [4, 2, -1, 9]),
        np.split(m, np.asarray([1, 3]), axis=-1),
        np.array_split(v, 4),
        np.array_split(v, 8),
        np.hsplit(v, 2),
        np.hsplit(m, 2),
        np.vsplit(m, [1]),
        np.dsplit(t, 2),
    ],
    "append": lambda np, v, m, t: [np.append(m, 1), np.append(m, [v[0]] * m[:1], 0)],
    "insert": lambda np, v, m, t: [
        [np.insert(v, at, 9) for at in (0, -1, 6, [], [3, 1, 3, -6, 6], slice(1, 5, 2), v > 2)],
        np.insert(v, [3, 1, 3], [7, 8, 9]),
        np.insert(m, 2, [7, 8]),
        np.insert(m, 1, [7, 8, 9], axis=1),
        np.insert(m, [1], [7, 8, 9], axis=1),
        np.insert(m, (3, 0), [[7], [8]], axis=0),
    ],
    "delete": lambda np, v, m, t: [
        [np.delete(v, at) for at in (0, -1, [], [1, 1, -2], (0, 2), slice(4, 2), v > 2)],
        [np.delete(t, at, -1) for at in (1, slice(1, 3), slice(None, None, -2))],
    ],
    "resize": lambda np, v, m, t: [
        np.resize(x, shape) for x in (m.T, v[:0], 2.0) for shape in (5, (5, 6), (0, 2), ())
    ],
    "trim_zeros": lambda np, v, m, t: [
        [np.trim_zeros(x * (x % 5), trim) for x in (v, v * 0, v[:0]) for trim in ("f", "b", "fb")],
        [np.trim_zeros(m * (m > 4) * (m < 7), axis=axis) for axis in (None, 0, -1)],
    ],
    "diagonals": lambda np, v, m, t: [
        [f(m), f(m, 9), f(t, 1), f(t, -1, 2, 0)] for f in (np.diagonal, np.trace)
    ],
    "fill_diagonal": lambda np, v, m, t: [
        np.fill_diagonal(m.T, [-1, -2]),
        np.fill_diagonal(t.reshape(8, 3), v, wrap=True),
        np.fill_diagonal(t[:, :2, 2:], 7),
        np.fill_diagonal(m, []),
    ],
}


@pytest.mark.parametrize("name", CASES)
def test_like_numpy(name):
    assert_like_numpy(CASES[name], V, M, T)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError, lambda np, m: np.ravel(m, "X")),
        (ValueError, lambda np, m: np.reshape(m, -1, order="K")),
        (ValueError, lambda np, m: np.swapaxes(m, 0, 2)),
        (ValueError, lambda np, m: np.rot90(m, axes=(0, -2))),
        (ValueError, lambda np, m: np.fliplr(m[0])),
        (ValueError, lambda np, m: np.hstack([])),
        (ValueError, lambda np, m: np.vstack([m, m.T])),
        (TypeError, lambda np, m: np.concatenate([m], dtype=int)),
        (TypeError, lambda np, m: np.concatenate([m], out=m, dtype=float)),
        (ValueError, lambda np, m: np.concatenate([m, m], out=m)),
        (ValueError, lambda np, m: np.block([[m], m])),
        (ValueError, lambda np, m: np.block([[]])),
        (TypeError, lambda np, m: np.block((m, m))),
        (ValueError, lambda np, m: np.split(m, 2)),
        (ValueError, lambda np, m: np.array_split(m, 0)),
        (ValueError, lambda np, m: np.vsplit(m[0], 2)),
        (IndexError, lambda np, m: np.insert(m, 13, 0)),
        (IndexError, lambda np, m: np.insert(m, [0, 20], 0)),
        (IndexError, lambda np, m: np.delete(m, 3, 0)),
        (IndexError, lambda np, m: np.delete(m, [0, 3], 0)),
        (ValueError, lambda np, m: np.delete(m, [True], 0)),
        (ValueError, lambda np, m: np.resize(m, -1)),
        (ValueError, lambda np, m: np.diagonal(m, 0, 1, 1)),
        (ValueError, lambda np, m: np.fill_diagonal(m[0], 1)),
    ],
)
def test_errors_are_numpys(error, code):
    for namespace in (np, xp):
        with pytest.raises(error):
            code(namespace, namespace.asarray(M))


def test_fill_diagonal_is_named_for_a_number_that_does_not_fit():
    with pytest.raises(OverflowError, match="fill_diagonal: 300"):
        xp.fill_diagonal(xp.zeros((2, 2), dtype=xp.uint8), 300)


def test_views_write_through():
    def code(np, m):
        np.ravel(m)[1] = -1
        np.split(m, 3)[2][...] = -2
        np.rot90(m)[0, 0] = -3
        np.ravel(m[:, 0])[0] = -4

    assert_like_numpy(code, M)


def test_quantized_arrays_keep_their_values():
    dtype = xp.qasymm8(0.5, 10)
    q = xp.asarray([0, 1.5, 2, 0], dtype=dtype)
    found = xp.hstack([xp.trim_zeros(xp.insert(q, 2, -1.0)), xp.resize(q[:0], 1)])
    assert (found.dtype, found.tolist()) == (dtype, [1.5, -1, 2, 0])


def test_equal_sections_are_a_whole_number():
    with pytest.raises(ValueError, match="must be whole"):
        xp.split(xp.arange(4), 2.5)
