"""grid_sample, which reads images at given points."""

import math

from clarray._kernels.grid_sample.grid_sample import PADDINGS, has_planes, plan_grid_sample
from clarray._kernels.resize.resize import TAPS
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.nn import windows as geometry
from clarray._ops.nn.operands import check_choice, float_result, real_values
from clarray._types.layout import dense


@remembered
def grid_sample(
    x: A, grid: A, mode: str, padding: str, align_corners: bool, layout: str | None
) -> A:
    """Return the images `x` at the points of `grid`, in planes if `x` is."""
    x, grid = real_values("grid_sample", "x", x), real_values("grid_sample", "grid", grid)
    dtype = float_result(x, grid)
    check_choice("grid_sample", "mode", mode, *TAPS)
    check_choice("grid_sample", "padding", padding, *PADDINGS)
    rank = geometry.spatial_rank("grid_sample", x.shape)
    is_first = geometry.is_channels_first("grid_sample", layout, rank)
    images = geometry.channels_to_last(x) if is_first else x
    batch, *sizes, channels = images.shape
    if 0 in sizes:
        raise ValueError(f"grid_sample: x of shape {x.shape} has no pixels")
    if grid.ndim != x.ndim or (grid.shape[0], grid.shape[-1]) != (batch, rank):
        wanted = ", ".join(map(str, (batch, *["size"] * rank, rank)))
        raise ValueError(f"grid_sample: grid must have shape ({wanted}), not {grid.shape}")
    images, device = copying.cast(images, dtype), x._device
    order = (0, rank + 1, *range(1, rank + 1)) if has_planes(images._layout) else None
    out = x._allocate(device, dense((*grid.shape[:-1], channels), dtype, order))
    if 0 not in out.shape:
        grid = copying.contiguous(grid) if grid.dtype == dtype else copying.copy(grid, dtype)
        options = (math.prod(grid.shape[1:-1]), TAPS[mode], padding, align_corners)
        plan = plan_grid_sample(device._traits, images._layout, *options)
        run(device, plan, {"x": images, "grid": grid, "out": out})
    return geometry.channels_to_first(out) if is_first else out
