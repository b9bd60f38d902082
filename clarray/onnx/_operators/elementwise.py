"""Arithmetic, comparisons, activations and casts."""

import functools
from collections.abc import Callable
from typing import Any

import clarray as xp
from clarray import nn, special
from clarray.onnx import _narrow
from clarray.onnx._operators.table import Operand, Tensor, Value, operator
from clarray.onnx._outlining import Varying
from clarray.onnx._values import is_float, to_device, widened

_SAME_NAME = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Expm1 Floor IsNaN Log Log1p"
_SAME_NAME += " Reciprocal Round Sign Sin Sinh Sqrt Tan Tanh"
_UNARY = {name: name.lower() for name in _SAME_NAME.split()}
_UNARY |= {"BitwiseNot": "bitwise_invert", "Neg": "negative", "Not": "logical_not"}
_BINARY = {
    "Add": "add",
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Equal": "equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Mul": "multiply",
    "Or": "logical_or",
    "Sub": "subtract",
    "Xor": "logical_xor",
}


def _unary(name: str) -> Callable[..., Any]:
    def apply(x: Tensor, *, ns: Any) -> Any:
        return getattr(ns, name)(x)

    return apply


def _binary(name: str) -> Callable[..., Any]:
    def apply(a: Operand, b: Operand, *, ns: Any) -> Any:
        _common_dtype(a, b)
        return getattr(ns, name)(a, b)

    return apply


def _variadic(name: str) -> Callable[..., Any]:
    def apply(*operands: Tensor, ns: Any) -> Any:
        return functools.reduce(getattr(ns, name), operands)

    return apply


for _make, _names in (
    (_unary, _UNARY),
    (_binary, _BINARY),
    (_variadic, {"Max": "maximum", "Min": "minimum", "Sum": "add"}),
):
    for _op, _name in _names.items():
        operator(_op)(_make(_name))


def _common_dtype(a: Any, b: Any) -> Any:
    if not hasattr(a, "dtype"):
        return b.dtype
    if getattr(b, "dtype", a.dtype) != a.dtype:
        raise TypeError("its operands must have one dtype")
    return a.dtype


@operator("Div")
def divide(a: Operand, b: Operand, *, ns: Any) -> Any:
    """Integers round towards zero."""
    return a / b if is_float(_common_dtype(a, b)) else (a - ns.fmod(a, b)) // b


@operator("Mod", fmod=(0, 1))
def mod(a: Operand, b: Operand, *, fmod: int, ns: Any) -> Any:
    return ns.fmod(a, b) if fmod else ns.remainder(a, b)


@operator("Pow")
def power(x: Tensor, exponent: Operand, *, ns: Any) -> Any:
    if isinstance(exponent, int | float) and exponent in (2, 3):
        return x * x if exponent == 2 else (widened(x) * x * x).astype(x.dtype, copy=False)
    if is_float(x.dtype) and hasattr(exponent, "dtype") and not is_float(exponent.dtype):
        exponent = exponent.astype(widened(x).dtype)
    return ns.pow(x, exponent).astype(x.dtype, copy=False)


@operator("clarray.Angle")
def angle(y: Tensor, x: Tensor, *, zero: float) -> Any:
    """Return atan2, with the sign of `zero` all along the negative axis."""
    return xp.atan2(xp.where(y == 0, zero, y), x + 0.0)


@operator("Mean")
def mean(*operands: Tensor) -> Any:
    return functools.reduce(xp.add, operands) / len(operands)


@operator("BitShift", direction=("LEFT", "RIGHT"))
def bit_shift(x: Tensor, count: Operand, *, direction: str) -> Any:
    return x << count if direction == "LEFT" else x >> count


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Any:
    return xp.isinf(x) & xp.where(x > 0, bool(detect_positive), bool(detect_negative))


@operator("Where")
def where(condition: Tensor, a: Tensor, b: Tensor, *, ns: Any) -> Any:
    return ns.where(condition, a, b)


@operator("Clip")
def clip(x: Tensor, min: Operand = None, max: Operand = None, *, ns: Any) -> Any:
    x = x if min is None else ns.maximum(x, min)
    return x if max is None else ns.minimum(x, max)


@operator("Cast")
def cast(x: Tensor, *, to: Any, saturate: int = 1, round_mode: str = "up", ns: Any) -> Any:
    if _narrow.is_narrow(to):
        return _narrow.convert(to_device(x), to, bool(saturate))
    return x.astype(to, copy=False)


@operator("CastLike")
def cast_like(x: Tensor, like: Value, *, saturate: int = 1, round_mode: str = "up", ns: Any) -> Any:
    return x.astype(like.dtype, copy=False)


@operator("BitCast")
def bit_cast(x: Tensor, *, to: Any) -> Any:
    if x.dtype.itemsize != to.itemsize:
        raise TypeError(f"{to} has another width")
    return x.view(to)


@operator("Relu")
def relu(x: Tensor) -> Any:
    return nn.relu(x)


@operator("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float) -> Any:
    return nn.leaky_relu(x, alpha)


@operator("PRelu")
def prelu(x: Tensor, slope: Tensor) -> Any:
    return xp.where(x < 0, x * slope, x)


@operator("Sigmoid")
def sigmoid(x: Tensor) -> Any:
    return nn.sigmoid(x)


@operator("Gelu", "com.microsoft.Gelu", approximate=("none", "tanh"))
def gelu(x: Tensor, *, approximate: str = "none") -> Any:
    return nn.gelu(x, approximate=approximate == "tanh")


def _rounded_once(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Let a formula work in float32 on 16-bit floats, and give the dtype that it was given."""

    @functools.wraps(formula)
    def apply(x: Any, **attributes: Any) -> Any:
        return formula(widened(x), **attributes).astype(x.dtype, copy=False)

    return apply


@operator("Erf")
@_rounded_once
def erf(x: Tensor) -> Any:
    return special.erf(x)


@operator("Elu")
@_rounded_once
def elu(x: Tensor, *, alpha: float = 1.0) -> Any:
    return xp.where(x < 0, alpha * xp.expm1(x), x)


@operator("Selu")
@_rounded_once
def selu(x: Tensor, *, alpha: float, gamma: float) -> Any:
    return gamma * elu(x, alpha=alpha)


@operator("Celu")
@_rounded_once
def celu(x: Tensor, *, alpha: float) -> Any:
    return xp.maximum(x, 0) + xp.minimum(alpha * xp.expm1(x / alpha), 0)


@operator("HardSigmoid")
@_rounded_once
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Any:
    return xp.clip(alpha * x + beta, 0, 1)


@operator("HardSwish")
@_rounded_once
def hard_swish(x: Tensor) -> Any:
    return x * hard_sigmoid(x, alpha=1 / 6)


@operator("Swish", "com.microsoft.QuickGelu")
@_rounded_once
def swish(x: Tensor, *, alpha: float = 1.702) -> Any:
    return nn.silu(x) if alpha == 1 else x * nn.sigmoid(alpha * x)


@operator("Softplus")
@_rounded_once
def softplus(x: Tensor) -> Any:
    return xp.logaddexp(x, 0)


@operator("Softsign")
@_rounded_once
def softsign(x: Tensor) -> Any:
    return x / (1 + abs(x))


@operator("Mish")
@_rounded_once
def mish(x: Tensor) -> Any:
    return x * xp.tanh(softplus(x))


@operator("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Any:
    return xp.where(x > alpha, x, 0)


@operator("Shrink")
@_rounded_once
def shrink(x: Tensor, *, bias: float, lambd: float) -> Any:
    return xp.where(x < -lambd, x + bias, xp.where(x > lambd, x - bias, 0))


@operator("clarray.Output")
def output(x: Value) -> Any:
    """Give the caller an array of its own, in C order."""
    if isinstance(x, list):
        return [output(each) for each in x]
    return None if x is None else xp.array(to_device(x) if type(x) is Varying else x, order="C")
