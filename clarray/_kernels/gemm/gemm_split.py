"""The planner for float32 products from bfloat16 parts, on an H100's tensor cores."""

import math
from dataclasses import replace

from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.source import Source
from clarray._kernels.gemm import tuning
from clarray._kernels.gemm.gemm_gpu import BAND, add_loaders, plan_tiles
from clarray._kernels.gemm.gemm_problem import COLUMNS, DEPTH, Problem, Spec
from clarray._kernels.gemm.tensor_instructions import WARPGROUP_CAPABILITY, declare_products
from clarray._kernels.gemm.tensor_operands import (
    CHUNK_BYTES,
    align,
    describer,
    from_weights,
    in_lines,
)
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, ceil_div

_KIND = "split"
_PARTS = 3
# One work-group of gemm_tensor_planes.cl.
_PATCH_COLUMNS, _PATCH_DEPTH, _PATCH_ITEMS = 32, 64, 256
# A shorter sum in float32 has too little error of its own to hide that of the tensor cores. So has
# one that is cut into short parts, as those of a small or shallow matrix are.
_LEAST_DEPTH = 512
_LEAST_MATRIX_DEPTH = 1024
_LEAST_MATRIX = 1 << 20
# Splitting b takes a launch, and as long as multiplying some rows by it.
_LEAST_ROWS = 256
_LEAST_WORK = 1 << 28
# The elements of an operand, for which there must be scratch memory.
_MOST_COPIED = 1 << 29


def suits_split(traits: Traits, problem: Problem) -> bool:
    """Tell whether `problem` can be done from parts, and is worth it."""
    given = (problem.nest.layouts["a"].dtype, problem.nest.layouts["b"].dtype, problem.accumulator)
    columns, rows, depth, *_ = problem.plain_shape
    pays = depth >= _LEAST_DEPTH and rows >= _LEAST_ROWS and problem.nest.size >= _LEAST_WORK
    if problem.image is None:
        copied = depth * max(rows, columns) * math.prod(problem.plain_shape[DEPTH + 1 :])
        is_large = depth >= _LEAST_MATRIX_DEPTH and problem.nest.size >= _LEAST_MATRIX * depth
        pays &= is_large and copied <= _MOST_COPIED
    return (
        traits.ptx_capability == WARPGROUP_CAPABILITY
        and all(dtype == dtypes.FLOAT32 for dtype in given)
        and "a_zero" not in problem.params
        and (problem.image is None or problem.has_whole_pixels(CHUNK_BYTES // 4))
        and tuning.is_wanted(traits, _KIND, pays)
    )


def plan_split(traits: Traits, problem: Problem) -> Plan:
    """Plan a problem that `suits_split`."""
    whole = problem.nest.layouts["b"]
    copies, problem, bind = align(traits, problem, {"a": True})
    split, planes, plane_stride = _plan_planes(traits, whole)
    problem = problem._replace(
        nest=Nest({**problem.nest.layouts, "b": planes, "whole_b": whole}),
        reach=max(problem.reach, _PARTS * plane_stride),
        params={**problem.params, "plane_stride": plane_stride},
    )
    bind |= {"b": "planes", "whole_b": "b"}
    candidates = tuning.tilings(traits, _KIND, 4)
    plan = plan_tiles(traits, problem, candidates, describer(traits, problem), _source, bind)
    return replace(copies + from_weights(split) + plan, order=(_KIND, plan.order))


def _plan_planes(traits: Traits, b: Layout) -> tuple[Plan, Layout, int]:
    """Plan the split of `b`; return the layout of its first plane, and the stride to the next."""
    axes, plane, size = in_lines(b._replace(dtype=dtypes.UINT16), DEPTH, COLUMNS)
    nest = Nest({"x": b, "out": plane}).reordered(axes[::-1])
    depth, columns, *batch = nest.shape
    down, across = ceil_div(depth, _PATCH_DEPTH), ceil_div(columns, _PATCH_COLUMNS)
    operands = nest.operands(traits, 1)
    plan = nest.launch(
        traits,
        operands,
        _planes_source(operands),
        "split_planes",
        groups=down * across * math.prod(batch),
        group_size=_PATCH_ITEMS,
        params={"down": down, "across": across, "plane_stride": size},
        bind={"x": "b", "out": "planes"},
        label="split into parts",
        reach=max(b.reach, _PARTS * size),
    )
    return Plan(scratch={"planes": _PARTS * size * plane.dtype.itemsize}) + plan, plane, size


@cached
def _planes_source(operands: Operands) -> str:
    source = Source()
    operands.declare(source)
    source.include("ptx_split.h")
    source.include("gemm_tensor_planes.cl")
    return source.text()


@cached
def _source(spec: Spec) -> str:
    source = spec.start_source(BAND)
    source.define(STAGES=spec.tiling.stages, LAG=0, AHEAD=spec.tiling.stages - 1)
    declare_products(source, spec.tiling, ("bf16", "bf16"), holds_a=True)
    source.include("ptx_split.h")
    files = ("gemm_tensor_slab.cl", "gemm_tensor_matrix.cl", "conv_tensor.h")
    add_loaders(source, spec, (True, True), *files)
    source.include("gemm_tensor_sums.cl")
    source.include("gemm_tensor_tile.cl")
    source.include("gemm_tensor_split.cl")
    return source.text()
