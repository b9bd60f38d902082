"""Arithmetic on series in any basis of polynomials that a three-term recurrence defines."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from clarray._api.core.operands import real_values, values_of
from clarray._api.creation.arrays import ones_like, zeros_like
from clarray._api.elementwise.standard import sqrt
from clarray._api.polynomials import eigenvalues, fit_operands
from clarray._api.shape.manipulation import concat, stack
from clarray._api.signal.convolve import convolve
from clarray._api.sort.sorting import sort
from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.core.promotion import floating, promote
from clarray._ops.linalg import lapack, ranks
from clarray._ops.shape import views
from clarray._types.layout import to_axis, to_integer
from clarray._types.records import record_of
from clarray.polynomial.polyutils import as_series, trimseq

# For a degree n, the integers (m, up, same, down) of the series
# (up * P[n + 1] + same * P[n] + down * P[n - 1]) / m.
Rule: TypeAlias = Callable[[int], tuple[int, int, int, int]]


@dataclass(frozen=True)
class Basis:
    """Polynomials P[0] = 1, P[1], ..., given by the rules for `x * P[n]` and for its integral.

    A series is an array of coefficients that starts with that of P[0].
    """

    prefix: str
    times_x: Rule
    integral: Rule

    def line(self, off: Any, scl: Any) -> CLArray:
        """Return the series of `off + scl * x`."""
        constant, slope = as_series([off, scl])
        return self.add(constant, self.mulx(slope))

    def fromroots(self, roots: Any) -> CLArray:
        """Return the series of the product of `x - root` over all the `roots`."""
        given = _inexact(values_of(f"{self.prefix}fromroots", roots))
        factors = [self.line(-root, ones_like(root)) for root in sort(given)]
        # Pairing distant roots keeps the partial products small.
        while len(factors) > 1:
            half = len(factors) // 2
            pairs = map(self.mul, factors[:half], factors[half : 2 * half])
            factors = [*pairs, *factors[2 * half :]]
        return factors[0] if factors else ones_like(given, shape=1)

    def add(self, c1: Any, c2: Any) -> CLArray:
        """Return the sum of two series."""
        short, long = sorted(as_series([c1, c2]), key=len)
        long[: len(short)] += short
        return trimseq(long)

    def sub(self, c1: Any, c2: Any) -> CLArray:
        """Return the difference of two series."""
        first, second = as_series([c1, c2])
        return self.add(first, 0 - second)

    def mulx(self, c: Any) -> CLArray:
        """Return the series `c` times `x`."""
        return trimseq(_apply(self.times_x, as_series([c])[0]))

    def mul(self, c1: Any, c2: Any) -> CLArray:
        """Return the product of two series."""
        return trimseq(self._product(*sorted(as_series([c1, c2]), key=len)))

    def div(self, c1: Any, c2: Any) -> tuple[CLArray, CLArray]:
        """Return the quotient and the remainder of two series."""
        rest, divisor = as_series([c1, c2])
        if not divisor[-1]:
            raise ZeroDivisionError(f"{self.prefix}div: the divisor is zero")
        steps = len(rest) - len(divisor) + 1
        quotient = zeros_like(rest, shape=max(steps, 1))
        for degree in reversed(range(steps)):
            term = zeros_like(rest, shape=degree + 1)
            term[-1] = 1
            multiple = self._product(divisor, term)
            quotient[degree] = factor = rest[-1] / multiple[-1]
            rest = (rest - factor * multiple)[:-1]
        return quotient, trimseq(rest) if len(rest) else zeros_like(quotient, shape=1)

    def pow(self, c: Any, pow: int, maxpower: int | None = 16) -> CLArray:
        """Return the series `c` to a whole power, which may not exceed `maxpower`."""
        (series,) = as_series([c])
        if pow != int(pow) or pow < 0:
            raise ValueError(f"{self.prefix}pow: needs a whole power from 0 up, not {pow}")
        if maxpower is not None and pow > maxpower:
            raise ValueError(f"{self.prefix}pow: the power {pow} exceeds maxpower, {maxpower}")
        return functools.reduce(self.mul, [series] * int(pow), ones_like(series, shape=1))

    def der(self, c: Any, m: int = 1, scl: Any = 1, axis: int = 0) -> CLArray:
        """Return the `m`-th derivative of the series along `axis`, times `scl` at each step."""
        series, count, axis = _along(f"{self.prefix}der", c, m, axis)
        for _ in range(min(count, len(series))):
            series = self._derivative(series * scl) if len(series) > 1 else series * 0
        return views.moveaxis("der", series, 0, axis)

    def integ(
        self, c: Any, m: int = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1, axis: int = 0
    ) -> CLArray:
        """Return the `m`-th integral of the series along `axis`, times `scl` at each step.

        The integrals have the values `k` at `lbnd`, or 0 once those run out.
        """
        function = f"{self.prefix}int"
        series, count, axis = _along(function, c, m, axis)
        constants = list(k) if np.iterable(k) else [k]
        if len(constants) > count:
            raise ValueError(f"{function}: {len(constants)} constants exceed {count} integrals")
        if np.ndim(lbnd) or np.ndim(scl):
            raise ValueError(f"{function}: lbnd and scl must be numbers, not {lbnd} and {scl}")
        for constant in constants + [0] * (count - len(constants)):
            if len(series) > 1 or series.any():
                series = _apply(self.integral, series * scl)
            series[0] += constant - self.val(lbnd, series)
        return views.moveaxis(function, series, 0, axis)

    def val(self, x: Any, c: Any, tensor: bool = True) -> CLArray:
        """Return the values at `x` of the series along the first axis of `c`.

        With `tensor`, every series meets every point; without it, they broadcast.
        """
        points, series = lined_up(f"{self.prefix}val", x, c, tensor)
        if len(series) == 0:
            raise ValueError(f"{self.prefix}val: needs at least one coefficient")
        return self.summed(series, points * 0 + 1, lambda y: y * points)

    def val2d(self, x: Any, y: Any, c: Any) -> CLArray:
        """Return the values at the points (`x`, `y`) of a series with an axis for each variable."""
        return self._at_points("val2d", c, x, y)

    def val3d(self, x: Any, y: Any, z: Any, c: Any) -> CLArray:
        """Return the values at (`x`, `y`, `z`) of a series with an axis for each variable."""
        return self._at_points("val3d", c, x, y, z)

    def grid2d(self, x: Any, y: Any, c: Any) -> CLArray:
        """Return the values of a series in two variables, at every `x` with every `y`."""
        return self.val(y, self.val(x, c))

    def grid3d(self, x: Any, y: Any, z: Any, c: Any) -> CLArray:
        """Return the values of a series in three variables, on the grid of `x`, `y` and `z`."""
        return self.val(z, self.grid2d(x, y, c))

    def summed(self, series: CLArray, one: Any, times_x: Callable[[Any], Any]) -> Any:
        """Return the sum of `series[n] * P[n](x) * one` by Clenshaw's rule, for any kind of `x`."""
        total, previous = one * series[-1], None
        for degree in reversed(range(len(series) - 1)):
            following = self._raised(degree, total, times_x) + one * series[degree]
            _, up, _, down = self.times_x(degree + 1)
            if down and previous is not None:
                following = following - previous * (down / up)
            total, previous = following, total
        return total

    def vander(self, x: Any, deg: int) -> CLArray:
        """Return the polynomials of degrees 0 to `deg` at `x`, along a new last axis."""
        function = f"{self.prefix}vander"
        if to_integer(function, "deg", deg) < 0:
            raise ValueError(f"{function}: deg must not be negative, but is {deg}")
        points = _inexact(values_of(function, x))
        columns = [ones_like(points)]
        for degree in range(deg):
            column = self._raised(degree, columns[-1], lambda y: y * points)
            _, up, _, down = self.times_x(degree)
            columns.append(column - columns[-2] * (down / up) if down else column)
        return views.moveaxis(function, stack(columns), 0, -1)

    def fit(
        self,
        x: Any,
        y: Any,
        deg: Any,
        rcond: float | None = None,
        full: bool = False,
        w: Any = None,
    ) -> Any:
        """Return the series that fits `y`, or each column of it, by least squares.

        `deg` is its degree, or a list of the degrees of its terms. `w` multiplies the residuals.
        `full` adds a list: the rest of what `linalg.lstsq` returns, and `rcond`.
        """
        function, degrees = f"{self.prefix}fit", np.asarray(deg)
        if degrees.ndim > 1 or not record_of(degrees.dtype).is_integer or degrees.size == 0:
            raise TypeError(f"{function}: deg must be an integer or a list of them, not {deg!r}")
        if degrees.min() < 0:
            raise ValueError(f"{function}: deg must not be negative, but is {deg}")
        points, values, weights, cutoff = fit_operands(function, x, y, w, rcond)
        highest = int(degrees.max())
        terms = np.sort(degrees).tolist() if degrees.ndim else slice(None)
        matrix = self.vander(points, highest)[:, terms]
        if weights is not None:
            matrix, values = matrix * weights[:, None], (values.T * weights).T
        # Columns of one length make the problem better conditioned.
        lengths = sqrt((abs(matrix) ** 2).sum(0))
        lengths += lengths == 0
        scaled, residuals, rank, singular = ranks.least_squares(matrix / lengths, values, cutoff)
        series = zeros_like(scaled, shape=(highest + 1, *scaled.shape[1:]))
        series[terms] = (scaled.T / lengths).T
        if full:
            return series, [residuals, rank.astype(np.int32), singular, cutoff]
        if rank != len(lengths):
            message = f"{function}: the fit is poorly conditioned, with rank {int(rank)}"
            warnings.warn(message, np.exceptions.RankWarning, stacklevel=2)
        return series

    def companion(self, c: Any) -> CLArray:
        """Return a matrix whose eigenvalues are the roots of the series `c`.

        In an orthogonal basis it is scaled to be symmetric if `c` is one of the polynomials.
        """
        (series,) = as_series([c])
        if len(series) < 2:
            raise ValueError(f"{self.prefix}companion: the series must have a degree of at least 1")
        m, *steps = np.array([self.times_x(n) for n in range(len(series) - 1)]).T
        up, same, down = steps / m
        ratios = np.sqrt(np.where(down[1:], down[1:] / up[:-1], 1))
        band = np.diag(same) + np.diag(up[:-1] * ratios, -1) + np.diag(down[1:] / ratios, 1)
        scales = up[-1] * np.append(np.cumprod(1 / ratios[::-1])[::-1], 1)
        matrix = _table(band, series)
        matrix[:, -1] -= series[:-1] / series[-1] * _table(scales, series)
        return matrix

    def roots(self, c: Any) -> CLArray:
        """Return the sorted roots of the series `c`: eigenvalues that LAPACK finds on the host."""
        (series,) = as_series([c])
        if len(series) < 2:
            return series[:0]
        matrix = self.companion(series)
        if len(matrix) == 1:
            return matrix[0]
        turned = matrix if self is POWERS else matrix[::-1, ::-1]
        return sort(lapack.run(f"{self.prefix}roots", eigenvalues, turned)[0])

    def _at_points(self, name: str, c: Any, *coordinates: Any) -> CLArray:
        series, first, *others = real_values(self.prefix + name, c, *coordinates)
        if any(x.shape != first.shape for x in others):
            shapes = [x.shape for x in (first, *others)]
            raise ValueError(f"{self.prefix}{name}: the coordinates differ in shape: {shapes}")
        values = self.val(first, series)
        for x in others:
            values = self.val(x, values, tensor=False)
        return values

    def _raised(self, degree: int, y: Any, times_x: Callable[[Any], Any]) -> Any:
        """Return `y` times the factor that P[degree] has in the recurrence for the next one."""
        m, up, same, _ = self.times_x(degree)
        raised = times_x(y) if m == up else times_x(y) * (m / up)
        return raised - y * (same / up) if same else raised

    def _product(self, first: CLArray, second: CLArray) -> CLArray:
        if self is POWERS:
            return convolve(first, second)
        padded = concat([second, zeros_like(first[1:])])
        return self.summed(first, padded, lambda y: _apply(self.times_x, y)[:-1])

    def _derivative(self, series: CLArray) -> CLArray:
        """Undo the rule for integrals, from the highest degree down."""
        found: list[CLArray] = []
        for degree in reversed(range(len(series) - 1)):
            m, up, _, _ = self.integral(degree)
            term = series[degree + 1] * (m / up)
            for distance, later in enumerate(found[:2], 1):
                rule = self.integral(degree + distance)
                if share := rule[1 + distance]:
                    term = term - later * (share * m / (rule[0] * up))
            found.insert(0, term)
        return stack(found)


def _chebyshev_integral(n: int) -> tuple[int, int, int, int]:
    return (2 * (n * n - 1), n - 1, 0, -n - 1) if n > 1 else (4**n, 1, 0, 0)


POWERS = Basis("poly", lambda n: (1, 1, 0, 0), lambda n: (n + 1, 1, 0, 0))
CHEBYSHEV = Basis("cheb", lambda n: (2, 1, 0, 1) if n else (1, 1, 0, 0), _chebyshev_integral)
LEGENDRE = Basis("leg", lambda n: (2 * n + 1, n + 1, 0, n), lambda n: (2 * n + 1, 1, 0, -1))
LAGUERRE = Basis("lag", lambda n: (1, -n - 1, 2 * n + 1, -n), lambda n: (1, -1, 1, 0))
HERMITE = Basis("herm", lambda n: (2, 1, 0, 2 * n), lambda n: (2 * n + 2, 1, 0, 0))
HERMITE_E = Basis("herme", lambda n: (1, 1, 0, n), lambda n: (n + 1, 1, 0, 0))


def lined_up(function: str, x: Any, terms: Any, tensor: bool) -> tuple[CLArray, CLArray]:
    """Return points, and terms along a first axis that broadcast with them, both inexact."""
    points, terms = real_values(function, x, terms)
    terms = _inexact(terms)
    kind = x if type(x) in (int, float, complex) else points.dtype
    points = copying.cast(points, promote(terms.device, terms.dtype, kind))
    return points, terms.reshape(terms.shape + (1,) * points.ndim) if tensor else terms


def _inexact(x: CLArray) -> CLArray:
    """Return `x` in floating point, with at least one axis."""
    return copying.cast(x, floating(x.dtype, x.device)).reshape(x.shape or 1)


def _along(function: str, c: Any, m: int, axis: int) -> tuple[CLArray, int, int]:
    """Return a copy of `c` with `axis` first, and `m` and `axis` once they are checked."""
    series, count = _inexact(values_of(function, c)), to_integer(function, "m", m)
    if count < 0:
        raise ValueError(f"{function}: m must not be negative, but is {count}")
    axis = to_axis(function, axis, series.ndim)
    return views.moveaxis(function, series, axis, 0).copy(), count, axis


def _table(values: Any, like: CLArray) -> CLArray:
    return host.upload("polynomial", CLArray, values, like.dtype, like.device)


def _apply(rule: Rule, series: CLArray) -> CLArray:
    """Return the series, one longer, that `rule` makes of each term along the first axis."""
    numbers = np.array([rule(n) for n in range(len(series))]).T
    m, up, same, down = _table(numbers.reshape(4, -1, *[1] * (series.ndim - 1)), series)
    out = zeros_like(series, shape=(len(series) + 1, *series.shape[1:]))
    out[1:] = series * up / m
    if numbers[2].any():
        out[:-1] += series * same / m
    if numbers[3].any():
        out[:-2] += (series * down / m)[1:]
    return out
