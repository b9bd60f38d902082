"""conv_transpose1d, conv_transpose2d and conv_transpose3d, as forward convolutions.

Along an axis, pixel i and tap t meet in output i * stride + t * dilation. Outputs that are a stride
apart form a *phase*, and use the same few taps. So a phase is a convolution of the input with those
taps, and no zero is ever multiplied. Phases that are alike share one, as its filters.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from clarray._kernels.codegen.expression import variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.gemm.gemm_problem import Method
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import derived
from clarray._ops.nn import windows as geometry
from clarray._ops.nn.conv import conv
from clarray._ops.shape import views
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DTypeLike, bits_dtype
from clarray._types.layout import Layout, Shape, ceil_div, dense, to_integer, to_shape

_GIVEN = "x of shape {} and w of shape {} in layout {}"
_CHANNELS_LAST = {1: "NWC", 2: "NHWC", 3: "NDHWC"}
# Depthwise filters have a quicker kernel, which is worth a launch for each of so many phases.
_MOST_SEPARATE_PHASES = 16


class _Phases(NamedTuple):
    """Neighbouring phases of one axis that read the same pixels."""

    # Phase n starts at tap `first + n`, and has `taps` of them, `tap_step` apart.
    first: int
    number: int
    taps: int
    tap_step: int
    # The dilation of their convolution, the pixels that it reads, and the padding of those.
    dilation: int
    start: int
    length: int
    padding: tuple[int, int]
    # Where the first phase's outputs begin, and how many each has.
    output: int
    outputs: int


@remembered
def conv_transpose(
    function: str,
    method: Method,
    rank: int,
    x: A,
    w: A,
    bias: A | None,
    channel_scales: A | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: int,
    activation: Any,
    layout: str,
    out_dtype: DTypeLike,
) -> A:
    """Return the transposed convolution. `method` only keeps the two precisions' plans apart."""
    channels_first = geometry.is_channels_first(function, layout, rank)
    groups = to_integer(function, "groups", groups)
    given = functools.partial(_GIVEN.format, x.shape, w.shape, layout)
    if x.ndim != rank + 2 or w.ndim != rank + 2:
        raise ValueError(f"{function}: x and w need {rank + 2} axes each, not {given()}")
    x = geometry.channels_to_last(x) if channels_first else x
    w = _grouped(function, w, x.shape[-1], groups, channels_first, given)
    kernel, filters = (
        geometry.per_axis(function, "the kernel size", w.shape[:rank], rank),
        groups * w.shape[-1],
    )
    vectors = {"bias": bias, "channel_scales": channel_scales}
    for name, vector in vectors.items():
        if vector is not None and vector.shape != (filters,):
            raise ValueError(f"{function}: {name} must have shape ({filters},), not {vector.shape}")
    strides = geometry.per_axis(function, "stride", stride, rank)
    dilations = geometry.per_axis(function, "dilation", dilation, rank)
    extras = geometry.per_axis(function, "output_padding", output_padding, rank, least=0)
    spans = [gap * (size - 1) + 1 for size, gap in zip(kernel, dilations, strict=True)]
    pads = _padding(function, padding, spans, strides)
    axes = zip(x.shape[1:-1], strides, spans, pads, extras, strict=True)
    image = tuple((n - 1) * step + span - sum(pad) + extra for n, step, span, pad, extra in axes)
    if min(image) < 0:
        raise ValueError(
            f"{function}: padding {padding!r} leaves a result of size {image} for {given()}"
        )
    shape = to_shape(function, (x.shape[0], *image, filters))

    def convolve(x: A, w: A, phases: int, pads: Any, dilations: Any) -> A:
        repeated = (_for_each_phase(function, each, groups, phases) for each in vectors.values())
        options = (1, pads, dilations, "floor", _CHANNELS_LAST[rank], groups, activation, out_dtype)
        return conv(function, rank, type(x), x, w, *repeated, *options)

    is_depthwise = groups == filters == x.shape[-1] > 1
    merges = not is_depthwise or math.prod(strides) > _MOST_SEPARATE_PHASES
    sides = zip(x.shape[1:-1], kernel, strides, dilations, pads, image, strict=True)
    runs = [[*_phases(merges, *side)] for side in sides]
    out = None
    if 0 in shape or math.prod(
        sum(x.number * x.outputs for x in each) for each in runs
    ) < math.prod(image):
        # Outputs that no tap reaches are those of a pixel with no channels.
        nothing = copying.empty(type(x), (1, *(1,) * rank, 0), x.dtype, x._device)
        no_taps = copying.empty(type(x), (*(1,) * rank, 0, filters), w.dtype, x._device)
        blank = convolve(nothing, no_taps, 1, 0, 1)
        out = copying.copy(views.broadcast_to(function, blank, shape))
    for chosen in itertools.product(*runs) if 0 not in shape else ():
        pixels = x
        for axis, each in enumerate(chosen, 1):
            pixels = views.narrow(pixels, axis, each.start, each.length)
        phases = math.prod(each.number for each in chosen)
        pads, gaps = [each.padding for each in chosen], [each.dilation for each in chosen]
        part = convolve(pixels, _filters(w, chosen), phases, pads, gaps)
        if part.shape == shape and phases == 1:
            out = part
        else:
            out = copying.empty(type(x), shape, part.dtype, x._device) if out is None else out
            _interleave(function, out, part, chosen, strides, dilations, groups)
    assert out is not None
    return geometry.channels_to_first(out) if channels_first else out


def _grouped(
    function: str, w: A, channels: int, groups: int, first: bool, given: Callable[[], str]
) -> A:
    """Return the view (*kernel, Cin / groups, groups, Cout / groups) of the filters."""
    whole = w.shape[0] if first else w.shape[-1]
    if groups < 1 or whole % groups or channels != (whole if first else groups * w.shape[-2]):
        wanted = "(Cin, Cout / groups, *kernel)" if first else "(*kernel, Cin / groups, Cout)"
        raise ValueError(
            f"{function}: with groups={groups}, w needs the shape {wanted}, where x has Cin "
            f"channels; they are {given()}"
        )
    if not first:
        return views.reshape(function, w, (*w.shape[:-1], groups, whole // groups))
    w = views.reshape(function, w, (groups, whole // groups, *w.shape[1:]))
    return views.permute(w, (*range(3, w.ndim), 1, 0, 2))


def _padding(function: str, padding: Any, spans: list[int], strides: Shape) -> list[Shape]:
    """Return what is cut from each end of each axis. A negative amount adds outputs."""
    if not isinstance(padding, str):
        return geometry.padding_pairs(function, padding, len(spans))
    if padding not in ("same", "valid"):
        raise ValueError(
            f'{function}: padding must be integers, "same" or "valid", not {padding!r}'
        )
    totals = [
        (span - step) * (padding == "same") for span, step in zip(spans, strides, strict=True)
    ]
    return [(max(total, 0) // 2, total - max(total, 0) // 2) for total in totals]


def _phases(
    merges: bool, length: int, kernel: int, stride: int, dilation: int, pad: Shape, size: int
) -> Iterator[_Phases]:
    """Yield the phases of an axis that some tap reaches; if it `merges`, alike ones together."""
    common = math.gcd(stride, dilation)
    tap_step, gap = stride // common, dilation // common

    def reach(first: int) -> tuple[int, int, int, int]:
        """Return a phase's taps, and the range of n for its outputs n * stride + shift."""
        taps, shift = ceil_div(kernel - first, tap_step), first * dilation - pad[0]
        end = min(length + (taps - 1) * gap, ceil_div(size - shift, stride))
        return taps, max(0, ceil_div(-shift, stride)), end, 0 if merges else first

    for (taps, begin, end, _), alike in itertools.groupby(range(min(tap_step, kernel)), reach):
        if length and begin < end:
            first, *others = alike
            low = begin - (taps - 1) * gap
            start, stop = max(low, 0), min(end, length)
            output = begin * stride + first * dilation - pad[0]
            pixels = (gap, start, stop - start, (start - low, end - stop))
            yield _Phases(first, 1 + len(others), taps, tap_step, *pixels, output, end - begin)


def _filters(w: A, chosen: tuple[_Phases, ...]) -> A:
    """Return the forward filters, whose last axis counts groups, then phases, then channels."""
    rank, shape, steps = len(chosen), w.shape, w._layout.strides
    axes = [*zip(chosen, steps, strict=False)]
    last = sum((x.first + (x.taps - 1) * x.tap_step) * step for x, step in axes)
    flipped = w._view(
        (*(x.taps for x in chosen), *shape[rank:-1], *(x.number for x in chosen), shape[-1]),
        (*(-x.tap_step * step for x, step in axes), *steps[rank:-1], *steps[:rank], steps[-1]),
        w._offset + last,
    )
    merged = (*flipped.shape[: rank + 1], math.prod(flipped.shape[rank + 1 :]))
    return _kept_copy(flipped, merged)


def _for_each_phase(function: str, vector: A | None, groups: int, phases: int) -> A | None:
    if vector is None or phases == 1:
        return vector
    each = vector.size // groups
    grouped = views.reshape(function, vector, (groups, 1, each))
    spread = views.broadcast_to(function, grouped, (groups, phases, each))
    return _kept_copy(spread, (phases * vector.size,))


def _kept_copy(weights: A, shape: Shape) -> A:
    """Return a copy with another shape, which later calls share until the weights are written."""
    plan = _plan_copy(weights._device._traits, weights._layout)
    return derived(plan, {"x0": weights}, dense(shape, weights.dtype))


@cached
def _plan_copy(traits: Traits, x: Layout) -> Plan:
    bits = x._replace(dtype=bits_dtype(x.dtype))
    out = dense(x.shape, bits.dtype)
    return plan_elementwise(traits, variable("x0", bits.dtype), {"x0": bits}, out, "copy")


def _interleave(
    function: str,
    out: A,
    part: A,
    chosen: tuple[_Phases, ...],
    strides: Shape,
    dilations: Shape,
    groups: int,
) -> None:
    """Copy the channels of `part` to the pixels of `out` that their phases stand for."""
    between_images, *steps, _ = out._layout.strides
    each = out.shape[-1] // groups
    scaled = functools.partial(map, operator.mul, steps)
    target = out._view(
        (*part.shape[:-1], groups, *(x.number for x in chosen), each),
        (between_images, *scaled(strides), each, *scaled(dilations), 1),
        sum(scaled(x.output for x in chosen)),
    )
    copying.transfer(target, views.reshape(function, part, target.shape))
