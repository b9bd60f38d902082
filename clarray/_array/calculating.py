"""The methods that do arithmetic which has no operator."""

from typing import Any, Self

from clarray._kernels.codegen.scalar_ops import CONJ
from clarray._ops.core.base import Array
from clarray._ops.core.delivery import deliver
from clarray._ops.elementwise import clipping, rounding, ufunc_calls
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.linalg import contractions
from clarray._types.dtypes import DTypeLike
from clarray._types.records import record_of


class Calculating(Array):
    """Each gives what the function of its name does, in `out` if that is given."""

    __slots__ = ()

    def clip(
        self,
        min: Any = None,
        max: Any = None,
        out: Any = None,
        *,
        a_min: Any = None,
        a_max: Any = None,
        where: Any = True,
        dtype: DTypeLike = None,
        out_dtype: DTypeLike = None,
        casting: ufunc_calls.Casting = "same_kind",
        order: str | None = "K",
        subok: bool = True,
        signature: ufunc_calls.Loop = None,
    ) -> Self:
        """Limit each element to the range from `min` to `max`, with a `ufunc`'s keywords."""
        low, high = clipping.bounds(min, max, a_min, a_max)
        options = ufunc_calls.without_defaults(
            where=where,
            dtype=dtype,
            out_dtype=out_dtype,
            casting=casting,
            order=order,
            subok=subok,
            signature=signature,
        )
        return clipping.clip(type(self), self, low, high, out, options)

    def conj(self, out: Self | None = None, /) -> Self:
        """Return the complex conjugate, in `out` if that is given; a real array is its own."""
        if out is not None:
            return ufunc_calls.call(type(self), CONJ.name, [CONJ], [self], out, {})[0]
        return elementwise(type(self), CONJ, self) if record_of(self.dtype).is_complex else self

    conjugate = conj

    def dot(self, b: Any, out: Self | None = None) -> Self:
        """Sum the products over the last axis of this array and the last but one of `b`."""
        return contractions.dot(type(self), self, b, out)

    def round(self, decimals: int = 0, out: Any = None) -> Self:
        """Round each element to `decimals` places, with ties to even."""
        return rounding.round_to(self, decimals, out)

    def trace(
        self,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: DTypeLike = None,
        out: Self | None = None,
    ) -> Self:
        """Return the sum of a diagonal of two axes; integers widen to 64 bits unless `dtype`."""
        total = contractions.trace(contractions.planes("trace", self, axis1, axis2), offset, dtype)
        return deliver("trace", total, out, "unsafe")
