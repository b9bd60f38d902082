"""layer_norm, rms_norm and group_norm: reductions and expressions, which the graph fuses."""

import math
from typing import Any

from clarray._kernels.codegen.expression import Expression, apply, constant, variable
from clarray._kernels.codegen.scalar_ops import ADD, MULTIPLY, SQUARE, SUBTRACT, ScalarOp
from clarray._kernels.reduce.reduce import Fold, plain_fold, plan_reduce
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.composing import composed
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.nn import windows as geometry
from clarray._ops.nn.operands import float_result, real_values, variables
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types.dtypes import DType, value_dtype
from clarray._types.layout import Axes, Shape, ceil_div, dense_like, to_axes

_INVERSE_ROOT = ScalarOp(
    "inverse_root", ("total", "count", "eps"), real="1.0 / sqrt(total / count + eps)"
)
_MEAN = ScalarOp("mean_of_sums", ("pivot", "sum", "count"), real="pivot + sum / count")
_VARIANCE = ScalarOp(
    "variance_of_sums", ("squares", "sum", "count"), real="(squares - sum / count * sum) / count"
)
_PIXELS_OVER_SAMPLE = 16
_LEAST_CPU_ROW = 128
_LEAST_CPU_LINES = 16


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
    images, channels = x.shape[0], x.shape[-1]
    if groups < 1 or channels % groups:
        raise ValueError(
            f"group_norm: groups={groups} must divide the {channels} channels of x, which has "
            f"shape {given.shape} and its channels {'first' if channels_first else 'last'}"
        )
    affine = _affine(function, weight, bias, (channels,), given, "the channels")
    result = float_result(x, *affine.values())
    # Each channel is summed alone first, so that the passes over `x` have long rows in any layout.
    line = _pixels_in_row(x)
    held, grouped = value_dtype(result), (images, line, groups, channels // groups)
    moments = _channel_moments(x if rank else views.insert_axes(x, (1,)), held, line > 1)
    mean, variance = (views.reshape(function, each, grouped) for each in moments)
    parts = {"x0": mean, "centre": reductions.mean(mean, (1, 3), True), "variance": variance}
    spread = apply(ADD, apply(SQUARE, _deviation(held, parts)), variable("variance", held))
    factor = _inverse_root(function, spread, (1, 3), line * grouped[3], eps, parts)
    out = _scaled(function, result, {"x0": x, **_per_channel(x, parts["centre"], factor, affine)})
    return geometry.channels_to_first(out) if channels_first else out


def _pixels_in_row(x: Array) -> int:
    """A CPU pays for each row, so a few channels are taken together with a line of pixels."""
    if not x._device._traits.is_cpu or x._layout.strides[-1] != 1 or x.shape[-1] >= _LEAST_CPU_ROW:
        return 1
    return max(x.shape[-2], 1) if math.prod(x.shape[1:-2]) >= _LEAST_CPU_LINES else 1


def _per_channel(x: A, centre: A, factor: A, affine: dict[str, A]) -> dict[str, A]:
    """Return one factor and one bias for each channel of each image, from those of the groups."""
    (images, _, groups, _), rank, channels = centre.shape, x.ndim - 2, x.shape[-1]
    function, held, grouped = "group_norm", centre.dtype, (groups, channels // groups)
    line, terms = _pixels_in_row(x), {"centre": centre, "factor": factor}
    terms |= {name: views.reshape(function, each, grouped) for name, each in affine.items()}
    named = variables(held, terms)
    scale = apply(MULTIPLY, named["factor"], named.get("weight", constant(1, held)))
    shift = apply(
        SUBTRACT, named.get("bias", constant(0, held)), apply(MULTIPLY, named["centre"], scale)
    )
    operands = {}
    for name, value in (("factor", scale), ("bias", shift)):
        each_channel = copying.empty(type(x), (images, line, *grouped), held, x._device)
        evaluate(function, value, each_channel, **terms)
        shape = (images, *(*(1,) * rank, line)[1:], channels)
        operands[name] = views.reshape(function, each_channel, shape)
    return operands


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


def _channel_moments(x: A, held: DType, keeps_line: bool) -> tuple[A, A]:
    """Return the mean and the variance over the pixels of channels-last images, in one reading.

    If it `keeps_line`, each place along the last axis of pixels has its own. Deviations are taken
    from the mean of a sample. If that is 1/n of the pixels, their mean square is at most n times
    the variance, which bounds what cancels.
    """
    pixels = tuple(range(1, x.ndim - 1 - keeps_line))
    long = (axis for axis in pixels if x.shape[axis] >= _PIXELS_OVER_SAMPLE)
    axis = next(long, max(pixels, key=x.shape.__getitem__))
    sample = views.narrow(x, axis, 0, ceil_div(x.shape[axis], _PIXELS_OVER_SAMPLE))
    pivot = reductions.mean(sample, pixels, True, held)
    sums, squares, mean, variance = (x._allocate(x._device, pivot._layout) for _ in range(4))
    operands = {"x0": x, "centre": pivot}
    plan = plan_reduce(
        x._device._traits,
        Fold("fold_moments.h", held, 0, partner=held),
        _deviation(held, operands),
        {name: each._layout.broadcast(x.shape) for name, each in operands.items()},
        pixels,
        {"out": pivot._layout, "partner": pivot._layout},
        "group_norm sums",
    )
    run(x._device, plan, {**operands, "out": sums, "partner": squares})
    count = kernel_scalar("group_norm", math.prod(x.shape[each] for each in pixels), held)
    for op, out, first in ((_MEAN, mean, pivot), (_VARIANCE, variance, squares)):
        given = {"x0": first, "x1": sums, "x2": count}
        evaluate("group_norm", apply(op, *variables(held, given).values()), out, **given)
    return mean, variance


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
