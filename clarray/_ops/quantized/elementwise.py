"""What a scalar operation means when an operand or the result is quantized."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clarray._kernels.codegen import scalar_ops as ops
from clarray._kernels.codegen.expression import Expression, apply, variable
from clarray._kernels.codegen.quantized import Scalars, centre, convert, to_codes
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core.promotion import kernel_scalar, loop_dtypes
from clarray._ops.quantized import arithmetic
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.quantized import QuantizedDType, unsupported

# Each result is one of the operands, and codes are in the order of their values.
_CHOICES = (ops.WHERE, ops.MAXIMUM, ops.MINIMUM, ops.CLIP, ops.POSITIVE, ops.CONJ, ops.COPY)
_SIGN_CHANGES = (ops.NEGATIVE, ops.ABS)


class Formula(NamedTuple):
    """An expression of the operands' stored elements, and the dtype that its result stands for."""

    expression: Expression
    dtype: DType
    scalars: Scalars


def formula(
    op: ScalarOp, device: Device, operands: Mapping[str, Any], out: DType | None
) -> Formula:
    """Apply `op` to named operands, each the dtype of an array or else a host scalar.

    The result has `out` if that is quantized, and is left for the store to convert if not.
    """
    values = list(operands.values())[op.conditions :]
    kinds = [*values, out] if isinstance(out, QuantizedDType) else values
    # Refuses integer and bool arrays beside quantized ones.
    if kinds:
        dtypes.common_dtype(op.name, *kinds)
    quantized = [x for x in values if isinstance(x, QuantizedDType)]
    common = dtypes.common_dtype(op.name, *values) if quantized else None
    result = common if out is None else out
    scalars = Scalars()
    if op in arithmetic.OPERATIONS and isinstance(result, QuantizedDType) and _on_codes(values):
        a, b = (_term(op, scalars, name, x) for name, x in operands.items())
        return Formula(arithmetic.combine(op, scalars, a, b, result), result, scalars)
    if isinstance(common, QuantizedDType):
        if op in _SIGN_CHANGES and result == common:
            steps = centre(scalars, variable(next(iter(operands)), common.storage), common)
            return Formula(to_codes(scalars, apply(op, steps), common), common, scalars)
        if (op in _CHOICES and result == common) or (op in ops.COMPARISONS and len(quantized) == 2):
            return _converted(op, operands, [common] * len(values), out)
    return _converted(op, operands, _float_loop(op, device, operands), out)


def _on_codes(values: list[Any]) -> bool:
    """Tell whether there is a quantized array, and nothing else but real Python scalars."""
    others = [x for x in values if not isinstance(x, QuantizedDType)]
    return len(others) < len(values) and all(type(x) in (bool, int, float) for x in others)


def _term(op: ScalarOp, scalars: Scalars, name: str, operand: Any) -> arithmetic.Term:
    if isinstance(operand, QuantizedDType):
        steps = centre(scalars, variable(name, operand.storage), operand)
        return arithmetic.Term(steps, operand.scale, operand)
    return arithmetic.scalar_term(kernel_scalar(op.name, operand, dtypes.FLOAT64).item())


def _float_loop(op: ScalarOp, device: Device, operands: Mapping[str, Any]) -> list[DType]:
    """Return the dtypes that the values would be converted to, were the quantized ones float32."""
    quantized = [x for x in operands.values() if isinstance(x, QuantizedDType)]
    kinds = [dtypes.dequantized_dtype(x) if _is_array(x) else type(x) for x in operands.values()]
    try:
        return loop_dtypes(op, device, kinds)[op.conditions :]
    except TypeError:
        if not quantized:
            raise
        raise unsupported(op.name, quantized[0]) from None


def _converted(
    op: ScalarOp, operands: Mapping[str, Any], loop: list[DType], out: DType | None
) -> Formula:
    """Convert the values to the dtypes `loop`, apply `op`, and convert the result."""
    scalars = Scalars()
    arguments = []
    wanted = [dtypes.BOOL] * op.conditions + loop
    for (name, x), dtype in zip(operands.items(), wanted, strict=True):
        if _is_array(x):
            stored = variable(name, dtypes.storage_dtype(x))
            arguments.append(convert(op.name, scalars, stored, x, dtype))
        else:
            scalars[name] = kernel_scalar(op.name, x, dtype)
            arguments.append(variable(name, dtypes.storage_dtype(dtype)))
    value = apply(op, *arguments)
    dtype = wanted[-1] if op.result == "same" else value.dtype
    target = out if isinstance(out, QuantizedDType) else dtype
    return Formula(convert(op.name, scalars, value, dtype, target), target, scalars)


def _is_array(operand: Any) -> bool:
    return isinstance(operand, np.dtype | QuantizedDType)
