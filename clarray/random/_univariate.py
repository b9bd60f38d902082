"""The distributions of one variable, which `Generator` and `RandomState` share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clarray._api.elementwise.standard import exp, expm1, floor, log, log1p, sqrt
from clarray._api.indexing.searching import where
from clarray._array import CLArray
from clarray._kernels.codegen.scalar_ops import MULTIPLY_ADD
from clarray._kernels.codegen.special_ops import EXPIT, LOGIT
from clarray._ops.core.composing import composed
from clarray._ops.elementwise.applying import elementwise
from clarray._types.dtypes import INT64
from clarray.random._philox import Philox
from clarray.random._request import (
    ANYTHING,
    CHANCE,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SOME_CHANCE,
    Request,
    Rule,
    Size,
)
from clarray.random._single import is_single, variate

# Ten standard deviations below the largest int64.
_LARGEST_RATE = 2.0**63 - 10 * 2.0**31.5
_RATE = Rule("from 0 to 9.2e18", lambda x: ~((x >= 0) & (x <= _LARGEST_RATE)))
_SUCCESSES = Rule("more than 0", lambda x: ~(x > 0))
_BELOW_ONE = Rule("at least 0 and less than 1", lambda x: ~((x >= 0) & (x < 1)))
_ABOVE_ONE = Rule("more than 1", lambda x: ~(x > 1))
_POPULATION = Rule("at least 0 and below 10**9", lambda x: (x < 0) | (x >= 10**9), is_count=True)


class Univariate:
    """Parameters broadcast against each other and to `size`. With neither, a draw is a scalar."""

    _stream: Philox
    # Whether `uniform` refuses bounds in the wrong order.
    _checks_order: bool

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None) -> Any:
        """Draw floats evenly from `low` up to `high`."""
        if is_single(size, low, high) and low <= high:
            return variate(self._stream, "uniform") * (float(high) - float(low)) + float(low)
        call = Request(self._stream, "uniform", size, low=(low, ANYTHING), high=(high, ANYTHING))
        width = call.values[1] - call.values[0]
        if isinstance(width, np.generic | np.ndarray) and not np.isfinite(width).all():
            raise OverflowError(f"uniform: the range from {low} to {high} is not finite")
        if self._checks_order and not isinstance(width, CLArray):
            call.refuse(width < 0, f"high must not be below low, but {high} is below {low}")
        return call.result(_affine(call, call.draw("uniform"), width, call.values[0]))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None) -> Any:
        """Draw from the normal distribution with mean `loc` and standard deviation `scale`."""
        if is_single(size, loc, scale) and scale >= 0:
            return variate(self._stream, "normal") * float(scale) + float(loc)
        call = Request(
            self._stream, "normal", size, loc=(loc, ANYTHING), scale=(scale, NON_NEGATIVE)
        )
        loc, scale = call.values
        return call.result(_affine(call, call.draw("normal"), scale, loc))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Size = None) -> Any:
        """Draw numbers whose logarithm is normal."""
        call = Request(
            self._stream, "lognormal", size, mean=(mean, ANYTHING), sigma=(sigma, NON_NEGATIVE)
        )
        mean, sigma = call.values
        return call.result(exp(_affine(call, call.draw("normal"), sigma, mean)))

    def exponential(self, scale: Any = 1.0, size: Size = None) -> Any:
        """Draw from the exponential distribution with mean `scale`."""
        if is_single(size, scale) and scale >= 0:
            return variate(self._stream, "exponential") * float(scale)
        call = Request(self._stream, "exponential", size, scale=(scale, NON_NEGATIVE))
        return call.result(_affine(call, call.draw("exponential"), call.values[0]))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None) -> Any:
        """Draw from the double exponential distribution."""
        call = Request(
            self._stream, "laplace", size, loc=(loc, ANYTHING), scale=(scale, NON_NEGATIVE)
        )
        loc, scale = call.values
        standard = call.draw("exponential") - call.draw("exponential")
        return call.result(_affine(call, standard, scale, loc))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None) -> Any:
        """Draw from the logistic distribution."""
        call = Request(
            self._stream, "logistic", size, loc=(loc, ANYTHING), scale=(scale, NON_NEGATIVE)
        )
        loc, scale = call.values
        standard = elementwise(CLArray, LOGIT, call.draw("open"))
        return call.result(_affine(call, standard, scale, loc))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None) -> Any:
        """Draw from Gumbel's distribution of maxima."""
        call = Request(
            self._stream, "gumbel", size, loc=(loc, ANYTHING), scale=(scale, NON_NEGATIVE)
        )
        loc, scale = call.values
        return call.result(_affine(call, log(call.draw("exponential")), -scale, loc))

    def rayleigh(self, scale: Any = 1.0, size: Size = None) -> Any:
        """Draw from Rayleigh's distribution with mode `scale`."""
        call = Request(self._stream, "rayleigh", size, scale=(scale, NON_NEGATIVE))
        return call.result(_affine(call, sqrt(call.draw("exponential")), call.values[0] * 2**0.5))

    def weibull(self, a: Any, size: Size = None) -> Any:
        """Draw from Weibull's distribution with shape `a`."""
        call = Request(self._stream, "weibull", size, a=(a, NON_NEGATIVE))
        (a,) = call.parameters
        return call.result(where(a == 0, a, exp(log(call.draw("exponential")) / a)))

    def pareto(self, a: Any, size: Size = None) -> Any:
        """Draw from the Pareto II (Lomax) distribution with shape `a`."""
        call = Request(self._stream, "pareto", size, a=(a, POSITIVE))
        return call.result(expm1(call.draw("exponential") / call.parameters[0]))

    def power(self, a: Any, size: Size = None) -> Any:
        """Draw from [0, 1] with a density proportional to `x ** (a - 1)`."""
        call = Request(self._stream, "power", size, a=(a, POSITIVE))
        return call.result(exp(call.draw("exponential") / -call.parameters[0]))

    def standard_cauchy(self, size: Size = None) -> Any:
        """Draw from Cauchy's distribution with mode 0 and scale 1."""
        call = Request(self._stream, "standard_cauchy", size)
        return call.result(call.draw("normal") / call.draw("normal"))

    def triangular(self, left: Any, mode: Any, right: Any, size: Size = None) -> Any:
        """Draw from the triangle from `left` to `right` with its peak at `mode`."""
        call = Request(
            self._stream,
            "triangular",
            size,
            left=(left, ANYTHING),
            mode=(mode, ANYTHING),
            right=(right, ANYTHING),
        )
        left, mode, right = call.values
        call.refuse(
            (left > mode) | (mode > right) | (left == right),
            f"needs left <= mode <= right and left < right, not {left}, {mode} and {right}",
        )
        left, mode, right = call.parameters
        share, base = call.draw("uniform"), right - left
        rising = left + sqrt(share * (base * (mode - left)))
        falling = right - sqrt((1 - share) * (base * (right - mode)))
        return call.result(where(share <= (mode - left) / base, rising, falling))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Size = None) -> Any:
        """Draw from the gamma distribution."""
        call = Request(
            self._stream, "gamma", size, shape=(shape, NON_NEGATIVE), scale=(scale, NON_NEGATIVE)
        )
        standard = call.sample("gamma", call.parameters[0])
        return call.result(_affine(call, standard, call.values[1]))

    def beta(self, a: Any, b: Any, size: Size = None) -> Any:
        """Draw from the beta distribution."""
        call = Request(self._stream, "beta", size, a=(a, POSITIVE), b=(b, POSITIVE))
        a, b = (call.sample("log_gamma", shape) for shape in call.parameters)
        return call.result(elementwise(CLArray, EXPIT, a - b))

    def chisquare(self, df: Any, size: Size = None) -> Any:
        """Draw from the chi-square distribution with `df` degrees of freedom."""
        call = Request(self._stream, "chisquare", size, df=(df, POSITIVE))
        return call.result(_chisquare(call, *call.parameters))

    def noncentral_chisquare(self, df: Any, nonc: Any, size: Size = None) -> Any:
        """Draw from the chi-square distribution with non-centrality `nonc`."""
        call = Request(
            self._stream, "noncentral_chisquare", size, df=(df, POSITIVE), nonc=(nonc, NON_NEGATIVE)
        )
        return call.result(_chisquare(call, *call.parameters))

    def f(self, dfnum: Any, dfden: Any, size: Size = None) -> Any:
        """Draw from Fisher's F distribution."""
        call = Request(self._stream, "f", size, dfnum=(dfnum, POSITIVE), dfden=(dfden, POSITIVE))
        return call.result(_fisher(call, *call.parameters))

    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Size = None) -> Any:
        """Draw from Fisher's F distribution with non-centrality `nonc`."""
        call = Request(
            self._stream,
            "noncentral_f",
            size,
            dfnum=(dfnum, POSITIVE),
            dfden=(dfden, POSITIVE),
            nonc=(nonc, NON_NEGATIVE),
        )
        return call.result(_fisher(call, *call.parameters))

    def standard_t(self, df: Any, size: Size = None) -> Any:
        """Draw from Student's t distribution with `df` degrees of freedom."""
        call = Request(self._stream, "standard_t", size, df=(df, POSITIVE))
        (df,) = call.parameters
        return call.result(call.draw("normal") * sqrt(df / _chisquare(call, df)))

    def wald(self, mean: Any, scale: Any, size: Size = None) -> Any:
        """Draw from the inverse Gaussian distribution."""
        call = Request(self._stream, "wald", size, mean=(mean, POSITIVE), scale=(scale, POSITIVE))
        mean, scale = call.parameters
        # The two roots of Michael, Schucany and Haas are the mean times and over `factor`.
        half = call.draw("normal") ** 2 * (mean / (2 * scale))
        factor = 1 + half + sqrt(half * (half + 2))
        is_lower = call.draw("uniform") * (1 + factor) <= factor
        return call.result(where(is_lower, mean / factor, mean * factor))

    def vonmises(self, mu: Any, kappa: Any, size: Size = None) -> Any:
        """Draw angles in [-pi, pi] about `mu`, with concentration `kappa`."""
        call = Request(
            self._stream, "vonmises", size, mu=(mu, ANYTHING), kappa=(kappa, NON_NEGATIVE)
        )
        mu, kappa = call.parameters
        angle = call.sample("vonmises", kappa) + mu
        return call.result(angle - 2 * np.pi * floor(angle / (2 * np.pi) + 0.5))

    def poisson(self, lam: Any = 1.0, size: Size = None) -> Any:
        """Draw counts from Poisson's distribution with mean `lam`."""
        call = Request(self._stream, "poisson", size, lam=(lam, _RATE))
        sampler = "few_events" if _is_known_few(call, lambda lam: lam) else "poisson"
        return call.result(call.sample(sampler, *call.parameters, dtype=INT64))

    def binomial(self, n: Any, p: Any, size: Size = None) -> Any:
        """Draw the number of successes in `n` trials, each with chance `p`."""
        call = Request(self._stream, "binomial", size, n=(n, COUNT), p=(p, CHANCE))
        is_few = _is_known_few(call, lambda n, p: n * np.minimum(p, 1 - p))
        sampler = "few_successes" if is_few else "binomial"
        return call.result(call.sample(sampler, *call.parameters, dtype=INT64))

    def negative_binomial(self, n: Any, p: Any, size: Size = None) -> Any:
        """Draw the number of failures before `n` successes, each with chance `p`."""
        call = Request(
            self._stream, "negative_binomial", size, n=(n, _SUCCESSES), p=(p, SOME_CHANCE)
        )
        n, p = call.values
        largest = (1 - p) / p * (n + 10 * n**0.5)
        call.refuse(largest > _LARGEST_RATE, f"n = {n} and p = {p} give counts too large for int64")
        n, p = call.parameters
        rate = call.sample("gamma", n) * ((1 - p) / p)
        return call.result(call.sample("poisson", rate, dtype=INT64))

    def geometric(self, p: Any, size: Size = None) -> Any:
        """Draw the number of trials up to the first success, each with chance `p`."""
        call = Request(self._stream, "geometric", size, p=(p, SOME_CHANCE))
        return call.result(_trials(call, log1p(-call.parameters[0])))

    def logseries(self, p: Any, size: Size = None) -> Any:
        """Draw from the logarithmic series distribution."""
        call = Request(self._stream, "logseries", size, p=(p, _BELOW_ONE))
        # It is a mixture of geometric distributions.
        failure = -expm1(call.draw("open") * log1p(-call.parameters[0]))
        return call.result(_trials(call, log(failure)))

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Size = None) -> Any:
        """Draw the number of good items among `nsample` taken without replacement."""
        call = Request(
            self._stream,
            "hypergeometric",
            size,
            ngood=(ngood, _POPULATION),
            nbad=(nbad, _POPULATION),
            nsample=(nsample, COUNT),
        )
        good, bad, taken = call.values
        call.refuse(good + bad < taken, f"nsample = {nsample} is more than ngood + nbad")
        return call.result(call.sample("hypergeometric", *call.parameters, dtype=INT64))

    def zipf(self, a: Any, size: Size = None) -> Any:
        """Draw positive integers `k` with chances proportional to `k ** -a`."""
        call = Request(self._stream, "zipf", size, a=(a, _ABOVE_ONE))
        return call.result(call.sample("zipf", *call.parameters, dtype=INT64))


def _affine(call: Request, x: CLArray, scale: Any, shift: Any = 0.0) -> CLArray:
    """Return `x * scale + shift`, in the memory of `x`."""
    scale, shift = (
        call.array(each, call.real) if isinstance(each, CLArray) or np.ndim(each) else float(each)
        for each in (scale, shift)
    )
    if isinstance(scale, float) and isinstance(shift, float) and (scale, shift) == (1, 0):
        return x
    return elementwise(CLArray, MULTIPLY_ADD, x, scale, shift, out=x)


def _is_known_few(call: Request, mean: Callable[..., Any]) -> bool:
    """Tell, with no wait, whether the samplers of counts.h suit all the parameters."""
    is_on_host = not any(isinstance(x, CLArray) for x in call.values)
    return is_on_host and bool(np.all(mean(*call.values) < 10))


def _chisquare(call: Request, df: CLArray, nonc: CLArray | None = None) -> CLArray:
    return _half_chisquare(call, df, nonc) * 2.0


def _half_chisquare(call: Request, df: CLArray, nonc: CLArray | None = None) -> CLArray:
    """The non-central distribution is a Poisson mixture of central ones."""
    shape = df * 0.5
    if nonc is not None:
        extra = call.sample("poisson", nonc * 0.5, dtype=INT64).astype(call.real)
        shape = shape + where(nonc < 1e18, extra, nonc * 0.5)
    return call.sample("gamma", shape)


def _fisher(call: Request, above: CLArray, below: CLArray, nonc: CLArray | None = None) -> CLArray:
    return _half_chisquare(call, above, nonc) / _half_chisquare(call, below) * (below / above)


def _trials(call: Request, log_failure: CLArray) -> CLArray:
    """Return geometric variates, or the largest int64 for those beyond it."""
    return _whole_trials(call.draw("exponential"), log_failure)


@composed
def _whole_trials(waits: CLArray, log_failure: CLArray) -> CLArray:
    failures = waits / abs(log_failure)
    fits = failures < 2.0**63
    return where(fits, where(fits, failures, 0).astype(INT64) + 1, 2**63 - 1)
