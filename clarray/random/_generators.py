"""`Generator` and `RandomState`: NumPy's two interfaces to one kind of stream."""

import builtins
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

from clarray._array import CLArray
from clarray._graph.trace import Deferred
from clarray._kernels.random.random import Form
from clarray._types.dtypes import UINT64, DTypeLike
from clarray._types.layout import ceil_div, to_shape
from clarray.random import _choosing, _multivariate
from clarray.random._philox import Philox
from clarray.random._request import NON_NEGATIVE, Request, Size
from clarray.random._single import is_single, variate
from clarray.random._univariate import Univariate


class _Shared(Univariate):
    """What the two interfaces have in common."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(Philox)"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._stream,)

    @property
    def _place(self) -> Any:
        return self._stream._place

    def _twin(self, given: Deferred) -> Self:
        """Return what a trace uses in the place of this argument."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _stream=self._stream._twin(given))
        return twin

    def random(
        self, size: Size = None, dtype: DTypeLike = float, out: CLArray | None = None
    ) -> Any:
        """Draw floats evenly from [0, 1)."""
        return self._standard("random", "uniform", size, dtype, out)

    def standard_normal(
        self, size: Size = None, dtype: DTypeLike = float, out: CLArray | None = None
    ) -> Any:
        """Draw from the normal distribution with mean 0 and standard deviation 1."""
        return self._standard("standard_normal", "normal", size, dtype, out)

    def standard_exponential(
        self,
        size: Size = None,
        dtype: DTypeLike = float,
        method: Literal["zig", "inv"] = "zig",
        out: CLArray | None = None,
    ) -> Any:
        """Draw from the exponential distribution with mean 1. Both methods invert it."""
        if method not in ("zig", "inv"):
            raise ValueError(f"standard_exponential: method is zig or inv, not {method!r}")
        return self._standard("standard_exponential", "exponential", size, dtype, out)

    def standard_gamma(
        self, shape: Any, size: Size = None, dtype: DTypeLike = float, out: CLArray | None = None
    ) -> Any:
        """Draw from the gamma distribution with scale 1."""
        call = Request(
            self._stream, "standard_gamma", size, dtype, out, shape=(shape, NON_NEGATIVE)
        )
        return call.result(call.sample("gamma", *call.parameters))

    def dirichlet(self, alpha: Any, size: Size = None) -> CLArray:
        """Draw vectors that sum to 1 from Dirichlet's distribution."""
        return _multivariate.dirichlet(self._stream, alpha, size)

    def multinomial(self, n: Any, pvals: Any, size: Size = None) -> CLArray:
        """Draw how often each outcome occurs in `n` trials, with the chances `pvals`."""
        return _multivariate.multinomial(self._stream, n, pvals, size)

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Size = None,
        check_valid: Literal["warn", "raise", "ignore"] = "warn",
        tol: float = 1e-8,
        *,
        method: Literal["svd", "eigh", "cholesky"] = "svd",
    ) -> CLArray:
        """Draw normal vectors with a mean and a covariance. "svd" and "eigh" are the same."""
        return _multivariate.multivariate_normal(
            self._stream, mean, cov, size, check_valid, tol, method
        )

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """Return a copy of `x` in a random order along `axis`, or of `arange(x)` for an integer."""
        return _choosing.permutation(self._stream, x, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put an array in a random order along `axis`, in place; or a list or a NumPy array."""
        _choosing.shuffle(self._stream, x, axis)

    def bytes(self, length: int) -> builtins.bytes:
        """Return random bytes."""
        (count,) = to_shape("bytes", length)
        words = Request(self._stream, "bytes", ceil_div(count, 8)).integers(0, 2**64 - 1, UINT64)
        return np.asarray(words, "<u8").tobytes()[:count]

    def _standard(
        self, function: str, form: Form, size: Size, dtype: DTypeLike, out: CLArray | None
    ) -> Any:
        if dtype is float and out is None and is_single(size):
            return variate(self._stream, form)
        call = Request(self._stream, function, size, dtype, out)
        return call.result(call.draw(form))


class Generator(_Shared):
    """Draws random arrays on the default device, or on that of its parameters.

    Make one with `default_rng`. Threads may share it.
    """

    __module__ = "clarray.random"
    _checks_order = True

    def __init__(self, bit_generator: Philox) -> None:
        if not isinstance(bit_generator, Philox):
            raise TypeError(
                f"Generator: needs a clarray.random.Philox, not {bit_generator!r}; "
                "use default_rng(seed)"
            )
        self._stream = bit_generator

    @property
    def bit_generator(self) -> Philox:
        """The stream, which has the `state`."""
        return self._stream

    def spawn(self, n_children: int) -> list["Generator"]:
        """Return new generators, independent of this one and of each other."""
        return [type(self)(stream) for stream in self._stream.spawn(n_children)]

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Draw integers evenly from `low` up to `high`, or from 0 up to `low`.

        The upper bound itself is left out unless `endpoint`.
        """
        return _choosing.integers(self._stream, "integers", low, high, size, dtype, endpoint)

    def choice(
        self,
        a: Any,
        size: Size = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Draw from the slices of `a` along `axis`, or from `arange(a)`, with the chances `p`.

        `shuffle=False` allows any order; the order is random either way.
        """
        return _choosing.choice(self._stream, a, size, replace, p, axis, flat_only=False)

    def permuted(self, x: Any, *, axis: int | None = None, out: CLArray | None = None) -> CLArray:
        """Return `x` with each line along `axis`, or else all of it, in an order of its own."""
        return _choosing.permuted(self._stream, x, axis, out)


class RandomState(_Shared):
    """NumPy's older interface. `seed` is as for `default_rng`."""

    __module__ = "clarray.random"
    _checks_order = False

    def __init__(self, seed: Any = None) -> None:
        self._stream = seed if isinstance(seed, Philox) else Philox(seed)

    def seed(self, seed: Any = None) -> None:
        """Start the stream again from `seed`."""
        self._stream._reseed(seed)

    def get_state(self, legacy: bool = True) -> dict[str, Any]:
        """Return the place in the stream. It is always a dict: the legacy tuple is MT19937's."""
        return self._stream.state

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Go back to a place that `get_state` gave."""
        self._stream.state = state

    def random_sample(self, size: Size = None) -> Any:
        """Draw floats evenly from [0, 1)."""
        return self.random(size)

    def rand(self, *shape: int) -> Any:
        """Draw floats evenly from [0, 1), with one argument for each axis."""
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        """Draw standard normal numbers, with one argument for each axis."""
        return self.standard_normal(shape or None)

    def randint(self, low: Any, high: Any = None, size: Size = None, dtype: DTypeLike = int) -> Any:
        """Draw integers evenly from `low` to `high - 1`, or from 0 to `low - 1`."""
        return _choosing.integers(self._stream, "randint", low, high, size, dtype, endpoint=False)

    def random_integers(self, low: Any, high: Any = None, size: Size = None) -> Any:
        """Draw integers evenly from `low` to `high`, or from 1 to `low`, both ends included."""
        low, high = (1, low) if high is None else (low, high)
        return _choosing.integers(
            self._stream, "random_integers", low, high, size, int, endpoint=True
        )

    def choice(self, a: Any, size: Size = None, replace: bool = True, p: Any = None) -> Any:
        """Draw from the vector `a`, or from `arange(a)`, with the chances `p`."""
        return _choosing.choice(self._stream, a, size, replace, p, 0, flat_only=True)


def default_rng(seed: Any = None) -> Generator:
    """Return a generator that begins from `seed`.

    That is None for fresh entropy, an integer of any size, a sequence of them or a SeedSequence.
    A Generator is returned as it is, and a Philox or a RandomState shares its stream.
    """
    if isinstance(seed, Generator):
        return seed
    stream = seed._stream if isinstance(seed, RandomState) else seed
    return Generator(stream if isinstance(stream, Philox) else Philox(stream))
