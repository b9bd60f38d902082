"""Activations and rope, which are elementwise."""

from clarray._kernels.codegen.expression import apply
from clarray._kernels.codegen.scalar_ops import ADD, MULTIPLY, SUBTRACT, ScalarOp
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.composing import composed
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.core.remembering import remembered
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.nn.operands import float_result, real_values, variables
from clarray._ops.shape import views
from clarray._types.dtypes import value_dtype
from clarray._types.layout import broadcasts_to, dense_like


@remembered
def activate(function: str, op: ScalarOp, x: A, slope: float | None = None) -> A:
    """Apply `op` to real values, and to `slope` if it takes one. It rounds once."""
    x = real_values(function, "x", x)
    result = float_result(x)
    held = value_dtype(result)
    operands = {"x0": x} if slope is None else {"x0": x, "x1": kernel_scalar(function, slope, held)}
    out = x._allocate(x._device, dense_like([x._layout], x.shape, result))
    evaluate(function, apply(op, *variables(held, operands).values()), out, **operands)
    return out


@composed
def rope(x: A, cos: A, sin: A, interleaved: bool) -> A:
    """Turn pairs of the last axis by the angles whose `cos` and `sin` are given."""
    x, cos, sin = (real_values("rope", *each) for each in (("x", x), ("cos", cos), ("sin", sin)))
    pairs = cos.shape[-1] if cos.ndim else 0
    fits = x.ndim and cos.ndim and cos.shape == sin.shape and 2 * pairs <= x.shape[-1]
    if not (fits and broadcasts_to(cos.shape, (*x.shape[:-1], pairs))):
        raise ValueError(
            "rope: cos and sin need one shape, with an entry on its last axis for each pair of "
            "elements on that of x, and other axes that broadcast to those of x; but x has shape "
            f"{x.shape}, cos {cos.shape} and sin {sin.shape}"
        )
    result = float_result(x)
    held = value_dtype(float_result(x, cos, sin))
    out = x._allocate(x._device, dense_like([x._layout], x.shape, result))
    last, step = x.ndim - 1, 2 if interleaved else 1
    starts = (0, 1 if interleaved and pairs else pairs)
    first, second = (views.narrow(x, last, start, pairs, step) for start in starts)
    for start, op, own, other in zip(
        starts, (SUBTRACT, ADD), (first, second), (second, first), strict=True
    ):
        operands = {"x0": own, "x1": cos, "x2": other, "x3": sin}
        value = [*variables(held, operands).values()]
        turned = apply(op, apply(MULTIPLY, *value[:2]), apply(MULTIPLY, *value[2:]))
        evaluate("rope", turned, views.narrow(out, last, start, pairs, step), **operands)
    if rest := x.shape[-1] - 2 * pairs:
        target, kept = (views.narrow(each, last, 2 * pairs, rest) for each in (out, x))
        copying.transfer(target, kept)
    return out
