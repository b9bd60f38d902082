"""The planner for products on a CPU."""

from dataclasses import replace

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.expression import cast, variable
from clarray._kernels.codegen.planning import Params, cached, cpu_shares, vector_lanes
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.tuning import Tiling, tilings
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import ceil_div, round_up

# A CPU does about this many multiply-adds in the time that it takes to move one element.
_MULTIPLY_ADDS_PER_MOVE = 16
_LEAST_WORK_PER_CORE = 1 << 19
# A block of b this small stays in the second-level cache while it passes a few strips of a.
_MOST_STREAMED_BYTES = 128 << 10
_THIN_STRIPS = 4
# A narrow tile is taller, so that b is packed less often.
_MOST_STRETCH = 4


def plan_on_cpu(traits: Traits, problem: Problem) -> Plan:
    """Plan the packed, register-blocked kernel."""
    nest, accumulator = problem.nest, problem.accumulator
    in_pairs = _suits_pairs(traits, problem)
    # A 64-bit epilogue, such as the rescale of codes, must not halve the vectors of the sums.
    lanes = 1 if problem.has_complex else vector_lanes(traits, [accumulator])
    tiling = tilings(traits, "cpu", accumulator.itemsize)[0]
    if in_pairs:
        tiling = tiling._replace(depth=2 * tiling.depth)
    operands = nest.with_gathers(nest.operands(traits, lanes, scalars=problem.scalars), a=DEPTH)
    spec = problem.spec(traits, operands, tiling)
    size = _tile_size(traits, problem, tiling, lanes)
    moves = size[COLUMNS] * size[ROWS] * max(1, nest.shape[DEPTH] // _MULTIPLY_ADDS_PER_MOVE)
    groups, share = cpu_shares(traits, problem.count_tiles(*size[:2]), moves)
    source = _source(spec, in_pairs)
    is_narrow = size[COLUMNS] * size[DEPTH] * accumulator.itemsize <= _MOST_STREAMED_BYTES
    slab = _THIN_STRIPS * tiling.item_rows if is_narrow else tiling.rows
    extent = {"image_extent": problem.image.extent} if problem.image else {}
    params: Params = {"share": share, "slab": slab, **extent}
    plan = problem.launch(traits, spec, source, "gemm", (groups, 1), size, params)
    return replace(plan, order=problem.order("cpu", min(size[DEPTH], nest.shape[DEPTH])))


def _suits_pairs(traits: Traits, problem: Problem) -> bool:
    """Tell whether to multiply pairs of 16-bit values, which hold any byte less a zero point."""
    return (
        traits.multiplies_pairs
        and not problem.has_complex
        and problem.accumulator in (dtypes.INT32, dtypes.UINT32)
        and all(problem.nest.layouts[name].dtype.itemsize == 1 for name in "ab")
    )


def _tile_size(traits: Traits, problem: Problem, tiling: Tiling, lanes: int) -> tuple[int, ...]:
    """Return even tiles, no larger than the tiling's, that keep every core equally busy."""
    columns, rows, depth = problem.nest.shape[:3]
    cores = min(traits.compute_units, max(1, problem.nest.size // _LEAST_WORK_PER_CORE))
    # The blocks of the depth decide the sums' bits, so the epilogue has no say in them.
    step = vector_lanes(traits, [problem.accumulator])
    even_depth = round_up(ceil_div(depth, ceil_div(depth, tiling.depth)), step) if depth else step
    return (*_tile_sides(columns, rows, problem.batches, cores, tiling, lanes), even_depth)


@cached
def _tile_sides(
    columns: int, rows: int, batches: int, cores: int, tiling: Tiling, lanes: int
) -> tuple[int, int]:
    panel = tiling.item_columns * lanes
    stretch = max(1, min(tiling.columns // round_up(columns, panel), _MOST_STRETCH))
    least_across = ceil_div(columns, tiling.columns)
    least_down = ceil_div(rows, tiling.rows * stretch)

    def time(size: tuple[int, int]) -> int:
        width, height = size
        rounds = ceil_div(ceil_div(columns, width) * ceil_div(rows, height) * batches, cores)
        return rounds * (width * height + _MULTIPLY_ADDS_PER_MOVE * (width + height) // 2)

    more = [count for count in (0, 1, 2, 3, 5, 7, 11, 15, 31, 63) if count < cores]
    sizes = (
        (
            round_up(ceil_div(columns, least_across + across), panel),
            round_up(ceil_div(rows, least_down + down), tiling.item_rows),
        )
        for across in more
        for down in (*more, -least_down % cores)
    )
    return min(sizes, key=time)


@cached
def _source(spec: Spec, in_pairs: bool) -> str:
    source = spec.start_source(band=1)
    if in_pairs:
        source.define(STEP=2, MULTIPLY_ADD="multiply_add_pairs")
        source.include("gemm_cpu_pairs.h")
    else:
        source.define(STEP=1, MULTIPLY_ADD="multiply_add")
    packed, lanes = dtypes.INT16 if in_pairs else spec.accumulator, spec.operands.lanes
    values = variable("values", spec.accumulator)
    source.define(LANE_NUMBERS=c_types.lane_numbers(spec.accumulator, lanes))
    source.typedef("packed", packed, lanes)
    source.function("to_packed", cast(values, packed), lanes, values)
    source.include("gemm_cpu_rows.h")
    source.include("conv_cpu.h" if spec.convolves else "gemm_cpu_matrix.h")
    source.include("gemm_cpu.cl")
    return source.text()
