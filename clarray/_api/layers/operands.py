"""What the composed layers ask of their operands."""

from typing import Any

from clarray._array import CLArray
from clarray._ops.core.host import as_arrays
from clarray._ops.nn.operands import float_result, real_values
from clarray._types.dtypes import FLOAT32, INT64, DType

_OPTIONAL = frozenset({"bias", "c", "h", "mask", "peepholes", "recurrent_bias", "state"})


def as_given(function: str, **operands: Any) -> dict[str, CLArray]:
    """Return the operands as arrays on one device, less the optional ones that are None."""
    for name, each in operands.items():
        if each is None and name not in _OPTIONAL:
            raise TypeError(f"{function}: {name} must be an array, not None")
    given = {name: each for name, each in operands.items() if each is not None}
    return dict(zip(given, as_arrays(function, CLArray, *given.values()), strict=True))


def as_floats(function: str, **operands: Any) -> tuple[DType, list[Any]]:
    """Return the float dtype of the result, and the operands in the dtype to compute it in.

    Optional ones that are None stay so.
    """
    arrays = as_given(function, **operands).items()
    reals = {name: real_values(function, name, each) for name, each in arrays}
    result = float_result(*reals.values())
    held = FLOAT32 if result.itemsize < 4 else result
    return result, [reals[x].astype(held, copy=False) if x in reals else None for x in operands]


def as_integers(function: str, name: str, value: Any, near: CLArray, count: int) -> CLArray:
    """Return a vector of `count` integers, on the device of `near`."""
    _, vector = as_arrays(function, CLArray, near, value)
    if isinstance(value, list | tuple) and not value:
        vector = vector.astype(INT64)
    if vector.dtype.kind not in "iu":
        raise TypeError(f"{function}: {name} must be integers, not {vector.dtype}")
    check_shapes(function, **{name: (vector, (count,))})
    return vector


def check_shapes(function: str, **pairs: tuple[Any, tuple[int, ...]]) -> None:
    """Raise unless each array that is not None has the shape beside it."""
    for name, (array, shape) in pairs.items():
        if array is not None and array.shape != shape:
            raise ValueError(f"{function}: {name} must have shape {shape}, not {array.shape}")


def along(vector: CLArray, axis: int, rank: int) -> CLArray:
    """Return a vector shaped to lie along one axis of an array of some rank."""
    return vector.reshape((vector.size,) + (1,) * (rank - 1 - axis))
