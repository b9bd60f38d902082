"""Checking the arguments that describe sliding windows and image layouts."""

from typing import Any

from clarray._kernels.conv.windows import Windows
from clarray._ops.core.base import A
from clarray._ops.shape import views
from clarray._types.layout import Shape, ceil_div, to_integers

_SPATIAL_NAMES = {1: "W", 2: "HW", 3: "DHW"}
_LARGEST_STEP = 2**31 - 1


def per_axis(function: str, name: str, value: Any, rank: int, least: int = 1) -> Shape:
    """Return an integer, or one for each spatial axis, as one for each."""
    values = to_integers(function, name, value)
    if len(values) not in (1, rank) or not all(least <= each <= _LARGEST_STEP for each in values):
        raise ValueError(
            f"{function}: {name} must be one integer or {rank}, from {least} to {_LARGEST_STEP}, "
            f"not {value!r}"
        )
    return values if len(values) == rank else values * rank


def make_windows(
    function: str,
    image: Shape,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    rounding: str = "floor",
    *,
    named_padding: bool = True,
) -> Windows:
    """Check the arguments against the spatial shape `image`, and count the windows."""
    rank = len(image)
    kernel = per_axis(function, "the kernel size", kernel_size, rank)
    strides = per_axis(function, "stride", stride, rank)
    dilations = per_axis(function, "dilation", dilation, rank)
    if rounding not in ("floor", "ceil", "ceil_mode"):
        raise ValueError(
            f'{function}: rounding must be "floor", "ceil" or "ceil_mode", not {rounding!r}'
        )
    spans = [gap * (size - 1) + 1 for size, gap in zip(kernel, dilations, strict=True)]
    if not isinstance(padding, str):
        pads = padding_pairs(function, padding, rank)
    elif named_padding and padding in ("same", "valid"):
        axes = zip(image, spans, strides, strict=True)
        pads = [_same_padding(*axis) if padding == "same" else (0, 0) for axis in axes]
        # "same" has fixed the number of windows; rounding up could only add one that is too many.
        rounding = "floor" if padding == "same" else rounding
    else:
        names = ', "same" or "valid"' if named_padding else ""
        raise ValueError(f"{function}: padding must be integers{names}, not {padding!r}")
    counts, afters = [], []
    for size, span, step, pad in zip(image, spans, strides, pads, strict=True):
        room = size + sum(pad) - span
        if room < 0:
            raise ValueError(
                f"{function}: a kernel of size {kernel} with dilation {dilations} does not fit "
                f"in spatial shape {image} with padding {tuple(pads)}"
            )
        steps = room // step if rounding == "floor" else ceil_div(room, step)
        # ONNX and PyTorch drop a last window that starts after the image.
        if rounding == "ceil_mode" and steps > 0 and steps * step >= pad[0] + size:
            steps -= 1
        counts.append(steps + 1)
        afters.append(pad[1] if rounding == "ceil_mode" else pad[1] + max(steps * step - room, 0))
    befores = tuple(pad[0] for pad in pads)
    return Windows(image, kernel, strides, dilations, befores, tuple(afters), tuple(counts))


def _same_padding(size: int, span: int, stride: int) -> Shape:
    """Pad for ceil(size / stride) windows; an odd pixel goes after the image."""
    total = max((ceil_div(size, stride) - 1) * stride + span - size, 0)
    return total // 2, total - total // 2


def padding_pairs(function: str, padding: Any, rank: int) -> list[Shape]:
    """Return the padding before and after each spatial axis."""
    entries = padding.tolist() if hasattr(padding, "tolist") else padding
    if not isinstance(entries, list | tuple):
        entries = [entries] * rank
    if len(entries) != rank:
        raise ValueError(
            f"{function}: padding must be an integer, or have an integer or a (before, after) pair "
            f"for each of the {rank} spatial axes, not {padding!r}"
        )
    return [per_axis(function, "the padding of an axis", entry, 2, least=0) for entry in entries]


def is_channels_first(function: str, layout: str | None, rank: int) -> bool:
    """Read a layout name, such as "NHWC" or "NCHW"; None means channels last."""
    last, first = f"N{_SPATIAL_NAMES[rank]}C", f"NC{_SPATIAL_NAMES[rank]}"
    if layout not in (None, last, first):
        raise ValueError(f'{function}: layout must be "{last}" or "{first}", not {layout!r}')
    return layout == first


def spatial_rank(function: str, shape: Shape) -> int:
    """Return how many spatial axes a batch of images of `shape` has."""
    if len(shape) - 2 not in _SPATIAL_NAMES:
        raise ValueError(
            f"{function}: needs a batch axis, a channel axis and 1 to 3 spatial axes, "
            f"not shape {shape}"
        )
    return len(shape) - 2


def channels_to_last(x: A) -> A:
    """Return the view (N, ..., C) of (N, C, ...)."""
    return views.permute(x, (0, *range(2, x.ndim), 1))


def channels_to_first(x: A) -> A:
    """Return the view (N, C, ...) of (N, ..., C)."""
    return views.permute(x, (0, x.ndim - 1, *range(1, x.ndim - 1)))


def in_five_axes(x: A) -> A:
    """Return the view (N, D, H, W, C) of channels-last images with fewer spatial axes."""
    return views.insert_axes(x, tuple(range(1, 6 - x.ndim)))
