"""The windows that taper a signal."""

import math
from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._kernels.codegen.expression import Expression, apply, constant, variable
from clarray._kernels.codegen.extra_ops import I0
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.scalar_ops import ABS, COS, DIVIDE, MULTIPLY, MULTIPLY_ADD, SQRT
from clarray._ops.core import copying
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.creation import ranges
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.shape import views
from clarray._runtime.selection import default_device
from clarray._types.dtypes import DType
from clarray._types.layout import to_real

# What multiplies the cosine, and what is added to it.
_RAISED_COSINES = {"hamming": (0.46, 0.54), "hanning": (0.5, 0.5)}


def bartlett(M: int) -> CLArray:  # noqa: N803
    """Return the triangular window of `M` points."""
    return _window("bartlett", M)


def blackman(M: int) -> CLArray:  # noqa: N803
    """Return Blackman's window of `M` points."""
    return _window("blackman", M)


def hamming(M: int) -> CLArray:  # noqa: N803
    """Return Hamming's window of `M` points."""
    return _window("hamming", M)


def hanning(M: int) -> CLArray:  # noqa: N803
    """Return Hann's window of `M` points, a raised cosine."""
    return _window("hanning", M)


def kaiser(M: int, beta: float) -> CLArray:  # noqa: N803
    """Return Kaiser's window of `M` points, which is narrower the greater `beta` is."""
    shape = to_real("kaiser", "beta", beta)
    return _window("kaiser", M, beta=shape, peak=_bessel(shape))


@cached
def _bessel(x: float) -> float:
    with np.errstate(all="ignore"):
        return float(np.i0(x))


def _window(function: str, points: Any, **numbers: float) -> CLArray:
    """Compute a window up to its middle, and mirror that."""
    count, device = to_real(function, "M", points), default_device()
    if count == 1:
        return ranges.arange(CLArray, 1.0, 2.0, 1.0, None, device)
    is_symmetric = count > 1 and count % 1 == 0
    steps = ranges.arange(CLArray, 1.0 - count, 1.0 if is_symmetric else count, 2.0, None, device)
    dtype, half = steps.dtype, steps.size
    out = copying.empty(CLArray, (int(count) if is_symmetric else half,), dtype, device)
    numbers["last"] = count - 1
    scalars = {name: kernel_scalar(function, value, dtype) for name, value in numbers.items()}
    evaluate(
        function, _formula(function, dtype), views.narrow(out, 0, 0, half), x0=steps, **scalars
    )
    if rest := out.size - half:
        copying.transfer(views.narrow(out, 0, half, rest), views.narrow(out, 0, rest - 1, rest, -1))
    return out


@cached
def _formula(function: str, dtype: DType) -> Expression:
    """Return a window's height at `x0 / last`, which runs from -1 to 1."""

    def affine(x: Expression, slope: Expression | float, shift: float) -> Expression:
        factor = slope if isinstance(slope, Expression) else constant(slope, dtype)
        return apply(MULTIPLY_ADD, x, factor, constant(shift, dtype))

    place = apply(DIVIDE, variable("x0", dtype), variable("last", dtype))
    if function == "bartlett":
        return affine(apply(ABS, place), -1, 1)
    if function == "kaiser":
        radius = apply(SQRT, affine(apply(MULTIPLY, place, place), -1, 1))
        height = apply(I0, apply(MULTIPLY, variable("beta", dtype), radius))
        return apply(DIVIDE, height, variable("peak", dtype))
    cosine = apply(COS, apply(MULTIPLY, place, constant(math.pi, dtype)))
    if function == "blackman":
        # The cosine of twice the angle is twice the square of this one, less 1.
        return affine(cosine, affine(cosine, 0.16, 0.5), 0.34)
    return affine(cosine, *_RAISED_COSINES[function])
