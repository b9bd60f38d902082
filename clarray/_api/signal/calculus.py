"""Interpolating, differentiating and integrating sampled functions."""

from typing import Any

from clarray._api.core.operands import beside, flat, real_values, values_of
from clarray._api.shape.manipulation import concat, stack
from clarray._array import CLArray
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core import copying, orders
from clarray._ops.core.promotion import default_float, floating, promote
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.reduce import histograms
from clarray._ops.shape import views
from clarray._ops.sort import sorting
from clarray._types.layout import Axes, to_axes, to_axis, to_real
from clarray._types.records import record_of

_SLOPE = ScalarOp(
    "slope", ("x", "y", "run"), real="DIVIDED(x - y, run)", complex="complex_divide(x - y, run)"
)


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: float | None = None
) -> CLArray:
    """Return the heights at `x` of the lines that join the points (`xp`, `fp`).

    `xp` must rise, unless there is a `period`. Beyond it the heights are `left` and `right`, or
    else those at its ends.
    """
    places, edges, heights = real_values("interp", x, xp, fp)
    if edges.ndim != 1 or edges.shape != heights.shape or edges.size == 0:
        raise ValueError(
            "interp: xp and fp must be vectors of one length that are not empty, not shapes "
            f"{edges.shape} and {heights.shape}"
        )
    if record_of(places.dtype).is_complex or record_of(edges.dtype).is_complex:
        raise TypeError(f"interp: x and xp must be real, not {places.dtype} and {edges.dtype}")
    real = default_float(places.device)
    dtype = promote(places.device, real, heights.dtype)
    points, edges = flat(copying.cast(places, real)), copying.cast(edges, real)
    heights = copying.cast(heights, dtype)
    if period is not None:
        turn = abs(to_real("interp", "period", period))
        if turn == 0:
            raise ValueError("interp: period must not be zero")
        points, (edges, order) = points % turn, sorting.sort_with_order(edges % turn)
        edges = concat([edges[-1:] - turn, edges, edges[:1] + turn])
        heights = heights[concat([order[-1:], order, order[:1]])]
    ends = [
        heights[end] if given is None else beside("interp", heights, given).reshape(())
        for end, given in ((0, left), (-1, right))
    ]
    beyond = copying.cast(stack(ends), dtype)
    if dtype == real:
        return (
            histograms.interpolate(points, edges, heights, beyond)
            .reshape(places.shape)
            ._as_result()
        )
    out = copying.empty(CLArray, points.shape, dtype, points.device)
    for part in (parts.real_part, parts.imaginary_part):
        part(out)[...] = histograms.interpolate(points, edges, part(heights), part(beyond))
    return out.reshape(places.shape)._as_result()


def gradient(f: Any, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """Return the derivative along each axis, by central differences; for one axis, not in a tuple.

    `varargs` is one spacing for all the axes, or a spacing or the coordinates for each.
    """
    x = values_of("gradient", f)
    axes = to_axes("gradient", axis, x.ndim)
    if record_of(x.dtype).is_bool:
        raise TypeError("gradient is not defined for bool")
    if edge_order not in (1, 2):
        raise ValueError(f"gradient: edge_order must be 1 or 2, not {edge_order!r}")
    spacings = [y if type(y) in (int, float) else beside("gradient", x, y) for y in varargs or [1]]
    if len(spacings) == 1 and getattr(spacings[0], "ndim", 0) == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: {len(varargs)} spacings do not suit {len(axes)} axes")
    x = copying.cast(x, floating(x.dtype, x.device))
    results = [_derivative(x, *pair, edge_order) for pair in zip(axes, spacings, strict=True)]
    return results[0] if len(results) == 1 else tuple(results)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> CLArray:
    """Integrate along `axis` by the trapezoidal rule, over coordinates `x` or steps of `dx`."""
    heights = values_of("trapezoid", y)
    along = to_axis("trapezoid", axis, heights.ndim)
    if x is None:
        widths = dx if type(dx) in (int, float) else beside("trapezoid", heights, dx)
    else:
        places = beside("trapezoid", heights, x)
        if places.ndim == 1:
            widths = (places[1:] - places[:-1])[(..., *[None] * (heights.ndim - 1 - along))]
        else:
            later, earlier = _neighbours(places, to_axis("trapezoid", axis, places.ndim))
            widths = later - earlier
    later, earlier = _neighbours(heights, along)
    areas = widths * (later + earlier)
    # Halving first keeps integers from overflowing in the sum, and float16 too.
    is_wide = record_of(areas.dtype).is_inexact and not record_of(areas.dtype).is_narrow_float
    return areas.sum(axis) / 2 if is_wide else (areas / 2).sum(axis)


def _neighbours(x: CLArray, axis: int) -> tuple[CLArray, CLArray]:
    before = (slice(None),) * axis
    return x[(*before, slice(1, None))], x[(*before, slice(-1))]


def _derivative(x: CLArray, axis: int, spacing: Any, edge_order: int) -> CLArray:
    length = x.shape[axis]
    if length <= edge_order:
        raise ValueError(
            f"gradient: edge_order {edge_order} needs more elements than axis {axis} of shape "
            f"{x.shape} has"
        )
    result = orders.empty_like(x, "K")
    f, out = (views.moveaxis("gradient", y, axis, -1) for y in (x, result))
    inner = out[..., 1:-1]
    if getattr(spacing, "ndim", 0) == 0:
        elementwise(CLArray, _SLOPE, f[..., 2:], f[..., :-2], 2.0 * spacing, out=inner)
        steps = [(spacing, spacing)] * 2
    else:
        if spacing.shape != (length,):
            raise ValueError(
                f"gradient: coordinates of shape {spacing.shape} do not suit {length} elements"
            )
        places = copying.cast(spacing, floating(spacing.dtype, x.device))
        gaps = places[1:] - places[:-1]
        # The slope of a parabola weights the slope of each chord by the length of the other.
        back, ahead = gaps[:-1], gaps[1:]
        rising = elementwise(CLArray, _SLOPE, f[..., 1:], f[..., :-1], gaps)
        inner[...] = (rising[..., :-1] * ahead + rising[..., 1:] * back) / (back + ahead)
        steps = [(gaps[0], gaps[1 % len(gaps)]), (gaps[-1], gaps[-2 % len(gaps)])]
    for (end, inward), (near, far) in zip(((0, 1), (-1, -1)), steps, strict=True):
        slope = (f[..., end + inward] - f[..., end]) / near * inward
        if edge_order == 2:
            further = (f[..., end + 2 * inward] - f[..., end + inward]) / far * inward
            slope = slope - (further - slope) * (near / (near + far))
        out[..., end] = slope
    return result
