"""How a CPU's product kernel can read an image without gathering each window."""

import math
from typing import NamedTuple

from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.planning import Params
from clarray._kernels.conv.windows import Windows
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div, merge_axes, round_up

DEPTHWISE_TILING = Tiling(bytes=8, rows=264, columns=128, depth=128, item_rows=8, item_columns=1)
PATCH_BYTES = 512 << 10
# A copy may write up to one vector too far.
_MARGIN = 16
# Smaller tiles would pack the weights too often.
_LEAST_PATCH_ROWS = 72
_LEAST_DEPTHWISE_CHANNELS = 32
# A depthwise filter does so little with each copied element that it must meet it this often.
_LEAST_USES = 2
# Less is not worth another program.
_LEAST_WORK = 1 << 19


class Patch(NamedTuple):
    """The layout of a tile's copy of the image, in elements: see conv_cpu_patch.h."""

    line: int
    sheet: int
    size: int
    cuts_lines: bool

    def params(self) -> Params:
        """Return it as kernel parameters."""
        return {"patch_line": self.line, "patch_sheet": self.sheet, "cuts_lines": self.cuts_lines}


def patch_of(windows: Windows, channels: int, rows: int) -> Patch:
    """Return a patch with room for any `rows` consecutive windows."""
    (_, down, along), (_, height, width) = windows.stride, windows.counts
    _, tall, wide = (
        (size - 1) * gap + 1 for size, gap in zip(windows.kernel, windows.dilation, strict=True)
    )
    if width > rows:
        lines = 2 * tall
    else:
        met = ceil_div(rows - 1, width) + 1
        sheets = ceil_div(met - 1, height) + 1
        lines = met * down + sheets * max(tall - down, 0)
    line = ((min(width, rows) - 1) * along + wide) * channels
    sheet = lines * line + _MARGIN
    return Patch(line, sheet, windows.kernel[0] * sheet, width > rows)


def rows_for_patch(windows: Windows, channels: int, itemsize: int, most: int, strip: int) -> int:
    """Return the most rows of a tile whose patch fits, or 0 if gathering would be as quick."""
    for rows in range(most, _LEAST_PATCH_ROWS - 1, -2 * strip):
        size = patch_of(windows, channels, rows).size
        if size * itemsize <= PATCH_BYTES:
            return rows if size < rows * windows.taps * channels else 0
    return 0


def depthwise_tile(
    traits: Traits, windows: Windows, image: Layout, accumulator: DType
) -> tuple[int, int] | None:
    """Return the channels and windows of a tile, if conv_cpu_depthwise.cl suits an `image`."""
    tiling, channels = DEPTHWISE_TILING, image.shape[-1]
    work = image.shape[0] * math.prod(windows.counts) * windows.taps * channels
    if not traits.is_cpu or channels < 2 or windows.taps > tiling.depth or work < _LEAST_WORK:
        return None
    most = tiling.columns
    while most >= _LEAST_DEPTHWISE_CHANNELS:
        even = ceil_div(channels, ceil_div(channels, most))
        even = min(channels, round_up(even, _LEAST_DEPTHWISE_CHANNELS // 2))
        rows = rows_for_patch(windows, even, accumulator.itemsize, tiling.rows, tiling.item_rows)
        if rows:
            pays = patch_of(windows, even, rows).size * _LEAST_USES <= rows * windows.taps * even
            return (even, rows) if pays else None
        most //= 2
    return None


def as_depthwise(problem: Problem) -> Problem | None:
    """Return groups of one channel and one filter as the columns of one product, if it has such."""
    nest, image = problem.nest, problem.image
    if image is None or image.shape[-1] != 1 or nest.shape[COLUMNS] != 1:
        return None
    return problem._replace(
        nest=nest.reordered([DEPTH + 1, ROWS, DEPTH]),
        image=image._replace(shape=(*image.shape[:-1], problem.batches)),
    )


def as_matrix(problem: Problem) -> Problem:
    """Return a convolution whose windows are single, evenly spaced pixels as a plain product."""
    image, windows = problem.image, problem.windows
    if image is None or windows is None or windows.taps > 1 or any(windows.before):
        return problem
    if any(covered > size for covered, size in zip(windows.covered, windows.image, strict=True)):
        return problem
    steps = (a * b for a, b in zip(windows.stride, image.strides[1:4], strict=True))
    shape, strides = (image.shape[0], *windows.counts), (image.strides[0], *steps)
    (pixels,) = merge_axes([image._replace(shape=shape, strides=strides)])
    if len(pixels.shape) != 1:
        return problem
    layouts = dict(problem.nest.layouts)
    for name in problem.arrays_of("a"):
        own = list(layouts[name].strides)
        if name == "a" or own[DEPTH]:
            own[ROWS], own[DEPTH] = pixels.strides[0], image.strides[-1]
        layouts[name] = layouts[name]._replace(strides=tuple(own))
    return problem._replace(
        nest=Nest(layouts),
        params={name: value for name, value in problem.params.items() if name.endswith("_zero")},
        image=None,
        windows=None,
    )
