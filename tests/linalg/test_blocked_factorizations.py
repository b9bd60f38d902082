"""Blocked factorizations and their solvers, by LAPACK's test ratios and against SciPy."""

import os

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError

import clarray as xp
from tests.device_needs import held_dtype, widest
from tests.support import assert_close, assert_equal, random, wide

IS_THOROUGH = "CLARRAY_EXAMPLES" in os.environ
# Each side of a strip, a panel, and the largest triangle of one launch.
ORDERS = [24, 25, 32, 33, 65, 130] + [31, 64, 127, 256, 257, 259, 513, 1030] * IS_THOROUGH
DTYPES = ["float32", widest(complex)] + ["float64", "complex64"] * IS_THOROUGH
KINDS = ("random", "graded", "ill-conditioned", "clustered", "huge", "tiny")
LARGEST_RATIO = 30

each_dtype = pytest.mark.parametrize("dtype", DTYPES)
on_gpu = pytest.mark.parametrize("device", ["gpu"], indirect=True)


def hard_matrices(n, dtype, is_positive=False):
    """Return a stack with a matrix of each kind."""
    dtype = held_dtype(dtype)
    limits = np.finfo(dtype)
    noise = wide(random((len(KINDS), n, n), dtype))
    left = np.linalg.qr(noise[0]).Q
    right = left if is_positive else np.linalg.qr(noise[1]).Q
    spectra = np.geomspace(1, 1000 * limits.eps, n), np.where(np.arange(n) % 2, 1, limits.eps**0.5)
    if is_positive:
        noise = noise @ noise.conj().mT / n + np.eye(n)
    grades = np.geomspace(1, limits.eps, n)[::-1]
    return np.array(
        [
            noise[0],
            noise[1] * grades * grades[:, None],
            *((left * values) @ right.conj().T for values in spectra),
            noise[4] * (float(limits.max) / 1000 / n),
            noise[5] * float(limits.tiny / limits.eps),
        ],
        dtype,
    )


def norm(x):
    return abs(wide(x)).sum(axis=-2).max(axis=-1)


def assert_rebuilds(product, a):
    ratios = norm(product - a) / norm(a) / (max(a.shape[-2:]) * np.finfo(a.dtype).eps)
    assert (ratios < LARGEST_RATIO).all(), ratios


def assert_solves(a, found, b):
    """Require the residual of each column to be as small as rounding `a` would make it."""
    assert (found.shape[-2:], found.dtype) == (b.shape[-2:], a.dtype)
    x = wide(np.asarray(found))
    ratios = abs(wide(a) @ x - b).sum(axis=-2) / abs(x).sum(axis=-2) / norm(a)[..., None]
    assert (ratios < LARGEST_RATIO * np.finfo(a.dtype).eps).all(), ratios.max(axis=-1)


def assert_factors_by_lu(a):
    packed, pivots = map(np.asarray, xp.linalg.lu_factor(a))
    (rows, columns), order = a.shape[-2:], min(a.shape[-2:])
    assert (packed.dtype, pivots.dtype, pivots.shape) == (a.dtype, "int32", (len(a), order))
    lower = np.tril(wide(packed)[..., :order], -1) + np.eye(rows, order)
    assert abs(lower).max() <= (1.5 if a.dtype.kind == "c" else 1 + 1e-6)
    swapped = a.copy()
    for matrix, swaps in zip(swapped, pivots, strict=True):
        for row, other in enumerate(swaps):
            matrix[[row, other]] = matrix[[other, row]]
    assert_rebuilds(lower @ np.triu(wide(packed)[..., :order, :columns]), swapped)


@on_gpu
@each_dtype
@pytest.mark.parametrize("n", ORDERS)
def test_lu_is_backward_stable(device, dtype, n):
    a = hard_matrices(n, dtype)
    assert_factors_by_lu(a)
    b = a @ random((n, 11), dtype) / n
    assert_solves(a, xp.linalg.solve(a, b), b)


@each_dtype
@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_tiny_matrices_are_backward_stable(device, dtype, n):
    a = hard_matrices(n, dtype)
    assert_factors_by_lu(a)
    b = a @ random((n, 11), dtype) / n
    assert_solves(a, xp.linalg.solve(a, b), b)
    assert_solves(a[0], xp.linalg.solve(a[0], b[0, :, 0])[:, None], b[0, :, :1])
    assert_solves(a[:4].mT, xp.linalg.inv(xp.asarray(a[:4]).mT), np.eye(n))
    a[3, -1] = 0
    with pytest.raises(LinAlgError, match="inv: Singular"):
        xp.linalg.inv(a)


@on_gpu
@each_dtype
@pytest.mark.parametrize("n", ORDERS)
def test_cholesky_is_backward_stable(device, dtype, n):
    a = hard_matrices(n, dtype, is_positive=True)
    lower = np.asarray(xp.linalg.cholesky(np.where(np.tri(n, dtype=bool), a, np.nan)))
    assert not np.triu(lower, 1).any()
    assert_rebuilds(wide(lower) @ wide(lower).conj().mT, a)


@pytest.mark.parametrize("shape", [(4, 4), (3, 7), (7, 3), (40, 75), (75, 40), (75, 75)])
def test_pivots_are_lapack_s(device, shape):
    a = random(shape, "complex128")
    # Equal sizes, of which the first is chosen.
    a[:, 0] = np.arange(shape[0]) % 2
    (found, pivots), (expected, swaps) = xp.linalg.lu_factor(a), scipy.linalg.lu_factor(a)
    assert_equal(pivots, swaps.astype(np.int32))
    assert_close(found, expected, "complex128", ulps=max(shape), scale=abs(expected).max())


@pytest.mark.parametrize("rows", [700, 6100])
def test_a_panel_taller_than_a_work_group_holds(small_gpu, rows):
    a = random((2, rows, 37))
    a[1, :, 9] = 0
    a[1, :, 20] = a[1, :, 3]
    assert_factors_by_lu(a)


def test_determinants_and_inverses(small_gpu):
    a = random((2, 130, 130)) / 8
    assert_solves(a, xp.linalg.inv(xp.asarray(a[:, ::-1])[:, ::-1]), np.eye(130))
    scale = np.float32([[[1e20]], [[1e-20]]])
    found, expected = xp.linalg.slogdet(a * scale), np.linalg.slogdet(wide(a * scale))
    assert_equal(found.sign, expected.sign.astype("float32"))
    assert_close(found.logabsdet, expected.logabsdet, "float32")
    assert_close(xp.linalg.det(a), np.linalg.det(wide(a)), "float32", ulps=np.linalg.cond(a).max())


@on_gpu
def test_equal_rows_cancel_and_an_infinite_pivot_spoils_nothing(device):
    a = np.tile(np.eye(32, dtype="float32"), (200, 1, 1))
    a[:, :2, :2] = random((200, 1, 2))
    a[0, :2, :2] = [[np.inf, 1], [1, 1]]
    assert_equal(xp.linalg.det(a), np.float32([np.inf] + [0] * 199))


@on_gpu
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_spoils_only_its_own_matrix(device, bad):
    a = hard_matrices(65, "float32", is_positive=True)[[0, 0]]
    a[1, 40, 3] = a[1, 40, 5] = a[1, 50, 3] = a[1, 50, 5] = bad
    found = xp.linalg.inv(a)
    assert_solves(a[0], found[0], np.eye(65))
    assert np.isnan(np.asarray(found[1])).any()
    assert np.isnan(np.asarray(xp.linalg.det(a))).tolist() == [False, True]
    pivots = np.asarray(xp.linalg.lu_factor(a, check_finite=False)[1])
    assert ((pivots >= np.arange(65)) & (pivots < 65)).all()


@on_gpu
def test_compiled_calls_give_the_same_bits_and_fail_at_the_next_wait(device):
    def both(a):
        return xp.linalg.solve(a[1], xp.linalg.cholesky(a[0]))

    compiled, a = xp.compile(both), xp.asarray(hard_matrices(65, "float32", is_positive=True))
    for first in (0, 2):
        assert_equal(compiled(a[first : first + 2]), both(a[first : first + 2]))
    result = compiled(-a[:2])
    with pytest.raises(LinAlgError, match="cholesky: Matrix is not positive definite"):
        result.get()


@pytest.mark.parametrize("n", [5, 75])
@pytest.mark.parametrize("trans", [0, "T", 2])
def test_solving_with_known_factors(device, n, trans):
    def turned(x):
        return {0: x, "T": x.mT, 2: x.conj().mT}[trans]

    a, b = random((2, 1, n, n), "complex128"), random((3, n, 5), "complex128", 1)
    found = xp.linalg.lu_solve(xp.linalg.lu_factor(a), b, trans)
    assert found.shape == (2, 3, n, 5)
    assert_solves(turned(a), found, b)
    found = xp.linalg.lu_solve(scipy.linalg.lu_factor(a[0, 0]), b[0, :, 0], trans)
    assert_solves(turned(a[0, 0]), found[:, None], b[0, :, :1])
    for lower, unit in ((True, False), (False, False), (False, True)):
        triangle = (np.tril if lower else np.triu)(a)
        found = xp.linalg.solve_triangular(a, b, trans, lower, unit)
        assert_solves(turned(np.where(np.eye(n) * unit, 1, triangle)), found, b)


@pytest.mark.parametrize("n", [5, 75])
@pytest.mark.parametrize("lower", [False, True])
def test_cho_solve(device, n, lower):
    a, b = hard_matrices(n, "complex128", is_positive=True)[2], random((n, 5), "complex128")
    assert_solves(a, xp.linalg.cho_solve(scipy.linalg.cho_factor(a, lower), b), b)


def test_a_diagonal_whose_reciprocals_are_out_of_range(small_gpu):
    diagonal = np.float32([3e38, 1e-39, 1, -2e-38] * 7)
    found = xp.linalg.solve_triangular(np.diag(diagonal), diagonal)
    assert_close(found, np.ones(28), "float32")


@pytest.mark.parametrize(("stack", "n", "columns"), [(0, 70, 1), (2, 0, 1), (2, 30, 0)])
def test_empty_operands(device, stack, n, columns):
    a, b = np.tile(np.eye(n, dtype="float32"), (stack, 1, 1)), np.ones((stack, n, columns), "f4")
    assert_equal(xp.linalg.cholesky(a), a)
    assert_equal(xp.linalg.solve(a, b), b)
    assert_equal(xp.linalg.solve_triangular(a, b), b)
    assert_equal(xp.linalg.cho_solve((a, True), b), b)
    assert_equal(xp.linalg.lu_solve(xp.linalg.lu_factor(a), b), b)
    assert_equal(xp.linalg.lu_factor(b)[0], b)


def test_unchecked_pivots_that_name_no_row_swap_nothing(device):
    found = xp.linalg.lu_solve((np.eye(3), [2, -1, 10**9]), [1j, 2, 3], check_finite=False)
    assert_equal(found, [3, 2, 1j])


@on_gpu
@each_dtype
@pytest.mark.parametrize("shape", [(70, 70), (67, 35), (35, 67)] + [(300, 257)] * IS_THOROUGH)
def test_qr_is_backward_stable(device, dtype, shape):
    a = hard_matrices(max(shape), dtype)[:, : shape[0], : shape[1]]
    a[0, :, 3], a[0, :, 9] = 0, a[0, :, 8]
    for mode in ("reduced", "complete"):
        q, r = map(np.asarray, xp.linalg.qr(a, mode))
        assert [q.shape, r.shape] == [each.shape for each in np.linalg.qr(a, mode)]
        assert not np.tril(r, -1).any()
        assert_rebuilds(wide(q) @ r, a)
        assert_rebuilds(wide(q).conj().mT @ q, np.eye(q.shape[-1], dtype=dtype))


@pytest.mark.parametrize("shape", [(10_100, 19), (1000, 3, 3)])
def test_q_and_r_have_lapack_s_signs(small_gpu, shape):
    a = random(shape) + 4 * np.eye(*shape[-2:], dtype="float32")
    a[..., 1:, 0] = 0
    found, expected = xp.linalg.qr(a), np.linalg.qr(wide(a))
    for actual, wanted in zip(found, expected, strict=True):
        assert_close(actual, wanted, "float32", ulps=30, scale=abs(wanted).max())
    assert_equal(xp.linalg.qr(a, "r"), found.R)


@on_gpu
@pytest.mark.parametrize("sides", [(), (3,)])
@pytest.mark.parametrize("rank", [17, 18])
def test_a_tall_lstsq(device, sides, rank):
    a, b = random((2600, 18), "complex64"), random((2600, *sides), "float32", 1)
    a[:, rank:] = a[:, :1]
    if sides:
        b[5, 1] = np.nan
    for found, expected in zip(xp.linalg.lstsq(a, b), np.linalg.lstsq(a, b), strict=True):
        if expected.dtype.kind == "i":
            assert_equal(found, np.int32(rank))
        else:
            scale = np.nanmax(abs(expected), initial=0)
            assert_close(found, expected, expected.dtype, ulps=2, scale=scale)


EYE, ONES = np.eye(2, dtype="float32"), np.ones(2, "float32")


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("solve_triangular", (EYE[::-1], ONES), LinAlgError, "Singular matrix"),
        ("solve_triangular", (EYE, ONES * np.inf), ValueError, "arrays must not contain infs"),
        ("solve_triangular", (EYE, ONES, 3), ValueError, "trans must be .* not 3"),
        ("solve_triangular", (EYE[:1], ONES), ValueError, "needs square matrices"),
        ("lu_factor", (EYE * np.nan,), ValueError, "arrays must not contain infs"),
        ("lu_factor", (ONES,), ValueError, "needs at least two dimensions"),
        ("lu_solve", (EYE, ONES), TypeError, "the first argument must be a pair"),
        ("lu_solve", ((EYE, ONES), ONES), TypeError, "pivots must be integers"),
        ("lu_solve", ((EYE, [0]), ONES), ValueError, r"pivots of shape \(1,\) do not fit"),
        ("lu_solve", ((EYE, [0, 2]), ONES), ValueError, "pivots must be from 0 to 1"),
        ("lu_solve", ((EYE, [0, 2**32]), ONES), ValueError, "pivots must be from 0 to 1"),
        ("cho_solve", ((EYE, True), ONES[:1]), ValueError, "right-hand sides of shape"),
    ],
)
def test_bad_input(name, arguments, error, message):
    with pytest.raises(error, match=f"{name}: {message}"):
        getattr(xp.linalg, name)(*arguments)
