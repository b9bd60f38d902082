"""Applying a scalar operation to arrays and scalars, with NumPy's promotion and broadcasting."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarray._graph.operation import Operation, elementwise_operation
from clarray._graph.trace import Deferred
from clarray._graph.unplanned import is_at_least
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import Scalars
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core import copying, host, masks_and_labels
from clarray._ops.core.any_size import cached_for_any_size
from clarray._ops.core.base import A, Array, check_writeable, same_device
from clarray._ops.core.promotion import kernel_scalar, loop_dtypes, requested_dtype
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import Shortcut, submit
from clarray._ops.quantized.elementwise import formula
from clarray._runtime.device import Device
from clarray._runtime.selection import default_device
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import Layout, broadcast_shapes, broadcasts_to, dense_like
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of
from clarray._types.sizes import Size

# An array's layout, or a host scalar's type.
_Kind: TypeAlias = Layout | type

_NAMES = ("x0", "x1", "x2", "x3")
_SCALAR_TYPES = frozenset({int, float, bool, complex, *(dtype.type for dtype in dtypes.ALL)})
# Below this size, converting an operand first is cheaper than building a kernel for its dtype.
LEAST_MIXED_SIZE = 1 << 16


class _Call(Shortcut):
    """All that follows from an operation and the kinds of its operands."""

    __slots__ = ("conversions", "is_direct", "scalar_type", "scalars")

    def __init__(
        self,
        device: Device,
        operation: Operation,
        layout: Layout,
        scalars: Sequence[tuple[str, DType]] = (),
        conversions: Sequence[tuple[str, DType]] = (),
    ) -> None:
        super().__init__(device, operation, layout)
        # The name and dtype of each operand that is a host scalar, or an array to convert first.
        self.scalars = scalars
        self.conversions = conversions
        # Whether operands need no more than `scalar_type` of one that is a scalar.
        self.is_direct = not conversions and len(scalars) <= 1
        self.scalar_type: Any = None
        for _, dtype in scalars:
            self.scalar_type = dtype.type
            if record_of(dtype).is_narrow_float:
                self.scalar_type = functools.partial(kernel_scalar, operation.label, dtype=dtype)

    def scalar(self, value: Any) -> Any:
        """Return the kernel's argument for the one scalar, or None if the call needs more care."""
        try:
            return self.scalar_type(value) if self.is_direct else None
        except (OverflowError, TypeError, ValueError):
            return None


class _Scalar(NamedTuple):
    """A host scalar as a cache key. Its text tells 0.0 from -0.0, and 1 from 1.0."""

    value: Any
    text: str


def elementwise(cls: type[A], op: ScalarOp, *operands: Any, out: A | None = None) -> A:
    """Apply `op` to broadcast operands. A new result has the memory order that they share."""
    device = None if out is None else out._device
    bound = {}
    kinds: list[_Kind] = []
    for operand in operands:
        bound[_NAMES[len(kinds)]] = operand
        if isinstance(operand, Array):
            if device is None:
                device = operand._device
            elif operand._device is not device:
                same_device(op.name, *(x for x in (out, *operands) if isinstance(x, Array)))
            kinds.append(operand._layout)
        elif type(operand) in _SCALAR_TYPES or isinstance(operand, np.generic):
            kinds.append(type(operand))
        elif issubclass(type(operand), Deferred):
            kinds.append(type(operand.sample))
        elif type(operand) is Size:
            kinds.append(type(operand.value))
        else:
            near = next((x._device for x in (*operands, out) if isinstance(x, Array)), None)
            return elementwise(cls, op, *uploaded(cls, op.name, operands, near), out=out)
    if device is None:
        device = default_device()
    if out is not None:
        check_writeable(op.name, out)
        for index, operand in enumerate(operands):
            if (
                isinstance(operand, Array)
                and operand is not out
                and (operand._memory.loan is out._memory.loan or out._memory.shared)
            ):
                _prepare(op, device, out._layout, *kinds)  # Raises before a copy is launched.
                bound[_NAMES[index]] = safe = copying.safe_to_read(operand, out)
                kinds[index] = safe._layout

    target = None if out is None else out._layout
    call = _prepare(op, device, target, *kinds)
    if call is None:
        given = (x._layout if isinstance(x, Array) else _Scalar(x, repr(x)) for x in bound.values())
        call, parameters = _prepare_quantized(op, device, target, *given)
        bound.update(parameters)
    try:
        for name, dtype in call.scalars:
            bound[name] = kernel_scalar(op.name, bound[name], dtype)
    except OverflowError:
        if op not in scalar_ops.COMPARISONS:
            raise
        return elementwise(cls, op, *map(_beyond_every_integer, operands), out=out)
    if op is scalar_ops.POW and type(operands[1]) is Size:
        operands[1].pinned()
    if op is scalar_ops.POW and isinstance(bound["x1"], np.signedinteger) and bound["x1"] < 0:
        raise ValueError(
            f"pow: integers cannot be raised to the negative integer power {bound['x1']}; "
            "make the base or the exponent a float"
        )
    for name, dtype in call.conversions:
        bound[name] = copying.cast(bound[name], dtype)
    bound["out"] = result = call.result(cls) if out is None else out
    submit(device, call.operation, bound, assigns=out is not None)
    return result


def unary(cls: type[A], op: ScalarOp, x: Any) -> A:
    """Do as `elementwise`, by a short cut if the operand needs no preparing."""
    if type(x) is cls and (call := _prepare(op, x._device, None, x._layout)) and call.is_direct:
        out = call.result(cls)
        call.submit((call.operation, (x._memory.loan, out._memory.loan), (x._offset, 0), ()))
        return out
    return elementwise(cls, op, x)


def binary(cls: type[A], op: ScalarOp, x1: Any, x2: Any) -> A:
    """Do as `elementwise`, by a short cut if the operands need no preparing."""
    first, second = type(x1), type(x2)
    if first is cls is second:
        device = x1._device
        call = device is x2._device and _prepare(op, device, None, x1._layout, x2._layout)
        if call and call.is_direct:
            out = call.result(cls)
            loans = x1._memory.loan, x2._memory.loan, out._memory.loan
            call.submit((call.operation, loans, (x1._offset, x2._offset, 0), ()))
            return out
        return elementwise(cls, op, x1, x2)
    if op is scalar_ops.POW and second is int and x2 == 2 and _is_number_array(x1):
        return unary(cls, scalar_ops.SQUARE, x1)
    if first is cls and second in _SCALAR_TYPES:
        array, value, call = x1, x2, _prepare(op, x1._device, None, x1._layout, second)
    elif second is cls and first in _SCALAR_TYPES:
        array, value, call = x2, x1, _prepare(op, x2._device, None, first, x2._layout)
    else:
        return elementwise(cls, op, x1, x2)
    if not call or (scalar := call.scalar(value)) is None:
        return elementwise(cls, op, x1, x2)
    out = call.result(cls)
    pair = array._memory.loan, out._memory.loan
    call.submit((call.operation, pair, (array._offset, 0), (scalar,)))
    return out


def in_place(cls: type[A], op: ScalarOp, out: A, x: Any) -> A:
    """Do `out = op(out, x)`, by a short cut if `x` lies elsewhere and needs no preparing."""
    kind, device, loan, layout, at = (
        type(x),
        out._device,
        out._memory.loan,
        out._layout,
        out._offset,
    )
    if kind is cls and out._writeable and device is x._device:
        call, other = _prepare(op, device, layout, layout, x._layout), x._memory.loan
        if call and call.is_direct and loan is not other and not loan.block.shared:
            call.submit((call.operation, (loan, other, loan), (at, x._offset, at), ()), True)
            return out
    elif kind in _SCALAR_TYPES and out._writeable:
        call = _prepare(op, device, layout, layout, kind)
        if call and (scalar := call.scalar(x)) is not None:
            call.submit((call.operation, (loan, loan), (at, at), (scalar,)), True)
            return out
    return elementwise(cls, op, out, x, out=out)


def _is_number_array(x: Any) -> bool:
    return isinstance(x, Array) and record_of(x.dtype).is_numeric


def elementwise_into(
    cls: type[A],
    op: ScalarOp,
    operands: Sequence[Any],
    out: A | None,
    out_dtype: DTypeLike,
    device: Device,
) -> A:
    """Apply `op` to host scalars and arrays on `device`, with the `out_dtype` that a user gave."""
    if out_dtype is None:
        return elementwise(cls, op, *operands, out=out)
    dtype = requested_dtype(op.name, out_dtype, device)
    if out is None:
        layouts = [x._layout for x in operands if isinstance(x, Array)]
        shape = broadcast_shapes(op.name, *(layout.shape for layout in layouts))
        out = cls._allocate(device, dense_like(layouts, shape, dtype))
    elif out.dtype != dtype:
        raise ValueError(f"{op.name}: out is {out.dtype}, but out_dtype is {dtype}")
    # A wider result is computed at its own width, so that int8 operands can give an int32 sum.
    kinds = [dtype, *(x.dtype for x in operands if isinstance(x, Array))]
    if not any(isinstance(kind, QuantizedDType) for kind in kinds):
        operands = [
            copying.cast(x, dtype)
            if isinstance(x, Array) and dtypes.can_cast(x.dtype, dtype, "safe")
            else x
            for x in operands
        ]
    return elementwise(cls, op, *operands, out=out)


@remembered
def requantizing(op: ScalarOp, x1: A, x2: A, out_dtype: DType) -> A:
    """Do as `elementwise_into` for two arrays and a new result, as a network's additions have."""
    return elementwise_into(type(x1), op, (x1, x2), None, out_dtype, x1._device)


def evaluate(label: str, expression: Expression, out: Array, **operands: Any) -> None:
    """Set `out` to `expression` of arrays and kernel scalars, named as its variables are.

    The arrays must broadcast to `out` and be on its device.
    """
    inputs = []
    for name, operand in operands.items():
        if isinstance(operand, Array):
            operands[name] = safe = copying.safe_to_read(operand, out)
            inputs.append((name, safe._layout))
    operation = _expression_operation(out._device, expression, tuple(inputs), out._layout, label)
    submit(out._device, operation, operands | {"out": out})


@cached
def _expression_operation(
    device: Device,
    expression: Expression,
    inputs: tuple[tuple[str, Layout], ...],
    out: Layout,
    label: str,
) -> Operation:
    return elementwise_operation(device._traits, expression, dict(inputs), out, label)


def is_host_scalar(x: Any) -> bool:
    """Tell whether `x` reaches a kernel as an argument, with no array to hold it."""
    return type(x) in _SCALAR_TYPES or issubclass(type(x), np.generic | Deferred)


def uploaded(
    cls: type[A], function: str, operands: Sequence[Any], device: Device | None
) -> list[Any]:
    """Put lists and NumPy arrays on `device`."""
    masks_and_labels.check_aligned(function, operands)
    return [x if is_host_scalar(x) else host.as_array(function, cls, x, device) for x in operands]


def _beyond_every_integer(operand: Any) -> Any:
    """Replace a Python int that fits no dtype in play by a value that compares the same way."""
    return np.float32(math.inf if operand > 0 else -math.inf) if type(operand) is int else operand


@cached_for_any_size
def _prepare(op: ScalarOp, device: Device, out: Layout | None, *kinds: _Kind) -> _Call | None:
    """Return None if a dtype is quantized, since the values of scalars then matter."""
    layouts = [kind for kind in kinds if type(kind) is Layout]
    if any(isinstance(x.dtype, QuantizedDType) for x in (*layouts, out) if x is not None):
        return None
    given = [
        (x.dtype, not is_at_least(x.size, LEAST_MIXED_SIZE)) if isinstance(x, Layout) else x
        for x in kinds
    ]
    loop = _loop(op, device, *given)
    inputs = {name: x for name, x in zip(_NAMES, kinds, strict=False) if isinstance(x, Layout)}
    for name, dtype in loop.conversions:
        inputs[name] = dense_like([inputs[name]], inputs[name].shape, dtype)
    out = _result_layout(op, layouts, loop.expression.dtype, out)
    operation = elementwise_operation(device._traits, loop.expression, inputs, out, op.name)
    call = _Call(device, operation, out, loop.scalars, loop.conversions)
    # A negative power of an integer is refused by its value.
    if op is scalar_ops.POW and loop.scalars and record_of(loop.expression.dtype).is_whole:
        call.is_direct = False
    return call


class _Loop(NamedTuple):
    """The part of a call that no shape changes."""

    expression: Expression
    scalars: Sequence[tuple[str, DType]]
    conversions: Sequence[tuple[str, DType]]


@cached
def _loop(op: ScalarOp, device: Device, *kinds: tuple[DType, bool] | type) -> _Loop:
    """Each kind is an array's dtype and whether it is small, or a host scalar's type."""
    loop = loop_dtypes(op, device, [x[0] if isinstance(x, tuple) else x for x in kinds])
    scalars, conversions, arguments = [], [], []
    for name, kind, dtype in zip(_NAMES, kinds, loop, strict=False):
        held = dtype
        if not isinstance(kind, tuple):
            scalars.append((name, dtype))
        elif kind[0] != dtype and kind[1]:
            conversions.append((name, dtype))
        else:
            held = kind[0]
        arguments.append(cast(variable(name, held), dtype))
    mixes_signs = len(set(loop[op.conditions :])) > 1
    expression = _compare_mixed_signs(op, *arguments) if mixes_signs else apply(op, *arguments)
    return _Loop(expression, scalars, conversions)


@cached
def _prepare_quantized(
    op: ScalarOp, device: Device, out: Layout | None, *given: Layout | _Scalar
) -> tuple[_Call, Scalars]:
    named = dict(zip(_NAMES, given, strict=False))
    operands = {name: x.dtype if isinstance(x, Layout) else x.value for name, x in named.items()}
    expression, dtype, scalars = formula(op, device, operands, None if out is None else out.dtype)
    inputs = {name: x.stored for name, x in named.items() if isinstance(x, Layout)}
    out = _result_layout(op, list(inputs.values()), dtype, out)
    operation = elementwise_operation(device._traits, expression, inputs, out.stored, op.name)
    return _Call(device, operation, out), scalars


def _result_layout(
    op: ScalarOp, layouts: Sequence[Layout], dtype: DType, out: Layout | None
) -> Layout:
    """Return the layout of a new result, or `out` if the result fits it."""
    shape = broadcast_shapes(op.name, *(layout.shape for layout in layouts))
    if out is None:
        return dense_like(layouts, shape, dtype)
    if not broadcasts_to(shape, out.shape):
        raise ValueError(f"{op.name}: a result of shape {shape} does not fit in shape {out.shape}")
    if dtype != out.dtype and not dtypes.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"{op.name}: a {dtype} result cannot be stored as {out.dtype}")
    return out


def _compare_mixed_signs(op: ScalarOp, x: Expression, y: Expression) -> Expression:
    """Compare an int64 with a uint64 exactly; no dtype holds both."""
    assert op.like is not None
    signed, if_negative = (
        (x, op.like(-1, 0)) if record_of(x.dtype).is_signed_integer else (y, op.like(0, -1))
    )
    is_negative = apply(scalar_ops.LESS, signed, constant(0, signed.dtype))
    as_unsigned = apply(op, cast(x, dtypes.UINT64), cast(y, dtypes.UINT64))
    return apply(
        scalar_ops.WHERE, is_negative, constant(int(if_negative), dtypes.BOOL), as_unsigned
    )
