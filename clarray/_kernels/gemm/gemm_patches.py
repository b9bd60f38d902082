"""The planner for convolutions that an H100's tensor cores do from patches in local memory."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from clarray._kernels.codegen.planning import Params, cached
from clarray._kernels.gemm import tuning
from clarray._kernels.gemm.gemm_problem import COLUMNS, ROWS, Problem, Spec
from clarray._kernels.gemm.gemm_tensor import has_tensor_types
from clarray._kernels.gemm.tensor_instructions import (
    WARPGROUP_CAPABILITY,
    declare_products,
    factor_types,
)
from clarray._kernels.gemm.tensor_operands import CHUNK_BYTES, align, describer
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import Shape, ceil_div, round_up

_KIND = "patches"
_STEP_BYTES = 32
_SIDES = (8, 16, 32)
_LOCAL_BYTES = 227 << 10
# A work-item keeps one bit for each of its chunks of the patch.
_MOST_SHARE = 32
_MOST_TAPS = 49
_FEW_CHANNELS = 8
_LEAST_WORK = 1 << 24
_LEAST_OUTPUTS_PER_UNIT = 1500
_LEAST_TAPS = 4
_MANY_TAPS = 25
_MOST_ROWS = 256
_NARROW_SIDE = 32
# How many windows share a pixel, and how many a work-group takes, if it stays.
_LEAST_REUSE = 2
_LEAST_STAYING_ROWS = 384
# The windows that the boxes cover, as a multiple of those that exist.
_MOST_COVER = 1.5
# In multiply-adds of one compute unit, as in gemm_gpu.py.
_STEP_DEPTH = 16
_STORE_COST = 24
_TILE_COST = 60_000

# The kernel, stride and dilation.
_Window: TypeAlias = tuple[Shape, Shape, Shape]


class _Geometry(NamedTuple):
    """What a program knows of the windows; each field is (z, y, x)."""

    box: Shape
    kernel: Shape
    stride: Shape
    dilation: Shape

    @property
    def patch(self) -> Shape:
        """The pixels that a box covers. Its lines are whole strides."""
        axes = zip(*self, strict=True)
        z, y, x = ((box - 1) * step + (size - 1) * gap + 1 for box, size, step, gap in axes)
        return z, y, round_up(x, self.stride[2])


def plan_patches(traits: Traits, problem: Problem) -> Plan | None:
    """Plan a convolution, if this kernel can do it and is worth it."""
    image, windows = problem.image, problem.windows
    if not (image and windows and traits.ptx_capability == WARPGROUP_CAPABILITY):
        return None
    itemsize, channels = image.dtype.itemsize, image.shape[-1]
    whole = problem.has_whole_pixels(CHUNK_BYTES // itemsize)
    is_possible = has_tensor_types(problem) and (whole or itemsize == 2)
    pays = _pays(traits, problem, whole)
    stays = not pays and _pays_to_stay(traits, problem)
    if not (is_possible and tuning.is_wanted(traits, _KIND, pays or stays)):
        return None
    problem = _with_images_as_planes(problem)
    assert problem.windows is not None
    window = (windows.kernel, problem.windows.stride, windows.dilation)
    folds = channels < _FEW_CHANNELS and image.strides[3:] == (channels, 1) and not whole
    if folds := folds and windows.dilation[2] == 1:
        channels *= windows.kernel[2]
        window = ((*window[0][:2], 1), (*window[1][:2], 1), window[2])
    steps = ceil_div(channels * itemsize, _STEP_BYTES)
    if math.prod(window[0]) > _MOST_TAPS:
        return None
    if not (choices := [*_choices(traits, problem, window, steps, stays)]):
        return None
    problem = problem._replace(params={**problem.params, "channels": channels})
    _, tiling, geometry = min(choices)
    copies, problem, bind = align(traits, problem, {"b": itemsize != 2})
    spec = problem.spec(traits, describer(traits, problem)(problem.nest, tiling), tiling)
    *boxes, count = _count_boxes(problem, geometry.box)
    tiles = (ceil_div(problem.nest.shape[COLUMNS], tiling.columns), count)
    groups = math.prod(tiles) * problem.batches
    params: Params = {"boxes": boxes, "tiles": tiles, "count": groups}
    if tiling.residents:
        groups = min(groups, tiling.residents * traits.compute_units)
        params = {**params, "groups": groups}
    source = _source(
        spec,
        geometry,
        WHOLE_PIXELS=whole,
        FOLDS=folds,
        CHUNK_CHANNELS=min(channels, _FEW_CHANNELS) if folds else _FEW_CHANNELS,
        KEPT_STEPS=steps if tiling.residents else 0,
    )
    grid = (groups, tiling.group_size)
    plan = problem.launch(traits, spec, source, "gemm", grid, (tiling.columns, 1), params, bind)
    return replace(copies + plan, order=problem.order(_KIND))


def _pays(traits: Traits, problem: Problem, whole: bool) -> bool:
    """Tell whether patches beat the loader that fetches each tap, which needs `whole` pixels."""
    assert problem.windows is not None
    filters, rows, depth, groups = problem.nest.shape
    # This kernel cannot cut the depth into parts.
    fills = filters * rows * groups >= _LEAST_OUTPUTS_PER_UNIT * traits.compute_units
    overlaps = problem.windows.taps >= _LEAST_TAPS and max(problem.windows.stride) == 1
    is_narrow = filters <= _NARROW_SIDE and depth <= 2 * _NARROW_SIDE
    return problem.nest.size >= _LEAST_WORK and (not whole or (fills and (overlaps or is_narrow)))


def _pays_to_stay(traits: Traits, problem: Problem) -> bool:
    """Tell whether windows with a stride are worth work-groups that keep all the weights."""
    windows, rows = problem.windows, problem.nest.shape[ROWS]
    assert windows is not None
    reuses = windows.taps >= _LEAST_REUSE * math.prod(windows.stride)
    return reuses and rows >= _LEAST_STAYING_ROWS * traits.compute_units


def _with_images_as_planes(problem: Problem) -> Problem:
    """Make a batch of flat images one volume, so that a box may take several."""
    image, windows = problem.image, problem.windows
    assert image is not None
    assert windows is not None
    if (windows.image[0], windows.counts[0], windows.kernel[0], windows.before[0]) != (1, 1, 1, 0):
        return problem
    count = image.shape[0]
    image = image._replace(shape=(1, count, *image.shape[2:]))
    image = image._replace(strides=(0, image.strides[0], *image.strides[2:]))
    windows = windows._replace(
        image=(count, *windows.image[1:]),
        counts=(count, *windows.counts[1:]),
        stride=(1, *windows.stride[1:]),
    )
    params = {**problem.params, **windows.params(), "image_strides": image.strides}
    return problem._replace(image=image, windows=windows, params=params)


def _count_boxes(problem: Problem, box: Shape) -> Shape:
    """Count the boxes along z, y and x, and then in all the images."""
    assert problem.image is not None
    assert problem.windows is not None
    boxes = tuple(map(ceil_div, problem.windows.counts, box))
    return (*boxes, math.prod(boxes) * problem.image.shape[0])


def _choices(
    traits: Traits, problem: Problem, window: _Window, steps: int, stays: bool
) -> Iterator[tuple[float, Tiling, _Geometry]]:
    """Yield the estimated time of each tiling and box that fit, for `steps` of the channels."""
    filters, rows, *_ = problem.nest.shape
    taps = math.prod(window[0])
    # Each tile adds up the codes of all its weights, so with many taps a taller one pays.
    most_rows = math.inf if "a_zero" in problem.params and taps >= _MANY_TAPS else _MOST_ROWS
    for tiling, down, across in itertools.product(tuning.tilings(traits, _KIND, 4), _SIDES, _SIDES):
        suits = bool(tiling.residents) == stays and tiling.rows <= most_rows
        if down * across > tiling.rows or not tuning.is_wanted(traits, _KIND, suits):
            continue
        geometry = _Geometry((tiling.rows // (down * across), down, across), *window)
        pixels, boxes = math.prod(geometry.patch), _count_boxes(problem, geometry.box)[-1]
        patch, weights = (round_up(x * _STEP_BYTES, 1024) for x in (pixels, taps * tiling.columns))
        stage = patch if tiling.residents else patch + weights
        local_bytes = tiling.stages * stage
        if tiling.residents:
            sums = round_up((tiling.rows + 1) * (tiling.columns + 8) * 4, 1024)
            local_bytes = tiling.residents * (2 * max(patch, sums) + steps * weights + 1024)
            if filters > tiling.columns or problem.batches > 1 or "a_zero" in problem.params:
                continue
        if local_bytes > _LOCAL_BYTES or 2 * pixels > _MOST_SHARE * tiling.group_size:
            continue
        if not tuning.is_wanted(traits, _KIND, boxes * tiling.rows <= _MOST_COVER * rows):
            continue
        tiles = boxes * ceil_div(filters, tiling.columns) * problem.batches
        # With one stage, the last work-groups have no others to hide their waits.
        rounds = ceil_div(tiles, traits.compute_units) + 0.5 * (tiling.stages == 1)
        area = tiling.rows * tiling.columns
        per_step = area * taps * _STEP_DEPTH / tiling.speed + stage
        yield rounds * (steps * per_step + area * _STORE_COST + _TILE_COST), tiling, geometry


@cached
def _source(spec: Spec, geometry: _Geometry, **macros: int) -> str:
    source = spec.start_source(1)
    source.define(STAGES=spec.tiling.stages, LAG=0, AHEAD=1, GROUP=spec.tiling.group_size)
    source.define(**macros)
    for name, sizes in {**geometry._asdict(), "patch": geometry.patch}.items():
        source.define(**{f"{name.upper()}_{axis}": sizes[at] for at, axis in enumerate("ZYX")})
    deep = (True, spec.dtype_of("b").itemsize != 2)
    declare_products(source, spec.tiling, factor_types(spec), deep)
    source.include("gemm_tensor_sums.cl")
    source.include("gemm_tensor_patches.h")
    source.include("gemm_tensor_patches.cl")
    return source.text()
