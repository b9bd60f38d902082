"""Applying a scalar operation with the options that NumPy's ufuncs take."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core import copying, host, orders
from clarray._ops.core.base import A, check_writeable
from clarray._ops.core.delivery import WrongKindError, check_cast, check_out
from clarray._ops.core.promotion import on_device, requested_dtype
from clarray._ops.elementwise.applying import (
    elementwise,
    elementwise_into,
    is_host_scalar,
    uploaded,
)
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import broadcast_shapes, broadcasts_to
from clarray._types.quantized import QuantizedDType

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
# The dtypes of the operands and the results, as a tuple or as in "ff->f".
Loop: TypeAlias = str | tuple[DTypeLike, ...] | None

_TWINS = {"clip": np._core.umath.clip, "copy": np.positive}  # type: ignore[attr-defined]


class Options(TypedDict, total=False):
    """The keywords of a ufunc, besides `out`."""

    where: Any
    dtype: DTypeLike
    signature: Loop
    sig: Loop
    casting: Casting
    order: str | None
    subok: bool
    out_dtype: DTypeLike


DEFAULTS: Options = {
    "where": True,
    "dtype": None,
    "out_dtype": None,
    "casting": "same_kind",
    "order": "K",
    "subok": True,
    "signature": None,
}


def without_defaults(**options: Unpack[Options]) -> Options:
    """Return those of `options` that ask for something."""
    chosen: Any = {
        name: value
        for name, value in options.items()
        if type(value) is not type(default := DEFAULTS.get(name)) or value != default
    }
    return chosen


def call(
    cls: type[A],
    function: str,
    ops: Sequence[ScalarOp],
    operands: Sequence[Any],
    out: Any,
    options: Options,
) -> list[A]:
    """Return the result of each of `ops`, which take the same operands."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")
    outs = outputs(function, cls, out, len(ops))
    where, casting = options.get("where", True), options.get("casting", "same_kind")
    dtype, out_dtype = options.get("dtype"), options.get("out_dtype")
    order = orders.to_order(function, options.get("order"), "KCFA")
    if isinstance(dtype, QuantizedDType) and out_dtype is None:
        dtype, out_dtype = None, dtype
    if dtype is not None and out_dtype is not None:
        raise TypeError(f"{function}: give dtype or out_dtype, not both")
    device = host.device_near(function, [*operands, *outs, where])
    operands = uploaded(cls, function, operands, device)
    signature: Any = options.get("signature", options.get("sig"))
    if ("signature" in options) + ("sig" in options) + (dtype is not None) > 1:
        raise TypeError(f"{function}: give only one of dtype, signature and its older name, sig")
    if dtype is not None:
        wanted = requested_dtype(function, dtype, device)
        signature = (*[None] * len(operands), *[wanted] * len(ops))
    if signature is not None or casting != "same_kind":
        operands = _converted(function, ops, operands, signature, casting, device)
    if len(ops) == 1 and where is True and casting == "same_kind" and order == "K":
        return [elementwise_into(cls, ops[0], operands, outs[0], out_dtype, device)]

    mask = None if where is True else host.as_mask(function, cls, where, device)
    results = [elementwise_into(cls, op, operands, None, out_dtype, device) for op in ops]
    order = orders.of_result(order, operands)
    if mask is not None and len(ops) > 1:
        # The first result may be written over the mask.
        mask = copying.copy(mask)
    return [
        orders.arranged(_masked(result, mask), order)
        if target is None
        else store(function, result, target, mask, casting)
        for result, target in zip(results, outs, strict=True)
    ]


def outputs(function: str, cls: type[A], out: Any, count: int = 1) -> tuple[A | None, ...]:
    """Return `count` arrays or Nones from the `out` that a user gave."""
    if out is None or out is Ellipsis:
        return (None,) * count
    outs = out if isinstance(out, tuple) else (out,)
    if len(outs) != count:
        error = ValueError if outs is out else WrongKindError
        raise error(f"{function}: out must have {count} entries, not {len(outs)}")
    for each in outs:
        if each is not None:
            check_out(function, cls, each)
            check_writeable(function, each)
    return outs


def store(
    function: str, result: A, out: A, mask: A | None = None, casting: Casting = "same_kind"
) -> A:
    """Copy `result` to `out`, where `mask` holds if there is one, and return `out`."""
    shape = broadcast_shapes(function, result.shape, () if mask is None else mask.shape)
    if not broadcasts_to(shape, out.shape):
        raise ValueError(f"{function}: a result of shape {shape} does not fit in shape {out.shape}")
    check_cast(function, result.dtype, out.dtype, casting)
    if mask is None:
        copying.assign(function, out, result)
        return out
    return elementwise(
        type(out), scalar_ops.WHERE, mask, copying.cast(result, out.dtype), out, out=out
    )


def numpy_twin(op: ScalarOp) -> np.ufunc:
    """Return the NumPy ufunc whose choice of dtypes `op` follows."""
    return op.like or _TWINS.get(op.name) or getattr(np, op.name)


def twin_of_all(ops: Sequence[ScalarOp]) -> np.ufunc:
    """Return the NumPy ufunc whose choice of dtypes the function with the results `ops` follows."""
    return np.divmod if len(ops) > 1 and ops[0] is scalar_ops.FLOOR_DIVIDE else numpy_twin(ops[0])


def _converted(
    function: str,
    ops: Sequence[ScalarOp],
    operands: Sequence[Any],
    signature: Any,
    casting: Casting,
    device: Device,
) -> list[Any]:
    """Convert the operands to the dtypes that `signature` leads to, as `casting` allows."""
    op, twin = ops[0], twin_of_all(ops)
    kinds: list[Any] = [
        type(x)
        if type(x) in (int, float, complex)
        else dtypes.dequantized_dtype(getattr(x, "dtype", dtypes.BOOL))
        for x in operands
    ]
    names = " and ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
    try:
        loop = dtypes.resolve_dtypes(
            twin,
            (*kinds, *[None] * twin.nout),
            signature=(None,) * twin.nargs if signature is None else signature,
            casting="unsafe",
        )
    except TypeError:
        raise TypeError(
            f"{function} is not defined for {names} with the dtypes {signature}"
        ) from None
    converted = []
    for x, kind, wanted in zip(operands, kinds, loop, strict=False):
        given = dtypes.result_type(x, wanted) if isinstance(kind, type) else kind
        if not op.conditions:
            check_cast(function, given, wanted, casting)
        held = on_device(dtypes.to_dtype(function, wanted), device)
        if signature is None:
            converted.append(x)
        else:
            converted.append(held.type(x) if is_host_scalar(x) else copying.cast(x, held))
    return converted


def _masked(result: A, mask: A | None) -> A:
    """Return `result` with zeros where `mask` does not hold."""
    return (
        result if mask is None else elementwise(type(result), scalar_ops.WHERE, mask, result, False)
    )
