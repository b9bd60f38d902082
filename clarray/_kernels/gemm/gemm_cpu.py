"""The planner for products on a CPU."""

import math
from dataclasses import replace
from typing import Literal, TypeAlias

from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.expression import cast, variable
from clarray._kernels.codegen.planning import (
    CACHE_LINE,
    cached,
    cpu_shares,
    fits_caches,
    vector_lanes,
)
from clarray._kernels.codegen.source import Source
from clarray._kernels.conv.conv_cpu import (
    DEPTHWISE_TILING,
    PATCH_BYTES,
    as_depthwise,
    as_matrix,
    depthwise_tile,
    patch_of,
    rows_for_patch,
)
from clarray._kernels.gemm.gemm_cpu_cuts import HANDOVER, MOVE, Depths, Rules, cut_depth, cut_tiles
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, ROWS, Problem, Spec
from clarray._kernels.gemm.tuning import Tiling, tilings
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import ceil_div, dense, round_up
from clarray._types.records import record_of

# Packing b pays for tiles with more rows than this; or with AVX-512, than that.
_FEW_ROWS = 18
_FEW_WIDE_ROWS = 96
# Rows that lie a multiple of this apart crowd into a few sets of the cache.
_CACHE_SET_BYTES = 1024
# Rows this near one another are fetched ahead unasked.
_MOST_NEAR_BYTES = 512
# A block of b this small stays in the second-level cache while it passes a few strips of a.
_MOST_STREAMED_BYTES = 256 << 10
# With fewer, there is no work to hide the wait behind.
_LEAST_STREAMING_ROWS = 24
_THIN_STRIPS = {"packed": 4, "in place": 2, "patch": 4}
# In a narrower tile, memory is read so nearly in order that a CPU fetches it ahead unasked.
_LEAST_FETCHED_VECTORS = 8
# A narrow tile is taller, so that b is packed less often.
_MOST_STRETCH = 4
# A patch, and other blocks of registers, are for work that is worth another program.
_LEAST_SPECIAL_WORK = 1 << 19
# Rows and vectors of the blocks for columns that would leave the tiling's own partly idle.
_OTHER_BLOCKS = ((4, 3), (8, 1))
_OTHER_WIDE_BLOCKS = ((8, 3), (8, 1))
_OTHER_BLOCK_GAIN = 1.08
# A multiply-add takes so many cycles, and a core starts two of them and two loads in each.
_LATENCY = 4
# For a vector and a matrix of bytes.
_LEAST_THIN_WORK_PER_CORE = 1 << 18
_THIN_TILING = Tiling(bytes=8, rows=1, columns=4096, depth=4096, item_rows=1, item_columns=1)
_AMX_TILING = Tiling(bytes=4, rows=256, columns=512, depth=1024, item_rows=32, item_columns=2)
_LEAST_AMX_ROWS = 8
# How many times as quickly it multiplies as vectors do.
_AMX_GAIN = 4

_Loader: TypeAlias = Literal["packed", "in place", "patch"]


def plan_on_cpu(traits: Traits, problem: Problem) -> Plan:
    """Plan the packed, register-blocked kernel, or one for a thin or a depthwise product."""
    nest, accumulator = problem.nest, problem.accumulator
    if problem.image is None and not record_of(accumulator).is_complex:
        if problem.plain_shape[ROWS] == 1 and _are_bytes(problem, "b"):
            return _plan_thin(traits, problem, {})
        if nest.shape[COLUMNS] == 1 and _are_bytes(problem, "a"):
            return _plan_thin(traits, _transposed(problem), {"a": "b", "b": "a"})
    if plan := _plan_depthwise(traits, as_depthwise(problem)):
        return plan
    convolves, problem = problem.image is not None, as_matrix(problem)
    step = _step(traits, problem)
    most = _tiling(traits, problem, _lanes(traits, problem), step).depth
    depths = cut_depth(traits, problem, step, most)
    is_whole = depths.parts == 1
    plan = (_plan_tiles if is_whole else _plan_in_parts)(traits, problem, depths, convolves)
    order = min(depths.block, nest.shape[DEPTH]), 0 if is_whole else depths.part
    return replace(plan, order=problem.order("cpu", *order))


def _plan_in_parts(traits: Traits, problem: Problem, depths: Depths, convolves: bool) -> Plan:
    """Plan the sums of each part of the depth, and a launch that adds them for the epilogue."""
    layouts, shape, accumulator = problem.nest.layouts, problem.nest.shape, problem.accumulator
    padded = round_up(shape[COLUMNS], CACHE_LINE // accumulator.itemsize)
    room = dense(
        (padded, shape[ROWS], 1, *shape[DEPTH + 1 :]), accumulator, range(len(shape))[::-1]
    )
    partials = room._replace(shape=shape, strides=(1, padded, 0, *room.strides[DEPTH + 1 :]))
    reach = max(problem.reach, depths.parts * room.size)

    factors = {name: layouts[name] for each in "ab" for name in problem.arrays_of(each)}
    summing = problem._replace(
        nest=Nest({**factors, "out": partials}),
        epilogue=variable("product", accumulator),
        reach=reach,
    )
    sums = _plan_tiles(traits, summing, depths, convolves, room.size)

    read = {"a", "b", "out", *problem.epilogue.variables()}
    nest = Nest({**{name: x for name, x in layouts.items() if name in read}, "partials": partials})
    joining = Problem(nest, shape, problem.epilogue, problem.label, reach, {})
    lanes = _lanes(traits, joining)
    spec = joining.spec(traits, nest.operands(traits, lanes, scalars=joining.scalars), _THIN_TILING)
    moves = depths.parts * lanes * HANDOVER // MOVE
    groups, share = cpu_shares(traits, joining.count_tiles(lanes, 1), moves)
    params = {"share": share, "parts": depths.parts, "part_size": room.size}
    # It never reads the factors, which need not be stored.
    source, bind = _join_source(spec), dict.fromkeys("ab", "partials")
    join = joining.launch(traits, spec, source, "join_parts", (groups, 1), (lanes, 1), params, bind)
    scratch = {"partials": depths.parts * room.size * accumulator.itemsize}
    return Plan(sums.launches + join.launches, scratch, loads=sums.loads)


def _plan_tiles(
    traits: Traits, problem: Problem, depths: Depths, convolves: bool, part_size: int = 0
) -> Plan:
    """Plan gemm_cpu.cl. With several parts, it writes their sums `part_size` apart in scratch."""
    step, lanes = _step(traits, problem), _lanes(traits, problem)
    tiling = _tiling(traits, problem, lanes, step)
    loader, tiling, largest = _choose_loader(problem, tiling, lanes, step)
    nest, itemsize = problem.nest, problem.accumulator.itemsize
    deep = dict.fromkeys(problem.arrays_of("a"), DEPTH)
    operands = nest.with_gathers(nest.operands(traits, lanes, scalars=problem.scalars), **deep)
    for factor, axis in (("a", DEPTH), ("b", COLUMNS)):
        for name in problem.arrays_of(factor)[1:]:
            if nest.stride(name, axis) == 0:
                operands = operands.accessed("repeated", name)
    spec = problem.spec(traits, operands, tiling)
    move = MOVE * (_AMX_GAIN if tiling == _AMX_TILING else 1)
    times = move, move if loader == "packed" else move // 2
    rules = Rules(tiling.item_columns * lanes, tiling.item_rows, *times)
    size, groups, share = cut_tiles(traits, problem, depths, largest, rules, step)
    few_rows = lanes > 1 and _reads_b_in_place(traits, problem, size[ROWS])
    by_columns = step > 1 and _goes_by_columns(problem)
    source = _source(spec, step, traits.vnni, loader, by_columns, few_rows)
    is_narrow = size[COLUMNS] * size[DEPTH] * itemsize <= _MOST_STREAMED_BYTES * step
    is_wide = size[COLUMNS] >= _LEAST_FETCHED_VECTORS * lanes
    slab = _THIN_STRIPS[loader] * tiling.item_rows if is_narrow else tiling.rows
    strips = ceil_div(size[COLUMNS], rules.panel) * ceil_div(size[ROWS], tiling.item_rows)
    streams_b = not few_rows and _streams_b(problem, tiling)
    params: dict[str, int | tuple[int, ...] | list[int]] = {
        "share": share,
        "parts": depths.parts,
        "part_depth": depths.part,
        "part_size": part_size,
        "slab": tiling.item_rows if tiling == _AMX_TILING else slab,
        "b_end": nest.layouts["b"].extent[1] + 1,
        "fetches_strips": is_wide and is_narrow and nest.stride("a", DEPTH) == 1,
        "fetched_rows": ceil_div(size[DEPTH], strips) if streams_b else 0,
        "fetches_blocks": is_wide and is_narrow and nest.stride("out", COLUMNS) == 1,
    }
    if problem.image and problem.windows:
        params["image_extent"] = problem.image.extent
        if loader == "patch":
            params |= patch_of(problem.windows, problem.image.shape[-1], size[ROWS]).params()
    bind = {"out": "partials"} if part_size else {}
    plan = problem.launch(traits, spec, source, "gemm", (groups, 1), size, params, bind)
    return replace(plan, loads=_loads(problem, loader, size, convolves))


def _loads(
    problem: Problem, loader: _Loader, size: tuple[int, ...], convolves: bool
) -> dict[str, int]:
    """Return a plan's `loads`, for the factors whose vectors lie as they are packed."""
    nest, image, windows = problem.nest, problem.image, problem.windows
    taps = windows.kernel[0] if windows and loader == "patch" else problem.uses_of_pixel
    gaps = {
        "a": image.strides[-1] if image else nest.stride("a", DEPTH),
        "b": 0 if convolves else nest.stride("b", COLUMNS),
    }
    loads = problem.loads(size[COLUMNS], size[ROWS], taps)
    return {name: count for name, count in loads.items() if gaps[name] == 1}


def _plan_depthwise(traits: Traits, problem: Problem | None) -> Plan | None:
    if problem is None or problem.image is None or problem.windows is None:
        return None
    nest, windows = problem.nest, problem.windows
    tile = depthwise_tile(traits, windows, problem.image, problem.accumulator)
    if tile is None:
        return None
    channels, most_rows = tile
    count = round_up(ceil_div(nest.shape[ROWS], most_rows), traits.compute_units)
    rows = max(min(most_rows, ceil_div(nest.shape[ROWS], count)), most_rows // 4)
    size = (channels, round_up(rows, DEPTHWISE_TILING.item_rows), windows.taps)
    operands = nest.operands(traits, _lanes(traits, problem), scalars=problem.scalars)
    spec = problem.spec(traits, operands, DEPTHWISE_TILING)
    groups, share = cpu_shares(traits, problem.count_tiles(*size[:2]), math.prod(size) // 4)
    patch = patch_of(windows, channels, size[ROWS])
    copied = problem.image._replace(shape=(*problem.image.shape[:-1], channels))
    params = {"share": share, "image_extent": copied.extent, **patch.params()}
    problem = problem._replace(params={**problem.params, "channels": channels})
    plan = problem.launch(traits, spec, _depthwise_source(spec), "gemm", (groups, 1), size, params)
    return replace(plan, order=problem.order("cpu depthwise"))


def _plan_thin(traits: Traits, problem: Problem, bind: dict[str, str]) -> Plan:
    nest = problem.nest
    columns, rows, depth = nest.shape[:3]
    runs_deep = nest.stride("b", DEPTH) == 1
    # Pairs keep up with memory, and need no sums for the zero points.
    step, lanes = _step(traits._replace(vnni=""), problem), _lanes(traits, problem)
    operands = nest.with_gathers(nest.operands(traits, lanes, scalars=problem.scalars), a=DEPTH)
    spec = problem.spec(traits, operands, _THIN_TILING)
    cores = min(traits.compute_units, max(1, nest.size // _LEAST_THIN_WORK_PER_CORE))
    least_across = ceil_div(columns, _THIN_TILING.columns)
    across = round_up(least_across, ceil_div(cores, rows * problem.batches))
    size = (round_up(ceil_div(columns, across), CACHE_LINE), 1, _THIN_TILING.depth)
    moves = size[COLUMNS] * max(1, depth // MOVE)
    groups, share = cpu_shares(traits, problem.count_tiles(*size[:2]), moves)
    source = _thin_source(spec, step, runs_deep)
    plan = problem.launch(traits, spec, source, "gemm", (groups, 1), size, {"share": share}, bind)
    return replace(plan, order=problem.order("cpu thin", runs_deep, lanes))


def _transposed(problem: Problem) -> Problem:
    """Return the product of b's transpose and a's, under each other's names."""
    names = {"a": "b", "b": "a", "a_zero": "b_zero", "b_zero": "a_zero"}
    nest = problem.nest.reordered([ROWS, COLUMNS, *range(DEPTH, len(problem.nest.shape))])
    return problem._replace(
        nest=Nest({name: nest.layouts[names.get(name, name)] for name in nest.layouts}),
        params={name: problem.params[names.get(name, name)] for name in problem.params},
    )


def _is_byte(dtype: DType) -> bool:
    return dtype in (dtypes.INT8, dtypes.UINT8)


def _are_bytes(problem: Problem, names: str) -> bool:
    return all(_is_byte(problem.nest.layouts[name].dtype) for name in names)


def _step(traits: Traits, problem: Problem) -> int:
    """Return how many places of the depth one multiply-add takes."""
    in_words = problem.accumulator in (dtypes.INT32, dtypes.UINT32) and not problem.has_complex
    if not (in_words and _are_bytes(problem, "ab")):
        return 1
    return 4 if traits.vnni else 2 if traits.multiplies_pairs else 1


def _goes_by_columns(problem: Problem) -> bool:
    """Tell whether the result's columns adjoin, and the epilogue reads only one value for each."""
    nest = problem.nest
    others = nest.layouts.keys() - {"a", "b"}
    return all(nest.stride(name, COLUMNS) == 1 for name in others) and not any(
        nest.stride(name, ROWS) for name in others - {"out"}
    )


def _lanes(traits: Traits, problem: Problem) -> int:
    # A 64-bit epilogue, such as the rescale of codes, must not halve the vectors of the sums.
    return 1 if problem.has_complex else vector_lanes(traits, [problem.accumulator])


def _tiling(traits: Traits, problem: Problem, lanes: int, step: int) -> Tiling:
    """Return the device's tiling, with a block of registers that the columns do not leave idle."""
    tiling = tilings(traits, "cpu", problem.accumulator.itemsize)[0]
    tiling = tiling._replace(depth=step * tiling.depth)
    if problem.nest.size < _LEAST_SPECIAL_WORK or lanes == 1 or traits.trial:
        return tiling
    if traits.has_amx and (step, lanes) == (4, 16) and problem.nest.shape[ROWS] >= _LEAST_AMX_ROWS:
        return _AMX_TILING
    across = ceil_div(problem.nest.shape[COLUMNS], lanes)

    def cycles(block: tuple[int, int]) -> float:
        height, vectors = block
        panels, rest = across // vectors, across % vectors
        last = _last_vectors(vectors) if rest <= _last_vectors(vectors) else vectors
        whole, partial = (
            max(height * each, height + each, 2 * _LATENCY) for each in (vectors, last)
        )
        return (panels * whole + bool(rest) * partial) / height

    # Three vectors leave no register for the products of integers.
    has_room = step == 4 or record_of(problem.accumulator).is_float
    blocks = _OTHER_WIDE_BLOCKS if traits.has_wide_registers else _OTHER_BLOCKS
    other = min((each for each in blocks if has_room or each[1] < 3), key=cycles)
    if cycles(other) * _OTHER_BLOCK_GAIN > cycles((tiling.item_rows, tiling.item_columns)):
        return tiling
    height, vectors = other
    return tiling._replace(
        rows=tiling.rows - tiling.rows % height,
        columns=tiling.columns - tiling.columns % (vectors * lanes),
        item_rows=height,
        item_columns=vectors,
    )


def _last_vectors(vectors: int) -> int:
    """Return the width of the narrower block, for a last panel that it covers."""
    return ceil_div(vectors, 2)


def _short_rows(tiling: Tiling, step: int) -> int:
    """Return the height of the lower block, for the last rows. Bytes gain nothing by one."""
    least = max(_LATENCY, ceil_div(2 * _LATENCY, tiling.item_columns))
    return min(tiling.item_rows, least) if step == 1 else tiling.item_rows


def _reads_b_in_place(traits: Traits, problem: Problem, rows: int) -> bool:
    """Tell whether tiles of so many `rows` are quicker if they do not pack b."""
    b = problem.nest.layouts["b"]
    is_plain = b.dtype == problem.accumulator and "b_zero" not in problem.params
    if not (is_plain and problem.arrays_of("b") == ["b"] and b.strides[COLUMNS] == 1):
        return False
    apart = b.strides[DEPTH] * b.dtype.itemsize
    most_rows = _FEW_WIDE_ROWS if traits.has_wide_registers else _FEW_ROWS
    if problem.nest.size < _LEAST_SPECIAL_WORK or rows > most_rows or apart <= 0:
        return False
    if apart <= _MOST_NEAR_BYTES:
        return True
    # Rows that lie further apart pay only if a panel takes several lines of each.
    return traits.has_wide_registers and fits_caches(traits, b) and apart % _CACHE_SET_BYTES > 0


def _streams_b(problem: Problem, tiling: Tiling) -> bool:
    """Tell whether b is large and meets so few rows that the wait for its memory would show."""
    columns, rows, depth = problem.nest.shape[:3]
    size = columns * depth * problem.nest.layouts["b"].dtype.itemsize
    is_large = size > _MOST_STREAMED_BYTES and problem.nest.stride("b", COLUMNS) == 1
    return is_large and _LEAST_STREAMING_ROWS <= rows <= tiling.rows


def _choose_loader(
    problem: Problem, tiling: Tiling, lanes: int, step: int
) -> tuple[_Loader, Tiling, Tiling]:
    """Return the way to read a, the program's tiling, and the largest tile to use."""
    nest, panel = problem.nest, tiling.item_columns * lanes
    # Where a is not packed, narrow tiles cost nothing, and keep b's block in the cache.
    narrow = tiling._replace(columns=max(1, tiling.columns // (2 * panel)) * panel)
    loader: _Loader = "packed"
    largest = tiling
    if problem.image is None:
        is_plain = nest.layouts["a"].dtype == problem.accumulator and "a_zero" not in problem.params
        if is_plain and nest.stride("a", DEPTH) == 1 and problem.arrays_of("a") == ["a"]:
            loader, largest = "in place", narrow
            if _streams_b(problem, tiling):
                # The next block of b needs room in the cache too.
                largest = narrow._replace(columns=max(1, narrow.columns // (2 * panel)) * panel)
    elif problem.windows and nest.size >= _LEAST_SPECIAL_WORK and step < 4:
        channels, itemsize = problem.image.shape[-1], problem.accumulator.itemsize // step
        rows = rows_for_patch(problem.windows, channels, itemsize, tiling.rows, tiling.item_rows)
        # A step may not span two pixels.
        if rows and channels % step == 0:
            return "patch", narrow, narrow._replace(rows=rows)
    width = min(round_up(nest.shape[COLUMNS], panel), largest.columns)
    stretch = max(1, min(tiling.columns // width, _MOST_STRETCH))
    return loader, tiling, largest._replace(rows=tiling.rows * stretch)


@cached
def _source(
    spec: Spec, step: int, vnni: str, loader: _Loader, by_columns: bool, few_rows: bool
) -> str:
    source = _start_source(spec, step, vnni)
    source.define(AMX=spec.tiling == _AMX_TILING, FEW_ROWS=few_rows)
    source.define(LAST_VECTORS=_last_vectors(spec.tiling.item_columns))
    source.define(SHORT_ROWS=_short_rows(spec.tiling, step))
    if loader == "in place":
        source.include("gemm_cpu_in_place.h")
    elif loader == "patch":
        _include_patch(source)
    else:
        matrix = "gemm_cpu_computed.h" if "a" in dict(spec.prologues) else "gemm_cpu_matrix.h"
        for name in ("conv_cpu_line.h", "conv_cpu.h") if spec.convolves else (matrix,):
            source.include(name)
        source.include("gemm_cpu_packed.h")
    read = spec.epilogue.variables()
    names = [*(name for name, _, _ in spec.operands.inputs if name in read), "out"]
    source.add(f"#define EPILOGUE_ARRAYS(EACH) {' '.join(f'EACH({name})' for name in names)}")
    if by_columns:
        source.define(BY_COLUMNS=True)
    source.include("store_cpu.h")
    source.include("gemm_cpu_panels.h")
    source.include("gemm_cpu_amx.h" if spec.tiling == _AMX_TILING else "gemm_cpu_strips.h")
    source.include("gemm_cpu.cl")
    return source.text()


@cached
def _join_source(spec: Spec) -> str:
    source = spec.start_source(band=1)
    source.include("store_cpu.h")
    source.include("gemm_cpu_join.cl")
    return source.text()


@cached
def _depthwise_source(spec: Spec) -> str:
    source = _start_source(spec, 1)
    _include_patch(source)
    source.include("store_cpu.h")
    source.include("conv_cpu_depthwise.cl")
    return source.text()


def _include_patch(source: Source) -> None:
    source.define(PATCH_BYTES=PATCH_BYTES)
    source.include("conv_cpu_line.h")
    source.include("conv_cpu_patch.h")


@cached
def _thin_source(spec: Spec, step: int, runs_deep: bool) -> str:
    source = _start_source(spec, step)
    packed = variable("packed", _packed_dtype(spec, step))
    source.function("from_packed", cast(packed, spec.accumulator), spec.operands.lanes, packed)
    source.define(RUNS_DEEP=runs_deep)
    source.include("gemm_cpu_matrix.h")
    source.include("gemm_cpu_thin.cl")
    return source.text()


def _packed_dtype(spec: Spec, step: int) -> DType:
    return {1: spec.accumulator, 2: dtypes.INT16, 4: dtypes.UINT8}[step]


def _start_source(spec: Spec, step: int, vnni: str = "") -> Source:
    """Begin a program, up to and including the readers of single steps."""
    source = spec.start_source(band=1)
    packed, lanes = _packed_dtype(spec, step), spec.operands.lanes
    values = variable("values", spec.accumulator)
    source.typedef("packed", packed, lanes)
    source.function("to_packed", cast(values, packed), lanes, values)
    if step == 4:
        source.define(WITHOUT_AVX512=vnni == "avx", UDOT=vnni == "udot")
        source.include("gemm_cpu_quads.h")
    elif step == 2:
        source.typedef("a_run", spec.dtype_of("a"), 16)
        source.typedef("b_run", spec.dtype_of("b"), 16)
        source.include("gemm_cpu_pairs.h")
    else:
        source.include("gemm_cpu_singles.h")
    source.include("gemm_cpu_rows.h")
    source.include("gemm_cpu_steps.h")
    return source
