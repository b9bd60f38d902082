"""Attention's form for NVIDIA's tensor cores, whose portable twins are the other GPU forms."""

from collections.abc import Mapping

from clarray._kernels.attention.forms import Form, Problem, TensorSpec, TensorTiling
from clarray._kernels.codegen import templates
from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.source import Source
from clarray._kernels.gemm.tensor_instructions import (
    LEAST_CAPABILITY,
    WARPGROUP_CAPABILITY,
    declare_products,
)
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout
from clarray._types.records import record_of

_FILES = ("attention_tensor_slabs.h", "attention_tensor_products.h", "attention_tensor.cl")
_LANES = 4
_CHUNK = 8
_UPPER_ROWS = 8
_SIDES = (32, 64, 96, 128)
_DEPTHS = (*_SIDES, 192, 256)
# How many of each 16-bit float hold nearly all of a float32.
_PARTS = {"f16": 2, "bf16": 3}
# So few rows wait for memory, and all the parts of a 16-bit weight cost nothing.
_MOST_FEW_ROWS = 64
# Splitting float32 keys into parts takes longer than multiplying so few rows by them.
_MOST_UNSPLIT_ROWS = 16
_LEAST_CUT_KEYS = 1024

# For each kind of work: the widest keys or values that a tiling takes, and the tiling.
_Tilings = Mapping[str, tuple[tuple[int, TensorTiling], ...]]
_FOR_WARPGROUPS: _Tilings = {
    "many": ((64, TensorTiling(64, 128, 2, 3, 168)), (256, TensorTiling(128, 64, 2, 2, 128))),
    "many masked": ((64, TensorTiling(128, 64, 3, 2, 128)), (256, TensorTiling(64, 64, 2, 2))),
    "few": ((64, TensorTiling(64, 64, 4, 2)), (256, TensorTiling(64, 64, 3))),
    "many float32": (
        (64, TensorTiling(128, 128, 1)),
        (128, TensorTiling(128, 64, 1)),
        (256, TensorTiling(64, 32, 1)),
    ),
    "few float32": ((64, TensorTiling(64, 64, 1, 3, 168)), (256, TensorTiling(64, 32, 1, 2))),
}
# These fit the 99 KB of local memory that every capability from 8.0 on has.
_FOR_WARPS: _Tilings = {
    "many": (
        (64, TensorTiling(128, 64, 3, 2, 128)),
        (128, TensorTiling(128, 64, 2)),
        (256, TensorTiling(64, 32, 2)),
    ),
    "few": ((128, TensorTiling(64, 64, 2, 2)), (256, TensorTiling(64, 32, 2, 2))),
}


def form_for(
    traits: Traits, problem: Problem, layouts: Mapping[str, Layout], scale_is_positive: bool
) -> Form | None:
    """Return the form for tensor cores, if they can do `problem` and are worth it."""
    if traits.ptx_capability < LEAST_CAPABILITY or problem.held != dtypes.FLOAT32:
        return None
    warpgroups = traits.ptx_capability == WARPGROUP_CAPABILITY
    q, k, v = (layouts[name].dtype for name in "qkv")
    own_type = record_of(q).tensor_type if q == k == v else ""
    splits = warpgroups and not problem.has_few_rows(_MOST_UNSPLIT_ROWS)
    if problem.width > _DEPTHS[-1] or not (own_type or splits):
        return None
    depth, columns = _room_for(problem.width, _DEPTHS), _room_for(problem.value_width, _SIDES)
    is_few = problem.rows <= _MOST_FEW_ROWS if own_type else problem.has_few_rows(_MOST_FEW_ROWS)
    kind = ("few" if is_few else "many") + ("" if own_type else " float32")
    if warpgroups and kind == "many" and "mask" in layouts:
        kind = "many masked"
    tiling = _tiling(traits, kind, max(depth, columns))
    if 2 * tiling.rows > traits.max_group_size:
        return None
    part_type = own_type or "bf16"
    parts = 1 if own_type else _PARTS[part_type]
    weight_parts = _PARTS[part_type] if is_few else parts
    copies = parts == 1 and scale_is_positive and all(_is_in_chunks(layouts[x]) for x in "qkv")
    sizes = (depth, columns, not is_few or problem.rows > _UPPER_ROWS)
    spec = TensorSpec(tiling, warpgroups, part_type, parts, weight_parts, *sizes, copies)
    return Form(
        _FILES,
        _LANES,
        tiling.rows,
        columns,
        tiling.keys,
        group_size=2 * tiling.rows,
        tasks_per_unit=tiling.residents,
        least_cut_keys=_LEAST_CUT_KEYS // parts,
        tensor=spec,
    )


def _tiling(traits: Traits, kind: str, width: int) -> TensorTiling:
    tilings = _FOR_WARPGROUPS if traits.ptx_capability == WARPGROUP_CAPABILITY else _FOR_WARPS
    return next(tiling for widest, tiling in tilings[kind] if width <= widest)


def _room_for(width: int, sizes: tuple[int, ...]) -> int:
    """Return the least of `sizes` that has room for `width`, or else the largest."""
    return next((size for size in sizes if width <= size), sizes[-1])


def _is_in_chunks(layout: Layout) -> bool:
    return Nest({"x": layout}).aligned_access("x", len(layout.shape) - 1, _CHUNK) == "aligned"


def declare(source: Source, spec: TensorSpec) -> None:
    """Append the sizes, the instructions and the slabs that the form's files use."""
    tiling, part = spec.tiling, spec.part_type
    source.define(DEPTH=spec.depth, COLUMNS=spec.columns, STAGES=tiling.stages, LAG=0)
    source.define(AHEAD=tiling.stages - 1 if spec.copies else 0)
    source.define(PARTS=spec.parts, WEIGHT_PARTS=spec.weight_parts)
    source.define(OWN_ROWS=2 if spec.has_lower_rows else 1)
    source.define(PART_TYPE=f'"{part}"', PARTS_ARE_HALVES=part == "f16")
    totals = Tiling(4, tiling.rows, spec.columns, tiling.keys, 16, spec.columns)
    totals = totals._replace(warpgroups=spec.warpgroups)
    declare_products(source, totals, (part, part), deep=(True, False), holds_a=True)
    if spec.warpgroups:
        count = tiling.keys // 2
        registers = ", ".join(f"%{index}" for index in range(count))
        shape = f"m64n{tiling.keys}k16.f32.{part}.{part}"
        source.define(SCORE_FORM=f'"{shape} {{{registers}}}, %{count}, %{count + 1}"')
        sums = ", ".join(f"use(sums[{index // 4}][{index % 4}])" for index in range(count))
        source.add(f"#define SCORE_SUMS(use, sums) {sums}")
    for name in "qkv":
        words = {"NAME": name, "AXIS": str(int(name != "q")), "DEEP": str(int(name != "v"))}
        source.add(templates.fill_in(templates.read("gemm_tensor_slab.cl"), words | {"ROWS": "0"}))
