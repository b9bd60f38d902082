"""The planner for products on any GPU.

When the result has too few tiles to fill the device, the depth is cut into parts as well. Their
sums go to the scratch array `partials`, and a second kernel adds them up and applies the epilogue.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from clarray._kernels.codegen import c_types, templates
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import declare_join
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.tuning import Tiling, tilings
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import INT32, UINT32
from clarray._types.layout import Shape, ceil_div, ceil_power_of_two, dense, round_up
from clarray._types.sizes import derive

LANES = 4
BAND = 8

# Parts are whole slabs of every kernel.
_PART_STEP = 128
# Costs in multiply-adds of one compute unit, fitted to timings on an NVIDIA H200: a second launch,
# each part that it adds, storing one element of a tile, and the waits of one step of the depth.
_JOIN_COST = 2_000_000
_PART_COST = 2000
_STORE_COST = 32
_STEP_COST = 2000
# The wait for one slab from memory, in the same units.
_SLAB_COST = 110_000
_MANY_STAGES = 5
# The parts' sums, as a multiple of the operands' elements.
_MOST_SCRATCH = 2
_PARTS_PER_MEMBER = 8
_LARGEST_JOIN_TEAM = 16
# Smaller tiles are not worth a second program, for operands that allow whole vectors.
_LEAST_WHOLE_TILE_BYTES = 32 << 10
# A slab of bytes is this deep, so that its barrier and its loads have enough to multiply.
_BYTE_DEPTH = 16


def plan_on_gpu(traits: Traits, problem: Problem) -> Plan:
    """Plan the portable kernel."""
    lanes = 1 if problem.has_complex else LANES
    itemsize = problem.accumulator.itemsize
    deep = (problem.runs_deep("a"), problem.runs_deep("b"))
    axes = {"a": DEPTH if deep[0] else ROWS, "b": DEPTH if deep[1] else COLUMNS, "out": COLUMNS}
    pixels = {"a"} if problem.image and problem.has_whole_pixels(lanes) else set()
    whole = all(
        bool(pixels)
        if name == "a" and problem.image
        else problem.nest.aligned_access(name, axis, lanes) == "aligned"
        for name, axis in axes.items()
    )

    def describe(nest: Nest, tiling: Tiling) -> Operands:
        operands = nest.operands(
            traits,
            lanes,
            outputs=("out", "partials"),
            scalars=problem.scalars,
            one_at_a_time=tuple(nest.layouts),
        )
        is_large = tiling.rows * tiling.columns * itemsize >= _LEAST_WHOLE_TILE_BYTES
        aligned = ("partials", *axes) if whole and is_large else pixels
        for name in {"a", "b"}.intersection(aligned):
            for each in problem.arrays_of(name)[1:]:
                access = nest.aligned_access(each, axes[name], lanes) or "loose"
                operands = operands.accessed(access, each)
        return operands.aligned(*aligned)

    candidates = tilings(traits, "gpu", itemsize)
    if packs := traits.dots_bytes and lanes == LANES and _has_bytes(problem):
        candidates = [each._replace(depth=max(each.depth, _BYTE_DEPTH)) for each in candidates]
    return plan_tiles(
        traits,
        problem,
        candidates,
        describe,
        lambda spec: _source(spec, deep, packs),
        computes=True,
    )


def _has_bytes(problem: Problem) -> bool:
    """Tell whether the operands are 8-bit integers, and their sums have 32 bits."""
    factors = (problem.nest.layouts[name].dtype for name in "ab")
    return problem.accumulator in (INT32, UINT32) and all(x.itemsize == 1 for x in factors)


def plan_tiles(
    traits: Traits,
    problem: Problem,
    candidates: Sequence[Tiling],
    describe: Callable[[Nest, Tiling], Operands],
    write_source: Callable[[Spec], str],
    bind: Mapping[str, str] | None = None,
    computes: bool = False,
) -> Plan:
    """Choose a tiling and the parts of the depth, and plan their launches.

    A kernel `computes` if its loaders take prologues.
    """
    tiling, part_depth = _choose(traits, problem, candidates)
    columns, rows, depth, *batch = problem.nest.shape
    parts = max(1, ceil_div(depth, part_depth))
    # The nest's depth axis steps from one part's sums to the next.
    shape = (round_up(columns, LANES), rows, parts, *batch)
    partials = dense(shape, problem.accumulator, range(len(shape) - 1, -1, -1))
    nest = Nest({**problem.nest.layouts, "partials": partials._replace(shape=problem.nest.shape)})
    problem = problem._replace(nest=nest, reach=max(problem.reach, partials.size))
    spec = problem.spec(traits, describe(nest, tiling), tiling)
    size = (tiling.columns, tiling.rows, tiling.depth)
    vectors = ceil_div(columns, spec.operands.lanes) * rows * math.prod(batch)
    team = derive(_join_team, parts)
    params = {"parts": parts, "part_depth": part_depth, "vectors": vectors, "team": team}
    binding = {**(bind or {}), "partials": "partials" if parts > 1 else "out"}

    def launch(kernel: str, groups: int) -> Plan:
        grid = (groups, tiling.group_size)
        return problem.launch(traits, spec, write_source(spec), kernel, grid, size, params, binding)

    plan = launch("gemm", problem.count_tiles(*size[:2]) * parts)
    if parts > 1:
        plan += Plan(scratch={"partials": partials.size * problem.accumulator.itemsize})
        plan += launch("join_parts", ceil_div(vectors * team, tiling.group_size))
    loads = problem.loads(tiling.columns, tiling.rows, problem.uses_of_pixel) if computes else {}
    return replace(plan, order=_order(problem, tiling, part_depth), loads=loads)


def _join_team(parts: int) -> int:
    return min(ceil_power_of_two(ceil_div(parts, _PARTS_PER_MEMBER)), _LARGEST_JOIN_TEAM)


def _choose(traits: Traits, problem: Problem, candidates: Sequence[Tiling]) -> tuple[Tiling, int]:
    """Return the quickest tiling and depth of a part, in an order that no epilogue changes."""
    shape = problem.plain_shape
    tried = [(each, depth) for each in candidates for depth in _part_depths(traits, problem, each)]
    best, part_depth = _quickest(traits, shape, tried)
    wanted = _order(problem, best, part_depth)
    alike = [(x, part_depth) for x in candidates if _order(problem, x, part_depth) == wanted]
    return _quickest(traits, problem.nest.shape, alike)


def _quickest(
    traits: Traits, shape: Shape, choices: Sequence[tuple[Tiling, int]]
) -> tuple[Tiling, int]:
    """Look only at the winner, so that a plan serves all sizes at which its tiling wins."""
    tilings, depths = zip(*choices, strict=True)
    times = [_time(traits, shape, tiling, part_depth) for tiling, part_depth in choices]
    winner: Any = derive(_winner, tilings, *times, *depths)
    place, depth = (derive(each, winner) for each in (itemgetter(0), itemgetter(1)))
    return tilings[place], depth


def _winner(tilings: Sequence[Tiling], *numbers: Any) -> tuple[int, int]:
    """Take the time of each choice and then its depth; return its tiling's place, and the depth."""
    count = len(tilings)
    _, tiling, depth = min(zip(numbers[:count], tilings, numbers[count:], strict=True))
    return tilings.index(tiling), depth


def _order(problem: Problem, tiling: Tiling, part_depth: int) -> Hashable:
    depth = problem.nest.shape[DEPTH]
    family = "warpgroups" if tiling.warpgroups else "warps" if tiling.stages else "gpu"
    # The zeros that fill up the last slab turn a sum of -0 into 0, as joining parts does.
    adds_zero = depth % tiling.depth > 0 or part_depth < depth
    return problem.order(family, tiling.item_depth, min(part_depth, depth), adds_zero)


def _count_tiles(shape: Shape, tiling: Tiling) -> int:
    columns, rows, _, *batch = shape
    return ceil_div(columns, tiling.columns) * ceil_div(rows, tiling.rows) * math.prod(batch)


def _part_depths(traits: Traits, problem: Problem, tiling: Tiling) -> Iterator[int]:
    """Yield the depths of a part that are worth trying."""
    columns, rows, depth = problem.plain_shape[: DEPTH + 1]
    depth = max(depth, 1)
    operands = (problem.image.size if problem.image else rows * depth) + depth * columns
    most_parts = _MOST_SCRATCH * operands // (rows * columns)
    tiles = _count_tiles(problem.plain_shape, tiling)
    # A compute unit needs several work-groups to hide their waits, and more if they are small.
    for resident in (0, 2, 4):
        parts = derive(max, 1, derive(min, resident * traits.compute_units // tiles, most_parts))
        yield round_up(ceil_div(depth, parts), _PART_STEP)


def _time(traits: Traits, shape: Shape, tiling: Tiling, part_depth: int) -> float:
    """Estimate the time of a nest of `shape`."""
    depth = max(shape[DEPTH], 1)
    parts = ceil_div(depth, part_depth)
    steps = round_up(derive(min, part_depth, depth), tiling.depth)
    # One work-group does not keep a compute unit busy, unless it has many slabs in flight.
    least = 1 if tiling.stages >= _MANY_STAGES else 1.25
    groups = _count_tiles(shape, tiling) * parts
    rounds = derive(max, least, ceil_div(groups, traits.compute_units))
    per_tile = tiling.rows * tiling.columns * (steps / tiling.speed + _STORE_COST)
    join = (_JOIN_COST + parts * _PART_COST) * derive(min, parts - 1, 1)
    if not tiling.stages:
        return rounds * per_tile + steps * _STEP_COST + join
    # Tensor cores keep several slabs in flight, and wait only if they have little to do.
    waits = steps / tiling.depth * _SLAB_COST / (tiling.stages - 1)
    return derive(max, rounds * per_tile, waits + per_tile / 2) + join


def add_loaders(
    source: Source, spec: Spec, deep: Sequence[bool], slab: str, matrix: str, convolution: str = ""
) -> None:
    """Append, for a and for b, the file `slab` and then the loader that fills it."""
    source.define(GROUP=spec.tiling.group_size)
    declare_join(source, "join_sums", "acc_lanes", "add(a, b)", shuffles=False)
    source.include("gemm_parts.cl")
    for name, axis, runs_deep in zip("ab", ("ROWS", "COLUMNS"), deep, strict=True):
        words = {"NAME": name, "AXIS": axis, "SIDE": f"TILE_{axis}", "DEEP": str(int(runs_deep))}
        own = "gemm_gpu_computed.cl" if name in dict(spec.prologues) else matrix
        loader = ("conv_windows.h", convolution) if spec.convolves and name == "a" else (own,)
        for file in (slab, *loader):
            source.add(templates.fill_in(templates.read(file), words))


@cached
def _source(spec: Spec, deep: tuple[bool, bool], packs_bytes: bool) -> str:
    source = spec.start_source(BAND)
    if packs_bytes:
        source.define(PACKS_BYTES=1, AS_SUMS=f"as_{c_types.value_type(spec.accumulator, LANES)}")
    whole = {name: access == "aligned" for name, _, access in spec.operands.inputs}
    source.define(a_spread=not (whole["a"] or spec.convolves), b_spread=not whole["b"])
    source.define(WHOLE_PIXELS=whole["a"])
    add_loaders(source, spec, deep, "gemm_gpu_tile.cl", "gemm_gpu_matrix.cl", "conv_gpu.h")
    source.include("gemm_gpu.cl")
    return source.text()
