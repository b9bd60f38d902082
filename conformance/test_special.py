"""clarray.special against mpmath and SciPy."""

import itertools

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import clarray as xp
from tests.device_needs import flushes, held_dtype, kept, lacks_float64
from tests.like_numpy import assert_same


def _ndtri(p):
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), float(scipy.special.ndtri(float(p))))


# The exact function; its domain; the bound of docs/special.md, in units of eps times the result.
EXACT = {
    "erf": (mp.erf, -7, 7, 3),
    "erfc": (mp.erfc, -7, 28, 6),
    "erfinv": (mp.erfinv, -1, 1, 4),
    "ndtr": (mp.ncdf, -39, 9, 6),
    "log_ndtr": (lambda x: mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x)), -1e9, 39, 6),
    "ndtri": (_ndtri, 0, 1, 4),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), -750, 40, 3),
    "log_expit": (lambda x: -mp.log1p(mp.exp(-x)), -750, 750, 3),
    "logit": (lambda x: mp.log(x / (1 - x)), 0, 1, 3),
    "gamma": (mp.gamma, -185, 172, 8),
    "gammaln": (lambda x: mp.log(abs(mp.gamma(x))), -200, 1e30, 6),
    "entr": (lambda x: -x * mp.log(x), 0, 1e30, 3),
    "xlogy": (lambda x, y: x * mp.log(y), 0, 1e30, 3),
    "xlog1py": (lambda x, y: x * mp.log1p(y), -1, 1e30, 3),
    "rel_entr": (lambda x, y: x * mp.log(x / y), 0, 1e30, 3),
}
EDGES = [
    -np.inf,
    -1e30,
    -200.5,
    -3,
    -1,
    -0.5,
    -0.0,
    0,
    0.5,
    1,
    1.5,
    2,
    2.5,
    5,
    1e30,
    np.inf,
    np.nan,
]


def points(low, high, dtype, count, seed):
    """Return values of all magnitudes inside the domain, shuffled so that vectors mix them."""
    rng = np.random.default_rng(seed)
    tiny = np.log(np.finfo(dtype).smallest_subnormal)
    sizes = np.exp([rng.uniform(tiny, 70, count), rng.uniform(-4, 5, count)]).ravel()
    near = np.exp(rng.uniform(-36, 0, count))
    spread = rng.uniform(low, high, count), rng.uniform(max(low, -4), min(high, 4), count)
    x = np.concatenate([sizes, -sizes, 1 - near, 2 + near, 0.5 + near, *spread]).astype(dtype)
    x = kept(x)
    return rng.permutation(x[(x > low) & (x < high) & ((x > 0) | (x != np.rint(x)))])


def worst_error(name, dtype, count=25):
    exact, low, high, _ = EXACT[name]
    operands = [points(low, high, dtype, count, 0)]
    if getattr(scipy.special, name).nin == 2:
        operands.insert(0, np.roll(operands[0], 1))
    found = np.asarray(getattr(xp.special, name)(*operands))
    assert found.dtype == dtype
    limits, errors = np.finfo(dtype), []
    with mp.workdps(40):
        for ours, *xs in zip(found.tolist(), *(x.tolist() for x in operands), strict=True):
            true = exact(*map(mp.mpf, xs))
            scale = max(abs(true), float(limits.smallest_normal))
            if name == "gammaln" and xs[0] < -2:
                scale = max(scale, exact(1 - xs[0]))
            if abs(true) > float(limits.max):
                assert ours == mp.sign(true) * mp.inf
            elif not (flushes(dtype) and ours == 0 and abs(true) < float(limits.smallest_normal)):
                errors.append(float(abs(ours - true) / scale))
    return np.max(errors) / limits.eps


def check_edges(name, dtype):
    theirs = getattr(scipy.special, name)
    operands = np.array(list(itertools.product(EDGES, repeat=theirs.nin)), dtype).T.copy()
    found, expected = getattr(xp.special, name)(*operands), theirs(*operands)
    assert_same(found, expected, rtol=100 * np.finfo(dtype).eps)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(np.asarray(found)[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", EXACT)
def test_accuracy_and_special_values(name, dtype):
    assert worst_error(name, dtype) <= EXACT[name][-1]
    check_edges(name, dtype)


@pytest.mark.parametrize("name", ["erf", "log_ndtr", "ndtri", "gamma", "gammaln", "rel_entr"])
def test_single_lanes_without_float64(name, small_gpu):
    assert worst_error(name, "float32") <= EXACT[name][-1]
    check_edges(name, "float32")


def test_factorials_are_exact():
    # As many as the default float holds.
    count = 14 if lacks_float64() else 23
    found = xp.special.gamma(np.arange(count) + 1)
    assert found.tolist() == [mp.factorial(n) for n in range(count)]


@pytest.mark.parametrize("name", ["erf", "entr", "xlogy", "rel_entr"])
def test_dtypes(name):
    theirs = getattr(scipy.special, name)
    # SciPy 1.18 gives the others the dtypes that these two have always had.
    model = scipy.special.entr if theirs.nin == 1 else scipy.special.rel_entr
    kinds = [np.ones(2, dtype) for dtype in ("int8", "int64", "float16", "float32")]
    for operands in itertools.product([*kinds, 2.0], repeat=theirs.nin):
        expected = theirs(*operands).astype(model(*operands).dtype)
        assert_same(getattr(xp.special, name)(*operands), expected, rtol=1e-6)


def test_complex_quantized_out_and_fuse():
    z = np.array([0, 1 + 2j, -3j])
    assert_same(xp.special.xlogy(z, z), scipy.special.xlogy(z, z), rtol=1e-14)
    assert_same(xp.special.xlog1py(z, z), scipy.special.xlog1py(z, z), rtol=1e-14)
    with pytest.raises(TypeError, match=f"expit is not defined for {held_dtype(complex)}"):
        xp.special.expit(z)
    x = np.float32([-1, 0.25, 2])
    assert_same(xp.special.erf(xp.quantize(x, xp.qs8(4))), scipy.special.erf(x), rtol=1e-6)
    out = xp.asarray(x)
    assert xp.special.expit(out, out=out) is out
    assert_same(out, scipy.special.expit(x), rtol=1e-6)
    gelu = xp.fuse(lambda x: x * xp.special.ndtr(x))
    assert_same(gelu(xp.asarray(x)), x * scipy.special.ndtr(x), rtol=1e-6)


ROWS = np.array(
    [[0, -40, -50], [1e3, 1e3, 2], [-np.inf] * 3, [np.inf, 1, 2], [np.nan, 0, 1], [1, 2, 3]]
)


@pytest.mark.parametrize(
    ("a", "options"),
    [
        (ROWS, {"axis": 1}),
        (ROWS, {"axis": -1, "b": [0.0, 2, -1], "return_sign": True, "keepdims": True}),
        (ROWS, {"axis": 1, "b": [1.0, -2, -1]}),
        (ROWS[:2] + 1j, {"axis": 1}),
        ([1, 2, 3], {}),
        (2.0, {}),
        (np.zeros((2, 0)), {"axis": 1}),
    ],
)
def test_logsumexp(a, options):
    expected = scipy.special.logsumexp(a, **options)
    assert_same(xp.special.logsumexp(a, **options), expected, rtol=1e-14)


def test_logsumexp_of_a_complex_view():
    z = np.arange(6.0) + 1j * np.arange(6.0)[::-1] / 9
    found = xp.special.logsumexp(xp.asarray(z)[2:])
    assert_same(found, scipy.special.logsumexp(z[2:]), rtol=1e-14)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_takes_all_axes_by_default(name):
    x = np.arange(6.0).reshape(2, 3)
    assert_same(getattr(xp.special, name)(x), getattr(scipy.special, name)(x), rtol=1e-14)
