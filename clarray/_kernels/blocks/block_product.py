"""The planner for `x @ w.T`, which unpacks the block-quantized `w` as it goes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from clarray._kernels.blocks import block_tensor
from clarray._kernels.blocks.blocks import PARTS, params_of, reach_of, start_source
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, cast, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares
from clarray._kernels.codegen.team_join import declare_join
from clarray._kernels.gemm.gemm_problem import Method
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.blocks import PANEL, Blocks
from clarray._types.dtypes import FLOAT32, UINT8, DType
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, round_up

# What the epilogue calls the sums.
PRODUCT = variable("product", FLOAT32)
# A GPU takes x in aligned vectors of this many elements.
GPU_LANES = 4

# Up to this many rows, a CPU is quicker to unpack the codes again for each.
_MOST_STREAMED_ROWS = 2
_MOST_BAND = 144
_AVX2_BYTES = 32
# The bounds on an x that becomes whole numbers, which lie on the stack.
_MOST_WHOLE_ROWS = 3
_MOST_WHOLE_RUNS = 2048
# Each work-item converts all of such an x, so it takes this many times as many panels.
_WHOLE_SHARES = 4
_GPU_TILE_ROWS = 4
# Teams shrink until a GPU's compute unit has no more work-items than this.
_MOST_GPU_ITEMS = 2048
_LEAST_TEAM = 4


class _Shape(NamedTuple):
    """How the work is shared out."""

    file: str
    tile_rows: int
    groups: int
    group_size: int
    params: dict[str, int]
    macros: tuple[tuple[str, int | str], ...] = ()


@fitted
def plan_block_product(
    traits: Traits,
    method: Method,
    blocks: Blocks,
    epilogue: Expression,
    layouts: Mapping[str, Layout],
    label: str,
) -> Plan:
    """Plan `epilogue` of the PRODUCT of the rows of `x` and those of a matrix's PARTS.

    `x` is padded, and has no gaps in a row; on a CPU it is float32. `out` and the arrays of the
    epilogue are matrices. With no launch and no `order`, the plan declines a wide epilogue.
    """
    rows, columns = layouts["out"].shape
    stored = cast(epilogue, layouts["out"].dtype)
    if not rows * columns or any(dtype.itemsize > FLOAT32.itemsize for dtype in stored.dtypes()):
        return Plan()

    def walked(name: str, layout: Layout) -> Layout:
        row, column, *_ = (0, 0) if name in PARTS else layout.strides
        strides = (0, row, 1) if name == "x" else (column, row, 0)
        return Layout((columns, rows, blocks.depth), strides, layout.dtype, layout.alignment)

    nest = Nest({name: walked(name, layout) for name, layout in sorted(layouts.items())})
    scalars = {
        name: dtype
        for name, dtype in stored.variables().items()
        if name not in (PRODUCT.name, *layouts)
    }
    if traits.is_cpu:
        shape = _for_cpu(traits, method, blocks, rows)
        operands = nest.operands(traits, PANEL, scalars=scalars)
    else:
        x, zero_points = layouts["x"].dtype, layouts["zero_points"].dtype
        if method != "portable" and block_tensor.suits(traits, blocks, x, zero_points):
            shape = _for_tensor_cores(traits, blocks, rows, x)
        else:
            shape = _for_gpu(traits, blocks, rows)
        others = [name for name in layouts if name not in ("x", *PARTS)]
        operands = nest.operands(traits, 1, scalars=scalars).aligned("x", *PARTS)
        operands = nest.with_loose_lanes(operands, GPU_LANES, others)
    spec = (blocks.bits, blocks.run, shape.file, shape.tile_rows, shape.group_size, shape.macros)
    plan = nest.launch(
        traits,
        operands,
        _source(*spec, operands, stored),
        "block_product",
        groups=shape.groups,
        group_size=shape.group_size,
        params=params_of(blocks) | shape.params,
        label=label,
        reach=max(
            reach_of(blocks), shape.groups * shape.group_size, *(x.reach for x in layouts.values())
        ),
    )
    return replace(plan, order=(shape.file, shape.params.get("team"), shape.macros))


def _for_cpu(traits: Traits, method: Method, blocks: Blocks, rows: int) -> _Shape:
    # Wider vectors of floats are as quick.
    has_avx2 = traits.multiplies_pairs and traits.vector_bytes == _AVX2_BYTES
    fits = rows <= _MOST_WHOLE_ROWS and rows * blocks.depth <= _MOST_WHOLE_RUNS * blocks.run
    if method == "tf32" and has_avx2 and fits:
        groups, share = cpu_shares(traits, blocks.panels, PANEL * blocks.depth // _WHOLE_SHARES)
        params = {"count": blocks.panels, "share": share}
        macros = (("MOST_RUNS", _MOST_WHOLE_RUNS),)
        return _Shape("block_product_cpu_whole.cl", 1, groups, 1, params, macros)
    if rows <= _MOST_STREAMED_ROWS:
        groups, share = cpu_shares(traits, blocks.panels, PANEL * blocks.depth * rows)
        return _Shape(
            "block_product_cpu.cl", 1, groups, 1, {"count": blocks.panels, "share": share}
        )
    # The sums of a tile fill twelve registers.
    tile_rows = 12 if traits.vector_bytes >= PANEL * FLOAT32.itemsize else 6
    band = round_up(ceil_div(rows, ceil_div(rows, _MOST_BAND)), tile_rows)
    count = ceil_div(rows, band) * blocks.panels
    groups, share = cpu_shares(traits, count, PANEL * blocks.depth * band)
    params = {"count": count, "share": share, "panels": blocks.panels, "band": band}
    return _Shape("block_product_cpu_tiles.cl", tile_rows, groups, 1, params)


def _for_gpu(traits: Traits, blocks: Blocks, rows: int) -> _Shape:
    tile_rows, group = 1 if rows == 1 else _GPU_TILE_ROWS, traits.group_size
    tiles, across = ceil_div(rows, tile_rows), PANEL // GPU_LANES
    count = tiles * blocks.panels
    team = min(ceil_power_of_two(max(blocks.depth // blocks.run, 1)), group // across)
    while team > _LEAST_TEAM and count * across * team > traits.compute_units * _MOST_GPU_ITEMS:
        team //= 2
    params = {"count": count, "tiles": tiles, "team": team}
    groups = ceil_div(count * across * team, group)
    return _Shape("block_product_gpu.cl", tile_rows, groups, group, params)


def _for_tensor_cores(traits: Traits, blocks: Blocks, rows: int, x: DType) -> _Shape:
    tiling = block_tensor.choose_tiling(traits, blocks, rows)
    groups, params = tiling.count_groups(blocks, rows), {"tiles": ceil_div(rows, tiling.rows)}
    macros = block_tensor.macros_of(tiling, blocks, x)
    return _Shape(block_tensor.FILE, tiling.rows, groups, tiling.group_size, params, macros)


@cached
def _source(
    bits: int,
    run: int,
    file: str,
    tile_rows: int,
    group: int,
    macros: tuple[tuple[str, int | str], ...],
    operands: Operands,
    stored: Expression,
) -> str:
    source = start_source(bits, run)
    is_whole = any(each[:2] == ("zero_points", UINT8) for each in operands.inputs)
    source.define(TILE_ROWS=tile_rows, GROUP=group, MOST_BAND=_MOST_BAND)
    source.define(WHOLE_ZERO_POINTS=is_whole, **dict(macros))
    source.typedef("sum", FLOAT32, operands.lanes)
    operands.declare(source)
    operands.declare_reader(source, "epilogue", stored, PRODUCT)
    if file == "block_product_gpu.cl":
        declare_join(source, "join_sums", "float4", "a + b", shuffles=False)
    source.include("block_product.h")
    if file == block_tensor.FILE:
        source.include("block_product_tensor.h")
    source.include(file)
    return source.text()
