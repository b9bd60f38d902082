"""The planner for matrix products, and for convolutions, which are products with another loader."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from clarray import _dtypes as dtypes
from clarray._dtypes import DType
from clarray._kernels import scalar_ops, templates
from clarray._kernels.cursor import Nest, Operands
from clarray._kernels.expression import Expression, apply, cast, variable
from clarray._kernels.planning import Params, cached, cpu_shares, vector_lanes
from clarray._kernels.source import Source
from clarray._kernels.tuning import Tiling, tilings
from clarray._kernels.windows import Windows
from clarray._layout import Layout, Shape, ceil_div, round_up
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits

# What to subtract from the elements of a and of b, if they are codes.
ZeroPoints: TypeAlias = tuple[int, int] | None

_COLUMNS, _ROWS, _DEPTH = range(3)
_GPU_LANES = 4
_GPU_BAND = 8
# A CPU does about this many multiply-adds in the time that it takes to move one element.
_MULTIPLY_ADDS_PER_MOVE = 16
_LEAST_CPU_TASK = 1 << 19


class _Spec(NamedTuple):
    operands: Operands
    epilogue: Expression
    accumulator: DType
    tiling: Tiling
    is_cpu: bool
    convolves: bool
    # For a GPU: whether the vectors of a and of b run along the depth, and are whole and aligned.
    deep: tuple[bool, bool]
    whole: bool
    # Whether the operands have zero points to subtract.
    centres: bool


def accumulator_dtype(dtype: DType) -> DType:
    """Return the dtype that products of `dtype` are summed in."""
    if dtype.kind in "biu":
        # Wrapping sums have the same low bits whatever their sign and width; bools are counted.
        return dtypes.UINT64 if dtype.itemsize == 8 else dtypes.UINT32
    return dtypes.value_dtype(dtype)


def product_of(dtype: DType) -> Expression:
    """Return the variable from which an epilogue starts."""
    return variable("product", accumulator_dtype(dtype))


def plan_product(
    traits: Traits,
    epilogue: Expression,
    layouts: Mapping[str, Layout],
    label: str,
    zero_points: ZeroPoints = None,
) -> Plan:
    """Plan `out = epilogue` of `product_of` a @ b.

    `layouts` has `a` (..., m, k), `b` (..., k, n), and `out` and the epilogue's arrays (..., m, n),
    all with the same batch axes. The epilogue's other variables are scalars.
    """
    a, b, out = layouts["a"], layouts["b"], layouts["out"]
    if out.size == 0:
        return Plan()
    # Batch axes that share b join the rows.
    outer = {name: layout.select(range(len(out.shape) - 1)) for name, layout in layouts.items()}
    outer["b"] = outer["out"]._replace(
        strides=(*b.strides[:-2], 0), dtype=b.dtype, alignment=b.alignment
    )
    merged = Nest.merged(outer, range(len(out.shape) - 1))
    if not merged.shape or merged.stride("b", 0):
        merged = merged.around(1, {})
    rows = {name: merged.stride(name, 0) for name in layouts}
    columns = {name: layout.strides[-1] for name, layout in layouts.items() if name != "a"}
    nest = (
        merged.reordered(range(1, len(merged.shape)))
        .around(a.shape[-1], {"a": a.strides[-1], "b": b.strides[-2]})
        .around(merged.length(0), rows)
        .around(out.shape[-1], columns)
    )
    reach = max(layout.reach for layout in layouts.values())
    return _plan(traits, nest, epilogue, label, reach, zero_points)


def plan_convolution(
    traits: Traits,
    epilogue: Expression,
    layouts: Mapping[str, Layout],
    windows: Windows,
    groups: int,
    label: str,
    zero_points: ZeroPoints = None,
) -> Plan:
    """Plan `out = epilogue` of a convolution, with no unfolded copy of the image.

    `layouts` has the image `a` (n, z, y, x, channels), the weights `b` (taps * channels of a group,
    filters), and `out` and the epilogue's arrays (windows, filters).
    """
    image, weights, out = layouts["a"], layouts["b"], layouts["out"]
    if out.size == 0:
        return Plan()
    channels, filters = image.shape[-1] // groups, out.shape[1] // groups
    shape = (filters, out.shape[0], weights.shape[0], groups)

    def strides(name: str, layout: Layout) -> Shape:
        if name == "a":
            return (0, 0, 0, channels * layout.strides[-1])
        down, along = layout.strides
        return (along, *((0, down) if name == "b" else (down, 0)), filters * along)

    nest = Nest(
        {
            name: each._replace(shape=shape, strides=strides(name, each))
            for name, each in layouts.items()
        }
    )
    pixel_step, channel_step = image.strides[3:]
    params = {
        **windows.params(),
        "image_strides": image.strides,
        "channels": max(channels, 1),
        "pixels_adjoin": windows.dilation[2] == 1 and pixel_step == channels * channel_step,
    }
    pixels = Nest({"a": image._replace(shape=(*image.shape[:4], channels))})
    whole_pixels = pixels.aligned_access("a", 4, _GPU_LANES) == "aligned"
    reach = max(windows.reach(image), weights.reach, out.reach)
    return _plan(traits, nest, epilogue, label, reach, zero_points, params, whole_pixels)


def _plan(
    traits: Traits,
    nest: Nest,
    epilogue: Expression,
    label: str,
    reach: int,
    zero_points: ZeroPoints,
    window_params: Params | None = None,
    whole_pixels: bool = False,
) -> Plan:
    variables = epilogue.variables()
    accumulator = variables.pop("product")
    scalars = {name: dtype for name, dtype in variables.items() if name not in nest.layouts}
    convolves = window_params is not None
    # The 64-bit rescale of codes must not halve the vectors of their sums.
    lanes = vector_lanes(traits, [accumulator], () if zero_points else epilogue.dtypes())
    deep, whole = (False, False), False
    if not traits.is_cpu:
        lanes = 1 if any(dtype.kind == "c" for dtype in epilogue.dtypes()) else _GPU_LANES
        deep = (convolves or _runs_deep(nest, "a", _ROWS), _runs_deep(nest, "b", _COLUMNS))
        vectors = {"b": _DEPTH if deep[1] else _COLUMNS, "out": _COLUMNS}
        if not convolves:
            vectors["a"] = _DEPTH if deep[0] else _ROWS
        accesses = (nest.aligned_access(name, axis, lanes) for name, axis in vectors.items())
        whole = all(access == "aligned" for access in accesses) and whole_pixels == convolves
    # Each array gets the general hooks, and then the three main ones get the aligned ones.
    operands = nest.operands(traits, lanes, scalars=scalars, one_at_a_time=tuple(nest.layouts))
    if whole:
        operands = operands.aligned("a", "b", "out")

    tiling = _choose_tiling(traits, nest, accumulator)
    sizes = [tiling.columns, tiling.rows, tiling.depth]
    if traits.is_cpu:
        sizes = _cpu_tile_size(traits, nest, tiling, lanes)
    tiles = [ceil_div(nest.shape[axis], sizes[axis]) for axis in (_COLUMNS, _ROWS)]
    count = math.prod(tiles) * math.prod(nest.shape[3:])
    groups, share = count, 1
    if traits.is_cpu:
        work = sizes[_COLUMNS] * sizes[_ROWS] * max(nest.shape[_DEPTH], _MULTIPLY_ADDS_PER_MOVE)
        groups, share = cpu_shares(traits, count, work // _MULTIPLY_ADDS_PER_MOVE)
    epilogue = cast(epilogue, nest.layouts["out"].dtype)
    spec = _Spec(
        operands,
        epilogue,
        accumulator,
        tiling,
        traits.is_cpu,
        convolves,
        deep,
        whole,
        bool(zero_points),
    )
    params: Params = {"tiles": tiles, "tile_size": sizes, "count": count, "share": share}
    if zero_points:
        params = {**params, "a_zero": zero_points[0], "b_zero": zero_points[1]}
    return nest.launch(
        traits,
        operands,
        _source(spec),
        "gemm",
        groups=groups,
        group_size=1 if traits.is_cpu else tiling.group_size,
        params={**params, **(window_params or {})},
        label=label,
        reach=reach,
        options=f"-cl-nv-maxrregcount={tiling.registers}" if tiling.registers else "",
    )


def _runs_deep(nest: Nest, name: str, side: int) -> bool:
    """Tell whether a matrix is nearer to contiguous along the depth than along its side."""
    if nest.shape[side] == 1 or nest.shape[_DEPTH] == 1:
        return name == "a"
    return abs(nest.stride(name, _DEPTH)) <= abs(nest.stride(name, side))


def _choose_tiling(traits: Traits, nest: Nest, accumulator: DType) -> Tiling:
    candidates = tilings(traits, accumulator.itemsize)
    if traits.is_cpu:
        return candidates[0]

    def time(tiling: Tiling) -> float:
        tiles = ceil_div(nest.shape[_ROWS], tiling.rows) * ceil_div(
            nest.shape[_COLUMNS], tiling.columns
        )
        rounds = ceil_div(tiles * math.prod(nest.shape[3:]), traits.compute_units)
        return rounds * tiling.rows * tiling.columns / tiling.speed

    return min(candidates, key=time)


def _cpu_tile_size(traits: Traits, nest: Nest, tiling: Tiling, lanes: int) -> list[int]:
    """Return even tiles, no larger than the tiling's, that keep every core equally busy."""
    columns, rows, depth = nest.shape[:3]
    batches = math.prod(nest.shape[3:])
    cores = min(traits.compute_units, max(1, nest.size // _LEAST_CPU_TASK))
    least_across, least_down = ceil_div(columns, tiling.columns), ceil_div(rows, tiling.rows)

    def time(size: list[int]) -> int:
        width, height = size
        rounds = ceil_div(ceil_div(columns, width) * ceil_div(rows, height) * batches, cores)
        return rounds * (width * height + _MULTIPLY_ADDS_PER_MOVE * (width + height) // 2)

    more = [count for count in (0, 1, 2, 3, 5, 7, 11, 15, 31, 63) if count < cores]
    sizes = (
        [
            round_up(ceil_div(columns, least_across + across), tiling.item_columns * lanes),
            round_up(ceil_div(rows, least_down + down), tiling.item_rows),
        ]
        for across in more
        for down in more
    )
    even_depth = round_up(ceil_div(depth, ceil_div(depth, tiling.depth)), lanes) if depth else lanes
    return [*min(sizes, key=time), even_depth]


@cached
def _source(spec: _Spec) -> str:
    operands, tiling, accumulator = spec.operands, spec.tiling, spec.accumulator
    source = Source(contract=True)
    source.define(TILE_ROWS=tiling.rows, TILE_COLUMNS=tiling.columns, TILE_DEPTH=tiling.depth)
    source.define(BAND=1 if spec.is_cpu else _GPU_BAND)
    source.typedef("acc", accumulator, operands.lanes)
    operands.declare(source)
    for name, dtype, _ in operands.inputs:
        if name in ("a", "b"):
            element = variable("element", dtype)
            source.function(f"{name}_cast", cast(element, accumulator), operands.lanes, element)
            centring = f" - (acc_lanes)((acc_value)p->{name}_zero)" if spec.centres else ""
            source.add(f"#define {name}_convert(lanes) ({name}_cast(lanes){centring})")
            blank = f"p->{name}_zero" if spec.centres else "0"
            source.add(f"#define {name}_blank (({name}_value)({blank}))")
    x, y, z = (variable(name, accumulator) for name in "xyz")
    source.function(
        "multiply_add", apply(scalar_ops.MULTIPLY_ADD, x, y, z), operands.lanes, x, y, z
    )
    source.function("add", apply(scalar_ops.ADD, x, y), operands.lanes, x, y)
    operands.declare_reader(source, "epilogue", spec.epilogue, variable("product", accumulator))
    source.include("gemm.h")
    if spec.convolves:
        source.include("windows.h")
    if spec.is_cpu:
        source.define(STRIP_ROWS=tiling.item_rows, PANEL_VECTORS=tiling.item_columns)
        source.include("gemm_cpu_rows.h")
        source.include("conv_cpu.h" if spec.convolves else "gemm_cpu_matrix.h")
        source.include("gemm_cpu.cl")
    else:
        _add_gpu_kernel(source, spec)
    return source.text()


def _add_gpu_kernel(source: Source, spec: _Spec) -> None:
    tiling = spec.tiling
    source.define(ITEM_ROWS=tiling.item_rows, ITEM_COLUMNS=tiling.item_columns)
    source.define(GROUP=tiling.group_size, WHOLE_VECTORS=spec.whole)
    for name, axis, deep in zip("ab", ("ROWS", "COLUMNS"), spec.deep, strict=True):
        words = {"NAME": name, "AXIS": axis, "SIDE": f"TILE_{axis}", "DEEP": str(int(deep))}
        loader = "conv_gpu.h" if spec.convolves and name == "a" else "gemm_gpu_matrix.cl"
        for file in ("gemm_gpu_tile.cl", loader):
            source.add(templates.fill_in(templates.read(file), words))
    source.include("gemm_gpu.cl")
