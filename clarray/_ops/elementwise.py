"""Applying a scalar operation to arrays and scalars, with NumPy's promotion and broadcasting."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarray import _dtypes as dtypes
from clarray._dtypes import DType
from clarray._kernels import scalar_ops
from clarray._kernels.elementwise import plan_elementwise
from clarray._kernels.expression import Expression, apply, cast, constant, variable
from clarray._kernels.planning import cached
from clarray._kernels.scalar_ops import ScalarOp
from clarray._layout import Layout, broadcast_shapes, broadcasts_to, dense_like
from clarray._ops import copying, host
from clarray._ops.base import A, Array, check_writeable, same_device
from clarray._ops.promotion import kernel_scalar, on_device, promote
from clarray._runtime.device import Device
from clarray._runtime.launch import Plan
from clarray._runtime.selection import default_device

# An array's layout, or a host scalar's type.
_Kind: TypeAlias = Layout | type

_NAMES = ("x0", "x1", "x2", "x3")
_WEAK_SCALARS: dict[type, Any] = {int: 0, float: 0.0, complex: 0j}
# Below this size, converting an operand first is cheaper than building a kernel for its dtype.
LEAST_MIXED_SIZE = 1 << 16


class _Call(NamedTuple):
    """All that follows from an operation and the kinds of its operands."""

    plan: Plan
    result: Layout
    # The name and the dtype of each operand that is a host scalar, or an array to convert first.
    scalars: tuple[tuple[str, DType], ...]
    conversions: tuple[tuple[str, DType], ...] = ()


def elementwise(cls: type[A], op: ScalarOp, *operands: Any, out: A | None = None) -> A:
    """Apply `op` to broadcast operands. A new result has the memory order that they share."""
    device = None if out is None else out._device
    bound = dict(zip(_NAMES, operands, strict=False))
    kinds: list[_Kind] = []
    for operand in operands:
        if isinstance(operand, Array):
            if device is None:
                device = operand._device
            elif operand._device is not device:
                same_device(op.name, *(x for x in (out, *operands) if isinstance(x, Array)))
            kinds.append(operand._layout)
        elif isinstance(operand, np.generic) or type(operand) in (int, float, bool, complex):
            kinds.append(type(operand))
        else:
            return elementwise(cls, op, *_uploaded(cls, op, operands, out), out=out)
    if device is None:
        device = default_device()
    if out is not None:
        check_writeable(op.name, out)
        for index, operand in enumerate(operands):
            if isinstance(operand, Array) and (
                operand._memory is out._memory or out._memory.shared
            ):
                bound[_NAMES[index]] = safe = copying.safe_to_read(operand, out)
                kinds[index] = safe._layout

    call = _prepare(op, device, None if out is None else out._layout, *kinds)
    try:
        for name, dtype in call.scalars:
            bound[name] = kernel_scalar(op.name, bound[name], dtype)
    except OverflowError:
        if op not in scalar_ops.COMPARISONS:
            raise
        return elementwise(cls, op, *map(_beyond_every_integer, operands), out=out)
    if op is scalar_ops.POW and isinstance(bound["x1"], np.signedinteger) and bound["x1"] < 0:
        raise ValueError(
            f"pow: integers cannot be raised to the negative integer power {bound['x1']}; "
            "make the base or the exponent a float"
        )
    for name, dtype in call.conversions:
        bound[name] = copying.cast(bound[name], dtype)
    bound["out"] = result = cls._allocate(device, call.result) if out is None else out
    device._queue.run(call.plan, bound)
    return result


def evaluate(label: str, expression: Expression, out: Array, **operands: Any) -> None:
    """Set `out` to `expression` of arrays and kernel scalars, named as its variables are.

    The arrays must broadcast to `out` and be on its device.
    """
    inputs = []
    for name, operand in operands.items():
        if isinstance(operand, Array):
            operands[name] = safe = copying.safe_to_read(operand, out)
            inputs.append((name, safe._layout))
    plan = _plan_expression(out._device, expression, tuple(inputs), out._layout, label)
    out._device._queue.run(plan, operands | {"out": out})


@cached
def _plan_expression(
    device: Device,
    expression: Expression,
    inputs: tuple[tuple[str, Layout], ...],
    out: Layout,
    label: str,
) -> Plan:
    return plan_elementwise(device._traits, expression, dict(inputs), out, label)


def _uploaded(cls: type[A], op: ScalarOp, operands: Sequence[Any], out: A | None) -> list[Any]:
    """Put lists and NumPy arrays on the other operands' device."""
    devices = (x._device for x in (*operands, out) if isinstance(x, Array))
    device = next(devices, None)
    return [
        x
        if isinstance(x, np.generic) or type(x) in (int, float, bool, complex)
        else host.as_array(op.name, cls, x, device)
        for x in operands
    ]


def _beyond_every_integer(operand: Any) -> Any:
    """Replace a Python int that fits no dtype in play by a value that compares the same way."""
    return np.float32(math.inf if operand > 0 else -math.inf) if type(operand) is int else operand


@cached
def _prepare(op: ScalarOp, device: Device, out: Layout | None, *kinds: _Kind) -> _Call:
    loop = _loop_dtypes(op, device, kinds)
    layouts = [kind for kind in kinds if isinstance(kind, Layout)]
    shape = broadcast_shapes(op.name, *(layout.shape for layout in layouts))
    inputs, scalars, conversions, arguments = {}, [], [], []
    for name, kind, dtype in zip(_NAMES, kinds, loop, strict=False):
        held = dtype
        if not isinstance(kind, Layout):
            scalars.append((name, dtype))
        elif kind.dtype != dtype and kind.size < LEAST_MIXED_SIZE:
            conversions.append((name, dtype))
            inputs[name] = dense_like([kind], kind.shape, dtype)
        else:
            inputs[name] = kind
            held = kind.dtype
        arguments.append(cast(variable(name, held), dtype))
    mixes_signs = len(set(loop[op.conditions :])) > 1
    expression = _compare_mixed_signs(op, *arguments) if mixes_signs else apply(op, *arguments)
    if out is None:
        out = dense_like(layouts, shape, expression.dtype)
    elif not broadcasts_to(shape, out.shape):
        raise ValueError(f"{op.name}: a result of shape {shape} does not fit in shape {out.shape}")
    elif not np.can_cast(expression.dtype, out.dtype, "same_kind"):
        raise TypeError(f"{op.name}: a {expression.dtype} result cannot be stored as {out.dtype}")
    plan = plan_elementwise(device._traits, expression, inputs, out, op.name)
    return _Call(plan, out, tuple(scalars), tuple(conversions))


def _loop_dtypes(op: ScalarOp, device: Device, kinds: Sequence[_Kind]) -> list[DType]:
    """Return the dtype that each operand is converted to."""
    given = [
        kind.dtype
        if isinstance(kind, Layout)
        else kind
        if kind in _WEAK_SCALARS
        else dtypes.to_dtype(op.name, kind)
        for kind in kinds
    ]
    conditions = [dtypes.BOOL] * op.conditions
    values = given[op.conditions :]
    if not values:
        return conditions
    if all(isinstance(x, type) for x in values):
        # With no array to adapt to, Python scalars have their default dtypes.
        values = [np.dtype(x) for x in values]
    try:
        if op.like is None:
            common = promote(
                device, *(_WEAK_SCALARS[x] if isinstance(x, type) else x for x in values)
            )
            loop = [common] * len(values)
        else:
            chosen = op.like.resolve_dtypes((*values, None))[:-1]
            loop = [on_device(dtypes.to_dtype(op.name, dtype), device) for dtype in chosen]
        if op.expression(loop[-1]) is not None:
            return conditions + loop
    except TypeError:
        pass
    names = (x.__name__ if isinstance(x, type) else x.name for x in given)
    raise TypeError(f"{op.name} is not defined for {' and '.join(names)}")


def _compare_mixed_signs(op: ScalarOp, x: Expression, y: Expression) -> Expression:
    """Compare an int64 with a uint64 exactly; no dtype holds both."""
    assert op.like is not None
    signed, if_negative = (x, op.like(-1, 0)) if x.dtype.kind == "i" else (y, op.like(0, -1))
    is_negative = apply(scalar_ops.LESS, signed, constant(0, signed.dtype))
    as_unsigned = apply(op, cast(x, dtypes.UINT64), cast(y, dtypes.UINT64))
    return apply(
        scalar_ops.WHERE, is_negative, constant(int(if_negative), dtypes.BOOL), as_unsigned
    )
