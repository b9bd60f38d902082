"""The class of the elementwise functions."""

import functools
from inspect import Parameter, Signature
from typing import Any, TypeAlias, Unpack

import numpy as np

from clarray._api.core.docstrings import also_says
from clarray._array import CLArray
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core import delivery, host
from clarray._ops.elementwise import ufunc_at, ufunc_calls, ufunc_folds
from clarray._ops.elementwise.applying import binary, elementwise, requantizing, unary
from clarray._ops.elementwise.ufunc_calls import Casting, Loop, Options
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes
from clarray._types.quantized import QuantizedDType

__all__ = ["ufunc"]

Operand: TypeAlias = CLArray | complex
Out: TypeAlias = CLArray | tuple[CLArray | None, ...] | None

_USUAL = (CLArray, float, int)

_KEYWORDS = """
A call takes these after its operands, which broadcast:

- `out`: the CLArray to write to, or a tuple with one for each result.
- `where`: bools that say which elements to write. Without `out`, the others are 0.
- `dtype`: the dtype to compute in; or `signature`, with a dtype or None for each operand and
  result. `casting` says which conversions are allowed. The attribute `types` lists the choices.
- `out_dtype`: the dtype of the result. If it is wider than the operands, so is the arithmetic. If
  it is quantized, the result is rounded once, in the same kernel.
- `order`: the memory order of a new result. `subok` has no effect, as nothing is subclassed.

Raises TypeError for dtypes that it is not defined for, and ValueError for shapes that do not
broadcast. Unlike NumPy, a device gives no floating-point warnings.
"""


@functools.cache
def _parameters(nin: int) -> tuple[Signature, str]:
    """Return the signature of a call, and its text. `__call__` gathers the keywords, for speed."""
    operands = ["x"] if nin == 1 else [f"x{number + 1}" for number in range(nin)]
    keywords = ufunc_calls.DEFAULTS.items()
    signature = Signature(
        [
            *(Parameter(name, Parameter.POSITIONAL_ONLY) for name in operands),
            Parameter("out", Parameter.POSITIONAL_OR_KEYWORD, default=None),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in keywords),
        ]
    )
    return signature, str(signature)


@also_says(_KEYWORDS)
class ufunc:  # noqa: N801
    """A function of each element, such as `add` or `sin`.

    >>> x = xp.asarray([1, 2, 3], dtype=xp.float32)
    >>> xp.multiply(x, 10, out=x)
    CLArray([10., 20., 30.], dtype=float32)
    """

    __module__ = "clarray"
    # Only functions of whole axes have one.
    signature = None

    def __init__(
        self, name: str, ops: tuple[ScalarOp, ...], doc: str, identity: Any, module: str
    ) -> None:
        self.__name__ = self.__qualname__ = name
        self.__module__ = module
        self._ops = ops
        self._op = ops[0]
        self.identity = identity
        self.nin = len(self._op.parameters)
        self.nout = len(ops)
        self.nargs = self.nin + self.nout
        self._summary = doc
        # `help` shows nothing of an instance but its docstring.
        self.__signature__, call = _parameters(self.nin)
        self.__doc__ = f"{doc}\n\n{name}{call}\n{_KEYWORDS}"

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    @functools.cached_property
    def types(self) -> list[str]:
        """The dtypes that it computes in, as NumPy's letters: "ff->f" and so on."""
        return [
            loop
            for loop in ufunc_calls.twin_of_all(self._ops).types
            if all(np.dtype(letter) in dtypes.ALL for letter in loop.replace("->", ""))
            and (self._op.conditions or self._op.expression(np.dtype(loop[0])))
        ]

    @property
    def ntypes(self) -> int:
        """The length of `types`."""
        return len(self.types)

    def resolve_dtypes(
        self,
        given: tuple[Any, ...],
        /,
        *,
        signature: Loop = None,
        casting: Casting | None = None,
        reduction: bool = False,
    ) -> tuple[Any, ...]:
        """Return the dtypes that a call computes in, given those of its operands and outputs.

        An output may be None. With `reduction`, they are those of `reduce`.
        """
        # NumPy's method refuses the None that its signature shows.
        named = {"signature": signature, "casting": casting, "reduction": reduction}
        options: dict[str, Any] = {key: value for key, value in named.items() if value is not None}
        return ufunc_calls.twin_of_all(self._ops).resolve_dtypes(given, **options)

    def reduce(
        self,
        array: Any,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> CLArray:
        """Combine `initial` and the elements over `axis` at which `where` holds.

        Unlike in NumPy, `initial=None` is the same as leaving it out.
        """
        name, x, target = self._prepare("reduce", array, out, where)
        return ufunc_folds.reduce(
            name, self._op, self.identity, x, axis, dtype, target, keepdims, initial, where
        )

    def accumulate(
        self, array: Any, axis: int = 0, dtype: DTypeLike = None, out: Out = None
    ) -> CLArray:
        """Combine the elements up to each one along `axis`."""
        name, x, target = self._prepare("accumulate", array, out)
        return ufunc_folds.accumulate(name, self._op, self.identity, x, axis, dtype, target)

    def reduceat(
        self, array: Any, indices: Any, axis: int = 0, dtype: DTypeLike = None, out: Out = None
    ) -> CLArray:
        """Combine the elements from each of `indices` up to the next, or to the end of `axis`.

        Where the next index is not larger, the result is the element at this one. The call
        waits for the device, to check the indices.
        """
        name, x, target = self._prepare("reduceat", array, out, indices)
        return ufunc_folds.reduce_segments(
            name, self._op, self.identity, x, indices, axis, dtype, target
        )

    def outer(
        self,
        a: Any,
        b: Any,
        /,
        *,
        out: Out = None,
        where: Any = True,
        dtype: DTypeLike = None,
        out_dtype: DTypeLike = None,
        casting: Casting = "same_kind",
        order: str | None = "K",
        subok: bool = True,
        signature: Loop = None,
    ) -> Any:
        """Combine each element of `a` with each of `b`. The result has the axes of both."""
        name = self._method("outer", self.nin == 2, "two operands")
        a, b = host.as_arrays(name, CLArray, a, b)
        a = views.insert_axes(a, tuple(range(a.ndim, a.ndim + b.ndim)))
        asks_nothing = where is True and subok is True and (casting, order) == ("same_kind", "K")
        if asks_nothing and out is dtype is out_dtype is signature is None and self.nout == 1:
            return binary(CLArray, self._op, a, b)
        options = ufunc_calls.without_defaults(
            where=where,
            dtype=dtype,
            out_dtype=out_dtype,
            casting=casting,
            order=order,
            subok=subok,
            signature=signature,
        )
        results = self._call((a, b), out, options)
        return results[0] if self.nout == 1 else tuple(results)

    def at(self, a: CLArray, indices: Any, b: Any = None, /) -> None:
        """Apply the function in place to `a[indices]` and `b`, once for each time it is picked.

        It waits for the device, to check the indices, and refuses a quantized array. A GPU may
        add many values for one element in groups, which changes how floats round.
        """
        name = self._method("at", self.nout == 1, "one result")
        delivery.check_target(name, CLArray, a)
        others = () if b is None else (b,)
        if len(others) != self.nin - 1:
            raise ValueError(f"{name}: it takes {'no' if others else 'a'} second operand")
        ufunc_at.update_at(name, self._op, self.identity, a, indices, *others)

    def _method(self, method: str, applies: bool, needs: str) -> str:
        name = f"{self.__name__}.{method}"
        if not applies:
            raise ValueError(f"{name}: only a function with {needs} has this method")
        return name

    def _prepare(
        self, method: str, array: Any, out: Out, other: Any = None
    ) -> tuple[str, CLArray, CLArray | None]:
        """Return the name of a method that folds, its array and its output."""
        name = self._method(method, (self.nin, self.nout) == (2, 1), "two operands and one result")
        (target,) = ufunc_calls.outputs(name, CLArray, out)
        device = host.device_near(name, [array, target, other])
        return name, host.as_array(name, CLArray, array, device), target

    def _call(self, operands: tuple[Any, ...], out: Any, options: Options) -> list[CLArray]:
        return ufunc_calls.call(CLArray, self.__name__, self._ops, operands, out, options)


class Unary(ufunc):
    """A ufunc of one operand. `module` is where pickles find it by name."""

    def __init__(self, op: ScalarOp, doc: str, *, module: str = "clarray") -> None:
        super().__init__(op.name, (op,), doc, None, module)

    def __call__(self, x: Operand, /, out: Out = None, **options: Unpack[Options]) -> CLArray:
        if out is None and not options:
            return unary(CLArray, self._op, x)
        if type(out) is type(x) is CLArray and not options:
            return elementwise(CLArray, self._op, x, out=out)
        return self._call((x,), out, options)[0]


class Binary(ufunc):
    """A ufunc of two operands. `identity` is what it reduces no elements to."""

    def __init__(
        self, op: ScalarOp, doc: str, *, identity: Any = None, module: str = "clarray"
    ) -> None:
        super().__init__(op.name, (op,), doc, identity, module)

    def __call__(
        self, x1: Operand, x2: Operand, /, out: Out = None, **options: Unpack[Options]
    ) -> CLArray:
        if out is None and not options:
            return binary(CLArray, self._op, x1, x2)
        if type(out) is type(x1) is CLArray and not options and type(x2) in _USUAL:
            return elementwise(CLArray, self._op, x1, x2, out=out)
        dtype = options.get("out_dtype") if out is None and len(options) == 1 else None
        if isinstance(dtype, QuantizedDType) and type(x1) is type(x2) is CLArray and x1.ndim:
            return requantizing(self._op, x1, x2, dtype)
        return self._call((x1, x2), out, options)[0]


class Paired(ufunc):
    """A ufunc with two results."""

    def __init__(self, name: str, first: ScalarOp, second: ScalarOp, doc: str) -> None:
        super().__init__(name, (first, second), doc, None, "clarray")

    def __call__(
        self, *arguments: Any, out: Out = None, **options: Unpack[Options]
    ) -> tuple[CLArray, CLArray]:
        if not self.nin <= len(arguments) <= (self.nargs if out is None else self.nin):
            raise TypeError(
                f"{self.__name__} takes {self.nin} operands and then two outputs, or out=; "
                f"it was given {len(arguments)} arguments"
            )
        outs = (*arguments[self.nin :], None, None)[:2] if out is None else out
        first, second = self._call(arguments[: self.nin], outs, options)
        return first, second
