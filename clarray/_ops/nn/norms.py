"""layer_norm, rms_norm and group_norm: reductions and one expression, which the graph fuses."""

import math
from typing import Any

from clarray._kernels.codegen.expression import Expression, apply, variable
from clarray._kernels.codegen.scalar_ops import ADD, DIVIDE, MULTIPLY, SQUARE, SUBTRACT, ScalarOp
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.composing import composed
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.nn import windows as geometry
from clarray._ops.nn.operands import float_result, real_values, variables
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types.dtypes import DType, value_dtype
from clarray._types.layout import Axes, Shape, dense_like, to_axes

_INVERSE_ROOT = ScalarOp(
    "inverse_root", ("total", "count", "eps"), real="1.0 / sqrt(total / count + eps)"
)


@composed
def normalise(
    function: str, x: A, weight: A | None, bias: A | None, axis: Axes, eps: float, centres: bool
) -> A:
    """Return layer_norm if it `centres`, and otherwise rms_norm."""
    axes = tuple(sorted(to_axes(function, axis, x.ndim)))
    x = real_values(function, "x", x)
    affine = _affine(function, weight, bias, tuple(x.shape[each] for each in axes), x, "axis")
    others = tuple(each for each in range(x.ndim) if each not in axes)
    affine = {name: views.insert_axes(each, others) for name, each in affine.items()}
    result = float_result(x, *affine.values())
    held = value_dtype(result)
    operands = {"x0": x}
    if centres:
        operands["centre"] = reductions.mean(x, axes, True, held)
    count = math.prod(x.shape[each] for each in axes)
    squares = apply(SQUARE, _deviation(held, operands))
    operands["factor"] = _inverse_root(function, squares, axes, count, eps, operands)
    return _scaled(function, result, operands | affine)


@composed
def group_norm(
    x: A, groups: int, weight: A | None, bias: A | None, eps: float, layout: str | None
) -> A:
    """Normalise each group of channels of each image."""
    function = "group_norm"
    rank = 0 if x.ndim == 2 and layout is None else geometry.spatial_rank(function, x.shape)
    channels_first = rank > 0 and geometry.is_channels_first(function, layout, rank)
    given = real_values(function, "x", x)
    x = geometry.channels_to_last(given) if channels_first else given
    images, *image, channels = x.shape
    if groups < 1 or channels % groups:
        raise ValueError(
            f"group_norm: groups={groups} must divide the {channels} channels of x, which has "
            f"shape {given.shape} and its channels {'first' if channels_first else 'last'}"
        )
    affine = _affine(function, weight, bias, (channels,), given, "the channels")
    result = float_result(x, *affine.values())
    held = value_dtype(result)
    # Each channel is summed alone first, so that the passes over `x` have long rows in any layout.
    pixels, total = tuple(range(1, rank + 1)), variable("x0", held)
    grouped = (images, groups, channels // groups)
    count = math.prod(image) * grouped[2]

    def by_channel(each_group: A) -> A:
        spread = copying.copy(views.broadcast_to(function, each_group, grouped))
        return views.reshape(function, spread, (images, *(1,) * rank, channels))

    def sums_of(load: Expression) -> dict[str, Any]:
        fold = plain_fold(ADD, held, 0)
        sums = reductions.reduce(function, fold, load, pixels, False, held, None, **operands)
        return {"x0": views.reshape(function, sums, grouped)}

    operands = {"x0": x}
    sums = sums_of(_deviation(held, operands))
    operands["centre"] = by_channel(_mean(function, total, count, sums))
    sums = sums_of(apply(SQUARE, _deviation(held, operands)))
    operands["factor"] = by_channel(_inverse_root(function, total, (2,), count, eps, sums))
    out = _scaled(function, result, operands | affine)
    return geometry.channels_to_first(out) if channels_first else out


def _affine(
    function: str, weight: A | None, bias: A | None, shape: Shape, x: Array, where: str
) -> dict[str, A]:
    """Return those of the two that are given, which must have `shape`."""
    given = {name: each for name, each in (("weight", weight), ("bias", bias)) if each is not None}
    for name, each in given.items():
        if each.shape != shape:
            raise ValueError(
                f"{function}: {name} must have shape {shape}, that of x {x.shape} along {where}, "
                f"not {each.shape}"
            )
    return {name: real_values(function, name, each) for name, each in given.items()}


def _deviation(held: DType, operands: dict[str, Any]) -> Expression:
    value = variables(held, operands)
    return apply(SUBTRACT, value["x0"], value["centre"]) if "centre" in value else value["x0"]


def _mean(function: str, load: Expression, count: int, operands: dict[str, Any]) -> Any:
    """Return the sums of `load` along the last of three axes, over `count`."""
    held = load.dtype
    finish = apply(DIVIDE, variable("total", held), variable("divisor", held))
    fold, divisor = plain_fold(ADD, held, 0), kernel_scalar(function, count, held)
    return reductions.reduce(
        function, fold, load, (2,), True, held, finish, **operands, divisor=divisor
    )


def _inverse_root(
    function: str, load: Expression, axes: Shape, count: int, eps: float, operands: dict[str, Any]
) -> Any:
    """Return 1 / sqrt(sum(load) / count + eps)."""
    held = load.dtype
    scalars = {"divisor": count, "eps": eps}
    given = {name: kernel_scalar(function, value, held) for name, value in scalars.items()}
    finish = apply(_INVERSE_ROOT, variable("total", held), *variables(held, given).values())
    fold = plain_fold(ADD, held, 0)
    return reductions.reduce(function, fold, load, axes, True, held, finish, **operands, **given)


def _scaled(function: str, result: DType, operands: dict[str, A]) -> A:
    """Return (x0 - centre) * factor * weight + bias, leaving out what `operands` lacks."""
    held, x = value_dtype(result), operands["x0"]
    named = variables(held, operands)
    value = _deviation(held, operands)
    for name, op in (("factor", MULTIPLY), ("weight", MULTIPLY), ("bias", ADD)):
        value = apply(op, value, named[name]) if name in named else value
    out = x._allocate(x._device, dense_like([x._layout], x.shape, result))
    evaluate(function, value, out, **operands)
    return out
