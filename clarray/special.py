"""Special functions, as in `scipy.special`, which calls these when it is given a CLArray."""

from typing import Any, Unpack

import numpy as np

import clarray._api.elementwise.standard as math
from clarray import _lazy
from clarray._api import nn
from clarray._api.elementwise.ufunc import Binary, Out, Unary
from clarray._api.fuse import fuse
from clarray._api.indexing.searching import where
from clarray._api.shape.manipulation import broadcast_arrays, squeeze
from clarray._array import CLArray
from clarray._kernels.codegen import special_ops
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core import copying, host
from clarray._ops.core.composing import composed
from clarray._ops.core.promotion import floating, on_device, promote
from clarray._ops.elementwise import ufunc_protocol
from clarray._ops.elementwise.ufunc_calls import Options
from clarray._types.dtypes import COMPLEX64, can_cast
from clarray._types.layout import Axes, to_axes
from clarray._types.records import record_of

__all__ = [
    "entr",
    "erf",
    "erfc",
    "erfinv",
    "expit",
    "gamma",
    "gammaln",
    "log_expit",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "ndtri",
    "rel_entr",
    "softmax",
    "xlog1py",
    "xlogy",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

# These take complex numbers in SciPy, and have no kernel for them.
_COMPLEX_IN_SCIPY = ("erf", "erfc", "gamma", "log_ndtr", "ndtr")
_ON_HOST = " For complex numbers, SciPy computes it on the host."


class _Unary(Unary):
    """A ufunc of one operand that follows SciPy's choice of dtype."""

    def __call__(self, x: Any, /, out: Out = None, **options: Unpack[Options]) -> CLArray:
        operands = _converted(self._op, out, x)
        if _needs_scipy(self._op, operands, out):
            return _by_scipy(self._op, operands, out, options)
        return super().__call__(operands[0], out, **options)


class _Binary(Binary):
    """A ufunc of two operands that follows SciPy's choice of dtype."""

    def __call__(self, x1: Any, x2: Any, /, out: Out = None, **options: Unpack[Options]) -> CLArray:
        operands = _converted(self._op, out, x1, x2)
        if _needs_scipy(self._op, operands, out):
            return _by_scipy(self._op, operands, out, options)
        return super().__call__(operands[0], operands[1], out, **options)


erf = _Unary(special_ops.ERF, "Return the error function." + _ON_HOST, module=__name__)
erfc = _Unary(
    special_ops.ERFC,
    "Return `1 - erf(x)`, accurately where that is small." + _ON_HOST,
    module=__name__,
)
erfinv = _Unary(special_ops.ERFINV, "Return the inverse of `erf`.", module=__name__)
ndtr = _Unary(
    special_ops.NDTR,
    "Return the standard normal distribution function." + _ON_HOST,
    module=__name__,
)
log_ndtr = _Unary(
    special_ops.LOG_NDTR,
    "Return the logarithm of `ndtr`, without its underflow." + _ON_HOST,
    module=__name__,
)
ndtri = _Unary(special_ops.NDTRI, "Return the inverse of `ndtr`.", module=__name__)
expit = _Unary(
    special_ops.EXPIT, "Return the logistic function, `1 / (1 + exp(-x))`.", module=__name__
)
log_expit = _Unary(
    special_ops.LOG_EXPIT,
    "Return the logarithm of `expit`, without its underflow.",
    module=__name__,
)
logit = _Unary(
    special_ops.LOGIT, "Return the inverse of `expit`, `log(x / (1 - x))`.", module=__name__
)
gamma = _Unary(special_ops.GAMMA, "Return the gamma function." + _ON_HOST, module=__name__)
gammaln = _Unary(
    special_ops.GAMMALN, "Return the logarithm of the absolute value of `gamma`.", module=__name__
)
entr = _Unary(
    special_ops.ENTR, "Return `-x * log(x)`, which is 0 at 0 and -inf below.", module=__name__
)
rel_entr = _Binary(
    special_ops.REL_ENTR,
    "Return `x1 * log(x1 / x2)`; 0 if `x1` is 0 and `x2 >= 0`; inf outside the domain.",
    module=__name__,
)
xlogy = _Binary(
    special_ops.XLOGY,
    "Return `x1 * log(x2)`, or 0 if `x1` is 0 and `x2` is not NaN.",
    module=__name__,
)
xlog1py = _Binary(
    special_ops.XLOG1PY,
    "Return `x1 * log1p(x2)`, or 0 if `x1` is 0 and `x2` is not NaN.",
    module=__name__,
)


def softmax(x: Any, axis: Axes = None) -> CLArray:
    """Return `exp(x)` over its sum along `axis`. Unlike `clarray.softmax`, it defaults to all."""
    return nn.softmax(copying.dequantized(host.as_array("softmax", CLArray, x)), axis)


def log_softmax(x: Any, axis: Axes = None) -> CLArray:
    """Return the logarithm of `softmax`, without its underflow."""
    return nn.log_softmax(x, axis)


def logsumexp(
    a: Any, axis: Axes = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> CLArray | tuple[CLArray, CLArray]:
    """Return `log(sum(b * exp(a)))` over `axis`, without overflow.

    With `return_sign`, return the logarithm of the sum's absolute value, and the sum's sign.
    """
    given = (a,) if b is None else (a, b)
    arrays = [copying.dequantized(x) for x in host.as_arrays("logsumexp", CLArray, *given)]
    device = arrays[0].device
    kinds = (x if _is_weak(x) else array.dtype for x, array in zip(given, arrays, strict=True))
    dtype = floating(promote(device, *kinds), device)
    terms, *weights = broadcast_arrays(*(copying.cast(x, dtype) for x in arrays))
    if terms.ndim == 0:
        terms = terms[None]
    axes = to_axes("logsumexp", axis, terms.ndim)
    if weights or return_sign or record_of(dtype).is_complex:
        results = _fused_log_sum(terms, axes, weights[0] if weights else None, return_sign)
    else:
        results = [_plain_log_sum(terms, axes)]
    if not keepdims:
        results = [squeeze(x, axes)._as_result() for x in results]
    return (results[0], results[1]) if return_sign else results[0]


@composed
def _plain_log_sum(a: CLArray, axes: Axes) -> CLArray:
    return _log_sum(a, axes, None, False)[0]


def _log_sum(a: CLArray, axes: Axes, b: CLArray | None, signed: bool) -> list[CLArray]:
    """Sum the largest terms apart from the rest, whose digits would be lost beside them."""
    if b is not None:
        a = where(b == 0, -np.inf, a)
    height = math.real(a)
    peak = (height.max if a.size else height.sum)(axes, keepdims=True)
    shift = where(math.isfinite(peak), peak, 0)
    terms = math.exp(a - shift) if b is None else b * math.exp(a - shift)
    is_top = height == peak
    top = where(is_top, terms, 0).sum(axes, keepdims=True)
    rest = where(is_top, 0, terms).sum(axes, keepdims=True)
    total = top + rest
    is_led = (abs(rest) < abs(top)) & math.isfinite(top)
    led = math.log(abs(top)) + math.real(math.log1p(rest / top))
    size = where(is_led, led, math.log(abs(total))) + shift
    if signed:
        return [size, math.sign(total) if a.size else total - 1]
    if record_of(a.dtype).is_complex:
        return [size + 1j * math.imag(math.log(total))]
    return [size if b is None else where(total < 0, np.nan, size)]


_fused_log_sum = fuse(_log_sum)


def _is_weak(x: Any) -> bool:
    return type(x) in (int, float, complex)


def _converted(op: ScalarOp, out: Out, *operands: Any) -> list[Any]:
    """Return the operands in single precision if that holds them all, and otherwise in double."""
    device = host.device_near(op.name, [*operands, out])
    values: list[Any] = [
        x if _is_weak(x) else copying.dequantized(host.as_array(op.name, CLArray, x, device))
        for x in operands
    ]
    common = promote(device, *(x if _is_weak(x) else x.dtype for x in values))
    is_single = can_cast(common, COMPLEX64)
    dtype = np.dtype(("fF" if is_single else "dD")[record_of(common).is_complex])
    if op.expression(dtype) is None and op.name not in _COMPLEX_IN_SCIPY:
        raise TypeError(f"{op.name} is not defined for {common}")
    dtype = on_device(dtype, device)
    return [dtype.type(x) if _is_weak(x) else copying.cast(x, dtype) for x in values]


def _needs_scipy(op: ScalarOp, operands: list[Any], out: Any) -> bool:
    """Tell whether SciPy's own function takes a call that no kernel does.

    SciPy hands over every call with a CLArray, and does not try again if that fails.
    """
    return op.expression(operands[0].dtype) is None or isinstance(out, np.ndarray)


def _by_scipy(op: ScalarOp, operands: list[Any], out: Any, options: Options) -> CLArray:
    """Run SciPy's function on host copies, and return its result on the device."""
    import scipy.special

    outs = {} if out is None else {"out": out if isinstance(out, tuple) else (out,)}
    theirs = getattr(scipy.special, op.name)
    result = ufunc_protocol.on_host(theirs, "__call__", operands, {**options, **outs})
    return host.as_array(op.name, CLArray, result, host.device_near(op.name, [*operands, out]))
