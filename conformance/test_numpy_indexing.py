"""Index helpers, choosing, applying, bit packing and stride tricks, against NumPy."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy

COVERS = """
    apply_along_axis apply_over_axes c_ choose compress diag_indices diag_indices_from extract
    index_exp indices ix_ lib.stride_tricks.as_strided lib.stride_tricks.sliding_window_view
    mask_indices mgrid ndenumerate ogrid packbits piecewise place put put_along_axis putmask r_
    ravel_multi_index s_ select tril_indices tril_indices_from triu_indices triu_indices_from
    unpackbits unravel_index
""".split()  # noqa: SIM905

V = np.array([3, -1, 0, 7, 2, 2])
M = np.arange(12.0).reshape(3, 4)

CASES = {
    "r_": lambda np, v, m: [
        np.r_[v, 0, 1:7:2, [4]],
        np.r_[True, 0:1:5j, v[0], : v[0]],
        np.r_["1", m, m],
        np.r_["0,2", v, 0:6],
        np.r_["1,3,1", v, v],
        np.c_[v, v > 0, 0:6],
        np.c_[m, [1, 2, 3]],
        np.c_[1, 2.5],
    ],
    "grids": lambda np, v, m: [
        [grid[:3], grid[0:1:5j], grid[1:3, 5:0:-2], grid[0:1:0.25, 2:3:1j, m.min() : 1 : 3j]]
        for grid in (np.mgrid, np.ogrid)
    ],
    "keys": lambda np, v, m: [
        m[np.s_[1:, ::2]],
        m[np.index_exp[1]],
        m[np.ix_([2, 0], [True, False, True, True])],
        np.ix_([], v),
        list(np.ndenumerate(m[:2, :2])),
    ],
    "indices": lambda np, v, m: [
        np.indices((2, 3)),
        np.indices((2, 0), float, sparse=True),
        np.indices(()),
        np.diag_indices(2, 3),
        np.diag_indices_from(m[:, :3]),
        [[f(3), f(3, -1, 5), f(0)] for f in (np.tril_indices, np.triu_indices)],
        np.tril_indices_from(m, 1),
        np.triu_indices_from(m.T),
        np.mask_indices(3, np.triu, 1),
    ],
    "flat indices": lambda np, v, m: [
        [np.unravel_index(x, (2, 3, 4), order) for x in (v + 1, 23, v[:0]) for order in "CF"],
        np.unravel_index(m.argmax(), m.shape),
        np.ravel_multi_index((v + 1, 2), (9, 3)),
        np.ravel_multi_index([v, v], (3, 4), ("clip", "wrap"), "F"),
    ],
    "take": lambda np, v, m: [
        [np.take(m, indices=v, axis=1, mode=mode) for mode in ("wrap", "clip")],
        np.take(m, [True, False]),
        np.take(v, [1, 0], out=np.zeros(2, int)),
    ],
    "put": lambda np, v, m: [
        np.put(m, v, [-1, -2, -3, -4]),
        np.put(m.T, [30, 10], -5, mode="wrap"),
        np.put(m, [0], []),
        np.put(v, [-4, 9], [5, 6, 7], mode="clip"),
    ],
    "put_along_axis": lambda np, v, m: [
        np.put_along_axis(m, m.argmax(1, keepdims=True), -1, 1),
        np.put_along_axis(m, np.asarray([[0, 1, 0, -1]]), [-2], 0),
        np.put_along_axis(v, np.asarray([1, 3]), [8, 9], None),
    ],
    "masks": lambda np, v, m: [
        np.putmask(m, m > 8, [-1, -2, -3, -4, -5]),
        np.putmask(m.T, m.T == 2, 20),
        np.putmask(v, v, v[::-1] * 2),
        np.place(m.T, m.T > 4, [0.5, 1.5]),
        np.place(v, v > 99, []),
    ],
    "choose": lambda np, v, m: [
        [np.choose(v, [v, -v, 5], mode=mode) for mode in ("wrap", "clip")],
        np.choose([0, 2, 1, 0], m),
        np.choose([[0], [1]], m),
        np.choose(m > 4, (1, 2.5)),
        np.choose(1, [v, v + 1]),
    ],
    "select": lambda np, v, m: [
        np.select([v > 2, v > 0], [v, 0.5], -v),
        np.select([m > 5], [1]),
        np.compress([0, 1, 1], m, axis=1),
        np.compress(v, m),
        np.compress([1, 0, 0, 0], m, 0),
        np.extract(m.T % 3, m),
    ],
    "apply": lambda np, v, m: [
        np.apply_along_axis(lambda x, by: x.sum() * by, 0, m, 2),
        np.apply_along_axis(lambda x: np.outer(x, x[:2]), 0, m),
        np.apply_along_axis(len, -1, v),
        np.apply_over_axes(np.sum, m, [-1, 0]),
        np.piecewise(m, [m < 3, m > 1], [lambda x: -x, 7]),
        np.piecewise(v, v < 2, [lambda x, by: x * by, lambda x, by: x + by], 3),
        np.piecewise(2.0, [False, True], [1, lambda x: x * x]),
    ],
    "bits": lambda np, v, m: [
        [
            [np.packbits(x, axis, order) for x in (m % 3 > 0, v, v[:0]) for axis in (None, 0)],
            [np.unpackbits((m * 23).astype("u1"), axis, count, order) for axis, count in COUNTS],
        ]
        for order in ("big", "little")
    ],
    "strides": lambda np, v, m: [
        np.lib.stride_tricks.sliding_window_view(v[::-1], 3),
        np.lib.stride_tricks.sliding_window_view(m, (2, 3)),
        np.lib.stride_tricks.sliding_window_view(m, (2, 2), (1, -1)),
        np.lib.stride_tricks.as_strided(v, (4, 3), (8, 8)),
        np.lib.stride_tricks.as_strided(v[::-1], (2, 2), (-24, -8)),
        np.lib.stride_tricks.as_strided(m, (2, 5)),
    ],
}
COUNTS = [(None, None), (0, 5), (1, -3), (-1, 40)]


@pytest.mark.parametrize("name", CASES)
def test_like_numpy(name):
    assert_like_numpy(CASES[name], V, M)


def test_updates_in_place():
    def code(np, v, m):
        m[m > 4] += 1
        m[[0, 0, 2], 1:] *= v[:3]
        m[:, v[:4] > 0] = 0.5
        v[v % 6] -= np.arange(6)

    assert_like_numpy(code, V, M)


@pytest.mark.parametrize("width", [(), (2,), (17,)])
def test_the_last_of_many_writes_wins(device, width):
    rng = np.random.default_rng(0)
    picks = rng.integers(-50, 50, 100_000)
    values = np.broadcast_to(np.arange(picks.size), (*width, picks.size)).T
    x = xp.zeros((50, *width), int)
    x[xp.asarray(picks)] = values
    last = {pick % 50: number for number, pick in enumerate(picks.tolist())}
    np.testing.assert_array_equal(np.asarray(x), values[[last[row] for row in range(50)]])


def test_masks_with_full_sparse_and_empty_stretches(device):
    chances = np.repeat([1, 0.01, 0, 0.12, 0.5, 1, 0.01], 2100)
    mask = np.random.default_rng(0).random(chances.size) < chances
    assert_like_numpy(lambda np, x, mask: [x[mask], x[3:][mask[3:]]], np.arange(mask.size), mask)

    def assign(np, x, mask):
        x[mask] = -x[mask][::-1]
        x[3:][mask[3:]] = x[: int(mask[3:].sum())].copy()
        mask[mask] = x[mask] > 0

    assert_like_numpy(assign, np.arange(mask.size), mask)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError, lambda np, m: np.r_[m, "0"]),
        (ValueError, lambda np, m: np.ix_(m)),
        (ValueError, lambda np, m: np.unravel_index(-1, (2, 3))),
        (ValueError, lambda np, m: np.unravel_index([6], (2, 3))),
        (TypeError, lambda np, m: np.unravel_index(m, (4, 3))),
        (ValueError, lambda np, m: np.ravel_multi_index((1, 3), (2, 3))),
        (ValueError, lambda np, m: np.ravel_multi_index((1,), (2, 3))),
        (ValueError, lambda np, m: np.diag_indices_from(m)),
        (ValueError, lambda np, m: np.take(m, 0, mode="nearest")),
        (IndexError, lambda np, m: np.take(m[:0], [0], mode="clip")),
        (IndexError, lambda np, m: np.put(m, 12, 0)),
        (TypeError, lambda np, m: np.put([1], 0, 0)),
        (ValueError, lambda np, m: np.putmask(m, [True], 0)),
        (ValueError, lambda np, m: np.place(m, m > 0, [])),
        (ValueError, lambda np, m: np.choose([-1], m)),
        (TypeError, lambda np, m: np.select([m], [m])),
        (ValueError, lambda np, m: np.select([], [])),
        (IndexError, lambda np, m: np.compress([0, 0, 0, 1], m, 0)),
        (ValueError, lambda np, m: np.apply_along_axis(len, 1, m[:0])),
        (ValueError, lambda np, m: np.piecewise(m, [m > 0], [1, 2, 3])),
        (TypeError, lambda np, m: np.packbits(m)),
        (TypeError, lambda np, m: np.unpackbits(m > 0)),
        (ValueError, lambda np, m: np.lib.stride_tricks.sliding_window_view(m, 5, 1)),
    ],
)
def test_errors_are_numpys(error, code):
    for namespace in (np, xp):
        with pytest.raises(error):
            code(namespace, namespace.asarray(M))


@pytest.mark.parametrize(
    ("shape", "strides", "message"),
    [(7, 8, "outside"), (2, -8, "outside"), (2, 4, "whole"), ((2, 2), 8, "needs 2 strides")],
)
def test_strides_cannot_leave_the_array(shape, strides, message):
    with pytest.raises(ValueError, match=message):
        xp.lib.stride_tricks.as_strided(xp.asarray(V), shape, strides)


def test_only_views_without_overlap_are_writeable():
    x, tricks = xp.asarray(V), xp.lib.stride_tricks
    tricks.as_strided(x, (2, 2), (24, 8))[...] = 9
    assert x.tolist() == [9, 9, 0, 9, 9, 2]
    with pytest.raises(ValueError, match="read-only"):
        tricks.as_strided(x, (2, 2), (8, 8))[...] = 0
    with pytest.raises(ValueError, match="overlap"):
        tricks.sliding_window_view(x, 2, writeable=True)


def test_quantized_arrays_keep_their_values():
    dtype = xp.qasymm8(0.5, 10)
    q = xp.asarray([0, 1.5, 2, 0], dtype=dtype)
    xp.put(q, [0], -1)
    found = xp.r_[xp.select([q > 1], [q], 0.5), xp.extract(q, q), 3]
    assert (found.dtype, found.tolist()) == (dtype, [0.5, 1.5, 2, 0.5, -1, 1.5, 2, 3])
    with pytest.raises(TypeError, match="integers"):
        xp.packbits(q)
