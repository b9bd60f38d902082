"""The classes of series, which can be called and used in arithmetic."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np

from clarray._api.core.operands import beside
from clarray._api.creation.arrays import linspace, zeros
from clarray._array import CLArray
from clarray._ops.core import host
from clarray._types.layout import to_integer
from clarray.polynomial import _basis, polyutils

_NUMBERS = (CLArray, int, float, complex, np.generic, np.ndarray, list, tuple)


def _operator(function: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    """Return the operator that applies the basis's `function` to both sides' coefficients."""

    def operator(self: "Series", other: Any, /) -> Any:
        if isinstance(other, Series):
            self._check_matches(other)
            other = other.coef
        elif not isinstance(other, _NUMBERS):
            return NotImplemented
        sides = (other, self.coef) if reflected else (self.coef, other)
        found = getattr(self._basis, function)(*sides)
        return tuple(map(self._with, found)) if function == "div" else self._with(found)

    return operator


class Series:
    """A series `coef`, whose variable is mapped linearly from `domain` to `window` first."""

    __hash__ = None  # type: ignore[assignment]
    # NumPy's arrays and scalars then leave `theirs + series` to this class.
    __array_ufunc__ = None

    maxpower = 100
    domain: Any = np.array([-1.0, 1.0])
    window: Any = domain
    _basis: ClassVar[_basis.Basis]
    # NumPy's class, which does the printing.
    _printer: ClassVar[Any]

    def __init__(
        self, coef: Any, domain: Any = None, window: Any = None, symbol: str = "x"
    ) -> None:
        """Take the coefficients from degree 0 up. `symbol` names the variable in print."""
        name = type(self).__name__
        (self.coef,) = polyutils.as_series([coef], trim=False)
        for what, given in (("domain", domain), ("window", window)):
            ends = beside(name, self.coef, getattr(self, what) if given is None else given)
            if ends.shape != (2,):
                raise ValueError(f"{name}: {what} must be two numbers, not shape {ends.shape}")
            setattr(self, what, polyutils.as_series([ends], trim=False)[0])
        if not isinstance(symbol, str):
            raise TypeError(f"{name}: symbol must be a string, not {symbol!r}")
        if not symbol.isidentifier():
            raise ValueError(f"{name}: symbol must be an identifier, not {symbol!r}")
        self.symbol = symbol

    @classmethod
    def fit(
        cls,
        x: Any,
        y: Any,
        deg: Any,
        domain: Any = None,
        rcond: float | None = None,
        full: bool = False,
        w: Any = None,
        window: Any = None,
        symbol: str = "x",
    ) -> Any:
        """Return the series that fits `y` at `x` by least squares, with `polyfit`'s options.

        `domain` is by default the range of `x`, and `[]` stands for that of the class.
        """
        x, y = host.as_arrays("fit", CLArray, x, y)
        if domain is None:
            domain = polyutils.getdomain(x)
            if domain[0] == domain[1]:
                domain = domain + [-1, 1]  # noqa: RUF005
        frame = cls(beside("fit", x, 0), domain if len(domain) else None, window, symbol)
        found = cls._basis.fit(frame._mapped(x), y, deg, rcond, full, w)
        return (frame._with(found[0]), found[1]) if full else frame._with(found)

    @classmethod
    def fromroots(cls, roots: Any, domain: Any = (), window: Any = None, symbol: str = "x") -> Self:
        """Return the product of `x - root` over `roots`. A `domain` of None is their range."""
        (roots,) = polyutils.as_series([roots], trim=False)
        domain = polyutils.getdomain(roots) if domain is None else domain
        frame = cls(roots, domain if len(domain) else None, window, symbol)
        coef = cls._basis.fromroots(frame._mapped(roots))
        return frame._with(coef / frame.mapparms()[1] ** len(roots))

    @classmethod
    def identity(cls, domain: Any = None, window: Any = None, symbol: str = "x") -> Self:
        """Return the series `p` for which `p(x) == x`."""
        return cls(0, domain, window, symbol)._identity()

    @classmethod
    def basis(cls, deg: int, domain: Any = None, window: Any = None, symbol: str = "x") -> Self:
        """Return the polynomial of the basis that has degree `deg`."""
        if deg != int(deg) or deg < 0:
            raise ValueError(f"basis: deg must be a whole number from 0 up, not {deg}")
        coef = zeros(int(deg) + 1)
        coef[-1] = 1
        return cls(coef, domain, window, symbol)

    @classmethod
    def cast(cls, series: "Series", domain: Any = None, window: Any = None) -> Self:
        """Return `series` converted to this class."""
        return series.convert(domain, cls, window)

    def convert(self, domain: Any = None, kind: Any = None, window: Any = None) -> Any:
        """Return the same function as a series of class `kind`, with its `domain` and `window`."""
        return self((kind or type(self))(self.coef, domain, window, self.symbol)._identity())

    def copy(self) -> Self:
        """Return a copy."""
        return self._with(self.coef)

    def degree(self) -> int:
        """Return one less than the number of coefficients, even if the last are zero."""
        return len(self) - 1

    def cutdeg(self, deg: int) -> Self:
        """Return the series without the terms above degree `deg`."""
        return self.truncate(deg + 1)

    def truncate(self, size: int) -> Self:
        """Return the series of the first `size` terms."""
        if size != int(size) or size < 1:
            raise ValueError(f"truncate: size must be a whole number from 1 up, not {size}")
        return self._with(self.coef[: int(size)])

    def trim(self, tol: float = 0) -> Self:
        """Return the series without the last coefficients whose size is at most `tol`."""
        return self._with(polyutils.trimcoef(self.coef, tol))

    def mapparms(self) -> tuple[CLArray, CLArray]:
        """Return the offset and the scale of the map from the domain to the window."""
        return polyutils.mapparms(self.domain, self.window)

    def deriv(self, m: int = 1) -> Self:
        """Return the `m`-th derivative."""
        return self._with(self._basis.der(self.coef, m, self.mapparms()[1]))

    def integ(self, m: int = 1, k: Any = (), lbnd: Any = None) -> Self:
        """Return the `m`-th integral. The integrals have the values `k` at `lbnd`."""
        start = 0 if lbnd is None else self._mapped(lbnd)
        return self._with(self._basis.integ(self.coef, m, k, start, 1 / self.mapparms()[1]))

    def roots(self) -> CLArray:
        """Return the places where the series is zero. They lose accuracy outside the domain."""
        return polyutils.mapdomain(self._basis.roots(self.coef), self.window, self.domain)

    def linspace(self, n: int = 100, domain: Any = None) -> tuple[CLArray, CLArray]:
        """Return `n` evenly spaced points across the domain, and the values there."""
        start, stop = self.domain if domain is None else domain
        x = linspace(start, stop, to_integer("linspace", "n", n), device=self.coef.device)
        return x, self(x)

    def has_samecoef(self, other: "Series") -> bool:
        """Tell whether the coefficients are equal."""
        return len(self) == len(other) and bool((self.coef == other.coef).all())

    def has_samedomain(self, other: "Series") -> bool:
        """Tell whether the domains are equal."""
        return bool((self.domain == other.domain).all())

    def has_samewindow(self, other: "Series") -> bool:
        """Tell whether the windows are equal."""
        return bool((self.window == other.window).all())

    def has_sametype(self, other: object) -> bool:
        """Tell whether `other` is of this class."""
        return isinstance(other, type(self))

    def __call__(self, arg: Any) -> Any:
        """Return the values at `arg`, or the composition if that is a series."""
        x = self._mapped(arg)
        if isinstance(x, Series):
            return self._basis.summed(self.coef, x**0, lambda y: y * x)
        return self._basis.val(x, self.coef)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __divmod__, __rdivmod__ = _operator("div"), _operator("div", reflected=True)

    def __floordiv__(self, other: Any) -> Self:
        return divmod(self, other)[0]

    def __rfloordiv__(self, other: Any) -> Self:
        return divmod(other, self)[0]

    def __mod__(self, other: Any) -> Self:
        return divmod(self, other)[1]

    def __rmod__(self, other: Any) -> Self:
        return divmod(other, self)[1]

    def __truediv__(self, other: Any) -> Self:
        if isinstance(other, bool) or not isinstance(other, _NUMBERS) or np.ndim(other):
            raise TypeError(f"a series can be divided with / by a number only, not by {other!r}")
        return self // other

    def __pow__(self, other: int) -> Self:
        return self._with(self._basis.pow(self.coef, other, self.maxpower))

    def __neg__(self) -> Self:
        return self._with(-self.coef)

    def __pos__(self) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Series) and not self._mismatch(other) and self.has_samecoef(other)

    def __len__(self) -> int:
        return len(self.coef)

    def __iter__(self) -> Iterator[CLArray]:
        return iter(self.coef)

    def __repr__(self) -> str:
        return repr(self._on_host())

    def __str__(self) -> str:
        return str(self._on_host())

    def __format__(self, style: str) -> str:
        return format(self._on_host(), style)

    def _repr_latex_(self) -> str:
        return self._on_host()._repr_latex_()

    def _on_host(self) -> Any:
        return self._printer(
            *map(host.download, (self.coef, self.domain, self.window)), self.symbol
        )

    def _with(self, coef: CLArray) -> Self:
        return type(self)(coef, self.domain, self.window, self.symbol)

    def _identity(self) -> Self:
        return self._with(self._basis.line(*polyutils.mapparms(self.window, self.domain)))

    def _mapped(self, x: Any) -> Any:
        offset, scale = self.mapparms()
        as_given = isinstance(x, Series) or type(x) in (int, float, complex)
        return (x if as_given else beside("series", self.coef, x)) * scale + offset

    def _mismatch(self, other: "Series") -> str:
        """Name what keeps two series from being combined, if anything does."""
        if not self.has_sametype(other):
            return "classes"
        if not self.has_samedomain(other):
            return "domains"
        if not self.has_samewindow(other):
            return "windows"
        return "symbols" if self.symbol != other.symbol else ""

    def _check_matches(self, other: "Series") -> None:
        if what := self._mismatch(other):
            error = ValueError if what == "symbols" else TypeError
            raise error(f"the {what} of {self!r} and {other!r} differ; use convert on one")
