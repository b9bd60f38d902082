"""Padding. A `line` is a view whose first axis has `size` elements, and then a border to set."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clarray._api.creation.arrays import arange
from clarray._api.elementwise import standard as elementwise
from clarray._api.indexing.searching import where
from clarray._api.reduce.quantiles import median
from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.host import as_array
from clarray._ops.core.promotion import default_float
from clarray._ops.core.remembering import remembered
from clarray._ops.shape import padding, views
from clarray._types.layout import to_axis
from clarray._types.records import record_of
from clarray._types.sizes import Size

_STATISTICS: dict[str, Callable[..., CLArray]] = {
    "maximum": CLArray.max,
    "mean": CLArray.mean,
    "median": median,
    "minimum": CLArray.min,
}


def pad(
    array: Any,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: Any = None,
    end_values: Any = None,
    stat_length: Any = None,
    reflect_type: str | None = None,
    **kwargs: Any,
) -> CLArray:
    """Return `array` with a border, in any mode of `numpy.pad` and with its keywords.

    `pad_width`, `constant_values`, `end_values` and `stat_length` are each a number, a (before,
    after) pair, or a pair for each axis. `pad_width` may also map axes to widths. A constant is a
    value and not a code, so 0 pads a quantized array with its zero point. `kwargs` are for a
    `mode` that is a function.
    """
    named = {
        "constant_values": constant_values,
        "end_values": end_values,
        "stat_length": stat_length,
        "reflect_type": reflect_type,
    }
    kwargs |= {name: value for name, value in named.items() if value is not None}
    x = as_array("pad", CLArray, array)
    widths = _widths(pad_width, x.ndim)
    if callable(mode):
        return _by_function(x, widths, mode, kwargs)
    if mode not in _MODES:
        raise ValueError(f"pad: mode {mode!r} is not one of {', '.join(map(repr, _MODES))}")
    _, keyword, default = _MODES[mode]
    if unused := [name for name in kwargs if name != keyword and kwargs[name] is not None]:
        raise ValueError(f"pad: {unused[0]} has no use in mode {mode!r}")
    given = kwargs.get(keyword)
    settings = _pairs(keyword, default if given is None else given, x.ndim).tolist()
    for axis, size in enumerate(x.shape):
        if size == 0 and any(widths[axis]) and mode not in ("constant", "empty"):
            raise ValueError(f"pad: mode {mode!r} cannot extend axis {axis} of shape {x.shape}")
    return _padded(x, widths, mode, settings)


@remembered
def _padded(x: CLArray, widths: list[list[int]], mode: str, settings: list[Any]) -> CLArray:
    out, extend = padding.framed(x, widths), _MODES[mode][0]
    if extend is not None and out.size:
        for axis, side, line, size in padding.sides(out, widths):
            extend(line, size, settings[axis][side])
    return out


def _widths(pad_width: Any, rank: int) -> list[list[int]]:
    if type(pad_width) is list and [*map(_is_width_pair, pad_width)] == [True] * rank:
        return [*map(list, pad_width)]
    if isinstance(pad_width, dict):
        named = {to_axis("pad", axis, rank): width for axis, width in pad_width.items()}
        pad_width = [_pairs("pad_width", named.get(axis, 0), 1)[0] for axis in range(rank)]
    given = _pairs("pad_width", pad_width, rank)
    if not record_of(given.dtype).is_integer:
        raise TypeError(f"pad: pad_width must be integers, not {pad_width!r}")
    if (given < 0).any():
        raise ValueError(f"pad: pad_width {pad_width!r} has a negative width")
    return given.tolist() if rank else []


def _is_width_pair(pair: Any) -> bool:
    is_pair = type(pair) is tuple and len(pair) == 2
    return is_pair and all(type(width) in (int, Size) and width >= 0 for width in pair)


def _pairs(what: str, given: Any, rank: int) -> Any:
    try:
        return np.broadcast_to(np.asarray(given), (rank, 2) if rank else np.shape(given))
    except ValueError:
        raise ValueError(
            f"pad: {what} must be a number, a (before, after) pair, or a pair for each of the "
            f"{rank} axes, not {given!r}"
        ) from None


def _by_function(x: CLArray, widths: list[list[int]], fill: Any, options: Any) -> CLArray:
    out = padding.with_zeros(x, widths)
    for axis, pair in enumerate(widths):
        lines = views.moveaxis("pad", out, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            fill(lines[index], tuple(pair), axis, options)
    return out


def _set(border: CLArray, value: Any) -> None:
    """Do `border[...] = value`, but if possible so that what reads the result can fuse with it."""
    if isinstance(value, CLArray) and value.dtype == border.dtype:
        copying.transfer(border, value)
    elif type(value) in (bool, int, float):
        copying.fill("pad", border, value)
    else:
        border[...] = value


def _constant(line: CLArray, size: int, value: Any) -> None:
    _set(line[size:], value)


def _edge(line: CLArray, size: int, _: None = None) -> None:
    _set(line[size:], line[size - 1 : size])


def _wrap(line: CLArray, size: int, _: None) -> None:
    while size < line.shape[0]:
        _set(line[size : 2 * size], line[: min(size, line.shape[0] - size)])
        size *= 2


def _mirror(skipped: int, line: CLArray, size: int, kind: str) -> None:
    """Mirror all that is set, but for `skipped` elements at the edge, until the line is full."""
    if kind not in ("even", "odd"):
        raise ValueError(f'pad: reflect_type must be "even" or "odd", not {kind!r}')
    if size == 1:
        _edge(line, size)
        return
    while size < line.shape[0]:
        image = line[: size - skipped][::-1][: line.shape[0] - size]
        if kind == "odd":
            image = 2 * copying.dequantized(line[size - 1 : size]) - copying.dequantized(image)
        _set(line[size : size + image.shape[0]], image)
        size += image.shape[0]


def _ramp(line: CLArray, size: int, end: Any) -> None:
    width, is_whole = line.shape[0] - size, record_of(line.dtype).is_whole
    edge = copying.dequantized(line[size - 1 : size])
    rise = (edge.astype(default_float(line.device)) if is_whole else edge) - end
    counts = (
        arange(width, device=line.device).astype(rise.dtype).reshape(-1, *[1] * (line.ndim - 1))
    )
    ramp = counts * (rise / width) + end
    if is_whole:
        # NumPy divides the counts instead if any ramp is level, and rounding down shows it.
        ramp = elementwise.floor(where(rise.all(), ramp, counts / width * rise + end))
    line[size:] = ramp[::-1]


def _statistic(mode: str, line: CLArray, size: int, length: int | None) -> None:
    if length is not None and length < 0:
        raise ValueError(f"pad: stat_length cannot be negative, as {length} is")
    start = 0 if length is None else max(size - round(length), 0)
    value = _STATISTICS[mode](line[start:size], 0)
    rounds = record_of(line.dtype).is_integer and record_of(value.dtype).is_float
    line[size:] = elementwise.round(value) if rounds else value


# What sets a border, the keyword that it takes, and the default of that.
_MODES: dict[str, tuple[Callable[[CLArray, int, Any], None] | None, str, Any]] = {
    "constant": (_constant, "constant_values", 0),
    "edge": (_edge, "", None),
    "empty": (None, "", None),
    "linear_ramp": (_ramp, "end_values", 0),
    "reflect": (functools.partial(_mirror, 1), "reflect_type", "even"),
    "symmetric": (functools.partial(_mirror, 0), "reflect_type", "even"),
    "wrap": (_wrap, "", None),
    **{mode: (functools.partial(_statistic, mode), "stat_length", None) for mode in _STATISTICS},
}
