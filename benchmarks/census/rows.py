"""The rows. Each is a Python expression, of a library's names and those in operands.py.

What follows ` | ` is the peers' spelling, where theirs differs. A row that returns None is judged
by the array that it writes, and one that draws random numbers by their distribution.
"""

import ast
from typing import NamedTuple

from benchmarks.census import operands


class Row(NamedTuple):
    ours: str
    theirs: str
    # Whether a vector is every second element of a longer one, and any other array is transposed.
    strided: bool = False

    @property
    def label(self) -> str:
        return f"{self.ours}, strided" if self.strided else self.ours

    @property
    def names(self) -> set[str]:
        """The names that it uses, dotted ones such as `fft.rfft` too."""
        nodes = ast.walk(ast.parse(self.ours))
        return {ast.unparse(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}


def _each(functions: str, arguments: str, prefix: str = "") -> list[str]:
    return [f"{prefix}{function}({arguments})" for function in functions.split()]


def _listed(text: str) -> list[str]:
    return [row.strip() for line in text.strip().splitlines() for row in line.split(";")]


_ON_BOTH_LAYOUTS = [
    # Elementwise: the ufuncs share their loops, so these stand for the others on strided data.
    *_listed("""
        add(x, y); exp(x); less(x, y); multiply(z, z); add(m, short); add(m, w.T); sqrt(unit)
        add(points, arrows[0]); where(mask, x, y); clip(x, -1, 1); copy(m); astype(x, "float64")
        isclose(x, y); allclose(x, x); array_equal(x, x); array_equiv(x, x); nan_to_num(gappy)
        select([mask, flags], [x, y]); piecewise(x, [mask, flags], [1, 2]); sinc(x); i0(x)
        choose(counts, [x, y, unit, levels]); packbits(mask); unpackbits(octets); round(x, 2)
    """),
    # Reductions and scans.
    *_each("sum max argmax mean std var cumsum", "x"),
    *_each("sum max argmax var cumsum median", "m, axis=0"),
    *_each("sum max argmax var cumsum median", "m, axis=1"),
    *_each("sum max argmax cumsum", "points, axis=0"),
    *_each("sum max argmax cumsum", "points, axis=1"),
    *_each("min argmin ptp count_nonzero diff ediff1d gradient trapezoid", "x"),
    *_each("nanmax nanmin nanargmax nanargmin nanmean nanstd nanvar nansum nancumsum", "gappy"),
    *_each("prod cumprod nanprod nancumprod", "near_one"),
    *_listed("""
        all(unit); any(blank); average(x, weights=unit); gradient(m); diff(m, axis=0); unwrap(wide)
        cumulative_sum(few) | cumsum(few); cumulative_prod(near_one) | cumprod(near_one)
        add.reduceat(x, starts); add.reduceat(x, few_starts); maximum.reduceat(x, few_starts)
        add.reduceat(tall, few_starts // 16); maximum.accumulate(x); subtract.outer(short, short)
        cov(tall.T); corrcoef(tall.T); trace(m); apply_over_axes(sum, cube, [0, 2])
        softmax(m, axis=1) | special.softmax(m, axis=1); special.logsumexp(m, axis=1)
        log_softmax(m, axis=1) | special.log_softmax(m, axis=1)
    """),
    # Sorting, selecting, counting and searching.
    *(row for x in ("x", "levels") for row in _each("sort median unique", x)),
    *(row for x in ("many", "few") for row in _each("sort bincount", x)),
    *_listed("unique(many[: n // 4]); unique(few); isin(many, others)"),
    *(row for x in ("x", "few", "m", "tall") for row in _each("argsort", f"{x}, kind='stable'")),
    *_each("intersect1d union1d setdiff1d setxor1d", "many[: n // 8], others"),
    *_each("nonzero flatnonzero argwhere", "mask"),
    *_listed("""
        sort(m); sort(m, axis=0); sort(tall); sort(wide); sort(octets); sort_complex(z[: n // 4])
        partition(x, n // 2)[n // 2]; x[argpartition(x, n // 2)[n // 2]]; partition(m, 9)[:, 9]
        percentile(x, 90); quantile(x, [0.1, 0.5, 0.9]); percentile(m, 90, axis=1)
        nanmedian(gappy); nanpercentile(gappy, 90); nanquantile(gappy, 0.9)
        lexsort(stack([some, few])); unique(pairs, axis=0); unique_counts(some)
        unique_inverse(some); unique_all(some); unique_values(some) | unique(some)
        isin(some, few[:8]); isin(x, short); searchsorted(knots, x); searchsorted(ordered, x)
        digitize(x, knots); interp(x, knots, knots); bincount(some, x); histogram(x, 100)
        histogram(levels, 100); histogram(x, knots); histogram2d(x, y, 64); nonzero(m > 2)
        histogramdd(points, 16)[0]; histogram_bin_edges(x, 100); trim_zeros(levels)
    """),
    # Indexing.
    *_listed("""
        x[many]; x[few]; x[mask]; m[picks]; m[:, picks]; tall[row_picks]; m[places, places.T]
        take(x, many); take(m, picks, axis=0); take_along_axis(m, places, axis=1)
        compress(mask, x); extract(mask, x); tall[mask[: n // 16]]; delete(x, starts)
        insert(x, starts, 0); setitem(out, shuffled, x); setitem(out, few, 1)
        setitem(out, mask, 0); setitem(table, row_picks, 1); put(out, shuffled, x)
        put_along_axis(grid, places, 1, 1); putmask(out, mask, x); place(out, mask, short)
        copyto(out, x, where=mask); fill_diagonal(grid, 1); add.at(out, many, x)
        add.at(bins, some, x); add.at(bins, few, x); maximum.at(bins, some, x)
        add.at(table, row_picks, tall); unravel_index(many, (side, side))
        ravel_multi_index((few, some), (16, 1000))
    """),
    # Shapes.
    *_each("concatenate stack hstack vstack dstack column_stack", "[x, y]"),
    *_each("tril triu ascontiguousarray asfortranarray", "m[1:, 1:]"),
    *(f"pad(m, 8, {mode!r})" for mode in ("constant", "edge", "reflect", "wrap", "mean")),
    *_listed("""
        concatenate([m, w], axis=1); block([[m, w]]) | hstack([m, w]); append(x, y); roll(x, 5)
        roll(m, (3, 5), (0, 1)); repeat(x, 2); repeat(x, counts); repeat(tall, counts[: n // 16], 0)
        tile(x, 2); tile(short, side); resize(x, 2 * n); copy(flip(m)); ravel(m.T); diag(short)
        ascontiguousarray(rot90(m)); ascontiguousarray(transpose(cube, (1, 2, 0)))
        diagflat(short); meshgrid(short, short); vander(unit[: n // 8], 8); fft.fftshift(m)
        fft.ifftshift(x); asarray_chkfinite(x)
    """),
    # Products and signals.
    *_each("dot inner vdot", "unit, above_one"),
    *_each("fft ifft", "z", "fft."),
    *_each("irfft hfft", "z, n", "fft."),
    *_each("fft fft2 ifft2", "zm", "fft."),
    *_each("fftn ifftn", "zcube", "fft."),
    *_listed("""
        matmul(a, b); matmul(frames, frames); matmul(points, frames[0]); matmul(tall.T, tall)
        matvec(m, short) | m @ short; vecmat(short, m) | short @ m; outer(short, short)
        vecdot(points, arrows) | einsum("ij,ij->i", points, arrows); cross(points, arrows)
        addmm(a, a, b) | a + a @ b; kron(m[:16, :16], w[: side // 16, : side // 16])
        tensordot(cube, cube, 2); einsum("ij,ij->i", m, w)
        einsum("bij,bj->bi", frames, frames[:, 0])
        linalg.norm(x); linalg.norm(points, axis=1)
        linalg.vector_norm(m, axis=0) | linalg.norm(m, axis=0)
        linalg.matrix_norm(m) | linalg.norm(m); convolve(x, taps); convolve(x, coefficients, "same")
        correlate(x, taps); convolve(x[: n // 16], short); polyval(coefficients, x)
        fft.rfft(x); fft.ihfft(x); fft.rfft(m); fft.rfft2(m); fft.rfftn(cube); fft.fft(zm, axis=0)
        fft.fftn(cube); fft.fft(zm[:, :-1]); fft.fft(tall); fft.irfft2(zm, zm.shape)
        fft.irfftn(zcube, zcube.shape, (0, 1, 2))
    """),
]

_ON_ONE_LAYOUT = [
    # Creation.
    *_each("arange zeros ones bartlett blackman hamming hanning fft.fftfreq fft.rfftfreq", "n"),
    *_each("eye identity tri tril_indices triu_indices", "side"),
    *_each("zeros_like ones_like tril_indices_from triu_indices_from", "m"),
    *_each("linspace logspace geomspace", "1, 2, n"),
    *_listed("""
        full(n, 2.0); full_like(x, 2); kaiser(n, 5); indices((side, side))
        mask_indices(side, triu); fromfunction(add, (side, side))
    """),
    # Polynomials, and factorizations, of which `benchmarks.linalg` has larger ones.
    *_each("polyadd polysub", "x, y"),
    *_each("polyder polyint", "x"),
    *_each("cholesky cond det eigvalsh inv matrix_rank pinv slogdet", "definite", "linalg."),
    *_listed("""
        polymul(short, taps); polydiv(taps, [4, 1]); poly(coefficients); sort(abs(roots(taps)))
        polyfit(wide[: n // 16], near_one[: n // 16], 3); linalg.solve(definite, loads)
        linalg.lstsq(definite, loads, rcond=None)[0]; linalg.eigh(definite)[0]
        sort(abs(linalg.eig(definite)[0])); sort(abs(linalg.eigvals(definite)))
        abs(linalg.qr(definite)[1]); linalg.svd(definite)[1]; linalg.matrix_power(a, 3)
        linalg.svdvals(definite) | linalg.svd(definite, compute_uv=False)
        linalg.multi_dot([a, b, a]) | a @ b @ a; linalg.tensorinv(definite, 1)
        linalg.tensorsolve(definite, loads[:, 0]); linalg.inv(frames + 8 * eye(3, dtype="f4"))
        linalg.det(frames)
        linalg.lu_factor(definite)[0] | scipy_linalg.lu_factor(definite)[0]
        linalg.cho_solve((definite, True), loads) | scipy_linalg.cho_solve((definite, True), loads)
        linalg.lu_solve(linalg.lu_factor(definite), loads) | linalg.solve(definite, loads)
    """),
    # CuPy looks for no infinities unless it is asked to.
    " | ".join(
        f"{module}.solve_triangular(definite, loads, check_finite=False)"
        for module in ("linalg", "scipy_linalg")
    ),
    # Random numbers. CuPy's Generator lacks most distributions, so these are the module's.
    *_each("random standard_normal standard_exponential standard_cauchy rand", "n", "random."),
    *_each("randn permutation", "n", "random."),
    *_each("normal uniform gumbel laplace logistic lognormal vonmises", "0, 1, n", "random."),
    *_each("beta f gamma wald noncentral_chisquare", "2, 3, n", "random."),
    *_each("chisquare exponential pareto poisson power rayleigh", "3, n", "random."),
    *_each("standard_gamma standard_t weibull zipf", "3, n", "random."),
    *_each("geometric logseries", "0.3, n", "random."),
    *_each("binomial negative_binomial", "20, 0.3, n", "random."),
    *_listed("""
        random.randint(0, 1000, n); random.random_integers(0, 1000, n); random.choice(x, n)
        random.choice(x, n // 4, replace=False); random.permutation(x); random.shuffle(out)
        random.choice(1000, n, p=full(1000, 0.001)); random.hypergeometric(30, 20, 10, n // 4)
        random.noncentral_f(3, 9, 2, n); random.triangular(0, 1, 3, n)
        random.dirichlet(ones(4), n // 4); random.multinomial(20, [0.25] * 4, n // 16)
        random.multivariate_normal(zeros(4), eye(4), n // 4)
        random.default_rng(0).permuted(m, axis=1)
    """),
    # Elementwise. These build soonest, so the processes end together.
    *_each("abs negative positive sign signbit square reciprocal fabs cbrt exp2 expm1", "x"),
    *_each("ceil floor rint trunc fix around modf frexp spacing deg2rad rad2deg", "x"),
    *_each("sin cos tan arctan sinh cosh tanh arcsinh degrees radians", "x"),
    *_each("isfinite isinf isnan isneginf isposinf", "gappy"),
    *_each("log log2 log10 log1p arcsin arccos arctanh", "unit"),
    *_each("conj angle abs exp sqrt iscomplex isreal real_if_close", "z"),
    *_each("subtract multiply divide maximum minimum fmax fmin copysign nextafter hypot", "x, y"),
    *_each("arctan2 logaddexp logaddexp2 heaviside equal not_equal greater", "x, y"),
    *_each("greater_equal less_equal", "x, y"),
    *_each("floor_divide remainder fmod divmod power float_power", "above_one, unit"),
    *_each("bitwise_and bitwise_or bitwise_xor floor_divide remainder gcd lcm", "i, j"),
    *_each("left_shift right_shift", "i, shifts"),
    *_each("logical_and logical_or logical_xor", "mask, flags"),
    *_listed("""
        arccosh(above_one); invert(i); bitwise_count(i); logical_not(mask); ldexp(x, shifts)
        exp(wide); sin(wide); power(x, 3); add(octets, octets); python_max(x[: n // 1024])
        [row for row in m][-1]
    """),
    *_each("entr erf erfc erfinv expit gamma gammaln log_expit log_ndtr", "unit", "special."),
    *_each("logit ndtr ndtri", "unit", "special."),
    *_each("rel_entr xlog1py xlogy", "unit, above_one", "special."),
    *_each("sqrt log log2 log10 arccos arcsin arctanh", "x", "emath."),
    *_listed("emath.logn(3, x); emath.power(x, 2)"),
]


def all_rows() -> list[Row]:
    rows = []
    for text in (*_ON_BOTH_LAYOUTS, *_ON_ONE_LAYOUT):
        ours, _, theirs = text.partition(" | ")
        rows.append(Row(ours, theirs or ours))
        if text in _ON_BOTH_LAYOUTS and rows[-1].names & operands.names():
            rows.append(rows[-1]._replace(strided=True))
    return rows
