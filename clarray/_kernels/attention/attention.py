"""The planner for attention.

A *form* is a kernel with its tiles: `tiles` for many rows, as in a prompt, `split` for the few of
one token, or one for tensor cores. All take their tasks, masks and stores from attention.h, and any
may cut the keys into parts, which a second launch joins.
"""

import math
from collections.abc import Mapping

from clarray._kernels.attention import attention_tensor
from clarray._kernels.attention.forms import Form, Problem, TensorSpec
from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, vector_lanes
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, ceil_div, round_up
from clarray._types.records import record_of
from clarray._types.sizes import derive

_CPU_TILE_KEYS = 96
_CPU_SPLIT_KEYS = 64
# A task's queries and totals should stay in a core's own cache.
_CPU_TILE_BYTES = 1 << 18
_CPU_TASKS_PER_CORE = 4
# The multiply-adds for which it pays to wake another core, and how many take as long as the
# elements that `cpu_shares` counts.
_LEAST_CPU_PART_WORK = 1 << 19
_WORK_PER_ELEMENT = 8
# A cache is mostly far from full, and a launch that looks long never runs in the calling thread.
_CAPACITY_OVER_LENGTH = 4

_GPU_LANES = 4
_GPU_TEAM = 16
_GPU_SLAB = 16
# The work-items of a group, and the vectors of rows that each holds.
_GPU_TILINGS = ((128, 2), (128, 1), (64, 2), (64, 1))
_MOST_GPU_SPLIT_ROWS = 16
_LEAST_GPU_PART_KEYS = 256
_MOST_PARTS = 64
_GPU_SECTION_BYTES = 24 << 20


@cached
@fitted
def plan_attention(
    traits: Traits,
    named: tuple[tuple[str, Layout], ...],
    causal: bool,
    scale_is_positive: bool = True,
) -> Plan:
    """Plan `out` from `q`, `k`, `v`, perhaps `mask` and `lengths`, and the scalar `scale`.

    Their shapes are (..., members, positions, line), where the leading axes number the heads of
    keys, and each has been broadcast along those. `out` has no gaps along its lines.
    """
    layouts = dict(named)
    q, k, out = layouts["q"], layouts["k"], layouts["out"]
    if out.size == 0:
        return Plan()
    *leading, members, queries, value_width = out.shape
    held = dtypes.value_dtype(out.dtype)
    problem = Problem(
        math.prod(leading), members * queries, k.shape[-2], q.shape[-1], value_width, held
    )
    if traits.is_cpu:
        form = _cpu_form(traits, problem)
    else:
        tensor_form = attention_tensor.form_for(traits, problem, layouts, scale_is_positive)
        form = tensor_form or _gpu_form(traits, problem)
    row_tiles = ceil_div(problem.rows, form.tile_rows)
    column_tiles = ceil_div(value_width, form.tile_columns)
    tiles = problem.heads * row_tiles * column_tiles
    parts = _count_parts(traits, problem, form, tiles)
    records = problem.heads * problem.rows * parts * (value_width + 2) if parts > 1 else 0

    nest = _nest(layouts, problem, ("partial", "work") if traits.is_cpu else ("partial",))
    if traits.is_cpu and "lengths" in layouts:
        nest = _with_line(nest, ceil_div(nest.length(0), _CAPACITY_OVER_LENGTH))
    operands = _operands(traits, nest, layouts, problem, form.lanes)
    groups, share = tiles * parts, 1
    if traits.is_cpu:
        work = derive(min, form.tile_rows, problem.rows) * nest.length(0) // parts
        groups, share = cpu_shares(traits, groups, work // _WORK_PER_ELEMENT)
    sizes = {"partial": records, "work": groups * form.room * form.lanes}
    scratch = {name: size * held.itemsize for name, size in sizes.items() if size}
    params = {
        "heads": problem.heads,
        "section": _section(problem, k) if causal and not traits.is_cpu else 1,
        "rows": problem.rows,
        "members": members,
        "keys": problem.keys,
        "width": problem.width,
        "value_width": value_width,
        "causal": causal,
        "tile_rows": form.tile_rows,
        "tile_columns": form.tile_columns,
        "row_tiles": row_tiles,
        "column_tiles": column_tiles,
        "parts": parts,
        "room": form.room,
    }
    reach = max(records, tiles * parts, *(high - low for low, high in _extents(layouts)))
    bind = {name: "out" for name in sizes if name not in scratch}

    def start(kernel: str, nest: Nest, source: str, groups: int, **counts: int) -> Plan:
        registers = form.tensor.tiling.registers if form.tensor and kernel == "attention" else 0
        return nest.launch(
            traits,
            operands,
            source,
            kernel,
            groups=groups,
            group_size=form.group_size,
            params=params | counts,
            bind=bind,
            reach=reach + 1,
            options=f"-cl-nv-maxrregcount={registers}" if registers else "",
        )

    is_whole = operands.inputs[0][2] in ("dense", "aligned")
    macros = (("KEYS", form.block_keys), ("GROUP", form.group_size), ("WHOLE_VECTORS", is_whole))
    source = _source(traits, operands, form.files, macros + form.macros, form.tensor)
    plan = start("attention", nest, source, groups, count=tiles * parts, share=share)
    if parts > 1:
        count = problem.heads * problem.rows * ceil_div(value_width, form.lanes)
        groups, share = ceil_div(count, form.group_size), 1
        if traits.is_cpu:
            groups, share = cpu_shares(traits, count, parts * form.lanes)
        source = _source(traits, operands, ("attention_join.cl",), macros)
        brief = _with_line(nest, parts * value_width)
        plan += start("attention_join", brief, source, groups, count=count, share=share)
    return Plan(plan.launches, scratch, only_read=frozenset(layouts) - {"out"})


def _extents(layouts: Mapping[str, Layout]) -> list[tuple[int, int]]:
    return [layout.extent for layout in layouts.values()]


def _section(problem: Problem, k: Layout) -> int:
    """Return how many heads a GPU's cache has room for, so that their long tasks can go first."""
    head_bytes = problem.keys * (problem.width + problem.value_width) * k.dtype.itemsize
    sections = ceil_div(problem.heads * head_bytes, _GPU_SECTION_BYTES)
    return ceil_div(problem.heads, max(sections, 1))


def _cpu_form(traits: Traits, problem: Problem) -> Form:
    lanes = vector_lanes(traits, [problem.held])
    widths = ceil_div(problem.width, lanes) + ceil_div(problem.value_width, lanes)
    if problem.has_few_rows(lanes):
        files = ("attention_cpu_split.cl", "attention_cpu.cl")
        room = problem.rows * (2 + widths)
        return Form(files, lanes, problem.rows, problem.value_width, _CPU_SPLIT_KEYS, room=room)
    panel, panel_room = 2 * lanes, 2 * (2 + widths * lanes)
    panels = ceil_div(problem.rows, panel)
    most = max(1, _CPU_TILE_BYTES // (panel_room * lanes * problem.held.itemsize))
    wanted = ceil_div(_CPU_TASKS_PER_CORE * traits.compute_units, problem.heads)
    # Keys are copied once for each tile, so a tile should have a few panels.
    tiles = derive(max, ceil_div(panels, most), derive(min, wanted, panels // 4))
    each = ceil_div(panels, tiles)
    room = round_up(_CPU_TILE_KEYS * (2 + widths) + each * panel_room, 2)
    files = ("attention_cpu_tiles.cl", "attention_cpu.cl")
    return Form(files, lanes, each * panel, problem.value_width, _CPU_TILE_KEYS, room=room)


def _gpu_form(traits: Traits, problem: Problem) -> Form:
    """Return the form with the largest tiles that the device has local memory for."""
    strip = _GPU_TEAM * _GPU_LANES
    is_narrow = problem.held.itemsize <= 4
    # Intel's compiler spills a second strip.
    strips = 2 if problem.value_width > strip and is_narrow and traits.vendor != "intel" else 1
    # Intel's and Mesa's compilers spill two vectors of rows.
    has_registers = is_narrow and traits.vendor == "nvidia"
    for group, stack in _GPU_TILINGS:
        if group > traits.max_group_size or (stack > 1 and not has_registers):
            continue
        macros = (("STRIPS", strips), ("STACK", stack))
        if problem.has_few_rows(_MOST_GPU_SPLIT_ROWS):
            file, rows, keys = "attention_gpu_split.cl", _GPU_LANES, group
            vectors = (2 + strips * _GPU_LANES) * group
        else:
            row_vectors = group // _GPU_TEAM * stack
            file, rows, keys = "attention_gpu_tiles.cl", row_vectors * _GPU_LANES, strip
            slabs = _GPU_SLAB * max(row_vectors + _GPU_TEAM, strips * _GPU_TEAM)
            vectors = slabs + keys * (row_vectors + 1) + stack * group
        files = ("attention_gpu.h", file)
        form = Form(files, _GPU_LANES, rows, strips * strip, keys, group, macros)
        if vectors * _GPU_LANES * problem.held.itemsize <= traits.local_memory:
            break
    return form


def _count_parts(traits: Traits, problem: Problem, form: Form, tiles: int) -> int:
    """Return into how many parts to cut the keys, so that the device has tasks enough."""
    if traits.is_cpu:
        cores = traits.compute_units
        if tiles >= _CPU_TASKS_PER_CORE * cores:
            return 1
        wanted = cores // math.gcd(cores, tiles)
        work = derive(min, form.tile_rows, problem.rows) * (problem.width + problem.value_width)
        most = min(problem.keys * work // _LEAST_CPU_PART_WORK, problem.keys // form.block_keys)
    else:
        wanted = form.tasks_per_unit * traits.compute_units // tiles
        most = problem.keys // _LEAST_GPU_PART_KEYS if problem.keys >= form.least_cut_keys else 1
    return max(1, min(wanted, most, _MOST_PARTS))


def _nest(layouts: Mapping[str, Layout], problem: Problem, scratch: tuple[str, ...]) -> Nest:
    """Return the axes of attention.h. The first one's length counts a row's multiply-adds."""
    shape = layouts["out"].shape
    alike = {name: layout._replace(shape=shape) for name, layout in layouts.items()}
    alike |= dict.fromkeys(scratch, Layout(shape, (0,) * len(shape), problem.held))
    nest = Nest.merged(alike, range(len(shape) - 3))
    for axis in (-3, -2, -1):
        nest = nest.around(shape[axis], {name: x.strides[axis] for name, x in alike.items()})
    return _with_line(nest, problem.keys * (problem.width + problem.value_width))


def _with_line(nest: Nest, length: int) -> Nest:
    shape = (length, *nest.shape[1:])
    return Nest({name: layout._replace(shape=shape) for name, layout in nest.layouts.items()})


def _operands(
    traits: Traits, nest: Nest, layouts: Mapping[str, Layout], problem: Problem, lanes: int
) -> Operands:
    operands = nest.operands(
        traits,
        lanes,
        outputs=("out", "partial", "work"),
        scalars={"scale": problem.held},
        one_at_a_time=tuple(nest.layouts),
    )
    lined = [layouts[name] for name in ("q", "k", "v", "out")]
    if traits.is_cpu:
        is_plain = all(x.strides[-1] == 1 and x.shape[-1] % lanes == 0 for x in lined)
    else:
        accesses = (Nest({"x": x}).aligned_access("x", len(x.shape) - 1, lanes) for x in lined)
        is_plain = all(access == "aligned" for access in accesses)
    if is_plain:
        return operands.accessed("dense" if traits.is_cpu else "aligned", "q", "k", "v", "out")
    return operands


@cached
def _source(
    traits: Traits,
    operands: Operands,
    files: tuple[str, ...],
    macros: tuple[tuple[str, int], ...],
    tensor: TensorSpec | None = None,
) -> str:
    inputs = {name: dtype for name, dtype, _ in operands.inputs}
    held, lanes = dict(operands.scalars)["scale"], operands.lanes
    source = Source(contract=True)
    source.define(CPU=traits.is_cpu, **dict(macros))
    source.define(HAS_MASK="mask" in inputs, HAS_LENGTHS="lengths" in inputs)
    source.define(MASK_IS_BOOL="mask" in inputs and record_of(inputs["mask"]).is_bool)
    source.define(LANE_NUMBERS=c_types.lane_numbers(held, lanes))
    source.typedef("acc", held, lanes)
    source.define(exp_nonpositive=source.generic("exp_nonpositive", held, lanes))
    source.forgo_read_ahead()
    operands.declare(source)
    source.include("attention.h")
    if tensor:
        attention_tensor.declare(source, tensor)
    elif not traits.is_cpu:
        joined, shuffles = "largest ? fmax(a, b) : a + b", can_shuffle(traits)
        declare_join(source, "join", "acc_lanes", joined, shuffles=shuffles, context="bool largest")
    for file in files:
        source.include(file)
    return source.text()
