"""How a CPU's product kernel can read an image without gathering each window."""

from typing import NamedTuple

from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.planning import Params
from clarray._kernels.gemm.gemm_problem import DEPTH, ROWS, Problem
from clarray._types.layout import ceil_div, merge_axes

PATCH_BYTES = 512 << 10
# A copy may write up to one vector too far.
_MARGIN = 16
# Smaller tiles would pack the weights too often.
_LEAST_PATCH_ROWS = 72


class Patch(NamedTuple):
    """The layout of a tile's copy of the image, in elements: see conv_cpu_patch.h."""

    line: int
    sheet: int
    size: int
    cuts_lines: bool

    def params(self) -> Params:
        """Return it as kernel parameters."""
        return {"patch_line": self.line, "patch_sheet": self.sheet, "cuts_lines": self.cuts_lines}


def patch_of(problem: Problem, rows: int) -> Patch:
    """Return a patch with room for any `rows` consecutive windows."""
    image, windows = problem.image, problem.windows
    assert image is not None
    assert windows is not None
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
    line = ((min(width, rows) - 1) * along + wide) * image.shape[-1]
    sheet = lines * line + _MARGIN
    return Patch(line, sheet, windows.kernel[0] * sheet, width > rows)


def rows_for_patch(problem: Problem, most: int, strip: int, step: int, itemsize: int) -> int:
    """Return the most rows of a tile whose patch fits, or 0 if gathering would be as quick."""
    assert problem.image is not None
    shape = problem.nest.shape
    if problem.image.shape[-1] % step:
        return 0
    for rows in range(most, _LEAST_PATCH_ROWS - 1, -2 * strip):
        size = patch_of(problem, rows).size
        if size * itemsize <= PATCH_BYTES:
            return rows if size < rows * shape[DEPTH] else 0
    return 0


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
    a = problem.nest.layouts["a"]
    a_strides = list(a.strides)
    a_strides[ROWS], a_strides[DEPTH] = pixels.strides[0], image.strides[-1]
    return problem._replace(
        nest=Nest({**problem.nest.layouts, "a": a._replace(strides=tuple(a_strides))}),
        params={name: value for name, value in problem.params.items() if name.endswith("_zero")},
        image=None,
        windows=None,
    )
