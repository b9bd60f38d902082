"""What the layers ask of their operands."""

from typing import Any

from clarray._kernels.codegen.expression import Expression, cast, variable
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import floating, promote
from clarray._types.dtypes import DType
from clarray._types.records import record_of


def real_values(function: str, name: str, x: A) -> A:
    """Return `x`, or its float32 values if it is quantized. Complex numbers are refused."""
    if record_of(x.dtype).is_complex:
        raise TypeError(f"{function}: {name} must be real, not {x.dtype}")
    return copying.dequantized(x)


def check_choice(function: str, name: str, value: Any, *choices: str) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{function}: {name} must be one of {choices}, not {value!r}")


def float_result(*arrays: Array) -> DType:
    """Return the float dtype that real arrays promote to."""
    device = arrays[0]._device
    return floating(promote(device, *(x.dtype for x in arrays)), device)


def variables(held: DType, operands: dict[str, Any]) -> dict[str, Expression]:
    """Return a variable for each array or kernel scalar, converted to `held`."""
    return {name: cast(variable(name, x.dtype), held) for name, x in operands.items()}
