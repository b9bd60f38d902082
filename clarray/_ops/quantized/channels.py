"""Quantizing with a scale for each channel, which stays on the device."""

from typing import Any

from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.quantized import Scalars, convert
from clarray._kernels.codegen.scalar_ops import DIVIDE, MAXIMUM, ScalarOp, X
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types.dtypes import FLOAT32
from clarray._types.layout import to_axis
from clarray._types.quantized import FixedPoint, QuantizedDType, check_real

_FINITE_SIZE = ScalarOp("finite_size", X, real="fabs(x) < INFINITY ? fabs(x) : (T)0.0")
# A channel of zeros gets 1, and none gets a scale that a device might take for 0.
_USABLE = ScalarOp("usable_scale", X, real="x == 0.0 ? (T)1.0 : fmax(x, (T)0x1p-126f)")


def quantize(function: str, x: A, family: Any, axis: Any) -> tuple[A, A]:
    """Return codes of `family`, and the scale of each place along `axis` or else of them all."""
    kept = None if axis is None else to_axis(function, axis, x.ndim)
    dtype = _symmetric(family)
    check_real(function, x.dtype, dtype)
    x = copying.dequantized(x)
    others = tuple(each for each in range(x.ndim) if each != kept)
    values = cast(variable("x0", x.dtype), FLOAT32)

    scalars = Scalars()
    top = scalars.new((dtype.max_code - dtype.zero_point) * dtype.scale, FLOAT32)
    finish = apply(_USABLE, apply(DIVIDE, variable("total", FLOAT32), top))
    fold, size = plain_fold(MAXIMUM, FLOAT32, 0), apply(_FINITE_SIZE, values)
    scales = reductions.reduce(function, fold, size, others, True, FLOAT32, finish, x0=x, **scalars)

    scalars = Scalars()
    scaled = apply(DIVIDE, values, variable("scales", FLOAT32))
    codes = copying.empty(type(x), x.shape, dtype, x._device)
    stored = convert(function, scalars, scaled, FLOAT32, dtype)
    evaluate(function, stored, codes._codes, x0=x, scales=scales, **scalars)
    return codes, views.remove_axes(scales, others)


def _symmetric(family: Any) -> QuantizedDType:
    """Return the dtype of `family` whose codes have 0 in the middle."""
    if issubclass(family, FixedPoint):
        return family(8 * family.itemsize - 1)
    return family(1.0, (family.min_code + family.max_code + 1) // 2)
