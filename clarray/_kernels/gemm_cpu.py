"""The planner for products on a CPU."""

from clarray._kernels.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.planning import cached, cpu_shares, vector_lanes
from clarray._kernels.tuning import Tiling, tilings
from clarray._layout import ceil_div, round_up
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits

# A CPU does about this many multiply-adds in the time that it takes to move one element.
_MULTIPLY_ADDS_PER_MOVE = 16
_LEAST_WORK_PER_CORE = 1 << 19


def plan_on_cpu(traits: Traits, problem: Problem) -> Plan:
    """Plan the packed, register-blocked kernel."""
    nest, accumulator = problem.nest, problem.accumulator
    # The 64-bit rescale of codes must not halve the vectors of their sums.
    computed = () if "a_zero" in problem.params else problem.epilogue.dtypes()
    lanes = vector_lanes(traits, [accumulator], computed)
    tiling = tilings(traits, "cpu", accumulator.itemsize)[0]
    spec = problem.spec(nest.operands(traits, lanes, scalars=problem.scalars), tiling)
    size = _tile_size(traits, problem, tiling, lanes)
    moves = size[COLUMNS] * size[ROWS] * max(1, nest.shape[DEPTH] // _MULTIPLY_ADDS_PER_MOVE)
    groups, share = cpu_shares(traits, problem.count_tiles(*size[:2]), moves)
    return problem.launch(traits, spec, _source(spec), "gemm", (groups, 1), size, {"share": share})


def _tile_size(traits: Traits, problem: Problem, tiling: Tiling, lanes: int) -> tuple[int, ...]:
    """Return even tiles, no larger than the tiling's, that keep every core equally busy."""
    columns, rows, depth = problem.nest.shape[:3]
    cores = min(traits.compute_units, max(1, problem.nest.size // _LEAST_WORK_PER_CORE))
    least_across, least_down = ceil_div(columns, tiling.columns), ceil_div(rows, tiling.rows)

    def time(size: tuple[int, int]) -> int:
        width, height = size
        rounds = ceil_div(problem.count_tiles(width, height), cores)
        return rounds * (width * height + _MULTIPLY_ADDS_PER_MOVE * (width + height) // 2)

    more = [count for count in (0, 1, 2, 3, 5, 7, 11, 15, 31, 63) if count < cores]
    sizes = (
        (
            round_up(ceil_div(columns, least_across + across), tiling.item_columns * lanes),
            round_up(ceil_div(rows, least_down + down), tiling.item_rows),
        )
        for across in more
        for down in more
    )
    even_depth = round_up(ceil_div(depth, ceil_div(depth, tiling.depth)), lanes) if depth else lanes
    return (*min(sizes, key=time), even_depth)


@cached
def _source(spec: Spec) -> str:
    source = spec.start_source(band=1)
    source.include("gemm_cpu_rows.h")
    source.include("conv_cpu.h" if spec.convolves else "gemm_cpu_matrix.h")
    source.include("gemm_cpu.cl")
    return source.text()
