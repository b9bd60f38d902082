"""The quantized dtypes, and the arithmetic on their parameters that the host does.

docs/quantization.md defines every result.
"""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    # A quantized dtype goes wherever a NumPy dtype does, though NumPy allows no subclass.
    _DType = np.dtype[Any]
else:
    _DType = object

SMALLEST_SCALE = float(np.finfo(np.float32).smallest_normal)
LARGEST_SCALE = float(np.finfo(np.float32).max)
HOW_TO_CONVERT = "use dequantize(x) for the values, or x.view(x.dtype.storage) for the codes"


@dataclass(frozen=True, repr=False)
class QuantizedDType(_DType):  # type: ignore[misc]
    """Real numbers stored as integer codes: the code q stands for `scale * (q - zero_point)`."""

    __slots__ = ("scale", "zero_point")

    scale: float
    zero_point: int

    kind: ClassVar[Any] = "q"
    # The family, without the parameters.
    name: ClassVar[Any]
    itemsize: ClassVar[int]
    # The dtype of the codes, and their range.
    storage: ClassVar[np.dtype[Any]]
    min_code: ClassVar[int]
    max_code: ClassVar[int]

    def __init_subclass__(cls, storage: type[np.integer[Any]] | None = None) -> None:
        if storage is not None:
            cls.__module__ = "clarray"
            cls.name = cls.__name__
            cls.storage = np.dtype(storage)
            cls.itemsize = cls.storage.itemsize
            cls.min_code, cls.max_code = np.iinfo(storage).min, np.iinfo(storage).max

    def __repr__(self) -> str:
        listed = (
            f"{name}={np.float32(value) if name == 'scale' else value!s}"
            for name, value in self._parameters().items()
        )
        return f"{self.name}({', '.join(listed)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._parameters().values())

    def _parameters(self) -> dict[str, Any]:
        """Return the arguments that make this dtype."""
        return {"scale": self.scale, "zero_point": self.zero_point}

    def _checked_integer(self, what: str, value: Any, low: int, high: int) -> int:
        number = _to_number(value)
        if not (isinstance(number, numbers.Integral) and low <= int(number) <= high):
            raise ValueError(
                f"{self.name}: {what} must be an integer from {low} to {high}, not {value!r}"
            )
        return int(number)


class Asymmetric(QuantizedDType):  # type: ignore[misc]
    """The QASYMM dtypes, which have any scale and zero point."""

    __slots__ = ()

    def __init__(self, scale: float, zero_point: int) -> None:
        number = _to_number(scale)
        with np.errstate(over="ignore", under="ignore"):
            usable = isinstance(number, int | float) and 0 < number < 2**128
            held = float(np.float32(number)) if usable else math.nan
        if not SMALLEST_SCALE <= held <= LARGEST_SCALE:
            raise ValueError(
                f"{self.name}: scale must be a positive, finite, normal float32, from "
                f"{SMALLEST_SCALE:.8g} to {LARGEST_SCALE:.8g}, not {scale!r}"
            )
        zero = self._checked_integer("zero_point", zero_point, self.min_code, self.max_code)
        super().__init__(held, zero)


class FixedPoint(QuantizedDType):  # type: ignore[misc]
    """The QS dtypes, whose scale is a power of two and whose zero point is 0."""

    __slots__ = ()

    def __init__(self, frac_bits: int) -> None:
        bits = self._checked_integer("frac_bits", frac_bits, 1, 8 * self.itemsize - 1)
        super().__init__(2.0**-bits, 0)

    @property
    def frac_bits(self) -> int:
        """The number of bits after the binary point."""
        return 1 - math.frexp(self.scale)[1]

    def _parameters(self) -> dict[str, Any]:
        return {"frac_bits": self.frac_bits}


class qasymm8(Asymmetric, storage=np.uint8):  # type: ignore[misc]  # noqa: N801
    """The dtype of `scale * (q - zero_point)`, for uint8 codes q.

    - `scale`: the step between values. It is rounded to a float32, which must be positive, finite
      and normal.
    - `zero_point`: the code for 0, from 0 to 255.

    Other parameters raise ValueError. Values round to the nearest step, ties to even, and saturate.

    >>> x = xp.asarray([-1, 0.75, 200], dtype=xp.qasymm8(0.5, 10))
    >>> x.tolist(), x.view(xp.uint8).tolist()
    ([-1.0, 1.0, 122.5], [8, 12, 255])
    """

    __slots__ = ()


class qasymm8_signed(Asymmetric, storage=np.int8):  # type: ignore[misc]  # noqa: N801
    """The dtype of `scale * (q - zero_point)`, for int8 codes q.

    - `scale`: the step between values. It is rounded to a float32, which must be positive, finite
      and normal.
    - `zero_point`: the code for 0, from -128 to 127.

    Other parameters raise ValueError. Values round to the nearest step, ties to even, and saturate.

    >>> x = xp.asarray([-1, 0.75, 200], dtype=xp.qasymm8_signed(0.5, 0))
    >>> x.tolist(), x.view(xp.int8).tolist()
    ([-1.0, 1.0, 63.5], [-2, 2, 127])
    """

    __slots__ = ()


class qs8(FixedPoint, storage=np.int8):  # type: ignore[misc]  # noqa: N801
    """The fixed-point dtype of `q / 2**frac_bits`, for int8 codes q.

    - `frac_bits`: the bits after the binary point, from 1 to 7. Any other raises ValueError.

    Values round to the nearest step, ties away from zero, and saturate.

    >>> x = xp.asarray([-1, 0.3, 200], dtype=xp.qs8(4))
    >>> x.tolist(), x.view(xp.int8).tolist()
    ([-1.0, 0.3125, 7.9375], [-16, 5, 127])
    """

    __slots__ = ()


class qs16(FixedPoint, storage=np.int16):  # type: ignore[misc]  # noqa: N801
    """The fixed-point dtype of `q / 2**frac_bits`, for int16 codes q.

    - `frac_bits`: the bits after the binary point, from 1 to 15. Any other raises ValueError.

    Values round to the nearest step, ties away from zero, and saturate.

    >>> x = xp.asarray([-1, 0.3, 200], dtype=xp.qs16(8))
    >>> x.tolist(), x.view(xp.int16).tolist()
    ([-1.0, 0.30078125, 127.99609375], [-256, 77, 32767])
    """

    __slots__ = ()


FAMILIES: dict[str, Any] = {each.name: each for each in (qasymm8, qasymm8_signed, qs8, qs16)}


def is_family(dtype: Any) -> bool:
    """Tell whether `dtype` is one of the four families, with no parameters yet."""
    return isinstance(dtype, type) and dtype in FAMILIES.values()


def unsupported(function: str, dtype: Any) -> TypeError:
    """Return the error for an operation that has no meaning for a quantized dtype."""
    return TypeError(f"{function} is not defined for {dtype}; {HOW_TO_CONVERT}")


def encode(function: str, values: Any, dtype: QuantizedDType) -> npt.NDArray[Any]:
    """Return the codes of host values."""
    try:
        given = np.asarray(values)
        if given.dtype.kind == "O" and all(isinstance(x, numbers.Real) for x in given.flat):
            given = given.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise type(error)(f"{function}: {error}") from None
    check_real(function, given.dtype, dtype)
    with np.errstate(all="ignore"):
        if isinstance(dtype, FixedPoint):
            exact = given.astype(np.float64) / dtype.scale
            whole = np.trunc(exact)
            steps = whole + np.sign(exact) * (abs(exact - whole) >= 0.5)
        else:
            steps = np.rint(given.astype(np.float32) / np.float32(dtype.scale))
        codes = np.clip(np.nan_to_num(steps) + dtype.zero_point, dtype.min_code, dtype.max_code)
    return np.asarray(codes, dtype.storage)


def decode(codes: Any, dtype: QuantizedDType) -> npt.NDArray[np.float32]:
    """Return the values of host codes."""
    with np.errstate(over="ignore"):
        steps = np.asarray(codes, np.float32) - np.float32(dtype.zero_point)
        return np.asarray(steps * np.float32(dtype.scale))


def check_real(function: str, given: np.dtype[Any], wanted: QuantizedDType) -> None:
    """Refuse to quantize anything but real numbers."""
    if not (isinstance(given, QuantizedDType) or np.can_cast(given, np.longdouble)):
        raise TypeError(f"{function}: only real numbers can be converted to {wanted}, not {given}")


def round_half_away(value: float) -> int:
    """Return the nearest integer; a tie goes away from zero."""
    whole = math.trunc(value)
    return whole + (abs(value - whole) >= 0.5) * (1 if value > 0 else -1)


def split(ratio: float) -> tuple[int, int]:
    """Return M from 2**30 up to 2**31, and e, for which a positive `ratio` is M * 2**(e - 31)."""
    fraction, exponent = math.frexp(ratio)
    multiplier = round_half_away(math.ldexp(fraction, 31))
    return (1 << 30, exponent + 1) if multiplier == 1 << 31 else (multiplier, exponent)


def multipliers(function: str, ratios: Sequence[float]) -> tuple[list[int], int]:
    """Return an int32 M for each ratio, and the one k, for which the ratio is M / 2**k.

    k is at least 1, and can be more than any integer has bits.
    """
    largest = max(map(abs, ratios))
    shift = 31 - split(largest)[1] if math.isfinite(largest) else 0
    if shift < 1:
        raise ValueError(
            f"{function}: one step of an operand is {largest:.3g} steps of the result, and the "
            "limit is 2**30; give the result a larger scale"
        )
    return [round_half_away(math.ldexp(ratio, shift)) for ratio in ratios], shift


def _to_number(value: Any) -> Any:
    """Return a NumPy scalar or any library's 0-d array as a Python number."""
    return value.item() if getattr(value, "ndim", None) == 0 else value
