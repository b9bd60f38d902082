"""clarray.random: its distributions against scipy.stats, and its interface against NumPy."""

import collections
import itertools

import numpy as np
import pytest
from scipy import stats

import clarray as xp
from clarray.random import default_rng
from tests.device_needs import as_held, tolerance

COVERS = [f"random.{name}" for name in xp.random.__all__]

COUNT = 100_000
# With a few hundred seeded tests, a p-value below this is a fault.
UNLIKELY = 1e-4

CASES = [
    ("random", (), stats.uniform()),
    ("uniform", (-2, 3), stats.uniform(-2, 5)),
    ("standard_normal", (), stats.norm()),
    ("normal", (1, 3), stats.norm(1, 3)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ("standard_exponential", (), stats.expon()),
    ("exponential", (3,), stats.expon(scale=3)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("logistic", (1, 2), stats.logistic(1, 2)),
    ("gumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("rayleigh", (2,), stats.rayleigh(scale=2)),
    ("weibull", (1.5,), stats.weibull_min(1.5)),
    ("pareto", (3,), stats.lomax(3)),
    ("power", (3,), stats.powerlaw(3)),
    ("standard_cauchy", (), stats.cauchy()),
    ("triangular", (1, 2, 5), stats.triang(0.25, 1, 4)),
    *(("standard_gamma", (a,), stats.gamma(a)) for a in (0.2, 1, 2.5, 1e6)),
    ("gamma", (3, 2), stats.gamma(3, scale=2)),
    *(("beta", ab, stats.beta(*ab)) for ab in ((0.2, 0.7), (2, 5))),
    ("chisquare", (3,), stats.chi2(3)),
    ("noncentral_chisquare", (0.5, 4), stats.ncx2(0.5, 4)),
    ("f", (3, 7), stats.f(3, 7)),
    ("noncentral_f", (3, 7, 2), stats.ncf(3, 7, 2)),
    ("standard_t", (2.5,), stats.t(2.5)),
    ("wald", (2, 3), stats.invgauss(2 / 3, scale=3)),
    ("vonmises", (1, 0), stats.uniform(-np.pi, 2 * np.pi)),
    *(("vonmises", (0, kappa), stats.vonmises(kappa)) for kappa in (0.7, 1e4)),
    ("integers", (-3, 10), stats.randint(-3, 10)),
    *(("poisson", (lam,), stats.poisson(lam)) for lam in (0.1, 9.9, 10, 47.3, 1e7)),
    *(
        ("binomial", np_, stats.binom(*np_))
        for np_ in ((5, 0.3), (20, 0.5), (99, 0.83), (10**9, 3e-9), (10**8, 0.4))
    ),
    ("negative_binomial", (2.5, 0.3), stats.nbinom(2.5, 0.3)),
    ("geometric", (0.2,), stats.geom(0.2)),
    ("logseries", (0.8,), stats.logser(0.8)),
    ("zipf", (3.5,), stats.zipf(3.5)),
    *(
        ("hypergeometric", (good, bad, taken), stats.hypergeom(good + bad, good, taken))
        for good, bad, taken in ((3, 4, 2), (1, 50, 45), (300, 200, 150))
    ),
]


def fit(values, law):
    """Return the p-value of a chi-square test, on bins that reach into both tails."""
    shares = [5e-4, 5e-3, *np.linspace(0.02, 0.98, 25), 0.995, 0.9995]
    edges = np.unique(law.ppf(shares))
    edges = edges[law.sf(edges) > 1e-4]
    found = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    return stats.chisquare(found, np.diff([0, *law.cdf(edges), 1]) * len(values)).pvalue


def check_distribution(name, arguments, law, count=COUNT):
    values = np.asarray(getattr(default_rng(1), name)(*arguments, size=count))
    assert fit(values, law) > UNLIKELY
    if values.dtype.kind == "f":
        assert stats.kstest(values[:5000], law.cdf).pvalue > UNLIKELY
    ranks = stats.rankdata(values)
    for lag in (1, 2, 16):
        assert abs(np.corrcoef(ranks[lag:], ranks[:-lag])[0, 1]) < 4.5 / count**0.5


@pytest.mark.parametrize(("name", "arguments", "law"), CASES, ids=[f"{x[0]}{x[1]}" for x in CASES])
def test_distribution(name, arguments, law):
    check_distribution(name, arguments, law)
    rows = [np.full((2, 1), arguments[0]), *arguments[1:]] if arguments else None
    for given, size in (
        (arguments, None),
        (arguments, ()),
        (arguments, 0),
        (rows, None),
        (rows, (2, 3)),
    ):
        if given is not None:
            ours = getattr(default_rng(0), name)(*given, size=size)
            theirs = getattr(np.random.default_rng(0), name)(*given, size=size)
            assert type(ours) is (xp.CLArray if isinstance(theirs, np.ndarray) else type(theirs))
            ours, theirs = np.asarray(ours), np.asarray(as_held(theirs))
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)


@pytest.mark.parametrize("name", ["standard_normal", "standard_gamma", "poisson", "binomial"])
def test_distribution_without_float64(name, small_gpu):
    for case in CASES:
        if case[0] == name:
            check_distribution(*case, count=20_000)


def test_moments_of_normals():
    values = np.asarray(default_rng(2).standard_normal(10**6))
    for power, mean, variance in ((1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)):
        assert abs(np.mean(values**power) - mean) < 4 * (variance / 10**6) ** 0.5


def test_each_element_follows_its_own_parameters():
    rng, means = default_rng(3), np.array([[1.0, 20, 300], [4000, 5, 60]]).T
    for values in (
        rng.poisson(xp.asarray(means.T).T, (4000, 3, 2)),
        rng.gamma(means, size=(4000, 3, 2)),
    ):
        assert (abs(np.asarray(values).mean(0) - means) < 4 * (means / 4000) ** 0.5).all()
    shapes = np.tile([0.3, 7.0, 0.0], 4001)
    found = np.asarray(rng.gamma(xp.asarray(shapes)[::-1]))[::-1].reshape(-1, 3)
    assert (abs(found.mean(0) - shapes[:3]) <= 4 * (shapes[:3] / 4001) ** 0.5).all()
    codes = xp.quantize(xp.asarray([-1.5, 2.0]), xp.qs8(4))
    assert rng.normal(codes, 0).tolist() == [-1.5, 2.0]


@pytest.mark.parametrize(
    "call",
    [
        "normal(2, 0)", "normal(0, nan)", "gamma(0)", "gamma(nan)", "gamma(inf)", "weibull(0)",
        "poisson(0)", "binomial(0, 0.5)", "binomial(7, 0)", "binomial(7, 1)", "geometric(1)",
        "geometric(1e-300)", "logseries(0)", "negative_binomial(3, 1)", "hypergeometric(3, 0, 2)",
        "zipf(inf)", "vonmises(0, nan)", "noncentral_chisquare(1, nan)", "uniform(2, 2)",
        "integers(4, 4, endpoint=True)", "integers(0, 0, 0)", "integers([1, 2], [2, 3])",
        "integers([2**64 - 1], 2**64, dtype='uint64')", "multinomial(4, [0, 1, 0])",
        "multinomial(4, [0.5])", "dirichlet([0, 2])[:1]", "choice(3, 4, p=[0, 1, 0])",
        "choice(0, 0)",
        "choice([[1, 2]])", "choice(['a'])", "choice([5.0])", "permutation(0)", "bytes(0)",
    ],
)  # fmt: skip
def test_certain_outcomes(call):
    names = {"nan": np.nan, "inf": np.inf, "np": np}
    expected = eval(f"rng.{call}", names | {"rng": np.random.default_rng(0)})
    found = eval(f"rng.{call}", names | {"rng": default_rng(0)})
    np.testing.assert_array_equal(
        np.asarray(as_held(found)), np.asarray(as_held(expected)), strict=True
    )


@pytest.mark.parametrize(
    "call",
    [
        "normal(0, -1)", "normal([0, 1], 1, 3)", "normal(1j)", "normal(size=-1)", "random(2.0)",
        "random(dtype=int)", "uniform(0, inf)", "uniform(2, 1)", "gamma(-1)", "beta(0, 1)",
        "poisson(nan)", "poisson(1e19)", "binomial(-1, 0.5)", "binomial(1, [0.5, 2])",
        "binomial(np.ones(1), 0.5)", "geometric(0)", "zipf(1)", "logseries(1)",
        "triangular(1, 0, 2)",
        "negative_binomial(1e18, 1e-9)", "hypergeometric(1, 1, 3)", "integers(0)",
        "integers([1, 5], 3)", "integers(257, dtype='uint8')", "integers(5, dtype=float)",
        "choice(0)", "choice(2.5)", "choice(3, 4, False)", "choice(2, p=[0.5, 0.6])",
        "choice(2, p=[1])", "choice(2, p=[-1, 2])", "choice(2, 2, False, [1, 0])",
        "multinomial(3, [0.8, 0.8, 0])", "dirichlet([-1, 1])", "shuffle((1, 2))",
        "multivariate_normal([0], [[1, 0], [0, 1]])",
        "multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid='raise')",
    ],
)  # fmt: skip
def test_errors(call):
    names = {"nan": np.nan, "inf": np.inf, "np": np}
    with pytest.raises((OverflowError, TypeError, ValueError)) as expected:
        eval(f"rng.{call}", names | {"rng": np.random.default_rng(0)})
    with pytest.raises(expected.type, match=call.partition("(")[0]):
        eval(f"rng.{call}", names | {"rng": default_rng(0)})


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64"])
def test_integers_fill_their_dtype(dtype):
    low, last = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = np.asarray(default_rng(4).integers(low, last, 5001, dtype, endpoint=True))
    assert values.dtype == dtype
    bits = values if dtype == "bool" else np.unpackbits(values.view("uint8")).reshape(5001, -1)
    assert abs(bits.mean(0) - 0.5).max() < 0.035


def test_out():
    out = xp.zeros((3, 4))
    view = out[:, ::2]
    assert default_rng(0).random(out=view) is view
    assert view.tolist() == default_rng(0).random((3, 2)).tolist()
    assert not out[:, 1::2].any()


def test_vectors():
    rng, p = default_rng(5), np.array([0.1, 0.0, 0.5, 0.15, 0.25])
    counts = np.asarray(rng.multinomial(40, p, 20_000))
    assert (counts.sum(1) == 40).all()
    assert not counts[:, 1].any()
    assert min(fit(counts[:, i], stats.binom(40, p[i])) for i in (0, 2, 3, 4)) > UNLIKELY
    assert rng.multinomial([[3], [9]], [p, p, p]).sum(-1).tolist() == [[3] * 3, [9] * 3]
    shares = np.asarray(rng.dirichlet([0.5, 2, 3], 20_000))
    assert (
        min(fit(shares[:, i], stats.beta(a, 5.5 - a)) for i, a in enumerate((0.5, 2, 3))) > UNLIKELY
    )
    np.testing.assert_allclose(
        np.asarray(rng.dirichlet([1e-5] * 3, 100)).sum(1), 1, tolerance(1e-7)
    )
    for method in ("svd", "cholesky"):
        points = np.asarray(
            rng.multivariate_normal([1, -2], [[2, 1], [1, 3]], COUNT, method=method)
        )
        np.testing.assert_allclose(points.mean(0), [1, -2], atol=0.025)
        np.testing.assert_allclose(np.cov(points.T), [[2, 1], [1, 3]], atol=0.06)


def test_orders_are_equally_likely():
    rows = default_rng(6).permuted(np.tile(np.arange(4), (12_000, 1)), axis=1)
    found = collections.Counter(map(tuple, rows.tolist()))
    assert set(found) == set(itertools.permutations(range(4)))
    assert stats.chisquare(list(found.values())).pvalue > UNLIKELY


def test_choice():
    rng, p = default_rng(7), np.array([0.2, 0.5, 0.3])
    assert (
        stats.chisquare(np.bincount(rng.choice(3, COUNT, p=p).tolist()), p * COUNT).pvalue
        > UNLIKELY
    )
    pairs = list(itertools.permutations(range(3), 2))
    found = collections.Counter(tuple(rng.choice(3, 2, False, p).tolist()) for _ in range(600))
    expected = [600 * p[i] * p[j] / (1 - p[i]) for i, j in pairs]
    assert stats.chisquare([found[pair] for pair in pairs], expected).pvalue > UNLIKELY
    for total in (6000, 80_000, 10**12):
        values = np.asarray(rng.choice(total, 5000, replace=False))
        assert len(set(values)) == 5000
        assert fit(values[:2500], stats.randint(0, total)) > UNLIKELY
    assert rng.choice(xp.zeros((2, 3, 4)), (5, 6), axis=1).shape == (2, 5, 6, 4)


def test_shuffles_move_whole_slices():
    table = np.arange(60).reshape(3, 20)
    order = default_rng(8).permutation(20).tolist()
    assert sorted(order) == list(range(20)) != order
    assert default_rng(8).permutation(table, axis=1).tolist() == table[:, order].tolist()
    for x in (xp.asarray(table), table.copy()):
        default_rng(8).shuffle(x, axis=1)
        assert x.tolist() == table[:, order].tolist()
    names = [str(number) for number in range(20)]
    default_rng(8).shuffle(names)
    assert names == [str(number) for number in order]


def test_legacy_functions_draw_as_a_generator_does():
    xp.random.seed(9)
    rng = default_rng(9)
    assert xp.random.rand(2, 3).tolist() == rng.random((2, 3)).tolist()
    assert xp.random.randn(2).tolist() == rng.standard_normal(2).tolist()
    for draw in (xp.random.random_sample, xp.random.ranf, xp.random.sample):
        assert draw() == rng.random()
    found = xp.random.randint(100)
    assert found == rng.integers(100)
    assert type(found) is int
    assert xp.random.choice([1, 2, 3], 4).tolist() == rng.choice([1, 2, 3], 4).tolist()
    words = np.asarray(rng.integers(2**64, size=2, dtype="uint64"))
    assert xp.random.bytes(11) == words.tobytes()[:11]


@pytest.mark.parametrize(("bounds", "values"), [((3,), [1, 2, 3]), ((-1, 1), [-1, 0, 1])])
def test_random_integers_reaches_both_ends(bounds, values):
    drawn = np.asarray(xp.random.RandomState(0).random_integers(*bounds, size=200))
    np.testing.assert_array_equal(np.unique(drawn), np.array(values), strict=True)


def test_a_generator_has_a_bit_generator():
    assert isinstance(default_rng(0).bit_generator, xp.random.BitGenerator)
