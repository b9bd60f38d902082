"""How a CPU's product is cut up among its cores: into tiles, and into parts of the depth.

Times are counted in multiply-adds. The searches are `derive`d, so one plan serves any outcome.
"""

import math
from operator import itemgetter
from typing import NamedTuple

from clarray._kernels.codegen.planning import cached, cpu_shares, vector_lanes
from clarray._kernels.gemm.gemm_problem import DEPTH, Problem
from clarray._kernels.gemm.tuning import Tiling, tilings
from clarray._runtime.traits import Traits
from clarray._types.layout import ceil_div, round_up
from clarray._types.sizes import derive

# The times of moving one element, and of handing one to another core.
MOVE = 16
HANDOVER = 128
_SECOND_LAUNCH = 1 << 19
# What a tile takes whatever its size.
_TILE_START = 256 * MOVE
_LEAST_WORK_PER_CORE = 1 << 18
# A tile with so many results spends little of its time on packing.
_AMPLE_TILE = 1 << 13
_LEAST_PART_STEPS = 256
# Of many cores, some share their hardware with other work, and the rest wait for their last tiles.
# That wait is about one tile for each so many cores after the second, up to a limit.
_CORES_PER_LATE_TILE = 7
_MOST_LATE_TILES = 2
_MORE_ACROSS = (0, 1, 2, 3, 5, 7, 11, 15, 31, 63)
_MORE_ROUNDS = (0, 1, 2, 3, 5, 7)
_TIME, _WIDTH, _HEIGHT = map(itemgetter, range(3))


class Depths(NamedTuple):
    """How many parts of the depth are summed apart, and the depths of a part and of its blocks."""

    parts: int
    part: int
    block: int


class Rules(NamedTuple):
    """What the sides of a tile are multiples of, and what its columns and rows take to load."""

    panel: int
    strip: int
    column_time: int
    row_time: int

    def step_time(self, width: int, height: int) -> int:
        """Return the time of one step of the depth in a tile."""
        return width * height + self.column_time * width + self.row_time * height


def cut_depth(traits: Traits, problem: Problem, step: int, most: int) -> Depths:
    """Cut the depth into even blocks of at `most` that size. They decide the sums' bits.

    So only the factors' shapes have a say. A `step` is the depth of one multiply-add.
    """
    columns, rows, depth, *batch = problem.plain_shape
    lanes, cores = vector_lanes(traits, [problem.accumulator]), traits.compute_units
    run, parts = step * lanes, 1
    if not depth:
        return Depths(1, run, run)
    if depth >= 2 * _LEAST_PART_STEPS * step:
        tiling = tilings(traits, "cpu", problem.accumulator.itemsize)[0]
        rules = Rules(tiling.item_columns * lanes, tiling.item_rows, MOVE, MOVE // 2)
        sizes = columns, rows, math.prod(batch), depth // step
        parts = derive(_count_parts, *sizes, cores, tiling, rules)
    part = round_up(ceil_div(depth, parts), run)
    return Depths(ceil_div(depth, part), part, round_up(ceil_div(part, ceil_div(part, most)), run))


@cached
def _count_parts(
    columns: int, rows: int, matrices: int, steps: int, cores: int, tiling: Tiling, rules: Rules
) -> int:
    """Return among how many cores to share the depth, where a tile for each would be too small."""
    results = columns * rows * matrices
    most = min(cores // ceil_div(results, _AMPLE_TILE), steps // _LEAST_PART_STEPS)
    if most < 2:
        return 1
    parts = cores // ceil_div(cores, most)
    whole, cut = (
        _best_sides(columns, rows, count, cores, tiling.columns, tiling.rows, rules)[0]
        for count in (matrices, matrices * parts)
    )
    join = _SECOND_LAUNCH + results * parts * HANDOVER // cores
    return parts if cut * steps // parts + join < whole * steps else 1


def cut_tiles(
    traits: Traits, problem: Problem, depths: Depths, largest: Tiling, rules: Rules, step: int
) -> tuple[tuple[int, int, int], int, int]:
    """Return the size of the tiles, the number of work-items, and how many tiles each takes."""
    (columns, rows), matrices = problem.nest.shape[:DEPTH], problem.batches * depths.parts
    steps = ceil_div(depths.part, step)
    work = rules.step_time(round_up(columns, rules.panel), rows) * steps * matrices
    cores = derive(min, traits.compute_units, derive(max, 1, work // _LEAST_WORK_PER_CORE))
    best = derive(_best_sides, columns, rows, matrices, cores, largest.columns, largest.rows, rules)
    width, height = derive(_WIDTH, best), derive(_HEIGHT, best)
    time = rules.step_time(width, height) * steps + width * height * MOVE + _TILE_START
    tiles = problem.count_tiles(width, height) * depths.parts
    # A product gains more by another core than a stream of memory does, so it counts twice.
    return (width, height, depths.block), *cpu_shares(traits, tiles, 2 * time // MOVE)


@cached
def _best_sides(
    columns: int, rows: int, matrices: int, cores: int, widest: int, tallest: int, rules: Rules
) -> tuple[int, int, int]:
    """Return the time of a step, and the sides of even tiles that keep the cores equally busy."""
    least_across, least_down = ceil_div(columns, widest), ceil_div(rows, tallest)
    late = min(max(cores - 2, 0), _MOST_LATE_TILES * _CORES_PER_LATE_TILE)

    def timed(more_across: int, more_rounds: int) -> tuple[int, int, int]:
        width = round_up(ceil_div(columns, least_across + more_across), rules.panel)
        bands = ceil_div(columns, width) * matrices
        down = (ceil_div(bands * least_down, cores) + more_rounds) * cores // bands
        height = round_up(ceil_div(rows, down), rules.strip)
        rounds = ceil_div(bands * ceil_div(rows, height), cores)
        time = rules.step_time(width, height)
        return rounds * time + late * time // _CORES_PER_LATE_TILE, width, height

    tried = (
        timed(across, rounds)
        for across in _MORE_ACROSS
        if across < cores
        for rounds in _MORE_ROUNDS[:cores]
    )
    return min(tried, key=_TIME)
