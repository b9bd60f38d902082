"""The methods that reduce or scan an array. The functions of the same names call them."""

from typing import Any, Self

from clarray._ops.core import bounds
from clarray._ops.core.base import Array
from clarray._ops.core.delivery import deliver
from clarray._ops.reduce import reduction_keywords as keywords
from clarray._ops.reduce import reductions, scans
from clarray._ops.reduce.reduction_keywords import lenient_axis
from clarray._ops.shape import views
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes


class Reducing(Array):
    """`where` picks the elements that count, `initial` joins them, and `out` takes the result."""

    __slots__ = ()

    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """Return the sum over `axis`."""
        if out is None and initial is None and where is True and self._layout.shape:
            return reductions.sum(self, axis, dtype, keepdims)
        result = keywords.accumulate("sum", self, axis, dtype, keepdims, initial, where)
        return deliver("sum", result, out)

    def prod(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """Return the product over `axis`."""
        result = keywords.accumulate("prod", self, axis, dtype, keepdims, initial, where)
        return deliver("prod", result, out)

    def mean(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: Self | None = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Self:
        """Return the arithmetic mean over `axis`."""
        if dtype is None and where is True:
            return deliver("mean", reductions.mean(self, axis, keepdims), out)
        return deliver("mean", keywords.mean(self, axis, dtype, keepdims, where), out)

    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: Self | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
    ) -> Self:
        """Return the variance over `axis`: the squared deviations' sum over `count - ddof`."""
        result = keywords.variance("var", self, axis, dtype, ddof, keepdims, where, mean)
        return deliver("var", result, out)

    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: Self | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
    ) -> Self:
        """Return the standard deviation over `axis`: the square root of `var`."""
        result = keywords.variance("std", self, axis, dtype, ddof, keepdims, where, mean)
        return deliver("std", result, out)

    def max(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """Return the maximum over `axis`."""
        return deliver("max", keywords.max_or_min("max", self, axis, keepdims, initial, where), out)

    def min(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """Return the minimum over `axis`."""
        return deliver("min", keywords.max_or_min("min", self, axis, keepdims, initial, where), out)

    def argmax(
        self, axis: int | None = None, out: Self | None = None, *, keepdims: bool = False
    ) -> Self:
        """Return the index of the first maximum along `axis`, or in the flattened array."""
        return deliver("argmax", self._place_of_extreme(axis, keepdims, True), out)

    def argmin(
        self, axis: int | None = None, out: Self | None = None, *, keepdims: bool = False
    ) -> Self:
        """Return the index of the first minimum along `axis`, or in the flattened array."""
        return deliver("argmin", self._place_of_extreme(axis, keepdims, False), out)

    def _place_of_extreme(self, axis: int | None, keepdims: bool, largest: bool) -> Self:
        shape = self._layout.shape
        axis = axis if shape else lenient_axis(self, axis)
        found = reductions.argmax_or_argmin(self, axis, keepdims, largest)
        return bounds.learn(found, 0, (self.size if axis is None else shape[axis]) - 1)

    def all(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Self:
        """Tell whether no element over `axis` is zero."""
        return deliver("all", keywords.all_or_any("all", self, axis, keepdims, where), out)

    def any(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Self:
        """Tell whether some element over `axis` is not zero."""
        return deliver("any", keywords.all_or_any("any", self, axis, keepdims, where), out)

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike = None, out: Self | None = None
    ) -> Self:
        """Return the sum up to each element along `axis`, or in the flattened array."""
        x = views.reshape("cumsum", self, -1) if axis is None else self
        return deliver("cumsum", scans.cumsum(x, axis, dtype), out)

    def cumprod(
        self, axis: int | None = None, dtype: DTypeLike = None, out: Self | None = None
    ) -> Self:
        """Return the product up to each element along `axis`, or in the flattened array."""
        x = views.reshape("cumprod", self, -1) if axis is None else self
        return deliver("cumprod", scans.cumprod(x, axis, dtype, False), out)
