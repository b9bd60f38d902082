"""Eigenvalues and singular values from the device, by LAPACK's test ratios and against NumPy."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import clarray as xp
from clarray._kernels.linalg import spectral
from clarray._ops.linalg import lapack, ranks, spectra
from tests.device_needs import widest
from tests.linalg.test_blocked_factorizations import (
    DTYPES,
    IS_THOROUGH,
    LARGEST_RATIO,
    each_dtype,
    hard_matrices,
    norm,
    on_gpu,
)
from tests.support import assert_close, assert_equal, random, wide


def keep_from_lapack(patch):
    """Give the device all the matrices that it can take, however few and small."""
    for name in ("ROTATED_COUNT", "ROTATED_SIZE", "CONDENSED_SIZE", "CPU_SIZE"):
        patch.setattr(spectra, f"_LEAST_{name}", 1)
    patch.setattr(ranks, "_LEAST_FITTED_SIZE", 1)
    patch.delattr(lapack, "run")


def shrink_blocks(patch, panel):
    """Have small matrices take each way that a large one does, in plans that are not kept."""
    sizes = {"PANEL": panel, "LEAST_PADDED_ORDER": 0, "MOST_REWRITTEN_BYTES": 0}
    sizes |= {"MOST_UNPARTED_BYTES": 0, "MOST_BATCHED_BYTES": 0}
    sizes |= {"LEAST_SHARED_HALF": 2 * panel, "LEAST_MULTIPLIED_HALF": 2 * panel}
    for name, size in sizes.items():
        patch.setattr(spectral, f"_{name}", size)
    for name in ("plan_condense", "plan_merges"):
        patch.setattr(spectral, name, getattr(spectral, name).__wrapped__)


@pytest.fixture
def no_lapack(monkeypatch):
    keep_from_lapack(monkeypatch)


def special_matrices(n, dtype):
    """Return Hermitian matrices that are rank-deficient, or that make merges deflate."""
    noise, places = wide(random((n, n), dtype)), np.arange(n)
    turn, thin, beside = np.linalg.qr(noise).Q, noise[:, : n // 3], np.eye(n, k=1)
    eps = np.finfo(dtype).eps
    # Wilkinson's matrices, whose eigenvalues come in close pairs, glued together.
    glue = np.where(places % 21 == 20, eps**0.5, 1)[:, None] * beside
    return np.array(
        [
            np.zeros((n, n)),
            np.eye(n),
            np.ones((n, n)),
            np.diag(places % 5 - 2),
            thin @ thin.conj().T,
            beside + beside.T,
            np.diag(abs(places % 21 - 10)) + glue + glue.T,
            (turn * (1 + 3 * eps * places)) @ turn.conj().T,
            (turn * np.geomspace(1, eps**2, n)) @ turn.conj().T,
            np.diag(np.geomspace(1, eps**4, n)) @ (1 + beside) @ np.diag(np.geomspace(1, eps, n)),
            noise * (float(np.finfo(dtype).max) / 8 / n),
        ],
        dtype,
    )


def hermitian_matrices(n, dtype):
    a = np.concatenate([hard_matrices(n, dtype, is_positive=True), special_matrices(n, dtype)])
    a[0] = random((n, n), dtype)
    return np.tril(a, -1) + np.tril(a, -1).conj().mT + a.real * np.eye(n, dtype=dtype)


def general_matrices(shape, dtype):
    n = max(shape)
    shifts = np.array([np.eye(n, k=1), np.eye(n) + 2 * np.eye(n, k=1), np.tri(n)], dtype)
    a = np.concatenate([hard_matrices(n, dtype), special_matrices(n, dtype), shifts])
    return a[:, : shape[0], : shape[1]]


def ratios_of(a, u, values, vh, alone, expected):
    """Return LAPACK's ratios for each matrix, and those of its values with vectors and alone."""
    unit, k = max(a.shape[-2:]) * np.finfo(a.dtype).eps, values.shape[-1]
    u, vh, size = wide(u), wide(vh), np.maximum(abs(expected).max(-1), 1e-300)[:, None]
    scaled = wide(a) / size[..., None]
    rebuilt = (u[..., :k] * (values / size)[:, None]) @ vh[:, :k]
    return {
        "residual": norm(rebuilt - scaled) / np.maximum(norm(scaled), 1) / unit,
        "left": norm(u.conj().mT @ u - np.eye(u.shape[-1])) / unit,
        "right": norm(vh @ vh.conj().mT - np.eye(vh.shape[-2])) / unit,
        "values": abs(values / size - expected / size).max(-1) / unit,
        "values alone": abs(alone / size - expected / size).max(-1) / unit,
    }


def eigh_ratios(a):
    n = a.shape[-1]
    lower = np.where(np.tri(n, dtype=bool), a, np.nan)
    values, vectors = map(np.asarray, xp.linalg.eigh(lower))
    alone = np.asarray(xp.linalg.eigvalsh(lower.conj().mT, "U"))
    assert (values.dtype, alone.dtype, vectors.dtype) == (a.real.dtype, a.real.dtype, a.dtype)
    assert (np.diff([values, alone]) >= 0).all()
    return ratios_of(a, vectors, values, vectors.conj().mT, alone, np.linalg.eigvalsh(wide(a)))


def svd_ratios(a, is_full):
    u, values, vh = found = [*map(np.asarray, xp.linalg.svd(a, is_full))]
    alone = np.asarray(xp.linalg.svdvals(a))
    expected = np.linalg.svd(np.zeros_like(a), is_full)
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    assert (np.diff([values, alone], append=0) <= 0).all()
    return ratios_of(a, u, values, vh, alone, np.linalg.svdvals(wide(a)))


def assert_stable(ratios):
    assert all((each < LARGEST_RATIO).all() for each in ratios.values()), ratios


def assert_near(found, expected, dtype, ulps=100):
    assert_close(found, expected, dtype, ulps=ulps, scale=abs(expected).max(initial=0))


@each_dtype
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (4, 4), (4, 2), (1, 3)])
def test_tiny_matrices(device, no_lapack, dtype, shape):
    assert_stable(eigh_ratios(hermitian_matrices(max(shape), dtype)))
    for is_full in (False, True):
        assert_stable(svd_ratios(general_matrices(shape, dtype), is_full))


# Each side of the orders of Jacobi's kernels, of a run of turns, and of the merges' sizes.
@on_gpu
@pytest.mark.parametrize("dtype", DTYPES if IS_THOROUGH else ["float32"])
@pytest.mark.parametrize(
    "n", [5, 17, 33] + [8, 9, 16, 31, 32, 63, 64, 65, 127, 128, 129, 257] * IS_THOROUGH
)
def test_larger_matrices(device, no_lapack, dtype, n):
    assert_stable(eigh_ratios(hermitian_matrices(n, dtype)))
    assert_stable(svd_ratios(general_matrices((n, n), dtype), True))


@pytest.mark.parametrize(
    ("shape", "is_full"), [((40, 3), True), ((5, 35), False), ((33, 1), False)]
)
def test_oblong_matrices(small_gpu, no_lapack, shape, is_full):
    assert_stable(svd_ratios(general_matrices(shape, "float32"), is_full))


@pytest.mark.parametrize("dtype", ["complex64"] + ["float32"] * IS_THOROUGH)
@pytest.mark.parametrize("n", [19] + [15, 16, 17, 32, 33] * IS_THOROUGH)
def test_the_ways_of_large_matrices(small_gpu, no_lapack, monkeypatch, dtype, n):
    monkeypatch.setattr(spectral, "_LARGEST_JACOBI_ORDER", 2)
    shrink_blocks(monkeypatch, panel=8)
    for kinds in ([0], [3, 4, 10], [11, 12]):
        assert_stable(eigh_ratios(hermitian_matrices(n, dtype)[kinds]))
        assert_stable(svd_ratios(general_matrices((n, n), dtype)[kinds], False))


def test_a_matrix_of_several_runs_of_reflectors(small_gpu, no_lapack):
    assert_stable(eigh_ratios(hermitian_matrices(131, "float32")[:1]))


@on_gpu
@pytest.mark.parametrize("n", [3, 33])
def test_a_diagonal_keeps_its_values_exactly(device, no_lapack, n):
    diagonal = np.float32(np.geomspace(1e-3, 1e3, n) * (np.arange(n) % 3 - 1))
    a = np.diag(diagonal)
    for found in (xp.linalg.eigh(a).eigenvalues, xp.linalg.eigvalsh(a)):
        assert_equal(found, np.sort(diagonal))
    for found in (xp.linalg.svd(a).S, xp.linalg.svdvals(a)):
        assert_equal(found, np.sort(abs(diagonal))[::-1])
    assert_equal(xp.linalg.cond(a), np.float32(np.inf))


@on_gpu
@pytest.mark.parametrize("shape", [(3, 3), (33, 33), (40, 3)])
def test_what_is_not_finite_spoils_only_its_own_matrix(device, no_lapack, shape):
    a = random((2, *shape))
    calls = [xp.linalg.svd, lambda a: [xp.linalg.svdvals(a)]]
    calls += [xp.linalg.eigh, lambda a: [xp.linalg.eigvalsh(a)]] * (shape[0] == shape[1])
    sound = [np.asarray(each)[0] for call in calls for each in call(a)]
    a[1, 2, 1] = np.inf
    for found, expected in zip([x for call in calls for x in call(a)], sound, strict=True):
        assert_equal(found[0], expected)
        assert np.isnan(np.asarray(found[1])[..., :3]).all()
    assert np.isinf(np.asarray(xp.linalg.cond(a))).tolist() == [False, True]
    assert_equal(xp.linalg.matrix_rank(a), [shape[1], 0])
    a[1, 2, 1] = np.nan
    for call in calls[2:]:
        assert np.isnan(np.asarray(call(a)[0])).all(-1).tolist() == [False, True]
    for name in ("svd", "svdvals", "pinv", "matrix_rank", "cond"):
        with pytest.raises(LinAlgError, match=f"{name}: SVD did not converge"):
            getattr(xp.linalg, name)(a)


def test_lapack_gets_no_infinity_on_which_to_hang():
    a = random((2, 3, 3), "float64")
    a[1, 0, 0] = np.inf
    for found in (*xp.linalg.svd(a), xp.linalg.pinv(a)):
        assert np.isfinite(np.asarray(found[0])).all()
        assert np.isnan(np.asarray(found[1])).all()
    with pytest.raises(LinAlgError, match="lstsq: SVD did not converge"):
        xp.linalg.lstsq(a[1], a[0])


@on_gpu
@pytest.mark.parametrize("dtype", [widest(complex)] + ["float32"] * IS_THOROUGH)
@pytest.mark.parametrize("hermitian", [False, True])
def test_what_follows_from_singular_values(device, no_lapack, dtype, hermitian):
    turns = np.linalg.qr(wide(random((2, 2, 3, 4, 4), dtype))).Q
    values = np.array([[3, -2, 1, 0.5], [2, -2, 0.25, 0], [0, 0, 0, 0]])[:, None]
    a = ((turns[0] * values) @ turns[0 if hermitian else 1].conj().mT).astype(dtype)
    x, real = xp.asarray(np.tril(a) if hermitian else a), a.real.dtype
    for rtol in (None, 0.4, np.array([0.2, 0.2, 0]), xp.asarray([[0.4], [0.1]])):
        given = 4 * np.finfo(dtype).eps if rtol is None else np.asarray(rtol)
        found = xp.linalg.pinv(x, rtol=rtol, hermitian=hermitian)
        assert_near(found, np.linalg.pinv(wide(a), given), dtype)
        found = xp.linalg.matrix_rank(x, rtol=rtol, hermitian=hermitian)
        assert_equal(found, np.linalg.matrix_rank(wide(a), rtol=given))
    assert_equal(xp.linalg.matrix_rank(x, 1.5, hermitian), [[2, 2, 0]] * 2)
    u, values, vh = map(np.asarray, xp.linalg.svd(x, hermitian=hermitian))
    assert_near((u * values[..., None, :]) @ vh, a, dtype)
    for order in (2, -2, "nuc"):
        expected = np.linalg.matrix_norm(wide(a), ord=order)
        assert_near(xp.linalg.matrix_norm(a, ord=order), expected, real)
    for order in (None, -2, 1, -np.inf, "fro", "nuc"):
        assert_near(xp.linalg.cond(a[:, 0], order), np.linalg.cond(wide(a[:, 0]), order), real)
    singular = np.broadcast_to(np.diag([0, 1, 1, 1]) + np.eye(4, k=1), (2, 4, 4)).astype(dtype)
    for order in (None, 1, -np.inf):
        assert (np.asarray(xp.linalg.cond(singular, order)) == np.inf).all()


@on_gpu
@pytest.mark.parametrize("sides", [(), (2,)])
@pytest.mark.parametrize(("shape", "rank"), [((9, 4), 4), ((9, 4), 2), ((3, 4), 3), ((4, 4), 0)])
def test_lstsq(device, monkeypatch, shape, rank, sides):
    # Without float64 the host fits.
    if device.has_float64:
        keep_from_lapack(monkeypatch)
    a = random((shape[0], rank), "complex128") @ random((rank, shape[1]), "complex128", 1)
    b = random((shape[0], *sides), "float32", 2)
    for rcond in (None, 0.5):
        found, expected = xp.linalg.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond)
        assert_equal(found[2], np.int32(expected[2]))
        for index in (0, 1, 3):
            assert_near(found[index], expected[index], expected[index].dtype)
    a[1, 1] = np.inf
    with pytest.raises(LinAlgError, match="lstsq: SVD did not converge"):
        xp.linalg.lstsq(a, b)


@on_gpu
@pytest.mark.parametrize("n", [3, 9])
def test_compiled_calls_give_the_same_bits_and_fail_late(device, no_lapack, monkeypatch, n):
    monkeypatch.setattr(spectral, "_LARGEST_JACOBI_ORDER", 4)

    def both(a):
        return (*xp.linalg.eigh(a[0]), *xp.linalg.svd(a[1]))

    compiled, a = xp.compile(both), xp.asarray(random((4, n, n)))
    for pair in (a[:2], a[2:]):
        for found, expected in zip(compiled(pair), both(pair), strict=True):
            assert_equal(found, expected)
    result = compiled(a[:2] * np.nan)
    with pytest.raises(LinAlgError, match="svd: SVD did not converge"):
        result[0].get()


def test_views_and_other_dtypes_in_a_batch_that_the_device_takes(device):
    a = np.random.default_rng(0).integers(-9, 9, (3, 3, 40, 30)).transpose(2, 3, 0, 1)
    for dtype in ("int64", "float16"):
        x = xp.asarray(a.astype(dtype)[::-1])[::-1]
        with xp.profile() as launched:
            found = xp.linalg.eigvalsh(x, "U"), xp.linalg.svdvals(x)
        assert {"eigh (jacobi)", "svd (jacobi)"} <= {each.name for each in launched.kernels}
        for actual, expected in zip(
            found, (np.linalg.eigvalsh(a, "U"), np.linalg.svdvals(a)), strict=True
        ):
            assert_near(actual, expected, "float64" if dtype == "int64" else dtype, ulps=10)
