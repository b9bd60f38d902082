"""Linear algebra against NumPy: factorizations on the device, and small ones on the host."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

import clarray as xp
from tests.device_needs import widest
from tests.support import assert_close, assert_equal, pairs, random, shapes, wide

ON_DEVICE = ["cholesky", "det", "inv", "slogdet", "solve"]
OF_SQUARES = ["eig", "eigh", "eigvals", "eigvalsh"]
OF_ANY_MATRIX = ["matrix_rank", "pinv", "qr", "svd", "svdvals"]
COVERS = [f"linalg.{name}" for name in ON_DEVICE + OF_SQUARES + OF_ANY_MATRIX]

each_dtype = pytest.mark.parametrize("dtype", ["float32", widest(complex)])
orders = st.integers(0, 9) | st.sampled_from([16, 17, 32, 33, 64, 65])
stacks = shapes(max_rank=2, max_size=40)


def invertible(shape, dtype, seed=0):
    """Return matrices with singular values from 1/2 to 2, whose first entry is often tiny."""
    rng = np.random.default_rng(seed)
    noise = wide(random(shape, dtype, seed))
    noise[..., :1, :1] *= 1e-9
    return (np.linalg.qr(noise).Q * 2 ** rng.uniform(-1, 1, shape[-1])).astype(dtype)


def positive_definite(shape, dtype, seed=0):
    factor = wide(invertible(shape, dtype, seed))
    return (factor @ factor.conj().mT).astype(dtype)


@st.composite
def views_of(draw, host):
    """Draw some view that holds the values `host`."""
    view = draw(pairs(host.shape, host.dtype, broadcast=False)).array
    view[...] = host
    return view


def assert_solved(actual, expected, dtype, order):
    """The matrices are well conditioned, so errors grow only with their order."""
    assert_close(actual, expected, dtype, ulps=8 + order, scale=abs(expected).max(initial=0))


@each_dtype
@given(data=st.data(), stack=stacks, n=orders, columns=st.sampled_from([None, 0, 1, 3, 70]))
def test_solve(device, dtype, data, stack, n, columns):
    stack_a, stack_b = ([data.draw(st.sampled_from([size, 1])) for size in stack] for _ in "ab")
    a = invertible((*stack_a[data.draw(st.integers(0, 1)) :], n, n), dtype)
    b = data.draw(pairs((n,) if columns is None else (*stack_b, n, columns)))
    found = xp.linalg.solve(data.draw(views_of(a)), b.array)
    assert_solved(found, np.linalg.solve(wide(a), wide(b.host)), dtype, n)


@each_dtype
@given(data=st.data(), stack=stacks, n=orders)
def test_inv_det_and_slogdet(device, dtype, data, stack, n):
    host = invertible((*stack, n, n), dtype)
    x = data.draw(views_of(host))
    assert_solved(xp.linalg.inv(x), np.linalg.inv(wide(host)), dtype, n)
    assert_close(xp.linalg.det(x), np.linalg.det(wide(host)), dtype, ulps=8 + n)
    found, expected = xp.linalg.slogdet(x), np.linalg.slogdet(wide(host))
    assert_close(found.sign, expected.sign, dtype, ulps=8 + n)
    assert_close(found.logabsdet, expected.logabsdet, host.real.dtype, ulps=8 + n, scale=1)
    assert_equal(x, host)


@each_dtype
@given(data=st.data(), stack=stacks, n=orders, upper=st.booleans())
def test_cholesky(device, dtype, data, stack, n, upper):
    host = positive_definite((*stack, n, n), dtype)
    unread = np.tri(n, k=-1, dtype=bool) if upper else ~np.tri(n, dtype=bool)
    found = xp.linalg.cholesky(data.draw(views_of(np.where(unread, np.nan, host))), upper=upper)
    assert_solved(found, np.linalg.cholesky(wide(host), upper=upper), dtype, n)
    assert not np.asarray(found)[..., unread].any()


def test_a_million_matrices(device):
    some, picks = invertible((997, 3, 3), "float32"), np.arange(10**6) % 997
    x = xp.asarray(some[picks])
    assert_solved(xp.linalg.inv(x), np.linalg.inv(wide(some))[picks], "float32", 3)
    assert_solved(xp.linalg.det(x), np.linalg.det(wide(some))[picks], "float32", 3)
    some = positive_definite((997, 2, 2), "float32")
    assert_solved(xp.linalg.cholesky(some[picks]), np.linalg.cholesky(wide(some))[picks], "f4", 2)


def test_a_million_right_hand_sides(device):
    a, b = invertible((3, 3), "float32"), random((3, 10**6))
    assert_solved(xp.linalg.solve(a, b), np.linalg.inv(wide(a)) @ b, "float32", 3)


@pytest.mark.parametrize("n", [1, 5, 64, 65])
def test_one_bad_matrix_raises(device, n):
    host = positive_definite((30, n, n), "float32")
    host[17, :, -1] = host[17, -1] = 0
    with pytest.raises(LinAlgError, match="inv: Singular matrix"):
        xp.linalg.inv(host)
    with pytest.raises(LinAlgError, match="solve: Singular matrix"):
        xp.linalg.solve(host, np.ones(n, "float32"))
    with pytest.raises(LinAlgError, match="cholesky: Matrix is not positive definite"):
        xp.linalg.cholesky(host)
    sign, logabsdet = xp.linalg.slogdet(host)
    assert [float(x[17]) for x in (xp.linalg.det(host), sign, logabsdet)] == [0, 0, -np.inf]


def test_determinants_at_the_ends_of_the_range(device):
    diagonals = [[1e30, 1e30, 1e-30, -1e-30], [1e30] * 4, [1e-30] * 4, [1, 1, 1, -np.inf]]
    host = np.array([np.diag(each) for each in diagonals], "float32")
    assert_close(xp.linalg.det(host), [-1, np.inf, 0, -np.inf], "float32")
    sign, logabsdet = xp.linalg.slogdet(host)
    assert_equal(sign, np.float32([-1, 1, 1, -1]))
    assert_close(logabsdet, np.log([1, 1e120, 1e-120, np.inf]), "float32", scale=1)
    assert_equal(xp.linalg.det(np.float32([[0, 1], [np.nan, 1]])), np.float32(np.nan))


@pytest.mark.parametrize("n", [2, 40])
def test_a_real_nan_leaves_the_sign_of_the_other_pivots(device, n):
    host = np.array([np.eye(n), -np.eye(n), np.eye(n)[[1, 0, *range(2, n)]]], "float32")
    host[:, -1, -1] = np.nan
    with np.errstate(invalid="ignore"):
        expected = np.linalg.slogdet(host)
    for found, wanted in zip(xp.linalg.slogdet(host), expected, strict=True):
        assert_equal(found, wanted)


@pytest.mark.parametrize(("given_as", "dtype"), [("int8", widest(float)), ("float16", "float16")])
def test_other_dtypes(given_as, dtype):
    x = np.array([[4, 2], [2, 5]], given_as)
    assert_equal(xp.linalg.inv(x), np.array([[5, -2], [-2, 4]], dtype) / 16)
    assert_equal(xp.linalg.det(x), np.array(16, dtype))
    assert_equal(xp.linalg.cholesky(x), np.array([[2, 0], [1, 2]], dtype))
    assert_close(xp.linalg.svdvals(x), np.linalg.svdvals(x.astype(float)), dtype)


def test_without_float64(small_gpu):
    host = invertible((5, 40, 40), "complex64")
    assert_solved(xp.linalg.inv(host), np.linalg.inv(wide(host)), "complex64", 40)
    assert_close(xp.linalg.slogdet([[2, 0], [0, 3]]).logabsdet, np.log(6), "float32")
    assert_equal(xp.linalg.vector_norm([3, 4]), np.float32(5))
    assert_equal(xp.linalg.eigvals([[2]]), np.complex64([2]))


@pytest.mark.parametrize("name", OF_SQUARES + OF_ANY_MATRIX)
@given(data=st.data(), dtype=st.sampled_from(["float32", "complex128"]))
def test_decompositions_on_the_host(name, data, dtype):
    # A GPU would take a longer stack.
    stack = data.draw(shapes(max_rank=2, max_size=14))
    rows = data.draw(st.integers(1, 6))
    columns = rows if name in OF_SQUARES else data.draw(st.integers(1, 6))
    x = data.draw(pairs((*stack, rows, columns), dtype))
    choices = {
        "qr": {"mode": ["reduced", "complete"]},
        "svd": {"full_matrices": [True, False]},
        "pinv": {"rtol": [None, 0.3, np.full(stack, 0.5)]},
        "matrix_rank": {"rtol": [None, 0.3, np.full(stack, 0.5)]},
    }.get(name, {})
    options = {key: data.draw(st.sampled_from(values)) for key, values in choices.items()}
    found = getattr(xp.linalg, name)(x.array, **options)
    expected = getattr(np.linalg, name)(x.host, **options)
    assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
    results = zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
    for actual, wanted in results:
        is_complex = name in ("eig", "eigvals")
        assert_equal(actual, wanted.astype(np.result_type(wanted, 1j)) if is_complex else wanted)


def test_results_from_the_host_stay_on_the_device(small_gpu):
    x = xp.asarray([[2.0, 0.0], [0.0, 1.0]])
    with xp.use_device(xp.devices()[0]):
        assert all(each.device is small_gpu for each in xp.linalg.svd(x))
        assert_equal(xp.linalg.matrix_rank(x, rtol=xp.asarray(0.6)), 1)
        assert_equal(xp.linalg.matrix_rank(x[:0]), 0)


@pytest.mark.parametrize("name", sorted({*ON_DEVICE, *OF_SQUARES} - {"solve"}))
def test_matrices_must_be_square(name):
    with pytest.raises(LinAlgError, match=rf"{name}: needs square matrices, not shape \(1, 2\)"):
        getattr(xp.linalg, name)([[1.0, 2.0]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.linalg.svd([1.0]), LinAlgError, "svd: needs at least two"),
        (lambda: xp.linalg.eig([[np.nan]]), LinAlgError, "eig: "),
        (lambda: xp.linalg.qr([[1.0]], mode="full"), ValueError, "qr: mode .* not 'full'"),
        (lambda: xp.linalg.solve([[1.0]], [1.0, 2.0]), ValueError, r"solve: .* shape \(2,\)"),
        (lambda: xp.linalg.solve([[1.0]], 1.0), ValueError, r"solve: .* shape \(\)"),
        (lambda: xp.linalg.pinv([[1.0]], rtol=[1, 2]), ValueError, "pinv: rtol of shape"),
        (lambda: xp.linalg.matrix_rank([[1.0]], rtol="a"), TypeError, "matrix_rank: rtol must"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
